//! The assumptions of the theorems, tested at sample points over many scales.
//!
//! No sample shows that a supremum is finite. A quantity counts as unbounded when it keeps growing
//! toward the largest or the smallest scale.

use meanpath_linalg::{Matrix, Stability, dense, vector};
use meanpath_ode::{Adaptive, FnField, Scaled, Solution, Stop, VectorField};

use super::Curved;
use crate::Error;
use crate::fact::{Fact, Grounds};
use crate::field::mean_ode::Charted;
use crate::field::{Coverage, Landscape, LyapunovFacts, Regularity};
use crate::request::Budget;
use crate::text::number;

/// A solution has settled when its distance from the equilibrium has shrunk by this factor.
const SETTLED: f64 = 1e-4;
/// How many sample points there are for each integration.
const THINNING: f64 = 5.0;
/// A quantity keeps growing if in the outer sevenths of the scales it is so many times its largest between them.
const KEEPS_GROWING: f64 = 3.0;

struct Sampler<'a> {
    curved: &'a Curved<'a>,
    field: &'a Charted<'a>,
    budget: Budget<'a>,
    /// θ*, if there is just one zero.
    center: Vec<f64>,
    /// The least and the greatest distance from it that are sampled.
    reach: [f64; 2],
    /// The size of the Jacobian near it, which sets the unit of time.
    speed: f64,
}

pub(super) fn sample(
    curved: &Curved<'_>,
    field: &Charted<'_>,
    ode: &Landscape,
    budget: Budget<'_>,
) -> Result<Regularity, Error> {
    let only = if let [only] = &ode.rests[..] { Some(only) } else { None };
    let center =
        only.map_or(vec![0.0; field.dimension()], |only| field.chart.coordinates(&only.point));
    let radius = if let Some(Coverage::Ball { radius, .. }) = ode.coverage {
        radius
    } else {
        curved.search.radius
    };
    let unit = curved
        .source
        .unit()
        .or_else(|| curved.unit_near(&field.chart.weights(&center)))
        .unwrap_or(1.0);
    // Nearer than a few million roundings of the center, a chord has no digits.
    let reach = [1e-5 * unit.min(radius) + 1e-9 * vector::norm(&center), 1e3 * radius];
    let nearby = curved.search.points_around(&center, 100.0 * reach[0], 1e5 * reach[0], THINNING);
    let slopes =
        nearby.iter().map(|x| field.jacobian(x).norm_l2()).filter(|slope| slope.is_normal());
    let speed = slopes.reduce(f64::max).unwrap_or(unit.recip());
    let sampler = Sampler { curved, field, budget, center, reach, speed };

    let (has_limit_at_infinity, stable_at_infinity) = sampler.at_infinity(radius)?;
    let noise_growth = sampler.noise_growth(unit);
    let with_noise = |fact: Fact| {
        if fact.holds() && !noise_growth.holds() { noise_growth.clone() } else { fact }
    };
    let mut regularity = Regularity {
        lipschitz: with_noise(sampler.lipschitz()),
        grows_linearly: with_noise(sampler.grows_linearly(unit)),
        has_limit_at_infinity,
        stable_at_infinity,
        lyapunov: None,
    };
    if curved.tries_lyapunov {
        let not_unique = Fact::sampled(
            false,
            "there must be one zero, and the search found",
            ode.rests.len() as f64,
        );
        let (passive, (exponentially_stable, decay)) = match only {
            Some(_) => (sampler.passive(), sampler.exponentially_stable()?),
            None => (not_unique.clone(), (not_unique, None)),
        };
        let curvature = sampler.curvature();
        regularity.lyapunov =
            Some(LyapunovFacts { passive, exponentially_stable, decay, curvature, noise_growth });
    }
    Ok(regularity)
}

impl Sampler<'_> {
    /// Points around the center at rising distances, far beyond the search radius.
    fn points(&self, thinning: f64) -> Vec<Vec<f64>> {
        self.curved.search.points_around(&self.center, self.reach[0], self.reach[1], thinning)
    }

    fn distance(&self, x: &[f64]) -> f64 {
        vector::distance(x, &self.center)
    }

    fn integrator(&self, size: f64) -> Adaptive {
        let max_steps = (200.0 * self.curved.search.density).max(150.0) as usize;
        Adaptive { relative_tolerance: 1e-6, absolute_tolerance: 1e-9 * size, max_steps }
    }

    /// That a quantity stays bounded. Values below `floor` are not held against it.
    fn bounded(
        &self,
        name: &str,
        points: &[Vec<f64>],
        floor: f64,
        quantity: impl FnMut(&Vec<f64>) -> f64,
    ) -> Fact {
        let or_infinite = |value: f64| if value.is_nan() { f64::INFINITY } else { value };
        let values: Vec<f64> = points.iter().map(quantity).map(or_infinite).collect();
        let outer = values.len().div_ceil(7);
        let in_the_middle =
            vector::max(values[outer..values.len() - outer].iter().copied()).max(floor);
        let worst = (0..values.len()).max_by(|&i, &j| values[i].total_cmp(&values[j])).unwrap_or(0);
        let holds = values[worst].is_finite() && values[worst] <= KEEPS_GROWING * in_the_middle;
        let label =
            format!("{name} {}", if holds { "is at most" } else { "keeps growing, and reaches" });
        Fact::sampled(holds, &label, values[worst])
            .failing_at(&self.field.chart.weights(&points[worst]))
    }

    fn lipschitz(&self) -> Fact {
        let at_center = self.field.at(&self.center);
        // The chord to the center sees a jump there, which no derivative does.
        self.bounded("the sampled slope", &self.points(1.0), 0.0, |x| {
            let chord = vector::distance(&self.field.at(x), &at_center) / self.distance(x);
            vector::max([
                chord,
                dense::spectral_norm(&self.field.jacobian(x)).unwrap_or(f64::INFINITY),
            ])
        })
    }

    fn grows_linearly(&self, unit: f64) -> Fact {
        let growth = |x: &Vec<f64>| vector::norm(&self.field.at(x)) / (unit + self.distance(x));
        self.bounded("|f| over the distance, with a unit added,", &self.points(1.0), 0.0, growth)
    }

    fn noise_growth(&self, unit: f64) -> Fact {
        let deviation = |x: &[f64]| self.curved.source.deviation(&self.field.chart.weights(x));
        if deviation(&self.center).is_none() {
            return Fact::stated(
                Grounds::Sampled,
                true,
                "it is taken to grow no faster than the mean field",
            );
        }
        let ratio = |x: &Vec<f64>| {
            deviation(x)
                .map_or(0.0, |deviation| deviation.powi(2) / (unit * unit + vector::dot(x, x)))
        };
        // Noise this far below the field is rounding.
        let floor = (1e-6 * self.speed).powi(2);
        self.bounded("the variance over |θ|², with a unit added,", &self.points(1.0), floor, ratio)
    }

    /// That h_∞ exists, and that it is stable.
    fn at_infinity(&self, radius: f64) -> Result<(Fact, Fact), Error> {
        let directions = self.curved.search.points(self.center.len(), 0.5, 1.0, 1.0);
        let seen_from = |factor: f64| Scaled { field: self.field, scale: factor * radius };
        let far = seen_from(1e15);
        let gap = |x: &Vec<f64>| {
            let gaps = [3e9, 1e11, 2e12, 5e13]
                .map(|factor| vector::distance(&seen_from(factor).at(x), &far.at(x)));
            if vector::is_finite(&gaps) { vector::max(gaps) } else { f64::INFINITY }
        };
        let worst = directions.iter().map(|x| (gap(x), x)).max_by(|a, b| a.0.total_cmp(&b.0));
        let (gap, worst) = worst.unwrap_or((0.0, &self.center));
        let label = "over six decades of very large c, f(cθ)/c varies by";
        let exists = Fact::sampled(gap <= SETTLED * self.speed, label, gap).failing_at(worst);
        if !exists.holds() {
            return Ok((exists, Fact::unknown("there is no field at infinity")));
        }
        let mut slowest = f64::INFINITY;
        for start in &directions {
            self.budget.go_on()?;
            let size = vector::norm(start);
            let event = |x: &[f64]| (vector::norm(x) - SETTLED * size).min(1e9 - vector::norm(x));
            let solution =
                self.integrator(size).solve_until(&far, start, 1e7 / self.speed, event)?;
            let rate = (size / vector::norm(solution.end())).ln() / solution.end_time();
            if solution.stop == Stop::OutOfSteps {
                return Ok((
                    exists,
                    Fact::unknown("a solution at infinity could not be followed to its end"),
                ));
            } else if solution.stop != Stop::Event || rate <= 0.0 {
                let label = "a solution at infinity does not tend to 0; its rate is";
                return Ok((exists, Fact::sampled(false, label, -rate).failing_at(start)));
            }
            slowest = slowest.min(rate);
        }
        Ok((
            exists,
            Fact::sampled(
                true,
                "every sampled solution at infinity decays, at a rate of at least",
                slowest,
            ),
        ))
    }

    fn passive(&self) -> Fact {
        const SQUARELY_ACROSS: f64 = -1e-9;
        let cosine = |x: &[f64]| {
            let outward = vector::normalized(&vector::difference(x, &self.center));
            Some(vector::dot(&outward, &vector::normalized(&self.field.at(x))))
                .filter(|c| !c.is_nan())
                .unwrap_or(1.0)
        };
        // Beside each point, try the direction in which its Jacobian pushes outward most.
        let most_outward = |x: &Vec<f64>| {
            let (_, directions) = dense::symmetric_eigen(&self.field.jacobian(x)).ok()?;
            Some(vector::plus_scaled(
                &self.center,
                self.distance(x),
                directions.col_as_slice(x.len() - 1),
            ))
        };
        let points = self.points(1.0);
        let candidates = points.iter().filter_map(most_outward).chain(points.iter().cloned());
        let (worst, at) = candidates
            .map(|x| (cosine(&x), x))
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .unwrap_or_default();
        Fact::sampled(worst < SQUARELY_ACROSS, "the cosine between θ − θ* and f is at most", worst)
            .failing_at(&at)
    }

    /// The fact, and μ and γ if it holds.
    fn exponentially_stable(&self) -> Result<(Fact, Option<(f64, f64)>), Error> {
        let test = super::Equilibrium::at(self.field, self.center.clone(), 0.0)?.test;
        if !matches!(test.stability, Stability::Hurwitz(_)) {
            let fact = Fact::sampled(false, "the Jacobian at θ* has the abscissa", test.abscissa);
            return Ok((fact.failing_at(&self.center), None));
        }
        let centered = FnField::new(self.center.len(), |u: &[f64], f: &mut [f64]| {
            self.field.evaluate(&vector::plus_scaled(&self.center, 1.0, u), f);
        });
        let starts = self.points(THINNING);
        let mut solutions: Vec<Solution> = Vec::new();
        for start in &starts {
            self.budget.go_on()?;
            let (u, size) = (vector::difference(start, &self.center), self.distance(start));
            let event = |u: &[f64]| vector::norm(u) - SETTLED * size;
            solutions.push(self.integrator(size).solve_until(
                &centered,
                &u,
                1e4 / -test.abscissa,
                event,
            )?);
        }
        if solutions.iter().any(|solution| solution.stop == Stop::OutOfSteps) {
            return Ok((Fact::unknown("a solution could not be followed to its end"), None));
        }
        let time = |solution: &Solution| {
            if solution.stop == Stop::Event { solution.end_time() } else { f64::INFINITY }
        };
        let mut times = solutions.iter().map(time);
        let name = "the time to shrink the distance 10⁴-fold";
        let uniform = self.bounded(name, &starts, 0.0, |_| times.next().unwrap_or(f64::INFINITY));
        if !uniform.holds() {
            return Ok((uniform, None));
        }
        let gamma =
            0.9 * (-SETTLED.ln() / vector::max(solutions.iter().map(time))).min(-test.abscissa);
        let overshoot = |solution: &Solution| {
            let undone =
                solution.times().map(|t| vector::norm(&solution.at(t)) * (gamma * t).exp());
            vector::max(undone) / vector::norm(&solution.at(0.0))
        };
        let mu = vector::max(solutions.iter().map(overshoot));
        let label = format!("{} sampled solutions fit μ = {} and γ =", solutions.len(), number(mu));
        Ok((Fact::sampled(true, &label, gamma), Some((mu, gamma))))
    }

    fn curvature(&self) -> Fact {
        let points = self.points(2.0);
        let sides = |x: &Vec<f64>| -> Vec<bool> {
            self.curved.source.switches(x).iter().map(|&value| value > 0.0).collect()
        };
        if let Some(other_side) = points.iter().find(|x| sides(x) != sides(&points[0])) {
            let detail = "an abs, sign, min or max switches between θ* and this point";
            return Fact::stated(Grounds::Sampled, false, detail).failing_at(other_side);
        }
        // Gains scale each row, and do not change whether it is bounded.
        let field = self.curved.differentiable().unwrap_or(self.field);
        self.bounded("|∇²f|·|θ − θ*|", &points, self.speed, |x| {
            let sizes: Vec<f64> = field.second_derivatives(x).iter().map(Matrix::norm_l2).collect();
            vector::norm(&sizes) * self.distance(x)
        })
    }
}

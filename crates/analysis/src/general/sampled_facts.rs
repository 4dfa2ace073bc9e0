//! The assumptions of the theorems, tested at sample points over many scales.
//!
//! No sample shows that a supremum is finite. A quantity counts as unbounded when it keeps growing
//! toward the largest or the smallest scale.

use meanpath_linalg::{Matrix, vector};
use meanpath_ode::{Adaptive, Scaled, Solution, Stop, VectorField};

use super::{Equilibrium, General, find_equilibria};
use crate::text::number;
use crate::theorems::{Check, FieldFacts, LyapunovFacts};
use crate::{Error, Status};

/// A solution has settled when its distance from the equilibrium has shrunk by this factor.
const SETTLED: f64 = 1e-4;
/// How many sample points there are for each integration.
const THINNING: f64 = 5.0;

pub(crate) struct Survey {
    pub(crate) equilibria: Vec<Equilibrium>,
    pub(crate) starts: usize,
    pub(crate) facts: FieldFacts,
    /// A start from which the solution grows without bound.
    pub(crate) escape: Option<Vec<f64>>,
    /// μ and γ in |s(t) − θ*| ≤ μ|u|e^(−γt).
    pub(crate) decay: Option<(f64, f64)>,
}

impl Survey {
    pub(super) fn of(general: &General<'_>) -> Result<Self, Error> {
        let (field, search) = (&*general.field, general.search);
        let near = search.radius.min(1.0) * 1e-3;
        let mut starts = search.points(field.dimension(), near, search.radius, 1.0);
        starts.push(vec![0.0; field.dimension()]);
        let mut sampler = Sampler { general, center: vec![0.0; field.dimension()], speed: 1.0 };
        sampler.speed = vector::max(
            search
                .points(field.dimension(), near, 1.0, THINNING)
                .iter()
                .map(|x| field.jacobian(x).norm_l2()),
        )
        .clamp(1e-9, 1e9);

        // Where solutions end is a better start for Newton's method than where they begin.
        let journeys =
            sampler.follow_all(&search.points(field.dimension(), near, search.radius, THINNING))?;
        let ends = journeys.iter().map(|(_, solution)| solution.end().to_vec());
        let equilibria = find_equilibria(
            field,
            &starts.iter().cloned().chain(ends).collect::<Vec<_>>(),
            search.radius,
        )?;
        let escapes = |(_, solution): &&(Vec<f64>, Solution)| {
            vector::norm(solution.end()) > 100.0 * search.radius
        };
        let escape = journeys.iter().find(escapes).map(|(start, _)| start.clone());

        let only = if let [only] = &equilibria[..] { Some(only) } else { None };
        sampler.center = only.map_or(sampler.center, |only| only.point.clone());
        let (has_limit_at_infinity, stable_at_infinity) = sampler.at_infinity()?;
        let not_unique = || {
            Check::of(false, equilibria.len() as f64, "the search found # zeros, not one").sampled()
        };
        let mut decay = None;
        let lyapunov = match (general.tries_lyapunov, only) {
            (false, _) => None,
            (true, _) => Some(LyapunovFacts {
                passive: only.map_or_else(not_unique, |_| sampler.passive()),
                exponentially_stable: only.map_or_else(
                    || Ok(not_unique()),
                    |only| sampler.exponentially_stable(only, &mut decay),
                )?,
                curvature: sampler.curvature(),
                noise_growth: sampler.noise_growth(),
            }),
        };
        let globally_stable = only.map_or_else(not_unique, |_| sampler.attracts(&journeys));
        let mut lipschitz = sampler.lipschitz();
        if lipschitz.holds() && !sampler.noise_growth().holds() {
            lipschitz = sampler.noise_growth();
        }
        let facts = FieldFacts {
            lipschitz,
            has_limit_at_infinity,
            stable_at_infinity,
            globally_stable,
            lyapunov,
        };
        Ok(Self { equilibria, starts: starts.len(), facts, escape, decay })
    }

    /// The largest slope that was sampled.
    pub(crate) fn lipschitz(&self) -> f64 {
        self.facts.lipschitz.value().unwrap_or(0.0)
    }

    /// The largest sampled variance of the noise, over 1 + |θ|².
    pub(crate) fn variance(&self) -> f64 {
        self.facts.lyapunov.as_ref().and_then(|facts| facts.noise_growth.value()).unwrap_or(0.0)
    }

    /// The equilibria that attract: by their Jacobians or, for a lone one, by the solutions.
    pub(crate) fn stable(&self) -> Vec<&Equilibrium> {
        self.equilibria
            .iter()
            .filter(|equilibrium| equilibrium.is_hurwitz() || self.facts.globally_stable.holds())
            .collect()
    }
}

struct Sampler<'a> {
    general: &'a General<'a>,
    /// θ*, if there is just one zero.
    center: Vec<f64>,
    /// The size of the Jacobian near the origin, which sets the unit of time.
    speed: f64,
}

impl Sampler<'_> {
    fn field(&self) -> &dyn VectorField {
        &*self.general.field
    }

    /// Points around the center at rising distances, far beyond the search radius.
    fn points(&self, thinning: f64) -> Vec<Vec<f64>> {
        let search = self.general.search;
        let near = 1e-5 * search.radius.min(1.0) * (1.0 + vector::norm(&self.center));
        let offsets = search.points(self.center.len(), near, 1e3 * search.radius, thinning);
        offsets.iter().map(|offset| vector::plus_scaled(&self.center, 1.0, offset)).collect()
    }

    fn distance(&self, x: &[f64]) -> f64 {
        vector::distance(x, &self.center)
    }

    fn integrator(&self) -> Adaptive {
        let max_steps = (200.0 * self.general.search.density).max(150.0) as usize;
        Adaptive { relative_tolerance: 1e-6, absolute_tolerance: 1e-16, max_steps }
    }

    /// Follows the field from each start until it all but stops, escapes, or tires the integrator.
    fn follow_all(&self, starts: &[Vec<f64>]) -> Result<Vec<(Vec<f64>, Solution)>, Error> {
        let far = 1e3 * self.general.search.radius;
        let follow = |start: &Vec<f64>| {
            let rest = 1e-7 * vector::norm(&self.field().at(start)).min(self.speed);
            let event =
                |x: &[f64]| (far - vector::norm(x)).min(vector::norm(&self.field().at(x)) - rest);
            Ok((
                start.clone(),
                self.integrator().solve_until(
                    self.field(),
                    start,
                    1e6 * far / self.speed,
                    event,
                )?,
            ))
        };
        starts.iter().map(follow).collect()
    }

    /// Whether a quantity stays bounded. Values below `floor` are not held against it.
    fn bounded(&self, points: &[Vec<f64>], values: &[f64], floor: f64, detail: &str) -> Check {
        let values: Vec<f64> = values
            .iter()
            .map(|&value| if value.is_nan() { f64::INFINITY } else { value })
            .collect();
        let margin = values.len().div_ceil(7);
        let in_the_middle =
            vector::max(values[margin..values.len() - margin].iter().copied()).max(floor);
        let worst = (0..values.len()).max_by(|&i, &j| values[i].total_cmp(&values[j])).unwrap_or(0);
        let holds = values[worst].is_finite() && values[worst] <= 3.0 * in_the_middle;
        let detail = format!(
            "{detail} {}",
            if holds { "is at most #" } else { "reaches # and keeps growing" }
        );
        Check::of(holds, values[worst], &detail).witnessed_by(&points[worst]).sampled()
    }

    fn lipschitz(&self) -> Check {
        let (points, at_center) = (self.points(1.0), self.field().at(&self.center));
        // The chord to the center sees a jump there, which no derivative does.
        let slope = |x: &Vec<f64>| {
            let chord = vector::distance(&self.field().at(x), &at_center) / self.distance(x);
            let tangent = meanpath_linalg::dense::spectral_norm(&self.field().jacobian(x))
                .unwrap_or(f64::INFINITY);
            if chord.is_nan() { chord } else { chord.max(tangent) }
        };
        self.bounded(
            &points,
            &points.iter().map(slope).collect::<Vec<_>>(),
            0.0,
            "the sampled slope",
        )
    }

    /// Whether h_∞ exists, and whether it is stable.
    fn at_infinity(&self) -> Result<(Check, Check), Error> {
        let directions = self.general.search.points(self.center.len(), 0.5, 1.0, 1.0);
        let (field, far) = (self.field(), Scaled::at_infinity(self.field()));
        let gap = |x: &Vec<f64>| {
            let gaps = [3e12, 1e14, 2e15, 5e16]
                .map(|scale| vector::distance(&Scaled { field, scale }.at(x), &far.at(x)));
            if vector::is_finite(&gaps) { vector::max(gaps) } else { f64::INFINITY }
        };
        let (gap, worst) = directions
            .iter()
            .map(|x| (gap(x), x))
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .unwrap_or((0.0, &self.center));
        let exists = Check::of(
            gap <= 1e-4 * self.speed,
            gap,
            "for c from 10¹² to 10¹⁸, f(cθ)/c varies by #",
        )
        .witnessed_by(worst)
        .sampled();
        if !exists.holds() {
            return Ok((
                exists,
                Check::new(Status::Unknown, "there is no field at infinity").sampled(),
            ));
        }
        let mut slowest = f64::INFINITY;
        for start in &directions {
            let size = vector::norm(start);
            let event = |x: &[f64]| (vector::norm(x) - SETTLED * size).min(1e9 - vector::norm(x));
            let solution = self.integrator().solve_until(&far, start, 1e7 / self.speed, event)?;
            let rate = (size / vector::norm(solution.end())).ln() / solution.end_time();
            if solution.stop != Stop::Event || rate <= 0.0 {
                return Ok((
                    exists,
                    Check::of(
                        false,
                        -rate,
                        "a solution at infinity does not tend to 0; its rate is #",
                    )
                    .witnessed_by(start)
                    .sampled(),
                ));
            }
            slowest = slowest.min(rate);
        }
        Ok((
            exists,
            Check::of(
                true,
                slowest,
                "every sampled solution at infinity decays, at the rate # or faster",
            )
            .sampled(),
        ))
    }

    fn attracts(&self, journeys: &[(Vec<f64>, Solution)]) -> Check {
        let remaining = |(start, solution): &(Vec<f64>, Solution)| {
            self.distance(solution.end()) / self.distance(start).clamp(1e-3, 1.0)
        };
        let worst = journeys.iter().max_by(|a, b| remaining(a).total_cmp(&remaining(b)));
        let Some(worst) = worst else {
            return Check::new(Status::Unknown, "no solution was followed");
        };
        let detail =
            format!("of {} sampled solutions, the farthest ends # from the zero", journeys.len());
        Check::of(remaining(worst) < 0.05, self.distance(worst.1.end()), &detail)
            .witnessed_by(&worst.0)
            .sampled()
    }

    fn passive(&self) -> Check {
        let cosine = |x: &Vec<f64>| {
            vector::dot(
                &vector::normalized(&vector::difference(x, &self.center)),
                &vector::normalized(&self.field().at(x)),
            )
        };
        // Beside each point, try the direction in which its Jacobian pushes outward most.
        let outward = |x: &Vec<f64>| {
            let (_, directions) =
                meanpath_linalg::dense::symmetric_eigen(&self.field().jacobian(x)).ok()?;
            Some(vector::plus_scaled(
                &self.center,
                self.distance(x),
                directions.col_as_slice(x.len() - 1),
            ))
        };
        let points = self.points(1.0);
        let candidates = points.iter().filter_map(outward).chain(points.iter().cloned());
        let scored = candidates
            .map(|x| (Some(cosine(&x)).filter(|cosine| !cosine.is_nan()).unwrap_or(1.0), x));
        let (worst, witness) = scored.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        Check::of(worst < -1e-9, worst, "the cosine between θ − θ* and f is at most #")
            .witnessed_by(&witness)
            .sampled()
    }

    fn exponentially_stable(
        &self,
        only: &Equilibrium,
        decay: &mut Option<(f64, f64)>,
    ) -> Result<Check, Error> {
        if !only.is_hurwitz() {
            return Ok(Check::of(
                false,
                only.test.abscissa,
                "the Jacobian at θ* has the abscissa #",
            )
            .witnessed_by(&only.point)
            .sampled());
        }
        let (starts, horizon) = (self.points(THINNING), 1e4 / -only.test.abscissa);
        let centered = meanpath_ode::FnField::new(self.center.len(), |u: &[f64], f: &mut [f64]| {
            self.field().evaluate(&vector::plus_scaled(&self.center, 1.0, u), f);
        });
        let follow = |start: &Vec<f64>| {
            let (u, size) = (vector::difference(start, &self.center), self.distance(start));
            let integrator = Adaptive { absolute_tolerance: 1e-9 * size, ..self.integrator() };
            integrator.solve_until(&centered, &u, horizon, |u| vector::norm(u) - SETTLED * size)
        };
        let solutions = starts.iter().map(follow).collect::<Result<Vec<_>, _>>()?;
        let times: Vec<f64> = solutions
            .iter()
            .map(|s| if s.stop == Stop::Event { s.end_time() } else { f64::INFINITY })
            .collect();
        let uniform =
            self.bounded(&starts, &times, 0.0, "the time to shrink the distance 10⁴-fold");
        if !uniform.holds() {
            return Ok(uniform);
        }
        let gamma = 0.9 * (-SETTLED.ln() / vector::max(times)).min(-only.test.abscissa);
        let overshoot = |s: &Solution| {
            vector::max(s.times().map(|t| vector::norm(&s.at(t)) * (gamma * t).exp()))
                / vector::norm(&s.at(0.0))
        };
        let mu = vector::max(solutions.iter().map(overshoot));
        *decay = Some((mu, gamma));
        Ok(Check::of(
            true,
            gamma,
            &format!("μ = {} and γ = # fit {} sampled solutions", number(mu), solutions.len()),
        )
        .sampled())
    }

    fn curvature(&self) -> Check {
        let points = self.points(2.0);
        if let Some(switches) = &self.general.switches {
            let signs =
                |x: &Vec<f64>| switches(x).iter().map(|&value| value > 0.0).collect::<Vec<_>>();
            if let Some(other_side) = points.iter().find(|x| signs(x) != signs(&points[0])) {
                return Check::that(
                    false,
                    "an abs, sign, min or max switches between θ* and this point",
                )
                .witnessed_by(other_side)
                .sampled();
            }
        }
        let size = |x: &Vec<f64>| {
            vector::norm(
                &self.field().second_derivatives(x).iter().map(Matrix::norm_l2).collect::<Vec<_>>(),
            ) * self.distance(x)
        };
        self.bounded(
            &points,
            &points.iter().map(size).collect::<Vec<_>>(),
            self.speed,
            "|∇²f|·|θ − θ*|",
        )
    }

    fn noise_growth(&self) -> Check {
        let Some(deviation) = &self.general.deviation else {
            return Check::that(true, "it does not depend on θ");
        };
        let points = self.points(1.0);
        let ratio = |x: &Vec<f64>| deviation(x).powi(2) / (1.0 + vector::dot(x, x));
        self.bounded(
            &points,
            &points.iter().map(ratio).collect::<Vec<_>>(),
            1e-12,
            "the variance over 1 + |θ|²",
        )
    }
}

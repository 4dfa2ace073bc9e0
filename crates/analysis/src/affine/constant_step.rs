//! A constant step on a stable mean ODE: is it small enough, and where do the weights settle?

use meanpath_linalg::{Matrix, dense, find_root, solve_operator, vector};

use super::class::Stable;
use super::moments::MomentOperator;
use crate::text::{number, point};
use crate::theorems::mean_square_stability;
use crate::{Analysis, Basis, ConstantStep, Error, Request, Verdict, rows_if_small};

/// The most iterations of one solve, and about how many applications a typical one takes.
const ITERATIONS: usize = 1500;
const APPLICATIONS: f64 = 400.0;

impl Stable<'_> {
    pub(super) fn conclude_constant_step(&self, analysis: &mut Analysis, request: &Request<'_>) {
        let closes = self.system.traces.is_empty() && self.system.is_faithful;
        let exact = closes.then(|| self.conclude_from_moments(analysis, request));
        if exact
            .and_then(|result| {
                analysis.optional("the moment equations of the constant step", result)
            })
            .is_none()
        {
            self.conclude_from_exponent(analysis, request);
        }
    }

    fn conclude_from_moments(
        &self,
        analysis: &mut Analysis,
        request: &Request<'_>,
    ) -> Result<(), Error> {
        let one_solve =
            APPLICATIONS * MomentOperator::work(self.system, self.class.moving.dimension());
        request.afford(4.0 * one_solve)?;
        let (step, equations) = (request.settings.step.scale(), Stationary::new(self));
        let is_stable = equations.excess(step)? < 0.0;
        analysis.add_theorem("mean-square", mean_square_stability(is_stable, step));
        let largest = request.afford(15.0 * one_solve).and_then(|()| {
            self.class.largest_steps.get(&self.gains, || {
                equations.largest_stable_step(self.largest_step_of_the_mean(), one_solve < 1e8)
            })
        });
        let mut found = ConstantStep {
            largest_stable: analysis.optional("the largest stable step", largest),
            ..ConstantStep::default()
        };
        let remedy = found.largest_stable.map_or("a smaller step".to_owned(), |largest| {
            format!("a step below {}", number(largest))
        });
        if is_stable {
            let limit = &self.limit[self.system.secondary..];
            let (bias, covariance) = equations.moments(step)?;
            let doubled = equations
                .excess(2.0 * step)
                .is_ok_and(|excess| excess < 0.0)
                .then(|| equations.moments(2.0 * step).ok())
                .flatten();
            let mean = vector::plus_scaled(limit, 1.0, &bias);
            let spread = dense::trace(&covariance).max(0.0).sqrt();
            let sentence = format!(
                "Fluctuates around {}, at a root mean square distance of {}.",
                point(&mean),
                number(spread)
            );
            analysis.conclude(Verdict::Fluctuates, Basis::Proved, sentence);
            analysis.advice.push(format!("The variance stays finite for {remedy}."));
            if vector::norm(&bias) > 1e-9 * (spread + vector::norm(limit)) {
                analysis.advice.push(format!(
                    "The mean is {} from the limit of the mean ODE, and averaging will not remove that; 2x̄(α) − x̄(2α) removes its first order.",
                    number(vector::norm(&bias))
                ));
            }
            found.extrapolated_mean = doubled.map(|(doubled, _)| {
                vector::plus_scaled(&mean, 1.0, &vector::difference(&bias, &doubled))
            });
            (found.mean, found.bias, found.covariance) =
                (Some(mean), Some(bias), rows_if_small(limit.len(), || Some(covariance)));
        } else {
            let sentence = format!(
                "The step {} is too large: the mean ODE is stable, but the variance grows without bound; use {remedy}.",
                number(step)
            );
            analysis.conclude(Verdict::StepTooLarge, Basis::Proved, sentence);
        }
        analysis.constant_step = Some(found);
        Ok(())
    }

    /// Where Euler's method on the mean ODE turns unstable, which sets the scale of the search.
    pub(super) fn largest_step_of_the_mean(&self) -> f64 {
        vector::min(self.test.eigenvalues.iter().map(|(re, im)| -2.0 * re / (re * re + im * im)))
    }
}

/// The fixed-point equations of the moments, on the moving subspace and centered at the limit.
struct Stationary<'a> {
    stable: &'a Stable<'a>,
    operator: MomentOperator,
    law: Vec<f64>,
}

impl<'a> Stationary<'a> {
    fn new(stable: &'a Stable<'a>) -> Self {
        let class = stable.class.noise.class();
        let (law, operator) = (
            class.law(),
            MomentOperator::new(stable.system, class.states(), &stable.limit, &stable.class.moving),
        );
        Self { stable, operator, law: class.states().iter().map(|&state| law[state]).collect() }
    }

    fn apply(&self, q: &[f64], step: f64) -> Vec<f64> {
        self.operator.apply(q, (step, step * self.stable.gains.0.first().unwrap_or(&1.0)))
    }

    /// Solves Q = L(Q) + `source` for the entries (i, j) of each state with j ≤ i < `rows`, but for
    /// the corner, which is the probability of the state. The other entries are held at zero.
    fn solve(&self, step: f64, source: &[f64], rows: usize) -> Result<Vec<f64>, Error> {
        let order = self.operator.order();
        let triangle = (0..rows)
            .flat_map(|i| (0..=i.min(order - 2)).map(move |j| (i * order + j, j * order + i)));
        let of_state = |state: usize| {
            triangle.clone().map(move |(at, mirror)| {
                (state * order * order + at, state * order * order + mirror)
            })
        };
        let places: Vec<_> = (0..self.law.len()).flat_map(of_state).collect();
        let pack = |q: &[f64]| places.iter().map(|&(at, _)| q[at]).collect::<Vec<_>>();
        let unpack = |x: &[f64]| {
            let mut q = vec![0.0; source.len()];
            places
                .iter()
                .zip(x)
                .for_each(|(&(at, mirror), &entry)| (q[at], q[mirror]) = (entry, entry));
            q
        };
        let residual = |x: &[f64]| vector::difference(x, &pack(&self.apply(&unpack(x), step)));
        Ok(unpack(&solve_operator(residual, &pack(source), ITERATIONS)?))
    }

    /// A number with the sign of ρ(L) − 1. L keeps matrices positive semidefinite, so its radius is
    /// below 1 exactly when X = LX + I has a positive definite solution, whose size has a pole there.
    fn excess(&self, step: f64) -> Result<f64, Error> {
        let order = self.operator.order();
        if order == 1 {
            return Ok(-1.0);
        }
        let identity = (0..order * order).map(|at| f64::from(at % (order + 1) == 0));
        let x = self.solve(
            step,
            &identity.cycle().take(order * order * self.law.len()).collect::<Vec<_>>(),
            order - 1,
        )?;
        if vector::sup_norm(&x) > 1e12 {
            return Err(meanpath_linalg::Error::Singular(vector::sup_norm(&x).recip()).into());
        }
        let is_definite = |q: &[f64]| {
            dense::is_positive_definite(&Matrix::from_fn(order - 1, order - 1, |i, j| {
                q[i * order + j]
            }))
        };
        // Dividing by the step takes out the other pole, at zero.
        Ok(if x.chunks(order * order).all(is_definite) { -1.0 } else { 1.0 }
            / (step * vector::norm(&x)))
    }

    /// The first step at which the radius reaches 1. The stable steps need not form an interval, so
    /// this climbs from well below, in smaller strides if solves are cheap.
    fn largest_stable_step(&self, scale: f64, is_cheap: bool) -> Result<f64, Error> {
        if !scale.is_finite() {
            return Ok(f64::INFINITY);
        }
        let stride = if is_cheap { 2_f64.powf(0.125) } else { 2.0 };
        let point = |step: f64| match self.excess(step) {
            Err(Error::Linalg(meanpath_linalg::Error::Singular(_))) => {
                Ok((step, f64::MIN_POSITIVE))
            }
            excess => excess.map(|excess| (step, excess)),
        };
        let mut low = point(scale / if is_cheap { 61.0 } else { 15.0 })?;
        while low.1 >= 0.0 && low.0 > 1e-15 * scale {
            low = point(low.0 / 8.0)?;
        }
        for _ in 0..400 {
            let high = point(low.0 * stride)?;
            if low.1 < 0.0 && high.1 >= 0.0 {
                return find_root(
                    |step| Ok(point(step)?.1),
                    low,
                    high,
                    if is_cheap { 1e-10 } else { 1e-7 },
                );
            }
            low = high;
        }
        Err(meanpath_linalg::Error::NoConvergence("the search for the largest stable step").into())
    }

    /// The stationary mean, less the limit, and the covariance, of the main weights.
    fn moments(&self, step: f64) -> Result<(Vec<f64>, Matrix), Error> {
        let (order, moving) = (self.operator.order(), &self.stable.class.moving);
        let at_limit = self.operator.concentrated(self.law.iter().copied(), &vec![0.0; order - 1]);
        let q = if order > 1 {
            self.solve(step, &self.apply(&at_limit, step), order)?
        } else {
            at_limit
        };
        let (mean, covariance) = self.operator.mean_and_covariance(&q);
        let first = self.stable.system.secondary;
        Ok((
            moving.embed(&mean).split_off(first),
            moving.extend(&covariance).get(first.., first..).to_owned(),
        ))
    }
}

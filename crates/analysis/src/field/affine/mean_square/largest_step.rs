//! The search for the largest stable step.

use meanpath_linalg::Error::{NoConvergence, Singular};
use meanpath_linalg::{find_root, vector};

use super::{ITERATIONS, MeanSquare, MomentOperator, Probe};
use crate::Error;
use crate::request::Budget;

/// About how many solves it takes, and the most that it may.
const SOLVES: f64 = 15.0;
const MOST_SOLVES: usize = 400;
/// On a slow chain, each takes far longer. The search then goes on for about a second, or for its whole budget.
const PATIENCE: f64 = 1e10;
/// The work of an iteration for each moment, beside that of the operator.
const OVERHEAD: f64 = 150.0;
/// Far beyond the edge the solver may never converge, so a trial gets many iterations only after others have failed.
const TRIAL_ITERATIONS: [usize; 4] = [150, 500, ITERATIONS, ITERATIONS];
/// The steps are shown to be stable up to this share below the largest, which is found to this accuracy.
const UNBRIDGED: f64 = 1e-4;
const ROOT_ACCURACY: f64 = 1e-10;

impl MeanSquare<'_> {
    /// The first main step at which the radius reaches 1; 0 if no small one is stable.
    ///
    /// The stable steps need not form an interval, so every stretch below it is [bridged](Self::bridges).
    pub(crate) fn largest_stable_step(&self, budget: Budget<'_>) -> Result<f64, Error> {
        // The cases of a sweep have one budget, so even running out of it is worth remembering.
        let search = || match self.search(budget) {
            Err(Error::Interrupted) => Err(Error::Interrupted),
            outcome => Ok(outcome),
        };
        self.affine.largest_steps.get((self.path.clone(), budget.work()), search)?
    }

    fn search(&self, budget: Budget<'_>) -> Result<f64, Error> {
        budget.afford(SOLVES * self.affine.mean_square_work().unwrap_or(f64::INFINITY))?;
        if self.source.is_empty() {
            return Ok(f64::INFINITY);
        }
        // Beside steps that stay, the main weights would not settle with no step at all.
        let least =
            self.path.largest_fixed().map_or(0.0, |fixed| UNBRIDGED * fixed.min(self.natural_step));
        let mut low = self.probe(least, ITERATIONS)?;
        if !low.is_definite {
            return Ok(0.0);
        }
        let mut edge = f64::INFINITY;
        let mut stride = self.natural_step / 2.0;
        let mut failures = 0;
        for _ in 0..MOST_SOLVES {
            self.go_on(budget)?;
            let goal = edge * (1.0 - UNBRIDGED);
            if low.step >= goal {
                return Ok(edge);
            }
            let step = goal.min(low.step + stride);
            stride = step - low.step;
            match self.probe(step, TRIAL_ITERATIONS[failures]) {
                Ok(trial) if trial.is_definite && self.bridges(&low, &trial) => {
                    low = trial;
                    stride *= 2.0;
                }
                Ok(trial) if trial.is_definite => stride /= 3.0,
                Err(Error::Linalg(NoConvergence(_))) if failures + 1 < TRIAL_ITERATIONS.len() => {
                    failures += 1;
                    stride /= 3.0;
                }
                unstable => edge = self.crossing(&low, (step, excess(unstable)?), budget)?,
            }
        }
        Err(NoConvergence("the search for the largest stable step").into())
    }

    fn go_on(&self, budget: Budget<'_>) -> Result<(), Error> {
        let moments = self.law.len() * self.operator.order().pow(2);
        let each = MomentOperator::work(&self.affine.system, self.source.len())
            + OVERHEAD * moments as f64;
        match each * self.applications.get() as f64 {
            ..PATIENCE => budget.go_on(),
            spent => budget.afford(spent),
        }
    }

    /// A step at which the radius is 1, between a stable one and an unstable one, which comes with its [`excess`].
    fn crossing(
        &self,
        stable: &Probe,
        unstable: (f64, f64),
        budget: Budget<'_>,
    ) -> Result<f64, Error> {
        find_root(
            |step| self.go_on(budget).and_then(|()| excess(self.probe(step, ITERATIONS))),
            (stable.step, -stable.size.recip()),
            unstable,
            ROOT_ACCURACY,
        )
    }

    /// Whether every step between two stable ones is stable. Along the line between their solutions,
    /// X − LX is a cubic, and it is positive definite throughout if its Bernstein coefficients are.
    fn bridges(&self, from: &Probe, to: &Probe) -> bool {
        const INNER_COEFFICIENTS: [[f64; 4]; 2] =
            [[-5.0, 18.0, -9.0, 2.0], [2.0, -9.0, 18.0, -5.0]];
        let shift = vector::difference(&to.unknowns, &from.unknowns);
        let values = [0.0, 1.0 / 3.0, 2.0 / 3.0, 1.0].map(|share| {
            let unknowns = vector::plus_scaled(&from.unknowns, share, &shift);
            self.surplus(&unknowns, from.step + share * (to.step - from.step))
        });
        INNER_COEFFICIENTS.iter().all(|weights| {
            let mut coefficient = vec![0.0; shift.len()];
            for (weight, value) in weights.iter().zip(&values) {
                vector::add_scaled(&mut coefficient, *weight, value);
            }
            self.are_definite(&coefficient)
        })
    }
}

/// A number that passes smoothly through zero where the radius of L passes through 1.
fn excess(probe: Result<Probe, Error>) -> Result<f64, Error> {
    match probe {
        Ok(probe) => Ok(if probe.is_definite { -1.0 } else { 1.0 } / probe.size),
        // Only at the crossing itself are the equations singular.
        Err(Error::Linalg(Singular(_))) => Ok(0.0),
        Err(other) => Err(other),
    }
}

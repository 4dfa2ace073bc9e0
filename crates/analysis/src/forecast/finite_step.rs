//! What steps of a finite size do beyond the mean ODE. With Markov noise or a curved field they hold
//! the runs beside the limit, by a distance that is proportional to the step, or at a kink to its root.

use meanpath_linalg::{abscissa, dense, vector};

use super::Pilot;
use super::pilot::LARGEST_COVARIANCE;
use crate::field::{Field, Rest, along_basis};
use crate::process::{Noise, Process, Reported};
use crate::request::Budget;
use crate::{AttractorKind, Error, Request};

/// The bounds below are of the right order only, and are widened by this factor.
const SAFETY: f64 = 4.0;
/// Where the slowest mode is not known, it is taken to be so many times slower than one update is steep.
const TYPICAL_CONDITION: f64 = 30.0;
/// The offset is sampled over so many lifetimes of the slowest mode, in at most so many steps.
const LIFETIMES: f64 = 12.0;
const MOST_STEPS: f64 = 20_000.0;
/// It is sampled at a step that changes the error by about the first of these shares, and at most the second.
const SAMPLED_CHANGE: [f64; 2] = [0.1, 0.4];

/// The scales against which a step is small or not.
#[derive(Clone, Copy)]
pub(super) struct Scales {
    /// The share of the error by which one update changes it, at a step of 1.
    steepness: f64,
    /// The rate at which the slowest mode decays.
    decay: f64,
    /// The steps for which the noise remembers.
    memory: f64,
    has_kink: bool,
}

/// The mean of the runs less the limit, in the main weights. It follows the step with a lag.
pub(super) struct Offset {
    /// Where it would settle at the step `sampled_step`.
    sampled: Vec<f64>,
    sampled_step: f64,
    scales: Scales,
    /// The multiple of that which the last weights have now, and which their average has.
    last: f64,
    average: f64,
}

impl Scales {
    pub(super) fn of(
        process: &Process<'_>,
        steepness: f64,
        pilot: &Pilot<'_>,
        budget: Budget<'_>,
    ) -> Self {
        let rest = process.ode.limit();
        let slowest = rest.and_then(|rest| slowest_mode(process, rest, budget).ok());
        let has_kink = rest.is_some_and(|rest| match (process.field, process.field.table()) {
            (_, Some(table)) => table.has_ties(&rest.point),
            (Field::Piecewise(field), _) => field.is_on_wall(&rest.point),
            _ => false,
        });
        Self {
            steepness,
            decay: slowest
                .filter(|&rate| rate < 0.0)
                .map_or(steepness / TYPICAL_CONDITION, f64::abs),
            memory: pilot.mixing_time(),
            has_kink,
        }
    }

    /// How much further out than forecast the runs could be after n steps, by the terms of second order
    /// in the step. `jolt` is the size of one increment at the limit, and `noise` that of the scatter.
    pub(super) fn leeway(
        &self,
        process: &Process<'_>,
        n: f64,
        [first, jolt, noise]: [f64; 3],
    ) -> f64 {
        let (steps, schedule) = (&process.steps, process.steps.main().schedule);
        let recent = if process.reported == Reported::Average { n / 10.0 } else { n };
        // The second-order drift of one step, for each unit of the error.
        let drift =
            |count: f64| SAFETY * self.memory * (steps.largest_at(count) * self.steepness).powi(2);
        let share_of_pull = drift(recent) / (self.decay * schedule.time_between(recent, 1.0));
        if share_of_pull >= 1.0 {
            return f64::INFINITY;
        }
        let mut exponent = -self.decay * schedule.time_between(0.0, recent);
        let mut count = 0.0;
        while count < recent {
            exponent += (count + 1.0) * drift(count);
            count = 2.0 * count + 1.0;
        }
        let is_bent = self.has_kink || process.field.curved().is_some();
        let by_curvature = if is_bent { noise * self.steepness / self.decay } else { 0.0 };
        first * exponent.exp()
            + share_of_pull * jolt / self.steepness.max(f64::MIN_POSITIVE)
            + by_curvature
    }
}

/// The abscissa at a rest point, in units of the main step.
fn slowest_mode(process: &Process<'_>, rest: &Rest, budget: Budget<'_>) -> Result<f64, Error> {
    let (ode, gains) =
        (process.field.mean_ode(), process.field.gains(&process.steps, &rest.point)?);
    match (&process.ode.spectrum, process.field.table()) {
        (Some(test), _) => Ok(test.abscissa),
        _ if rest.kind != AttractorKind::Interior => {
            Err(Error::unsupported("the field jumps there"))
        }
        _ if rest.point.len() <= LARGEST_COVARIANCE => {
            let directions = ode.directions();
            let slope = ode.slope(&rest.point)?.within(&directions);
            Ok(abscissa(&dense::scaled_rows(&along_basis(&directions, &gains), &slope))?)
        }
        (None, Some(table)) => table.slowest_mode(&rest.point, &gains, budget),
        (None, None) => Err(Error::unsupported("the weights are too many")),
    }
}

impl Offset {
    /// From runs that start at the limit and keep one step, which is near `step` if that is affordable.
    /// None if there is no offset, or none that such runs can show.
    pub(super) fn sample(
        process: &Process<'_>,
        scales: Scales,
        step: f64,
        pilot: &Pilot<'_>,
        request: &Request<'_>,
    ) -> Result<Option<Self>, Error> {
        let Process { field, steps, noise, .. } = process;
        let is_unbiased = field.affine().is_some() && matches!(noise, Noise::Independent);
        let has_one_step = steps.all_follow_main() && !steps.count_locally();
        let Some(rest) = process.ode.limit().filter(|_| has_one_step && !is_unbiased) else {
            return Ok(None);
        };
        let change_per_step =
            scales.steepness * vector::max(steps.blocks().iter().map(|block| block.factor));
        let least = LIFETIMES / (MOST_STEPS * scales.decay);
        // Powers of 2 let the cases of a sweep share a sample.
        let sampled_step = least
            * (step.min(SAMPLED_CHANGE[0] / change_per_step) / least)
                .log2()
                .floor()
                .max(0.0)
                .exp2();
        if sampled_step * change_per_step > SAMPLED_CHANGE[1] || !sampled_step.is_normal() {
            return Ok(None);
        }
        let count = (LIFETIMES / (sampled_step * scales.decay)).ceil() as u64;
        let sampled = pilot.mean_offset(&rest.point, sampled_step, count, request)?;
        Ok(sampled.map(|sampled| Self { sampled, sampled_step, scales, last: 0.0, average: 0.0 }))
    }

    /// The size at which it settles under a constant step.
    pub(super) fn size_at(&self, step: f64) -> f64 {
        self.multiple_at(step) * vector::norm(&self.sampled)
    }

    fn multiple_at(&self, step: f64) -> f64 {
        let ratio = step / self.sampled_step;
        if self.scales.has_kink { ratio.sqrt() } else { ratio }
    }

    /// Goes on from one count of steps to another, and returns the offset of the reported weights.
    pub(super) fn advance(&mut self, process: &Process<'_>, [from, to]: [f64; 2]) -> Vec<f64> {
        let schedule = process.steps.main().schedule;
        let goal = self.multiple_at(schedule.time_between(to, 1.0));
        let lag = (-self.scales.decay * schedule.time_between(from, to - from)).exp();
        self.last = goal + lag * (self.last - goal);
        self.average += (1.0 - from / to) * (self.last - self.average);
        let multiple = if process.reported == Reported::Average { self.average } else { self.last };
        vector::scaled(multiple, &self.sampled)
    }
}

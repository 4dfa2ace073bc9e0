//! The mean ODE against the count of steps, in strides that grow as the motion slows. Each weight
//! lives through the time that its own steps add up to.

use meanpath_linalg::vector;

use crate::Error;
use crate::field::MeanOde;
use crate::process::{Steps, Track};
use crate::request::Budget;

/// The error allowed in a stride, as a share of the distance that is left: about five for each e-fold.
const TOLERANCE: f64 = 0.01;
const MOST_STRIDES: f64 = 20_000.0;

pub(crate) struct MeanPath<'a> {
    ode: &'a dyn MeanOde,
    steps: &'a Steps,
    budget: Budget<'a>,
    /// Errors are measured against the distance from this point.
    anchor: &'a [f64],
    /// Within this distance of it, the path has arrived.
    pub(crate) arrival: f64,
    pub(crate) tolerance: f64,
    pub(crate) most_strides: f64,
    /// The count of steps.
    pub(crate) count: f64,
    /// All the weights.
    pub(crate) weights: Vec<f64>,
    /// The mean of the main weights so far.
    pub(crate) average: Vec<f64>,
    /// On a local clock, the count of each weight.
    visits: Vec<f64>,
    stride: f64,
    strides: f64,
}

impl<'a> MeanPath<'a> {
    /// The path from where a run is after `count` steps.
    pub(crate) fn new(
        ode: &'a dyn MeanOde,
        steps: &'a Steps,
        run: &Track,
        count: f64,
        anchor: &'a [f64],
        budget: Budget<'a>,
    ) -> Self {
        let mut visits = run.visits.clone();
        visits.resize(run.weights.len(), 0.0);
        Self {
            ode,
            steps,
            budget,
            anchor,
            arrival: 0.0,
            tolerance: TOLERANCE,
            most_strides: MOST_STRIDES,
            count,
            weights: run.weights.clone(),
            average: run.reported.clone(),
            visits,
            stride: f64::INFINITY,
            strides: 0.0,
        }
    }

    /// Goes on by so many steps, and returns the time that each weight has lived through.
    pub(crate) fn advance(&mut self, mut left: f64) -> Result<Vec<f64>, Error> {
        let mut elapsed = vec![0.0; self.weights.len()];
        while left > 0.0 {
            let distance = vector::distance(&self.weights, self.anchor);
            let has_arrived = distance <= self.arrival;
            let count = if has_arrived { left } else { self.stride.min(left) };
            let shares =
                self.steps.count_locally().then(|| self.ode.visits(&self.weights)).transpose()?;
            let times = self.times(count, shares.as_deref());
            let end = match has_arrived {
                true => self.anchor.to_vec(),
                false => match self.attempt(&times, count, distance)? {
                    Some(end) => end,
                    None => continue,
                },
            };
            vector::add_scaled(&mut elapsed, 1.0, &times);
            vector::add_scaled(&mut self.visits, count, shares.as_deref().unwrap_or_default());
            self.move_to(end, count);
            left -= count;
        }
        Ok(elapsed)
    }

    /// The end of one stride, unless it errs too much. Either way it sets the next stride.
    fn attempt(
        &mut self,
        times: &[f64],
        count: f64,
        distance: f64,
    ) -> Result<Option<Vec<f64>>, Error> {
        self.strides += 1.0;
        self.budget.afford(self.strides * self.ode.work())?;
        if self.strides > self.most_strides {
            return Err(meanpath_linalg::Error::NoConvergence("following the mean ODE").into());
        }
        let allowed = self.tolerance * distance;
        match self.ode.step(&self.weights, &self.ode.slope(&self.weights)?, times) {
            Ok(step) if step.error <= allowed => {
                let growth = (0.9 * (allowed / step.error).sqrt()).min(5.0);
                // A stride that was cut short to end on time says nothing against a longer one.
                self.stride = if growth > 1.0 && self.stride.is_finite() {
                    self.stride.max(count * growth)
                } else {
                    count * growth
                };
                Ok(Some(step.end))
            }
            Ok(_) | Err(Error::Linalg(_)) => {
                self.stride = count / 4.0;
                Ok(None)
            }
            Err(other) => Err(other),
        }
    }

    /// The time of the next `count` steps. On a local clock a weight with the share p counts p × `count`
    /// of them, and the field already has the factor p.
    fn times(&self, count: f64, shares: Option<&[f64]>) -> Vec<f64> {
        let mut times = vec![0.0; self.weights.len()];
        for block in self.steps.blocks() {
            let time =
                |first: f64, count: f64| block.factor * block.schedule.time_between(first, count);
            times[block.weights.clone()].fill(time(self.count, count));
            for j in block.weights.clone() {
                if let Some(share) = shares.map(|shares| shares[j]).filter(|&share| share > 0.0) {
                    times[j] = time(self.visits[j], share * count) / share;
                }
            }
        }
        times
    }

    fn move_to(&mut self, end: Vec<f64>, count: f64) {
        self.count += count;
        let share = count / self.count;
        let ends = self.steps.main_part(&self.weights).iter().zip(self.steps.main_part(&end));
        for (average, (before, after)) in self.average.iter_mut().zip(ends) {
            *average += share * (before.midpoint(*after) - *average);
        }
        self.weights = end;
    }
}

use std::collections::BTreeMap;

use crate::error::{require, require_length};
use crate::{Error, Pace, Schedule};

/// How a recursion is run. Cases that differ only in this can share their samples and traces.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The step sizes α.
    pub step: Schedule,
    /// Those of a block from [`Rule::secondary`](crate::rule::Rule::secondary), if there is one.
    pub secondary_step: SecondaryStep,
    /// What n counts in α(n).
    pub clock: Clock,
    /// The first main weights; zeros if absent.
    pub initial: Option<Vec<f64>>,
    /// The first weights of other blocks, by name, where they are not as the rule says.
    pub other_initial: BTreeMap<String, Vec<f64>>,
    /// Whether to report the mean of all iterates so far (Polyak and Ruppert) and not the last.
    pub average: bool,
    /// The radius of the ball onto which all weights together are projected after each step.
    pub radius: Option<f64>,
}

/// The step sizes of secondary weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SecondaryStep {
    /// η times the main step.
    Ratio(f64),
    /// A schedule of their own.
    Own(Schedule),
}

/// What a schedule counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clock {
    /// All steps.
    #[default]
    Global,
    /// The updates of the weight that is being updated.
    Local,
}

impl Settings {
    /// These step sizes for all weights, from zero, with no averaging and no projection.
    pub fn new(step: Schedule) -> Self {
        let secondary_step = SecondaryStep::Ratio(1.0);
        Self {
            step,
            secondary_step,
            clock: Clock::Global,
            initial: None,
            other_initial: BTreeMap::new(),
            average: false,
            radius: None,
        }
    }

    /// The same, from other first weights.
    pub fn starting_at(self, initial: Vec<f64>) -> Self {
        Self { initial: Some(initial), ..self }
    }

    /// Checks the settings against the number of main weights.
    pub(crate) fn check(&self, weights: usize) -> Result<(), Error> {
        if let Some(initial) = &self.initial {
            require_length("`initial`", "weight", weights, initial.len())?;
            initial
                .iter()
                .try_for_each(|&weight| require(true, "a first weight", "finite", weight))?;
        }
        if let Some(radius) = self.radius {
            require(radius > 0.0, "the radius", "positive", radius)?;
        }
        match self.secondary_step {
            SecondaryStep::Ratio(eta) => require(eta > 0.0, "eta", "positive", eta),
            SecondaryStep::Own(_) => Ok(()),
        }
    }

    /// The secondary step sizes, as a factor times a schedule.
    pub fn secondary_schedule(&self) -> (f64, Schedule) {
        match self.secondary_step {
            SecondaryStep::Ratio(eta) => (eta, self.step),
            SecondaryStep::Own(schedule) => (1.0, schedule),
        }
    }

    /// The schedule that the step sizes of a pace are a multiple of.
    pub(crate) fn schedule_of(&self, pace: Pace) -> Schedule {
        match pace {
            Pace::Main => self.step,
            Pace::Secondary => self.secondary_schedule().1,
            Pace::Own(schedule) => schedule,
        }
    }

    /// The first main weights, and then zeros up to this length.
    pub fn start(&self, length: usize) -> Vec<f64> {
        let mut x = self.initial.clone().unwrap_or_default();
        x.resize(length, 0.0);
        x
    }

    /// The step sizes at count n.
    #[inline]
    pub fn time(&self, count: u64) -> Time {
        let main = self.step.at(count);
        let secondary = match self.secondary_step {
            SecondaryStep::Ratio(eta) => eta * main,
            SecondaryStep::Own(schedule) => schedule.at(count),
        };
        Time { count, main, secondary }
    }
}

/// A count of steps, with the step sizes that the settings give it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Time {
    /// n.
    pub count: u64,
    /// α(n).
    pub main: f64,
    /// The secondary step.
    pub secondary: f64,
}

impl Time {
    /// The step size of any pace.
    #[inline]
    pub fn step(self, pace: Pace) -> f64 {
        match pace {
            Pace::Main => self.main,
            Pace::Secondary => self.secondary,
            Pace::Own(schedule) => schedule.at(self.count),
        }
    }
}

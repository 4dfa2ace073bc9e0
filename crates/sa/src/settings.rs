use crate::error::{require, require_length};
use crate::{Error, Schedule};

/// How a recursion is run. Cases that differ only in this can share their samples and traces.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The step sizes of the main weights.
    pub step: Schedule,
    /// Those of the secondary weights, if there are any.
    pub secondary_step: SecondaryStep,
    /// What n counts in α(n).
    pub clock: Clock,
    /// The first main weights; zeros if absent.
    pub initial: Option<Vec<f64>>,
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
            average: false,
            radius: None,
        }
    }

    /// The same, from other first weights.
    pub fn starting_at(self, initial: Vec<f64>) -> Self {
        Self { initial: Some(initial), ..self }
    }

    /// Checks the settings against the number of main weights.
    pub fn check(&self, weights: usize) -> Result<(), Error> {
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

    /// The first x: `secondary` zeros, and then the `main` first weights.
    pub fn start(&self, secondary: usize, main: usize) -> Vec<f64> {
        let mut x = vec![0.0; secondary];
        x.extend(self.initial.iter().flatten());
        x.resize(secondary + main, 0.0);
        x
    }

    /// The main and the secondary step at count n.
    #[inline]
    pub fn steps_at(&self, n: u64) -> (f64, f64) {
        let main = self.step.at(n);
        match self.secondary_step {
            SecondaryStep::Ratio(eta) => (main, eta * main),
            SecondaryStep::Own(schedule) => (main, schedule.at(n)),
        }
    }
}

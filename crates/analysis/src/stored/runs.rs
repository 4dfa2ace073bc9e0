//! What the runs are held against, and the outcome of that.

use meanpath_linalg::Matrix;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::Moments;

/// One prediction against the simulation.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// What was predicted.
    pub prediction: String,
    /// Whether the runs bear it out.
    pub agreement: Agreement,
    /// The largest difference of an entry, in standard errors.
    pub standard_errors: Option<f64>,
    /// The numbers behind that.
    pub detail: String,
    /// Whether it differs, and is the verdict itself and no forecast of how fast.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub contradicts_verdict: bool,
}

/// The outcome of a [`Comparison`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Agreement {
    /// They agree, and the runs could have shown otherwise.
    Agrees,
    /// They do not.
    Differs,
    /// The forecast says that the runs are not there yet, and they are where it puts them.
    TooEarly,
    /// The runs are too few or too heavy-tailed to tell, or there is no forecast to place them by.
    Inconclusive,
}

crate::display_as_in_json!(Agreement);

/// Predictions that are not stored. Each list may end early.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Forecast {
    /// The solution of the mean ODE at the checkpoints.
    pub mean_path: Vec<Vec<f64>>,
    /// The exact mean and covariance at the checkpoints.
    pub moments: Vec<(Vec<f64>, Matrix)>,
    /// The value of an actor's policy along its slow field, at the checkpoints.
    pub policy_values: Vec<f64>,
    /// The same before the first step and after the last.
    pub(crate) policy_progress: Option<[f64; 2]>,
    pub(crate) distance: Option<ExpectedDistance>,
    pub(crate) growth: Option<ExpectedGrowth>,
    /// For a periodic chain, the stationary moments at the phase of the last step.
    pub(crate) at_last_phase: Option<Moments>,
    /// Whether the last step is late enough for the asymptotic covariance.
    pub(crate) is_asymptotic: bool,
    /// The chance at a step of the rarest thing that adds to the variance. Few runs may all have missed it.
    pub(crate) rarest: f64,
}

/// Where the runs are forecast to be after their last step.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ExpectedDistance {
    /// The point that distances are measured to, and how far that may be from the true one.
    pub(crate) center: Vec<f64>,
    pub(crate) center_error: f64,
    /// The distance that the runs set out from.
    pub(crate) first: f64,
    /// The distance below which they have settled.
    pub(crate) settled: f64,
    /// The median distance; ∞ if they overflow.
    pub(crate) median: f64,
    /// The parts of it that are left of the start, and that noise makes.
    pub(crate) bias: f64,
    pub(crate) noise: f64,
    /// How much further out the steps could have put them by not being small. Within that, a miss
    /// says nothing against the verdict.
    pub(crate) leeway: f64,
    /// Whether the start has faded, and the noise has built up in every direction.
    pub(crate) is_relaxed: bool,
    pub(crate) precision: Precision,
    /// Whether the first steps are so large that a run can overflow by bad luck.
    pub(crate) has_unstable_steps: bool,
}

/// How far a forecast of the distance can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precision {
    /// Small steps on a smooth field, with exact noise.
    Close,
    /// Large steps, sampled noise, a kink, or a policy that follows the weights.
    Rough,
    /// A trace of infinite variance, or a chain that has not mixed: the mean ODE says little about a run.
    Loose,
}

/// How large runs that grow are forecast to be after their last step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ExpectedGrowth {
    /// The size of weights that do not grow.
    pub(crate) base: f64,
    /// None if only rare runs grow, or none from this start.
    pub(crate) size: Option<f64>,
}

//! A log stands in for a model. So each theorem asks two more things, and none gives more than evidence.

use super::Assumption;
use crate::fact::{Fact, Grounds};

/// Resamples say little about fewer independent parts than these.
pub(crate) const FEWEST_UNITS: usize = 10;
/// The share of the resamples that must have the verdict of the log.
pub(crate) const LEAST_CONFIDENCE: f64 = 0.95;

pub(crate) fn log_is_typical() -> Assumption {
    Fact::stated(Grounds::Sampled, true, "the mean field is its average")
        .named("The log is typical of the samples to come")
}

pub(crate) fn log_is_enough(samples: usize, confidence: Option<f64>) -> Assumption {
    let fact = match confidence {
        Some(share) => {
            Fact::sampled(share >= LEAST_CONFIDENCE, "the share of resamples that agree is", share)
        }
        None => {
            Fact::sampled(samples >= FEWEST_UNITS, "its independent samples number", samples as f64)
        }
    };
    fact.named("The log is long enough to tell")
}

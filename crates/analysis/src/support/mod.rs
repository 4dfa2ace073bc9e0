//! How far a log bears out its verdict: what resamples of it say, and what it does not cover.

mod coverage;
mod resampling;

use meanpath_sa::{Learner, Replay};
pub(crate) use resampling::Rejudge;
use resampling::{Resamples, resample};

use crate::judgement::Judged;
use crate::process::Noise;
use crate::request::Budget;
use crate::theorems::{FEWEST_UNITS, LEAST_CONFIDENCE, Method};
use crate::{Error, LogFacts, Verdict};

/// A verdict can be expected to hold once it is so many standard errors from the edge.
const CLEAR: f64 = 2.0;
/// The normal quantile of p is about ln(p/(1 − p)) over this.
const LOGISTIC_SCALE: f64 = 1.65;
/// A log that would have to grow by more than this factor may well be on the edge.
pub(crate) const MOST_GROWTH: f64 = 100.0;

pub(crate) struct Support<'a> {
    pub(crate) learner: &'a Learner,
    /// The verdict of the log as it is.
    pub(crate) verdict: Verdict,
    /// How many independent samples of the target it is worth.
    pub(crate) samples: usize,
    pub(crate) resamples: Resamples,
    pub(crate) facts: LogFacts,
}

impl Support<'_> {
    /// Whether the verdict falls for want of data.
    pub(crate) fn is_lacking(&self) -> bool {
        self.facts.rows_needed.is_some()
    }
}

pub(crate) fn support<'a>(
    judged: Judged<'_>,
    (learner, replay): (&'a Learner, &Replay),
    method: Method,
    rejudge: Rejudge<'_>,
    budget: Budget<'_>,
) -> Result<Support<'a>, Error> {
    let (rows, units) = (replay.log().rows().len(), replay.log().units().len());
    let effective_rows = coverage::effective_rows(learner, replay);
    // Action values are learned with no ratio on the action taken.
    let samples =
        if learner.is_control() { units } else { units.min(effective_rows.round() as usize) };
    let mut resamples = Resamples::default();
    if samples >= FEWEST_UNITS {
        resamples = resample(judged, (learner, units), method, rejudge, budget)?;
    }
    if matches!(judged.process().noise, Noise::Traces(traces) if !traces.have_variance()) {
        (resamples.limit, resamples.abscissa) = (None, None);
    }
    for weight in coverage::rare_weights(learner, replay) {
        if let Some(ends) = resamples.limit.as_mut().and_then(|all| all.get_mut(weight)) {
            *ends = [f64::NEG_INFINITY, f64::INFINITY];
        }
    }
    let growth = match resamples.confidence {
        _ if samples < FEWEST_UNITS => Some(FEWEST_UNITS as f64 / samples.max(1) as f64),
        confidence => confidence.filter(|&share| share < LEAST_CONFIDENCE).map(growth_needed),
    };
    let facts = LogFacts {
        rows,
        units,
        resamples: resamples.count,
        rows_needed: growth.map(|growth| (growth * rows as f64).ceil()),
        effective_rows,
        unseen_pairs: coverage::unseen_pairs(learner, replay),
        pushes: coverage::pushes(judged.process(), replay)?,
    };
    Ok(Support { learner, verdict: judged.judgement.verdict(), samples, resamples, facts })
}

/// Standard errors fall like the root of the number of rows.
fn growth_needed(confidence: f64) -> f64 {
    let standard_errors = (confidence / (1.0 - confidence)).ln().max(0.0) / LOGISTIC_SCALE;
    (CLEAR / standard_errors).powi(2).min(MOST_GROWTH)
}

//! What figures show, as data. A figure that fails is left out, and changes nothing else.

mod cones;
mod mean_path;
mod policy_portrait;
mod portrait;
mod proof;

pub use proof::diagnose;

use crate::field::Field;
use crate::forecast::Forecasts;
use crate::judgement::Judged;
use crate::process::Runner;
use crate::{PolicyPortrait, Portrait, Request};

#[derive(Default)]
pub(crate) struct Figures {
    /// The reported weights along the mean ODE, at the checkpoints. It may end early.
    pub(crate) mean_path: Vec<Vec<f64>>,
    pub(crate) portrait: Option<Portrait>,
    pub(crate) policy_portrait: Option<PolicyPortrait>,
}

/// What cannot be drawn is added to the omissions of `forecasts`.
pub(crate) fn figures(
    judged: Judged<'_>,
    runner: Option<&dyn Runner>,
    forecasts: &mut Forecasts,
    request: &Request<'_>,
) -> Figures {
    let omissions = &mut forecasts.omissions;
    if let (Field::Actor(field), Some(runner)) = (judged.process().field, runner) {
        let portrait = policy_portrait::portrait(field, judged.process(), runner, request);
        return Figures {
            policy_portrait: omissions.unless_failed("the phase portrait", portrait).flatten(),
            ..Figures::default()
        };
    }
    let path = mean_path::at_checkpoints(judged, request);
    let portrait = runner.map_or(Ok(None), |runner| portrait::portrait(judged, runner, request));
    Figures {
        mean_path: omissions.unless_failed("the path of the mean ODE", path).unwrap_or_default(),
        portrait: omissions.unless_failed("the phase portrait", portrait).flatten(),
        policy_portrait: None,
    }
}

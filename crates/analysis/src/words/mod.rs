//! The judgement and the forecasts in words. Nothing here decides or computes.

mod advice;
mod agents;
mod doubts;
mod log;
mod notes;
mod sentence;

pub(crate) use advice::advice;
pub(crate) use doubts::unexamined;
pub(crate) use notes::notes;
pub(crate) use sentence::sentence;

use crate::field::{Growth, Rest};
use crate::forecast::Quality;
use crate::process::Steps;
use crate::text::{number, point};
use crate::{Analysis, AttractorKind};

pub(crate) fn quality(quality: Quality) -> &'static str {
    match quality {
        Quality::Optimal => "optimal",
        Quality::Suboptimal => "suboptimal",
        Quality::Worst => "the worst possible",
    }
}

/// A forecast count of steps.
fn steps(count: f64) -> String {
    if count.is_finite() {
        format!("about {} steps", roughly(count))
    } else {
        "over 1e100 steps".to_owned()
    }
}

/// Where a run ends, in a sentence that gives no weights.
const ONE_POINT: &str = "one point";
/// A longer list of weights tells a reader nothing at a glance.
const FEW_WEIGHTS: usize = 3;

pub(crate) fn briefly(weights: &[f64]) -> String {
    if weights.len() <= FEW_WEIGHTS { point(weights) } else { ONE_POINT.to_owned() }
}

impl Analysis {
    /// Makes the sentence say how good the limit is, if it does not give its weights.
    pub fn tell_value_error(&mut self, error: f64) {
        let limit = match error {
            0.0 => "the true values".to_owned(),
            _ => format!("weights with a value error of {}", number(error)),
        };
        self.sentence = self.sentence.replacen(ONE_POINT, &limit, 1);
    }
}

fn growing_solution(growth: &Growth) -> String {
    let how = growth
        .rate
        .map_or("without bound".to_owned(), |rate| format!("at the rate {}", number(rate)));
    format!("the mean ODE has a solution that grows {how}")
}

fn place(rest: &Rest, steps: &Steps) -> String {
    let point = |x: &[f64]| point(steps.main_part(x));
    match (&rest.extent, rest.kind) {
        (Some([from, to]), _) => format!("the rest points from {} to {}", point(from), point(to)),
        (None, AttractorKind::Cycle) => format!("a cycle through {}", point(&rest.point)),
        (None, _) => point(&rest.point),
    }
}

/// The first two of some places, and how many more there are.
fn places<'a>(rests: impl Iterator<Item = &'a Rest>, steps: &Steps) -> String {
    let place = |rest| place(rest, steps);
    match &rests.collect::<Vec<_>>()[..] {
        [] => "nowhere".to_owned(),
        [only] => place(only),
        [first, second] => format!("{} and {}", place(first), place(second)),
        [first, second, more @ ..] => {
            format!("{}, {} and {} more", place(first), place(second), more.len())
        }
    }
}

/// A number to two digits.
fn roughly(x: f64) -> String {
    number(format!("{x:.1e}").parse().unwrap_or(x))
}

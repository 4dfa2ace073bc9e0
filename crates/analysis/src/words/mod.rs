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

use crate::AttractorKind;
use crate::field::{Growth, Rest};
use crate::forecast::Quality;
use crate::process::Steps;
use crate::text::{number, point};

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

/// Its direction is shown in the main weights, unless it has none of them.
fn growing_solution(growth: &Growth, steps: &Steps) -> String {
    let how = match growth.rate {
        Some(rate) => format!("at the rate {} along", number(rate)),
        None => "without bound from".to_owned(),
    };
    let shown = Some(steps.main_part(&growth.direction))
        .filter(|main| main.iter().any(|&entry| entry != 0.0));
    format!(
        "the mean ODE has a solution that grows {how} {}",
        point(shown.unwrap_or(&growth.direction))
    )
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

//! What agents earn, and what their policies are worth.

use meanpath_experiment::{Case, ErrorCurves, Simulation};

use super::curves::against_steps;
use crate::plot::{Axis, Color, Mark, Plot, Point, Shape};

/// What a score is called on an axis.
pub(super) fn score_label(name: &str) -> &str {
    match name {
        "return" => "return of an episode",
        "reward" => "reward for each step",
        "greedy_value" => "value of the greedy policy",
        "behavior_value" => "value of the policy that acts",
        "policy_value" => "value of the actor's policy",
        other => other,
    }
}

/// Episodes are evenly spaced, and steps are not.
fn progress_axis(simulation: &Simulation) -> Axis {
    if simulation.episodes.is_some() { Axis::linear("episodes") } else { Axis::log("steps") }
}

/// The mean or the median, where most runs have a score. That of the other few would flatter the agent.
fn center(simulation: &Simulation, curves: &ErrorCurves, by_median: bool) -> Vec<Point> {
    let is_of_most =
        |index: usize| curves.missing.as_ref().is_none_or(|missing| missing[index] < 0.5);
    let points = against_steps(
        &simulation.checkpoints,
        if by_median { &curves.median } else { &curves.mean },
    )
    .enumerate();
    points.filter(|&(index, _)| is_of_most(index)).map(|(_, point)| point).collect()
}

/// An axis that the worst tenth of each curve may fall below, since first episodes can be many times worse than the rest.
fn score_axis<'a>(label: impl Into<String>, curves: impl Iterator<Item = &'a Vec<Point>>) -> Axis {
    let (mut least, mut low, mut high) = (f64::INFINITY, f64::INFINITY, f64::NEG_INFINITY);
    for curve in curves {
        let mut scores: Vec<f64> =
            curve.iter().map(|point| point.1).filter(|score| score.is_finite()).collect();
        scores.sort_by(f64::total_cmp);
        if let [first, .., last] = scores[..] {
            (least, low, high) =
                (least.min(first), low.min(scores[scores.len() / 10]), high.max(last));
        }
    }
    let (axis, low) = (Axis::linear(label), least.max(low - 0.5 * (high - low)));
    if low < high {
        axis.within(low - 0.04 * (high - low), high + 0.04 * (high - low))
    } else {
        axis
    }
}

/// One score of one case: the mean or, if that is erratic, the median; the band from 10% to 90%, and any prediction.
pub fn score_curve(case: &Case, score: &str) -> Option<Plot> {
    let simulation = case.simulation.as_ref()?;
    let (curves, color) = (simulation.scores.get(score)?, Color::nth(0));
    let along = |curve: &[f64]| Vec::from_iter(against_steps(&simulation.checkpoints, curve));
    let (mean, high, predicted) = (
        center(simulation, curves, curves.is_erratic()),
        along(&curves.high),
        along(curves.mean_ode.as_deref().unwrap_or_default()),
    );
    let (mut top, mut bottom) = (high, along(&curves.low));
    top.retain(|point| point.1.is_finite());
    bottom.retain(|point| top.iter().any(|above| above.0 == point.0));
    let axis = score_axis(score_label(score), [&mean, &top, &bottom, &predicted].into_iter());
    let band =
        top.into_iter().chain(bottom.into_iter().rev().map(|(at, low)| (at, low.max(-1e300))));
    let mut marks = vec![
        Mark::new(Shape::Area, color, band).labeled("10% to 90% of runs"),
        Mark::new(Shape::Line, color, mean).labeled(if curves.is_erratic() {
            "median"
        } else {
            "mean"
        }),
    ];
    marks.extend(
        (!predicted.is_empty())
            .then(|| Mark::new(Shape::Dashed, Color::INK, predicted).labeled("mean ODE")),
    );
    Some(Plot::new(case.label(), progress_axis(simulation), axis).with(marks))
}

/// The same line for several cases, each under its label.
pub fn score_comparison(cases: &[(String, &Case)], score: &str) -> Option<Plot> {
    let by_median =
        cases.iter().filter_map(|(_, case)| case.score_curves(score)).any(ErrorCurves::is_erratic);
    let (mut labels, mut lines, mut x) = (Vec::new(), Vec::new(), None);
    for (label, case) in cases {
        let Some((simulation, curves)) = case.simulation.as_ref().zip(case.score_curves(score))
        else {
            continue;
        };
        labels.push(label);
        lines.push(center(simulation, curves, by_median));
        x = Some(progress_axis(simulation));
    }
    let y = score_axis(score_label(score), lines.iter());
    let marks = labels.into_iter().zip(lines).enumerate().map(|(index, (label, points))| {
        Mark::new(if index < 8 { Shape::Line } else { Shape::Dashed }, Color::nth(index), points)
            .labeled(label)
    });
    let title = if by_median { "Median of the runs" } else { "Mean over the runs" };
    Some(Plot::new(title, x?, y).with(marks))
}

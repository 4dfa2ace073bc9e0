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

/// The mean, where most runs have a score. That of the other few would flatter the agent.
fn mean_curve(simulation: &Simulation, curves: &ErrorCurves) -> Vec<Point> {
    let is_of_most =
        |index: usize| curves.missing.as_ref().is_none_or(|missing| missing[index] < 0.5);
    let points = against_steps(&simulation.checkpoints, &curves.mean).enumerate();
    points.filter(|&(index, _)| is_of_most(index)).map(|(_, point)| point).collect()
}

/// An axis that the worst tenth of each curve may fall below, since first episodes can be many times worse than the rest.
pub(super) fn score_axis<'a>(
    label: impl Into<String>,
    curves: impl Iterator<Item = &'a Vec<Point>>,
) -> Axis {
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

/// One score of one case: the mean, the band from 10% to 90%, and any prediction.
pub fn score_curve(case: &Case, score: &str) -> Option<Plot> {
    let simulation = case.simulation.as_ref()?;
    let (curves, color) = (simulation.scores.get(score)?, Color::nth(0));
    let along = |curve: &[f64]| Vec::from_iter(against_steps(&simulation.checkpoints, curve));
    let (mean, high, predicted) = (
        mean_curve(simulation, curves),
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
        Mark::new(Shape::Line, color, mean).labeled("mean"),
    ];
    marks.extend(
        (!predicted.is_empty())
            .then(|| Mark::new(Shape::Dashed, Color::INK, predicted).labeled("mean ODE")),
    );
    Some(Plot::new(case.label(), progress_axis(simulation), axis).with(marks))
}

/// The mean of a score for several cases, each under its label.
pub fn score_comparison(cases: &[(String, &Case)], score: &str) -> Option<Plot> {
    let mut lines = Vec::new();
    for (label, simulation) in
        cases.iter().filter_map(|(label, case)| Some((label, case.simulation.as_ref()?)))
    {
        lines.extend(
            simulation
                .scores
                .get(score)
                .map(|curves| (label, simulation, mean_curve(simulation, curves))),
        );
    }
    let (x, y) = (
        progress_axis(lines.first()?.1),
        score_axis(score_label(score), lines.iter().map(|line| &line.2)),
    );
    let marks = lines.into_iter().enumerate().map(|(index, (label, _, points))| {
        Mark::new(if index < 8 { Shape::Line } else { Shape::Dashed }, Color::nth(index), points)
            .labeled(label)
    });
    Some(Plot::new("Mean over the runs", x, y).with(marks))
}

//! What agents earn, and what their policies are worth.

use meanpath_experiment::{Case, ErrorCurves, Simulation};

use super::comparison::band;
use super::curves::{against_steps, progress_axis, without_leading_gap};
use super::quantity_label;
use crate::plot::{Axis, Color, Mark, Plot, Point, Shape};

/// The mean or the median, where most runs have a score. That of the other few would flatter the agent.
fn center(simulation: &Simulation, curves: &ErrorCurves, by_median: bool) -> Vec<Point> {
    let is_of_most =
        |index: usize| curves.missing.as_ref().is_none_or(|missing| missing[index] < 0.5);
    let points = against_steps(
        &simulation.checkpoints,
        if by_median { &curves.median } else { &curves.mean },
    )
    .enumerate();
    let or_gap = |(index, (at, score))| (at, if is_of_most(index) { score } else { f64::NAN });
    without_leading_gap(points.map(or_gap).collect())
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
    top.drain(..top.iter().rposition(|point| !point.1.is_finite()).map_or(0, |gap| gap + 1));
    bottom.retain(|point| top.iter().any(|above| above.0 == point.0));
    let axis = score_axis(quantity_label(score), [&mean, &top, &bottom, &predicted].into_iter());
    let mut marks = vec![
        band(color, [bottom, top], score).labeled("10% to 90% of runs"),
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
    Some(Plot::new(case.label(), progress_axis(&[case])?, axis).with(marks))
}

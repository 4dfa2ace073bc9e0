//! Several cases against the steps or the episodes.

use meanpath_experiment::{Band, Case, ErrorCurves, FigureRequest, Simulation};

use super::curves::{against_steps, progress_axis, without_leading_gap};
use super::names::{line_labels, quantity_label};
use super::scores::score_axis;
use super::{curves_of, is_error};
use crate::plot::{Axis, Color, Mark, Plot, Point, Shape};

/// More lines than this are left out.
pub(super) const MOST_LINES: usize = 200;
/// More bands of quantiles than this would hide each other.
const MOST_WIDE_BANDS: usize = 5;
/// Errors get a logarithmic axis if they span more than this ratio.
const WIDE: f64 = 30.0;

/// The middle of the runs at each checkpoint, and the two edges of a band.
pub(super) struct Spread {
    pub(super) center: Vec<f64>,
    pub(super) edges: Option<[Vec<f64>; 2]>,
}

/// The mean of the runs suits scores. Errors have heavy tails, and so have the scores of an agent that can be trapped.
pub(super) fn usual_band(cases: &[&Case], quantity: &str) -> Band {
    let is_erratic =
        cases.iter().filter_map(|case| case.score_curves(quantity)).any(ErrorCurves::is_erratic);
    if is_error(quantity) || is_erratic { Band::Quantiles } else { Band::StandardError }
}

impl Spread {
    /// With no band, the line is that of the `usual` one.
    pub(super) fn of(
        runs: &Simulation,
        curves: &ErrorCurves,
        asked: Option<Band>,
        usual: Band,
    ) -> Self {
        let band = asked.filter(|&band| band != Band::None).unwrap_or(usual);
        let (center, edges) = match band {
            Band::Quantiles => (curves.median.clone(), [curves.low.clone(), curves.high.clone()]),
            _ => {
                // The mean leaves out runs that overflowed or have no score. Where those are most, it would flatter.
                let honest =
                    |(&mean, &median): (&f64, &f64)| if median.is_finite() { mean } else { median };
                let mean = Vec::from_iter(curves.mean.iter().zip(&curves.median).map(honest));
                let errors = standard_errors(runs, curves);
                let edge = |sign: f64| {
                    mean.iter().zip(&errors).map(|(mean, error)| mean + sign * error).collect()
                };
                let edges = [-1.0, 1.0].map(edge);
                (mean, edges)
            }
        };
        Self { center, edges: (asked != Some(Band::None)).then_some(edges) }
    }
}

fn standard_errors(runs: &Simulation, curves: &ErrorCurves) -> Vec<f64> {
    let freedom = runs.runs.saturating_sub(runs.diverged + 1).max(1) as f64;
    let error =
        |(mean, root): (&f64, &f64)| ((root * root - mean * mean).max(0.0) / freedom).sqrt();
    curves
        .standard_error
        .clone()
        .unwrap_or_else(|| curves.mean.iter().zip(&curves.root_mean_square).map(error).collect())
}

/// The area between two edges. What an axis cannot show lies beyond its ends.
pub(super) fn band(color: Color, [low, high]: [Vec<Point>; 2], quantity: &str) -> Mark {
    let least = if is_error(quantity) { 1e-300 } else { -1e300 };
    let corners = high.into_iter().chain(low.into_iter().rev());
    Mark::new(Shape::Area, color, corners.map(|(x, y)| (x, y.clamp(least, 1e300))))
}

pub(super) fn against_progress(
    cases: &[&Case],
    quantity: &str,
    request: &FigureRequest,
) -> Option<Plot> {
    let cases = Vec::from_iter(
        cases.iter().copied().filter(|case| curves_of(case, quantity).is_some()).take(MOST_LINES),
    );
    let is_crowded = is_error(quantity) && cases.len() > MOST_WIDE_BANDS;
    let usual = if is_crowded { Band::StandardError } else { usual_band(&cases, quantity) };
    let (mut marks, mut lines) = (Vec::new(), Vec::new());
    for (index, (case, label)) in
        cases.iter().zip(line_labels(&cases, |_, _| true, request)).enumerate()
    {
        let (runs, curves) = (case.simulation.as_ref()?, curves_of(case, quantity)?);
        let along = |curve: &[f64]| Vec::from_iter(against_steps(&runs.checkpoints, curve));
        let (spread, color) = (Spread::of(runs, curves, request.band, usual), Color::nth(index));
        let label = if case.blows_up() { label + " (unstable)" } else { label };
        marks.extend(
            spread.edges.map(|edges| band(color, edges.map(|edge| along(&edge)), quantity)),
        );
        let center = without_leading_gap(along(&spread.center));
        marks.push(Mark::new(Shape::Patterned(index), color, center.clone()).labeled(label));
        lines.push((center, case.blows_up()));
    }
    for case in cases.iter().filter(|_| request.prediction) {
        let (runs, curves) = (case.simulation.as_ref()?, curves_of(case, quantity)?);
        let points =
            against_steps(&runs.checkpoints, curves.mean_ode.as_deref().unwrap_or_default());
        marks.push(Mark::new(Shape::Thin, Color::INK, points).labeled("mean ODE"));
    }
    let y = match is_error(quantity) {
        true => error_axis(quantity, &lines, request.y.is_logarithmic),
        false => score_axis(quantity_label(quantity), lines.iter().map(|line| &line.0)),
    };
    let x = progress_axis(&cases)?.adjusted(&request.x);
    Some(
        Plot::new(request.title.clone().unwrap_or_default(), x, y.adjusted(&request.y)).with(marks),
    )
}

/// An axis that fits the lines that stay bounded, with some room to see the others leave.
fn error_axis(quantity: &str, lines: &[(Vec<Point>, bool)], is_logarithmic: Option<bool>) -> Axis {
    let any_stays = lines.iter().any(|(_, blows_up)| !blows_up);
    let (mut low, mut high, mut highest) = (f64::INFINITY, 0.0_f64, 0.0_f64);
    for (points, blows_up) in lines {
        let errors = points.iter().map(|point| point.1).filter(|error| error.is_normal());
        let ceiling = match (errors.clone().next(), blows_up) {
            (Some(first), true) if any_stays => first,
            (Some(first), _) => 1e9 * first.max(1.0),
            (None, _) => continue,
        };
        for error in errors {
            (low, high, highest) =
                (low.min(error), high.max(error.min(ceiling)), highest.max(error));
        }
    }
    let label = quantity_label(quantity);
    match is_logarithmic.unwrap_or(high > WIDE * low) {
        true => {
            Axis::log(label).within(low.max(1e-17 * high) / 1.5, 1.5 * highest.min(20.0 * high))
        }
        false => {
            let top = highest.min(2.0 * high);
            let margin = 0.1 * (top - low);
            Axis::linear(label)
                .within(if low < 0.5 * top { 0.0 } else { low - margin }, top + margin)
        }
    }
}

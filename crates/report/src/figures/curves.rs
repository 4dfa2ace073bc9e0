use meanpath_experiment::Case;

use super::quantity_label;
use crate::plot::{Axis, Color, Mark, Plot, Point, Shape};

pub(super) fn against_steps<'a>(
    steps: &'a [u64],
    curve: &'a [f64],
) -> impl DoubleEndedIterator<Item = Point> + 'a {
    steps.iter().zip(curve).map(|(&step, &error)| (step as f64, error))
}

/// A line from its first finite point on. One that has none keeps its place in the legend.
pub(super) fn without_leading_gap(mut points: Vec<Point>) -> Vec<Point> {
    points.split_off(points.iter().position(|point| point.1.is_finite()).unwrap_or(0))
}

/// Runs make steady progress at a constant step. At one that falls, they make it by the decade.
pub(super) fn progress_axis(cases: &[&Case]) -> Option<Axis> {
    let runs = cases.first()?.simulation.as_ref()?;
    let last = *runs.checkpoints.last()? as f64;
    let is_constant = |case: &&Case| case.schedule.parse::<f64>().is_ok();
    Some(match runs.episodes.is_some() || cases.iter().any(is_constant) {
        true => Axis::linear(runs.unit()).within(0.0, last),
        false => Axis::log(runs.unit()),
    })
}

/// A logarithmic axis that follows neither a prediction far below everything that was simulated,
/// nor a run on its way to overflow.
fn error_axis<'a>(
    name: &str,
    simulated: impl Iterator<Item = &'a f64>,
    predicted: impl Iterator<Item = &'a f64>,
) -> Axis {
    let widen = |(low, high): (f64, f64), &error: &f64| {
        if error.is_normal() { (low.min(error), high.max(error)) } else { (low, high) }
    };
    let mut simulated = simulated.peekable();
    let ceiling = 1e9 * simulated.peek().map_or(1.0, |first| first.max(1.0));
    let measured = simulated.fold((f64::INFINITY, 0.0), widen);
    let (low, high) = predicted.fold(measured, widen);
    let high = high.min(ceiling);
    let low =
        low.max(measured.0 / 30.0).max(high.min(measured.1) * 1e-17).max(measured.0.min(1e-17));
    let margin = (high / low).powf(0.04).max(1.01);
    if low <= high {
        Axis::log(quantity_label(name)).within(low / margin, high * margin)
    } else {
        Axis::linear(quantity_label(name))
    }
}

/// One error of one case against the steps: the median, the band from 10% to 90%, and the predictions.
pub fn learning_curve(case: &Case, error: &str) -> Option<Plot> {
    let simulation = case.simulation.as_ref()?;
    let (curves, steps, color) =
        (simulation.errors.get(error)?, &simulation.checkpoints, Color::nth(0));
    let band = against_steps(steps, &curves.high)
        .chain(against_steps(steps, &curves.low).rev().map(|(step, low)| (step, low.max(1e-300))));
    let mut marks = vec![
        Mark::new(Shape::Area, color, band.map(|(step, error)| (step, error.min(1e300))))
            .labeled("10% to 90% of runs"),
        Mark::new(Shape::Line, color, against_steps(steps, &curves.median)).labeled("median"),
    ];
    if let Some(exact) = &curves.exact {
        marks.push(
            Mark::new(Shape::Line, Color::nth(4), against_steps(steps, &curves.root_mean_square))
                .labeled("RMS of the runs"),
        );
        marks.push(
            Mark::new(Shape::Dotted, Color::nth(1), against_steps(steps, exact))
                .labeled("exact RMS"),
        );
    }
    marks.extend(curves.mean_ode.iter().map(|curve| {
        Mark::new(Shape::Dashed, Color::INK, against_steps(steps, curve)).labeled("mean ODE")
    }));
    let simulated = curves.low.iter().chain(&curves.median).chain(&curves.high);
    let axis = error_axis(error, simulated, curves.mean_ode.iter().flatten());
    Some(Plot::new(case.label(), progress_axis(&[case])?, axis).with(marks))
}

/// The eigenvalues of the mean ODE, in the directions that move.
pub fn eigenvalues(case: &Case) -> Option<Plot> {
    let values = case
        .analysis
        .as_ref()?
        .ode
        .as_ref()?
        .eigenvalues
        .as_ref()
        .filter(|values| !values.is_empty())?;
    let height =
        values.iter().map(|(re, im)| (0.3 * re.abs()).max(1.2 * im.abs())).fold(1e-12, f64::max);
    let (stable, growing): (Vec<Point>, Vec<Point>) = values.iter().partition(|(re, _)| *re < 0.0);
    let plot = Plot::new(
        "Eigenvalues of the mean ODE",
        Axis::linear("real part"),
        Axis::linear("imaginary part").within(-height, height),
    );
    Some(plot.with([
        Mark::new(Shape::Thin, Color::INK, [(0.0, -height), (0.0, height)]),
        Mark::new(Shape::Dots, Color::nth(0), stable).labeled("decaying"),
        Mark::new(Shape::Dots, Color::nth(1), growing).labeled("not decaying"),
    ]))
}

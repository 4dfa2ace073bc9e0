//! What a prediction makes of each state.

use meanpath_experiment::{Case, FigureRequest};

use super::names::line_labels;
use crate::plot::{Axis, Color, Mark, Plot, Shape};

/// The true values, and each case's at its limit or, if it has none, at the end of its runs.
pub(super) fn by_state(cases: &[&Case], request: &FigureRequest) -> Option<Plot> {
    let has_values = |case: &&Case| {
        case.state_values.as_ref().is_some_and(|own| own.limit.is_some() || own.runs.is_some())
    };
    let cases = Vec::from_iter(cases.iter().copied().filter(has_values));
    let mut marks = Vec::new();
    for (index, (case, label)) in
        cases.iter().zip(line_labels(&cases, |_, _| true, request)).enumerate()
    {
        let values = case.state_values.as_ref()?;
        let along = |own: &[f64]| {
            Vec::from_iter(
                values.states.iter().zip(own).map(|(&state, &value)| (state as f64, value)),
            )
        };
        if cases[..index].iter().all(|earlier| earlier.problem() != case.problem()) {
            marks.push(
                Mark::new(Shape::Thin, Color::INK, along(&values.truth)).labeled("true values"),
            );
        }
        if let Some(learned) = values.limit.as_ref().or(values.runs.as_ref()) {
            marks.push(
                Mark::new(Shape::Patterned(index), Color::nth(index), along(learned))
                    .labeled(label),
            );
        }
    }
    let (x, y) =
        (Axis::linear("state").adjusted(&request.x), Axis::linear("value").adjusted(&request.y));
    Some(Plot::new(request.title.clone().unwrap_or_default(), x, y).with(marks))
}

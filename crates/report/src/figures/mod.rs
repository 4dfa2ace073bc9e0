//! The figures of a report, each a function from results to a [`Plot`].

mod comparison;
mod curves;
mod distributions;
mod map;
mod names;
mod portrait;
mod proof;
mod scores;
mod sweep;
mod values;

pub use curves::{eigenvalues, learning_curve};
pub use distributions::{coupling, heat_map, stationary_law, supermartingale};
pub use map::stability_map;
use meanpath_experiment::{Case, ErrorCurves, FigureRequest, Selection};
pub(crate) use names::quantity_label;
pub use portrait::{greedy_policy, phase_portrait, policy_portrait, temperature_branch};
pub use proof::{approach_to_infinity, proof_errors, scaled_iterates};
pub use scores::score_curve;

use crate::plot::Plot;
use crate::{Error, ranking};

/// The figure that a request asks for, of some of these cases.
pub fn requested<'a>(
    cases: impl IntoIterator<Item = &'a Case>,
    request: &FigureRequest,
) -> Result<Plot, Error> {
    let admitted = Vec::from_iter(cases.into_iter().filter(|case| request.cases.admits(case)));
    let quantity = request
        .y
        .quantity
        .as_deref()
        .or_else(|| admitted.iter().find_map(|case| main_quantity(case)));
    let setting = request
        .x
        .quantity
        .as_deref()
        .filter(|key| admitted.iter().any(|case| case.swept.contains_key(*key)));
    let chosen = || {
        if request.cases == Selection::Best {
            ranking::best_of_sweeps(&admitted)
        } else {
            admitted.clone()
        }
    };
    let plot = match (quantity, setting) {
        (None, _) => None,
        (Some("values"), _) => values::by_state(&admitted, request),
        (Some(quantity), Some(setting)) => {
            sweep::sensitivity(&admitted, [setting, quantity], request)
        }
        (Some(_), None)
            if request
                .x
                .quantity
                .as_deref()
                .is_some_and(|x| !["steps", "episodes"].contains(&x)) =>
        {
            None
        }
        (Some(quantity), None) => comparison::against_progress(&chosen(), quantity, request),
    };
    plot.filter(Plot::is_visible).map(|plot| plot.sized(request.size)).ok_or_else(|| {
        let runs = admitted.iter().flat_map(|case| &case.simulation);
        let known = indexmap::IndexSet::<&str>::from_iter(
            runs.flat_map(|own| own.curves()).map(|(name, _)| name.as_str()),
        );
        let wanted = quantity.unwrap_or("error").to_owned();
        Error::NothingToDraw {
            name: request.name.clone(),
            wanted,
            known: Vec::from_iter(known).join(", "),
        }
    })
}

/// The score or the error by which a case is ranked or, with no runs, its value error at the limit.
pub(crate) fn main_quantity(case: &Case) -> Option<&str> {
    let of_runs = case.main_score().or(case.main_error()).map(|(name, _)| name);
    of_runs.or(case.limiting_errors.contains_key("value").then_some("value"))
}

/// Those of an error or a score.
fn curves_of<'a>(case: &'a Case, quantity: &str) -> Option<&'a ErrorCurves> {
    case.score_curves(quantity).or(case.simulation.as_ref()?.errors.get(quantity))
}

fn is_error(quantity: &str) -> bool {
    matches!(quantity, "value" | "distance" | "bellman")
}

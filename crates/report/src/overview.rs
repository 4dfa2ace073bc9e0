//! The figures that a report draws of all its cases, unasked.

use indexmap::IndexSet;
use meanpath_experiment::{Case, FigureRequest, Selection};

use crate::figures::{self, main_quantity};
use crate::plot::Plot;
use crate::ranking::grouped;
use crate::tally::FEW;

/// So many sweeps get a panel of their own.
const MOST_PANELS: usize = 24;

/// The comparison of the cases, and their sensitivity to the swept settings.
pub(crate) fn figures(cases: &[Case]) -> Vec<(String, Plot)> {
    let Some(main) = cases.iter().find_map(main_quantity).filter(|_| cases.len() > 1) else {
        return Vec::new();
    };
    let earned = cases.iter().find_map(Case::earnings).map(|(name, _)| name);
    let quantities = [Some(("", main)), earned.map(|name| ("-earned", name))];
    let mut drawn = Vec::new();
    let mut draw = |name: String, cases: Vec<&Case>, request: FigureRequest| {
        drawn.extend(figures::requested(cases, &request).ok().map(|plot| (name, plot)));
    };
    let sweeps = grouped(cases, Case::sweep);
    for (suffix, quantity) in quantities.into_iter().flatten() {
        if cases.len() <= FEW {
            draw(
                format!("comparison{suffix}"),
                cases.iter().collect(),
                FigureRequest::of(quantity, Selection::All),
            );
        } else {
            let (rivals, request) = on_first_problem(cases.iter(), quantity, None);
            draw(format!("comparison{suffix}"), rivals, request);
        }
        let Some(setting) = main_setting(cases.iter()) else { continue };
        let (rivals, request) = on_first_problem(cases.iter(), quantity, Some(setting));
        draw(format!("sensitivity{suffix}"), rivals, request);
        for (index, sweep) in sweeps.values().enumerate().take(MOST_PANELS) {
            let Some(setting) = main_setting(sweep.iter().copied()) else { continue };
            let is_other = |key: &&String| *key != setting && !sweep[0].problem_keys.contains(key);
            let Some(other) = sweep[0].swept.keys().find(is_other) else { continue };
            let (rivals, mut request) =
                on_first_problem(sweep.iter().copied(), quantity, Some(setting));
            let title = [Some(sweep[0].name().to_owned()), request.title].into_iter().flatten();
            (request.lines, request.title) =
                (Some(other.clone()), Some(Vec::from_iter(title).join(", ")));
            draw(format!("sensitivity-{index}{suffix}"), rivals, request);
        }
    }
    drawn
}

/// The step if that is swept, or else the last setting that is a number.
fn main_setting<'a>(cases: impl Iterator<Item = &'a Case>) -> Option<&'a str> {
    let numeric = cases.flat_map(|case| &case.swept).filter(|(_, value)| value.is_number());
    let keys = IndexSet::<&str>::from_iter(numeric.map(|(key, _)| key.as_str()));
    ["step", "step.scale"].into_iter().find(|key| keys.contains(key)).or(keys.last().copied())
}

/// The cases whose problem differs from the first one's only `across` the figure, and a request whose title names it.
fn on_first_problem<'a>(
    cases: impl Iterator<Item = &'a Case>,
    quantity: &str,
    across: Option<&str>,
) -> (Vec<&'a Case>, FigureRequest) {
    let mut cases = Vec::from_iter(cases);
    let first = cases[0];
    let held = Vec::from_iter(first.problem_keys.iter().filter(|key| Some(key.as_str()) != across));
    cases.retain(|case| held.iter().all(|key| case.setting(key) == first.setting(key)));
    let mut request = FigureRequest::of(quantity, Selection::Best);
    request.x.quantity = across.map(str::to_owned);
    request.title = (!held.is_empty()).then(|| first.settings_in_words(held.into_iter()));
    (cases, request)
}

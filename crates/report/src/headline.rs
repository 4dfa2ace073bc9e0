//! What is said first of a case.

use meanpath_analysis::text::number;
use meanpath_analysis::{Analysis, Basis};
use meanpath_experiment::{Case, Results};

use crate::tables::cell;
use crate::{facts, ranking};

/// The alarm that comes before all else, if a proof is contradicted.
pub(crate) fn fault(results: &Results) -> Option<String> {
    let is_faulty = |case: &Case| {
        let is_contradicted =
            case.comparisons.iter().any(|comparison| comparison.contradicts_verdict);
        let is_faulty = |analysis: &Analysis| {
            analysis.is_withdrawn || (analysis.basis == Some(Basis::Proved) && is_contradicted)
        };
        case.analysis.as_ref().is_some_and(is_faulty)
    };
    let mut faulty = results.cases.iter().enumerate().filter(|(_, case)| is_faulty(case));
    let (first, case) = faulty.next()?;
    let witness = if case.analysis.as_ref()?.is_withdrawn { "exact fractions" } else { "the runs" };
    let more = match faulty.count() {
        0 => String::new(),
        count => format!(" and in {count} more"),
    };
    Some(format!(
        "This is a fault in meanpath: {witness} contradict a proof in case {first}{more}."
    ))
}

pub(crate) fn sentence(case: &Case) -> String {
    let verdict = match (&case.analysis, &case.simulation) {
        (Some(analysis), _) => analysis.sentence.clone(),
        (None, Some(runs)) => {
            let error =
                case.main_error().filter(|_| runs.scores.is_empty()).map(|(name, curves)| {
                    let [first, last] =
                        [curves.median.first(), curves.median.last()].map(|end| cell(end.copied()));
                    format!("; the median {name} error goes from {first} to {last}")
                });
            let (length, failures) = (facts::length(runs), facts::failures(runs));
            format!("Of {} runs of {length}, {failures}{}.", runs.runs, error.unwrap_or_default())
        }
        (None, None) => String::new(),
    };
    verdict + &achievement(case).unwrap_or_default()
}

/// What the runs of an agent have learned, and earned on the way.
fn achievement(case: &Case) -> Option<String> {
    let (runs, (name, curves)) = (case.simulation.as_ref()?, case.main_score()?);
    let policy = if name == "greedy_value" { "the greedy policy" } else { "the policy" };
    let worth = match curves.mean.last()?.is_finite() {
        true => format!("is worth {}", ranking::last_score(curves)),
        false => "has no value in any run".to_owned(),
    };
    let earned = case.earnings().map(|(name, curves)| {
        let unit = if name == "return" { "an episode" } else { "a step" };
        format!(", and on the way the runs earned {} {unit}", number(curves.area))
    });
    Some(format!(
        " After {} {} {policy} {worth}{}.",
        runs.checkpoints.last()?,
        runs.unit(),
        earned.unwrap_or_default()
    ))
}

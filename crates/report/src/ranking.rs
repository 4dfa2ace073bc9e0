//! The tables that set the cases side by side.

use std::hash::Hash;

use indexmap::IndexMap;
use meanpath_analysis::text::number;
use meanpath_experiment::{Case, ErrorCurves};
use serde_json::Value;

use crate::tables::{Table, cell, word};

/// A ranking has no more rows than this.
const MOST_RANKED: usize = 12;

/// The cases that share each key, in the order of their first.
pub(crate) fn grouped<'a, Key: Hash + Eq>(
    cases: impl IntoIterator<Item = &'a Case>,
    key: impl Fn(&'a Case) -> Key,
) -> IndexMap<Key, Vec<&'a Case>> {
    let mut groups: IndexMap<Key, Vec<&Case>> = IndexMap::new();
    for case in cases {
        groups.entry(key(case)).or_default().push(case);
    }
    groups
}

/// [`Case::best_of_sweeps`], where their numbers do not matter.
pub(crate) fn best_of_sweeps<'a>(cases: &[&'a Case]) -> Vec<&'a Case> {
    Case::best_of_sweeps(cases.iter().copied().enumerate()).into_iter().map(|own| own.1).collect()
}

/// What tells a case from those of its name in other `[[algorithm]]` tables: a setting that neither sweeps, if there is one.
pub(crate) fn apart_from_namesakes(case: &Case, others: &[&Case]) -> String {
    let namesakes = Vec::from_iter(
        others.iter().filter(|other| other.name() == case.name() && other.sweep() != case.sweep()),
    );
    if namesakes.iter().all(|other| other.algorithm != case.algorithm) {
        return case.algorithm.clone();
    }
    let differs = |(key, value): &(&String, &Value)| {
        !value.is_object()
            && !case.swept.contains_key(*key)
            && namesakes.iter().all(|other| other.setting(key) != Some(value))
    };
    match case.parameters.iter().find(differs) {
        Some((key, value)) => format!("{key} = {value}"),
        None => format!("[[algorithm]] {}", case.table + 1),
    }
}

/// Agents by their scores, or else the best case of each of several sweeps. Only cases on one problem are set against each other.
pub(crate) fn ranking(cases: &[Case]) -> Option<Table> {
    let run = Vec::from_iter(
        cases.iter().filter(|case| case.main_score().or(case.main_error()).is_some()),
    );
    let first = run.first()?;
    if run.iter().any(|case| case.problem() != first.problem()) {
        return winners(&run);
    }
    let mut all =
        Vec::from_iter(cases.iter().enumerate().filter(|(_, case)| case.simulation.is_some()));
    all.sort_by(|a, b| a.1.ranks(b.1));
    let agents = all.iter().take_while(|(_, case)| case.main_score().is_some()).count();
    let mut caption = "Ranking by the exact value of the policy learned".to_owned();
    if agents > 1 {
        all.truncate(agents);
    } else {
        all = Case::best_of_sweeps(all);
        caption = "Ranking by the mean error, with each algorithm at its best settings".to_owned();
        if all.len() == run.len() {
            return None;
        } else if all.len() == 1 {
            caption = "The best settings, by the mean error".to_owned();
        }
    }
    if all.len() > MOST_RANKED {
        caption += &format!(", the best {MOST_RANKED} of {}", all.len());
        all.truncate(MOST_RANKED);
    }
    if let Some(richest) = richest(cases) {
        caption += &format!(". While learning, {} earned the most", richest.label());
    }
    let (mut table, ranked) =
        (overview(&caption, &all), Vec::from_iter(all.iter().map(|own| own.1)));
    for (row, case) in table.rows.iter_mut().zip(&ranked) {
        if ranked.iter().any(|other| other.name() == case.name() && other.sweep() != case.sweep()) {
            row[1] += &format!(", {}", apart_from_namesakes(case, &ranked));
        }
    }
    Some(table)
}

/// A row for each problem, with its best cases.
fn winners(cases: &[&Case]) -> Option<Table> {
    let problems = grouped(cases.iter().copied(), Case::problem);
    let standing = |case: &&Case| {
        let own = case
            .settings_in_words(case.swept.keys().filter(|key| !case.problem_keys.contains(key)));
        let result = match case.main_score() {
            Some((_, curves)) => last_score(curves),
            None if case.blows_up() => "unstable".to_owned(),
            None => number(case.score()),
        };
        if own.is_empty() {
            format!("{}: {result}", case.name())
        } else {
            format!("{} ({own}): {result}", case.name())
        }
    };
    let row = |(problem, rivals): (&String, &Vec<&Case>)| {
        let mut best = best_of_sweeps(rivals);
        best.sort_by(|a, b| a.ranks(b));
        let places = (0..3).map(|place| best.get(place).map(standing).unwrap_or_default());
        [problem.clone()].into_iter().chain(places).collect()
    };
    let by = if cases[0].main_score().is_some() {
        "the value of the policy learned"
    } else {
        "the mean error"
    };
    let mut caption = format!("The best on each problem, by {by}");
    if problems.len() > MOST_RANKED {
        caption += &format!(", for the first {MOST_RANKED} of {}", problems.len());
    }
    let rows = problems.iter().take(MOST_RANKED).map(row);
    (problems.len() < cases.len())
        .then(|| Table::new(caption, &["problem", "first", "second", "third"], rows))
}

/// Of several agents, the one with the best mean return or, without episodes, reward.
fn richest(cases: &[Case]) -> Option<&Case> {
    let (name, _) = cases.iter().find_map(Case::earnings)?;
    let earned = |case| Some((case, Case::score_curves(case, name)?.area));
    let all = Vec::from_iter(cases.iter().filter_map(earned).filter(|(_, mean)| mean.is_finite()));
    let (case, most) = all.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    all.iter().any(|other| other.1 < *most).then_some(*case)
}

/// Where a score ends, with its standard error and the runs that have none.
pub(crate) fn last_score(curves: &ErrorCurves) -> String {
    let last = |curve: Option<&Vec<f64>>| curve.and_then(|curve| curve.last().copied());
    let Some(mean) = curves.mean.last().filter(|mean| mean.is_finite()) else {
        return "none".to_owned();
    };
    let median =
        last(Some(&curves.median)).filter(|median| median.is_finite() && curves.is_erratic());
    let error = last(curves.standard_error.as_ref())
        .filter(|error| error.is_finite() && *error > 1e-9 * mean.abs());
    let error = error
        .map(|error| format!(" ± {}", number(format!("{error:.1e}").parse().unwrap_or(error))));
    let missing = last(curves.missing.as_ref()).filter(|&share| share > 0.0);
    let missing = missing
        .map(|share| format!(" (none in {}%)", number((1000.0 * share - 1e-9).ceil() / 10.0)));
    let center = match median {
        Some(median) => format!("{} in the median", number(median)),
        None => number(*mean) + &error.unwrap_or_default(),
    };
    center + &missing.unwrap_or_default()
}

/// A row for each case, with the scores of an agent, or else its exact limiting error beside the simulated one.
pub(crate) fn overview(caption: &str, cases: &[(usize, &Case)]) -> Table {
    let row = |&(index, case): &(usize, &Case)| {
        let (analysis, is_agent) = (case.analysis.as_ref(), case.main_score().is_some());
        let (of_errors, error) =
            (analysis.filter(|_| !is_agent), case.main_error().filter(|_| !is_agent));
        let score = |name: &str| case.score_curves(name);
        vec![
            index.to_string(),
            case.label(),
            word(analysis.map(|analysis| analysis.verdict)),
            word(analysis.and_then(|analysis| analysis.basis)),
            word(case.main_score().map(|(_, curves)| last_score(curves))),
            word(score("behavior_value").map(last_score)),
            cell(score("return").map(|curves| curves.area)),
            cell(score("reward").filter(|_| score("return").is_none()).map(|curves| curves.area)),
            cell(of_errors.and_then(|analysis| analysis.steps_to_settle).map(f64::round)),
            cell(of_errors.and(case.limiting_errors.get("value").copied())),
            cell(error.and_then(|(_, curves)| curves.median.last().copied())),
            cell(error.map(|(_, curves)| curves.area)),
            word(
                case.simulation
                    .as_ref()
                    .map(|simulation| simulation.diverged)
                    .filter(|&count| count > 0),
            ),
        ]
    };
    let headings = [
        "case",
        "algorithm",
        "verdict",
        "basis",
        "policy learned",
        "policy that acts",
        "mean return",
        "mean reward",
        "steps to settle",
        "error at the limit",
        "last median error",
        "mean error",
        "runs that overflowed",
    ];
    Table::new(caption, &headings, cases.iter().map(row))
}

//! The tables that set the cases side by side.

use meanpath_analysis::text::number;
use meanpath_experiment::{Case, ErrorCurves};

use crate::tables::{Table, cell, word};

/// A sweep's table shows no more than this many cases, the best ones.
const MOST_ROWS: usize = 1000;

/// Agents by their scores, or else the best case of each of several sweeps. The best comes first.
pub(crate) fn ranking(cases: &[Case]) -> Option<Table> {
    const MOST_AGENTS: usize = 20;
    let mut all: Vec<_> = cases.iter().enumerate().collect();
    all.sort_by(|a, b| a.1.ranks(b.1));
    let agents = all.iter().take_while(|(_, case)| case.main_score().is_some()).count();
    if agents > 1 {
        let mut caption = "Ranking by the exact value of the policy learned".to_owned();
        if agents > MOST_AGENTS {
            caption += &format!(", the best {MOST_AGENTS} of {agents}");
        }
        if let Some(richest) = richest(cases) {
            caption += &format!(". While learning, {} earned the most", richest.label());
        }
        return Some(overview(&caption, &all[..agents.min(MOST_AGENTS)]));
    }
    all.retain(|(_, case)| case.featured);
    (2..cases.len())
        .contains(&all.len())
        .then(|| overview("Ranking: each algorithm at its best settings", &all))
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
    let missing =
        missing.map(|share| format!(" (none in {}%)", number((1000.0 * share).ceil() / 10.0)));
    let center = match median {
        Some(median) => format!("{} in the median", number(median)),
        None => number(*mean) + &error.unwrap_or_default(),
    };
    center + &missing.unwrap_or_default()
}

/// A row for each case, with the scores of an agent, or else its exact limiting error beside the simulated one.
pub(crate) fn overview(caption: &str, cases: &[(usize, &Case)]) -> Table {
    let mut shown = cases.to_vec();
    let mut caption = caption.to_owned();
    if shown.len() > MOST_ROWS {
        shown.sort_by(|a, b| a.1.ranks(b.1));
        shown.truncate(MOST_ROWS);
        caption += &format!(": the best {MOST_ROWS} of {}; results.json has them all", cases.len());
    }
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
            cell(of_errors.and_then(|analysis| analysis.ode.as_ref()?.abscissa)),
            cell(of_errors.and_then(|analysis| Some(analysis.rate.as_ref()?.exponent))),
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
        "abscissa",
        "rate exponent",
        "error at the limit",
        "last median error",
        "mean error",
        "runs diverged",
    ];
    Table::new(caption, &headings, shown.iter().map(row))
}

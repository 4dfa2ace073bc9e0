//! The tables of a report, as text in rows and columns.

use meanpath_analysis::text::{number, point};
use meanpath_analysis::{Analysis, PolicyAttractor, Rows, Status, Theorem};
use meanpath_experiment::Case;

pub(crate) struct Table {
    pub(crate) caption: String,
    pub(crate) headings: Vec<String>,
    pub(crate) rows: Vec<Vec<String>>,
}

impl Table {
    /// A table without the columns that are empty throughout.
    pub(crate) fn new(
        caption: impl Into<String>,
        headings: &[&str],
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        let kept: Vec<usize> = (0..headings.len())
            .filter(|&column| rows.iter().any(|row| !row[column].is_empty()))
            .collect();
        let rows = rows
            .iter()
            .map(|row| kept.iter().map(|&column| row[column].clone()).collect())
            .collect();
        Self {
            caption: caption.into(),
            headings: kept.iter().map(|&column| headings[column].to_owned()).collect(),
            rows,
        }
    }
}

pub(crate) fn cell(value: Option<f64>) -> String {
    value.map(number).unwrap_or_default()
}

pub(crate) fn word(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub(crate) fn assumptions(name: &str, theorem: &Theorem) -> Table {
    let row = |assumption: &meanpath_analysis::Assumption| {
        let witness = assumption
            .witness
            .as_ref()
            .map(|witness| format!("; witness {}", point(witness)))
            .unwrap_or_default();
        vec![
            assumption.name.clone(),
            assumption.status.to_string(),
            assumption.basis.to_string(),
            format!("{}{witness}", assumption.detail),
        ]
    };
    let status = match theorem.status {
        Status::Holds => format!("applies ({})", theorem.basis),
        Status::Unknown => "may or may not apply".to_owned(),
        Status::Fails => "does not apply".to_owned(),
    };
    let caption = format!("The {name} theorem {status}. Source: {}", theorem.source);
    Table::new(
        caption,
        &["assumption", "status", "basis", "why"],
        theorem.assumptions.iter().map(row),
    )
}

pub(crate) fn comparisons(case: &Case) -> Table {
    let row = |comparison: &meanpath_analysis::Comparison| {
        vec![
            comparison.prediction.clone(),
            comparison.agreement.to_string(),
            cell(comparison.standard_errors),
            comparison.detail.clone(),
        ]
    };
    Table::new(
        "The predictions against the runs",
        &["prediction", "result", "standard errors", "detail"],
        case.comparisons.iter().map(row),
    )
}

pub(crate) fn attractors(analysis: &Analysis) -> Table {
    let row = |attractor: &meanpath_analysis::Attractor| {
        let greedy = attractor.greedy.as_ref();

        vec![
            attractor.kind.to_string(),
            attractor.extent.as_ref().map_or(point(&attractor.point), |[from, to]| {
                format!("{} to {}", point(from), point(to))
            }),
            word(greedy.map(|greedy| {
                greedy.policies.iter().map(|actions| policy(actions)).collect::<Vec<_>>().join(" ")
            })),
            word(greedy.map(|greedy| point(&greedy.policy_values))),
            cell(greedy.and_then(|greedy| greedy.optimal_value)),
            word(greedy.map(|greedy| &greedy.quality)),
            cell(attractor.probability),
            cell(attractor.share),
        ]
    };
    Table::new(
        "Attractors",
        &[
            "kind",
            "point",
            "greedy actions",
            "true value",
            "optimum",
            "policy",
            "probability",
            "share of runs",
        ],
        analysis.attractors.iter().flatten().map(row),
    )
}

/// The policies at which an actor can end, if there are several.
pub(crate) fn policies(analysis: &Analysis) -> Table {
    let attractors = analysis.actor.iter().flat_map(|actor| &actor.attractors);
    let row = |attractor: &PolicyAttractor| {
        let weights = if attractor.is_at_infinity { "grow without bound" } else { "finite" };
        vec![number(attractor.value), weights.to_owned(), chances(&attractor.policy)]
    };
    let rows = attractors.clone().filter(|_| attractors.clone().count() > 1).map(row);
    Table::new("Attractors", &["value", "the actor's weights", "policy"], rows)
}

/// The probabilities in the first states.
pub(crate) fn chances(policy: &Rows) -> String {
    const SHOWN: usize = 4;
    let shown: Vec<String> = policy.iter().take(SHOWN).map(|row| point(row)).collect();
    let more = policy.len().checked_sub(SHOWN + 1).map(|more| format!(" … {} more", more + 1));
    shown.join(" ") + &more.unwrap_or_default()
}

pub(crate) fn policy_chain(analysis: &Analysis) -> Table {
    let rows = analysis
        .policy_chain
        .iter()
        .flat_map(|chain| chain.policies.iter().zip(&chain.transitions));
    let rows = rows.map(|(actions, chances)| vec![policy(actions), point(chances)]);
    Table::new(
        "The chain of greedy policies, estimated",
        &["greedy actions", "chances of the next policy, in this order"],
        rows,
    )
}

fn policy(actions: &[usize]) -> String {
    point(&actions.iter().map(|&action| action as f64).collect::<Vec<_>>())
}

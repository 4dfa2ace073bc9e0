//! What axes and lines are called.

use meanpath_experiment::{Case, FigureRequest};

use crate::ranking::apart_from_namesakes;

/// What an error or a score is called on an axis.
pub(crate) fn quantity_label(name: &str) -> &str {
    match name {
        "distance" => "distance to the limit",
        "value" => "RMS value error",
        "bellman" => "RMS projected Bellman error",
        "return" => "return of an episode",
        "reward" => "reward for each step",
        "greedy_value" => "value of the greedy policy",
        "behavior_value" => "value of the policy that acts",
        "policy_value" => "value of the actor's policy",
        other => other,
    }
}

/// A setting as papers write it.
pub(super) fn symbol(key: &str) -> &str {
    match key {
        "step" => "α",
        "lambda" => "λ",
        "eta" => "η",
        "beta" => "β",
        "zeta" => "ζ",
        "discount" => "γ",
        "exploration.epsilon" => "ε",
        other => other.strip_prefix("builtin.").unwrap_or(other),
    }
}

/// A label for each line, given its first case. It has the name and those of the `keys` in which the lines differ.
pub(super) fn line_labels(
    cases: &[&Case],
    keys: impl Fn(&Case, &str) -> bool,
    request: &FigureRequest,
) -> Vec<String> {
    let has_one_name = cases.iter().all(|case| case.name() == cases[0].name());
    let label = |case: &&Case| {
        let differs = |key: &str| {
            let others = cases.iter().filter(|other| other.name() == case.name());
            others.map(|other| other.setting(key)).any(|value| value != case.setting(key))
        };
        let mut parts = Vec::new();
        for (key, value) in case.swept.iter().filter(|(key, _)| keys(case, key) && differs(key)) {
            let value = value.as_str().map_or(value.to_string(), str::to_owned);
            parts.push(format!("{} = {}", symbol(key), value.trim_end_matches(".0")));
        }
        if parts.is_empty() || !has_one_name {
            parts.insert(
                0,
                request.labels.get(case.name()).map_or(case.name(), String::as_str).to_owned(),
            );
        }
        parts.join(", ")
    };
    let labels = Vec::from_iter(cases.iter().map(label));
    let unique = |(label, case): (&String, &&Case)| match labels
        .iter()
        .filter(|other| *other == label)
        .count()
    {
        1 => label.clone(),
        _ => format!("{label}, {}", apart_from_namesakes(case, cases)),
    };
    labels.iter().zip(cases).map(unique).collect()
}

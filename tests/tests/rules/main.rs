//! Rules as people type them, with remedies and under the average reward.
#![cfg(test)]

mod average;
mod in_rust;
mod language;
mod mistakes;
mod recursions;
mod remedies;

use meanpath::experiment::Case;
use meanpath::prelude::*;

/// Three states, two actions and two features. Action 1 can end an episode, and the policies differ.
const EPISODIC: &str = "
    model.discount = 0.9
    model.start = [0.5, 0.5, 0]
    model.transitions = [
        [0, 0, 1, 0.7, 1], [0, 0, 0, 0.3, 0], [0, 1, 2, 1, -1], [1, 0, 2, 1, 0.5], [1, 1, 0, 0.5, 2],
        [1, 1, 2, 0.5, 1, true], [2, 0, 0, 1, 0], [2, 1, 1, 0.6, -0.5], [2, 1, 0, 0.4, 3, true],
    ]
    features.states = [[1, 0.2], [0.3, 1], [-0.6, 0.8]]
    policy.behavior = [[0.5, 0.5], [0.4, 0.6], [0.6, 0.4]]
    policy.target = [[0.6, 0.4], [0.3, 0.7], [0.5, 0.5]]
";
const FALLING: &str = "step = { scale = 10, offset = 100 }";

/// A file with one typed rule, and more keys of its table.
fn typed(model: &str, rule: &str, keys: &str) -> String {
    format!("{model}\n[[algorithm]]\nname = 'custom'\nrule = '''\n{rule}\n'''\n{keys}\n")
}

/// The same for a built-in algorithm.
fn built_in(model: &str, name: &str, keys: &str) -> String {
    format!("{model}\n[[algorithm]]\nname = '{name}'\n{keys}\n")
}

fn analysis(text: &str) -> Analysis {
    meanpath_tests::check(text).remove(0)
}

fn answer(analysis: &Analysis) -> (Verdict, Option<Basis>) {
    (analysis.verdict, analysis.basis)
}

fn limit(case: &Case) -> &[f64] {
    case.analysis.as_ref().unwrap().limit.as_ref().unwrap()
}

/// Runs a file, and asserts that its runs bear out these predictions and go against none.
#[track_caller]
fn borne_out(text: &str, predictions: &[&str]) -> Case {
    use meanpath::analysis::Agreement::{Agrees, Differs};
    let case = meanpath_tests::run(text).remove(0);
    let agrees = |name: &&str| {
        case.comparisons.iter().any(|one| one.prediction == *name && one.agreement == Agrees)
    };
    let differs = case.comparisons.iter().any(|one| one.agreement == Differs);
    assert!(predictions.iter().all(agrees) && !differs, "{:?}\n{text}", case.comparisons);
    case
}

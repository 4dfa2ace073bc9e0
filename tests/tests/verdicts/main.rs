//! Verdicts, forecasts and comparisons, on problems small enough to be solved by hand.
#![cfg(test)]

mod actors;
mod boundaries;
mod certificates;
mod comparison;
mod forecasts;
mod invariance;
mod meetings;
mod names;
mod refutation;
mod tables;
mod theorems;

use meanpath::prelude::*;
use meanpath_tests::assert_says;
use meanpath_tests::check;

const FALLING: &str = "step = { scale = 10, offset = 100 }";

/// One state, whose two actions pay 1 and 2. Its optimal action values are 3 and 4.
const TWO_ARMS: &str =
    "model = { discount = 0.5, transitions = [[0, 0, 0, 1, 1], [0, 1, 0, 1, 2]] }";

/// Two states that are drawn afresh, with the features 1 and 3. TD has A = −3 and b = 1/4.
const COIN: &str = "features.states = [[1], [3]]
model = { discount = 0.5, transitions = [[0, 0, 0, 0.5, 1], [0, 0, 1, 0.5, 0], [1, 0, 0, 0.5, 0], [1, 0, 1, 0.5, 0]] }";

/// Two states in turn, which share one weight and pay 1 and −1.
const SEESAW: &str = "features.states = [[1], [1]]
model = { discount = 0.5, transitions = [[0, 0, 1, 1, 1], [1, 0, 0, 1, -1]] }";

/// An experiment with one table of algorithms.
fn file(problem: &str, algorithm: &str) -> String {
    format!("{problem}\nalgorithm = [{{ {algorithm} }}]\n")
}

/// An experiment on a recursion in x.
fn recursion(increment: &str, noise: &str, settings: &str) -> String {
    let problem =
        format!("recursion = {{ variables = ['x'], increment = ['{increment}'], {noise} }}");
    file(&problem, &format!("name = 'robbins-monro', {settings}"))
}

/// The analysis of an experiment's only case.
#[track_caller]
fn analysis(text: &str) -> Analysis {
    let [only] = check(text).try_into().unwrap();
    only
}

#[track_caller]
fn assert_verdict(analysis: &Analysis, verdict: Verdict, basis: Basis) {
    assert_eq!((analysis.verdict, analysis.basis), (verdict, Some(basis)), "{}", analysis.sentence);
}

#[track_caller]
fn limit(analysis: &Analysis) -> &[f64] {
    analysis.limit.as_ref().expect(&analysis.sentence)
}

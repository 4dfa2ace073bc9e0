//! What the end-to-end tests share. It also makes the Rust examples of the manual into doctests.
#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

use meanpath::experiment::Case;
use meanpath::linalg::vector;
use meanpath::prelude::*;

#[cfg(doctest)]
#[doc = include_str!("../../docs/own-algorithm.md")]
struct OwnAlgorithm;

/// The experiment in a text.
#[track_caller]
pub fn experiment(text: &str) -> Experiment {
    Experiment::new(&Source::inline(text)).unwrap_or_else(|error| panic!("{error}"))
}

/// The analysis of each case.
#[track_caller]
pub fn check(text: &str) -> Vec<Analysis> {
    experiment(text).check().unwrap().cases.into_iter().map(|case| case.analysis.unwrap()).collect()
}

/// The verdict of each case.
#[track_caller]
pub fn verdicts(text: &str) -> Vec<Verdict> {
    check(text).iter().map(|analysis| analysis.verdict).collect()
}

/// Each case, analyzed and simulated.
#[track_caller]
pub fn run(text: &str) -> Vec<Case> {
    experiment(text).run().unwrap().cases
}

/// The text of a bundled experiment.
#[track_caller]
pub fn bundled(name: &str) -> String {
    Source::bundled(name).unwrap().text().to_owned()
}

/// The mean of the last weights of a case's runs.
#[track_caller]
pub fn simulated_mean(case: &Case) -> &[f64] {
    case.simulation.as_ref().unwrap().mean.as_ref().unwrap()
}

/// Asserts that two vectors have one length, and differ by at most `tolerance` in each entry.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let gap = vector::sup_norm(&vector::difference(found, expected));
    assert!(
        found.len() == expected.len() && gap <= tolerance,
        "{found:?} is not within {tolerance} of {expected:?}"
    );
}

/// A text with one part replaced. Unlike `str::replace`, it fails once that part is gone.
#[track_caller]
pub fn edited(text: &str, from: &str, to: &str) -> String {
    assert!(text.contains(from), "`{from}` is not in the text");
    text.replace(from, to)
}

/// Panics unless the text has these words.
#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "`{words}` is not in: {text}");
}

//! Where a verdict flips, against closed forms.

use meanpath::experiment::{Boundary, Case};
use meanpath::prelude::*;
use meanpath_tests::{experiment, run};

use crate::certificates::doubling;
use crate::{COIN, FALLING, assert_says, file};

fn charted(problem: &str, algorithm: &str) -> Vec<Case> {
    experiment(&file(problem, algorithm)).check().unwrap().cases
}

#[track_caller]
fn assert_flips(case: &Case, at: f64, verdicts: [Verdict; 2]) {
    let [Boundary { at: found, below, above, .. }] = case.boundaries.as_deref().unwrap() else {
        panic!("{:?}", case.boundaries)
    };
    assert!(
        (found / at - 1.0).abs() < 1e-7 && [*below, *above] == verdicts,
        "{:?}",
        case.boundaries
    );
}

#[test]
fn the_discount_of_a_model_flips_where_the_matrix_is_zero() {
    let cases = charted(
        &doubling("{ between = [0.1, 0.99] }"),
        &format!("name = ['td', 'etd'], {FALLING}"),
    );
    assert_flips(&cases[0], 5.0 / 6.0, [Verdict::Converges, Verdict::Diverges]);
    assert_eq!(cases[1].boundaries, Some(Vec::new()));
    assert_eq!(cases[1].analysis.as_ref().unwrap().basis, Some(Basis::Evidence));
}

#[test]
fn a_ridge_is_enough_once_it_passes_the_rate_of_growth() {
    let cases = charted(
        &doubling("0.9"),
        &format!("name = 'td', ridge = {{ between = [0, 1] }}, {FALLING}"),
    );
    assert_flips(&cases[0], 0.2, [Verdict::Diverges, Verdict::Converges]);
}

#[test]
fn a_constant_step_flips_at_the_largest_stable_one() {
    let largest = crate::analysis(&file(COIN, "name = 'td', step = 0.1"))
        .constant_step
        .unwrap()
        .largest_stable;
    let cases = charted(COIN, "name = 'td', step = { between = [0.001, 1] }");
    assert_flips(&cases[0], largest.unwrap(), [Verdict::Fluctuates, Verdict::StepTooLarge]);
}

#[test]
fn a_count_takes_only_whole_values() {
    // For n steps, A = 3γⁿ − 5/2.
    let cases = charted(
        &doubling("0.99"),
        &format!("name = 'n-step-td', n = {{ between = [1, 30] }}, {FALLING}"),
    );
    let first = ((5.0_f64 / 6.0).ln() / 0.99_f64.ln()).ceil();
    assert_flips(&cases[0], first, [Verdict::Diverges, Verdict::Converges]);
}

#[test]
fn a_map_has_the_verdict_of_the_closed_form_at_each_point() {
    let algorithm = format!("name = 'td', ridge = {{ between = [0, 0.413] }}, {FALLING}");
    let map = run(&file(&doubling("{ between = [0.5, 0.99] }"), &algorithm)).remove(0).map.unwrap();
    for (ridge, row) in map.up.values.iter().zip(&map.verdicts) {
        for (discount, &verdict) in map.across.values.iter().zip(row) {
            let grows = 3.0 * discount - 2.5 > *ridge;
            assert_eq!(
                verdict,
                if grows { Verdict::Diverges } else { Verdict::Converges },
                "{discount}, {ridge}"
            );
        }
    }
}

#[test]
fn a_range_that_cannot_be_meant_says_why() {
    for (range, words) in
        [("[0.9, 0.5]", "between"), ("[0.5]", "between"), ("[0.5, 2]", "discount = 2")]
    {
        let text = file(
            &doubling(&format!("{{ between = {range} }}")),
            &format!("name = 'td', {FALLING}"),
        );
        let error =
            Experiment::new(&Source::inline(&text)).and_then(|own| own.check()).unwrap_err();
        assert_says(&error.to_string(), words);
    }
}

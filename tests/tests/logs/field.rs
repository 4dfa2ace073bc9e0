//! The mean field of a log, and the verdicts that follow from it.

use meanpath::formats::Array;
use meanpath::linalg::{Matrix, dense};
use meanpath_tests::{assert_close, bundled, check, experiment};

use super::*;

fn limit_of_td(steps: &[Step], lambda: f64, has_emphasis: bool) -> Vec<f64> {
    let (mut matrix, mut offset) = (Matrix::zeros(2, 2), [0.0; 2]);
    for (trace, difference, reward) in td_terms(steps, lambda, has_emphasis) {
        dense::add_outer(&mut matrix, 1.0, &trace, &difference);
        offset = [0, 1].map(|j| offset[j] + reward * trace[j]);
    }
    dense::solve(&matrix, &offset).unwrap()
}

#[test]
fn the_limit_solves_the_sum_over_the_rows_with_states_or_without() {
    let steps = sample();
    for (name, lambda) in [
        ("td", 0.0),
        ("td", 0.7),
        ("gtd", 0.4),
        ("tdc", 0.4),
        ("etd", 0.0),
        ("etd", 0.5),
        ("lstd", 0.7),
    ] {
        let step = if name == "lstd" { "label = 'no step'" } else { FALLING };
        let algorithm = format!("name = '{name}', lambda = {lambda}, {step}");
        let of_arrays =
            check(&format!("{}\nalgorithm = [{{ {algorithm} }}]", as_arrays(&steps))).remove(0);
        for found in [analysis(&csv(&steps), &off_policy(), &algorithm), of_arrays] {
            assert_eq!(
                (found.verdict, found.basis),
                (Verdict::Converges, Some(Basis::Evidence)),
                "{}",
                found.sentence
            );
            assert_close(&found.limit.unwrap(), &limit_of_td(&steps, lambda, name == "etd"), 1e-10);
        }
    }
}

#[test]
fn rows_in_any_order_have_the_same_field_and_the_same_step() {
    let mut sorted = sample();
    sorted.sort_by_key(|step| step.next);
    let of_sorted = analysis(&csv(&sorted), &off_policy(), "name = 'td', step = 0.01");
    let shuffled = analysis(
        &csv(&sample()),
        &off_policy(),
        "name = 'td', step = 0.01, sampling = 'stationary'",
    );
    assert_close(of_sorted.limit.as_ref().unwrap(), &limit_of_td(&sample(), 0.0, false), 1e-10);
    let [one, other] =
        [of_sorted, shuffled].map(|found| found.constant_step.unwrap().largest_stable.unwrap());
    assert_close(&[one], &[other], 1e-8);
    let refusal =
        on_table(&csv(&sorted), "", "name = 'td', lambda = 0.5, step = 0.01").err().unwrap();
    assert_says(&refusal.to_string(), "do not follow each other");
}

#[test]
fn the_largest_step_is_the_closed_form_and_sample_runs_come_near_it() {
    // Each row is an episode, and multiplies the error by 1 − α or 1 − 4α. The mean square is 1 at α = 10/17.
    let table = format!("s,r,sp,terminated\n{}", "0,1,0,1\n1,0,0,1\n".repeat(50));
    let largest = |algorithm: &str| {
        let found = analysis(&table, "features.states = [[1], [2]]", algorithm);
        found.constant_step.unwrap().largest_stable.unwrap()
    };
    assert_close(&[largest("name = 'td', step = 0.1")], &[10.0 / 17.0], 1e-8);
    assert_close(&[largest("name = 'td', step = 0.1, lambda = 0.5")], &[10.0 / 17.0], 0.06);
}

#[test]
fn a_log_that_stops_or_stays_in_a_state_does_not_end_there() {
    let limit = |rows: &str, sections: &str| {
        let table = format!("s,a,r,sp\n{}", rows.repeat(20));
        analysis(&table, sections, &format!("name = 'td', initial = 5, {FALLING}")).limit.unwrap()
    };
    assert_close(&limit("0,0,1,1\n", "features.states = [[1], [1]]"), &[10.0], 1e-10);
    assert_close(&limit("0,0,1,1\n", ""), &[1.0 + 0.9 * 5.0, 5.0], 1e-10);
    assert_close(
        &limit("0,0,1,1\n", "model.terminal = [1]\nfeatures.states = [[1], [1]]"),
        &[1.0],
        1e-10,
    );
    assert_close(&limit("0,0,1,1\n1,0,0,1\n", "features.states = [[1], [1]]"), &[5.0], 1e-10);
}

#[test]
fn missing_probabilities_are_counted_and_that_is_said() {
    let table = format!("s,a,r,sp\n{}", "0,0,0,0\n0,0,0,0\n0,1,1,0\n".repeat(40));
    let found =
        analysis(&table, "policy.target = [[0.25, 0.75]]", &format!("name = 'td', {FALLING}"));
    assert_close(&found.limit.unwrap(), &[7.5], 1e-10);
    assert_says(&found.notes.concat(), "estimated from its counts");
    // ρ is 3/8 twice and 9/4 once.
    assert_close(&[found.log.unwrap().effective_rows], &[120.0 * 32.0 / 57.0], 1e-9);
}

#[test]
fn q_learning_and_inspect_have_the_counted_model_and_name_what_it_lacks() {
    let table = format!("s,a,r,sp\n{}", "0,0,-1,1\n1,0,-2,0\n0,1,-3,0\n".repeat(40));
    let experiment = on_table(&table, "", &format!("name = 'q-learning', {FALLING}")).unwrap();
    let found = experiment.check().unwrap().cases.remove(0).analysis.unwrap();
    // The action that was never taken keeps its 0, and wins the maximum.
    assert_close(&found.limit.unwrap(), &[-1.0, -3.9, -2.9, 0.0], 1e-9);
    assert_eq!(found.log.unwrap().unseen_pairs, [(1, 1)]);
    let model = experiment.inspect().unwrap();
    assert_close(&model.optimal_values.unwrap(), &[-2.8 / 0.19, -2.9 / 0.19], 1e-9);
    assert_says(&model.notes.concat(), "action 1 in state 1");
}

#[test]
fn the_ridge_that_is_enough_is_the_abscissa_and_the_rows_to_blame_are_named() {
    let cases = experiment(&bundled("log")).check().unwrap().cases;
    let plain = cases[0].analysis.as_ref().unwrap();
    // Of the 200 rows, ρ = 2 for the 57 that go from φ = 1 to 2, and for the 46 that stay at 2.
    let abscissa = 2.0 * (57.0 * (2.0 * 0.99 - 1.0) + 46.0 * 4.0 * (0.99 - 1.0)) / 200.0;
    assert_close(&[plain.ode.as_ref().unwrap().abscissa.unwrap()], &[abscissa], 1e-12);
    assert_close(&[cases[2].boundaries.as_ref().unwrap()[0].at], &[abscissa], 1e-7);
    let [push] = &plain.log.as_ref().unwrap().pushes[..] else { panic!("one kind of row pushes") };
    assert_eq!((push.transition, push.count), (Some([0, 1, 1]), 57));
}

#[test]
fn many_dependent_features_give_the_values_of_the_few_that_they_mix() {
    const WIDTH: usize = 40;
    let steps = rollout(5000, 12, &mut stream(1, 0));
    let mixed = |state: usize| {
        (0..WIDTH).map(move |j| {
            FEATURES[state][0] * (j as f64).cos() + FEATURES[state][1] * (j as f64).sin()
        })
    };
    let column =
        |of: &dyn Fn(&Step) -> f64| Array::dense(vec![steps.len()], steps.iter().map(of)).unwrap();
    let rows = |of: fn(&Step) -> usize| {
        Array::dense(vec![steps.len(), WIDTH], steps.iter().map(of).flat_map(mixed)).unwrap()
    };
    let text = format!(
        "model = {{ discount = 0.9, log = {{ features = 'x', next_features = 'y', rewards = 'r', terminated = 't', truncated = 'c' }} }}
         algorithm = [{{ name = 'td', lambda = 0.5, {FALLING} }}]"
    );
    let source = Source::inline(text)
        .with_array("x", rows(|step| step.state))
        .with_array("y", rows(|step| step.next))
        .with_array("r", column(&|step| step.reward))
        .with_array("t", column(&|step| step.terminated.into()))
        .with_array("c", column(&|step| step.truncated.into()));
    let wide = Experiment::new(&source)
        .unwrap()
        .check()
        .unwrap()
        .cases
        .remove(0)
        .analysis
        .unwrap()
        .limit
        .unwrap();
    let sections = format!("features.states = {FEATURES:?}");
    let narrow =
        analysis(&csv(&steps), &sections, &format!("name = 'td', lambda = 0.5, {FALLING}"))
            .limit
            .unwrap();
    for (state, phi) in FEATURES.iter().enumerate() {
        let value: f64 = mixed(state).zip(&wide).map(|(x, weight)| x * weight).sum();
        assert_close(&[value], &[phi[0] * narrow[0] + phi[1] * narrow[1]], 1e-9);
    }
}

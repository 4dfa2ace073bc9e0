//! Algorithms and models do what their names promise.

use meanpath::prelude::*;
use meanpath_tests::*;

use crate::*;

#[test]
fn vtrace_evaluates_the_policy_that_its_cap_leaves() {
    // Espeholt et al. (2018), equation 3: π is replaced by min(ρ̄μ, π), normalized.
    let problem = format!("{TWO_ARMS}\npolicy.target = [[0.1, 0.9]]\nsimulation.runs = 64");
    for (caps, second_arm) in
        [("", 0.5 / 0.6), ("rho_bar = 1.4, c_bar = 0.5,", 0.7 / 0.8), ("rho_bar = inf,", 0.9)]
    {
        for case in
            run(&file(&problem, &format!("name = 'vtrace', {caps} lambda = [0, 0.8], {FALLING}")))
        {
            let value = 2.0 * (1.0 + second_arm);
            assert_close(limit(case.analysis.as_ref().unwrap()), &[value], 1e-12);
            assert_close(simulated_mean(&case), &[value], 0.01);
        }
    }
}

#[test]
fn each_table_of_double_q_counts_its_own_visits() {
    let model =
        "model = { discount = 0.5, transitions = [[0, 0, 0, 1, 1, true]] }\nsimulation.steps = 100";
    let case =
        run(&file(model, "name = 'double-q', step = { scale = 1, clock = 'local' }")).remove(0);
    assert_eq!(simulated_mean(&case), [1.0]);
}

#[test]
fn both_tables_of_double_q_start_at_initial() {
    let case = run(&(file(TWO_ARMS, "name = 'double-q', step = 0.5, initial = [3, 4]")
        + "simulation.steps = 5"))
    .remove(0);
    assert_eq!(simulated_mean(&case), [3.0, 4.0]);
}

#[test]
fn double_q_acts_on_the_sum_of_its_tables_and_breaks_ties_at_random() {
    // One visit of the first arm, in either table, makes it greedy for good; the second arm then stays at 0.
    // So it is the first action alone that decides, and each arm is learned in half the runs.
    let model = "model = { discount = 0, transitions = [[0, 0, 0, 1, 1], [0, 1, 0, 1, 1]] }
        simulation = { runs = 2000, steps = 50, checkpoints = [50], keep_weights = true }";
    let case = run(&file(model, "name = 'double-q', exploration.epsilon = 0, step = 1")).remove(0);
    assert_close(simulated_mean(&case), &[0.5, 0.5], 0.05);

    // On the first table alone, a first update of the second one would leave the choice open.
    let two_steps = edited(model, "steps = 50, checkpoints = [50]", "steps = 2, checkpoints = [2]");
    let case =
        run(&file(&two_steps, "name = 'double-q', exploration.epsilon = 0, step = 0.5")).remove(0);
    // Both steps take one arm, and give its entry the mean (1/4)(3/4) + (1/2)(1/2).
    assert_close(&[simulated_mean(&case).iter().sum()], &[7.0 / 16.0], 0.015);
}

#[test]
fn the_actions_of_a_garnet_differ_even_with_one_successor() {
    for seed in 0..10 {
        let rows = published::garnet(8, 3, 1, seed).unwrap().rows;
        let differ = |a: &Row| rows.iter().any(|b| a.state == b.state && a.next != b.next);
        assert!(rows.len() == 24 && rows.iter().any(differ));
    }
}

//! Models and planning against published numbers and each other.
#![cfg(test)]

use meanpath_linalg::vector::{difference, sup_norm};
use meanpath_markov::published::{self, Published};
use meanpath_markov::{
    Draft, Error, Features, Mdp, Policy, PolicyChain, Projection, RewardProcess, Row, Terminal,
};
use proptest::prelude::*;

fn gap(x: &[f64], y: &[f64]) -> f64 {
    sup_norm(&difference(x, y))
}

fn values(mdp: &Mdp, policy: &Policy) -> Vec<f64> {
    RewardProcess::new(mdp, policy).unwrap().values().unwrap()
}

/// The time shares under the uniform policy, and the root value error of the best fit.
fn best_fit(model: &Published) -> (Vec<f64>, f64) {
    let mdp = model.draft.build().unwrap();
    let uniform = Policy::uniform(&mdp);
    let truth = values(
        &mdp,
        &model.target.as_ref().map_or(uniform.clone(), |rows| Policy::new(&mdp, rows).unwrap()),
    );
    let shares = PolicyChain::new(&mdp, &uniform).unwrap().chain.classes().unwrap().time_shares();
    let projection =
        Projection::new(&Features::new(model.state_features.as_ref().unwrap()).unwrap(), &shares)
            .unwrap();
    (shares, projection.value_error(&projection.fit(&truth), &truth).unwrap())
}

#[test]
fn the_gridworld_has_its_printed_values() {
    let mdp = published::gridworld().draft.build().unwrap();
    assert!(gap(&values(&mdp, &Policy::uniform(&mdp))[..5], &[3.3, 8.8, 4.4, 5.3, 1.5]) < 0.05);
    assert!(
        gap(&mdp.policy_iteration().unwrap().values[..5], &[22.0, 24.4, 22.0, 19.4, 17.5]) < 0.05
    );
}

#[test]
fn the_random_walk_and_the_collision_task_have_their_time_shares_and_best_fits() {
    let (shares, error) = best_fit(&published::random_walk(1000, 100, 10).unwrap());
    assert!((shares[499] - 0.0137).abs() < 5e-5 && (shares[0] - 0.000147).abs() < 1e-6);
    assert!((error - 0.054377).abs() < 1e-6);
    let (shares, error) = best_fit(&published::collision());
    assert!(gap(&shares, &[2., 4., 6., 8., 8., 4., 2., 1.].map(|count| count / 35.0)) < 1e-15);
    assert!((error - 0.07768).abs() < 1e-5);
}

#[test]
fn a_row_may_miss_one_by_rounding_and_no_more() {
    let thirds = |p| Draft::new((0..3).map(|_| Row::new(0, 0, 0, p, 1.0)), 0.99).build();
    let mdp = thirds(0.333333).unwrap();
    assert!(gap(&values(&mdp, &Policy::uniform(&mdp)), &[100.0]) < 1e-10);
    assert_eq!(
        thirds(0.6).unwrap_err().to_string(),
        "the probabilities of action 0 in state 0 sum to 1.8, not 1"
    );
}

#[test]
fn without_a_discount_only_policies_that_end_compete() {
    let stay_or_quit = |reward| {
        Draft::new([Row::new(0, 0, 0, 1.0, reward), Row::new(0, 1, 0, 1.0, 0.0).ending(true)], 1.0)
    };
    let mdp = stay_or_quit(-1.0).build().unwrap();
    assert_eq!(mdp.policy_iteration().unwrap().actions, [[1]]);
    assert_eq!(mdp.endless_state(), Some(0));
    assert!(values(&mdp, &Policy::deterministic(&mdp, &[0]).unwrap())[0].is_nan());
    assert!(matches!(
        stay_or_quit(1.0).build().unwrap().policy_iteration(),
        Err(Error::Endless { .. })
    ));
    assert_eq!(published::boyan().draft.build().unwrap().endless_state(), None);
}

#[test]
fn ties_are_all_reported_and_a_missing_action_is_no_self_loop() {
    let tied = [0.1 + 0.2, 0.3, 0.2]
        .into_iter()
        .enumerate()
        .map(|(a, reward)| Row::new(0, a, 0, 1.0, reward));
    assert_eq!(
        Draft::new(tied, 0.9).build().unwrap().policy_iteration().unwrap().actions,
        [[0, 1]]
    );
    let lacking =
        [(0, 0), (1, 0), (1, 1)].map(|(state, action)| Row::new(state, action, 1, 1.0, -1.0));
    assert_eq!(
        Draft::new(lacking, 0.5).build().unwrap().policy_iteration().unwrap().values,
        [-2.0, -2.0]
    );
}

#[test]
fn a_rare_exit_keeps_its_digits_on_a_loop_of_any_length() {
    for (length, rare) in [(1, 1e-16), (1, 1e-130), (2, 1e-16), (5, 1e-130), (40, 1e-9)] {
        let mut rows: Vec<Row> =
            (0..length).map(|s| Row::new(s, 0, (s + 1) % length, 1.0, 0.0)).collect();
        rows.push(Row::new(0, 0, 0, 0.75 * rare, 1.0).ending(true));
        rows.push(Row::new(0, 0, 0, 0.25 * rare, 0.0).ending(true));
        let mdp = Draft::new(rows, 1.0).build().unwrap();
        let found = values(&mdp, &Policy::uniform(&mdp));
        assert!(gap(&found, &vec![0.75; length]) < 1e-12, "{length}, {rare}: {found:?}");
    }
}

#[test]
fn waiting_for_a_rare_prize_beats_a_smaller_sure_one() {
    let rows = [
        Row::new(0, 0, 0, 1.0, 0.5).ending(true),
        Row::new(0, 1, 0, 1.0, 0.0),
        Row::new(0, 1, 0, 1e-20, 1.0).ending(true),
    ];
    let optimum = Draft::new(rows, 1.0).build().unwrap().policy_iteration().unwrap();
    assert_eq!((optimum.values, optimum.actions), (vec![1.0], vec![vec![1]]));
}

#[test]
fn a_terminal_value_is_discounted_and_paid_once() {
    let rows = [Row::new(0, 0, 1, 1.0, -1.0), Row::new(1, 0, 1, 1.0, 10.0)];
    let draft = Draft {
        terminal: Terminal::Listed(vec![1]),
        terminal_values: vec![-1.0, 10.0],
        ..Draft::new(rows, 0.5)
    };
    let mdp = draft.build().unwrap();
    assert_eq!((values(&mdp, &Policy::uniform(&mdp))[0], mdp.terminal_value(1)), (4.0, 10.0));
}

#[test]
fn an_absorbing_state_is_terminal_only_on_request_and_never_at_the_start() {
    let listed = Draft::new([Row::new(0, 0, 1, 1.0, 1.0), Row::new(1, 0, 1, 1.0, 0.0)], 0.9);
    let absorbing = Draft { terminal: Terminal::Absorbing, ..listed.clone() };
    assert!(!listed.build().unwrap().is_terminal(1));
    assert!(absorbing.build().unwrap().is_terminal(1));
    assert!(!absorbing.starting(vec![0.5, 0.5]).build().unwrap().is_terminal(1));
}

#[test]
fn tiles_are_shared_by_neighbors_and_not_by_strangers() {
    let tiles = Features::tiled(&[8, 8], 4, 4).unwrap();
    let shared = |a, b| tiles.dot(a, &tiles.dense_row(b));
    assert_eq!([shared(0, 0), shared(0, 1), shared(0, 2), shared(0, 63)], [4.0, 3.0, 2.0, 0.0]);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    /// Without rewards every action is a best one. Each choice among them is tried.
    #[test]
    fn every_choice_of_kept_actions_ends_and_none_is_dropped_in_vain(
        moves in prop::collection::vec((0..6_usize, 0..5_usize), 10),
    ) {
        let mut rows = Vec::new();
        for (pair, &(first, second)) in moves.iter().enumerate() {
            let second = if second % 2 == 0 { first } else { second };
            for next in [first, second] {
                rows.push(Row::new(pair / 2, pair % 2, next % 5, 0.5, 0.0).ending(next == 5));
            }
        }
        let mdp = Draft::new(rows, 1.0).build().unwrap();
        let best = mdp.policy_iteration().unwrap().actions;
        let kept = mdp.always_ending(&best);
        let all_end = |allowed: &[Vec<usize>]| {
            (0..32).map(|bits| Vec::from_iter((0..5).map(|s| bits >> s & 1))).all(|choice: Vec<usize>| {
                let live = || (0..5).filter(|&s| !best[s].is_empty());
                let process = RewardProcess::new(&mdp, &Policy::deterministic(&mdp, &choice).unwrap()).unwrap();
                live().any(|s| !allowed[s].contains(&choice[s])) || live().all(|s| !process.is_endless(s))
            })
        };
        prop_assert!(all_end(&kept));
        for state in 0..5 {
            prop_assert_eq!(kept[state].is_empty(), best[state].is_empty());
            let mut more = kept.clone();
            more[state] = best[state].clone();
            prop_assert!(more == kept || !all_end(&more));
        }
    }

    #[test]
    fn the_operators_have_the_fixed_points_that_planning_finds(seed: u64, lambda in 0.0..=1.0) {
        let mdp = published::garnet(7, 3, 3, seed).unwrap().build().unwrap();
        let exact = mdp.policy_iteration().unwrap().values;
        let (iterated, bound) = mdp.value_iteration(1e-6).unwrap();
        prop_assert!(bound <= 1e-6 && gap(&exact, &iterated) <= bound + 1e-12);
        prop_assert!(gap(&mdp.optimal_bellman(&exact).unwrap(), &exact) < 1e-12);

        let process = RewardProcess::new(&mdp, &Policy::optimal(&mdp).unwrap()).unwrap();
        prop_assert!(gap(&process.lambda_bellman(lambda, &exact).unwrap(), &exact) < 1e-12);
        prop_assert!(gap(&process.lambda_bellman(1.0, &[0.0; 7]).unwrap(), &exact) < 1e-12);
    }
}

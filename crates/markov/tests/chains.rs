//! Chains and traces against closed forms and simulation.
#![cfg(test)]

use meanpath_linalg::vector::{distance, unit};
use meanpath_markov::{Chain, Input, NoiseEntry, Trace, TraceChain, stream};
use proptest::prelude::*;

fn law(chain: &Chain) -> Vec<f64> {
    chain.classes().unwrap().time_shares()
}

#[test]
fn a_nearly_decoupled_chain_keeps_its_exact_law() {
    let chain = Chain::from_matrix(&[[1.0, 1e-17], [2e-17, 1.0]]).unwrap();
    assert!(distance(&law(&chain), &[2.0 / 3.0, 1.0 / 3.0]) < 1e-15);
}

#[test]
fn classes_have_their_chances_periods_and_approaches() {
    let rows = [
        vec![(0, 0.5), (1, 0.125), (2, 0.375)],
        vec![(1, 1.0)],
        vec![(3, 1.0)],
        vec![(2, 1.0)],
        vec![(0, 1.0)],
    ];
    let classes = Chain::new(&unit(5, 0), rows).unwrap().classes().unwrap();
    assert_eq!(classes.transient, [0]);
    let found: Vec<_> = classes
        .closed
        .iter()
        .map(|c| (c.states(), c.probability(), c.period(), c.approaches()))
        .collect();
    assert_eq!(found, [(&[1][..], 0.25, 1, vec![0]), (&[2, 3][..], 0.75, 2, vec![0])]);
}

#[test]
fn a_restart_takes_no_time() {
    let chain = Chain::new(&[1.0, 0.0], [[(1, 1.0)], [(2, 1.0)]]).unwrap();
    assert_eq!((law(&chain), chain.classes().unwrap().closed[0].period()), (vec![0.5, 0.5], 2));
    assert_eq!(chain.mixing_time(&[0.5, 0.5], 0.25, 100), None);
}

#[test]
fn two_states_mix_at_their_second_eigenvalue() {
    // The distance after n steps is 0.8ⁿ/2.
    let chain = Chain::from_matrix(&[[0.9, 0.1], [0.1, 0.9]]).unwrap();
    assert_eq!(chain.mixing_time(&[0.5, 0.5], 0.01, 100), Some(18));
}

#[test]
fn a_long_chain_with_drift_has_a_geometric_law() {
    for states in [2000, 100_000] {
        let row = |s: usize| [(s.saturating_sub(1), 0.25), ((s + 1).min(states - 1), 0.75)];
        let law = law(&Chain::new(&unit(states, 0), (0..states).map(row)).unwrap());
        assert!(distance(&law[states - 2..], &[2.0 / 9.0, 2.0 / 3.0]) < 1e-12);
    }
}

fn scalar_trace(chain: &Chain, decay: Vec<f64>) -> TraceChain {
    let inputs = vec![Input { gain: vec![1.0; chain.states()], times: None }];
    let trace = Trace { decay, delays: None, inputs, features: None };
    TraceChain::new(chain.classes().unwrap().closed.remove(0), vec![trace]).unwrap()
}

#[test]
fn a_coin_flip_trace_has_the_tails_of_its_closed_form() {
    let coin = Chain::new(&[1.0], [[(0, 0.5), (0, 0.5)]]).unwrap();
    for decay in [1.8_f64, 1.0001, 3.0] {
        let tails = scalar_trace(&coin, vec![decay, 0.0]).tails();
        assert!(
            !tails.bounded && (tails.tail_index * decay.log2() - 1.0).abs() < 1e-7,
            "{tails:?}"
        );
    }
    assert!((scalar_trace(&coin, vec![1.8, 0.0]).mean().unwrap()[1][0] - 10.0).abs() < 1e-12);
    assert!(scalar_trace(&coin, vec![2.0, 0.0]).mean().is_err());
    let counter = scalar_trace(&coin, vec![1.0, 0.0]).tails();
    assert_eq!((counter.bounded, counter.tail_index), (false, f64::INFINITY));
}

#[test]
fn a_trace_is_bounded_by_its_cycles_and_not_by_its_steps() {
    let ring = Chain::from_matrix(&[[0.0, 1.0], [1.0, 0.0]]).unwrap();
    assert!(scalar_trace(&ring, vec![9.0, 0.11]).tails().bounded);
    assert!(!scalar_trace(&ring, vec![9.0, 0.112]).tails().bounded);
}

#[test]
fn the_long_run_variance_counts_every_lag() {
    // A sign that flips with chance 0.1 has the long-run variance (1 + 0.8)/(1 − 0.8).
    let chain = Chain::from_matrix(&[[0.9, 0.1], [0.1, 0.9]]).unwrap();
    let traced = scalar_trace(&chain, vec![0.5; 4]);
    let sign = |k: meanpath_markov::Transition, component| NoiseEntry {
        row: 0,
        component,
        value: [1.0, -1.0][k.from],
    };
    assert!(
        (traced.long_run_covariance(1, |k| vec![sign(k, 0)]).unwrap()[(0, 0)] - 9.0).abs() < 1e-12
    );
    // The trace settles at 2.
    assert!(
        (traced.long_run_covariance(1, |k| vec![sign(k, 1)]).unwrap()[(0, 0)] - 36.0).abs() < 1e-11
    );
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(16))]

    #[test]
    fn a_walk_averages_to_the_exact_mean(stay in 0.1..0.9, decay in prop::collection::vec(-0.9..0.9, 4), seed: u64) {
        let chain = Chain::new(&[0.3, 0.7], [[(0, stay), (1, 1.0 - stay)], [(1, 0.5), (2, 0.5)]]).unwrap();
        let traced = scalar_trace(&chain, decay);
        let mut average = [0.0; 2];
        let (walk, mut stream) = (traced.walk(), stream(seed, 0));
        let sources: Vec<usize> = traced.class().chain().transitions().map(|k| k.from).collect();
        let mut walker = walk.walker(traced.class().states()[0]);
        for _ in 0..200_000 {
            walk.advance(&mut walker, &mut stream);
            let (state, zeta) = (sources[walker.transition], &walker.zeta);
            average[state] += zeta[1] / 200_000.0;
        }
        prop_assert!(distance(&average, &traced.mean().unwrap()[1]) < 0.08);
    }
}

//! Transport and bisimulation against their certificates, their axioms and the optimal values.
#![cfg(test)]

use meanpath_linalg::vector::{distance, dot};
use meanpath_markov::{Draft, Mdp, Row, published};
use meanpath_metrics::*;
use proptest::prelude::*;

/// Weights in small whole multiples, some of them zero, so that degenerate pivots are common.
fn weights(length: impl Into<prop::collection::SizeRange>) -> impl Strategy<Value = Vec<f64>> {
    prop::collection::vec(0..4_u8, length).prop_map(|mut counts| {
        counts[0] += 1;
        let total: f64 = counts.iter().map(|&count| f64::from(count)).sum();
        counts.iter().map(|&count| f64::from(count) / total).collect()
    })
}

fn cloud(dimension: usize) -> impl Strategy<Value = Vec<(Vec<f64>, f64)>> {
    let points =
        prop::collection::vec(prop::collection::vec((-4..4).prop_map(f64::from), dimension), 25);
    (points, weights(1..25)).prop_map(|(points, weights)| points.into_iter().zip(weights).collect())
}

fn euclidean(from: &[(Vec<f64>, f64)], to: &[(Vec<f64>, f64)], p: f64) -> f64 {
    wasserstein(from, to, p, |x, y| distance(x, y)).unwrap().0
}

/// A random model in which state s + 5 is a twin of state s, and some episodes end.
fn twins(seed: u64) -> Mdp {
    let rows = published::garnet(5, 2, 3, seed).unwrap().rows.into_iter().enumerate().flat_map(
        |(index, row)| {
            let copy = move |(from, to, share): (u32, u32, f64)| Row {
                state: row.state + from,
                next: row.next + to,
                probability: share * row.probability,
                ends: index % 7 == 0,
                ..row
            };
            [(0, 0, 0.3), (0, 5, 0.7), (5, 0, 1.0)].map(copy)
        },
    );
    Draft::new(rows, 0.8).build().unwrap()
}

#[test]
fn bad_input_is_an_error_and_not_zero() {
    assert!(transport(&[0.5, 0.4], &[1.0], &[1.0, 1.0]).is_err());
    assert!(transport(&[1.0], &[1.0], &[f64::NAN]).is_err());
    assert!(wasserstein_on_line(&[], &[(0.0, 1.0)], 1.0).is_err());
    assert_eq!(wasserstein_on_line(&[(0.0, 1.0)], &[(3.0, 1.0)], 2.0), Ok(3.0));
}

#[test]
fn two_loops_are_as_far_apart_as_their_values() {
    let loops = Draft::new([Row::new(0, 0, 0, 1.0, 1.0), Row::new(1, 0, 1, 1.0, 3.0)], 0.9)
        .build()
        .unwrap();
    let metric = Metric::new(&loops, 1e-3).unwrap();
    assert!(
        metric.error_bound() <= 1.1e-3
            && (0.0..=metric.error_bound()).contains(&(metric.distance(0, 1).unwrap() - 20.0))
    );
    let boyan = Metric::new(&published::boyan().draft.build().unwrap(), 1e-9).unwrap();
    assert!((boyan.distance(12, 0).unwrap() - 24.0).abs() < 1e-8);
}

proptest! {
    #[test]
    fn the_plan_and_the_potentials_certify_each_other(p in weights(1..20), q in weights(1..20), costs in prop::collection::vec(-3..6_i8, 400)) {
        let costs: Vec<f64> = costs[..p.len() * q.len()].iter().map(|&cost| f64::from(cost) / 3.0).collect();
        let Transport { cost, plan, source_potentials: u, target_potentials: v } = transport(&p, &q, &costs).unwrap();
        prop_assert!((0..p.len()).all(|i| (plan.expectation(|from, _| f64::from(from == i)) - p[i]).abs() < 1e-12));
        prop_assert!((0..q.len()).all(|j| (plan.expectation(|_, to| f64::from(to == j)) - q[j]).abs() < 1e-12));
        prop_assert!(costs.iter().enumerate().all(|(at, cost)| u[at / q.len()] + v[at % q.len()] <= cost + 1e-12));
        prop_assert!((cost - dot(&p, &u) - dot(&q, &v)).abs() < 1e-12);
    }

    #[test]
    fn wasserstein_is_a_metric(a in cloud(2), b in cloud(2), c in cloud(2), p in 1.0..3.0) {
        prop_assert!(euclidean(&a, &a, p) < 1e-4 && (euclidean(&a, &b, p) - euclidean(&b, &a, p)).abs() < 1e-9);
        prop_assert!(euclidean(&a, &c, p) <= euclidean(&a, &b, p) + euclidean(&b, &c, p) + 1e-9);
    }

    #[test]
    fn sorting_agrees_with_the_solver_on_a_line(a in cloud(1), b in cloud(1), p in 1.0..3.0) {
        let numbers = |cloud: &[(Vec<f64>, f64)]| cloud.iter().map(|(x, weight)| (x[0], *weight)).collect::<Vec<_>>();
        prop_assert!((wasserstein_on_line(&numbers(&a), &numbers(&b), p).unwrap().powf(p) - euclidean(&a, &b, p).powf(p)).abs() < 1e-9);
    }

    #[test]
    fn total_variation_is_the_least_chance_of_differing(p in weights(6), q in weights(6)) {
        let (variation, differ) = (total_variation(&p, &q).unwrap(), |i, j| f64::from(i != j));
        let costs: Vec<f64> = (0..36).map(|at| differ(at / 6, at % 6)).collect();
        prop_assert!((transport(&p, &q, &costs).unwrap().cost - variation).abs() < 1e-12);
        prop_assert!((Coupling::maximal(&p, &q).unwrap().expectation(differ) - variation).abs() < 1e-12);
        prop_assert!(Coupling::independent(&p, &q).unwrap().expectation(differ) >= variation - 1e-12);
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn the_bisimulation_metric_is_a_metric_that_bounds_the_values(seed: u64) {
        let mdp = twins(seed);
        let (d, values) = (Metric::new(&mdp, 1e-9).unwrap().to_rows(), mdp.policy_iteration().unwrap().values);
        for (s, t) in (0..100).map(|pair| (pair / 10, pair % 10)) {
            prop_assert!(d[s][t] == d[t][s] && (d[s][t] == 0.0) == (s % 5 == t % 5));
            prop_assert!((values[s] - values[t]).abs() <= d[s][t] + 1e-12);
            prop_assert!((0..10).all(|via| d[s][t] <= d[s][via] + d[via][t] + 1e-8));
        }
    }

    #[test]
    fn a_quotient_keeps_the_optimal_values_within_its_bound(seed: u64, radius in 0.0..4.0) {
        let mdp = twins(seed);
        let exact = Aggregation { partition: Partition::bisimulation(&mdp), value_error_bound: 0.0 };
        prop_assert_eq!(exact.partition.classes(), (0..5).map(|s| vec![s, s + 5]).collect::<Vec<_>>());
        let values = mdp.policy_iteration().unwrap().values;
        for Aggregation { partition, value_error_bound } in [exact, Metric::new(&mdp, 1e-9).unwrap().aggregate(&mdp, radius).unwrap()] {
            let merged = partition.quotient(&mdp).unwrap().build().unwrap().policy_iteration().unwrap().values;
            prop_assert!(values.iter().zip(partition.blocks()).all(|(value, &block)| (value - merged[block]).abs() <= value_error_bound + 1e-11));
        }
    }
}

//! Control with features, against brute force and against simulation.
#![cfg(test)]

use meanpath::analysis::AttractorKind;
use meanpath::linalg::{Matrix, dense, vector};
use meanpath::markov::PolicyChain;
use meanpath::prelude::*;
use meanpath::sa::{Exploration, Sampling};
use meanpath_tests::*;
use proptest::prelude::*;

/// A learner with two weights on a random model of three states and two actions.
fn learner(seed: u64, discount: f64, rule: &Rule, exploration: Option<Exploration>) -> Learner {
    let draft = Draft::new(published::garnet(3, 2, 2, seed).unwrap().rows, discount);
    let (task, features) =
        (Task::uniform(draft.build().unwrap()).unwrap(), Features::gaussian(6, 2, seed).unwrap());
    Learner::sampled(
        task,
        features,
        rule,
        if exploration.is_some() { Sampling::Stationary } else { Sampling::Trajectory },
        exploration,
    )
    .unwrap()
}

fn settings() -> Settings {
    Settings::new(Schedule::new(2.0, 100.0, 0.7).unwrap())
}

/// The last weights of a few long runs.
fn last_weights(learner: &Learner, settings: Settings) -> Vec<Vec<f64>> {
    let simulator = learner.simulator(&[settings]).unwrap();
    Ensemble::new(5, 120_000).unwrap().run(&*simulator, &[]).remove(0).last
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(40))]

    #[test]
    fn melos_margin_is_the_least_over_a_fine_sweep_of_directions(seed: u64, discount in 0.1..0.99) {
        let learner = learner(seed, discount, &algorithms::q_learning(), None);
        let d = PolicyChain::new(learner.task().mdp(), learner.task().behavior()).unwrap().chain.laws().nth(3000).unwrap();
        let margin = |turn: i32| {
            let (w, mut gap): ([f64; 2], _) = ((f64::from(turn) / 2000.0).sin_cos().into(), Matrix::zeros(2, 2));
            for (pair, phi) in (0..6).map(|pair| (pair, learner.features().dense_row(pair))) {
                let is_greedy = vector::dot(&phi, &w) > learner.features().dot(pair ^ 1, &w);
                dense::add_outer(&mut gap, d[pair / 2] * (0.5 - discount * discount * f64::from(is_greedy)), &phi, &phi);
            }
            f64::midpoint(gap[(0, 0)], gap[(1, 1)]) - f64::hypot((gap[(0, 0)] - gap[(1, 1)]) / 2.0, gap[(0, 1)])
        };
        let analysis = study(&learner).analyze(&Request::new(&settings()));
        assert_close(&[analysis.melo_margin.unwrap()], &[vector::min((0..12_567).map(margin))], 1e-9);
        prop_assert_eq!(analysis.melo_margin.unwrap() > 0.0, discount < analysis.melo_discount.unwrap());
    }
}

#[test]
fn runs_end_at_the_reported_attractors() {
    let (q, epsilon) = (algorithms::q_learning(), Some(Exploration::EpsilonGreedy(0.2)));
    let (sarsa, expected_sarsa) = (algorithms::sarsa(), algorithms::expected_sarsa());
    for (rule, exploration) in
        [(&q, None), (&q, epsilon), (&sarsa, epsilon), (&expected_sarsa, epsilon)]
    {
        for seed in 0..6 {
            let learner = learner(seed, 0.6, rule, exploration);
            let analysis = study(&learner).analyze(&Request::new(&settings()));
            let attractors = analysis.attractors.expect(&analysis.sentence);
            for last in last_weights(&learner, settings()) {
                let gaps =
                    attractors.iter().map(|attractor| vector::distance(&attractor.point, &last));
                assert!(vector::min(gaps) < 0.1, "{last:?} against {}", analysis.sentence);
            }
        }
    }
}

/// The inequality behind C₀: below it, the field points inward everywhere.
#[test]
fn softmax_sarsa_below_its_bound_has_one_equilibrium_that_runs_reach_from_all_sides() {
    for seed in 0..2 {
        let at = |temperature| {
            learner(seed, 0.3, &algorithms::sarsa(), Some(Exploration::Softmax(temperature)))
        };
        let softmax = study(&at(1e7)).analyze(&Request::new(&settings())).softmax.unwrap();
        let least_temperature = 1e7 * softmax.lipschitz / softmax.sufficient_lipschitz.unwrap();
        assert!(softmax.critical_temperature.is_none_or(|critical| critical < least_temperature));

        let warm = at(2.0 * least_temperature);
        let analysis = study(&warm).analyze(&Request::new(&settings()));
        assert_eq!(analysis.theorems["lipschitz-sarsa"].status, Status::Holds);
        for start in [[50.0, 50.0], [-50.0, 50.0], [0.0, -50.0]] {
            for last in last_weights(&warm, settings().starting_at(start.to_vec())) {
                assert_close(&last, analysis.limit.as_ref().unwrap(), 0.1);
            }
        }
    }
}

#[test]
fn softmax_sarsa_has_one_limit_when_hot_and_several_when_cold() {
    let text = edited(&bundled("softmax-sarsa"), "temperature = 2 ", "temperature = [1e6, 2] ");
    let cases = run(&edited(&text, "runs = 200", "runs = 16"));
    let analyses: Vec<_> = cases.iter().map(|case| case.analysis.as_ref().unwrap()).collect();
    let found: Vec<_> = analyses
        .iter()
        .map(|analysis| {
            (analysis.verdict, analysis.theorems.get("lipschitz-sarsa").map(|tried| tried.status))
        })
        .collect();
    assert_eq!(
        found,
        [
            (Verdict::Converges, Some(Status::Holds)),
            (Verdict::Converges, Some(Status::Fails)),
            (Verdict::SeveralLimits, None)
        ]
    );
    assert!(
        (0.02..2.0).contains(&analyses[1].softmax.as_ref().unwrap().critical_temperature.unwrap())
    );
    assert_close(simulated_mean(&cases[1]), analyses[1].limit.as_ref().unwrap(), 0.03);
}

#[test]
fn fifty_states_and_four_actions_are_enumerated_unless_the_budget_is_small() {
    let text = "model = { builtin = { name = 'garnet', states = 50, actions = 4, features = 3 }, discount = 0.5 }\nalgorithm = [{ name = 'q-learning', step.scale = 10 }]";
    let (whole, cut) =
        (check(text).remove(0), check(&format!("{text}\nanalysis.effort = 0.01")).remove(0));
    assert_eq!((whole.verdict, whole.basis), (Verdict::Converges, Some(Basis::Proved)));
    assert!(
        cut.verdict == Verdict::Undecided && cut.sentence.contains("effort"),
        "{}",
        cut.sentence
    );
}

#[test]
fn actions_with_equal_features_do_not_make_the_test_pass_on_nothing() {
    let model = "model.builtin = 'theta-two-theta'\nfeatures.pairs = [[1], [1], [2], [2]]\npolicy.target = 'uniform'";
    let analysis =
        check(&format!("{model}\nalgorithm = [{{ name = 'q-learning', step.scale = 1 }}]"))
            .remove(0);
    assert_close(&[analysis.melo_margin.unwrap()], &[2.5 * (1.0 - 0.81)], 1e-12);
}

#[test]
fn an_exploring_table_converges_to_the_values_of_its_own_backup() {
    let algorithm = "name = ['q-learning', 'sarsa'], exploration.epsilon = 0.5, step = { scale = 1, power = 0.6, clock = 'local' }";
    let model = "model = { discount = 0.5, transitions = [[0, 0, 0, 1, 0], [0, 1, 0, 1, 1]] }\nsimulation.runs = 64";
    // SARSA takes the paying action three times in four.
    for (case, limit) in run(&format!("{model}\nalgorithm = [{{ {algorithm} }}]"))
        .iter()
        .zip([[1.0, 2.0], [0.75, 1.75]])
    {
        let analysis = case.analysis.as_ref().unwrap();
        assert_eq!((analysis.verdict, analysis.basis), (Verdict::Converges, Some(Basis::Proved)));
        assert_close(analysis.limit.as_ref().unwrap(), &limit, 1e-12);
        assert_close(simulated_mean(case), &limit, 0.01);
    }
}

#[test]
fn every_landmark_and_every_rest_point_is_listed() {
    let analysis = check(&bundled("three-limits")).remove(0);
    assert_eq!(
        analysis
            .landmarks
            .unwrap()
            .iter()
            .map(|landmark| usize::from(landmark.is_inside))
            .collect::<Vec<_>>()
            .iter()
            .sum::<usize>(),
        2
    );
    assert!(
        analysis
            .equilibria
            .unwrap()
            .iter()
            .any(|rest| rest.kind == AttractorKind::Sliding && !rest.is_stable)
    );
}

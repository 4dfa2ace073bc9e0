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

/// The weights of a few runs after 30,000 steps and after 120,000.
fn halfway_and_last(learner: &Learner) -> Vec<(Vec<f64>, Vec<f64>)> {
    let ensemble = Ensemble::new(4, 120_000)
        .unwrap()
        .with_checkpoints(vec![30_000, 120_000])
        .unwrap()
        .keeping_weights(true);
    let summary = ensemble.run(&*learner.simulator(&[settings()]).unwrap(), &[]).remove(0);
    summary.weights.chunks(4).map(|run| (run[..2].to_vec(), run[2..].to_vec())).collect()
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

    #[test]
    fn runs_that_settle_do_so_at_a_reported_attractor(seed: u64, discount in 0.3..0.95, kind in 0..4_usize) {
        let (q, sarsa, epsilon) = (algorithms::q_learning(), algorithms::sarsa(), Some(Exploration::EpsilonGreedy(0.2)));
        let (rule, exploration) = [(&q, None), (&q, epsilon), (&sarsa, epsilon), (&algorithms::expected_sarsa(), epsilon)].map(|(rule, e)| (rule.clone(), e))[kind].clone();
        let learner = learner(seed, discount, &rule, exploration);
        let analysis = study(&learner).analyze(&Request::new(&settings()));
        let is_proved = |verdict| (analysis.verdict, analysis.basis) == (verdict, Some(Basis::Proved));
        for (halfway, last) in halfway_and_last(&learner) {
            let nearest = vector::min(analysis.attractors.iter().flatten().map(|attractor| vector::distance(&attractor.point, &last)));
            let size = 1.0 + vector::norm(&last);
            if vector::distance(&halfway, &last) < 0.05 * size {
                prop_assert!(nearest < 0.2 * size, "{last:?} against {analysis:?}");
            }
            if is_proved(Verdict::Converges) {
                let before = vector::distance(analysis.limit.as_ref().unwrap(), &halfway);
                prop_assert!(nearest < before.max(0.2 * size), "{last:?} against {analysis:?}");
            }
        }
        if is_proved(Verdict::Diverges) {
            let far = settings().starting_at(vector::scaled(1e6, analysis.ode.as_ref().unwrap().growing_direction.as_ref().unwrap()));
            let summary = Ensemble::new(9, 100_000).unwrap().run(&*learner.simulator(&[far]).unwrap(), &[]).remove(0);
            prop_assert!(summary.diverged > 0 || vector::norm(&summary.mean) > 1e6);
        }
    }

    /// The inequality behind C₀: below it, the field points inward everywhere.
    #[test]
    fn a_proved_softmax_sarsa_has_one_equilibrium_that_its_runs_reach(seed in 0..4_u64) {
        let hot = learner(seed, 0.3, &algorithms::sarsa(), Some(Exploration::Softmax(1e7)));
        let softmax = study(&hot).analyze(&Request::new(&settings())).softmax.unwrap();
        let least_temperature = 1e7 * softmax.lipschitz / softmax.sufficient_lipschitz.unwrap();
        prop_assert!(softmax.critical_temperature.is_none_or(|critical| critical < least_temperature));
    }
}

#[test]
fn softmax_sarsa_is_proved_when_hot_and_has_several_limits_when_cold() {
    let text = bundled("softmax-sarsa")
        .replace("temperature = 2 ", "temperature = [1e6, 2] ")
        .replace("runs = 200", "runs = 16");
    let cases = run(&text);
    let analyses: Vec<_> = cases.iter().map(|case| case.analysis.as_ref().unwrap()).collect();
    let found: Vec<_> =
        analyses.iter().map(|analysis| (analysis.verdict, analysis.basis.unwrap())).collect();
    assert_eq!(
        found,
        [
            (Verdict::Converges, Basis::Proved),
            (Verdict::Converges, Basis::Evidence),
            (Verdict::SeveralLimits, Basis::Evidence)
        ]
    );
    assert!(
        (0.02..2.0).contains(&analyses[1].softmax.as_ref().unwrap().critical_temperature.unwrap())
    );
    assert_close(simulated_mean(&cases[1]), analyses[1].limit.as_ref().unwrap(), 0.03);
}

#[test]
fn fifty_states_and_four_actions_are_enumerated_and_a_smaller_budget_gives_evidence() {
    let text = "model = { builtin = { name = 'garnet', states = 50, actions = 4, features = 3 }, discount = 0.5 }\nalgorithm = [{ name = 'q-learning', step.scale = 10 }]";
    let (whole, sampled) =
        (check(text).remove(0), check(&format!("{text}\nanalysis.effort = 0.01")).remove(0));
    assert_eq!(
        [(whole.verdict, whole.basis), (sampled.verdict, sampled.basis)],
        [Basis::Proved, Basis::Evidence].map(|basis| (Verdict::Converges, Some(basis)))
    );
    assert!(whole.melo_margin <= sampled.melo_margin);
    assert_close(&sampled.limit.unwrap(), &whole.limit.unwrap(), 1e-12);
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

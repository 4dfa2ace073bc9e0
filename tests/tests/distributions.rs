//! Synchronous algorithms as Markov chains.
#![cfg(test)]

use meanpath::analysis::Agreement;
use meanpath::prelude::*;
use meanpath_tests::*;
use proptest::prelude::*;

fn synchronous(seed: u32, algorithms: &str, simulation: &str) -> String {
    let model = format!(
        "builtin = {{ name = 'garnet', states = 3, actions = 2, seed = {seed} }}, discount = 0.6"
    );
    format!(
        "model = {{ {model} }}\nsimulation = {{ {simulation} }}\nalgorithm = [{}]",
        edited(algorithms, "name", "sampling = 'synchronous', name")
    )
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(8))]

    #[test]
    fn coupled_tables_shrink_by_the_contraction_factor(seed: u32, step in 0.05..=1.0, lambda in 0.0..1.0, start in prop::collection::vec(-9.0..9.0, 6)) {
        let (of_states, of_pairs) = (format!("step = {step}, coupled_with = {:?}", &start[..3]), format!("step = {step}, coupled_with = {start:?}"));
        let algorithms = format!(
            "{{ name = 'monte-carlo', {of_states} }}, {{ name = 'td', lambda = [0, {lambda}], {of_states} }},
             {{ name = ['q-learning', 'sarsa', 'expected-sarsa'], {of_pairs} }}, {{ name = 'expected-sarsa', exploration.epsilon = 0.3, {of_pairs} }}"
        );
        let moduli = [0.0, 0.6, 0.6 * (1.0 - lambda) / (1.0 - 0.6 * lambda), 0.6, 0.6, 0.6, 0.6];
        for (case, modulus) in run(&synchronous(seed, &algorithms, "runs = 20, steps = 12")).iter().zip(moduli) {
            let (factor, coupling) = (case.analysis.as_ref().unwrap().constant_step.as_ref().unwrap().contraction.unwrap(), case.coupling.as_ref().unwrap());
            assert_close(&[factor], &[1.0 - step + step * modulus], 1e-12);
            prop_assert!(coupling.distance.windows(2).all(|pair| pair[1] <= factor * pair[0] + 1e-9), "{}: {coupling:?}", case.label());
            prop_assert!(coupling.wasserstein.iter().zip(&coupling.distance).all(|(least, coupled)| *least <= coupled + 1e-12));
        }
    }
}

#[test]
fn the_stationary_laws_have_their_predicted_moments() {
    let algorithms = "{ name = 'td', lambda = [0, 0.5], step = 0.6 }, { name = ['monte-carlo', 'sarsa', 'expected-sarsa', 'q-learning'], step = 0.6 }";
    for case in run(&synchronous(0, algorithms, "runs = 4000, steps = 80")) {
        let predictions: Vec<_> = case
            .comparisons
            .iter()
            .map(|comparison| (comparison.prediction.as_str(), comparison.agreement))
            .collect();
        if case.algorithm == "q-learning" {
            assert_eq!(predictions, [("overestimation", Agreement::Agrees)]);
            assert!(
                simulated_mean(&case)
                    .iter()
                    .zip(case.analysis.as_ref().unwrap().limit.as_ref().unwrap())
                    .all(|(mean, optimal)| mean > optimal)
            );
        } else {
            assert_eq!(
                predictions,
                [
                    ("stationary mean", Agreement::Agrees),
                    ("stationary covariance", Agreement::Agrees)
                ],
                "{}",
                case.label()
            );
        }
    }
}

#[test]
fn what_does_not_contract_gets_no_factor() {
    let algorithms = "{ name = 'double-q', step = 0.3 }, { name = 'td', step = 1.5 }, { name = 'sarsa', exploration.temperature = 0.1, step = 0.3 }";
    let found = check(&synchronous(0, algorithms, ""));
    assert!(found.iter().all(|analysis| analysis.constant_step.is_none()));
    // Double Q-learning stays bounded, which is evidence that it fluctuates.
    assert_eq!(
        Vec::from_iter(found.iter().map(|analysis| analysis.basis)),
        [Some(Basis::Evidence), None, None]
    );
}

#[test]
fn optimistic_policy_iteration_expands_distances_and_still_converges() {
    let cases = run(&bundled("optimistic"));
    let (at_one, decreasing) =
        (cases[0].analysis.as_ref().unwrap(), cases[1].analysis.as_ref().unwrap());
    let distance = &cases[0].coupling.as_ref().unwrap().distance;
    assert!(at_one.verdict == Verdict::Undecided && distance[1] > distance[0]);
    // Under the sure action, the gamble looks better exactly when its first toss is won.
    assert_close(&at_one.policy_chain.as_ref().unwrap().transitions[1], &[0.5, 0.5], 0.03);

    assert_eq!((decreasing.verdict, decreasing.basis), (Verdict::Converges, Some(Basis::Proved)));
    assert_close(decreasing.limit.as_ref().unwrap(), &[2.0, 1.4], 1e-12);
    assert_close(simulated_mean(&cases[1]), &[2.0, 1.4], 0.05);
}

#[test]
fn the_smaller_model_and_its_features_are_read_back() {
    let original = "[model]\ndiscount = 0.9\ntransitions = [[0, 0, 1, 0.5, 0], [0, 0, 2, 0.5, 0], [1, 0, 0, 1, 2], [2, 0, 0, 1, 2]]";
    let (found, folder) = (experiment(original).bisim(None).unwrap(), tempfile::tempdir().unwrap());
    assert_eq!(found.classes, [vec![0], vec![1, 2]]);
    meanpath::report::save_bisimulation(&found, folder.path()).unwrap();
    let values = experiment(original).inspect().unwrap().values;
    assert_close(
        &Experiment::new(&Source::read(folder.path().join("model.toml")).unwrap())
            .unwrap()
            .inspect()
            .unwrap()
            .values,
        &values[..2],
        1e-12,
    );

    let text = format!(
        "{original}\n[features]\nstates = 'features.csv'\n[[algorithm]]\nname = 'td'\nstep.scale = 1"
    );
    let results =
        Experiment::new(&Source::inline(text).in_folder(folder.path())).unwrap().check().unwrap();
    assert_close(
        results.cases[0].analysis.as_ref().unwrap().limit.as_ref().unwrap(),
        &values[..2],
        1e-12,
    );
}

//! What a verdict must not depend on: units, the other cases, the budget. And every loop ends.

use std::sync::atomic::{AtomicUsize, Ordering};

use meanpath::analysis::Interrupt;
use meanpath::prelude::*;
use meanpath::sa::{Exploration, Sampling};
use meanpath_tests::*;

use crate::*;

#[test]
fn a_huge_penalty_in_one_state_leaves_the_others_their_digits() {
    let model = "model = { discount = 0.9, start = [0.5, 0.5], transitions = [
        [0, 0, 0, 0.9, 1], [0, 0, 0, 0.1, 1, true], [0, 1, 0, 0.9, 2], [0, 1, 0, 0.1, 2, true],
        [1, 0, 1, 1, -1e15, true], [1, 1, 1, 1, -1e15, true]] }";
    let found = analysis(&file(model, &format!("name = 'q-learning', {FALLING}")));
    assert_close(&limit(&found)[..2], &[2.0 / 0.19 - 1.0, 2.0 / 0.19], 1e-9);
}

#[test]
fn a_huge_penalty_does_not_make_the_other_states_bisimilar() {
    let model = "model = { discount = 0.9, terminal = [], transitions = [
        [0, 0, 0, 1, 1], [1, 0, 1, 1, 2], [2, 0, 2, 1, -1e12]] }";
    let found = experiment(model).bisim(None).unwrap();
    assert_eq!(found.classes.len(), 3);
    assert_close(&[found.metric.unwrap()[0][1]], &[10.0], 1e-6);

    let endless = experiment(&edited(model, "0.9,", "0.9999999999999999,")).bisim(None).unwrap();
    assert_says(&endless.notes.join(" "), "lower the discount");
}

#[test]
fn huge_features_and_tiny_rewards_change_only_the_unit_of_the_limit() {
    for exploration in ["temperature = TEMPERATURE", "epsilon = 0.2"] {
        let in_units = |reward: f64, feature: f64| {
            let model = format!(
                "model = {{ discount = 0.5, transitions = [[0, 0, 0, 1, {reward:e}], [0, 1, 0, 1, {:e}]] }}
                 features.pairs = [[{feature:e}], [{:e}]]",
                2.0 * reward,
                2.0 * feature
            );
            let exploration = exploration.replace("TEMPERATURE", &format!("{:e}", 1000.0 * reward));
            let found = analysis(&file(
                &model,
                &format!(
                    "name = 'sarsa', exploration.{exploration}, step.scale = {:e}",
                    feature.powi(-2)
                ),
            ));
            assert_verdict(&found, Verdict::Converges, Basis::Evidence);
            limit(&found)[0] * feature / reward
        };
        assert_close(&[in_units(1.0, 1e11), in_units(1e-12, 1.0)], &[in_units(1.0, 1.0); 2], 1e-8);
    }
}

#[test]
fn a_large_bias_leaves_the_covariance_its_digits() {
    // The features are all but dependent. The value is from the same equations in 80 digits.
    let problem = "features.states = [[-1, -1.000025], [0.75, 0.749925]]
        policy.behavior = [[3.3333222222592593e-6, 0.9999966666777778], [0.6, 0.4]]
        model = { discount = 0.9, transitions = [[0, 0, 1, 1, 0.17], [0, 1, 1, 0.3, 0.67], [0, 1, 0, 0.7, -0.59, true],
            [1, 0, 0, 0.5, 0.72], [1, 0, 0, 0.5, -0.75], [1, 1, 0, 1, -0.65]] }";
    let law =
        analysis(&file(problem, "name = 'td', step = 0.011373680681598346")).constant_step.unwrap();
    assert_close(&law.covariance.unwrap()[0], &[0.002_078_28, -0.001_387_9], 1e-6);
}

#[test]
fn the_other_cases_of_a_file_change_nothing() {
    let noise = format!("noise = '1 + x', chain = {:?}", [[0.0625; 16]; 16]);
    let of = |steps| {
        check(&(recursion("-x", &noise, &format!("step = {steps}")) + "analysis.effort = 0.004"))
    };
    let (alone, among) =
        (of("1.5").remove(0), of("[1.5, 0.1, 0.11, 0.12, 0.13, 0.14, 0.15, 0.16, 0.17]").remove(0));
    assert_verdict(&alone, Verdict::StepTooLarge, Basis::Proved);
    assert_eq!(
        (among.verdict, among.basis, among.limit),
        (alone.verdict, alone.basis, alone.limit)
    );
}

/// Learners and steps that between them take each costly road to a verdict.
fn costly_cases() -> Vec<(Learner, Settings)> {
    let task = Task::uniform(published::garnet(4, 2, 2, 1).unwrap().build().unwrap()).unwrap();
    let (falling, constant) =
        (Schedule::new(10.0, 100.0, 1.0).unwrap(), Schedule::constant(0.05).unwrap());
    let cases = [
        (algorithms::td(0.0), None, constant),
        (algorithms::td(0.5), None, constant),
        (algorithms::td(0.0).clipped(1.0), None, falling),
        (algorithms::q_learning(), None, falling),
        (algorithms::sarsa(), Some(Exploration::EpsilonGreedy(0.3)), falling),
        (algorithms::sarsa(), Some(Exploration::Softmax(1.0)), falling),
    ];
    let build = |(rule, exploration, step): (Rule, _, _)| {
        let features = Features::gaussian(if rule.is_control() { 8 } else { 4 }, 2, 1).unwrap();
        let learner =
            Learner::sampled(task.clone(), features, &rule, Sampling::Trajectory, exploration);
        (learner.unwrap(), Settings::new(step))
    };
    cases.into_iter().map(build).collect()
}

#[test]
fn a_small_budget_can_only_leave_a_case_undecided_and_is_not_remembered() {
    for (learner, settings) in costly_cases() {
        let whole = study(&learner).analyze(&Request::new(&settings));
        assert_ne!(whole.verdict, Verdict::Undecided, "{}", whole.sentence);
        let (shared, mut found) = (study(&learner), Vec::new());
        for digits in 0..=11 {
            let mut request = Request::new(&settings);
            request.work = 10_f64.powi(digits);
            let Analysis { verdict, basis, .. } = shared.analyze(&request);
            assert!(
                verdict == Verdict::Undecided || (verdict, basis) == (whole.verdict, whole.basis),
                "{}",
                learner.rule()
            );
            found.push(verdict);
        }
        assert_eq!(
            [found[0], found[11]],
            [Verdict::Undecided, whole.verdict],
            "{}",
            learner.rule()
        );
    }
}

#[test]
fn an_interrupt_at_any_moment_gives_no_other_verdict_and_spoils_nothing() {
    for (learner, settings) in costly_cases() {
        let whole = study(&learner).analyze(&Request::new(&settings));
        for patience in [0, 3, 30, 300] {
            let (shared, calls) = (study(&learner), AtomicUsize::new(0));
            let has_had_enough = || calls.fetch_add(1, Ordering::Relaxed) >= patience;
            let mut request = Request::new(&settings);
            request.interrupt = Interrupt(&has_had_enough);
            let cut = shared.analyze(&request);
            assert!(
                cut.verdict == Verdict::Undecided || (patience > 0 && cut.verdict == whole.verdict),
                "{}",
                cut.sentence
            );
            assert_eq!(shared.analyze(&Request::new(&settings)), whole, "{}", learner.rule());
        }
    }
}

#[test]
fn degenerate_problems_get_an_answer() {
    let featureless = "features.pairs = [[1], [2], [0], [0]]
        model = { discount = 0.9, transitions = [[0, 0, 1, 1, 1], [0, 1, 1, 1, 0], [1, 0, 1, 1, 0]] }";
    let found = analysis(&file(
        featureless,
        &format!("name = 'q-learning', exploration.epsilon = 0.5, {FALLING}"),
    ));
    assert_ne!(found.basis, Some(Basis::Proved), "{}", found.sentence);

    let greedy = file(
        "model.builtin = 'gridworld'",
        "name = 'q-learning', exploration.epsilon = 0, step = 0.5",
    );
    assert_eq!(analysis(&greedy).verdict, Verdict::Undecided);

    let huge = format!(
        "{TWO_ARMS}\nfeatures.pairs = [[-4.2e16], [3.6e16]]\nsimulation = {{ runs = 8, steps = 3 }}"
    );
    assert_eq!(run(&file(&huge, &format!("name = 'double-q', {FALLING}"))).len(), 1);
}

#[test]
fn what_would_be_ignored_or_never_end_is_refused() {
    let far_sighted = edited(TWO_ARMS, "discount = 0.5", "discount = 0.9999999999");
    for (text, words) in [
        (
            file(&far_sighted, "name = 'monte-carlo', sampling = 'synchronous', step = 0.1"),
            "rollout",
        ),
        (
            file(COIN, "name = 'custom', lambda = 0.9, increment = 'delta * e', step = 0.1"),
            "lambda",
        ),
        (
            file(
                COIN,
                "name = 'gtd', step.scale = 1, secondary_step = { scale = 1, clock = 'local' }",
            ),
            "clock",
        ),
    ] {
        let error = Experiment::new(&Source::inline(text))
            .and_then(|experiment| experiment.run())
            .unwrap_err();
        assert_says(&error.to_string(), words);
    }
}

//! Every backend against the scalar one, and the scalar one against updates worked out by hand.
#![cfg(test)]

mod agents;

use meanpath_linalg::vector::{add_scaled, distance, norm};
use meanpath_markov::{Draft, Features, Policy, Row, published};
use meanpath_sa::algorithms::*;
use meanpath_sa::rule::*;
use meanpath_sa::*;
use proptest::prelude::*;

/// An off-policy task whose episodes end now and then.
fn task() -> Task {
    let mut draft = published::garnet(9, 2, 3, 5).unwrap().starting(vec![1.0 / 9.0; 9]);
    draft.rows.iter_mut().step_by(11).for_each(|row| row.ends = true);
    let mdp = draft.build().unwrap();
    let (behavior, target) = (Policy::uniform(&mdp), Policy::new(&mdp, &[[0.4, 0.6]; 9]).unwrap());
    Task::new(mdp, behavior, target).unwrap()
}

fn cases(weights: usize) -> Vec<Settings> {
    let decreasing = Schedule::new(0.1, 9000.0, 0.3).unwrap();
    let plain = |step: f64| Settings::new(Schedule::constant(step).unwrap());
    let mut cases: Vec<_> = (1..20).map(|i| plain(0.001 * f64::from(i))).collect();
    cases[0] = Settings::new(decreasing).starting_at(vec![0.5; weights]);
    cases[1].secondary_step = SecondaryStep::Own(decreasing);
    cases[2].secondary_step = SecondaryStep::Ratio(2.0);
    cases
}

fn last_weights(
    learner: &Learner,
    backend: Backend,
    simd: Simd,
    cases: &[Settings],
    [runs, steps]: [usize; 2],
) -> Vec<Vec<f64>> {
    let simulator = learner.simulator_on(backend, simd, cases).unwrap();
    Ensemble::new(runs, steps as u64)
        .unwrap()
        .run(&*simulator, &[])
        .into_iter()
        .flat_map(|summary| {
            summary.last.into_iter().map(move |last| [last, summary.others.clone()].concat())
        })
        .collect()
}

fn assert_agrees(learner: &Learner, backend: Backend, cases: &[Settings]) {
    assert_agrees_over(learner, backend, cases, [11, 200]);
}

/// `size` is the number of runs, and of steps.
fn assert_agrees_over(learner: &Learner, backend: Backend, cases: &[Settings], size: [usize; 2]) {
    let truth = last_weights(learner, Backend::Scalar, Simd::best(), cases, size);
    let paths: Vec<_> = Simd::available()
        .into_iter()
        .map(|simd| last_weights(learner, backend, simd, cases, size))
        .collect();
    assert!(
        paths.iter().all(|path| *path == paths[0]),
        "{} differs by path on {backend:?}",
        learner.rule()
    );
    assert_eq!(paths[0].len(), size[0] * cases.len());
    for (found, truth) in paths[0].iter().zip(&truth) {
        assert!(distance(found, truth) <= 1e-11 * norm(truth), "{} on {backend:?}", learner.rule());
    }
}

const GENERAL: [Backend; 2] = [Backend::Narrow, Backend::Wide];
const DENSE: [Backend; 3] = [Backend::RunLanes, Backend::CaseLanes, Backend::FeatureLanes];

#[test]
fn every_trace_algorithm_agrees_on_every_dense_backend_and_code_path() {
    let by_state: Vec<f64> = (0..9).map(|state| 0.1 * f64::from(state)).collect();
    let unusual = Rule::new(F * RHO * DELTA / (1.0 + dot(PHI, PHI)) * PHI - 0.1 * THETA).trace(
        F,
        0.5 * GAMMA,
        1.0.into(),
    );
    let mut rules = vec![
        etd(by_state.clone(), by_state.clone(), Some(0.5)),
        tdc(by_state),
        unusual,
        residual_gradient(),
        n_step_td(2),
        n_step_td(5),
        Rule::parse(&tdc(0.3).text()).unwrap().with_setting("lambda", 0.3).with_setting("eta", 2.0),
    ];
    for lambda in [0.0, 0.6] {
        rules.extend([
            td(lambda),
            gtd(lambda),
            gtd2(lambda),
            abtd(lambda),
            etd(lambda, 1.0, None),
            tdrc(lambda, 1.0),
            htd(lambda),
            vtrace(lambda),
        ]);
    }
    for (rule, count) in rules.iter().flat_map(|rule| [(rule, 3), (rule, 13)]) {
        let learner = Learner::new(task(), Features::gaussian(9, count, 1).unwrap(), rule).unwrap();
        let mut cases = cases(count);
        if !rule.has_secondary_step() {
            cases.iter_mut().for_each(|case| case.secondary_step = SecondaryStep::Ratio(1.0));
        }
        DENSE.into_iter().for_each(|backend| assert_agrees(&learner, backend, &cases));
        (cases[3].average, cases[18].radius) = (true, Some(0.05));
        DENSE.into_iter().for_each(|backend| assert_agrees(&learner, backend, &cases));
    }
}

#[test]
fn sparse_features_agree_under_every_sampling() {
    let explorations =
        [None, Some(Exploration::EpsilonGreedy(0.2)), Some(Exploration::Softmax(0.5))];
    let control = [q_learning(), sarsa(), expected_sarsa()]
        .into_iter()
        .flat_map(|rule| explorations.map(|e| (rule.clone(), e, 18)));
    for (rule, exploration, rows) in control.chain([(td(0.0), None, 9)]) {
        for features in [Features::tabular(rows), Features::binary(rows, 30, 2, 1).unwrap()] {
            let mut cases = cases(features.count());
            cases.truncate(3);
            cases[1].average = true;
            if features.is_tabular() {
                cases[2] = Settings {
                    clock: Clock::Local,
                    ..Settings::new(Schedule::new(1.0, 2.0, 0.7).unwrap())
                };
            }
            for sampling in [
                Sampling::Trajectory,
                Sampling::Stationary,
                Sampling::States([1.0 / 9.0; 9].into()),
            ] {
                let learner =
                    Learner::sampled(task(), features.clone(), &rule, sampling, exploration)
                        .unwrap();
                assert_agrees(&learner, Backend::Wide, &cases);
            }
        }
    }
}

/// Each kind of line, draw and φ′, on a task in which some states lack an action.
#[test]
fn any_rule_agrees_on_the_general_backend() {
    let typed = |text: &str| Rule::parse(text).unwrap();
    let prediction = [
        td(0.5).clip(0.3).unwrap(),
        td(0.5).clipped(1.0),
        gtd(0.4).momentum(0.5, World::Learner).unwrap(),
        etd(0.5, 1.0, None).target_network(Target::Period(7)).unwrap(),
        td(0.0).target_network(Target::Rate(2.0)).unwrap().ridge(0.1, World::Learner).unwrap(),
        n_step_td(2),
        n_step_td(7),
        // A window that subtracted its oldest input would let this decay blow up the rounding.
        typed("e = 1.5 * e + phi over 3; theta += alpha * delta * e"),
        typed(
            "e = 0.8 * previous(gamma) * e + rho * phi over 3; old = previous(reward * e)
             theta += alpha * (delta * old + 0.1 * dot(e, theta) * phi + 0.1 * tanh(previous(previous(phi))))",
        ),
        typed("e = 0.8 * previous(gamma) * e + phi over 3; theta += alpha * (reward - dot(e, theta)) * e"),
        true_online_td(0.7),
        typed(
            "g = delta * phi; m = 0.9 * m + 0.1 * g; v = 0.99 * v + 0.01 * g^2
             u = m / (1 - 0.9^(n + 1)) / (sqrt(v) + 0.1); theta += alpha * tanh(u) / (1 + dot(u, u))",
        ),
        typed(
            "F = previous(gamma) * F + reward over 3; level += alpha * (delta - level + normal())
             theta += alpha * (F * level + coin * uniform()) * (previous(phi) + mean_phi)",
        ),
    ];
    let control = [
        q_learning(),
        sarsa(),
        expected_sarsa(),
        double_q(),
        differential_q(0.5),
        rvi_q(phi_of(1, 0)),
        rvi_q(best_phi(THETA)),
    ];
    let explorations =
        [None, Some(Exploration::EpsilonGreedy(0.2)), Some(Exploration::Softmax(0.5))];
    let mut draft = published::garnet(9, 3, 3, 5).unwrap().starting(vec![1.0 / 9.0; 9]);
    draft.rows.retain(|row| row.action != 1 + row.state % 4);
    let endless = Task::uniform(draft.clone().build().unwrap()).unwrap();
    draft.rows.iter_mut().step_by(11).for_each(|row| row.ends = true);
    let episodic = Task::uniform(draft.build().unwrap()).unwrap();

    let check = |learner: &Learner| {
        let mut cases = cases(learner.features().count());
        cases.truncate(3);
        (cases[1].average, cases[2].radius) = (true, Some(0.05));
        GENERAL.into_iter().for_each(|backend| assert_agrees(learner, backend, &cases));
    };
    for rule in &prediction {
        for (task, count) in [(task(), 3), (endless.clone(), 9)] {
            check(&Learner::new(task, Features::gaussian(9, count, 1).unwrap(), rule).unwrap());
        }
    }
    let states = Sampling::States([1.0 / 9.0; 9].into());
    for (rule, exploration) in control.iter().flat_map(|rule| explorations.map(|own| (rule, own))) {
        for (task, features, sampling) in [
            (&episodic, Features::tabular(27), Sampling::Trajectory),
            (&endless, Features::gaussian(27, 5, 1).unwrap(), Sampling::Trajectory),
            (&episodic, Features::gaussian(27, 2, 1).unwrap(), states.clone()),
        ] {
            check(&Learner::sampled(task.clone(), features, rule, sampling, exploration).unwrap());
        }
    }
    check(&Learner::new(task(), Features::gaussian(18, 4, 1).unwrap(), &retrace(0.8)).unwrap());
}

#[test]
fn plain_tables_agree_on_their_own_kernel() {
    let on_policy = Task::uniform(task().mdp().clone()).unwrap();
    for (task, rule, rows) in [(task(), q_learning(), 18), (on_policy, td(0.0), 9)] {
        for sampling in [Sampling::Trajectory, Sampling::Stationary] {
            let learner =
                Learner::sampled(task.clone(), Features::tabular(rows), &rule, sampling, None)
                    .unwrap();
            assert_agrees(&learner, Backend::Table, &cases(rows)[..3]);
        }
    }
}

#[test]
fn tables_agree_under_any_exploration_and_number_of_actions() {
    let epsilons = [0.0, 0.2, 1.0].map(Exploration::EpsilonGreedy);
    for exploration in epsilons.into_iter().chain([Exploration::Softmax(0.5)]) {
        for (rule, actions) in
            [(q_learning(), 5), (q_learning(), 9), (sarsa(), 3), (expected_sarsa(), 2)]
        {
            let mut draft = published::garnet(4, actions, 3, 5).unwrap().starting(vec![0.25; 4]);
            draft.rows.iter_mut().step_by(11).for_each(|row| row.ends = true);
            let (task, table) =
                (Task::uniform(draft.build().unwrap()).unwrap(), Features::tabular(4 * actions));
            let learner =
                Learner::sampled(task, table, &rule, Sampling::Trajectory, Some(exploration))
                    .unwrap();
            let mut cases = cases(4 * actions);
            cases.truncate(3);
            cases[2] = Settings {
                clock: Clock::Local,
                ..Settings::new(Schedule::new(1.0, 2.0, 0.7).unwrap())
            };
            assert_agrees(&learner, Backend::Wide, &cases);
            if matches!(exploration, Exploration::EpsilonGreedy(_)) && actions > 2 {
                assert_agrees(&learner, Backend::Table, &cases[..2]);
            }
        }
    }
}

#[test]
fn a_local_clock_agrees_with_several_blocks_and_with_memory() {
    let rules = [
        double_q(),
        differential_q(0.5),
        differential_td(0.5),
        td(0.0).target_network(Target::Period(5)).unwrap(),
        Rule::parse("level = 0.5 * level + tanh(delta); theta += alpha * level * phi").unwrap(),
    ];
    for rule in rules {
        let rows = if rule.is_control() { 18 } else { 9 };
        let learner = Learner::new(task(), Features::tabular(rows), &rule).unwrap();
        let mut cases = vec![Settings::new(Schedule::new(0.5, 2.0, 0.7).unwrap()); 2];
        cases[1].clock = Clock::Local;
        GENERAL.into_iter().for_each(|backend| assert_agrees(&learner, backend, &cases));
    }
}

#[test]
fn a_local_clock_does_not_count_the_steps_of_memory() {
    let rows = (0..3).map(|state| Row::new(state, 0, (state + 1) % 3, 1.0, 1.0));
    let task = Task::uniform(Draft::new(rows, 0.0).build().unwrap()).unwrap();
    let rule = Rule::parse("last = 0.5 * last + delta; theta += alpha * min(1, 1 + last^2) * phi")
        .unwrap();
    let learner = Learner::new(task, Features::tabular(3), &rule).unwrap();
    let settings =
        Settings { clock: Clock::Local, ..Settings::new(Schedule::new(1.0, 1.0, 1.0).unwrap()) };
    let mut run = Run::new(&learner, &settings, meanpath_markov::stream(0, 0)).unwrap();
    run.step_until(6);
    assert_eq!(run.reported(), [1.0 + 1.0 / 2.0; 3]);
}

#[test]
fn synchronous_sampling_agrees() {
    let explorations = [None, Some(Exploration::EpsilonGreedy(0.2))];
    let control = [q_learning(), sarsa(), double_q(), optimistic_policy_iteration()];
    let control =
        control.into_iter().flat_map(|rule| explorations.map(|own| (rule.clone(), own, 18)));
    for (rule, exploration, rows) in control.chain([(td(0.0), None, 9), (td(0.3), None, 9)]) {
        let learner = Learner::sampled(
            task(),
            Features::tabular(rows),
            &rule,
            Sampling::Synchronous,
            exploration,
        )
        .unwrap();
        let mut cases = cases(rows)[..3].to_vec();
        cases[1].average = true;
        cases[2].clock = if learner.has_traces() { Clock::Global } else { Clock::Local };
        cases[2].step = Schedule::new(0.5, 2.0, 0.7).unwrap();
        GENERAL
            .into_iter()
            .for_each(|backend| assert_agrees_over(&learner, backend, &cases, [3, 12]));
    }
}

#[test]
fn least_squares_finds_where_the_scalar_increments_add_up_to_zero() {
    let samplings = [Sampling::Trajectory, Sampling::Stationary];
    for (rule, sampling, count) in [(td(0.0), 1, 3), (td(0.6), 0, 9), (etd(0.5, 1.0, None), 0, 4)] {
        let features = Features::gaussian(9, count, 1).unwrap();
        let learner =
            Learner::sampled(task(), features, &rule, samplings[sampling].clone(), None).unwrap();
        let on = |simd| {
            let simulator = LeastSquares::new(&learner, 1, simd).unwrap();
            Ensemble::new(11, 300).unwrap().run(&simulator, &[]).remove(0).last
        };
        let solutions = on(Simd::best());
        assert!(Simd::available().into_iter().all(|simd| on(simd) == solutions));
        for (mut stream, solution) in meanpath_markov::streams(0, 0).zip(&solutions) {
            let (mut noise, mut sum) = (learner.start(&mut stream), vec![0.0; count]);
            for _ in 0..300 {
                learner.advance(&mut noise, solution, &mut stream);
                add_scaled(&mut sum, 1.0, &learner.increment_at(solution, &noise));
            }
            assert!(norm(&sum) < 1e-9 * norm(solution), "{rule}");
        }
    }
}

#[test]
fn a_prepared_mean_is_the_sum_of_the_scalar_increments() {
    let typed = |text: &str| Rule::parse(text).unwrap();
    let softmax = Some(Exploration::Softmax(0.5));
    for (rule, exploration) in [
        (typed("theta += alpha * tanh(delta) * (phi - dot(phi, next_phi) * next_phi)"), None),
        (
            typed(
                "e = 0.5 * e + phi; level += alpha * (delta - level); theta += alpha * level^3 * e",
            ),
            None,
        ),
        (typed("theta += alpha * (tanh(delta * phi) - coin * theta)"), None),
        (double_q(), None),
        (expected_sarsa(), None),
        (expected_sarsa(), softmax),
        (sarsa(), softmax),
    ] {
        let features = Features::gaussian(if rule.is_control() { 18 } else { 9 }, 3, 1).unwrap();
        let learner =
            Learner::sampled(task(), features, &rule, Sampling::Trajectory, exploration).unwrap();
        let x: Vec<f64> = (1..=learner.dimension()).map(|i| (i as f64).sin()).collect();
        let class = &learner.task().classes().unwrap().closed[0];
        // More than one batch, and the last of them short.
        let noises = [(); 7].map(|()| learner.mean_experiences(&x, class).unwrap()).concat();
        let mut sum = vec![0.0; x.len()];
        for (noise, weight) in &noises {
            add_scaled(&mut sum, *weight, &learner.increment_at(&x, noise));
        }
        let found = MeanIncrement::new(&learner, &noises).at(&x);
        assert!(norm(&sum) > 0.0 && distance(&found, &sum) < 1e-12 * norm(&sum), "{rule}");
    }
}

fn any_rule() -> impl Strategy<Value = Rule> {
    let typed = |text: &str| Rule::parse(text).unwrap();
    prop::sample::select(vec![
        td(0.0),
        td(0.7),
        etd(0.5, 1.0, None),
        gtd2(0.5),
        tdrc(0.4, 1.0),
        td(0.0).target_network(Target::Rate(2.0)).unwrap(),
        td(0.5).target_network(Target::Rate(0.5)).unwrap(),
        n_step_td(3),
        typed("theta += alpha * tanh(delta) * (phi - dot(phi, next_phi) * next_phi)"),
        q_learning(),
        sarsa(),
        expected_sarsa(),
        double_q(),
    ])
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(150))]

    /// No features make a table, and the shapes straddle the widths of vectors, tiles and groups.
    #[test]
    fn whichever_backend_takes_a_problem_agrees(
        rule in any_rule(),
        (states, actions, seed) in (3..7_usize, 1..10_usize, 0..1000_u64),
        features in prop_oneof![Just(0), 1..12_usize, 12..70_usize],
        (is_episodic, explores, averages) in any::<(bool, bool, bool)>(),
        (runs, count) in prop_oneof![(1..40_usize, 1..3_usize), (1..3_usize, 1..30_usize)],
    ) {
        let mut draft = published::garnet(states, actions, 2, seed).unwrap();
        draft.rows.iter_mut().step_by(5).for_each(|row| row.ends = is_episodic);
        let rows = if rule.is_control() { states * actions } else { states };
        let features = if features == 0 { Features::tabular(rows) } else { Features::gaussian(rows, features, seed).unwrap() };
        let exploration = (explores && rule.is_control()).then_some(Exploration::EpsilonGreedy(0.3));
        let task = Task::uniform(draft.build().unwrap()).unwrap();
        let learner = Learner::sampled(task, features, &rule, Sampling::Trajectory, exploration).unwrap();
        let mut cases: Vec<_> = cases(learner.features().count()).into_iter().cycle().take(count).collect();
        cases[0].average = averages;
        for backend in DENSE.into_iter().chain(GENERAL).chain([Backend::Table]) {
            if learner.simulator_on(backend, Simd::best(), &cases).is_ok() {
                assert_agrees_over(&learner, backend, &cases, [runs, 70]);
            } else {
                prop_assert!(!GENERAL.contains(&backend));
            }
        }
    }
}

#[test]
fn results_are_the_same_bytes_on_any_number_of_threads() {
    let learner = Learner::new(task(), Features::gaussian(9, 4, 1).unwrap(), &gtd(0.5)).unwrap();
    let simulator = learner.simulator(&cases(4)[..2]).unwrap();
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            Ensemble::new(100, 500).unwrap().keeping_weights(true).run(&*simulator, &[&norm])
        })
    };
    assert_eq!(on(1), on(5));
}

/// The weights after some steps of a three-state episode that pays 1 at its end.
fn after(rule: &Rule, steps: u64) -> Vec<f64> {
    let rows = [
        Row::new(0, 0, 1, 1.0, 0.0),
        Row::new(1, 0, 2, 1.0, 0.0),
        Row::new(2, 0, 0, 1.0, 1.0).ending(true),
    ];
    let task = Task::uniform(Draft::new(rows, 0.5).build().unwrap()).unwrap();
    let learner = Learner::new(task, Features::tabular(3), rule).unwrap();
    let simulator = learner.simulator(&[Settings::new(Schedule::constant(0.5).unwrap())]).unwrap();
    Ensemble::new(1, steps).unwrap().run(&*simulator, &[]).remove(0).mean
}

#[test]
fn the_last_reward_reaches_back_as_far_as_the_trace_does() {
    assert_eq!(after(&td(1.0), 3), [0.125, 0.25, 0.5]);
    assert_eq!(after(&n_step_td(2), 3), [0.0, 0.25, 0.5]);
    assert_eq!(after(&td(0.0), 3), [0.0, 0.0, 0.5]);
    assert_eq!(after(&td(1.0).clipped(0.5), 3), [0.0625, 0.125, 0.25]);
    // The follow-on trace is 1 + 1/2 + 1/4 in the last state.
    assert_eq!(after(&etd(0.0, 1.0, None), 3), [0.0, 0.0, 0.875]);
}

#[test]
fn only_an_affine_rule_has_an_affine_form() {
    let form = |rule: Rule| {
        Learner::new(task(), Features::tabular(9), &rule)
            .unwrap()
            .affine()
            .map(|rule| rule.traces.len())
    };
    assert_eq!(
        [form(td(0.0)), form(etd(1.0, 1.0, None)), form(etd(0.5, 1.0, None))],
        [Ok(0), Ok(1), Ok(2)]
    );
    assert!(matches!(form(td(0.5).clipped(1.0)), Err(NotAffine::Reads(_))));
    assert_eq!(form(Rule::new(DELTA.min(1.0) * PHI)), Err(NotAffine::InWeights));
    assert_eq!(form(Rule::new(dot(E, THETA) * E).trace(E, GAMMA, PHI)), Err(NotAffine::InTraces));
}

#[test]
fn a_greedy_rollout_may_last_until_its_trace_has_faded() {
    // The uniform policy ends after two steps on average, but action 0 never does.
    let rows = [Row::new(0, 0, 0, 1.0, 1.0), Row::new(0, 1, 0, 1.0, 0.0).ending(true)];
    let task = Task::uniform(Draft::new(rows, 0.9).build().unwrap()).unwrap();
    let (rule, greedy) = (optimistic_policy_iteration(), Some(Exploration::EpsilonGreedy(0.0)));
    let learner =
        Learner::sampled(task, Features::tabular(2), &rule, Sampling::Synchronous, greedy);
    assert!((learner.unwrap().rollout_length() - 1e-12_f64.log(0.9)).abs() < 1.0);
}

#[test]
fn a_malformed_rule_is_an_error() {
    for rule in [
        Rule::new(DELTA * E),
        Rule::new(DELTA * E).trace(E, DELTA, PHI).truncated(3.0.into()),
        Rule::new(DELTA * PHI).define(2.0 * PHI, PHI),
        Rule::new(NU),
        td(vec![0.5; 2]),
    ] {
        assert!(Learner::new(task(), Features::tabular(9), &rule).is_err(), "{rule}");
    }
}

//! Runs on a log.

use meanpath::analysis::Agreement;
use meanpath::markov::{Discount, Log, Observation, Padding, Sequel, States};
use meanpath::sa::{Backend, Logged, Sampling, Simd};
use meanpath_tests::{assert_close, experiment, simulated_mean};

use super::*;

#[test]
fn a_replay_in_order_is_a_loop_over_the_rows() {
    const STEPS: usize = 1000;
    let steps = sample();
    for (name, lambda) in [("td", 0.0), ("td", 0.7), ("etd", 0.5)] {
        let mut theta = [0.0; 2];
        for (trace, difference, reward) in
            td_terms(&steps, lambda, name == "etd").into_iter().cycle().take(STEPS)
        {
            let delta = reward - difference[0] * theta[0] - difference[1] * theta[1];
            theta = [0, 1].map(|j| theta[j] + 0.01 * delta * trace[j]);
        }
        let algorithm = format!("name = '{name}', lambda = {lambda}, step = 0.01");
        let length = format!("simulation.steps = {STEPS}");
        let of_table =
            on_table(&csv(&steps), &format!("{}\n{length}", off_policy()), &algorithm).unwrap();
        let of_arrays = experiment(&format!(
            "{}\n{length}\nalgorithm = [{{ {algorithm} }}]",
            as_arrays(&steps)
        ));
        for experiment in [of_table, of_arrays] {
            assert_close(simulated_mean(&experiment.simulate().unwrap().cases[0]), &theta, 1e-11);
        }
    }
}

fn task() -> Task {
    let observation = |(place, step): (u32, Step)| Observation {
        state: step.state as u32,
        action: step.action as u32,
        next: step.next as u32,
        reward: step.reward,
        sequel: match (step.terminated, step.truncated) {
            (true, _) => Sequel::Terminated,
            (_, true) => Sequel::Truncated,
            _ => Sequel::Continues,
        },
        behavior: Some(BEHAVIOR[step.action]),
        target: None,
        episode: None,
        place,
    };
    let states = States::Discrete { shape: (3, 2), names: Default::default() };
    let log =
        Log::new((0..).zip(sample()).map(observation).collect(), states, |a, b| a.next == b.state)
            .unwrap();
    let logged = Logged {
        log: log.into(),
        discount: Discount::Constant(DISCOUNT),
        behavior: None,
        target: None,
    };
    let target =
        Policy::new(&logged.counted(Padding::EveryPair).unwrap().mdp, &[TARGET; 3]).unwrap();
    Logged { target: Some(target), ..logged }.task().unwrap()
}

#[test]
fn every_backend_replays_as_the_scalar_one_does() {
    use Backend::{CaseLanes, FeatureLanes, Narrow, RunLanes, Table, Wide};
    let (dense, table) = (Features::new(&FEATURES).unwrap(), Features::tabular(6));
    let affine = &[RunLanes, CaseLanes, FeatureLanes, Narrow, Wide][..];
    for (rule, features, sampling, backends) in [
        (algorithms::gtd(0.6), &dense, Sampling::Trajectory, affine),
        (algorithms::n_step_td(3), &dense, Sampling::Trajectory, affine),
        (algorithms::td(0.0), &dense, Sampling::Stationary, affine),
        (algorithms::q_learning(), &table, Sampling::Trajectory, &[Table, Narrow, Wide]),
        (algorithms::double_q(), &table, Sampling::Trajectory, &[Narrow, Wide]),
    ] {
        let learner = Learner::sampled(task(), features.clone(), &rule, sampling, None).unwrap();
        let last = |backend: Backend| {
            let cases = [Settings::new(Schedule::constant(0.02).unwrap())];
            let simulator = learner.simulator_on(backend, Simd::best(), &cases).unwrap();
            let mut runs = simulator.launch(&[stream(0, 0)]);
            let mut weights = vec![0.0; features.count()];
            runs.advance(0..333);
            runs.advance(333..900);
            runs.read(0, 0, &mut weights);
            weights
        };
        for &backend in backends {
            assert_close(&last(backend), &last(Backend::Scalar), 1e-11);
        }
    }
}

#[test]
fn shuffled_runs_have_the_moments_that_were_forecast() {
    let algorithm = "name = 'td', step = 0.05, sampling = 'stationary'";
    let sections = format!("{}\nsimulation = {{ runs = 1000, steps = 2000 }}", off_policy());
    let case =
        on_table(&csv(&sample()), &sections, algorithm).unwrap().run().unwrap().cases.remove(0);
    assert!(case.comparisons.len() >= 4);
    assert!(
        case.comparisons.iter().all(|own| own.agreement == Agreement::Agrees),
        "{:?}",
        case.comparisons
    );
}

#[test]
fn with_each_remedy_the_replay_ends_at_the_limit() {
    for remedy in ["ridge = 0.2", "clip = 2", "momentum = 0.5", "target_network = { period = 7 }"] {
        let algorithm = format!("name = 'td', {remedy}, step = {{ scale = 40, offset = 1000 }}");
        let sections = format!("{}\nsimulation.steps = 400_000", off_policy());
        let case = on_table(&csv(&sample()), &sections, &algorithm)
            .unwrap()
            .run()
            .unwrap()
            .cases
            .remove(0);
        let found = case.analysis.as_ref().unwrap();
        assert_eq!(found.verdict, Verdict::Converges, "{}", found.sentence);
        assert_close(simulated_mean(&case), found.limit.as_ref().unwrap(), 0.01);
    }
}

//! Actors, decays, time limits, episodes and scores, on every backend that has them.

use meanpath_linalg::vector::{add_scaled, distance, norm};
use meanpath_markov::{Draft, Features, Mdp, Policy, Row, published};
use meanpath_sa::algorithms::*;
use meanpath_sa::rule::*;
use meanpath_sa::*;

use crate::{GENERAL, cases};

/// Some of its episodes end, and unless it `has_every_action` some states lack one.
fn model(has_every_action: bool, time_limit: Option<u64>) -> Mdp {
    let mut draft = published::garnet(9, 3, 3, 5).unwrap().starting(vec![1.0 / 9.0; 9]);
    draft.rows.retain(|row| has_every_action || row.action != 1 + row.state % 4);
    draft.rows.iter_mut().step_by(11).for_each(|row| row.ends = true);
    time_limit
        .into_iter()
        .fold(draft.build().unwrap(), |mdp, limit| mdp.with_time_limit(limit).unwrap())
}

fn summaries(
    learner: &Learner,
    backend: Backend,
    simd: Simd,
    cases: &[Settings],
    ensemble: &Ensemble,
) -> Vec<Summary> {
    let simulator = learner.simulator_on(backend, simd, cases).unwrap();
    ensemble.run_scored(&*simulator, &[&norm], Scorer::new(learner, simd).as_ref())
}

/// The weights, the errors and the scores agree, by steps and by episodes.
fn assert_agree(
    task: &Task,
    features: &Features,
    rule: &Rule,
    acting: &Acting,
    backends: &[Backend],
) {
    let numbers = |summaries: &[Summary]| {
        let mut all = Vec::new();
        for summary in summaries {
            all.extend([
                summary.last.concat(),
                summary.others.clone(),
                summary.errors[0].mean.clone(),
                vec![summary.steps],
            ]);
            for ScoreCurves { curves, .. } in &summary.scores {
                all.push(
                    curves.mean.iter().chain([&curves.area]).map(|score| score.max(-1e3)).collect(),
                );
            }
        }
        all
    };
    for ensemble in [Ensemble::new(9, 150), Ensemble::of_episodes(9, 12)] {
        let ensemble = ensemble.unwrap().with_points(4);
        let acting = Acting { counts_episodes: ensemble.episodes().is_some(), ..acting.clone() };
        let learner = Learner::acting(task.clone(), features.clone(), rule, acting).unwrap();
        let mut cases = cases(learner.layout().main().len())[..3].to_vec();
        if !backends.contains(&Backend::Table) {
            (cases[1].average, cases[2].radius) = (true, Some(0.05));
        }
        let truth = numbers(&summaries(&learner, Backend::Scalar, Simd::best(), &cases, &ensemble));
        for &backend in backends {
            let on = |simd| summaries(&learner, backend, simd, &cases, &ensemble);
            let paths: Vec<_> = Simd::available().into_iter().map(on).collect();
            assert!(
                paths.iter().all(|path| *path == paths[0]),
                "{rule} differs by path on {backend:?}"
            );
            assert_eq!(paths[0].len(), cases.len());
            for (found, truth) in numbers(&paths[0]).iter().zip(&truth) {
                assert!(
                    distance(found, truth) <= 1e-10 * norm(truth),
                    "{rule} on {backend:?}: {found:?} {truth:?}"
                );
            }
        }
    }
}

fn actors() -> Vec<(Rule, bool)> {
    let step = Schedule::new(0.5, 10.0, 0.8).unwrap();
    let typed = |text: &str| Rule::parse(&format!("policy = softmax(u)\n{text}")).unwrap();
    vec![
        (reinforce(step), false),
        (actor_critic(0.0, step), false),
        (actor_critic(0.6, step), false),
        (off_pac(0.5, step), true),
        (ace(0.0, step), true),
        (
            typed(
                "w += alpha * (delta - dot(score, w)) * score; theta += alpha * delta * phi; u += alpha * w",
            ),
            false,
        ),
        (
            typed(
                "e = previous(gamma) * e + phi over 3; theta += alpha * delta * e; u += alpha * (delta - 0.1 * ln(pi)) * score",
            ),
            false,
        ),
        (
            typed(
                "theta += alpha * (reward + gamma * dot(sampled_phi, theta) - dot(phi, theta)) * phi; \
                 u += alpha * dot(phi, theta) * score",
            ),
            false,
        ),
        (
            typed(
                "theta += alpha * (reward + gamma * dot(expected_phi, theta) - dot(phi, theta)) * phi; \
                 u += alpha * rho * dot(phi, theta) * score",
            ),
            true,
        ),
    ]
}

#[test]
fn actors_agree() {
    let curved = "policy = softmax(theta); g = reward * score; v = 0.9 * v + g^2; \
                  theta += alpha * (g + previous(score)) / (sqrt(v) + 1)";
    for (rule, is_off_policy) in actors().into_iter().chain([(Rule::parse(curved).unwrap(), false)])
    {
        let rows = if rule.is_control() { 27 } else { 9 };
        for (actor, time_limit) in
            [(None, None), (Some(Features::gaussian(27, 5, 2).unwrap()), Some(5))]
        {
            let task = Task::uniform(model(time_limit.is_some(), time_limit)).unwrap();
            let acting = Acting { actor_features: actor, is_off_policy, ..Acting::default() };
            assert_agree(&task, &Features::gaussian(rows, 3, 1).unwrap(), &rule, &acting, &GENERAL);
        }
    }
}

#[test]
fn decays_time_limits_and_traces_agree() {
    // With no exploration and no time limit, a run could be stuck for a million steps.
    let cases = [
        (Decay::Constant(0.3), Some(4)),
        (Decay::Linear { from: 1.0, to: 0.0, steps: 60 }, Some(4)),
        (Decay::Linear { from: 1.0, to: 0.3, steps: 60 }, None),
        (Decay::Geometric { from: 0.9, to: 0.1, factor: 0.7 }, Some(4)),
        (Decay::Geometric { from: 0.9, to: 0.3, factor: 0.7 }, None),
        (Decay::Power(Schedule::new(2.0, 1.0, 0.5).unwrap()), Some(4)),
    ];
    for (decay, time_limit) in cases {
        let acting = |exploration| Acting { exploration: Some(exploration), ..Acting::default() };
        let (task, table) =
            (Task::uniform(model(true, time_limit)).unwrap(), Features::tabular(27));
        for rule in [q_learning(), sarsa()] {
            assert_agree(
                &task,
                &table,
                &rule,
                &acting(ExplorationSchedule::Epsilon(decay)),
                &[Backend::Table],
            );
        }
        let task = Task::uniform(model(false, time_limit)).unwrap();
        for rule in [sarsa_lambda(0.8), expected_sarsa_lambda(0.5), q_lambda(0.9), double_q()] {
            assert_agree(
                &task,
                &table,
                &rule,
                &acting(ExplorationSchedule::Epsilon(decay)),
                &[Backend::Wide],
            );
        }
        let features = Features::gaussian(27, 4, 1).unwrap();
        assert_agree(
            &task,
            &features,
            &q_lambda(0.5),
            &acting(ExplorationSchedule::Temperature(decay)),
            &[Backend::Narrow],
        );
    }
    for time_limit in [None, Some(3)] {
        let task = Task::uniform(model(true, time_limit)).unwrap();
        assert_agree(&task, &Features::tabular(9), &td(0.7), &Acting::default(), &GENERAL);
        assert_agree(&task, &Features::tabular(27), &sarsa(), &Acting::default(), &GENERAL);
    }
}

#[test]
fn the_mean_of_an_actor_is_that_of_its_increments_along_a_path() {
    const STEPS: usize = 40_000;
    const BATCHES: usize = 40;
    let limits = |rule: &Rule| {
        if rule.to_string().contains("over") { vec![None] } else { vec![None, Some(4)] }
    };
    let each_limit = |(rule, is_off_policy): (Rule, bool)| {
        limits(&rule).into_iter().map(move |limit| (rule.clone(), is_off_policy, limit))
    };
    for (rule, is_off_policy, time_limit) in actors().into_iter().flat_map(each_limit) {
        let task = Task::uniform(model(false, time_limit)).unwrap();
        let acting = Acting {
            actor_features: Features::gaussian(27, 2, 2).ok(),
            is_off_policy,
            ..Acting::default()
        };
        let features = Features::gaussian(if rule.is_control() { 27 } else { 9 }, 2, 1).unwrap();
        let learner = Learner::acting(task, features, &rule, acting).unwrap();
        let x: Vec<f64> = (1..=learner.dimension()).map(|i| 0.7 * (i as f64).sin()).collect();
        let mean = ActorMean::new(&learner, &learner.chain().classes().unwrap().closed[0]).unwrap();
        let exact = mean.frozen(&x[mean.actor()]).unwrap().velocity(&mean.critic_part(&x));

        let mut stream = meanpath_markov::stream(0, 0);
        let (mut y, mut batches) = (learner.start(&mut stream), vec![vec![0.0; x.len()]; BATCHES]);
        for step in 0..STEPS {
            learner.advance(&mut y, &x, &mut stream);
            add_scaled(
                &mut batches[step * BATCHES / STEPS],
                (BATCHES as f64) / STEPS as f64,
                &learner.increment_at(&x, &y),
            );
        }
        for (entry, exact) in exact.iter().enumerate() {
            let misses: Vec<f64> = batches.iter().map(|batch| batch[entry] - exact).collect();
            let (bias, spread) = (misses.iter().sum::<f64>(), norm(&misses));
            assert!(bias.abs() <= 4.0 * spread + 1e-9, "{rule}: entry {entry}");
        }
    }
}

/// From either of two states, action 0 goes on to the other for 1, and action 1 ends for 5.
fn loop_or_leave(discount: f64) -> Mdp {
    let leaving = |state| {
        [Row::new(state, 0, 1 - state, 1.0, 1.0), Row::new(state, 1, 0, 1.0, 5.0).ending(true)]
    };
    Draft::new([leaving(0), leaving(1)].concat(), discount).build().unwrap()
}

/// The last of each score and the last weights, for one greedy run of Q-learning from this table.
fn greedy_run(mdp: Mdp, table: [f64; 4], step: f64, ensemble: &Ensemble) -> Summary {
    let exploration = Some(Exploration::EpsilonGreedy(0.0).into());
    let acting =
        Acting { exploration, counts_episodes: ensemble.episodes().is_some(), ..Acting::default() };
    let learner =
        Learner::acting(Task::uniform(mdp).unwrap(), Features::tabular(4), &q_learning(), acting)
            .unwrap();
    let settings = Settings::new(Schedule::constant(step).unwrap()).starting_at(table.to_vec());
    summaries(&learner, Backend::Table, Simd::best(), &[settings], ensemble).remove(0)
}

fn last_scores(summary: &Summary) -> Vec<f64> {
    summary.scores.iter().map(|score| *score.curves.mean.last().unwrap()).collect()
}

#[test]
fn a_time_limit_ends_the_episode_and_keeps_the_discount() {
    let mdp = loop_or_leave(0.5).with_time_limit(3).unwrap();
    let summary = greedy_run(mdp, [8.0, 0.0, 8.0, 0.0], 1.0, &Ensemble::of_episodes(1, 1).unwrap());
    // 5 = 1 + 8/2, then 3.5 = 1 + 5/2, and at the cut 2.75 = 1 + 3.5/2.
    assert_eq!((summary.steps, &summary.mean[..]), (3.0, &[2.75, 0.0, 3.5, 0.0][..]));
    // The return, the reward, and twice the value 1/(1 − 1/2) of looping for ever.
    assert_eq!(last_scores(&summary), [3.0, 1.0, 2.0, 2.0]);
}

#[test]
fn a_policy_that_never_ends_has_no_value_and_its_run_is_given_up() {
    let summary = greedy_run(
        loop_or_leave(1.0),
        [8.0, 0.0, 8.0, 0.0],
        0.5,
        &Ensemble::of_episodes(1, 2).unwrap(),
    );
    assert_eq!((summary.stuck, summary.steps), (1, LONGEST_EPISODE as f64));
    assert_eq!(last_scores(&summary), [f64::NEG_INFINITY; 4]);
    assert_eq!(summary.scores[2].missing, [1.0; 3]);
}

#[test]
fn the_greedy_policy_shares_its_ties() {
    let ensemble = Ensemble::new(1, 1).unwrap().with_checkpoints(vec![0]).unwrap();
    let (mdp, summary) =
        (loop_or_leave(1.0), greedy_run(loop_or_leave(1.0), [0.0; 4], 0.5, &ensemble));
    assert_eq!(mdp.values(&Policy::uniform(&mdp)).unwrap()[0], 6.0);
    assert_eq!(last_scores(&summary)[2], 6.0);
}

#[test]
fn an_action_that_is_not_greedy_cuts_watkins_trace() {
    // A corridor of two steps, in whose second state the behavior takes action 0, which pays 1.
    let rows = [
        Row::new(0, 0, 1, 1.0, 0.0),
        Row::new(1, 0, 0, 1.0, 1.0).ending(true),
        Row::new(1, 1, 0, 1.0, 0.0).ending(true),
    ];
    let mdp = Draft::new(rows, 1.0).build().unwrap();
    let behavior = Policy::deterministic(&mdp, &[0, 0]).unwrap();
    let learner = Learner::new(
        Task::new(mdp, behavior.clone(), behavior).unwrap(),
        Features::tabular(4),
        &q_lambda(1.0),
    )
    .unwrap();
    let first_entry = |other: f64| {
        let settings =
            Settings::new(Schedule::constant(0.5).unwrap()).starting_at(vec![0.0, 0.0, 0.0, other]);
        Ensemble::new(1, 2).unwrap().run(&*learner.simulator(&[settings]).unwrap(), &[])[0].mean[0]
    };
    assert_eq!([first_entry(-1.0), first_entry(0.25)], [0.5, 0.125]);
}

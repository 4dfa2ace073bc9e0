//! Logs, against sums and loops over their rows that are written out here.
#![cfg(test)]

mod confidence;
mod field;
mod reading;
mod replay;

use meanpath::formats::Held;
use meanpath::markov::{Stream, stream};
use meanpath::prelude::*;
use meanpath_tests::assert_says;
use rand::RngExt;

const FALLING: &str = "step = { scale = 20, offset = 1000 }";
const DISCOUNT: f64 = 0.9;

/// Three states in a ring. Action 0 stays and action 1 moves on, each four times in five.
const FEATURES: [[f64; 2]; 3] = [[1.0, 0.2], [0.3, 1.0], [-0.5, 0.6]];
const BEHAVIOR: [f64; 2] = [0.4, 0.6];
const TARGET: [f64; 2] = [0.3, 0.7];
/// The chance that a step ends the episode.
const END: f64 = 0.05;

#[derive(Clone, Copy)]
struct Step {
    state: usize,
    action: usize,
    reward: f64,
    next: usize,
    terminated: bool,
    truncated: bool,
}

/// The outcomes of an action: the next state, the chance, the reward and whether the episode ends.
fn outcomes(state: usize, action: usize) -> Vec<(usize, f64, f64, bool)> {
    let mut all = Vec::new();
    for (moves, chance) in [(action, 0.8), (1 - action, 0.2)] {
        let (next, reward) = ((state + moves) % 3, (state * moves) as f64 - 0.5);
        all.extend([
            (next, chance * (1.0 - END), reward, false),
            (next, chance * END, reward + 2.0, true),
        ]);
    }
    all
}

/// So many steps from state 0, in episodes that are cut off at a limit.
fn rollout(count: usize, limit: usize, stream: &mut Stream) -> Vec<Step> {
    let (mut steps, mut state, mut age) = (Vec::new(), 0, 0);
    while steps.len() < count {
        let (action, mut left) =
            (usize::from(stream.random_bool(BEHAVIOR[1])), stream.random::<f64>());
        let picked = outcomes(state, action).into_iter().find(|outcome| {
            left -= outcome.1;
            left < 0.0
        });
        let (next, _, reward, terminated) = picked.unwrap();
        let truncated = !terminated && age + 1 == limit;
        steps.push(Step { state, action, reward, next, terminated, truncated });
        (state, age) = if terminated || truncated { (0, 0) } else { (next, age + 1) };
    }
    steps
}

fn sample() -> Vec<Step> {
    rollout(400, 12, &mut stream(7, 0))
}

fn csv(steps: &[Step]) -> String {
    let mut text = "state,action,reward,next_state,terminated,truncated,probability\n".to_owned();
    for Step { state, action, reward, next, terminated, truncated } in steps {
        text += &format!(
            "{state},{action},{reward},{next},{terminated},{truncated},{}\n",
            BEHAVIOR[*action]
        );
    }
    text
}

/// The features and the target of the ring.
fn off_policy() -> String {
    format!("features.states = {FEATURES:?}\npolicy.target = {:?}", [TARGET; 3])
}

/// An experiment on the table of a log, with other sections and one table of algorithms.
fn on_table(
    table: &str,
    sections: &str,
    algorithm: &str,
) -> Result<Experiment, meanpath::experiment::Error> {
    let text = format!(
        "model.log = 'log.csv'\nmodel.discount = {DISCOUNT}\n{sections}\nalgorithm = [{{ {algorithm} }}]"
    );
    Experiment::new(&Source::inline(text).holding("log.csv", Held::Bytes(table.into())))
}

/// The model section of the same steps as arrays, with no states.
fn as_arrays(steps: &[Step]) -> String {
    let column = |entry: &dyn Fn(&Step) -> String| {
        format!("[{}]", Vec::from_iter(steps.iter().map(entry)).join(", "))
    };
    format!(
        "model.discount = {DISCOUNT}
         model.log = {{ features = {}, next_features = {}, rewards = {}, terminated = {}, truncated = {}, \
         probabilities = {}, target_probabilities = {} }}",
        column(&|step| format!("{:?}", FEATURES[step.state])),
        column(&|step| format!("{:?}", FEATURES[step.next])),
        column(&|step| step.reward.to_string()),
        column(&|step| step.terminated.to_string()),
        column(&|step| step.truncated.to_string()),
        column(&|step| BEHAVIOR[step.action].to_string()),
        column(&|step| TARGET[step.action].to_string()),
    )
}

#[track_caller]
fn analysis(table: &str, sections: &str, algorithm: &str) -> Analysis {
    let experiment = on_table(table, sections, algorithm).unwrap_or_else(|error| panic!("{error}"));
    experiment.check().unwrap().cases.remove(0).analysis.unwrap()
}

/// For each step of off-policy TD(λ), ρe, φ − γφ′ and the reward. With emphasis, e is that of emphatic TD.
fn td_terms(steps: &[Step], lambda: f64, has_emphasis: bool) -> Vec<([f64; 2], [f64; 2], f64)> {
    let (mut trace, mut follow_on, mut carried) = ([0.0; 2], 0.0, 0.0);
    let term = |step: &Step| {
        let (phi, next) = (FEATURES[step.state], FEATURES[step.next]);
        let ratio = TARGET[step.action] / BEHAVIOR[step.action];
        let discount = if step.terminated { 0.0 } else { DISCOUNT };
        follow_on = carried * follow_on + 1.0;
        let emphasis = if has_emphasis { lambda + (1.0 - lambda) * follow_on } else { 1.0 };
        trace = [0, 1].map(|j| lambda * carried * trace[j] + emphasis * phi[j]);
        carried = if step.truncated { 0.0 } else { discount * ratio };
        (trace.map(|entry| ratio * entry), [0, 1].map(|j| phi[j] - discount * next[j]), step.reward)
    };
    steps.iter().map(term).collect()
}

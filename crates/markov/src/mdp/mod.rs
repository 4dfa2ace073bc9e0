mod average;
mod bellman;
mod draft;
mod ending;
mod leaking;
mod planning;

use std::ops::Range;

pub use average::{AverageOptimum, AverageValues};
pub use bellman::RewardProcess;
pub use draft::{Discount, Draft, MAX_OUTCOMES, MAX_STATES, Row, Start, Terminal};
pub use planning::Optimum;

use crate::Error;

/// The longest time limit. The law of the states takes a pass over the model for each of its steps.
pub const MAX_TIME_LIMIT: u64 = 1_000_000;

/// A finite Markov decision process, as the outcomes of each state and action.
///
/// The end of an episode is an outcome with discount 0 that leads to a start state, so episodic and
/// continuing tasks are one case. A state may lack some actions, and one that lacks all is
/// *terminal*: it is never occupied. Make one from a [`Draft`].
#[derive(Clone, Debug, PartialEq)]
pub struct Mdp {
    actions: usize,
    /// The outcomes of pair s·actions + a begin at this entry.
    pair_starts: Vec<u32>,
    /// Whether each state has each action.
    has_every_pair: bool,
    outcomes: Vec<Outcome>,
    start: Vec<f64>,
    /// Empty if all are 0.
    terminal_values: Vec<f64>,
    names: Names,
    is_average: bool,
    time_limit: Option<u64>,
}

/// One thing that an action can lead to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    /// Its probability, which is positive.
    pub probability: f64,
    /// The reward.
    pub reward: f64,
    /// The discount on all that follows; 0 if the episode ends.
    pub discount: f64,
    /// The state entered.
    pub next: u32,
    /// Whether the episode ends, so that a start state takes the place of `next`.
    pub ends: bool,
}

/// What states and actions are called. Without a name, one goes by its number.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names {
    /// A name for each state, or none.
    pub states: Vec<String>,
    /// A name for each action, or none.
    pub actions: Vec<String>,
}

impl Names {
    /// `state 3` or `state "low"`, for a message.
    pub fn state(&self, state: usize) -> String {
        format!("state {}", spelled(&self.states, state))
    }

    /// `action 1 in state 3`, for a message.
    pub fn pair(&self, state: usize, action: usize) -> String {
        format!("action {} in {}", spelled(&self.actions, action), self.state(state))
    }
}

/// A number as it is, and a name in quotes, cut short if it is long.
fn spelled(names: &[String], index: usize) -> String {
    match names.get(index) {
        None => index.to_string(),
        Some(name) if name.parse::<i32>().is_ok() => name.clone(),
        Some(name) => format!("{:?}", name.chars().take(60).collect::<String>()),
    }
}

impl Mdp {
    /// The number of states.
    pub fn states(&self) -> usize {
        self.start.len()
    }

    /// The number of actions.
    pub fn actions(&self) -> usize {
        self.actions
    }

    /// The number of state-action pairs. Pair (s, a) has the number s·actions + a.
    pub fn pairs(&self) -> usize {
        self.states() * self.actions
    }

    /// The start distribution.
    pub fn start(&self) -> &[f64] {
        &self.start
    }

    /// The names of states and actions.
    pub fn names(&self) -> &Names {
        &self.names
    }

    /// Every outcome, pair by pair.
    pub fn all_outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    /// Whether some outcome ends an episode.
    pub fn can_end(&self) -> bool {
        self.all_outcomes().iter().any(|outcome| outcome.ends)
    }

    /// Where the outcomes of a pair stand in [`all_outcomes`](Self::all_outcomes).
    #[inline]
    pub fn outcome_range(&self, state: usize, action: usize) -> Range<usize> {
        let pair = state * self.actions + action;
        self.pair_starts[pair] as usize..self.pair_starts[pair + 1] as usize
    }

    /// The outcomes of a pair; none if the state lacks the action.
    pub fn outcomes(&self, state: usize, action: usize) -> &[Outcome] {
        &self.outcomes[self.outcome_range(state, action)]
    }

    /// The actions that a state has.
    #[inline]
    pub fn available(&self, state: usize) -> impl Iterator<Item = usize> + Clone + '_ {
        (0..self.actions).filter(move |&action| !self.outcome_range(state, action).is_empty())
    }

    /// Whether the state has no actions.
    pub fn is_terminal(&self, state: usize) -> bool {
        self.available(state).next().is_none()
    }

    /// What a terminal state is worth. It is part of the reward of each step that enters it.
    pub fn terminal_value(&self, state: usize) -> f64 {
        self.terminal_values.get(state).copied().unwrap_or(0.0)
    }

    /// The same model with costs for rewards, whose optimal policy is this one's worst.
    pub fn with_negated_rewards(&self) -> Self {
        let mut negated = self.clone();
        negated.outcomes.iter_mut().for_each(|outcome| outcome.reward = -outcome.reward);
        negated.terminal_values.iter_mut().for_each(|value| *value = -*value);
        negated
    }

    /// Whether a policy is judged by its average reward. No outcome is then discounted, and none ends.
    pub fn is_average(&self) -> bool {
        self.is_average
    }

    /// The same model, with each episode cut off after so many steps. The last step keeps its discount, so
    /// no value changes: only which states are seen, and what an episode earns.
    pub fn with_time_limit(self, steps: u64) -> Result<Self, Error> {
        if !(1..=MAX_TIME_LIMIT).contains(&steps) {
            let range = format!("from 1 to {MAX_TIME_LIMIT}");
            return Err(Error::out_of_range("the time limit", range, steps as f64));
        }
        Ok(Self { time_limit: Some(steps), ..self })
    }

    /// The most steps that an episode may take.
    pub fn time_limit(&self) -> Option<u64> {
        self.time_limit
    }

    /// The largest discount of any outcome.
    pub fn largest_discount(&self) -> f64 {
        self.outcomes.iter().map(|outcome| outcome.discount).fold(0.0, f64::max)
    }
}

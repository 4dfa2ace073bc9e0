//! A task whose samples are the rows of a log.

use std::sync::Arc;

use meanpath_markov::{
    Counted, Discount, Log, Mdp, Observation, Padding, Policy, PolicyChain, Sequel,
};

use crate::{Error, Task};

/// A log, with all that is assumed about it.
#[derive(Clone, Debug)]
pub struct Logged {
    /// The log.
    pub log: Arc<Log>,
    /// The discount.
    pub discount: Discount,
    /// μ, for rows that do not have it. By default it is counted.
    pub behavior: Option<Policy>,
    /// π, likewise. By default it is μ, so that ρ is 1.
    pub target: Option<Policy>,
}

/// How the rows of a log are the transitions of its [`Task`].
#[derive(Debug)]
pub struct Replay {
    logged: Logged,
    /// The share of the steps that each row gets, and each state.
    shares: Vec<f64>,
    law: Arc<[f64]>,
    /// That of each row.
    transitions: Vec<u32>,
    /// For each transition, a row that is it. A stand-in has none.
    rows: Vec<Option<u32>>,
}

impl Logged {
    /// The model that the log's frequencies make.
    pub fn counted(&self, padding: Padding) -> Result<Counted, Error> {
        Ok(self.log.counted(&self.discount, padding, &vec![1.0; self.log.rows().len()])?)
    }

    /// The task of replaying it. The policies are of the [counted](Self::counted) model with every pair.
    pub fn task(self) -> Result<Task, Error> {
        let count = self.log.rows().len();
        self.weighted(vec![1.0 / count as f64; count])
    }

    fn weighted(self, shares: Vec<f64>) -> Result<Task, Error> {
        let Counted { mdp, behavior, law, outcomes } =
            self.log.counted(&self.discount, Padding::EveryPair, &shares)?;
        self.check_takes_every_action(&mdp)?;
        let chain = PolicyChain::new(&mdp, &behavior)?;
        let transition =
            |outcome: &u32| chain.outcomes.partition_point(|other| other < outcome) as u32;
        let transitions = Vec::from_iter(outcomes.iter().map(transition));
        let mut rows = vec![None; chain.outcomes.len()];
        for (row, &transition) in (0..).zip(&transitions) {
            rows[transition as usize].get_or_insert(row);
        }
        let target = self.target.as_ref().or(self.behavior.as_ref()).unwrap_or(&behavior).clone();
        let replay = Replay { logged: self, shares, law: law.into(), transitions, rows };
        Ok(Task::of_parts(mdp.into(), [behavior, target], chain, Some(replay)))
    }

    fn check_takes_every_action(&self, mdp: &Mdp) -> Result<(), Error> {
        for policy in self.behavior.iter().chain(&self.target) {
            policy.check_fits(mdp)?;
        }
        let Some(behavior) = &self.behavior else { return Ok(()) };
        let pairs = self.log.rows().iter().map(|row| (row.state as usize, row.action as usize));
        for (state, action) in pairs {
            if behavior.probabilities()[state * mdp.actions() + action] == 0.0 {
                let pair = mdp.names().pair(state, action);
                return Err(Error::Rule(format!(
                    "the log shows {pair}, which the behavior policy never takes"
                )));
            }
        }
        Ok(())
    }
}

impl Replay {
    /// What it was made from.
    pub fn logged(&self) -> &Logged {
        &self.logged
    }

    /// The log.
    pub fn log(&self) -> &Log {
        &self.logged.log
    }

    /// The share of the steps that each row gets. They are all the same, but in a resample.
    pub fn shares(&self) -> &[f64] {
        &self.shares
    }

    /// The share of the steps that each state gets.
    pub fn law(&self) -> &Arc<[f64]> {
        &self.law
    }

    /// The transition of each row.
    pub fn transitions(&self) -> &[u32] {
        &self.transitions
    }

    /// That of the step after so many others. At the end of the log, it begins again.
    #[inline]
    pub(crate) fn transition_after(&self, steps: u64) -> u32 {
        self.transitions[(steps % self.transitions.len() as u64) as usize]
    }

    /// A row that is this transition; for a stand-in, any row.
    fn row_of(&self, transition: usize) -> &Observation {
        &self.log().rows()[self.rows[transition].unwrap_or(0) as usize]
    }

    /// Whether the log is cut off after a transition.
    pub(crate) fn cuts(&self, transition: usize) -> bool {
        self.row_of(transition).sequel == Sequel::Truncated
    }

    /// Whether μ is only counted, and neither logged nor given.
    pub fn counts_behavior(&self) -> bool {
        self.logged.behavior.is_none() && self.log().rows()[0].behavior.is_none()
    }

    /// The task in which each of the log's [units](Log::units) has this weight, and is cut off at its end.
    pub(crate) fn resampled(&self, weights: &[f64], counted: &Policy) -> Result<Task, Error> {
        let mut shares = Vec::new();
        for (unit, weight) in self.log().units().into_iter().zip(weights) {
            shares.resize(unit.end, *weight);
        }
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
        let behavior = self
            .logged
            .behavior
            .clone()
            .or_else(|| self.logged.target.as_ref().map(|_| counted.clone()));
        Logged { log: self.log().in_units().into(), behavior, ..self.logged.clone() }
            .weighted(shares)
    }
}

impl Task {
    /// π and μ of the action at a transition.
    #[inline]
    pub fn chances(&self, transition: usize) -> [f64; 2] {
        let Some(replay) = self.replay() else {
            let pair = self.chain().pairs[transition] as usize;
            return [self.target(), self.behavior()].map(|policy| policy.probabilities()[pair]);
        };
        let (row, Logged { behavior, target, .. }) = (replay.row_of(transition), &replay.logged);
        let pair = row.state as usize * self.mdp().actions() + row.action as usize;
        let of = |policy: &Policy| policy.probabilities()[pair];
        let behavior =
            row.behavior.unwrap_or_else(|| of(behavior.as_ref().unwrap_or(self.behavior())));
        [row.target.or(target.as_ref().map(of)).unwrap_or(behavior), behavior]
    }

    /// The pairs that its log never shows, in the states that it leaves or goes on to.
    pub fn unseen_pairs(&self) -> Vec<usize> {
        let (Some(replay), mdp) = (self.replay(), self.mdp()) else { return Vec::new() };
        let is_unseen = |&pair: &usize| {
            let state = pair / mdp.actions();
            let is_missing =
                replay.law[state] == 0.0 || self.behavior().probabilities()[pair] == 0.0;
            is_missing && !mdp.is_terminal(state)
        };
        (0..mdp.pairs()).filter(is_unseen).collect()
    }

    /// Refuses a log whose counted model has stand-ins, so that it has no values to speak of.
    pub fn check_is_complete(&self) -> Result<(), Error> {
        let has_gaps =
            |replay: &Replay| !replay.log().is_discrete() || !self.unseen_pairs().is_empty();
        match self.replay().is_some_and(has_gaps) {
            true => Err(Error::Incompatible("the log does not show every action in every state")),
            false => Ok(()),
        }
    }

    /// The ordinary task of its log's counted model, which has just the actions that the log shows. The target keeps to those.
    pub fn counted(&self) -> Result<Self, Error> {
        let Some(replay) = self.replay() else { return Ok(self.clone()) };
        let Counted { mdp, behavior, .. } = replay.logged.counted(Padding::DeadEnds)?;
        let target = self.target().within(&mdp);
        Self::new(mdp, behavior, target)
    }
}

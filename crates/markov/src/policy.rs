use crate::error::expect_count;
use crate::rounding::normalized;
use crate::{Chain, Error, Mdp};

/// The probability of each action in each state of a model.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    actions: usize,
    probabilities: Vec<f64>,
}

impl Policy {
    /// The policy with a row for each state. The rows of terminal states are ignored.
    pub fn new(mdp: &Mdp, rows: &[impl AsRef<[f64]>]) -> Result<Self, Error> {
        expect_count("rows in the policy, one for each state", mdp.states(), rows.len())?;
        let mut probabilities = vec![0.0; mdp.pairs()];
        for (state, row) in rows.iter().enumerate().filter(|&(state, _)| !mdp.is_terminal(state)) {
            let name = || mdp.names().state(state);
            if row.as_ref().len() != mdp.actions() {
                expect_count(
                    format!("probabilities for {}", name()),
                    mdp.actions(),
                    row.as_ref().len(),
                )?;
            }
            let row = normalized(row.as_ref(), || format!("the policy in {}", name()))?;
            probabilities[state * mdp.actions()..][..mdp.actions()].copy_from_slice(&row);
        }
        let policy = Self { actions: mdp.actions(), probabilities };
        policy.check_fits(mdp).map(|()| policy)
    }

    /// The policy with this chance for each pair.
    pub(crate) fn of_pairs(mdp: &Mdp, probabilities: Vec<f64>) -> Self {
        Self { actions: mdp.actions(), probabilities }
    }

    /// This policy, given that it takes an action that a model of the same shape has. Where it takes none, all alike.
    pub fn within(&self, mdp: &Mdp) -> Self {
        let mut kept = Self::uniform(mdp);
        for state in 0..mdp.states() {
            let pairs = mdp.available(state).map(|action| state * self.actions + action);
            let total: f64 = pairs.clone().map(|pair| self.probabilities[pair]).sum();
            for pair in pairs.filter(|_| total > 0.0) {
                kept.probabilities[pair] = self.probabilities[pair] / total;
            }
        }
        kept
    }

    /// Every available action alike.
    pub fn uniform(mdp: &Mdp) -> Self {
        Self::spread(mdp, |state| mdp.available(state).collect())
    }

    /// Every best action alike. Where no policy ends, every action alike.
    pub fn optimal(mdp: &Mdp) -> Result<Self, Error> {
        let best = mdp.policy_iteration()?.actions;
        let choices = |s: usize| {
            if best[s].is_empty() { mdp.available(s).collect() } else { best[s].clone() }
        };
        Ok(Self::spread(mdp, choices))
    }

    /// One action for each state.
    pub fn deterministic(mdp: &Mdp, actions: &[usize]) -> Result<Self, Error> {
        expect_count("actions, one for each state", mdp.states(), actions.len())?;
        let is_missing =
            |&s: &usize| !mdp.is_terminal(s) && mdp.available(s).all(|a| a != actions[s]);
        match (0..mdp.states()).find(is_missing) {
            Some(state) => Err(Error::MissingAction(mdp.names().pair(state, actions[state]))),
            None => {
                Ok(Self::spread(mdp, |s| mdp.available(s).filter(|&a| a == actions[s]).collect()))
            }
        }
    }

    /// This policy, but with probability `epsilon` the uniform one.
    pub fn with_exploration(&self, mdp: &Mdp, epsilon: f64) -> Result<Self, Error> {
        self.check_fits(mdp)?;
        if !(0.0..=1.0).contains(&epsilon) {
            return Err(Error::out_of_range("epsilon", "in [0, 1]", epsilon));
        }
        let mut mixed = Self::uniform(mdp);
        let pairs = mixed.probabilities.iter_mut().zip(&self.probabilities);
        pairs.for_each(|(uniform, own)| *uniform = epsilon * *uniform + (1.0 - epsilon) * own);
        Ok(mixed)
    }

    /// The probability of each pair's action, given its state.
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// The actions that it takes in a state, with their probabilities.
    pub fn taken(&self, state: usize) -> impl Iterator<Item = (usize, f64)> + Clone + '_ {
        let row = &self.probabilities[state * self.actions..][..self.actions];
        row.iter().copied().enumerate().filter(|&(_, probability)| probability > 0.0)
    }

    /// Checks that this policy takes every action of `target`, in every state that it reaches.
    pub fn check_covers(&self, target: &Self, mdp: &Mdp) -> Result<(), Error> {
        target.check_fits(mdp)?;
        let reached = PolicyChain::new(mdp, self)?.chain.reachable();
        let is_uncovered = |&pair: &usize| {
            reached[pair / self.actions]
                && target.probabilities[pair] > 0.0
                && self.probabilities[pair] == 0.0
        };
        match (0..mdp.pairs()).find(is_uncovered) {
            Some(pair) => {
                Err(Error::Uncovered(mdp.names().pair(pair / self.actions, pair % self.actions)))
            }
            None => Ok(()),
        }
    }

    /// Checks that it has a row for each state of a model, and takes only actions that those have.
    pub fn check_fits(&self, mdp: &Mdp) -> Result<(), Error> {
        expect_count("actions in the policy", mdp.actions(), self.actions)?;
        expect_count("entries in the policy", mdp.pairs(), self.probabilities.len())?;
        let mut pairs = (0..mdp.states()).flat_map(|s| self.taken(s).map(move |(a, _)| (s, a)));
        match pairs.find(|&(state, action)| mdp.outcomes(state, action).is_empty()) {
            Some((state, action)) => Err(Error::MissingAction(mdp.names().pair(state, action))),
            None => Ok(()),
        }
    }

    fn spread(mdp: &Mdp, choices: impl Fn(usize) -> Vec<usize>) -> Self {
        let mut probabilities = vec![0.0; mdp.pairs()];
        for (state, row) in probabilities.chunks_mut(mdp.actions()).enumerate() {
            let choices = choices(state);
            choices.iter().for_each(|&action| row[action] = 1.0 / choices.len() as f64);
        }
        Self { actions: mdp.actions(), probabilities }
    }
}

/// The chain of states under a policy, with one transition for each outcome that can happen.
#[derive(Clone, Debug)]
pub struct PolicyChain {
    /// The chain.
    pub chain: Chain,
    /// For each transition, the number of its state-action pair.
    pub pairs: Vec<u32>,
    /// For each transition, its place in [`Mdp::all_outcomes`].
    pub outcomes: Vec<u32>,
}

impl PolicyChain {
    /// The chain that `policy` makes of `mdp`.
    pub fn new(mdp: &Mdp, policy: &Policy) -> Result<Self, Error> {
        policy.check_fits(mdp)?;
        let leaving = |state: usize| {
            policy.taken(state).flat_map(move |(action, chance)| {
                mdp.outcome_range(state, action)
                    .map(move |index| (state * mdp.actions() + action, index, chance))
            })
        };
        let transition = |(_, index, chance): (usize, usize, f64)| {
            let outcome = &mdp.all_outcomes()[index];
            (
                if outcome.ends { mdp.states() } else { outcome.next as usize },
                chance * outcome.probability,
            )
        };
        let chain =
            Chain::new(mdp.start(), (0..mdp.states()).map(|state| leaving(state).map(transition)))?;
        let labels =
            (0..mdp.states()).flat_map(leaving).map(|(pair, index, _)| (pair as u32, index as u32));
        let (pairs, outcomes) = labels.unzip();
        Ok(Self { chain, pairs, outcomes })
    }
}

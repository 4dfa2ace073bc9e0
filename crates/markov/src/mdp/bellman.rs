use meanpath_linalg::{Sparse, vector};

use super::leaking::LeakingChain;
use crate::error::expect_count;
use crate::graph::{members, reachable};
use crate::{Error, Mdp, Policy};

/// A decision process with its policy fixed: the rewards r_π and the discounted matrix γP_π.
#[derive(Clone, Debug)]
pub struct RewardProcess {
    rewards: Vec<f64>,
    discounted: Sparse,
    /// By how much each row of γP_π misses 1, summed from its outcomes.
    leaks: Vec<f64>,
    /// The states from which the discount may stay at 1 forever.
    endless: Vec<bool>,
}

impl RewardProcess {
    /// The process that `policy` makes of `mdp`.
    pub fn new(mdp: &Mdp, policy: &Policy) -> Result<Self, Error> {
        policy.check_fits(mdp)?;
        let outcomes = |state: usize| {
            policy.taken(state).flat_map(move |(action, chance)| {
                mdp.outcomes(state, action)
                    .iter()
                    .map(move |outcome| (chance * outcome.probability, outcome))
            })
        };
        let states = 0..mdp.states();
        let rewards =
            states.clone().map(|state| outcomes(state).map(|(p, k)| p * k.reward).sum()).collect();
        let row = |state| outcomes(state).map(|(p, k)| (k.next as usize, p * k.discount));
        let discounted = Sparse::from_rows(mdp.states(), states.clone().map(row));
        let leak = |state: usize| match mdp.is_terminal(state) {
            true => 1.0,
            false => outcomes(state).map(|(p, k)| p * (1.0 - k.discount)).sum(),
        };
        let leaks: Vec<f64> = states.clone().map(leak).collect();

        let backward = discounted.transpose();
        let can_end = reachable(&backward, states.clone().filter(|&state| leaks[state] > 0.0));
        let endless = reachable(&backward, states.filter(|&state| !can_end[state]));
        Ok(Self { rewards, discounted, leaks, endless })
    }

    /// Whether the value of a state is undefined, because its undiscounted episodes may never end.
    pub fn is_endless(&self, state: usize) -> bool {
        self.endless[state]
    }

    /// The Bellman operator: Tv = r + γPv.
    pub fn bellman(&self, values: &[f64]) -> Result<Vec<f64>, Error> {
        expect_count("values", self.rewards.len(), values.len())?;
        Ok(vector::plus_scaled(&self.rewards, 1.0, &self.discounted.apply(values)))
    }

    /// The λ-operator: T_λv = v + (I − λγP)⁻¹(Tv − v).
    pub fn lambda_bellman(&self, lambda: f64, values: &[f64]) -> Result<Vec<f64>, Error> {
        let errors = vector::difference(&self.bellman(values)?, values);
        Ok(vector::plus_scaled(values, 1.0, &self.discounted_sum(lambda, &errors)?))
    }

    /// The values (I − γP)⁻¹r, with NaN for a state that [is endless](Self::is_endless).
    pub fn values(&self) -> Result<Vec<f64>, Error> {
        self.discounted_sum(1.0, &self.rewards)
    }

    /// (I − γP)⁻¹|r|: how large the terms are that make up each value, and so its rounding.
    pub(crate) fn value_sizes(&self) -> Result<Vec<f64>, Error> {
        self.discounted_sum(1.0, &vector::absolute(&self.rewards))
    }

    /// (I − λγP)⁻¹`gains`.
    pub(crate) fn discounted_sum(&self, lambda: f64, gains: &[f64]) -> Result<Vec<f64>, Error> {
        expect_count("gains", self.rewards.len(), gains.len())?;
        let defined: Vec<bool> =
            self.endless.iter().map(|endless| !endless || lambda < 1.0).collect();
        let states: Vec<usize> = members(&defined).collect();
        let block = self.discounted.principal(&states);
        let row = |i| block.row(i).map(|(j, p)| (j, lambda * p));
        let steps = Sparse::from_rows(states.len(), (0..states.len()).map(row));
        let leaks: Vec<f64> =
            states.iter().map(|&state| (1.0 - lambda) + lambda * self.leaks[state]).collect();
        let gains_there: Vec<f64> = states.iter().map(|&state| gains[state]).collect();
        let sums = LeakingChain::new(&steps, &leaks).total(&gains_there)?;
        let mut all = vec![f64::NAN; gains.len()];
        states.iter().zip(sums).for_each(|(&state, sum)| all[state] = sum + 0.0);
        Ok(all)
    }
}

impl Mdp {
    /// The values of a policy, which for the average reward are its bias.
    pub fn values(&self, policy: &Policy) -> Result<Vec<f64>, Error> {
        match self.is_average {
            true => Ok(self.average_values(policy)?.bias),
            false => RewardProcess::new(self, policy)?.values(),
        }
    }

    /// E[R + γv(S′)] for one pair, given a value for every state.
    pub fn backup(&self, state: usize, action: usize, values: &[f64]) -> f64 {
        let future = |k: &crate::Outcome| {
            if k.discount > 0.0 { k.discount * values[k.next as usize] } else { 0.0 }
        };
        self.outcomes(state, action).iter().map(|k| k.probability * (k.reward + future(k))).sum()
    }

    /// The [`backup`](Self::backup) of every pair; 0 where the state lacks the action.
    pub fn action_values(&self, values: &[f64]) -> Result<Vec<f64>, Error> {
        expect_count("values", self.states(), values.len())?;
        Ok((0..self.pairs())
            .map(|pair| self.backup(pair / self.actions, pair % self.actions, values) + 0.0)
            .collect())
    }

    /// The largest action value of each state, among the actions that it has; 0 if it is terminal.
    pub fn greedy_values(&self, action_values: &[f64]) -> Result<Vec<f64>, Error> {
        expect_count("action values", self.pairs(), action_values.len())?;
        let mut best = vec![0.0; self.states()];
        let larger = |best: f64, value: f64| if best > value { best } else { value };
        for (state, (best, values)) in
            best.iter_mut().zip(action_values.chunks_exact(self.actions)).enumerate()
        {
            let found = match self.has_every_pair {
                true => values.iter().copied().reduce(larger),
                false => self.available(state).map(|action| values[action]).reduce(larger),
            };
            *best = found.unwrap_or(0.0);
        }
        Ok(best)
    }

    /// The optimality operator: T*v = max over a of E[R + γv(S′)].
    pub fn optimal_bellman(&self, values: &[f64]) -> Result<Vec<f64>, Error> {
        self.greedy_values(&self.action_values(values)?)
    }

    /// What a policy is worth from the start: its expected value or, under that criterion, its average reward.
    pub fn worth(&self, policy: &Policy) -> Result<f64, Error> {
        let values = match self.is_average() {
            true => self.average_values(policy)?.gains,
            false => RewardProcess::new(self, policy)?.values()?,
        };
        Ok(self.start_value(&values))
    }

    /// The mean of each state's action values; 0 in a terminal state.
    pub fn mean_values(&self, action_values: &[f64]) -> Result<Vec<f64>, Error> {
        expect_count("action values", self.pairs(), action_values.len())?;
        let rows = action_values.chunks_exact(self.actions);
        if self.has_every_pair {
            let share = (self.actions as f64).recip();
            return Ok(rows.map(|values| share * values.iter().sum::<f64>()).collect());
        }
        let mean = |(state, values): (usize, &[f64])| {
            let sum: f64 = self.available(state).map(|action| values[action]).sum();
            sum / self.available(state).count().max(1) as f64
        };
        Ok(rows.enumerate().map(mean).collect())
    }

    /// The expected value at the start.
    pub fn start_value(&self, values: &[f64]) -> f64 {
        self.start.iter().zip(values).filter(|(p, _)| **p > 0.0).map(|(p, value)| p * value).sum()
    }
}

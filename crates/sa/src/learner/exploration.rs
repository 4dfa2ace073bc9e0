use meanpath_linalg::vector;
use meanpath_markov::{Mdp, Policy};

use crate::Error;
use crate::error::{require, require_length};

/// A policy that follows the current action values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exploration {
    /// With probability ε any available action, and otherwise one of the best.
    EpsilonGreedy(f64),
    /// Each action with probability in proportion to exp(value / temperature).
    Softmax(f64),
}

impl Exploration {
    pub(crate) fn check(self) -> Result<(), Error> {
        match self {
            Self::EpsilonGreedy(epsilon) => {
                require((0.0..=1.0).contains(&epsilon), "epsilon", "in [0, 1]", epsilon)
            }
            Self::Softmax(temperature) => {
                require(temperature > 0.0, "the temperature", "positive", temperature)
            }
        }
    }

    /// Replaces the values of a state's actions by their probabilities. Values that have
    /// overflowed give the uniform policy.
    #[inline]
    pub(crate) fn weigh(self, values: &mut [f64]) {
        let (best, count) = (vector::max(values.iter().copied()), values.len() as f64);
        match self {
            _ if !vector::is_finite(values) => values.fill(1.0 / count),
            Self::EpsilonGreedy(epsilon) => {
                let share =
                    (1.0 - epsilon) / values.iter().filter(|&&value| value == best).count() as f64;
                values
                    .iter_mut()
                    .for_each(|value| *value = epsilon / count + share * f64::from(*value == best));
            }
            Self::Softmax(temperature) => {
                values
                    .iter_mut()
                    .for_each(|value| *value = libm::exp((*value - best) / temperature));
                let total: f64 = values.iter().sum();
                values.iter_mut().for_each(|value| *value /= total);
            }
        }
    }

    /// The mean value of each state's actions under the policy for these values; 0 in a terminal state.
    pub fn state_values(self, mdp: &Mdp, action_values: &[f64]) -> Result<Vec<f64>, Error> {
        self.check()?;
        require_length("the action values", "state-action pair", mdp.pairs(), action_values.len())?;
        if let Self::EpsilonGreedy(epsilon) = self {
            let mut values = mdp.greedy_values(action_values)?;
            for (best, mean) in values.iter_mut().zip(mdp.mean_values(action_values)?) {
                *best += epsilon * (mean - *best);
            }
            return Ok(values);
        }
        let mut values = vec![0.0; mdp.states()];
        let mut chances = Vec::new();
        for (state, all) in action_values.chunks(mdp.actions()).enumerate() {
            let own = mdp.available(state).map(|action| all[action]);
            chances.clear();
            chances.extend(own.clone());
            self.weigh(&mut chances);
            values[state] = own.zip(&chances).map(|(value, chance)| chance * value).sum();
        }
        Ok(values)
    }

    /// The policy for these values of the pairs.
    pub fn policy(self, mdp: &Mdp, action_values: &[f64]) -> Result<Policy, Error> {
        self.check()?;
        require_length("the action values", "state-action pair", mdp.pairs(), action_values.len())?;
        let chances = self.chances(mdp, action_values);
        Ok(Policy::new(mdp, &Vec::from_iter(chances.chunks(mdp.actions())))?)
    }

    /// The same, as the chance of each pair.
    pub(crate) fn chances(self, mdp: &Mdp, action_values: &[f64]) -> Vec<f64> {
        let (mut all, mut chances) = (vec![0.0; mdp.pairs()], Vec::new());
        for (state, row) in all.chunks_mut(mdp.actions()).enumerate() {
            chances.clear();
            chances.extend(mdp.available(state).map(|a| action_values[state * mdp.actions() + a]));
            self.weigh(&mut chances);
            mdp.available(state).zip(&chances).for_each(|(action, &chance)| row[action] = chance);
        }
        all
    }
}

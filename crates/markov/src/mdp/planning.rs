use meanpath_linalg::vector;

use crate::{Error, Mdp, Policy, RewardProcess};

/// The solution of a decision process. Without a discount, only policies that end compete.
#[derive(Clone, Debug, PartialEq)]
pub struct Optimum {
    /// The optimal value of each state; NaN if no policy ends from it.
    pub values: Vec<f64>,
    /// Every best action of each state. Actions that differ by rounding are tied.
    pub actions: Vec<Vec<usize>>,
}

impl Mdp {
    /// The exact optimum, by policy iteration.
    pub fn policy_iteration(&self) -> Result<Optimum, Error> {
        let ending = self.ending_actions();
        let mut choice: Vec<usize> = (0..self.states())
            .map(|s| ending[s].or(self.available(s).next()).unwrap_or(0))
            .collect();
        // Each change is a strict gain, so no policy returns; the bound guards against rounding.
        for _ in 0..100 + 10 * self.pairs() {
            let process = RewardProcess::new(self, &Policy::deterministic(self, &choice)?)?;
            // Leaving a policy that ends for one that does not pays only on a cycle of positive reward.
            if let Some(state) =
                (0..self.states()).find(|&s| process.is_endless(s) && ending[s].is_some())
            {
                return Err(Error::Endless {
                    policy: "the optimal policy",
                    state: self.names.state(state),
                });
            }
            let values = process.values()?;
            let sizes = process.value_sizes()?;
            let actions: Vec<_> =
                (0..self.states()).map(|s| self.best_actions(s, &values, &sizes)).collect();
            let mut stable = true;
            for (choice, best) in choice.iter_mut().zip(&actions) {
                if !best.is_empty() && !best.contains(choice) {
                    (*choice, stable) = (best[0], false);
                }
            }
            if stable {
                return Ok(Optimum { values, actions });
            }
        }
        Err(meanpath_linalg::Error::NoConvergence("policy iteration").into())
    }

    /// The optimal values to within `tolerance`, by value iteration, and the error bound that it
    /// reached. The bound needs a discount below 1.
    pub fn value_iteration(&self, tolerance: f64) -> Result<(Vec<f64>, f64), Error> {
        let discount = self.largest_discount();
        if discount >= 1.0 {
            return Err(Error::out_of_range(
                "the discount of value iteration",
                "below 1",
                discount,
            ));
        }
        let (mut values, mut last_change) = (vec![0.0; self.states()], f64::INFINITY);
        loop {
            let next = self.optimal_bellman(&values)?;
            let change = vector::sup_norm(&vector::difference(&next, &values));
            let bound = discount / (1.0 - discount) * change;
            // The change shrinks at every step until rounding takes over.
            if bound <= tolerance || change >= last_change || change.is_nan() {
                return Ok((next, bound));
            }
            (values, last_change) = (next, change);
        }
    }

    /// `sizes` bounds the terms of each value. Two actions tie if they differ by a rounding of their own terms.
    fn best_actions(&self, state: usize, values: &[f64], sizes: &[f64]) -> Vec<usize> {
        const TIE: f64 = 1e-11;
        // An action that may never end has no value.
        let candidates: Vec<Persisting> = self
            .available(state)
            .map(|action| self.persisting(state, action, values, sizes))
            .filter(|candidate| !candidate.value.is_nan())
            .collect();
        let Some(best) = candidates.iter().max_by(|a, b| a.value.total_cmp(&b.value)) else {
            return Vec::new();
        };
        let is_tied = |other: &&Persisting| {
            let rounding = TIE * best.size.max(other.size);
            other.value == best.value
                || (rounding.is_finite() && other.value >= best.value - rounding)
        };
        candidates.iter().filter(is_tied).map(|tied| tied.action).collect()
    }

    fn persisting(&self, state: usize, action: usize, values: &[f64], sizes: &[f64]) -> Persisting {
        let (mut gain, mut size, mut exit) = (0.0, 0.0, 0.0);
        for k in self.outcomes(state, action) {
            let next = k.next as usize;
            gain += k.probability * k.reward;
            size += k.probability * k.reward.abs();
            if next == state || k.discount == 0.0 {
                exit += k.probability * (1.0 - k.discount);
            } else {
                exit += k.probability;
                gain += k.probability * k.discount * values[next];
                size += k.probability * sizes[next];
            }
        }
        let value = match (exit > 0.0, gain == 0.0) {
            (true, _) => return Persisting { action, value: gain / exit, size: size / exit },
            // Staying for ever changes nothing, or gains or loses without end.
            (false, true) => values[state],
            (false, false) if values[state].is_nan() => f64::NAN,
            (false, false) => f64::INFINITY.copysign(gain),
        };
        Persisting { action, value, size: 0.0 }
    }
}

/// What an action is worth if it is repeated until the state is left. The best actions by this measure
/// are the best by one step, but a rare exit counts in full.
struct Persisting {
    action: usize,
    value: f64,
    /// How large the terms of the value are.
    size: f64,
}

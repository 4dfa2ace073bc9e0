use meanpath_linalg::{Sparse, vector};

use crate::{Error, Mdp, Outcome, Policy, RewardProcess};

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

    /// A state from which some policy is never discounted and never ends, if there is one.
    pub fn endless_state(&self) -> Option<usize> {
        // Strike out every pair that can leak or reach a state with no pair left.
        let mut lasting: Vec<bool> = (0..self.pairs())
            .map(|pair| self.outcomes(pair / self.actions, pair % self.actions))
            .map(|outcomes| !outcomes.is_empty() && outcomes.iter().all(|k| k.discount >= 1.0))
            .collect();
        let lasts = |lasting: &[bool], state: usize| {
            lasting[state * self.actions..][..self.actions].contains(&true)
        };
        let entering = self.entering_pairs();
        let mut pending: Vec<usize> =
            (0..self.states()).filter(|&state| !lasts(&lasting, state)).collect();
        while let Some(state) = pending.pop() {
            for (pair, _) in entering.row(state) {
                if std::mem::take(&mut lasting[pair]) && !lasts(&lasting, pair / self.actions) {
                    pending.push(pair / self.actions);
                }
            }
        }
        (0..self.states()).find(|&state| lasts(&lasting, state))
    }

    /// `sizes` bounds the terms of each value. Two backups tie if they differ by a rounding of their own terms.
    fn best_actions(&self, state: usize, values: &[f64], sizes: &[f64]) -> Vec<usize> {
        const TIE: f64 = 1e-11;
        let size_of = |action: usize| {
            let onward = |k: &Outcome| if k.discount > 0.0 { sizes[k.next as usize] } else { 0.0 };
            let terms = self.outcomes(state, action).iter();
            terms.map(|k| k.probability * (k.reward.abs() + onward(k))).sum::<f64>()
        };
        // An action that may never end has no value.
        let backups: Vec<(usize, f64)> = self
            .available(state)
            .map(|action| (action, self.backup(state, action, values)))
            .filter(|(_, backup)| !backup.is_nan())
            .collect();
        let Some(&(leader, best)) = backups.iter().max_by(|a, b| a.1.total_cmp(&b.1)) else {
            return Vec::new();
        };
        let is_tied = |&&(action, backup): &&(usize, f64)| {
            backup >= best - TIE * size_of(leader).max(size_of(action))
        };
        backups.iter().filter(is_tied).map(|&(action, _)| action).collect()
    }

    /// For each state from which some policy surely ends or is discounted, an action of one.
    fn ending_actions(&self) -> Vec<Option<usize>> {
        let entering = self.entering_pairs();
        let mut viable: Vec<bool> =
            (0..self.states()).map(|state| !self.is_terminal(state)).collect();
        loop {
            let outcomes =
                |pair: usize| self.outcomes(pair / self.actions, pair % self.actions).iter();
            let stays_viable = |k: &Outcome| k.discount == 0.0 || viable[k.next as usize];
            let safe: Vec<bool> =
                (0..self.pairs()).map(|pair| outcomes(pair).all(stays_viable)).collect();
            let mut pending: std::collections::VecDeque<usize> = (0..self.pairs())
                .filter(|&pair| outcomes(pair).any(|k| k.discount < 1.0))
                .collect();
            let mut choice = vec![None; self.states()];
            while let Some(pair) = pending.pop_front() {
                let state = pair / self.actions;
                if safe[pair] && choice[state].is_none() {
                    choice[state] = Some(pair % self.actions);
                    pending.extend(entering.row(state).map(|(pair, _)| pair));
                }
            }
            let reached: Vec<bool> = choice.iter().map(Option::is_some).collect();
            if std::mem::replace(&mut viable, reached) == viable {
                return choice;
            }
        }
    }

    /// For each state, the pairs that can lead to it without any discount.
    fn entering_pairs(&self) -> Sparse {
        let row = |pair: usize| {
            let outcomes = self.outcomes(pair / self.actions, pair % self.actions).iter();
            outcomes.filter(|k| k.discount >= 1.0).map(|k| (k.next as usize, 1.0))
        };
        Sparse::from_rows(self.states(), (0..self.pairs()).map(row)).transpose()
    }
}

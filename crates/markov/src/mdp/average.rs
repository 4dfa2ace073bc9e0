//! The average reward of a model that never ends, on any chain: periodic, or with several closed classes.

use meanpath_linalg::{Sparse, vector};

use super::leaking::LeakingChain;
use crate::{Chain, Error, Mdp, Policy};

/// Two actions tie if they differ by this share of the terms that their worth is made of.
const TIE: f64 = 1e-11;

/// What a policy earns.
#[derive(Clone, Debug, PartialEq)]
pub struct AverageValues {
    /// The reward for each step in the long run, from each state.
    pub gains: Vec<f64>,
    /// What each state earns in all beyond that. Its mean over each closed class is 0.
    pub bias: Vec<f64>,
}

/// The solution of the optimality equations.
#[derive(Clone, Debug, PartialEq)]
pub struct AverageOptimum {
    /// The best gains, and the bias of one policy that has them.
    pub values: AverageValues,
    /// Each state's actions that meet both equations. Any choice among them has the best gains.
    pub actions: Vec<Vec<usize>>,
}

impl Mdp {
    /// The gain and the bias of a policy. Both are 0 in a state that has no action.
    pub fn average_values(&self, policy: &Policy) -> Result<AverageValues, Error> {
        policy.check_fits(self)?;
        let outcomes = |state: usize| {
            let of_action = move |(action, chance): (usize, f64)| {
                self.outcomes(state, action)
                    .iter()
                    .map(move |k| (k.next as usize, chance * k.probability, k.reward))
            };
            policy
                .taken(state)
                .flat_map(of_action)
                .chain(self.is_terminal(state).then_some((state, 1.0, 0.0)))
        };
        let states = self.states();
        let rewards: Vec<f64> = (0..states)
            .map(|s| outcomes(s).map(|(_, chance, reward)| chance * reward).sum())
            .collect();
        let rows = (0..states).map(|state| outcomes(state).map(|(next, chance, _)| (next, chance)));
        let chain = Chain::new(&vec![1.0 / states as f64; states], rows)?;

        // Each class has an anchor, its heaviest state, which every run comes to.
        let mut anchors = Vec::new();
        for class in chain.classes()?.closed {
            let whole = class.law();
            let law: Vec<(usize, f64)> =
                class.states().iter().map(|&state| (state, whole[state])).collect();
            anchors.extend(
                law.iter()
                    .max_by(|a, b| a.1.total_cmp(&b.1))
                    .map(|&(anchor, _)| (anchor, law.clone())),
            );
        }
        let mut leaks = vec![0.0; states];
        anchors.iter().for_each(|&(anchor, _)| leaks[anchor] = 1.0);
        let onward = |state: usize| {
            chain.leaving(state).map(|k| (k.to, k.probability * (1.0 - leaks[k.from])))
        };
        let steps = Sparse::from_rows(states, (0..states).map(onward));
        let until_anchor = |earned: &[f64]| LeakingChain::new(&steps, &leaks).total(earned);
        let mean_in_the_end = |values: &[f64]| {
            let mut at_anchors = vec![0.0; states];
            for (anchor, law) in &anchors {
                at_anchors[*anchor] = law.iter().map(|&(state, mass)| mass * values[state]).sum();
            }
            match &anchors[..] {
                [(only, _)] => Ok(vec![at_anchors[*only]; states]),
                _ => until_anchor(&at_anchors),
            }
        };
        let gains = mean_in_the_end(&rewards)?;
        let excess: Vec<f64> =
            (0..states).map(|s| (rewards[s] - gains[s]) * (1.0 - leaks[s])).collect();
        let relative = until_anchor(&excess)?;
        Ok(AverageValues {
            bias: vector::difference(&relative, &mean_in_the_end(&relative)?),
            gains,
        })
    }

    /// The optimum, by Howard's policy iteration for several classes: first the gain, and among equals the bias.
    pub fn average_optimum(&self) -> Result<AverageOptimum, Error> {
        let mut choice: Vec<usize> =
            (0..self.states()).map(|state| self.available(state).next().unwrap_or(0)).collect();
        let largest_reward = vector::max(self.outcomes.iter().map(|k| k.reward.abs()));
        // Each change is a strict gain, so no policy returns; the bound guards against rounding.
        for _ in 0..100 + 10 * self.pairs() {
            let values = self.average_values(&Policy::deterministic(self, &choice)?)?;
            let best =
                |state: usize, among: &[usize], worth: &dyn Fn(usize, f64) -> f64, size: f64| {
                    let mean = |action: usize| -> f64 {
                        self.outcomes(state, action)
                            .iter()
                            .map(|k| k.probability * worth(k.next as usize, k.reward))
                            .sum()
                    };
                    let most = vector::max(among.iter().map(|&action| mean(action)));
                    among
                        .iter()
                        .copied()
                        .filter(|&action| mean(action) >= most - TIE * size)
                        .collect::<Vec<_>>()
                };
            let by_gain: Vec<Vec<usize>> = (0..self.states())
                .map(|state| {
                    best(
                        state,
                        &Vec::from_iter(self.available(state)),
                        &|next, _| values.gains[next],
                        largest_reward,
                    )
                })
                .collect();
            if improve(&mut choice, &by_gain) {
                continue;
            }
            let size = largest_reward + vector::sup_norm(&values.bias);
            let actions: Vec<Vec<usize>> = (0..self.states())
                .map(|state| {
                    best(state, &by_gain[state], &|next, reward| reward + values.bias[next], size)
                })
                .collect();
            if !improve(&mut choice, &actions) {
                return Ok(AverageOptimum { values, actions });
            }
        }
        Err(meanpath_linalg::Error::NoConvergence("policy iteration").into())
    }
}

/// Moves each choice that is not among the best to one that is, and says whether any was not.
fn improve(choice: &mut [usize], best: &[Vec<usize>]) -> bool {
    let mut has_changed = false;
    for (choice, best) in choice.iter_mut().zip(best) {
        if !best.is_empty() && !best.contains(choice) {
            *choice = best[0];
            has_changed = true;
        }
    }
    has_changed
}

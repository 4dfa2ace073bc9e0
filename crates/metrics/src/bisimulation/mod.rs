//! Which states can be merged, exactly or nearly.

mod metric;
mod operator;
mod partition;

use meanpath_linalg::Sparse;
use meanpath_markov::Mdp;
pub use metric::{Aggregation, Metric};
pub use partition::Partition;

/// A model as bisimulation sees it: a mean reward and a distribution for every state and action.
///
/// The end of an episode is one more state, which is absorbing and pays nothing, and so is a terminal
/// state. A discount below the largest is a chance of ending. An action that a state lacks repeats its
/// first. None of this changes an optimal value.
struct Plain {
    actions: usize,
    discount: f64,
    rewards: Vec<f64>,
    /// The mean absolute reward of each pair, which is the scale of the rounding in its mean.
    reward_sizes: Vec<f64>,
    /// A row for each pair.
    successors: Sparse,
}

impl Plain {
    fn of(mdp: &Mdp) -> Self {
        let (end, actions, discount) = (mdp.states(), mdp.actions(), mdp.largest_discount());
        let outcomes = |pair: usize| {
            let state = Some(pair / actions).filter(|&state| state < end)?;
            let action = mdp
                .available(state)
                .find(|&action| action == pair % actions)
                .or(mdp.available(state).next())?;
            Some(mdp.outcomes(state, action))
        };
        let successors = |pair: usize| match outcomes(pair) {
            None => vec![(end, 1.0)],
            Some(outcomes) => {
                let goes_on = |k: &meanpath_markov::Outcome| {
                    if k.discount > 0.0 { k.discount / discount } else { 0.0 }
                };
                outcomes
                    .iter()
                    .flat_map(|k| {
                        [
                            (k.next as usize, k.probability * goes_on(k)),
                            (end, k.probability * (1.0 - goes_on(k))),
                        ]
                    })
                    .collect()
            }
        };
        let pairs = 0..(end + 1) * actions;
        let mean_of = |value: fn(f64) -> f64| {
            let mean = |pair: usize| {
                let all = outcomes(pair).into_iter().flatten();
                all.fold(0.0, |sum, k| sum + k.probability * value(k.reward))
            };
            pairs.clone().map(mean).collect()
        };
        Self {
            actions,
            discount,
            rewards: mean_of(|reward| reward),
            reward_sizes: mean_of(f64::abs),
            successors: Sparse::from_rows(end + 1, pairs.map(successors)),
        }
    }

    /// The number of states, with the end.
    fn states(&self) -> usize {
        self.successors.width()
    }

    /// The model on blocks, given the block of each state and a state to stand for each block.
    fn merged(&self, blocks: &[usize], representatives: &[usize]) -> Self {
        let pairs = representatives
            .iter()
            .flat_map(|&state| state * self.actions..(state + 1) * self.actions);
        let row =
            |pair: usize| self.successors.row(pair).map(|(next, chance)| (blocks[next], chance));
        let successors = Sparse::from_rows(representatives.len(), pairs.clone().map(row));
        let of_pairs = |values: &[f64]| pairs.clone().map(|pair| values[pair]).collect();
        Self {
            rewards: of_pairs(&self.rewards),
            reward_sizes: of_pairs(&self.reward_sizes),
            successors,
            ..*self
        }
    }
}

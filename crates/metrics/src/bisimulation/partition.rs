use std::collections::HashMap;

use meanpath_markov::{Draft, Features, Mdp, Row};

use super::Plain;
use crate::Error;

/// Two probabilities or mean rewards are equal if they are this close, relative to their own terms.
pub(super) const ROUNDING: f64 = 1e-12;

/// The states in blocks. The first state of a block that is not terminal stands for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    /// The block of each state, numbered in the order of the blocks' first states.
    blocks: Vec<usize>,
    representatives: Vec<usize>,
}

impl Partition {
    /// The coarsest partition in which the states of a block have, for each action, the same mean
    /// reward and the same probability of each block.
    pub fn bisimulation(mdp: &Mdp) -> Self {
        let mut blocks = refine(&Plain::of(mdp));
        blocks.pop();
        Self::with_first_states(mdp, blocks)
    }

    fn with_first_states(mdp: &Mdp, blocks: Vec<usize>) -> Self {
        let mut representatives = vec![0; blocks.iter().max().map_or(0, |last| last + 1)];
        let by_preference = (0..blocks.len())
            .rev()
            .filter(|&state| mdp.is_terminal(state))
            .chain((0..blocks.len()).rev().filter(|&state| !mdp.is_terminal(state)));
        by_preference.for_each(|state| representatives[blocks[state]] = state);
        Self { blocks, representatives }
    }

    /// The partition in which each state joins the block of its `seed`, which stands for that block.
    pub(super) fn around(seeds: &[usize]) -> Self {
        let blocks = numbered(seeds.iter());
        let mut representatives = vec![0; blocks.iter().max().map_or(0, |last| last + 1)];
        blocks.iter().zip(seeds).for_each(|(&block, &seed)| representatives[block] = seed);
        Self { blocks, representatives }
    }

    /// The block of each state.
    pub fn blocks(&self) -> &[usize] {
        &self.blocks
    }

    /// The states of each block, all in order.
    pub fn classes(&self) -> Vec<Vec<usize>> {
        let mut classes = vec![Vec::new(); self.representatives.len()];
        self.blocks.iter().enumerate().for_each(|(state, &block)| classes[block].push(state));
        classes
    }

    /// A feature for each block, which is 1 on its states.
    pub fn features(&self) -> Result<Features, Error> {
        Ok(Features::aggregated(&self.blocks)?)
    }

    /// The model with a state for each block, which behaves as the state that stands for it.
    pub fn quotient(&self, mdp: &Mdp) -> Result<Draft, Error> {
        crate::require_length(self.blocks.len(), mdp.states())?;
        let (discount, mut rows, mut start) =
            (mdp.largest_discount(), Vec::new(), vec![0.0; self.representatives.len()]);
        for (block, &state) in self.representatives.iter().enumerate() {
            for (action, k) in mdp
                .available(state)
                .flat_map(|action| mdp.outcomes(state, action).iter().map(move |k| (action, k)))
            {
                let goes_on = if k.ends {
                    0.0
                } else if discount > 0.0 {
                    k.discount / discount
                } else {
                    1.0
                };
                let row = |share: f64| {
                    Row::new(
                        block,
                        action,
                        self.blocks[k.next as usize],
                        share * k.probability,
                        k.reward,
                    )
                };
                rows.extend(
                    [row(goes_on), row(1.0 - goes_on).ending(true)]
                        .into_iter()
                        .filter(|row| row.probability > 0.0),
                );
            }
        }
        self.blocks.iter().zip(mdp.start()).for_each(|(&block, chance)| start[block] += chance);
        Ok(Draft { shape: (start.len(), mdp.actions()), ..Draft::new(rows, discount) }
            .starting(start))
    }
}

/// The bisimulation block of each state and of the end, by splitting blocks until none splits.
pub(super) fn refine(model: &Plain) -> Vec<usize> {
    let reward_levels = levels(&model.rewards, &model.reward_sizes);
    let mut blocks = numbered(reward_levels.chunks(model.actions));
    loop {
        let all: Vec<usize> = (0..model.states()).collect();
        let into_blocks = model.merged(&blocks, &all).successors;
        let chances: Vec<f64> = (0..into_blocks.height())
            .flat_map(|pair| into_blocks.row(pair).map(|(_, chance)| chance))
            .collect();
        let mut chance_levels = levels(&chances, &chances).into_iter();
        let mut of_pair = |pair: usize| {
            into_blocks
                .row(pair)
                .map(|(block, _)| block)
                .zip(chance_levels.by_ref())
                .collect::<Vec<_>>()
        };
        let signatures = all.iter().map(|&state| {
            (
                blocks[state],
                (state * model.actions..(state + 1) * model.actions)
                    .map(&mut of_pair)
                    .collect::<Vec<_>>(),
            )
        });
        let finer = numbered(signatures);
        if std::mem::replace(&mut blocks, finer) == blocks {
            return blocks;
        }
    }
}

/// A number for each value, the same for values that a chain of small gaps joins. Rounding to a grid
/// would part two values that straddle one of its lines.
fn levels(values: &[f64], sizes: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_unstable_by(|&i, &j| values[i].total_cmp(&values[j]));
    let mut levels = vec![0; values.len()];
    let are_close =
        |&i: &usize, &j: &usize| values[j] - values[i] <= ROUNDING * sizes[i].max(sizes[j]);
    for (level, close) in order.chunk_by(are_close).enumerate() {
        close.iter().for_each(|&index| levels[index] = level);
    }
    levels
}

/// A number for each key, in the order of first appearance.
fn numbered<K: std::hash::Hash + Eq>(keys: impl Iterator<Item = K>) -> Vec<usize> {
    let mut numbers = HashMap::new();
    let number = |key| {
        let next = numbers.len();
        *numbers.entry(key).or_insert(next)
    };
    keys.map(number).collect()
}

//! A table whose actions are ε-greedy. A run draws from its stream just as the scalar backend does.

use std::hint::select_unpredictable;

use meanpath_markov::Stream;

use super::{Table, largest};
use crate::engine::lanes::LANES;
use crate::engine::simd::vectorized;
use crate::engine::streams::{Streams, uniform};
use crate::learner::pick;

/// Whoever takes the actions in the runs of one case.
#[derive(Clone)]
pub(super) struct Explorers {
    epsilon: f64,
    streams: Streams,
    /// In each run, the pair that is taken next and the draw for its outcome, or else the state before any step.
    pairs: [u32; LANES],
    draws: [u64; LANES],
    states: [u32; LANES],
    has_begun: bool,
}

impl Explorers {
    pub(super) fn new(table: &Table<'_>, epsilon: f64, streams: &[Stream]) -> Self {
        let (streams, states) = Streams::started(table.learner.sampler(), streams);
        Self { epsilon, streams, pairs: [0; LANES], draws: [0; LANES], states, has_begun: false }
    }

    /// Takes each run through a block. A step ends with the choice of the next action, which takes two draws.
    #[inline(always)]
    pub(super) fn update(
        &mut self,
        table: &Table<'_>,
        actions: usize,
        values: &mut [Vec<f64>],
        sizes: &[f64],
    ) {
        let (sampler, runs) = (table.learner.pair_sampler(), values.len());
        let choice = Choice { epsilon: self.epsilon, per_length: actions as f64 / self.epsilon };
        if !std::mem::replace(&mut self.has_begun, true) {
            let numbers = self.draw(table);
            for (lane, values) in values.iter().enumerate() {
                let first = self.states[lane] as usize * actions;
                self.pairs[lane] = (first
                    + choice.among(&values[first..][..actions], uniform(numbers[lane])))
                    as u32;
            }
        }
        for &size in sizes {
            let mut transitions = [0; LANES];
            sampler.step_each(&self.pairs[..runs], &self.draws, &mut transitions, &mut self.states);
            let numbers = self.draw(table);
            for (lane, values) in (0..LANES).zip(&mut *values) {
                let (update, values) =
                    (&table.updates[transitions[lane] as usize], &mut values[..]);
                let (first, number) =
                    (self.states[lane] as usize * actions, uniform(numbers[lane]));
                let (row, goes_on) = (first..first + actions, update.next as usize == first);
                let best = largest(&values[row.clone()]);
                let mut pair = first + choice.among(&values[row.clone()], number);
                let next_value = if table.is_sampled { values[pair] } else { best };
                update.apply(values, table.slopes, size, if goes_on { next_value } else { 0.0 });
                // Only an action that the update itself reads is chosen before it.
                if row.contains(&(update.entry as usize)) && !(table.is_sampled && goes_on) {
                    pair = first + choice.among(&values[row], number);
                }
                self.pairs[lane] = pair as u32;
            }
        }
    }

    /// The draws for the actions. Those for their outcomes are kept.
    #[inline(never)]
    fn draw(&mut self, table: &Table<'_>) -> [u64; LANES] {
        let mut draws = [[0; LANES]; 2];
        vectorized!(table.simd, simd => self.streams.fill(simd, &mut draws));
        self.draws = draws[0];
        draws[1]
    }
}

#[derive(Clone, Copy)]
struct Choice {
    epsilon: f64,
    /// How many actions other than the best would share all of [0, 1).
    per_length: f64,
}

impl Choice {
    /// The action in whose stretch of [0, 1) a number lies. That of the best is longer than the others by 1 − ε.
    #[inline(always)]
    fn among(self, values: &[f64], number: f64) -> usize {
        let (value, mut count, mut best) = (largest(values), 0, 0);
        for (action, &own) in values.iter().enumerate() {
            count += usize::from(own >= value);
            best = select_unpredictable(own >= value, action, best);
        }
        if count != 1 {
            return self.among_ties(values, number);
        }
        let (last, best) = ((values.len() - 1) as f64, best as f64);
        let (lowest, highest) =
            (last + 1.0 - (1.0 - number) * self.per_length, number * self.per_length);
        let action = if highest < best { highest } else { best };
        (if lowest > action { lowest } else { action }).min(last) as u32 as usize
    }

    #[inline(never)]
    fn among_ties(self, values: &[f64], number: f64) -> usize {
        let (value, even) = (largest(values), self.epsilon / values.len() as f64);
        let share =
            (1.0 - self.epsilon) / values.iter().filter(|&&own| own == value).count() as f64;
        let chances = values.iter().map(|&own| if own == value { even + share } else { even });
        pick(chances.enumerate(), number)
    }
}

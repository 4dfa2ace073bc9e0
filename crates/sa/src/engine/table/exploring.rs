//! A table whose actions are ε-greedy. A run draws from its stream just as the scalar backend does.

use std::hint::select_unpredictable;

use meanpath_markov::{Sampler, Stream};

use super::{Table, Update, largest};
use crate::engine::lanes::LANES;
use crate::engine::streams::{Streams, uniform};
use crate::engine::walkers::BLOCK;
use crate::learner::pick;

/// A column of the sampler, with what an update reads of its two transitions. So a step looks up one cache line.
#[repr(align(32))]
pub(super) struct Column {
    threshold: u32,
    constants: [f64; 2],
    /// The next states. At the end of an episode, it is one past the last.
    nexts: [u32; 2],
}

impl Column {
    pub(super) fn all(sampler: &Sampler, updates: &[Update], width: usize) -> Vec<Self> {
        let column = |(threshold, transitions): (u32, [u32; 2])| {
            let sides = transitions.map(|k| updates[k as usize]);
            Self {
                threshold,
                constants: sides.map(|update| update.constant),
                nexts: sides.map(|update| update.next / width as u32),
            }
        };
        sampler.columns().map(column).collect()
    }
}

/// Whoever takes the actions in the runs of one case.
#[derive(Clone)]
pub(super) struct Explorers {
    epsilon: f64,
    streams: Streams,
    /// In each run, the pair that is taken next and the draw for its outcome.
    pairs: [u32; LANES],
    draws: [u64; LANES],
    /// The states, until the first actions are chosen.
    starts: Option<[u32; LANES]>,
}

impl Explorers {
    pub(super) fn new(table: &Table<'_>, epsilon: f64, streams: &[Stream]) -> Self {
        let (streams, starts) = Streams::started(table.learner.sampler(), streams);
        Self { epsilon, streams, pairs: [0; LANES], draws: [0; LANES], starts: Some(starts) }
    }

    /// Takes each run through a block. A step ends with the choice of the next action, which takes two draws.
    #[inline(always)]
    pub(super) fn update(
        &mut self,
        table: &Table<'_>,
        actions: usize,
        values: &mut [f64],
        sizes: &[f64],
    ) {
        let choice = Choice { epsilon: self.epsilon, per_length: actions as f64 / self.epsilon };
        if let Some(starts) = self.starts.take() {
            self.begin(table, choice, starts, values);
        }
        let (mut draws, stride) = ([[[0; LANES]; 2]; BLOCK], table.stride());
        let (runs, sampler) = (values.len() / stride, table.learner.pair_sampler());
        let end = (table.entries / actions) as u32;
        self.streams.draw(table.simd, draws[..sizes.len()].as_flattened_mut());
        for ([for_outcomes, for_actions], &size) in draws.iter().zip(sizes) {
            let (mut nexts, mut constants) = ([0; LANES], [0.0; LANES]);
            // Looking them all up first lets the waits overlap.
            for lane in 0..LANES.min(runs) {
                let (column, rest) = sampler.column_by(self.pairs[lane], self.draws[lane]);
                let column = &table.columns[column as usize];
                let side = usize::from(rest >= column.threshold);
                (nexts[lane], constants[lane]) = (column.nexts[side], column.constants[side]);
            }
            let mut rest = &mut *values;
            for lane in 0..LANES {
                let Some(values) = rest.split_off_mut(..stride) else { break };
                let (entry, goes_on) = (self.pairs[lane], nexts[lane] < end);
                let state =
                    if goes_on { nexts[lane] } else { sampler.step_by(entry, self.draws[lane]).1 };
                let (first, number) = (state as usize * actions, uniform(for_actions[lane]));
                let (row, entry) = (first..first + actions, entry as usize);
                let best = largest(&values[row.clone()]);
                let mut pair = first + choice.among(&values[row.clone()], number);
                let next_value = if table.is_sampled { values[pair] } else { best };
                table.slopes.apply(
                    &mut values[entry],
                    size,
                    constants[lane],
                    if goes_on { next_value } else { 0.0 },
                );
                // Only an action that the update itself reads is chosen before it.
                if row.contains(&entry) && !(table.is_sampled && goes_on) {
                    pair = first + choice.among(&values[row], number);
                }
                self.pairs[lane] = pair as u32;
            }
            self.draws = *for_outcomes;
        }
    }

    /// Chooses the first actions.
    #[inline(never)]
    fn begin(&mut self, table: &Table<'_>, choice: Choice, starts: [u32; LANES], values: &[f64]) {
        let mut draws = [[0; LANES]; 2];
        self.streams.draw(table.simd, &mut draws);
        self.draws = draws[0];
        for (lane, values) in values.chunks_exact(table.stride()).enumerate() {
            let first = starts[lane] as usize * table.width;
            self.pairs[lane] = (first
                + choice.among(&values[first..][..table.width], uniform(draws[1][lane])))
                as u32;
        }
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

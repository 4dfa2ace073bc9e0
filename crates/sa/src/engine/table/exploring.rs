//! A table whose actions are ε-greedy. A run draws from its stream just as the scalar backend does.

use std::hint::select_unpredictable;

use meanpath_markov::{Sampler, Stream};
use rand::Rng;

use super::{Table, Update, largest};
use crate::engine::lanes::LANES;
use crate::engine::streams::{Streams, uniform};
use crate::engine::walkers::BLOCK;
use crate::learner::pick;
use crate::{Decay, ExplorationSchedule, Tally};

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
    runs: usize,
    steps: u64,
    epsilon: Decay,
    time_limit: Option<u64>,
    streams: Streams,
    /// In each run, how the next action is chosen.
    choices: [Choice; LANES],
    /// The pair that is taken next, the draw for its outcome, and the one that chose it.
    pairs: [u32; LANES],
    draws: [u64; LANES],
    choosing_draws: [u64; LANES],
    pub(super) tallies: [Tally; LANES],
    /// The states, until the first actions are chosen.
    starts: Option<[u32; LANES]>,
    /// Room for the draws of a block.
    ahead: Vec<[[u64; LANES]; 2]>,
}

impl Explorers {
    pub(super) fn new(
        table: &Table<'_>,
        schedule: ExplorationSchedule,
        streams: &[Stream],
    ) -> Self {
        let (runs, epsilon) = (streams.len(), schedule.decay());
        let (streams, starts) = Streams::started(table.learner.sampler(), streams);
        Self {
            runs,
            steps: 0,
            epsilon,
            time_limit: table.learner.time_limit(),
            streams,
            choices: [Choice::new(epsilon.at(0, 0), table.width); LANES],
            pairs: [0; LANES],
            draws: [0; LANES],
            choosing_draws: [0; LANES],
            tallies: [Tally::default(); LANES],
            starts: Some(starts),
            ahead: vec![[[0; LANES]; 2]; BLOCK],
        }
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
        if let Some(starts) = self.starts.take() {
            self.begin(table, starts, values);
        }
        let (mut ahead, stride) = (std::mem::take(&mut self.ahead), table.stride());
        let (runs, sampler) = (values.len() / stride, table.learner.pair_sampler());
        let (end, follows_steps) = ((table.entries / actions) as u32, self.epsilon.follows_steps());
        self.streams.draw(table.simd, ahead[..sizes.len()].as_flattened_mut());
        for ([for_outcomes, for_actions], &size) in ahead.iter().zip(sizes) {
            self.steps += 1;
            if follows_steps {
                self.follow_steps(actions);
            }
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
                self.tallies[lane].running += constants[lane];
                let state = if goes_on { nexts[lane] } else { self.restart(table, lane) };
                let (first, number) = (state as usize * actions, uniform(for_actions[lane]));
                let (row, entry, choice) =
                    (first..first + actions, entry as usize, self.choices[lane]);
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
        self.choosing_draws = ahead[sizes.len() - 1][1];
        self.ahead = ahead;
    }

    #[inline(never)]
    fn follow_steps(&mut self, actions: usize) {
        self.choices = [Choice::new(self.epsilon.at(self.steps, 0), actions); LANES];
    }

    /// Ends a run's episode, and returns the state that the last outcome leads to.
    #[inline(never)]
    fn restart(&mut self, table: &Table<'_>, lane: usize) -> u32 {
        self.finish_episode(lane, table.width);
        table.learner.pair_sampler().step_by(self.pairs[lane], self.draws[lane]).1
    }

    fn finish_episode(&mut self, lane: usize, actions: usize) {
        self.tallies[lane].finish(self.steps);
        if let Decay::Geometric { .. } = self.epsilon {
            self.choices[lane] =
                Choice::new(self.epsilon.at(0, self.tallies[lane].episodes), actions);
        }
    }

    /// The steps until the oldest episode reaches the time limit, if there is one.
    pub(super) fn steps_until_cut(&self) -> Option<usize> {
        let limit = self.time_limit?;
        let oldest = self.tallies[..self.runs].iter().map(|tally| tally.steps).min()?;
        Some((oldest + limit - self.steps) as usize)
    }

    /// Begins a new episode in each run that has reached the time limit.
    pub(super) fn cut_off(&mut self, table: &Table<'_>, values: &[f64]) {
        for (lane, values) in values.chunks_exact(table.stride()).enumerate() {
            if self.time_limit != Some(self.steps - self.tallies[lane].steps) {
                continue;
            }
            self.finish_episode(lane, table.width);
            let mut fresh = || self.streams.lend(lane, Stream::next_u64);
            // The action that was chosen for the old episode has used up its draws only if the update read it.
            let [for_start, for_outcome, for_action] = match table.is_sampled {
                true => [fresh(), fresh(), fresh()],
                false => [self.draws[lane], self.choosing_draws[lane], fresh()],
            };
            self.draws[lane] = for_outcome;
            self.choose(
                lane,
                table.learner.sampler().start_by(for_start),
                table.width,
                values,
                for_action,
            );
        }
    }

    /// Chooses the first actions.
    #[inline(never)]
    fn begin(&mut self, table: &Table<'_>, starts: [u32; LANES], values: &[f64]) {
        let mut draws = [[0; LANES]; 2];
        self.streams.draw(table.simd, &mut draws);
        self.draws = draws[0];
        for (lane, values) in values.chunks_exact(table.stride()).enumerate() {
            self.choose(lane, starts[lane], table.width, values, draws[1][lane]);
        }
    }

    fn choose(&mut self, lane: usize, state: u32, actions: usize, values: &[f64], draw: u64) {
        let first = state as usize * actions;
        self.pairs[lane] =
            (first + self.choices[lane].among(&values[first..][..actions], uniform(draw))) as u32;
    }
}

#[derive(Clone, Copy)]
struct Choice {
    epsilon: f64,
    /// How many actions other than the best would share all of [0, 1).
    per_length: f64,
}

impl Choice {
    fn new(epsilon: f64, actions: usize) -> Self {
        let epsilon = epsilon.min(1.0);
        Self { epsilon, per_length: actions as f64 / epsilon }
    }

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

//! The sparse backend's inner case: a table under a fixed policy, whose update is
//! q += α (c + c₁q + c₂ max q′) with c₁ and c₂ the same at every step of an episode.

use std::ops::Range;

use meanpath_markov::{Sampler, Stream};

use super::blocks;
use super::lanes::LANES;
use super::prefetch::prefetch;
use super::walkers::{BLOCK, Walkers};
use crate::rule::Successor;
use crate::{AffineRule, Clock, Learner, Runs, Settings, Simd, Simulator};

pub(super) struct Table<'a> {
    sampler: &'a Sampler,
    simd: Simd,
    cases: Vec<Settings>,
    entries: usize,
    /// How many consecutive entries a state has.
    width: usize,
    /// c₁ and c₂.
    slopes: [f64; 2],
    /// One for each transition.
    updates: Vec<Update>,
}

#[derive(Clone, Copy)]
struct Update {
    constant: f64,
    entry: u32,
    /// The first entry of the next state. At the end of an episode, it is that of some zeros past the table.
    next: u32,
}

impl<'a> Table<'a> {
    /// The simulator, if the learner and the cases are this simple.
    pub(super) fn new(
        learner: &'a Learner,
        rule: &AffineRule,
        cases: &[Settings],
        simd: Simd,
    ) -> Option<Self> {
        let (mdp, entries) = (learner.task().mdp(), learner.features().count());
        let is_maximum = match learner.one_step_successor()? {
            Successor::State => true,
            Successor::Greedy(_) => learner.has_every_action(),
            Successor::Sampled | Successor::Expected => false,
        };
        let is_plain = |case: &Settings| case.clock == Clock::Global && !case.average;
        if !is_maximum
            || learner.exploration().is_some()
            || !learner.features().is_tabular()
            || !cases.iter().all(is_plain)
        {
            return None;
        }
        let (transitions, width) = (0..learner.chain().transition_count(), entries / mdp.states());
        let [_, here, there] = transitions
            .clone()
            .map(|k| rule.one_step_coefficients(k))
            .max_by(|a, b| a[2].abs().total_cmp(&b[2].abs()))?;
        let update = |k: usize| {
            let ([constant, own, onward], entry) =
                (rule.one_step_coefficients(k), learner.row(k) as u32);
            let next =
                if onward == 0.0 { entries as u32 } else { learner.outcome(k).next * width as u32 };
            (own == here && (onward == 0.0 || onward == there)).then_some(Update {
                constant,
                entry,
                next,
            })
        };
        let updates = transitions.map(update).collect::<Option<_>>()?;
        Some(Self {
            sampler: learner.sampler(),
            simd,
            cases: cases.to_vec(),
            entries,
            width,
            slopes: [here, there],
            updates,
        })
    }

    /// Takes one run through a block.
    #[inline(always)]
    fn update(&self, table: &mut [f64], width: usize, updates: &[Update], steps: &[f64]) {
        let [here, there] = self.slopes;
        for (update, step) in updates.iter().zip(steps) {
            let next = &table[update.next as usize..][..width];
            // Two chains of comparisons halve the wait for the maximum.
            let larger = |best: f64, &value: &f64| if best > value { best } else { value };
            let (low, high) = next.split_at(width / 2);
            let best = low
                .iter()
                .copied()
                .reduce(|a, b| larger(a, &b))
                .iter()
                .fold(high[1..].iter().fold(high[0], larger), larger);
            let entry = &mut table[update.entry as usize];
            *entry += step * (update.constant + here * *entry + there * best);
        }
    }
}

impl Simulator for Table<'_> {
    fn weights(&self) -> usize {
        self.entries
    }

    fn cases(&self) -> usize {
        self.cases.len()
    }

    fn group(&self) -> usize {
        LANES
    }

    fn launch(&self, streams: &[Stream]) -> Box<dyn Runs + '_> {
        let tables = self
            .cases
            .iter()
            .map(|case| vec![case.start(self.entries + self.width); streams.len()])
            .collect();
        Box::new(TableRuns {
            simulator: self,
            walkers: Walkers::new(self.sampler, streams, self.simd),
            tables,
        })
    }
}

struct TableRuns<'a> {
    simulator: &'a Table<'a>,
    walkers: Walkers<'a>,
    /// By case and run.
    tables: Vec<Vec<Vec<f64>>>,
}

impl Runs for TableRuns<'_> {
    fn advance(&mut self, steps: Range<u64>) {
        let simulator = self.simulator;
        let (mut sizes, mut updates) =
            ([0.0; BLOCK], [Update { constant: 0.0, entry: 0, next: 0 }; BLOCK]);
        for block in blocks(steps, BLOCK) {
            let sizes = &mut sizes[..(block.end - block.start) as usize];
            self.walkers.advance(sizes.len());
            for (case, tables) in simulator.cases.iter().zip(&mut self.tables) {
                case.step.fill(block.start, sizes);
                for (lane, table) in tables.iter_mut().enumerate().take(LANES) {
                    // Looking all the updates up first lets their cache misses overlap.
                    for (update, transitions) in updates.iter_mut().zip(self.walkers.transitions())
                    {
                        *update = simulator.updates[transitions[lane] as usize];
                        prefetch(&table[update.next as usize]);
                    }
                    // A width that the compiler knows turns the maximum into straight-line code.
                    macro_rules! with_known_width {
                        ($($known:literal)*) => {
                            match simulator.width {
                                $($known => simulator.update(table, $known, &updates, sizes),)*
                                width => simulator.update(table, width, &updates, sizes),
                            }
                        };
                    }
                    with_known_width!(1 2 3 4 5 6 7 8);
                }
            }
        }
    }

    fn read(&self, run: usize, case: usize, weights: &mut [f64]) {
        weights.copy_from_slice(&self.tables[case][run][..weights.len()]);
    }
}

//! The backend for the commonest rules on a table: q += α (c + c₁q + c₂q′) along a trajectory, where c₁ and c₂ are
//! the same at every step of an episode.
//!
//! A step is a few scalar operations that wait on memory, so several runs take turns and their waits overlap.

mod epsilons;
mod exploring;
mod fixed;
mod team;

use std::ops::Range;

use exploring::{Column, Explorers};
use fixed::WALKS;
use meanpath_markov::Stream;

use super::blocks;
use super::lanes::QUAD;
use super::simd::vectorized;
use super::walkers::{BLOCK, Walkers};
use crate::rule::Successor;
use crate::{
    Clock, ExplorationSchedule, Learner, Recursion, Runs, Sampling, Settings, Simd, Simulator,
    Tally,
};

pub(super) struct Table<'a> {
    learner: &'a Learner,
    simd: Simd,
    cases: Vec<Settings>,
    entries: usize,
    /// How many consecutive entries a state has.
    width: usize,
    /// Whether q′ is that of the next action, and not the largest of the next state.
    is_sampled: bool,
    slopes: Slopes,
    /// One for each transition.
    updates: Vec<Update>,
    /// Under exploration, those of the sampler that draws the outcomes of a pair.
    columns: Vec<Column>,
}

/// c₁ and c₂.
#[derive(Clone, Copy)]
struct Slopes {
    here: f64,
    there: f64,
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
    pub(super) fn new(learner: &'a Learner, cases: &[Settings], simd: Simd) -> Option<Self> {
        let (successor, entries) = (learner.one_step_successor()?, learner.features().count());
        let is_covered = match (learner.exploration_schedule(), learner.sampling(), successor) {
            (_, Sampling::Synchronous, _) => false,
            (None, ..) if learner.keeps_tally() => false,
            (None, _, Successor::State) => true,
            (None, _, Successor::Greedy(_))
            | (
                Some(ExplorationSchedule::Epsilon(_)),
                Sampling::Trajectory,
                Successor::Greedy(_) | Successor::Sampled,
            ) => learner.has_every_action(),
            _ => false,
        };
        let is_plain =
            |case: &Settings| case.clock == Clock::Global && !case.average && case.radius.is_none();
        if !(is_covered
            && learner.layout().is_single()
            && learner.features().is_tabular()
            && cases.iter().all(is_plain))
        {
            return None;
        }
        let (rule, width) = (learner.affine().ok()?, entries / learner.task().mdp().states());
        let transitions = 0..learner.chain().transition_count();
        let coefficients = transitions.clone().map(|k| rule.one_step_coefficients(k));
        let [_, here, there] = coefficients.max_by(|a, b| a[2].abs().total_cmp(&b[2].abs()))?;
        let update = |k: usize| {
            let ([constant, own, onward], outcome) =
                (rule.one_step_coefficients(k), learner.outcome(k));
            let next = if outcome.ends { entries as u32 } else { outcome.next * width as u32 };
            // The tallies take the constant for the reward.
            let is_tallied = !learner.keeps_tally() || constant == outcome.reward;
            let is_regular = own == here && (outcome.ends || onward == there) && is_tallied;
            is_regular.then_some(Update { constant, entry: learner.row(k) as u32, next })
        };
        let updates: Vec<Update> = transitions.map(update).collect::<Option<_>>()?;
        let columns = learner.exploration().map(|_| Column::all(learner.pair_sampler(), &updates));
        Some(Self {
            learner,
            simd,
            cases: cases.to_vec(),
            entries,
            width,
            is_sampled: successor == Successor::Sampled,
            slopes: Slopes { here, there },
            updates,
            columns: columns.unwrap_or_default(),
        })
    }

    /// The length of a run's table, with the zeros after it.
    #[inline(always)]
    fn stride(&self) -> usize {
        self.entries + self.width.next_multiple_of(QUAD)
    }
}

impl Slopes {
    #[inline(always)]
    fn apply(self, entry: &mut f64, step: f64, constant: f64, next_value: f64) {
        let error = self.there.mul_add(next_value, self.here.mul_add(*entry, constant));
        *entry = step.mul_add(error, *entry);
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
        WALKS
    }

    fn counts_episodes(&self) -> bool {
        self.learner.counts_episodes()
    }

    fn launch(&self, streams: &[Stream]) -> Box<dyn Runs + '_> {
        let tables = |case: &Settings| case.start(self.stride()).repeat(streams.len());
        let agents = match self.learner.exploration_schedule() {
            Some(schedule) => {
                Agents::Exploring(vec![
                    Explorers::new(self, schedule.decay(), streams);
                    self.cases.len()
                ])
            }
            None => Agents::Fixed(Walkers::new(self.learner, streams, self.simd)),
        };
        let (values, open) =
            (self.cases.iter().map(tables).collect(), (0..self.cases.len()).collect());
        Box::new(TableRuns { table: self, agents, values, open, runs: streams.len() })
    }
}

struct TableRuns<'a> {
    table: &'a Table<'a>,
    agents: Agents<'a>,
    /// For each case, the table of one run after another.
    values: Vec<Vec<f64>>,
    /// The cases that go on.
    open: Vec<usize>,
    runs: usize,
}

enum Agents<'a> {
    /// The cases share these.
    Fixed(Walkers<'a, WALKS>),
    Exploring(Vec<Explorers>),
}

impl Runs for TableRuns<'_> {
    fn advance(&mut self, steps: Range<u64>) {
        let (table, mut sizes) = (self.table, [0.0; BLOCK]);
        for block in blocks(steps, BLOCK) {
            let sizes = &mut sizes[..(block.end - block.start) as usize];
            if let Agents::Fixed(walkers) = &mut self.agents {
                walkers.advance(sizes.len());
            }
            for &case in &self.open {
                table.cases[case].step.fill(block.start, sizes);
                self.agents.go_through(table, case, &mut self.values[case], sizes);
            }
        }
    }

    fn read(&self, run: usize, case: usize, weights: &mut [f64]) {
        weights.copy_from_slice(&self.values[case][run * self.table.stride()..][..weights.len()]);
    }

    fn tally(&self, run: usize, case: usize) -> Tally {
        match &self.agents {
            Agents::Fixed(_) => Tally::default(),
            Agents::Exploring(all) => all[case].tally(run),
        }
    }

    fn keep_only(&mut self, open: &[usize]) {
        self.open = open.iter().map(|lane| lane / self.runs).collect();
        self.open.dedup();
    }
}

impl Agents<'_> {
    /// Takes the runs of a case through a block, in pieces that end where a time limit may cut an episode off.
    fn go_through(
        &mut self,
        table: &Table<'_>,
        case: usize,
        values: &mut [f64],
        mut sizes: &[f64],
    ) {
        while !sizes.is_empty() {
            let until_cut = match self {
                Self::Exploring(all) => all[case].steps_until_cut(table),
                Self::Fixed(_) => None,
            };
            let piece;
            (piece, sizes) = sizes.split_at(sizes.len().min(until_cut.unwrap_or(BLOCK)));
            // A width that the compiler knows turns the maximum into straight-line code.
            macro_rules! with_known_width {
                ($($known:literal)*) => {
                    match table.width {
                        $($known => self.update::<$known>(table, case, values, piece),)*
                        _ => self.update::<0>(table, case, values, piece),
                    }
                };
            }
            with_known_width!(1 2 3 4 5 6 7 8);
            if let (Self::Exploring(all), true) = (&mut *self, until_cut == Some(piece.len())) {
                all[case].cut_off(table, values);
            }
        }
    }

    /// The same for one piece. `WIDTH` is that of the table, or 0 for any.
    #[inline(never)]
    fn update<const WIDTH: usize>(
        &mut self,
        table: &Table<'_>,
        case: usize,
        values: &mut [f64],
        sizes: &[f64],
    ) {
        let width = || if WIDTH > 0 { WIDTH } else { table.width };
        match self {
            Self::Fixed(walkers) => vectorized!(table.simd, _simd => {
                fixed::update(table, width(), walkers.transitions(), values, sizes);
            }),
            Self::Exploring(all) => {
                vectorized!(table.simd, simd => all[case].update(simd, table, width(), values, sizes));
            }
        }
    }
}

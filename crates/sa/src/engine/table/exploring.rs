//! A table whose actions are ε-greedy. A run draws from its stream just as the scalar backend does.

use fearless_simd::Simd;
use meanpath_markov::{Sampler, Stream};

use super::team::Team;
use super::{Table, Update};
use crate::engine::lanes::LANES;
use crate::{Decay, Tally};

/// A column of the sampler, with what an update reads of its two transitions. So a step looks up one cache line.
#[repr(align(32))]
pub(super) struct Column {
    pub(super) threshold: u32,
    pub(super) constants: [f64; 2],
    /// The first entries of the next states. At the end of an episode, it is one past the table.
    pub(super) nexts: [u32; 2],
}

impl Column {
    pub(super) fn all(sampler: &Sampler, updates: &[Update]) -> Vec<Self> {
        let column = |(threshold, transitions): (u32, [u32; 2])| {
            let sides = transitions.map(|k| updates[k as usize]);
            Self {
                threshold,
                constants: sides.map(|update| update.constant),
                nexts: sides.map(|update| update.next),
            }
        };
        sampler.columns().map(column).collect()
    }
}

/// Whoever takes the actions in the runs of one case.
#[derive(Clone)]
pub(super) struct Explorers {
    teams: Vec<Team>,
}

impl Explorers {
    pub(super) fn new(table: &Table<'_>, decay: Decay, streams: &[Stream]) -> Self {
        let team = |(index, streams)| Team::new(table, decay, index * LANES, streams);
        Self { teams: streams.chunks(LANES).enumerate().map(team).collect() }
    }

    /// Takes each run through a block. The parts of a step wait on one another, so the teams take turns at each.
    #[inline(always)]
    pub(super) fn update(
        &mut self,
        simd: impl Simd,
        table: &Table<'_>,
        actions: usize,
        values: &mut [f64],
        sizes: &[f64],
    ) {
        for team in &mut self.teams {
            team.draw_ahead(table, values, sizes.len());
        }
        for (step, &size) in sizes.iter().enumerate() {
            for team in &mut self.teams {
                team.move_on(table, actions);
            }
            for team in &mut self.teams {
                team.look_ahead(simd, actions, values, step);
            }
            for team in &mut self.teams {
                team.learn(table, actions, values, step, size);
            }
        }
    }

    pub(super) fn tally(&self, run: usize) -> Tally {
        self.teams[run / LANES].tallies[run % LANES]
    }

    /// The steps until the oldest episode reaches the time limit, if there is one.
    pub(super) fn steps_until_cut(&self, table: &Table<'_>) -> Option<usize> {
        let limit = table.learner.time_limit()?;
        self.teams.iter().map(|team| (limit - team.oldest_age()) as usize).min()
    }

    /// Begins a new episode in each run that has reached the time limit.
    pub(super) fn cut_off(&mut self, table: &Table<'_>, values: &[f64]) {
        self.teams.iter_mut().for_each(|team| team.cut_off(table, values));
    }
}

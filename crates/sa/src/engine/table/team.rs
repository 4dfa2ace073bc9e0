//! Up to eight ε-greedy runs that take their steps together. A step ends with the choice of the next action, which
//! takes one draw for itself and one for its outcome.

use fearless_simd::Simd;
use meanpath_markov::Stream;
use rand::Rng;

use super::Table;
use super::epsilons::{Choices, Epsilons};
use crate::engine::lanes::LANES;
use crate::engine::streams::Streams;
use crate::engine::walkers::BLOCK;
use crate::{Decay, Tally};

#[derive(Clone)]
pub(super) struct Team {
    runs: usize,
    /// Where each run's table begins. A lane without a run looks at the first one.
    tables: [usize; LANES],
    steps: u64,
    decay: Decay,
    /// Those of the next actions.
    epsilons: Epsilons,
    streams: Streams,
    /// The draws of a block: for the outcomes, and for the actions.
    ahead: Vec<[[u64; LANES]; 2]>,
    /// The states, until the first actions are chosen.
    starts: Option<[u32; LANES]>,
    /// The pair that is taken next, the draw for its outcome, and the one that chose it.
    pairs: [u32; LANES],
    draws: [u64; LANES],
    choosing_draws: [u64; LANES],
    arrivals: Arrivals,
    choices: Choices,
    pub(super) tallies: [Tally; LANES],
}

/// What came of the pairs.
#[derive(Clone, Default)]
struct Arrivals {
    /// Where the values of the next state begin.
    rows: [usize; LANES],
    rewards: [f64; LANES],
    /// A bit for each run whose episode has ended.
    ends: u32,
}

impl Team {
    pub(super) fn new(
        table: &Table<'_>,
        decay: Decay,
        first_run: usize,
        streams: &[Stream],
    ) -> Self {
        let runs = streams.len();
        let tables =
            std::array::from_fn(
                |lane| if lane < runs { (first_run + lane) * table.stride() } else { 0 },
            );
        let (streams, starts) = Streams::started(table.learner.sampler(), streams);
        Self {
            runs,
            tables,
            steps: 0,
            decay,
            epsilons: Epsilons::new(decay.at(0, 0), table.width),
            streams,
            ahead: vec![[[0; LANES]; 2]; BLOCK],
            starts: Some(starts),
            pairs: [0; LANES],
            draws: [0; LANES],
            choosing_draws: [0; LANES],
            arrivals: Arrivals::default(),
            choices: Choices::default(),
            tallies: [Tally::default(); LANES],
        }
    }

    /// Makes the draws of some steps, and before the first of all chooses the first actions.
    pub(super) fn draw_ahead(&mut self, table: &Table<'_>, values: &[f64], steps: usize) {
        if let Some(starts) = self.starts.take() {
            let mut draws = [[0; LANES]; 2];
            self.streams.draw(table.simd, &mut draws);
            self.draws = draws[0];
            (0..self.runs)
                .for_each(|lane| self.choose(table, lane, starts[lane], values, draws[1][lane]));
        }
        self.streams.draw(table.simd, self.ahead[..steps].as_flattened_mut());
        self.choosing_draws = self.ahead[steps - 1][1];
    }

    /// Finds the outcome of each run's pair.
    #[inline(always)]
    pub(super) fn move_on(&mut self, table: &Table<'_>, actions: usize) {
        self.steps += 1;
        if self.decay.follows_steps() {
            self.epsilons = Epsilons::new(self.decay.at(self.steps, 0), actions);
        }
        let (sampler, mut ends) = (table.learner.pair_sampler(), 0);
        for lane in 0..LANES.min(self.runs) {
            let (column, rest) = sampler.column_by(self.pairs[lane], self.draws[lane]);
            let column = &table.columns[column as usize];
            let side = usize::from(rest >= column.threshold);
            let (row, reward) = (column.nexts[side] as usize, column.constants[side]);
            (self.arrivals.rows[lane], self.arrivals.rewards[lane]) =
                (self.tables[lane] + row, reward);
            self.tallies[lane].running += reward;
            ends |= u32::from(row == table.entries) << lane;
        }
        self.arrivals.ends = ends;
        while ends != 0 {
            self.restart(table, ends.trailing_zeros() as usize);
            ends &= ends - 1;
        }
    }

    /// Finds the best value of each next state and, unless that ties, the action that is taken there.
    #[inline(always)]
    pub(super) fn look_ahead(
        &mut self,
        simd: impl Simd,
        actions: usize,
        values: &[f64],
        step: usize,
    ) {
        let [for_outcomes, for_actions] = &self.ahead[step];
        self.choices =
            self.epsilons.choose_all(simd, values, &self.arrivals.rows, actions, for_actions);
        self.draws = *for_outcomes;
    }

    /// Updates the entry of each run's pair, and settles the next pair.
    #[inline(always)]
    pub(super) fn learn(
        &mut self,
        table: &Table<'_>,
        actions: usize,
        values: &mut [f64],
        step: usize,
        size: f64,
    ) {
        let (slopes, is_sampled, draws) = (table.slopes, table.is_sampled, &self.ahead[step][1]);
        let Arrivals { rows, rewards, ends } = &self.arrivals;
        for lane in 0..LANES.min(self.runs) {
            let (entry, first) = (self.tables[lane] + self.pairs[lane] as usize, rows[lane]);
            let (row, goes_on) = (first..first + actions, ends >> lane & 1 == 0);
            let choose =
                |values: &[f64]| self.epsilons.choose(lane, &values[row.clone()], draws[lane]);
            let mut action =
                usize::try_from(self.choices.actions[lane]).unwrap_or_else(|_| choose(values));
            let next_value =
                if is_sampled { values[first + action] } else { self.choices.best[lane] };
            slopes.apply(
                &mut values[entry],
                size,
                rewards[lane],
                if goes_on { next_value } else { 0.0 },
            );
            // Only an action that the update itself reads is chosen before it.
            if row.contains(&entry) && !(is_sampled && goes_on) {
                action = choose(values);
            }
            self.pairs[lane] = (first - self.tables[lane] + action) as u32;
        }
    }

    /// Ends a run's episode, and takes it to the state that its last outcome leads to.
    #[inline(never)]
    fn restart(&mut self, table: &Table<'_>, lane: usize) {
        self.finish_episode(lane, table.width);
        let (_, state) = table.learner.pair_sampler().step_by(self.pairs[lane], self.draws[lane]);
        self.arrivals.rows[lane] = self.tables[lane] + state as usize * table.width;
    }

    fn finish_episode(&mut self, lane: usize, actions: usize) {
        self.tallies[lane].finish(self.steps);
        if let Decay::Geometric { .. } = self.decay {
            self.epsilons.set(lane, self.decay.at(0, self.tallies[lane].episodes), actions);
        }
    }

    /// The steps of the longest episode under way.
    pub(super) fn oldest_age(&self) -> u64 {
        self.tallies[..self.runs].iter().map(|tally| self.steps - tally.steps).max().unwrap_or(0)
    }

    pub(super) fn cut_off(&mut self, table: &Table<'_>, values: &[f64]) {
        for lane in 0..self.runs {
            if table.learner.time_limit() != Some(self.steps - self.tallies[lane].steps) {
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
                table,
                lane,
                table.learner.sampler().start_by(for_start),
                values,
                for_action,
            );
        }
    }

    fn choose(&mut self, table: &Table<'_>, lane: usize, state: u32, values: &[f64], draw: u64) {
        let first = state as usize * table.width;
        let row = &values[self.tables[lane] + first..][..table.width];
        self.pairs[lane] = (first + self.epsilons.choose(lane, row, draw)) as u32;
    }
}

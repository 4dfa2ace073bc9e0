//! What each lane has earned, and when its episodes end.

use super::acting::{Mask, lanes_of};
use crate::engine::columns::{Column, GROUP, ZEROS};
use crate::engine::simd::vectorized;
use crate::{Simd, Tally};

pub(super) struct Episodes {
    simd: Simd,
    lanes: usize,
    /// The rewards of the episodes under way, which the tallies lack.
    running: Column,
    tallies: [Tally; GROUP],
    time_limit: Option<u64>,
    /// No episode is cut off before this count of steps.
    next_cut: u64,
}

impl Episodes {
    pub(super) fn new(lanes: usize, time_limit: Option<u64>, simd: Simd) -> Self {
        let (tallies, next_cut) = ([Tally::default(); GROUP], time_limit.unwrap_or(u64::MAX));
        Self { simd, lanes, running: ZEROS, tallies, time_limit, next_cut }
    }

    /// Counts the last of so many steps, with which some episodes end. Returns the lanes that the time limit cuts off.
    pub(super) fn count(&mut self, steps: u64, rewards: &Column, ends: Mask) -> Mask {
        vectorized!(self.simd, _simd => self.running = self.running.with(rewards, |sum, reward| sum + reward));
        self.finish(ends, steps);
        let Some(limit) = self.time_limit.filter(|_| steps == self.next_cut) else { return 0 };
        let is_due = |lane: &usize| self.tallies[*lane].steps + limit == steps;
        let cut = (0..self.lanes).filter(is_due).fold(0, |cut, lane| cut | 1 << lane);
        self.finish(cut, steps);
        let oldest = self.tallies[..self.lanes].iter().map(|tally| tally.steps).min();
        self.next_cut = oldest.unwrap_or(steps) + limit;
        cut
    }

    fn finish(&mut self, lanes: Mask, steps: u64) {
        for lane in lanes_of(lanes) {
            self.tallies[lane].running = std::mem::take(&mut self.running.0[lane]);
            self.tallies[lane].finish(steps);
        }
    }

    pub(super) fn tally(&self, lane: usize) -> Tally {
        Tally { running: self.running.0[lane], ..self.tallies[lane] }
    }
}

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use meanpath_markov::{Stream, streams};
use rayon::prelude::*;

use super::recording::{Recording, Stop};
use crate::error::require;
use crate::{Error, Probes, Record, Scorer, Simulator, Summary};

/// How many checkpoints there are by default, and how many points the grid of an area has.
const POINTS: usize = 100;

/// A scalar error, as a function of the main weights.
pub type Gauge<'a> = &'a (dyn Fn(&[f64]) -> f64 + Sync);

/// Many independent runs. Run k draws from a stream fixed by the seed and k alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ensemble {
    runs: usize,
    /// The steps of each run, or its episodes.
    length: u64,
    counts_episodes: bool,
    seed: u64,
    checkpoints: Vec<u64>,
    keep_weights: bool,
}

/// `count` steps from 0 to `steps`, spaced evenly on a logarithmic axis where whole numbers allow.
pub fn spaced_checkpoints(steps: u64, count: usize) -> Vec<u64> {
    let count = (count as u64).min(steps.saturating_add(1));
    let mut checkpoints = vec![if count > 1 { 0 } else { steps }];
    for left in (1..count).rev() {
        let last = checkpoints[checkpoints.len() - 1];
        let ratio = libm::pow(steps as f64 / last.max(1) as f64, 1.0 / left as f64);
        let next = if left == 1 { steps } else { (last as f64 * ratio).round() as u64 };
        checkpoints.push(next.clamp(last + 1, steps + 1 - left));
    }
    checkpoints
}

impl Ensemble {
    /// An ensemble with seed 0 and 100 checkpoints.
    pub fn new(runs: usize, steps: u64) -> Result<Self, Error> {
        Self::of_length(runs, steps, false)
    }

    /// The same, for runs that each take so many episodes. The checkpoints then count episodes too.
    pub fn of_episodes(runs: usize, episodes: u64) -> Result<Self, Error> {
        Self::of_length(runs, episodes, true)
    }

    fn of_length(runs: usize, length: u64, counts_episodes: bool) -> Result<Self, Error> {
        require(runs > 0, "the number of runs", "at least 1", runs as f64)?;
        let name = if counts_episodes { "the number of episodes" } else { "the number of steps" };
        require((1..=1 << 53).contains(&length), name, "from 1 to 2^53", length as f64)?;
        let checkpoints = Vec::new();
        Ok(Self { runs, length, counts_episodes, seed: 0, checkpoints, keep_weights: false }
            .with_points(POINTS))
    }

    /// The same, with so many checkpoints: episodes evenly spaced, or steps [on a logarithmic axis](spaced_checkpoints).
    pub fn with_points(self, count: usize) -> Self {
        let gaps = (count as u64).saturating_sub(1).min(self.length);
        let evenly =
            |index: u64| (u128::from(index) * u128::from(self.length) / u128::from(gaps)) as u64;
        let checkpoints = match self.counts_episodes && gaps > 0 {
            true => (0..=gaps).map(evenly).collect(),
            false => spaced_checkpoints(self.length, count),
        };
        Self { checkpoints, ..self }
    }

    /// The same with another seed.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The same, with the curves measured after these numbers of steps, or of episodes.
    pub fn with_checkpoints(self, mut checkpoints: Vec<u64>) -> Result<Self, Error> {
        checkpoints.sort_unstable();
        checkpoints.dedup();
        let last = *checkpoints
            .last()
            .ok_or(Error::Incompatible("a curve needs at least one checkpoint"))?;
        require(last <= self.length, "a checkpoint", "at most the length of a run", last as f64)?;
        Ok(Self { checkpoints, ..self })
    }

    /// The same, keeping every run's weights at the checkpoints or not.
    pub fn keeping_weights(self, keep_weights: bool) -> Self {
        Self { keep_weights, ..self }
    }

    /// The number of runs.
    pub fn runs(&self) -> usize {
        self.runs
    }

    /// The length of each run, in steps or in episodes.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// The number of steps of each run, unless they count episodes.
    pub fn steps(&self) -> Option<u64> {
        (!self.counts_episodes).then_some(self.length)
    }

    /// The number of episodes of each run, if they count those.
    pub fn episodes(&self) -> Option<u64> {
        self.counts_episodes.then_some(self.length)
    }

    pub(super) fn keeps_weights(&self) -> bool {
        self.keep_weights
    }

    /// The seed.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The checkpoints, rising.
    pub fn checkpoints(&self) -> &[u64] {
        &self.checkpoints
    }

    /// About how many bytes the record of one case takes, with so many errors and scores.
    pub fn record_bytes(&self, weights: usize, curves: usize) -> f64 {
        let each_checkpoint = curves + if self.keep_weights { weights } else { 0 };
        let numbers =
            self.checkpoints.len() as f64 * each_checkpoint as f64 + (weights + curves + 30) as f64;
        8.0 * self.runs as f64 * numbers
    }

    /// Simulates all runs on all cores, and sums up each case with the same gauges. There are none if it
    /// counts episodes and the simulator [does not](Simulator::counts_episodes).
    pub fn run(&self, simulator: &dyn Simulator, gauges: &[Gauge<'_>]) -> Vec<Summary> {
        self.run_scored(simulator, gauges, None)
    }

    /// The same, with the scores of an agent.
    pub fn run_scored(
        &self,
        simulator: &dyn Simulator,
        gauges: &[Gauge<'_>],
        scorer: Option<&Scorer<'_>>,
    ) -> Vec<Summary> {
        let probes = Probes { gauges: &vec![gauges.to_vec(); simulator.cases()], scorer };
        let runs = Vec::from_iter(0..self.runs);
        let records =
            self.record(simulator, probes, &runs, &|_| ControlFlow::Continue(()), &|_, _| {});
        records.into_iter().flatten().map(Record::summarize).collect()
    }

    /// Simulates the runs with these numbers on all cores.
    ///
    /// `progress` hears how many more updates, or episodes, are done. If it breaks, there is no result. `finished` sees
    /// the records of each chunk of runs as soon as it is done, with the time that it took.
    pub fn record(
        &self,
        simulator: &dyn Simulator,
        probes: Probes<'_>,
        runs: &[usize],
        progress: &(dyn Fn(u64) -> ControlFlow<()> + Sync),
        finished: &(dyn Fn(&[Record], Duration) + Sync),
    ) -> Option<Vec<Record>> {
        if self.counts_episodes && !simulator.counts_episodes() {
            return None;
        }
        let (group, stops) = (even_group(simulator.group().max(1), runs.len()), self.stops());
        // Finding a chunk's first stream costs as much as 30,000 updates, and the next ones almost nothing.
        let chunk = (runs.len() / 64).clamp(1, 1024).next_multiple_of(group);
        let joined = |parts: Vec<Vec<Record>>| {
            let mut records = vec![Record::default(); simulator.cases()];
            for part in parts {
                records.iter_mut().zip(part).for_each(|(record, part)| record.merge(part));
            }
            records
        };
        let record_chunk = |runs: &[usize]| {
            let (began, streams) = (Instant::now(), self.streams(runs));
            let groups = runs.chunks(group).zip(streams.chunks(group)).map(|(runs, streams)| {
                Recording::new(self, simulator, probes, &stops, runs, streams).complete(progress)
            });
            let records = joined(groups.collect::<Option<_>>()?);
            finished(&records, began.elapsed());
            Some(records)
        };
        runs.par_chunks(chunk).with_max_len(1).map(record_chunk).collect::<Option<_>>().map(joined)
    }

    fn streams(&self, runs: &[usize]) -> Vec<Stream> {
        let consecutive = runs.chunk_by(|run, next| run + 1 == *next);
        consecutive.flat_map(|runs| streams(self.seed, runs[0]).take(runs.len())).collect()
    }

    /// Where the runs are measured. The area has a grid of its own, so that it does not depend on
    /// the checkpoints: the errors in between are interpolated linearly.
    fn stops(&self) -> Vec<Stop> {
        let grid = spaced_checkpoints(self.length, POINTS);
        let mut stops: Vec<u64> = grid.iter().chain(&self.checkpoints).copied().collect();
        stops.sort_unstable();
        stops.dedup();
        let steps_around = |i: usize| {
            let before = if i > 0 { (grid[i] - grid[i - 1] + 1) as f64 } else { 0.0 };
            f64::midpoint(before, grid.get(i + 1).map_or(0.0, |next| (next - grid[i] - 1) as f64))
        };
        let stop = |count: u64| Stop {
            count,
            is_checkpoint: self.checkpoints.binary_search(&count).is_ok(),
            area_share: grid.binary_search(&count).map_or(0.0, steps_around) / self.length as f64,
        };
        stops.into_iter().map(stop).collect()
    }
}

/// A size of group that gives each thread as many, unless that would leave over half of each empty.
fn even_group(most: usize, runs: usize) -> usize {
    let groups = runs.div_ceil(most).max(1).next_multiple_of(rayon::current_num_threads());
    runs.div_ceil(groups).max(most.div_ceil(2))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn checkpoints_rise_to_the_last_step(steps in 1..100_000_u64, count in 1..300_usize) {
            let checkpoints = spaced_checkpoints(steps, count);
            prop_assert_eq!(checkpoints.len(), count.min(steps as usize + 1));
            prop_assert!(checkpoints.is_sorted_by(|a, b| a < b));
            prop_assert_eq!(checkpoints.last(), Some(&steps));
        }

        #[test]
        fn the_area_of_a_straight_line_is_exact(steps in 1..100_000_u64) {
            let stops = Ensemble::new(1, steps).unwrap().stops();
            let area: f64 = stops.iter().map(|stop| stop.area_share * (2.0 + stop.count as f64)).sum();
            prop_assert!((area / (2.5 + steps as f64 / 2.0) - 1.0).abs() < 1e-12);
        }
    }
}

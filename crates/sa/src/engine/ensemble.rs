use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use meanpath_linalg::vector;
use meanpath_markov::{Stream, streams};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::blocks;
use crate::error::require;
use crate::{Error, Simulator, Summary};

/// Beyond this, the square of a weight is near the end of the floating-point range.
const OVERFLOW: f64 = 1e150;

/// A scalar error, as a function of the main weights.
pub type Gauge<'a> = &'a (dyn Fn(&[f64]) -> f64 + Sync);

/// Many independent runs. Run k draws from a stream fixed by the seed and k alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ensemble {
    runs: usize,
    steps: u64,
    seed: u64,
    checkpoints: Vec<u64>,
    keep_weights: bool,
}

/// What some runs of one case left behind. Records join in any order to the same result, so
/// threads and the workers of a cluster share one merge.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub(super) runs: Vec<RunRecord>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct RunRecord {
    pub(super) number: usize,
    /// Checkpoint by checkpoint, each gauge's error; ∞ once the run has overflowed.
    pub(super) errors: Vec<f64>,
    /// Each gauge's mean over all steps.
    pub(super) areas: Vec<f64>,
    /// The last weights; none if the run overflowed.
    pub(super) last: Option<Vec<f64>>,
    /// The last entries of x before the main weights.
    pub(super) others: Vec<f64>,
    /// The weights at each checkpoint, if they are kept.
    pub(super) kept: Vec<f64>,
}

impl Record {
    /// Adds the runs of another record.
    pub fn merge(&mut self, other: Self) {
        self.runs.extend(other.runs);
    }

    /// The numbers of its runs.
    pub fn runs(&self) -> impl ExactSizeIterator<Item = usize> {
        self.runs.iter().map(|run| run.number)
    }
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
        require(runs > 0, "the number of runs", "at least 1", runs as f64)?;
        require(
            (1..=1 << 53).contains(&steps),
            "the number of steps",
            "from 1 to 2^53",
            steps as f64,
        )?;
        Ok(Self {
            runs,
            steps,
            seed: 0,
            checkpoints: spaced_checkpoints(steps, 100),
            keep_weights: false,
        })
    }

    /// The same with another seed.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The same, with the curves measured after these numbers of steps.
    pub fn with_checkpoints(self, mut checkpoints: Vec<u64>) -> Result<Self, Error> {
        checkpoints.sort_unstable();
        checkpoints.dedup();
        let last = *checkpoints
            .last()
            .ok_or(Error::Incompatible("a curve needs at least one checkpoint"))?;
        require(last <= self.steps, "a checkpoint", "at most the number of steps", last as f64)?;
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

    /// The number of steps of each run.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The seed.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The checkpoints, rising.
    pub fn checkpoints(&self) -> &[u64] {
        &self.checkpoints
    }

    /// About how many bytes the record of one case takes.
    pub fn record_bytes(&self, weights: usize, gauges: usize) -> f64 {
        let each_checkpoint = gauges + if self.keep_weights { weights } else { 0 };
        let numbers =
            self.checkpoints.len() as f64 * each_checkpoint as f64 + (weights + gauges + 20) as f64;
        8.0 * self.runs as f64 * numbers
    }

    /// Simulates all runs on all cores, and sums up each case with the same gauges.
    pub fn run(&self, simulator: &dyn Simulator, gauges: &[Gauge<'_>]) -> Vec<Summary> {
        let (runs, gauges): (Vec<_>, _) =
            ((0..self.runs).collect(), vec![gauges.to_vec(); simulator.cases()]);
        let records =
            self.record(simulator, &gauges, &runs, &|_| ControlFlow::Continue(()), &|_, _| {});
        records.into_iter().flatten().map(Record::summarize).collect()
    }

    /// Simulates the runs with these numbers on all cores, with a list of gauges for each case.
    ///
    /// `progress` hears how many more updates are done. If it breaks, there is no result. `finished` sees
    /// the records of each chunk of runs as soon as it is done, with the time that it took.
    pub fn record(
        &self,
        simulator: &dyn Simulator,
        gauges: &[Vec<Gauge<'_>>],
        runs: &[usize],
        progress: &(dyn Fn(u64) -> ControlFlow<()> + Sync),
        finished: &(dyn Fn(&[Record], Duration) + Sync),
    ) -> Option<Vec<Record>> {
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
                self.record_group(simulator, gauges, &stops, runs, streams, progress)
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
        let grid = spaced_checkpoints(self.steps, 100);
        let mut stops: Vec<u64> = grid.iter().chain(&self.checkpoints).copied().collect();
        stops.sort_unstable();
        stops.dedup();
        let steps_around = |i: usize| {
            let before = if i > 0 { (grid[i] - grid[i - 1] + 1) as f64 } else { 0.0 };
            f64::midpoint(before, grid.get(i + 1).map_or(0.0, |next| (next - grid[i] - 1) as f64))
        };
        let stop = |step: u64| Stop {
            step,
            is_checkpoint: self.checkpoints.binary_search(&step).is_ok(),
            area_share: grid.binary_search(&step).map_or(0.0, steps_around) / self.steps as f64,
        };
        stops.into_iter().map(stop).collect()
    }

    fn record_group(
        &self,
        simulator: &dyn Simulator,
        gauges: &[Vec<Gauge<'_>>],
        stops: &[Stop],
        numbers: &[usize],
        streams: &[Stream],
        progress: &dyn Fn(u64) -> ControlFlow<()>,
    ) -> Option<Vec<Record>> {
        let gauges = |case: usize| gauges.get(case).map_or(&[][..], Vec::as_slice);
        let blank = |case: usize, number: usize| RunRecord {
            number,
            errors: Vec::with_capacity(gauges(case).len() * self.checkpoints.len()),
            areas: vec![0.0; gauges(case).len()],
            last: Some(vec![0.0; simulator.weights()]),
            others: vec![0.0; simulator.others()],
            kept: Vec::new(),
        };
        let blanks =
            |case| Record { runs: numbers.iter().map(|&number| blank(case, number)).collect() };
        let mut records: Vec<Record> = (0..simulator.cases()).map(blanks).collect();
        let (mut runs, mut done) = (simulator.launch(streams), 0);
        for stop in stops {
            for block in blocks(done..stop.step, 1 << 14) {
                progress((block.end - block.start) * (numbers.len() * records.len()) as u64)
                    .continue_value()?;
                runs.advance(block);
            }
            done = stop.step;
            for (case, record) in records.iter_mut().enumerate() {
                for (run, record) in record.runs.iter_mut().enumerate() {
                    record.last.iter_mut().for_each(|weights| runs.read(run, case, weights));
                    record.measure(
                        stop,
                        gauges(case),
                        self.keep_weights.then_some(simulator.weights()),
                    );
                }
            }
        }
        for (case, record) in records.iter_mut().enumerate() {
            for (run, record) in record.runs.iter_mut().enumerate() {
                runs.read_others(run, case, &mut record.others);
            }
        }
        Some(records)
    }
}

/// A size of group that gives each thread as many, unless that would leave over half of each empty.
fn even_group(most: usize, runs: usize) -> usize {
    let groups = runs.div_ceil(most).max(1).next_multiple_of(rayon::current_num_threads());
    runs.div_ceil(groups).max(most.div_ceil(2))
}

struct Stop {
    step: u64,
    is_checkpoint: bool,
    /// The share of all steps that this measurement stands for.
    area_share: f64,
}

impl RunRecord {
    /// Takes the measurements of one stop, and keeps that many weights if asked to.
    fn measure(&mut self, stop: &Stop, gauges: &[Gauge<'_>], keep: Option<usize>) {
        self.last.take_if(|weights| {
            !(0.0..OVERFLOW * OVERFLOW).contains(&vector::dot(weights, weights))
        });
        for (gauge, area) in gauges.iter().zip(&mut self.areas) {
            let error = self
                .last
                .as_deref()
                .map(gauge)
                .filter(|error| !error.is_nan())
                .unwrap_or(f64::INFINITY);
            *area += if stop.area_share > 0.0 { stop.area_share * error } else { 0.0 };
            self.errors.extend(stop.is_checkpoint.then_some(error));
        }
        if let Some(count) = keep.filter(|_| stop.is_checkpoint) {
            self.kept.extend(self.last.clone().unwrap_or_else(|| vec![f64::NAN; count]));
        }
    }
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
            let area: f64 = stops.iter().map(|stop| stop.area_share * (2.0 + stop.step as f64)).sum();
            prop_assert!((area / (2.5 + steps as f64 / 2.0) - 1.0).abs() < 1e-12);
        }
    }
}

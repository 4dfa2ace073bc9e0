//! Taking a group of runs from stop to stop, and writing down what is measured there.

use std::borrow::Cow;
use std::ops::ControlFlow;

use meanpath_linalg::vector;
use meanpath_markov::Stream;
use serde::{Deserialize, Serialize};

use super::blocks;
use super::scores::{NO_SCORE, Scoring, Snapshot};
use crate::{Ensemble, Gauge, Runs, Score, Scorer, Simulator, Tally};

/// Beyond this, the square of a weight is near the end of the floating-point range.
const OVERFLOW: f64 = 1e150;
/// The caller hears from the runs at least once in so many steps.
const BETWEEN_REPORTS: usize = 1 << 14;
/// A run that counts episodes is given up if its own policy makes one last longer than this.
pub const LONGEST_EPISODE: u64 = meanpath_markov::MAX_TIME_LIMIT;

/// What some runs of one case left behind. Records join in any order to the same result, so
/// threads and the workers of a cluster share one merge.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub(super) runs: Vec<RunRecord>,
    /// Those that each run has.
    pub(super) scores: Vec<Score>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct RunRecord {
    pub(super) number: usize,
    /// Checkpoint by checkpoint, each gauge's error; ∞ once the run has overflowed.
    pub(super) errors: Vec<f64>,
    /// Each gauge's mean over the whole run.
    pub(super) areas: Vec<f64>,
    /// The same two for the scores.
    pub(super) scores: Vec<f64>,
    pub(super) score_areas: Vec<f64>,
    /// The last weights; none if the run overflowed.
    pub(super) last: Option<Vec<f64>>,
    /// The last entries of x before the main weights.
    pub(super) others: Vec<f64>,
    /// The weights at each checkpoint, if they are kept.
    pub(super) kept: Vec<f64>,
    /// The steps that it took, and whether it was given up within an episode.
    pub(super) steps: u64,
    pub(super) is_stuck: bool,
}

impl Record {
    /// Adds the runs of another record.
    pub fn merge(&mut self, other: Self) {
        self.runs.extend(other.runs);
        if self.scores.is_empty() {
            self.scores = other.scores;
        }
    }

    /// One score of all its runs at all the checkpoints.
    pub fn all(&self, score: Score) -> Vec<f64> {
        let entries =
            self.runs.iter().flat_map(|run| run.scores.iter().zip(self.scores.iter().cycle()));
        entries.filter(|(_, own)| **own == score).map(|(&value, _)| value).collect()
    }

    /// The numbers of its runs.
    pub fn runs(&self) -> impl ExactSizeIterator<Item = usize> {
        self.runs.iter().map(|run| run.number)
    }
}

/// What is measured along the runs.
#[derive(Clone, Copy)]
pub struct Probes<'a> {
    /// The errors of each case.
    pub gauges: &'a [Vec<Gauge<'a>>],
    /// The scores of all of them, if they are agents.
    pub scorer: Option<&'a Scorer<'a>>,
}

/// Where the runs are measured.
pub(super) struct Stop {
    /// The count of steps, or of episodes.
    pub(super) count: u64,
    pub(super) is_checkpoint: bool,
    /// The share of the whole run that this measurement stands for.
    pub(super) area_share: f64,
}

/// A group of runs of every case. A *lane* is one run of one case, and they go case by case.
pub(super) struct Recording<'a> {
    ensemble: &'a Ensemble,
    probes: Probes<'a>,
    stops: &'a [Stop],
    runs: Box<dyn Runs + 'a>,
    /// The number of runs of each case, and of the main weights.
    each: usize,
    weights: usize,
    lanes: Vec<Lane>,
    scoring: Option<Scoring<'a>>,
}

struct Lane {
    record: RunRecord,
    /// The number of stops behind it, and what it had earned at the last.
    stops: usize,
    tally: Tally,
}

type Progress<'a> = &'a dyn Fn(u64) -> ControlFlow<()>;

impl<'a> Recording<'a> {
    /// Starts the runs with these numbers, each on its stream.
    pub(super) fn new(
        ensemble: &'a Ensemble,
        simulator: &'a dyn Simulator,
        probes: Probes<'a>,
        stops: &'a [Stop],
        numbers: &[usize],
        streams: &[Stream],
    ) -> Self {
        let mut lanes = Vec::new();
        for case in 0..simulator.cases() {
            let gauges = probes.gauges.get(case).map_or(0, Vec::len);
            for &number in numbers {
                let record = RunRecord {
                    number,
                    errors: Vec::with_capacity(gauges * ensemble.checkpoints().len()),
                    areas: vec![0.0; gauges],
                    last: Some(vec![0.0; simulator.weights()]),
                    others: vec![0.0; simulator.others()],
                    ..RunRecord::default()
                };
                lanes.push(Lane { record, stops: 0, tally: Tally::default() });
            }
        }
        let scoring = probes.scorer.map(|scorer| Scoring::new(scorer, lanes.len()));
        let (runs, each, weights) = (simulator.launch(streams), numbers.len(), simulator.weights());
        Self { ensemble, probes, stops, runs, each, weights, lanes, scoring }
    }

    /// The record of each case; none if `progress` breaks.
    pub(super) fn complete(mut self, progress: Progress<'_>) -> Option<Vec<Record>> {
        match self.ensemble.episodes() {
            Some(_) => self.go_by_episodes(progress),
            None => self.go_by_steps(progress),
        }
        .continue_value()?;
        let scores = self.probes.scorer.map_or(&[][..], Scorer::scores);
        for (lane, own) in
            self.lanes.iter_mut().zip(self.scoring.map(Scoring::finish).unwrap_or_default())
        {
            lane.record.scores = own;
            lane.record.score_areas = lane.score_areas(scores, self.ensemble.checkpoints());
        }
        let record = |lanes: &mut [Lane]| Record {
            runs: lanes.iter_mut().map(|lane| std::mem::take(&mut lane.record)).collect(),
            scores: scores.to_vec(),
        };
        Some(self.lanes.chunks_mut(self.each).map(record).collect())
    }

    fn go_by_steps(&mut self, progress: Progress<'_>) -> ControlFlow<()> {
        let mut steps = 0;
        for stop in self.stops {
            for block in blocks(steps..stop.count, BETWEEN_REPORTS) {
                progress((block.end - block.start) * self.lanes.len() as u64)?;
                self.runs.advance(block);
            }
            steps = stop.count;
            (0..self.lanes.len()).for_each(|lane| self.measure(lane, steps));
        }
        ControlFlow::Continue(())
    }

    /// The lanes take their steps together, and each is measured as soon as it has finished an episode that is a stop.
    /// An episode takes at least a step, which bounds how far all may go at once.
    fn go_by_episodes(&mut self, progress: Progress<'_>) -> ControlFlow<()> {
        let may_get_stuck = self.probes.scorer.is_some_and(Scorer::may_get_stuck);
        let mut open: Vec<usize> = (0..self.lanes.len()).collect();
        let (mut steps, mut reported_at, mut unreported) = (0, 0, 0);
        while !open.is_empty() {
            let mut stride = BETWEEN_REPORTS as u64;
            for &lane in &open {
                let (run, case) = (lane % self.each, lane / self.each);
                let tally = self.runs.tally(run, case);
                let last_chance =
                    if may_get_stuck { tally.steps + LONGEST_EPISODE } else { u64::MAX };
                self.lanes[lane].record.is_stuck = steps == last_chance;
                while let Some(stop) = self.stops.get(self.lanes[lane].stops) {
                    let Lane { record, stops, .. } = &self.lanes[lane];
                    if tally.episodes < stop.count && !record.is_stuck && record.last.is_some() {
                        stride = stride.min(stop.count - tally.episodes).min(last_chance - steps);
                        break;
                    }
                    unreported +=
                        stop.count - stops.checked_sub(1).map_or(0, |last| self.stops[last].count);
                    self.measure(lane, steps);
                }
            }
            let (lanes, count) = (&self.lanes, open.len());
            open.retain(|&lane| lanes[lane].stops < self.stops.len());
            if open.len() < count {
                self.runs.keep_only(&open);
            }
            if steps >= reported_at + BETWEEN_REPORTS as u64 || open.is_empty() {
                progress(std::mem::take(&mut unreported))?;
                reported_at = steps;
            }
            self.runs.advance(steps..steps + stride);
            steps += stride;
        }
        ControlFlow::Continue(())
    }

    /// Takes the measurements of a lane's next stop.
    fn measure(&mut self, lane: usize, steps: u64) {
        let (run, case) = (lane % self.each, lane / self.each);
        let Lane { record, stops, tally } = &mut self.lanes[lane];
        let stop = &self.stops[*stops];
        *stops += 1;
        record.steps = steps;
        record.last.iter_mut().for_each(|weights| self.runs.read(run, case, weights));
        let gauges = self.probes.gauges.get(case).map_or(&[][..], Vec::as_slice);
        record.measure(stop, gauges, self.ensemble.keeps_weights().then_some(self.weights));

        let scoring = self.scoring.as_mut().filter(|_| stop.is_checkpoint);
        if scoring.is_some() || *stops == self.stops.len() {
            self.runs.read_others(run, case, &mut record.others);
            *tally = self.runs.tally(run, case);
        }
        let Some(scoring) = scoring else { return };
        let Some(last) = &record.last else { return scoring.add(lane, None) };
        let acting =
            self.runs.last_if_averaged(run, case).map(|main| [&record.others[..], &main].concat());
        let reported = match record.others.is_empty() {
            true => Cow::Borrowed(last),
            false => Cow::Owned([&record.others[..], last].concat()),
        };
        let (tally, is_stuck) = (*tally, record.is_stuck);
        scoring.add(
            lane,
            Some(&Snapshot {
                steps,
                tally,
                is_stuck,
                reported: &reported,
                acting: acting.as_deref(),
            }),
        );
    }
}

impl Lane {
    /// Each score's mean over the whole run. Between the checkpoints, a value is interpolated linearly.
    fn score_areas(&self, scores: &[Score], checkpoints: &[u64]) -> Vec<f64> {
        let (record, tally) = (&self.record, self.tally);
        let interpolated = |index: usize| {
            let values: Vec<f64> =
                record.scores[index..].iter().step_by(scores.len()).copied().collect();
            let span = (checkpoints[checkpoints.len() - 1] - checkpoints[0]) as f64;
            let part = |(values, ends): (&[f64], &[u64])| {
                f64::midpoint(values[0], values[1]) * (ends[1] - ends[0]) as f64
            };
            if span > 0.0 {
                values.windows(2).zip(checkpoints.windows(2)).map(part).sum::<f64>() / span
            } else {
                values[0]
            }
        };
        let area = |(index, score): (usize, &Score)| match score {
            _ if record.last.is_none() => NO_SCORE,
            Score::Return if tally.episodes == 0 || record.is_stuck => NO_SCORE,
            Score::Return => tally.earned / tally.episodes as f64,
            Score::Reward => tally.total() / record.steps as f64,
            Score::GreedyValue | Score::BehaviorValue | Score::PolicyValue => interpolated(index),
        };
        scores.iter().enumerate().map(area).collect()
    }
}

impl RunRecord {
    /// Takes the errors of one stop, and keeps that many weights if asked to.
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

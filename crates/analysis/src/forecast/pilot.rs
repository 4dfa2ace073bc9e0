//! A few short runs of the recursion itself, for what the mean ODE cannot foresee: large first steps,
//! the way into a closed class, a policy that keeps changing. They have a seed of their own.

use std::sync::{Arc, OnceLock};

use meanpath_linalg::{Matrix, dense, vector};
use meanpath_markov::Classes;
use meanpath_sa::{Decay, Learner, Schedule, Settings, spaced_checkpoints};

use super::outlook::{LONGEST, SETTLED};
use crate::memo::Memo;
use crate::process::{Noise, Process, Runner, Track};
use crate::request::Budget;
use crate::{Error, Request};

/// A step is large while one update changes the error by more than this share, and unstable past the second.
pub(super) const LARGE_STEP: f64 = 0.2;
pub(super) const UNSTABLE_STEP: f64 = 1.0;
/// The steps of the shortest pilot, of one for a large constant step, and of the longest for falling steps.
const LEAST_STEPS: f64 = 16.0;
const CONSTANT_STEPS: f64 = 2000.0;
const FALLING_STEPS: f64 = 20_000.0;
/// Where the visits decide the steps or follow the weights, so many steps for each weight.
const STEPS_PER_WEIGHT: f64 = 200.0;
/// A pilot has as many runs as the little work allows, within these bounds. Past the most work it is cut short.
const RUNS: [f64; 2] = [7.0, 31.0];
const LITTLE_WORK: f64 = 3e7;
const MOST_WORK: f64 = 1e9;
/// The noise is sampled in so many batches of so many steps.
const BATCHES: usize = 64;
const BATCH: usize = 64;
/// Up to this many weights, covariances are kept whole. Past it, only their diagonals.
pub(super) const LARGEST_COVARIANCE: usize = 64;

pub(crate) struct Pilot<'a> {
    /// None for a bare mean field.
    pub(crate) runner: Option<&'a dyn Runner>,
    /// The same for samples at the limit, when exploration has stopped changing.
    pub(crate) late_runner: Option<&'a dyn Runner>,
    /// The recursion, if it is a learner.
    pub(crate) learner: Option<&'a Learner>,
    /// The work of one step.
    pub(crate) work: f64,
    /// The closed classes of the sampled chain; none for a bare mean field or synchronous sampling.
    pub(crate) chain: Option<&'a Classes>,
    pub(crate) known: &'a Samples,
}

/// What the cases of a sweep share, by the weights at which it was sampled.
#[derive(Default)]
pub(crate) struct Samples {
    steepness: Memo<Vec<f64>, f64>,
    noise: Memo<Vec<f64>, Arc<NoiseSample>>,
    offsets: Memo<(Vec<f64>, Settings, u64), Option<Vec<f64>>>,
    mixing_time: OnceLock<f64>,
}

/// The increments at fixed weights.
pub(super) struct NoiseSample {
    /// The variance of each entry in one step.
    pub(super) one_step: Vec<f64>,
    /// The same in the long run, by batch means.
    pub(super) long_run: Vec<f64>,
    /// That with its covariances, if the weights are few.
    pub(super) covariance: Option<Matrix>,
}

/// The runs of a pilot.
pub(super) struct Flight {
    /// Some steps, from 0, each with the median of the gauge.
    pub(super) medians: Vec<(f64, f64)>,
    /// The run that ends at the median.
    pub(super) median_run: Track,
    /// About the share of the error by which one update changes it, at a step of 1.
    pub(super) steepness: f64,
}

impl Flight {
    pub(super) fn steps(&self) -> f64 {
        self.medians[self.medians.len() - 1].0
    }

    /// The logarithm of the growth of the gauge for each step, over the last three quarters of the steps.
    pub(super) fn trend(&self) -> f64 {
        let (steps, last) = self.medians[self.medians.len() - 1];
        let (before, earlier) =
            self.medians[self.medians.partition_point(|point| point.0 <= steps / 4.0) - 1];
        (last / earlier).ln() / (steps - before)
    }

    /// The steps until the gauge stays below a tenth of the first, if it goes on as the power of n that it has fallen by.
    pub(super) fn steps_to_settle(&self) -> f64 {
        let (settled, (steps, last)) =
            (SETTLED * self.medians[0].1, self.medians[self.medians.len() - 1]);
        match self.medians.iter().rposition(|point| point.1 > settled) {
            None => 0.0,
            Some(above) if above + 1 < self.medians.len() => self.medians[above + 1].0,
            Some(_) => {
                let power = -self.trend() * 0.75 * steps / 4_f64.ln();
                Some(steps * (last / settled).powf(power.recip()))
                    .filter(|&count| power > 0.0 && count < LONGEST)
                    .unwrap_or(f64::INFINITY)
            }
        }
    }
}

impl Pilot<'_> {
    /// The mean number of steps before a closed class catches a run.
    pub(super) fn entry_time(&self) -> f64 {
        self.chain.map_or(0.0, |chain| chain.entry_time)
    }

    /// The steps in which the slowest closed class forgets where it was, as far as that is known.
    pub(super) fn mixing_time(&self) -> f64 {
        let closed = self.chain.iter().flat_map(|chain| &chain.closed);
        let longest = || closed.filter_map(|class| class.relaxation_time()).fold(1.0, f64::max);
        *self.known.mixing_time.get_or_init(longest)
    }

    /// The steps in which the chain forgets its start.
    pub(super) fn forgetting_time(&self) -> f64 {
        self.entry_time() + self.mixing_time() - 1.0
    }

    /// Runs for as long as the mean ODE would mislead, and no longer than `most_steps`.
    pub(super) fn fly(
        &self,
        process: &Process<'_>,
        gauge: &dyn Fn(&[f64]) -> f64,
        most_steps: f64,
        request: &Request<'_>,
    ) -> Result<Flight, Error> {
        let (start, budget) = (&process.start.weights, request.budget());
        let Some(runner) = self.runner else {
            let median_run = Track::at(start, process.steps.main_part(start));
            return Ok(Flight {
                medians: vec![(0.0, gauge(&median_run.reported))],
                median_run,
                steepness: 0.0,
            });
        };
        let steepness = self.steepness(runner, process, budget)?;
        let wanted = self.steps_wanted(process, steepness).min(most_steps);
        let steps = wanted.min(MOST_WORK / RUNS[0] / self.work).max(1.0);
        let runs = (LITTLE_WORK / (steps * self.work)).clamp(RUNS[0], RUNS[1]);
        budget.afford(runs * steps * self.work)?;

        let stops = spaced_checkpoints(steps as u64, 40);
        let mut tracks =
            runner.tracks(request.settings, start, runs as usize | 1, &stops, gauge, budget)?;
        let median_at = |(index, &stop): (usize, &u64)| {
            (stop as f64, vector::median(tracks.iter().map(|track| track.errors[index])))
        };
        let medians = stops.iter().enumerate().map(median_at).collect();
        tracks.sort_by(|a, b| a.errors[stops.len() - 1].total_cmp(&b.errors[stops.len() - 1]));
        Ok(Flight { medians, median_run: tracks.swap_remove(tracks.len() / 2), steepness })
    }

    fn steps_wanted(&self, process: &Process<'_>, steepness: f64) -> f64 {
        let steps = &process.steps;
        let longest = if steps.are_constant() { CONSTANT_STEPS } else { FALLING_STEPS };
        let mut wanted = LEAST_STEPS;
        while wanted < longest && steps.largest_at(wanted) * steepness > LARGE_STEP {
            wanted *= 1.5;
        }
        // A constant step may also tame or ruin a field by adding up small effects.
        if steps.are_constant() && process.ode.growth.is_some() {
            wanted = CONSTANT_STEPS;
        }
        if steps.count_locally() || matches!(process.noise, Noise::Exploring { .. }) {
            wanted = wanted.max(STEPS_PER_WEIGHT * steps.dimension() as f64);
        }
        if let Noise::Exploring { decay: Some(schedule), .. } = process.noise {
            wanted = wanted.max(self.steps_of_decay(schedule.decay()));
        }
        wanted.max((8.0 * self.forgetting_time()).min(FALLING_STEPS)).ceil()
    }

    /// About for how long exploration keeps changing. The episodes are taken to be those of the uniform policy.
    fn steps_of_decay(&self, decay: Decay) -> f64 {
        let episode =
            || self.learner.and_then(|own| own.episode_length(own.task().behavior()).ok());
        match decay {
            Decay::Constant(_) => 0.0,
            Decay::Linear { steps, .. } => steps as f64,
            Decay::Geometric { from, to, factor } => {
                (to / from).log(factor) * episode().unwrap_or(1.0)
            }
            Decay::Power(_) => f64::INFINITY,
        }
    }

    /// The mean slope of H along its own direction, near the first weights.
    fn steepness(
        &self,
        runner: &dyn Runner,
        process: &Process<'_>,
        budget: Budget<'_>,
    ) -> Result<f64, Error> {
        const SAMPLES: usize = 256;
        let start = &process.start.weights;
        let size = vector::norm(start)
            + process.ode.rests.first().map_or(0.0, |rest| vector::norm(&rest.point));
        let nudge = 1e-3 * if size > 0.0 { size } else { 1.0 };
        // At the start itself the increment may be zero, and have no direction.
        let beside: Vec<f64> =
            (0..start.len()).map(|j| start[j] + nudge * (j as f64 + 1.0).sin()).collect();
        self.known.steepness.get(beside.clone(), || {
            budget.afford(SAMPLES as f64 * (self.work + 10.0 * start.len() as f64))?;
            let mut sum = 0.0;
            runner.sample_increments(&beside, SAMPLES, &mut |increment| {
                let here = increment(&beside);
                let there =
                    increment(&vector::plus_scaled(&beside, nudge, &vector::normalized(&here)));
                sum += vector::distance(&here, &there) / nudge;
            });
            Ok(if sum.is_finite() { sum / SAMPLES as f64 } else { f64::MAX })
        })
    }

    /// How far the main weights are from x on average, in runs from x with `count` steps of one size.
    /// None if that is lost in their scatter, or too much work.
    pub(super) fn mean_offset(
        &self,
        x: &[f64],
        step: f64,
        count: u64,
        request: &Request<'_>,
    ) -> Result<Option<Vec<f64>>, Error> {
        const STANDARD_ERRORS: f64 = 3.0;
        let (runs, budget) = (RUNS[0], request.budget());
        let work = runs * count as f64 * self.work;
        let Some(runner) = self.late_runner.filter(|_| work <= MOST_WORK / 10.0) else {
            return Ok(None);
        };
        let step = Schedule::constant(step)?;
        let settings = Settings { step, average: true, initial: None, ..request.settings.clone() };
        self.known.offsets.get((x.to_vec(), settings.clone(), count), || {
            budget.afford(work)?;
            let tracks = runner.tracks(&settings, x, runs as usize, &[count], &|_| 0.0, budget)?;
            let mut mean = vec![0.0; tracks[0].reported.len()];
            for track in &tracks {
                vector::add_scaled(&mut mean, runs.recip(), &track.reported);
            }
            let squares =
                tracks.iter().map(|track| vector::distance(&track.reported, &mean).powi(2));
            let standard_error = (squares.sum::<f64>() / (runs * (runs - 1.0))).sqrt();
            let offset = vector::difference(&mean, &x[x.len() - mean.len()..]);
            let rounding = f64::EPSILON.sqrt() * vector::norm(x);
            Ok((vector::norm(&offset) > STANDARD_ERRORS * standard_error + rounding)
                .then_some(offset))
        })
    }

    /// None for a bare mean field.
    pub(super) fn noise_at(
        &self,
        x: &[f64],
        budget: Budget<'_>,
    ) -> Result<Option<Arc<NoiseSample>>, Error> {
        let Some(runner) = self.late_runner else { return Ok(None) };
        let sample = self.known.noise.get(x.to_vec(), || {
            let batches = (MOST_WORK / (self.work + 5.0 * x.len() as f64) / BATCH as f64)
                .clamp(4.0, BATCHES as f64) as usize;
            budget.afford((batches * BATCH) as f64 * (self.work + 5.0 * x.len() as f64))?;
            let mut squares = vec![0.0; x.len()];
            let mut sums = vec![vec![0.0; x.len()]; batches];
            let mut count = 0;
            runner.sample_increments(x, batches * BATCH, &mut |increment| {
                let h = increment(x);
                vector::add_scaled(&mut squares, 1.0, &vector::entrywise_product(&h, &h));
                vector::add_scaled(&mut sums[count / BATCH], 1.0, &h);
                count += 1;
            });
            Ok(Arc::new(NoiseSample::of(&squares, &sums)))
        });
        sample.map(Some)
    }
}

impl NoiseSample {
    fn of(squares: &[f64], batch_sums: &[Vec<f64>]) -> Self {
        let (dimension, batches) = (squares.len(), batch_sums.len() as f64);
        let mut mean_sum = vec![0.0; dimension];
        for sum in batch_sums {
            vector::add_scaled(&mut mean_sum, batches.recip(), sum);
        }
        let share = ((batches - 1.0) * BATCH as f64).recip();
        let mut long_run = vec![0.0; dimension];
        let mut covariance =
            (dimension <= LARGEST_COVARIANCE).then(|| Matrix::zeros(dimension, dimension));
        for deviation in batch_sums.iter().map(|sum| vector::difference(sum, &mean_sum)) {
            vector::add_scaled(
                &mut long_run,
                share,
                &vector::entrywise_product(&deviation, &deviation),
            );
            if let Some(covariance) = &mut covariance {
                dense::add_outer(covariance, share, &deviation, &deviation);
            }
        }
        Self {
            one_step: vector::scaled((batches * BATCH as f64).recip(), squares),
            long_run,
            covariance,
        }
    }
}

//! The objects of Liu, Chen and Zhang's stability proof, computed along a real run.
//!
//! The proof cuts time into segments of length about T, divides each by the size r\[n\] of its first
//! iterate, and shows that what remains follows the scaled field h_r\[n\] ever more closely.

use std::ops::Range;

use meanpath_linalg::vector;
use meanpath_markov::Stream;
use meanpath_ode::{Adaptive, FnField, Scaled, Stop, VectorField, gap_to_infinity};
use meanpath_sa::{Clock, Recursion, Run, Settings};

use crate::process::Steps;
use crate::{Diagnostics, Error, RateOfChange, Segment};

/// A run, step by step.
struct Trajectory {
    iterates: Vec<Vec<f64>>,
    /// t(n) = α(0) + … + α(n − 1), for each iterate.
    times: Vec<f64>,
    /// What the noise of each step does at one fixed point.
    observations: Vec<Observation>,
}

/// The functions of the noise y whose averages the proof needs to settle.
struct Observation {
    /// H(x, y).
    increment: Vec<f64>,
    /// L(y), the largest slope of H(·, y) along an axis.
    lipschitz: f64,
    /// L_b(y), the same for H(·, y) − H_∞(·, y).
    remainder_lipschitz: f64,
}

/// Runs a recursion with the mean field `field` for `steps` steps, in segments of time `horizon`.
/// It keeps every iterate, so the memory follows the steps.
pub fn diagnose<R: Recursion>(
    recursion: &R,
    field: &dyn VectorField,
    settings: &Settings,
    steps: usize,
    horizon: f64,
    stream: Stream,
) -> Result<Diagnostics, Error> {
    let (dimension, layout) = (recursion.dimension(), recursion.layout());
    let steps_of_blocks = Steps::new(&layout, settings, settings.clock)?;
    let has_one_schedule = settings.clock == Clock::Global
        && steps_of_blocks.blocks().iter().all(|block| block.schedule == settings.step);
    if !has_one_schedule || field.dimension() != dimension {
        return Err(Error::unsupported(
            "the proof needs one schedule for all weights, and their mean field",
        ));
    }
    let gains = steps_of_blocks.each(|block| block.factor);
    let field = FnField::new(dimension, |x: &[f64], h: &mut [f64]| {
        h.copy_from_slice(&vector::entrywise_product(&gains, &field.at(x)));
    });

    let probe = vector::unit(dimension, layout.main().start);
    let mut run = Run::new(recursion, settings, stream)?;
    let mut path =
        Trajectory { iterates: vec![run.x().to_vec()], times: vec![0.0], observations: Vec::new() };
    for step in 0..steps {
        run.step();
        if !(0.0..1e150).contains(&vector::norm(run.x())) {
            break;
        }
        path.iterates.push(run.x().to_vec());
        path.times.push(path.times[step] + settings.step.at(step as u64));
        path.observations.push(Observation::of(recursion, run.noise(), &probe, &gains));
    }

    let (starts, means) = (path.segment_starts(horizon), path.means(field.at(&probe)));
    let (mut segments, mut rates_of_change) = (Vec::new(), Vec::new());
    for ends in starts.windows(2) {
        segments.push(path.segment(&field, ends[0]..ends[1])?);
        if ends[0] > 0 {
            rates_of_change.push(path.rate_of_change(ends[0], horizon, &means));
        }
    }
    Ok(Diagnostics {
        horizon,
        segments,
        rates_of_change,
        gaps_to_infinity: gaps_to_infinity(&field),
    })
}

impl Trajectory {
    /// The steps at which the segments begin: T\[n+1\] = t(m(T\[n\] + T) + 1).
    fn segment_starts(&self, horizon: f64) -> Vec<usize> {
        let mut starts = vec![0];
        loop {
            let last = starts[starts.len() - 1];
            let next = self.times.partition_point(|&time| time <= self.times[last] + horizon);
            if next >= self.times.len() || next <= last {
                return starts;
            }
            starts.push(next);
        }
    }

    /// The scaled iterates x̂ of one segment, against the solution z of the scaled field.
    fn segment(&self, field: &dyn VectorField, steps: Range<usize>) -> Result<Segment, Error> {
        const SHOWN: usize = 40;
        let radius = vector::norm(&self.iterates[steps.start]).max(1.0);
        let scaled = |step: usize| vector::scaled(radius.recip(), &self.iterates[step]);
        let elapsed = |step: usize| self.times[step] - self.times[steps.start];
        let integrator =
            Adaptive { relative_tolerance: 1e-7, max_steps: 1000, ..Adaptive::default() };
        let scaled_field = Scaled { field, scale: radius };
        let z = integrator.solve(&scaled_field, &scaled(steps.start), elapsed(steps.end))?;
        if z.stop != Stop::Finished {
            return Err(Error::unsupported(
                "the scaled field is too stiff to follow over a segment",
            ));
        }
        let gap = |step: usize| vector::distance(&scaled(step), &z.at(elapsed(step)));
        let norms = |step: usize| {
            (self.times[step], vector::norm(&scaled(step)), vector::norm(&z.at(elapsed(step))))
        };
        let shown = steps.clone().step_by(steps.len().div_ceil(SHOWN)).chain([steps.end]);
        Ok(Segment {
            first_step: steps.start as u64,
            radius,
            error: vector::max((steps.start..=steps.end).map(gap)),
            norms: shown.map(norms).collect(),
        })
    }

    /// The exact mean of the increment, beside the run's own means of the two constants.
    fn means(&self, increment: Vec<f64>) -> Observation {
        let mean = |part: fn(&Observation) -> f64| {
            self.observations.iter().map(part).sum::<f64>() / self.observations.len() as f64
        };
        Observation {
            increment,
            lipschitz: mean(|seen| seen.lipschitz),
            remainder_lipschitz: mean(|seen| seen.remainder_lipschitz),
        }
    }

    /// The largest |Σ α(i)(g(Yᵢ₊₁) − E g)| over consecutive steps within half a horizon of this one.
    fn rate_of_change(&self, step: usize, horizon: f64, means: &Observation) -> RateOfChange {
        let step_at =
            |time: f64| self.times.partition_point(|&other| other <= time).saturating_sub(1);
        let window =
            step_at(self.times[step] - horizon / 2.0)..step_at(self.times[step] + horizon / 2.0);
        let largest_sum = |g: &dyn Fn(&Observation) -> f64| {
            let (mut sum, mut low, mut high) = (0.0, 0.0_f64, 0.0_f64);
            for i in window.clone() {
                sum += (self.times[i + 1] - self.times[i]) * (g(&self.observations[i]) - g(means));
                (low, high) = (low.min(sum), high.max(sum));
            }
            high - low
        };
        let of_entry = |j: usize| largest_sum(&|seen| seen.increment[j]);
        RateOfChange {
            step: step as u64,
            increment: vector::max((0..means.increment.len()).map(of_entry)),
            lipschitz: largest_sum(&|seen| seen.lipschitz),
            remainder_lipschitz: largest_sum(&|seen| seen.remainder_lipschitz),
        }
    }
}

impl Observation {
    fn of<R: Recursion>(recursion: &R, y: &R::Noise, probe: &[f64], gains: &[f64]) -> Self {
        // A power of two scales without rounding.
        const FAR: f64 = (1_u64 << 60) as f64;
        const ROUNDING: f64 = 1e-12;
        let at = |x: &[f64]| recursion.increment_at(x, y);
        let at_zero = at(&vec![0.0; probe.len()]);
        let (mut lipschitz, mut remainder_lipschitz) = (0.0_f64, 0.0_f64);
        for axis in 0..probe.len() {
            let x = vector::unit(probe.len(), axis);
            let change = vector::difference(&at(&x), &at_zero);
            let at_infinity = vector::scaled(FAR.recip(), &at(&vector::scaled(FAR, &x)));
            let remainder = vector::distance(&change, &at_infinity);
            lipschitz = lipschitz.max(vector::norm(&change));
            if remainder > ROUNDING * (vector::norm(&change) + vector::norm(&at_zero)) {
                remainder_lipschitz = remainder_lipschitz.max(remainder);
            }
        }
        Self {
            increment: vector::entrywise_product(gains, &at(probe)),
            lipschitz,
            remainder_lipschitz,
        }
    }
}

/// Scales c from 1 to 10⁶, each with the largest |h_c − h_∞| on the axes.
fn gaps_to_infinity(field: &dyn VectorField) -> Vec<(f64, f64)> {
    let mut axes = Vec::new();
    for axis in 0..field.dimension() {
        let unit = vector::unit(field.dimension(), axis);
        axes.extend([vector::scaled(-1.0, &unit), unit]);
    }
    let scales = (0..=12).map(|half_decades| 10_f64.powf(f64::from(half_decades) / 2.0));
    scales.map(|c| (c, gap_to_infinity(field, c, &axes))).collect()
}

//! Short samples of the very recursion that the simulator runs. Whatever rests on them is evidence.

use meanpath_linalg::vector;
use meanpath_markov::{Stream, stream, streams};
use meanpath_sa::{Recursion, Run, Settings};

use crate::Error;
use crate::request::Budget;

/// Apart from the seeds that people choose, so that a forecast is not tested on its own runs.
pub(crate) const SEED: u64 = 0x6d65_616e_7061_7468;

/// The weights at which a run has overflowed, as the ensemble counts it.
const OVERFLOW: f64 = 1e150;

/// What a short run did.
pub(crate) struct Track {
    /// The gauge of the reported weights at each stop; ∞ once the run has overflowed.
    pub(crate) errors: Vec<f64>,
    /// Whether it was ever seen to be huge, and not just to be no number.
    pub(crate) has_grown: bool,
    /// All its last weights.
    pub(crate) weights: Vec<f64>,
    pub(crate) reported: Vec<f64>,
    /// On a local clock, the updates of each weight.
    pub(crate) visits: Vec<f64>,
}

impl Track {
    /// A run before its first step.
    pub(crate) fn at(weights: &[f64], reported: &[f64]) -> Self {
        let (weights, reported) = (weights.to_vec(), reported.to_vec());
        Self { errors: Vec::new(), has_grown: false, weights, reported, visits: Vec::new() }
    }

    pub(crate) fn has_overflowed(&self) -> bool {
        self.errors.last() == Some(&f64::INFINITY)
    }
}

type Gauge<'a> = &'a dyn Fn(&[f64]) -> f64;
type Increment<'a> = &'a dyn Fn(&[f64]) -> Vec<f64>;

/// A [`Recursion`], whatever the type of its noise.
pub(crate) trait Runner: Send + Sync {
    /// Runs from these weights, measured after these rising numbers of steps.
    fn tracks(
        &self,
        settings: &Settings,
        from: &[f64],
        runs: usize,
        stops: &[u64],
        gauge: Gauge<'_>,
        budget: Budget<'_>,
    ) -> Result<Vec<Track>, Error>;

    /// Draws `count` successive noises y with the weights held at `x`, and shows each H(·, y).
    fn sample_increments(&self, x: &[f64], count: usize, visit: &mut dyn FnMut(Increment<'_>));

    /// All the weights of the run on an ensemble's stream, after these rising numbers of steps.
    fn path(
        &self,
        settings: &Settings,
        stream: Stream,
        stops: &[u64],
    ) -> Result<Vec<(u64, Vec<f64>)>, Error>;
}

/// A recursion of whose x only the last entries are seen. What it carries before them is left to it.
pub(super) struct Shown<'a, R> {
    pub(super) recursion: &'a R,
    pub(super) dimension: usize,
}

impl<R> Shown<'_, R> {
    fn seen<'x, T>(&self, whole: &'x [T]) -> &'x [T] {
        &whole[whole.len().saturating_sub(self.dimension)..]
    }
}

impl<R: Recursion> Runner for Shown<'_, R> {
    fn tracks(
        &self,
        settings: &Settings,
        from: &[f64],
        runs: usize,
        stops: &[u64],
        gauge: Gauge<'_>,
        budget: Budget<'_>,
    ) -> Result<Vec<Track>, Error> {
        let layout = self.recursion.layout();
        let first = Some(layout.start(settings)).filter(|first| self.seen(first) == from);
        let first = first.unwrap_or_else(|| layout.around(from));
        let mut tracks = Vec::new();
        for stream in streams(SEED, 0).take(runs) {
            let mut run = Run::new(self.recursion, settings, stream)?.moved_to(&first)?;
            let mut errors = vec![f64::INFINITY; stops.len()];
            let mut has_grown = false;
            for (error, &stop) in errors.iter_mut().zip(stops) {
                budget.go_on()?;
                run.step_until(stop);
                let size = vector::norm(run.x());
                has_grown |= size >= OVERFLOW;
                if !(0.0..OVERFLOW).contains(&size) {
                    break;
                }
                *error = gauge(&run.reported());
            }
            let visits = self.seen(run.visits()).iter().map(|&count| count as f64).collect();
            tracks.push(Track {
                errors,
                has_grown,
                weights: self.seen(run.x()).to_vec(),
                reported: run.reported(),
                visits,
            });
        }
        Ok(tracks)
    }

    fn sample_increments(&self, x: &[f64], count: usize, visit: &mut dyn FnMut(Increment<'_>)) {
        let mut stream = stream(SEED, 0);
        let mut y = self.recursion.start(&mut stream);
        let mut whole = self.recursion.layout().around(x);
        let hidden = whole.len() - x.len();
        // Traces start at zero, and the first states may be transient.
        let burn_in = count / 8;
        for step in 0..burn_in + count {
            self.recursion.advance(&mut y, &whole, &mut stream);
            if step >= burn_in {
                visit(&|point| {
                    self.recursion
                        .increment_at(&[&whole[..hidden], point].concat(), &y)
                        .split_off(hidden)
                });
            }
            if hidden > 0 {
                let change = self.recursion.increment_at(&whole, &y);
                vector::add_scaled(&mut whole[..hidden], 1.0, &change);
            }
        }
    }

    fn path(
        &self,
        settings: &Settings,
        stream: Stream,
        stops: &[u64],
    ) -> Result<Vec<(u64, Vec<f64>)>, Error> {
        let mut run = Run::new(self.recursion, settings, stream)?;
        let mut path = Vec::new();
        for &stop in stops {
            run.step_until(stop);
            path.push((stop, self.seen(run.x()).to_vec()));
        }
        Ok(path)
    }
}

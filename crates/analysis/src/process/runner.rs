//! Short samples of the very recursion that the simulator runs. Whatever rests on them is evidence.

use meanpath_linalg::vector;
use meanpath_markov::{Stream, stream, streams};
use meanpath_sa::{Recursion, Run, Settings};

use crate::Error;
use crate::request::Budget;

/// Apart from the seeds that people choose, so that a forecast is not tested on its own runs.
const SEED: u64 = 0x6d65_616e_7061_7468;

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
pub(crate) trait Runner: Sync {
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

impl<R: Recursion> Runner for R {
    fn tracks(
        &self,
        settings: &Settings,
        from: &[f64],
        runs: usize,
        stops: &[u64],
        gauge: Gauge<'_>,
        budget: Budget<'_>,
    ) -> Result<Vec<Track>, Error> {
        let mut tracks = Vec::new();
        for stream in streams(SEED, 0).take(runs) {
            let mut run = Run::new(self, settings, stream)?.moved_to(from)?;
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
            let visits = run.visits().iter().map(|&count| count as f64).collect();
            tracks.push(Track {
                errors,
                has_grown,
                weights: run.x().to_vec(),
                reported: run.reported(),
                visits,
            });
        }
        Ok(tracks)
    }

    fn sample_increments(&self, x: &[f64], count: usize, visit: &mut dyn FnMut(Increment<'_>)) {
        let mut stream = stream(SEED, 0);
        let mut y = self.start(&mut stream);
        // Traces start at zero, and the first states may be transient.
        let burn_in = count / 8;
        for step in 0..burn_in + count {
            self.advance(&mut y, x, &mut stream);
            if step >= burn_in {
                visit(&|point| self.increment_at(point, &y));
            }
        }
    }

    fn path(
        &self,
        settings: &Settings,
        stream: Stream,
        stops: &[u64],
    ) -> Result<Vec<(u64, Vec<f64>)>, Error> {
        let mut run = Run::new(self, settings, stream)?;
        let mut path = Vec::new();
        for &stop in stops {
            run.step_until(stop);
            path.push((stop, run.x().to_vec()));
        }
        Ok(path)
    }
}

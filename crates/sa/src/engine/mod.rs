//! The ensemble engine. A [`Simulator`] owns the loops, and an [`Ensemble`] spreads it over the
//! cores and measures it.

mod backend;
mod batched;
mod columns;
mod dense;
mod ensemble;
mod general;
mod lanes;
mod plain;
mod prefetch;
mod recording;
mod scores;
mod simd;
mod streams;
mod summary;
mod table;
mod walkers;

use std::ops::Range;

pub use backend::Backend;
pub use dense::LeastSquares;
pub use ensemble::{Ensemble, Gauge, spaced_checkpoints};
use meanpath_markov::Stream;
pub use plain::Plain;
pub use recording::{LONGEST_EPISODE, Probes, Record};
pub use scores::{Score, Scorer};
pub use simd::Simd;
pub use summary::{Curves, ScoreCurves, Summary};

use crate::Tally;

/// A recursion, compiled for one or more cases that see the same samples.
pub trait Simulator: Sync {
    /// The number of main weights.
    fn weights(&self) -> usize;

    /// The number of entries of x before those.
    fn others(&self) -> usize {
        0
    }

    /// The number of cases.
    fn cases(&self) -> usize;

    /// The most runs that [`launch`](Self::launch) takes at once.
    fn group(&self) -> usize;

    /// Starts a run of every case on each stream.
    fn launch(&self, streams: &[Stream]) -> Box<dyn Runs + '_>;

    /// Whether its runs have episodes, each of which ends, and [count](Runs::tally) them.
    fn counts_episodes(&self) -> bool {
        false
    }
}

/// A group of runs under way.
pub trait Runs {
    /// Takes these steps, which follow the last ones.
    fn advance(&mut self, steps: Range<u64>);

    /// Writes the reported weights of one run of one case.
    fn read(&self, run: usize, case: usize, weights: &mut [f64]);

    /// Writes its entries of x before the main weights, if there are any.
    fn read_others(&self, _run: usize, _case: usize, _others: &mut [f64]) {}

    /// Its main weights themselves, if it may act on them and reports their average.
    fn last_if_averaged(&self, _run: usize, _case: usize) -> Option<Vec<f64>> {
        None
    }

    /// What it has earned, if that is kept.
    fn tally(&self, _run: usize, _case: usize) -> Tally {
        Tally::default()
    }

    /// Says that only these runs will be read again, so that the others need not go on. They are numbered case by case.
    fn keep_only(&mut self, _open: &[usize]) {}
}

/// The steps, cut into consecutive pieces of at most `length`.
fn blocks(steps: Range<u64>, length: usize) -> impl Iterator<Item = Range<u64>> {
    steps.clone().step_by(length).map(move |first| first..steps.end.min(first + length as u64))
}

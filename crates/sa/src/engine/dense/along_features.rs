//! Lanes along the features. One run goes through a whole block while its weights are in cache.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::kernel::{OwnTraces, Step, Traces};
use super::shape::Shape;
use super::tables::{Lanes, Tables, entry, pack};
use super::{Block, LANES, Layout, Weights};
use crate::Settings;
use crate::engine::prefetch::prefetch;

/// How many steps ahead a row of the features is asked for.
const LOOKAHEAD: usize = 2;

pub(super) struct FeatureLanes {
    /// By case and run.
    cases: Vec<Vec<(Traces, Weights)>>,
}

impl FeatureLanes {
    pub(super) fn new(tables: &Tables, cases: &[Settings], runs: usize) -> Self {
        let run = |case| {
            (
                Traces::new(tables.row_length()),
                Weights::new(pack(&Settings::start(case, 0, tables.features)).collect(), |_| case),
            )
        };
        Self { cases: cases.iter().map(|case| vec![run(case); runs]).collect() }
    }
}

impl Layout for FeatureLanes {
    #[inline(always)]
    fn update<S: Simd>(&mut self, simd: S, shape: &Shape, block: &Block<'_>) {
        let (tables, last) = (block.tables, block.transitions.len() - 1);
        for (case, runs) in block.cases.iter().zip(&mut self.cases) {
            let [main, secondary] = block.step_sizes(case);
            for (run, (traces, weights)) in runs.iter_mut().enumerate().take(LANES) {
                for (time, transitions) in block.transitions.iter().enumerate() {
                    let (record, ahead) =
                        (tables.record(shape, transitions[run]), last.min(time + LOOKAHEAD));
                    let (phi, next) = (
                        tables.row(block.states[time][run]),
                        tables.row(block.successors[time][run]),
                    );
                    prefetch(&tables.record(shape, block.transitions[ahead][run])[0]);
                    let traces = traces.begin(
                        simd,
                        shape,
                        phi,
                        next,
                        #[inline(always)]
                        |slot| f64x8::splat(simd, entry(record, slot)),
                    );
                    let mut step = Packed {
                        traces,
                        record,
                        upcoming: &tables.row(block.successors[ahead][run])[..phi.len()],
                    };
                    weights.update(
                        simd,
                        shape,
                        &mut step,
                        [f64x8::splat(simd, main[time]), f64x8::splat(simd, secondary[time])],
                    );
                }
            }
        }
    }

    fn reported(&self, run: usize, case: usize, feature: usize, is_sum: bool) -> f64 {
        entry(self.cases[case][run].1.reported(is_sum), feature)
    }
}

/// One step of one run, with its vectors packed along the lanes.
struct Packed<'a, S: Simd> {
    traces: OwnTraces<'a, S>,
    record: &'a [Lanes],
    upcoming: &'a [Lanes],
}

impl<S: Simd> Step<S> for Packed<'_, S> {
    #[inline(always)]
    fn length(&self) -> usize {
        self.traces.length()
    }

    #[inline(always)]
    fn advance(&mut self, shape: &Shape, index: usize) {
        prefetch(&self.upcoming[index]);
        self.traces.advance(shape, index);
    }

    #[inline(always)]
    fn vector(&self, vector: usize, index: usize) -> f64x8<S> {
        self.traces.vector(vector, index)
    }

    #[inline(always)]
    fn slot(&self, slot: usize) -> f64x8<S> {
        f64x8::splat(self.traces.simd, entry(self.record, slot))
    }

    /// Adds the lanes in one fixed order.
    #[inline(always)]
    fn total(&self, partial: f64x8<S>) -> f64x8<S> {
        let (low, high) = partial.split();
        let (low, high) = (low + high).split();
        let pair = low + high;
        f64x8::splat(self.traces.simd, pair[0] + pair[1])
    }
}

//! Lanes along the features. One run goes through a whole block while its weights are in cache.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::kernel::{OwnTraces, Step, Traces};
use super::shape::{E, NEXT, PHI, Shape};
use super::tables::Tables;
use super::{Block, Kept, LANES, Layout, Weights};
use crate::Settings;
use crate::engine::lanes::{Lanes, entry, pack};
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
                Weights::new(pack(&Settings::start(case, tables.features)).collect(), |_| case),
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
                let defers = shape.is_rank_one() && !case.average && case.radius.is_none();
                let mut deferred =
                    Deferred { multiple: f64x8::splat(simd, 0.0), phi: tables.row(0) };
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
                    let sizes =
                        [f64x8::splat(simd, main[time]), f64x8::splat(simd, secondary[time])];
                    if defers {
                        let multiple = deferred.catch_up(shape, &mut step, &mut weights.blocks[0]);
                        deferred = Deferred { multiple: multiple * sizes[0], phi };
                    } else {
                        weights.update(simd, shape, &mut step, sizes);
                    }
                }
                if defers {
                    let direction =
                        if shape.moves[0][E] { &traces.vectors[0] } else { deferred.phi };
                    for (theta, v) in weights.blocks[0].iter_mut().zip(direction) {
                        theta.store(
                            deferred.multiple.mul_add_precise(v.load(simd), theta.load(simd)),
                        );
                    }
                }
            }
        }
    }

    fn reported(&self, run: usize, case: usize, feature: usize, kept: Kept) -> f64 {
        entry(self.cases[case][run].1.reported(kept), feature)
    }
}

/// The last step's update θ += multiple × (e or φ), put off so that a step takes one pass and not two.
struct Deferred<'a, S: Simd> {
    multiple: f64x8<S>,
    phi: &'a [Lanes],
}

impl<S: Simd> Deferred<'_, S> {
    /// Applies the update, advances the trace, and returns this step's c + c₁φ·θ + c₂φ′·θ.
    #[inline(always)]
    fn catch_up(&self, shape: &Shape, step: &mut Packed<'_, S>, theta: &mut [Lanes]) -> f64x8<S> {
        let (simd, length) = (step.traces.simd, step.length());
        let (theta, phi) = (&mut theta[..length], &self.phi[..length]);
        let [mut here, mut there] = [f64x8::splat(simd, 0.0); 2];
        for index in 0..length {
            let direction =
                if shape.moves[0][E] { step.vector(E, index) } else { phi[index].load(simd) };
            let weights = self.multiple.mul_add_precise(direction, theta[index].load(simd));
            here = step.vector(PHI, index).mul_add_precise(weights, here);
            there = step.vector(NEXT, index).mul_add_precise(weights, there);
            step.advance(shape, index);
            theta[index].store(weights);
        }
        let multiple = step.slot(1).mul_add_precise(step.total(here), step.slot(0));
        step.slot(2).mul_add_precise(step.total(there), multiple)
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

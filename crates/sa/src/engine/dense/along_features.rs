//! Lanes along the features. One run goes through a whole block while its weights are in cache.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::kernel::{Step, Traces};
use super::shape::Shape;
use super::tables::{Lanes, Tables, entry, pack};
use super::{BLOCK, Block, Layout, Weights};
use crate::Settings;

pub(super) struct FeatureLanes {
    /// Each run's traces, and its weights in each case.
    runs: Vec<(Traces, Vec<Weights>)>,
    sizes: Vec<[[f64; BLOCK]; 2]>,
}

impl FeatureLanes {
    pub(super) fn new(tables: &Tables, cases: &[Settings], runs: usize) -> Self {
        let weights = |case| {
            Weights::new(pack(&Settings::start(case, 0, tables.features)).collect(), |_| case)
        };
        let run = (Traces::new(tables.row_length()), cases.iter().map(weights).collect());
        Self { runs: vec![run; runs], sizes: Vec::new() }
    }
}

impl Layout for FeatureLanes {
    #[inline(always)]
    fn update<S: Simd>(&mut self, simd: S, shape: &Shape, block: &Block<'_>) {
        self.sizes.clear();
        self.sizes.extend(block.cases.iter().map(|case| block.step_sizes(case)));
        for (run, (traces, cases)) in self.runs.iter_mut().enumerate() {
            for (time, transitions) in block.transitions.iter().enumerate() {
                let step = PackedStep::take(simd, shape, block.tables, transitions[run], traces);
                for (weights, [main, secondary]) in cases.iter_mut().zip(&self.sizes) {
                    weights.update(
                        simd,
                        shape,
                        &step,
                        [f64x8::splat(simd, main[time]), f64x8::splat(simd, secondary[time])],
                    );
                }
            }
        }
    }

    fn reported(&self, run: usize, case: usize, feature: usize, is_sum: bool) -> f64 {
        entry(self.runs[run].1[case].reported(is_sum), feature)
    }
}

/// One step of one run, with its vectors packed along the lanes.
pub(super) struct PackedStep<'a, S> {
    pub(super) simd: S,
    pub(super) vectors: [&'a [Lanes]; 4],
    pub(super) record: &'a [Lanes],
}

impl<'a, S: Simd> PackedStep<'a, S> {
    /// Looks a transition up, and advances the run's traces by it.
    #[inline(always)]
    pub(super) fn take(
        simd: S,
        shape: &Shape,
        tables: &'a Tables,
        transition: u32,
        traces: &'a mut Traces,
    ) -> Self {
        let ([here, there], record) =
            (tables.ends[transition as usize], tables.record(shape, transition));
        let (phi, next) = (tables.row(here), tables.row(there));
        traces.advance(
            simd,
            shape,
            phi,
            #[inline(always)]
            |slot| f64x8::splat(simd, entry(record, slot)),
        );
        let [e, u] = &traces.vectors;
        Self { simd, vectors: [phi, next, &e[..phi.len()], &u[..phi.len()]], record }
    }
}

impl<S: Simd> Step<S> for PackedStep<'_, S> {
    #[inline(always)]
    fn length(&self) -> usize {
        self.vectors[0].len()
    }

    #[inline(always)]
    fn vector(&self, vector: usize, index: usize) -> f64x8<S> {
        self.vectors[vector][index].load(self.simd)
    }

    #[inline(always)]
    fn slot(&self, slot: usize) -> f64x8<S> {
        f64x8::splat(self.simd, entry(self.record, slot))
    }

    /// Adds the lanes in one fixed order.
    #[inline(always)]
    fn total(&self, partial: f64x8<S>) -> f64x8<S> {
        let (low, high) = partial.split();
        let (low, high) = (low + high).split();
        let pair = low + high;
        f64x8::splat(self.simd, pair[0] + pair[1])
    }
}

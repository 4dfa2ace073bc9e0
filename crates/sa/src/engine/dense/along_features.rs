//! Lanes along the features. A few runs go through a whole block while their weights are in cache.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::kernel::{OwnTraces, Step, Traces};
use super::shape::{E, NEXT, PHI, Shape};
use super::tables::Tables;
use super::{Block, Kept, LANES, Layout, Weights, team_size};
use crate::Settings;
use crate::engine::lanes::{Fused, Lanes, flat, pack, total};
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
                Traces::new(tables.row_length(), tables.window),
                Weights::new(
                    tables.start(case).map(|block| pack(&block).map(|part| [part]).collect()),
                    |_| case,
                ),
            )
        };
        Self { cases: cases.iter().map(|case| vec![run(case); runs]).collect() }
    }
}

impl Layout for FeatureLanes {
    #[inline(always)]
    fn update<S: Simd>(&mut self, simd: S, shape: &Shape, block: &Block<'_>) {
        let tables = block.tables;
        // The weights, the traces, and the rows that are in use or on their way.
        let size = team_size((2 + shape.vector_traces + 2 + LOOKAHEAD) * tables.row_length());
        for (case, runs) in block.cases.iter().zip(&mut self.cases) {
            let ([main, secondary], defers) = (block.step_sizes(case), shape.takes_one_pass(case));
            let mut deferred = [Deferred { multiple: 0.0, phi: tables.row(0) }; LANES];
            for (first, team) in (0..).step_by(size).zip(runs.chunks_mut(size)) {
                for time in 0..block.transitions.len() {
                    for (lane, (traces, weights)) in (first..LANES).zip(&mut *team) {
                        let mut step = Packed::new(simd, shape, block, time, lane, traces);
                        if defers {
                            let multiple =
                                main[time] * deferred[lane].catch_up(shape, &mut step, weights);
                            deferred[lane] =
                                Deferred { multiple, phi: tables.row(block.states[time][lane]) };
                        } else {
                            let sizes = [
                                f64x8::splat(simd, main[time]),
                                f64x8::splat(simd, secondary[time]),
                            ];
                            weights.update(simd, shape, &mut step, 0, [[sizes[0]], [sizes[1]]]);
                        }
                    }
                }
            }
            if defers {
                for (deferred, (traces, weights)) in deferred.iter().zip(runs) {
                    deferred.finish(simd, shape, traces, weights);
                }
            }
        }
    }

    fn reported(&self, run: usize, case: usize, feature: usize, kept: Kept) -> f64 {
        self.cases[case][run].1.reported(kept)[feature]
    }
}

/// The last step's update θ += multiple × (e or φ), put off so that a step takes one pass and not two.
#[derive(Clone, Copy)]
struct Deferred<'a> {
    multiple: f64,
    phi: &'a [Lanes],
}

impl Deferred<'_> {
    /// Applies the update, advances the trace, and returns this step's c + c₁φ·θ + c₂φ′·θ.
    #[inline(always)]
    fn catch_up<S: Simd>(
        &self,
        shape: &Shape,
        step: &mut Packed<'_, S>,
        weights: &mut Weights,
    ) -> f64 {
        let (simd, length) = (step.traces.simd, step.length());
        let (theta, phi) =
            (&mut weights.blocks[0].as_flattened_mut()[..length], &self.phi[..length]);
        let multiple = f64x8::splat(simd, self.multiple);
        // Even and odd parts take turns at two sums, so that each waits half as often.
        let [mut here, mut there] = [[f64x8::splat(simd, 0.0); 2]; 2];
        for index in 0..length {
            let direction =
                if shape.moves[0][E] { step.vector(E, index) } else { phi[index].load(simd) };
            let weights = multiple.fused_mul_add(direction, theta[index].load(simd));
            here = [here[1], step.vector(PHI, index).fused_mul_add(weights, here[0])];
            there = [there[1], step.vector(NEXT, index).fused_mul_add(weights, there[0])];
            step.advance(shape, index);
            theta[index].store(weights);
        }
        let (here, there) = (here[0] + here[1], there[0] + there[1]);
        flat(step.record)[0] + total(step.slot(2).fused_mul_add(there, step.slot(1) * here))
    }

    /// Applies the update alone.
    #[inline(always)]
    fn finish<S: Simd>(&self, simd: S, shape: &Shape, traces: &Traces, weights: &mut Weights) {
        let direction = if shape.moves[0][E] { &traces.vectors[0] } else { self.phi };
        for ([theta], v) in weights.blocks[0].iter_mut().zip(direction) {
            theta.store(
                f64x8::splat(simd, self.multiple).fused_mul_add(v.load(simd), theta.load(simd)),
            );
        }
    }
}

/// One step of one run, with its vectors packed along the lanes.
struct Packed<'a, S: Simd> {
    traces: OwnTraces<'a, S>,
    record: &'a [Lanes],
    upcoming: &'a [Lanes],
}

impl<'a, S: Simd> Packed<'a, S> {
    #[inline(always)]
    fn new(
        simd: S,
        shape: &Shape,
        block: &Block<'a>,
        time: usize,
        lane: usize,
        traces: &'a mut Traces,
    ) -> Self {
        let (tables, ahead) = (block.tables, (block.transitions.len() - 1).min(time + LOOKAHEAD));
        let record = tables.record(shape, block.transitions[time][lane]);
        let (phi, next) =
            (tables.row(block.states[time][lane]), tables.row(block.successors[time][lane]));
        prefetch(&tables.record(shape, block.transitions[ahead][lane])[0]);
        Self {
            traces: traces.begin(
                simd,
                shape,
                phi,
                next,
                #[inline(always)]
                |slot| f64x8::splat(simd, flat(record)[slot]),
            ),
            record,
            upcoming: &tables.row(block.successors[ahead][lane])[..phi.len()],
        }
    }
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
        f64x8::splat(self.traces.simd, flat(self.record)[slot])
    }

    #[inline(always)]
    fn total(&self, partial: f64x8<S>) -> f64x8<S> {
        f64x8::splat(self.traces.simd, total(partial))
    }
}

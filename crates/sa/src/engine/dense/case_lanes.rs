//! A case in each lane. The cases of a run share its samples and its traces, which are broadcast.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::kernel::{Step, Traces, load};
use super::shape::{OWN, Shape};
use super::tables::Tables;
use super::{BLOCK, Block, Kept, LANES, Layout, Weights};
use crate::Settings;
use crate::engine::lanes::{Lanes, flat, flat_mut};

/// So many [`Lanes`] of cases take a step together, if the registers are wide enough to hold their sums.
const TILE: usize = 3;

pub(super) struct CaseLanes {
    /// Each run's traces, and its weights in each tile of cases.
    runs: Vec<(Traces, Vec<Weights<TILE>>)>,
    /// How many [`Lanes`] the cases fill.
    parts: usize,
    sizes: StepSizes,
}

impl CaseLanes {
    pub(super) fn new(tables: &Tables, cases: &[Settings], runs: usize) -> Self {
        let weights = |cases: &[Settings]| {
            let case = |lane: usize| &cases[lane.min(cases.len() - 1)];
            let mut blocks = [(); 2].map(|()| vec![[Lanes::default(); TILE]; tables.features]);
            for (lane, case) in cases.iter().enumerate() {
                for (block, start) in blocks.iter_mut().zip(tables.start(case)) {
                    block
                        .iter_mut()
                        .zip(start)
                        .for_each(|(entry, first)| flat_mut(entry)[lane] = first);
                }
            }
            Weights::new(blocks, case)
        };
        let run = (
            Traces::new(tables.row_length(), tables.window),
            cases.chunks(TILE * LANES).map(weights).collect(),
        );
        Self {
            runs: vec![run; runs],
            parts: cases.len().div_ceil(LANES),
            sizes: StepSizes::new(cases, TILE),
        }
    }
}

impl Layout for CaseLanes {
    #[inline(always)]
    fn update<S: Simd>(&mut self, simd: S, shape: &Shape, block: &Block<'_>) {
        self.sizes.refresh(block);
        let tables = block.tables;
        for (run, (traces, cases)) in self.runs.iter_mut().enumerate().take(LANES) {
            for (time, transitions) in block.transitions.iter().enumerate() {
                let record = tables.record(shape, transitions[run]);
                let (phi, next) =
                    (tables.row(block.states[time][run]), tables.row(block.successors[time][run]));
                traces.advance(
                    simd,
                    shape,
                    phi,
                    #[inline(always)]
                    |slot| f64x8::splat(simd, flat(record)[slot]),
                );
                let [e, u] = &traces.vectors;
                let mut step = Broadcast {
                    simd,
                    vectors: [phi, next, &e[..phi.len()], &u[..phi.len()]],
                    record,
                    features: tables.features,
                };
                let sizes = self
                    .sizes
                    .main(time)
                    .chunks_exact(TILE)
                    .zip(self.sizes.secondary(time).chunks_exact(TILE));
                for (tile, (weights, (main, secondary))) in cases.iter_mut().zip(sizes).enumerate()
                {
                    if const { S::f64s::LEN == LANES } {
                        weights.update::<S, TILE>(
                            simd,
                            shape,
                            &mut step,
                            0,
                            [load(simd, main, 0), load(simd, secondary, 0)],
                        );
                    } else {
                        for part in 0..TILE.min(self.parts - tile * TILE) {
                            weights.update::<S, 1>(
                                simd,
                                shape,
                                &mut step,
                                part,
                                [load(simd, main, part), load(simd, secondary, part)],
                            );
                        }
                    }
                }
            }
        }
    }

    fn reported(&self, run: usize, case: usize, feature: usize, kept: Kept) -> f64 {
        const CASES: usize = TILE * LANES;
        self.runs[run].1[case / CASES].reported(kept)[feature * CASES + case % CASES]
    }
}

struct Broadcast<'a, S> {
    simd: S,
    vectors: [&'a [Lanes]; OWN],
    record: &'a [Lanes],
    features: usize,
}

impl<S: Simd> Step<S> for Broadcast<'_, S> {
    #[inline(always)]
    fn length(&self) -> usize {
        self.features
    }

    #[inline(always)]
    fn vector(&self, vector: usize, index: usize) -> f64x8<S> {
        f64x8::splat(self.simd, flat(self.vectors[vector])[index])
    }

    #[inline(always)]
    fn slot(&self, slot: usize) -> f64x8<S> {
        f64x8::splat(self.simd, flat(self.record)[slot])
    }
}

/// The main and the secondary step size of each case, at each step of a block.
pub(super) struct StepSizes {
    sizes: [Vec<Lanes>; 2],
    length: usize,
    /// From one step's sizes to the next; 0 if they are all constant.
    stride: usize,
}

impl StepSizes {
    /// Each step has a multiple of `multiple` [`Lanes`].
    pub(super) fn new(cases: &[Settings], multiple: usize) -> Self {
        let length = cases.len().div_ceil(LANES).next_multiple_of(multiple);
        let is_constant = cases
            .iter()
            .all(|case| case.step.is_constant() && case.secondary_schedule().1.is_constant());
        let mut sizes = [(); 2]
            .map(|()| vec![Lanes::default(); if is_constant { length } else { length * BLOCK }]);
        for (index, case) in cases.iter().enumerate() {
            let first = case.time(0);
            sizes[0][index / LANES].0[index % LANES] = first.main;
            sizes[1][index / LANES].0[index % LANES] = first.secondary;
        }
        Self { sizes, length, stride: if is_constant { 0 } else { length } }
    }

    pub(super) fn refresh(&mut self, block: &Block<'_>) {
        for (index, case) in block.cases.iter().enumerate().take_while(|_| self.stride > 0) {
            for (sizes, of_case) in self.sizes.iter_mut().zip(block.step_sizes(case)) {
                sizes
                    .iter_mut()
                    .skip(index / LANES)
                    .step_by(self.stride)
                    .zip(of_case)
                    .for_each(|(lanes, size)| lanes.0[index % LANES] = size);
            }
        }
    }

    /// The main step sizes of the whole block, and their stride.
    pub(super) fn all_main(&self) -> (&[Lanes], usize) {
        (&self.sizes[0], self.stride)
    }

    #[inline(always)]
    fn main(&self, time: usize) -> &[Lanes] {
        &self.sizes[0][time * self.stride..][..self.length]
    }

    #[inline(always)]
    fn secondary(&self, time: usize) -> &[Lanes] {
        &self.sizes[1][time * self.stride..][..self.length]
    }
}

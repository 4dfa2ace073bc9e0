//! A case in each lane. The cases of a run share its samples and its traces, which are broadcast.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::kernel::{Step, Traces};
use super::shape::{OWN, Shape};
use super::tables::Tables;
use super::{BLOCK, Block, Kept, LANES, Layout, Weights};
use crate::Settings;
use crate::engine::lanes::{Lanes, flat};

pub(super) struct CaseLanes {
    /// Each run's traces, and its weights in each eight cases.
    runs: Vec<(Traces, Vec<Weights>)>,
    sizes: StepSizes,
}

impl CaseLanes {
    pub(super) fn new(tables: &Tables, cases: &[Settings], runs: usize) -> Self {
        let weights = |cases: &[Settings]| {
            let case = |lane: usize| &cases[lane.min(cases.len() - 1)];
            let starts: [_; LANES] = std::array::from_fn(|lane| tables.start(case(lane)));
            let entry =
                |block: usize, j: usize| Lanes(starts.each_ref().map(|start| start[block][j]));
            Weights::new(
                [0, 1].map(|block| (0..tables.features).map(|j| entry(block, j)).collect()),
                case,
            )
        };
        let run = (Traces::new(tables.row_length()), cases.chunks(LANES).map(weights).collect());
        Self { runs: vec![run; runs], sizes: StepSizes::new(cases, 1) }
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
                for (weights, (main, secondary)) in cases
                    .iter_mut()
                    .zip(self.sizes.main(time).iter().zip(self.sizes.secondary(time)))
                {
                    weights.update(simd, shape, &mut step, [main.load(simd), secondary.load(simd)]);
                }
            }
        }
    }

    fn reported(&self, run: usize, case: usize, feature: usize, kept: Kept) -> f64 {
        self.runs[run].1[case / LANES].reported(kept)[feature].0[case % LANES]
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

//! A case in each lane. The cases of a run share its samples and its traces, which are broadcast.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::along_features::PackedStep;
use super::kernel::{Step, Traces};
use super::shape::Shape;
use super::tables::{LANES, Lanes, Tables, entry};
use super::{BLOCK, Block, Layout, Weights};
use crate::Settings;

pub(super) struct CaseLanes {
    /// Each run's traces, and its weights in each eight cases.
    runs: Vec<(Traces, Vec<Weights>)>,
    /// For each eight cases, the main and the secondary size of each step of the block.
    sizes: Vec<[[Lanes; 2]; BLOCK]>,
}

impl CaseLanes {
    pub(super) fn new(tables: &Tables, cases: &[Settings], runs: usize) -> Self {
        let weights = |cases: &[Settings]| {
            let case = |lane: usize| &cases[lane.min(cases.len() - 1)];
            let starts: [_; LANES] =
                std::array::from_fn(|lane| case(lane).start(0, tables.features));
            Weights::new(
                (0..tables.features).map(|j| Lanes(starts.each_ref().map(|x| x[j]))).collect(),
                case,
            )
        };
        let run = (Traces::new(tables.row_length()), cases.chunks(LANES).map(weights).collect());
        let constant = |cases: &[Settings]| {
            let steps: [_; LANES] = std::array::from_fn(|lane| {
                cases.get(lane).map_or((0.0, 0.0), |case| case.steps_at(0))
            });
            [[Lanes(steps.map(|step| step.0)), Lanes(steps.map(|step| step.1))]; BLOCK]
        };
        Self { runs: vec![run; runs], sizes: cases.chunks(LANES).map(constant).collect() }
    }

    fn refresh_sizes(&mut self, block: &Block<'_>) {
        let varies = |case: &Settings| {
            !case.step.is_constant() || !case.secondary_schedule().1.is_constant()
        };
        for (index, case) in block.cases.iter().enumerate().filter(|(_, case)| varies(case)) {
            let [main, secondary] = block.step_sizes(case);
            for (time, sizes) in self.sizes[index / LANES].iter_mut().enumerate() {
                (sizes[0].0[index % LANES], sizes[1].0[index % LANES]) =
                    (main[time], secondary[time]);
            }
        }
    }
}

impl Layout for CaseLanes {
    #[inline(always)]
    fn update<S: Simd>(&mut self, simd: S, shape: &Shape, block: &Block<'_>) {
        self.refresh_sizes(block);
        for (run, (traces, cases)) in self.runs.iter_mut().enumerate() {
            for (time, transitions) in block.transitions.iter().enumerate() {
                let packed = PackedStep::take(simd, shape, block.tables, transitions[run], traces);
                let step = Broadcast { packed, features: block.tables.features };
                for (weights, sizes) in cases.iter_mut().zip(&self.sizes) {
                    weights.update(
                        simd,
                        shape,
                        &step,
                        [sizes[time][0].load(simd), sizes[time][1].load(simd)],
                    );
                }
            }
        }
    }

    fn reported(&self, run: usize, case: usize, feature: usize, is_sum: bool) -> f64 {
        self.runs[run].1[case / LANES].reported(is_sum)[feature].0[case % LANES]
    }
}

struct Broadcast<'a, S> {
    packed: PackedStep<'a, S>,
    features: usize,
}

impl<S: Simd> Step<S> for Broadcast<'_, S> {
    #[inline(always)]
    fn length(&self) -> usize {
        self.features
    }

    #[inline(always)]
    fn vector(&self, vector: usize, index: usize) -> f64x8<S> {
        f64x8::splat(self.packed.simd, entry(self.packed.vectors[vector], index))
    }

    #[inline(always)]
    fn slot(&self, slot: usize) -> f64x8<S> {
        self.packed.slot(slot)
    }
}

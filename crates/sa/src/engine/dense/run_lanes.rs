//! A run in each lane. Each step turns eight rows of the features into a vector for each feature.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::kernel::{OwnTraces, Step, Traces};
use super::shape::Shape;
use super::tables::Tables;
use super::{Block, Kept, LANES, Layout, Weights};
use crate::Settings;
use crate::engine::lanes::Lanes;
use crate::engine::lanes::transpose;

pub(super) struct RunLanes {
    cases: Vec<(Traces, Weights)>,
    /// φ and φ′.
    features: [Vec<Lanes>; 2],
}

impl RunLanes {
    pub(super) fn new(tables: &Tables, cases: &[Settings]) -> Self {
        let theta = |case: &Settings| {
            case.start(tables.features).iter().map(|&x| Lanes([x; LANES])).collect()
        };
        let zeros = vec![Lanes::default(); tables.features.next_multiple_of(2)];
        let cases = cases
            .iter()
            .map(|case| (Traces::new(tables.features), Weights::new(theta(case), |_| case)))
            .collect();
        Self { cases, features: [zeros.clone(), zeros] }
    }
}

impl Layout for RunLanes {
    #[inline(always)]
    fn update<S: Simd>(&mut self, simd: S, shape: &Shape, block: &Block<'_>) {
        let (tables, length) = (block.tables, block.tables.features);
        let mut record = [Lanes::default(); 3 * LANES];
        let [mut phi, mut next] = self.features.each_mut().map(|features| &mut features[..]);
        for (case, (traces, weights)) in block.cases.iter().zip(&mut self.cases) {
            let [main, secondary] = block.step_sizes(case);
            for (time, (transitions, successors)) in
                block.transitions.iter().zip(block.successors).enumerate()
            {
                // Along a trajectory, the last step's φ′ is this step's φ.
                std::mem::swap(&mut phi, &mut next);
                if time == 0 || !tables.follows_trajectory {
                    gather(simd, &tables.rows, &block.states[time], phi);
                }
                gather(simd, &tables.rows, successors, next);
                gather(
                    simd,
                    &tables.records,
                    transitions,
                    &mut record[..shape.slots().next_multiple_of(2)],
                );
                let traces = traces.begin(
                    simd,
                    shape,
                    &phi[..length],
                    next,
                    #[inline(always)]
                    |slot| record[slot].load(simd),
                );
                weights.update(
                    simd,
                    shape,
                    &mut RunStep { traces, record: &record },
                    [f64x8::splat(simd, main[time]), f64x8::splat(simd, secondary[time])],
                );
            }
        }
    }

    fn reported(&self, run: usize, case: usize, feature: usize, kept: Kept) -> f64 {
        self.cases[case].1.reported(kept)[feature].0[run]
    }
}

struct RunStep<'a, S: Simd> {
    traces: OwnTraces<'a, S>,
    record: &'a [Lanes],
}

impl<S: Simd> Step<S> for RunStep<'_, S> {
    #[inline(always)]
    fn length(&self) -> usize {
        self.traces.length()
    }

    #[inline(always)]
    fn advance(&mut self, shape: &Shape, index: usize) {
        self.traces.advance(shape, index);
    }

    #[inline(always)]
    fn vector(&self, vector: usize, index: usize) -> f64x8<S> {
        self.traces.vector(vector, index)
    }

    #[inline(always)]
    fn slot(&self, slot: usize) -> f64x8<S> {
        self.record[slot].load(self.traces.simd)
    }
}

#[inline(always)]
fn gather<S: Simd>(simd: S, table: &[Lanes], rows: &[u32; LANES], columns: &mut [Lanes]) {
    transpose(
        simd,
        table,
        rows,
        columns,
        #[inline(always)]
        |column, values| column.store(values),
    );
}

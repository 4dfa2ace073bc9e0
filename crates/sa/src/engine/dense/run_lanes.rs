//! A run in each lane. Each step turns eight rows of the features into a vector for each feature.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::kernel::{OwnTraces, Step, Traces};
use super::shape::Shape;
use super::tables::Tables;
use super::{Block, Kept, LANES, Layout, Weights};
use crate::Settings;
use crate::engine::lanes::{Lanes, QUAD, transpose, unrolled};

pub(super) struct RunLanes {
    cases: Vec<(Traces, Weights)>,
    /// φ and φ′.
    features: [Vec<Lanes>; 2],
}

impl RunLanes {
    pub(super) fn new(tables: &Tables, cases: &[Settings]) -> Self {
        let start = |case| {
            tables.start(case).map(|block| block.iter().map(|&x| [Lanes([x; LANES])]).collect())
        };
        let zeros = vec![Lanes::default(); tables.features.next_multiple_of(QUAD)];
        let cases = cases
            .iter()
            .map(|case| {
                (Traces::new(tables.features, tables.window), Weights::new(start(case), |_| case))
            })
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
                    &mut record[..shape.slots().next_multiple_of(QUAD)],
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
                    0,
                    [[f64x8::splat(simd, main[time])], [f64x8::splat(simd, secondary[time])]],
                );
            }
        }
    }

    fn reported(&self, run: usize, case: usize, feature: usize, kept: Kept) -> f64 {
        self.cases[case].1.reported(kept)[feature * LANES + run]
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

/// Gives each lane its own row of a table, in a whole number of quads of columns.
#[inline(always)]
fn gather<S: Simd>(simd: S, table: &[Lanes], rows: &[u32; LANES], columns: &mut [Lanes]) {
    let stride = columns.len().div_ceil(LANES);
    for (part, columns) in columns.chunks_mut(LANES).enumerate() {
        let (table, quads) = (&table[part..], columns.as_chunks_mut::<QUAD>().0);
        transpose(
            simd,
            QUAD * quads.len(),
            |lane| &table[rows[lane] as usize * stride],
            #[inline(always)]
            |quad, entries| {
                unrolled!(entry in [0 1 2 3] { quads[quad][entry].store(entries[entry]); });
            },
        );
    }
}

//! A run in each lane. Each step turns eight rows of the features into a vector for each feature.

use fearless_simd::prelude::*;
use fearless_simd::{f64x2, f64x4, f64x8};

use super::kernel::{OwnTraces, Step, Traces, unrolled};
use super::shape::Shape;
use super::tables::{Lanes, Tables};
use super::{Block, Kept, LANES, Layout, Weights};
use crate::Settings;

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
                    transpose(simd, &tables.rows, &block.states[time], phi);
                }
                transpose(simd, &tables.rows, successors, next);
                transpose(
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

/// Puts entry j of the table's row `rows[i]` into lane i of `columns[j]`, two columns at a time.
/// Loading halves of vectors leaves only shuffles that stay within a half, which are the cheap ones.
#[inline(always)]
fn transpose<S: Simd>(simd: S, table: &[Lanes], rows: &[u32; LANES], columns: &mut [Lanes]) {
    let stride = columns.len().div_ceil(LANES);
    for (part, columns) in columns.chunks_mut(LANES).enumerate() {
        let mut parts = [&[[0.0; 2]; 0][..]; LANES];
        unrolled!(lane in [0 1 2 3 4 5 6 7] { parts[lane] = table[rows[lane] as usize * stride + part].0.as_chunks().0; });
        let columns = columns.as_chunks_mut::<2>().0;
        unrolled!(pair in [0 1 2 3] {
            if let Some([even, odd]) = columns.get_mut(pair) {
                let (low_even, low_odd) = unzip(simd, [parts[0][pair], parts[1][pair], parts[2][pair], parts[3][pair]]);
                let (high_even, high_odd) = unzip(simd, [parts[4][pair], parts[5][pair], parts[6][pair], parts[7][pair]]);
                even.store(low_even.combine(high_even));
                odd.store(low_odd.combine(high_odd));
            }
        });
    }
}

/// The first entries of four pairs, and their second entries.
#[inline(always)]
fn unzip<S: Simd>(simd: S, pairs: [[f64; 2]; 4]) -> (f64x4<S>, f64x4<S>) {
    let a = f64x2::load_array(simd, pairs[0]).combine(f64x2::load_array(simd, pairs[2]));
    let b = f64x2::load_array(simd, pairs[1]).combine(f64x2::load_array(simd, pairs[3]));
    let crossed = a.slide_within_blocks::<1>(b);
    let is_even = f64x4::load_array(simd, [0.0, 1.0, 0.0, 1.0]).simd_eq(0.0);
    (is_even.select(a, crossed), is_even.select(crossed, b))
}

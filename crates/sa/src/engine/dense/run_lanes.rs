//! A run in each lane. Each step turns eight rows of the features into a vector for each feature.

use fearless_simd::prelude::*;
use fearless_simd::{f64x2, f64x4, f64x8};

use super::kernel::{Step, Traces, unrolled};
use super::shape::Shape;
use super::tables::{LANES, Lanes, Tables};
use super::{BLOCK, Block, Layout, Weights};
use crate::Settings;

pub(super) struct RunLanes {
    cases: Vec<Weights>,
    sizes: Vec<[[f64; BLOCK]; 2]>,
    traces: Traces,
    /// φ and φ′.
    features: [Vec<Lanes>; 2],
    /// The rows that φ′ holds.
    next_rows: [u32; LANES],
    record: [Lanes; 3 * LANES],
}

impl RunLanes {
    pub(super) fn new(tables: &Tables, cases: &[Settings]) -> Self {
        let theta = |case: &Settings| {
            case.start(0, tables.features).iter().map(|&x| Lanes([x; LANES])).collect()
        };
        let zeros = vec![Lanes::default(); tables.row_length() * LANES];
        Self {
            cases: cases.iter().map(|case| Weights::new(theta(case), |_| case)).collect(),
            sizes: Vec::new(),
            traces: Traces::new(tables.features),
            features: [zeros.clone(), zeros],
            next_rows: [u32::MAX; LANES],
            record: Default::default(),
        }
    }

    #[inline(always)]
    fn gather<S: Simd>(
        &mut self,
        simd: S,
        shape: &Shape,
        tables: &Tables,
        transitions: &[u32; LANES],
    ) {
        let (mut rows, mut records) = ([[0; LANES]; 2], [&[][..]; LANES]);
        for (lane, &k) in transitions.iter().enumerate() {
            [rows[0][lane], rows[1][lane]] = tables.ends[k as usize];
            records[lane] = tables.record(shape, k);
        }
        transpose(simd, records, &mut self.record[..shape.slots().next_multiple_of(2)]);
        // Within an episode, the last step's φ′ is this step's φ.
        let continues = std::mem::replace(&mut self.next_rows, rows[1]) == rows[0];
        self.features.swap(0, 1);
        for (rows, features) in rows.iter().zip(&mut self.features).skip(usize::from(continues)) {
            let mut packed = [&[][..]; LANES];
            unrolled!(lane in [0 1 2 3 4 5 6 7] { packed[lane] = tables.row(rows[lane]); });
            transpose(simd, packed, &mut features[..tables.features.next_multiple_of(2)]);
        }
    }
}

impl Layout for RunLanes {
    #[inline(always)]
    fn update<S: Simd>(&mut self, simd: S, shape: &Shape, block: &Block<'_>) {
        let length = block.tables.features;
        self.sizes.clear();
        self.sizes.extend(block.cases.iter().map(|case| block.step_sizes(case)));
        for (time, transitions) in block.transitions.iter().enumerate() {
            self.gather(simd, shape, block.tables, transitions);
            let ([phi, next], record) = (&self.features, &self.record);
            self.traces.advance(
                simd,
                shape,
                phi,
                #[inline(always)]
                |slot| record[slot].load(simd),
            );
            let [e, u] = &self.traces.vectors;
            let step = RunStep {
                simd,
                vectors: [&phi[..length], &next[..length], &e[..length], &u[..length]],
                record,
            };
            for (weights, [main, secondary]) in self.cases.iter_mut().zip(&self.sizes) {
                weights.update(
                    simd,
                    shape,
                    &step,
                    [f64x8::splat(simd, main[time]), f64x8::splat(simd, secondary[time])],
                );
            }
        }
    }

    fn reported(&self, run: usize, case: usize, feature: usize, is_sum: bool) -> f64 {
        self.cases[case].reported(is_sum)[feature].0[run]
    }
}

struct RunStep<'a, S> {
    simd: S,
    vectors: [&'a [Lanes]; 4],
    record: &'a [Lanes],
}

impl<S: Simd> Step<S> for RunStep<'_, S> {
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
        self.record[slot].load(self.simd)
    }
}

/// Puts entry j of packed row i into lane i of `columns[j]`, two columns at a time. Loading halves
/// of vectors leaves only shuffles that stay within a half, which are the cheap ones.
#[inline(always)]
fn transpose<S: Simd>(simd: S, rows: [&[Lanes]; LANES], columns: &mut [Lanes]) {
    for (part, columns) in columns.chunks_mut(LANES).enumerate() {
        let mut parts = [&[[0.0; 2]; 0][..]; LANES];
        unrolled!(lane in [0 1 2 3 4 5 6 7] { parts[lane] = rows[lane][part].0.as_chunks().0; });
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
    (
        f64x4::load_array(simd, [a[0], b[0], a[2], b[2]]),
        f64x4::load_array(simd, [a[1], b[1], a[3], b[3]]),
    )
}

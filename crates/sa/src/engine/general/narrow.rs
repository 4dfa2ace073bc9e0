//! Short vectors, as a column for each entry.

use fearless_simd::prelude::*;
use fearless_simd::{f64x4, f64x8};
use meanpath_linalg::Sparse;
use meanpath_markov::Mdp;

use super::Sizes;
use super::plan::{Addition, ZERO};
use super::tables::Rows;
use super::vectors::Vectors;
use crate::engine::columns::{Column, Indices, PARTS, ZEROS, load_all, mul_add, store, store_all};
use crate::engine::lanes::{Fused, LANES, QUAD, transposed, unrolled};
use crate::engine::simd::vectorized;

pub(super) struct NarrowFeatures {
    rows: Rows,
    /// By state, then by quad of actions, and then by feature, its value in each of those actions.
    by_action: Vec<[f64; QUAD]>,
}

impl NarrowFeatures {
    pub(super) fn new(features: &Sparse, mdp: &Mdp, are_valued: bool) -> Self {
        let (count, quads) = (features.width(), mdp.actions().div_ceil(QUAD));
        let mut by_action = Vec::new();
        if are_valued {
            by_action.resize((mdp.states() + 1) * quads * count, [0.0; QUAD]);
            for pair in 0..mdp.pairs() {
                let (state, action) = (pair / mdp.actions(), pair % mdp.actions());
                for (feature, value) in features.row(pair) {
                    by_action[(state * quads + action / QUAD) * count + feature][action % QUAD] =
                        value;
                }
            }
        }
        Self { rows: Rows::of_features(features, mdp.actions()), by_action }
    }
}

pub(super) struct Narrow<'a> {
    simd: crate::Simd,
    features: &'a Rows,
    by_action: &'a [[f64; QUAD]],
    /// The number of features.
    length: usize,
    actions: usize,
    /// Those that have a lane in use.
    parts: usize,
    columns: Vec<Column>,
    /// By slot, its first column, and the rows that it holds. There is one more slot, for its own use.
    firsts: Vec<usize>,
    held: Vec<Option<Indices>>,
}

impl<'a> Narrow<'a> {
    pub(super) fn new(sizes: Sizes, features: &'a NarrowFeatures, simd: crate::Simd) -> Self {
        let NarrowFeatures { rows: features, by_action } = features;
        Self {
            simd,
            features,
            by_action,
            length: sizes.features,
            actions: sizes.actions,
            parts: sizes.lanes.div_ceil(LANES),
            columns: vec![ZEROS; (sizes.slots + 1) * features.width],
            firsts: (0..=sizes.slots).map(|slot| slot * features.width).collect(),
            held: vec![None; sizes.slots + 1],
        }
    }

    #[inline(always)]
    fn slot(&self, slot: usize) -> &[Column] {
        &self.columns[self.firsts[slot]..][..self.features.width]
    }

    /// The values of one quad of actions in eight lanes. Here a vector holds the actions of one lane, so that
    /// only the sums are transposed.
    #[inline(always)]
    fn value_quad<S: Simd>(
        &self,
        simd: S,
        part: usize,
        rows: [usize; LANES],
        weights: &[usize],
    ) -> [f64x8<S>; QUAD] {
        let (mut features, mut sums) = ([&[][..]; LANES], [f64x4::splat(simd, 0.0); LANES]);
        unrolled!(lane in [0 1 2 3 4 5 6 7] { features[lane] = &self.by_action[rows[lane]..rows[lane] + self.length]; });
        for &slot in weights {
            for (feature, weights) in (0..self.length).zip(self.slot(slot)) {
                let weights = &weights.0.as_chunks::<LANES>().0[part];
                unrolled!(lane in [0 1 2 3 4 5 6 7] {
                    sums[lane] = f64x4::load_array(simd, features[lane][feature]).fused_mul_add(weights[lane], sums[lane]);
                });
            }
        }
        let mut values = [[0.0; QUAD]; LANES];
        unrolled!(lane in [0 1 2 3 4 5 6 7] { values[lane] = sums[lane].to_array(); });
        let [a, b, c, d, e, f, g, h] = &values;
        transposed(simd, [a, b, c, d, e, f, g, h])
    }
}

impl Vectors for Narrow<'_> {
    fn look_up(&mut self, slot: usize, rows: &Indices) {
        let columns = &mut self.columns[self.firsts[slot]..];
        vectorized!(self.simd, simd => {
            self.features.look_up(simd, rows, self.parts, columns);
            self.held[slot] = Some(*rows);
        });
    }

    fn take_over(&mut self, slot: usize, rows: &Indices, old: usize) {
        if vectorized!(self.simd, _simd => self.held[old].as_ref().is_some_and(|held| are_equal(held, rows)))
        {
            self.firsts.swap(slot, old);
        } else {
            self.look_up(slot, rows);
        }
    }

    fn mix(&mut self, slot: usize, states: &Indices, chances: &[Column]) {
        let own = self.held.len() - 1;
        for action in 0..self.actions {
            self.look_up(own, &states.map(|state| state * self.actions as u32 + action as u32));
            self.add(
                &[Addition {
                    target: slot,
                    base: if action > 0 { slot } else { ZERO },
                    factor: action,
                    along: own,
                }],
                chances,
            );
        }
    }

    fn value_actions(&self, states: &Indices, weights: &[usize], values: &mut [Column]) {
        let quads = values.as_chunks_mut::<QUAD>().0;
        let stride = quads.len() * self.length;
        vectorized!(self.simd, simd => {
            for (quad, values) in quads.iter_mut().enumerate() {
                for (part, states) in states.as_chunks::<LANES>().0.iter().enumerate().take(self.parts) {
                    let mut rows = [0; LANES];
                    unrolled!(lane in [0 1 2 3 4 5 6 7] {
                        rows[lane] = (states[lane] * stride as u32) as usize + quad * self.length;
                    });
                    let entries = self.value_quad(simd, part, rows, weights);
                    unrolled!(entry in [0 1 2 3] { store(entries[entry], &mut values[entry], part); });
                }
            }
        });
    }

    fn dot(&self, x: usize, y: usize, product: &mut Column) {
        vectorized!(self.simd, simd => {
            let mut sum = [f64x8::splat(simd, 0.0); PARTS];
            for (x, y) in self.slot(x)[..self.length].iter().zip(self.slot(y)) {
                sum = mul_add(load_all(simd, x), load_all(simd, y), sum);
            }
            store_all(sum, product);
        });
    }

    fn add(&mut self, additions: &[Addition], registers: &[Column]) {
        vectorized!(self.simd, simd => {
            let (columns, firsts, length) = (&mut self.columns[..], &self.firsts[..], self.length);
            for addition in additions {
                let (target, base, along) = (firsts[addition.target], firsts[addition.base], firsts[addition.along]);
                let factor = load_all(simd, &registers[addition.factor]);
                for entry in 0..length {
                    let direction = load_all(simd, &columns[along + entry]);
                    let sum = mul_add(factor, direction, load_all(simd, &columns[base + entry]));
                    store_all(sum, &mut columns[target + entry]);
                }
            }
        });
    }

    fn entry(&self, slot: usize, index: usize) -> Column {
        self.slot(slot)[index]
    }

    fn set_entry(&mut self, slot: usize, index: usize, values: &Column) {
        self.columns[self.firsts[slot] + index] = *values;
    }

    fn read(&self, slot: usize, lane: usize, entries: &mut [f64]) {
        for (entry, column) in entries.iter_mut().zip(self.slot(slot)) {
            *entry = column.0[lane];
        }
    }

    fn write(&mut self, slot: usize, lane: usize, entries: &[f64]) {
        for (column, entry) in self.columns[self.firsts[slot]..].iter_mut().zip(entries) {
            column.0[lane] = *entry;
        }
    }
}

/// Unlike `==`, this calls no library function.
#[inline(always)]
fn are_equal(a: &Indices, b: &Indices) -> bool {
    a.iter().zip(b).fold(0, |differences, (a, b)| differences | (a ^ b)) == 0
}

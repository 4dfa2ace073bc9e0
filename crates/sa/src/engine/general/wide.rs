//! Long vectors, each lane's in one piece. A row of the features is only named, so that using it costs
//! its active features.

use std::borrow::Cow;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use meanpath_linalg::Sparse;

use super::Sizes;
use super::plan::{Addition, ZERO};
use super::tables::Rows;
use super::vectors::Vectors;
use crate::engine::columns::{Column, Indices, ZEROS, load, store};
use crate::engine::lanes::{
    Fused, LANES, Lanes, QUAD, flat, flat_mut, total, transposed, unrolled,
};
use crate::engine::simd::vectorized;

/// An active feature costs about as much as this many of a dense row.
const COST_OF_SPARSE: usize = 6;

pub(super) struct WideFeatures<'a> {
    matrix: Cow<'a, Sparse>,
    form: Form,
}

/// The fastest way to use a row.
enum Form {
    /// Row i is entry i.
    Table,
    Sparse,
    Dense(Rows),
}

impl<'a> WideFeatures<'a> {
    pub(super) fn new(matrix: Cow<'a, Sparse>, actions: usize) -> Self {
        let is_unit = |row: usize| matrix.row(row).eq([(row, 1.0)]);
        let form = if matrix.height() == matrix.width() && (0..matrix.height()).all(is_unit) {
            Form::Table
        } else if matrix.height().saturating_mul(matrix.width()) > COST_OF_SPARSE * matrix.entries()
        {
            Form::Sparse
        } else {
            Form::Dense(Rows::of_features(&matrix, actions))
        };
        Self { matrix, form }
    }

    /// The columns and the values of a row's active features.
    #[inline(always)]
    fn active(&self, row: u32) -> (&[u32], &[f64]) {
        let row = row as usize;
        if row < self.matrix.height() { self.matrix.row_slices(row) } else { (&[], &[]) }
    }

    #[inline(always)]
    fn dot<S: Simd>(&self, simd: S, row: u32, vector: &[Lanes]) -> f64 {
        if let Form::Dense(rows) = &self.form {
            return dot(simd, rows.row(row), vector);
        }
        let ((columns, values), mut sum) = (self.active(row), 0.0);
        for (&column, value) in columns.iter().zip(values) {
            sum += value * flat(vector)[column as usize];
        }
        sum
    }

    #[inline(always)]
    fn add<S: Simd>(&self, simd: S, row: u32, factor: f64, vector: &mut [Lanes]) {
        if let Form::Dense(rows) = &self.form {
            let factor = f64x8::splat(simd, factor);
            for (sum, x) in vector.iter_mut().zip(rows.row(row)) {
                sum.store(factor.fused_mul_add(x.load(simd), sum.load(simd)));
            }
            return;
        }
        let (columns, values) = self.active(row);
        for (&column, value) in columns.iter().zip(values) {
            flat_mut(vector)[column as usize] += factor * value;
        }
    }
}

/// What a slot is.
#[derive(Clone)]
enum Vector {
    /// Entries of its own, which begin here in [`Wide::entries`].
    Whole(usize),
    Rows(Indices),
    /// The rows of these states' actions, each with its chance.
    Mixture(Indices, Vec<Column>),
}

pub(super) struct Wide<'a> {
    simd: crate::Simd,
    features: &'a WideFeatures<'a>,
    sizes: Sizes,
    /// From one lane's vector to the next. After a table come zeros, for the end of an episode.
    stride: usize,
    entries: Vec<Lanes>,
    slots: Vec<Vector>,
}

impl<'a> Wide<'a> {
    /// The slots that `is_looked_up` get no entries of their own.
    pub(super) fn new(
        sizes: Sizes,
        is_looked_up: impl Fn(usize) -> bool,
        features: &'a WideFeatures<'a>,
        simd: crate::Simd,
    ) -> Self {
        let stride = (sizes.features + sizes.actions.next_multiple_of(QUAD)).div_ceil(LANES);
        let (mut slots, mut length) = (Vec::new(), 0);
        for slot in 0..sizes.slots {
            if is_looked_up(slot) {
                slots.push(Vector::Rows(Indices::default()));
            } else {
                slots.push(Vector::Whole(length));
                length += sizes.lanes * stride;
            }
        }
        Self { simd, features, sizes, stride, entries: vec![Lanes::default(); length], slots }
    }

    /// Where the entries of a slot that has its own begin.
    #[inline(always)]
    fn first(&self, slot: usize) -> usize {
        match self.slots[slot] {
            Vector::Whole(first) => first,
            _ => {
                unreachable!("a plan writes only to whole vectors, and values actions only by them")
            }
        }
    }

    #[inline(always)]
    fn whole(&self, first: usize, lane: usize) -> &[Lanes] {
        &self.entries[first + lane * self.stride..][..self.sizes.features.div_ceil(LANES)]
    }

    /// The rows that make up a vector in one lane, each with its share.
    #[inline(always)]
    fn rows_of(vector: &Vector, lane: usize) -> impl Iterator<Item = (u32, f64)> {
        let (first, count) = match vector {
            Vector::Whole(_) => (0, 0),
            Vector::Rows(rows) => (rows[lane], 1),
            Vector::Mixture(states, chances) => {
                (states[lane] * chances.len() as u32, chances.len())
            }
        };
        (0..count).map(move |action| match vector {
            Vector::Mixture(_, chances) => (first + action as u32, chances[action].0[lane]),
            _ => (first, 1.0),
        })
    }

    fn entry_in_lane(&self, vector: &Vector, lane: usize, index: usize) -> f64 {
        if let Vector::Whole(first) = vector {
            return flat(self.whole(*first, lane))[index];
        }
        let of_row = |(row, share): (u32, f64)| {
            let (columns, values) = self.features.active(row);
            columns.binary_search(&(index as u32)).map_or(0.0, |at| share * values[at])
        };
        Self::rows_of(vector, lane).map(of_row).sum()
    }

    #[inline(always)]
    fn dot_in_lane<S: Simd>(&self, simd: S, x: &Vector, y: &Vector, lane: usize) -> f64 {
        let mut sum = 0.0;
        match (x, y) {
            (Vector::Whole(x), Vector::Whole(y)) => {
                sum = dot(simd, self.whole(*x, lane), self.whole(*y, lane))
            }
            (rows, Vector::Whole(whole)) | (Vector::Whole(whole), rows) => {
                for (row, share) in Self::rows_of(rows, lane) {
                    sum += share * self.features.dot(simd, row, self.whole(*whole, lane));
                }
            }
            _ => {
                for (row, share) in Self::rows_of(x, lane) {
                    let (columns, values) = self.features.active(row);
                    for (&column, value) in columns.iter().zip(values) {
                        sum += share * value * self.entry_in_lane(y, lane, column as usize);
                    }
                }
            }
        }
        sum
    }

    fn add_one(&mut self, addition: &Addition, factor: &Column) {
        let (target, base) = (self.first(addition.target), self.first(addition.base));
        let Self { features, sizes, stride, .. } = *self;
        let (factors, length) = (&factor.0[..sizes.lanes], sizes.features.div_ceil(LANES));
        let (entries, along) = (&mut self.entries[..], &self.slots[addition.along]);
        if let &Vector::Whole(along) = along {
            return vectorized!(self.simd, simd => {
                for (lane, &factor) in factors.iter().enumerate() {
                    let factor = f64x8::splat(simd, factor);
                    for index in lane * stride..lane * stride + length {
                        let (x, base) = (entries[along + index].load(simd), entries[base + index].load(simd));
                        entries[target + index].store(factor.fused_mul_add(x, base));
                    }
                }
            });
        }
        if addition.base == ZERO {
            entries[target..][..sizes.lanes * stride].fill(Lanes::default());
        } else if base != target {
            entries.copy_within(base..base + sizes.lanes * stride, target);
        }
        let vectors = entries[target..].chunks_exact_mut(stride).zip(factors);
        if let (Form::Table, Vector::Rows(rows)) = (&features.form, along) {
            for ((table, factor), &row) in vectors.zip(rows) {
                if let Some(entry) = flat_mut(table)[..sizes.features].get_mut(row as usize) {
                    *entry += factor;
                }
            }
            return;
        }
        vectorized!(self.simd, simd => {
            for (lane, (vector, factor)) in vectors.enumerate() {
                for (row, share) in Self::rows_of(along, lane) {
                    features.add(simd, row, factor * share, vector);
                }
            }
        });
    }

    /// In a table, the values of a state's actions lie side by side.
    #[inline(always)]
    fn value_entries<S: Simd>(
        &self,
        simd: S,
        states: &Indices,
        weights: &[usize],
        values: &mut [Column],
    ) {
        let Sizes { lanes, actions, .. } = self.sizes;
        let values = values.as_chunks_mut::<QUAD>().0;
        for (part, states) in
            states.as_chunks::<LANES>().0.iter().enumerate().take(lanes.div_ceil(LANES))
        {
            for (rank, &slot) in weights.iter().enumerate() {
                let tables = flat(&self.entries[self.first(slot) + part * LANES * self.stride..]);
                let (last, stride) = (lanes - 1 - part * LANES, self.stride * LANES);
                for (quad, values) in values.iter_mut().enumerate() {
                    let mut rows = [&[0.0; QUAD]; LANES];
                    unrolled!(lane in [0 1 2 3 4 5 6 7] {
                        // A lane that is not in use reads the table of the last that is.
                        let first = lane.min(last) * stride + states[lane] as usize * actions + QUAD * quad;
                        rows[lane] = &tables[first..first + QUAD].as_chunks().0[0];
                    });
                    let mut entries = transposed(simd, rows);
                    unrolled!(entry in [0 1 2 3] {
                        if rank > 0 {
                            entries[entry] += load(simd, &values[entry], part);
                        }
                        store(entries[entry], &mut values[entry], part);
                    });
                }
            }
        }
    }
}

impl Vectors for Wide<'_> {
    fn look_up(&mut self, slot: usize, rows: &Indices) {
        self.slots[slot] = Vector::Rows(*rows);
    }

    fn mix(&mut self, slot: usize, states: &Indices, chances: &[Column]) {
        self.slots[slot] = Vector::Mixture(*states, chances[..self.sizes.actions].to_vec());
    }

    fn value_actions(&self, states: &Indices, weights: &[usize], values: &mut [Column]) {
        if let Form::Table = self.features.form {
            return vectorized!(self.simd, simd => self.value_entries(simd, states, weights, values));
        }
        let Sizes { lanes, actions, .. } = self.sizes;
        vectorized!(self.simd, simd => {
            for (lane, &state) in states.iter().enumerate().take(lanes) {
                for (pair, value) in (state * actions as u32..).zip(&mut values[..actions]) {
                    let mut sum = 0.0;
                    for &slot in weights {
                        sum += self.features.dot(simd, pair, self.whole(self.first(slot), lane));
                    }
                    value.0[lane] = sum;
                }
            }
        });
    }

    fn dot(&self, x: usize, y: usize, product: &mut Column) {
        let (x, y, products) = (&self.slots[x], &self.slots[y], &mut product.0[..self.sizes.lanes]);
        if let (Form::Table, Vector::Rows(rows), &Vector::Whole(first)) =
            (&self.features.form, x, y)
        {
            let tables = self.entries[first..].chunks_exact(self.stride);
            for ((product, &row), table) in products.iter_mut().zip(rows).zip(tables) {
                *product = flat(table)[row as usize];
            }
            return;
        }
        vectorized!(self.simd, simd => {
            for (lane, product) in products.iter_mut().enumerate() {
                *product = self.dot_in_lane(simd, x, y, lane);
            }
        });
    }

    fn add(&mut self, additions: &[Addition], registers: &[Column]) {
        additions.iter().for_each(|addition| self.add_one(addition, &registers[addition.factor]));
    }

    fn entry(&self, slot: usize, index: usize) -> Column {
        let mut column = ZEROS;
        for (lane, entry) in column.0[..self.sizes.lanes].iter_mut().enumerate() {
            *entry = self.entry_in_lane(&self.slots[slot], lane, index);
        }
        column
    }

    fn set_entry(&mut self, slot: usize, index: usize, values: &Column) {
        let first = self.first(slot);
        let vectors = self.entries[first..].chunks_exact_mut(self.stride);
        for (vector, value) in vectors.zip(&values.0[..self.sizes.lanes]) {
            flat_mut(vector)[index] = *value;
        }
    }

    fn read(&self, slot: usize, lane: usize, entries: &mut [f64]) {
        entries.copy_from_slice(&flat(self.whole(self.first(slot), lane))[..entries.len()]);
    }

    fn write(&mut self, slot: usize, lane: usize, entries: &[f64]) {
        let first = self.first(slot) + lane * self.stride;
        flat_mut(&mut self.entries[first..])[..entries.len()].copy_from_slice(entries);
    }
}

#[inline(always)]
fn dot<S: Simd>(simd: S, x: &[Lanes], y: &[Lanes]) -> f64 {
    let mut sum = f64x8::splat(simd, 0.0);
    for (x, y) in x.iter().zip(y) {
        sum = x.load(simd).fused_mul_add(y.load(simd), sum);
    }
    total(sum)
}

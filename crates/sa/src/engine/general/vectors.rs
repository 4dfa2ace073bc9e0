//! A vector in each run of a group, as a column for each entry.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::engine::lanes::{LANES, Lanes, pack, transpose, unrolled};

const PARTS: usize = 4;
/// The runs of a group. A column then fills few enough registers for three to be at hand.
pub(super) const RUNS: usize = PARTS * LANES;

/// A number in each run.
pub(super) type Column = meanpath_formula::Column<RUNS>;
/// An index in each run.
pub(super) type Indices = [u32; RUNS];

pub(super) const ZERO: Column = Column::splat(0.0);

/// Rows of numbers, and after them one of zeros.
pub(super) struct Rows {
    packed: Vec<Lanes>,
    width: usize,
    pub(super) zeros: u32,
}

impl Rows {
    pub(super) fn new(width: usize, rows: impl ExactSizeIterator<Item = Vec<f64>>) -> Self {
        let (zeros, mut packed) = (rows.len() as u32, Vec::new());
        for row in rows.chain([vec![0.0; width]]) {
            packed.extend(pack(&row));
        }
        Self { packed, width, zeros }
    }

    /// Room for a row in each run.
    pub(super) fn vector(&self) -> Vec<Column> {
        vec![ZERO; self.width.next_multiple_of(2)]
    }

    /// Gives each run its own row.
    #[inline(always)]
    pub(super) fn gather<S: Simd>(&self, simd: S, rows: &Indices, vector: &mut [Column]) {
        for (part, rows) in rows.as_chunks().0.iter().enumerate() {
            transpose(
                simd,
                &self.packed,
                rows,
                vector,
                #[inline(always)]
                |column, values| values.store_array(&mut column.0.as_chunks_mut().0[part]),
            );
        }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, column: &Column) -> [f64x8<S>; PARTS] {
    let mut parts = [f64x8::splat(simd, 0.0); PARTS];
    unrolled!(part in [0 1 2 3] { parts[part] = f64x8::load_array(simd, column.0.as_chunks().0[part]); });
    parts
}

#[inline(always)]
fn store<S: Simd>(parts: [f64x8<S>; PARTS], column: &mut Column) {
    unrolled!(part in [0 1 2 3] { parts[part].store_array(&mut column.0.as_chunks_mut().0[part]); });
}

/// a·b + c.
#[inline(always)]
fn mul_add<S: Simd>(
    a: [f64x8<S>; PARTS],
    b: [f64x8<S>; PARTS],
    mut c: [f64x8<S>; PARTS],
) -> [f64x8<S>; PARTS] {
    unrolled!(part in [0 1 2 3] { c[part] = a[part].mul_add_precise(b[part], c[part]); });
    c
}

/// `sum` += x·y.
#[inline(always)]
pub(super) fn add_dot<S: Simd>(simd: S, sum: &mut Column, x: &[Column], y: &[Column]) {
    let mut parts = load(simd, sum);
    for (x, y) in x.iter().zip(y) {
        parts = mul_add(load(simd, x), load(simd, y), parts);
    }
    store(parts, sum);
}

/// `sum` += `factor` × x.
#[inline(always)]
pub(super) fn add_scaled<S: Simd>(simd: S, sum: &mut [Column], factor: &Column, x: &[Column]) {
    let factor = load(simd, factor);
    for (sum, x) in sum.iter_mut().zip(x) {
        store(mul_add(factor, load(simd, x), load(simd, sum)), sum);
    }
}

/// `sum` = `base` + `factor` × x.
#[inline(always)]
pub(super) fn set_sum<S: Simd>(
    simd: S,
    sum: &mut [Column],
    base: &[Column],
    factor: &Column,
    x: &[Column],
) {
    let factor = load(simd, factor);
    for ((sum, base), x) in sum.iter_mut().zip(base).zip(x) {
        store(mul_add(factor, load(simd, x), load(simd, base)), sum);
    }
}

/// a·b.
#[inline(always)]
fn product<S: Simd>(a: [f64x8<S>; PARTS], mut b: [f64x8<S>; PARTS]) -> [f64x8<S>; PARTS] {
    unrolled!(part in [0 1 2 3] { b[part] *= a[part]; });
    b
}

/// x *= `factor`.
#[inline(always)]
pub(super) fn scale<S: Simd>(simd: S, x: &mut [Column], factor: &Column) {
    let factor = load(simd, factor);
    for x in x {
        store(product(factor, load(simd, x)), x);
    }
}

/// `scaled` = `factor` × x.
#[inline(always)]
pub(super) fn set_scaled<S: Simd>(simd: S, scaled: &mut [Column], factor: &Column, x: &[Column]) {
    let factor = load(simd, factor);
    for (scaled, x) in scaled.iter_mut().zip(x) {
        store(product(factor, load(simd, x)), scaled);
    }
}

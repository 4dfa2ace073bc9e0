//! Numbers in groups of eight, and how rows of them become a vector for each entry.

use fearless_simd::prelude::*;
use fearless_simd::{f64x2, f64x4, f64x8};

pub(super) const LANES: usize = 8;

/// A loop over listed indices that is unrolled for certain, so that a constant shape folds away.
macro_rules! unrolled {
    ($index:ident in [$($value:literal)*] $body:block) => {$({
        let $index: usize = $value;
        $body
    })*};
}
pub(super) use unrolled;

/// Eight numbers on one cache line.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(super) struct Lanes(pub(super) [f64; LANES]);

/// Entry `index` of numbers that lie along the lanes.
#[inline(always)]
pub(super) fn entry(packed: &[Lanes], index: usize) -> f64 {
    packed[index / LANES].0[index % LANES]
}

/// Numbers laid along the lanes, and completed with zeros.
pub(super) fn pack(values: &[f64]) -> impl Iterator<Item = Lanes> + '_ {
    values
        .chunks(LANES)
        .map(|chunk| Lanes(std::array::from_fn(|lane| chunk.get(lane).copied().unwrap_or(0.0))))
}

/// Makes a vector of entry j of the table's `rows`, and stores it in `columns[j]`. Their number is even.
#[inline(always)]
pub(super) fn transpose<S: Simd, Column>(
    simd: S,
    table: &[Lanes],
    rows: &[u32; LANES],
    columns: &mut [Column],
    store: impl Fn(&mut Column, f64x8<S>),
) {
    let stride = columns.len().div_ceil(LANES);
    for (part, columns) in columns.chunks_mut(LANES).enumerate() {
        let mut parts = [&[0.0; LANES]; LANES];
        unrolled!(lane in [0 1 2 3 4 5 6 7] { parts[lane] = &table[rows[lane] as usize * stride + part].0; });
        if S::f64s::LEN == LANES && columns.len() > 2 {
            let whole = by_shuffles(simd, parts);
            unrolled!(index in [0 1 2 3 4 5 6 7] {
                if let Some(column) = columns.get_mut(index) {
                    store(column, whole[index]);
                }
            });
            continue;
        }
        // In narrower vectors, loading halves leaves only shuffles that stay within a half, which are the cheap ones.
        let columns = columns.as_chunks_mut::<2>().0;
        unrolled!(pair in [0 1 2 3] {
            if let Some([even, odd]) = columns.get_mut(pair) {
                let (low_even, low_odd) = unzip(simd, [parts[0], parts[1], parts[2], parts[3]], pair);
                let (high_even, high_odd) = unzip(simd, [parts[4], parts[5], parts[6], parts[7]], pair);
                store(even, low_even.combine(high_even));
                store(odd, low_odd.combine(high_odd));
            }
        });
    }
}

/// Three perfect shuffles transpose eight rows.
#[inline(always)]
fn by_shuffles<S: Simd>(simd: S, rows: [&[f64; LANES]; LANES]) -> [f64x8<S>; LANES] {
    let mut vectors = [f64x8::splat(simd, 0.0); LANES];
    unrolled!(row in [0 1 2 3 4 5 6 7] { vectors[row] = f64x8::load_array(simd, *rows[row]); });
    unrolled!(_round in [0 1 2] {
        let before = vectors;
        unrolled!(row in [0 1 2 3] {
            vectors[2 * row] = before[row].zip_low(before[row + 4]);
            vectors[2 * row + 1] = before[row].zip_high(before[row + 4]);
        });
    });
    vectors
}

/// The two entries of this pair, each from four rows.
#[inline(always)]
fn unzip<S: Simd>(simd: S, rows: [&[f64; LANES]; 4], pair: usize) -> (f64x4<S>, f64x4<S>) {
    let mut pairs = [f64x2::splat(simd, 0.0); 4];
    unrolled!(row in [0 1 2 3] { pairs[row] = f64x2::load_array(simd, rows[row].as_chunks().0[pair]); });
    let (a, b) = (pairs[0].combine(pairs[2]), pairs[1].combine(pairs[3]));
    let crossed = a.slide_within_blocks::<1>(b);
    let is_even = f64x4::load_array(simd, [0.0, 1.0, 0.0, 1.0]).simd_eq(0.0);
    (is_even.select(a, crossed), is_even.select(crossed, b))
}

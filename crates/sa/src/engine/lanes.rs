//! Numbers in groups of eight, and how rows of them become a vector for each entry.

use std::any::TypeId;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{Fallback, f64x2, f64x4, f64x8};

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
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Lanes(pub(super) [f64; LANES]);

impl Lanes {
    #[inline(always)]
    pub(super) fn load<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub(super) fn store<S: Simd>(&mut self, value: f64x8<S>) {
        value.store_array(&mut self.0);
    }
}

/// a·b + c, rounded once on every code path.
pub(super) trait Fused<S: Simd>: SimdFloat<S> {
    #[inline(always)]
    fn fused_mul_add(self, b: impl SimdInto<Self, S>, c: impl SimdInto<Self, S>) -> Self {
        if TypeId::of::<S>() == TypeId::of::<Fallback>() {
            return emulated(self, b.simd_into(self.token()), c.simd_into(self.token()));
        }
        self.mul_add_precise(b, c)
    }
}

impl<S: Simd, V: SimdFloat<S>> Fused<S> for V {}

/// Inlined, this would make the scalar path most of the code to compile.
#[inline(never)]
fn emulated<S: Simd, V: SimdFloat<S>>(a: V, b: V, c: V) -> V {
    a.mul_add_precise(b, c)
}

/// The numbers that lie along the lanes, one after the other.
#[inline(always)]
pub(super) fn flat(packed: &[Lanes]) -> &[f64] {
    bytemuck::cast_slice(packed)
}

#[inline(always)]
pub(super) fn flat_mut(packed: &mut [Lanes]) -> &mut [f64] {
    bytemuck::cast_slice_mut(packed)
}

/// Numbers laid along the lanes, and completed with zeros.
pub(super) fn pack(values: &[f64]) -> impl Iterator<Item = Lanes> + '_ {
    values
        .chunks(LANES)
        .map(|chunk| Lanes(std::array::from_fn(|lane| chunk.get(lane).copied().unwrap_or(0.0))))
}

/// The largest of a few numbers.
#[inline(always)]
pub(super) fn largest(values: &[f64]) -> f64 {
    let larger = |best: f64, value: f64| if best > value { best } else { value };
    // Two chains of comparisons halve the wait.
    let (pairs, last) = (values.as_chunks::<2>().0, values[values.len() - 1]);
    let mut best = pairs.first().copied().unwrap_or([last; 2]);
    for pair in pairs.iter().skip(1) {
        best = [larger(best[0], pair[0]), larger(best[1], pair[1])];
    }
    let best = larger(best[0], best[1]);
    if values.len().is_multiple_of(2) { best } else { larger(best, last) }
}

/// Adds the lanes in one fixed order.
#[inline(always)]
pub(super) fn total<S: Simd>(partial: f64x8<S>) -> f64 {
    let (low, high) = partial.split();
    let (low, high) = (low + high).split();
    let pair = low + high;
    pair[0] + pair[1]
}

/// How many entries are transposed at once.
pub(super) const QUAD: usize = 4;

/// Eight rows of four numbers, as a vector for each of the four entries.
#[inline(always)]
pub(super) fn transposed<S: Simd>(simd: S, rows: [&[f64; QUAD]; LANES]) -> [f64x8<S>; QUAD] {
    if S::f64s::LEN == LANES { by_whole_shuffles(simd, rows) } else { by_halves(simd, rows) }
}

/// The same for rows of eight. `receive` gets the first quad, and the second if more than four entries `count`.
#[inline(always)]
pub(super) fn transpose<'a, S: Simd>(
    simd: S,
    count: usize,
    row: impl Fn(usize) -> &'a Lanes,
    mut receive: impl FnMut(usize, [f64x8<S>; QUAD]),
) {
    let mut rows = [&[[0.0; QUAD]; 2]; LANES];
    unrolled!(lane in [0 1 2 3 4 5 6 7] { rows[lane] = bytemuck::cast_ref(row(lane)); });
    unrolled!(half in [0 1] {
        if half == 0 || count > QUAD {
            let mut quads = [&[0.0; QUAD]; LANES];
            unrolled!(lane in [0 1 2 3 4 5 6 7] { quads[lane] = &rows[lane][half]; });
            receive(half, transposed(simd, quads));
        }
    });
}

#[inline(always)]
fn by_whole_shuffles<S: Simd>(simd: S, rows: [&[f64; QUAD]; LANES]) -> [f64x8<S>; QUAD] {
    let mut vectors = [f64x8::splat(simd, 0.0); QUAD];
    unrolled!(pair in [0 1 2 3] {
        let first = pair / 2 * 4 + pair % 2;
        vectors[pair] = f64x4::load_array(simd, *rows[first]).combine(f64x4::load_array(simd, *rows[first + 2]));
    });
    // Two entries of each even row, or of each odd one. Then they trade places within pairs, which is cheaper.
    let [even, odd, later_even, later_odd] = vectors;
    let entries = [
        [even.unzip_low(later_even), odd.unzip_low(later_odd)],
        [even.unzip_high(later_even), odd.unzip_high(later_odd)],
    ];
    let is_even = f64x8::load_array(simd, [0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0]).simd_eq(0.0);
    unrolled!(entry in [0 1] {
        let [even, odd] = entries[entry];
        let crossed = even.slide_within_blocks::<1>(odd);
        (vectors[entry], vectors[entry + 2]) = (is_even.select(even, crossed), is_even.select(crossed, odd));
    });
    vectors
}

/// In narrower vectors, loading halves leaves only shuffles that stay within a half, which are the cheap ones.
#[inline(always)]
fn by_halves<S: Simd>(simd: S, rows: [&[f64; QUAD]; LANES]) -> [f64x8<S>; QUAD] {
    let mut vectors = [f64x8::splat(simd, 0.0); QUAD];
    unrolled!(pair in [0 1] {
        let (low_even, low_odd) = unzip(simd, [rows[0], rows[1], rows[2], rows[3]], pair);
        let (high_even, high_odd) = unzip(simd, [rows[4], rows[5], rows[6], rows[7]], pair);
        vectors[2 * pair] = low_even.combine(high_even);
        vectors[2 * pair + 1] = low_odd.combine(high_odd);
    });
    vectors
}

/// The two entries of this pair, each from four rows.
#[inline(always)]
fn unzip<S: Simd>(simd: S, rows: [&[f64; QUAD]; 4], pair: usize) -> (f64x4<S>, f64x4<S>) {
    let mut pairs = [f64x2::splat(simd, 0.0); 4];
    unrolled!(row in [0 1 2 3] { pairs[row] = f64x2::load_array(simd, rows[row].as_chunks().0[pair]); });
    let (a, b) = (pairs[0].combine(pairs[2]), pairs[1].combine(pairs[3]));
    let crossed = a.slide_within_blocks::<1>(b);
    let is_even = f64x4::load_array(simd, [0.0, 1.0, 0.0, 1.0]).simd_eq(0.0);
    (is_even.select(a, crossed), is_even.select(crossed, b))
}

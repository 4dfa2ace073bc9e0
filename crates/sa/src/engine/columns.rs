//! A number in each lane of a group.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::lanes::{Fused, LANES};

/// How many vectors of eight a column fills. Three columns then fit in the processor's registers.
pub(super) const PARTS: usize = 4;
/// The lanes of a group. Each holds one run of one case.
pub(super) const GROUP: usize = PARTS * LANES;

pub(super) type Column = meanpath_formula::Column<GROUP>;
pub(super) type Indices = [u32; GROUP];

/// A column in the processor's registers.
pub(super) type Parts<S> = [f64x8<S>; PARTS];

/// A loop over the parts, whose work the processor then overlaps.
macro_rules! each_part {
    ($part:ident $body:block) => {
        $crate::engine::lanes::unrolled!($part in [0 1 2 3] $body)
    };
}
pub(super) use each_part;

pub(super) const ZEROS: Column = Column::splat(0.0);

/// Eight lanes of a column.
#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, column: &Column, part: usize) -> f64x8<S> {
    f64x8::load_array_ref(simd, &column.0.as_chunks().0[part])
}

#[inline(always)]
pub(super) fn store<S: Simd>(values: f64x8<S>, column: &mut Column, part: usize) {
    values.store_array(&mut column.0.as_chunks_mut().0[part]);
}

#[inline(always)]
pub(super) fn load_all<S: Simd>(simd: S, column: &Column) -> Parts<S> {
    let mut parts = [f64x8::splat(simd, 0.0); PARTS];
    each_part!(part { parts[part] = load(simd, column, part); });
    parts
}

#[inline(always)]
pub(super) fn store_all<S: Simd>(parts: Parts<S>, column: &mut Column) {
    each_part!(part { store(parts[part], column, part); });
}

/// a·b + c.
#[inline(always)]
pub(super) fn mul_add<S: Simd>(a: Parts<S>, b: Parts<S>, mut c: Parts<S>) -> Parts<S> {
    each_part!(part { c[part] = a[part].fused_mul_add(b[part], c[part]); });
    c
}

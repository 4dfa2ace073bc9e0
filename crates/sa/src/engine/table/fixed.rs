//! A table under a fixed policy, whose transitions are drawn a block ahead.

use super::{Table, largest};
use crate::engine::lanes::LANES;

/// Takes each run through a block.
#[inline(always)]
pub(super) fn update(
    table: &Table<'_>,
    width: usize,
    transitions: &[[u32; LANES]],
    values: &mut [Vec<f64>],
    sizes: &[f64],
) {
    let (updates, slopes) = (&table.updates[..], table.slopes);
    for (transitions, &size) in transitions.iter().zip(sizes) {
        for (values, &transition) in values.iter_mut().zip(transitions) {
            let (update, values) = (&updates[transition as usize], &mut values[..]);
            let next = update.next as usize;
            let best = largest(&values[next..next + width]);
            update.apply(values, slopes, size, best);
        }
    }
}

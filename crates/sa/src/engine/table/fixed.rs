//! A table under a fixed policy, whose transitions are drawn a block ahead.

use super::Table;
use crate::engine::lanes::{LANES, largest};

/// How many walks take turns. Their tables would crowd the cache, so they are updated eight at a time.
pub(super) const WALKS: usize = 2 * LANES;

/// Takes each run through a block.
#[inline(always)]
pub(super) fn update(
    table: &Table<'_>,
    width: usize,
    transitions: &[[u32; WALKS]],
    values: &mut [f64],
    sizes: &[f64],
) {
    let (updates, slopes, stride) = (&table.updates[..], table.slopes, table.stride());
    for (part, values) in values.chunks_mut(LANES * stride).enumerate() {
        for (transitions, &size) in transitions.iter().zip(sizes) {
            let mut rest = &mut *values;
            for &transition in &transitions.as_chunks::<LANES>().0[part] {
                let Some(values) = rest.split_off_mut(..stride) else { break };
                let update = &updates[transition as usize];
                let next = update.next as usize;
                let best = largest(&values[next..next + width]);
                slopes.apply(&mut values[update.entry as usize], size, update.constant, best);
            }
        }
    }
}

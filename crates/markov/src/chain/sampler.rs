use std::hint::select_unpredictable;
use std::ops::Range;

use meanpath_linalg::vector;
use rand::Rng;

use crate::{Chain, Stream};

/// Draws a chain's transitions in constant time, by Walker's alias method.
///
/// One draw picks a column of the state's row, and then one of that column's two transitions.
/// Each probability is met to within 2⁻³², and one that is zero is never drawn.
#[derive(Clone, Debug)]
pub struct Sampler {
    /// For each state and the hub: its first column, and how many it has.
    rows: Vec<(u32, u32)>,
    columns: Vec<Column>,
    hub: u32,
    /// The number of columns of every state, if they all have the same and none restarts.
    common_width: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
#[repr(align(16))]
struct Column {
    /// Below this, the column yields its own transition.
    threshold: u32,
    alias: u32,
    /// Where its own transition leads and, in the high half, where the alias does. As one number, they are
    /// loaded before the choice is known.
    targets: u64,
}

impl Sampler {
    /// Builds the tables.
    pub fn new(chain: &Chain) -> Self {
        Self::of_rows(chain, (0..chain.hub()).map(|state| chain.row(state)).collect())
    }

    /// A sampler whose "state" i stands for transitions `firsts[i]..firsts[i + 1]`, which it draws in
    /// proportion to their probabilities. The `firsts` rise from 0 to the number of transitions.
    pub fn of_groups(chain: &Chain, firsts: &[usize]) -> Self {
        Self::of_rows(chain, firsts.windows(2).map(|ends| ends[0]..ends[1]).collect())
    }

    fn of_rows(chain: &Chain, mut rows: Vec<Range<usize>>) -> Self {
        let width = rows[0].len();
        let is_regular = rows.iter().all(|row| row.len() == width)
            && chain.transitions().all(|k| k.to != chain.hub());
        rows.push(chain.row(chain.hub()));
        Self {
            columns: rows.iter().flat_map(|row| alias_columns(chain, row.clone())).collect(),
            rows: rows.iter().map(|row| (row.start as u32, row.len() as u32)).collect(),
            hub: chain.hub() as u32,
            common_width: is_regular.then_some(width as u32),
        }
    }

    /// A state from the start distribution.
    pub fn start(&self, stream: &mut Stream) -> u32 {
        self.start_by(stream.next_u64())
    }

    /// The same, given the one draw that it takes.
    #[inline]
    pub fn start_by(&self, draw: u64) -> u32 {
        pick(&self.columns, self.rows[self.rows.len() - 1], draw).1
    }

    /// A transition from a state that the chain can reach: its number, and the next state.
    #[inline(always)]
    pub fn step(&self, state: u32, stream: &mut Stream) -> (u32, u32) {
        self.step_by(state, stream.next_u64())
    }

    /// The same, given the one draw that it takes.
    #[inline(always)]
    pub fn step_by(&self, state: u32, draw: u64) -> (u32, u32) {
        if let Some(width) = self.common_width {
            return pick(&self.columns, (state * width, width), draw);
        }
        let (transition, target) = pick(&self.columns, self.rows[state as usize], draw);
        (transition, if target == self.hub { self.restart(draw) } else { target })
    }

    /// For a caller that keeps what it needs of the transitions in a table of its own: each column's threshold, its
    /// own transition, and its alias.
    pub fn columns(&self) -> impl Iterator<Item = (u32, [u32; 2])> {
        let of_states = self.rows[self.rows.len() - 1].0;
        (0..of_states)
            .zip(&self.columns)
            .map(|(own, column)| (column.threshold, [own, column.alias]))
    }

    /// The column that a draw picks in a state, and a number. From the threshold on, that picks the alias.
    #[inline(always)]
    pub fn column_by(&self, state: u32, draw: u64) -> (u32, u32) {
        split(
            self.common_width
                .map_or_else(|| self.rows[state as usize], |width| (state * width, width)),
            draw,
        )
    }

    /// A transition from each of some states, with a draw for each.
    #[inline(never)] // As arguments, the slices are known not to overlap the tables.
    pub fn step_each(
        &self,
        states: &[u32],
        draws: &[u64],
        transitions: &mut [u32],
        next: &mut [u32],
    ) {
        if let Some(width) = self.common_width.filter(|_| states.len().is_multiple_of(8)) {
            return pick_in_eights(&self.columns, width, states, draws, transitions, next);
        }
        let moves = transitions.iter_mut().zip(next);
        for ((&state, &draw), (transition, next)) in states.iter().zip(draws).zip(moves) {
            (*transition, *next) = self.step_by(state, draw);
        }
    }

    /// Takes at least the first `count` of `N` walks from their `states` through some steps, one draw each, and writes
    /// down the transitions and the states that they lead to.
    #[inline(always)] // So that it takes the caller's instructions.
    pub fn walk<const N: usize>(
        &self,
        count: usize,
        states: [u32; N],
        draws: &[[u64; N]],
        transitions: &mut [[u32; N]],
        later: &mut [[u32; N]],
    ) {
        let (mut states, columns) = (&states, &self.columns[..]);
        // Taking all the walks is faster than taking most of them.
        let width = self.common_width.filter(|_| 4 * count >= 3 * N && N.is_multiple_of(8));
        for (draws, (transitions, next)) in draws.iter().zip(transitions.iter_mut().zip(later)) {
            if let Some(width) = width {
                pick_in_eights(columns, width, states, draws, transitions, next);
            } else {
                self.step_each(&states[..count], draws, transitions, next);
            }
            states = next;
        }
    }

    /// A transition has spent only the high bits of its draw. SplitMix's finalizer spreads the rest
    /// over a second one, so that every step takes exactly one draw from its stream.
    #[inline]
    fn restart(&self, draw: u64) -> u32 {
        let mixed = (draw ^ (draw >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        self.start_by(mixed ^ (mixed >> 31))
    }
}

/// The transition that a draw picks in the row with these columns, and where it leads.
#[inline(always)]
fn pick(columns: &[Column], row: (u32, u32), draw: u64) -> (u32, u32) {
    let (own, rest) = split(row, draw);
    let column = &columns[own as usize];
    let is_alias = rest >= column.threshold;
    let target = select_unpredictable(is_alias, column.targets >> 32, column.targets);
    (select_unpredictable(is_alias, column.alias, own), target as u32)
}

/// The same in several rows of one width. The compiler unrolls each eight.
#[inline(always)]
fn pick_in_eights(
    columns: &[Column],
    width: u32,
    states: &[u32],
    draws: &[u64],
    transitions: &mut [u32],
    next: &mut [u32],
) {
    let before = states.as_chunks::<8>().0.iter().zip(draws.as_chunks::<8>().0);
    let after = transitions.as_chunks_mut::<8>().0.iter_mut().zip(next.as_chunks_mut::<8>().0);
    for ((states, draws), (transitions, next)) in before.zip(after) {
        for i in 0..8 {
            (transitions[i], next[i]) = pick(columns, (states[i] * width, width), draws[i]);
        }
    }
}

/// A column of a row, and what is left of the draw.
#[inline(always)]
fn split((first, width): (u32, u32), draw: u64) -> (u32, u32) {
    let scaled = u128::from(draw) * u128::from(width);
    (first + (scaled >> 64) as u32, (scaled >> 32) as u32)
}

/// Vose's construction, for the row with these transitions.
fn alias_columns(chain: &Chain, row: Range<usize>) -> Vec<Column> {
    let (first, width, targets) = (row.start, row.len(), &chain.0.targets[row.clone()]);
    let chances = &chain.0.probabilities[row];
    let mut loads = vector::scaled(width as f64 / chances.iter().sum::<f64>(), chances);
    let column = |own: usize, alias: usize, load: f64| Column {
        threshold: (load * 2_f64.powi(32)) as u32,
        alias: (first + alias) as u32,
        targets: u64::from(targets[alias]) << 32 | u64::from(targets[own]),
    };
    let mut columns: Vec<_> = (0..width).map(|own| column(own, own, 0.0)).collect();
    let (mut light, mut heavy): (Vec<_>, Vec<_>) = (0..width).partition(|&i| loads[i] < 1.0);
    while let (Some(&taker), Some(&giver)) = (light.last(), heavy.last()) {
        light.pop();
        columns[taker] = column(taker, giver, loads[taker]);
        loads[giver] -= 1.0 - loads[taker];
        if loads[giver] < 1.0 {
            light.extend(heavy.pop());
        }
    }
    // What is left is full up to rounding, and is its own alias.
    columns
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn evenly_spread_draws_meet_the_probabilities(weights in prop::collection::vec(0..4_u8, 1..9)) {
            let total: f64 = weights.iter().map(|&weight| f64::from(weight)).sum();
            prop_assume!(total > 0.0);
            let row = weights.iter().map(|&weight| (0, f64::from(weight) / total));
            let sampler = Sampler::new(&Chain::new(&[1.0], [row]).unwrap());
            let mut counts = vec![0.0; weights.len()];
            for draw in (0..4096).map(|i| i << 52).chain([u64::MAX]) {
                counts[sampler.step_by(0, draw).0 as usize] += 1.0 / 4096.0;
            }
            for (count, &weight) in counts.into_iter().zip(&weights) {
                prop_assert!((count - f64::from(weight) / total).abs() < 0.003);
                prop_assert_eq!(count == 0.0, weight == 0);
            }
        }
    }
}

use std::hint::select_unpredictable;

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
    targets: Vec<u32>,
    hub: u32,
}

#[derive(Clone, Copy, Debug)]
struct Column {
    /// Below this, the column yields its own transition.
    threshold: u32,
    alias: u32,
}

impl Sampler {
    /// Builds the tables.
    pub fn new(chain: &Chain) -> Self {
        let rows = (0..=chain.hub()).map(|node| chain.row(node));
        let columns =
            rows.clone().flat_map(|row| alias_columns(row.start, &chain.0.probabilities[row]));
        Self {
            columns: columns.collect(),
            rows: rows.map(|row| (row.start as u32, row.len() as u32)).collect(),
            targets: chain.0.targets.clone(),
            hub: chain.hub() as u32,
        }
    }

    /// A state from the start distribution.
    pub fn start(&self, stream: &mut Stream) -> u32 {
        self.targets[self.pick(self.hub, stream.next_u64()) as usize]
    }

    /// A transition from a state that the chain can reach: its number, and the next state.
    #[inline(always)]
    pub fn step(&self, state: u32, stream: &mut Stream) -> (u32, u32) {
        let transition = self.pick(state, stream.next_u64());
        let target = self.targets[transition as usize];
        (transition, if target == self.hub { self.start(stream) } else { target })
    }

    #[inline(always)]
    fn pick(&self, node: u32, draw: u64) -> u32 {
        let (first, width) = self.rows[node as usize];
        let scaled = u128::from(draw) * u128::from(width);
        let own = first + (scaled >> 64) as u32;
        let column = self.columns[own as usize];
        select_unpredictable(((scaled >> 32) as u32) < column.threshold, own, column.alias)
    }
}

/// Vose's construction, for a row whose transitions are numbered from `first`.
fn alias_columns(first: usize, probabilities: &[f64]) -> Vec<Column> {
    let width = probabilities.len();
    let mut loads: Vec<f64> = probabilities.iter().map(|p| p * width as f64).collect();
    let mut columns: Vec<_> =
        (0..width).map(|i| Column { threshold: 0, alias: (first + i) as u32 }).collect();
    let (mut light, mut heavy): (Vec<_>, Vec<_>) = (0..width).partition(|&i| loads[i] < 1.0);
    while let (Some(&taker), Some(&giver)) = (light.last(), heavy.last()) {
        light.pop();
        columns[taker] = Column {
            threshold: (loads[taker] * 2_f64.powi(32)) as u32,
            alias: (first + giver) as u32,
        };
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
                counts[sampler.pick(0, draw) as usize] += 1.0 / 4096.0;
            }
            for (count, &weight) in counts.into_iter().zip(&weights) {
                prop_assert!((count - f64::from(weight) / total).abs() < 0.003);
                prop_assert_eq!(count == 0.0, weight == 0);
            }
        }
    }
}

use rand::seq::index;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::{Draft, Error, MAX_OUTCOMES, MAX_STATES, Row, Stream};

/// A seeded random model with discount 0.9. Each pair has `branching` successors with random
/// probabilities and normal rewards. One of them is the next state of a ring, so that every policy
/// visits every state. With a branching of 1 that would make all actions alike, so then only action 0
/// follows the ring, and the others lead to random states.
pub fn garnet(states: usize, actions: usize, branching: usize, seed: u64) -> Result<Draft, Error> {
    within("the number of states", states, MAX_STATES)?;
    within("the branching", branching, states)?;
    within(
        "the number of actions",
        actions,
        MAX_OUTCOMES / (states * branching).min(MAX_OUTCOMES),
    )?;
    within("the number of outcomes", states * branching * actions, MAX_OUTCOMES)?;
    let mut stream = Stream::seed_from_u64(seed);
    let mut rows = Vec::with_capacity(states * actions * branching);
    for (state, action) in (0..states * actions).map(|pair| (pair / actions, pair % actions)) {
        let others =
            index::sample(&mut stream, states - 1, branching - 1).into_iter().map(|i| i + 1);
        let weights: Vec<f64> = (0..branching).map(|_| stream.random_range(0.1..1.0)).collect();
        let total: f64 = weights.iter().sum();
        let leaves_ring = branching == 1 && action > 0;
        let first = if leaves_ring { stream.random_range(0..states) } else { 0 };
        for (skip, weight) in [first].into_iter().chain(others).zip(weights) {
            let next = (state + 1 + skip) % states;
            rows.push(Row::new(state, action, next, weight / total, stream.sample(StandardNormal)));
        }
    }
    Ok(Draft::new(rows, 0.9))
}

/// An empty square room with discount 0.9, which mixes slowly. States go row by row, the actions
/// are north, south, east and west, and a move into the last column pays 1.
pub fn grid(side: usize) -> Result<Draft, Error> {
    within("the side", side, MAX_STATES.isqrt())?;
    let outcome = |state, action| {
        let next = move_on_grid(side, state, action);
        Row::new(state, action, next, 1.0, f64::from(next % side == side - 1))
    };
    Ok(Draft::new((0..4 * side * side).map(|pair| outcome(pair / 4, pair % 4)), 0.9))
}

/// The cell to the north, south, east or west; the same cell at a wall.
pub(super) fn move_on_grid(side: usize, state: usize, action: usize) -> usize {
    let (row, column) = (state / side, state % side);
    match action {
        0 if row > 0 => state - side,
        1 if row + 1 < side => state + side,
        2 if column + 1 < side => state + 1,
        3 if column > 0 => state - 1,
        _ => state,
    }
}

fn within(what: &str, count: usize, limit: usize) -> Result<(), Error> {
    match (1..=limit).contains(&count) {
        true => Ok(()),
        false => Err(Error::out_of_range(what, format!("from 1 to {limit}"), count as f64)),
    }
}

//! Sums along a chain that loses some of its mass at each step.
//!
//! The chance of staying put is never used. A state is left at the rate of its exits, and their sum
//! keeps its digits where 1 − p would have none.

use meanpath_linalg::{Error, Resolvent, Sparse, dense, vector};

use crate::ELIMINATION_LIMIT;

/// A solve loses a digit for each power of ten in the moves that a run makes. Up to here, ten are left.
const MANY_MOVES: f64 = 1e6;
/// Up to here five are left, which must do for a chain that is too large to eliminate.
const TOO_MANY_MOVES: f64 = 1e11;

/// The chain as it is seen only when it moves.
pub(super) struct LeakingChain {
    /// The chance that a move goes to each other state.
    moves: Sparse,
    /// The chance that it leaks instead.
    leaks: Vec<f64>,
    /// The chance of either, at each step.
    exits: Vec<f64>,
}

impl LeakingChain {
    /// The chain with these steps, whose rows miss 1 by `leaks`. Every state must lead to a leak.
    pub(super) fn new(steps: &Sparse, leaks: &[f64]) -> Self {
        let states = 0..steps.height();
        let elsewhere = |state: usize| steps.row(state).filter(move |&(next, _)| next != state);
        let exit = |state: usize| leaks[state] + elsewhere(state).map(|(_, p)| p).sum::<f64>();
        let exits: Vec<f64> = states.clone().map(exit).collect();
        let row = |state: usize| {
            let exit = exits[state];
            elsewhere(state).map(move |(next, p)| (next, p / exit))
        };
        Self {
            moves: Sparse::from_rows(steps.height(), states.clone().map(row)),
            leaks: states.map(|state| leaks[state] / exits[state]).collect(),
            exits,
        }
    }

    /// From each state, the expected sum of `gains` over the steps until the chain leaks.
    pub(super) fn total(&self, gains: &[f64]) -> Result<Vec<f64>, Error> {
        let per_move: Vec<f64> = gains.iter().zip(&self.exits).map(|(g, exit)| g / exit).collect();
        let resolvent = Resolvent::new(&self.moves)?;
        let moves = self.most_moves(&resolvent);
        if moves > MANY_MOVES && self.leaks.len() <= ELIMINATION_LIMIT {
            Ok(self.eliminate(per_move))
        } else if moves <= TOO_MANY_MOVES {
            resolvent.solve_entrywise(&per_move)
        } else {
            Err(Error::Singular(f64::EPSILON * moves))
        }
    }

    /// At least the mean number of moves from any state; infinite if a solve cannot tell.
    fn most_moves(&self, resolvent: &Resolvent) -> f64 {
        let bound = vector::min(self.leaks.iter().copied()).recip();
        if bound <= MANY_MOVES {
            return bound;
        }
        match resolvent.solve(&vec![1.0; self.leaks.len()]) {
            Ok(moves) if moves.iter().all(|&count| count > 0.0) => vector::sup_norm(&moves),
            _ => f64::INFINITY,
        }
    }

    /// Removes the states one by one, as Grassmann, Taksar and Heyman do, and so never subtracts chances.
    fn eliminate(&self, mut totals: Vec<f64>) -> Vec<f64> {
        let mut rows = dense::to_rows(&self.moves.to_dense());
        let mut leaks = self.leaks.clone();
        for last in (0..rows.len()).rev() {
            let (kept, removed) = rows.split_at_mut(last);
            let onward = &mut removed[0];
            onward.truncate(last);
            let exit = leaks[last] + onward.iter().sum::<f64>();
            for chance in onward.iter_mut() {
                *chance /= exit;
            }
            leaks[last] /= exit;
            totals[last] /= exit;
            for (state, row) in kept.iter_mut().enumerate().filter(|(_, row)| row[last] > 0.0) {
                let entering = row[last];
                vector::add_scaled(row, entering, onward);
                leaks[state] += entering * leaks[last];
                totals[state] += entering * totals[last];
            }
        }
        for state in 0..rows.len() {
            totals[state] += vector::dot(&rows[state], &totals[..state]);
        }
        totals
    }
}

use meanpath_formula::{Expr, Program};
use meanpath_linalg::vector;
use meanpath_markov::{Chain, Stream};
use rand::RngExt;

use crate::Error;
use crate::error::require_length;

/// How far a row may miss the sum 1, or an entry fall below 0, by rounding.
const ROUNDING: f64 = 1e-9;

/// A Markov chain whose probabilities are formulas in the variables of a recursion. It starts in state 0.
#[derive(Clone, Debug)]
pub struct ControlledChain {
    entries: Vec<Vec<Expr>>,
    rows: Vec<Program>,
}

impl ControlledChain {
    /// The chain with this square matrix.
    pub fn new(entries: Vec<Vec<Expr>>) -> Result<Self, Error> {
        for row in &entries {
            require_length("a row of the chain", "state", entries.len(), row.len())?;
        }
        Ok(Self { rows: entries.iter().map(Program::new).collect(), entries })
    }

    /// A chain in which all that can ever happen is equally likely.
    pub fn graph(&self) -> Result<Chain, Error> {
        let even = |row: &Vec<Expr>| {
            let count = row.iter().filter(|entry| !entry.is_zero()).count() as f64;
            row.iter()
                .map(|entry| if entry.is_zero() { 0.0 } else { count.recip() })
                .collect::<Vec<_>>()
        };
        Ok(Chain::from_matrix(&self.entries.iter().map(even).collect::<Vec<_>>())?)
    }

    /// The chain while the variables are x.
    pub fn at(&self, x: &[f64]) -> Result<Chain, Error> {
        let rows =
            (0..self.rows.len()).map(|state| self.row(state, x)).collect::<Result<Vec<_>, _>>()?;
        Ok(Chain::from_matrix(&rows)?)
    }

    fn row(&self, state: usize, x: &[f64]) -> Result<Vec<f64>, Error> {
        let row = self.rows[state].evaluate(x);
        let is_law = vector::min(row.iter().copied()) >= -ROUNDING
            && (row.iter().sum::<f64>() - 1.0).abs() <= ROUNDING;
        if !is_law {
            return Err(Error::Rule(format!(
                "row {state} of the chain is {row:?} at {x:?}, and those are no probabilities"
            )));
        }
        Ok(row.into_iter().map(|chance| chance.max(0.0)).collect())
    }

    /// The state after this one; none if its row holds no probabilities at x.
    pub(crate) fn draw(&self, state: usize, x: &[f64], stream: &mut Stream) -> Option<usize> {
        let (row, mut left) = (self.row(state, x).ok()?, stream.random::<f64>());
        let passes = |chance: &f64| {
            left -= chance;
            left < 0.0
        };
        row.iter().position(passes).or_else(|| row.iter().rposition(|&chance| chance > 0.0))
    }
}

//! The mean field of a table, and its Jacobian.

use std::borrow::Cow;

use meanpath_linalg::{Sparse, Subspace, vector};

use super::Table;
use crate::Error;
use crate::field::{MeanOde, Slope};

/// Two tables are each taken to follow the field of one, as they do once they agree.
impl MeanOde for Table<'_> {
    fn velocity(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        let shares = self.shares(x)?;
        let mut velocity = Vec::new();
        for q in x.chunks(shares.len()) {
            velocity.extend(vector::entrywise_product(&shares, &self.step.errors(q)?));
        }
        Ok(velocity)
    }

    fn slope(&self, x: &[f64]) -> Result<Slope, Error> {
        let (step, shares) = (&self.step, self.shares(x)?);
        let mut rows = Vec::new();
        for (first, q) in (0..).step_by(shares.len()).zip(x.chunks(shares.len())) {
            let weights = step.backup_weights(q)?;
            for (row, share) in shares.iter().enumerate() {
                let mut entries = vec![(first + row, share * step.own[row])];
                for (next, onward) in step.next.row(row).filter(|_| self.moves[row]) {
                    entries.extend(
                        step.rows_of(next).map(|to| (first + to, share * onward * weights[to])),
                    );
                }
                rows.push(entries);
            }
        }
        Ok(Slope::Sparse(Sparse::from_rows(x.len(), rows)))
    }

    fn directions(&self) -> Cow<'_, Subspace> {
        let one = Subspace::of_axes(self.moves.len(), &Vec::from_iter(self.moving_rows()));
        Cow::Owned(if self.is_twinned() { one.times(&one) } else { one })
    }

    fn visits(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        Ok(self.shares(x)?.repeat(x.len() / self.moves.len()))
    }

    fn work(&self) -> f64 {
        let laws = if self.step.learner.exploration().is_some() {
            (self.step.states() as f64).powi(3)
        } else {
            0.0
        };
        laws + 2000.0 * (self.step.next.entries() + self.moves.len()) as f64
    }
}

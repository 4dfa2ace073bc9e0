//! Several time scales. The fastest weights see the others as frozen, and the others see them as settled:
//! settle the fastest, put it in, and go on.

use meanpath_linalg::{HurwitzTest, Matrix, Stability, dense, hurwitz_test, vector};

use super::Affine;
use crate::Error;
use crate::fact::Fact;
use crate::field::along_basis;
use crate::process::Steps;

/// One time scale, once the faster ones have settled.
pub(crate) struct Scale {
    /// Its own among the directions that move.
    pub(crate) coordinates: Vec<usize>,
    /// The Schur complement of the faster scales, on those.
    pub(crate) matrix: Matrix,
    /// What an increment of all coordinates, times their gains, does to them in the end.
    pub(crate) response: Matrix,
    /// Its direction covers all coordinates.
    pub(super) test: HurwitzTest,
    pub(crate) is_hurwitz: Fact,
}

impl Affine<'_> {
    /// The time scales from the fastest on, up to the first that is not stable.
    pub(crate) fn scales(&self, steps: &Steps) -> Result<Vec<Scale>, Error> {
        let (groups, mut gains) = (steps.time_scales(), self.gains(steps)?);
        let mut ranks = vec![0.0; gains.len()];
        for (rank, group) in groups.iter().enumerate() {
            for block in group {
                ranks[block.weights.clone()].fill(rank as f64);
                if block.is_carried {
                    // Their gains can be huge, and bear on nothing but the rounding.
                    gains[block.weights.clone()].fill(1.0);
                }
            }
        }
        let ranks = along_basis(&self.moving, &ranks);
        let (mut a, mut uncertainty) =
            (self.gained_matrix(&gains), self.uncertainty(&gains).norm());
        let mut response = Matrix::identity(ranks.len(), ranks.len());
        let all: Vec<usize> = (0..ranks.len()).collect();

        let mut scales: Vec<Scale> = Vec::new();
        for rank in (0..groups.len()).map(|rank| rank as f64) {
            let own: Vec<usize> = all.iter().copied().filter(|&j| ranks[j] == rank).collect();
            let slower: Vec<usize> = all.iter().copied().filter(|&j| ranks[j] > rank).collect();
            let matrix = part(&a, &own, &own);
            let mut test = hurwitz_test(&matrix, uncertainty)?;
            if let Stability::Growing(growth) = &mut test.stability {
                let mut whole = vec![0.0; all.len()];
                own.iter().zip(&growth.direction).for_each(|(&j, &entry)| whole[j] = entry);
                // Along it the faster weights are settled, the slowest of them first.
                for faster in scales.iter().rev() {
                    let pull = dense::apply(&part(&a, &faster.coordinates, &all), &whole);
                    for (&j, entry) in
                        faster.coordinates.iter().zip(dense::solve(&faster.matrix, &pull)?)
                    {
                        whole[j] = -entry;
                    }
                }
                growth.direction = vector::normalized(&whole);
            }
            let is_hurwitz = self.is_hurwitz(&test);
            let goes_on = is_hurwitz.holds() && !slower.is_empty();
            if goes_on {
                let settled = dense::solve_many(&matrix, &part(&a, &own, &slower))?;
                let felt = dense::solve_many(
                    &matrix.transpose().to_owned(),
                    &part(&a, &slower, &own).transpose().to_owned(),
                )?;
                uncertainty *= (1.0 + settled.norm_l2()) * (1.0 + felt.norm_l2());
                for rows in [&mut a, &mut response] {
                    let through_own = felt.transpose() * part(rows, &own, &all);
                    for (i, &row) in slower.iter().enumerate() {
                        all.iter().for_each(|&j| rows[(row, j)] -= through_own[(i, j)]);
                    }
                }
            }
            scales.push(Scale {
                response: part(&response, &own, &all),
                coordinates: own,
                matrix,
                test,
                is_hurwitz,
            });
            if !goes_on {
                break;
            }
        }
        Ok(scales)
    }
}

fn part(a: &Matrix, rows: &[usize], columns: &[usize]) -> Matrix {
    Matrix::from_fn(rows.len(), columns.len(), |i, j| a[(rows[i], columns[j])])
}

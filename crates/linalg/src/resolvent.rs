use std::sync::OnceLock;

use faer::linalg::solvers::{PartialPivLu, Solve};
use faer::sparse::linalg::solvers::Lu;
use faer::sparse::{SparseColMat, Triplet};

use crate::krylov::bicgstab;
use crate::vector::{add_scaled, difference, sup_norm};
use crate::{Error, Sparse, check_residual, dense, expect_size};

const DENSE_LIMIT: usize = 1000;

/// A fast-mixing chain needs far fewer iterations, and would fill its factors. A chain that needs
/// more has narrow cuts, and those are what keeps sparse factors sparse.
const ITERATIONS_BEFORE_FACTORING: usize = 400;

/// (I − M)⁻¹ for a sparse M, as a solver that checks each answer.
pub struct Resolvent {
    /// I − M.
    system: Sparse,
    dense: Option<PartialPivLu<f64>>,
    sparse: OnceLock<Option<Lu<usize, f64>>>,
}

impl Resolvent {
    /// Prepares to solve x = Mx + b.
    pub fn new(m: &Sparse) -> Result<Self, Error> {
        let row = |i| m.row(i).map(|(j, value)| (j, -value)).chain([(i, 1.0)]);
        Self::of_system(Sparse::from_rows(m.width(), (0..m.height()).map(row)))
    }

    /// The same, given I − M itself, for a caller who can form its diagonal without cancellation.
    pub fn of_system(system: Sparse) -> Result<Self, Error> {
        expect_size(system.height(), system.width())?;
        // A dense solve costs the square of the size, and an iterative one some hundred times the entries.
        let dense = (system.height() <= DENSE_LIMIT
            && system.height().pow(2) <= (50 * system.entries()).max(100_000))
        .then(|| system.to_dense().partial_piv_lu());
        Ok(Self { system, dense, sparse: OnceLock::new() })
    }

    /// The x with x = Mx + b.
    pub fn solve(&self, b: &[f64]) -> Result<Vec<f64>, Error> {
        expect_size(self.system.height(), b.len())?;
        let x = match &self.dense {
            Some(factors) => factors.solve(dense::from_columns(&[b])).col_as_slice(0).to_vec(),
            None => self.solve_large(b)?,
        };
        check_residual(
            sup_norm(&difference(&self.system.apply(&x), b)),
            sup_norm(&x) + sup_norm(b),
        )?;
        Ok(x)
    }

    /// The same, refined until each equation holds to the size of its own terms. An unknown then
    /// keeps its digits beside others that are far larger.
    pub fn solve_entrywise(&self, b: &[f64]) -> Result<Vec<f64>, Error> {
        // Each round gains about as many digits as one solve has.
        const ROUNDS: usize = 3;
        const SETTLED: f64 = 1e-13;
        let mut x = self.solve(b)?;
        for _ in 0..ROUNDS {
            let unmet = |i: usize| {
                let terms = self.system.row(i).map(|(j, entry)| entry * x[j]);
                let residual = b[i] - terms.clone().sum::<f64>();
                let size = b[i].abs() + terms.map(f64::abs).sum::<f64>();
                if residual.abs() > SETTLED * size { residual } else { 0.0 }
            };
            let residual: Vec<f64> = (0..b.len()).map(unmet).collect();
            if sup_norm(&residual) == 0.0 {
                break;
            }
            let correction = self.solve(&residual)?;
            add_scaled(&mut x, 1.0, &correction);
        }
        Ok(x)
    }

    fn solve_large(&self, b: &[f64]) -> Result<Vec<f64>, Error> {
        if self.sparse.get().is_none()
            && let Ok(x) = bicgstab(
                &|x| self.system.apply(x),
                &<[f64]>::to_vec,
                b,
                ITERATIONS_BEFORE_FACTORING,
            )
        {
            return Ok(x);
        }
        let factors = self.sparse.get_or_init(|| self.factor()).as_ref();
        let x = factors.ok_or(Error::Singular(f64::INFINITY))?.solve(dense::from_columns(&[b]));
        Ok(x.col_as_slice(0).to_vec())
    }

    fn factor(&self) -> Option<Lu<usize, f64>> {
        let size = self.system.height();
        tracing::debug!(size, "iteration is slow here: factoring the sparse system");
        let row = |i| self.system.row(i).map(move |(j, value)| Triplet::new(i, j, value));
        let triplets: Vec<_> = (0..size).flat_map(row).collect();
        SparseColMat::try_new_from_triplets(size, size, &triplets).ok()?.sp_lu().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A fair walk that is absorbed beyond both ends, whose duration from i is (i + 1)(n − i).
    fn walk(size: usize) -> Sparse {
        let row = |i: usize| [i.wrapping_sub(1), i + 1].into_iter().filter(|&j| j < size);
        Sparse::from_rows(size, (0..size).map(|i| row(i).map(|j| (j, 0.5))))
    }

    #[test]
    fn every_method_finds_the_duration_of_a_fair_game() {
        for size in [10, 5000] {
            let durations = Resolvent::new(&walk(size)).unwrap().solve(&vec![1.0; size]).unwrap();
            for (i, duration) in durations.iter().enumerate() {
                assert!((duration / ((i + 1) * (size - i)) as f64 - 1.0).abs() < 1e-8);
            }
        }
        let short = walk(50);
        let durations =
            bicgstab(&|x| difference(x, &short.apply(x)), &<[f64]>::to_vec, &[1.0; 50], 500)
                .unwrap();
        assert!((durations[0] - 50.0).abs() < 1e-8);
    }

    #[test]
    fn a_stochastic_matrix_has_no_resolvent() {
        let swap = Sparse::from_rows(2, [[(1, 1.0)], [(0, 1.0)]]);
        assert!(Resolvent::new(&swap).unwrap().solve(&[1.0, 1.0]).is_err());
    }
}

use faer::linalg::solvers::DenseSolveCore;

use crate::dense::{check_square, symmetric_part, trace};
use crate::{Error, Matrix, check_residual, expect_size};

/// The X with AX + XAᵀ + Q = 0, for a Hurwitz A and a symmetric Q.
pub fn solve_lyapunov(a: &Matrix, q: &Matrix) -> Result<Matrix, Error> {
    let (solver, residual) = (LyapunovSolver::new(a)?, |x: &Matrix| a * x + x * a.transpose() + q);
    let mut x = solver.solve(q)?;
    x += solver.solve(&residual(&x))?;
    check_residual(residual(&x).norm_l2(), a.norm_l2() * x.norm_l2() + q.norm_l2())?;
    Ok(x)
}

/// Solves Lyapunov equations with one A, and does not check the answers.
///
/// Roberts' method: Newton's iteration for the sign of A leaves the solution unchanged.
pub struct LyapunovSolver {
    /// The inverse of each iterate, with the factor that balances the two.
    rounds: Vec<(Matrix, f64)>,
    sign: Matrix,
}

impl LyapunovSolver {
    /// The solver, if no eigenvalue is on the imaginary axis.
    pub fn new(a: &Matrix) -> Result<Self, Error> {
        check_square(a)?;
        let (mut sign, mut rounds) = (a.clone(), Vec::new());
        let mut settled = a.nrows() == 0;
        for _ in 0..100 {
            let inverse = sign.partial_piv_lu().inverse();
            // Balancing the iterate against its inverse brings far eigenvalues to ±1 in a few steps.
            let balance = if settled { 1.0 } else { (inverse.norm_l2() / sign.norm_l2()).sqrt() };
            let next = (&sign * balance + &inverse / balance) * 0.5;
            if !next.is_all_finite() {
                break;
            }
            rounds.push((inverse, balance));
            if settled {
                return Ok(Self { rounds, sign: next });
            }
            // Convergence is quadratic, so one more step reaches rounding.
            settled = (&next - &sign).norm_l2() <= 1e-8 * next.norm_l2();
            sign = next;
        }
        Err(Error::NoConvergence("the Lyapunov solver"))
    }

    /// Whether every eigenvalue of A seems to be in the left half-plane.
    pub fn is_stable(&self) -> bool {
        trace(&self.sign) < 1.0 - self.sign.nrows() as f64
    }

    /// The X with AX + XAᵀ + Π₋QΠ₋ᵀ + Π₊QΠ₊ᵀ = 0, where Π₋ and Π₊ project onto the stable and the
    /// unstable subspace of A.
    pub fn solve(&self, q: &Matrix) -> Result<Matrix, Error> {
        check_square(q)?;
        expect_size(self.sign.nrows(), q.nrows())?;
        let mut q = q.clone();
        for (inverse, balance) in &self.rounds {
            q = (&q * *balance + inverse * &q * inverse.transpose() / *balance) * 0.5;
        }
        Ok(symmetric_part(&(&self.sign * &q)) * -0.5)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::dense::{from_rows, shifted};

    #[test]
    fn a_jordan_block_matches_the_solution_by_hand() {
        let a = from_rows(&[[-1.0, 10.0], [0.0, -1.0]]);
        let x = solve_lyapunov(&a, &Matrix::identity(2, 2)).unwrap();
        assert!((x - from_rows(&[[25.5, 2.5], [2.5, 0.5]])).norm_max() < 1e-12);
    }

    #[test]
    fn a_pure_rotation_has_no_solution() {
        let a = from_rows(&[[0.0, 1.0], [-1.0, 0.0]]);
        assert!(solve_lyapunov(&a, &Matrix::identity(2, 2)).is_err());
    }

    proptest! {
        #[test]
        fn recovers_a_planted_solution(entries in prop::collection::vec(-1.0..1.0_f64, 32)) {
            let a = shifted(&Matrix::from_fn(4, 4, |i, j| entries[4 * i + j]), -4.0);
            let x = symmetric_part(&Matrix::from_fn(4, 4, |i, j| entries[16 + 4 * i + j]));
            let q = -(&a * &x + &x * a.transpose());
            prop_assert!((solve_lyapunov(&a, &q).unwrap() - x).norm_max() < 1e-12);
        }
    }
}

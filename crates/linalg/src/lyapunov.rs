use faer::linalg::solvers::DenseSolveCore;

use crate::dense::{check_square, symmetric_part};
use crate::{Error, Matrix, check_residual, expect_size};

/// The X with AX + XAᵀ + Q = 0, for a Hurwitz A and a symmetric Q.
pub fn solve_lyapunov(a: &Matrix, q: &Matrix) -> Result<Matrix, Error> {
    let residual = |x: &Matrix| a * x + x * a.transpose() + q;
    let mut x = split_lyapunov(a, q)?;
    x += split_lyapunov(a, &residual(&x))?;
    check_residual(residual(&x).norm_l2(), a.norm_l2() * x.norm_l2() + q.norm_l2())?;
    Ok(x)
}

/// The X with AX + XAᵀ + Π₋QΠ₋ᵀ + Π₊QΠ₊ᵀ = 0, where Π₋ and Π₊ project onto the stable and the
/// unstable subspace of A. It exists whenever no eigenvalue is on the imaginary axis.
///
/// Roberts' method: Newton's iteration for the sign of A leaves the solution unchanged.
pub(crate) fn split_lyapunov(a: &Matrix, q: &Matrix) -> Result<Matrix, Error> {
    check_square(a)?;
    check_square(q)?;
    expect_size(a.nrows(), q.nrows())?;
    let (mut sign, mut q) = (a.clone(), q.clone());
    let mut settled = a.nrows() == 0;
    for _ in 0..100 {
        let inverse = sign.partial_piv_lu().inverse();
        // Balancing the iterate against its inverse brings far eigenvalues to ±1 in a few steps.
        let balance = if settled { 1.0 } else { (inverse.norm_l2() / sign.norm_l2()).sqrt() };
        let next = (&sign * balance + &inverse / balance) * 0.5;
        q = (&q * balance + &inverse * &q * inverse.transpose() / balance) * 0.5;
        if !next.is_all_finite() {
            break;
        }
        if settled {
            return Ok(symmetric_part(&(&next * &q)) * -0.5);
        }
        // Convergence is quadratic, so one more step reaches rounding.
        settled = (&next - &sign).norm_l2() <= 1e-8 * next.norm_l2();
        sign = next;
    }
    Err(Error::NoConvergence("the Lyapunov solver"))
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

//! A quadratic Lyapunov function for several matrices at once, by cutting planes.

use meanpath_linalg::{Matrix, Stability, dense, hurwitz_test, solve_lyapunov, vector};
use microlp::{ComparisonOp, OptimizationDirection, Problem};

use crate::Error;
use crate::fact::{Fact, Witness};
use crate::request::Budget;

const ROUNDS: usize = 150;
/// The linear program has a variable for each entry of P.
const LARGEST_DIMENSION: usize = 10;
/// So many of the matrices that a candidate fails give cuts in one round.
const CUTTING: usize = 8;
/// The solver meets its constraints to about 10⁻⁸, so a smaller depth is none.
const LEAST_DEPTH: f64 = 1e-7;

/// That one P ≻ 0 has AᵀP + PA ≺ 0 for every A within `uncertainty` of the matrices.
///
/// Each direction x in which a candidate fails gives the linear constraint x·PAx ≤ −t. A linear
/// program maximizes t over those found so far, and a Cholesky factorization confirms the result.
/// That none exists rests on the program's tolerance, and so is evidence.
pub(super) fn common_lyapunov(
    matrices: &[&Matrix],
    uncertainty: f64,
    budget: Budget<'_>,
) -> Result<Fact, Error> {
    let dimension = matrices.first().map_or(0, |a| a.nrows());
    let identity = Matrix::identity(dimension, dimension);
    let mut sum = Matrix::zeros(dimension, dimension);
    for a in matrices {
        let test = hurwitz_test(a, uncertainty)?;
        if let Stability::Growing(_) = test.stability {
            return Ok(Fact::computed(
                false,
                "one piece has an eigenvalue of real part",
                test.abscissa,
            ));
        }
        sum += a.transpose();
    }
    let mut p = solve_lyapunov(&sum, &identity).unwrap_or(identity);
    let mut cuts: Vec<(Vec<f64>, Vec<f64>)> = Vec::new();
    for _ in 0..ROUNDS {
        budget.go_on()?;
        let margin = uncertainty * p.norm_l2();
        let decreases =
            |a: &Matrix| dense::is_positive_definite(&dense::shifted(&-(&p * a), -margin));
        let failing: Vec<&Matrix> = matrices.iter().copied().filter(|a| !decreases(a)).collect();
        if failing.is_empty() && dense::is_positive_definite(&p) {
            let (least, largest) = dense::quadratic_range(&p)?;
            let label = "Cholesky's factorization confirmed a P of condition number";
            return Ok(Fact::witnessed(Witness::Lyapunov(p), true, label, largest / least));
        } else if failing.is_empty() || dimension > LARGEST_DIMENSION {
            break;
        }
        for a in failing.iter().step_by(failing.len().div_ceil(CUTTING)) {
            let (values, directions) = dense::symmetric_eigen(&(&p * *a))?;
            for k in (0..dimension).filter(|&k| values[k] >= -margin) {
                let x = directions.col_as_slice(k).to_vec();
                cuts.push((vector::normalized(&dense::apply(a, &x)), x));
            }
        }
        match deepest_candidate(&cuts, dimension) {
            Some((depth @ ..=LEAST_DEPTH, _)) => {
                return Ok(Fact::sampled(
                    false,
                    "on the directions tried, the best P has the margin",
                    depth,
                ));
            }
            Some((_, candidate)) => p = candidate,
            None => break,
        }
    }
    Ok(Fact::unknown("the search for P ended without an answer"))
}

/// The symmetric P with entries in [−1, 1] that maximizes the least −x·Py over the cuts (y, x).
fn deepest_candidate(cuts: &[(Vec<f64>, Vec<f64>)], dimension: usize) -> Option<(f64, Matrix)> {
    let mut problem = Problem::new(OptimizationDirection::Maximize);
    let depth = problem.add_var(1.0, (-10.0, 10.0));
    let triangle = (0..dimension).flat_map(|i| (0..=i).map(move |j| (i, j)));
    let entries: Vec<_> = triangle
        .map(|(i, j)| (i, j, problem.add_var(0.0, (if i == j { 0.0 } else { -1.0 }, 1.0))))
        .collect();
    for (y, x) in cuts {
        let terms = entries.iter().map(|&(i, j, entry)| {
            (entry, if i == j { x[i] * y[i] } else { x[i] * y[j] + x[j] * y[i] })
        });
        problem.add_constraint(
            terms.chain([(depth, 1.0)]).collect::<Vec<_>>(),
            ComparisonOp::Le,
            0.0,
        );
    }
    let solution = problem.solve().ok()?.into_solution().ok()?;
    let mut p = Matrix::zeros(dimension, dimension);
    for &(i, j, entry) in &entries {
        p[(i, j)] = solution[entry];
        p[(j, i)] = solution[entry];
    }
    Some((solution[depth], p))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two shears have a common P exactly when the product of their strengths is below 4.
    #[test]
    fn two_shears_have_a_common_function_up_to_the_known_threshold() {
        for (lower, exists) in [(0.2, true), (0.39, true), (0.41, false)] {
            let shears = [
                dense::from_rows(&[[-1.0, 10.0], [0.0, -1.0]]),
                dense::from_rows(&[[-1.0, 0.0], [lower, -1.0]]),
            ];
            assert_eq!(
                common_lyapunov(&[&shears[0], &shears[1]], 1e-14, Budget::ample()).unwrap().holds(),
                exists,
                "{lower}"
            );
        }
    }
}

//! A quadratic Lyapunov function for several matrices at once, by cutting planes.

use meanpath_linalg::{Matrix, dense, solve_lyapunov, vector};
use microlp::{ComparisonOp, OptimizationDirection, Problem};

use crate::theorems::Check;
use crate::{Error, Status};

const ROUNDS: usize = 150;
/// The linear program has a variable for each entry of P.
const LARGEST_DIMENSION: usize = 10;

/// Whether one P ≻ 0 has AᵀP + PA ≺ 0 for every A within `uncertainty` of the matrices.
///
/// Each direction x in which a candidate fails gives the linear constraint x·PAx ≤ −t. A linear
/// program maximizes t over those found so far, and a Cholesky factorization confirms the result.
pub(super) fn common_lyapunov(matrices: &[&Matrix], uncertainty: f64) -> Result<Check, Error> {
    let dimension = matrices.first().map_or(0, |a| a.nrows());
    let abscissas =
        matrices.iter().map(|a| Ok(dense::eigenvalues(a)?.first().map_or(-1.0, |value| value.0)));
    let abscissa = vector::max(abscissas.collect::<Result<Vec<_>, Error>>()?);
    if abscissa >= 0.0 {
        return Ok(Check::of(false, abscissa, "one piece has an eigenvalue of real part #"));
    }
    let mean =
        matrices.iter().fold(Matrix::zeros(dimension, dimension), |sum, &a| sum + a.transpose());
    let mut p = solve_lyapunov(&mean, &Matrix::identity(dimension, dimension))
        .unwrap_or_else(|_| Matrix::identity(dimension, dimension));
    let mut cuts: Vec<(Vec<f64>, Vec<f64>)> = Vec::new();
    for _ in 0..ROUNDS {
        let (margin, before) = (uncertainty * p.norm_l2(), cuts.len());
        let fails =
            |a: &&&Matrix| !dense::is_positive_definite(&dense::shifted(&-(&p * **a), -margin));
        let failing: Vec<_> = matrices.iter().filter(fails).collect();
        if failing.is_empty() && dense::is_positive_definite(&p) {
            let (least, largest) = dense::quadratic_range(&p)?;
            return Ok(Check::of(
                true,
                largest / least,
                "a P of condition number # was confirmed by Cholesky's factorization",
            ));
        } else if dimension > LARGEST_DIMENSION {
            break;
        }
        for a in failing.iter().step_by(failing.len().div_ceil(8).max(1)) {
            let (values, directions) = dense::symmetric_eigen(&(&p * **a))?;
            for x in (0..dimension)
                .filter(|&k| values[k] >= -margin)
                .map(|k| directions.col_as_slice(k).to_vec())
            {
                cuts.push((vector::normalized(&dense::apply(a, &x)), x));
            }
        }
        match deepest_candidate(&cuts, dimension) {
            Some((depth, _)) if depth <= 1e-9 => {
                return Ok(Check::of(
                    false,
                    depth,
                    "on the directions tried, the best P has the margin #",
                ));
            }
            Some((_, candidate)) if cuts.len() > before => p = candidate,
            _ => break,
        }
    }
    Ok(Check::new(Status::Unknown, "the search for P ended without an answer"))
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
    entries
        .iter()
        .for_each(|&(i, j, entry)| (p[(i, j)], p[(j, i)]) = (solution[entry], solution[entry]));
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
                common_lyapunov(&[&shears[0], &shears[1]], 1e-14).unwrap().holds(),
                exists,
                "{lower}"
            );
        }
    }
}

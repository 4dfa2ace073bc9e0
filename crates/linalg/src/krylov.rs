use crate::vector::{add_scaled, difference, dot, norm, plus_scaled, unit};
use crate::{Error, dense};

/// Up to this many unknowns, forming the matrix is cheaper and safer than iterating.
const ALWAYS_FORMED: usize = 400;
/// Up to this many, it is formed once iterating has cost about as much.
const MOST_FORMED: usize = 3000;

/// The x with Ax = b, for an A that is only known by its action.
///
/// A large system gets at most `iterations` steps of BiCGSTAB, of two products each. The nearer
/// `precondition` comes to applying A⁻¹, the fewer it takes.
pub fn solve_operator(
    apply: impl Fn(&[f64]) -> Vec<f64>,
    precondition: impl Fn(&[f64]) -> Vec<f64>,
    b: &[f64],
    iterations: usize,
) -> Result<Vec<f64>, Error> {
    let formed = || {
        let columns: Vec<_> = (0..b.len()).map(|j| apply(&unit(b.len(), j))).collect();
        dense::solve(&dense::from_columns(&columns), b)
    };
    match b.len() {
        ..=ALWAYS_FORMED => formed(),
        size @ ..=MOST_FORMED => bicgstab(&apply, &precondition, b, size / 2).or_else(|_| formed()),
        _ => bicgstab(&apply, &precondition, b, iterations),
    }
}

/// Van der Vorst's BiCGSTAB, restarted from the true residual whenever it stops or breaks down.
pub(crate) fn bicgstab(
    apply: &dyn Fn(&[f64]) -> Vec<f64>,
    precondition: &dyn Fn(&[f64]) -> Vec<f64>,
    b: &[f64],
    iterations: usize,
) -> Result<Vec<f64>, Error> {
    let mut x = vec![0.0; b.len()];
    let mut budget = 0..iterations;
    let b_norm = norm(b);
    // The operators here are of the form I − M with |M| about 1, which sets the scale of Ax.
    let tolerance = |x: &[f64]| 1e-14 * (b_norm + norm(x));
    loop {
        let mut residual = difference(b, &apply(&x));
        if norm(&residual) <= 10.0 * tolerance(&x) {
            tracing::trace!(unknowns = b.len(), iterations = budget.start, "solved by iteration");
            return Ok(x);
        }
        if budget.is_empty() || !norm(&residual).is_finite() {
            return Err(Error::NoConvergence("the iterative solver"));
        }
        // A shadow with no structure cannot be orthogonal to a sparse residual.
        let shadow: Vec<f64> = (1..=b.len())
            .map(|i| ((i + budget.start) as f64 * 0.618_033_988_749_895).powi(2).fract() - 0.5)
            .collect();
        let mut direction = residual.clone();
        let mut rho = dot(&shadow, &residual);
        for _ in budget.by_ref() {
            let stride = precondition(&direction);
            let pushed = apply(&stride);
            let alpha = rho / dot(&shadow, &pushed);
            if !alpha.is_finite() {
                break;
            }
            add_scaled(&mut x, alpha, &stride);
            add_scaled(&mut residual, -alpha, &pushed);
            let stride = precondition(&residual);
            let smoothed = apply(&stride);
            let omega = dot(&smoothed, &residual) / dot(&smoothed, &smoothed);
            if !omega.is_normal() {
                break;
            }
            add_scaled(&mut x, omega, &stride);
            add_scaled(&mut residual, -omega, &smoothed);
            if norm(&residual) <= tolerance(&x) {
                break;
            }
            let previous = std::mem::replace(&mut rho, dot(&shadow, &residual));
            add_scaled(&mut direction, -omega, &pushed);
            direction = plus_scaled(&residual, rho / previous * alpha / omega, &direction);
        }
    }
}

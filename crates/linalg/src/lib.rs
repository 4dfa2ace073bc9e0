#![doc = include_str!("../README.md")]

pub mod dense;
mod exponential;
mod hull;
mod hurwitz;
mod krylov;
mod lyapunov;
mod outer;
mod resolvent;
mod root;
mod sparse;
mod subspace;
pub mod vector;

pub use exponential::{Diffusion, diffuse, exponential};
pub use hull::nearest_in_hull;
pub use hurwitz::{
    Growth, HurwitzTest, LyapunovCertificate, Stability, Uncertainty, abscissa,
    graded_hurwitz_test, hurwitz_test,
};
pub use krylov::solve_operator;
pub use lyapunov::{LyapunovSolver, solve_lyapunov};
pub use resolvent::Resolvent;
pub use root::find_root;
pub use sparse::Sparse;
pub use subspace::Subspace;

/// A dense matrix.
pub type Matrix = faer::Mat<f64>;

/// Why a computation has no trustworthy answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The operands do not fit together.
    #[error("expected {expected} rows or entries, found {found}")]
    Shape {
        /// The size that the other operand asks for.
        expected: usize,
        /// The size that was given.
        found: usize,
    },
    /// An entry is infinite or not a number.
    #[error("the matrix has an entry that is not finite")]
    NotFinite,
    /// The best solution found does not satisfy the equations.
    #[error("a linear system is singular or nearly so (relative residual {0:.1e})")]
    Singular(f64),
    /// An iteration ran out of steps.
    #[error("{0} did not converge")]
    NoConvergence(&'static str),
}

pub(crate) fn expect_size(expected: usize, found: usize) -> Result<(), Error> {
    if expected == found { Ok(()) } else { Err(Error::Shape { expected, found }) }
}

/// Accepts a solution only if its backward error is at the level of rounding.
pub(crate) fn check_residual(residual: f64, scale: f64) -> Result<(), Error> {
    if scale.is_finite() && residual <= 1e-10 * scale {
        Ok(())
    } else {
        Err(Error::Singular(residual / scale))
    }
}

#![doc = include_str!("../README.md")]

mod adaptive;
mod affine;
mod converse;
mod fan;
mod field;
mod inclusion;
mod infinity;
mod rosenbrock;
mod runge_kutta;
mod solution;

pub use adaptive::Adaptive;
pub use affine::AffineField;
pub use converse::{Bounds, ConverseLyapunov};
pub use fan::{Atlas, Cone, Fan, Wall};
pub use field::{FnField, VectorField};
pub use inclusion::{Ending, Inclusion, Leg, Trajectory};
pub use infinity::{Scaled, gap_to_infinity};
pub use meanpath_linalg::{HurwitzTest, Stability, hurwitz_test};
pub use rosenbrock::{ROSENBROCK_GAMMA, StiffStep, rosenbrock_step};
pub use runge_kutta::{DORMAND_PRINCE, EULER, RK4, Tableau};
pub use solution::{Solution, Stop};

/// Bad input. A solution that blows up is not an error, but a [`Stop`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// A point does not fit the field.
    #[error("the field has dimension {expected}, but the point has {found} entries")]
    Dimension {
        /// The dimension of the field.
        expected: usize,
        /// The length of the point.
        found: usize,
    },
    /// A time, a tolerance or a rate is out of its range.
    #[error("{name} must be {range}, not {value}")]
    OutOfRange {
        /// What the number stands for.
        name: &'static str,
        /// What it may be.
        range: &'static str,
        /// What it is.
        value: f64,
    },
    /// A matrix computation failed.
    #[error(transparent)]
    Linalg(#[from] meanpath_linalg::Error),
}

pub(crate) fn check_dimension(expected: usize, point: &[f64]) -> Result<(), Error> {
    let found = point.len();
    if found == expected { Ok(()) } else { Err(Error::Dimension { expected, found }) }
}

pub(crate) fn check_nonnegative(name: &'static str, value: f64) -> Result<(), Error> {
    match value {
        0.0..f64::INFINITY => Ok(()),
        _ => Err(Error::OutOfRange { name, range: "finite and at least 0", value }),
    }
}

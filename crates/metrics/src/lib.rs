#![doc = include_str!("../README.md")]

mod bisimulation;
mod coupling;
mod simplex;
mod transport;

pub use bisimulation::{Aggregation, Metric, Partition};
pub use coupling::{Coupling, total_variation};
pub use transport::{Transport, transport, wasserstein, wasserstein_on_line};

/// Why there is no distance. An unfinished computation is an error, never a result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// A number is outside its range.
    #[error("{name} must be {range}, not {value}")]
    OutOfRange {
        /// What the number stands for.
        name: &'static str,
        /// What it may be.
        range: &'static str,
        /// What it is.
        value: f64,
    },
    /// Two lists that belong together differ in length.
    #[error("expected {expected} entries, found {found}")]
    Length {
        /// The length that the other argument asks for.
        expected: usize,
        /// The length that was given.
        found: usize,
    },
    /// The solver ran out of steps, or its answer failed its certificate.
    #[error("the transport problem was not solved to optimality")]
    Unfinished,
    /// The bisimulation metric would take too much memory or time.
    #[error("the metric would keep {0:.1e} numbers, which is past the limit of 1e8")]
    TooLarge(f64),
    /// The iteration of the bisimulation metric does not settle.
    #[error(
        "the metric looks {0:.1e} steps ahead, which is too far to compute; lower the discount"
    )]
    TooSlow(f64),
    /// The caller asked to stop.
    #[error("interrupted")]
    Interrupted,
    /// The model is at fault.
    #[error(transparent)]
    Model(#[from] meanpath_markov::Error),
}

fn require(holds: bool, name: &'static str, range: &'static str, value: f64) -> Result<(), Error> {
    if holds && value.is_finite() { Ok(()) } else { Err(Error::OutOfRange { name, range, value }) }
}

fn require_length(expected: usize, found: usize) -> Result<(), Error> {
    if expected == found { Ok(()) } else { Err(Error::Length { expected, found }) }
}

/// Weights that sum to 1 up to rounding, made to do so exactly.
fn distribution(weights: impl Iterator<Item = f64> + Clone) -> Result<Vec<f64>, Error> {
    weights
        .clone()
        .try_for_each(|weight| require(weight >= 0.0, "a weight", "at least 0", weight))?;
    let sum: f64 = weights.clone().sum();
    require((sum - 1.0).abs() <= 1e-6, "the sum of the weights", "1", sum)?;
    Ok(weights.map(|weight| weight / sum).collect())
}

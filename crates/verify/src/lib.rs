#![doc = include_str!("../README.md")]
#![deny(clippy::float_arithmetic)]

mod certificate;
mod chain;
mod field;
mod fraction;
mod matrix;
mod memory;
mod rule;
mod span;
pub mod theorems;
mod words;

pub use certificate::*;
pub use chain::{Chain, Step};
pub use field::{Field, Recursion};
pub use fraction::Fraction;
pub use matrix::Matrix;
pub use rule::Successor;
pub use theorems::Conclusion;
pub use words::Account;

/// The longest text that is read.
pub const MOST_BYTES: usize = 8 << 20;

/// Why a certificate was not accepted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It is not of the right form.
    #[error("this is no certificate: {0}")]
    Malformed(String),
    /// Checking it would take too long.
    #[error("{0} is too large to check")]
    TooLarge(&'static str),
    /// The problem has something that the theorem does not allow.
    #[error("the theorem does not cover {0}")]
    NotCovered(String),
    /// This statement would have to hold.
    #[error("the proof fails at this step, which does not hold: {0}")]
    Fails(String),
}

fn require(holds: bool, statement: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Fails(statement.to_owned())) }
}

fn well_formed(holds: bool, demand: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Malformed(demand.to_owned())) }
}

fn exclude(is_present: bool, what: &str) -> Result<(), Error> {
    if is_present { Err(Error::NotCovered(what.to_owned())) } else { Ok(()) }
}

fn at_most(size: usize, limit: usize, what: &'static str) -> Result<(), Error> {
    if size <= limit { Ok(()) } else { Err(Error::TooLarge(what)) }
}

/// Reads and checks a certificate, and says what was assumed and what follows.
pub fn verify(text: &str) -> Result<Account, Error> {
    let certificate = Certificate::from_json(text)?;
    Ok(Account::new(&certificate, certificate.check()?))
}

impl Certificate {
    /// Reads one, without checking it.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        at_most(text.len(), MOST_BYTES, "the file")?;
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|cause| Error::Malformed(cause.to_string()))
    }

    /// Checks that the claim follows from the problem.
    pub fn check(&self) -> Result<Conclusion, Error> {
        let Self { format, problem, claim, witness } = self;
        well_formed(*format == FORMAT, &format!("`format` must be {FORMAT}, not {format}"))?;
        let limit = claim.limit.as_ref().map(|limit| &limit.weights[..]);
        let conclusion = theorems::conclude(&Recursion::new(problem)?, witness, limit)?;
        require(
            conclusion.verdict == claim.verdict,
            "the witness shows the verdict that is claimed",
        )?;
        if let Some(Limit { within, .. }) = &claim.limit {
            let is_near = conclusion.error.as_ref().is_some_and(|error| error <= within);
            require(is_near, "the weights tend to the limit that is claimed")?;
        }
        Ok(conclusion)
    }
}

#![doc = include_str!("../README.md")]

// Each layer reads only those above it.
mod fact;
mod memo;
mod request;
mod stored;
pub mod text;

mod field;
mod process;

mod judgement;
mod theorems;

mod support;

mod figures;
mod forecast;

mod adjustment;
mod comparison;
mod words;

mod measure;
mod recheck;
mod record;
mod study;

pub use comparison::{compare, confront};
pub use fact::{Basis, Status, Witness};
pub use field::Search;
pub use figures::diagnose;
pub use forecast::Supermartingale;
pub use judgement::Judgement;
pub use measure::Measure;
pub use recheck::Certified;
pub use request::{Depth, Interrupt, Request};
pub use stored::*;
pub use study::{General, Study, study, study_formulas, study_least_squares};

/// A matrix, row by row.
pub type Rows = Vec<Vec<f64>>;

/// Why a quantity could not be computed. A [`Study`] turns these into an `undecided` verdict, or
/// into a note on what it left out.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// It would take more than the allowed work.
    #[error(
        "it would take about {0:.0e} operations, which is over the limit (`[analysis] effort` raises that)"
    )]
    TooCostly(f64),
    /// The caller asked to stop.
    #[error("the analysis was interrupted")]
    Interrupted,
    /// The recursion lacks a property that the computation needs.
    #[error("{0}")]
    Unsupported(String),
    /// A matrix computation failed.
    #[error(transparent)]
    Linalg(#[from] meanpath_linalg::Error),
    /// A computation on the model failed.
    #[error(transparent)]
    Markov(#[from] meanpath_markov::Error),
    /// An integration could not start.
    #[error(transparent)]
    Ode(#[from] meanpath_ode::Error),
    /// The settings do not fit the recursion.
    #[error(transparent)]
    Recursion(#[from] meanpath_sa::Error),
}

impl Error {
    pub(crate) fn unsupported(reason: impl ToString) -> Self {
        Self::Unsupported(reason.to_string())
    }

    /// Whether the same computation could succeed with more time.
    pub(crate) fn is_lack_of_time(&self) -> bool {
        matches!(self, Self::TooCostly(_) | Self::Interrupted)
    }
}

/// Makes an enum print as it is stored.
macro_rules! display_as_in_json {
    ($type:ty) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    };
}
pub(crate) use display_as_in_json;

#![doc = include_str!("../README.md")]

mod affine;
mod agreement;
mod control;
mod findings;
mod general;
mod mean_path;
mod measure;
mod memo;
mod one_step;
mod portrait;
mod proof;
mod rate;
mod study;
mod synchronous;
mod table;
pub mod text;
mod theorems;
mod typed;

pub use agreement::{Agreement, Comparison, compare};
pub use control::{BranchPoint, Greedy, Landmark, RestPoint, Softmax};
pub use findings::*;
pub use general::{General, Search};
pub use measure::Measure;
pub use portrait::{PlanePoint, Portrait, Region};
pub use proof::{Diagnostics, RateOfChange, Segment, diagnose};
pub use study::{Depth, Request, Study, study};
pub use synchronous::GreedyChain;
pub use typed::{Lyapunov, Supermartingale, study_formulas};

/// Why a quantity could not be computed. A [`Study`] turns these into an `undecided` verdict.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// It would take more than the allowed work.
    #[error(
        "it would take about {0:.0e} operations, which is over the limit (`[analysis] effort` raises that)"
    )]
    TooCostly(f64),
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

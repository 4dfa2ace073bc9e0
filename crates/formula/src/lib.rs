#![doc = include_str!("../README.md")]

mod batch;
mod calculus;
mod column;
mod expr;
mod factors;
mod function;
mod syntax;

pub use batch::{Batch, Number, Program};
pub use column::{Column, Routine};
pub use expr::Expr;
pub use factors::PowerLaw;
pub use function::{Function, Operator};
pub use syntax::{MAX_DEPTH, Node, Syntax};

/// A mistake in a formula.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The bytes of the formula to underline.
    pub span: std::ops::Range<usize>,
    /// What is wrong there.
    pub message: String,
}

//! A statement about a process, and why it is believed.

use std::sync::Arc;

use meanpath_linalg::Matrix;
use serde::{Deserialize, Serialize};

use crate::text::number;

/// How a statement is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// A theorem applies, each assumption computed with a margin above rounding.
    Proved,
    /// Something was sampled or searched, or a theorem is used beyond what was proved.
    Evidence,
}

/// Whether an assumption, or all those of a theorem, are met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// It is.
    Holds,
    /// It could not be told.
    Unknown,
    /// It is not.
    Fails,
}

crate::display_as_in_json!(Basis);
crate::display_as_in_json!(Status);

/// An object that shows a fact, and that can be checked again without the search that found it.
/// Matrices are in an orthonormal basis of the directions in which the weights move.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Witness {
    /// A P ≻ 0 with AᵀP + PA ≺ 0, for the matrix A of the field or of each of its pieces.
    Lyapunov(Matrix),
    /// A direction of the weights, in which the mean ODE grows.
    GrowingDirection(Vec<f64>),
    /// An X(s) for each state with X − LX ≻ 0. The moment operator L is stable exactly if X ≻ 0.
    Moments(Vec<Matrix>),
    /// An X with `X − E[MᵀXM] ≻ 0`, for the matrix M of an episode. The same holds of it.
    EpisodeMoments(Matrix),
}

/// Why a fact is believed. It has no default.
#[derive(Clone, Debug)]
pub(crate) enum Grounds {
    Witness(Arc<Witness>),
    /// A number was computed from the model, and is clear of its rounding.
    Computed,
    /// It follows from the form of the recursion.
    Structure,
    /// It was seen at sample points, or in sample runs.
    Sampled,
    /// It is expected from the literature, and not proved for this case.
    Expected,
}

impl Grounds {
    pub(crate) fn basis(&self) -> Basis {
        match self {
            Self::Witness(_) | Self::Computed | Self::Structure => Basis::Proved,
            Self::Sampled | Self::Expected => Basis::Evidence,
        }
    }
}

/// A statement that holds, fails or could not be told. A theorem gives it a name.
#[derive(Clone, Debug)]
pub(crate) struct Fact {
    status: Status,
    grounds: Grounds,
    /// The number that settles it.
    value: Option<f64>,
    /// For the reader only. Any value ends it.
    detail: String,
    /// A point at which it fails.
    counterexample: Option<Vec<f64>>,
}

impl Fact {
    /// A fact that one number settles. The number ends the detail that `label` begins.
    pub(crate) fn on(grounds: Grounds, holds: bool, label: &str, value: f64) -> Self {
        Self { value: Some(value), ..Self::stated(grounds, holds, label) }
    }

    pub(crate) fn computed(holds: bool, label: &str, value: f64) -> Self {
        Self::on(Grounds::Computed, holds, label, value)
    }

    pub(crate) fn sampled(holds: bool, label: &str, value: f64) -> Self {
        Self::on(Grounds::Sampled, holds, label, value)
    }

    pub(crate) fn witnessed(witness: Witness, holds: bool, label: &str, value: f64) -> Self {
        Self::on(Grounds::Witness(Arc::new(witness)), holds, label, value)
    }

    pub(crate) fn stated(grounds: Grounds, holds: bool, detail: &str) -> Self {
        let status = if holds { Status::Holds } else { Status::Fails };
        Self { status, grounds, value: None, detail: detail.to_owned(), counterexample: None }
    }

    pub(crate) fn structural(holds: bool, detail: &str) -> Self {
        Self::stated(Grounds::Structure, holds, detail)
    }

    pub(crate) fn expected(detail: &str) -> Self {
        Self::stated(Grounds::Expected, true, detail)
    }

    pub(crate) fn unknown(detail: &str) -> Self {
        Self { status: Status::Unknown, ..Self::expected(detail) }
    }

    /// Adds the point at which the fact fails, if it does.
    pub(crate) fn failing_at(self, point: &[f64]) -> Self {
        Self { counterexample: (self.status == Status::Fails).then(|| point.to_vec()), ..self }
    }

    /// The same fact, about numbers that were themselves only sampled.
    pub(crate) fn of_a_sample(self) -> Self {
        Self { grounds: Grounds::Sampled, ..self }
    }

    pub(crate) fn holds(&self) -> bool {
        self.status == Status::Holds
    }

    pub(crate) fn status(&self) -> Status {
        self.status
    }

    pub(crate) fn grounds(&self) -> &Grounds {
        &self.grounds
    }

    pub(crate) fn value(&self) -> Option<f64> {
        self.value
    }

    pub(crate) fn detail(&self) -> String {
        self.value.map_or_else(
            || self.detail.clone(),
            |value| format!("{} {}", self.detail, number(value)),
        )
    }

    pub(crate) fn counterexample(&self) -> Option<&[f64]> {
        self.counterexample.as_deref()
    }
}

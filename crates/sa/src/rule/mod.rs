//! Learning rules, written as their formulas.
//!
//! A [`Rule`] has *traces*, each a decay and an input that cannot see the weights, and an
//! *increment*, a sum of scalar × direction. It is data: the engine compiles it, the analysis
//! averages it and the report prints it, so the three cannot drift apart.
//!
//! ```
//! use meanpath_sa::rule::*;
//!
//! let lambda = Scalar::setting("λ", 0.9);
//! let td = Rule::new(RHO * DELTA * E).trace(E, lambda * GAMMA * RHO, PHI);
//! assert_eq!(td.to_string(), "e = λ γ₋ ρ₋ e + φ;  θ += α ρ δ e");
//! ```

mod display;
mod expansion;
mod expression;

pub use expansion::{Block, Operand, Successor};
pub(crate) use expansion::{ExpandedTrace, Expansion, Variable};
pub(crate) use expression::Quantity;
pub use expression::*;

/// A learning rule. The order in which its traces are added is the order of their updates.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    increment: Vector,
    secondary_increment: Option<Vector>,
    is_twinned: bool,
    traces: Vec<Trace>,
}

#[derive(Clone, Debug, PartialEq)]
struct Trace {
    /// The trace itself, which must be nothing but a name.
    name: Either,
    decay: Scalar,
    input: Either,
    window: Option<usize>,
    bound: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
enum Either {
    Scalar(Scalar),
    Vector(Vector),
}

impl Rule {
    /// The rule θ += α · `increment`. Every right-hand side uses the old weights.
    pub fn new(increment: Vector) -> Self {
        Self { increment, secondary_increment: None, is_twinned: false, traces: Vec::new() }
    }

    /// Adds the secondary weights, with ν += ηα · `increment`.
    pub fn secondary(self, increment: Vector) -> Self {
        Self { secondary_increment: Some(increment), ..self }
    }

    /// Adds secondary weights that estimate the same values as θ. They start where θ does, and a
    /// policy that follows the weights follows θ + ν.
    pub fn twin(self, increment: Vector) -> Self {
        Self { is_twinned: true, ..self.secondary(increment) }
    }

    /// Adds the trace e = `decay` · e + `input`, where the input is a multiple of [`PHI`].
    ///
    /// In the decay, a quantity of the outcome is that of the *previous* outcome, and a setting
    /// that varies by state is that of the current state.
    pub fn trace(self, e: Vector, decay: Scalar, input: Vector) -> Self {
        self.with_trace(Either::Vector(e), decay, Either::Vector(input))
    }

    /// Adds the scalar trace F = `decay` · F + `input`, which later inputs and the increment can use.
    pub fn scalar_trace(self, f: Scalar, decay: Scalar, input: Scalar) -> Self {
        self.with_trace(Either::Scalar(f), decay, Either::Scalar(input))
    }

    /// Makes the trace just added forget all but its last `steps` inputs.
    pub fn truncated(mut self, steps: usize) -> Self {
        self.traces.last_mut().into_iter().for_each(|trace| trace.window = Some(steps));
        self
    }

    /// Keeps every entry of the trace just added within ±`bound`. The increment is then no longer
    /// affine in its inputs, so the rule can be simulated but nothing about it proved.
    pub fn clipped(mut self, bound: f64) -> Self {
        self.traces.last_mut().into_iter().for_each(|trace| trace.bound = Some(bound));
        self
    }

    /// Whether the rule has secondary weights.
    pub fn has_secondary(&self) -> bool {
        self.secondary_increment.is_some()
    }

    /// Whether those are a [twin](Self::twin) of the main weights.
    pub fn is_twinned(&self) -> bool {
        self.is_twinned
    }

    /// Whether the rule learns action values, so that it needs features of state-action pairs.
    pub fn is_control(&self) -> bool {
        self.increment.looks_at_actions()
    }

    /// The rule θ += α ρδe with this rule's trace [`E`], or with φ if it has none. The mean of that
    /// increment is what the projected Bellman error measures.
    pub fn bellman_residual(&self) -> Self {
        let has_trace = self.traces.iter().any(|trace| trace.name == Either::Vector(E));
        Self {
            traces: self.traces.clone(),
            ..Self::new(RHO * DELTA * if has_trace { E } else { PHI })
        }
    }

    fn with_trace(mut self, name: Either, decay: Scalar, input: Either) -> Self {
        self.traces.push(Trace { name, decay, input, window: None, bound: None });
        self
    }
}

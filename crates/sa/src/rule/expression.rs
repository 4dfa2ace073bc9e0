use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::Arc;

use meanpath_formula::{Function, Operator};

use super::{Block, Operand, Successor};

/// The reward R.
pub const REWARD: Scalar = Scalar(ScalarNode::Quantity(Quantity::Reward));
/// The outcome's discount γ, which is 0 at the end of an episode.
pub const GAMMA: Scalar = Scalar(ScalarNode::Quantity(Quantity::Discount));
/// 0 if the outcome's discount is 0, and otherwise 1.
pub const CONTINUES: Scalar = Scalar(ScalarNode::Quantity(Quantity::Continues));
/// The probability π of the action under the target policy.
pub const PI: Scalar = Scalar(ScalarNode::Quantity(Quantity::Target));
/// The probability μ of the action under the behavior policy.
pub const MU: Scalar = Scalar(ScalarNode::Quantity(Quantity::Behavior));
/// The importance ratio ρ = π/μ.
pub const RHO: Scalar = Scalar(ScalarNode::Quantity(Quantity::Ratio));
/// A fair coin, 0 or 1, tossed for each update.
pub const COIN: Scalar = Scalar(ScalarNode::Quantity(Quantity::Coin));
/// The temporal difference δ = R + γφ′·θ − φ·θ.
pub const DELTA: Scalar = Scalar(ScalarNode::Delta);
/// The usual name of a scalar trace.
pub const F: Scalar = Scalar::trace("F");

/// The features φ of the state or, in control, of the state and the action.
pub const PHI: Vector = Vector(VectorNode::Operand(Operand::Phi));
/// The features φ′ of the next state. Like the vectors below, it is zero when the episode ends.
pub const NEXT_PHI: Vector = Vector::next(Successor::State);
/// The features of the next state and the action taken there.
pub const SAMPLED_PHI: Vector = Vector::next(Successor::Sampled);
/// The features of the next state, averaged over the policy's actions.
pub const EXPECTED_PHI: Vector = Vector::next(Successor::Expected);
/// The features of the next state and the action that is best for θ, so that its product with θ is
/// the maximum over actions.
pub const GREEDY_PHI: Vector = Vector::next(Successor::Greedy(Block::Main));
/// The same for the action that is best for ν.
pub const SECONDARY_GREEDY_PHI: Vector = Vector::next(Successor::Greedy(Block::Secondary));
/// The main weights θ.
pub const THETA: Vector = Vector(VectorNode::Operand(Operand::Weights(Block::Main)));
/// The secondary weights ν.
pub const NU: Vector = Vector(VectorNode::Operand(Operand::Weights(Block::Secondary)));
/// The usual name of a vector trace.
pub const E: Vector = Vector::trace("e");

/// A number in a [`Rule`](super::Rule).
#[derive(Clone, Debug, PartialEq)]
pub struct Scalar(pub(super) ScalarNode);

/// A vector in a [`Rule`](super::Rule), with an entry for each feature.
#[derive(Clone, Debug, PartialEq)]
pub struct Vector(pub(super) VectorNode);

/// The value of a setting such as λ.
#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    /// One number.
    Constant(f64),
    /// A number for each state.
    PerState(Arc<[f64]>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum ScalarNode {
    Number(f64),
    Setting { name: &'static str, value: Setting, at_next: bool },
    Quantity(Quantity),
    Delta,
    Trace(&'static str),
    Dot(Box<Vector>, Box<Vector>),
    Unary(Function, Box<Scalar>),
    Binary(Operator, Box<Scalar>, Box<Scalar>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum VectorNode {
    Operand(Operand),
    Trace(&'static str),
    Scaled(Box<Scalar>, Box<Vector>),
    Sum(Box<Vector>, Box<Vector>),
    Difference(Box<Vector>, Box<Vector>),
}

/// What can be read off one outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quantity {
    Reward,
    Discount,
    Continues,
    Target,
    Behavior,
    Ratio,
    Coin,
}

/// The inner product x·y.
pub fn dot(x: Vector, y: Vector) -> Scalar {
    Scalar(ScalarNode::Dot(Box::new(x), Box::new(y)))
}

/// R + γ`next`·`weights` − φ·`weights`: the temporal difference toward any successor.
pub fn temporal_difference(next: Vector, weights: Vector) -> Scalar {
    REWARD + GAMMA * dot(next, weights.clone()) - dot(PHI, weights)
}

impl Scalar {
    /// A setting, which the printed rule calls by its name.
    pub fn setting(name: &'static str, value: impl Into<Setting>) -> Self {
        Self(ScalarNode::Setting { name, value: value.into(), at_next: false })
    }

    /// A scalar trace of this name.
    pub const fn trace(name: &'static str) -> Self {
        Self(ScalarNode::Trace(name))
    }

    /// A setting that varies by state, taken at the next state. Anything else is returned as it is.
    pub fn at_next_state(mut self) -> Self {
        if let ScalarNode::Setting { value: Setting::PerState(_), at_next, .. } = &mut self.0 {
            *at_next = true;
        }
        self
    }

    /// The smaller of the two.
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.combine(Operator::Min, other.into())
    }

    /// The larger of the two.
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.combine(Operator::Max, other.into())
    }

    /// `function`(self).
    pub fn apply(self, function: Function) -> Self {
        Self(ScalarNode::Unary(function, Box::new(self)))
    }

    /// self `operator` other.
    pub fn combine(self, operator: Operator, other: Self) -> Self {
        Self(ScalarNode::Binary(operator, Box::new(self), Box::new(other)))
    }

    fn looks_at_actions(&self) -> bool {
        match &self.0 {
            ScalarNode::Dot(x, y) => x.looks_at_actions() || y.looks_at_actions(),
            ScalarNode::Unary(_, x) => x.looks_at_actions(),
            ScalarNode::Binary(_, x, y) => x.looks_at_actions() || y.looks_at_actions(),
            _ => false,
        }
    }
}

impl Vector {
    /// A vector trace of this name.
    pub const fn trace(name: &'static str) -> Self {
        Self(VectorNode::Trace(name))
    }

    const fn next(successor: Successor) -> Self {
        Self(VectorNode::Operand(Operand::Next(successor)))
    }

    pub(super) fn looks_at_actions(&self) -> bool {
        match &self.0 {
            VectorNode::Operand(Operand::Next(successor)) => *successor != Successor::State,
            VectorNode::Operand(_) | VectorNode::Trace(_) => false,
            VectorNode::Scaled(factor, x) => factor.looks_at_actions() || x.looks_at_actions(),
            VectorNode::Sum(x, y) | VectorNode::Difference(x, y) => {
                x.looks_at_actions() || y.looks_at_actions()
            }
        }
    }
}

impl From<f64> for Setting {
    fn from(value: f64) -> Self {
        Self::Constant(value)
    }
}

impl From<Vec<f64>> for Setting {
    fn from(values: Vec<f64>) -> Self {
        Self::PerState(values.into())
    }
}

impl From<f64> for Scalar {
    fn from(value: f64) -> Self {
        Self(ScalarNode::Number(value))
    }
}

macro_rules! scalar_arithmetic {
    ($($trait:ident $method:ident $operator:ident),*) => {$(
        impl<T: Into<Scalar>> $trait<T> for Scalar {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.combine(Operator::$operator, other.into())
            }
        }

        impl $trait<Scalar> for f64 {
            type Output = Scalar;

            fn $method(self, other: Scalar) -> Scalar {
                Scalar::from(self).combine(Operator::$operator, other)
            }
        }
    )*};
}
scalar_arithmetic!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);

impl Neg for Scalar {
    type Output = Self;

    fn neg(self) -> Self {
        -1.0 * self
    }
}

impl Mul<Vector> for Scalar {
    type Output = Vector;

    fn mul(self, vector: Vector) -> Vector {
        Vector(VectorNode::Scaled(Box::new(self), Box::new(vector)))
    }
}

impl Mul<Vector> for f64 {
    type Output = Vector;

    fn mul(self, vector: Vector) -> Vector {
        Scalar::from(self) * vector
    }
}

impl Add for Vector {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(VectorNode::Sum(Box::new(self), Box::new(other)))
    }
}

impl Sub for Vector {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(VectorNode::Difference(Box::new(self), Box::new(other)))
    }
}

impl Neg for Vector {
    type Output = Self;

    fn neg(self) -> Self {
        -1.0 * self
    }
}

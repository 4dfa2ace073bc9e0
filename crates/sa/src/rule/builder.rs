//! Formulas as Rust expressions, whose shapes the compiler checks.

use std::ops::{Add, Div, Mul, Neg, Sub};

use meanpath_formula::{Function, Operator};

use super::Setting;
use super::formula::{Call, Formula, Node, Operation};

/// The step size α.
pub const ALPHA: Scalar = Scalar::named("alpha");
/// The reward R.
pub const REWARD: Scalar = Scalar::named("reward");
/// The outcome's discount γ, which is 0 at the end of an episode.
pub const GAMMA: Scalar = Scalar::named("gamma");
/// 0 if the outcome's discount is 0, and otherwise 1.
pub const CONTINUES: Scalar = Scalar::named("continues");
/// The probability π of the action under the target policy.
pub const PI: Scalar = Scalar::named("pi");
/// The probability μ of the action under the behavior policy.
pub const MU: Scalar = Scalar::named("mu");
/// The importance ratio ρ = π/μ.
pub const RHO: Scalar = Scalar::named("rho");
/// A fair coin, 0 or 1, tossed for each update.
pub const COIN: Scalar = Scalar::named("coin");
/// 1 if the action is among the best for the weights that exploration follows, and otherwise 0.
pub const IS_GREEDY: Scalar = Scalar::named("is_greedy");
/// The temporal difference δ = R + γφ′·θ − φ·θ, unless the rule [defines](super::Rule::define) it.
pub const DELTA: Scalar = Scalar::named("delta");
/// The usual name of a scalar trace.
pub const F: Scalar = Scalar::named("F");

/// The features φ of the state or, in control, of the state and the action.
pub const PHI: Vector = Vector::named("phi");
/// The features φ′ of the next state. Like the two vectors below, it is zero when the episode ends.
pub const NEXT_PHI: Vector = Vector::named("next_phi");
/// The features of the next state and the action taken there.
pub const SAMPLED_PHI: Vector = Vector::named("sampled_phi");
/// The features of the next state, averaged over the policy's actions.
pub const EXPECTED_PHI: Vector = Vector::named("expected_phi");
/// The mean of the features of all states or, in control, of all pairs.
pub const MEAN_PHI: Vector = Vector::named("mean_phi");
/// The score ψ = ∇ ln π of the action, in a rule with a [policy](super::Rule::with_policy).
pub const SCORE: Vector = Vector::named("score");
/// The usual name of an actor's weights.
pub const ACTOR: Vector = Vector::named("actor");
/// The main weights θ.
pub const THETA: Vector = Vector::named("theta");
/// The secondary weights ν.
pub const NU: Vector = Vector::named("nu");
/// The usual name of a vector trace.
pub const E: Vector = Vector::named("e");

/// A number in a [`Rule`](super::Rule).
#[derive(Clone, Debug, PartialEq)]
pub struct Scalar(pub(super) Formula);

/// A vector in a [`Rule`](super::Rule), with an entry for each feature, or for each of an actor's.
#[derive(Clone, Debug, PartialEq)]
pub struct Vector(pub(super) Formula);

/// A [`Scalar`] or a [`Vector`].
pub trait Shaped: Clone + Into<Either> + Add<Output = Self> {}
impl Shaped for Scalar {}
impl Shaped for Vector {}

/// A formula of either shape.
pub struct Either(pub(super) Formula);

impl From<Scalar> for Either {
    fn from(scalar: Scalar) -> Self {
        Self(scalar.0)
    }
}

impl From<Vector> for Either {
    fn from(vector: Vector) -> Self {
        Self(vector.0)
    }
}

/// The inner product x·y.
pub fn dot(x: Vector, y: Vector) -> Scalar {
    Scalar(Formula::call(Call::Dot, vec![x.0, y.0]))
}

/// x at the step before, and 0 at the first.
pub fn previous(x: Scalar) -> Scalar {
    Scalar(Formula::call(Call::Previous, vec![x.0]))
}

/// The least value that a function of the outcome has, over all outcomes of the behavior.
pub fn least(x: Scalar) -> Scalar {
    Scalar(Formula::call(Call::Least, vec![x.0]))
}

/// The greatest such value.
pub fn greatest(x: Scalar) -> Scalar {
    Scalar(Formula::call(Call::Greatest, vec![x.0]))
}

/// The features of the next state and the action that is best for a block of weights. Their product
/// with that block is the maximum over the actions.
pub fn greedy_phi(weights: Vector) -> Vector {
    Vector(Formula::call(Call::GreedyPhi, vec![weights.0]))
}

/// The features of the state or the pair that a block of weights values most.
pub fn best_phi(weights: Vector) -> Vector {
    Vector(Formula::call(Call::BestPhi, vec![weights.0]))
}

/// The features of one pair.
pub fn phi_of(state: usize, action: usize) -> Vector {
    Vector(Formula::call(Call::PhiOf, vec![(state as f64).into(), (action as f64).into()]))
}

/// R + γ`next`·θ − φ·θ: the temporal difference toward any successor.
pub fn temporal_difference(next: Vector) -> Scalar {
    REWARD + GAMMA * dot(next, THETA) - dot(PHI, THETA)
}

impl Scalar {
    /// A number that the rule defines, or a block of one weight.
    pub const fn named(name: &'static str) -> Self {
        Self(Formula::named(name))
    }

    /// A setting, which the printed rule calls by its name.
    pub fn setting(name: &'static str, value: impl Into<Setting>) -> Self {
        Self(Formula::new(Node::Setting(name.into(), value.into())))
    }

    /// The same, with each setting that varies by state taken at the next state.
    pub fn at_next_state(self) -> Self {
        Self(Formula::call(Call::AtNextState, vec![self.0]))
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
        Self(Formula::new(Node::Apply(Operation::Unary(function), vec![self.0])))
    }

    /// self `operator` other.
    pub fn combine(self, operator: Operator, other: Self) -> Self {
        Self(self.0.combine(operator, other.0))
    }
}

impl Vector {
    /// A vector that the rule defines, or a block of weights.
    pub const fn named(name: &'static str) -> Self {
        Self(Formula::named(name))
    }
}

impl From<f64> for Scalar {
    fn from(value: f64) -> Self {
        Self(value.into())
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
        Self(Formula::new(Node::Apply(Operation::Negate, vec![self.0])))
    }
}

impl Mul<Vector> for Scalar {
    type Output = Vector;

    fn mul(self, vector: Vector) -> Vector {
        Vector(self.0.combine(Operator::Multiply, vector.0))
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
        Self(self.0.combine(Operator::Add, other.0))
    }
}

impl Sub for Vector {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.combine(Operator::Subtract, other.0))
    }
}

impl Neg for Vector {
    type Output = Self;

    fn neg(self) -> Self {
        Self(Formula::new(Node::Apply(Operation::Negate, vec![self.0])))
    }
}

//! A rule multiplied out, so that each increment is Σ coefficient × operand. It knows no model.

mod expander;
mod limit;
mod memory;
mod prune;
mod shapes;
mod value;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use expander::Expander;
pub use limit::Lag;
pub(crate) use limit::Limit;
use meanpath_formula::{Expr, Operator};
use meanpath_markov::Stream;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::{Rule, World};
use crate::{Error, Pace, Role, Schedule};

/// A block of weights, by its number in the [`Layout`](crate::Layout).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Block(pub(crate) usize);

impl Block {
    /// The θ of a learner.
    pub const MAIN: Self = Self(0);
}

/// What a value has an entry for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// It is one number.
    Number,
    /// For each feature.
    Features,
    /// For each of the actor's features.
    Actor,
}

impl Shape {
    /// The vector that a trace of this shape takes in.
    pub(crate) fn input(self) -> Operand {
        match self {
            Self::Number => Operand::One,
            Self::Features => Operand::Phi,
            Self::Actor => Operand::Score,
        }
    }
}

/// Whose features are meant, after an outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Successor {
    /// The next state's.
    State,
    /// Those of the next state and the action taken there.
    Sampled,
    /// Their mean over the policy's actions.
    Expected,
    /// Those of the action that is best for these weights.
    Greedy(Block),
}

/// A vector that does not depend on the outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reference {
    /// 1 for each feature.
    Ones,
    /// The mean of the features of all states, or of all pairs.
    Mean,
    /// The features that these weights value most.
    Best(Block),
    /// Those of a state and an action.
    Pair(usize, usize),
}

/// A vector that is not a combination of others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operand {
    /// The vector (1), along which a block of one number moves.
    One,
    /// φ.
    Phi,
    /// φ′.
    Next(Successor),
    /// ψ, the gradient of the logarithm of the actor's chance of the action.
    Score,
    /// See there.
    Reference(Reference),
    /// A trace, by its position.
    Trace(usize),
    /// A function of the entries of other vectors, by its position.
    Entrywise(usize),
    /// A block as it was when the step began.
    Weights(Block),
}

impl Operand {
    /// The block that it is, or that chooses it.
    pub fn block(self) -> Option<Block> {
        match self {
            Self::Weights(block)
            | Self::Next(Successor::Greedy(block))
            | Self::Reference(Reference::Best(block)) => Some(block),
            _ => None,
        }
    }
}

/// What can be read off one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quantity {
    Reward,
    Discount,
    Continues,
    /// 0 if the episode ends. A discount can be 0 without that.
    GoesOn,
    Target,
    Behavior,
    Ratio,
    Coin,
}

/// The law of a fresh random number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Draw {
    /// Standard normal.
    Normal,
    /// Uniform on [0, 1).
    Uniform,
}

impl Draw {
    /// The mean of its law.
    pub fn mean(self) -> f64 {
        match self {
            Self::Normal => 0.0,
            Self::Uniform => 0.5,
        }
    }

    /// One number with this law.
    pub fn sample(self, stream: &mut Stream) -> f64 {
        match self {
            Self::Normal => stream.sample(StandardNormal),
            Self::Uniform => stream.random(),
        }
    }
}

/// What a variable in a coefficient stands for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Variable {
    Quantity(Quantity),
    PerState {
        name: String,
        values: Arc<[f64]>,
        at_next: bool,
    },
    /// Whether the action was among the best when it was taken.
    IsGreedy,
    /// One of the lookbacks, by its position.
    Previous(usize),
    /// One of the extremes, likewise.
    Extreme(usize),
    Trace(usize),
    /// The two are in order, so that any weights come second. A block of one number is its product with (1).
    Dot(Operand, Operand),
    /// Within an entrywise function, the entry of a vector.
    Entry(Operand),
    Step(Pace),
    Count,
    /// By its position among the draws.
    Draw(usize),
    /// In a recursion, one of the values of the chain's state.
    Value(usize),
}

impl Variable {
    pub(crate) fn operands(&self) -> Vec<Operand> {
        match *self {
            Self::Dot(x, y) => vec![x, y],
            Self::Entry(x) => vec![x],
            _ => Vec::new(),
        }
    }

    /// Whether the transition alone fixes it.
    pub(crate) fn is_of_outcome(&self) -> bool {
        match self {
            Self::Quantity(quantity) => *quantity != Quantity::Coin,
            Self::PerState { .. } | Self::Extreme(_) | Self::Dot(Operand::Phi, Operand::Phi) => {
                true
            }
            _ => false,
        }
    }

    fn is_of_time(&self) -> bool {
        matches!(self, Self::Step(_) | Self::Count)
    }
}

/// A memory z = decay·z + input that is linear, and sees the weights at most through the policy.
#[derive(Clone, Debug)]
pub(crate) struct ExpandedTrace {
    pub(crate) decay: Expr,
    /// For a vector trace, the multiple of φ or ψ. It may read earlier scalar traces.
    pub(crate) input: Expr,
    pub(crate) shape: Shape,
    /// The trace whose last value is decayed, if not this one's own.
    pub(crate) delays: Option<usize>,
    /// Whether it is a later part of a truncated trace, and so is only ever read in a sum with the one that it delays.
    pub(crate) extends_window: bool,
}

/// The terms of a sum, each as a factor that it may have, and the rest of it.
type Parts<Factor> = Vec<(Option<Factor>, Expr)>;

/// A block before it has a length.
#[derive(Clone, Debug)]
pub(crate) struct Declared {
    pub(crate) name: String,
    pub(crate) shape: Shape,
    pub(crate) role: Role,
    pub(crate) starts_as: Option<Block>,
}

/// Terms that vanish are gone, and so is all that no term reads: TD(0) has no trace.
///
/// Any memory that is no trace is a block whose step is 1, and whose increment is its change.
#[derive(Clone, Debug, Default)]
pub(crate) struct Expansion {
    pub(crate) blocks: Vec<Declared>,
    /// For each block and direction, the coefficient of the increment. The block's step is not in it.
    pub(crate) terms: BTreeMap<(Block, Operand), Expr>,
    pub(crate) variables: Vec<Variable>,
    /// Functions of the outcome that are read a step later, and are 0 at the first.
    pub(crate) lookbacks: Vec<Expr>,
    /// Functions of the outcome, each with the `min` or `max` that is taken of it over the whole model.
    pub(crate) extremes: Vec<(Expr, Operator)>,
    pub(crate) traces: Vec<ExpandedTrace>,
    /// Each reads only earlier ones.
    pub(crate) entrywise: Vec<Expr>,
    pub(crate) draws: Vec<Draw>,
    /// The blocks whose sum exploration follows, or else the actor.
    pub(crate) explored: Vec<Block>,
    /// The block whose softmax is the target policy.
    pub(crate) actor: Option<Block>,
}

impl Expansion {
    pub(crate) fn of(rule: &Rule, world: World<'_>) -> Result<Self, Error> {
        Ok(Expander::run(rule, world, None)?.expansion.with_paces()?.pruned())
    }

    /// Takes each block's step out of its terms. A block that has none moves by the step 1.
    fn with_paces(mut self) -> Result<Self, Error> {
        let mut steps = Vec::new();
        for (index, variable) in self.variables.iter().enumerate() {
            if let Variable::Step(pace) = variable {
                steps.push((index, *pace));
            }
        }
        steps.sort_by_key(|(_, pace)| *pace != Pace::Main);
        for block in (0..self.blocks.len()).map(Block) {
            let Role::Weights(_) = self.blocks[block.0].role else { continue };
            let without = |step: usize| -> Option<Vec<_>> {
                let factored = |(along, coefficient): (Operand, &Expr)| {
                    Some(((block, along), coefficient.without_factor(step)?))
                };
                self.terms_of(block).map(factored).collect()
            };
            let found = steps.iter().find_map(|&(step, pace)| Some((pace, without(step)?)));
            let (pace, terms) = found.unwrap_or((Pace::Own(Schedule::constant(1.0)?), Vec::new()));
            self.blocks[block.0].role = Role::Weights(pace);
            self.terms.extend(terms);
        }
        Ok(self)
    }

    pub(crate) fn terms_of(&self, block: Block) -> impl Iterator<Item = (Operand, &Expr)> {
        let own = self.terms.range((block, Operand::One)..(Block(block.0 + 1), Operand::One));
        own.map(|(&(_, direction), coefficient)| (direction, coefficient))
    }

    fn add_term(&mut self, block: Block, direction: Operand, coefficient: Expr) {
        let earlier = self.terms.remove(&(block, direction)).unwrap_or_else(|| 0.0.into());
        let sum = earlier + coefficient;
        if !sum.is_zero() {
            self.terms.insert((block, direction), sum);
        }
    }

    fn variable(&mut self, variable: Variable) -> Expr {
        let known = &mut self.variables;
        Expr::variable(known.iter().position(|other| *other == variable).unwrap_or_else(|| {
            known.push(variable);
            known.len() - 1
        }))
    }

    /// The variables of an expression.
    pub(crate) fn variables_of(&self, expr: &Expr) -> impl Iterator<Item = &Variable> + use<'_> {
        expr.variables().into_iter().map(|index| &self.variables[index])
    }

    /// The nonzero parts of c + Σ cᵢFᵢ, each with its scalar trace; none if it is not of that form.
    pub(crate) fn split_by_scalar_trace(&self, expr: &Expr) -> Option<Parts<usize>> {
        let trace = |index: usize| {
            if let Variable::Trace(trace) = self.variables[index] { Some(trace) } else { None }
        };
        let (constant, slopes) = expr.affine_parts(|index| trace(index).is_some())?;
        let slopes = slopes.into_iter().map(|(index, slope)| (trace(index), slope));
        Some(
            [(None, constant)]
                .into_iter()
                .filter(|(_, part)| !part.is_zero())
                .chain(slopes)
                .collect(),
        )
    }

    /// The parts of Σ cᵢ(uᵢ·wᵢ) + c, each with its vector and its block; none if it is not of that form.
    pub(crate) fn split_by_probe(&self, expr: &Expr) -> Option<Parts<(Operand, Block)>> {
        let probe = |index: usize| match self.variables[index] {
            Variable::Dot(vector, Operand::Weights(block)) => Some((vector, block)),
            _ => None,
        };
        let (constant, slopes) = expr.affine_parts(|index| probe(index).is_some())?;
        let slopes = slopes.into_iter().map(|(index, slope)| (probe(index), slope));
        Some(slopes.chain([(None, constant)]).collect())
    }

    pub(crate) fn shape_of(&self, operand: Operand) -> Shape {
        match operand {
            Operand::One => Shape::Number,
            Operand::Phi | Operand::Next(_) | Operand::Reference(_) => Shape::Features,
            Operand::Score => Shape::Actor,
            Operand::Trace(trace) => self.traces[trace].shape,
            Operand::Weights(block) => self.blocks[block.0].shape,
            Operand::Entrywise(index) => {
                let entry_of = |variable: &Variable| match *variable {
                    Variable::Entry(operand) => Some(self.shape_of(operand)),
                    _ => None,
                };
                let mut variables = self.variables_of(&self.entrywise[index]);
                variables.find_map(entry_of).unwrap_or(Shape::Features)
            }
        }
    }

    /// The vectors that the increments use, as directions or in their coefficients.
    pub(crate) fn operands(&self) -> BTreeSet<Operand> {
        let directions = self.terms.keys().map(|&(_, direction)| direction);
        self.variables.iter().flat_map(Variable::operands).chain(directions).collect()
    }

    /// Whether an update depends on more than the weights and the noise: on memory that is no trace, on a
    /// copy, or on the time.
    pub(crate) fn lags(&self) -> bool {
        self.blocks.iter().any(|block| block.role.is_carried())
            || self.variables.iter().any(Variable::is_of_time)
    }

    /// Whether the two have the same increments and starts, whatever their names and steps.
    pub(crate) fn moves_as(&self, other: &Self) -> bool {
        let starts = |of: &Self| of.blocks.iter().map(|block| block.starts_as).collect::<Vec<_>>();
        self.variables == other.variables
            && self.terms == other.terms
            && self.explored == other.explored
            && starts(self) == starts(other)
            && self.traces.is_empty()
            && other.traces.is_empty()
    }
}

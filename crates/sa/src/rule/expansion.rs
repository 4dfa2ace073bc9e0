//! A rule multiplied out, so that each increment is Σ coefficient × operand.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use meanpath_formula::Expr;

use super::expression::{ScalarNode, VectorNode};
use super::{
    Either, NEXT_PHI, Quantity, Rule, Scalar, Setting, THETA, Trace, Vector, temporal_difference,
};
use crate::Error;
use crate::error::require;

/// One of the two vectors of weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Block {
    /// θ.
    Main,
    /// ν.
    Secondary,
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

/// A vector that is not a combination of others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operand {
    /// φ.
    Phi,
    /// φ′.
    Next(Successor),
    /// A vector trace, by its position.
    Trace(usize),
    /// θ or ν.
    Weights(Block),
}

/// What a variable in a coefficient stands for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Variable {
    Quantity(Quantity),
    PerState {
        name: &'static str,
        values: Arc<[f64]>,
        at_next: bool,
    },
    Trace(usize),
    /// The two are in order, so that any weights come second.
    Dot(Operand, Operand),
}

#[derive(Clone, Debug)]
pub(crate) struct ExpandedTrace {
    /// As a function of the outcome after which it is applied.
    pub(crate) decay: Expr,
    /// For a vector trace, the multiple of φ.
    pub(crate) input: Expr,
    pub(crate) is_vector: bool,
    /// The trace whose last value is decayed, if not this one's own.
    pub(crate) delays: Option<usize>,
    pub(crate) bound: Option<f64>,
}

/// Terms that vanish are gone, and so are traces that nothing reads. A trace that has no memory is
/// replaced by its input, so that TD(0) has no trace.
#[derive(Clone, Debug, Default)]
pub(crate) struct Expansion {
    pub(crate) variables: Vec<Variable>,
    pub(crate) traces: Vec<ExpandedTrace>,
    pub(crate) terms: Vec<(Block, Operand, Expr)>,
}

type Combination = BTreeMap<Operand, Expr>;

impl Expansion {
    pub(crate) fn of(rule: &Rule) -> Result<Self, Error> {
        // The first pass shows which traces are read; the second takes the others as zero.
        let first = Expander::run(rule, &BTreeSet::new())?;
        let read = first.expansion.traces_read();
        let unread =
            (0..rule.traces.len()).filter(|&i| !read.iter().any(|&t| first.origins[t] == i));
        Ok(Expander::run(rule, &unread.filter(|i| first.origins.contains(i)).collect())?.expansion)
    }

    /// The terms that do not vanish when the coin falls this way.
    pub(crate) fn terms_given_coin(&self, coin: bool) -> Vec<(Block, Operand, Expr)> {
        let is_coin = |index: usize| self.variables[index] == Variable::Quantity(Quantity::Coin);
        let mut terms = Vec::new();
        for (block, direction, coefficient) in &self.terms {
            let given =
                coefficient.substitute(|index| is_coin(index).then(|| f64::from(coin).into()));
            if !given.is_zero() {
                terms.push((*block, *direction, given));
            }
        }
        terms
    }

    /// The variables of an expression.
    pub(crate) fn variables_of(&self, expr: &Expr) -> impl Iterator<Item = &Variable> {
        expr.variables().into_iter().map(|index| &self.variables[index])
    }

    /// The variables that the increments use.
    pub(crate) fn variables_read(&self) -> impl Iterator<Item = &Variable> {
        self.terms.iter().flat_map(|(_, _, coefficient)| self.variables_of(coefficient))
    }

    /// The vectors that the increments use, as directions or in inner products.
    pub(crate) fn operands(&self) -> BTreeSet<Operand> {
        let in_dots = self.variables_read().flat_map(|variable| match *variable {
            Variable::Dot(x, y) => vec![x, y],
            _ => vec![],
        });
        in_dots.chain(self.terms.iter().map(|&(_, direction, _)| direction)).collect()
    }

    fn traces_read(&self) -> BTreeSet<usize> {
        let scalar = |variable: &Variable| {
            if let Variable::Trace(trace) = *variable { Some(trace) } else { None }
        };
        let vectors = self
            .operands()
            .into_iter()
            .filter_map(|operand| if let Operand::Trace(t) = operand { Some(t) } else { None });
        let mut read: BTreeSet<usize> =
            self.variables_read().filter_map(scalar).chain(vectors).collect();
        for (index, trace) in self.traces.iter().enumerate().rev() {
            if read.contains(&index) {
                read.extend(self.variables_of(&trace.input).filter_map(scalar));
            }
        }
        read
    }
}

#[derive(Default)]
struct Expander {
    expansion: Expansion,
    /// For each expanded trace, the position of the rule's trace that it comes from.
    origins: Vec<usize>,
    scalar_traces: HashMap<&'static str, Expr>,
    vector_traces: HashMap<&'static str, Combination>,
    in_decay: bool,
}

impl Expander {
    fn run(rule: &Rule, unread: &BTreeSet<usize>) -> Result<Self, Error> {
        let mut expander = Self::default();
        for (origin, trace) in rule.traces.iter().enumerate() {
            expander.add_trace(trace, !unread.contains(&origin))?;
            expander.origins.resize(expander.expansion.traces.len(), origin);
        }
        let increments = [
            (Block::Main, Some(&rule.increment)),
            (Block::Secondary, rule.secondary_increment.as_ref()),
        ];
        for (block, increment) in increments {
            for (direction, coefficient) in
                increment.map(|h| expander.vector(h)).transpose()?.into_iter().flatten()
            {
                expander.expansion.terms.push((block, direction, coefficient));
            }
        }
        let reads_nu = |operand: &Operand| {
            matches!(
                operand,
                Operand::Weights(Block::Secondary)
                    | Operand::Next(Successor::Greedy(Block::Secondary))
            )
        };
        if !rule.has_secondary() && expander.expansion.operands().iter().any(reads_nu) {
            return Err(Error::Rule("the rule reads ν, but has no secondary increment".into()));
        }
        Ok(expander)
    }

    fn add_trace(&mut self, trace: &Trace, is_read: bool) -> Result<(), Error> {
        let (decay, input) = self.decay_and_input(trace)?;
        let length = trace.window.unwrap_or(1);
        require(
            (1..=1000).contains(&length),
            "the length of a truncated trace",
            "from 1 to 1000",
            length as f64,
        )?;
        trace.bound.map_or(Ok(()), |bound| {
            require(bound > 0.0, "the bound of a trace", "positive", bound)
        })?;
        let forgets = decay.is_zero() || trace.window == Some(1);
        let feeds_on_trace = self
            .expansion
            .variables_of(&input)
            .any(|variable| matches!(variable, Variable::Trace(_)));
        let is_inlined = is_read && forgets && !feeds_on_trace && trace.bound.is_none();

        // A truncated trace is the sum of a delay line: this step's input, the last one's, and so on.
        let first = self.expansion.traces.len();
        let stored = first..first + if is_read && !is_inlined { length } else { 0 };
        let is_vector = matches!(trace.input, Either::Vector(_));
        self.expansion.traces.extend(stored.clone().map(|index| ExpandedTrace {
            decay: if trace.window.is_some() && index == first {
                0.0.into()
            } else {
                decay.clone()
            },
            input: if index == first { input.clone() } else { 0.0.into() },
            is_vector,
            delays: (index > first).then(|| index - 1),
            bound: trace.bound,
        }));
        let inlined = if is_inlined { input } else { 0.0.into() };
        match &trace.name {
            Either::Scalar(Scalar(ScalarNode::Trace(name))) => {
                let sum =
                    stored.fold(inlined, |sum, index| sum + self.variable(Variable::Trace(index)));
                self.scalar_traces.insert(name, sum);
            }
            Either::Vector(Vector(VectorNode::Trace(name))) => {
                let parts = stored.map(|index| (Operand::Trace(index), 1.0.into()));
                self.vector_traces.insert(name, parts.chain([(Operand::Phi, inlined)]).collect());
            }
            _ => {
                return Err(Error::Rule(
                    "only a name such as `E` or `F` can be given a decay and an input".into(),
                ));
            }
        }
        Ok(())
    }

    fn decay_and_input(&mut self, trace: &Trace) -> Result<(Expr, Expr), Error> {
        self.in_decay = true;
        let decay = self.scalar(&trace.decay)?;
        self.in_decay = false;
        let input = match &trace.input {
            Either::Scalar(input) => self.scalar(input)?,
            Either::Vector(input) => {
                let mut parts = self.vector(input)?;
                let multiple = parts.remove(&Operand::Phi).unwrap_or_else(|| 0.0.into());
                if !parts.is_empty() {
                    return Err(Error::Rule("the input of a trace must be a multiple of φ".into()));
                }
                multiple
            }
        };
        let is_blind = |variable: &Variable, in_input: bool| match variable {
            Variable::Dot(x, y) => (*x, *y) == (Operand::Phi, Operand::Phi),
            Variable::Trace(_) => in_input,
            Variable::Quantity(_) | Variable::PerState { .. } => true,
        };
        let all_blind = |expr, in_input| {
            self.expansion.variables_of(expr).all(|variable| is_blind(variable, in_input))
        };
        match all_blind(&decay, false) && all_blind(&input, true) {
            true => Ok((decay, input)),
            false => Err(Error::Rule("a trace's decay and input depend on the outcome alone: not on δ, the weights or the trace".into())),
        }
    }

    fn variable(&mut self, variable: Variable) -> Expr {
        let known = &mut self.expansion.variables;
        Expr::variable(known.iter().position(|other| *other == variable).unwrap_or_else(|| {
            known.push(variable);
            known.len() - 1
        }))
    }

    fn scalar(&mut self, scalar: &Scalar) -> Result<Expr, Error> {
        Ok(match &scalar.0 {
            ScalarNode::Number(value)
            | ScalarNode::Setting { value: Setting::Constant(value), .. } => (*value).into(),
            ScalarNode::Setting { name, value: Setting::PerState(values), at_next } => {
                // The previous outcome's next state is the current one.
                self.variable(Variable::PerState {
                    name,
                    values: values.clone(),
                    at_next: *at_next || self.in_decay,
                })
            }
            ScalarNode::Quantity(quantity) => self.variable(Variable::Quantity(*quantity)),
            ScalarNode::Delta => self.scalar(&temporal_difference(NEXT_PHI, THETA))?,
            ScalarNode::Trace(name) => {
                self.scalar_traces.get(name).ok_or_else(|| undefined(name))?.clone()
            }
            ScalarNode::Dot(x, y) => {
                let (x, y) = (self.vector(x)?, self.vector(y)?);
                let products = x.iter().flat_map(|x| y.iter().map(move |y| (x, y)));
                products.fold(0.0.into(), |sum: Expr, ((&x, a), (&y, b))| {
                    sum + a.clone() * b.clone() * self.variable(Variable::Dot(x.min(y), x.max(y)))
                })
            }
            ScalarNode::Unary(function, x) => self.scalar(x)?.apply(*function),
            ScalarNode::Binary(operator, x, y) => {
                self.scalar(x)?.combine(*operator, self.scalar(y)?)
            }
        })
    }

    fn vector(&mut self, vector: &Vector) -> Result<Combination, Error> {
        let mut parts = match &vector.0 {
            VectorNode::Operand(operand) => Combination::from([(*operand, 1.0.into())]),
            VectorNode::Trace(name) => {
                self.vector_traces.get(name).ok_or_else(|| undefined(name))?.clone()
            }
            VectorNode::Scaled(factor, x) => {
                plus_scaled(Combination::new(), &self.scalar(factor)?, self.vector(x)?)
            }
            VectorNode::Sum(x, y) => plus_scaled(self.vector(x)?, &1.0.into(), self.vector(y)?),
            VectorNode::Difference(x, y) => {
                plus_scaled(self.vector(x)?, &(-1.0).into(), self.vector(y)?)
            }
        };
        parts.retain(|_, coefficient| !coefficient.is_zero());
        Ok(parts)
    }
}

fn plus_scaled(mut sum: Combination, factor: &Expr, other: Combination) -> Combination {
    for (operand, coefficient) in other {
        let earlier = sum.remove(&operand).unwrap_or_else(|| 0.0.into());
        sum.insert(operand, earlier + factor.clone() * coefficient);
    }
    sum
}

fn undefined(name: &str) -> Error {
    Error::Rule(format!("the trace {name} is used before it is given a decay and an input"))
}

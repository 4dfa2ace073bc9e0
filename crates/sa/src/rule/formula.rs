//! The right side of a line, as a tree whose names have no meaning yet.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use meanpath_formula::{Function, Operator};

use crate::{Error, Schedule};

pub(super) type Name = Cow<'static, str>;

/// The value of a setting such as λ.
#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    /// One number.
    Constant(f64),
    /// A number for each state.
    PerState(Arc<[f64]>),
    /// A number for each step.
    Schedule(Schedule),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Formula {
    pub(super) node: Node,
    pub(super) span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Node {
    Number(f64),
    Name(Name),
    Setting(Name, Setting),
    /// The step of ν: η times α, unless the settings give it a schedule.
    SecondaryStep,
    Apply(Operation, Vec<Formula>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Negate,
    Unary(Function),
    Binary(Operator),
    Call(Call),
}

/// The functions that only a rule has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Call {
    Dot,
    Previous,
    AtNextState,
    GreedyPhi,
    BestPhi,
    PhiOf,
    Least,
    Greatest,
    Normal,
    Uniform,
    Softmax,
}

/// Each with its name and the number of its arguments.
pub(super) const CALLS: [(Call, &str, usize); 11] = [
    (Call::Dot, "dot", 2),
    (Call::Previous, "previous", 1),
    (Call::AtNextState, "at_next_state", 1),
    (Call::GreedyPhi, "greedy_phi", 1),
    (Call::BestPhi, "best_phi", 1),
    (Call::PhiOf, "phi_of", 2),
    (Call::Least, "least", 1),
    (Call::Greatest, "greatest", 1),
    (Call::Normal, "normal", 0),
    (Call::Uniform, "uniform", 0),
    (Call::Softmax, "softmax", 1),
];

impl Call {
    pub(super) fn name(self) -> &'static str {
        CALLS[self as usize].1
    }
}

/// Where something stands in the text of its rule. That is no part of its value.
#[derive(Clone)]
pub(super) struct Span(pub(super) Range<usize>);

impl Span {
    pub(super) const NOWHERE: Self = Self(0..0);

    pub(super) fn error(&self, message: impl Into<String>) -> Error {
        Error::Formula(meanpath_formula::Error { span: self.0.clone(), message: message.into() })
    }
}

impl PartialEq for Span {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}

impl Formula {
    pub(super) const fn new(node: Node) -> Self {
        Self { node, span: Span::NOWHERE }
    }

    pub(super) const fn named(name: &'static str) -> Self {
        Self::new(Node::Name(Cow::Borrowed(name)))
    }

    pub(super) fn of_name(name: &Name) -> Self {
        Self::new(Node::Name(name.clone()))
    }

    pub(super) fn call(call: Call, arguments: Vec<Self>) -> Self {
        Self::new(Node::Apply(Operation::Call(call), arguments))
    }

    pub(super) fn combine(self, operator: Operator, other: Self) -> Self {
        Self::new(Node::Apply(Operation::Binary(operator), vec![self, other]))
    }

    pub(super) fn as_name(&self) -> Option<&Name> {
        if let Node::Name(name) = &self.node { Some(name) } else { None }
    }

    pub(super) fn is(&self, name: &str) -> bool {
        self.as_name().is_some_and(|own| own == name)
    }

    /// The arguments, if this is that call.
    pub(super) fn arguments_of(&self, call: Call) -> Option<&[Self]> {
        match &self.node {
            Node::Apply(operation, arguments) if *operation == Operation::Call(call) => {
                Some(arguments)
            }
            _ => None,
        }
    }

    /// The formula and all that it is made of, from left to right.
    pub(super) fn parts(&self) -> Vec<&Self> {
        let mut parts = vec![self];
        if let Node::Apply(_, arguments) = &self.node {
            parts.extend(arguments.iter().flat_map(Self::parts));
        }
        parts
    }

    pub(super) fn names(&self) -> impl Iterator<Item = (&str, Range<usize>)> {
        self.parts().into_iter().filter_map(|part| Some((&**part.as_name()?, part.span.0.clone())))
    }

    pub(super) fn mentions(&self, name: &str) -> bool {
        self.parts().iter().any(|part| part.is(name))
    }

    /// Replaces each outermost part that has a `replacement`.
    pub(super) fn replace(&mut self, replacement: &mut impl FnMut(&Self) -> Option<Self>) {
        if let Some(new) = replacement(self) {
            self.node = new.node;
        } else if let Node::Apply(_, arguments) = &mut self.node {
            for argument in arguments {
                argument.replace(replacement);
            }
        }
    }

    pub(super) fn error(&self, message: impl Into<String>) -> Error {
        self.span.error(message)
    }
}

impl From<f64> for Formula {
    fn from(value: f64) -> Self {
        Self::new(Node::Number(value))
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

impl From<Schedule> for Setting {
    fn from(schedule: Schedule) -> Self {
        Self::Schedule(schedule)
    }
}

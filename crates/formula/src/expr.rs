use std::collections::{BTreeSet, HashMap};
use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::Arc;

use crate::{Error, Function, Node, Operator, Syntax};

/// A real function of numbered variables.
///
/// The operators fold constants, zeros and ones as they build, so a term that a zero factor
/// removes is really gone. Parts are shared, not copied.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr(Arc<Shape>);

#[derive(Debug, PartialEq)]
pub(crate) enum Shape {
    Constant(f64),
    Variable(usize),
    Unary(Function, Expr),
    Binary(Operator, Expr, Expr),
}

/// A [`Shape`] whose operands have been reduced to a `T`.
pub(crate) enum Folded<T> {
    Constant(f64),
    Variable(usize),
    Unary(Function, T),
    Binary(Operator, T, T),
}

impl Expr {
    /// Parses a formula in which variable i is called `names[i]`.
    pub fn parse(text: &str, names: &[impl AsRef<str>]) -> Result<Self, Error> {
        Self::resolve(&Syntax::parse(text)?, &names.iter().map(AsRef::as_ref).collect::<Vec<_>>())
    }

    fn resolve(syntax: &Syntax, names: &[&str]) -> Result<Self, Error> {
        let resolve = |part| Self::resolve(part, names);
        let resolved =
            match &syntax.node {
                Node::Number(value) => Self::from(*value),
                Node::Name(name) => match names.iter().position(|known| known == name) {
                    Some(index) => Self::variable(index),
                    None => Err(syntax
                        .error(format!("unknown name `{name}`; there are {}", names.join(", "))))?,
                },
                Node::Negate(inner) => -resolve(inner)?,
                Node::Unary(function, inner) => resolve(inner)?.apply(*function),
                Node::Binary(operator, left, right) => {
                    resolve(left)?.combine(*operator, resolve(right)?)
                }
                Node::Call(name, _) => return Err(syntax.unknown_function(name, &[])),
            };
        match resolved.as_constant() {
            Some(value) if !value.is_finite() => {
                Err(syntax.error(format!("this comes to {value}")))
            }
            _ => Ok(resolved),
        }
    }

    /// The variable with this number.
    pub fn variable(index: usize) -> Self {
        Self(Arc::new(Shape::Variable(index)))
    }

    /// The value, if no variable enters.
    pub fn as_constant(&self) -> Option<f64> {
        if let Shape::Constant(value) = *self.0 { Some(value) } else { None }
    }

    /// Whether this is the constant 0.
    pub fn is_zero(&self) -> bool {
        self.as_constant() == Some(0.0)
    }

    /// `function`(self).
    pub fn apply(self, function: Function) -> Self {
        match self.as_constant() {
            Some(value) => function.apply(value).into(),
            None => Self(Arc::new(Shape::Unary(function, self))),
        }
    }

    /// self `operator` other.
    pub fn combine(self, operator: Operator, other: Self) -> Self {
        use Operator::{Add, Divide, Min, Multiply, Power, Subtract};
        match (self.as_constant(), operator, other.as_constant()) {
            (Some(x), _, Some(y)) => operator.apply(x, y).into(),
            (Some(0.0), Multiply | Divide, _) | (_, Multiply, Some(0.0)) => 0.0.into(),
            (Some(0.0), Add, _) | (Some(1.0), Multiply, _) => other,
            (_, Add | Subtract, Some(0.0)) | (_, Multiply | Divide | Power, Some(1.0)) => self,
            (_, Min, Some(f64::INFINITY)) => self,
            (_, Power, Some(0.0)) => 1.0.into(),
            _ => Self(Arc::new(Shape::Binary(operator, self, other))),
        }
    }

    /// The value at a point. A variable beyond the point is NaN. For many points, or for a
    /// derivative, whose parts repeat, use a [`Program`](crate::Program).
    pub fn evaluate(&self, point: &[f64]) -> f64 {
        self.evaluate_with(&|index| point.get(index).copied().unwrap_or(f64::NAN))
    }

    /// The value when variable i is `variable(i)`.
    pub fn evaluate_with(&self, variable: &impl Fn(usize) -> f64) -> f64 {
        match &*self.0 {
            Shape::Constant(value) => *value,
            Shape::Variable(index) => variable(*index),
            Shape::Unary(function, x) => function.apply(x.evaluate_with(variable)),
            Shape::Binary(operator, x, y) => {
                operator.apply(x.evaluate_with(variable), y.evaluate_with(variable))
            }
        }
    }

    /// Whether every constant in it is finite.
    pub fn has_finite_constants(&self) -> bool {
        self.fold(|_, folded: Folded<bool>| match folded {
            Folded::Constant(value) => value.is_finite(),
            Folded::Variable(_) => true,
            Folded::Unary(_, x) => x,
            Folded::Binary(_, x, y) => x && y,
        })
    }

    /// The variables that enter.
    pub fn variables(&self) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        self.fold(|_, folded: Folded<()>| {
            if let Folded::Variable(index) = folded {
                found.insert(index);
            }
        });
        found
    }

    /// The same function, with `replacement(i)` for each variable i that has one.
    pub fn substitute(&self, replacement: impl Fn(usize) -> Option<Self>) -> Self {
        self.fold(|part, folded: Folded<Self>| match folded {
            Folded::Constant(_) => part.clone(),
            Folded::Variable(index) => replacement(index).unwrap_or_else(|| part.clone()),
            Folded::Unary(function, x) => x.apply(function),
            Folded::Binary(operator, x, y) => x.combine(operator, y),
        })
    }

    pub(crate) fn shape(&self) -> &Shape {
        &self.0
    }

    /// Reduces the expression from its leaves up, visiting a shared part once.
    pub(crate) fn fold<T: Clone>(&self, mut reduce: impl FnMut(&Self, Folded<T>) -> T) -> T {
        self.fold_with(&mut reduce, &mut HashMap::new())
    }

    fn fold_with<T: Clone>(
        &self,
        reduce: &mut impl FnMut(&Self, Folded<T>) -> T,
        seen: &mut HashMap<*const Shape, T>,
    ) -> T {
        if let Some(known) = seen.get(&Arc::as_ptr(&self.0)) {
            return known.clone();
        }
        let mut operand = |part: &Self| part.fold_with(reduce, seen);
        let folded = match &*self.0 {
            Shape::Constant(value) => Folded::Constant(*value),
            Shape::Variable(index) => Folded::Variable(*index),
            Shape::Unary(function, x) => Folded::Unary(*function, operand(x)),
            Shape::Binary(operator, x, y) => Folded::Binary(*operator, operand(x), operand(y)),
        };
        let value = reduce(self, folded);
        seen.insert(Arc::as_ptr(&self.0), value.clone());
        value
    }
}

impl From<f64> for Expr {
    fn from(value: f64) -> Self {
        Self(Arc::new(Shape::Constant(value)))
    }
}

impl Neg for Expr {
    type Output = Self;

    fn neg(self) -> Self {
        Self::from(0.0) - self
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $operator:ident),*) => {$(
        impl<T: Into<Expr>> $trait<T> for Expr {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.combine(Operator::$operator, other.into())
            }
        }
    )*};
}
arithmetic!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);

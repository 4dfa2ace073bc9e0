//! Gradients in reverse mode. Code that is written for any [`Real`] runs on floats, or on numbers that note down
//! how they were made.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Sub};

use meanpath_formula::{Function, Number, Operator};

pub(crate) trait Real:
    Number + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    fn value(self) -> f64;

    /// Whether it is 0 whatever the inputs are.
    fn is_zero(self) -> bool;

    fn sum(terms: impl Iterator<Item = Self>) -> Self {
        terms.fold(0.0.into(), Add::add)
    }

    fn square(vector: &[Self]) -> Self {
        Self::sum(vector.iter().map(|&entry| entry * entry))
    }

    /// x += factor · y.
    fn add_scaled(x: &mut [Self], factor: Self, y: &[Self]) {
        if !factor.is_zero() {
            x.iter_mut().zip(y).for_each(|(x, &y)| *x = *x + factor * y);
        }
    }
}

impl Real for f64 {
    fn value(self) -> f64 {
        self
    }

    fn is_zero(self) -> bool {
        self == 0.0
    }
}

/// For each number, the two that it was made from, and its derivative by each.
#[derive(Default)]
pub(crate) struct Tape(RefCell<Vec<[(usize, f64); 2]>>);

#[derive(Clone, Copy)]
pub(crate) struct Taped<'a> {
    value: f64,
    /// None for a constant.
    place: Option<(&'a Tape, usize)>,
}

impl Tape {
    /// Begins anew with these inputs.
    pub(crate) fn inputs(&self, values: &[f64]) -> Vec<Taped<'_>> {
        self.0.borrow_mut().clear();
        values.iter().map(|&value| self.push(value, [(0, 0.0); 2])).collect()
    }

    fn push(&self, value: f64, parents: [(usize, f64); 2]) -> Taped<'_> {
        let mut entries = self.0.borrow_mut();
        entries.push(parents);
        Taped { value, place: Some((self, entries.len() - 1)) }
    }

    /// The derivative of a number by each of so many inputs.
    pub(crate) fn gradient(&self, of: Taped<'_>, inputs: usize) -> Vec<f64> {
        let entries = self.0.borrow();
        let mut slopes = vec![0.0; entries.len()];
        if let Some((_, last)) = of.place {
            slopes[last] = 1.0;
            for index in (inputs..=last).rev() {
                let slope = slopes[index];
                entries[index]
                    .iter()
                    .for_each(|&(parent, partial)| slopes[parent] += partial * slope);
            }
        }
        slopes.truncate(inputs);
        slopes
    }
}

impl From<f64> for Taped<'_> {
    fn from(value: f64) -> Self {
        Self { value, place: None }
    }
}

/// The derivative of a function that rules seldom have.
fn chord(function: impl Fn(f64) -> f64, at: f64) -> f64 {
    let nudge = 1e-6 * at.abs().max(1e-6);
    Some((function(at + nudge) - function(at - nudge)) / (2.0 * nudge))
        .filter(|slope| slope.is_finite())
        .unwrap_or(0.0)
}

impl Number for Taped<'_> {
    fn apply(self, function: Function) -> Self {
        let value = function.apply(self.value);
        let Some((tape, index)) = self.place else { return value.into() };
        tape.push(value, [(index, chord(|x| function.apply(x), self.value)), (0, 0.0)])
    }

    #[inline(always)]
    fn combine(self, operator: Operator, other: Self) -> Self {
        let (x, y) = (self.value, other.value);
        let value = operator.apply(x, y);
        let Some((tape, _)) = self.place.or(other.place) else { return value.into() };
        let (by_x, by_y) = match operator {
            Operator::Multiply if self.is_zero() || other.is_zero() => return 0.0.into(),
            Operator::Add if self.is_zero() => return other,
            Operator::Add if other.is_zero() => return self,
            Operator::Min | Operator::Max => return if value == x { self } else { other },
            Operator::Add => (1.0, 1.0),
            Operator::Subtract => (1.0, -1.0),
            Operator::Multiply => (y, x),
            Operator::Divide => (y.recip(), -value / y),
            Operator::Power => {
                (chord(|x| operator.apply(x, y), x), chord(|y| operator.apply(x, y), y))
            }
        };
        let parent =
            |of: Self, partial: f64| of.place.map_or((0, 0.0), |(_, index)| (index, partial));
        tape.push(value, [parent(self, by_x), parent(other, by_y)])
    }
}

impl Real for Taped<'_> {
    fn value(self) -> f64 {
        self.value
    }

    fn is_zero(self) -> bool {
        self.value == 0.0 && self.place.is_none()
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $operator:ident),*) => {$(
        impl $trait for Taped<'_> {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                self.combine(Operator::$operator, other)
            }
        }
    )*};
}
arithmetic!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);

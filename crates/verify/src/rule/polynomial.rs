//! What a formula comes to at one outcome, with the step size, the weights and the memory left as symbols.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::span::{Sparse, add_at, add_scaled};
use crate::{Error, Fraction, at_most, exclude};

/// The most bits of a coefficient. A few lines that each square the last would need more than there are.
const MOST_BITS: usize = 20_000;

/// A trace: the line that defines it and, under `over`, the age of one of its terms.
pub(crate) type Trace = (usize, usize);

/// A product of things that the step before has left. The default is the empty product, 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Memory {
    /// A bit for each `previous(…)` that is a factor.
    pub(crate) lookbacks: u64,
    /// A trace that is a factor, and which of its entries.
    pub(crate) trace: Option<Trace>,
    pub(crate) entry: usize,
}

/// A product with at most one of each kind of symbol. So a rule that passes is affine in the weights and in the traces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Monomial {
    pub(crate) has_alpha: bool,
    pub(crate) memory: Memory,
    /// An entry of x.
    pub(crate) weight: Option<usize>,
}

impl Monomial {
    fn times(self, other: Self) -> Result<Self, Error> {
        let (own, its) = (self.memory, other.memory);
        exclude(self.has_alpha && other.has_alpha, "a step size inside the increment")?;
        exclude(self.weight.and(other.weight).is_some(), "a product of weights")?;
        exclude(
            own.trace.and(its.trace).is_some() || own.lookbacks & its.lookbacks != 0,
            "a square of the memory",
        )?;
        let memory = Memory {
            lookbacks: own.lookbacks | its.lookbacks,
            trace: own.trace.or(its.trace),
            entry: own.entry + its.entry,
        };
        Ok(Self {
            has_alpha: self.has_alpha || other.has_alpha,
            memory,
            weight: self.weight.or(other.weight),
        })
    }
}

/// A number or a vector: for each monomial and each entry, the coefficient. A number has the one entry 0.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Value {
    pub(crate) is_number: bool,
    pub(crate) terms: Rc<Terms>,
}

/// By entry and monomial.
pub(crate) type Terms = BTreeMap<(usize, Monomial), Fraction>;

impl Value {
    pub(crate) fn new(
        is_number: bool,
        terms: impl IntoIterator<Item = ((usize, Monomial), Fraction)>,
    ) -> Self {
        let mut sum = Terms::new();
        terms.into_iter().for_each(|(place, coefficient)| add_at(&mut sum, place, coefficient));
        Self { is_number, terms: Rc::new(sum) }
    }

    pub(crate) fn number(number: Fraction) -> Self {
        Self::new(true, [((0, Monomial::default()), number)])
    }

    pub(crate) fn symbol(monomial: Monomial) -> Self {
        Self::new(true, [((0, monomial), Fraction::ONE)])
    }

    pub(crate) fn vector(entries: Sparse) -> Self {
        Self::new(
            false,
            entries.into_iter().map(|(index, entry)| ((index, Monomial::default()), entry)),
        )
    }

    /// The number that it is, if the outcome alone fixes that.
    pub(crate) fn constant(&self, within: &str) -> Result<Fraction, Error> {
        let has_symbols = self.terms.keys().any(|(_, monomial)| *monomial != Monomial::default());
        exclude(
            has_symbols || !self.is_number,
            &format!("{within} of a vector, of the weights or of the memory"),
        )?;
        Ok(self.terms.values().cloned().sum())
    }

    pub(crate) fn plus(&self, factor: &Fraction, other: &Self) -> Result<Self, Error> {
        exclude(self.is_number != other.is_number, "the sum of a number and a vector")?;
        let mut terms = Terms::clone(&self.terms);
        add_scaled(&mut terms, factor, &other.terms);
        Ok(Self { is_number: self.is_number, terms: Rc::new(terms) })
    }

    pub(crate) fn times(&self, other: &Self) -> Result<Self, Error> {
        exclude(!self.is_number && !other.is_number, "a product of vectors, entry by entry")?;
        let mut terms = Vec::new();
        for (&(i, x), a) in &*self.terms {
            for (&(j, y), b) in &*other.terms {
                terms.push(((i + j, x.times(y)?), product(a, b)?));
            }
        }
        Ok(Self::new(self.is_number && other.is_number, terms))
    }

    pub(crate) fn dot(&self, other: &Self) -> Result<Self, Error> {
        exclude(self.is_number || other.is_number, "`dot` of a number")?;
        let mut terms = Vec::new();
        for (&(i, x), a) in &*self.terms {
            for (&(_, y), b) in entry(&other.terms, i) {
                terms.push(((0, x.times(y)?), product(a, b)?));
            }
        }
        Ok(Self::new(true, terms))
    }
}

/// The terms of one entry.
pub(crate) fn entry(
    terms: &Terms,
    index: usize,
) -> impl Iterator<Item = (&(usize, Monomial), &Fraction)> {
    terms.range((index, Monomial::default())..(index + 1, Monomial::default()))
}

/// The vector that goes with each monomial. Whatever the symbols stand for, the sum lies in the span of these.
pub(crate) fn directions(terms: &Terms) -> impl Iterator<Item = Sparse> {
    let mut all: BTreeMap<Monomial, Sparse> = BTreeMap::new();
    for (&(index, monomial), coefficient) in terms {
        all.entry(monomial).or_default().insert(index, coefficient.clone());
    }
    all.into_values()
}

fn product(a: &Fraction, b: &Fraction) -> Result<Fraction, Error> {
    at_most(a.bits() + b.bits(), MOST_BITS, "a coefficient of the rule").map(|()| a * b)
}

//! A program at a fixed number of points at once, so that each of its operations is a few vector instructions.

use crate::batch::Step;
use crate::{Function, Operator, Program};

/// A number at each of `N` points.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(align(64))]
pub struct Column<const N: usize>(pub [f64; N]);

// Everything is inlined, so that it takes the caller's vector instructions.
impl<const N: usize> Column<N> {
    /// The same number everywhere.
    #[inline(always)]
    pub const fn splat(value: f64) -> Self {
        Self([value; N])
    }

    /// A function of each entry.
    #[inline(always)]
    pub fn map(mut self, function: impl Fn(f64) -> f64) -> Self {
        for entry in &mut self.0 {
            *entry = function(*entry);
        }
        self
    }

    /// A function of each entry and that of another column.
    #[inline(always)]
    pub fn with(mut self, other: &Self, function: impl Fn(f64, f64) -> f64) -> Self {
        for (entry, other) in self.0.iter_mut().zip(&other.0) {
            *entry = function(*entry, *other);
        }
        self
    }
}

/// A [`Program`] with a column of working memory for each of its steps.
#[derive(Clone, Debug)]
pub struct Columns<'a, const N: usize> {
    program: &'a Program,
    columns: Vec<Column<N>>,
}

impl<'a, const N: usize> Columns<'a, N> {
    /// Room to evaluate a program.
    pub fn new(program: &'a Program) -> Self {
        let start = |step: &Step| match *step {
            Step::Constant { bits } => Column::splat(f64::from_bits(bits)),
            _ => Column::splat(f64::NAN),
        };
        Self { program, columns: program.steps.iter().map(start).collect() }
    }

    /// Evaluates the program, where `variable(i)` has the values of variable i.
    #[inline(always)]
    pub fn run<'v>(&mut self, variable: impl Fn(usize) -> &'v Column<N>) {
        let columns = &mut self.columns[..];
        for (index, step) in self.program.steps.iter().enumerate() {
            // Branching outside the loop over the points lets each arm vectorize.
            macro_rules! binary {
                ($operator:ident, $x:ident, $y:ident: $($name:ident)*) => {
                    match $operator {
                        $(Operator::$name => columns[index] = columns[$x].with(&columns[$y], |x, y| Operator::$name.apply(x, y)),)*
                        Operator::Power => columns[index] = power(&columns[$x], &columns[$y]),
                    }
                };
            }
            match *step {
                Step::Constant { .. } => {}
                Step::Variable(own) => columns[index] = *variable(own),
                Step::Unary(Function::Sqrt, x) => columns[index] = columns[x].map(f64::sqrt),
                Step::Unary(Function::Abs, x) => columns[index] = columns[x].map(f64::abs),
                Step::Unary(function, x) => columns[index] = one_by_one(function, &columns[x]),
                Step::Binary(operator, x, y) => {
                    binary!(operator, x, y: Add Subtract Multiply Divide Min Max)
                }
            }
        }
    }

    /// The values of expression `index` in the last run.
    #[inline(always)]
    pub fn output(&self, index: usize) -> &Column<N> {
        &self.columns[self.program.outputs[index]]
    }
}

#[inline(never)]
fn one_by_one<const N: usize>(function: Function, x: &Column<N>) -> Column<N> {
    x.map(|x| function.apply(x))
}

#[inline(never)]
fn power<const N: usize>(x: &Column<N>, y: &Column<N>) -> Column<N> {
    match (y.0.iter().all(|&own| own == y.0[0]), x.0.iter().all(|&own| own == x.0[0])) {
        // Such as the βⁿ of a bias correction.
        (true, true) => Column::splat(Operator::Power.apply(x.0[0], y.0[0])),
        _ => x.with(y, |x, y| Operator::Power.apply(x, y)),
    }
}

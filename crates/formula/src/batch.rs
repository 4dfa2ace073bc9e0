use std::collections::HashMap;

use crate::expr::Folded;
use crate::{Expr, Function, Operator};

/// What a [`Program`] can be evaluated in: a float, or one that also keeps track of its derivatives.
pub trait Number: Copy + From<f64> {
    /// `function`(self).
    fn apply(self, function: Function) -> Self;
    /// self `operator` other.
    fn combine(self, operator: Operator, other: Self) -> Self;
}

impl Number for f64 {
    #[inline]
    fn apply(self, function: Function) -> Self {
        function.apply(self)
    }

    #[inline]
    fn combine(self, operator: Operator, other: Self) -> Self {
        operator.apply(self, other)
    }
}

/// Expressions compiled together, so that a part which repeats is computed once.
#[derive(Clone, Debug)]
pub struct Program {
    /// Step i fills column i, from earlier columns.
    pub(crate) steps: Vec<Step>,
    /// The column of each expression.
    pub(crate) outputs: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Constant { bits: u64 },
    Variable(usize),
    Unary(Function, usize),
    Binary(Operator, usize, usize),
}

impl Program {
    /// Compiles the expressions, which become the outputs in this order.
    pub fn new<'a>(expressions: impl IntoIterator<Item = &'a Expr>) -> Self {
        let mut steps = Vec::new();
        let mut columns = HashMap::new();
        let mut column_of = |_: &Expr, folded: Folded<usize>| {
            let step = match folded {
                Folded::Constant(value) => Step::Constant { bits: value.to_bits() },
                Folded::Variable(index) => Step::Variable(index),
                Folded::Unary(function, x) => Step::Unary(function, x),
                Folded::Binary(operator, x, y) => Step::Binary(operator, x, y),
            };
            *columns.entry(step).or_insert_with(|| {
                steps.push(step);
                steps.len() - 1
            })
        };
        let outputs = expressions.into_iter().map(|expr| expr.fold(&mut column_of)).collect();
        Self { steps, outputs }
    }

    /// Room to evaluate the program at `width` points at once.
    pub fn batch(&self, width: usize) -> Batch<'_> {
        let mut columns = vec![f64::NAN; self.steps.len() * width];
        for (index, step) in self.steps.iter().enumerate() {
            if let Step::Constant { bits } = *step {
                columns[index * width..][..width].fill(f64::from_bits(bits));
            }
        }
        Batch { program: self, width, columns }
    }

    /// The outputs at one point. A variable beyond the point is NaN.
    pub fn evaluate(&self, point: &[f64]) -> Vec<f64> {
        self.evaluate_with(|variable| point.get(variable).copied().unwrap_or(f64::NAN)).collect()
    }

    /// The outputs when variable i is `variable(i)`, which is asked for at most once.
    pub fn evaluate_with<T: Number, F: FnMut(usize) -> T>(
        &self,
        mut variable: F,
    ) -> impl Iterator<Item = T> + use<'_, T, F> {
        let mut values: Vec<T> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            values.push(match *step {
                Step::Constant { bits } => f64::from_bits(bits).into(),
                Step::Variable(index) => variable(index),
                Step::Unary(function, x) => values[x].apply(function),
                Step::Binary(operator, x, y) => values[x].combine(operator, values[y]),
            });
        }
        self.outputs.iter().map(move |&column| values[column])
    }
}

/// The working memory of a [`Program`]: a column of values for each step.
#[derive(Clone, Debug)]
pub struct Batch<'a> {
    program: &'a Program,
    width: usize,
    columns: Vec<f64>,
}

impl Batch<'_> {
    /// Evaluates the program. `load(i, column)` must fill in the values of variable i.
    #[inline(always)] // So that the loops take the caller's vector instructions.
    pub fn run(&mut self, mut load: impl FnMut(usize, &mut [f64])) {
        let width = self.width;
        for (index, step) in self.program.steps.iter().enumerate() {
            let (earlier, rest) = self.columns.split_at_mut(index * width);
            let (result, column) = (&mut rest[..width], |i: usize| &earlier[i * width..][..width]);
            match *step {
                Step::Constant { .. } => {}
                Step::Variable(variable) => load(variable, result),
                Step::Unary(function, x) => {
                    result
                        .iter_mut()
                        .zip(column(x))
                        .for_each(|(result, &x)| *result = function.apply(x));
                }
                Step::Binary(operator, x, y) => {
                    apply_to_columns(operator, result, column(x), column(y));
                }
            }
        }
    }

    /// The values of expression `index` at the points of the last run.
    #[inline]
    pub fn output(&self, index: usize) -> &[f64] {
        &self.columns[self.program.outputs[index] * self.width..][..self.width]
    }
}

#[inline(always)]
fn apply_to_columns(operator: Operator, result: &mut [f64], x: &[f64], y: &[f64]) {
    // Branching outside the loop lets each arm vectorize.
    macro_rules! each {
        ($($name:ident)*) => {
            match operator {$(
                Operator::$name => for (result, (&x, &y)) in result.iter_mut().zip(x.iter().zip(y)) {
                    *result = Operator::$name.apply(x, y);
                },
            )*}
        };
    }
    each!(Add Subtract Multiply Divide Power Min Max);
}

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

impl Step {
    const TWO: Self = Self::Constant { bits: 2_f64.to_bits() };
}

/// A [`Program`] that works on *registers*: columns that it shares with its caller and with other routines.
#[derive(Clone, Debug)]
pub struct Routine {
    /// Each with the register that it fills. Their operands are registers too.
    steps: Vec<(usize, Step)>,
    outputs: Vec<usize>,
}

impl Routine {
    /// Variable i is read from register `register_of(i)`. The first values of the registers that the
    /// routine needs for itself are appended to `registers`.
    pub fn new(
        program: &Program,
        registers: &mut Vec<f64>,
        register_of: impl Fn(usize) -> usize,
    ) -> Self {
        let (mut steps, mut places) = (Vec::new(), Vec::new());
        for step in &program.steps {
            let own = registers.len();
            match *step {
                Step::Variable(variable) => {
                    places.push(register_of(variable));
                    continue;
                }
                Step::Constant { bits } => registers.push(f64::from_bits(bits)),
                Step::Unary(function, x) => steps.push((own, Step::Unary(function, places[x]))),
                Step::Binary(Operator::Power, x, y) if program.steps[y] == Step::TWO => {
                    steps.push((own, Step::Binary(Operator::Multiply, places[x], places[x])));
                }
                Step::Binary(operator, x, y) => {
                    steps.push((own, Step::Binary(operator, places[x], places[y])));
                }
            }
            registers.resize(own + 1, 0.0);
            places.push(own);
        }
        Self { steps, outputs: program.outputs.iter().map(|&step| places[step]).collect() }
    }

    /// The register of each expression. That of a lone variable is the variable's own.
    pub fn outputs(&self) -> &[usize] {
        &self.outputs
    }

    /// Whether its outputs are all there without running it.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Evaluates the expressions.
    #[inline(always)]
    pub fn run<const N: usize>(&self, registers: &mut [Column<N>]) {
        for &(own, step) in &self.steps {
            // Branching outside the loop over the points lets each arm vectorize.
            macro_rules! binary {
                ($operator:ident, $x:ident, $y:ident: $($name:ident)*) => {
                    match $operator {
                        $(Operator::$name => {
                            registers[own] = registers[$x].with(&registers[$y], |x, y| Operator::$name.apply(x, y));
                        })*
                        Operator::Power => registers[own] = power(&registers[$x], &registers[$y]),
                    }
                };
            }
            match step {
                Step::Constant { .. } | Step::Variable(_) => {}
                Step::Unary(Function::Sqrt, x) => registers[own] = registers[x].map(f64::sqrt),
                Step::Unary(Function::Abs, x) => registers[own] = registers[x].map(f64::abs),
                Step::Unary(function, x) => registers[own] = one_by_one(function, &registers[x]),
                Step::Binary(operator, x, y) => {
                    binary!(operator, x, y: Add Subtract Multiply Divide Min Max)
                }
            }
        }
    }
}

#[inline(never)]
fn one_by_one<const N: usize>(function: Function, x: &Column<N>) -> Column<N> {
    // With few runs, the points that stand for none are all alike.
    let (mut values, mut last) = (*x, (x.0[0].to_bits(), function.apply(x.0[0])));
    for value in &mut values.0 {
        if value.to_bits() != last.0 {
            last = (value.to_bits(), function.apply(*value));
        }
        *value = last.1;
    }
    values
}

#[inline(never)]
fn power<const N: usize>(x: &Column<N>, y: &Column<N>) -> Column<N> {
    match (y.0.iter().all(|&own| own == y.0[0]), x.0.iter().all(|&own| own == x.0[0])) {
        // Such as the βⁿ of a bias correction.
        (true, true) => Column::splat(Operator::Power.apply(x.0[0], y.0[0])),
        _ => x.with(y, |x, y| Operator::Power.apply(x, y)),
    }
}

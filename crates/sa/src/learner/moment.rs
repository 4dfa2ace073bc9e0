//! The value of everything that a rule can read at one step.

use meanpath_formula::{Expr, Program};
use meanpath_linalg::vector;

use super::{Experience, Step};
use crate::Learner;
use crate::rule::{Block, Expansion, Operand, Quantity, Shape, Successor, Variable};

/// An expansion, ready to be run. It knows no model either.
#[derive(Debug)]
pub(crate) struct Compiled {
    pub(super) lookbacks: Program,
    pub(super) decays: Program,
    /// One for each trace, since an input may read the new value of an earlier one.
    pub(super) inputs: Vec<Program>,
    pub(super) entrywise: Vec<Program>,
    /// Finding one of these takes a walk through its formula.
    entrywise_shapes: Vec<Shape>,
    /// After tails, and after heads. A weight that a coin leaves out is not written, so a local clock does not count it.
    pub(super) terms: [Terms; 2],
    pub(crate) reads_next_action: bool,
    pub(crate) reads_greediness: bool,
    pub(crate) tosses_coin: bool,
    /// Whether it matters which of several greedy actions is taken.
    pub(crate) breaks_ties: bool,
}

#[derive(Debug)]
pub(super) struct Terms {
    pub(super) places: Vec<(Block, Operand)>,
    pub(super) coefficients: Program,
}

impl Compiled {
    pub(super) fn new(expansion: &Expansion) -> Self {
        let is_greedy = |operand: Operand| matches!(operand, Operand::Next(Successor::Greedy(_)));
        // With the weights that choose them, tied actions have the same value.
        let tells_ties_apart = |variable: &Variable| match *variable {
            Variable::Dot(Operand::Next(Successor::Greedy(own)), Operand::Weights(other)) => {
                own != other
            }
            _ => variable.operands().into_iter().any(is_greedy),
        };
        Self {
            lookbacks: Program::new(&expansion.lookbacks),
            decays: Program::new(expansion.traces.iter().map(|trace| &trace.decay)),
            inputs: expansion.traces.iter().map(|trace| Program::new([&trace.input])).collect(),
            entrywise: expansion.entrywise.iter().map(|entry| Program::new([entry])).collect(),
            entrywise_shapes: (0..expansion.entrywise.len())
                .map(|index| expansion.shape_of(Operand::Entrywise(index)))
                .collect(),
            terms: [false, true].map(|coin| Terms::given_coin(expansion, coin)),
            reads_next_action: expansion.operands().contains(&Operand::Next(Successor::Sampled)),
            reads_greediness: expansion.variables.contains(&Variable::IsGreedy),
            tosses_coin: expansion.variables.contains(&Variable::Quantity(Quantity::Coin)),
            breaks_ties: expansion.variables.iter().any(tells_ties_apart)
                || expansion.terms.keys().any(|&(_, direction)| is_greedy(direction)),
        }
    }

    /// Whether a block is written after this toss of the coin.
    pub(crate) fn writes(&self, block: Block, coin: bool) -> bool {
        self.terms[usize::from(coin)].places.iter().any(|&(own, _)| own == block)
    }
}

impl Terms {
    fn given_coin(expansion: &Expansion, coin: bool) -> Self {
        let is_coin =
            |index: usize| expansion.variables[index] == Variable::Quantity(Quantity::Coin);
        let (mut places, mut coefficients) = (Vec::new(), Vec::<Expr>::new());
        for (place, coefficient) in &expansion.terms {
            let given =
                coefficient.substitute(|index| is_coin(index).then(|| f64::from(coin).into()));
            if !given.is_zero() {
                places.push(*place);
                coefficients.push(given);
            }
        }
        Self { places, coefficients: Program::new(&coefficients) }
    }
}

pub(crate) struct Moment<'a> {
    learner: &'a Learner,
    step: Step,
    y: &'a Experience,
    x: &'a [f64],
    entrywise: Vec<Vec<f64>>,
}

impl<'a> Moment<'a> {
    /// The step alone, as lookbacks and traces see it.
    pub(crate) fn blind(learner: &'a Learner, step: Step, y: &'a Experience) -> Self {
        Self { learner, step, y, x: &[], entrywise: Vec::new() }
    }

    pub(super) fn new(learner: &'a Learner, step: Step, y: &'a Experience, x: &'a [f64]) -> Self {
        let mut moment = Self { x, ..Self::blind(learner, step, y) };
        for (index, program) in learner.compiled.entrywise.iter().enumerate() {
            let mut batch = program.batch(moment.width(Operand::Entrywise(index)));
            batch.run(|index, column| match learner.expansion.variables[index] {
                Variable::Entry(operand) => {
                    column.fill(0.0);
                    moment.add_to(column, 1.0, operand);
                }
                _ => column.fill(moment.variable(index)),
            });
            moment.entrywise.push(batch.output(0).to_vec());
        }
        moment
    }

    pub(super) fn evaluate<'s>(&'s self, program: &'s Program) -> impl Iterator<Item = f64> + 's {
        program.evaluate_with(|index| self.variable(index))
    }

    /// Each block that moves, with a direction and its coefficient.
    pub(super) fn terms(&self) -> impl Iterator<Item = ((Block, Operand), f64)> + '_ {
        let terms = &self.learner.compiled.terms[usize::from(self.step.coin)];
        terms.places.iter().copied().zip(self.evaluate(&terms.coefficients))
    }

    pub(super) fn variable(&self, index: usize) -> f64 {
        match &self.learner.expansion.variables[index] {
            Variable::Quantity(Quantity::Coin) => f64::from(self.step.coin),
            Variable::IsGreedy => f64::from(self.step.is_greedy),
            Variable::Previous(lookback) => self.y.lookbacks[*lookback],
            Variable::Trace(trace) => self.y.traces[*trace][0],
            Variable::Dot(x, y) => self.dot(*x, *y),
            Variable::Step(pace) => self.y.time.step(*pace),
            Variable::Count => self.y.time.count as f64,
            Variable::Draw(draw) => self.y.draws[*draw],
            variable if self.learner.follows_actor(variable) => {
                let pair = self.learner.pair(self.step.transition);
                let chance = self.y.chances[pair % self.y.chances.len()];
                let is_ratio = *variable == Variable::Quantity(Quantity::Ratio);
                if is_ratio {
                    chance / self.learner.task.behavior().probabilities()[pair]
                } else {
                    chance
                }
            }
            variable => self.learner.outcome_value(variable, self.step.transition),
        }
    }

    fn width(&self, operand: Operand) -> usize {
        self.learner.widths().of(match operand {
            Operand::Entrywise(index) => self.learner.compiled.entrywise_shapes[index],
            _ => self.learner.expansion.shape_of(operand),
        })
    }

    /// Calls `visit` with entries that add up to ψ = Σ_b π(b) (x(s, a) − x(s, b)). In this form it keeps its digits
    /// when π(a) is nearly 1.
    fn visit_score(&self, mut visit: impl FnMut(usize, f64)) {
        let Some(features) = self.learner.actor_features() else { return };
        let taken = self.learner.pair(self.step.transition);
        let mut of_others = 0.0;
        for (pair, &chance) in (taken - taken % self.y.chances.len()..).zip(&self.y.chances) {
            if pair != taken && chance > 0.0 {
                of_others += chance;
                features.row(pair).for_each(|(j, x)| visit(j, -chance * x));
            }
        }
        features.row(taken).for_each(|(j, x)| visit(j, of_others * x));
    }

    /// A vector that is kept whole. The others are made of rows of the features.
    pub(super) fn stored(&self, operand: Operand) -> Option<&[f64]> {
        match operand {
            Operand::Trace(trace) => Some(&self.y.traces[trace]),
            Operand::Entrywise(index) => Some(&self.entrywise[index]),
            Operand::Weights(block) => Some(&self.x[self.learner.layout.of(block)]),
            Operand::One
            | Operand::Phi
            | Operand::Next(_)
            | Operand::Score
            | Operand::Reference(_) => None,
        }
    }

    /// Whether the vector is made of rows of the features. If so, `visit` gets each with its share.
    #[inline]
    pub(super) fn visit_rows(&self, operand: Operand, mut visit: impl FnMut(usize, f64)) -> bool {
        match operand {
            Operand::Phi => visit(self.learner.row(self.step.transition), 1.0),
            Operand::Next(successor) => {
                self.learner.visit_next_rows(successor, self.step, self.x, visit)
            }
            _ => return false,
        }
        true
    }

    /// Calls `visit` with entries that add up to the vector.
    pub(super) fn visit(&self, operand: Operand, mut visit: impl FnMut(usize, f64)) {
        let learner = self.learner;
        match operand {
            Operand::Phi | Operand::Next(_) => {
                self.visit_rows(operand, |row, share| {
                    learner.features.row(row).for_each(|(j, x)| visit(j, share * x))
                });
            }
            Operand::One => visit(0, 1.0),
            Operand::Score => self.visit_score(visit),
            Operand::Reference(reference) => {
                learner
                    .reference(reference, self.x)
                    .into_iter()
                    .enumerate()
                    .for_each(|(j, x)| visit(j, x));
            }
            Operand::Trace(_) | Operand::Entrywise(_) | Operand::Weights(_) => {
                self.stored(operand)
                    .into_iter()
                    .flatten()
                    .enumerate()
                    .for_each(|(j, &x)| visit(j, x));
            }
        }
    }

    /// `sum` += `factor` × the vector.
    pub(crate) fn add_to(&self, sum: &mut [f64], factor: f64, operand: Operand) {
        let features = &self.learner.features;
        match self.stored(operand) {
            Some(stored) => vector::add_scaled(sum, factor, stored),
            None if self
                .visit_rows(operand, |row, share| features.add_row(row, factor * share, sum)) => {}
            None => self.visit(operand, |j, entry| sum[j] += factor * entry),
        }
    }

    fn dot(&self, x: Operand, y: Operand) -> f64 {
        let mut written_out = Vec::new();
        let y = self.stored(y).unwrap_or_else(|| {
            written_out.resize(self.width(y), 0.0);
            self.add_to(&mut written_out, 1.0, y);
            &written_out
        });
        let mut sum = 0.0;
        if !self.visit_rows(x, |row, share| sum += share * self.learner.features.dot(row, y)) {
            self.visit(x, |j, entry| sum += entry * y[j]);
        }
        sum
    }
}

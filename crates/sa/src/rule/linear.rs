//! The linear part of an affine rule, compiled with no model, so that it can be bound to a million of them.

use meanpath_formula::{Expr, Operator, Program};

use super::{
    Block, ExpandedTrace, Expansion, Limit, Operand, Quantity, Reference, Rule, Shape, Successor,
    Variable, World,
};
use crate::{Layout, Widths};

/// What a rule does to the gap between two runs, at small steps, where no episode ends and nothing is earned.
/// A greedy action counts as given.
#[derive(Clone, Debug)]
pub struct LinearRule {
    expansion: Expansion,
    /// The terms, which add up to that.
    pub terms: Vec<LinearTerm>,
    /// The traces that they number. Each reads only earlier ones.
    pub traces: Vec<LinearTrace>,
    /// Every coefficient of those, as a function of the `readings`.
    pub coefficients: Program,
    /// What each variable stands for.
    pub readings: Vec<Reading>,
    /// Functions of the same, each with the `min` or `max` that is taken of it over the whole model.
    pub extremes: Vec<(Program, Operator)>,
    /// Whose features follow an outcome.
    pub successor: Successor,
}

/// `target` += c · F · (u·w) · `direction`. Without the `probe` (u, w), the direction is a block of weights.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct LinearTerm {
    pub target: Block,
    pub direction: Operand,
    pub probe: Option<(Operand, Block)>,
    /// The trace of one number that F is, if it is not 1.
    pub times: Option<usize>,
    /// The position of c among the coefficients.
    pub coefficient: usize,
}

/// z = a₋ b z + Σ cF φ, or the same without φ. Each letter is given by its position among the coefficients.
#[derive(Clone, Debug)]
pub struct LinearTrace {
    /// Whether it is one number.
    pub is_number: bool,
    /// The trace whose last value is decayed, if not this one's own.
    pub delays: Option<usize>,
    /// a, which is that of the step before.
    pub leaves: usize,
    /// b.
    pub keeps: usize,
    /// Each c, with the trace that F is, if it is not 1.
    pub inputs: Vec<(usize, Option<usize>)>,
}

/// What a coefficient can read off a state and an action.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Reading {
    Constant(f64),
    Discount,
    Target,
    Behavior,
    Ratio,
    /// φ·φ.
    SquaredFeatures,
    /// One of the extremes, by its position.
    Extreme(usize),
    /// No coefficient reads this variable.
    Nothing,
}

impl LinearRule {
    /// None if the rule is curved, has an actor, or keeps or reads more than this form can say.
    pub fn of(rule: &Rule) -> Option<Self> {
        let mut expansion = Expansion::of(rule, World::Learner).ok()?;
        if expansion.lags() {
            (expansion, _) = expansion
                .limit(rule, World::Learner, Limit { follows_trajectory: true, depth: 1.0 })
                .ok()?;
        }
        let is_followed = |operand: &Operand| {
            let is_chosen_elsewhere =
                matches!(operand, Operand::Next(Successor::Greedy(block)) if *block != Block::MAIN);
            !is_chosen_elsewhere
                && !matches!(
                    operand,
                    Operand::Score
                        | Operand::Entrywise(_)
                        | Operand::Reference(Reference::Pair(..) | Reference::Best(_))
                )
        };
        let operands = expansion.operands();
        let successors = Vec::from_iter(
            operands
                .iter()
                .filter_map(|own| if let Operand::Next(next) = own { Some(*next) } else { None }),
        );
        if expansion.lags()
            || expansion.actor.is_some()
            || successors.len() > 1
            || !operands.iter().all(is_followed)
        {
            return None;
        }

        let mut compiler = Compiler { expansion: &expansion, coefficients: Vec::new() };
        let traces =
            expansion.traces.iter().map(|trace| compiler.trace(trace)).collect::<Option<_>>()?;
        let terms = compiler.terms()?;
        let readings = Vec::from_iter(expansion.variables.iter().map(reading));
        let mut read = compiler
            .coefficients
            .iter()
            .chain(expansion.extremes.iter().map(|(of, _)| of))
            .flat_map(Expr::variables);
        if read.any(|index| readings[index] == Reading::Nothing) {
            return None;
        }
        Some(Self {
            terms,
            traces,
            coefficients: Program::new(&compiler.coefficients),
            readings,
            extremes: expansion
                .extremes
                .iter()
                .map(|(of, operator)| (Program::new([of]), *operator))
                .collect(),
            successor: successors.first().copied().unwrap_or(Successor::State),
            expansion,
        })
    }

    /// Its blocks, given so many features.
    pub fn layout(&self, features: usize) -> Layout {
        Layout::new(&self.expansion.blocks, Widths { features, actor: 0 }, 1)
    }

    /// Whether the target policy matters to it.
    pub fn reads_target(&self) -> bool {
        self.successor == Successor::Expected
            || self.readings.iter().any(|own| matches!(own, Reading::Target | Reading::Ratio))
    }
}

fn reading(variable: &Variable) -> Reading {
    match variable {
        Variable::Quantity(Quantity::Reward) => Reading::Constant(0.0),
        Variable::Quantity(Quantity::Continues | Quantity::GoesOn) => Reading::Constant(1.0),
        Variable::Quantity(Quantity::Discount) => Reading::Discount,
        Variable::Quantity(Quantity::Target) => Reading::Target,
        Variable::Quantity(Quantity::Behavior) => Reading::Behavior,
        Variable::Quantity(Quantity::Ratio) => Reading::Ratio,
        Variable::Dot(Operand::Phi, Operand::Phi) => Reading::SquaredFeatures,
        Variable::Extreme(number) => Reading::Extreme(*number),
        _ => Reading::Nothing,
    }
}

struct Compiler<'a> {
    expansion: &'a Expansion,
    coefficients: Vec<Expr>,
}

impl Compiler<'_> {
    fn add(&mut self, coefficient: Expr) -> usize {
        self.coefficients.push(coefficient);
        self.coefficients.len() - 1
    }

    fn add_by_trace(&mut self, expr: &Expr) -> Option<Vec<(usize, Option<usize>)>> {
        let parts = self.expansion.split_by_scalar_trace(expr)?;
        Some(parts.into_iter().map(|(trace, factor)| (self.add(factor), trace)).collect())
    }

    fn trace(&mut self, trace: &ExpandedTrace) -> Option<LinearTrace> {
        let (mut leaves, mut keeps) = (Expr::from(1.0), trace.decay.clone());
        let before = |index: usize| match self.expansion.variables[index] {
            Variable::Previous(lookback) => Some(self.expansion.lookbacks[lookback].clone()),
            _ => None,
        };
        let variables = trace.decay.variables();
        if variables.iter().all(|&index| before(index).is_some()) {
            (leaves, keeps) = (keeps.substitute(before), leaves);
        } else {
            for (index, earlier) in
                variables.into_iter().filter_map(|own| Some((own, before(own)?)))
            {
                keeps = keeps.without_factor(index)?;
                leaves = leaves * earlier;
            }
        }
        Some(LinearTrace {
            is_number: trace.shape == Shape::Number,
            delays: trace.delays,
            leaves: self.add(leaves),
            keeps: self.add(keeps),
            inputs: self.add_by_trace(&trace.input)?,
        })
    }

    fn terms(&mut self) -> Option<Vec<LinearTerm>> {
        let mut terms = Vec::new();
        for (&(target, direction), coefficient) in &self.expansion.terms {
            for (probe, part) in self.expansion.split_by_probe(coefficient)? {
                let factors = [Some(direction), probe.map(|(vector, _)| vector)];
                let count = |is_meant: fn(&Operand) -> bool| {
                    factors.iter().flatten().filter(|own| is_meant(own)).count()
                };
                match count(|own| matches!(own, Operand::Weights(_))) + usize::from(probe.is_some())
                {
                    0 => continue,
                    1 => {}
                    _ => return None,
                }
                for (coefficient, times) in self.add_by_trace(&part)? {
                    let traces = count(|own| matches!(own, Operand::Trace(_)))
                        + usize::from(times.is_some());
                    if traces > 1 || count(|own| *own == Operand::Next(Successor::Sampled)) > 1 {
                        return None;
                    }
                    terms.push(LinearTerm { target, direction, probe, times, coefficient });
                }
            }
        }
        Some(terms)
    }
}

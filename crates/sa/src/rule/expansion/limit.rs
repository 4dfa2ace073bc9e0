//! A rule as it acts once its steps are small, which is the rule whose mean is the ODE.
//!
//! A copy is then its source, momentum a factor, and a step size inside the increment 0.

use meanpath_formula::{Expr, Program};

use super::expander::Expander;
use super::{Block, Expansion, Operand, Variable};
use crate::rule::{Rule, World};
use crate::{Error, Pace, Role};

/// How the limit is taken.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    /// Whether the next state of one step is the state of the next.
    pub(crate) follows_trajectory: bool,
    /// A schedule that the rule divides by cannot be 0, and is taken at this share of its first value.
    pub(crate) depth: f64,
}

/// What the limit of small steps leaves out of a rule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lag {
    /// About for how many steps an update goes on feeling older weights.
    pub delay: f64,
    /// The noise grows like n to this power, because the rule divides by a schedule.
    pub amplification: f64,
    /// Whether blocks that move together in the limit do so at every step.
    pub keeps_ties: bool,
    /// Whether the limit is also what comes of putting each memory at its mean.
    pub is_by_means: bool,
    reads_older_weights: bool,
}

impl Lag {
    pub(crate) const NONE: Self = Self {
        delay: 1.0,
        amplification: 0.0,
        keeps_ties: true,
        is_by_means: true,
        reads_older_weights: false,
    };

    pub(super) fn note_weights_at_rest(&mut self, is_by_means: bool) {
        self.reads_older_weights = true;
        self.keeps_ties = false;
        self.is_by_means &= is_by_means;
    }
}

/// A term as `factor` × a block of memory + the `rest`.
struct Reading {
    factor: Expr,
    rest: Expr,
}

impl Expansion {
    /// The limit of the rule that this is the expansion of. Memory that acts in any other way stays.
    pub(crate) fn limit(
        &self,
        rule: &Rule,
        world: World<'_>,
        limit: Limit,
    ) -> Result<(Self, Lag), Error> {
        let Expander { expansion, mut lag, .. } = Expander::run(rule, world, Some(limit))?;
        if lag.reads_older_weights && self.blocks.iter().any(|block| block.role.has_constant_step())
        {
            return Err(Error::Incompatible(
                "a block moves by earlier weights with no step size; write momentum as `v = beta * v + …` and `theta += alpha * v`",
            ));
        }
        let mut expansion = expansion.pruned();
        while let Some((smoothed, delay)) =
            (0..expansion.blocks.len()).find_map(|block| expansion.without_filter(Block(block)))
        {
            expansion = smoothed.pruned();
            lag.delay = lag.delay.max(delay);
            lag.keeps_ties = false;
        }
        let mut expansion = expansion.with_paces()?.pruned();
        lag.keeps_ties &= !self.variables.iter().any(Variable::is_of_time);
        lag.amplification = expansion.hold_divisors(limit.depth)?;
        expansion.fade()?;
        Ok((expansion.pruned(), lag))
    }

    /// The rule with φ for its trace, if all that it does is move along e = decay·e + φ.
    pub(crate) fn without_trace(&self) -> Option<Self> {
        let ([trace], [_]) = (&self.traces[..], &self.blocks[..]) else { return None };
        let along_trace = self.terms.get(&(Block::MAIN, Operand::Trace(0)))?;
        let is_read = self.variables.iter().any(|own| own.operands().contains(&Operand::Trace(0)));
        let terms = [((Block::MAIN, Operand::Phi), along_trace.clone())].into();
        let is_plain = self.terms.len() == 1 && trace.input.as_constant() == Some(1.0) && !is_read;
        is_plain.then(|| Self { terms, ..self.clone() }.pruned())
    }

    /// A memory m = βm + g that only adds to weights, by fixed factors, adds g/(1 − β) in all. Returns the
    /// expansion without it, and 1/(1 − β).
    fn without_filter(&self, memory: Block) -> Option<(Self, f64)> {
        let is_in_entries = self.entrywise.iter().any(|entry| self.reads(entry, memory));
        if self.blocks[memory.0].role != Role::Memory || is_in_entries {
            return None;
        }
        let (mut loss, mut inputs) = (0.0, Vec::new());
        for (direction, coefficient) in self.terms_of(memory) {
            let Reading { factor, rest } = self.reading(direction, coefficient, memory)?;
            loss -= factor.as_constant()?;
            inputs.push((direction, rest));
        }
        if !(loss > 0.0 && loss < 2.0) {
            return None;
        }
        let mut smoothed = Self { terms: Default::default(), ..self.clone() };
        for (&(block, direction), coefficient) in
            self.terms.iter().filter(|((block, _), _)| *block != memory)
        {
            let Reading { factor, rest } = self.reading(direction, coefficient, memory)?;
            let is_fixed = self.variables_of(&factor).all(Variable::is_of_time);
            if !is_fixed || (self.blocks[block.0].role.is_carried() && !factor.is_zero()) {
                return None;
            }
            smoothed.add_term(block, direction, rest);
            for (direction, input) in &inputs {
                smoothed.add_term(block, *direction, factor.clone() / loss * input.clone());
            }
        }
        Some((smoothed, loss.min(2.0 - loss).recip()))
    }

    /// None unless the term is linear in the memory, and moves along it.
    fn reading(&self, direction: Operand, coefficient: &Expr, memory: Block) -> Option<Reading> {
        let own = Variable::Dot(Operand::One, Operand::Weights(memory));
        let (rest, mut slopes) = coefficient.affine_parts(|index| self.variables[index] == own)?;
        match slopes.pop() {
            _ if self.reads(&rest, memory) => None,
            Some((_, factor)) => (direction == Operand::One).then_some(Reading { factor, rest }),
            None if direction == Operand::Weights(memory) => {
                Some(Reading { factor: rest, rest: 0.0.into() })
            }
            None => Some(Reading { factor: 0.0.into(), rest }),
        }
    }

    fn reads(&self, expr: &Expr, block: Block) -> bool {
        self.variables_of(expr)
            .flat_map(Variable::operands)
            .any(|operand| operand.block() == Some(block))
    }

    fn expressions(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.terms.values_mut().chain(&mut self.entrywise)
    }

    /// Holds each schedule that is divided by at a small value. Returns the power of n that this stands for.
    fn hold_divisors(&mut self, depth: f64) -> Result<f64, Error> {
        let mut amplification = 0.0;
        for (index, variable) in self.variables.clone().into_iter().enumerate() {
            let Variable::Step(pace) = variable else { continue };
            let order =
                self.expressions().map(|expr| expr.order_at_zero(index)).fold(0.0, f64::min);
            let held = match pace {
                Pace::Own(schedule) if schedule.is_constant() => schedule.at(0),
                _ if order == 0.0 => continue,
                Pace::Own(schedule) if order.is_finite() => {
                    amplification -= order * schedule.power();
                    depth * schedule.at(0)
                }
                _ => {
                    return Err(Error::Incompatible(
                        "the increment has no limit as the step sizes inside it fall to 0",
                    ));
                }
            };
            for expr in self.expressions() {
                *expr = expr.substitute(|other| (other == index).then(|| held.into()));
            }
        }
        Ok(amplification)
    }

    /// Lets the time go to infinity.
    fn fade(&mut self) -> Result<(), Error> {
        let no_limit = || {
            Error::Incompatible(
                "the increment has no limit as n grows, or none that its form shows",
            )
        };
        let earlier = self.clone();
        for expr in self.expressions() {
            *expr = earlier.faded(expr).ok_or_else(no_limit)?;
        }
        let is_gone =
            |along| matches!(along, Operand::Entrywise(own) if self.entrywise[own].is_zero());
        self.terms.retain(|&(_, along), coefficient| !coefficient.is_zero() && !is_gone(along));
        // Such a term may be all that moves the weights in some direction, however slowly.
        let is_lost = |&&(block, direction): &&(Block, Operand)| {
            let follows_samples = matches!(
                direction,
                Operand::Phi | Operand::Next(_) | Operand::Score | Operand::Trace(_)
            );
            !self.terms.contains_key(&(block, direction))
                && (!follows_samples || self.terms_of(block).next().is_none())
        };
        let is_falling = |variable: &Variable| match variable {
            Variable::Step(Pace::Own(own)) => !own.is_constant(),
            variable => matches!(variable, Variable::Step(_)),
        };
        let lacks_a_step = |key: &&(Block, Operand)| {
            earlier.blocks[key.0.0].role.has_constant_step()
                && earlier.variables_of(&earlier.terms[key]).any(is_falling)
        };
        match earlier.terms.keys().find(|key| is_lost(key) || lacks_a_step(key)) {
            Some((block, _)) => Err(Error::Rule(format!(
                "a term in the line of `{}` fades with the steps, and the mean ODE cannot see it; \
                 a block that learns is written `x += step * (…)`, with one step size",
                self.blocks[block.0].name
            ))),
            None => Ok(()),
        }
    }

    /// An expression with the falling steps at 0 and n at ∞; none if that is not its limit.
    pub(super) fn faded(&self, expr: &Expr) -> Option<Expr> {
        let at = |count: f64| {
            expr.substitute(|index| match self.variables[index] {
                Variable::Step(Pace::Own(schedule)) if schedule.is_constant() => {
                    Some(schedule.at(0).into())
                }
                Variable::Step(_) => Some(0.0.into()),
                Variable::Count => Some(count.into()),
                _ => None,
            })
        };
        let has_pole = |index: usize| {
            matches!(self.variables[index], Variable::Step(_)) && expr.order_at_zero(index) < 0.0
        };
        let limit = at(f64::INFINITY);
        // ∞ counts as even, so (−1)ⁿ shows only at an odd n.
        let alternates = self.variables_of(expr).any(|variable| *variable == Variable::Count) && {
            let point: Vec<f64> =
                (0..self.variables.len()).map(|index| 0.5 + 0.01 * index as f64).collect();
            let sample = |count| Program::new([&at(count)]).evaluate(&point)[0];
            (sample(1e15) - sample(1e15 + 1.0)).abs() > 1e-9 * sample(1e15).abs()
        };
        (limit.has_finite_constants() && !alternates && !expr.variables().into_iter().any(has_pole))
            .then_some(limit)
    }
}

//! What a rule keeps from one step to the next: lookbacks, traces, and any other memory as a block.

use std::collections::BTreeMap;

use meanpath_formula::{Expr, Operator};

use super::expander::Expander;
use super::value::{Combination, Value, plus_scaled};
use super::{Block, ExpandedTrace, Operand, Quantity, Shape, Successor, Variable};
use crate::rule::{Call, Formula, Kind, Line, Node, Operation, World};
use crate::{Error, Role};

const LONGEST_WINDOW: u64 = 1000;

impl<'r> Expander<'r> {
    pub(super) fn define(&mut self, line: &'r Line) -> Result<(), Error> {
        let mut value = self.value(&line.formula)?;
        self.check_is_no_memory_under_a_given_name(line, &value)?;
        let mut trace = None;
        if let Some(&block) = self.kept.get(&*line.name) {
            self.keep(block, value.clone(), &line.formula)?;
            trace = self.as_trace(block, &value);
        }
        match (&line.kind, trace) {
            (Kind::Window(length), Some(trace)) => {
                let length = self.count(length, 1, LONGEST_WINDOW)?;
                value = self.window(trace, length as usize);
            }
            (Kind::Window(_), None) => {
                return Err(line.formula.error(
                    "`over` takes a trace, decay * itself + input, that cannot see the weights",
                ));
            }
            (_, Some(trace)) if !trace.decay.is_zero() => value = self.add_trace(trace),
            _ => {}
        }
        self.values.insert(&line.name, value);
        Ok(())
    }

    /// Papers call the average reward ρ or μ, and its update would pass for a new ratio or probability.
    fn check_is_no_memory_under_a_given_name(
        &self,
        line: &Line,
        value: &Value,
    ) -> Result<(), Error> {
        let (name, reward) = (&line.name, Variable::Quantity(Quantity::Reward));
        let is_chance = ["rho", "mu", "pi"].contains(&&**name) && self.world.given(name).is_some();
        let follows_rewards = matches!(value, Value::Scalar(value) if self.expansion.variables_of(value).any(|own| *own == reward));
        match is_chance && follows_rewards && line.formula.mentions(name) {
            true => Err(line.span.error(format!(
                "`{name}` is given afresh at each step, so this line would keep nothing; call it something else, or learn it with `+=`"
            ))),
            false => Ok(()),
        }
    }

    /// What a name was at the step before, though its line is not done yet.
    pub(super) fn last_value(&mut self, name: &str) -> Value {
        let block = match self.kept.get(name) {
            Some(&block) => block,
            None => self.declare(name, self.shapes.of_name(name), Role::Memory),
        };
        self.kept.insert(name.to_owned(), block);
        self.value_of_block(block)
    }

    /// Makes a block of memory take this value at the end of each step.
    fn keep(&mut self, block: Block, value: Value, at: &Formula) -> Result<(), Error> {
        let old = self.value_of_block(block);
        let change = self.apply(Operation::Binary(Operator::Subtract), vec![value, old], at)?;
        self.add_terms(block, change);
        Ok(())
    }

    /// The new value of a memory as decay·old + input, if neither sees the weights.
    fn as_trace(&mut self, block: Block, value: &Value) -> Option<ExpandedTrace> {
        let (own, shape) = (Operand::Weights(block), self.expansion.blocks[block.0].shape);
        let (mut decay, mut input) = match value {
            _ if matches!(self.world, World::Recursion(_)) => return None,
            Value::Vector(parts)
                if parts.keys().any(|&operand| operand != own && operand != shape.input()) =>
            {
                return None;
            }
            Value::Vector(parts) => {
                let part = |operand| parts.get(&operand).cloned().unwrap_or_else(|| 0.0.into());
                (part(own), part(shape.input()))
            }
            Value::Scalar(value) => {
                let is_own = |index: usize| {
                    self.expansion.variables[index] == Variable::Dot(Operand::One, own)
                };
                let (input, mut slopes) = value.affine_parts(is_own)?;
                (slopes.pop().map_or(0.0.into(), |(_, decay)| decay), input)
            }
        };
        if self.limit.is_some() {
            decay = self.expansion.faded(&decay)?;
            input = self.expansion.faded(&input).filter(|input| !input.is_zero())?;
        }
        let is_blind = |variable: &Variable| {
            variable.is_of_outcome()
                || matches!(variable, Variable::Previous(_) | Variable::IsGreedy)
        };
        let is_input =
            |variable: &Variable| is_blind(variable) || matches!(variable, Variable::Trace(_));
        let is_trace = self.expansion.variables_of(&decay).all(is_blind)
            && self.expansion.variables_of(&input).all(is_input);
        is_trace.then_some(ExpandedTrace {
            decay,
            input,
            shape,
            delays: None,
            extends_window: false,
        })
    }

    fn add_trace(&mut self, trace: ExpandedTrace) -> Value {
        let (index, shape) = (self.expansion.traces.len(), trace.shape);
        self.expansion.traces.push(trace);
        match shape {
            Shape::Number => Value::Scalar(self.expansion.variable(Variable::Trace(index))),
            Shape::Features | Shape::Actor => Value::of(Operand::Trace(index)),
        }
    }

    /// A truncated trace is the sum of a delay line: this step's input, the last one's, and so on.
    fn window(&mut self, trace: ExpandedTrace, length: usize) -> Value {
        if length == 1 || trace.decay.is_zero() {
            return match trace.shape {
                Shape::Number => Value::Scalar(trace.input),
                shape => Value::Vector(Combination::from([(shape.input(), trace.input)])),
            };
        }
        let mut sum = self.add_trace(ExpandedTrace { decay: 0.0.into(), ..trace.clone() });
        for _ in 1..length {
            let delays = Some(self.expansion.traces.len() - 1);
            let older =
                ExpandedTrace { input: 0.0.into(), delays, extends_window: true, ..trace.clone() };
            sum = match (sum, self.add_trace(older)) {
                (Value::Vector(sum), Value::Vector(older)) => {
                    Value::Vector(plus_scaled(sum, &1.0.into(), older))
                }
                (Value::Scalar(sum), Value::Scalar(older)) => Value::Scalar(sum + older),
                (sum, _) => sum,
            };
        }
        sum
    }

    /// Whether a formula reads a name whose line is not done yet.
    pub(super) fn is_pending(&self, formula: &Formula) -> bool {
        let given = self.world.names();
        let is_open =
            |line: &Line| line.is_definition() && given.iter().all(|name| *name != line.name);
        self.lines.iter().any(|line| is_open(line) && formula.mentions(&line.name))
    }

    /// A formula at the step before. Around a name that has no value yet, that is taken part by part.
    pub(super) fn previous(&mut self, formula: &Formula) -> Result<Value, Error> {
        use Operator::{Add, Divide, Multiply, Subtract};
        if !self.is_pending(formula) {
            let value = self.value(formula)?;
            return self.delayed(value, formula);
        }
        let (operation, values) = match &formula.node {
            Node::Name(name) => return Ok(self.last_value(name)),
            Node::Apply(Operation::Binary(Multiply), parts) => (
                Operation::Binary(Multiply),
                vec![self.previous_factor(&parts[0])?, self.previous_factor(&parts[1])?],
            ),
            Node::Apply(Operation::Binary(Divide), parts) if !self.is_pending(&parts[1]) => {
                let inverse = Formula::from(1.0).combine(Divide, parts[1].clone());
                (
                    Operation::Binary(Multiply),
                    vec![self.previous(&parts[0])?, self.previous_factor(&inverse)?],
                )
            }
            Node::Apply(
                operation @ (Operation::Negate
                | Operation::Binary(Add | Subtract)
                | Operation::Call(Call::Dot)),
                parts,
            ) => (
                *operation,
                parts.iter().map(|part| self.previous(part)).collect::<Result<_, _>>()?,
            ),
            _ => {
                return Err(formula.error(
                    "a name from this line or a later one can only be added or multiplied within previous(); move the rest outside",
                ));
            }
        };
        self.apply(operation, values, formula)
    }

    /// A constant factor stays what it is, since the other one is 0 at the first step.
    fn previous_factor(&mut self, factor: &Formula) -> Result<Value, Error> {
        if self.is_pending(factor) {
            return self.previous(factor);
        }
        let value = self.value(factor)?;
        if value.as_constant().is_some() { Ok(value) } else { self.delayed(value, factor) }
    }

    fn delayed(&mut self, value: Value, at: &Formula) -> Result<Value, Error> {
        let simple = match &value {
            Value::Scalar(number) => self.delayed_number(number).map(Value::Scalar),
            Value::Vector(parts) => self.delayed_vector(parts).map(Value::Vector),
        };
        if let Some(simple) = simple {
            return Ok(simple);
        }
        let shape = self.shape_of_value(&value).unwrap_or(Shape::Features);
        let block = self.declare("previous(…)", shape, Role::Memory);
        self.keep(block, value, at)?;
        Ok(self.value_of_block(block))
    }

    fn delayed_number(&mut self, number: &Expr) -> Option<Expr> {
        let has_outcomes = matches!(self.world, World::Learner);
        if has_outcomes && self.expansion.variables_of(number).all(Variable::is_of_outcome) {
            return Some(self.lookback(number.clone()));
        }
        // At vanishing steps, the weights of the step before are those of this one.
        let follows_trajectory = self.limit?.follows_trajectory;
        let mut earlier = BTreeMap::new();
        for index in number.variables() {
            let value = match self.expansion.variables[index].clone() {
                variable if variable.is_of_outcome() => self.lookback(Expr::variable(index)),
                Variable::Step(_) => continue,
                Variable::Dot(Operand::One, weights) if self.is_slow(weights) => continue,
                Variable::Dot(Operand::Next(Successor::State), weights)
                    if follows_trajectory && self.is_slow(weights) =>
                {
                    let goes_on = self.expansion.variable(Variable::Quantity(Quantity::GoesOn));
                    self.lookback(goes_on) * self.product(Operand::Phi, weights)
                }
                _ => return None,
            };
            earlier.insert(index, value);
        }
        self.lag.note_weights_at_rest(earlier.is_empty());
        Some(number.substitute(|index| earlier.get(&index).cloned()))
    }

    fn delayed_vector(&mut self, parts: &Combination) -> Option<Combination> {
        let mut delayed = Combination::new();
        for (&operand, coefficient) in parts {
            if self.limit.is_some() && self.is_slow(operand) && coefficient.as_constant().is_some()
            {
                self.lag.note_weights_at_rest(true);
                delayed.insert(operand, coefficient.clone());
                continue;
            } else if !self.expansion.variables_of(coefficient).all(Variable::is_of_outcome) {
                return None;
            }
            let of_input = ExpandedTrace {
                decay: 0.0.into(),
                input: 1.0.into(),
                shape: self.expansion.shape_of(operand),
                delays: None,
                extends_window: false,
            };
            let source = match operand {
                Operand::Trace(source) => source,
                Operand::Phi | Operand::Score => {
                    self.add_trace(of_input.clone());
                    self.expansion.traces.len() - 1
                }
                _ => return None,
            };
            let decay = self.lookback(coefficient.clone());
            self.add_trace(ExpandedTrace {
                decay,
                input: 0.0.into(),
                delays: Some(source),
                ..of_input
            });
            delayed.insert(Operand::Trace(self.expansion.traces.len() - 1), 1.0.into());
        }
        Some(delayed)
    }

    /// Whether it is a block that moves by small steps.
    fn is_slow(&self, operand: Operand) -> bool {
        matches!(operand, Operand::Weights(block) if !self.expansion.blocks[block.0].role.is_carried())
    }

    fn lookback(&mut self, number: Expr) -> Expr {
        if number.is_zero() {
            return number;
        }
        self.expansion.lookbacks.push(number);
        self.expansion.variable(Variable::Previous(self.expansion.lookbacks.len() - 1))
    }
}

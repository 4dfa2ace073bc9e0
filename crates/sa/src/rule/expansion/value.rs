//! What a formula comes to.

use std::collections::BTreeMap;

use meanpath_formula::{Expr, Operator};

use super::expander::Expander;
use super::{Draw, Operand, Reference, Shape, Successor, Variable};
use crate::rule::{
    Call, Formula, Given, NEXT_PHI, Node, Operation, Setting, World, temporal_difference,
};
use crate::{Error, Pace, Schedule};

/// Σ coefficient × operand.
pub(super) type Combination = BTreeMap<Operand, Expr>;

#[derive(Clone)]
pub(super) enum Value {
    Scalar(Expr),
    Vector(Combination),
}

impl Value {
    pub(super) fn of(operand: Operand) -> Self {
        Self::Vector(Combination::from([(operand, 1.0.into())]))
    }

    pub(super) fn as_constant(&self) -> Option<f64> {
        if let Self::Scalar(value) = self { value.as_constant() } else { None }
    }
}

pub(super) fn plus_scaled(mut sum: Combination, factor: &Expr, other: Combination) -> Combination {
    for (operand, coefficient) in other {
        let earlier = sum.remove(&operand).unwrap_or_else(|| 0.0.into());
        sum.insert(operand, earlier + factor.clone() * coefficient);
    }
    sum.retain(|_, coefficient| !coefficient.is_zero());
    sum
}

impl Expander<'_> {
    pub(super) fn value(&mut self, formula: &Formula) -> Result<Value, Error> {
        let scalar = match &formula.node {
            Node::Number(value) | Node::Setting(_, Setting::Constant(value)) => (*value).into(),
            Node::Setting(_, Setting::Schedule(own)) => self.step(Pace::Own(*own)),
            Node::SecondaryStep => self.step(Pace::Secondary),
            Node::Setting(name, Setting::PerState(values)) => {
                self.check_has_model(formula)?;
                let (name, values) = (name.to_string(), values.clone());
                self.expansion.variable(Variable::PerState { name, values, at_next: false })
            }
            Node::Name(name) => return self.named(name, formula),
            Node::Apply(Operation::Call(call), arguments) => {
                return self.call(*call, arguments, formula);
            }
            Node::Apply(operation, parts) => {
                let values = parts.iter().map(|part| self.value(part)).collect::<Result<_, _>>()?;
                return self.apply(*operation, values, formula);
            }
        };
        Ok(Value::Scalar(scalar))
    }

    fn step(&mut self, pace: Pace) -> Expr {
        self.expansion.variable(Variable::Step(pace))
    }

    pub(super) fn check_has_model(&self, formula: &Formula) -> Result<(), Error> {
        match self.world {
            World::Learner => Ok(()),
            World::Recursion(_) => {
                Err(formula.error("this needs a model; a recursion has numbers alone"))
            }
        }
    }

    fn named(&mut self, name: &str, formula: &Formula) -> Result<Value, Error> {
        if let Some(&block) = self.blocks.get(name) {
            return Ok(self.value_of_block(block));
        } else if let Some(value) = self.values.get(name) {
            return Ok(value.clone());
        }
        let of_chain = match self.world {
            World::Recursion(values) => values.iter().position(|own| own == name),
            World::Learner => None,
        };
        let variable = match (of_chain, self.world.given(name)) {
            (Some(index), _) => Variable::Value(index),
            (_, Some(Given::Step)) => Variable::Step(Pace::Main),
            (_, Some(Given::Count)) => Variable::Count,
            (_, Some(Given::Quantity(quantity))) => Variable::Quantity(quantity),
            (_, Some(Given::IsGreedy)) => Variable::IsGreedy,
            (_, Some(Given::Vector(operand)))
                if operand != Operand::Score || self.expansion.actor.is_some() =>
            {
                return Ok(Value::of(operand));
            }
            (_, Some(Given::Delta)) => {
                let delta = self.value(&temporal_difference(NEXT_PHI).0);
                return delta
                    .map_err(|error| formula.error(format!("in the formula of `delta`: {error}")));
            }
            _ if self.lines.first().is_some_and(|line| line.name == name) => {
                return Ok(self.last_value(name));
            }
            (_, Some(Given::Vector(_))) => {
                return Err(formula.error("`score` needs a line such as `policy = softmax(actor)`"));
            }
            _ if self.is_pending(formula) => {
                return Err(formula.error(format!(
                    "`{name}` is defined on a later line; previous({name}) is its value at the step before"
                )));
            }
            _ => return Err(formula.error(format!("`{name}` has no meaning here"))),
        };
        Ok(Value::Scalar(self.expansion.variable(variable)))
    }

    fn call(
        &mut self,
        call: Call,
        arguments: &[Formula],
        formula: &Formula,
    ) -> Result<Value, Error> {
        if !matches!(call, Call::Previous | Call::Normal | Call::Uniform) {
            self.check_has_model(formula)?;
        }
        Ok(match call {
            Call::Dot => {
                let values = vec![self.value(&arguments[0])?, self.value(&arguments[1])?];
                self.apply(Operation::Call(call), values, formula)?
            }
            Call::Previous => self.previous(&arguments[0])?,
            Call::AtNextState => self.at_next_state(&arguments[0])?,
            Call::GreedyPhi => {
                Value::of(Operand::Next(Successor::Greedy(self.vector_block(&arguments[0])?)))
            }
            Call::BestPhi => {
                Value::of(Operand::Reference(Reference::Best(self.vector_block(&arguments[0])?)))
            }
            Call::PhiOf => {
                let mut number = |index: usize| self.count(&arguments[index], 0, u32::MAX.into());
                Value::of(Operand::Reference(Reference::Pair(
                    number(0)? as usize,
                    number(1)? as usize,
                )))
            }
            Call::Least => self.extreme(&arguments[0], Operator::Min)?,
            Call::Greatest => self.extreme(&arguments[0], Operator::Max)?,
            Call::Normal => self.draw(Draw::Normal),
            Call::Uniform => self.draw(Draw::Uniform),
            Call::Softmax => {
                return Err(
                    formula.error("`softmax` stands only in the line `policy = softmax(actor)`")
                );
            }
        })
    }

    fn extreme(&mut self, formula: &Formula, operator: Operator) -> Result<Value, Error> {
        match self.value(formula)? {
            Value::Scalar(value)
                if self.expansion.variables_of(&value).all(Variable::is_of_outcome) =>
            {
                self.expansion.extremes.push((value, operator));
                Ok(Value::Scalar(
                    self.expansion.variable(Variable::Extreme(self.expansion.extremes.len() - 1)),
                ))
            }
            _ => Err(formula.error("this must be a number that the outcome alone fixes")),
        }
    }

    fn draw(&mut self, law: Draw) -> Value {
        self.expansion.draws.push(law);
        Value::Scalar(self.expansion.variable(Variable::Draw(self.expansion.draws.len() - 1)))
    }

    fn at_next_state(&mut self, formula: &Formula) -> Result<Value, Error> {
        let refusal = || formula.error("`at_next_state` takes a setting");
        let Value::Scalar(value) = self.value(formula)? else { return Err(refusal()) };
        let mut moved = BTreeMap::new();
        for index in value.variables() {
            match self.expansion.variables[index].clone() {
                Variable::PerState { name, values, at_next: false } => {
                    moved.insert(
                        index,
                        self.expansion.variable(Variable::PerState { name, values, at_next: true }),
                    );
                }
                variable if variable.is_of_time() => {}
                _ => return Err(refusal()),
            }
        }
        Ok(Value::Scalar(value.substitute(|index| moved.get(&index).cloned())))
    }

    /// None for a vector that has the same number in every entry, which suits either kind.
    pub(super) fn shape_of_value(&self, value: &Value) -> Option<Shape> {
        let Value::Vector(parts) = value else { return Some(Shape::Number) };
        let telling = parts.keys().find(|&&operand| operand != Operand::Reference(Reference::Ones));
        telling.map(|&operand| self.expansion.shape_of(operand))
    }

    /// An operation on values. What is not linear is done entry by entry.
    pub(super) fn apply(
        &mut self,
        operation: Operation,
        values: Vec<Value>,
        at: &Formula,
    ) -> Result<Value, Error> {
        use Value::{Scalar, Vector};
        let has = |shape| values.iter().any(|value| self.shape_of_value(value) == Some(shape));
        if has(Shape::Features) && has(Shape::Actor) {
            return Err(at.error(
                "this mixes a vector of the features with one of the actor's; make one of them a number with dot(a, b)",
            ));
        }
        let scaled = |factor: Expr, x: &Combination| {
            Vector(plus_scaled(Combination::new(), &factor, x.clone()))
        };
        let value = match (operation, &values[..]) {
            (Operation::Negate, [Scalar(x)]) => Scalar(-x.clone()),
            (Operation::Negate, [Vector(x)]) => scaled((-1.0).into(), x),
            (Operation::Unary(function), [Scalar(x)]) => Scalar(x.clone().apply(function)),
            (Operation::Unary(function), [x]) => {
                self.entrywise(x, x, 1.0.into(), |entry, _| entry.apply(function))
            }
            (Operation::Binary(operator), [Scalar(x), Scalar(y)]) => {
                Scalar(self.combine(x, operator, y))
            }
            (
                Operation::Binary(Operator::Multiply),
                [Scalar(factor), Vector(x)] | [Vector(x), Scalar(factor)],
            ) => scaled(factor.clone(), x),
            (Operation::Binary(Operator::Divide), [Vector(x), Scalar(divisor)]) => {
                scaled(self.combine(&1.0.into(), Operator::Divide, divisor), x)
            }
            (Operation::Binary(operator @ (Operator::Add | Operator::Subtract)), [x, y]) => {
                let sign = if operator == Operator::Add { 1.0 } else { -1.0 };
                Vector(plus_scaled(self.summand(x, at)?, &sign.into(), self.summand(y, at)?))
            }
            (Operation::Binary(Operator::Multiply), [x, y]) => {
                let [(x_step, x), (y_step, y)] = [x, y].map(|value| self.step_apart(value));
                self.entrywise(&x, &y, x_step * y_step, |x, y| x * y)
            }
            (Operation::Binary(Operator::Divide), [x, y]) => {
                let (step, x) = self.step_apart(x);
                self.entrywise(&x, y, step, |x, y| x / y)
            }
            (Operation::Binary(operator), [x, y]) => {
                self.entrywise(x, y, 1.0.into(), |x, y| x.combine(operator, y))
            }
            (Operation::Call(Call::Dot), [Vector(x), Vector(y)]) => Scalar(self.dot(x, y)),
            _ => return Err(at.error("`dot` takes two vectors")),
        };
        match value.as_constant() {
            Some(constant) if !constant.is_finite() => {
                Err(at.error(format!("this comes to {constant}")))
            }
            _ => Ok(value),
        }
    }

    /// A factor such as 1/(n + 1) is a schedule like any other, so it can be the step of a block.
    fn combine(&mut self, x: &Expr, operator: Operator, y: &Expr) -> Expr {
        let plain = x.clone().combine(operator, y.clone());
        let Some(count) =
            self.expansion.variables.iter().position(|variable| *variable == Variable::Count)
        else {
            return plain;
        };
        let (factor, law) = match operator {
            Operator::Divide => (x.clone(), y.as_power_law(count).map(|law| law.to_the(-1.0))),
            Operator::Power => (1.0.into(), plain.as_power_law(count)),
            _ => return plain,
        };
        match law.map(|law| Schedule::new(law.scale, law.offset, -law.power)) {
            Some(Ok(schedule)) => factor * self.step(Pace::Own(schedule)),
            _ => plain,
        }
    }

    /// A number that is the same for every outcome may be added to each entry, as in `sqrt(v) + 1e-8`.
    fn summand(&self, value: &Value, sum: &Formula) -> Result<Combination, Error> {
        match value {
            Value::Vector(parts) => Ok(parts.clone()),
            Value::Scalar(number) if self.expansion.variables_of(number).all(Variable::is_of_time) => {
                Ok(Combination::from([(Operand::Reference(Reference::Ones), number.clone())]))
            }
            Value::Scalar(_) => Err(sum.error(
                "this adds a number to a vector; multiply the number by a vector, or make the vector a number with dot(a, b)",
            )),
        }
    }

    /// A step size that is a factor of the value, or else 1, and the other factor. The step of `alpha * m / sqrt(v)`
    /// must stay outside the entries, to be found as that of its block.
    fn step_apart(&self, value: &Value) -> (Expr, Value) {
        let without = |step: usize| match value {
            Value::Scalar(number) => number.without_factor(step).map(Value::Scalar),
            Value::Vector(parts) => {
                let factored = |(&along, own): (_, &Expr)| Some((along, own.without_factor(step)?));
                parts.iter().map(factored).collect::<Option<_>>().map(Value::Vector)
            }
        };
        let mut variables = self.expansion.variables.iter().enumerate();
        let found = variables.find_map(|(index, variable)| match variable {
            Variable::Step(_) => Some((Expr::variable(index), without(index)?)),
            _ => None,
        });
        found.unwrap_or_else(|| (1.0.into(), value.clone()))
    }

    /// `factor` times a function of each pair of entries.
    fn entrywise(
        &mut self,
        x: &Value,
        y: &Value,
        factor: Expr,
        function: impl FnOnce(Expr, Expr) -> Expr,
    ) -> Value {
        let entry = function(self.entry(x), self.entry(y));
        self.expansion.entrywise.push(entry);
        Value::Vector([(Operand::Entrywise(self.expansion.entrywise.len() - 1), factor)].into())
    }

    fn entry(&mut self, value: &Value) -> Expr {
        let parts = match value {
            Value::Scalar(number) => return number.clone(),
            Value::Vector(parts) => parts,
        };
        let mut sum = Expr::from(0.0);
        for (&operand, coefficient) in parts {
            let entry = match operand {
                Operand::Entrywise(index) => self.expansion.entrywise[index].clone(),
                Operand::Reference(Reference::Ones) => 1.0.into(),
                _ => self.expansion.variable(Variable::Entry(operand)),
            };
            sum = sum + coefficient.clone() * entry;
        }
        sum
    }

    fn dot(&mut self, x: &Combination, y: &Combination) -> Expr {
        let mut sum = Expr::from(0.0);
        for (&x, a) in x {
            for (&y, b) in y {
                sum = sum + a.clone() * b.clone() * self.product(x, y);
            }
        }
        sum
    }

    pub(super) fn product(&mut self, x: Operand, y: Operand) -> Expr {
        self.expansion.variable(Variable::Dot(x.min(y), x.max(y)))
    }
}

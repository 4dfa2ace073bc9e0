//! Remedies, as functions from rules to rules. Nothing else knows about them.

use meanpath_formula::Operator;

use super::{
    Call, EXPLORED, Formula, Kind, Line, Name, Node, Operation, Rule, Scalar, Setting, World,
    leading, temporal_difference,
};
use crate::Error;
use crate::error::require;

/// How a target network θ̄ follows θ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    /// θ̄ += κα(θ − θ̄), at this rate κ.
    Rate(f64),
    /// θ̄ = θ after steps k, 2k, …, for this period k.
    Period(u64),
}

impl Rule {
    /// Adds −κθ to the increment.
    pub fn ridge(mut self, kappa: f64, world: World<'_>) -> Result<Self, Error> {
        require(kappa >= 0.0, "the ridge", "at least 0", kappa)?;
        for name in self.learned(world) {
            let (index, step, increment) = self.step_and_increment(&name, "a ridge")?;
            let shrinkage = Scalar::setting("ridge", kappa) * Scalar(Formula::of_name(&name));
            self.lines[index].formula = leading(step, (Scalar(increment) - shrinkage).0);
        }
        Ok(self)
    }

    /// v = βv + increment, and θ += αv.
    pub fn momentum(mut self, beta: f64, world: World<'_>) -> Result<Self, Error> {
        require((0.0..1.0).contains(&beta), "the momentum", "in [0, 1)", beta)?;
        for name in self.learned(world) {
            let (index, step, increment) = self.step_and_increment(&name, "momentum")?;
            let velocity = self.unused_name("velocity");
            let kept = Scalar::setting("momentum", beta) * Scalar(Formula::of_name(&velocity));
            self.lines[index].formula = leading(step, Formula::of_name(&velocity));
            self.lines
                .insert(index, Line::new(velocity, Kind::Define, (kept + Scalar(increment)).0));
        }
        Ok(self)
    }

    /// Keeps δ within ±`bound`.
    pub fn clip(self, bound: f64) -> Result<Self, Error> {
        require(bound > 0.0, "the bound on δ", "positive", bound)?;
        let mut rule = self.with_delta_written_out();
        let Some(line) =
            rule.lines.iter_mut().find(|line| line.kind == Kind::Define && line.name == "delta")
        else {
            return Err(Error::Incompatible("`clip` bounds `delta`, and the rule has none"));
        };
        let bound = Scalar::setting("clip", bound);
        line.formula = Scalar(line.formula.clone()).min(bound.clone()).max(-bound).0;
        Ok(rule)
    }

    /// Bootstraps from a second block θ̄, which starts at θ and then follows it.
    pub fn target_network(self, target: Target) -> Result<Self, Error> {
        let mut rule = self.with_delta_written_out();
        for name in rule.learned(World::Learner) {
            let copy = rule.unused_name("target");
            let (source, own) = (Formula::of_name(&name), Formula::of_name(&copy));
            let follows = match target {
                Target::Rate(rate) => {
                    require(rate > 0.0, "the rate of a target network", "positive", rate)?;
                    let (_, step, _) = rule.step_and_increment(&name, "a soft target")?;
                    let gap = Scalar(source.clone()) - Scalar(own);
                    Line::new(
                        copy.clone(),
                        Kind::Add,
                        (Scalar::setting("rate", rate) * Scalar(step) * gap).0,
                    )
                }
                Target::Period(period) => {
                    let period = Scalar::setting("period", period as f64);
                    Line::new(copy.clone(), Kind::Copy(period.0), source.clone())
                }
            };
            rule.bootstrap_from(&copy, &name)?;
            rule.lines.extend([follows, Line::new(copy, Kind::Start, source)]);
        }
        Ok(rule)
    }

    /// The blocks that a remedy is for: the main one and any twin of it, or all the variables of a recursion.
    fn learned(&self, world: World<'_>) -> Vec<Name> {
        let explored = self.lines.iter().find(|line| line.name == EXPLORED);
        let is_learned = |line: &&Line| match (world, explored) {
            (World::Recursion(_), _) => true,
            (World::Learner, Some(explored)) => explored.formula.mentions(&line.name),
            (World::Learner, None) => line.name == self.main_name(),
        };
        let blocks = self.lines.iter().filter(|line| line.kind == Kind::Add);
        blocks.filter(is_learned).map(|line| line.name.clone()).collect()
    }

    /// The line of a block, and its right side as step × increment.
    fn step_and_increment(
        &self,
        name: &str,
        remedy: &str,
    ) -> Result<(usize, Formula, Formula), Error> {
        let is_step = |part: &&Formula| {
            part.is("alpha")
                || matches!(part.node, Node::SecondaryStep | Node::Setting(_, Setting::Schedule(_)))
        };
        for (index, line) in self.lines.iter().enumerate() {
            if line.kind == Kind::Add && line.name == name {
                for step in line.formula.parts().into_iter().filter(is_step) {
                    if let Some(increment) = without_factor(&line.formula, step) {
                        return Ok((index, step.clone(), increment));
                    }
                }
            }
        }
        Err(Error::Rule(format!(
            "{remedy} needs the line of `{name}` in the form `{name} += alpha * (…)`"
        )))
    }

    /// The same rule, with a line for the given δ if it reads that.
    pub(super) fn with_delta_written_out(mut self) -> Self {
        let first_use = self.lines.iter().position(|line| line.formula.mentions("delta"));
        if let Some(index) = first_use.filter(|_| self.names().all(|name| name != "delta")) {
            let delta = temporal_difference(super::NEXT_PHI).0;
            self.lines.insert(index, Line::new("delta".into(), Kind::Define, delta));
        } else if let Some(index) = first_use.filter(|&index| self.lines[index].name == "delta") {
            let delta = temporal_difference(super::NEXT_PHI).0;
            self.lines[index].replace(&mut |part| part.is("delta").then(|| delta.clone()));
        }
        self
    }

    /// Puts `copy` for `weights` wherever the value of the next state is taken.
    fn bootstrap_from(&mut self, copy: &Name, weights: &str) -> Result<(), Error> {
        let original = self.clone();
        let looks_ahead = |part: &Formula| original.successor(part).is_some();
        let mut is_mixed = false;
        let mut bootstrap = |part: &Formula| {
            if part.arguments_of(Call::Previous).is_some() {
                return Some(part.clone());
            }
            let factors = part.arguments_of(Call::Dot).filter(|_| part.mentions(weights))?;
            part.parts().into_iter().find(|inner| looks_ahead(inner))?;
            is_mixed |= !factors.iter().any(looks_ahead);
            let mut product = part.clone();
            product.replace(&mut |inner| inner.is(weights).then(|| Formula::of_name(copy)));
            Some(product)
        };
        for line in &mut self.lines {
            line.replace(&mut bootstrap);
        }
        if is_mixed || *self == original {
            return Err(Error::Rule(format!(
                "a target network needs the next value as a product of its own, such as `dot(next_phi, {weights})`"
            )));
        }
        Ok(())
    }

    fn unused_name(&self, wanted: &str) -> Name {
        let is_taken = |name: &str| {
            self.names().any(|own| own == name)
                || self.settings().iter().any(|(own, _)| *own == name)
        };
        let mut numbered = (2..).map(|number| format!("{wanted}_{number}"));
        let name = if is_taken(wanted) { numbered.find(|name| !is_taken(name)) } else { None };
        name.unwrap_or_else(|| wanted.to_owned()).into()
    }
}

/// The g with `formula` = `factor` × g, if each term has that factor.
fn without_factor(formula: &Formula, factor: &Formula) -> Option<Formula> {
    let Node::Apply(operation, parts) = &formula.node else {
        return (formula == factor).then(|| 1.0.into());
    };
    let without = |index: usize| without_factor(&parts[index], factor);
    let parts = match operation {
        Operation::Binary(Operator::Multiply) if parts[0] == *factor => {
            return Some(parts[1].clone());
        }
        Operation::Binary(Operator::Multiply) if parts[1] == *factor => {
            return Some(parts[0].clone());
        }
        Operation::Binary(Operator::Multiply) => match without(0) {
            Some(left) => vec![left, parts[1].clone()],
            None => vec![parts[0].clone(), without(1)?],
        },
        Operation::Binary(Operator::Divide) => vec![without(0)?, parts[1].clone()],
        Operation::Binary(Operator::Add | Operator::Subtract) => vec![without(0)?, without(1)?],
        Operation::Negate => vec![without(0)?],
        _ => return None,
    };
    Some(Formula { node: Node::Apply(*operation, parts), span: formula.span.clone() })
}

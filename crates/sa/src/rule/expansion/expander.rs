//! Gives each line of a rule its meaning.

use std::collections::{HashMap, HashSet};

use meanpath_formula::Operator;

use super::shapes::Shapes;
use super::value::{Combination, Value};
use super::{Block, Declared, Expansion, Lag, Limit, Operand, Shape};
use crate::rule::{EXPLORED, Formula, Kind, Line, Node, Operation, Rule, World};
use crate::{Error, Pace, Role};

pub(super) struct Expander<'r> {
    pub(super) world: World<'r>,
    /// If the rule is read as it acts at vanishing steps, how.
    pub(super) limit: Option<Limit>,
    pub(super) lag: Lag,
    pub(super) expansion: Expansion,
    /// The line at hand, and those after it.
    pub(super) lines: &'r [Line],
    pub(super) shapes: Shapes<'r>,
    pub(super) blocks: HashMap<&'r str, Block>,
    /// The names that are defined so far.
    pub(super) values: HashMap<&'r str, Value>,
    /// For each name whose last value is read, the block that keeps it.
    pub(super) kept: HashMap<String, Block>,
}

impl<'r> Expander<'r> {
    pub(super) fn run(
        rule: &'r Rule,
        world: World<'r>,
        limit: Option<Limit>,
    ) -> Result<Self, Error> {
        let mut expander = Self {
            world,
            limit,
            lag: Lag::NONE,
            expansion: Expansion { explored: vec![Block::MAIN], ..Expansion::default() },
            lines: &[],
            shapes: Shapes::of(rule, world),
            blocks: HashMap::new(),
            values: HashMap::new(),
            kept: HashMap::new(),
        };
        check_names(rule)?;
        expander.declare_blocks(rule)?;
        expander.declare_actor(rule)?;
        for (index, line) in rule.lines.iter().enumerate() {
            expander.lines = &rule.lines[index..];
            match &line.kind {
                Kind::Define if line.actor().is_some() => {}
                Kind::Define if line.name == EXPLORED => expander.explore(line)?,
                Kind::Define | Kind::Window(_) => expander.define(line)?,
                Kind::Add => expander.add(line)?,
                Kind::Start => expander.start(line)?,
                Kind::Copy(_) => {}
            }
        }
        Ok(expander)
    }

    fn declare_blocks(&mut self, rule: &'r Rule) -> Result<(), Error> {
        let mut moved: Vec<&Line> =
            rule.lines.iter().filter(|line| line.kind == Kind::Add).collect();
        if let World::Learner = self.world {
            moved.sort_by_key(|line| line.name != rule.main_name());
            if let Some(first) = moved.first().filter(|first| first.name != rule.main_name()) {
                return Err(first
                    .span
                    .error("the main block is called `theta`, and the rule has no `theta += …`"));
            }
        }
        for line in moved {
            let block = self.declare(
                &line.name,
                self.shapes.of_name(&line.name),
                Role::Weights(Pace::Main),
            );
            self.blocks.insert(&line.name, block);
        }
        for line in &rule.lines {
            let Kind::Copy(period) = &line.kind else { continue };
            let (source, period) = (self.weights(&line.formula)?, self.count(period, 1, 1 << 53)?);
            self.check_same_shape(line, source)?;
            self.lag.delay = self.lag.delay.max(period as f64);
            let block = match self.limit {
                // Between two copies the source has hardly moved.
                Some(_) => source,
                None => self.declare(&line.name, self.shape(source), Role::Copy { source, period }),
            };
            self.blocks.insert(&line.name, block);
        }
        Ok(())
    }

    fn declare_actor(&mut self, rule: &Rule) -> Result<(), Error> {
        let Some(weights) = rule.lines.iter().find_map(Line::actor) else { return Ok(()) };
        self.check_has_model(weights)?;
        let actor = self.weights(weights)?;
        (self.expansion.actor, self.expansion.explored) = (Some(actor), vec![actor]);
        Ok(())
    }

    pub(super) fn declare(&mut self, name: &str, shape: Shape, role: Role) -> Block {
        self.expansion.blocks.push(Declared { name: name.into(), shape, role, starts_as: None });
        Block(self.expansion.blocks.len() - 1)
    }

    fn shape(&self, block: Block) -> Shape {
        self.expansion.blocks[block.0].shape
    }

    pub(super) fn value_of_block(&mut self, block: Block) -> Value {
        match self.shape(block) {
            Shape::Number => Value::Scalar(self.product(Operand::One, Operand::Weights(block))),
            Shape::Features | Shape::Actor => Value::of(Operand::Weights(block)),
        }
    }

    /// The block that a formula names.
    fn block(&self, formula: &Formula) -> Result<Block, Error> {
        let found = formula.as_name().and_then(|name| self.blocks.get(&**name));
        found.copied().ok_or_else(|| formula.error("expected the name of a block of weights"))
    }

    /// The same, for one that has a `+=`.
    fn weights(&self, formula: &Formula) -> Result<Block, Error> {
        let is_it = |block: &Declared| formula.is(&block.name) && !block.role.is_carried();
        let found = self.expansion.blocks.iter().position(is_it).map(Block);
        found.ok_or_else(|| formula.error("expected the name of a block that has a `+=`"))
    }

    fn check_same_shape(&self, line: &Line, source: Block) -> Result<(), Error> {
        let [own, other] = [self.shapes.of_name(&line.name), self.shape(source)];
        if own == other {
            return Ok(());
        }
        let [own, other] = [own, other].map(described);
        Err(line.formula.error(format!("`{}` is {own}, but this is {other}", line.name)))
    }

    /// A formula that must come to a whole number in a range.
    pub(super) fn count(&mut self, formula: &Formula, least: u64, most: u64) -> Result<u64, Error> {
        let value = match self.value(formula)? {
            Value::Scalar(value) => value.as_constant(),
            Value::Vector(_) => None,
        };
        match value {
            Some(value)
                if value.fract() == 0.0 && (least as f64..=most as f64).contains(&value) =>
            {
                Ok(value as u64)
            }
            _ => {
                let found = value.map(|value| format!(", not {value}")).unwrap_or_default();
                Err(formula.error(format!(
                    "this must be a fixed whole number from {least} to {most}{found}"
                )))
            }
        }
    }

    fn add(&mut self, line: &Line) -> Result<(), Error> {
        let block = self.weights(&Formula::of_name(&line.name))?;
        let change = self.value(&line.formula)?;
        let own = self.shape(block);
        if let Some(found) = self.shape_of_value(&change).filter(|&found| found != own) {
            let along = if own == Shape::Actor { "score" } else { "phi" };
            return Err(line.formula.error(format!(
                "`{}` is {}, but this is {}; it moves by a number times a vector such as `{along}`",
                line.name,
                described(own),
                described(found),
            )));
        }
        self.add_terms(block, change);
        Ok(())
    }

    pub(super) fn add_terms(&mut self, block: Block, change: Value) {
        let terms = match change {
            Value::Scalar(change) => Combination::from([(Operand::One, change)]),
            Value::Vector(change) => change,
        };
        for (direction, coefficient) in terms {
            self.expansion.add_term(block, direction, coefficient);
        }
    }

    fn start(&mut self, line: &Line) -> Result<(), Error> {
        let block =
            self.block(&Formula { span: line.span.clone(), ..Formula::of_name(&line.name) })?;
        let source = self.weights(&line.formula)?;
        self.check_same_shape(line, source)?;
        let is_main = block == Block::MAIN || matches!(self.world, World::Recursion(_));
        let declared = &mut self.expansion.blocks[block.0];
        if declared.name != line.name {
            // It is a copy that stands for its source.
        } else if is_main && !declared.role.is_carried() {
            return Err(line.span.error("the main weights start at `initial`"));
        } else {
            declared.starts_as = Some(source);
        }
        Ok(())
    }

    fn explore(&mut self, line: &Line) -> Result<(), Error> {
        if self.expansion.actor.is_some() {
            return Err(line
                .span
                .error("a rule with a `policy` acts by that, and explores by nothing else"));
        }
        let mut explored = Vec::new();
        for part in line.formula.parts() {
            if !matches!(part.node, Node::Apply(Operation::Binary(Operator::Add), _)) {
                explored.push(self.vector_block(part)?);
            }
        }
        self.expansion.explored = explored;
        Ok(())
    }

    pub(super) fn vector_block(&self, formula: &Formula) -> Result<Block, Error> {
        let block = self.block(formula)?;
        match self.shape(block) {
            Shape::Features => Ok(block),
            other => Err(formula
                .error(format!("expected a vector of the features, not {}", described(other)))),
        }
    }
}

pub(super) fn described(shape: Shape) -> &'static str {
    match shape {
        Shape::Number => "a number",
        Shape::Features => "a vector",
        Shape::Actor => "a vector of the actor's",
    }
}

/// Each name has one line, beside one for its start.
fn check_names(rule: &Rule) -> Result<(), Error> {
    let mut seen = HashSet::new();
    for line in &rule.lines {
        if line.name.is_empty() {
            return Err(Error::Rule("only a name such as `E` or `F` can be given a value".into()));
        } else if !seen.insert((&line.name, line.kind == Kind::Start)) {
            let name = &line.name;
            return Err(line
                .span
                .error(format!("`{name}` already has a line; give this one a name of its own")));
        }
    }
    Ok(())
}

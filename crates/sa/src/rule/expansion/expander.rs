//! Gives each line of a rule its meaning.

use std::collections::{HashMap, HashSet};

use meanpath_formula::Operator;

use super::value::{Combination, Value};
use super::{Block, Declared, Expansion, Lag, Limit, Operand, shapes};
use crate::rule::{EXPLORED, Formula, Kind, Line, MAIN, Node, Operation, Rule, World};
use crate::{Error, Pace, Role};

pub(super) struct Expander<'r> {
    pub(super) world: World<'r>,
    /// If the rule is read as it acts at vanishing steps, how.
    pub(super) limit: Option<Limit>,
    pub(super) lag: Lag,
    pub(super) expansion: Expansion,
    /// The line at hand, and those after it.
    pub(super) lines: &'r [Line],
    pub(super) vectors: HashSet<&'r str>,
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
            vectors: shapes::vectors(rule, world),
            blocks: HashMap::new(),
            values: HashMap::new(),
            kept: HashMap::new(),
        };
        check_names(rule)?;
        expander.declare_blocks(rule)?;
        for (index, line) in rule.lines.iter().enumerate() {
            expander.lines = &rule.lines[index..];
            match &line.kind {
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
            moved.sort_by_key(|line| line.name != MAIN);
            if let Some(first) = moved.first().filter(|first| first.name != MAIN) {
                return Err(first
                    .span
                    .error("the main block is called `theta`, and the rule has no `theta += …`"));
            }
        }
        for line in moved {
            let block = self.declare(
                &line.name,
                self.vectors.contains(&*line.name),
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
                None => {
                    self.declare(&line.name, self.is_vector(source), Role::Copy { source, period })
                }
            };
            self.blocks.insert(&line.name, block);
        }
        Ok(())
    }

    pub(super) fn declare(&mut self, name: &str, is_vector: bool, role: Role) -> Block {
        self.expansion.blocks.push(Declared {
            name: name.into(),
            is_vector,
            role,
            starts_as: None,
        });
        Block(self.expansion.blocks.len() - 1)
    }

    fn is_vector(&self, block: Block) -> bool {
        self.expansion.blocks[block.0].is_vector
    }

    pub(super) fn value_of_block(&mut self, block: Block) -> Value {
        match self.is_vector(block) {
            true => Value::of(Operand::Weights(block)),
            false => Value::Scalar(self.product(Operand::One, Operand::Weights(block))),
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
        match self.vectors.contains(&*line.name) == self.is_vector(source) {
            true => Ok(()),
            false => Err(line
                .formula
                .error(format!("`{}` is a vector, but this is a number", line.name))),
        }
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
        match self.value(&line.formula)? {
            Value::Scalar(_) if self.is_vector(block) => Err(line.formula.error(format!(
                "`{}` is a vector, but this is a number; multiply it by a vector such as `phi`",
                line.name
            ))),
            change => {
                self.add_terms(block, change);
                Ok(())
            }
        }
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
        if self.is_vector(block) {
            Ok(block)
        } else {
            Err(formula.error("expected a vector, not a number"))
        }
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

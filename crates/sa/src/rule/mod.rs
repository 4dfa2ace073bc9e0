//! Learning rules, written as their formulas.
//!
//! A [`Rule`] is a list of lines. Each names a value, keeps a memory such as a trace, or moves a block
//! of weights. It is data: the engine compiles it, the analysis averages it and the report prints it, so
//! the three cannot drift apart. Text and Rust make the same value.
//!
//! ```
//! use meanpath_sa::rule::*;
//!
//! let lambda = Scalar::setting("lambda", 0.9);
//! let td = Rule::new(RHO * DELTA * E).trace(E, lambda * GAMMA * RHO, PHI);
//! assert_eq!(td.to_string(), "e = λ γ₋ ρ₋ e + φ;  θ += α ρ δ e");
//!
//! let text = "e = lambda * previous(gamma) * previous(rho) * e + phi\ntheta += alpha * rho * delta * e\n";
//! assert_eq!(td.text(), text);
//! assert_eq!(Rule::parse(text)?.with_setting("lambda", 0.9), td);
//! # Ok::<(), meanpath_sa::Error>(())
//! ```

mod builder;
mod display;
mod expansion;
mod formula;
mod given;
mod linear;
mod remedies;
mod text;

use std::ops::Range;

pub use builder::*;
pub use expansion::{Block, Draw, Lag, Operand, Reference, Shape, Successor};
pub(crate) use expansion::{Declared, ExpandedTrace, Expansion, Limit, Quantity, Variable};
pub use formula::Setting;
use formula::{Call, Formula, Name, Node, Operation, Span};
use given::{EXPLORED, Given, IN_DELTA, MAIN, POLICY};
pub use given::{World, spelled};
pub use linear::{LinearRule, LinearTerm, LinearTrace, Reading};
use meanpath_formula::Operator;
pub use remedies::Target;

use crate::{Error, Layout, Widths};

/// A learning rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq)]
struct Line {
    name: Name,
    /// That of the name.
    span: Span,
    kind: Kind,
    formula: Formula,
}

#[derive(Clone, Debug, PartialEq)]
enum Kind {
    /// `x = …`, which is memory if it reads x.
    Define,
    /// `x = … over k`: a trace that forgets all but its last k inputs.
    Window(Formula),
    /// `x += …`
    Add,
    /// `x = y every k`
    Copy(Formula),
    /// `x = y at first`
    Start,
}

impl Line {
    fn new(name: Name, kind: Kind, formula: Formula) -> Self {
        Self { name, span: Span::NOWHERE, kind, formula }
    }

    fn is_definition(&self) -> bool {
        matches!(self.kind, Kind::Define | Kind::Window(_))
    }

    /// The actor's weights, if the line is `policy = softmax(…)`.
    fn actor(&self) -> Option<&Formula> {
        let is_policy = self.kind == Kind::Define && self.name == POLICY;
        self.formula.arguments_of(Call::Softmax).filter(|_| is_policy)?.first()
    }

    fn is_block(&self) -> bool {
        matches!(self.kind, Kind::Add | Kind::Copy(_))
    }

    /// All that its right side is made of.
    fn parts(&self) -> Vec<&Formula> {
        let mut parts = self.formula.parts();
        if let Kind::Window(count) | Kind::Copy(count) = &self.kind {
            parts.extend(count.parts());
        }
        parts
    }

    fn replace(&mut self, replacement: &mut impl FnMut(&Formula) -> Option<Formula>) {
        self.formula.replace(replacement);
        if let Kind::Window(count) | Kind::Copy(count) = &mut self.kind {
            count.replace(replacement);
        }
    }
}

/// Building a rule in Rust. Definitions come before the updates of the weights, each in the order given.
impl Rule {
    /// The rule θ += α · `increment`. Every right-hand side uses the old weights.
    pub fn new(increment: Vector) -> Self {
        Self::empty().block(THETA, ALPHA, increment)
    }

    /// A rule with no lines yet, for one that has no θ.
    pub fn empty() -> Self {
        Self { lines: Vec::new() }
    }

    /// Makes a block an actor. The target policy is then the softmax of its products with the actor's features.
    pub fn with_policy(mut self, actor: Vector) -> Self {
        let policy = Formula::call(Call::Softmax, vec![actor.0]);
        self.lines.insert(0, Line::new(POLICY.into(), Kind::Define, policy));
        self
    }

    /// Adds a block of weights, with `name` += `step` · `increment`.
    pub fn block<T: Shaped>(mut self, name: T, step: Scalar, increment: T) -> Self {
        let change = leading(step.0, increment.into().0);
        self.lines.push(Line::new(name_of(name), Kind::Add, change));
        self
    }

    /// Adds the block ν += ηα · `increment`. Its step is a [setting](crate::Settings::secondary_step), so
    /// cases that differ in it share their samples.
    pub fn secondary(self, increment: Vector) -> Self {
        self.block(NU, Scalar(Formula::new(Node::SecondaryStep)), increment)
    }

    /// Adds a ν that estimates the same values as θ. It starts where θ does, and exploration follows θ + ν.
    pub fn twin(self, increment: Vector) -> Self {
        let mut rule = self.secondary(increment).define(Vector::named(EXPLORED), THETA + NU);
        rule.lines.push(Line::new(name_of(NU), Kind::Start, THETA.0));
        rule
    }

    /// Adds the line `name` = `value`. If the value reads the name, that is a memory which starts at zero.
    pub fn define<T: Shaped>(mut self, name: T, value: T) -> Self {
        let definitions = self.lines.iter().take_while(|line| line.is_definition()).count();
        self.lines.insert(definitions, Line::new(name_of(name), Kind::Define, value.into().0));
        self
    }

    /// Adds the trace e = `decay` · e + `input`. In the decay, a quantity of the outcome is that of the
    /// *previous* outcome, and a setting that varies by state is that of the current state.
    pub fn trace<T: Shaped>(self, e: T, mut decay: Scalar, input: T) -> Self {
        decay.0.replace(&mut |part| {
            if part.arguments_of(Call::Previous).is_some() {
                return Some(part.clone());
            }
            let given = World::Learner.given(part.as_name()?);
            matches!(given, Some(Given::Quantity(_))).then(|| previous(Scalar(part.clone())).0)
        });
        let decayed = decay.0.combine(Operator::Multiply, e.clone().into().0);
        let value = decayed.combine(Operator::Add, input.into().0);
        self.define(Scalar(e.into().0), Scalar(value))
    }

    /// Makes the trace just added forget all but its last `steps` inputs.
    pub fn truncated(mut self, steps: Scalar) -> Self {
        if let Some(line) = self.lines.iter_mut().rfind(|line| line.is_definition()) {
            line.kind = Kind::Window(steps.0);
        }
        self
    }

    /// Keeps every entry of the trace just added within ±`bound`.
    pub fn clipped(mut self, bound: f64) -> Self {
        if let Some(line) = self.lines.iter_mut().rfind(|line| line.is_definition()) {
            line.formula = Scalar(line.formula.clone()).min(bound).max(-bound).0;
        }
        self
    }

    /// The rule θ += α ρδe with this rule's trace [`E`], or with φ if it has none. The mean of that
    /// increment is what the projected Bellman error measures.
    pub fn bellman_residual(&self) -> Self {
        let Some(last) =
            self.lines.iter().position(|line| line.is_definition() && line.name == "e")
        else {
            return Self::new(RHO * DELTA * PHI);
        };
        let is_kept = |line: &&Line| line.is_definition() && line.name != "delta";
        let mut lines: Vec<Line> = self.lines[..=last].iter().filter(is_kept).cloned().collect();
        lines.extend(Self::new(RHO * DELTA * E).lines);
        Self { lines }
    }
}

/// What a rule says, going by its text.
impl Rule {
    /// The names that it reads and does not define, each with its first place in the text.
    pub fn free_names(&self) -> Vec<(&str, Range<usize>)> {
        let mut free: Vec<(&str, Range<usize>)> = Vec::new();
        for part in self.parts() {
            let Some(name) = part.as_name() else { continue };
            if self.names().all(|own| own != name) && free.iter().all(|(other, _)| other != name) {
                free.push((name, part.span.0.clone()));
            }
        }
        free
    }

    /// The names on the left of its lines.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().map(|line| &*line.name)
    }

    /// The names of the blocks that have a `+=`, in order.
    pub fn variables(&self) -> Vec<&str> {
        self.lines.iter().filter(|line| line.kind == Kind::Add).map(|line| &*line.name).collect()
    }

    /// The same rule, with a value for one of its free names.
    pub fn with_setting(mut self, name: &str, value: impl Into<Setting>) -> Self {
        if IN_DELTA.contains(&name) {
            self = self.with_delta_written_out();
        }
        self.with_value(
            name,
            Scalar(Formula::new(Node::Setting(name.to_owned().into(), value.into()))),
        )
    }

    /// Puts a formula wherever the rule reads a free name.
    pub fn with_value(mut self, name: &str, Scalar(value): Scalar) -> Self {
        for line in &mut self.lines {
            line.replace(&mut |part| part.is(name).then(|| value.clone()));
        }
        self
    }

    /// The settings that its [text](Self::text) needs, with their values.
    pub fn settings(&self) -> Vec<(&str, Setting)> {
        let mut settings: Vec<(&str, Setting)> = Vec::new();
        for part in self.parts() {
            let setting = match &part.node {
                Node::Setting(name, value) => (&**name, value.clone()),
                Node::SecondaryStep => ("eta", 1.0.into()),
                _ => continue,
            };
            if !settings.contains(&setting) {
                settings.push(setting);
            }
        }
        settings
    }

    /// Its blocks, given so many features. This checks its names and its shapes, and needs no model.
    pub fn layout(&self, world: World<'_>, widths: Widths) -> Result<Layout, Error> {
        let main = if let World::Learner = world { 1 } else { self.variables().len() };
        Ok(Layout::new(&Expansion::of(self, world)?.blocks, widths, main))
    }

    /// Whether it reads the step size α.
    pub fn reads_step(&self) -> bool {
        self.parts().any(|part| part.is("alpha")) || self.has_secondary_step()
    }

    /// Whether it has a block from [`secondary`](Self::secondary).
    pub fn has_secondary_step(&self) -> bool {
        self.parts().any(|part| part.node == Node::SecondaryStep)
    }

    /// Whether it learns action values, so that it needs features of state-action pairs.
    pub fn is_control(&self) -> bool {
        self.parts().any(|part| self.successor(part).is_some_and(|next| next != Successor::State))
    }

    /// Whether it learns a policy directly, so that it needs an actor's features.
    pub fn has_actor(&self) -> bool {
        self.actor_name().is_some()
    }

    fn actor_name(&self) -> Option<&str> {
        Some(self.lines.iter().find_map(Line::actor)?.as_name()?)
    }

    /// The main block of a learner: θ, or else an actor that has no critic.
    fn main_name(&self) -> &str {
        self.actor_name().filter(|_| !self.variables().contains(&MAIN)).unwrap_or(MAIN)
    }

    fn parts(&self) -> impl Iterator<Item = &Formula> {
        self.lines.iter().flat_map(Line::parts)
    }

    /// Which φ′ a part is, if any. Any greedy one counts as that of θ.
    fn successor(&self, part: &Formula) -> Option<Successor> {
        if part.arguments_of(Call::GreedyPhi).is_some() {
            return Some(Successor::Greedy(Block::MAIN));
        }
        let name = part.as_name()?;
        let is_hidden = || self.lines.iter().any(|line| line.is_block() && line.name == *name);
        match World::Learner.given(name)? {
            Given::Vector(Operand::Next(successor)) if !is_hidden() => Some(successor),
            _ => None,
        }
    }
}

/// The name that a formula consists of. Any other formula gets one that no line may have.
fn name_of(formula: impl Into<Either>) -> Name {
    formula.into().0.as_name().cloned().unwrap_or_default()
}

/// `factor` × `product`, grouped from the left as in a text.
fn leading(factor: Formula, product: Formula) -> Formula {
    match product.node {
        Node::Apply(operation @ Operation::Binary(Operator::Multiply), mut factors) => {
            let first = factors.remove(0);
            factors.insert(0, leading(factor, first));
            Formula { node: Node::Apply(operation, factors), span: product.span }
        }
        _ => Formula { span: product.span.clone(), ..factor.combine(Operator::Multiply, product) },
    }
}

//! Which of a rule's names are vectors. A block may be read before its line, so this comes first.

use std::collections::HashSet;

use super::{Operand, Shape};
use crate::rule::{Call, Formula, Given, MAIN, Node, Operation, Rule, World};

#[derive(Default)]
pub(super) struct Shapes<'r> {
    vectors: HashSet<&'r str>,
    /// Those of them that have an entry for each of the actor's features.
    of_actor: HashSet<&'r str>,
}

impl<'r> Shapes<'r> {
    pub(super) fn of(rule: &'r Rule, world: World<'_>) -> Self {
        let mut shapes = Self::default();
        if let World::Recursion(_) = world {
            return shapes;
        }
        shapes.vectors.extend([MAIN].into_iter().chain(rule.actor_name()));
        shapes.of_actor.extend(rule.actor_name());
        let is_block =
            |name: &str| rule.lines.iter().any(|line| line.is_block() && line.name == name);
        let is_defined = |name: &str| rule.names().any(|own| own == name);
        for part in rule.parts() {
            let factors = part.arguments_of(Call::Dot).unwrap_or_default().iter();
            let names = factors.filter_map(Formula::as_name).map(|name| &**name);
            shapes.vectors.extend(names.filter(|name| is_block(name)));
            let Some(name) = part.as_name().filter(|name| !is_block(name)) else { continue };
            match world.given(name) {
                Some(Given::Vector(Operand::Score)) if is_defined(name) => {}
                Some(Given::Vector(operand)) => {
                    shapes.vectors.insert(name);
                    shapes.of_actor.extend((operand == Operand::Score).then_some(&**name));
                }
                _ => {}
            }
        }
        spread(rule, &mut shapes.vectors, true);
        spread(rule, &mut shapes.of_actor, false);
        shapes
    }

    pub(super) fn of_name(&self, name: &str) -> Shape {
        match (self.of_actor.contains(name), self.vectors.contains(name)) {
            (true, _) => Shape::Actor,
            (false, true) => Shape::Features,
            (false, false) => Shape::Number,
        }
    }
}

/// Adds each name whose formula is made of some of the `names`, or, `with_calls`, of features that a call picks.
fn spread<'r>(rule: &'r Rule, names: &mut HashSet<&'r str>, with_calls: bool) {
    loop {
        let known = names.len();
        for line in &rule.lines {
            // θ has an entry for each feature, whatever its line says, unless it is the actor itself.
            if line.name != MAIN && is_made_of(&line.formula, names, with_calls) {
                names.insert(&line.name);
            }
        }
        if names.len() == known {
            return;
        }
    }
}

fn is_made_of(formula: &Formula, names: &HashSet<&str>, with_calls: bool) -> bool {
    match &formula.node {
        Node::Name(name) => names.contains(&**name),
        Node::Apply(Operation::Call(Call::Dot), _) => false,
        Node::Apply(Operation::Call(Call::GreedyPhi | Call::BestPhi | Call::PhiOf), _) => {
            with_calls
        }
        Node::Apply(_, parts) => parts.iter().any(|part| is_made_of(part, names, with_calls)),
        Node::Number(_) | Node::Setting(..) | Node::SecondaryStep => false,
    }
}

//! Which of a rule's names are vectors. A block may be read before its line, so this comes first.

use std::collections::HashSet;

use crate::rule::{Call, Formula, Given, MAIN, Node, Operation, Rule, World};

pub(super) fn vectors<'r>(rule: &'r Rule, world: World<'_>) -> HashSet<&'r str> {
    if let World::Recursion(_) = world {
        return HashSet::new();
    }
    let is_block = |name: &str| rule.lines.iter().any(|line| line.is_block() && line.name == name);
    let mut vectors = HashSet::from([MAIN]);
    for part in rule.parts() {
        let factors = part.arguments_of(Call::Dot).unwrap_or_default().iter();
        vectors.extend(
            factors.filter_map(Formula::as_name).map(|name| &**name).filter(|name| is_block(name)),
        );
        if let Some(name) = part.as_name().filter(|name| !is_block(name))
            && let Some(Given::Vector(_)) = world.given(name)
        {
            vectors.insert(name);
        }
    }
    loop {
        let known = vectors.len();
        for line in &rule.lines {
            if is_vector(&line.formula, &vectors) {
                vectors.insert(&line.name);
            }
        }
        if vectors.len() == known {
            return vectors;
        }
    }
}

fn is_vector(formula: &Formula, vectors: &HashSet<&str>) -> bool {
    match &formula.node {
        Node::Name(name) => vectors.contains(&**name),
        Node::Apply(Operation::Call(Call::Dot), _) => false,
        Node::Apply(Operation::Call(Call::GreedyPhi | Call::BestPhi | Call::PhiOf), _) => true,
        Node::Apply(_, parts) => parts.iter().any(|part| is_vector(part, vectors)),
        Node::Number(_) | Node::Setting(..) | Node::SecondaryStep => false,
    }
}

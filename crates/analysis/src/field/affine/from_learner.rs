use std::borrow::Cow;
use std::collections::BTreeMap;

use meanpath_linalg::Sparse;
use meanpath_markov::{Features, Policy};
use meanpath_sa::rule::{Operand, Reference, Successor};
use meanpath_sa::{Context, Learner, Recursion, Sampling};

use super::system::{
    Direction, Fidelity, LinearSystem, Logged, Lookup, Outset, Part, Update, Vector,
};
use crate::Error;

impl<'a> LinearSystem<'a> {
    /// The system of a learner with a fixed behavior policy. A greedy φ′ follows the policy `greedy`.
    pub(crate) fn of_learner(
        learner: &'a Learner,
        greedy: Option<&Policy>,
        outset: Outset,
    ) -> Result<Self, Error> {
        let rule = learner.affine_in_context().map_err(Error::unsupported)?;
        let (context, layout) = (&rule.context, learner.layout());
        let mut vectors = BTreeMap::new();
        for operand in rule.operands().chain([Operand::Phi]) {
            if !matches!(operand, Operand::Weights(_)) && !vectors.contains_key(&operand) {
                vectors.insert(operand, vector(operand, learner, context, greedy)?);
            }
        }

        let mut updates = Vec::new();
        for terms in rule.terms.chunk_by(|a, b| (a.target, a.direction) == (b.target, b.direction))
        {
            let part = |term: &'a meanpath_sa::Term| Part {
                coefficients: Cow::Borrowed(&term.coefficients[..]),
                probe: term
                    .probe
                    .map(|(operand, block)| (vectors[&operand].clone(), layout.of(block).start)),
            };
            updates.push(Update {
                target: layout.of(terms[0].target),
                pacer: outset.pacer(&layout, layout.place(terms[0].target)),
                direction: match terms[0].direction {
                    Operand::Weights(block) => Direction::Weights(layout.of(block).start),
                    operand => Direction::Along(vectors[&operand].clone()),
                },
                parts: terms.iter().map(part).collect(),
                is_white_noise: false,
            });
        }
        let chain = context.chain();
        let shares_classes = context.is_plain() && *learner.sampling() == Sampling::Trajectory;
        let state_of = |node: usize| {
            chain.leaving(node).next().map_or(0, |k| learner.state(context.origin(k.index)))
        };
        Ok(Self {
            classes: if shares_classes {
                learner.task().classes()?.clone()
            } else {
                context.classes()?
            },
            chain: chain.clone(),
            traces: Cow::Borrowed(&rule.traces),
            origins: (!context.is_plain()).then(|| (0..chain.states()).map(state_of).collect()),
            layout,
            outset,
            updates,
            values: if let Some(Vector::Row(here)) = vectors.remove(&Operand::Phi) {
                Some(here)
            } else {
                None
            },
            is_independent: rule.traces.is_empty()
                && (chain.states() == 1 || chain.transitions().all(|k| k.to == chain.hub())),
            coordinate_chances: None,
            fidelity: Fidelity::Law,
            log: learner
                .replay()
                .zip(context.logged_rows())
                .map(|(replay, rows)| Logged { replay, rows }),
        })
    }
}

/// An operand as a row of a table for each transition, or as a trace.
fn vector(
    operand: Operand,
    learner: &Learner,
    context: &Context,
    greedy: Option<&Policy>,
) -> Result<Vector, Error> {
    let lookup = |table: Features, row: &dyn Fn(usize) -> usize| {
        let rows = (0..context.chain().transition_count()).map(|k| row(k) as u32).collect();
        Ok(Vector::Row(Lookup { table, rows }))
    };
    let (features, next_state) =
        (learner.features().clone(), |k| learner.outcome(context.origin(k)).next as usize);
    match (operand, greedy) {
        (Operand::Trace(trace), _) => Ok(Vector::Trace(trace)),
        (Operand::One, _) => lookup(Features::tabular(1), &|_| 0),
        (Operand::Phi, _) => lookup(features, &|k| learner.row(context.origin(k))),
        (Operand::Next(Successor::State), _) => lookup(features, &next_state),
        (Operand::Next(Successor::Sampled), _) => lookup(features, &|k| context.next_pair(k)),
        (Operand::Next(Successor::Expected), _) => {
            lookup(mixed_features(learner, learner.task().target()), &next_state)
        }
        (Operand::Next(Successor::Greedy(_)), Some(policy)) => {
            lookup(mixed_features(learner, policy), &next_state)
        }
        (
            Operand::Reference(fixed @ (Reference::Ones | Reference::Mean | Reference::Pair(..))),
            _,
        ) => lookup(Features::new(&[learner.reference(fixed, &[])])?, &|_| 0),
        _ => Err(Error::unsupported("the mean field is not affine")),
    }
}

/// For each state, the mean of its pairs' features under a policy.
fn mixed_features(learner: &Learner, policy: &Policy) -> Features {
    let (mdp, features) = (learner.task().mdp(), learner.features());
    let row = |state: usize| {
        policy.taken(state).flat_map(move |(action, chance)| {
            features.row(state * mdp.actions() + action).map(move |(j, x)| (j, chance * x))
        })
    };
    Sparse::from_rows(features.count(), (0..mdp.states()).map(row)).into()
}

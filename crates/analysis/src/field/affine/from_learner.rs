use std::borrow::Cow;
use std::sync::Arc;

use meanpath_linalg::Sparse;
use meanpath_markov::{Chain, Features, Policy};
use meanpath_sa::rule::{Operand, Successor};
use meanpath_sa::{AffineRule, Learner, Recursion, Sampling};

use super::system::{Direction, LinearSystem, Lookup, Part, Update, Vector};
use crate::Error;

impl<'a> LinearSystem<'a> {
    /// The system of a learner with a fixed behavior policy. A greedy φ′ follows the policy `greedy`.
    pub(crate) fn of_learner(
        learner: &'a Learner,
        rule: &'a AffineRule,
        greedy: Option<&Policy>,
    ) -> Result<Self, Error> {
        let reads_next_action =
            rule.operands().any(|operand| operand == Operand::Next(Successor::Sampled));
        let steps = if reads_next_action {
            Transitions::of_pairs(learner)?
        } else {
            Transitions::of_states(learner)
        };
        let lookup = |table: &Features, row: &dyn Fn(usize) -> usize| Lookup {
            table: table.clone(),
            rows: (0..steps.chain.transition_count())
                .map(|k| row(steps.origin(k)) as u32)
                .collect(),
        };
        let here = lookup(learner.features(), &|k| learner.row(k));
        let next_state = lookup(learner.features(), &|k| learner.outcome(k).next as usize);
        let under = |policy: &Policy| Lookup {
            table: mixed_features(learner, policy),
            ..next_state.clone()
        };
        let vector = |operand| match operand {
            Operand::Phi => Ok(Vector::Row(here.clone())),
            Operand::Trace(trace) => Ok(Vector::Trace(trace)),
            Operand::Next(Successor::State) => Ok(Vector::Row(next_state.clone())),
            Operand::Next(Successor::Sampled) => {
                Ok(Vector::Row(Lookup { rows: steps.next_pairs.clone(), ..here.clone() }))
            }
            Operand::Next(Successor::Expected) => Ok(Vector::Row(under(learner.task().target()))),
            Operand::Next(Successor::Greedy(_)) | Operand::Weights(_) => greedy
                .map(|policy| Vector::Row(under(policy)))
                .ok_or(Error::unsupported("the mean field is not affine")),
        };

        let mut updates = Vec::new();
        for terms in rule.terms.chunk_by(|a, b| (a.target, a.direction) == (b.target, b.direction))
        {
            let part = |term: &'a meanpath_sa::Term| {
                let probe = term.probe.map(|(operand, block)| {
                    vector(operand).map(|vector| (vector, learner.offset(block)))
                });
                Ok(Part {
                    coefficients: steps.relabel(&term.coefficients),
                    probe: probe.transpose()?,
                })
            };
            updates.push(Update {
                target: learner.offset(terms[0].target),
                direction: match terms[0].direction {
                    Operand::Weights(block) => Direction::Weights(learner.offset(block)),
                    operand => Direction::Along(vector(operand)?),
                },
                parts: terms.iter().map(part).collect::<Result<_, Error>>()?,
                is_white_noise: false,
            });
        }
        let shares_classes = !reads_next_action && learner.sampling() == Sampling::Trajectory;
        Ok(Self {
            classes: if shares_classes {
                learner.task().classes()?.clone()
            } else {
                steps.chain.classes()?
            },
            chain: steps.chain.clone(),
            traces: Cow::Borrowed(&rule.traces),
            secondary: learner.secondary(),
            main: learner.features().count(),
            updates,
            values: Some(here),
            is_independent: rule.traces.is_empty()
                && (steps.chain.states() == 1
                    || steps.chain.transitions().all(|k| k.to == steps.chain.hub())),
            coordinate_chances: None,
            is_faithful: true,
        })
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

/// The chain whose transitions hold all that one update reads.
struct Transitions {
    chain: Chain,
    /// For each of its transitions the learner's; none if they are the same.
    origins: Option<Vec<u32>>,
    next_pairs: Arc<[u32]>,
}

impl Transitions {
    fn of_states(learner: &Learner) -> Self {
        Self { chain: learner.chain().clone(), origins: None, next_pairs: Arc::new([]) }
    }

    /// The chain of state-action pairs, whose transitions include the next action.
    fn of_pairs(learner: &Learner) -> Result<Self, Error> {
        let (mdp, behavior) = (learner.task().mdp(), learner.task().behavior());
        let (mut rows, mut origins, mut next_pairs) =
            (vec![Vec::new(); mdp.pairs()], Vec::new(), Vec::new());
        for k in learner.chain().transitions() {
            let outcome = learner.outcome(k.index);
            let pair_after =
                |(action, chance)| (outcome.next as usize * mdp.actions() + action, chance);
            let choices = if outcome.ends {
                vec![(0, 1.0)]
            } else {
                behavior.taken(outcome.next as usize).map(pair_after).collect()
            };
            for (pair, chance) in choices {
                let next = if k.to == learner.chain().hub() { mdp.pairs() } else { pair };
                rows[learner.pair(k.index)].push((next, outcome.probability * chance));
                origins.push(k.index as u32);
                next_pairs.push(pair as u32);
            }
        }
        let start = learner.chain().start();
        let start: Vec<f64> = behavior
            .probabilities()
            .iter()
            .enumerate()
            .map(|(pair, chance)| start[pair / mdp.actions()] * chance)
            .collect();
        Ok(Self {
            chain: Chain::new(&start, rows)?,
            origins: Some(origins),
            next_pairs: next_pairs.into(),
        })
    }

    fn origin(&self, k: usize) -> usize {
        self.origins.as_ref().map_or(k, |origins| origins[k] as usize)
    }

    fn relabel<'a>(&self, values: &'a [f64]) -> Cow<'a, [f64]> {
        match &self.origins {
            Some(origins) => origins.iter().map(|&k| values[k as usize]).collect(),
            None => Cow::Borrowed(values),
        }
    }
}

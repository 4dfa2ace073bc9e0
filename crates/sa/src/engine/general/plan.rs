//! A learner as tables, and as lists of what each stage of a step does.

use meanpath_formula::Program;

use super::vectors::Rows;
use crate::rule::{Block, Operand, Successor, Variable};
use crate::{Layout, Learner, Recursion};

pub(super) struct Plan<'a> {
    pub(super) learner: &'a Learner,
    pub(super) layout: Layout,
    /// The vectors that a group keeps. A *slot* is a position among them, and the blocks come first.
    pub(super) operands: Vec<Operand>,
    pub(super) phi: usize,
    /// Each φ′, with its slot.
    pub(super) successors: Vec<(Successor, usize)>,
    /// The slot of each trace, and of each entrywise function.
    pub(super) traces: Vec<usize>,
    pub(super) entrywise: Vec<usize>,
    /// The inner products that are taken before each entrywise function, and those after the last.
    pub(super) products: Vec<Vec<Product>>,
    /// Where each variable is read from.
    pub(super) sources: Vec<Source>,
    /// For each block, the slot of each direction with the number of its coefficient.
    pub(super) terms: Vec<Vec<(usize, usize)>>,
    pub(super) coefficients: Program,
    pub(super) features: Rows,
    /// By state, the mean features under the target, if they are read and it is fixed.
    pub(super) expected: Option<Rows>,
    /// By transition, the lookbacks that it leaves for the next step, and then the variables that it fixes.
    pub(super) records: Rows,
    pub(super) links: Vec<Link>,
    pub(super) has_every_action: bool,
}

pub(super) struct Product {
    pub(super) variable: usize,
    pub(super) slots: [usize; 2],
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    /// This entry of the transition's record, or of the last one's.
    Record(usize),
    LastRecord(usize),
    /// The entry at hand of the vector in this slot. A number has only one.
    Entry(usize),
    Number(usize),
    /// A column of its own.
    Own,
}

/// What a transition says of the rows to gather.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub(super) row: u32,
    /// None where the episode ends.
    pub(super) next: Option<u32>,
}

impl<'a> Plan<'a> {
    pub(super) fn new(learner: &'a Learner) -> Self {
        let (expansion, layout) = (learner.expansion(), learner.layout());
        let mut operands: Vec<Operand> =
            layout.blocks().map(|(block, _)| Operand::Weights(block)).collect();
        let traces = (0..expansion.traces.len()).map(Operand::Trace);
        let entrywise = (0..expansion.entrywise.len()).map(Operand::Entrywise);
        for operand in traces
            .clone()
            .chain(entrywise.clone())
            .chain([Operand::Phi])
            .chain(expansion.operands())
        {
            if !operands.contains(&operand) {
                operands.push(operand);
            }
        }
        let slot = |operand: Operand| {
            operands.iter().position(|own| *own == operand).expect("every operand is listed")
        };

        let mut products: Vec<Vec<Product>> = (0..=entrywise.len()).map(|_| Vec::new()).collect();
        let (mut sources, mut recorded) = (Vec::new(), Vec::new());
        for (index, variable) in expansion.variables.iter().enumerate() {
            sources.push(match *variable {
                _ if variable.is_of_outcome() => {
                    recorded.push(variable);
                    Source::Record(expansion.lookbacks.len() + recorded.len() - 1)
                }
                Variable::Previous(lookback) => Source::LastRecord(lookback),
                Variable::Entry(operand) => Source::Entry(slot(operand)),
                Variable::Trace(trace) => Source::Number(slot(Operand::Trace(trace))),
                Variable::Dot(Operand::One, number) => Source::Number(slot(number)),
                Variable::Dot(x, y) => {
                    products[stage(x).max(stage(y))]
                        .push(Product { variable: index, slots: [x, y].map(slot) });
                    Source::Own
                }
                _ => Source::Own,
            });
        }
        let mut terms = vec![Vec::new(); expansion.blocks.len()];
        for (number, &(Block(block), direction)) in expansion.terms.keys().enumerate() {
            terms[block].push((slot(direction), number));
        }
        let mut successors = Vec::new();
        for (slot, operand) in operands.iter().enumerate() {
            if let Operand::Next(successor) = operand {
                successors.push((*successor, slot));
            }
        }

        let (features, transitions) = (learner.features(), 0..learner.chain().transition_count());
        let record = |k: usize| {
            let mut record = learner.lookbacks(Some(k));
            record.extend(recorded.iter().map(|variable| learner.outcome_value(variable, k)));
            record
        };
        let link = |k: usize| {
            let outcome = learner.outcome(k);
            Link { row: learner.row(k) as u32, next: (!outcome.ends).then_some(outcome.next) }
        };
        let has_fixed_mean = operands.contains(&Operand::Next(Successor::Expected))
            && learner.exploration().is_none();
        Self {
            learner,
            phi: slot(Operand::Phi),
            successors,
            traces: traces.map(slot).collect(),
            entrywise: entrywise.map(slot).collect(),
            products,
            sources,
            terms,
            coefficients: Program::new(expansion.terms.values()),
            features: Rows::new(
                features.count(),
                (0..features.rows()).map(|row| features.dense_row(row)),
            ),
            expected: has_fixed_mean.then(|| expected_features(learner)),
            records: Rows::new(
                expansion.lookbacks.len() + recorded.len(),
                transitions.clone().map(record),
            ),
            links: transitions.map(link).collect(),
            has_every_action: learner.has_every_action(),
            operands,
            layout,
        }
    }
}

/// After how many entrywise functions a vector is known.
fn stage(operand: Operand) -> usize {
    if let Operand::Entrywise(index) = operand { index + 1 } else { 0 }
}

fn expected_features(learner: &Learner) -> Rows {
    let (features, target) = (learner.features(), learner.task().target().probabilities());
    let mean = |state: usize| {
        let mut mean = vec![0.0; features.count()];
        for pair in learner.pairs_of(state) {
            features.add_row(pair, target[pair], &mut mean);
        }
        mean
    };
    Rows::new(features.count(), (0..learner.task().mdp().states()).map(mean))
}

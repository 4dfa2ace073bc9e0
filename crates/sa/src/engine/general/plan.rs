//! A rule compiled to lists of operations on *registers*, which hold a number in each lane, and on *slots*,
//! which hold a vector in each. The vectors of an actor have slots of their own.

use meanpath_formula::Routine;

use crate::Pace;
use crate::rule::{Reference, Shape, Successor};

/// The register that is 0, and also the slot.
pub(super) const ZERO: usize = 0;
/// The register that is 1.
pub(super) const ONE: usize = 1;
/// The register of the count n.
pub(super) const COUNT: usize = 2;
pub(super) const COIN: usize = 3;
/// A register for a number that is used at once.
pub(super) const SCRATCH: usize = 4;
/// The registers of an actor's π and ρ, and of whether the action is greedy.
pub(super) const CHANCE: usize = 5;
pub(super) const RATIO: usize = 6;
pub(super) const IS_GREEDY: usize = 7;
/// The first register of a transition's record, and that of the first lookback that it leaves.
pub(super) const RECORD: usize = 8;
pub(super) const LEFT: usize = RECORD + 1;
/// The slot of φ, and among an actor's that of ψ.
pub(super) const PHI: usize = 1;
pub(super) const SCORE: usize = 1;

#[derive(Default)]
pub(super) struct Plan {
    /// The first value of each.
    pub(super) registers: Vec<f64>,
    pub(super) slots: usize,
    pub(super) actor_slots: usize,
    pub(super) blocks: Vec<PlannedBlock>,

    /// The register of each lookback, and of each draw.
    pub(super) lookbacks: Vec<usize>,
    pub(super) draws: Vec<usize>,
    /// The registers of the step sizes that the rule's formulas read.
    pub(super) paces: Vec<(Pace, usize)>,
    /// The slot of each φ′, and of each vector that does not depend on the outcome.
    pub(super) successors: Vec<(Successor, usize)>,
    pub(super) references: Vec<(Reference, usize)>,
    /// The slots whose sum the learner's own policy follows: the actor's, if it has one.
    pub(super) explored: Vec<usize>,

    /// What a step does, in this order. The first step has no decays.
    pub(super) decays: Vec<Operation>,
    pub(super) increments: Vec<Operation>,
    pub(super) averaging: Vec<Operation>,
    pub(super) moves: Vec<Operation>,
    /// The slot of Σ n·(change of the main weights at step n), as in a [`Run`](crate::Run).
    pub(super) lag: usize,
    pub(super) rollout: Option<Rollout>,
}

#[derive(Clone, Copy)]
pub(super) struct PlannedBlock {
    pub(super) shape: Shape,
    pub(super) index: usize,
    /// The register of its step size.
    pub(super) step: usize,
}

pub(super) enum Operation {
    Run(Routine),
    /// Of two slots, into a register.
    Dot {
        shape: Shape,
        product: usize,
        x: usize,
        y: usize,
    },
    /// One after the other.
    Add(Shape, Vec<Addition>),
    Entrywise(Entrywise),
    /// The steps take turns through these lists.
    Cycle(Vec<Vec<Operation>>),
}

/// `target` = `base` + `factor` × `along`, where the factor is a register.
#[derive(Clone, Copy)]
pub(super) struct Addition {
    pub(super) target: usize,
    pub(super) base: usize,
    pub(super) factor: usize,
    pub(super) along: usize,
}

/// Fills a slot entry by entry, with the same entry of each of some slots in a register.
pub(super) struct Entrywise {
    pub(super) shape: Shape,
    pub(super) result: usize,
    pub(super) routine: Routine,
    pub(super) entries: Vec<Entry>,
}

pub(super) struct Entry {
    pub(super) register: usize,
    pub(super) slot: usize,
}

/// What synchronous sampling needs beyond the coefficients.
pub(super) struct Rollout {
    /// The registers of the trace's input and decay, if there is a trace.
    pub(super) trace: Option<[usize; 2]>,
    pub(super) sums: Vec<RolloutSum>,
}

/// How the increment of a block is put together.
pub(super) struct RolloutSum {
    /// The registers of its coefficient and of its step size.
    pub(super) coefficient: usize,
    pub(super) step: usize,
    /// The slot of its change.
    pub(super) change: usize,
}

impl Plan {
    /// Whether a slot is made of rows of the features.
    pub(super) fn is_looked_up(&self, slot: usize) -> bool {
        let is_row = |&(reference, own): &(Reference, usize)| {
            own == slot && matches!(reference, Reference::Pair(..) | Reference::Best(_))
        };
        slot == PHI
            || self.successors.iter().any(|&(_, own)| own == slot)
            || self.references.iter().any(is_row)
    }
}

/// Appends an addition to a list of operations.
pub(super) fn append(operations: &mut Vec<Operation>, shape: Shape, addition: Addition) {
    match operations.last_mut() {
        Some(Operation::Add(last, additions)) if *last == shape => additions.push(addition),
        _ => operations.push(Operation::Add(shape, vec![addition])),
    }
}

impl Addition {
    /// `target` = `factor` × `along`.
    pub(super) fn setting(target: usize, factor: usize, along: usize) -> Self {
        Self { target, base: ZERO, factor, along }
    }

    /// `target` += `factor` × `along`.
    pub(super) fn onto(target: usize, factor: usize, along: usize) -> Self {
        Self { target, base: target, factor, along }
    }
}

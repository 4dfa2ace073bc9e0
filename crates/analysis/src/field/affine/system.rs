use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use meanpath_linalg::vector;
use meanpath_markov::{Chain, Classes, Features, Trace, TraceChain, Walker};
use meanpath_sa::{Layout, LoggedRows, Place, Replay, Role};

/// An affine increment H(x, k, z), driven by the transitions k of a chain and by its traces z.
/// Rules, the pieces of Q-learning and affine formulas all take this form.
pub(crate) struct LinearSystem<'a> {
    pub(crate) chain: Chain,
    pub(crate) classes: Classes,
    pub(crate) traces: Cow<'a, [Trace]>,
    /// For each state of the chain, that of the recursion's own chain; none if they are the same.
    pub(crate) origins: Option<Vec<usize>>,
    pub(crate) layout: Layout,
    pub(crate) outset: Outset,
    /// These add up to H.
    pub(crate) updates: Vec<Update<'a>>,
    /// The features that turn weights into values, and the row at each transition.
    pub(crate) values: Option<Lookup>,
    /// Whether the noise is drawn afresh at each step.
    pub(crate) is_independent: bool,
    /// If only some coordinates move at a step, the chance of each.
    pub(crate) coordinate_chances: Option<Vec<f64>>,
    pub(crate) fidelity: Fidelity,
    pub(crate) log: Option<Logged<'a>>,
}

/// The log that a chain stands for.
#[derive(Clone, Copy)]
pub(crate) struct Logged<'a> {
    pub(crate) replay: &'a Replay,
    pub(crate) rows: &'a LoggedRows,
}

/// What may be taken for granted about the runs, in finding the directions that they move in.
#[derive(Clone, Copy)]
pub(crate) struct Outset {
    /// Whether blocks with the same step size move as their increments say, at every step.
    pub(crate) keeps_ties: bool,
    /// Whether the blocks beside the main one start as the rule says.
    pub(crate) others_start_at_zero: bool,
}

impl Outset {
    pub(crate) const USUAL: Self = Self { keeps_ties: true, others_start_at_zero: true };

    /// A weight that stands for all that take the very same steps as a block.
    pub(crate) fn pacer(self, layout: &Layout, block: &Place) -> usize {
        let is_tied = |place: &&Place| {
            self.keeps_ties && place.role == block.role && !place.role.is_carried()
        };
        layout
            .places()
            .iter()
            .filter(is_tied)
            .map(|place| place.weights.start)
            .fold(block.weights.start, usize::min)
    }
}

/// How much of the real noise the chain has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fidelity {
    Mean,
    SecondMoments,
    /// Its law, as far as that bears on the gap between two runs.
    Law,
}

/// The block at `target` becomes the one at `source` after every `period` steps.
pub(crate) struct Copying {
    pub(crate) target: Range<usize>,
    pub(crate) source: usize,
    pub(crate) period: u64,
}

/// The block of weights at `target` moves by (Σ parts) × `direction`.
pub(crate) struct Update<'a> {
    pub(crate) target: Range<usize>,
    /// The weight whose step it takes. Updates that have the same one may keep something constant together.
    pub(crate) pacer: usize,
    pub(crate) direction: Direction,
    pub(crate) parts: Vec<Part<'a>>,
    /// Whether an independent standard normal multiplies it all.
    pub(crate) is_white_noise: bool,
}

impl Update<'_> {
    /// `change` += `step` × (the update at the gap, less the update at 0), where a walker has just been.
    pub(super) fn add_linear_part(
        &self,
        noise: &TraceChain,
        walker: &Walker,
        gap: &[f64],
        step: f64,
        change: &mut [f64],
    ) {
        let k = walker.transition;
        let trace = |trace: usize| &walker.zeta[noise.components_of(trace)];
        let value = |part: &Part<'_>| match &part.probe {
            Some((Vector::Row(lookup), offset)) => lookup.table.dot(lookup.row(k), &gap[*offset..]),
            Some((Vector::Trace(index), offset)) => vector::dot(trace(*index), &gap[*offset..]),
            None => f64::from(matches!(self.direction, Direction::Weights(_))),
        };
        let multiple =
            step * self.parts.iter().map(|part| part.coefficients[k] * value(part)).sum::<f64>();
        let change = &mut change[self.target.clone()];
        match &self.direction {
            Direction::Along(Vector::Row(lookup)) => {
                lookup.table.add_row(lookup.row(k), multiple, change)
            }
            Direction::Along(Vector::Trace(index)) => {
                vector::add_scaled(change, multiple, trace(*index))
            }
            Direction::Weights(offset) => vector::add_scaled(change, multiple, &gap[*offset..]),
        }
    }
}

/// c(k), or c(k) times the inner product of a vector with the block of weights at an offset.
pub(crate) struct Part<'a> {
    pub(crate) coefficients: Cow<'a, [f64]>,
    pub(crate) probe: Option<(Vector, usize)>,
}

#[derive(Clone)]
pub(crate) enum Vector {
    Row(Lookup),
    Trace(usize),
}

impl Vector {
    /// Whether the two are one and the same, and not just equal.
    pub(crate) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Row(a), Self::Row(b)) => {
                Arc::ptr_eq(&a.rows, &b.rows) && std::ptr::eq(a.table.matrix(), b.table.matrix())
            }
            (Self::Trace(a), Self::Trace(b)) => a == b,
            _ => false,
        }
    }
}

#[derive(Clone)]
pub(crate) enum Direction {
    Along(Vector),
    /// The block of weights at this offset.
    Weights(usize),
}

/// A row of a table for each transition.
#[derive(Clone)]
pub(crate) struct Lookup {
    pub(crate) table: Features,
    pub(crate) rows: Arc<[u32]>,
}

impl Lookup {
    pub(crate) fn row(&self, k: usize) -> usize {
        self.rows[k] as usize
    }
}

impl LinearSystem<'_> {
    pub(crate) fn dimension(&self) -> usize {
        self.layout.dimension()
    }

    pub(crate) fn copies(&self) -> impl Iterator<Item = Copying> + '_ {
        self.layout.places().iter().filter_map(|place| match place.role {
            Role::Copy { source, period } => Some(Copying {
                target: place.weights.clone(),
                source: self.layout.of(source).start,
                period,
            }),
            Role::Weights(_) | Role::Memory => None,
        })
    }

    /// The steps after which all copies are made together; 1 if there are none.
    pub(crate) fn period(&self) -> u64 {
        let common_multiple = |a: u64, b: u64| {
            let (mut divisor, mut rest) = (a, b);
            while rest > 0 {
                (divisor, rest) = (rest, divisor % rest);
            }
            (a / divisor).saturating_mul(b)
        };
        self.copies().map(|copy| copy.period).fold(1, common_multiple)
    }

    /// Whether the second moments obey equations of their own.
    pub(crate) fn has_moment_equations(&self) -> bool {
        self.traces.is_empty() && self.fidelity >= Fidelity::SecondMoments && !self.lists_rows()
    }

    /// Whether each state is one row of a log. There are then too many, on too long paths, to solve for anything by state.
    pub(crate) fn lists_rows(&self) -> bool {
        self.log.is_some_and(|log| log.rows.are_nodes)
    }

    /// The updates that are not white noise, which are those with a mean.
    pub(crate) fn drift(&self) -> impl Iterator<Item = &Update<'_>> {
        self.updates.iter().filter(|update| !update.is_white_noise)
    }
}

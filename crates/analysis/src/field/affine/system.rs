use std::borrow::Cow;
use std::sync::Arc;

use meanpath_markov::{Chain, Classes, Features, Trace};

/// An affine increment H(x, k, z), driven by the transitions k of a chain and by its traces z.
/// Rules, the pieces of Q-learning and affine formulas all take this form.
pub(crate) struct LinearSystem<'a> {
    pub(crate) chain: Chain,
    pub(crate) classes: Classes,
    pub(crate) traces: Cow<'a, [Trace]>,
    /// The numbers of secondary and of main weights; the first is 0 or equal to the second.
    pub(crate) secondary: usize,
    pub(crate) main: usize,
    /// These add up to H.
    pub(crate) updates: Vec<Update<'a>>,
    /// The features that turn weights into values, and the row at each transition.
    pub(crate) values: Option<Lookup>,
    /// Whether the noise is drawn afresh at each step.
    pub(crate) is_independent: bool,
    /// If only some coordinates move at a step, the chance of each.
    pub(crate) coordinate_chances: Option<Vec<f64>>,
    /// Whether the chain has the law of the real noise, and not just the right mean.
    pub(crate) is_faithful: bool,
}

/// The block of weights at `target` moves by (Σ parts) × `direction`.
pub(crate) struct Update<'a> {
    pub(crate) target: usize,
    pub(crate) direction: Direction,
    pub(crate) parts: Vec<Part<'a>>,
    /// Whether an independent standard normal multiplies it all.
    pub(crate) is_white_noise: bool,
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
        self.secondary + self.main
    }

    pub(crate) fn block<'x>(&self, x: &'x [f64], offset: usize) -> &'x [f64] {
        &x[offset..][..self.main]
    }

    /// Whether the second moments obey equations of their own.
    pub(crate) fn has_moment_equations(&self) -> bool {
        self.traces.is_empty() && self.is_faithful
    }

    /// The updates that are not white noise, which are those with a mean.
    pub(crate) fn drift(&self) -> impl Iterator<Item = &Update<'_>> {
        self.updates.iter().filter(|update| !update.is_white_noise)
    }
}

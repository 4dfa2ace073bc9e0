use std::borrow::Cow;
use std::sync::Arc;

use meanpath_linalg::vector;
use meanpath_markov::{Chain, Classes, Features, NoiseEntry, Trace, TraceChain};
use meanpath_sa::{Clock, Settings};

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
    /// Whether a local clock counts an update even when it is zero.
    pub(crate) writes_all: bool,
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

    /// Whether the weights' step sizes differ because each counts its own updates.
    pub(crate) fn counts_locally(&self, settings: &Settings) -> bool {
        let writes_every_weight = self.writes_all && self.values.is_none();
        settings.clock == Clock::Local && !settings.step.is_constant() && !writes_every_weight
    }

    /// The updates that are not white noise, which are those with a mean.
    pub(crate) fn drift(&self) -> impl Iterator<Item = &Update<'_>> {
        self.updates.iter().filter(|update| !update.is_white_noise)
    }

    /// H(x, k, ζ) as a matrix acting on ζ = (1, traces), for some of the updates.
    pub(crate) fn entries<'u>(
        &self,
        updates: impl IntoIterator<Item = &'u Update<'u>>,
        noise: &TraceChain,
        x: &[f64],
        k: usize,
    ) -> Vec<NoiseEntry> {
        let mut entries = Vec::new();
        for update in updates {
            for (component, factor) in
                self.multiple(update, noise, x, k).into_iter().filter(|&(_, factor)| factor != 0.0)
            {
                let entry = |(j, value): (usize, f64)| NoiseEntry {
                    row: update.target + j,
                    component,
                    value: factor * value,
                };
                match &update.direction {
                    Direction::Along(Vector::Row(lookup)) => {
                        entries.extend(lookup.table.row(lookup.row(k)).map(entry))
                    }
                    Direction::Weights(offset) => {
                        entries.extend(
                            self.block(x, *offset)
                                .iter()
                                .copied()
                                .enumerate()
                                .filter(|e| e.1 != 0.0)
                                .map(entry),
                        );
                    }
                    Direction::Along(Vector::Trace(trace)) => {
                        let components = noise.components_of(*trace).enumerate();
                        entries.extend(
                            components
                                .map(|(j, component)| NoiseEntry { component, ..entry((j, 1.0)) }),
                        );
                    }
                }
            }
        }
        entries
    }

    /// The multiple of an update's direction, as (component of ζ, factor) pairs.
    fn multiple(
        &self,
        update: &Update<'_>,
        noise: &TraceChain,
        x: &[f64],
        k: usize,
    ) -> Vec<(usize, f64)> {
        let (mut constant, mut size, mut factors) = (0.0, 0.0, Vec::new());
        for part in update.parts.iter().filter(|part| part.coefficients[k] != 0.0) {
            let coefficient = part.coefficients[k];
            let value = match &part.probe {
                None => coefficient,
                Some((Vector::Row(lookup), offset)) => {
                    coefficient * lookup.table.dot(lookup.row(k), self.block(x, *offset))
                }
                Some((Vector::Trace(trace), offset)) => {
                    factors.extend(
                        noise
                            .components_of(*trace)
                            .zip(vector::scaled(coefficient, self.block(x, *offset))),
                    );
                    0.0
                }
            };
            (constant, size) = (constant + value, size + value.abs());
        }
        // A TD error that is only rounding is zero, which matters to the rate.
        factors.push((0, if constant.abs() <= 1e-12 * size { 0.0 } else { constant }));
        factors
    }
}

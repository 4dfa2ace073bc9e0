//! The increment at a fixed point: what noise is left there, and which directions it reaches.

use std::collections::HashMap;

use meanpath_linalg::{Matrix, Subspace, dense, vector};
use meanpath_markov::{NoiseEntry, stream};
use rand::RngExt;

use super::system::{Direction, Update, Vector};
use super::{Affine, Fidelity};
use crate::Error;
use crate::request::Budget;

/// A sum is zero if it is this small beside its terms. The weights in those carry the error of a solve.
const CANCELLED: f64 = 1e-11;

/// What is left of the increment at the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Residual {
    /// Nothing, whatever happens.
    Silent,
    /// Increments that add up to zero around every cycle of the chain, so that Γ = 0.
    Cancelling,
    Noisy,
}

#[derive(Clone)]
pub(crate) struct LongRunNoise {
    /// Γ on all the weights, summed over all lags.
    pub(crate) covariance: Matrix,
    pub(crate) residual: Residual,
}

/// An entry of H, with the sum of the absolute terms that make it up.
struct Term {
    entry: NoiseEntry,
    size: f64,
}

impl Affine<'_> {
    /// Whether every update is zero at x.
    pub(crate) fn is_silent_at(&self, x: &[f64]) -> bool {
        let white = self.system.updates.iter().filter(|update| update.is_white_noise);
        let is_silent = |k: usize| {
            self.entries(self.system.drift(), x, k).is_empty()
                && white.clone().all(|update| self.entries([update], x, k).is_empty())
        };
        let everywhere = || Ok(self.class().flows().all(|(k, _)| is_silent(k.index)));
        self.silences.get(x.to_vec(), everywhere) == Ok(true)
    }

    /// Γ at a zero of the field.
    pub(crate) fn long_run_noise(
        &self,
        limit: &[f64],
        budget: Budget<'_>,
    ) -> Result<LongRunNoise, Error> {
        self.long_run_noises.get(limit.to_vec(), || {
            let dimension = self.system.dimension();
            let none = |residual| LongRunNoise {
                covariance: Matrix::zeros(dimension, dimension),
                residual,
            };
            if self.is_silent_at(limit) {
                return Ok(none(Residual::Silent));
            } else if self.system.lists_rows() {
                return Err(Error::unsupported("the replay of a log has no noise of its own"));
            } else if self.cancels_around_cycles(limit) {
                return Ok(none(Residual::Cancelling));
            } else if self.system.fidelity == Fidelity::Mean && self.system.chain.states() > 1 {
                return Err(Error::unsupported("the noise takes too many values to list"));
            }
            budget.afford(self.work_of_long_run_noise())?;
            let drift =
                |k: meanpath_markov::Transition| self.entries(self.system.drift(), limit, k.index);
            let mut covariance = self.traces.chain.long_run_covariance(dimension, drift)?;
            for update in self.system.updates.iter().filter(|update| update.is_white_noise) {
                for (k, flow) in self.class().flows() {
                    for NoiseEntry { row, value, .. } in self.entries([update], limit, k.index) {
                        covariance[(row, row)] += flow * value * value;
                    }
                }
            }
            Ok(LongRunNoise { covariance, residual: Residual::Noisy })
        })
    }

    fn work_of_long_run_noise(&self) -> f64 {
        let states = self.system.chain.states() as f64;
        let transitions = self.system.chain.transition_count() as f64;
        let weights = self.system.dimension() as f64;
        let components = self.traces.chain.component_count() as f64;
        let each_solve = if states <= 1000.0 { states * states } else { 200.0 * transitions };
        (weights + components)
            * (8.0 * transitions * weights + components * (4.0 * each_solve + 100.0 * states))
    }

    /// Whether the increment at x is g(s′) − g(s) for some g. That depends on the graph alone, so a
    /// rare transition counts as much as any.
    fn cancels_around_cycles(&self, x: &[f64]) -> bool {
        let (class, chain) = (self.class(), &self.system.chain);
        let has_white_noise = self.system.updates.iter().any(|update| update.is_white_noise);
        if has_white_noise || self.system.fidelity == Fidelity::Mean {
            return false;
        } else if self.traces.exist() {
            // On a single cycle the traces are periodic too.
            let is_certain = |node: usize| chain.leaving(node).len() == 1;
            return class.states().iter().all(|&state| is_certain(state))
                && (!class.restarts() || is_certain(chain.hub()));
        }
        let mut potentials = HashMap::from([(class.states()[0], vec![0.0; x.len()])]);
        let mut pending = vec![class.states()[0]];
        let mut travelled = 0.0;
        while let Some(node) = pending.pop() {
            for k in chain.leaving(node) {
                let mut arrival = potentials[&node].clone();
                if node != chain.hub() {
                    for entry in self.entries(self.system.drift(), x, k.index) {
                        arrival[entry.row] += entry.value;
                        travelled += entry.value.abs();
                    }
                }
                match potentials.get(&k.to) {
                    Some(known) if vector::distance(known, &arrival) > CANCELLED * travelled => {
                        return false;
                    }
                    Some(_) => {}
                    None => {
                        potentials.insert(k.to, arrival);
                        pending.push(k.to);
                    }
                }
            }
        }
        true
    }

    /// A subspace that holds every change that a run from `start` can make. Unlike the directions
    /// that move, it knows that, say, no reward and zero weights give no update at all.
    pub(crate) fn excited_subspace(
        &self,
        start: &[f64],
        budget: Budget<'_>,
    ) -> Result<Subspace, Error> {
        let dimension = self.system.dimension();
        let updates = (self.system.chain.transition_count() * self.system.updates.len()) as f64;
        budget.afford(100.0 * updates * (dimension as f64).powi(3))?;
        let mut stream = stream(0, 0);
        let mut random = |length: usize| -> Vec<f64> {
            (0..length).map(|_| stream.random_range(0.5..1.5)).collect()
        };
        let reachable = self.system.chain.reachable();
        let mut changes = vec![vec![0.0; dimension]];
        let mut excited = Subspace::of_axes(dimension, &[]);
        // Each round adds a dimension, or is the last.
        loop {
            // A random point and a random trace stand for all.
            let x = vector::plus_scaled(start, 1.0, &excited.embed(&random(excited.dimension())));
            for k in self.system.chain.transitions().filter(|k| reachable[k.from]) {
                let white = self.system.updates.iter().filter(|update| update.is_white_noise);
                let kicks = white.map(|update| self.entries([update], &x, k.index));
                for entries in kicks.chain([self.entries(self.system.drift(), &x, k.index)]) {
                    let zeta = random(self.traces.chain.component_count());
                    let mut change = vec![0.0; dimension];
                    for entry in entries {
                        change[entry.row] += entry.value * zeta[entry.component];
                    }
                    changes.push(change);
                }
            }
            for copy in self.system.copies() {
                let mut change = vec![0.0; dimension];
                change[copy.target.clone()].copy_from_slice(&vector::difference(
                    &x[copy.source..][..copy.target.len()],
                    &x[copy.target],
                ));
                changes.push(change);
            }
            let wider = Subspace::of_rows(&dense::from_rows(&changes))?;
            if wider.dimension() <= excited.dimension() || wider.dimension() == dimension {
                return Ok(wider);
            }
            excited = wider;
        }
    }

    /// The sum of some updates at x and a transition, as a matrix acting on ζ = (1, traces). An entry
    /// that is only rounding is left out, which matters to the rate.
    fn entries<'u>(
        &self,
        updates: impl IntoIterator<Item = &'u Update<'u>>,
        x: &[f64],
        k: usize,
    ) -> Vec<NoiseEntry> {
        let mut terms = Vec::new();
        for update in updates {
            self.add_terms(update, x, k, &mut terms);
        }
        let place = |term: &Term| (term.entry.row, term.entry.component);
        terms.sort_by_key(place);
        let sum = |same: &[Term]| {
            let value: f64 = same.iter().map(|term| term.entry.value).sum();
            let size: f64 = same.iter().map(|term| term.size).sum();
            (value.abs() > CANCELLED * size).then_some(NoiseEntry { value, ..same[0].entry })
        };
        terms.chunk_by(|a, b| place(a) == place(b)).filter_map(sum).collect()
    }

    fn add_terms(&self, update: &Update<'_>, x: &[f64], k: usize, terms: &mut Vec<Term>) {
        for Term { entry: multiple, size } in self.multiple(update, x, k) {
            let term = |(j, entry): (usize, f64), component: usize| Term {
                entry: NoiseEntry {
                    row: update.target.start + j,
                    component,
                    value: multiple.value * entry,
                },
                size: size * entry.abs(),
            };
            match &update.direction {
                Direction::Along(Vector::Row(lookup)) => {
                    let row = lookup.table.row(lookup.row(k));
                    terms.extend(row.map(|entry| term(entry, multiple.component)));
                }
                Direction::Weights(source) => {
                    let weights = x[*source..][..update.target.len()].iter().copied().enumerate();
                    terms.extend(weights.map(|entry| term(entry, multiple.component)));
                }
                Direction::Along(Vector::Trace(trace)) => {
                    let components = self.traces.chain.components_of(*trace).enumerate();
                    terms.extend(components.map(|(j, component)| term((j, 1.0), component)));
                }
            }
        }
    }

    /// The multiple of an update's direction, for each component of ζ that it involves.
    fn multiple(&self, update: &Update<'_>, x: &[f64], k: usize) -> Vec<Term> {
        let term = |component, value: f64| Term {
            entry: NoiseEntry { row: 0, component, value },
            size: value.abs(),
        };
        let mut terms = vec![term(0, 0.0)];
        let add_to_constant = |terms: &mut [Term], value: f64| {
            terms[0].entry.value += value;
            terms[0].size += value.abs();
        };
        for part in update.parts.iter().filter(|part| part.coefficients[k] != 0.0) {
            let coefficient = part.coefficients[k];
            match &part.probe {
                None => add_to_constant(&mut terms, coefficient),
                Some((Vector::Row(lookup), offset)) => {
                    for (j, entry) in lookup.table.row(lookup.row(k)) {
                        add_to_constant(&mut terms, coefficient * entry * x[offset + j]);
                    }
                }
                Some((Vector::Trace(trace), offset)) => {
                    let products = self.traces.chain.components_of(*trace).zip(&x[*offset..]);
                    terms.extend(
                        products.map(|(component, weight)| term(component, coefficient * weight)),
                    );
                }
            }
        }
        terms
    }
}

//! The directions in which the weights can move. Outside them they keep their first values.

use std::collections::{BTreeSet, HashSet};

use meanpath_linalg::{Subspace, dense, vector};
use meanpath_markov::{Features, Trace};
use meanpath_sa::Role;

use super::system::{Direction, LinearSystem, Part, Update, Vector};
use crate::Error;

/// Past this much work, blocks that share their steps are taken to move each by itself.
const MOST_JOINT_WORK: usize = 30_000_000_000;

impl LinearSystem<'_> {
    /// The span of every update that can be made in these states. Whatever is at right angles to it is conserved.
    pub(super) fn moving_subspace(&self, states: &[usize]) -> Result<Subspace, Error> {
        let fed = self.fed_states(states);
        let mut parts: Vec<(usize, Subspace)> = self
            .copies()
            .map(|copy| (copy.target.start, Subspace::whole(copy.target.len())))
            .collect();
        for pacer in self.updates.iter().map(|update| update.pacer).collect::<BTreeSet<_>>() {
            let updates: Vec<&Update<'_>> =
                self.updates.iter().filter(|update| update.pacer == pacer).collect();
            let mut apart = Vec::new();
            for update in &updates {
                if apart.iter().all(|(first, _)| *first != update.target.start) {
                    apart.push((update.target.start, self.span_of_block(update, states, &fed)?));
                }
            }
            apart.sort_by_key(|(first, _)| *first);
            match self.joint_span(&updates, states, &apart)? {
                Some(joint) => parts.push((0, joint)),
                None => parts.extend(apart),
            }
        }
        Ok(Subspace::of_parts(self.dimension(), &parts))
    }

    /// The span of all updates of the block that this one moves.
    fn span_of_block(
        &self,
        of: &Update<'_>,
        states: &[usize],
        fed: &[Vec<bool>],
    ) -> Result<Subspace, Error> {
        let mut used = UsedRows::default();
        let mut pending: Vec<&Update<'_>> = self
            .updates
            .iter()
            .filter(|update| (&update.target, update.pacer) == (&of.target, of.pacer))
            .collect();
        let mut sources = BTreeSet::new();
        while let Some(update) = pending.pop() {
            match update.direction {
                Direction::Weights(source) if !self.starts_at_zero(source) => {
                    return Ok(Subspace::whole(of.target.len()));
                }
                // A block that starts at zero lies among its own directions.
                Direction::Weights(source) if sources.insert(source) => {
                    pending
                        .extend(self.updates.iter().filter(|other| other.target.start == source));
                }
                Direction::Along(Vector::Trace(trace)) if self.traces[trace].features.is_none() => {
                    return Ok(Subspace::whole(1));
                }
                _ => self.mark_directions(update, states, fed, &mut used),
            }
        }
        used.span(of.target.len())
    }

    fn starts_at_zero(&self, first: usize) -> bool {
        self.layout.places().iter().any(|place| match place.role {
            _ if place.weights.start != first || first >= self.layout.main().start => false,
            Role::Memory => true,
            Role::Weights(_) => self.outset.others_start_at_zero && place.starts_as.is_none(),
            Role::Copy { .. } => false,
        })
    }

    /// The span of updates that are made together, if it is less than those of their blocks `apart`.
    ///
    /// Each inner product with the weights can be anything, and moves all blocks at once along one column.
    fn joint_span(
        &self,
        updates: &[&Update<'_>],
        states: &[usize],
        apart: &[(usize, Subspace)],
    ) -> Result<Option<Subspace>, Error> {
        let dimension = self.dimension();
        if apart.len() < 2 {
            return Ok(None);
        }
        let (mut columns, mut seen) = (Vec::new(), HashSet::new());
        for group in by_probe(updates) {
            let mut patterns = HashSet::new();
            for k in states.iter().flat_map(|&state| self.chain.leaving(state)) {
                for column in group.columns(k.index, dimension, apart, &mut patterns) {
                    if seen.insert(column.iter().map(|entry| entry.to_bits()).collect::<Vec<_>>()) {
                        columns.push(column);
                    }
                }
                if columns.len() * dimension * dimension.max(1000) > MOST_JOINT_WORK {
                    return Ok(None);
                }
            }
        }
        columns.push(vec![0.0; dimension]);
        let joint = Subspace::of_rows(&dense::from_rows(&columns))?;
        Ok((joint.dimension() < apart.iter().map(|(_, span)| span.dimension()).sum())
            .then_some(joint))
    }

    fn mark_directions<'s>(
        &'s self,
        update: &'s Update<'_>,
        states: &[usize],
        fed: &[Vec<bool>],
        used: &mut UsedRows<'s>,
    ) {
        match &update.direction {
            Direction::Along(Vector::Row(lookup)) => {
                let is_made =
                    |k: &usize| update.parts.iter().any(|part| part.coefficients[*k] != 0.0);
                let leaving = states.iter().flat_map(|&state| self.chain.leaving(state));
                used.mark(
                    &lookup.table,
                    leaving.map(|k| k.index).filter(is_made).map(|k| lookup.row(k)),
                );
            }
            Direction::Along(Vector::Trace(trace)) => {
                if let Some(table) = &self.traces[*trace].features {
                    used.mark(table, states.iter().copied().filter(|&state| fed[*trace][state]));
                }
            }
            Direction::Weights(_) => {}
        }
    }

    /// For a vector trace, the states in which it can have an input; for a scalar trace, those in
    /// which it can be nonzero.
    fn fed_states(&self, states: &[usize]) -> Vec<Vec<bool>> {
        let mut all: Vec<Vec<bool>> = Vec::new();
        for trace in self.traces.iter() {
            let is_scalar = trace.features.is_none();
            let is_fed = |&state: &usize| {
                let has_input = trace.inputs.iter().any(|input| {
                    input.gain[state] != 0.0 && input.times.is_none_or(|other| all[other][state])
                });
                has_input || trace.delays.is_some_and(|other| is_scalar || all[other][state])
            };
            let mut fed = vec![false; self.chain.hub() + 1];
            let mut pending: Vec<usize> = states.iter().copied().filter(is_fed).collect();
            while let Some(node) = pending.pop() {
                if !std::mem::replace(&mut fed[node], true) && is_scalar {
                    pending.extend(self.carried_to(trace, node));
                }
            }
            all.push(fed);
        }
        all
    }

    /// The nodes into which a trace carries its value from this one.
    fn carried_to<'s>(&'s self, trace: &'s Trace, node: usize) -> impl Iterator<Item = usize> + 's {
        let is_hub = node == self.chain.hub();
        self.chain
            .leaving(node)
            .filter(move |k| is_hub || trace.decay[k.index] != 0.0)
            .map(|k| k.to)
    }
}

/// The parts of some updates that read the same inner product, and either move along rows of tables or along
/// one and the same vector that can be anything.
struct Together<'u, 'a>(Vec<(&'u Update<'a>, &'u Part<'a>)>);

fn by_probe<'u, 'a>(updates: &[&'u Update<'a>]) -> Vec<Together<'u, 'a>> {
    let mut groups: Vec<Together<'_, '_>> = Vec::new();
    for &update in updates {
        for part in &update.parts {
            let belongs = |group: &&mut Together<'_, '_>| {
                let (first, first_part) = group.0[0];
                let reads_the_same = match (&part.probe, &first_part.probe) {
                    (Some((a, a_block)), Some((b, b_block))) => a.is(b) && a_block == b_block,
                    (a, b) => a.is_none() && b.is_none(),
                };
                reads_the_same
                    && match (&update.direction, &first.direction) {
                        (Direction::Along(Vector::Row(_)), Direction::Along(Vector::Row(_))) => {
                            true
                        }
                        (Direction::Along(a), Direction::Along(b)) => a.is(b),
                        (Direction::Weights(a), Direction::Weights(b)) => a == b,
                        _ => false,
                    }
            };
            match groups.iter_mut().find(belongs) {
                Some(group) => group.0.push((update, part)),
                None => groups.push(Together(vec![(update, part)])),
            }
        }
    }
    groups
}

impl Together<'_, '_> {
    /// Vectors that span what it can add at a transition. Coefficients among the `patterns` are not taken again.
    fn columns(
        &self,
        k: usize,
        dimension: usize,
        apart: &[(usize, Subspace)],
        patterns: &mut HashSet<Vec<u64>>,
    ) -> Vec<Vec<f64>> {
        let column = |free: &[f64]| {
            let mut column = vec![0.0; dimension];
            for (update, part) in &self.0 {
                let block = &mut column[update.target.clone()];
                match &update.direction {
                    Direction::Along(Vector::Row(lookup)) => {
                        lookup.table.add_row(lookup.row(k), part.coefficients[k], block)
                    }
                    _ => vector::add_scaled(block, part.coefficients[k], free),
                }
            }
            column
        };
        let first = self.0[0].0;
        if let Direction::Along(Vector::Row(_)) = first.direction {
            return vec![column(&[])];
        } else if !patterns
            .insert(self.0.iter().map(|(_, part)| part.coefficients[k].to_bits()).collect())
        {
            return Vec::new();
        }
        // The vector lies in the span of any block that it moves.
        let spans = apart.iter().filter(|(start, _)| *start == first.target.start);
        spans
            .flat_map(|(_, span)| {
                (0..span.dimension()).map(|j| column(span.basis().col_as_slice(j)))
            })
            .collect()
    }
}

/// Which rows of some tables are used.
#[derive(Default)]
struct UsedRows<'a>(Vec<(&'a Features, Vec<bool>)>);

impl<'a> UsedRows<'a> {
    fn mark(&mut self, table: &'a Features, rows: impl Iterator<Item = usize>) {
        let known =
            self.0.iter().position(|(other, _)| std::ptr::eq(other.matrix(), table.matrix()));
        let index = known.unwrap_or(self.0.len());
        if known.is_none() {
            self.0.push((table, vec![false; table.rows()]));
        }
        for row in rows {
            self.0[index].1[row] = true;
        }
    }

    fn span(&self, width: usize) -> Result<Subspace, Error> {
        let rows = self.0.iter().flat_map(|(table, used)| {
            (0..used.len()).filter(|&row| used[row]).map(|row| table.row(row))
        });
        Ok(Features::span_of(width, rows)?)
    }
}

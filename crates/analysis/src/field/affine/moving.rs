//! The directions in which the weights can move. Outside them they keep their first values.

use meanpath_linalg::{Sparse, Subspace};
use meanpath_markov::{Features, Trace};

use super::system::{Direction, LinearSystem, Update, Vector};
use crate::Error;

impl LinearSystem<'_> {
    /// The span of every update that can be made in these states.
    pub(super) fn moving_subspace(&self, states: &[usize]) -> Result<Subspace, Error> {
        let adds = |update: &Update<'_>, block: usize| matches!(update.direction, Direction::Weights(source) if source == block);
        if self.updates.iter().any(|update| adds(update, self.secondary)) {
            // A multiple of θ moves every weight that does not start at zero.
            return Ok(Subspace::whole(self.dimension()));
        }
        let fed = self.fed_states(states);
        let of_block = |target: usize| {
            // A multiple of ν lies among the directions of ν.
            let takes_nu =
                self.updates.iter().any(|update| update.target == target && adds(update, 0));
            let mut used = UsedRows::default();
            for update in self.updates.iter().filter(|update| update.target == target || takes_nu) {
                self.mark_directions(update, states, &fed, &mut used);
            }
            used.span(self.main)
        };
        let main = of_block(self.secondary)?;
        Ok(if self.secondary > 0 { of_block(0)?.times(&main) } else { main })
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
        let stacked = Features::from(Sparse::from_rows(width, rows));
        Ok(stacked.span(&Vec::from_iter(0..stacked.rows()))?)
    }
}

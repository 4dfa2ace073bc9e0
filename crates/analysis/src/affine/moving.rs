//! The directions in which the weights can move. Outside them they keep their first values.

use meanpath_linalg::{Sparse, Subspace, dense, vector};
use meanpath_markov::{Features, TraceChain, stream};
use rand::RngExt;

use super::system::{Direction, LinearSystem, Vector};
use crate::Error;

impl LinearSystem<'_> {
    /// The span of every update that can be made in these states.
    pub(super) fn moving_subspace(&self, states: &[usize]) -> Result<Subspace, Error> {
        let shrinks = |offset| {
            self.updates.iter().any(
                |update| matches!(update.direction, Direction::Weights(source) if source == offset),
            )
        };
        if shrinks(self.secondary) {
            // A multiple of θ moves every weight that does not start at zero.
            return Ok(Subspace::whole(self.dimension()));
        }
        let fed = self.fed_states(states);
        let block = |target: usize| {
            let mut rows = Vec::new();
            // A multiple of ν lies among the directions of ν.
            let mixes = self.updates.iter().any(|u| {
                u.target == target && matches!(u.direction, Direction::Weights(s) if s != target)
            });
            for update in self.updates.iter().filter(|update| update.target == target || mixes) {
                match &update.direction {
                    Direction::Along(Vector::Row(lookup)) => {
                        let leaving = states.iter().flat_map(|&state| self.chain.leaving(state));
                        let active = leaving.filter(|k| {
                            update.parts.iter().any(|part| part.coefficients[k.index] != 0.0)
                        });
                        mark(&mut rows, &lookup.table, active.map(|k| lookup.row(k.index)));
                    }
                    Direction::Along(Vector::Trace(trace)) => {
                        let members = states.iter().copied().filter(|&state| fed[*trace][state]);
                        self.traces[*trace]
                            .features
                            .iter()
                            .for_each(|table| mark(&mut rows, table, members.clone()));
                    }
                    Direction::Weights(_) => {}
                }
            }
            span(self.main, &rows)
        };
        let main = block(self.secondary)?;
        Ok(if self.secondary > 0 { block(0)?.times(&main) } else { main })
    }

    /// For a vector trace, the states in which it can have an input; for a scalar trace, those in
    /// which it can be nonzero.
    fn fed_states(&self, states: &[usize]) -> Vec<Vec<bool>> {
        let mut all: Vec<Vec<bool>> = Vec::new();
        for trace in self.traces.iter() {
            let is_fed = |&state: &usize| {
                trace.inputs.iter().any(|input| {
                    input.gain[state] != 0.0 && input.times.is_none_or(|other| all[other][state])
                })
            };
            let (mut fed, mut pending) = (
                vec![false; self.chain.hub() + 1],
                states.iter().copied().filter(is_fed).collect::<Vec<_>>(),
            );
            pending.extend(states.iter().filter(|&&state| {
                trace.delays.is_some_and(|other| trace.features.is_none() || all[other][state])
            }));
            while let Some(node) = pending.pop() {
                if !std::mem::replace(&mut fed[node], true) && trace.features.is_none() {
                    let carries = |k: &meanpath_markov::Transition| {
                        k.from == self.chain.hub() || trace.decay[k.index] != 0.0
                    };
                    pending.extend(self.chain.leaving(node).filter(carries).map(|k| k.to));
                }
            }
            all.push(fed);
        }
        all
    }

    /// A subspace that holds every change that a run from `start` can make. Unlike the moving
    /// subspace it knows that, say, no reward and zero weights give no update at all.
    pub(super) fn excited_subspace(
        &self,
        noise: &TraceChain,
        start: &[f64],
    ) -> Result<Subspace, Error> {
        let mut stream = stream(0, 0);
        let (mut excited, mut changes) =
            (Subspace::of_axes(self.dimension(), &[]), vec![vec![0.0; self.dimension()]]);
        loop {
            // A random point and a random trace stand for all.
            let mut random = |length: usize| {
                (0..length).map(|_| stream.random_range(0.5..1.5)).collect::<Vec<f64>>()
            };
            let x = vector::plus_scaled(start, 1.0, &excited.embed(&random(excited.dimension())));
            let transitions = self
                .chain
                .transitions()
                .flat_map(|k| self.updates.iter().map(move |update| (k.index, update)));
            for (k, update) in transitions {
                let (zeta, mut change) =
                    (random(noise.component_count()), vec![0.0; self.dimension()]);
                self.entries([update], noise, &x, k)
                    .iter()
                    .for_each(|entry| change[entry.row] += entry.value * zeta[entry.component]);
                changes.push(change);
            }
            let wider = Subspace::of_rows(&dense::from_rows(&changes))?;
            if wider.dimension() <= excited.dimension() {
                return Ok(wider);
            }
            excited = wider;
        }
    }
}

/// Notes which rows of a table are used.
fn mark<'a>(
    tables: &mut Vec<(&'a Features, Vec<bool>)>,
    table: &'a Features,
    rows: impl Iterator<Item = usize>,
) {
    let index = tables
        .iter()
        .position(|(known, _)| std::ptr::eq(known.matrix(), table.matrix()))
        .unwrap_or_else(|| {
            tables.push((table, vec![false; table.rows()]));
            tables.len() - 1
        });
    rows.for_each(|row| tables[index].1[row] = true);
}

fn span(width: usize, tables: &[(&Features, Vec<bool>)]) -> Result<Subspace, Error> {
    let rows = tables.iter().flat_map(|(table, used)| {
        (0..used.len()).filter(|&row| used[row]).map(|row| table.row(row))
    });
    let stacked = Features::from(Sparse::from_rows(width, rows));
    Ok(stacked.span(&Vec::from_iter(0..stacked.rows()))?)
}

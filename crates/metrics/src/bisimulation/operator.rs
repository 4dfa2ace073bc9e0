//! The operator whose fixed point is the metric, on distances that fall from one application to the next.
//!
//! As they fall, what an action was last worth bounds what it is worth now. So only the leading ones need an
//! optimal coupling.

use std::ops::Range;

use rayon::prelude::*;

use super::Plain;
use crate::{Coupling, Error, transport};

/// Where d(a, b) is, in a lower triangle with its diagonal.
pub(super) fn place(a: usize, b: usize) -> usize {
    a.max(b) * (a.max(b) + 1) / 2 + a.min(b)
}

pub(super) struct Operator<'a> {
    model: &'a Plain,
    rows: Vec<Row>,
}

/// One block against each earlier one, action by action.
#[derive(Default)]
struct Row {
    /// What each candidate was last worth.
    bounds: Vec<f64>,
    candidates: Vec<Candidate>,
    /// The places of some distances, and the discounted mass on each.
    places: Vec<u32>,
    masses: Vec<f64>,
}

/// One action for two blocks: the gap in reward, and where a coupling of their successors is kept.
struct Candidate {
    gap: f64,
    first: u32,
    count: u32,
}

/// The successors of two blocks under one action, with their chances.
struct Successors<'a> {
    from: (&'a [u32], &'a [f64]),
    to: (&'a [u32], &'a [f64]),
}

impl<'a> Operator<'a> {
    pub(super) fn new(model: &'a Plain) -> Result<Self, Error> {
        let rows = (0..model.states()).into_par_iter().map(|block| Row::new(model, block));
        Ok(Self { model, rows: rows.collect::<Result<_, _>>()? })
    }

    /// Fewer would take less time than handing them over.
    fn rows_for_a_thread(&self) -> usize {
        const WORTH_A_THREAD: usize = 10_000;
        WORTH_A_THREAD.div_ceil(self.model.successors.entries().max(1))
    }

    /// Lowers the distances by the couplings that were last optimal. Later rows see what earlier ones became, as in
    /// the method of Gauss and Seidel, which halves the sweeps.
    pub(super) fn relax(&mut self, distances: &mut [f64]) {
        const ROWS_AT_ONCE: usize = 64;
        let (actions, share, mut first) = (self.model.actions, self.rows_for_a_thread(), 0);
        for rows in self.rows.chunks_mut(ROWS_AT_ONCE) {
            let lowered: Vec<Vec<f64>> = rows
                .par_iter_mut()
                .with_min_len(share)
                .map(|row| row.relaxed(actions, distances))
                .collect();
            for row in lowered {
                distances[first..][..row.len()].copy_from_slice(&row);
                first += row.len() + 1;
            }
        }
    }

    /// The image of the distances.
    pub(super) fn apply(
        &mut self,
        distances: &[f64],
        go_on: &(dyn Fn() -> Result<(), Error> + Sync),
    ) -> Result<Vec<f64>, Error> {
        let (model, share) = (self.model, self.rows_for_a_thread());
        let rows = self.rows.par_iter_mut().with_min_len(share).enumerate().map(|(block, row)| {
            go_on()?;
            row.improved(model, block, distances)
        });
        Ok(rows.collect::<Result<Vec<_>, _>>()?.concat())
    }
}

/// Which of some candidates has the largest bound, if that is above `known`.
fn leader(bounds: &[f64], indices: Range<usize>, known: f64) -> Option<usize> {
    let (mut leader, mut largest) = (None, known);
    for index in indices {
        if bounds[index] > largest {
            (leader, largest) = (Some(index), bounds[index]);
        }
    }
    leader
}

impl Row {
    fn new(model: &Plain, block: usize) -> Result<Self, Error> {
        let count = block * model.actions;
        let mut row = Self { bounds: vec![f64::INFINITY; count], ..Self::default() };
        for index in 0..count {
            let gap = model.rewards[count + index % model.actions] - model.rewards[index];
            let first = row.places.len();
            row.candidates.push(Candidate { gap: gap.abs(), first: first as u32, count: 0 });

            // A plan is a tree on the two sets of successors.
            let successors = Successors::of(model, block, index);
            let end = first + successors.from.0.len() + successors.to.0.len() - 1;
            row.places.resize(end, 0);
            row.masses.resize(end, 0.0);
            let plan = Coupling::monotone(successors.from.1, successors.to.1)?;
            row.keep(index, &successors, &plan, model.discount);
        }
        Ok(row)
    }

    /// The distances to the earlier blocks under the couplings as they are.
    fn relaxed(&mut self, actions: usize, distances: &[f64]) -> Vec<f64> {
        let mut lowered = vec![0.0_f64; self.bounds.len() / actions];
        for (other, distance) in lowered.iter_mut().enumerate() {
            for index in other * actions..(other + 1) * actions {
                *distance = distance.max(self.revalue(index, distances));
            }
        }
        lowered
    }

    /// The same under optimal couplings, and then the 0 of the block itself.
    fn improved(
        &mut self,
        model: &Plain,
        block: usize,
        distances: &[f64],
    ) -> Result<Vec<f64>, Error> {
        let mut lowered = vec![0.0_f64; block + 1];
        for (other, distance) in lowered[..block].iter_mut().enumerate() {
            let indices = other * model.actions..(other + 1) * model.actions;
            while let Some(index) = leader(&self.bounds, indices.clone(), *distance) {
                let successors = Successors::of(model, block, index);
                if let Some(plan) = successors.cheapest(distances)? {
                    self.keep(index, &successors, &plan, model.discount);
                }
                *distance = distance.max(self.revalue(index, distances));
            }
        }
        Ok(lowered)
    }

    fn keep(&mut self, index: usize, successors: &Successors<'_>, plan: &Coupling, discount: f64) {
        let candidate = &mut self.candidates[index];
        candidate.count = plan.0.len() as u32;
        for (slot, &(i, j, mass)) in (candidate.first as usize..).zip(&plan.0) {
            self.places[slot] = successors.place(i, j) as u32;
            self.masses[slot] = discount * mass;
        }
    }

    /// What a candidate is worth under its coupling, which becomes its bound.
    #[inline]
    fn revalue(&mut self, index: usize, distances: &[f64]) -> f64 {
        let Candidate { gap, first, count } = self.candidates[index];
        let slots = first as usize..(first + count) as usize;
        let mut worth = gap;
        for (&place, mass) in self.places[slots.clone()].iter().zip(&self.masses[slots]) {
            worth += mass * distances[place as usize];
        }
        self.bounds[index] = worth;
        worth
    }
}

impl<'a> Successors<'a> {
    /// Those of a block, and of the pair of an earlier block and an action that has this `index`.
    fn of(model: &'a Plain, block: usize, index: usize) -> Self {
        let own = block * model.actions + index % model.actions;
        Self { from: model.successors.row_slices(own), to: model.successors.row_slices(index) }
    }

    fn place(&self, i: usize, j: usize) -> usize {
        place(self.from.0[i] as usize, self.to.0[j] as usize)
    }

    /// The optimal coupling, unless there is only one.
    fn cheapest(&self, distances: &[f64]) -> Result<Option<Coupling>, Error> {
        let (p, q) = (self.from.1, self.to.1);
        if p.len().min(q.len()) == 1 {
            return Ok(None);
        }
        let mut costs = Vec::with_capacity(p.len() * q.len());
        for i in 0..p.len() {
            costs.extend((0..q.len()).map(|j| distances[self.place(i, j)]));
        }
        Ok(Some(transport(p, q, &costs)?.plan))
    }
}

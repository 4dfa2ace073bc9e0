//! The moment equations of a system without traces.
//!
//! With a 1 appended to x, a transition acts as a matrix N(k) = I + α Σ vuᵀ of low rank above I,
//! and Q(s) = E[xxᵀ; S = s] obeys Q′(s′) = Σ p(k) N(k)Q(s)N(k)ᵀ. The operator is never formed.

use meanpath_linalg::{Matrix, Subspace, dense, vector};
use rayon::prelude::*;

use super::moment_kernel::{Edge, Entering, Factor, Pass};
use super::system::{Copying, Direction, LinearSystem, Update, Vector};

pub(crate) struct MomentOperator {
    /// The length of x with its 1.
    order: usize,
    /// For each state and then the hub, the transitions that enter it.
    entering: Vec<Entering>,
    /// For each, the chance of leaving it for another.
    leaving: Vec<f64>,
    /// The start distribution, for what enters the hub.
    restart: Vec<f64>,
    /// Each copy as a matrix on (y, 1), with its period.
    copies: Vec<(Matrix, u64)>,
    work: f64,
}

impl MomentOperator {
    /// About how many multiplications one application takes.
    pub(crate) fn work(system: &LinearSystem<'_>, dimension: usize) -> f64 {
        let rank = |update: &Update<'_>| {
            if matches!(update.direction, Direction::Weights(_)) { update.target.len() } else { 1 }
        };
        let passes = 1 + 2 * system.updates.iter().map(rank).sum::<usize>();
        system.chain.transition_count() as f64
            * passes as f64
            * ((dimension as f64 + 1.0).powi(2) + 80.0)
    }

    /// The operator on these sorted states, which nothing leaves, for x = `origin` + Vy in the coordinates y,
    /// each of which is counted in its unit.
    pub(crate) fn new(
        system: &LinearSystem<'_>,
        states: &[usize],
        origin: &[f64],
        subspace: &Subspace,
        units: &[f64],
    ) -> Self {
        let units = [units, &[1.0]].concat();
        let per_unit: Vec<f64> = units.iter().map(|unit| unit.recip()).collect();
        let in_coordinates = |update: &Update<'_>, [u, v]: [Vec<f64>; 2]| {
            let constant = u[origin.len()] + vector::dot(&u, origin);
            let u = [subspace.coordinates(&u[..origin.len()]), vec![constant]].concat();
            Factor {
                u: nonzeros(&vector::entrywise_product(&u, &units)),
                v: nonzeros(&vector::entrywise_product(&subspace.coordinates(&v), &per_unit)),
                pacer: update.pacer,
                is_white_noise: update.is_white_noise,
            }
        };
        let mut edges: Vec<Vec<Edge>> = (0..=states.len()).map(|_| Vec::new()).collect();
        let mut leaving = vec![0.0; edges.len()];
        for (from, &state) in states.iter().enumerate() {
            for k in system.chain.leaving(state) {
                let mut factors = Vec::new();
                for update in &system.updates {
                    let terms = terms_of_rank_one(system, update, k.index, &|_| &[]);
                    factors.extend(terms.into_iter().map(|term| in_coordinates(update, term)));
                }
                let to = states.binary_search(&k.to).unwrap_or(states.len());
                edges[to].push(Edge { from, probability: k.probability, factors });
                leaving[from] += if to == from { 0.0 } else { k.probability };
            }
        }
        let in_units = |copy: Copying| {
            let matrix = dense::scaled_rows(&per_unit, &copy_matrix(&copy, origin, subspace));
            (matrix * dense::diagonal(&units), copy.period)
        };
        let start = system.chain.start();
        Self {
            order: units.len(),
            entering: edges.into_iter().map(Entering::new).collect(),
            leaving,
            restart: states.iter().map(|&state| start[state]).collect(),
            copies: system.copies().map(in_units).collect(),
            work: Self::work(system, subspace.dimension()),
        }
    }

    pub(crate) fn order(&self) -> usize {
        self.order
    }

    /// The Q of a run that is at y = `point`, in each state with these chances.
    pub(crate) fn concentrated(
        &self,
        chances: impl Iterator<Item = f64>,
        point: &[f64],
    ) -> Vec<f64> {
        let point = [point, &[1.0]].concat();
        let square: Vec<f64> = point.iter().flat_map(|&x| vector::scaled(x, &point)).collect();
        chances.flat_map(|chance| vector::scaled(chance, &square)).collect()
    }

    /// Q′ = LQ for the step after `count` others, at these step sizes. Q is one symmetric matrix after another.
    pub(crate) fn apply(&self, q: &[f64], steps: &[f64], count: u64) -> Vec<f64> {
        let mut next = self.pass(q, Pass { carried: 1.0, outer: steps, steps });
        for (copy, _) in
            self.copies.iter().filter(|(_, period)| (count + 1).is_multiple_of(*period))
        {
            for moments in next.chunks_mut(self.order * self.order) {
                let before =
                    Matrix::from_fn(self.order, self.order, |i, j| moments[i * self.order + j]);
                moments
                    .copy_from_slice(&dense::to_rows(&(copy * before * copy.transpose())).concat());
            }
        }
        next
    }

    /// (L − L₀)Q/α for the steps α × `gains`, where L₀ is the operator of no step. It is formed
    /// term by term, so a small α loses no digits.
    pub(super) fn change(&self, q: &[f64], alpha: f64, gains: &[f64]) -> Vec<f64> {
        self.pass(q, Pass { carried: 0.0, outer: gains, steps: &vector::scaled(alpha, gains) })
    }

    /// (I − L₀)Q: what leaves each state less what enters it. What stays is in neither. Each state may have any
    /// number of entries.
    pub(crate) fn outflow(&self, q: &[f64]) -> Vec<f64> {
        self.for_each_state(q.len() / self.restart.len(), |state, net| {
            let own = q.chunks(net.len()).nth(state).map(|own| (self.leaving[state], own));
            self.entering[state].outflow(state, own, q, net);
        })
    }

    /// The slope of the mean field in y, under these gains and this law of the states.
    pub(crate) fn mean_slope(&self, law: &[f64], gains: &[f64]) -> Matrix {
        let mut slope = Matrix::zeros(self.order, self.order);
        for edge in self.entering.iter().flat_map(Entering::edges) {
            for Factor { u, v, pacer, .. } in
                edge.factors.iter().filter(|factor| !factor.is_white_noise)
            {
                let weight = law[edge.from] * edge.probability * gains[*pacer];
                for (&(j, u), &(i, v)) in u.iter().flat_map(|u| v.iter().map(move |v| (u, v))) {
                    slope[(i, j)] += weight * v * u;
                }
            }
        }
        slope.get(..self.order - 1, ..self.order - 1).to_owned()
    }

    fn pass(&self, q: &[f64], pass: Pass<'_>) -> Vec<f64> {
        self.for_each_state(self.order * self.order, |state, sum| {
            self.entering[state].gather(self.order, q, pass, sum)
        })
    }

    /// Has `write` fill in so many entries for each state and for the hub, whose entries then go to the start states.
    fn for_each_state(&self, size: usize, write: impl Fn(usize, &mut [f64]) + Sync) -> Vec<f64> {
        const WORTH_THREADS: f64 = 2e6;
        let mut all = vec![0.0; self.entering.len() * size];
        match self.work > WORTH_THREADS && size > 1 {
            true => all.par_chunks_mut(size).enumerate().for_each(|(state, own)| write(state, own)),
            false => all.chunks_mut(size).enumerate().for_each(|(state, own)| write(state, own)),
        }
        let hub = all.split_off(all.len() - size);
        if self.entering[self.restart.len()].edges().next().is_some() {
            for (sum, &chance) in
                all.chunks_mut(size).zip(&self.restart).filter(|(_, chance)| **chance > 0.0)
            {
                vector::add_scaled(sum, chance, &hub);
            }
        }
        all
    }

    /// The symmetric part of a unit vector among so many moments.
    pub(crate) fn symmetric_unit(&self, size: usize, index: usize) -> Vec<f64> {
        let (order, mut q) = (self.order, vec![0.0; size]);
        let (first, i, j) = (index - index % (order * order), index / order % order, index % order);
        q[index] += 0.5;
        q[first + j * order + i] += 0.5;
        q
    }

    /// Whether no moment has overflowed. The largest are on the diagonals.
    pub(crate) fn is_finite(&self, q: &[f64]) -> bool {
        let diagonals =
            q.chunks(self.order * self.order).flat_map(|own| own.iter().step_by(self.order + 1));
        diagonals.fold(true, |all, entry| all & entry.is_finite())
    }

    /// The sum over the states.
    pub(crate) fn total(&self, q: &[f64]) -> Vec<f64> {
        let mut total = vec![0.0; self.order * self.order];
        for matrix in q.chunks(total.len()) {
            vector::add_scaled(&mut total, 1.0, matrix);
        }
        total
    }

    /// The mean and the covariance of y.
    pub(crate) fn mean_and_covariance(&self, q: &[f64]) -> (Vec<f64>, Matrix) {
        let (order, total) = (self.order, self.total(q));
        let mean = total[order * (order - 1)..][..order - 1].to_vec();
        let mut covariance = Matrix::from_fn(order - 1, order - 1, |i, j| total[i * order + j]);
        dense::add_outer(&mut covariance, -1.0, &mean, &mean);
        (mean, covariance)
    }
}

/// The entries that are not zero.
pub(super) fn nonzeros(entries: &[f64]) -> Vec<(usize, f64)> {
    entries.iter().copied().enumerate().filter(|(_, entry)| *entry != 0.0).collect()
}

/// What a copy does to (y, 1), for x = `origin` + Vy.
fn copy_matrix(copy: &Copying, origin: &[f64], subspace: &Subspace) -> Matrix {
    let change = |x: &[f64]| {
        let mut change = vec![0.0; x.len()];
        for (own, source) in copy.target.clone().zip(copy.source..) {
            change[own] = x[source] - x[own];
        }
        [subspace.coordinates(&change), vec![0.0]].concat()
    };
    let along_basis = (0..subspace.dimension()).map(|j| change(subspace.basis().col_as_slice(j)));
    dense::shifted(
        &dense::from_columns(&along_basis.chain([change(origin)]).collect::<Vec<_>>()),
        1.0,
    )
}

/// An update at a transition and given each `trace`, as the u and the v of terms v(u·x) on (x, 1). Those that vanish
/// are left out.
pub(super) fn terms_of_rank_one<'a>(
    system: &LinearSystem<'_>,
    update: &Update<'_>,
    k: usize,
    trace: &dyn Fn(usize) -> &'a [f64],
) -> Vec<[Vec<f64>; 2]> {
    let add = |vector: &Vector, factor: f64, sum: &mut [f64]| match vector {
        Vector::Row(lookup) => lookup.table.add_row(lookup.row(k), factor, sum),
        Vector::Trace(index) => vector::add_scaled(sum, factor, trace(*index)),
    };
    let dimension = system.dimension();
    let mut u = vec![0.0; dimension + 1];
    for part in &update.parts {
        match &part.probe {
            Some((probe, offset)) => add(probe, part.coefficients[k], &mut u[*offset..]),
            None => u[dimension] += part.coefficients[k],
        }
    }
    match &update.direction {
        _ if vector::sup_norm(&u) == 0.0 => Vec::new(),
        Direction::Along(direction) => {
            let mut v = vec![0.0; dimension];
            add(direction, 1.0, &mut v[update.target.clone()]);
            vec![[u, v]]
        }
        Direction::Weights(source) => {
            let entry = |j| {
                [
                    vector::scaled(u[dimension], &vector::unit(dimension + 1, source + j)),
                    vector::unit(dimension, update.target.start + j),
                ]
            };
            (0..update.target.len()).map(entry).collect()
        }
    }
}

//! The moment equations of a system without traces.
//!
//! With a 1 appended to x, a transition acts as a matrix N(k) = I + α Σ vuᵀ of low rank above I,
//! and Q(s) = E[xxᵀ; S = s] obeys Q′(s′) = Σ p(k) N(k)Q(s)N(k)ᵀ. The operator is never formed.

use fearless_simd::{Level, dispatch};
use meanpath_linalg::{Matrix, Subspace, dense, vector};
use rayon::prelude::*;

use super::system::{Copying, Direction, LinearSystem, Update, Vector};

pub(crate) struct MomentOperator {
    /// The length of x with its 1.
    order: usize,
    /// For each state and then the hub, the transitions that enter it.
    entering: Vec<Vec<Edge>>,
    /// The start distribution, for what enters the hub.
    restart: Vec<f64>,
    /// Each copy as a matrix on (y, 1), with its period.
    copies: Vec<(Matrix, u64)>,
    work: f64,
}

struct Edge {
    from: usize,
    probability: f64,
    factors: Vec<Factor>,
}

/// The term v(u·x) of an increment.
#[derive(Clone)]
struct Factor {
    u: Vec<f64>,
    v: Vec<f64>,
    /// The weight whose step it takes.
    pacer: usize,
    is_white_noise: bool,
}

/// How one pass weighs its terms. The slices have a number for each weight.
#[derive(Clone, Copy)]
struct Pass<'a> {
    /// Of Q itself.
    carried: f64,
    /// Of each term's first factor, which is its step or else its gain.
    outer: &'a [f64],
    steps: &'a [f64],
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

    /// The operator on these sorted states, which nothing leaves, for x = `origin` + Vy in the coordinates y.
    pub(crate) fn new(
        system: &LinearSystem<'_>,
        states: &[usize],
        origin: &[f64],
        subspace: &Subspace,
    ) -> Self {
        let mut entering: Vec<Vec<Edge>> = (0..=states.len()).map(|_| Vec::new()).collect();
        let in_coordinates = |factor: Factor| {
            let constant = factor.u[origin.len()] + vector::dot(&factor.u, origin);
            let u = [subspace.coordinates(&factor.u[..origin.len()]), vec![constant]].concat();
            let v = [subspace.coordinates(&factor.v), vec![0.0]].concat();
            Factor { u, v, ..factor }
        };
        for (from, &state) in states.iter().enumerate() {
            for k in system.chain.leaving(state) {
                let terms =
                    system.updates.iter().flat_map(|update| factors(system, update, k.index));
                let factors = terms.map(in_coordinates).collect();
                let to = states.binary_search(&k.to).unwrap_or(states.len());
                entering[to].push(Edge { from, probability: k.probability, factors });
            }
        }
        let start = system.chain.start();
        let restart = states.iter().map(|&state| start[state]).collect();
        Self {
            order: subspace.dimension() + 1,
            entering,
            restart,
            copies: system
                .copies()
                .map(|copy| (copy_matrix(&copy, origin, subspace), copy.period))
                .collect(),
            work: Self::work(system, subspace.dimension()),
        }
    }

    /// The same operator, when each coordinate is counted in its unit.
    pub(super) fn in_units(mut self, units: &[f64]) -> Self {
        let units = [units, &[1.0]].concat();
        let per_unit: Vec<f64> = units.iter().map(|unit| unit.recip()).collect();
        for factor in self.entering.iter_mut().flatten().flat_map(|edge| &mut edge.factors) {
            factor.u = vector::entrywise_product(&factor.u, &units);
            factor.v = vector::entrywise_product(&factor.v, &per_unit);
        }
        for (copy, _) in &mut self.copies {
            *copy = dense::scaled_rows(&per_unit, copy) * dense::diagonal(&units);
        }
        self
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

    /// (I − L₀)Q: what leaves each state less what enters it. What stays is in neither.
    pub(super) fn outflow(&self, q: &[f64]) -> Vec<f64> {
        let size = self.order * self.order;
        let mut net = vec![0.0; q.len() + size];
        for (to, edges) in self.entering.iter().enumerate() {
            for edge in edges.iter().filter(|edge| edge.from != to) {
                let moments = &q[edge.from * size..][..size];
                vector::add_scaled(&mut net[edge.from * size..], edge.probability, moments);
                vector::add_scaled(&mut net[to * size..], -edge.probability, moments);
            }
        }
        self.share_out_hub(net)
    }

    fn pass(&self, q: &[f64], pass: Pass<'_>) -> Vec<f64> {
        const WORTH_THREADS: f64 = 1e6;
        let (size, level) = (self.order * self.order, Level::new());
        let mut next = vec![0.0; q.len() + size];
        let gather = |(sum, edges): (&mut [f64], &Vec<Edge>)| dispatch!(level, _ => self.gather(edges, q, pass, sum));
        match self.work > WORTH_THREADS {
            true => next.par_chunks_mut(size).zip(&self.entering).for_each(gather),
            false => next.chunks_mut(size).zip(&self.entering).for_each(gather),
        }
        self.share_out_hub(next)
    }

    /// Hands the last matrix, which is the hub's, to the start states.
    fn share_out_hub(&self, mut q: Vec<f64>) -> Vec<f64> {
        let size = self.order * self.order;
        let hub = q.split_off(q.len() - size);
        for (sum, &chance) in q.chunks_mut(size).zip(&self.restart) {
            if chance > 0.0 {
                vector::add_scaled(sum, chance, &hub);
            }
        }
        q
    }

    /// Σ p NQNᵀ over the edges. With w = αQu + ½Σ αα′(uᵀQu′)v′, each is T + Tᵀ for T = p(Q/2 + Σ vwᵀ).
    #[inline(always)]
    fn gather(&self, edges: &[Edge], q: &[f64], pass: Pass<'_>, sum: &mut [f64]) {
        let order = self.order;
        let step = |factor: &Factor| pass.steps[factor.pacer];
        let moments = |edge: &Edge| &q[edge.from * order * order..][..order * order];
        let mut image = vec![0.0; order];
        let mut terms = Vec::new();
        for edge @ Edge { probability, factors, .. } in edges {
            for (index, factor) in factors.iter().enumerate() {
                combine(
                    &mut image,
                    factor.u.iter().copied().zip(moments(edge).chunks_exact(order)),
                );
                let weight = probability * pass.outer[factor.pacer];
                // White noise has no mean, and is correlated with nothing but itself.
                let mut w = vector::scaled(weight * f64::from(!factor.is_white_noise), &image);
                for (other_index, other) in factors.iter().enumerate() {
                    if other_index == index || !(factor.is_white_noise || other.is_white_noise) {
                        let cross = weight * step(other) / 2.0 * vector::dot(&other.u, &image);
                        vector::add_scaled(&mut w, cross, &other.v);
                    }
                }
                terms.push((&factor.v, w));
            }
        }
        combine(
            sum,
            edges.iter().map(|edge| (pass.carried * edge.probability / 2.0, moments(edge))),
        );
        for (i, row) in sum.chunks_exact_mut(order).enumerate() {
            image.copy_from_slice(row);
            let products = terms.iter().map(|(v, w)| (v[i], &w[..])).filter(|(v, _)| *v != 0.0);
            combine(row, products.chain([(1.0, &image[..])]));
        }
        for (i, j) in (0..order).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let both = sum[i * order + j] + sum[j * order + i];
            (sum[i * order + j], sum[j * order + i]) = (both, both);
        }
    }

    /// The mean and the covariance of y.
    pub(crate) fn mean_and_covariance(&self, q: &[f64]) -> (Vec<f64>, Matrix) {
        let order = self.order;
        let mut total = vec![0.0; order * order];
        for matrix in q.chunks(order * order) {
            vector::add_scaled(&mut total, 1.0, matrix);
        }
        let mean = total[order * (order - 1)..][..order - 1].to_vec();
        let mut covariance = Matrix::from_fn(order - 1, order - 1, |i, j| total[i * order + j]);
        dense::add_outer(&mut covariance, -1.0, &mean, &mean);
        (mean, covariance)
    }
}

/// `sum` = Σ coefficient × vector, a few entries at a time so that they stay in registers.
#[inline(always)]
fn combine<'a>(sum: &mut [f64], terms: impl Iterator<Item = (f64, &'a [f64])> + Clone) {
    #[inline(always)]
    fn by<'a, const WIDTH: usize>(
        sum: &mut [f64],
        terms: impl Iterator<Item = (f64, &'a [f64])> + Clone,
    ) {
        let length = sum.len();
        // The last piece overlaps the one before it.
        for start in (0..length).step_by(WIDTH).map(|start| start.min(length - WIDTH)) {
            let mut piece = [0.0; WIDTH];
            for (coefficient, vector) in terms.clone() {
                vector::add_scaled(&mut piece, coefficient, &vector[start..start + WIDTH]);
            }
            sum[start..start + WIDTH].copy_from_slice(&piece);
        }
    }
    match sum.len() {
        ..4 => by::<1>(sum, terms),
        4..12 => by::<4>(sum, terms),
        12..96 => by::<12>(sum, terms),
        _ => by::<32>(sum, terms),
    }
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

/// An update at a transition, as terms of rank one on (x, 1). Those that vanish are left out.
fn factors(system: &LinearSystem<'_>, update: &Update<'_>, k: usize) -> Vec<Factor> {
    let dimension = system.dimension();
    let mut u = vec![0.0; dimension + 1];
    for part in &update.parts {
        match &part.probe {
            Some((Vector::Row(lookup), offset)) => {
                lookup.table.add_row(lookup.row(k), part.coefficients[k], &mut u[*offset..])
            }
            _ => u[dimension] += part.coefficients[k],
        }
    }
    let factor = |u, v| Factor { u, v, pacer: update.pacer, is_white_noise: update.is_white_noise };
    match &update.direction {
        _ if vector::sup_norm(&u) == 0.0 => Vec::new(),
        Direction::Along(Vector::Row(lookup)) => {
            let mut v = vec![0.0; dimension];
            lookup.table.add_row(lookup.row(k), 1.0, &mut v[update.target.clone()]);
            vec![factor(u, v)]
        }
        Direction::Weights(source) => {
            let entry = |j| {
                factor(
                    vector::scaled(u[dimension], &vector::unit(dimension + 1, source + j)),
                    vector::unit(dimension, update.target.start + j),
                )
            };
            (0..update.target.len()).map(entry).collect()
        }
        Direction::Along(Vector::Trace(_)) => Vec::new(),
    }
}

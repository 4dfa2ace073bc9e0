//! h(x) = Σ d(s)p(k) H(x, k, z̄(s)/d(s)): the increment at the conditional mean of the traces.

use meanpath_linalg::{Matrix, Sparse, vector};
use meanpath_markov::{Features, TraceChain, Transition};
use meanpath_ode::AffineField;

use super::system::{Copying, Direction, LinearSystem, Vector};
use crate::Error;

/// Ax + b, with the sizes of the terms that make it up. Those set the scale of its rounding.
pub(crate) struct MeanField {
    pub(crate) field: AffineField,
    /// The absolute terms of Aᵢⱼ add up to at most `row_sizes[i]` × `column_sizes[j]`, by Cauchy and Schwarz.
    pub(super) row_sizes: Vec<f64>,
    pub(super) column_sizes: Vec<f64>,
    /// The absolute terms of b, added up.
    pub(super) offset_sizes: Vec<f64>,
}

impl MeanField {
    /// The field at these means z̄ of the components of the traces.
    pub(crate) fn at(
        system: &LinearSystem<'_>,
        noise: &TraceChain,
        means: &[Vec<f64>],
    ) -> Result<Self, Error> {
        let traces = conditional_means(noise, means);
        let dimension = system.dimension();
        let mut matrix = Matrix::zeros(dimension, dimension);
        let [mut offset, mut offset_sizes, mut row_squares, mut column_squares] =
            std::array::from_fn(|_| vec![0.0; dimension]);
        for update in system.drift() {
            for part in &update.parts {
                // Each transition with its weight d(s)p(k)c(k).
                let terms = || {
                    let weighted = noise
                        .class()
                        .flows()
                        .map(|(k, flow)| (k, flow * part.coefficients[k.index]));
                    weighted.filter(|&(_, weight)| weight != 0.0)
                };
                let sizes = || terms().map(|(k, weight)| (k, weight.abs()));
                let target = update.target.start;
                match (&update.direction, &part.probe) {
                    (Direction::Weights(source), _) => {
                        let mean: f64 = terms().map(|(_, weight)| weight).sum();
                        let size: f64 = sizes().map(|(_, size)| size).sum();
                        for j in 0..update.target.len() {
                            matrix[(target + j, source + j)] += mean;
                            row_squares[target + j] += size;
                            column_squares[source + j] += size;
                        }
                    }
                    (Direction::Along(direction), None) => {
                        let direction = Rows::of(direction, &traces);
                        direction.accumulate(terms(), |v| v, &mut offset[target..]);
                        direction.accumulate(sizes(), f64::abs, &mut offset_sizes[target..]);
                    }
                    (Direction::Along(direction), Some((probe, source))) => {
                        let direction = Rows::of(direction, &traces);
                        let probe = Rows::of(probe, &traces);
                        let products =
                            terms().map(|(k, weight)| (direction.row(k), probe.row(k), weight));
                        let mut block = matrix.submatrix_mut(
                            target,
                            *source,
                            direction.table.count(),
                            probe.table.count(),
                        );
                        block += sum_of_outer_products(direction.table, probe.table, products);
                        direction.accumulate(sizes(), |v| v * v, &mut row_squares[target..]);
                        probe.accumulate(sizes(), |u| u * u, &mut column_squares[*source..]);
                    }
                }
            }
        }
        // On average a copy moves toward its source, by the step 1/period.
        for Copying { target, source, .. } in system.copies() {
            for (own, source) in target.zip(source..) {
                matrix[(own, source)] += 1.0;
                matrix[(own, own)] -= 1.0;
                row_squares[own] += 2.0;
                column_squares[own] += 1.0;
                column_squares[source] += 1.0;
            }
        }
        let roots = |squares: Vec<f64>| squares.into_iter().map(f64::sqrt).collect();
        Ok(Self {
            field: AffineField::new(matrix, offset)?,
            row_sizes: roots(row_squares),
            column_sizes: roots(column_squares),
            offset_sizes,
        })
    }
}

/// E[z | S = s] of each trace, with a row for each state.
fn conditional_means(noise: &TraceChain, mean: &[Vec<f64>]) -> Vec<Features> {
    let law = noise.class().law();
    let table = |trace: usize| {
        let columns = &mean[noise.components_of(trace)];
        let row = |state: usize| {
            let scale = if law[state] > f64::MIN_POSITIVE { law[state].recip() } else { 0.0 };
            columns.iter().map(move |column| scale * column[state]).enumerate()
        };
        Sparse::from_rows(columns.len(), (0..law.len()).map(row)).into()
    };
    (0..noise.traces().len()).map(table).collect()
}

/// A vector of the increment, as a row of a table.
struct Rows<'a> {
    table: &'a Features,
    /// The row at each transition; none if it is that of the state.
    rows: Option<&'a [u32]>,
}

impl<'a> Rows<'a> {
    fn of(vector: &'a Vector, traces: &'a [Features]) -> Self {
        match vector {
            Vector::Row(lookup) => Self { table: &lookup.table, rows: Some(&lookup.rows) },
            Vector::Trace(trace) => Self { table: &traces[*trace], rows: None },
        }
    }

    fn row(&self, k: Transition) -> usize {
        self.rows.map_or(k.from, |rows| rows[k.index] as usize)
    }

    /// `sum` += Σ weight × f(the vector at k), entry by entry.
    fn accumulate(
        &self,
        terms: impl Iterator<Item = (Transition, f64)>,
        f: fn(f64) -> f64,
        sum: &mut [f64],
    ) {
        let mut totals = vec![0.0; self.table.rows()];
        for (k, weight) in terms {
            totals[self.row(k)] += weight;
        }
        for (row, total) in totals.into_iter().enumerate().filter(|&(_, total)| total != 0.0) {
            for (j, entry) in self.table.row(row) {
                sum[j] += total * f(entry);
            }
        }
    }
}

/// Σ w·vᵢuⱼᵀ over the terms (i, j, w).
///
/// Consecutive terms mostly share a row, since they leave the same state. Their other rows are
/// summed first, so that a term costs one row and not an outer product.
fn sum_of_outer_products(
    v: &Features,
    u: &Features,
    terms: impl Iterator<Item = (usize, usize, f64)>,
) -> Matrix {
    let mut sum = Matrix::zeros(v.count(), u.count());
    let mut transposed = Matrix::zeros(u.count(), v.count());
    let mut pending = vec![0.0; v.count().max(u.count())];
    let mut terms = terms.peekable();
    while let Some((i, j, mut weight)) = terms.next() {
        while let Some((_, _, more)) = terms.next_if(|term| (term.0, term.1) == (i, j)) {
            weight += more;
        }
        pending.fill(0.0);
        if terms.peek().is_some_and(|term| term.1 == j) {
            v.add_row(i, weight, &mut pending);
            while let Some((other, _, weight)) = terms.next_if(|term| term.1 == j) {
                v.add_row(other, weight, &mut pending);
            }
            for (column, entry) in u.row(j) {
                vector::add_scaled(sum.col_as_slice_mut(column), entry, &pending);
            }
        } else {
            u.add_row(j, weight, &mut pending);
            while let Some((_, other, weight)) = terms.next_if(|term| term.0 == i) {
                u.add_row(other, weight, &mut pending);
            }
            for (column, entry) in v.row(i) {
                vector::add_scaled(transposed.col_as_slice_mut(column), entry, &pending);
            }
        }
    }
    sum + transposed.transpose()
}

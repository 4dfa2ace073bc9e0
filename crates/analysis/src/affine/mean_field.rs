//! h(x) = Σ d(s)p(k) H(x, k, z̄(s)/d(s)): the increment at the conditional mean of the traces.

use meanpath_linalg::{Matrix, Sparse, vector};
use meanpath_markov::{Features, TraceChain, Transition};
use meanpath_ode::AffineField;

use super::system::{Direction, LinearSystem, Vector};
use crate::Error;

pub(crate) struct MeanField {
    pub(crate) field: AffineField,
    /// Σ d p |c||u||v| over the terms of A. It is the scale of A's rounding errors and, without
    /// traces, a bound on the mean Lipschitz constant of H.
    pub(crate) magnitude: f64,
}

impl MeanField {
    /// The field at these means z̄ of the components of the traces.
    pub(crate) fn at(
        system: &LinearSystem<'_>,
        noise: &TraceChain,
        means: &[Vec<f64>],
    ) -> Result<Self, Error> {
        let traces = conditional_means(noise, means);
        let flows = || noise.class().flows();
        let (mut matrix, mut offset) =
            (Matrix::zeros(system.dimension(), system.dimension()), vec![0.0; system.dimension()]);
        let mut magnitude = 0.0;
        for update in system.drift() {
            for part in &update.parts {
                let weighted = || {
                    flows()
                        .map(|(k, flow)| (k, flow * part.coefficients[k.index]))
                        .filter(|term| term.1 != 0.0)
                };
                match (&update.direction, &part.probe) {
                    (Direction::Weights(source), _) => {
                        let mean: f64 = weighted().map(|(_, weight)| weight).sum();
                        (0..system.main)
                            .for_each(|j| matrix[(update.target + j, source + j)] += mean);
                        magnitude += weighted().map(|(_, weight)| weight.abs()).sum::<f64>();
                    }
                    (Direction::Along(direction), None) => {
                        let direction = Rows::of(direction, &traces);
                        let mut totals = vec![0.0; direction.table.rows()];
                        weighted().for_each(|(k, weight)| totals[direction.row(k)] += weight);
                        vector::add_scaled(
                            &mut offset[update.target..],
                            1.0,
                            &direction.table.matrix().apply_transpose(&totals),
                        );
                    }
                    (Direction::Along(direction), Some((probe, source))) => {
                        let (direction, probe) =
                            (Rows::of(direction, &traces), Rows::of(probe, &traces));
                        let terms =
                            weighted().map(|(k, weight)| (direction.row(k), probe.row(k), weight));
                        let (block, size) =
                            sum_of_outer_products(direction.table, probe.table, terms);
                        let mut target =
                            matrix.submatrix_mut(update.target, *source, system.main, system.main);
                        target += block;
                        magnitude += size;
                    }
                }
            }
        }
        Ok(Self { field: AffineField::new(matrix, offset)?, magnitude })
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
}

/// Σ w·vᵢuⱼᵀ over the terms (i, j, w), and Σ |w||vᵢ||uⱼ|.
///
/// Consecutive terms mostly share a row, since they leave the same state. Their other rows are
/// summed first, so that a term costs one row and not an outer product.
fn sum_of_outer_products(
    v: &Features,
    u: &Features,
    terms: impl Iterator<Item = (usize, usize, f64)>,
) -> (Matrix, f64) {
    let norms = |table: &Features| {
        (0..table.rows())
            .map(|row| vector::norm(table.matrix().row_slices(row).1))
            .collect::<Vec<_>>()
    };
    let (v_norms, u_norms) = (norms(v), norms(u));
    let (mut sum, mut transposed) =
        (Matrix::zeros(v.count(), u.count()), Matrix::zeros(u.count(), v.count()));
    let (mut size, mut pending, mut terms) = (0.0, vec![0.0; v.count()], terms.peekable());
    while let Some((i, j, mut weight)) = terms.next() {
        size += weight.abs() * v_norms[i] * u_norms[j];
        while let Some((_, _, more)) = terms.next_if(|term| (term.0, term.1) == (i, j)) {
            size += more.abs() * v_norms[i] * u_norms[j];
            weight += more;
        }
        let shares_u = terms.peek().is_some_and(|term| term.1 == j);
        let (shared, summed, product) =
            if shares_u { ((u, j), (v, i), &mut sum) } else { ((v, i), (u, j), &mut transposed) };
        pending.fill(0.0);
        summed.0.add_row(summed.1, weight, &mut pending);
        while let Some((i, j, weight)) =
            terms.next_if(|term| if shares_u { term.1 == j } else { term.0 == i })
        {
            size += weight.abs() * v_norms[i] * u_norms[j];
            summed.0.add_row(if shares_u { i } else { j }, weight, &mut pending);
        }
        shared.0.row(shared.1).for_each(|(column, x)| {
            vector::add_scaled(product.col_as_slice_mut(column), x, &pending)
        });
    }
    (sum + transposed.transpose(), size)
}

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

/// The same over some of the transitions, in a form that adds up.
pub(super) struct Sums {
    matrix: Matrix,
    offset: Vec<f64>,
    offset_sizes: Vec<f64>,
    row_squares: Vec<f64>,
    column_squares: Vec<f64>,
}

impl MeanField {
    /// The field at these means z̄ of the components of the traces.
    pub(crate) fn at(
        system: &LinearSystem<'_>,
        noise: &TraceChain,
        means: &[Vec<f64>],
    ) -> Result<Self, Error> {
        let mut sums = Sums::new(system.dimension());
        sums.add(system, || noise.class().flows(), &conditional_means(noise, means));
        sums.into_field(system)
    }
}

impl Sums {
    pub(super) fn new(dimension: usize) -> Self {
        let [offset, offset_sizes, row_squares, column_squares] =
            std::array::from_fn(|_| vec![0.0; dimension]);
        let matrix = Matrix::zeros(dimension, dimension);
        Self { matrix, offset, offset_sizes, row_squares, column_squares }
    }

    /// Adds the increments of these transitions, each times its weight. Each trace is at its row for the state left.
    pub(super) fn add<Flows: Iterator<Item = (Transition, f64)>>(
        &mut self,
        system: &LinearSystem<'_>,
        flows: impl Fn() -> Flows,
        traces: &[Features],
    ) {
        let Self { matrix, offset, offset_sizes, row_squares, column_squares } = self;
        for update in system.drift() {
            for part in &update.parts {
                // Each transition with its weight d(s)p(k)c(k).
                let terms = || {
                    let weighted = flows().map(|(k, flow)| (k, flow * part.coefficients[k.index]));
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
                        let direction = Rows::of(direction, traces);
                        direction.accumulate(terms(), |v| v, &mut offset[target..]);
                        direction.accumulate(sizes(), f64::abs, &mut offset_sizes[target..]);
                    }
                    (Direction::Along(direction), Some((probe, source))) => {
                        let (direction, probe) =
                            (Rows::of(direction, traces), Rows::of(probe, traces));
                        let products =
                            terms().map(|(k, weight)| (direction.row(k), probe.row(k), weight));
                        let sum = direction.table.sum_of_outer_products(probe.table, products);
                        let mut block =
                            matrix.submatrix_mut(target, *source, sum.nrows(), sum.ncols());
                        block += sum;
                        direction.accumulate(sizes(), |v| v * v, &mut row_squares[target..]);
                        probe.accumulate(sizes(), |u| u * u, &mut column_squares[*source..]);
                    }
                }
            }
        }
    }

    pub(super) fn add_scaled(&mut self, factor: f64, other: &Self) {
        for column in 0..self.offset.len() {
            vector::add_scaled(
                self.matrix.col_as_slice_mut(column),
                factor,
                other.matrix.col_as_slice(column),
            );
        }
        vector::add_scaled(&mut self.offset, factor, &other.offset);
        vector::add_scaled(&mut self.offset_sizes, factor, &other.offset_sizes);
        vector::add_scaled(&mut self.row_squares, factor, &other.row_squares);
        vector::add_scaled(&mut self.column_squares, factor, &other.column_squares);
    }

    /// The field, once the weights of the transitions add up to 1.
    pub(super) fn into_field(mut self, system: &LinearSystem<'_>) -> Result<MeanField, Error> {
        // On average a copy moves toward its source, by the step 1/period.
        for Copying { target, source, .. } in system.copies() {
            for (own, source) in target.zip(source..) {
                self.matrix[(own, source)] += 1.0;
                self.matrix[(own, own)] -= 1.0;
                self.row_squares[own] += 2.0;
                self.column_squares[own] += 1.0;
                self.column_squares[source] += 1.0;
            }
        }
        let roots = |squares: Vec<f64>| squares.into_iter().map(f64::sqrt).collect();
        Ok(MeanField {
            field: AffineField::new(self.matrix, self.offset)?,
            row_sizes: roots(self.row_squares),
            column_sizes: roots(self.column_squares),
            offset_sizes: self.offset_sizes,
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
    table: &'a Sparse,
    /// The row at each transition; none if it is that of the state.
    rows: Option<&'a [u32]>,
}

impl<'a> Rows<'a> {
    fn of(vector: &'a Vector, traces: &'a [Features]) -> Self {
        match vector {
            Vector::Row(lookup) => Self { table: lookup.table.matrix(), rows: Some(&lookup.rows) },
            Vector::Trace(trace) => Self { table: traces[*trace].matrix(), rows: None },
        }
    }

    fn row(&self, k: Transition) -> usize {
        self.rows.map_or(k.from, |rows| rows[k.index] as usize)
    }

    /// `sum` += Σ weight × f(the vector at k), entry by entry.
    fn accumulate(
        &self,
        terms: impl Iterator<Item = (Transition, f64)>,
        f: impl Fn(f64) -> f64,
        sum: &mut [f64],
    ) {
        let mut terms = terms.map(|(k, weight)| (self.row(k), weight)).peekable();
        while let Some((row, mut total)) = terms.next() {
            while let Some((_, more)) = terms.next_if(|term| term.0 == row) {
                total += more;
            }
            for (j, entry) in self.table.row(row) {
                sum[j] += total * f(entry);
            }
        }
    }
}

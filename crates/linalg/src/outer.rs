use faer::linalg::matmul::matmul;
use faer::{Accum, MatRef, Par};

use crate::{Matrix, Sparse, vector};

/// So many products are gathered before they are added as one product of matrices.
const PANEL: usize = 256;
/// A row with fewer entries than this is added by itself.
const LONG_ROW: usize = 32;

/// A sum of outer products xuᵀ, where each u is a row of one matrix.
struct OuterSum<'a> {
    rows: &'a Sparse,
    sum: Matrix,
    /// The x and the u that are still to be added, one after the other.
    lefts: Vec<f64>,
    rights: Vec<f64>,
}

impl<'a> OuterSum<'a> {
    /// An empty sum, for x of this length.
    fn new(length: usize, rows: &'a Sparse) -> Self {
        let sum = Matrix::zeros(length, rows.width());
        Self { rows, sum, lefts: Vec::new(), rights: Vec::new() }
    }

    /// Adds x times a row.
    fn add(&mut self, x: &[f64], row: usize) {
        let width = self.rows.width();
        if !self.rows.is_long(row) {
            for (column, entry) in self.rows.row(row) {
                vector::add_scaled(self.sum.col_as_slice_mut(column), entry, x);
            }
            return;
        }
        self.lefts.extend(&x[..self.sum.nrows()]);
        let first = self.rights.len();
        self.rights.resize(first + width, 0.0);
        self.rows.add_row(row, 1.0, &mut self.rights[first..]);
        if self.rights.len() == PANEL * width {
            self.add_panel();
        }
    }

    /// The sum.
    fn total(mut self) -> Matrix {
        if !self.rights.is_empty() {
            self.add_panel();
        }
        self.sum
    }

    fn add_panel(&mut self) {
        let (length, width) = self.sum.shape();
        let count = self.rights.len() / width;
        let lefts = MatRef::from_column_major_slice(&self.lefts, length, count);
        let rights = MatRef::from_row_major_slice(&self.rights, count, width);
        matmul(&mut self.sum, Accum::Add, lefts, rights, 1.0, Par::Seq);
        self.lefts.clear();
        self.rights.clear();
    }
}

impl Sparse {
    /// Σ w·vᵢuⱼᵀ over the terms (i, j, w), where v are its rows and u those of the `other`.
    ///
    /// Consecutive terms often share a row. Their other rows are summed first, so that a term costs one row and not an
    /// outer product.
    pub fn sum_of_outer_products(
        &self,
        other: &Self,
        terms: impl Iterator<Item = (usize, usize, f64)>,
    ) -> Matrix {
        let mut sum = OuterSum::new(self.width(), other);
        let mut transposed = OuterSum::new(other.width(), self);
        let mut pending = vec![0.0; self.width().max(other.width())];
        let mut terms = terms.peekable();
        while let Some((i, j, mut weight)) = terms.next() {
            while let Some((_, _, more)) = terms.next_if(|term| (term.0, term.1) == (i, j)) {
                weight += more;
            }
            pending.fill(0.0);
            if terms.peek().is_some_and(|term| term.1 == j) {
                self.add_row(i, weight, &mut pending);
                while let Some((next, _, weight)) = terms.next_if(|term| term.1 == j) {
                    self.add_row(next, weight, &mut pending);
                }
                sum.add(&pending, j);
            } else {
                other.add_row(j, weight, &mut pending);
                while let Some((_, next, weight)) = terms.next_if(|term| term.0 == i) {
                    other.add_row(next, weight, &mut pending);
                }
                transposed.add(&pending, i);
            }
        }
        sum.total() + transposed.total().transpose()
    }

    /// MᵀDM, for a weight on each row.
    pub fn gram(&self, weights: &[f64]) -> Matrix {
        let weighted = || weights.iter().copied().zip(0..self.height()).filter(|own| own.0 != 0.0);
        let long = weighted().filter(|&(_, row)| self.is_long(row));
        let mut gram =
            self.sum_of_outer_products(self, long.map(|(weight, row)| (row, row, weight)));
        for (weight, row) in weighted().filter(|&(_, row)| !self.is_long(row)) {
            for (column, entry) in self.row(row) {
                self.add_row(row, weight * entry, gram.col_as_slice_mut(column));
            }
        }
        gram
    }

    /// Whether a row has many entries, which fill a good part of it.
    fn is_long(&self, row: usize) -> bool {
        self.row(row).len() >= LONG_ROW.max(self.width() / 8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_rows_and_short_ones_add_up_to_the_product_of_the_matrices() {
        let entry = |i: usize, j: usize| {
            if !i.is_multiple_of(3) || j < 2 { ((i * j + i) as f64).sin() } else { 0.0 }
        };
        let (height, width) = (2 * PANEL, LONG_ROW + 3);
        let whole = Matrix::from_fn(height, width, entry);
        let sparse = Sparse::from_rows(
            width,
            (0..height).map(|i| (0..width).map(move |j| (j, entry(i, j)))),
        );
        let full = Sparse::full(width, crate::dense::to_rows(&whole).concat());
        let expected = whole.transpose() * &whole * 0.5;
        let terms = (0..height).map(|row| (row, row, 0.5));
        for found in [sparse.gram(&vec![0.5; height]), full.sum_of_outer_products(&sparse, terms)] {
            assert!((found - &expected).norm_max() < 1e-11);
        }
    }
}

use crate::{Matrix, vector};

/// A sparse matrix, stored by rows with rising columns.
#[derive(Clone, Debug, PartialEq)]
pub struct Sparse {
    width: usize,
    row_starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Sparse {
    /// The matrix with these rows of (column, value). Repeated columns add up, zeros are dropped,
    /// and the matrix widens if a column is beyond `width`.
    pub fn from_rows<Row: IntoIterator<Item = (usize, f64)>>(
        width: usize,
        rows: impl IntoIterator<Item = Row>,
    ) -> Self {
        let mut matrix = Self { width, row_starts: vec![0], columns: vec![], values: vec![] };
        let mut entries = Vec::new();
        for row in rows {
            entries.clear();
            entries.extend(row.into_iter().filter(|&(_, value)| value != 0.0));
            entries.sort_by_key(|&(column, _)| column);
            for repeats in entries.chunk_by(|x, y| x.0 == y.0) {
                matrix.width = matrix.width.max(repeats[0].0 + 1);
                matrix.columns.push(repeats[0].0 as u32);
                matrix.values.push(repeats.iter().map(|&(_, value)| value).sum());
            }
            matrix.row_starts.push(matrix.columns.len());
        }
        matrix
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.row_starts.len() - 1
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of stored entries.
    pub fn entries(&self) -> usize {
        self.values.len()
    }

    /// The columns and the values of row `i`.
    #[inline]
    pub fn row_slices(&self, i: usize) -> (&[u32], &[f64]) {
        let range = self.row_starts[i]..self.row_starts[i + 1];
        (&self.columns[range.clone()], &self.values[range])
    }

    /// The (column, value) entries of row `i`.
    #[inline]
    pub fn row(&self, i: usize) -> impl ExactSizeIterator<Item = (usize, f64)> + Clone + '_ {
        let (columns, values) = self.row_slices(i);
        columns.iter().zip(values).map(|(&column, &value)| (column as usize, value))
    }

    /// The entry in row `i` and column `j`.
    pub fn entry(&self, i: usize, j: usize) -> f64 {
        let (columns, values) = self.row_slices(i);
        columns.binary_search(&(j as u32)).map_or(0.0, |at| values[at])
    }

    /// The product of row `i` with an x that has an entry for each column.
    #[inline]
    pub fn dot_row(&self, i: usize, x: &[f64]) -> f64 {
        let (columns, values) = self.row_slices(i);
        if columns.len() == self.width {
            return vector::dot(values, &x[..self.width]);
        }
        columns.iter().zip(values).fold(0.0, |sum, (&j, m)| sum + m * x[j as usize])
    }

    /// `sum` += `factor` × row `i`.
    #[inline]
    pub fn add_row(&self, i: usize, factor: f64, sum: &mut [f64]) {
        let (columns, values) = self.row_slices(i);
        if columns.len() == self.width {
            return vector::add_scaled(&mut sum[..self.width], factor, values);
        }
        columns.iter().zip(values).for_each(|(&j, m)| sum[j as usize] += factor * m);
    }

    /// The product Mx, for an x with an entry for each column.
    pub fn apply(&self, x: &[f64]) -> Vec<f64> {
        if self.entries() == self.height() * self.width {
            return (0..self.height()).map(|i| self.dot_row(i, x)).collect();
        }
        // Short rows are the usual ones, and looking each up would cost as much as its sum.
        let (mut product, mut next) = (vec![0.0; self.height()], 0);
        let values = &self.values[..self.columns.len()];
        for (sum, &end) in product.iter_mut().zip(&self.row_starts[1..]) {
            let (mut own, end) = (0.0, end.min(values.len()));
            while next < end {
                own += values[next] * x[self.columns[next] as usize];
                next += 1;
            }
            *sum = own;
        }
        product
    }

    /// The product Mᵀx.
    pub fn apply_transpose(&self, x: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; self.width];
        for (i, &x) in x.iter().enumerate().take(self.height()) {
            self.add_row(i, x, &mut product);
        }
        product
    }

    /// Mᵀ.
    pub fn transpose(&self) -> Self {
        let mut row_starts = vec![0; self.width + 1];
        self.columns.iter().for_each(|&j| row_starts[j as usize + 1] += 1);
        (0..self.width).for_each(|j| row_starts[j + 1] += row_starts[j]);
        let mut free = row_starts.clone();
        let (mut columns, mut values) = (vec![0; self.entries()], vec![0.0; self.entries()]);
        for i in 0..self.height() {
            for (j, value) in self.row(i) {
                (columns[free[j]], values[free[j]]) = (i as u32, value);
                free[j] += 1;
            }
        }
        Self { width: self.height(), row_starts, columns, values }
    }

    /// The square block on these rows and columns, numbered in the given order.
    pub fn principal(&self, indices: &[usize]) -> Self {
        let mut position = vec![None; self.width];
        indices.iter().enumerate().for_each(|(new, &old)| position[old] = Some(new));
        let row = |&i: &usize| self.row(i).filter_map(|(j, value)| Some((position[j]?, value)));
        Self::from_rows(indices.len(), indices.iter().map(row))
    }

    /// The same matrix with its zeros written out.
    pub fn to_dense(&self) -> Matrix {
        let mut dense = Matrix::zeros(self.height(), self.width);
        for i in 0..self.height() {
            self.row(i).for_each(|(j, value)| dense[(i, j)] = value);
        }
        dense
    }
}

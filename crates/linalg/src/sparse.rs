use crate::{Matrix, vector};

/// A sparse matrix, stored by rows with rising columns.
#[derive(Clone, Debug, PartialEq)]
pub struct Sparse {
    width: usize,
    row_starts: Vec<usize>,
    /// Those of each row or, if every row is written out in full, of one.
    columns: Vec<u32>,
    values: Vec<f64>,
    /// The number of entries in each row, if that is the same.
    common_length: Option<usize>,
    is_full: bool,
}

impl Sparse {
    /// The matrix with these rows of (column, value). Repeated columns add up, zeros are dropped,
    /// and the matrix widens if a column is beyond `width`.
    pub fn from_rows<Row: IntoIterator<Item = (usize, f64)>>(
        width: usize,
        rows: impl IntoIterator<Item = Row>,
    ) -> Self {
        let mut matrix = Self {
            width,
            row_starts: vec![0],
            columns: vec![],
            values: vec![],
            common_length: None,
            is_full: false,
        };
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
        Self { common_length: common_length(&matrix.row_starts), ..matrix }
    }

    /// The matrix with these entries, row after row. Its zeros stay among them, and it stores no columns.
    pub fn full(width: usize, values: Vec<f64>) -> Self {
        let row_starts = Vec::from_iter((0..=values.len()).step_by(width.max(1)));
        let columns = Vec::from_iter(0..width as u32);
        Self { width, row_starts, columns, values, common_length: None, is_full: true }
    }

    /// Adds a row, given an entry for each column.
    pub fn push(&mut self, row: &[f64]) {
        if self.is_full {
            self.values.extend(&row[..self.width]);
        } else {
            for (column, &value) in (0..self.width as u32).zip(row).filter(|entry| *entry.1 != 0.0)
            {
                self.columns.push(column);
                self.values.push(value);
            }
        }
        self.row_starts.push(self.values.len());
        self.common_length = None;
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
        let columns = if self.is_full { 0..self.width } else { range.clone() };
        (&self.columns[columns], &self.values[range])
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
        sum_of_products(columns, values, x)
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
        // Short rows of one length are usual, and looking each up would cost more than its sum.
        match self.common_length {
            Some(1) => self.apply_to_rows_of::<1>(x),
            Some(2) => self.apply_to_rows_of::<2>(x),
            Some(3) => self.apply_to_rows_of::<3>(x),
            Some(4) => self.apply_to_rows_of::<4>(x),
            _ => (0..self.height()).map(|i| self.dot_row(i, x)).collect(),
        }
    }

    fn apply_to_rows_of<const LENGTH: usize>(&self, x: &[f64]) -> Vec<f64> {
        let rows =
            self.columns.as_chunks::<LENGTH>().0.iter().zip(self.values.as_chunks::<LENGTH>().0);
        rows.map(|(columns, values)| sum_of_products(columns, values, x)).collect()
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
        for (j, _) in (0..self.height()).flat_map(|i| self.row(i)) {
            row_starts[j + 1] += 1;
        }
        (0..self.width).for_each(|j| row_starts[j + 1] += row_starts[j]);
        let mut free = row_starts.clone();
        let (mut columns, mut values) = (vec![0; self.entries()], vec![0.0; self.entries()]);
        for i in 0..self.height() {
            for (j, value) in self.row(i) {
                (columns[free[j]], values[free[j]]) = (i as u32, value);
                free[j] += 1;
            }
        }
        Self {
            width: self.height(),
            common_length: common_length(&row_starts),
            is_full: false,
            row_starts,
            columns,
            values,
        }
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

#[inline(always)]
fn sum_of_products(columns: &[u32], values: &[f64], x: &[f64]) -> f64 {
    columns.iter().zip(values).fold(0.0, |sum, (&j, m)| sum + m * x[j as usize])
}

fn common_length(row_starts: &[usize]) -> Option<usize> {
    row_starts
        .get(1)
        .copied()
        .filter(|&first| row_starts.windows(2).all(|ends| ends[1] - ends[0] == first))
}

use crate::dense::{apply, apply_transpose};
use crate::vector::{distance, norm, sup_norm};
use crate::{Error, Matrix};

/// So many rows are factored at a time.
const AT_A_TIME: usize = 4096;

/// A linear subspace, with an orthonormal basis.
#[derive(Clone, Debug)]
pub struct Subspace {
    basis: Matrix,
}

impl Subspace {
    /// The span of these coordinate axes.
    pub fn of_axes(ambient: usize, axes: &[usize]) -> Self {
        Self { basis: Matrix::from_fn(ambient, axes.len(), |i, k| f64::from(i == axes[k])) }
    }

    /// The whole space.
    pub fn whole(ambient: usize) -> Self {
        Self { basis: Matrix::identity(ambient, ambient) }
    }

    /// The span of the rows. A row or a column counts however small it is; only a dependence
    /// that holds up to rounding lowers the dimension.
    pub fn of_rows(rows: &Matrix) -> Result<Self, Error> {
        let row = |i: usize| (0..rows.ncols()).map(move |j| (j, rows[(i, j)]));
        Self::of_listed_rows(rows.ncols(), (0..rows.nrows()).map(row))
    }

    /// The same for any number of rows, each given by its (column, value) entries.
    pub fn of_listed_rows<Row: Iterator<Item = (usize, f64)>>(
        ambient: usize,
        rows: impl Iterator<Item = Row> + Clone,
    ) -> Result<Self, Error> {
        let mut scales = vec![0.0_f64; ambient];
        for (j, entry) in rows.clone().flatten() {
            if !entry.is_finite() {
                return Err(Error::NotFinite);
            }
            scales[j] = scales[j].max(entry.abs());
        }
        let used: Vec<usize> = (0..ambient).filter(|&j| scales[j] > 0.0).collect();
        if used.is_empty() {
            return Ok(Self::of_axes(ambient, &[]));
        }
        // The rows so far are kept as the triangle of their QR factors.
        let (mut rows, mut triangle, mut count) =
            (rows.peekable(), Matrix::zeros(0, used.len()), 0);
        let directions = loop {
            let some = Vec::from_iter(rows.by_ref().take(AT_A_TIME.max(4 * used.len())));
            let is_first = count == 0;
            count += some.len();
            triangle = with_balanced_rows(triangle, some, &scales).qr().thin_R().to_owned();
            let is_last = rows.peek().is_none();
            if is_first || is_last {
                let directions = leading_directions(&triangle, count)?;
                if directions.ncols() == used.len() {
                    return Ok(Self::of_axes(ambient, &used));
                } else if is_last {
                    break directions;
                }
            }
        };
        let mut spanning = Matrix::zeros(ambient, directions.ncols());
        for (k, &j) in used.iter().enumerate() {
            (0..directions.ncols()).for_each(|r| spanning[(j, r)] = scales[j] * directions[(k, r)]);
        }
        Ok(Self { basis: spanning.qr().compute_thin_Q() })
    }

    /// The vectors that a square matrix shrinks to at most `tolerance` times their length, and those at right
    /// angles to them.
    pub fn null_and_rest(a: &Matrix, tolerance: f64) -> Result<[Self; 2], Error> {
        let svd = a.svd().map_err(|_| Error::NoConvergence("the SVD"))?;
        let rank = svd.S().column_vector().iter().filter(|&&value| value > tolerance).count();
        Ok([svd.V().get(.., rank..), svd.V().get(.., ..rank)]
            .map(|basis| Self { basis: basis.to_owned() }))
    }

    /// The sum of subspaces at right angles to each other, each given with the first of its coordinates.
    pub fn of_parts(ambient: usize, parts: &[(usize, Self)]) -> Self {
        let mut basis =
            Matrix::zeros(ambient, parts.iter().map(|(_, part)| part.dimension()).sum());
        let mut column = 0;
        for (row, part) in parts {
            basis
                .submatrix_mut(*row, column, part.basis.nrows(), part.dimension())
                .copy_from(&part.basis);
            column += part.dimension();
        }
        Self { basis }
    }

    /// Whether each basis vector is a coordinate axis.
    pub fn is_along_axes(&self) -> bool {
        self.basis
            .col_iter()
            .all(|column| column.iter().filter(|&&entry| entry != 0.0).count() == 1)
    }

    /// The pairs (x, y) with x in this subspace and y in the other.
    pub fn times(&self, other: &Self) -> Self {
        let rows = self.basis.nrows();
        Self::of_parts(rows + other.basis.nrows(), &[(0, self.clone()), (rows, other.clone())])
    }

    /// The part of this subspace whose coordinates lie in `inner`.
    pub fn part(&self, inner: &Self) -> Self {
        Self { basis: &self.basis * &inner.basis }
    }

    /// The number of basis vectors.
    pub fn dimension(&self) -> usize {
        self.basis.ncols()
    }

    /// The basis V, a vector in each column.
    pub fn basis(&self) -> &Matrix {
        &self.basis
    }

    /// Vᵀx: the coordinates of the projection of x.
    pub fn coordinates(&self, x: &[f64]) -> Vec<f64> {
        apply_transpose(&self.basis, x)
    }

    /// Vy: the vector with these coordinates.
    pub fn embed(&self, coordinates: &[f64]) -> Vec<f64> {
        apply(&self.basis, coordinates)
    }

    /// VVᵀx: the orthogonal projection.
    pub fn project(&self, x: &[f64]) -> Vec<f64> {
        self.embed(&self.coordinates(x))
    }

    /// Whether x lies in the subspace, up to rounding.
    pub fn contains(&self, x: &[f64]) -> bool {
        distance(x, &self.project(x)) <= 1e-11 * norm(x)
    }

    /// VᵀAV: a matrix as it acts within the subspace.
    pub fn restrict(&self, a: &Matrix) -> Matrix {
        self.basis.transpose() * a * &self.basis
    }

    /// VBVᵀ: a covariance of coordinates, as a covariance of vectors.
    pub fn extend(&self, b: &Matrix) -> Matrix {
        &self.basis * b * self.basis.transpose()
    }
}

/// Appends rows, with each column over its scale and each row over its largest entry. Columns of scale 0 are left out.
fn with_balanced_rows(
    mut matrix: Matrix,
    rows: Vec<impl Iterator<Item = (usize, f64)>>,
    scales: &[f64],
) -> Matrix {
    let (first, mut dense) = (matrix.nrows(), vec![0.0; scales.len()]);
    matrix.resize_with(first + rows.len(), matrix.ncols(), |_, _| 0.0);
    for (i, row) in (first..).zip(rows) {
        dense.fill(0.0);
        for (j, entry) in row.filter(|entry| entry.1 != 0.0) {
            dense[j] = entry / scales[j];
        }
        let largest = Some(sup_norm(&dense)).filter(|&largest| largest > 0.0).unwrap_or(1.0);
        for (k, (entry, _)) in
            dense.iter().zip(scales).filter(|(_, scale)| **scale > 0.0).enumerate()
        {
            matrix[(i, k)] = entry / largest;
        }
    }
    matrix
}

/// The right singular vectors whose values are above the rounding of so many rows.
fn leading_directions(triangle: &Matrix, rows: usize) -> Result<Matrix, Error> {
    let svd = triangle.thin_svd().map_err(|_| Error::NoConvergence("the SVD"))?;
    let values = svd.S().column_vector();
    let floor = 16.0 * f64::EPSILON * ((rows + triangle.ncols()) as f64).sqrt() * values[0];
    let rank = values.iter().filter(|&&value| value > floor).count();
    Ok(svd.V().get(.., ..rank).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dense::from_rows;

    #[test]
    fn a_dependent_column_lowers_the_dimension_and_a_tiny_one_does_not() {
        let rows = [[0.1, 0.7, 0.1 + 0.7], [0.3, -0.2, 0.3 - 0.2], [1.1, 0.9, 2.0]];
        let plane = Subspace::of_rows(&from_rows(&rows)).unwrap();
        assert_eq!(plane.dimension(), 2);
        assert!(plane.contains(&[1.0, 0.0, 1.0]));
        assert!(norm(&plane.project(&[1.0, 1.0, -1.0])) < 1e-15);

        let tiny = Subspace::of_rows(&from_rows(&[[1.0, 1e-30], [1.0, 0.0]])).unwrap();
        assert_eq!(tiny.dimension(), 2);
    }
}

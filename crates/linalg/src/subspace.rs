use crate::dense::{apply, apply_transpose};
use crate::vector::{distance, norm, sup_norm};
use crate::{Error, Matrix};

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
        if !rows.is_all_finite() {
            return Err(Error::NotFinite);
        }
        let ambient = rows.ncols();
        let scales: Vec<f64> = (0..ambient).map(|j| sup_norm(rows.col_as_slice(j))).collect();
        let used: Vec<usize> = (0..ambient).filter(|&j| scales[j] > 0.0).collect();
        if used.is_empty() {
            return Ok(Self::of_axes(ambient, &[]));
        }
        let mut balanced =
            Matrix::from_fn(rows.nrows(), used.len(), |i, k| rows[(i, used[k])] / scales[used[k]]);
        for mut row in balanced.row_iter_mut() {
            let largest = row.norm_max();
            row /= if largest > 0.0 { largest } else { 1.0 };
        }
        let svd = balanced.qr().thin_R().thin_svd().map_err(|_| Error::NoConvergence("the SVD"))?;
        let values = svd.S().column_vector();
        let floor = 16.0 * f64::EPSILON * ((rows.nrows() + used.len()) as f64).sqrt() * values[0];
        let rank = values.iter().filter(|&&value| value > floor).count();
        if rank == used.len() {
            return Ok(Self::of_axes(ambient, &used));
        }
        let mut spanning = Matrix::zeros(ambient, rank);
        for (k, &j) in used.iter().enumerate() {
            (0..rank).for_each(|r| spanning[(j, r)] = scales[j] * svd.V()[(k, r)]);
        }
        Ok(Self { basis: spanning.qr().compute_thin_Q() })
    }

    /// The same for any number of rows, each given by its (column, value) entries. Only some are held at a time.
    pub fn of_many_rows<Row: Iterator<Item = (usize, f64)>>(
        ambient: usize,
        rows: impl Iterator<Item = Row>,
    ) -> Result<Self, Error> {
        let (mut rows, mut held) = (rows.peekable(), Matrix::zeros(0, ambient));
        loop {
            let (some, first) =
                (Vec::from_iter(rows.by_ref().take(4096.max(4 * ambient))), held.nrows());
            held.resize_with(first + some.len(), ambient, |_, _| 0.0);
            for (i, row) in (first..).zip(some) {
                row.for_each(|(j, entry)| held[(i, j)] = entry);
            }
            let is_last = rows.peek().is_none();
            if is_last || first == 0 {
                let span = Self::of_rows(&held)?;
                if is_last || span.dimension() == ambient {
                    return Ok(span);
                }
            }
            held = held.qr().thin_R().to_owned();
        }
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

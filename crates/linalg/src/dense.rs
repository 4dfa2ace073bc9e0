//! Dense matrices: conversions, and faer's decompositions with their results checked.

use faer::linalg::solvers::{PartialPivLu, Solve};
use faer::{Side, c64};

use crate::{Error, Matrix, check_residual, expect_size, vector};

/// The matrix with these rows. A short row is completed with zeros.
pub fn from_rows(rows: &[impl AsRef<[f64]>]) -> Matrix {
    let width = rows.iter().map(|row| row.as_ref().len()).max().unwrap_or(0);
    Matrix::from_fn(rows.len(), width, |i, j| rows[i].as_ref().get(j).copied().unwrap_or(0.0))
}

/// The matrix with these columns.
pub fn from_columns(columns: &[impl AsRef<[f64]>]) -> Matrix {
    let height = columns.iter().map(|column| column.as_ref().len()).max().unwrap_or(0);
    let mut matrix = Matrix::zeros(height, columns.len());
    for (j, column) in columns.iter().map(AsRef::as_ref).enumerate() {
        matrix.col_as_slice_mut(j)[..column.len()].copy_from_slice(column);
    }
    matrix
}

/// The rows of a matrix.
pub fn to_rows(a: &Matrix) -> Vec<Vec<f64>> {
    a.row_iter().map(|row| row.iter().copied().collect()).collect()
}

/// The product Ax.
pub fn apply(a: &Matrix, x: &[f64]) -> Vec<f64> {
    let mut product = vec![0.0; a.nrows()];
    for (j, &x) in x.iter().enumerate().take(a.ncols()) {
        vector::add_scaled(&mut product, x, a.col_as_slice(j));
    }
    product
}

/// The product Aᵀx.
pub fn apply_transpose(a: &Matrix, x: &[f64]) -> Vec<f64> {
    (0..a.ncols()).map(|j| vector::dot(a.col_as_slice(j), x)).collect()
}

/// The quadratic form xᵀAx.
pub fn quadratic_form(a: &Matrix, x: &[f64]) -> f64 {
    x.iter().zip(0..a.ncols()).map(|(x_j, j)| x_j * vector::dot(a.col_as_slice(j), x)).sum()
}

/// A += factor · xyᵀ.
pub fn add_outer(a: &mut Matrix, factor: f64, x: &[f64], y: &[f64]) {
    for (j, &y) in y.iter().enumerate().take(a.ncols()).filter(|(_, y)| **y != 0.0) {
        vector::add_scaled(a.col_as_slice_mut(j), factor * y, x);
    }
}

/// A + shift · I.
pub fn shifted(a: &Matrix, shift: f64) -> Matrix {
    let mut shifted = a.clone();
    shifted.diagonal_mut().column_vector_mut().iter_mut().for_each(|entry| *entry += shift);
    shifted
}

/// diag(`scales`)·A.
pub fn scaled_rows(scales: &[f64], a: &Matrix) -> Matrix {
    Matrix::from_fn(a.nrows(), a.ncols(), |i, j| scales[i] * a[(i, j)])
}

/// diag(`scales`)·A·diag(`scales`).
pub fn scaled_both_ways(scales: &[f64], a: &Matrix) -> Matrix {
    Matrix::from_fn(a.nrows(), a.ncols(), |i, j| scales[i] * a[(i, j)] * scales[j])
}

/// The diagonal matrix with these entries.
pub fn diagonal(entries: &[f64]) -> Matrix {
    Matrix::from_fn(entries.len(), entries.len(), |i, j| if i == j { entries[i] } else { 0.0 })
}

/// The entries |Aᵢⱼ|.
pub fn absolute(a: &Matrix) -> Matrix {
    Matrix::from_fn(a.nrows(), a.ncols(), |i, j| a[(i, j)].abs())
}

/// (A + Aᵀ)/2, for a square A.
pub fn symmetric_part(a: &Matrix) -> Matrix {
    (a + a.transpose()) * 0.5
}

/// The sum of the diagonal.
pub fn trace(a: &Matrix) -> f64 {
    a.diagonal().column_vector().sum()
}

pub(crate) fn check_square(a: &Matrix) -> Result<(), Error> {
    expect_size(a.nrows(), a.ncols())?;
    if a.is_all_finite() { Ok(()) } else { Err(Error::NotFinite) }
}

/// A square matrix, factored for solves.
///
/// Rows are brought to one size before pivoting and each answer is refined once, so that a small
/// unknown keeps its digits beside a large one.
pub struct Factors {
    row_scales: Vec<f64>,
    scaled: Matrix,
    lu: PartialPivLu<f64>,
}

impl Factors {
    /// The factors of A.
    pub fn new(a: &Matrix) -> Result<Self, Error> {
        check_square(a)?;
        // A power of two scales without rounding.
        let scale_for =
            |size: f64| if size.is_normal() { (-size.log2().round()).exp2() } else { 1.0 };
        let row_scales: Vec<f64> = a.row_iter().map(|row| scale_for(row.norm_max())).collect();
        let scaled = scaled_rows(&row_scales, a);
        Ok(Self { lu: scaled.partial_piv_lu(), row_scales, scaled })
    }

    /// The X with AX = B.
    pub fn solve_many(&self, b: &Matrix) -> Result<Matrix, Error> {
        let a = &self.scaled;
        expect_size(a.nrows(), b.nrows())?;
        let b = scaled_rows(&self.row_scales, b);
        let mut x = self.lu.solve(&b);
        x += self.lu.solve(&b - a * &x);
        check_residual((a * &x - &b).norm_l2(), a.norm_l2() * x.norm_l2() + b.norm_l2())?;
        Ok(x)
    }

    /// The x with Ax = b.
    pub fn solve(&self, b: &[f64]) -> Result<Vec<f64>, Error> {
        Ok(self.solve_many(&from_columns(&[b]))?.col_as_slice(0).to_vec())
    }
}

/// The X with AX = B.
pub fn solve_many(a: &Matrix, b: &Matrix) -> Result<Matrix, Error> {
    Factors::new(a)?.solve_many(b)
}

/// The x with Ax = b.
pub fn solve(a: &Matrix, b: &[f64]) -> Result<Vec<f64>, Error> {
    Factors::new(a)?.solve(b)
}

/// The same without refinement or any check, for a caller that checks what it makes of x.
pub fn solve_unchecked(a: &Matrix, b: &[f64]) -> Vec<f64> {
    a.partial_piv_lu().solve(from_columns(&[b])).col_as_slice(0).to_vec()
}

/// The x at which |Ax − b| is least, for an A whose columns are independent.
pub fn solve_least_squares(a: &Matrix, b: &[f64]) -> Vec<f64> {
    use faer::linalg::solvers::SolveLstsq;
    a.qr().solve_lstsq(from_columns(&[b])).col_as_slice(0).to_vec()
}

/// A⁻¹.
pub fn inverse(a: &Matrix) -> Result<Matrix, Error> {
    solve_many(a, &Matrix::identity(a.nrows(), a.nrows()))
}

/// The eigenvalues as (real, imaginary) pairs, by falling real part.
pub fn eigenvalues(a: &Matrix) -> Result<Vec<(f64, f64)>, Error> {
    check_square(a)?;
    let values: Vec<c64> = match a.nrows() {
        0 => Vec::new(),
        _ => a.eigenvalues().map_err(|_| Error::NoConvergence("the eigensolver"))?,
    };
    // The solver drops its convergence status, so hold it to the one identity that is free.
    let sum: f64 = values.iter().map(|value| value.re).sum();
    check_residual((sum - trace(a)).abs(), a.norm_l1())
        .map_err(|_| Error::NoConvergence("the eigensolver"))?;
    let mut values: Vec<_> = values.iter().map(|value| (value.re, value.im)).collect();
    values.sort_by(|x, y| y.0.total_cmp(&x.0).then(y.1.total_cmp(&x.1)));
    Ok(values)
}

/// The real and the imaginary part of an eigenvector of length 1, by inverse iteration from its eigenvalue.
pub fn eigenvector(a: &Matrix, (real, imaginary): (f64, f64)) -> (Vec<f64>, Vec<f64>) {
    /// A − λI must not be singular to the last bit.
    const BESIDE: f64 = 1e-11;
    let size = a.nrows();
    let near = shifted(a, -real - BESIDE * a.norm_max());
    // A complex system is a real one of twice the size.
    let parts = if imaginary == 0.0 { 1 } else { 2 };
    let system = Matrix::from_fn(parts * size, parts * size, |i, j| match (i / size, j / size) {
        (0, 1) if i + size == j => imaginary,
        (1, 0) if i == j + size => -imaginary,
        (0, 0) | (1, 1) => near[(i % size, j % size)],
        _ => 0.0,
    });
    let factors = system.partial_piv_lu();
    let mut x = Matrix::from_fn(parts * size, 1, |i, _| 1.0 / (i as f64 + std::f64::consts::E));
    for _ in 0..2 {
        x = factors.solve(&x * x.norm_max().recip());
    }
    let mut real_part = vector::normalized(x.col_as_slice(0));
    real_part.resize(2 * size, 0.0);
    let imaginary_part = real_part.split_off(size);
    (real_part, imaginary_part)
}

/// The rising eigenvalues of the symmetric part of A, and their eigenvectors as columns.
pub fn symmetric_eigen(a: &Matrix) -> Result<(Vec<f64>, Matrix), Error> {
    check_square(a)?;
    if a.nrows() == 0 {
        return Ok((Vec::new(), Matrix::new()));
    }
    let eigen = symmetric_part(a)
        .self_adjoint_eigen(Side::Lower)
        .map_err(|_| Error::NoConvergence("the symmetric eigensolver"))?;
    Ok((eigen.S().column_vector().iter().copied().collect(), eigen.U().to_owned()))
}

/// The least and the largest value of xᵀAx on the unit sphere.
pub fn quadratic_range(a: &Matrix) -> Result<(f64, f64), Error> {
    check_square(a)?;
    let values = match a.nrows() {
        0 => Vec::new(),
        _ => symmetric_part(a)
            .self_adjoint_eigenvalues(Side::Lower)
            .map_err(|_| Error::NoConvergence("the symmetric eigensolver"))?,
    };
    Ok((vector::min(values.iter().copied()), vector::max(values)))
}

/// Whether the symmetric part of A has a Cholesky factor.
pub fn is_positive_definite(a: &Matrix) -> bool {
    check_square(a).is_ok() && symmetric_part(a).llt(Side::Lower).is_ok()
}

/// The largest singular value.
pub fn spectral_norm(a: &Matrix) -> Result<f64, Error> {
    Ok(quadratic_range(&(a.transpose() * a))?.1.max(0.0).sqrt())
}

/// A matrix W whose rows whiten a positive semidefinite C on its range: WCWᵀ = I and WᵀW is a
/// generalized inverse of C.
pub fn whitening(c: &Matrix) -> Result<Matrix, Error> {
    check_square(c)?;
    // Scale to a unit diagonal first, so that the rank does not depend on units.
    let scales: Vec<f64> = (0..c.nrows())
        .map(|i| if c[(i, i)] > 0.0 { c[(i, i)].sqrt().recip() } else { 0.0 })
        .collect();
    let size = scales.len();
    let (values, vectors) = symmetric_eigen(&scaled_both_ways(&scales, c))?;
    let floor = 16.0 * f64::EPSILON * size as f64 * values.last().unwrap_or(&0.0);
    let kept: Vec<usize> = (0..size).filter(|&k| values[k] > floor).collect();
    Ok(Matrix::from_fn(kept.len(), size, |i, j| {
        vectors[(j, kept[i])] * scales[j] / values[kept[i]].sqrt()
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_singular_system_is_an_error() {
        let a = from_rows(&[[1.0, 2.0], [2.0, 4.0]]);
        assert!(matches!(solve(&a, &[1.0, 0.0]), Err(Error::Singular(_))));
        assert_eq!(solve(&a, &[1.0]), Err(Error::Shape { expected: 2, found: 1 }));
    }

    #[test]
    fn whitening_finds_the_rank_whatever_the_units() {
        let factor = from_rows(&[[1e-9, 0.0], [0.0, 1.0], [1e6, 1e6]]);
        let c = &factor * factor.transpose();
        let w = whitening(&c).unwrap();
        assert_eq!(w.nrows(), 2);
        assert!(shifted(&(&w * &c * w.transpose()), -1.0).norm_max() < 1e-12);
    }
}

use meanpath_linalg::{Matrix, Subspace, dense, exponential, vector};

use crate::{Error, VectorField, check_dimension};

/// h(x) = Ax + b.
#[derive(Clone, Debug)]
pub struct AffineField {
    matrix: Matrix,
    offset: Vec<f64>,
}

impl AffineField {
    /// The field with this square A and this b.
    pub fn new(matrix: Matrix, offset: Vec<f64>) -> Result<Self, Error> {
        check_dimension(matrix.nrows(), &offset)?;
        check_dimension(matrix.ncols(), &offset)?;
        Ok(Self { matrix, offset })
    }

    /// The field that is zero everywhere.
    pub fn zero(dimension: usize) -> Self {
        Self { matrix: Matrix::zeros(dimension, dimension), offset: vec![0.0; dimension] }
    }

    /// A.
    pub fn matrix(&self) -> &Matrix {
        &self.matrix
    }

    /// b.
    pub fn offset(&self) -> &[f64] {
        &self.offset
    }

    /// −A⁻¹b.
    pub fn equilibrium(&self) -> Result<Vec<f64>, Error> {
        // Adding 0 turns −0 into 0.
        Ok(dense::solve(&self.matrix, &self.offset)?.iter().map(|x| -x + 0.0).collect())
    }

    /// The ODE at infinity, h_∞(x) = Ax.
    pub fn at_infinity(&self) -> Self {
        Self { matrix: self.matrix.clone(), offset: vec![0.0; self.offset.len()] }
    }

    /// The field on the plane x = `origin` + Vy, in the coordinates y.
    pub fn restricted(&self, origin: &[f64], subspace: &Subspace) -> Result<Self, Error> {
        check_dimension(self.dimension(), origin)?;
        check_dimension(subspace.basis().nrows(), origin)?;
        Self::new(subspace.restrict(&self.matrix), subspace.coordinates(&self.at(origin)))
    }

    /// The field diag(`gains`)·h.
    pub fn with_gains(&self, gains: &[f64]) -> Result<Self, Error> {
        check_dimension(self.dimension(), gains)?;
        let matrix = dense::scaled_rows(gains, &self.matrix);
        Self::new(matrix, vector::entrywise_product(gains, &self.offset))
    }

    /// The exact solution from `start` after `time`. A may be singular.
    pub fn flow(&self, start: &[f64], time: f64) -> Result<Vec<f64>, Error> {
        check_dimension(self.dimension(), start)?;
        // With a constant 1 appended to x, the field is linear.
        let n = start.len();
        let generator = Matrix::from_fn(n + 1, n + 1, |i, j| match (i < n, j < n) {
            (true, true) => time * self.matrix[(i, j)],
            (true, false) => time * self.offset[i],
            (false, _) => 0.0,
        });
        let mut end = dense::apply(&exponential(&generator)?, &[start, &[1.0]].concat());
        end.truncate(n);
        Ok(end)
    }
}

impl VectorField for AffineField {
    fn dimension(&self) -> usize {
        self.offset.len()
    }

    fn evaluate(&self, x: &[f64], velocity: &mut [f64]) {
        velocity.iter_mut().zip(&self.offset).for_each(|(velocity, b)| *velocity = *b);
        for (j, &x) in x.iter().enumerate().take(self.dimension()) {
            vector::add_scaled(velocity, x, self.matrix.col_as_slice(j));
        }
    }

    fn jacobian(&self, _: &[f64]) -> Matrix {
        self.matrix.clone()
    }

    fn second_derivatives(&self, x: &[f64]) -> Vec<Matrix> {
        vec![Matrix::zeros(x.len(), x.len()); x.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_singular_field_flows_along_a_parabola() {
        let falling = dense::from_rows(&[[0.0, 1.0], [0.0, 0.0]]);
        let falling = AffineField::new(falling, vec![0.0, -10.0]).unwrap();
        assert!(
            vector::distance(&falling.flow(&[100.0, 3.0], 2.0).unwrap(), &[86.0, -17.0]) < 1e-12
        );
        assert!(falling.equilibrium().is_err());
    }
}

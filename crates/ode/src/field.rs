use meanpath_linalg::{Matrix, dense, vector};

/// The right-hand side h of x′ = h(x).
pub trait VectorField {
    /// The length of x.
    fn dimension(&self) -> usize;

    /// Writes h(x) into `velocity`.
    fn evaluate(&self, x: &[f64], velocity: &mut [f64]);

    /// h(x).
    fn at(&self, x: &[f64]) -> Vec<f64> {
        let mut velocity = vec![0.0; self.dimension()];
        self.evaluate(x, &mut velocity);
        velocity
    }

    /// The matrix of ∂hᵢ/∂xⱼ; by central differences unless the field knows better.
    fn jacobian(&self, x: &[f64]) -> Matrix {
        let column = |j| {
            let (ahead, behind, width) = straddle(x, j, 6e-6);
            vector::scaled(1.0 / width, &vector::difference(&self.at(&ahead), &self.at(&behind)))
        };
        dense::from_columns(&(0..x.len()).map(column).collect::<Vec<_>>())
    }

    /// The derivative of the Jacobian along each xₖ, whose entries are ∂²hᵢ/∂xⱼ∂xₖ; by central
    /// differences unless the field knows better.
    fn second_derivatives(&self, x: &[f64]) -> Vec<Matrix> {
        let along = |k| {
            let (ahead, behind, width) = straddle(x, k, 3e-4);
            (self.jacobian(&ahead) - self.jacobian(&behind)) / width
        };
        (0..x.len()).map(along).collect()
    }
}

/// A reference, a box or any other pointer to a field is that field.
impl<P: std::ops::Deref<Target: VectorField>> VectorField for P {
    fn dimension(&self) -> usize {
        (**self).dimension()
    }

    fn evaluate(&self, x: &[f64], velocity: &mut [f64]) {
        (**self).evaluate(x, velocity);
    }

    fn jacobian(&self, x: &[f64]) -> Matrix {
        (**self).jacobian(x)
    }

    fn second_derivatives(&self, x: &[f64]) -> Vec<Matrix> {
        (**self).second_derivatives(x)
    }
}

/// Two points on either side of x along an axis, and their exact distance. The step grows like the
/// root of |x|: enough to stay above rounding, and slowly enough to see fine structure far out.
fn straddle(x: &[f64], axis: usize, relative_step: f64) -> (Vec<f64>, Vec<f64>, f64) {
    let step = relative_step * vector::sup_norm(x).max(1.0).sqrt();
    let (mut ahead, mut behind) = (x.to_vec(), x.to_vec());
    ahead[axis] += step;
    behind[axis] -= step;
    let width = ahead[axis] - behind[axis];
    (ahead, behind, width)
}

/// A vector field given by a closure.
#[derive(Clone, Debug)]
pub struct FnField<F> {
    dimension: usize,
    evaluate: F,
}

impl<F: Fn(&[f64], &mut [f64])> FnField<F> {
    /// The field whose velocity at x is what `evaluate(x, velocity)` writes.
    pub fn new(dimension: usize, evaluate: F) -> Self {
        Self { dimension, evaluate }
    }
}

impl<F: Fn(&[f64], &mut [f64])> VectorField for FnField<F> {
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn evaluate(&self, x: &[f64], velocity: &mut [f64]) {
        (self.evaluate)(x, velocity);
    }
}

use meanpath_linalg::vector;

use crate::VectorField;

/// h_c(x) = h(cx)/c: the field as seen from afar. Its limit as c → ∞ is the ODE at infinity.
#[derive(Clone, Copy, Debug)]
pub struct Scaled<'a, F: ?Sized> {
    /// h.
    pub field: &'a F,
    /// c.
    pub scale: f64,
}

impl<F: VectorField + ?Sized> VectorField for Scaled<'_, F> {
    fn dimension(&self) -> usize {
        self.field.dimension()
    }

    fn evaluate(&self, x: &[f64], velocity: &mut [f64]) {
        self.field.evaluate(&vector::scaled(self.scale, x), velocity);
        velocity.iter_mut().for_each(|velocity| *velocity /= self.scale);
    }
}

impl<'a, F: VectorField + ?Sized> Scaled<'a, F> {
    /// h_∞, if it exists: h_c at a scale where any term of bounded size is lost in rounding.
    pub fn at_infinity(field: &'a F) -> Self {
        Self { field, scale: 1e18 }
    }
}

/// The largest |h_c(x) − h_∞(x)| over the points.
pub fn gap_to_infinity(
    field: &(impl VectorField + ?Sized),
    scale: f64,
    points: &[Vec<f64>],
) -> f64 {
    let (near, far) = (Scaled { field, scale }, Scaled::at_infinity(field));
    vector::max(points.iter().map(|x| vector::distance(&near.at(x), &far.at(x))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FnField;

    #[test]
    fn a_bounded_term_fades_like_one_over_the_scale() {
        let field = FnField::new(1, |x: &[f64], h: &mut [f64]| h[0] = 2.0 * x[0].tanh() - x[0]);
        assert_eq!(Scaled::at_infinity(&field).at(&[0.5]), [-0.5]);
        assert!((gap_to_infinity(&field, 100.0, &[vec![1.0], vec![-1.0]]) - 0.02).abs() < 1e-14);
    }
}

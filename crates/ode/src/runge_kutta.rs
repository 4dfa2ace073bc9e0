use meanpath_linalg::vector::add_scaled;

use crate::{Error, VectorField, check_dimension, check_nonnegative};

/// An explicit Runge-Kutta method.
#[derive(Clone, Copy, Debug)]
pub struct Tableau {
    /// The global error falls like the step to this power.
    pub order: u32,
    /// For each stage, the weights of the earlier slopes.
    stages: &'static [&'static [f64]],
    /// The weights of the slopes in the result.
    weights: &'static [f64],
}

/// Euler's method, which is the expected update of a stochastic approximation.
pub const EULER: Tableau = Tableau { order: 1, stages: &[&[]], weights: &[1.0] };

/// The classical Runge-Kutta method.
pub const RK4: Tableau = Tableau {
    order: 4,
    stages: &[&[], &[0.5], &[0.0, 0.5], &[0.0, 0.0, 1.0]],
    weights: &[1.0 / 6.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 6.0],
};

/// The fifth-order member of the Dormand-Prince pair, which [`Adaptive`](crate::Adaptive) uses.
pub const DORMAND_PRINCE: Tableau = Tableau {
    order: 5,
    stages: &[
        &[],
        &[1.0 / 5.0],
        &[3.0 / 40.0, 9.0 / 40.0],
        &[44.0 / 45.0, -56.0 / 15.0, 32.0 / 9.0],
        &[19372.0 / 6561.0, -25360.0 / 2187.0, 64448.0 / 6561.0, -212.0 / 729.0],
        &[9017.0 / 3168.0, -355.0 / 33.0, 46732.0 / 5247.0, 49.0 / 176.0, -5103.0 / 18656.0],
    ],
    weights: &[35.0 / 384.0, 0.0, 500.0 / 1113.0, 125.0 / 192.0, -2187.0 / 6784.0, 11.0 / 84.0],
};

impl Tableau {
    /// The point reached from `start` after `steps` steps of size `step`.
    pub fn integrate(
        &self,
        field: &(impl VectorField + ?Sized),
        start: &[f64],
        step: f64,
        steps: usize,
    ) -> Result<Vec<f64>, Error> {
        check_dimension(field.dimension(), start)?;
        check_nonnegative("the step", step)?;
        Ok((0..steps).fold(start.to_vec(), |x, _| self.step(field, &x, field.at(&x), step).0))
    }

    /// One step from x, where the field is `slope`: the next point, and the slope of each stage.
    pub(crate) fn step(
        &self,
        field: &(impl VectorField + ?Sized),
        x: &[f64],
        slope: Vec<f64>,
        step: f64,
    ) -> (Vec<f64>, Vec<Vec<f64>>) {
        let mut slopes = vec![slope];
        for weights in &self.stages[1..] {
            slopes.push(field.at(&combine(x.to_vec(), step, weights, &slopes)));
        }
        (combine(x.to_vec(), step, self.weights, &slopes), slopes)
    }
}

/// x + step · Σ weights·slopes.
pub(crate) fn combine(
    mut x: Vec<f64>,
    step: f64,
    weights: &[f64],
    slopes: &[Vec<f64>],
) -> Vec<f64> {
    weights.iter().zip(slopes).for_each(|(weight, slope)| add_scaled(&mut x, step * weight, slope));
    x
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FnField;

    #[test]
    fn every_method_has_its_declared_order() {
        // The solution from (1, 0) is (1/(1 + t), ln(1 + t)).
        let field = FnField::new(2, |x: &[f64], h: &mut [f64]| {
            h.copy_from_slice(&[-x[0] * (-x[1]).exp(), x[0]]);
        });
        for method in [EULER, RK4, DORMAND_PRINCE] {
            let error = |steps: usize| {
                let end = method.integrate(&field, &[1.0, 0.0], 1.0 / steps as f64, steps).unwrap();
                meanpath_linalg::vector::distance(&end, &[0.5, std::f64::consts::LN_2])
            };
            let measured = (error(64) / error(128)).log2();
            assert!((measured - f64::from(method.order)).abs() < 0.25, "{method:?}: {measured}");
        }
    }
}

//! One step of a method for stiff fields, whose steps can grow without bound as the motion slows.

use meanpath_linalg::vector;

/// The γ that makes the method damp the stiffest modes completely, with the smaller error.
pub const ROSENBROCK_GAMMA: f64 = 1.0 - std::f64::consts::FRAC_1_SQRT_2;

/// Where a [`rosenbrock_step`] ends.
#[derive(Clone, Debug)]
pub struct StiffStep {
    /// The point.
    pub end: Vec<f64>,
    /// Its distance from where the method of first order ends.
    pub error: f64,
}

/// One unit of time by the two-stage Rosenbrock method ROS2 of Verwer and others.
///
/// `velocity` includes the length of the step. `solve` applies (I − γJ)⁻¹, where γ is
/// [`ROSENBROCK_GAMMA`]. The order is 2 for any J, which need only be near enough to the Jacobian
/// of `velocity` to keep the step stable.
pub fn rosenbrock_step<E>(
    velocity: impl Fn(&[f64]) -> Result<Vec<f64>, E>,
    solve: impl Fn(&[f64]) -> Result<Vec<f64>, E>,
    x: &[f64],
) -> Result<StiffStep, E> {
    let first = solve(&velocity(x)?)?;
    let rough = vector::plus_scaled(x, 1.0, &first);
    let second = solve(&vector::plus_scaled(&velocity(&rough)?, -2.0, &first))?;
    let correction = vector::scaled(0.5, &vector::plus_scaled(&first, 1.0, &second));
    let end = vector::plus_scaled(&rough, 1.0, &correction);
    Ok(StiffStep { end, error: vector::norm(&correction) })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One step of x′ = −x from 1, with a guess at the slope.
    fn decay(step: f64, slope: f64) -> f64 {
        let velocity = |x: &[f64]| Ok::<_, ()>(vec![-step * x[0]]);
        let solve = |x: &[f64]| Ok(vec![x[0] / (1.0 - ROSENBROCK_GAMMA * step * slope)]);
        rosenbrock_step(velocity, solve, &[1.0]).unwrap().end[0]
    }

    #[test]
    fn it_has_second_order_with_any_slope_and_damps_a_huge_step() {
        for slope in [-1.0, 0.0, -3.0] {
            let error = |step: f64| (decay(step, slope) - (-step).exp()).abs();
            assert!(((error(0.002) / error(0.001)).log2() - 3.0).abs() < 0.05, "{slope}");
        }
        assert!(decay(1e12, -1.0).abs() < 1e-10);
    }
}

use crate::dense::{check_square, shifted};
use crate::{Error, Matrix};

/// e^A, by scaling and squaring.
///
/// The squarings carry e^A − I, which keeps slow modes accurate beside fast ones.
pub fn exponential(a: &Matrix) -> Result<Matrix, Error> {
    // With |A| ≤ 1/4 the first term left out is below 10⁻¹⁷.
    const TERMS: u32 = 12;
    check_square(a)?;
    let squarings = (4.0 * a.norm_l2()).log2().ceil().clamp(0.0, 1100.0) as i32;
    let small = a * 0.5_f64.powi(squarings);
    let mut excess = Matrix::zeros(a.nrows(), a.nrows());
    for k in (1..=TERMS).rev() {
        excess = &small * shifted(&excess, 1.0) / f64::from(k);
    }
    for _ in 0..squarings {
        excess = &excess * shifted(&excess, 2.0);
    }
    Ok(shifted(&excess, 1.0))
}

/// What x′ = Ax + noise does in one unit of time.
#[derive(Clone, Debug)]
pub struct Diffusion {
    /// e^A, which carries the start.
    pub flow: Matrix,
    /// ∫₀¹ e^(At) Q e^(Aᵀt) dt, the covariance that the noise builds up.
    pub covariance: Matrix,
}

/// The [`Diffusion`] under noise of intensity Q, by doubling a short time. Nothing is subtracted
/// from a stationary covariance, so A need not be stable.
pub fn diffuse(a: &Matrix, q: &Matrix) -> Result<Diffusion, Error> {
    // With |A| ≤ 1/64, the midpoint rule is off by a few parts in 10⁵.
    check_square(a)?;
    let doublings = (64.0 * a.norm_l2()).log2().ceil().clamp(0.0, 1100.0) as i32;
    let moment = 0.5_f64.powi(doublings);
    let small = a * moment;
    let mut excess = &small * shifted(&(&small * shifted(&(&small / 3.0), 1.0) / 2.0), 1.0);
    let midway = shifted(&(&excess / 2.0), 1.0);
    let mut covariance = &midway * q * midway.transpose() * moment;
    for _ in 0..doublings {
        let flow = shifted(&excess, 1.0);
        if flow.norm_max() < f64::EPSILON {
            break;
        }
        covariance += &flow * &covariance * flow.transpose();
        excess = &excess * shifted(&excess, 2.0);
    }
    Ok(Diffusion { flow: shifted(&excess, 1.0), covariance })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dense::from_rows;

    #[test]
    fn a_rotation_and_a_jordan_block_match_their_closed_forms() {
        let (sin, cos) = 30.0_f64.sin_cos();
        let turned = exponential(&from_rows(&[[0.0, -30.0], [30.0, 0.0]])).unwrap();
        assert!((turned - from_rows(&[[cos, -sin], [sin, cos]])).norm_max() < 1e-13);

        let sheared = exponential(&from_rows(&[[-1.0, 10.0], [0.0, -1.0]])).unwrap();
        let expected = from_rows(&[[1.0, 10.0], [0.0, 1.0]]) / std::f64::consts::E;
        assert!((sheared - expected).norm_max() < 1e-14);
    }

    #[test]
    fn noise_builds_up_as_in_an_ornstein_uhlenbeck_process() {
        let rates = [1e-9, 0.7, 1e12];
        let a = crate::dense::diagonal(&rates.map(|rate| -rate));
        let built = diffuse(&a, &Matrix::identity(3, 3)).unwrap().covariance;
        for (i, rate) in rates.into_iter().enumerate() {
            let expected = -(-2.0 * rate).exp_m1() / (2.0 * rate);
            assert!((built[(i, i)] / expected - 1.0).abs() < 1e-3, "{rate}");
        }
    }

    #[test]
    fn a_slow_mode_survives_beside_a_fast_one() {
        let flow = exponential(&from_rows(&[[-1e12, 0.0], [0.0, -1.0]])).unwrap();
        assert!((flow[(1, 1)] - (-1.0_f64).exp()).abs() < 1e-14);
    }
}

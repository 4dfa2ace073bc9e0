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
    fn a_slow_mode_survives_beside_a_fast_one() {
        let flow = exponential(&from_rows(&[[-1e12, 0.0], [0.0, -1.0]])).unwrap();
        assert!((flow[(1, 1)] - (-1.0_f64).exp()).abs() < 1e-14);
    }
}

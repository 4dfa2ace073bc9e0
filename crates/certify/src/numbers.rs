//! From floats to fractions, and back.

use dashu_ratio::RBig;
use meanpath_linalg::dense;
use meanpath_verify::{Error, Fraction, Matrix};

use crate::no_witness;

/// All the digits that a float has.
pub(crate) const ALL_DIGITS: usize = 17;
/// A witness is tried with few digits first, so that it can be read.
pub(crate) const DIGITS: [usize; 2] = [3, ALL_DIGITS];

/// The nearest float.
pub fn float(fraction: &Fraction) -> f64 {
    fraction.0.to_f64().value()
}

/// The number that a finite float stands for, if nothing says how it was written: its decimal of up to 15 digits; or
/// else a fraction that it misses by rounding alone, such as 1/7; or else its shortest decimal.
pub fn meant_by(float: f64) -> Option<Fraction> {
    const LARGEST_DENOMINATOR: u32 = 100_000;
    let shortest: Fraction = format!("{float:e}").parse().ok()?;
    if format!("{float:.14e}").parse() == Ok(float) {
        return Some(shortest);
    }
    let [low, high] =
        [-1.0, 1.0].map(|side| RBig::try_from(float * (1.0 + side * 4.0 * f64::EPSILON)).ok());
    let simplest = RBig::simplest_in(low?, high?);
    Some(if *simplest.denominator() <= LARGEST_DENOMINATOR.into() && float.abs() < 1e3 {
        Fraction(simplest)
    } else {
        shortest
    })
}

pub(crate) fn floats(fractions: &[Fraction]) -> Vec<f64> {
    fractions.iter().map(float).collect()
}

pub(crate) fn float_matrix(matrix: &Matrix) -> meanpath_linalg::Matrix {
    dense::from_rows(&Vec::from_iter(matrix.0.iter().map(|row| floats(row))))
}

/// Floats with so many significant digits.
pub(crate) fn decimals(floats: &[f64], digits: usize) -> Result<Vec<Fraction>, Error> {
    floats
        .iter()
        .map(|float| {
            format!("{float:.places$e}", places = digits - 1).parse().map_err(|_| no_witness())
        })
        .collect()
}

/// The same for the symmetric part of a matrix.
pub(crate) fn symmetric(matrix: &meanpath_linalg::Matrix, digits: usize) -> Result<Matrix, Error> {
    let rows = dense::to_rows(&dense::symmetric_part(matrix));
    rows.iter().map(|row| decimals(row, digits)).collect::<Result<_, _>>().map(Matrix)
}

/// A fraction with about so many significant digits.
pub(crate) fn rounded(fraction: &Fraction, digits: usize) -> Fraction {
    let unit = last_place(fraction, digits);
    Fraction(RBig::from((&fraction.0 / &unit).round()) * unit)
}

/// A short bound on a number.
pub(crate) fn rounded_up(fraction: &Fraction) -> Fraction {
    let unit = last_place(fraction, 1);
    Fraction(RBig::from((&fraction.0 / &unit).ceil()) * unit)
}

fn last_place(fraction: &Fraction, digits: usize) -> RBig {
    let exponent = float(fraction).abs().clamp(f64::MIN_POSITIVE, f64::MAX).log10().floor();
    RBig::from(10).pow(exponent as isize + 1 - digits as isize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_float_means_its_short_decimal_or_a_simple_fraction() {
        let meant = [0.1, 6.0 / 7.0, 0.1 + 0.2, -1.0 / 3.0, 0.529_468_691_521_034_7, 1e-300]
            .map(|x| meant_by(x).unwrap().to_string());
        assert_eq!(meant, ["0.1", "6/7", "0.3", "-1/3", "0.5294686915210347", "1e-300"]);
    }
}

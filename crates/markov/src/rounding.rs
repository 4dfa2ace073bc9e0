//! Probabilities that were rounded when they were written down.

use crate::Error;

/// With fewer decimals than these, a sum that misses 1 is more likely a slip than rounding.
const FEWEST_DECIMALS: i32 = 3;
/// With this many, any probabilities may have been rounded, however they are stored.
const PRINTED_DECIMALS: i32 = 6;
/// No rounding excuses a larger miss.
const LARGEST_MISS: f64 = 0.01;

/// The sum of probabilities that miss 1 by rounding at most, for the caller to divide by.
pub(crate) fn checked_sum(
    probabilities: impl Iterator<Item = f64> + Clone,
    what: impl Fn() -> String,
) -> Result<f64, Error> {
    if let Some(value) = probabilities.clone().find(|p| !(0.0..f64::INFINITY).contains(p)) {
        return Err(Error::out_of_range(
            format!("a probability of {}", what()),
            "in [0, 1]",
            value,
        ));
    }
    let positive = probabilities.filter(|&probability| probability > 0.0);
    let sum = positive.clone().fold(0.0, |sum, probability| sum + probability);
    let miss = (sum - 1.0).abs();
    let half_unit = 0.5 * 0.1_f64.powi(PRINTED_DECIMALS);
    let in_print = f64::min(1e-5 + half_unit * positive.clone().count() as f64, 1e-3);
    if miss <= in_print || (miss <= LARGEST_MISS && is_typed_short(positive, miss)) {
        Ok(sum)
    } else {
        Err(Error::Sum { what: what(), sum })
    }
}

/// Whether probabilities such as 0.3333 have few decimals, and their last one accounts for the miss.
fn is_typed_short(probabilities: impl Iterator<Item = f64> + Clone, miss: f64) -> bool {
    let decimals = |probability: f64| {
        let is_whole = |scaled: f64| (scaled - scaled.round()).abs() < 1e-7 * scaled;
        (0..PRINTED_DECIMALS)
            .find(|&places| is_whole(probability * 10_f64.powi(places)))
            .unwrap_or(PRINTED_DECIMALS)
    };
    let written = probabilities.map(decimals);
    let most = written.clone().max().unwrap_or(0);
    let units = (miss * 10_f64.powi(most)).round() as usize;
    // Rounding moves any of them by under half a unit, and cutting short moves the longest by under one.
    let are_rounded = 2 * units < written.clone().count();
    let are_cut_short = units < written.filter(|&places| places == most).count();
    most >= FEWEST_DECIMALS && (are_rounded || are_cut_short)
}

/// Probabilities that miss 1 by rounding at most, made to sum to 1.
pub(crate) fn normalized(
    probabilities: &[f64],
    what: impl Fn() -> String,
) -> Result<Vec<f64>, Error> {
    let sum = checked_sum(probabilities.iter().copied(), what)?;
    Ok(probabilities.iter().map(|probability| probability / sum).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_miss_is_excused_only_by_the_decimals_that_were_written() {
        let is_accepted = |row: &[f64]| normalized(row, String::new).is_ok();
        for row in
            [&[0.3333; 3][..], &[0.333; 3], &[0.1429; 7], &[0.6666, 0.3333], &[0.12, 0.45, 0.429]]
        {
            assert!(is_accepted(row), "{row:?}");
        }
        for row in
            [&[0.3; 3][..], &[0.33; 3], &[0.9999], &[0.5, 0.499], &[0.3333, 0.3333, 0.3323], &[]]
        {
            assert!(!is_accepted(row), "{row:?}");
        }
    }
}

use std::fmt;

use crate::Error;
use crate::error::require;

/// The step sizes α(n) = scale / (n + offset)^power, for n = 0, 1, …
///
/// ```
/// let harmonic = meanpath_sa::Schedule::new(1.0, 1.0, 1.0)?;
/// assert_eq!(harmonic.at(3), 0.25);
/// assert!(harmonic.sums_to_infinity() && harmonic.is_square_summable());
/// # Ok::<(), meanpath_sa::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schedule {
    scale: f64,
    offset: f64,
    power: f64,
}

impl Schedule {
    /// A schedule with a positive scale and offset, and a power of at least 0.
    pub fn new(scale: f64, offset: f64, power: f64) -> Result<Self, Error> {
        require(scale > 0.0, "the step's scale", "positive", scale)?;
        require(offset > 0.0, "the step's offset", "positive", offset)?;
        require(power >= 0.0, "the step's power", "at least 0", power)?;
        let schedule = Self { scale, offset, power };
        require(schedule.at(0) > 0.0, "the first step", "positive and finite", schedule.at(0))?;
        Ok(schedule)
    }

    /// The same step every time.
    pub fn constant(step: f64) -> Result<Self, Error> {
        require(step > 0.0, "the step", "positive", step)?;
        Self::new(step, 1.0, 0.0)
    }

    /// The numerator, which is the step itself if that is constant.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// What is added to n.
    pub fn offset(&self) -> f64 {
        self.offset
    }

    /// The exponent of the decrease.
    pub fn power(&self) -> f64 {
        self.power
    }

    /// α(n), in the same bits on every platform.
    #[inline]
    pub fn at(&self, n: u64) -> f64 {
        match self.power {
            0.0 => self.scale,
            1.0 => self.scale / (n as f64 + self.offset),
            power => self.scale / libm::pow(n as f64 + self.offset, power),
        }
    }

    /// α(`first`), α(`first` + 1), …, to within rounding, and with few calls of `pow`.
    pub(crate) fn fill(&self, first: u64, steps: &mut [f64]) {
        const SPAN: u64 = 64;
        if self.power == 0.0 || self.power == 1.0 {
            return steps.iter_mut().zip(first..).for_each(|(step, n)| *step = self.at(n));
        }
        // Anchors are multiples of SPAN, so a step does not depend on where a call begins.
        let binomials: [f64; 8] =
            std::array::from_fn(|k| -(self.power + k as f64) / (k + 1) as f64);
        let (mut n, mut rest) = (first, steps);
        while !rest.is_empty() {
            let anchor = n - n % SPAN;
            let (span, later) = rest.split_at_mut(rest.len().min((anchor + SPAN - n) as usize));
            let base = anchor as f64 + self.offset;
            if base < 128.0 * SPAN as f64 * self.power.max(1.0) {
                span.iter_mut().zip(n..).for_each(|(step, n)| *step = self.at(n));
            } else {
                let (at_anchor, unit, skipped) =
                    (self.at(anchor), base.recip(), (n - anchor) as i32);
                for (step, past) in span.iter_mut().zip(skipped..) {
                    let u = f64::from(past) * unit;
                    *step = at_anchor
                        * binomials.iter().rev().fold(1.0, |sum, ratio| 1.0 + ratio * u * sum);
                }
            }
            (n, rest) = (anchor + SPAN, later);
        }
    }

    /// The ODE time t(n) = α(0) + … + α(n − 1). Past 4096 terms the rest is an integral, whose
    /// relative error is below 10⁻⁸.
    pub fn time(&self, n: u64) -> f64 {
        let summed = n.min(4096);
        let rest = self.integral(summed as f64 + self.offset - 0.5, (n - summed) as f64);
        (0..summed).map(|i| self.at(i)).sum::<f64>() + rest
    }

    /// The ODE time of `count` steps from step `first` on, with α smoothed between whole steps. It
    /// serves counts far beyond any run, and the fractional counts of a local clock.
    pub fn time_between(&self, first: f64, count: f64) -> f64 {
        // The first steps differ most, and are taken as they are.
        const EXACT: u64 = 16;
        let (mut at, mut left, mut time) = (first, count, 0.0);
        while left > 0.0 && at < EXACT as f64 {
            let part = left.min(at.floor() + 1.0 - at);
            time += self.at(at as u64) * part;
            left -= part;
            at = at.floor() + 1.0;
        }
        // α(n) stands for the interval from n to n + 1, and so is read at its middle.
        time + self.integral(at.max(1.0) + self.offset - 0.5, left)
    }

    /// ∫ scale/u^power over an interval.
    fn integral(&self, from: f64, length: f64) -> f64 {
        let (exponent, log_ratio) = (1.0 - self.power, (length / from).ln_1p());
        match exponent {
            0.0 => self.scale * log_ratio,
            _ => self.scale * from.powf(exponent) * (exponent * log_ratio).exp_m1() / exponent,
        }
    }

    /// Whether the step never changes. Any other schedule falls to 0.
    pub fn is_constant(&self) -> bool {
        self.power == 0.0
    }

    /// Whether Σα = ∞.
    pub fn sums_to_infinity(&self) -> bool {
        self.power <= 1.0
    }

    /// Whether Σα² < ∞.
    pub fn is_square_summable(&self) -> bool {
        self.power > 0.5
    }

    /// Whether α = O(1/n).
    pub fn is_order_one_over_n(&self) -> bool {
        self.power >= 1.0
    }

    /// Whether (α(n) − α(n+1))/α(n) = O(α(n)).
    pub fn varies_slowly(&self) -> bool {
        self.power <= 1.0
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scale, offset, power } = self;
        match *power {
            0.0 => write!(f, "{scale}"),
            1.0 => write!(f, "{scale}/(n + {offset})"),
            _ => write!(f, "{scale}/(n + {offset})^{power}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_bad_number_is_named() {
        assert_eq!(
            Schedule::new(1.0, 0.0, 1.0).unwrap_err().to_string(),
            "the step's offset must be positive, not 0"
        );
        assert!(Schedule::constant(f64::NAN).is_err());
    }

    proptest! {
        #[test]
        fn filling_matches_the_formula_wherever_it_begins(power in 0.0..2.0, first in 0..100_000_u64) {
            let schedule = Schedule::new(3.0, 10.0, power).unwrap();
            let (mut whole, mut tail) = ([0.0; 200], [0.0; 163]);
            schedule.fill(first, &mut whole);
            schedule.fill(first + 37, &mut tail);
            prop_assert_eq!(&whole[37..], &tail[..]);
            for (step, n) in whole.into_iter().zip(first..) {
                prop_assert!((step / schedule.at(n) - 1.0).abs() < 1e-15);
            }
        }

        #[test]
        fn time_is_the_sum_of_the_steps(power in prop_oneof![Just(0.0), Just(1.0), 0.1..1.5], n in 0..20_000_u64) {
            let schedule = Schedule::new(2.0, 0.25, power).unwrap();
            let sum: f64 = (0..n).map(|i| schedule.at(i)).sum();
            prop_assert!((schedule.time(n) - sum).abs() <= 1e-8 * sum);
        }
    }
}

//! Exact numbers, and how they are written.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub};
use std::str::FromStr;

use dashu_int::ops::{Abs, BitTest};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;

use crate::Error;

const MOST_DIGITS: usize = 1000;

/// A rational number. It is written as a decimal or as `1/3`, and in JSON with or without quotes.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fraction(pub RBig);

impl Fraction {
    /// 0.
    pub const ZERO: Self = Self(RBig::ZERO);
    /// 1.
    pub const ONE: Self = Self(RBig::ONE);

    /// Whether it is 0.
    pub fn is_zero(&self) -> bool {
        self.0.is_zero()
    }

    /// Whether it is above 0.
    pub fn is_positive(&self) -> bool {
        *self.0.numerator() > IBig::ZERO
    }

    /// Its size.
    pub fn abs(&self) -> Self {
        Self(self.0.clone().abs())
    }

    /// The room that it takes.
    pub fn bits(&self) -> usize {
        self.0.numerator().bit_len() + self.0.denominator().bit_len()
    }

    /// Σ xᵢyᵢ.
    pub fn dot(x: &[Self], y: &[Self]) -> Self {
        x.iter().zip(y).map(|(x, y)| x * y).sum()
    }

    fn of_decimal(text: &str) -> Option<Self> {
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, part) = digits.split_once('.').unwrap_or((digits, ""));
        let exponent = isize::from(exponent.parse::<i16>().ok()?) - part.len() as isize;
        let is_plain = part.bytes().all(|digit| digit.is_ascii_digit())
            && exponent.unsigned_abs() <= MOST_DIGITS;
        let digits = IBig::from_str(&[whole, part].concat()).ok().filter(|_| is_plain)?;
        Some(Self(RBig::from(digits) * RBig::from(10).pow(exponent)))
    }
}

impl FromStr for Fraction {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        crate::at_most(text.len(), MOST_DIGITS, "a number")?;
        let (above, below) = text.split_once('/').unwrap_or((text, "1"));
        match [above, below].map(|part| Self::of_decimal(part.trim())) {
            [Some(above), Some(below)] if !below.is_zero() => Ok(above / below),
            _ => Err(Error::Malformed(format!("`{text}` is no decimal or fraction"))),
        }
    }
}

impl fmt::Display for Fraction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (numerator, denominator) = (self.0.numerator(), self.0.denominator());
        let power = |places: usize| UBig::from(10_u8).pow(places);
        let divides = |places: &usize| (power(*places) % denominator).is_zero();
        let most = denominator.bit_len();
        let Some(places) = divides(&most).then(|| (0..=most).find(divides)).flatten() else {
            return write!(f, "{numerator}/{denominator}");
        };
        let sign = if *self < Self::ZERO { "-" } else { "" };
        let digits = (numerator.abs() * (power(places) / denominator)).to_string();
        if places > digits.len() + 5 {
            return write!(f, "{sign}{digits}e-{places}");
        }
        let digits = format!("{digits:0>width$}", width = places + 1);
        let (whole, part) = digits.split_at(digits.len() - places);
        write!(f, "{sign}{whole}{}{part}", if places > 0 { "." } else { "" })
    }
}

impl Serialize for Fraction {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Fraction {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // As it was written, so that it never passes through a float.
        let written = Box::<RawValue>::deserialize(deserializer)?;
        written.get().trim_matches('"').parse().map_err(|cause| match cause {
            Error::Malformed(reason) => de::Error::custom(reason),
            other => de::Error::custom(other),
        })
    }
}

impl From<usize> for Fraction {
    fn from(count: usize) -> Self {
        Self(count.into())
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident),*) => {$(
        impl<T: std::borrow::Borrow<Fraction>> $trait<T> for Fraction {
            type Output = Fraction;
            fn $method(self, other: T) -> Fraction {
                Fraction(self.0.$method(&other.borrow().0))
            }
        }
        impl<T: std::borrow::Borrow<Fraction>> $trait<T> for &Fraction {
            type Output = Fraction;
            fn $method(self, other: T) -> Fraction {
                Fraction((&self.0).$method(&other.borrow().0))
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl<T: std::borrow::Borrow<Fraction>> AddAssign<T> for Fraction {
    fn add_assign(&mut self, other: T) {
        self.0 += &other.borrow().0;
    }
}

impl Neg for Fraction {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl Sum for Fraction {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Add::add)
    }
}

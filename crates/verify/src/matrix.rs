//! Exact linear algebra. It works on whole numbers, since reducing a long fraction costs far more than a product.

use std::ops::{Index, IndexMut};

use dashu_int::ops::{BitTest, Gcd};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;
use serde::{Deserialize, Serialize};

use crate::{Error, Fraction, at_most, well_formed};

/// About the most multiplications of machine words in one elimination.
const MOST_WORK: usize = 20_000_000_000;
/// The most bits of the common denominator of a witness.
const MOST_BITS: usize = 8000;

/// A matrix, row by row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Matrix(pub Vec<Vec<Fraction>>);

impl Matrix {
    /// The matrix with these entries.
    pub fn from_fn(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> Fraction) -> Self {
        Self((0..rows).map(|i| (0..columns).map(|j| entry(i, j)).collect()).collect())
    }

    /// All zeros.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self(vec![vec![Fraction::ZERO; columns]; rows])
    }

    /// I.
    pub fn identity(size: usize) -> Self {
        Self::from_fn(size, size, |i, j| usize::from(i == j).into())
    }

    /// xyᵀ.
    pub fn outer(x: &[Fraction], y: &[Fraction]) -> Self {
        Self::from_fn(x.len(), y.len(), |i, j| &x[i] * &y[j])
    }

    /// The number of rows.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// Mᵀ.
    pub fn transpose(&self) -> Self {
        Self::from_fn(self.0.first().map_or(0, Vec::len), self.size(), |i, j| self[(j, i)].clone())
    }

    /// M + factor · other.
    pub fn plus(mut self, factor: &Fraction, other: &Self) -> Self {
        for (own, other) in self.0.iter_mut().flatten().zip(other.0.iter().flatten()) {
            *own += factor * other;
        }
        self
    }

    /// M − other.
    pub fn minus(self, other: &Self) -> Self {
        self.plus(&-Fraction::ONE, other)
    }

    /// M · other.
    pub fn times(&self, other: &Self) -> Self {
        let rows: Vec<_> = self.0.iter().map(|row| cleared(row)).collect();
        let columns: Vec<_> = other.transpose().0.iter().map(|column| cleared(column)).collect();
        Self::from_fn(rows.len(), columns.len(), |i, j| {
            let ((row, below_row), (column, below_column)) = (&rows[i], &columns[j]);
            let sum = row.iter().zip(column).map(|(x, y)| x * y).sum();
            Fraction(RBig::from_parts(sum, below_row * below_column))
        })
    }

    /// Mx.
    pub fn apply(&self, x: &[Fraction]) -> Vec<Fraction> {
        self.times(&Self(vec![x.to_vec()]).transpose()).0.concat()
    }

    /// xᵀMx.
    pub fn quadratic_form(&self, x: &[Fraction]) -> Fraction {
        Fraction::dot(x, &self.apply(x))
    }

    /// M + Mᵀ.
    pub fn plus_transpose(&self) -> Self {
        self.transpose().plus(&Fraction::ONE, self)
    }

    /// Checks the form of a witness.
    pub(crate) fn check_is_symmetric(&self, size: usize) -> Result<(), Error> {
        let is_square = self.size() == size && self.0.iter().all(|row| row.len() == size);
        let demand = format!("a matrix of the witness must be symmetric, with {size} rows");
        well_formed(is_square && *self == self.transpose(), &demand)?;
        let denominator = common_denominator(self.0.iter().flatten(), MOST_BITS);
        at_most(denominator.bit_len(), MOST_BITS, "a denominator of the witness")
    }

    /// Whether a symmetric matrix can be shown to be positive definite.
    ///
    /// It is scaled on both sides by powers of 2, and rounded down to whole numbers. That changes it by less than its size n
    /// in norm, so it is enough that the rounded matrix less nI has positive leading minors, which are the pivots of its LDLᵀ.
    pub fn is_positive_definite(&self) -> bool {
        let size = self.size();
        let is_shown_with = |bits: isize| {
            let logarithm =
                |x: &RBig| x.numerator().bit_len() as isize - x.denominator().bit_len() as isize;
            let shift = |i: usize| (bits - logarithm(&self[(i, i)].0)) / 2;
            let rounded = |i: usize, j: usize| {
                let whole = (&self[(i, j)].0 * RBig::from(2).pow(shift(i) + shift(j))).floor();
                if i == j { whole - size } else { whole }
            };
            let mut rows: Vec<Vec<IBig>> =
                (0..size).map(|i| (0..size).map(|j| rounded(i, j)).collect()).collect();
            // No entry of a definite matrix is larger than all of its diagonal.
            if rows.iter().flatten().any(|entry| entry.bit_len() as isize > bits + 4) {
                return false;
            }
            for k in 0..size {
                if rows[k][k] <= IBig::ZERO {
                    return false;
                }
                eliminate(&mut rows, k);
            }
            true
        };
        is_shown_with(64) || is_shown_with(256)
    }

    /// A matrix N of whole numbers and a whole d > 0 with M N/d = `right`; none if M is singular.
    pub fn solve(&self, right: &Self) -> Result<Option<(Self, Fraction)>, Error> {
        let size = self.size();
        let mut rows: Vec<Vec<IBig>> = self
            .0
            .iter()
            .zip(&right.0)
            .map(|(left, right)| cleared(&[&left[..], right].concat()).0)
            .collect();
        let longest =
            |entries: &[IBig]| entries.iter().map(|entry| entry.bit_len()).max().unwrap_or(0);
        let words = rows.iter().map(|row| longest(&row[..size])).sum::<usize>() / 64;
        at_most(
            words.saturating_pow(2).saturating_mul(size.pow(3) / 10),
            MOST_WORK,
            "a linear system",
        )?;

        for k in 0..size {
            let Some(pivot) = (k..size).find(|&i| !rows[i][k].is_zero()) else { return Ok(None) };
            rows.swap(k, pivot);
            eliminate(&mut rows, k);
        }
        let last_pivot = rows.last().map_or(IBig::ONE, |row| row[size - 1].clone());
        let denominator = last_pivot.signum() * last_pivot;
        // By Cramer's rule, each unknown times the determinant is whole.
        for i in (0..size).rev() {
            for column in size..rows[i].len() {
                let known: IBig = (i + 1..size).map(|j| &rows[i][j] * &rows[j][column]).sum();
                rows[i][column] = (&denominator * &rows[i][column] - known) / &rows[i][i];
            }
        }
        let whole = |row: Vec<IBig>| {
            row.into_iter().skip(size).map(|entry| Fraction(entry.into())).collect()
        };
        Ok(Some((Self(rows.into_iter().map(whole).collect()), Fraction(denominator.into()))))
    }
}

/// Step k of Bareiss's elimination, whose divisions are exact. It leaves the leading minor of order k + 2 at (k + 1, k + 1).
fn eliminate(rows: &mut [Vec<IBig>], k: usize) {
    let (above, below) = rows.split_at_mut(k + 1);
    let earlier_pivot = if k > 0 { &above[k - 1][k - 1] } else { &IBig::ONE };
    for row in below {
        for j in k + 1..row.len() {
            row[j] = (&above[k][k] * &row[j] - &row[k] * &above[k][j]) / earlier_pivot;
        }
    }
}

/// Some fractions as numerators over one denominator.
fn cleared(fractions: &[Fraction]) -> (Vec<IBig>, UBig) {
    let common = common_denominator(fractions.iter(), usize::MAX);
    (fractions.iter().map(|x| x.0.numerator() * (&common / x.0.denominator())).collect(), common)
}

/// The least one, unless that has more than so many bits.
fn common_denominator<'a>(fractions: impl Iterator<Item = &'a Fraction>, most_bits: usize) -> UBig {
    let mut common = UBig::ONE;
    for fraction in fractions {
        if common.bit_len() <= most_bits {
            common *= fraction.0.denominator() / (&common).gcd(fraction.0.denominator());
        }
    }
    common
}

impl Index<(usize, usize)> for Matrix {
    type Output = Fraction;

    fn index(&self, (i, j): (usize, usize)) -> &Fraction {
        &self.0[i][j]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut Fraction {
        &mut self.0[i][j]
    }
}

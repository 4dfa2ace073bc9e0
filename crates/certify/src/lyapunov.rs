//! Solutions of the Lyapunov equation AᵀP + PA = −Q.

use meanpath_linalg::{LyapunovSolver, Matrix as Floats, dense, vector};
use meanpath_verify::{Error, Fraction, Matrix};

use crate::no_witness;
use crate::numbers::{DIGITS, rounded, symmetric};

/// The most rows of an A for which the equation is solved in fractions, and the digits that are kept of A and of P.
const LARGEST_EXACT: usize = 10;
const EXACT_DIGITS: usize = 36;

pub(crate) fn solve(a: &Floats, q: &Floats) -> Result<Floats, Error> {
    LyapunovSolver::new(&a.transpose().to_owned())
        .and_then(|solver| solver.solve(q))
        .map_err(|_| no_witness())
}

/// Some P for which Q is at least 2I: with that, and with a Q that follows the sizes of A's columns.
pub(crate) fn candidates(a: &Floats) -> Vec<Matrix> {
    let sizes = Vec::from_iter(a.col_iter().map(|column| column.norm_l2()));
    let graded = vector::scaled(2.0 / vector::min(sizes.iter().copied()), &sizes);
    let solutions =
        [vec![2.0; sizes.len()], graded].into_iter().flat_map(|q| solve(a, &dense::diagonal(&q)));
    solutions.flat_map(|p| DIGITS.map(|digits| symmetric(&p, digits))).flatten().collect()
}

/// The P for Q = 2I, with far more digits than floats have.
pub(crate) fn exact(a: &Matrix) -> Result<Matrix, Error> {
    let size = a.size();
    if size > LARGEST_EXACT {
        return Err(Error::TooLarge("a matrix this near the edge"));
    }
    let (a, places) =
        (Matrix::from_fn(size, size, |i, j| rounded(&a[(i, j)], EXACT_DIGITS)), Triangle(size));
    let mut system = Matrix::zeros(places.count(), places.count());
    let mut right = Matrix::zeros(places.count(), 1);
    for (row, (i, j)) in places.all().enumerate() {
        for k in 0..size {
            system[(row, places.of(k, j))] += &a[(k, i)];
            system[(row, places.of(i, k))] += &a[(k, j)];
        }
        right[(row, 0)] = -Fraction::from(2 * usize::from(i == j));
    }
    let (numerators, denominator) = system.solve(&right)?.ok_or_else(no_witness)?;
    Ok(Matrix::from_fn(size, size, |i, j| {
        rounded(&(&numerators[(places.of(i, j), 0)] / &denominator), EXACT_DIGITS)
    }))
}

/// The unknowns of a symmetric matrix with so many rows.
#[derive(Clone, Copy)]
pub(crate) struct Triangle(pub(crate) usize);

impl Triangle {
    pub(crate) fn count(self) -> usize {
        self.0 * (self.0 + 1) / 2
    }

    pub(crate) fn all(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.0).flat_map(|i| (0..=i).map(move |j| (i, j)))
    }

    pub(crate) fn of(self, i: usize, j: usize) -> usize {
        Self(i.max(j)).count() + i.min(j)
    }
}

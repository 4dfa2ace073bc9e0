//! The eigenvalues of a candidate, and how they move with its matrix.

use meanpath_linalg::{Matrix, dense, vector};
use meanpath_sa::rule::Successor;

use crate::field::Mean;
use crate::tape::Real;
use crate::{Candidate, MeanField};

/// An eigenvalue below this share of the matrix belongs to a direction that never moves.
const STILL: f64 = 1e-9;
/// A real part above this share is no rounding, even of a double eigenvalue.
const GROWING: f64 = 1e-7;
/// A greedy action must lead by this share of the values, so that noise does not take a run across the wall.
const CLEAR_LEAD: f64 = 0.02;

pub(crate) type Eigenvalue = (f64, f64);

/// How far a search got.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reach {
    /// The number of candidates.
    pub tried: u64,
    /// The largest real part of an eigenvalue, over E|φ|².
    pub rate: f64,
    /// The largest cosine of an eigenvalue's angle. At 0 it lies on the imaginary axis.
    pub cosine: f64,
}

impl Reach {
    pub(crate) const NOWHERE: Self = Self { tried: 0, rate: f64::NEG_INFINITY, cosine: -1.0 };

    pub(crate) fn join(&mut self, other: &Self) {
        *self = Self {
            tried: self.tried + other.tried,
            rate: self.rate.max(other.rate),
            cosine: self.cosine.max(other.cosine),
        };
    }
}

pub(crate) struct Spectrum {
    matrix: Vec<f64>,
    size: usize,
    /// The one with the largest real part, and the one that is nearest to the positive axis in angle.
    pub(crate) leading: Eigenvalue,
    pub(crate) turning: Eigenvalue,
    pub(crate) reach: Reach,
    /// The rate of growth over the size of the noise, which says how soon runs show it; 0 if nothing grows.
    pub(crate) visibility: f64,
}

pub(crate) fn cosine((real, imaginary): Eigenvalue) -> f64 {
    real / real.hypot(imaginary)
}

impl Spectrum {
    pub(crate) fn of<T: Real>(mean: &Mean<T>) -> Option<Self> {
        let matrix = Vec::from_iter(mean.matrix.iter().map(|entry| entry.value()));
        let (size, largest) = (matrix.len().isqrt(), vector::sup_norm(&matrix));
        let mut values = match matrix[..] {
            [only] => vec![(only, 0.0)],
            [a, b, c, d] => {
                let (center, square) = (f64::midpoint(a, d), (0.5 * (a - d)).powi(2) + b * c);
                if square < 0.0 {
                    vec![(center, (-square).sqrt())]
                } else {
                    vec![(center + square.sqrt(), 0.0), (center - square.sqrt(), 0.0)]
                }
            }
            _ => dense::eigenvalues(&Matrix::from_fn(size, size, |i, j| matrix[i * size + j]))
                .ok()?,
        };
        values.retain(|(real, imaginary)| real.hypot(*imaginary) > STILL * largest);
        let leading = *values.first()?;
        let turning = values
            .into_iter()
            .fold(leading, |best, other| if cosine(other) > cosine(best) { other } else { best });
        let reach =
            Reach { tried: 1, rate: leading.0 / mean.scale.value(), cosine: cosine(turning) };
        let visibility =
            if leading.0 > GROWING * largest { leading.0 / mean.noise.value().sqrt() } else { 0.0 };
        Some(Self { matrix, size, leading, turning, reach, visibility })
    }

    fn eigenvector(&self, value: Eigenvalue, is_left: bool) -> (Vec<f64>, Vec<f64>) {
        let entry = |i: usize, j: usize| {
            self.matrix[if is_left { j * self.size + i } else { i * self.size + j }]
        };
        dense::eigenvector(&Matrix::from_fn(self.size, self.size, entry), value)
    }

    /// The derivative of Re(ωλ) by each entry of A. With its left and right eigenvectors, dλ = lᵀ(dA)r / lᵀr.
    pub(crate) fn slopes(&self, value: Eigenvalue, omega: Eigenvalue) -> Vec<f64> {
        if self.size == 1 {
            return vec![omega.0];
        }
        let times = |a: Eigenvalue, b: Eigenvalue| (a.0 * b.0 - a.1 * b.1, a.0 * b.1 + a.1 * b.0);
        let (left, right) = (self.eigenvector(value, true), self.eigenvector(value, false));
        let product = |i: usize, j: usize| times((left.0[i], left.1[i]), (right.0[j], right.1[j]));
        let overlap = (0..self.size)
            .map(|i| product(i, i))
            .fold((0.0, 0.0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
        let square = overlap.0.powi(2) + overlap.1.powi(2);
        let factor = times(omega, (overlap.0 / square, -overlap.1 / square));
        (0..self.matrix.len())
            .map(|index| times(factor, product(index / self.size, index % self.size)).0)
            .collect()
    }
}

impl MeanField<'_> {
    /// The largest real part of an eigenvalue that moves, unless the candidate has no mean field.
    pub fn abscissa(&self, candidate: &Candidate) -> Option<f64> {
        Some(Spectrum::of(&self.mean(&candidate.numbers, &candidate.greedy)?)?.leading.0)
    }

    /// The main weights of the leading solution. Of its two signs, this is the one under which more of the greedy actions are.
    pub(crate) fn direction(&self, candidate: &Candidate, spectrum: &Spectrum) -> Vec<f64> {
        let (real, imaginary) = spectrum.eigenvector(spectrum.leading, false);
        let [real, imaginary] = [real, imaginary].map(|part| part[self.layout.main()].to_vec());
        let direction =
            if vector::norm(&real) >= vector::norm(&imaginary) { real } else { imaginary };
        let opposite = vector::scaled(-1.0, &direction);
        let is_better = match self.rule.successor {
            Successor::Greedy(_) => {
                let agreement = |own: &[f64]| {
                    greedy_actions(candidate, own)
                        .0
                        .iter()
                        .zip(&candidate.greedy)
                        .filter(|(a, b)| a == b)
                        .count()
                };
                agreement(&opposite) > agreement(&direction)
            }
            _ => direction.iter().sum::<f64>() < 0.0,
        };
        if is_better { opposite } else { direction }
    }

    /// The visibility of the growth. If the rule has a greedy action, the growing solution must be a ray along which the
    /// candidate's actions are greedy, and those become the ones that are.
    pub(crate) fn follow(&self, candidate: &mut Candidate, spectrum: &Spectrum) -> f64 {
        let Successor::Greedy(_) = self.rule.successor else { return spectrum.visibility };
        let (greedy, is_clear) = greedy_actions(candidate, &self.direction(candidate, spectrum));
        let is_ray = is_clear && spectrum.leading.1 == 0.0 && greedy == candidate.greedy;
        candidate.greedy = greedy;
        if is_ray { spectrum.visibility } else { 0.0 }
    }
}

/// The best action of each state, and whether each leads clearly or has the features of its rival.
fn greedy_actions(candidate: &Candidate, theta: &[f64]) -> (Vec<usize>, bool) {
    let (shape, mut is_clear) = (candidate.shape, true);
    let values = Vec::from_iter(
        (0..shape.pairs()).map(|pair| vector::dot(&candidate.features(pair), theta)),
    );
    let mut actions = Vec::new();
    for first in (0..shape.pairs()).step_by(shape.actions) {
        let pairs = first..first + shape.actions;
        let best =
            pairs.clone().rev().max_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap_or(first);
        let is_behind =
            |pair: usize| values[best] - values[pair] > CLEAR_LEAD * vector::sup_norm(&values);
        is_clear &= pairs
            .into_iter()
            .all(|pair| is_behind(pair) || candidate.features(pair) == candidate.features(best));
        actions.push(best - first);
    }
    (actions, is_clear)
}

//! How far noise scatters the runs around the mean ODE, taking the field as linear near the limit.

use meanpath_linalg::{Matrix, Subspace, dense, diffuse, vector};

use crate::Error;
use crate::field::along_basis;

/// The covariance of the weights and, if it is reported, of their average.
pub(super) enum Spread {
    /// Whole, in the coordinates of the directions that move.
    Whole {
        directions: Subspace,
        slope: Matrix,
        /// Γ.
        noise: Matrix,
        /// Of the weights, and then of their average.
        covariance: Matrix,
    },
    /// Each weight by itself, which leaves out the noise that it takes over from others.
    Entrywise {
        decays: Vec<f64>,
        noise: Vec<f64>,
        variances: Vec<f64>,
        average_variances: Option<Vec<f64>>,
    },
}

/// What the squared distance of the reported weights from the limit is made of.
#[derive(Clone, Copy, Default)]
pub(super) struct Scatter {
    /// tr C.
    pub(super) variance: f64,
    /// Var |m + ξ|² = 2 tr C² + 4mᵀCm, for a Gaussian ξ of covariance C around the bias m.
    pub(super) variance_of_square: f64,
}

impl Scatter {
    /// The median of |m + ξ|, by Wilson and Hilferty's cube of a normal variable.
    pub(super) fn median(self, bias: f64) -> f64 {
        let mean = bias * bias + self.variance;
        let skew = if mean > 0.0 { self.variance_of_square / mean / mean / 9.0 } else { 0.0 };
        (mean * (1.0 - skew.clamp(0.0, 2.0 / 9.0)).powi(3)).sqrt()
    }
}

impl Spread {
    pub(super) fn whole(
        directions: Subspace,
        slope: Matrix,
        noise: &Matrix,
        averages: bool,
    ) -> Self {
        let size = directions.dimension() * (1 + usize::from(averages));
        Self::Whole {
            noise: directions.restrict(noise),
            directions,
            slope,
            covariance: Matrix::zeros(size, size),
        }
    }

    pub(super) fn entrywise(decays: Vec<f64>, noise: Vec<f64>, averages: bool) -> Self {
        let variances = vec![0.0; noise.len()];
        Self::Entrywise {
            decays,
            noise,
            average_variances: averages.then(|| variances.clone()),
            variances,
        }
    }

    /// Goes from one count of steps to a later one, between which each weight has lived through `times`.
    pub(super) fn advance(&mut self, [from, to]: [f64; 2], times: &[f64]) -> Result<(), Error> {
        let count = to - from;
        match self {
            Self::Whole { directions, slope, noise, covariance } => {
                let (times, size) = (along_basis(directions, times), slope.nrows());
                let mut drift = Matrix::zeros(covariance.nrows(), covariance.nrows());
                let mut intensity = drift.clone();
                drift.get_mut(..size, ..size).copy_from(dense::scaled_rows(&times, slope));
                intensity
                    .get_mut(..size, ..size)
                    .copy_from(dense::scaled_both_ways(&times, noise) / count);
                // The average obeys dx̄/dn = (x − x̄)/n.
                let forgetting = (to / from.max(0.5)).ln();
                for k in size..covariance.nrows() {
                    drift[(k, k - size)] = forgetting;
                    drift[(k, k)] = -forgetting;
                }
                let stride = diffuse(&drift, &intensity)?;
                *covariance =
                    &stride.flow * &*covariance * stride.flow.transpose() + stride.covariance;
            }
            Self::Entrywise { decays, noise, variances, average_variances } => {
                for (j, variance) in variances.iter_mut().enumerate() {
                    let folds = 2.0 * decays[j] * times[j];
                    let kept = if folds > 0.0 { -(-folds).exp_m1() / folds } else { 1.0 };
                    *variance =
                        *variance * (-folds).exp() + kept * noise[j] * times[j] * times[j] / count;
                    if let Some(averaged) = average_variances {
                        // Early on the average is about as scattered as the weight, and later it has Γ/(λ²n).
                        averaged[j] = variance.min(noise[j] / (decays[j] * decays[j] * to));
                    }
                }
            }
        }
        Ok(())
    }

    /// The scatter of the reported main weights, which are the last ones, around their `bias`.
    pub(super) fn scatter(&self, bias: &[f64]) -> Scatter {
        match self {
            Self::Whole { directions, slope, covariance, .. } => {
                let first = covariance.nrows() - slope.nrows();
                let main = directions.basis().get(directions.basis().nrows() - bias.len().., ..);
                let of_main = main * covariance.get(first.., first..) * main.transpose();
                let cross = dense::quadratic_form(&of_main, bias);
                Scatter {
                    variance: dense::trace(&of_main).max(0.0),
                    variance_of_square: 2.0 * of_main.squared_norm_l2() + 4.0 * cross,
                }
            }
            Self::Entrywise { variances, average_variances, .. } => {
                let all = average_variances.as_ref().unwrap_or(variances);
                let main = &all[all.len() - bias.len()..];
                let cross = vector::dot(main, &vector::entrywise_product(bias, bias));
                Scatter {
                    variance: main.iter().sum(),
                    variance_of_square: 2.0 * vector::dot(main, main) + 4.0 * cross,
                }
            }
        }
    }
}

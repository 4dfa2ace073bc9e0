use meanpath_linalg::{Matrix, dense, vector};

use crate::error::expect_count;
use crate::{Error, Features, RewardProcess};

/// The root of Σ d·x². An entry of weight zero does not count, even if it is not a number.
pub fn weighted_norm(weights: &[f64], x: &[f64]) -> f64 {
    vector::sum_of_pairs(weights, x, |d, x| if d > 0.0 { d * x * x } else { 0.0 }).sqrt()
}

/// The projection Π onto the span of the features, in the norm weighted by d.
#[derive(Clone, Debug)]
pub struct Projection {
    features: Features,
    weights: Vec<f64>,
    /// W with WᵀW = (ΦᵀDΦ)⁺, so that the features may be dependent.
    whitening: Matrix,
}

impl Projection {
    /// The projection for a weight d on each row of the features.
    pub fn new(features: &Features, weights: &[f64]) -> Result<Self, Error> {
        expect_count("weights, one for each row of the features", features.rows(), weights.len())?;
        let whitening = dense::whitening(&features.gram(weights))?;
        Ok(Self { features: features.clone(), weights: weights.to_vec(), whitening })
    }

    /// Weights θ with Φθ = Πv: the best fit.
    pub fn fit(&self, values: &[f64]) -> Vec<f64> {
        dense::apply_transpose(&self.whitening, &self.coordinates(values))
    }

    /// |Πv|.
    pub fn projected_norm(&self, values: &[f64]) -> f64 {
        vector::norm(&self.coordinates(values))
    }

    /// The root mean squared value error |Φθ − v|.
    pub fn value_error(&self, theta: &[f64], values: &[f64]) -> Result<f64, Error> {
        Ok(weighted_norm(&self.weights, &vector::difference(&self.estimates(theta)?, values)))
    }

    /// The root projected Bellman error |ΠT_λΦθ − Φθ|.
    pub fn bellman_error(
        &self,
        theta: &[f64],
        process: &RewardProcess,
        lambda: f64,
    ) -> Result<f64, Error> {
        let estimates = self.estimates(theta)?;
        Ok(self.projected_norm(&vector::difference(
            &process.lambda_bellman(lambda, &estimates)?,
            &estimates,
        )))
    }

    /// W, for which |Πv| = |WΦᵀDv|.
    pub fn whitening(&self) -> &Matrix {
        &self.whitening
    }

    fn estimates(&self, theta: &[f64]) -> Result<Vec<f64>, Error> {
        expect_count("weights", self.features.count(), theta.len())?;
        Ok(self.features.matrix().apply(theta))
    }

    /// Πv in a basis that is orthonormal for the weighted norm.
    fn coordinates(&self, values: &[f64]) -> Vec<f64> {
        let weighted =
            self.weights.iter().zip(values).map(|(&d, v)| if d > 0.0 { d * v } else { 0.0 });
        dense::apply(
            &self.whitening,
            &self.features.matrix().apply_transpose(&weighted.collect::<Vec<_>>()),
        )
    }
}

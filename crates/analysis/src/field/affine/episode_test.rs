//! Whether two runs draw together in mean square, from the [episodes](super::episodes).
//!
//! They do exactly when L = E[M ⊗ M] has spectral radius below 1. And L keeps matrices positive semidefinite, so if
//! X − E[MᵀXM] ≻ 0, that is so exactly when X ≻ 0.

use std::sync::Arc;

use meanpath_linalg::{Matrix, dense, vector};

use super::Affine;
use super::episodes::{Changes, Episodes, lower_triangle};
use crate::Error;
use crate::memo::Memo;
use crate::process::Steps;
use crate::request::Budget;

/// The search for a stable power of 2 begins at about so many times the step at which an update is as large as the
/// error, and tries so many.
const BOLDEST: f64 = 8.0;
const HALVINGS: i32 = 12;

pub(super) struct EpisodeTest {
    episodes: Episodes,
    /// By the step sizes.
    solved: Memo<Vec<f64>, Radius>,
    /// By the gains, a large main step that is stable, with its X.
    anchors: Memo<Vec<f64>, Option<(f64, Arc<Matrix>)>>,
}

/// What is known of the spectral radius of L.
#[derive(Clone)]
pub(crate) enum Radius {
    BelowOne(Arc<Matrix>),
    /// By an X that is not positive definite.
    NotBelowOne(Arc<Matrix>),
    /// A number above 1.
    AtLeast(f64),
    /// Rounding hides it.
    Unknown,
}

impl Affine<'_> {
    /// The radius at these constant steps; none if the class has no such episodes.
    pub(crate) fn episode_radius(
        &self,
        steps: &Steps,
        budget: Budget<'_>,
    ) -> Result<Option<Radius>, Error> {
        let new =
            |episodes| EpisodeTest { episodes, solved: Memo::default(), anchors: Memo::default() };
        let Some(test) = self.episodes.get_or_init(|| Episodes::of(self).map(new)) else {
            return Ok(None);
        };
        let dimension = test.episodes.dimension as f64;
        budget
            .afford(test.episodes.count() as f64 * dimension.powi(4) + dimension.powi(6) / 12.0)?;

        let (gains, step) = (steps.gains(None), steps.main_step());
        let sizes = steps.at(0);
        // A sweep's smaller steps need no solve of their own: the X of a larger one nearly always serves.
        let anchor = test
            .anchors
            .get(gains.clone(), || test.anchor(&gains, BOLDEST / self.steepness(&gains)))?;
        if let Some((largest, x)) = anchor
            && step < largest
            && has_surplus(&test.episodes.changes(&sizes), &x)
        {
            return Ok(Some(Radius::BelowOne(x)));
        }
        test.solve(sizes).map(Some)
    }
}

impl EpisodeTest {
    /// The first stable power of 2 below a main step.
    fn anchor(&self, gains: &[f64], boldest: f64) -> Result<Option<(f64, Arc<Matrix>)>, Error> {
        for step in
            (0..HALVINGS).map(|halvings| (boldest.log2().floor() - f64::from(halvings)).exp2())
        {
            if let Radius::BelowOne(x) = self.solve(vector::scaled(step, gains))? {
                return Ok(Some((step, x)));
            }
        }
        Ok(None)
    }

    fn solve(&self, sizes: Vec<f64>) -> Result<Radius, Error> {
        self.solved.get(sizes.clone(), || {
            let (changes, dimension) = (self.episodes.changes(&sizes), self.episodes.dimension);
            for bound in [Changes::least_radius, Changes::least_radius_by_pairs] {
                let least = bound(&changes);
                if least > 1.0 && least.is_finite() {
                    return Ok(Radius::AtLeast(least));
                }
            }
            let identity: Vec<f64> =
                lower_triangle(dimension).map(|(i, j)| f64::from(i == j)).collect();
            let entries = dense::solve_unchecked(&changes.surplus_matrix(), &identity);
            let x = Matrix::from_fn(dimension, dimension, |i, j| {
                entries[i.max(j) * (i.max(j) + 1) / 2 + i.min(j)]
            });
            if !has_surplus(&changes, &x) {
                return Ok(Radius::Unknown);
            }
            let rounding = 4.0 * f64::EPSILON * dimension as f64 * x.norm_l2();
            Ok(
                match [-rounding, rounding]
                    .map(|shift| dense::is_positive_definite(&dense::shifted(&x, shift)))
                {
                    [true, _] => Radius::BelowOne(Arc::new(x)),
                    [_, false] => Radius::NotBelowOne(Arc::new(x)),
                    _ => Radius::Unknown,
                },
            )
        })
    }
}

/// Whether X − E[MᵀXM] ≻ 0, beyond rounding.
fn has_surplus(changes: &Changes, x: &Matrix) -> bool {
    let (surplus, rounding) = changes.surplus(x);
    surplus.is_all_finite() && dense::is_positive_definite(&dense::shifted(&surplus, -rounding))
}

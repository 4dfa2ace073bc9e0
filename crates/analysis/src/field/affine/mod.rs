//! A recursion that is affine in the weights and in its traces. All about it is exact.

mod episode_test;
mod episodes;
mod exponent;
mod from_formulas;
mod from_learner;
mod logged;
mod mean;
mod mean_square;
mod moment_kernel;
mod moments;
mod moving;
mod neutral;
mod noise;
mod periodic;
mod preconditioner;
mod scales;
mod stability;
mod system;
mod traces;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use episode_test::EpisodeTest;
pub(crate) use episode_test::Radius;
pub(crate) use exponent::{Estimate, Moment};
pub(crate) use from_formulas::has_independent_states;
pub(crate) use logged::Parts;
use logged::ResampledOde;
pub(crate) use mean::MeanField;
use meanpath_linalg::{HurwitzTest, Matrix, Subspace, Uncertainty, dense, vector};
use meanpath_markov::ClosedClass;
use meanpath_ode::{AffineField, VectorField};
pub(crate) use moments::MomentOperator;
pub(crate) use noise::{LongRunNoise, Residual};
use system::{Direction, Fidelity, Vector};
pub(crate) use system::{LinearSystem, Outset};
pub(crate) use traces::Traces;

use super::{Landscape, MeanOde, Slope, along_basis};
use crate::Error;
use crate::memo::Memo;

/// The errors that solvers report are estimates, and each sum adds roundings of its own.
const SAFETY: f64 = 8.0;

/// The mean field Ax + b of one closed class.
pub(crate) struct Affine<'a> {
    system: Arc<LinearSystem<'a>>,
    traces: Arc<Traces>,
    moving: Subspace,
    mean: MeanField,
    /// A, in the coordinates of `moving`.
    matrix: Matrix,
    /// The error of A and b, as a share of the terms that make them up.
    relative_error: f64,
    /// For a log, what the mean is made of.
    parts: Option<Parts>,
    /// By the gains, the powers of the steps and the first weights.
    resamples: Memo<[Vec<f64>; 3], Arc<[ResampledOde]>>,
    /// By the gains.
    sampled_steps: Memo<Vec<f64>, f64>,
    tests: Memo<Vec<f64>, HurwitzTest>,
    /// By the limit.
    silences: Memo<Vec<f64>, bool>,
    long_run_noises: Memo<Vec<f64>, LongRunNoise>,
    /// By the steps that are held while the main one varies, and the budget.
    largest_steps: Memo<(mean_square::Path, f64), Result<f64, Error>>,
    /// By the steps.
    exponents: Memo<(Vec<f64>, Moment), Estimate>,
    /// By the gains and the first weights, on one time scale.
    landscapes: Memo<[Vec<f64>; 2], Arc<Landscape>>,
    episodes: OnceLock<Option<EpisodeTest>>,
}

impl<'a> Affine<'a> {
    /// Beyond this many weights, the eigenvalues and the Lyapunov equation of A take minutes.
    pub(crate) const LARGEST_DIMENSION: usize = 1500;

    /// The field of the system's closed class that lies within a class of the recursion's own chain.
    pub(crate) fn new(system: Arc<LinearSystem<'a>>, within: &ClosedClass) -> Result<Self, Error> {
        Self::check_dimension(system.dimension())?;
        let origin = |state: usize| system.origins.as_ref().map_or(state, |origins| origins[state]);
        let class =
            system.classes.closed.iter().find(|class| within.contains(origin(class.states()[0])));
        let class =
            class.ok_or(Error::unsupported("a closed class has no counterpart among the steps"))?;
        let traces = Arc::new(Traces::new(class, &system)?);
        let moving = system.moving_subspace(class.states())?;
        if let Some(log) = system.log {
            let parts = Parts::of(&system, log, &traces.chain);
            let mean = parts.field(&system)?;
            return Ok(Self {
                parts: Some(parts),
                ..Self::with_mean(system, traces, moving, mean)
            });
        }
        let means = traces.chain.mean()?;
        let mean = MeanField::at(&system, &traces.chain, &means)?;
        let solved = class.law_error() + traces.chain.mean_error(&means)?;
        Ok(Self {
            relative_error: SAFETY * (f64::EPSILON + solved),
            ..Self::with_mean(system, traces, moving, mean)
        })
    }

    fn with_mean(
        system: Arc<LinearSystem<'a>>,
        traces: Arc<Traces>,
        moving: Subspace,
        mean: MeanField,
    ) -> Self {
        Self {
            matrix: moving.restrict(mean.field.matrix()),
            relative_error: SAFETY * f64::EPSILON,
            parts: None,
            resamples: Memo::default(),
            sampled_steps: Memo::default(),
            system,
            traces,
            moving,
            mean,
            tests: Memo::default(),
            silences: Memo::default(),
            long_run_noises: Memo::default(),
            largest_steps: Memo::default(),
            exponents: Memo::default(),
            landscapes: Memo::default(),
            episodes: OnceLock::new(),
        }
    }

    pub(crate) fn check_dimension(weights: usize) -> Result<(), Error> {
        let most = Self::LARGEST_DIMENSION;
        if weights <= most {
            return Ok(());
        }
        Err(Error::unsupported(format!(
            "the matrix of {weights} weights is too large to test (the limit is {most}); use fewer features"
        )))
    }

    pub(crate) fn system(&self) -> &LinearSystem<'a> {
        &self.system
    }

    pub(crate) fn class(&self) -> &ClosedClass {
        self.traces.chain.class()
    }

    pub(crate) fn traces(&self) -> &Traces {
        &self.traces
    }

    pub(crate) fn moving(&self) -> &Subspace {
        &self.moving
    }

    /// Ax + b on all the weights.
    pub(crate) fn field(&self) -> &AffineField {
        &self.mean.field
    }

    /// diag(`gains`)·A, in the coordinates of the directions that move.
    pub(crate) fn gained_matrix(&self, gains: &[f64]) -> Matrix {
        dense::scaled_rows(&along_basis(&self.moving, gains), &self.matrix)
    }

    /// About the mean slope of a single update, under these gains.
    pub(crate) fn steepness(&self, gains: &[f64]) -> f64 {
        let rows = vector::entrywise_product(gains, &self.mean.row_sizes);
        vector::norm(&rows) * vector::norm(&self.mean.column_sizes)
    }

    /// How far rounding may have moved the entries of the [gained matrix](Self::gained_matrix).
    fn uncertainty(&self, gains: &[f64]) -> Uncertainty {
        let basis = dense::absolute(self.moving.basis());
        let rows = vector::entrywise_product(gains, &self.mean.row_sizes);
        Uncertainty {
            relative: self.relative_error,
            rows: dense::apply_transpose(&basis, &rows),
            columns: dense::apply_transpose(&basis, &self.mean.column_sizes),
        }
    }

    /// The directions in which the states on the way into the class move the weights, and it does not.
    pub(crate) fn residue(&self) -> Result<Vec<Vec<f64>>, Error> {
        let visited = [self.class().states(), &self.class().approaches()].concat();
        let wider = self.system.moving_subspace(&visited)?;
        if wider.dimension() <= self.moving.dimension() {
            return Ok(Vec::new());
        }
        let outside = |k: usize| {
            let direction = wider.basis().col_as_slice(k);
            vector::difference(direction, &self.moving.project(direction))
        };
        Ok((0..wider.dimension()).map(outside).collect())
    }
}

impl MeanOde for Affine<'_> {
    fn velocity(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        Ok(self.field().at(x))
    }

    fn slope(&self, _: &[f64]) -> Result<Slope, Error> {
        Ok(Slope::Dense(self.matrix.clone()))
    }

    fn directions(&self) -> Cow<'_, Subspace> {
        Cow::Borrowed(&self.moving)
    }

    fn visits(&self, _: &[f64]) -> Result<Vec<f64>, Error> {
        if let Some(chances) = &self.system.coordinate_chances {
            return Ok(chances.clone());
        }
        if !self.moving.is_along_axes() {
            return Err(Error::unsupported(
                "on a local clock, blocks that move together are not analyzed",
            ));
        }
        let mut shares = vec![0.0; self.system.dimension()];
        for update in self.system.drift() {
            let Direction::Along(Vector::Row(lookup)) = &update.direction else { continue };
            for (k, flow) in self.class().flows() {
                for (j, _) in lookup.table.row(lookup.row(k.index)) {
                    shares[update.target.start + j] += flow;
                }
            }
        }
        Ok(shares)
    }

    fn work(&self) -> f64 {
        (self.moving.dimension() as f64 + 20.0).powi(3)
    }
}

//! A mean field as something to integrate.

use std::borrow::Cow;

use meanpath_linalg::{Matrix, Resolvent, Sparse, Subspace, dense, vector};
use meanpath_ode::{ROSENBROCK_GAMMA, StiffStep, VectorField, rosenbrock_step};

use crate::Error;

/// A mean field on all the weights, before any step sizes.
pub(crate) trait MeanOde: Sync {
    /// h(x).
    fn velocity(&self, x: &[f64]) -> Result<Vec<f64>, Error>;

    /// The Jacobian at x or, where h has none, that of a piece that holds x.
    fn slope(&self, x: &[f64]) -> Result<Slope, Error>;

    /// The directions in which the weights move.
    fn directions(&self) -> Cow<'_, Subspace>;

    /// The share of the steps at which each weight is written, which a local clock counts.
    fn visits(&self, _x: &[f64]) -> Result<Vec<f64>, Error> {
        let reason =
            "a local clock is analyzed only where the update is affine or a contraction of a table";
        Err(Error::unsupported(reason))
    }

    /// About how many multiplications one stiff step takes.
    fn work(&self) -> f64;

    /// One step of the ODE, in which each weight lives through a time of its own.
    fn step(&self, x: &[f64], slope: &Slope, times: &[f64]) -> Result<StiffStep, Error> {
        stiff_step(self, |x| self.velocity(x), x, slope, times)
    }
}

/// That step, for a `velocity` that moves in the directions of an ODE.
pub(super) fn stiff_step(
    ode: &(impl MeanOde + ?Sized),
    velocity: impl Fn(&[f64]) -> Result<Vec<f64>, Error>,
    x: &[f64],
    slope: &Slope,
    times: &[f64],
) -> Result<StiffStep, Error> {
    let velocity = |x: &[f64]| Ok(vector::entrywise_product(times, &velocity(x)?));
    let implicit = vector::scaled(ROSENBROCK_GAMMA, times);
    match slope {
        Slope::Sparse(slope) => rosenbrock_step(velocity, sparse_solver(slope, &implicit)?, x),
        Slope::Dense(slope) => {
            let directions = ode.directions();
            let timed = dense::scaled_rows(&along_basis(&directions, &implicit), slope);
            let factors = dense::Factors::new(&dense::shifted(&-timed, 1.0))?;
            let solve =
                |b: &[f64]| Ok(directions.embed(&factors.solve(&directions.coordinates(b))?));
            rosenbrock_step(velocity, solve, x)
        }
    }
}

/// A Jacobian.
pub(crate) enum Slope {
    /// In the coordinates of the directions that move.
    Dense(Matrix),
    /// On all the weights.
    Sparse(Sparse),
}

impl Slope {
    /// The matrix in the coordinates of the directions that move.
    pub(crate) fn within(self, directions: &Subspace) -> Matrix {
        match self {
            Self::Dense(matrix) => matrix,
            Self::Sparse(matrix) => directions.restrict(&matrix.to_dense()),
        }
    }
}

/// Applies (I − diag(`times`)J)⁻¹. Each row is divided by its diagonal, as times differ widely.
fn sparse_solver(
    slope: &Sparse,
    times: &[f64],
) -> Result<impl Fn(&[f64]) -> Result<Vec<f64>, Error> + use<>, Error> {
    let scales: Vec<f64> =
        (0..times.len()).map(|i| (1.0 + times[i] * slope.entry(i, i).abs()).recip()).collect();
    let row = |i: usize| {
        let factor = -scales[i] * times[i];
        slope.row(i).map(move |(j, entry)| (j, factor * entry)).chain([(i, scales[i])])
    };
    let resolvent =
        Resolvent::of_system(Sparse::from_rows(times.len(), (0..times.len()).map(row)))?;
    Ok(move |b: &[f64]| Ok(resolvent.solve(&vector::entrywise_product(&scales, b))?))
}

/// A number for each weight, as one for each basis vector. Weights that one basis vector mixes have
/// the same steps and one clock, so any of them stands for all.
pub(crate) fn along_basis(directions: &Subspace, of_weights: &[f64]) -> Vec<f64> {
    let of_basis_vector = |k: usize| {
        let entries = directions.basis().col_as_slice(k).iter().zip(of_weights);
        entries.max_by(|a, b| a.0.abs().total_cmp(&b.0.abs())).map_or(0.0, |(_, value)| *value)
    };
    (0..directions.dimension()).map(of_basis_vector).collect()
}

/// The plane through the first weights on which they move, with orthonormal coordinates.
#[derive(Clone, Debug)]
pub(crate) struct Chart<'a> {
    /// The part of the first weights that never changes.
    pub(crate) frozen: Vec<f64>,
    pub(crate) directions: &'a Subspace,
}

impl<'a> Chart<'a> {
    pub(crate) fn through(start: &[f64], directions: &'a Subspace) -> Self {
        let frozen = match directions.contains(start) {
            true => vec![0.0; start.len()],
            false => vector::difference(start, &directions.project(start)),
        };
        Self { frozen, directions }
    }

    pub(crate) fn weights(&self, coordinates: &[f64]) -> Vec<f64> {
        vector::plus_scaled(&self.frozen, 1.0, &self.directions.embed(coordinates))
    }

    pub(crate) fn coordinates(&self, weights: &[f64]) -> Vec<f64> {
        self.directions.coordinates(weights)
    }
}

/// A mean ODE as a plain field on all the weights; NaN where it cannot be computed.
pub(crate) struct AsField<'a> {
    pub(crate) ode: &'a dyn MeanOde,
    pub(crate) dimension: usize,
}

impl VectorField for AsField<'_> {
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn evaluate(&self, x: &[f64], velocity: &mut [f64]) {
        match self.ode.velocity(x) {
            Ok(found) => velocity.copy_from_slice(&found),
            Err(_) => velocity.fill(f64::NAN),
        }
    }
}

/// The field diag(gains)·h in the coordinates of a chart; NaN where it cannot be computed.
pub(crate) struct Charted<'a> {
    pub(crate) ode: &'a dyn MeanOde,
    pub(crate) chart: &'a Chart<'a>,
    /// For each coordinate.
    gains: Vec<f64>,
}

impl<'a> Charted<'a> {
    pub(crate) fn new(ode: &'a dyn MeanOde, chart: &'a Chart<'a>, gains: &[f64]) -> Self {
        Self { ode, chart, gains: along_basis(chart.directions, gains) }
    }
}

impl VectorField for Charted<'_> {
    fn dimension(&self) -> usize {
        self.gains.len()
    }

    fn evaluate(&self, y: &[f64], velocity: &mut [f64]) {
        match self.ode.velocity(&self.chart.weights(y)) {
            Ok(h) => velocity.copy_from_slice(&vector::entrywise_product(
                &self.gains,
                &self.chart.coordinates(&h),
            )),
            Err(_) => velocity.fill(f64::NAN),
        }
    }

    fn jacobian(&self, y: &[f64]) -> Matrix {
        match self.ode.slope(&self.chart.weights(y)) {
            Ok(slope) => dense::scaled_rows(&self.gains, &slope.within(self.chart.directions)),
            Err(_) => Matrix::full(y.len(), y.len(), f64::NAN),
        }
    }
}

/// The slopes of the chords from x − `behind`·v to x + `ahead`·v, along each direction v that moves.
pub(crate) fn chord_slopes(
    ode: &dyn MeanOde,
    x: &[f64],
    [behind, ahead]: [f64; 2],
) -> Result<Matrix, Error> {
    let directions = ode.directions();
    let mut columns = Vec::new();
    for k in 0..directions.dimension() {
        let along = |length| vector::plus_scaled(x, length, directions.basis().col_as_slice(k));
        let rise =
            vector::difference(&ode.velocity(&along(ahead))?, &ode.velocity(&along(-behind))?);
        columns.push(vector::scaled((behind + ahead).recip(), &directions.coordinates(&rise)));
    }
    Ok(dense::from_columns(&columns))
}

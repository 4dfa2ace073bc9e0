//! The mean ODE of weights that are projected onto a ball.

use std::borrow::Cow;

use meanpath_linalg::{Matrix, Subspace, dense, vector};

use super::curved::survey;
use super::mean_ode::Charted;
use super::{AttractorKind, Chart, Field, Landscape, MeanOde, Search, Slope, along_basis};
use crate::Error;
use crate::process::{Ball, Steps};
use crate::request::Budget;

/// A search covers no more weights than this.
const LARGEST_SEARCH: usize = 24;
/// How much steeper the wall is than the field. A solution overshoots the sphere by its inverse.
const STEEPNESS: f64 = 1e3;

/// The projected ODE, with a steep wall in place of the sphere: gains·h(Πx) − κ(x − Πx), where Π
/// projects. The zeros of this field project exactly onto the rest points of the projected ODE.
pub(crate) struct Confined<'a> {
    free: &'a dyn MeanOde,
    directions: Subspace,
    ball: Ball,
    /// κ over each weight's gain, since the gains are applied afterwards.
    wall: Vec<f64>,
}

impl<'a> Confined<'a> {
    pub(crate) fn new(free: &'a dyn MeanOde, gains: &[f64], ball: Ball) -> Result<Self, Error> {
        let directions = free.directions().into_owned();
        let origin = vec![0.0; gains.len()];
        let slope = free.slope(&origin)?.within(&directions).norm_l2();
        let push = vector::norm(&free.velocity(&origin)?) / ball.radius;
        let kappa = STEEPNESS * vector::sup_norm(gains) * slope.max(push);
        Ok(Self { free, directions, ball, wall: gains.iter().map(|gain| kappa / gain).collect() })
    }

    /// At most how far outside the ball a zero of this field lies.
    pub(crate) fn overshoot(ball: Ball) -> f64 {
        3.0 * ball.radius / STEEPNESS
    }
}

impl Ball {
    /// Πx.
    pub(crate) fn project(self, x: &[f64]) -> Vec<f64> {
        vector::scaled((self.radius / vector::norm(x)).min(1.0), x)
    }
}

impl MeanOde for Confined<'_> {
    fn velocity(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        let inside = self.ball.project(x);
        let push = vector::entrywise_product(&self.wall, &vector::difference(x, &inside));
        Ok(vector::difference(&self.free.velocity(&inside)?, &push))
    }

    fn slope(&self, x: &[f64]) -> Result<Slope, Error> {
        let free = self.free.slope(&self.ball.project(x))?.within(&self.directions);
        let shrink = self.ball.radius / vector::norm(x);
        if shrink >= 1.0 {
            return Ok(Slope::Dense(free));
        }
        // The derivative of Π shrinks the tangents, and drops the normal.
        let normal = vector::normalized(&self.directions.coordinates(x));
        let mut projection = Matrix::identity(normal.len(), normal.len()) * shrink;
        dense::add_outer(&mut projection, -shrink, &normal, &normal);
        let wall = along_basis(&self.directions, &self.wall);
        let push = dense::scaled_rows(&wall, &dense::shifted(&projection, -1.0));
        Ok(Slope::Dense(free * projection + push))
    }

    fn directions(&self) -> Cow<'_, Subspace> {
        Cow::Borrowed(&self.directions)
    }

    fn visits(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        self.free.visits(&self.ball.project(x))
    }

    fn work(&self) -> f64 {
        self.free.work() + 4.0 * (self.wall.len() as f64).powi(3)
    }
}

/// Where the solutions of the projected ODE go: exactly for a field that points inward, and else by a search.
pub(super) fn landscape(
    field: &Field<'_>,
    steps: &Steps,
    ball: Ball,
    start: &[f64],
    budget: Budget<'_>,
) -> Result<Landscape, Error> {
    if let Field::Actor(_) = field {
        return Err(Error::unsupported("a ball is not analyzed for an actor"));
    }
    if steps.one_time_scale().is_none() {
        let reason = "one ball holds the fast and the slow weights together, so projecting the fast ones drags the slow ones, \
                      and no theorem here covers that";
        return Err(Error::unsupported(reason));
    }
    if let Field::Relative(_) = field {
        return Err(Error::unsupported(
            "a ball is not analyzed for relative values on a local clock",
        ));
    }
    let too_many = || {
        Error::unsupported(format!(
            "a run may rest on the boundary of the ball, and such points are sought for at most {LARGEST_SEARCH} weights"
        ))
    };
    if field.affine().is_none() && start.len() > LARGEST_SEARCH {
        return Err(too_many());
    }
    let directions = field.mean_ode().directions();
    let chart = Chart::through(start, &directions);
    if vector::sup_norm(&chart.frozen) > 0.0 {
        let reason = "each projection also shrinks the part of the first weights that no update moves, so where that part ends is left to chance";
        return Err(Error::unsupported(reason));
    }
    let gains = field.gains(steps, start)?;
    if let Some(affine) = field.affine()
        && let Some(exact) = affine.confined_landscape(&gains, ball)?
    {
        return Ok(exact);
    } else if start.len() > LARGEST_SEARCH {
        return Err(too_many());
    }

    let confined = Confined::new(field.mean_ode(), &gains, ball)?;
    let charted = Charted::new(&confined, &chart, &gains);
    let search = Search { radius: ball.radius, density: 8.0 / start.len() as f64 };
    let mut found = survey(&charted, &ball.project(start), search, Some(ball.radius), budget)?;
    for rest in found.rests.iter_mut().filter(|rest| vector::norm(&rest.point) > ball.radius) {
        rest.kind = AttractorKind::Sliding;
        rest.point = ball.project(&rest.point);
    }
    Ok(found)
}

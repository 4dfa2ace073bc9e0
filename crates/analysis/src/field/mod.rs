//! Mean fields: what a recursion does on average within one closed class, and what follows from that
//! alone. Nothing here concludes anything about the runs.

mod actor;
mod affine;
mod confined;
mod control;
mod cubature;
mod curved;
mod landscape;
mod mean_ode;
mod one_step;
mod regularity;
mod relative;
mod rollout;
mod table;

use std::sync::Arc;

pub(crate) use actor::{Course, Ending, SlowField, Station};
pub(crate) use affine::{
    Affine, Estimate, LinearSystem, LongRunNoise, MeanField, Moment, MomentOperator, Outset, Parts,
    Radius, Residual, Traces, has_independent_states,
};
pub(crate) use confined::Confined;
pub(crate) use control::{EpsilonGreedy, Geometry, MeloMargin, Piecewise, SoftmaxField};
pub use curved::Search;
pub(crate) use curved::{Curved, Equilibrium, Supplied, Typed};
pub(crate) use landscape::{Coverage, Growth, Landscape, Obstacle, Rest};
pub(crate) use mean_ode::{AsField, Chart, MeanOde, Slope, along_basis, chord_slopes};
pub(crate) use one_step::OneStep;
pub(crate) use regularity::{LyapunovFacts, Regularity};
pub(crate) use relative::Relative;
pub(crate) use rollout::Rollout;
pub(crate) use table::Table;

use crate::process::{Ball, Steps};
use crate::request::Budget;
use crate::{AttractorKind, Error};

/// A mean field h, by its structure.
pub(crate) enum Field<'a> {
    /// h(x) = Ax + b.
    Affine(Affine<'a>),
    /// h(q) = D(Tq − q), for a T that never expands the sup norm.
    Table(Table<'a>),
    /// h(q) = D(Tq − q − f(q)), for a T that keeps constants and an f that estimates the average reward.
    Relative(Relative<'a>),
    /// Every entry of a table moves toward a sampled target at once.
    Synchronous(Rollout<'a>),
    /// Continuous, and affine in each greedy cone.
    Piecewise(Piecewise<'a>),
    /// Affine in each greedy cone, with jumps at the walls.
    EpsilonGreedy(EpsilonGreedy<'a>),
    /// h(w) = A(w)w + b(w), under a softmax policy.
    Softmax(SoftmaxField<'a>),
    /// That of an actor, with its critic at rest.
    Actor(SlowField<'a>),
    /// Typed as formulas, which may be affine.
    Typed(Typed<'a>),
    /// Known only by its values.
    Curved(Curved<'a>),
}

impl<'a> Field<'a> {
    /// The field as Ax + b, if it is that.
    pub(crate) fn affine(&self) -> Option<&Affine<'a>> {
        match self {
            Self::Affine(affine) => Some(affine),
            Self::Table(table) => table.affine.as_ref(),
            Self::Typed(typed) => typed.affine.as_ref(),
            _ => None,
        }
    }

    /// The field as that of a table, if it is that.
    pub(crate) fn table(&self) -> Option<&Table<'a>> {
        match self {
            Self::Table(table) => Some(table),
            Self::Synchronous(rollout) => rollout.table.as_ref(),
            _ => None,
        }
    }

    /// The greedy cones, in control with features.
    pub(crate) fn geometry(&self) -> Option<&Geometry<'a>> {
        match self {
            Self::Piecewise(field) => Some(&field.geometry),
            Self::EpsilonGreedy(field) => Some(&field.geometry),
            Self::Softmax(field) => Some(&field.geometry),
            _ => None,
        }
    }

    /// The field as a curved one, if it has no other form.
    pub(crate) fn curved(&self) -> Option<&Curved<'a>> {
        match self {
            Self::Curved(curved) | Self::Typed(Typed { affine: None, curved, .. }) => Some(curved),
            _ => None,
        }
    }

    /// The field as something to integrate.
    pub(crate) fn mean_ode(&self) -> &dyn MeanOde {
        match self {
            Self::Affine(affine) | Self::Typed(Typed { affine: Some(affine), .. }) => affine,
            Self::Table(table) | Self::Synchronous(Rollout { table: Some(table), .. }) => table,
            Self::Synchronous(rollout) => rollout,
            Self::Relative(relative) => relative,
            Self::Piecewise(field) => field,
            Self::EpsilonGreedy(field) => &field.geometry,
            Self::Softmax(field) => field,
            Self::Actor(field) => field,
            Self::Typed(Typed { curved, .. }) | Self::Curved(curved) => curved,
        }
    }

    /// Whether its attractors are found by a search, and not by solving for one.
    pub(crate) fn is_searched(&self) -> bool {
        match self {
            Self::Affine(_) | Self::Table(_) | Self::Synchronous(_) | Self::Relative(_) => false,
            Self::Typed(typed) => typed.affine.is_none(),
            Self::Piecewise(_)
            | Self::EpsilonGreedy(_)
            | Self::Softmax(_)
            | Self::Actor(_)
            | Self::Curved(_) => true,
        }
    }

    /// Whether the states on the way into the class move weights that the class does not.
    pub(crate) fn leaves_residue(&self) -> Result<bool, Error> {
        match self {
            Self::Affine(affine) | Self::Typed(Typed { affine: Some(affine), .. }) => {
                Ok(!affine.residue()?.is_empty())
            }
            Self::Table(table) => Ok(table.leaves_residue()),
            Self::Synchronous(_) => Ok(false),
            Self::Relative(_) => Ok(true),
            Self::Actor(field) => Ok(field.leaves_residue()),
            Self::Piecewise(Piecewise { geometry, .. })
            | Self::EpsilonGreedy(EpsilonGreedy { geometry, .. })
            | Self::Softmax(SoftmaxField { geometry, .. }) => geometry.leaves_residue(),
            Self::Typed(Typed { curved, .. }) | Self::Curved(curved) => Ok(curved.leaves_residue),
        }
    }

    /// Each weight's step in the long run as a multiple of the main one, with the weights at x.
    pub(crate) fn gains(&self, steps: &Steps, x: &[f64]) -> Result<Vec<f64>, Error> {
        let visits = steps.count_locally().then(|| self.mean_ode().visits(x)).transpose()?;
        Ok(steps.gains(visits.as_deref()))
    }

    /// Where the solutions of the mean ODE go.
    pub(crate) fn landscape(
        &self,
        steps: &Steps,
        constraint: Option<Ball>,
        start: &[f64],
        budget: Budget<'_>,
    ) -> Result<Arc<Landscape>, Error> {
        if let Some(ball) = constraint {
            return confined::landscape(self, steps, ball, start, budget).map(Arc::new);
        }
        let gains = || {
            steps.one_time_scale().ok_or(Error::unsupported(
                "several time scales are analyzed only where the mean field is affine",
            ))?;
            self.gains(steps, start)
        };
        match self {
            Self::Affine(affine) | Self::Typed(Typed { affine: Some(affine), .. }) => {
                affine.landscape(steps, start)
            }
            Self::Table(table) => table.landscape(steps, start),
            Self::Synchronous(rollout) => rollout.landscape(steps, start),
            Self::Relative(relative) => relative.landscape(start),
            Self::Actor(field) => Ok(field.survey(steps, start, budget)?.landscape.clone()),
            Self::Piecewise(field) => gains().and_then(|_| field.landscape(start, budget)),
            Self::EpsilonGreedy(field) => gains().and_then(|_| field.landscape(start, budget)),
            Self::Softmax(field) => gains().and_then(|_| field.landscape(start, budget)),
            Self::Typed(Typed { curved, .. }) | Self::Curved(curved) => {
                curved.landscape(&gains()?, start, budget)
            }
        }
    }

    /// What the ODE method asks of the field, beside its landscape. None where it does not apply.
    pub(crate) fn regularity(
        &self,
        ode: &Landscape,
        steps: &Steps,
        start: &[f64],
        budget: Budget<'_>,
    ) -> Result<Option<Arc<Regularity>>, Error> {
        let regularity = match self {
            // The contraction covers a local clock, and the ODE method does not.
            Self::Table(_) if steps.count_locally() => return Ok(None),
            Self::Table(Table { affine: Some(affine), .. }) if ode.spectrum.is_some() => {
                affine.regularity(ode, steps)?
            }
            Self::Table(table) => return Ok(table.regularity(ode)?.map(Arc::new)),
            Self::Affine(affine) | Self::Typed(Typed { affine: Some(affine), .. }) => {
                affine.regularity(ode, steps)?
            }
            Self::Piecewise(field) => field.regularity(ode)?,
            Self::Typed(Typed { curved, .. }) | Self::Curved(curved) => {
                return match curved.is_costly() {
                    true => Ok(None),
                    false => curved.regularity(&self.gains(steps, start)?, start, budget).map(Some),
                };
            }
            Self::Synchronous(_)
            | Self::Relative(_)
            | Self::EpsilonGreedy(_)
            | Self::Softmax(_)
            | Self::Actor(_) => return Ok(None),
        };
        Ok(Some(Arc::new(regularity)))
    }

    /// Melo's condition, for Q-learning under a fixed behavior.
    pub(crate) fn melo_margin(&self, budget: Budget<'_>) -> Result<Option<MeloMargin>, Error> {
        Ok(match self {
            Self::Table(table) if table.step.samples_stationary_law() => table.melo_margin(),
            Self::Piecewise(field) if field.geometry.step.samples_stationary_law() => {
                field.tests(budget)?.melo.clone()
            }
            _ => None,
        })
    }

    /// The affine field that agrees with this one near a rest point, in its mean and in its noise.
    pub(crate) fn tangent(&self, rest: &Rest) -> Result<Affine<'a>, Error> {
        match self {
            Self::Table(table) => table.tangent(&rest.point),
            Self::Piecewise(field) => field.tangent(rest),
            Self::Typed(typed) => typed.tangent(&rest.point),
            _ => Err(Error::unsupported("the noise at the limit has no closed form here")),
        }
    }
}

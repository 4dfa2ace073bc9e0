//! A mean field that is known only by its values. Whatever is found here is evidence.

mod averaged;
mod equilibria;
mod journey;
mod sampled;
mod sampled_facts;
mod search;
mod survey;
mod typed;

use std::borrow::Cow;
use std::sync::Arc;

pub(crate) use equilibria::{Equilibrium, find_equilibria};
pub(crate) use journey::{Ending, journey};
use meanpath_linalg::{Matrix, Subspace, vector};
use meanpath_ode::VectorField;
pub use search::Search;
use survey::short_survey;
pub(crate) use survey::survey;
pub(crate) use typed::Typed;

use super::mean_ode::Charted;
use super::{Affine, Chart, Landscape, MeanOde, Regularity, Slope, chord_slopes};
use crate::Error;
use crate::memo::Memo;
use crate::request::Budget;

/// Whether the values of a field come from a path of its noise.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sampling {
    Never,
    Once,
    /// That is too slow for a whole search.
    AtEachPoint,
}

/// What is known of a curved field, beside its values.
pub(crate) trait Source: Sync + Send {
    /// h(x), on all the weights.
    fn mean(&self, x: &[f64]) -> Result<Vec<f64>, Error>;

    /// The same with exact derivatives, if it has them. Every weight then moves.
    fn differentiable(&self) -> Option<&dyn VectorField> {
        None
    }

    /// About how many multiplications one value takes.
    fn work(&self) -> f64;

    /// A size that is typical of the weights, if the problem has one.
    fn unit(&self) -> Option<f64> {
        None
    }

    /// A bound on the root mean square of H − h at x, if it depends on x.
    fn deviation(&self, _x: &[f64]) -> Option<f64> {
        None
    }

    /// Numbers whose change of sign marks a kink.
    fn switches(&self, _x: &[f64]) -> Vec<f64> {
        Vec::new()
    }

    /// If only some coordinates move at a step, the chance of each.
    fn coordinate_chances(&self) -> Option<&[f64]> {
        None
    }

    fn sampling(&self) -> Sampling {
        Sampling::Never
    }

    /// If h is the mean of a small sample, a better estimate of h(x) and its standard error.
    fn refined(&self, _x: &[f64]) -> Option<[Vec<f64>; 2]> {
        None
    }
}

pub(crate) struct Curved<'a> {
    source: Box<dyn Source + 'a>,
    moving: Subspace,
    search: Search,
    /// Whether to try the theorems for martingale noise.
    tries_lyapunov: bool,
    pub(super) leaves_residue: bool,
    /// By the gains and the first weights.
    landscapes: Memo<[Vec<f64>; 2], Arc<Landscape>>,
    regularities: Memo<[Vec<f64>; 2], Arc<Regularity>>,
}

type PointFunction<'a> = Box<dyn Fn(&[f64]) -> f64 + Sync + 'a>;

/// A mean field that a program supplies.
pub(crate) struct Supplied<'a> {
    pub(crate) field: Box<dyn VectorField + Sync + 'a>,
    pub(crate) search: Search,
    pub(crate) deviation: Option<PointFunction<'a>>,
    pub(crate) has_markov_noise: bool,
}

impl Source for &Supplied<'_> {
    fn mean(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        Ok(self.field.at(x))
    }

    fn differentiable(&self) -> Option<&dyn VectorField> {
        Some(&*self.field)
    }

    fn work(&self) -> f64 {
        100.0 * self.field.dimension() as f64
    }

    fn deviation(&self, x: &[f64]) -> Option<f64> {
        self.deviation.as_ref().map(|deviation| deviation(x))
    }
}

impl<'a> Curved<'a> {
    fn new(source: Box<dyn Source + 'a>, moving: Subspace, search: Search) -> Self {
        let (landscapes, regularities) = Default::default();
        Self {
            source,
            moving,
            search,
            tries_lyapunov: false,
            leaves_residue: false,
            landscapes,
            regularities,
        }
    }

    /// A field on all of so many weights, for which every theorem is tried.
    fn everywhere(
        source: Box<dyn Source + 'a>,
        dimension: usize,
        search: Search,
    ) -> Result<Self, Error> {
        Affine::check_dimension(dimension)?;
        if !(search.radius > 0.0 && search.radius <= 1e12 && search.density <= 1e4)
            || dimension == 0
        {
            return Err(Error::unsupported(
                "the search needs a variable, a radius in (0, 1e12] and a density of at most 1e4",
            ));
        }
        Ok(Self { tries_lyapunov: true, ..Self::new(source, Subspace::whole(dimension), search) })
    }

    pub(crate) fn supplied(supplied: &'a Supplied<'a>) -> Result<Self, Error> {
        let curved =
            Self::everywhere(Box::new(supplied), supplied.field.dimension(), supplied.search)?;
        Ok(Self { tries_lyapunov: !supplied.has_markov_noise, ..curved })
    }

    /// The field with exact derivatives, if it has them.
    pub(crate) fn differentiable(&self) -> Option<&dyn VectorField> {
        self.source.differentiable()
    }

    pub(crate) fn is_sampled(&self) -> bool {
        self.source.sampling() != Sampling::Never
    }

    /// Whether its values cost too much to test the assumptions of the theorems at sample points.
    pub(crate) fn is_costly(&self) -> bool {
        /// That takes some 10⁵ values, which at this work each is many seconds.
        const DEAR: f64 = 3e5;
        self.source.sampling() == Sampling::AtEachPoint
            || (self.tries_lyapunov && self.source.work() > DEAR)
    }

    pub(crate) fn landscape(
        &self,
        gains: &[f64],
        start: &[f64],
        budget: Budget<'_>,
    ) -> Result<Arc<Landscape>, Error> {
        self.landscapes.get([gains.to_vec(), start.to_vec()], || {
            let dimension = self.moving.dimension() as f64;
            if dimension == 0.0 {
                return Err(Error::unsupported("the states that keep being visited have no features, so nothing is learned there"));
            }
            budget.afford(1000.0 * self.search.density * dimension * self.work())?;
            let chart = Chart::through(start, &self.moving);
            let field = Charted::new(self, &chart, gains);
            let unit = self.source.unit().or_else(|| self.unit_near(start));
            let mut landscape = match self.source.sampling() == Sampling::AtEachPoint {
                true => short_survey(&field, start, unit, budget)?,
                false => survey(&field, start, self.search, unit, budget)?,
            };
            for rest in landscape.rests.iter_mut().filter(|rest| rest.is_stable) {
                self.refine(&mut rest.point, &mut rest.error)?;
            }
            Ok(Arc::new(landscape))
        })
    }

    /// How far the noise at x pushes the weights against the slope there.
    fn unit_near(&self, x: &[f64]) -> Option<f64> {
        let slope = self.slope(x).ok()?.within(&self.moving).norm_l2();
        Some(self.source.deviation(x)? / slope).filter(|unit| unit.is_normal())
    }

    /// Moves a zero of a small sample's mean to that of the whole sample, by a few chord steps.
    fn refine(&self, point: &mut Vec<f64>, error: &mut f64) -> Result<(), Error> {
        const CHORD_STEPS: usize = 6;
        let slope = self.slope(point)?.within(&self.moving);
        let response =
            |h: &[f64]| meanpath_linalg::dense::solve(&slope, &self.moving.coordinates(h));
        for _ in 0..CHORD_STEPS {
            let Some([mean, spread]) = self.source.refined(point) else { break };
            let (Ok(step), Ok(blur)) = (response(&mean), response(&spread)) else { break };
            *point = vector::difference(point, &self.moving.embed(&step));
            *error = vector::norm(&step) + 4.0 * vector::norm(&blur);
        }
        Ok(())
    }

    pub(crate) fn regularity(
        &self,
        gains: &[f64],
        start: &[f64],
        budget: Budget<'_>,
    ) -> Result<Arc<Regularity>, Error> {
        self.regularities.get([gains.to_vec(), start.to_vec()], || {
            let landscape = self.landscape(gains, start, budget)?;
            budget.afford(2e5 * (self.moving.dimension() as f64).powi(4))?;
            let chart = Chart::through(start, &self.moving);
            sampled_facts::sample(self, &Charted::new(self, &chart, gains), &landscape, budget)
                .map(Arc::new)
        })
    }

    /// Whether the slopes on the two sides of x differ.
    pub(crate) fn has_kink_at(&self, x: &[f64], unit: f64) -> Result<bool, Error> {
        // Over so short a chord, curvature changes the slope by far less than the share that counts.
        const CHORD: f64 = 1e-6;
        const DIFFERENT: f64 = 1e-2;
        let width = CHORD * unit + CHORD * CHORD * vector::norm(x);
        let (ahead, behind) =
            (chord_slopes(self, x, [0.0, width])?, chord_slopes(self, x, [width, 0.0])?);
        let tangent: Matrix = self.slope(x)?.within(&self.moving);
        let gap = (&ahead - &behind).norm_l2().max((&ahead - tangent).norm_l2());
        Ok(gap.is_nan() || gap > DIFFERENT * ahead.norm_l2())
    }
}

impl MeanOde for Curved<'_> {
    fn velocity(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        self.source.mean(x)
    }

    fn slope(&self, x: &[f64]) -> Result<Slope, Error> {
        // An exact derivative can be 0/0 where the field is smooth enough, as that of x|x| is at 0.
        let exact = self.source.differentiable().map(|field| field.jacobian(x));
        if let Some(jacobian) = exact.filter(Matrix::is_all_finite) {
            return Ok(Slope::Dense(jacobian));
        }
        let width = 1e-6 * (self.source.unit().unwrap_or(1.0) + vector::norm(x));
        chord_slopes(self, x, [width; 2]).map(Slope::Dense)
    }

    fn directions(&self) -> Cow<'_, Subspace> {
        Cow::Borrowed(&self.moving)
    }

    fn visits(&self, _: &[f64]) -> Result<Vec<f64>, Error> {
        let unknown =
            Error::unsupported("a local clock is not analyzed for a rule that is not affine");
        self.source.coordinate_chances().map(<[f64]>::to_vec).ok_or(unknown)
    }

    fn work(&self) -> f64 {
        let dimension = self.moving.dimension() as f64;
        (2.0 + dimension) * self.source.work() + (dimension + 20.0).powi(3)
    }
}

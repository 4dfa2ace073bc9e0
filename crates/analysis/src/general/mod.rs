//! A mean field that is known only by its values. Whatever is found here is evidence.

mod equilibria;
mod estimated;
mod sampled_facts;

use std::sync::OnceLock;

pub(crate) use equilibria::{Equilibrium, find_equilibria};
pub(crate) use estimated::EstimatedStudy;
use meanpath_linalg::{Stability, vector};
use meanpath_markov::streams;
use meanpath_ode::VectorField;
use rand::RngExt;
use rand_distr::StandardNormal;
use sampled_facts::Survey;

use crate::affine::describe_ode;
use crate::text::{number, point};
use crate::theorems::Noise;
use crate::{Analysis, Attractor, Basis, Depth, Error, Request, Study};

/// Where and how densely a field is sampled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Search {
    /// Equilibria are sought in the ball of this radius.
    pub radius: f64,
    /// The number of starts for each decade of distance and each variable.
    pub density: f64,
}

impl Default for Search {
    fn default() -> Self {
        Self { radius: 1000.0, density: 20.0 }
    }
}

impl Search {
    /// Points around the origin, evenly spread over the decades of distance from `near` to `far`.
    /// Successive ones go along each axis and then in random directions.
    pub(crate) fn points(
        &self,
        dimension: usize,
        near: f64,
        far: f64,
        thinning: f64,
    ) -> Vec<Vec<f64>> {
        let count = ((far / near).log10() * self.density * dimension as f64 / thinning)
            .ceil()
            .max(4.0) as usize;
        let point = |(index, mut stream): (usize, meanpath_markov::Stream)| {
            let direction = match index % 5 {
                0 => vector::scaled(
                    if index % 2 == 0 { 1.0 } else { -1.0 },
                    &vector::unit(dimension, index / 10 % dimension),
                ),
                _ => vector::normalized(
                    &(0..dimension).map(|_| stream.sample(StandardNormal)).collect::<Vec<f64>>(),
                ),
            };
            vector::scaled(near * (far / near).powf(index as f64 / (count - 1) as f64), &direction)
        };
        streams(0, 0).take(count).enumerate().map(point).collect()
    }
}

type PointFunction<'a, T> = Box<dyn Fn(&[f64]) -> T + Sync + 'a>;

/// The study of a recursion whose mean field is supplied: by formulas, or by a closure with
/// numerical derivatives. The noise is taken to be a martingale difference of bounded variance.
///
/// ```
/// use meanpath_analysis::{General, Request, Search, Status, Study};
/// use meanpath_ode::FnField;
/// use meanpath_sa::{Schedule, Settings};
///
/// let field = FnField::new(1, |x: &[f64], f: &mut [f64]| f[0] = -x[0].tanh());
/// let settings = Settings::new(Schedule::new(1.0, 10.0, 1.0)?);
/// let analysis = General::new(field, Search::default()).analyze(&Request::new(&settings));
/// assert_eq!(analysis.theorems["gladyshev"].status, Status::Holds);
/// assert_eq!(analysis.theorems["borkar-meyn"].status, Status::Fails);
/// # Ok::<(), meanpath_sa::Error>(())
/// ```
pub struct General<'a> {
    field: Box<dyn VectorField + Sync + 'a>,
    search: Search,
    pub(crate) noise: Noise,
    /// Whether to try the theorems for martingale noise.
    pub(crate) tries_lyapunov: bool,
    /// The standard deviation of the noise at a point.
    deviation: Option<PointFunction<'a, f64>>,
    /// Functions whose change of sign marks a kink.
    pub(crate) switches: Option<PointFunction<'a, Vec<f64>>>,
    survey: OnceLock<Result<Survey, Error>>,
}

impl<'a> General<'a> {
    /// The study of this mean field.
    pub fn new(field: impl VectorField + Sync + 'a, search: Search) -> Self {
        let (noise, survey) = (Noise::Independent, OnceLock::new());
        Self {
            field: Box::new(field),
            search,
            noise,
            tries_lyapunov: true,
            deviation: None,
            switches: None,
            survey,
        }
    }

    /// The same, for noise whose standard deviation depends on the point.
    pub fn with_deviation(self, deviation: impl Fn(&[f64]) -> f64 + Sync + 'a) -> Self {
        Self { deviation: Some(Box::new(deviation)), ..self }
    }

    /// The same, for Markov noise that is taken to be ergodic.
    pub fn with_markov_noise(self) -> Self {
        Self { noise: Noise::General, tries_lyapunov: false, ..self }
    }

    pub(crate) fn survey(&self) -> Result<&Survey, Error> {
        if !(self.search.radius > 0.0 && self.search.radius <= 1e12 && self.search.density <= 1e4)
            || self.field.dimension() == 0
        {
            return Err(Error::Unsupported(
                "the search needs a variable, a radius in (0, 1e12] and a density of at most 1e4"
                    .into(),
            ));
        }
        self.survey.get_or_init(|| Survey::of(self)).as_ref().map_err(Clone::clone)
    }

    fn conclude(&self, analysis: &mut Analysis, survey: &Survey, request: &Request<'_>) {
        let (schedule, stable) = (&request.settings.step, survey.stable());

        match (&survey.escape, &stable[..]) {
            (Some(start), _) => analysis.conclude_growth(
                Basis::Evidence,
                &format!("without bound from {}", point(start)),
                schedule,
            ),
            (None, []) => analysis.leave_undecided(format!(
                "no stable equilibrium was found, and {}",
                analysis.nearest_miss()
            )),
            (None, [_]) => analysis.conclude_from_theorems(schedule),
            (None, several) => analysis.conclude_several(several.len(), schedule),
        }
    }
}

impl Study for General<'_> {
    fn weights(&self) -> usize {
        self.field.dimension()
    }

    fn examine(&self, request: &Request<'_>) -> Result<Analysis, Error> {
        let survey = self.survey()?;
        let mut analysis = Analysis { basis: Some(Basis::Evidence), ..Analysis::default() };
        match survey.stable()[..] {
            [] => {}
            [only] => {
                (analysis.limit, analysis.ode) =
                    (Some(only.point.clone()), Some(describe_ode(None, self.weights(), &only.test)))
            }
            ref several => {
                analysis.attractors = Some(
                    several
                        .iter()
                        .map(|each| Attractor { point: each.point.clone(), ..Attractor::default() })
                        .collect(),
                )
            }
        }
        analysis.try_theorems(&survey.facts, self.noise, &request.settings.step);
        self.conclude(&mut analysis, survey, request);
        let unstable = survey
            .equilibria
            .iter()
            .filter(|equilibrium| matches!(equilibrium.test.stability, Stability::Growing(_)))
            .count();
        analysis.notes.push(format!(
            "Equilibria were sought in the ball of radius {} from {} starts, spread over the decades of distance: {} found, {unstable} unstable.",
            number(self.search.radius),
            survey.starts,
            survey.equilibria.len(),
        ));
        if request.depth == Depth::Figures {
            analysis.forecast.mean_path =
                crate::mean_path::integrated_path(&*self.field, 0, None, request)?;
        }
        Ok(analysis)
    }

    fn mean_field(&self) -> Option<Box<dyn VectorField + '_>> {
        Some(Box::new(&*self.field))
    }
}

//! A rule that has no exact mean field: its increment is averaged over a sample of its noise.

use std::sync::OnceLock;

use meanpath_linalg::{Stability, Subspace, dense, hurwitz_test, vector};
use meanpath_markov::stream;
use meanpath_ode::{AffineField, FnField, VectorField};
use meanpath_sa::{Experience, Learner, NotAffine, Recursion, Settings};

use super::{General, Search};
use crate::affine::{affine_facts, describe_ode};
use crate::text::{number, point};
use crate::theorems::{Check, Noise};
use crate::{Analysis, Basis, Depth, Error, Request, Study};

const BURN_IN: usize = 1000;
/// The sample is cut into this many batches, whose spread gives the standard error.
const BATCHES: usize = 10;
const BATCH: usize = 10_000;
/// How many draws, spread over the sample, a search with many evaluations uses.
const COARSE: usize = 1000;
const LARGEST_DIMENSION: usize = 64;

pub(crate) struct EstimatedStudy<'a> {
    learner: &'a Learner,
    reason: NotAffine,
    sample: OnceLock<Vec<Experience>>,
}

impl<'a> EstimatedStudy<'a> {
    pub(crate) fn new(learner: &'a Learner, reason: NotAffine) -> Self {
        Self { learner, reason, sample: OnceLock::new() }
    }

    fn sample(&self) -> &[Experience] {
        self.sample.get_or_init(|| {
            let (x, mut stream) = (vec![0.0; self.learner.dimension()], stream(0, 0));
            let mut y = self.learner.start(&mut stream);
            let path = std::iter::repeat_with(|| {
                self.learner.advance(&mut y, &x, &mut stream);
                y.clone()
            });
            path.skip(BURN_IN).take(BATCHES * BATCH).collect()
        })
    }

    fn average<'y>(
        &self,
        x: &[f64],
        sample: impl ExactSizeIterator<Item = &'y Experience>,
    ) -> Vec<f64> {
        let (share, mut mean) = (1.0 / sample.len() as f64, vec![0.0; x.len()]);
        sample.for_each(|y| vector::add_scaled(&mut mean, share, &self.learner.increment_at(x, y)));
        mean
    }

    fn coarse(&self, x: &[f64]) -> Vec<f64> {
        // A stride that is prime does not lock onto a periodic chain.
        self.average(x, self.sample().iter().step_by(97).take(COARSE))
    }

    /// The field through the averages at 0 and at the unit vectors.
    fn fit(&self, average: impl Fn(&[f64]) -> Vec<f64>) -> Result<AffineField, Error> {
        let dimension = self.learner.dimension();
        let offset = average(&vec![0.0; dimension]);
        let columns: Vec<_> = (0..dimension)
            .map(|j| vector::difference(&average(&vector::unit(dimension, j)), &offset))
            .collect();
        Ok(AffineField::new(dense::from_columns(&columns), offset)?)
    }

    fn is_affine_in_weights(&self) -> Result<bool, Error> {
        let (fitted, points) = (
            self.fit(|x| self.coarse(x))?,
            Search { density: 0.0, ..Search::default() }.points(
                self.learner.dimension(),
                0.1,
                1e4,
                1.0,
            ),
        );
        Ok(points.iter().all(|x| {
            vector::distance(&fitted.at(x), &self.coarse(x)) <= 1e-9 * vector::norm(&fitted.at(x))
        }))
    }

    /// The span of the features that are visited, for each block of weights.
    fn moving(&self) -> Result<Subspace, Error> {
        let (learner, classes) = (self.learner, self.learner.task().classes()?);
        if classes.closed.len() > 1
            || learner.exploration().is_some()
            || learner.dimension() > LARGEST_DIMENSION
        {
            let limits = format!(
                "an estimate needs one closed class, a fixed behavior and at most {LARGEST_DIMENSION} weights"
            );
            return Err(Error::Unsupported(format!("{}, and {limits}", self.reason)));
        }
        let rows: std::collections::BTreeSet<_> =
            classes.closed[0].flows().map(|(k, _)| learner.row(k.index)).collect();
        let span = learner.features().span(&Vec::from_iter(rows))?;
        Ok(if learner.secondary() > 0 { span.times(&span) } else { span })
    }

    fn examine_affine(&self, plane: &Plane, request: &Request<'_>) -> Result<Analysis, Error> {
        let fit = |batch: &[Experience]| self.fit(|x| plane.gained(self.average(x, batch.iter())));
        let batches = self.sample().chunks(BATCH).map(fit).collect::<Result<Vec<_>, _>>()?;
        let whole = self.fit(|x| {
            vector::scaled(
                1.0 / BATCHES as f64,
                &batches
                    .iter()
                    .fold(vec![0.0; x.len()], |sum, h| vector::plus_scaled(&sum, 1.0, &h.at(x))),
            )
        })?;
        let field = whole.restricted(&plane.frozen, &plane.moving)?;
        let test = hurwitz_test(field.matrix(), 0.0)?;
        let abscissas = batches
            .iter()
            .map(|batch| Ok(hurwitz_test(&plane.moving.restrict(batch.matrix()), 0.0)?.abscissa));
        let spread = vector::distance(
            &abscissas.collect::<Result<Vec<_>, Error>>()?,
            &[test.abscissa; BATCHES],
        ) / BATCHES as f64;

        let mut analysis = Analysis {
            basis: Some(Basis::Evidence),
            ode: Some(describe_ode(Some(&whole), self.weights(), &test)),
            ..Analysis::default()
        };
        let schedule = &request.settings.step;
        let lipschitz = Check::of(
            true,
            field.matrix().norm_l2(),
            "H is affine in the weights, with a sample mean of norm #",
        );
        analysis.try_theorems(
            &affine_facts(&field, &test, lipschitz, false)?,
            Noise::General,
            schedule,
        );
        for theorem in analysis.theorems.values_mut() {
            theorem.basis = Basis::Evidence;
            theorem
                .assumptions
                .iter_mut()
                .for_each(|assumption| assumption.basis = Basis::Evidence);
        }
        match &test.stability {
            Stability::Growing(growth) if test.abscissa > 3.0 * spread => {
                analysis.conclude_growth(
                    Basis::Evidence,
                    &format!("along {}", point(&plane.moving.embed(&growth.direction))),
                    schedule,
                );
            }
            Stability::Hurwitz(_) if test.abscissa < -3.0 * spread => {
                analysis.limit = Some(plane.main_weights(&field.equilibrium()?));
                analysis.conclude_from_theorems(schedule);
            }
            _ => analysis.leave_undecided(format!(
                "the estimated abscissa {} ± {} may have either sign",
                number(test.abscissa),
                number(3.0 * spread)
            )),
        }
        if request.depth == Depth::Figures {
            let ungained = whole.with_gains(
                &plane
                    .gained(vec![1.0; plane.frozen.len()])
                    .iter()
                    .map(|gain| gain.recip())
                    .collect::<Vec<_>>(),
            )?;
            analysis.forecast.mean_path =
                crate::mean_path::affine_path(&ungained, plane.secondary, None, request)?;
        }
        Ok(analysis)
    }

    fn examine_curved(&self, plane: &Plane, request: &Request<'_>) -> Result<Analysis, Error> {
        let dimension = plane.moving.dimension();
        let on_plane = |average: &dyn Fn(&[f64]) -> Vec<f64>, y: &[f64]| {
            plane.moving.coordinates(&plane.gained(average(&plane.point(y))))
        };
        let coarse = FnField::new(dimension, |y: &[f64], h: &mut [f64]| {
            h.copy_from_slice(&on_plane(&|x| self.coarse(x), y))
        });
        let search = Search { radius: 100.0, density: 1.0 / dimension as f64 };
        let study = General::new(&coarse, search).with_markov_noise();
        let settings = Settings::new(request.settings.step);
        let mut analysis =
            study.examine(&Request { settings: &settings, depth: Depth::Verdict, ..*request })?;

        // The search saw a coarse sample. A few chord steps move its answers to the whole one.
        let refine = |y: &Vec<f64>| {
            let jacobian = coarse.jacobian(y);
            let chord = |y: Vec<f64>, _| {
                let step = dense::solve(
                    &jacobian,
                    &on_plane(&|x| self.average(x, self.sample().iter()), &y),
                );
                step.map_or(y.clone(), |step| vector::difference(&y, &step))
            };
            plane.main_weights(&(0..6).fold(y.clone(), chord))
        };
        if let Some(coordinates) = analysis.limit.take() {
            let limit = refine(&coordinates);
            analysis.sentence = analysis.sentence.replacen(&point(&coordinates), &point(&limit), 1);
            analysis.limit = Some(limit);
        }
        analysis
            .attractors
            .iter_mut()
            .flatten()
            .for_each(|attractor| attractor.point = refine(&attractor.point));
        Ok(analysis)
    }
}

impl Study for EstimatedStudy<'_> {
    fn weights(&self) -> usize {
        self.learner.features().count()
    }

    fn examine(&self, request: &Request<'_>) -> Result<Analysis, Error> {
        let examine = || {
            request.afford(1e8 * self.learner.dimension() as f64)?;
            let plane = Plane::new(self.learner, self.moving()?, request.settings)?;
            if self.is_affine_in_weights()? {
                self.examine_affine(&plane, request)
            } else {
                self.examine_curved(&plane, request)
            }
        };
        let mut analysis = examine().unwrap_or_else(|error| Analysis {
            basis: Some(Basis::Evidence),
            ..Analysis::undecided(error)
        });
        analysis.notes.push(format!(
            "Nothing is proved, because {}. The mean field is estimated from {} steps.",
            self.reason,
            BATCHES * BATCH
        ));
        Ok(analysis)
    }

    fn mean_field(&self) -> Option<Box<dyn VectorField + '_>> {
        self.moving().ok()?;
        Some(Box::new(FnField::new(self.learner.dimension(), |x: &[f64], h: &mut [f64]| {
            h.copy_from_slice(&self.coarse(x))
        })))
    }
}

/// The plane through the first weights on which they move.
struct Plane {
    moving: Subspace,
    frozen: Vec<f64>,
    secondary: usize,
    eta: f64,
}

impl Plane {
    fn new(learner: &Learner, moving: Subspace, settings: &Settings) -> Result<Self, Error> {
        let (secondary, (eta, schedule)) = (learner.secondary(), settings.secondary_schedule());
        if secondary > 0 && schedule.power() != settings.step.power() {
            return Err(Error::Unsupported("an estimated mean field needs one time scale".into()));
        }
        let start = settings.start(secondary, learner.features().count());
        let (frozen, eta) = (
            vector::difference(&start, &moving.project(&start)),
            eta * schedule.scale() / settings.step.scale(),
        );
        Ok(Self { moving, frozen, secondary, eta })
    }

    fn gained(&self, mut h: Vec<f64>) -> Vec<f64> {
        h[..self.secondary].iter_mut().for_each(|h| *h *= self.eta);
        h
    }

    fn point(&self, coordinates: &[f64]) -> Vec<f64> {
        vector::plus_scaled(&self.frozen, 1.0, &self.moving.embed(coordinates))
    }

    fn main_weights(&self, coordinates: &[f64]) -> Vec<f64> {
        self.point(coordinates).split_off(self.secondary)
    }
}

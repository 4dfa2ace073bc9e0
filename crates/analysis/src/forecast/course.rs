//! The forecast within one closed class: its mean ODE, and the scatter that noise adds around it.

use meanpath_linalg::{Matrix, abscissa, dense, vector};

use super::Pilot;
use super::finite_step::Offset;
use super::mean_path::MeanPath;
use super::outlook::{ARRIVED, Point, SETTLED, TARGET, rest_of};
use super::pilot::LARGEST_COVARIANCE;
use super::spread::{Scatter, Spread};
use crate::field::{Confined, MeanOde, Rest, Slope, along_basis, chord_slopes};
use crate::judgement::Ruling;
use crate::process::{Branch, Process, Reported, Track};
use crate::request::Budget;
use crate::stored::Precision;
use crate::{AttractorKind, Error};

/// The steps within which a sample of the noise is taken to have reached its closed class.
const BURN_IN: f64 = 100.0;

pub(super) struct Course<'a> {
    process: &'a Process<'a>,
    pub(super) chance: f64,
    rest: &'a Rest,
    path: MeanPath<'a>,
    spread: Option<Spread>,
    /// The variance of the main weights' increment in a single step.
    pub(super) jolt: f64,
    pub(super) offset: Option<Offset>,
    pub(super) precision: Precision,
}

impl<'a> Course<'a> {
    pub(super) fn new(
        class: (&'a Branch<'a>, &'a Ruling),
        ode: &'a dyn MeanOde,
        run: &Track,
        count: f64,
        first: f64,
        pilot: &Pilot<'_>,
        budget: Budget<'a>,
    ) -> Result<Option<Self>, Error> {
        let (Branch { chance, process, lag, .. }, Some(rest)) = (class.0, rest_of(class)) else {
            return Ok(None);
        };
        let mut path = MeanPath::new(ode, &process.steps, run, count, &rest.point, budget);
        // An average at a constant step tends to a point beside the rest point, and is followed as if they were one.
        let beside = class
            .1
            .center()
            .map_or(Vec::new(), |center| vector::difference(&center.point, &rest.point));
        vector::add_scaled(
            &mut path.average,
            -1.0,
            beside.get(process.steps.main().weights.clone()).unwrap_or_default(),
        );
        // Toward a jump the path chatters, and a sampled field has its zero a few errors away.
        let closest = if rest.kind == AttractorKind::Sliding { TARGET / 3.0 } else { ARRIVED };
        let overshoot = process
            .constraint
            .filter(|_| rest.kind == AttractorKind::Sliding)
            .map_or(0.0, Confined::overshoot);
        path.arrival = (closest * first).max(5.0 * rest.error).max(overshoot);

        let mut course = Self {
            process,
            chance: chance.unwrap_or(1.0),
            rest,
            path,
            spread: None,
            jolt: 0.0,
            offset: None,
            precision: Precision::Close,
        };
        // Noise that grows with n has no one size to spread the runs by.
        if lag.is_none_or(|lag| lag.amplification == 0.0) {
            course.add_spread(ode, SETTLED * first, pilot, budget)?;
        }
        Ok(Some(course))
    }

    /// `reach` is the distance at which the noise begins to matter.
    fn add_spread(
        &mut self,
        ode: &dyn MeanOde,
        reach: f64,
        pilot: &Pilot<'_>,
        budget: Budget<'_>,
    ) -> Result<(), Error> {
        let (process, limit) = (self.process, &self.rest.point);
        let Some(sample) = pilot.noise_at(limit, budget)? else { return Ok(()) };
        // A sample that is still on its way into the class says nothing about it.
        if pilot.entry_time() < BURN_IN {
            self.jolt = process.steps.main_part(&sample.one_step).iter().sum();
        }
        let averages = process.reported == Reported::Average;
        let exact = self.exact_noise(budget);
        if exact.is_none() || limit.len() > LARGEST_COVARIANCE {
            self.precision = Precision::Rough;
        }
        let Some(noise) = exact
            .as_ref()
            .or(sample.covariance.as_ref())
            .filter(|_| limit.len() <= LARGEST_COVARIANCE)
        else {
            let decays = match ode.slope(limit)? {
                Slope::Sparse(slope) => (0..limit.len()).map(|j| -slope.entry(j, j)).collect(),
                Slope::Dense(slope) => ode
                    .directions()
                    .extend(&slope)
                    .diagonal()
                    .column_vector()
                    .iter()
                    .map(|own| own.abs())
                    .collect(),
            };
            self.spread = Some(Spread::entrywise(decays, sample.long_run.clone(), averages));
            return Ok(());
        };

        let directions = ode.directions().into_owned();
        let mut slope = ode.slope(limit)?.within(&directions);
        let is_curved =
            process.field.curved().is_some() || self.rest.kind == AttractorKind::Sliding;
        if is_curved && reach > 0.0 {
            // Where the tangent misleads, the chords over the distance that matters stand in for it.
            let chords = chord_slopes(ode, limit, [reach; 2])?;
            if (&chords - &slope).norm_l2() > 0.5 * chords.norm_l2() || abscissa(&slope)? >= 0.0 {
                slope = chords;
                self.precision = Precision::Loose;
            }
        }
        let gains = along_basis(&directions, &process.field.gains(&process.steps, limit)?);
        if process.ode.spectrum.is_none() || is_curved {
            let is_stable = abscissa(&dense::scaled_rows(&gains, &slope))? <= 0.0;
            if !is_stable && process.field.table().is_none() {
                // No linear field describes the noise there, so the forecast is of the mean ODE alone.
                self.precision = Precision::Loose;
                return Ok(());
            }
        }
        self.spread = Some(Spread::whole(directions, slope, noise, averages));
        Ok(())
    }

    /// Γ, where it has a closed form.
    fn exact_noise(&self, budget: Budget<'_>) -> Option<Matrix> {
        let (field, limit) = (self.process.field, &self.rest.point);
        if self.rest.kind != AttractorKind::Interior || limit.len() > LARGEST_COVARIANCE {
            return None;
        }
        let noise = match field.affine() {
            Some(affine) => affine.long_run_noise(limit, budget),
            None => {
                field.tangent(self.rest).and_then(|tangent| tangent.long_run_noise(limit, budget))
            }
        };
        noise.ok().map(|noise| noise.covariance)
    }

    pub(super) fn advance(&mut self, [from, to]: [f64; 2]) -> Result<Point, Error> {
        let steps = &self.process.steps;
        let times = self.path.advance(to - from)?;
        let inside = self
            .process
            .constraint
            .map_or(self.path.weights.clone(), |ball| ball.project(&self.path.weights));
        let reported = match self.process.reported {
            Reported::Last => steps.main_part(&inside),
            Reported::Average => &self.path.average,
        };
        let left = vector::difference(reported, steps.main_part(&self.rest.point));
        let mut bias = left.clone();
        if let Some(offset) = &mut self.offset {
            vector::add_scaled(&mut bias, 1.0, &offset.advance(self.process, [from, to]));
        }
        let mut scatter = Scatter::default();
        if let Some(spread) = &mut self.spread {
            spread.advance([from, to], &times)?;
            scatter = spread.scatter(&bias);
        }
        if self.process.reported == Reported::Last {
            // Even increments that cancel in the long run keep the weights half a step from their mean.
            scatter.variance +=
                self.jolt * (steps.main().schedule.time_between(to, 1.0) / 2.0).powi(2);
        }
        // The main weights may only be passing their limit, while the others swing.
        let others = ..steps.main().weights.start;
        let unseen = vector::distance(&inside[others], &self.rest.point[others]);
        let (median, noise) = (scatter.median(vector::norm(&bias)), scatter.variance.sqrt());
        let offset = vector::distance(&bias, &left);
        Ok(Point {
            steps: to,
            median,
            bias: vector::norm(&left).hypot(unseen),
            noise: noise.hypot(offset),
        })
    }
}

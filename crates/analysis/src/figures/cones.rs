//! The cones, landmarks and sliding segments of a phase portrait, and a run's greedy policies.

use meanpath_linalg::vector;
use meanpath_markov::stream;
use meanpath_ode::{AffineField, Cone, VectorField};
use meanpath_sa::Run;

use super::portrait::View;
use crate::field::{Field, Geometry};
use crate::process::Process;
use crate::{Error, PlanePoint, Portrait, Region, Request};

/// With more cones than this in view, only the field is drawn.
const MOST_REGIONS: usize = 300;
const MOST_SWITCHES: usize = 1500;

pub(super) struct Cones<'a> {
    pub(super) geometry: &'a Geometry<'a>,
    pub(super) view: &'a View,
    pub(super) process: &'a Process<'a>,
}

impl Cones<'_> {
    pub(super) fn draw(&self, portrait: &mut Portrait, request: &Request<'_>) -> Result<(), Error> {
        let (fan, chart) = (&self.geometry.fan, self.geometry.chart(&self.process.start.weights));
        let mut cones: Vec<Cone> =
            self.view.grid(120).map(|point| fan.cone_at(&self.coordinates(point))).collect();
        cones.sort();
        cones.dedup();
        for cone in cones.iter().filter(|_| cones.len() <= MOST_REGIONS) {
            request.budget().go_on()?;
            let mut outline = self.view.corners();
            for wall in fan.walls(cone) {
                outline =
                    clip(&outline, |point| vector::dot(&wall.normal, &self.coordinates(point)));
            }
            let zero = match self.process.field {
                Field::Softmax(_) => None,
                _ => self.geometry.piece(cone)?.equilibrium().ok(),
            };
            if let Field::EpsilonGreedy(_) = self.process.field {
                for (&from, &to) in outline.iter().zip(outline.iter().cycle().skip(1)) {
                    portrait.sliding.extend(self.sliding_part(cone, [from, to])?);
                }
            }
            let landmark = zero.map(|zero| self.view.point(&chart.weights(&zero)));
            portrait.regions.push(Region { policy: self.label(cone), outline, landmark });
        }
        portrait.switches = self.switches(request)?;
        Ok(())
    }

    fn coordinates(&self, point: PlanePoint) -> Vec<f64> {
        self.geometry.space.coordinates(&self.view.weights(point))
    }

    /// The part of an edge of a cone along which both sides push into the wall. Of the two cones at a
    /// wall, the first draws it.
    fn sliding_part(
        &self,
        cone: &Cone,
        [from, to]: [PlanePoint; 2],
    ) -> Result<Option<[PlanePoint; 2]>, Error> {
        let fan = &self.geometry.fan;
        let middle = self.coordinates([from[0].midpoint(to[0]), from[1].midpoint(to[1])]);
        let size = vector::norm(&middle);
        let Some(wall) =
            fan.walls(cone).find(|wall| vector::dot(&wall.normal, &middle).abs() < 1e-9 * size)
        else {
            return Ok(None);
        };
        let other = fan.cone_at(&vector::plus_scaled(&middle, -1e-6 * size, &wall.normal));
        let (near, far) = (self.geometry.piece(cone)?, self.geometry.piece(&other)?);
        let pushes = |piece: &AffineField, point| {
            vector::dot(&wall.normal, &piece.at(&self.coordinates(point)))
        };
        let mut part =
            clip(&clip(&[from, to], |point| -pushes(&near, point)), |point| pushes(&far, point));
        part.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
        Ok(part
            .first()
            .zip(part.last())
            .filter(|_| *cone < other)
            .map(|(first, last)| [*first, *last]))
    }

    /// A policy as the action of each state that has a choice.
    fn label(&self, cone: &[usize]) -> String {
        let mdp = self.geometry.step.learner.task().mdp();
        let name =
            |action: usize| mdp.names().actions.get(action).cloned().unwrap_or(action.to_string());
        let choices =
            self.geometry.chosen_rows(cone).filter(|&(state, _)| mdp.available(state).count() > 1);
        choices.map(|(_, row)| name(row % mdp.actions())).collect::<Vec<_>>().join(" ")
    }

    /// The steps at which the greedy policy of run 0 changes, and the step at which the record ends.
    fn switches(&self, request: &Request<'_>) -> Result<Vec<(u64, String)>, Error> {
        let Geometry { step, fan, space, .. } = self.geometry;
        let mut run = Run::new(step.learner, request.settings, stream(request.seed, 0))?;
        let last = request.steps.min(20_000_000 / (step.learner.features().rows() as u64 + 200));
        let mut switches: Vec<(u64, Cone)> = Vec::new();
        for step in 0..=last {
            request.budget().go_on()?;
            let cone = fan.cone_at(&space.coordinates(run.x()));
            if switches.len() < MOST_SWITCHES
                && (step == last || switches.last().is_none_or(|(_, current)| *current != cone))
            {
                switches.push((step, cone));
            }
            run.step();
        }
        Ok(switches.iter().map(|(step, cone)| (*step, self.label(cone))).collect())
    }
}

/// The part of a convex polygon where an affine function is not negative (Sutherland and Hodgman).
fn clip(outline: &[PlanePoint], height: impl Fn(PlanePoint) -> f64) -> Vec<PlanePoint> {
    let mut kept = Vec::new();
    for (&from, &to) in outline.iter().zip(outline.iter().cycle().skip(1)) {
        let (here, there) = (height(from), height(to));
        kept.extend((here >= 0.0).then_some(from));
        kept.extend((here * there < 0.0).then(|| {
            [0, 1].map(|axis| from[axis] + here / (here - there) * (to[axis] - from[axis]))
        }));
    }
    kept
}

//! The cones, landmarks and sliding segments of a phase portrait, and a run's greedy policies.

use meanpath_linalg::vector;
use meanpath_markov::stream;
use meanpath_ode::{AffineField, Cone, VectorField};
use meanpath_sa::Run;

use super::geometry::Geometry;
use crate::portrait::{PlanePoint, Region, View};
use crate::{Analysis, Error, Request};

/// With more cones than this in view, only the field is drawn.
const MOST_REGIONS: usize = 300;
const MOST_SWITCHES: usize = 1500;

type Piece<'a> = &'a dyn Fn(&Cone) -> Result<AffineField, Error>;

impl Geometry<'_> {
    /// `field` and `piece` are in the coordinates of the geometry.
    pub(super) fn add_portrait(
        &self,
        analysis: &mut Analysis,
        field: &dyn VectorField,
        piece: Option<Piece<'_>>,
        request: &Request<'_>,
    ) -> Result<(), Error> {
        let Some(view) = View::new(self.step.learner, analysis, request)? else { return Ok(()) };
        let mut portrait = view.portrait(|w| self.direction(&field.at(&self.coordinates(w))));
        let at = |point: PlanePoint| self.coordinates(&view.weights(point));
        let mut cones: Vec<Cone> =
            view.grid(120).map(|point| self.fan.cone_at(&at(point))).collect();
        cones.sort();
        cones.dedup();
        for cone in cones.iter().filter(|_| cones.len() <= MOST_REGIONS) {
            let outline = self.fan.walls(cone).fold(view.corners(), |outline, wall| {
                clip(&outline, |point| vector::dot(&wall.normal, &at(point)))
            });
            let landmark = piece
                .and_then(|piece| piece(cone).ok()?.equilibrium().ok())
                .map(|x| view.point(&self.weights(&x)));
            if let Some(piece) = piece.filter(|_| self.step.learner.exploration().is_some()) {
                for (&from, &to) in outline.iter().zip(outline.iter().cycle().skip(1)) {
                    portrait.sliding.extend(self.sliding_part(cone, [from, to], &at, piece)?);
                }
            }
            portrait.regions.push(Region { policy: self.label(cone), outline, landmark });
        }
        portrait.switches = self.switches(request)?;
        analysis.portrait = Some(portrait);
        Ok(())
    }

    /// The part of an edge of a cone along which both sides push into the wall.
    fn sliding_part(
        &self,
        cone: &Cone,
        [from, to]: [PlanePoint; 2],
        at: &dyn Fn(PlanePoint) -> Vec<f64>,
        piece: Piece<'_>,
    ) -> Result<Option<[PlanePoint; 2]>, Error> {
        let middle = at([f64::midpoint(from[0], to[0]), f64::midpoint(from[1], to[1])]);
        let size = vector::norm(&middle);
        let Some(wall) = self
            .fan
            .walls(cone)
            .find(|wall| vector::dot(&wall.normal, &middle).abs() < 1e-9 * size)
        else {
            return Ok(None);
        };
        let other = self.fan.cone_at(&vector::plus_scaled(&middle, -1e-6 * size, &wall.normal));
        let (near, far) = (piece(cone)?, piece(&other)?);
        let pushes = |piece: &AffineField, point| vector::dot(&wall.normal, &piece.at(&at(point)));
        let part =
            clip(&clip(&[from, to], |point| -pushes(&near, point)), |point| pushes(&far, point));
        let ends = part
            .iter()
            .copied()
            .min_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal))
            .zip(
                part.iter()
                    .copied()
                    .max_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal)),
            );
        Ok(ends.filter(|_| *cone < other).map(Into::into))
    }

    /// A policy as the action of each state that has a choice.
    fn label(&self, cone: &[usize]) -> String {
        let mdp = self.step.learner.task().mdp();
        let name =
            |action: usize| mdp.names().actions.get(action).cloned().unwrap_or(action.to_string());
        let choices = self.chosen_rows(cone).filter(|&(state, _)| mdp.available(state).count() > 1);
        choices.map(|(_, row)| name(row % mdp.actions())).collect::<Vec<_>>().join(" ")
    }

    /// The steps at which the greedy policy of run 0 changes, and the step at which the record ends.
    fn switches(&self, request: &Request<'_>) -> Result<Vec<(u64, String)>, Error> {
        let mut run = Run::new(self.step.learner, request.settings, stream(request.seed, 0))?;
        let (mut switches, last) = (
            Vec::<(u64, Cone)>::new(),
            request.steps.min(20_000_000 / (self.phi.len() as u64 + 200)),
        );
        for step in 0..=last {
            let cone = self.fan.cone_at(&self.coordinates(run.x()));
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

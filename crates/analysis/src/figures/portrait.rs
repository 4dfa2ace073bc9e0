//! A phase portrait as data: the field, some runs and other curves, on the plane of two weights.

use meanpath_linalg::vector;
use meanpath_markov::streams;
use meanpath_ode::ConverseLyapunov;
use meanpath_sa::spaced_checkpoints;

use super::cones::Cones;
use crate::field::Field;
use crate::forecast::ConverseFunction;
use crate::judgement::Judged;
use crate::process::{Branch, Process, Runner};
use crate::{Error, PlanePoint, Portrait, Request};

const RUNS: usize = 12;
const MOST_STEPS: u64 = 20_000;
/// The arrows along each side.
const ARROWS: u32 = 17;
/// With more landmarks than this, the window does not reach out to them.
const FEW_LANDMARKS: usize = 8;
/// The level sets of a Lyapunov function, as shares of its largest value in view.
const LEVELS: [f64; 5] = [0.004, 0.02, 0.08, 0.25, 0.55];
const DEGREES_BETWEEN_RAYS: usize = 4;

/// A portrait is drawn for control with features and for typed recursions, if they have the two weights.
pub(super) fn portrait(
    judged: Judged<'_>,
    runner: &dyn Runner,
    request: &Request<'_>,
) -> Result<Option<Portrait>, Error> {
    let [Branch { process, .. }] = judged.branches else { return Ok(None) };
    let is_drawn = process.field.geometry().is_some() || matches!(process.field, Field::Typed(_));
    if !is_drawn
        || process.steps.carry()
        || request.plane.iter().any(|&axis| axis >= process.steps.dimension())
    {
        return Ok(None);
    }
    let mut runs = Vec::new();
    for stream in streams(request.seed, 0).take(RUNS) {
        request.budget().go_on()?;
        let path = runner.path(
            request.settings,
            stream,
            &spaced_checkpoints(request.steps.min(MOST_STEPS), 120),
        )?;
        let points = path.iter().map(|(_, weights)| request.plane.map(|axis| weights[axis]));
        runs.push(points.take_while(|point| vector::norm(point) < 1e12).collect());
    }
    let view = View::around(&anchors(process, request), &runs, request.plane);

    let mut portrait =
        Portrait { axes: view.axes, window: view.window, runs, ..Portrait::default() };
    for point in view.grid(ARROWS) {
        request.budget().go_on()?;
        let velocity = process.field.mean_ode().velocity(&view.weights(point));
        portrait.arrows.extend(
            velocity.ok().filter(|h| vector::is_finite(h)).map(|h| [point, view.point(&h)]),
        );
    }
    if let Some(geometry) = process.field.geometry() {
        Cones { geometry, view: &view, process }.draw(&mut portrait, request)?;
    }
    if let Ok(Some(converse)) = ConverseFunction::of(judged, request) {
        portrait.levels = view.level_sets(&converse.function)?;
    }
    Ok(Some(portrait))
}

/// The points that must be in view. The plane goes through the first.
fn anchors(process: &Process<'_>, request: &Request<'_>) -> Vec<Vec<f64>> {
    let mut anchors = Vec::new();
    for rest in process.ode.attractors() {
        anchors.push(rest.point.clone());
        anchors.extend(rest.extent.iter().flatten().cloned());
    }
    anchors.push(process.start.weights.clone());
    if let Field::EpsilonGreedy(field) = process.field
        && let Ok(survey) = field.survey(request.budget())
        && survey.landmarks.len() <= FEW_LANDMARKS
    {
        let chart = field.geometry.chart(&process.start.weights);
        anchors.extend(survey.landmarks.iter().map(|(_, zero, _)| chart.weights(zero)));
    }
    anchors
}

/// The plane and the window of a portrait.
pub(super) struct View {
    axes: [usize; 2],
    /// A point of the plane.
    through: Vec<f64>,
    window: [PlanePoint; 2],
}

impl View {
    /// A window around some points and most of what some runs visit.
    fn around(anchors: &[Vec<f64>], runs: &[Vec<PlanePoint>], axes: [usize; 2]) -> Self {
        let limits = [0, 1].map(|axis| {
            let mut visited: Vec<f64> = runs.iter().flatten().map(|point| point[axis]).collect();
            visited.sort_by(f64::total_cmp);
            let bulk = [visited.len() / 8, visited.len() * 7 / 8]
                .into_iter()
                .filter_map(|rank| visited.get(rank).copied());
            let values = anchors.iter().map(|weights| weights[axes[axis]]).chain(bulk);
            (vector::min(values.clone()), vector::max(values))
        });
        let widest = Some(vector::max(limits.map(|(low, high)| high - low)))
            .filter(|&width| width > 0.0)
            .unwrap_or(1.0);
        let margins = limits.map(|(low, high)| (0.2 * (high - low)).max(0.1 * widest));
        let window = [
            [0, 1].map(|axis| limits[axis].0 - margins[axis]),
            [0, 1].map(|axis| limits[axis].1 + margins[axis]),
        ];
        Self { axes, through: anchors[0].clone(), window }
    }

    pub(super) fn point(&self, weights: &[f64]) -> PlanePoint {
        self.axes.map(|axis| weights[axis])
    }

    pub(super) fn weights(&self, point: PlanePoint) -> Vec<f64> {
        let mut weights = self.through.clone();
        (weights[self.axes[0]], weights[self.axes[1]]) = point.into();
        weights
    }

    pub(super) fn corners(&self) -> Vec<PlanePoint> {
        let [[left, bottom], [right, top]] = self.window;
        vec![[left, bottom], [right, bottom], [right, top], [left, top]]
    }

    /// The centers of `side` × `side` cells.
    pub(super) fn grid(&self, side: u32) -> impl Iterator<Item = PlanePoint> + '_ {
        let along = move |axis: usize, cell: u32| {
            self.window[0][axis]
                + (self.window[1][axis] - self.window[0][axis]) * (f64::from(cell) + 0.5)
                    / f64::from(side)
        };
        (0..side * side).map(move |cell| [along(0, cell % side), along(1, cell / side)])
    }

    fn level_sets(&self, function: &ConverseLyapunov<'_>) -> Result<Vec<Vec<PlanePoint>>, Error> {
        let mut highest: f64 = 0.0;
        for corner in self.corners() {
            highest = highest.max(function.value(&self.weights(corner))?);
        }
        let [[left, bottom], [right, top]] = self.window;
        let point_on = |level: f64, degrees: i32| {
            let (sin, cos) = f64::from(degrees).to_radians().sin_cos();
            let ahead = self.weights([cos * (right - left), sin * (top - bottom)]);
            let direction = vector::difference(&ahead, &self.weights([0.0; 2]));
            Ok(self.point(&function.level_point(&direction, level)?))
        };
        let curve = |share: &f64| {
            (0..=360)
                .step_by(DEGREES_BETWEEN_RAYS)
                .map(|degrees| point_on(share * highest, degrees))
                .collect()
        };
        LEVELS.iter().map(curve).collect()
    }
}

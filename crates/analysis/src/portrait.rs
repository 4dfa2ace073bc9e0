//! A phase portrait as data: the field, some runs and other curves, on the plane of two weights.

use meanpath_linalg::vector;
use meanpath_markov::streams;
use meanpath_sa::{Recursion, Run, spaced_checkpoints};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Analysis, Error, Request};

const RUNS: usize = 12;
const ARROWS: u32 = 17;

/// The values of the two weights that are drawn.
pub type PlanePoint = [f64; 2];

/// What is drawn. With more than two weights, the field and the regions are those of the plane
/// through the first attractor, and points and runs are projected onto it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Portrait {
    /// Which two weights.
    pub axes: [usize; 2],
    /// The lower left and the upper right corner.
    pub window: [PlanePoint; 2],
    /// Points of a grid, each with the velocity there.
    pub arrows: Vec<[PlanePoint; 2]>,
    /// The first runs of the ensemble.
    pub runs: Vec<Vec<PlanePoint>>,
    /// The greedy cones.
    pub regions: Vec<Region>,
    /// The stretches of wall along which the motion slides.
    pub sliding: Vec<[PlanePoint; 2]>,
    /// Level sets of a Lyapunov function.
    pub levels: Vec<Vec<PlanePoint>>,
    /// The steps at which the greedy policy of run 0 changes, each with the new policy.
    pub switches: Vec<(u64, String)>,
}

/// The part of one greedy cone that is in view.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Region {
    /// Its policy, as the action of each state that has a choice.
    pub policy: String,
    /// Its corners.
    pub outline: Vec<PlanePoint>,
    /// The zero of its piece.
    pub landmark: Option<PlanePoint>,
}

/// The plane and the window of a portrait.
pub(crate) struct View {
    axes: [usize; 2],
    /// A point of the plane.
    through: Vec<f64>,
    window: [PlanePoint; 2],
    runs: Vec<Vec<PlanePoint>>,
}

impl View {
    /// A window around the start, the attractors and most of what some runs visit. A recursion with
    /// one weight has none.
    pub(crate) fn new(
        recursion: &impl Recursion,
        analysis: &Analysis,
        request: &Request<'_>,
    ) -> Result<Option<Self>, Error> {
        let (axes, start) = (request.plane, request.settings.start(0, recursion.dimension()));
        if axes.iter().any(|&axis| axis >= start.len()) {
            return Ok(None);
        }
        let on_plane = |weights: &[f64]| axes.map(|axis| weights[axis]);
        let mut runs = Vec::new();
        for stream in streams(request.seed, 0).take(RUNS) {
            let mut run = Run::new(recursion, request.settings, stream)?;
            let advance = |step: u64| {
                run.step_until(step);
                on_plane(run.x())
            };
            runs.push(
                spaced_checkpoints(request.steps.min(20_000), 120)
                    .into_iter()
                    .map(advance)
                    .take_while(|point| vector::norm(point) < 1e12)
                    .collect::<Vec<_>>(),
            );
        }
        let attractors = analysis
            .attractors
            .iter()
            .flatten()
            .flat_map(|attractor| attractor.extent.iter().flatten().chain([&attractor.point]));
        let landmarks = analysis
            .landmarks
            .iter()
            .filter(|landmarks| landmarks.len() <= 8)
            .flatten()
            .map(|landmark| &landmark.point);
        let anchors: Vec<&Vec<f64>> =
            attractors.chain(&analysis.limit).chain([&start]).chain(landmarks).collect();
        let limits = [0, 1].map(|axis| {
            let mut visited: Vec<f64> = runs.iter().flatten().map(|point| point[axis]).collect();
            visited.sort_by(f64::total_cmp);
            let bulk = [visited.len() / 8, visited.len() * 7 / 8]
                .into_iter()
                .filter_map(|rank| visited.get(rank).copied());
            let values = anchors.iter().map(|weights| weights[axes[axis]]).chain(bulk);
            (vector::min(values.clone()), vector::max(values))
        });
        let widest = vector::max(limits.map(|(low, high)| high - low)).max(1e-6);
        let margins = limits.map(|(low, high)| (0.2 * (high - low)).max(0.1 * widest));
        let window = [
            [0, 1].map(|axis| limits[axis].0 - margins[axis]),
            [0, 1].map(|axis| limits[axis].1 + margins[axis]),
        ];
        Ok(Some(Self { axes, through: anchors[0].clone(), window, runs }))
    }

    pub(crate) fn point(&self, weights: &[f64]) -> PlanePoint {
        self.axes.map(|axis| weights[axis])
    }

    pub(crate) fn weights(&self, point: PlanePoint) -> Vec<f64> {
        let mut weights = self.through.clone();
        (weights[self.axes[0]], weights[self.axes[1]]) = point.into();
        weights
    }

    pub(crate) fn corners(&self) -> Vec<PlanePoint> {
        let [[left, bottom], [right, top]] = self.window;
        vec![[left, bottom], [right, bottom], [right, top], [left, top]]
    }

    /// The centers of `side` × `side` cells.
    pub(crate) fn grid(&self, side: u32) -> impl Iterator<Item = PlanePoint> + '_ {
        let along = move |axis: usize, cell: u32| {
            self.window[0][axis]
                + (self.window[1][axis] - self.window[0][axis]) * (f64::from(cell) + 0.5)
                    / f64::from(side)
        };
        (0..side * side).map(move |cell| [along(0, cell % side), along(1, cell / side)])
    }

    /// The portrait of a field on the weights, with the runs.
    pub(crate) fn portrait(&self, field: impl Fn(&[f64]) -> Vec<f64>) -> Portrait {
        let arrows = self
            .grid(ARROWS)
            .map(|point| [point, self.point(&field(&self.weights(point)))])
            .filter(|[_, velocity]| vector::is_finite(velocity));
        Portrait {
            axes: self.axes,
            window: self.window,
            arrows: arrows.collect(),
            runs: self.runs.clone(),
            ..Portrait::default()
        }
    }
}

//! ε-greedy behavior. The mean field jumps at the walls, so the mean ODE is a differential inclusion.

use std::cell::RefCell;
use std::collections::HashMap;

use meanpath_linalg::{Matrix, Stability, Subspace, dense, find_root, hurwitz_test, vector};
use meanpath_ode::{AffineField, Atlas, Cone, Ending, FnField, Inclusion, VectorField};
use meanpath_sa::{Exploration, Sampling};

use super::geometry::{Cones, Geometry};
use super::{ControlStudy, Landmark, RestPoint};
use crate::text::point;
use crate::theorems::{Check, differential_inclusion};
use crate::{
    Analysis, Attractor, AttractorKind, Basis, Depth, Error, Request, Search, Status, Verdict,
};

/// The landmarks of more cones than this are not listed.
const MOST_LANDMARKS: usize = 256;
const STARTS: f64 = 48.0;

/// What does not depend on the steps.
#[derive(Clone)]
pub(super) struct Found {
    landmarks: Vec<Landmark>,
    rests: Vec<Rest>,
    /// How the sampled solutions ended, each with its start.
    endings: Vec<(Ending, Vec<f64>)>,
    note: String,
}

#[derive(Clone)]
struct Rest {
    kind: AttractorKind,
    point: Vec<f64>,
    cones: Vec<Cone>,
    is_stable: bool,
    /// Two rest points far apart, if they form a continuum.
    extent: Option<[Vec<f64>; 2]>,
}

/// The pieces, each computed once.
struct Pieces<'a> {
    geometry: &'a Geometry<'a>,
    epsilon: f64,
    known: RefCell<HashMap<Cone, AffineField>>,
    failure: RefCell<Option<Error>>,
}

impl ControlStudy<'_> {
    pub(super) fn examine_epsilon_greedy(
        &self,
        geometry: &Geometry<'_>,
        epsilon: f64,
        request: &Request<'_>,
    ) -> Result<Analysis, Error> {
        let pieces =
            Pieces { geometry, epsilon, known: RefCell::default(), failure: RefCell::default() };
        let found = self.greedy.get(&request.settings.initial, || pieces.survey(request))?;
        let attractor = |rest: &Rest| {
            let extent =
                rest.extent.as_ref().map(|ends| ends.each_ref().map(|end| geometry.weights(end)));
            Ok(Attractor {
                kind: rest.kind,
                extent,
                ..geometry.attractor(&rest.point, &rest.cones)?
            })
        };
        let rest_point = |rest: &Rest| RestPoint {
            kind: rest.kind,
            point: geometry.weights(&rest.point),
            is_stable: rest.is_stable,
        };
        let mut analysis = Analysis {
            basis: Some(Basis::Evidence),
            attractors: Some(found.rests.iter().filter(|rest| rest.is_stable).map(attractor).collect::<Result<_, Error>>()?),
            equilibria: Some(found.rests.iter().filter(|rest| rest.kind != AttractorKind::Cycle).map(rest_point).collect()),
            landmarks: Some(found.landmarks.clone()).filter(|landmarks| landmarks.len() <= MOST_LANDMARKS),
            notes: vec![found.note.clone(), "Where walls meet, the motion is not unique; the tangent velocity of least norm is taken.".into()],
            ..Analysis::default()
        };
        self.conclude_inclusion(&mut analysis, &pieces, &found, request);
        if request.depth == Depth::Figures {
            analysis.forecast.mean_path = pieces.mean_path(request)?;
            let field = FnField::new(geometry.dimension(), |x: &[f64], h: &mut [f64]| {
                pieces.piece(&geometry.fan.cone_at(x)).evaluate(x, h)
            });
            geometry.add_portrait(
                &mut analysis,
                &field,
                Some(&|cone| Ok(pieces.piece(cone))),
                request,
            )?;
        }
        Ok(analysis)
    }

    fn conclude_inclusion(
        &self,
        analysis: &mut Analysis,
        pieces: &Pieces<'_>,
        found: &Found,
        request: &Request<'_>,
    ) {
        let (schedule, attractors) =
            (&request.settings.step, analysis.attractors.clone().unwrap_or_default());
        let ended = |wanted: Ending| {
            found
                .endings
                .iter()
                .find(|(ending, _)| *ending == wanted)
                .map(|(_, start)| pieces.geometry.weights(start))
        };
        let bounded = Check::of(
            ended(Ending::Escaped).is_none(),
            found.endings.len() as f64,
            "# solutions of the inclusion were followed",
        )
        .sampled();
        let theorem = differential_inclusion(
            pieces.epsilon,
            self.step.learner.sampling() == Sampling::Stationary,
            &bounded,
            schedule,
        );
        let applies = theorem.status == Status::Holds;
        analysis.add_theorem("differential-inclusion", theorem);
        if let [
            only @ Attractor {
                kind: AttractorKind::Interior | AttractorKind::Sliding,
                extent: None,
                ..
            },
        ] = &attractors[..]
        {
            analysis.limit = Some(only.point.clone());
        }
        let count = |kind| attractors.iter().filter(|attractor| attractor.kind == kind).count();
        let kinds = [
            (AttractorKind::Interior, "inside a cone"),
            (AttractorKind::Sliding, "sliding on a wall"),
            (AttractorKind::Cycle, "on a cycle"),
        ];
        let tally: Vec<_> = kinds
            .iter()
            .filter(|(kind, _)| count(*kind) > 0)
            .map(|(kind, place)| format!("{} {place}", count(*kind)))
            .collect();
        match (ended(Ending::Escaped), &attractors[..]) {
            (Some(start), _) => {
                return analysis.conclude_growth(
                    Basis::Evidence,
                    &format!("without bound from {}", point(&start)),
                    schedule,
                );
            }
            (None, []) => {
                analysis.leave_undecided("no sampled solution of the inclusion came to rest")
            }
            _ if !applies => analysis.leave_undecided(format!(
                "the inclusion's attractors are {}, but {}",
                tally.join(" and "),
                analysis.nearest_miss()
            )),
            (None, [_, _, ..]) => {
                let sentence = format!(
                    "Several limits: a run ends at one of {} attractors, {}.",
                    attractors.len(),
                    tally.join(" and ")
                );
                analysis.conclude(Verdict::SeveralLimits, Basis::Evidence, sentence);
            }
            (None, [Attractor { extent: Some([from, to]), .. }]) => {
                let sentence = format!(
                    "Several limits: the rest points fill a stretch of a wall, from {} to {}.",
                    point(from),
                    point(to)
                );
                analysis.conclude(Verdict::SeveralLimits, Basis::Evidence, sentence);
            }
            (None, [only]) if only.kind == AttractorKind::Cycle => {
                analysis.leave_undecided(format!(
                    "the solutions approach a cycle through {}, and never settle",
                    point(&only.point)
                ))
            }
            (None, [only]) if ended(Ending::Unfinished).is_some() => {
                analysis.leave_undecided(format!(
                    "{} attracts, but some sampled solutions had not settled when the work ran out",
                    point(&only.point)
                ));
            }
            (None, [only]) => {
                let sentence = format!(
                    "Appears to converge to {}: every sampled solution of the differential inclusion ends there.",
                    point(&only.point)
                );
                analysis.conclude(Verdict::Converges, Basis::Evidence, sentence);
            }
        }
        analysis.judge_policies();
    }
}

impl Pieces<'_> {
    /// The piece of a cone. A failure is kept for the end of the survey, since a field cannot fail.
    fn piece(&self, cone: &Cone) -> AffineField {
        let compute = || {
            let piece = self.geometry.piece(
                &self.geometry.preferences(cone),
                Some(Exploration::EpsilonGreedy(self.epsilon)),
                None,
            );
            piece.unwrap_or_else(|error| {
                self.failure.replace(Some(error));
                AffineField::zero(self.geometry.dimension())
            })
        };
        self.known.borrow_mut().entry(cone.clone()).or_insert_with(compute).clone()
    }

    fn survey(&self, request: &Request<'_>) -> Result<Found, Error> {
        let (geometry, states) = (self.geometry, self.geometry.class.states().len() as f64);
        let each_piece = states.powi(3) + 1000.0 * geometry.step.next.entries() as f64 + 3e5;
        request.afford(1000.0 * each_piece)?;
        let Cones { atlas, is_complete } = geometry.cones(each_piece, request);
        let (mut landmarks, mut rests, mut sizes) = (Vec::new(), Vec::new(), Vec::new());
        for cone in &atlas.cones {
            let piece = self.piece(cone);
            let Ok(x) = piece.equilibrium() else { continue };
            let is_inside = geometry.fan.depth(cone, &x) > 1e-9 * vector::norm(&x);
            landmarks.push(Landmark {
                policy: geometry.policy(cone),
                point: geometry.weights(&x),
                is_inside,
            });
            sizes.push(vector::norm(&x));
            if is_inside {
                rests.push(Rest {
                    kind: AttractorKind::Interior,
                    point: x,
                    cones: vec![cone.clone()],
                    is_stable: is_hurwitz(piece.matrix())?,
                    extent: None,
                });
            }
        }
        for facet in &atlas.facets {
            for rest in self.sliding_rests(&atlas, facet)? {
                add_if_new(&mut rests, rest, 1e-8);
            }
        }

        sizes.sort_by(f64::total_cmp);
        let size = sizes.get(sizes.len() / 2).copied().filter(|&size| size > 0.0).unwrap_or(1.0);
        let search =
            Search { density: STARTS / 3.0 / geometry.dimension() as f64, ..Search::default() };
        let starts = search
            .points(geometry.dimension(), size / 10.0, size * 100.0, 1.0)
            .into_iter()
            .map(|x| geometry.off_the_axes(&x));
        let radius = 1e6 * (size + vector::norm(&geometry.start));
        let endings = starts
            .map(|start| Ok((self.settle(&start, radius, size, &mut rests)?, start)))
            .collect::<Result<Vec<_>, Error>>()?;
        let note = match is_complete {
            true => format!(
                "All {} greedy cones and their walls were searched for rest points, and {} solutions followed.",
                atlas.cones.len(),
                endings.len()
            ),
            false => format!(
                "There are too many greedy cones to list, so {} were sampled and {} solutions followed.",
                atlas.cones.len(),
                endings.len()
            ),
        };
        self.failure.take().map_or(Ok(Found { landmarks, rests, endings, note }), Err)
    }

    /// The points of a facet at which a convex combination of its two pieces vanishes.
    fn sliding_rests(
        &self,
        atlas: &Atlas,
        (first, second, normal): &(usize, usize, Vec<f64>),
    ) -> Result<Vec<Rest>, Error> {
        const GRID: u32 = 16;
        let cones = vec![atlas.cones[*first].clone(), atlas.cones[*second].clone()];
        let (near, far) = (self.piece(&cones[0]), self.piece(&cones[1]));
        let mixed = |share: f64| {
            AffineField::new(
                near.matrix() * (1.0 - share) + far.matrix() * share,
                vector::plus_scaled(
                    &vector::scaled(1.0 - share, near.offset()),
                    share,
                    far.offset(),
                ),
            )
        };
        let height = |share: f64| {
            Ok::<_, Error>(vector::dot(normal, &vector::normalized(&mixed(share)?.equilibrium()?)))
        };
        let grid: Vec<(f64, f64)> = (0..=GRID)
            .map(|i| f64::from(i) / f64::from(GRID))
            .filter_map(|share| Some((share, height(share).ok()?)))
            .collect();
        let is_on_facet = |x: &[f64]| {
            cones.iter().all(|cone| self.geometry.fan.depth(cone, x) >= -1e-9 * vector::norm(x))
        };
        let rest = |point, is_stable, extent| Rest {
            kind: AttractorKind::Sliding,
            point,
            cones: cones.clone(),
            is_stable,
            extent,
        };

        if grid.len() > 2 && grid.iter().all(|(_, height)| height.abs() < 1e-10) {
            // Every combination rests on the wall. Whether that attracts is left to the integration.
            let points: Vec<_> = grid
                .iter()
                .filter_map(|&(share, _)| mixed(share).ok()?.equilibrium().ok())
                .filter(|x| is_on_facet(x))
                .collect();
            let extent = points
                .first()
                .zip(points.last())
                .filter(|(a, b)| vector::distance(a, b) > 1e-8 * vector::norm(a))
                .map(|(a, b)| [a.clone(), b.clone()]);
            return Ok(points
                .get(points.len() / 2)
                .map(|middle| rest(middle.clone(), false, extent))
                .into_iter()
                .collect());
        }
        let mut rests = Vec::new();
        for ends in grid.windows(2).filter(|ends| (ends[0].1 < 0.0) != (ends[1].1 < 0.0)) {
            let Ok(share) = find_root(height, ends[0], ends[1], 1e-14) else { continue };
            let Some(x) = mixed(share)?.equilibrium().ok().filter(|x| is_on_facet(x)) else {
                continue;
            };
            // Along the wall the field is the combination with no normal part, whose Jacobian is that
            // of the fixed combination, projected onto the wall along the jump.
            let jump = vector::difference(&near.at(&x), &far.at(&x));
            let (mut along_jump, mut onto_wall) =
                (Matrix::identity(x.len(), x.len()), Matrix::identity(x.len(), x.len()));
            dense::add_outer(&mut along_jump, -vector::dot(normal, &jump).recip(), &jump, normal);
            dense::add_outer(&mut onto_wall, -1.0, normal, normal);
            let is_stable = vector::dot(normal, &jump) < 0.0
                && (x.len() == 1 || {
                    let (_, axes) = dense::symmetric_eigen(&onto_wall)?;
                    is_hurwitz(
                        &Subspace::of_rows(&axes.get(.., 1..).transpose().to_owned())?
                            .restrict(&(along_jump * mixed(share)?.matrix())),
                    )?
                });
            rests.push(rest(x, is_stable, None));
        }
        Ok(rests)
    }

    /// Follows one solution, and adds what it ends at to the attractors.
    fn settle(
        &self,
        start: &[f64],
        radius: f64,
        size: f64,
        rests: &mut Vec<Rest>,
    ) -> Result<Ending, Error> {
        let path = Inclusion::new(&self.geometry.fan, |cone| self.piece(cone))
            .solve(start, 1e12, radius)?;
        let (first_leg, kind) = match (path.ending, path.legs.last()) {
            (Ending::Cycle(first), _) => (first, AttractorKind::Cycle),
            (Ending::Rest, Some(last)) => (
                path.legs.len() - 1,
                if last.cones.len() > 1 { AttractorKind::Sliding } else { AttractorKind::Interior },
            ),
            (ending, _) => return Ok(ending),
        };
        let mut cones: Vec<Cone> =
            path.legs[first_leg..].iter().flat_map(|leg| leg.cones.clone()).collect();
        cones.sort();
        cones.dedup();
        let is_among = |known: &Rest| cones.iter().all(|cone| known.cones.contains(cone));
        let is_same = |known: &&mut Rest| match (kind, known.kind) {
            (AttractorKind::Cycle, other) | (other, AttractorKind::Cycle) => {
                other == AttractorKind::Cycle && is_among(known)
            }
            _ => {
                vector::distance(&known.point, &path.end) <= 1e-4 * size
                    || (known.extent.is_some() && is_among(known))
            }
        };
        match rests.iter_mut().find(is_same) {
            Some(known) => known.is_stable = true,
            None => add_if_new(
                rests,
                Rest { kind, point: path.end, cones, is_stable: true, extent: None },
                0.0,
            ),
        }
        Ok(path.ending)
    }

    fn mean_path(&self, request: &Request<'_>) -> Result<Vec<Vec<f64>>, Error> {
        let (geometry, schedule) = (self.geometry, request.settings.step);
        let path = Inclusion::new(&geometry.fan, |cone| self.piece(cone)).solve(
            &geometry.start,
            schedule.time(request.steps),
            1e150,
        )?;
        let times = request
            .checkpoints
            .iter()
            .map(|&step| schedule.time(step))
            .filter(|_| !request.settings.average);
        Ok(times
            .take_while(|&time| {
                path.ending == Ending::Rest || time <= path.duration() * (1.0 + 1e-9)
            })
            .map(|time| geometry.weights(&path.at(time)))
            .collect())
    }
}

fn is_hurwitz(matrix: &Matrix) -> Result<bool, Error> {
    Ok(matches!(hurwitz_test(matrix, 1e-12 * matrix.norm_l2())?.stability, Stability::Hurwitz(_)))
}

/// Adds a rest point unless it is known. Several found by integration between the same cones, where
/// three or more meet, are taken as a continuum.
fn add_if_new(rests: &mut Vec<Rest>, rest: Rest, tolerance: f64) {
    if rests.iter().any(|known| {
        vector::distance(&known.point, &rest.point) <= tolerance * vector::norm(&rest.point)
    }) {
        return;
    }
    match rests.iter_mut().find(|known| {
        tolerance == 0.0 && known.is_stable && known.kind == rest.kind && known.cones == rest.cones
    }) {
        Some(known) => known.extent = Some([known.point.clone(), rest.point]),
        None => rests.push(rest),
    }
}

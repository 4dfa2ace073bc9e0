//! ε-greedy behavior. The mean field jumps at the walls, so the mean ODE is a differential inclusion.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use meanpath_linalg::vector;
use meanpath_ode::{AffineField, Cone, Ending, Inclusion, Trajectory};
use rayon::prelude::*;

use super::geometry::{Cones, off_the_axes};
use super::sliding::{Facet, is_hurwitz};
use super::{Geometry, ON_WALL};
use crate::fact::{Fact, Grounds};
use crate::field::{AttractorKind, Coverage, Growth, Landscape, MeanOde, Obstacle, Rest};
use crate::memo::Memo;
use crate::request::Budget;
use crate::{Error, Search};

/// About how many solutions are followed.
const STARTS: f64 = 48.0;
/// In so many rounds, of which the later ones may be left out after so many switches between cones.
const ROUNDS: usize = 7;
const ENOUGH_LEGS: usize = 10_000;
/// In the field's own units: the time for which a solution is followed, the size at which it has
/// escaped, and how near to a known rest point it must end to count as there.
const FOREVER: f64 = 1e12;
const ESCAPED: f64 = 1e6;
const ARRIVED: f64 = 1e-4;

pub(crate) struct EpsilonGreedy<'a> {
    pub(crate) geometry: Geometry<'a>,
    surveys: Memo<(), Arc<Survey>>,
    /// By the first weights.
    landscapes: Memo<Vec<f64>, Arc<Landscape>>,
}

/// What does not depend on the start, in the coordinates of the geometry.
pub(crate) struct Survey {
    /// The zero of each cone's piece, and whether it lies inside that cone.
    pub(crate) landmarks: Vec<(Cone, Vec<f64>, bool)>,
    rests: Vec<Rest>,
    /// How the sampled solutions ended, each with its start.
    endings: Vec<(Ending, Vec<f64>)>,
    units: Units,
    cones: usize,
    is_complete: bool,
}

/// A length and a rate that are typical of the field. Solutions are followed in these units, so that
/// nothing depends on those of the rewards or the features.
#[derive(Clone, Copy)]
struct Units {
    length: f64,
    rate: f64,
}

/// The pieces, each computed once.
struct Pieces<'a> {
    geometry: &'a Geometry<'a>,
    known: Mutex<HashMap<Cone, Result<AffineField, Error>>>,
}

impl<'a> EpsilonGreedy<'a> {
    pub(crate) fn new(geometry: Geometry<'a>) -> Self {
        Self { geometry, surveys: Memo::default(), landscapes: Memo::default() }
    }

    fn pieces(&self) -> Pieces<'_> {
        Pieces { geometry: &self.geometry, known: Mutex::default() }
    }

    pub(crate) fn survey(&self, budget: Budget<'_>) -> Result<Arc<Survey>, Error> {
        self.surveys.get((), || self.pieces().survey(budget).map(Arc::new))
    }

    pub(crate) fn landscape(
        &self,
        start: &[f64],
        budget: Budget<'_>,
    ) -> Result<Arc<Landscape>, Error> {
        self.landscapes.get(start.to_vec(), || {
            let (survey, chart) = (self.survey(budget)?, self.geometry.chart(start));
            let (mut rests, mut endings) = (survey.rests.clone(), survey.endings.clone());
            let end = self.pieces().end_from(chart.coordinates(start), survey.units)?;
            let from_start = end.mark(&mut rests);
            endings.insert(0, (end.ending, end.start));
            for rest in &mut rests {
                rest.point = chart.weights(&rest.point);
                rest.extent = rest.extent.take().map(|ends| ends.map(|end| chart.weights(&end)));
            }

            let ended = |wanted: Ending| endings.iter().find(|(ending, _)| *ending == wanted);
            let growth = ended(Ending::Escaped).map(|(_, from)| Growth {
                fact: Fact::stated(
                    Grounds::Sampled,
                    true,
                    "a solution of the inclusion grows a millionfold",
                ),
                rate: None,
                direction: chart.weights(from),
            });
            let obstacle = ended(Ending::Unfinished).map(|_| Obstacle::Unsettled);
            let coverage = Coverage::Cones {
                count: survey.cones,
                is_complete: survey.is_complete,
                solutions: endings.len(),
            };
            Ok(Arc::new(Landscape::sampled(rests, from_start, growth, obstacle, coverage)))
        })
    }

    /// The solution from the first weights at these rising times, as far as it could be followed.
    pub(crate) fn path(
        &self,
        start: &[f64],
        times: &[f64],
        budget: Budget<'_>,
    ) -> Result<Vec<Vec<f64>>, Error> {
        let (units, chart) = (self.survey(budget)?.units, self.geometry.chart(start));
        let duration = units.rate * times.last().unwrap_or(&0.0);
        let path = self.pieces().follow(&chart.coordinates(start), units, duration)?;
        let is_known =
            |time: &f64| path.ending == Ending::Rest || *time <= path.duration() * (1.0 + ON_WALL);
        let known = times.iter().map(|time| time * units.rate).take_while(is_known);
        Ok(known.map(|time| chart.weights(&vector::scaled(units.length, &path.at(time)))).collect())
    }
}

impl Pieces<'_> {
    fn piece(&self, cone: &Cone) -> Result<AffineField, Error> {
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(piece) = known().get(cone) {
            return piece.clone();
        }
        let piece = self.geometry.piece(cone);
        known().insert(cone.clone(), piece.clone());
        piece
    }

    fn work_of_a_piece(&self) -> f64 {
        self.geometry.work() + 3e5
    }

    fn survey(&self, budget: Budget<'_>) -> Result<Survey, Error> {
        let (geometry, fan) = (self.geometry, &self.geometry.fan);
        let each_piece = self.work_of_a_piece();
        budget.afford(1000.0 * each_piece)?;
        let Cones { atlas, is_complete } = geometry.cones(each_piece, budget)?;
        let (mut landmarks, mut rests) = (Vec::new(), Vec::new());
        let pieces =
            atlas.cones.par_iter().map(|cone| budget.go_on().and_then(|()| self.piece(cone)));
        for (cone, piece) in atlas.cones.iter().zip(pieces.collect::<Result<Vec<_>, _>>()?) {
            budget.go_on()?;
            let Ok(x) = piece.equilibrium() else { continue };
            let margin = ON_WALL * vector::norm(&x);
            let is_inside = fan.depth(cone, &x) > margin;
            if is_inside {
                let rest = Rest::interior(x.clone(), margin, is_hurwitz(piece.matrix())?);
                rests.push(Rest { cones: vec![cone.clone()], ..rest });
            }
            landmarks.push((cone.clone(), x, is_inside));
        }
        for (near, far, normal) in &atlas.facets {
            budget.go_on()?;
            let cones = [near, far].map(|index| atlas.cones[*index].clone());
            let facet = Facet {
                fan,
                near: self.piece(&cones[0])?,
                far: self.piece(&cones[1])?,
                cones,
                normal,
            };
            for rest in facet.rests()? {
                if !rests.iter().any(|known| known.is_at(&rest)) {
                    rests.push(rest);
                }
            }
        }

        let size = vector::median(landmarks.iter().map(|(_, x, _)| vector::norm(x)));
        let longest = geometry.longest_features();
        let length = if size > 0.0 { size } else { longest.recip() };
        let units = Units { length, rate: longest * longest };
        let search =
            Search { density: STARTS / 3.0 / geometry.dimension() as f64, ..Search::default() };
        let starts = search.points(geometry.dimension(), length / 10.0, length * 100.0, 1.0);
        let endings = self.follow_in_rounds(&starts, units, &mut rests, budget)?;
        Ok(Survey { landmarks, rests, endings, units, cones: atlas.cones.len(), is_complete })
    }

    /// How the solutions from some starts end, each of which is marked among the `rests`. Where that is costly, it
    /// goes on only for as long as one point may yet attract them all.
    fn follow_in_rounds(
        &self,
        starts: &[Vec<f64>],
        units: Units,
        rests: &mut Vec<Rest>,
        budget: Budget<'_>,
    ) -> Result<Vec<(Ending, Vec<f64>)>, Error> {
        let (mut endings, mut legs) = (Vec::new(), 0);
        for round in 0..ROUNDS {
            // Each round has near starts and far ones.
            let ends = starts.par_iter().skip(round).step_by(ROUNDS).map(|start| {
                budget.go_on()?;
                self.end_from(off_the_axes(start), units)
            });
            for end in ends.collect::<Result<Vec<_>, _>>()? {
                end.mark(rests);
                legs += end.legs;
                endings.push((end.ending, end.start));
            }
            let all_rest = endings.iter().all(|(ending, _)| *ending == Ending::Rest);
            let attractors = rests.iter().filter(|rest| rest.is_stable).count();
            let is_too_costly = legs as f64 * self.work_of_a_piece() > budget.planned_work();
            if (attractors > 1 && legs > ENOUGH_LEGS) || (is_too_costly && !all_rest) {
                break;
            }
        }
        Ok(endings)
    }

    /// The solution from a start, in the field's own units.
    fn follow(&self, start: &[f64], units: Units, duration: f64) -> Result<Trajectory, Error> {
        // A field cannot fail, so a failure waits for the end.
        let failure = RefCell::new(None);
        let scaled = |cone: &Cone| {
            let piece = self.piece(cone).and_then(|piece| {
                let offset = vector::scaled((units.rate * units.length).recip(), piece.offset());
                Ok(AffineField::new(piece.matrix() / units.rate, offset)?)
            });
            piece.unwrap_or_else(|error| {
                failure.replace(Some(error));
                AffineField::zero(start.len())
            })
        };
        let start = vector::scaled(units.length.recip(), start);
        let radius = ESCAPED * (1.0 + vector::norm(&start));
        let path = Inclusion::new(&self.geometry.fan, scaled).solve(&start, duration, radius)?;
        failure.take().map_or(Ok(path), Err)
    }

    /// Follows one solution to its end.
    fn end_from(&self, start: Vec<f64>, units: Units) -> Result<End, Error> {
        let path = self.follow(&start, units, FOREVER)?;
        let (kind, legs) = match (path.ending, path.legs.last()) {
            (Ending::Cycle(first), _) => (AttractorKind::Cycle, &path.legs[first..]),
            (Ending::Rest, Some(last)) if last.cones.len() > 1 => {
                (AttractorKind::Sliding, std::slice::from_ref(last))
            }
            (Ending::Rest, Some(last)) => (AttractorKind::Interior, std::slice::from_ref(last)),
            (ending, _) => return Ok(End { start, ending, rest: None, legs: path.legs.len() }),
        };
        let mut cones: Vec<Cone> = legs.iter().flat_map(|leg| leg.cones.clone()).collect();
        cones.sort();
        cones.dedup();
        let point = vector::scaled(units.length, &path.end);
        let rest = Rest { kind, cones, ..Rest::interior(point, ARRIVED * units.length, true) };
        Ok(End { start, ending: path.ending, rest: Some(rest), legs: path.legs.len() })
    }
}

/// Where the solution from a start ends.
struct End {
    start: Vec<f64>,
    ending: Ending,
    rest: Option<Rest>,
    legs: usize,
}

impl End {
    /// Marks it as an attractor among the `rests`, and returns its number.
    fn mark(&self, rests: &mut Vec<Rest>) -> Option<usize> {
        let end = self.rest.clone()?;
        // A start that is itself an equilibrium does not show that it attracts.
        let has_moved = vector::distance(&end.point, &self.start) > end.error;

        let is_cycle = |rest: &Rest| rest.kind == AttractorKind::Cycle;
        let spans_end = |known: &Rest| end.cones.iter().all(|cone| known.cones.contains(cone));
        let is_same = |known: &Rest| match (is_cycle(known), is_cycle(&end)) {
            (false, false) => known.is_at(&end) || (known.extent.is_some() && spans_end(known)),
            (both, other) => both == other && spans_end(known),
        };
        // Several ends between the same three or more cones are taken as a continuum.
        let is_beside =
            |known: &Rest| known.is_stable && known.kind == end.kind && known.cones == end.cones;
        let index = if let Some(index) = rests.iter().position(is_same) {
            rests[index].is_stable |= has_moved;
            index
        } else if let Some(index) = rests.iter().position(is_beside) {
            rests[index].extent = Some([rests[index].point.clone(), end.point]);
            index
        } else {
            rests.push(Rest { is_stable: has_moved, ..end });
            rests.len() - 1
        };
        Some(index)
    }
}

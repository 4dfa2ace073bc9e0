//! The landscape of a field, from the solutions that begin at the start and at many other points.

use meanpath_linalg::{Stability, vector};
use meanpath_ode::VectorField;

use super::equilibria::{MOST, SAME, is_isolated, newton};
use super::journey::journey_up_to;
use super::{Ending, Equilibrium, Search, find_equilibria, journey};
use crate::Error;
use crate::fact::{Fact, Grounds};
use crate::field::mean_ode::Charted;
use crate::field::{AttractorKind, Coverage, Growth, Landscape, Obstacle, Rest};
use crate::request::Budget;

/// How many starts of Newton's method there are for each solution that is followed.
const THINNING: f64 = 5.0;
/// The search reaches from this share of the field's unit to so many times it.
const NEAREST: f64 = 1e-3;
const FARTHEST: f64 = 1e3;

struct Surveyor<'a> {
    field: &'a dyn VectorField,
    unit: f64,
    budget: Budget<'a>,
    found: Vec<Found>,
    escape: Option<Vec<f64>>,
    /// The last points of the first solution that kept circling.
    orbit: Option<Vec<Vec<f64>>>,
    obstacle: Option<Obstacle>,
}

struct Found {
    equilibrium: Equilibrium,
    /// How many solutions came to it from elsewhere.
    arrivals: usize,
    /// Whether the field jumps across zero there.
    is_jump: bool,
}

impl Found {
    /// A degenerate zero attracts if solutions come to it from several sides. One arrival may be a
    /// solution that has only stalled.
    fn attracts(&self) -> bool {
        match self.equilibrium.test.stability {
            Stability::Hurwitz(_) => true,
            Stability::Growing(_) => false,
            Stability::Marginal => self.arrivals >= 2,
        }
    }
}

/// `unit` is a length that is typical of the field, if one is known beforehand.
pub(crate) fn survey(
    field: &Charted<'_>,
    start: &[f64],
    search: Search,
    unit: Option<f64>,
    budget: Budget<'_>,
) -> Result<Landscape, Error> {
    let first = field.chart.coordinates(start);
    let mut surveyor = Surveyor::new(field, &first, unit, budget);
    let unit = surveyor.unit;
    let from_start = surveyor.follow(&first)?;

    // Around the origin, and around where the start leads, which may be far from it.
    let center =
        from_start.map_or(first.clone(), |index| surveyor.found[index].equilibrium.point.clone());
    let size = vector::norm(&center).max(vector::norm(&first));
    let (near, far) =
        (NEAREST * unit.min(search.radius), search.radius.max(FARTHEST.sqrt() * unit.max(size)));
    let points = |thinning: f64| match vector::norm(&center) > near {
        true => [
            search.points(first.len(), near, far, thinning),
            search.points_around(&center, near, far, thinning),
        ]
        .concat(),
        false => search.points(first.len(), near, far, thinning),
    };
    let starts = [points(1.0), vec![vec![0.0; first.len()]]].concat();
    for equilibrium in find_equilibria(field, &starts, unit, budget)? {
        if vector::norm(&equilibrium.point) <= far + size {
            surveyor.add(equilibrium, false);
        }
    }
    for point in points(THINNING.min(search.density * first.len() as f64 / 2.0)) {
        surveyor.follow(&point)?;
    }
    if starts.iter().all(|x| vector::sup_norm(&field.at(x)) == 0.0) {
        surveyor.obstacle = Some(Obstacle::Flat);
    }

    let coverage = Coverage::Ball {
        radius: far,
        starts: starts.len(),
        is_cut_short: surveyor.found.len() >= MOST,
    };
    Ok(surveyor.into_landscape(field, from_start, coverage))
}

/// The same from the start and two far points alone, for a field whose values are dear.
pub(super) fn short_survey(
    field: &Charted<'_>,
    start: &[f64],
    unit: Option<f64>,
    budget: Budget<'_>,
) -> Result<Landscape, Error> {
    let first = field.chart.coordinates(start);
    let mut surveyor = Surveyor::new(field, &first, unit, budget);
    let from_start = surveyor.follow(&first)?;
    let reached =
        from_start.map_or(0.0, |index| vector::norm(&surveyor.found[index].equilibrium.point));
    let radius = FARTHEST.sqrt() * surveyor.unit.max(reached);
    let direction =
        vector::normalized(&Vec::from_iter((1..=first.len()).map(|j| (j as f64).sin())));
    for side in [radius, -radius] {
        surveyor.follow(&vector::scaled(side, &direction))?;
    }
    Ok(surveyor.into_landscape(
        field,
        from_start,
        Coverage::Ball { radius, starts: 3, is_cut_short: false },
    ))
}

impl<'a> Surveyor<'a> {
    fn new(
        field: &'a dyn VectorField,
        first: &[f64],
        unit: Option<f64>,
        budget: Budget<'a>,
    ) -> Self {
        let unit = unit.or(Some(vector::norm(first)).filter(|&size| size > 0.0)).unwrap_or(1.0);
        Self { field, unit, budget, found: Vec::new(), escape: None, orbit: None, obstacle: None }
    }

    /// Adds an equilibrium unless it is known, and returns its number.
    fn add(&mut self, equilibrium: Equilibrium, is_jump: bool) -> usize {
        let is_same =
            |known: &Found| known.equilibrium.is_near(&equilibrium.point, equilibrium.error);
        self.found.iter().position(is_same).unwrap_or_else(|| {
            self.found.push(Found { equilibrium, arrivals: 0, is_jump });
            self.found.len() - 1
        })
    }

    /// Follows one solution, and returns the number of the equilibrium at which it ends.
    fn follow(&mut self, start: &[f64]) -> Result<Option<usize>, Error> {
        let attracting: Vec<usize> =
            (0..self.found.len()).filter(|&index| self.found[index].attracts()).collect();
        let known: Vec<Vec<f64>> =
            attracting.iter().map(|&index| self.found[index].equilibrium.point.clone()).collect();
        let index = match journey(self.field, start, &known, self.unit, self.budget)? {
            Ending::Known(index) => Some(attracting[index]),
            Ending::Rest(point) => self.add_rest(point)?,
            Ending::Escaped => {
                self.add_escape(start)?;
                return Ok(None);
            }
            Ending::Circling(points) => {
                self.orbit.get_or_insert(points);
                return Ok(None);
            }
            Ending::Unfinished | Ending::Returned => None,
        };
        match index {
            Some(index) if !self.found[index].equilibrium.is_near(start, 0.0) => {
                self.found[index].arrivals += 1
            }
            Some(_) => {}
            None => self.obstacle = self.obstacle.take().or(Some(Obstacle::Unsettled)),
        }
        Ok(index)
    }

    /// The first solution that escapes is followed much further. If it turns back, the others may too.
    fn add_escape(&mut self, start: &[f64]) -> Result<(), Error> {
        const MUCH_FURTHER: f64 = 1e80;
        if self.escape.is_some() || self.obstacle == Some(Obstacle::Detour) {
            return Ok(());
        }
        match journey_up_to(MUCH_FURTHER, self.field, start, &[], self.unit, self.budget)? {
            Ending::Returned => self.obstacle = Some(Obstacle::Detour),
            _ => self.escape = Some(start.to_vec()),
        }
        Ok(())
    }

    fn add_rest(&mut self, point: Vec<f64>) -> Result<Option<usize>, Error> {
        let size = vector::norm(&point) + self.unit;
        // A solution slows down long before it reaches a degenerate zero.
        let is_nearby = |root: &Vec<f64>| vector::distance(root, &point) <= NEAREST * size;
        let (point, error, is_jump) = match newton(self.field, &point, self.unit).filter(is_nearby)
        {
            Some(root) => (root, SAME * size, false),
            None if is_isolated(self.field, &point, size) => (point, 100.0 * SAME * size, true),
            None => {
                self.obstacle.get_or_insert(Obstacle::Plateau);
                return Ok(None);
            }
        };
        Ok(Some(self.add(Equilibrium::at(self.field, point, error)?, is_jump)))
    }

    fn circling(&self, points: &[Vec<f64>]) -> Obstacle {
        let origin = vec![0.0; self.field.dimension()];
        let from_center = |x: &Vec<f64>| {
            let distances =
                self.found.iter().map(|found| vector::distance(x, &found.equilibrium.point));
            distances.reduce(f64::min).unwrap_or_else(|| vector::distance(x, &origin))
        };
        let is_center = |found: &Found| {
            let test = &found.equilibrium.test;
            matches!(test.stability, Stability::Marginal)
                && test.eigenvalues.iter().any(|&(_, im)| im != 0.0)
        };
        Obstacle::Circling {
            distances: [
                vector::min(points.iter().map(from_center)),
                vector::max(points.iter().map(from_center)),
            ],
            is_repelled: !self.found.iter().any(is_center),
        }
    }

    fn into_landscape(
        mut self,
        field: &Charted<'_>,
        from_start: Option<usize>,
        coverage: Coverage,
    ) -> Landscape {
        if let Some(orbit) = &self.orbit {
            self.obstacle = Some(self.circling(orbit));
        }
        // A solution that ended at what does not attract has stalled, or has found a saddle by symmetry.
        let is_stalled = |found: &Found| {
            found.arrivals > 0
                && !found.attracts()
                && matches!(found.equilibrium.test.stability, Stability::Marginal)
        };
        if self.obstacle.is_none() && self.found.iter().any(is_stalled) {
            self.obstacle = Some(Obstacle::Unsettled);
        }
        let rest = |found: &Found| Rest {
            kind: if found.is_jump { AttractorKind::Sliding } else { AttractorKind::Interior },
            ..Rest::interior(
                field.chart.weights(&found.equilibrium.point),
                found.equilibrium.error,
                found.attracts(),
            )
        };
        let mut order: Vec<usize> = (0..self.found.len()).collect();
        order.sort_by(|&i, &j| {
            self.found[i].equilibrium.point[0].total_cmp(&self.found[j].equilibrium.point[0])
        });
        let rests = order.iter().map(|&index| rest(&self.found[index])).collect();
        let from_start =
            from_start.and_then(|reached| order.iter().position(|&index| index == reached));
        let growth = self.escape.map(|start| Growth {
            fact: Fact::stated(Grounds::Sampled, true, "a sampled solution grows 10¹²-fold"),
            rate: None,
            direction: field.chart.weights(&start),
        });
        let mut landscape = Landscape::sampled(rests, from_start, growth, self.obstacle, coverage);
        if landscape.only_attractor().is_some() {
            landscape.spectrum =
                self.found.into_iter().find(Found::attracts).map(|found| found.equilibrium.test);
        }
        landscape
    }
}

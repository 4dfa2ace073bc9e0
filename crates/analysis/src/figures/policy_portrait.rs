//! The slow field of an actor as data to draw, over the probabilities of two actions.

use meanpath_linalg::{dense, vector};
use meanpath_markov::{Policy, streams};
use meanpath_sa::spaced_checkpoints;

use crate::field::SlowField;
use crate::process::{Process, Runner};
use crate::{Error, PlanePoint, PolicyPortrait, Request};

const RUNS: usize = 6;
const MOST_STEPS: u64 = 20_000;
/// The arrows along each side, and the points of a curve of values.
const ARROWS: u32 = 15;
const CURVE_POINTS: u32 = 99;
/// The most points of one solution.
const PATH_POINTS: usize = 120;

/// None if the actor has no choice to make.
pub(super) fn portrait(
    field: &SlowField<'_>,
    process: &Process<'_>,
    runner: &dyn Runner,
    request: &Request<'_>,
) -> Result<Option<PolicyPortrait>, Error> {
    let (start, budget) = (&process.start.weights, request.spare_budget());
    let plane = Plane::through(field, &start[field.actor()]);
    if plane.pairs.is_empty() {
        return Ok(None);
    }
    budget.afford(f64::from(ARROWS * ARROWS) * field.station_work())?;
    let (names, actions) = (field.mdp().names(), field.mdp().actions());
    let axes = plane.pairs.iter().map(|pair| names.pair(pair / actions, pair % actions)).collect();
    let mut portrait = PolicyPortrait { axes, ..PolicyPortrait::default() };

    let cell = |index: u32, count: u32| (f64::from(index) + 0.5) / f64::from(count);
    let rows = if plane.pairs.len() == 2 { ARROWS } else { 1 };
    for (across, up) in (0..ARROWS).flat_map(|across| (0..rows).map(move |up| (across, up))) {
        // A point may lie off the plane's image, or where the critic has no limit.
        portrait.arrows.extend(plane.arrow([cell(across, ARROWS), cell(up, rows)], start).ok());
    }
    for index in (0..CURVE_POINTS).filter(|_| rows == 1) {
        portrait.values.extend(
            plane
                .weights([cell(index, CURVE_POINTS), 0.0])
                .and_then(|actor| plane.point_at(&actor))
                .ok(),
        );
    }

    let survey = field.survey(&process.steps, start, request.budget())?;
    for course in survey.courses.iter().take(if rows == 1 { 1 } else { usize::MAX }) {
        let kept = course.path.iter().step_by(course.path.len().div_ceil(PATH_POINTS));
        portrait
            .solutions
            .push(kept.map(|(_, actor)| plane.point_at(actor)).collect::<Result<_, _>>()?);
    }
    portrait.attractors =
        survey.attractors().map(|course| plane.point(&course.limit)).collect::<Result<_, _>>()?;
    for stream in
        streams(request.seed, 0).take(if rows == 1 || request.steps == 0 { 0 } else { RUNS })
    {
        budget.go_on()?;
        let path = runner.path(
            request.settings,
            stream,
            &spaced_checkpoints(request.steps.min(MOST_STEPS), PATH_POINTS),
        )?;
        portrait.runs.push(
            path.iter()
                .map(|(_, x)| plane.point_at(&x[field.actor()]))
                .collect::<Result<_, _>>()?,
        );
    }
    Ok(Some(portrait))
}

/// The weights that differ from the first ones only along the contrasts of one pair or two.
struct Plane<'f> {
    field: &'f SlowField<'f>,
    through: &'f [f64],
    pairs: Vec<usize>,
    contrasts: Vec<Vec<f64>>,
}

impl<'f> Plane<'f> {
    /// It takes the first pairs whose probabilities the actor can set apart, of two states if it can.
    fn through(field: &'f SlowField<'f>, through: &'f [f64]) -> Self {
        const PARALLEL: f64 = 1.0 - 1e-9;
        let mut pairs =
            Vec::from_iter(field.choices().find(|&pair| vector::norm(&field.contrast(pair)) > 0.0));
        if let Some(&first) = pairs.first() {
            let (along, state) = (vector::normalized(&field.contrast(first)), |pair: usize| {
                pair / field.mdp().actions()
            });
            let is_apart = |&pair: &usize| {
                let contrast = field.contrast(pair);
                vector::dot(&contrast, &along).abs() < PARALLEL * vector::norm(&contrast)
            };
            pairs.extend(
                field.choices().filter(is_apart).min_by_key(|&pair| state(pair) == state(first)),
            );
        }
        Self {
            field,
            through,
            contrasts: pairs.iter().map(|&pair| field.contrast(pair)).collect(),
            pairs,
        }
    }

    /// The probabilities of the two pairs, or that of the one and the policy's value.
    fn point(&self, policy: &Policy) -> Result<PlanePoint, Error> {
        let chances = policy.probabilities();
        Ok([
            chances[self.pairs[0]],
            self.pairs
                .get(1)
                .map_or_else(|| self.field.value(policy), |&pair| Ok(chances[pair]))?,
        ])
    }

    fn point_at(&self, actor: &[f64]) -> Result<PlanePoint, Error> {
        self.point(&self.field.policy(actor)?)
    }

    /// The weights at which the pairs have these probabilities, by Newton's method on their log odds.
    fn weights(&self, point: PlanePoint) -> Result<Vec<f64>, Error> {
        const ITERATIONS: usize = 30;
        const CLOSE: f64 = 1e-6;
        let (log_odds, nudge) =
            (|chance: f64| (chance / (1.0 - chance)).ln(), 1e-5 * self.field.unit.powi(2));
        let misses = |actor: &[f64]| -> Result<Vec<f64>, Error> {
            let policy = self.field.policy(actor)?;
            Ok(self
                .pairs
                .iter()
                .zip(point)
                .map(|(&pair, wanted)| log_odds(policy.probabilities()[pair]) - log_odds(wanted))
                .collect())
        };
        let mut actor = self.through.to_vec();
        for _ in 0..ITERATIONS {
            let here = misses(&actor)?;
            if vector::norm(&here) < CLOSE {
                return Ok(actor);
            }
            let mut columns = Vec::new();
            for contrast in &self.contrasts {
                columns.push(vector::difference(
                    &misses(&vector::plus_scaled(&actor, nudge, contrast))?,
                    &here,
                ));
            }
            for (contrast, length) in
                self.contrasts.iter().zip(dense::solve(&dense::from_columns(&columns), &here)?)
            {
                vector::add_scaled(&mut actor, -length * nudge, contrast);
            }
        }
        Err(Error::unsupported("no weights give these probabilities"))
    }

    /// A point, and the direction in which the slow field moves it.
    fn arrow(&self, chances: PlanePoint, start: &[f64]) -> Result<[PlanePoint; 2], Error> {
        let station = self.field.at(&self.weights(chances)?, start)?;
        let time = 1e-4 * self.field.unit / vector::norm(&station.velocity).max(f64::MIN_POSITIVE);
        let (here, later) = (
            self.point(&station.policy)?,
            self.point_at(&vector::plus_scaled(&station.actor, time, &station.velocity))?,
        );
        Ok([here, [0, 1].map(|axis| (later[axis] - here[axis]) / time)])
    }
}

//! The solution from the start and those from some other policies, and the landscape that they make.

use std::sync::Arc;

use meanpath_linalg::vector;
use meanpath_markov::stream;
use meanpath_sa::rule::Draw;
use rayon::prelude::*;

use super::course::{Follower, Pace};
use super::{Course, Ending, SlowField};
use crate::field::{Coverage, Landscape, Obstacle, Rest};
use crate::process::Steps;
use crate::request::Budget;
use crate::{AttractorKind, Error};

/// So many other starts are tried, or as many as this share of the planned work allows.
const OTHER_STARTS: usize = 16;
const SHARE_OF_WORK: f64 = 0.1;
/// Their logits are spread by from 1 to this much.
const WIDEST_SPREAD: f64 = 4.0;
/// Two solutions end at the same policy if no probability differs by more, and at the same value to this share.
const SAME_POLICY: f64 = 0.01;
const SAME_VALUE: f64 = 1e-4;
/// An action whose logit is so far below the best is rare, but can still be followed if it gains.
const WIDEST_GAP: f64 = 6.0;
/// The critic's steps are compared with each other at this count.
const LATE: u64 = 1_000_000;

pub(crate) struct Survey {
    /// The one from the start comes first.
    pub(crate) courses: Vec<Course>,
    /// For each rest point of the landscape, the first course that ends there.
    pub(crate) ends: Vec<usize>,
    pub(crate) landscape: Arc<Landscape>,
}

impl Survey {
    /// The courses that end at the attractors.
    pub(crate) fn attractors(&self) -> impl Iterator<Item = &Course> {
        self.ends
            .iter()
            .map(|&index| &self.courses[index])
            .filter(|course| course.ending.attracts())
    }

    /// The course to where the start leads. One that is balanced on an unstable equilibrium leads to the attractor, if
    /// there is only one.
    pub(crate) fn outcome(&self) -> Option<&Course> {
        let own = &self.courses[0];
        match (own.ending, &self.attractors().collect::<Vec<_>>()[..]) {
            (Ending::Rest { is_stable: false }, [only]) => Some(only),
            (Ending::Rest { .. } | Ending::Boundary, _) => Some(own),
            (Ending::UnstableCritic | Ending::Unsettled, _) => None,
        }
    }
}

impl SlowField<'_> {
    pub(crate) fn survey(
        &self,
        steps: &Steps,
        start: &[f64],
        budget: Budget<'_>,
    ) -> Result<Arc<Survey>, Error> {
        let late = self.mean.critic_part(&steps.at(LATE));
        let gains = vector::scaled(vector::sup_norm(&late).recip(), &late);
        self.surveys.get([start.to_vec(), gains.clone()], || {
            let mut courses = vec![self.follow(&start[self.actor()], start, &gains, budget)?];
            let stations = courses[0].stations.max(500) as f64;
            let affordable =
                SHARE_OF_WORK * budget.planned_work() / (stations * self.station_work());
            let others: Vec<_> = (0..OTHER_STARTS.min(affordable as usize))
                .into_par_iter()
                .map(|number| self.follow(&self.other_start(number), start, &gains, budget))
                .collect();
            for course in others {
                match course {
                    Ok(course) => courses.push(course),
                    Err(reason) if reason.is_lack_of_time() => return Err(reason),
                    // Far from the start, a policy may be too extreme for its critic to have a limit.
                    Err(_) => {}
                }
            }
            Ok(Arc::new(self.survey_of(courses)))
        })
    }

    /// The solution from these weights of the actor, with a critic that begins as in `start`.
    ///
    /// In a table, the logit of a dropped action falls without bound only because it is still taken infinitely often. So
    /// the states behind it go on learning, ever more slowly, and may yet turn it around. The even pace shows that.
    pub(crate) fn follow(
        &self,
        from: &[f64],
        start: &[f64],
        critic_gains: &[f64],
        budget: Budget<'_>,
    ) -> Result<Course, Error> {
        let follower =
            |pace| Follower { field: self, pace, start, critic_gains, budget, stations: 0.into() };
        let actual = follower(Pace::Actual).follow(from)?;
        let narrowed = self.narrowed(&actual.end.actor);
        let has_ended = matches!(actual.ending, Ending::Boundary | Ending::Rest { .. });
        let Some(narrowed) = narrowed.filter(|_| has_ended) else { return Ok(actual) };
        let even = follower(Pace::Even).follow(&narrowed)?;
        let stations = actual.stations + even.stations;
        if !even.ending.attracts() || self.end_alike(&actual, &even) {
            return Ok(Course { stations, ..actual });
        }
        Ok(Course { path: actual.path, plateau: Some(actual.limit), stations, ..even })
    }

    /// The weights of a table with no logit further than [`WIDEST_GAP`] below its state's best, if any was.
    fn narrowed(&self, actor: &[f64]) -> Option<Vec<f64>> {
        let mut narrowed = self.features().is_tabular().then(|| actor.to_vec())?;
        for &state in self.class.states() {
            let pairs = self.learner().pairs_of(state);
            let least = vector::max(pairs.clone().map(|pair| actor[pair])) - WIDEST_GAP;
            pairs.for_each(|pair| narrowed[pair] = actor[pair].max(least));
        }
        (narrowed != actor).then_some(narrowed)
    }

    /// Random weights, in the directions that change the policy.
    pub(crate) fn other_start(&self, number: usize) -> Vec<f64> {
        let (mut stream, mut actor) = (stream(0, number), vec![0.0; self.actor().len()]);
        for pair in self.choices() {
            vector::add_scaled(&mut actor, Draw::Normal.sample(&mut stream), &self.contrast(pair));
        }
        let logits: Vec<f64> =
            self.choices().map(|pair| vector::dot(&self.contrast(pair), &actor)).collect();
        let spread = vector::norm(&logits) / (logits.len() as f64).sqrt();
        let wanted = 1.0 + (WIDEST_SPREAD - 1.0) * (number % 4) as f64 / 3.0;
        if spread > 0.0 { vector::scaled(wanted / spread, &actor) } else { actor }
    }

    /// A table can share equally good actions in any way, and all those policies count as one.
    fn end_alike(&self, course: &Course, other: &Course) -> bool {
        let is_tie = course.value.is_finite()
            && (course.value - other.value).abs() <= SAME_VALUE * course.value.abs();
        let are_greedy = [course, other].iter().all(|course| course.ending == Ending::Boundary);
        self.gap(&course.limit, &other.limit, &other.end.law) <= SAME_POLICY
            || (self.features().is_tabular() && are_greedy && is_tie)
    }

    fn survey_of(&self, courses: Vec<Course>) -> Survey {
        let (mut ends, mut rests): (Vec<usize>, _) = (Vec::new(), Vec::new());
        for (index, course) in courses.iter().enumerate() {
            let is_there = |&known: &usize| self.end_alike(&courses[known], course);
            let kind = match course.ending {
                Ending::Rest { .. } => AttractorKind::Interior,
                Ending::Boundary => AttractorKind::Boundary,
                Ending::UnstableCritic | Ending::Unsettled => continue,
            };
            if !ends.iter().any(is_there) {
                ends.push(index);
                rests.push(Rest {
                    kind,
                    ..Rest::interior(
                        self.weights(&course.end),
                        course.error,
                        course.ending.attracts(),
                    )
                });
            }
        }
        let (from_start, obstacle) = match courses[0].ending {
            Ending::Rest { .. } | Ending::Boundary => (Some(0), None),
            Ending::UnstableCritic => (None, Some(Obstacle::UnstableCritic)),
            Ending::Unsettled => (None, Some(Obstacle::RestlessActor)),
        };
        let others = &courses[1..];
        let unsettled = others
            .iter()
            .filter(|course| matches!(course.ending, Ending::UnstableCritic | Ending::Unsettled));
        let coverage = Coverage::Policies { starts: others.len(), unsettled: unsettled.count() };
        let landscape = Arc::new(Landscape::sampled(rests, from_start, None, obstacle, coverage));
        Survey { courses, ends, landscape }
    }
}

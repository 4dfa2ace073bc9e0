//! One solution of the slow field, followed until its policy stops changing.
//!
//! A policy that drops an action gets there only as the weights go to infinity, and about as fast as 1/t. So the
//! solution is followed in *legs*, each of which multiplies the time, and it is judged by its probabilities.

use std::cell::Cell;

use meanpath_linalg::{Matrix, dense, vector};
use meanpath_markov::Policy;
use meanpath_ode::{Adaptive, FnField, ROSENBROCK_GAMMA, Stop, rosenbrock_step};

use super::{SlowField, Station};
use crate::Error;
use crate::request::Budget;

/// What a leg multiplies the time by.
const GROWTH: f64 = 4.0;
const MOST_LEGS: usize = 100;
/// The points that are kept of each leg.
const SAMPLES: usize = 8;
/// A leg that changes no probability by more than this is the last, unless a rare action is still gaining.
const SETTLED: f64 = 1e-6;
const GAINING: f64 = 1e-4;
/// A solution that can be followed no further has settled if the same was nearly true of its last leg.
const NEARLY_SETTLED: f64 = 1e-3;
/// An action is being dropped if it is as rare as that, and a leg takes this off the logarithm of its chance.
const DROPPING: f64 = 0.05;
/// The errors of an explicit and of a stiff step, in logits.
const TOLERANCE: f64 = 1e-7;
const STIFF_TOLERANCE: f64 = 3e-3;
/// A solution that takes more stations than this, for each weight beyond some, is taken to never settle.
const MOST_STATIONS: usize = 600;
const SOME_WEIGHTS: usize = 20;

pub(crate) struct Course {
    /// Some times, from 0, each with the actor's weights.
    pub(crate) path: Vec<(f64, Vec<f64>)>,
    pub(crate) end: Station,
    pub(crate) ending: Ending,
    /// The policy that it tends to, and the value of that.
    pub(crate) limit: Policy,
    pub(crate) value: f64,
    /// Another one at which it stalls first. The path ends there.
    pub(crate) plateau: Option<Policy>,
    /// How far the weights that have a limit may still be from it.
    pub(super) error: f64,
    /// The stations that it took.
    pub(super) stations: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// At an equilibrium, which attracts or does not.
    Rest {
        is_stable: bool,
    },
    /// At a policy that drops some actions, as the weights grow without bound.
    Boundary,
    UnstableCritic,
    Unsettled,
}

impl Ending {
    pub(crate) fn attracts(self) -> bool {
        matches!(self, Self::Rest { is_stable: true } | Self::Boundary)
    }
}

/// How fast each state's weights move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    Actual,
    /// For an actor that is a table, as if every state were visited at every step.
    Even,
}

pub(super) struct Follower<'f> {
    pub(super) field: &'f SlowField<'f>,
    pub(super) pace: Pace,
    /// All the first weights, of which the critic keeps what never moves.
    pub(super) start: &'f [f64],
    pub(super) critic_gains: &'f [f64],
    pub(super) budget: Budget<'f>,
    pub(super) stations: Cell<usize>,
}

impl Follower<'_> {
    pub(super) fn follow(&self, from: &[f64]) -> Result<Course, Error> {
        let (field, mut here) = (self.field, self.station(from)?);
        let (mut path, mut before) = (vec![(0.0, from.to_vec())], here.clone());
        let mut duration = 0.1 * field.unit / vector::norm(&here.velocity);
        let (mut change, mut ending) = (f64::INFINITY, Ending::Unsettled);
        for _ in 0..MOST_LEGS {
            if field.is_critic_unstable(&here.actor, self.critic_gains)? {
                ending = Ending::UnstableCritic;
                break;
            } else if self.is_still(&here) {
                ending = self.ending(&before, &here)?;
                break;
            }
            let later = match self.leg(&here, duration, &mut path) {
                Err(reason) if reason.is_lack_of_time() => return Err(reason),
                Err(_) if change < NEARLY_SETTLED && !self.is_gaining(&before, &here) => {
                    ending = self.ending(&before, &here)?;
                    break;
                }
                Err(_) => break,
                Ok(later) => later,
            };
            before = std::mem::replace(&mut here, later);
            let earlier = std::mem::replace(
                &mut change,
                field.gap(&before.policy, &here.policy, &self.visits(&here)),
            );
            if change < SETTLED && change <= earlier && !self.is_gaining(&before, &here) {
                ending = self.ending(&before, &here)?;
                break;
            }
            duration = (GROWTH - 1.0) * path[path.len() - 1].0;
        }

        let moved = |of: fn(&Station) -> &Vec<f64>| {
            vector::distance(of(&before), of(&here)) + SETTLED * vector::norm(of(&here))
        };
        let of_actor =
            if ending == Ending::Boundary { 0.0 } else { moved(|station| &station.actor) };
        let error = moved(|station| &station.critic) + of_actor;
        let limit = self.limit(&before, &here)?;
        Ok(Course {
            path,
            value: self.field.value(&limit)?,
            limit,
            plateau: None,
            end: here,
            ending,
            error,
            stations: self.stations.get(),
        })
    }

    fn station(&self, actor: &[f64]) -> Result<Station, Error> {
        self.stations.set(self.stations.get() + 1);
        self.check_can_go_on()?;
        let mut station = self.field.at(actor, self.start)?;
        if self.pace == Pace::Even {
            let of_states = station.velocity.chunks_mut(self.field.mdp().actions());
            for (velocities, &share) in
                of_states.zip(&station.law).filter(|(_, share)| **share > 0.0)
            {
                velocities.iter_mut().for_each(|velocity| *velocity /= share);
            }
        }
        Ok(station)
    }

    /// How much each state counts.
    fn visits(&self, station: &Station) -> Vec<f64> {
        match self.pace {
            Pace::Actual => station.law.clone(),
            Pace::Even => vec![1.0; station.law.len()],
        }
    }

    fn check_can_go_on(&self) -> Result<(), Error> {
        self.budget.afford(self.stations.get() as f64 * self.field.station_work())?;
        match self.stations.get() > MOST_STATIONS * (SOME_WEIGHTS + self.field.actor().len()) {
            true => Err(Error::unsupported("the solution does not settle")),
            false => Ok(()),
        }
    }

    /// Whether the velocity is lost in the rounding of the rewards.
    fn is_still(&self, station: &Station) -> bool {
        let largest =
            vector::max(self.field.mdp().all_outcomes().iter().map(|outcome| outcome.reward.abs()));
        vector::norm(&station.velocity) * self.field.unit <= 8.0 * f64::EPSILON * largest
    }

    /// Goes on by explicit steps for as long as those are cheaper than the Jacobians of stiff ones.
    fn leg(
        &self,
        from: &Station,
        duration: f64,
        path: &mut Vec<(f64, Vec<f64>)>,
    ) -> Result<Station, Error> {
        let (begun, dimension) = (path[path.len() - 1].0, from.actor.len());
        // In the leg's own time, which runs from 0 to 1.
        let field = FnField::new(dimension, |actor: &[f64], velocity: &mut [f64]| {
            match self.station(actor) {
                Ok(station) => {
                    velocity.copy_from_slice(&vector::scaled(duration, &station.velocity))
                }
                Err(_) => velocity.fill(f64::NAN),
            }
        });
        let (absolute_tolerance, max_steps) =
            (TOLERANCE * self.field.unit, SOME_WEIGHTS + 2 * dimension);
        let solution = Adaptive { relative_tolerance: TOLERANCE, absolute_tolerance, max_steps }
            .solve(&field, &from.actor, 1.0)?;
        self.check_can_go_on()?;
        for sample in 1..=SAMPLES {
            let share = solution.end_time() * sample as f64 / SAMPLES as f64;
            path.push((begun + share * duration, solution.at(share)));
        }
        let reached = self.station(solution.end())?;
        match solution.stop {
            Stop::Finished => Ok(reached),
            Stop::OutOfSteps => {
                self.stiff_leg(reached, (1.0 - solution.end_time()) * duration, path)
            }
            Stop::Escaped | Stop::Event => {
                Err(Error::unsupported("the solution leaves the domain of the field"))
            }
        }
    }

    fn stiff_leg(
        &self,
        mut here: Station,
        duration: f64,
        path: &mut Vec<(f64, Vec<f64>)>,
    ) -> Result<Station, Error> {
        let (mut left, mut step, mut jacobian) = (duration, duration / 4.0, self.jacobian(&here)?);
        while left > 0.0 {
            step = step.min(left);
            let factors = dense::Factors::new(&dense::shifted(
                &(&jacobian * (-ROSENBROCK_GAMMA * step)),
                1.0,
            ))?;
            let velocity = |actor: &[f64]| Ok(vector::scaled(step, &self.station(actor)?.velocity));
            let tried = rosenbrock_step::<Error>(velocity, |b| Ok(factors.solve(b)?), &here.actor);
            self.check_can_go_on()?;
            let excess = tried
                .as_ref()
                .map_or(f64::INFINITY, |tried| tried.error / (STIFF_TOLERANCE * self.field.unit));
            if let (Ok(tried), true) = (tried, excess <= 1.0) {
                (here, left) = (self.station(&tried.end)?, left - step);
                path.push((path[path.len() - 1].0 + step, tried.end));
                if left > 0.0 {
                    jacobian = self.jacobian(&here)?;
                }
            }
            step *= (0.8 / excess.sqrt()).clamp(0.2, 4.0);
        }
        Ok(here)
    }

    /// By differences.
    fn jacobian(&self, station: &Station) -> Result<Matrix, Error> {
        let (nudge, mut columns) = (1e-6 * self.field.unit, Vec::new());
        for j in 0..station.actor.len() {
            let mut beside = station.actor.clone();
            beside[j] += nudge;
            let rise = vector::difference(&self.station(&beside)?.velocity, &station.velocity);
            columns.push(vector::scaled(nudge.recip(), &rise));
        }
        Ok(dense::from_columns(&columns))
    }

    /// Each pair that has a choice, with what a leg added to the logarithm of its chance.
    fn gains<'s>(
        &'s self,
        before: &'s Station,
        after: &'s Station,
    ) -> impl Iterator<Item = (usize, f64)> + 's {
        self.field.choices().map(|pair| {
            (pair, (after.policy.probabilities()[pair] / before.policy.probabilities()[pair]).ln())
        })
    }

    /// On a plateau the policy hardly changes, while a better action climbs from a tiny chance.
    fn is_gaining(&self, before: &Station, after: &Station) -> bool {
        let visits = self.visits(after);
        self.gains(before, after)
            .any(|(pair, gain)| self.field.importance(pair, &visits) * gain > GAINING)
    }

    fn dropped<'s>(
        &'s self,
        before: &'s Station,
        after: &'s Station,
    ) -> impl Iterator<Item = usize> + 's {
        let is_rare = |pair: usize| after.policy.probabilities()[pair] < NEARLY_SETTLED;
        self.gains(before, after)
            .filter(move |&(pair, gain)| is_rare(pair) && gain < -DROPPING)
            .map(|(pair, _)| pair)
    }

    fn ending(&self, before: &Station, after: &Station) -> Result<Ending, Error> {
        /// The error of the differences, as a share of the Jacobian.
        const FLAT: f64 = 1e-5;
        if self.dropped(before, after).next().is_some() {
            return Ok(Ending::Boundary);
        }
        let jacobian = self.jacobian(after)?;
        let abscissa =
            vector::max(dense::eigenvalues(&jacobian)?.into_iter().map(|(real, _)| real));
        Ok(Ending::Rest { is_stable: abscissa <= FLAT * jacobian.norm_max() })
    }

    /// The last policy, without the actions that it is dropping.
    fn limit(&self, before: &Station, after: &Station) -> Result<Policy, Error> {
        let (mdp, mut chances) = (self.field.mdp(), after.policy.probabilities().to_vec());
        self.dropped(before, after).for_each(|pair| chances[pair] = 0.0);
        let normalized = |row: &[f64]| {
            vector::scaled(row.iter().sum::<f64>().max(f64::MIN_POSITIVE).recip(), row)
        };
        Ok(Policy::new(mdp, &Vec::from_iter(chances.chunks(mdp.actions()).map(normalized)))?)
    }
}

impl Course {
    /// The actor's weights at a time, as far as it was followed.
    pub(crate) fn at(&self, time: f64) -> Vec<f64> {
        let next = self.path.partition_point(|(own, _)| *own <= time).max(1);
        let (earlier, from) = &self.path[next - 1];
        let Some((later, to)) = self.path.get(next) else { return from.clone() };
        vector::plus_scaled(
            from,
            (time - earlier) / (later - earlier),
            &vector::difference(to, from),
        )
    }
}

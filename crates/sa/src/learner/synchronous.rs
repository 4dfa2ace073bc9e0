//! Synchronous sampling: the same increment, applied to every entry of a table at once.

use meanpath_linalg::{Resolvent, Sparse, vector};
use meanpath_markov::{Draft, Row, Stream, Transition};
use rand::SeedableRng;

use super::Actor;
use super::scalar::Moment;
use crate::error::require;
use crate::rule::{ExpandedTrace, Operand, Variable};
use crate::{Error, Exploration, Increment, Learner, Sampling};

/// A rollout ends once its trace has decayed below this, or has taken this many steps.
const NEGLIGIBLE: f64 = 1e-12;
const LONGEST_ROLLOUT: usize = 1_000_000;
/// A chance that does not come up in the longest rollout.
const RARELY: f64 = 1.0 / LONGEST_ROLLOUT as f64;

fn check_length(length: f64) -> Result<(), Error> {
    let range = "at most 1e6 steps (lower the discount or lambda)";
    require(length <= LONGEST_ROLLOUT as f64, "the length of a rollout", range, length.round())
}

impl Learner {
    pub(super) fn check_synchronous(&self) -> Result<(), Error> {
        let expansion = &self.expansion;
        let direction = if self.has_traces() { Operand::Trace(0) } else { Operand::Phi };
        let is_plain = |trace: &ExpandedTrace| trace.is_vector && trace.bound.is_none();
        let is_read = |variable: &Variable| matches!(variable, Variable::Dot(Operand::Trace(_), _));
        let skips_a_pair =
            self.is_control && self.task.chain().pairs.len() < self.task.mdp().all_outcomes().len();
        let conflict = if !self.features.is_tabular() {
            "synchronous sampling updates every entry of a table, so it takes no features"
        } else if expansion.traces.len() > 1
            || !expansion.traces.iter().all(is_plain)
            || expansion.terms.iter().any(|term| term.1 != direction)
            || expansion.variables_read().any(is_read)
        {
            "synchronous sampling needs an increment that is a multiple of φ or of one plain trace"
        } else if skips_a_pair {
            "synchronous sampling updates every pair, so the behavior policy must take every action"
        } else {
            check_length(self.length_under_behavior())?;
            return self.exploration.map_or(Ok(()), Exploration::check);
        };
        Err(Error::Incompatible(conflict))
    }

    /// Refuses synchronous rollouts that a greedy policy may make too long to simulate.
    pub fn check_rollouts(&self) -> Result<(), Error> {
        if self.sampling() == Sampling::Synchronous {
            check_length(self.rollout_length())
        } else {
            Ok(())
        }
    }

    /// About how many steps the longest rollouts take: until the episode ends, or the trace fades.
    pub fn rollout_length(&self) -> f64 {
        let is_greedy = matches!(self.exploration, Some(Exploration::EpsilonGreedy(epsilon)) if epsilon < RARELY);
        let may_last = || {
            (0..self.chain.states())
                .flat_map(|s| self.chain.leaving(s))
                .any(|k| self.goes_on(k) > 1.0 - RARELY)
        };
        if is_greedy && may_last() {
            self.length_under_worst_policy()
        } else {
            self.length_under_behavior()
        }
    }

    fn length_under_behavior(&self) -> f64 {
        if !self.has_traces() {
            return 1.0;
        }
        let onward =
            |k: Transition| (self.outcome(k.index).next as usize, k.probability * self.goes_on(k));
        let states = self.chain.states();
        let rows = (0..states).map(|state| self.chain.leaving(state).map(onward));
        let lengths = Resolvent::new(&Sparse::from_rows(states, rows))
            .and_then(|resolvent| resolvent.solve(&vec![1.0; states]));
        lengths.map_or(f64::INFINITY, |lengths| vector::sup_norm(&lengths))
    }

    /// The optimal value of a model that pays 1 for each step of a rollout.
    fn length_under_worst_policy(&self) -> f64 {
        let mdp = self.task.mdp();
        let mut rows = Vec::new();
        for k in (0..self.chain.states()).flat_map(|state| self.chain.leaving(state)) {
            let (outcome, action) = (self.outcome(k.index), self.pair(k.index) % mdp.actions());
            let row = |share: f64| {
                Row::new(k.from, action, outcome.next as usize, share * outcome.probability, 1.0)
            };
            rows.extend([row(self.goes_on(k)), row(1.0 - self.goes_on(k)).ending(true)]);
        }
        let timed = Draft { shape: (mdp.states(), 1), ..Draft::new(rows, 1.0) }
            .starting(mdp.start().to_vec());
        let longest = timed.build().and_then(|timed| timed.policy_iteration());
        longest.map_or(f64::INFINITY, |longest| vector::max(longest.values))
    }

    /// A decay c makes the trace negligible in the time that a chance 1 − c^(1/folds) of stopping takes.
    fn goes_on(&self, k: Transition) -> f64 {
        let trace = self.affine().ok().and_then(|rule| rule.traces.first());
        trace
            .map_or(0.0, |trace| trace.decay[k.index].abs().min(1.0).powf(-NEGLIGIBLE.ln().recip()))
    }

    /// The rows of the table that stand for a state or a pair that exists.
    pub fn live_rows(&self) -> impl Iterator<Item = usize> + '_ {
        let mdp = self.task.mdp();
        (0..self.features.rows()).filter(|&row| match self.is_control {
            true => !mdp.outcomes(row / mdp.actions(), row % mdp.actions()).is_empty(),
            false => !mdp.is_terminal(row),
        })
    }

    /// Each entry has a stream of its own, so that two copies with one seed share their samples
    /// even after their policies part.
    pub(super) fn synchronous_increment(&self, x: &[f64], seed: u64, h: &mut Increment) {
        let trace = self.expansion.traces.first();
        for row in self.live_rows() {
            let mut stream = Stream::seed_from_u64(seed.wrapping_add(row as u64));
            let mut actor = if self.is_control {
                Actor::taking(self, row, &mut stream)
            } else {
                Actor::in_state(row)
            };
            // The forward view: the trace has an input at the first step only.
            let mut eligibility = None;
            for _ in 0..LONGEST_ROLLOUT {
                let moment = Moment {
                    learner: self,
                    step: actor.step(self, x, &mut stream),
                    traces: &[],
                    x,
                };
                let eligibility = eligibility
                    .get_or_insert_with(|| trace.map_or(1.0, |trace| moment.scalar(&trace.input)));
                for (block, _, coefficient) in self.terms(moment.step) {
                    h.add(self.offset(*block) + row, *eligibility * moment.scalar(coefficient));
                }
                *eligibility *= trace.map_or(0.0, |trace| moment.scalar(&trace.decay));
                if eligibility.abs() < NEGLIGIBLE {
                    break;
                }
            }
        }
    }
}

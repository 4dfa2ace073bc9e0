//! Synchronous sampling: the same increment, applied to every entry of a table at once.

use meanpath_linalg::{Resolvent, Sparse, vector};
use meanpath_markov::{Stream, Transition};
use rand::SeedableRng;

use super::Actor;
use super::scalar::Moment;
use crate::error::require;
use crate::rule::{ExpandedTrace, Operand, Variable};
use crate::{Error, Exploration, Increment, Learner};

/// A rollout ends once its trace has decayed below this, or has taken this many steps.
const NEGLIGIBLE: f64 = 1e-12;
const LONGEST_ROLLOUT: usize = 1_000_000;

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
            let length = self.rollout_length();
            let range = "at most 1e6 steps (lower the discount or lambda)";
            require(
                length <= LONGEST_ROLLOUT as f64,
                "the length of a rollout",
                range,
                length.round(),
            )?;
            return self.exploration.map_or(Ok(()), Exploration::check);
        };
        Err(Error::Incompatible(conflict))
    }

    /// About how many steps the longest rollouts take: until the episode ends, or the trace fades.
    pub fn rollout_length(&self) -> f64 {
        let Some(trace) = self.affine().ok().and_then(|rule| rule.traces.first()) else {
            return 1.0;
        };
        // A decay c makes the trace negligible in the time that a chance 1 − c^(1/folds) of stopping takes.
        let folds = -NEGLIGIBLE.ln();
        let goes_on = |k: Transition| {
            let chance = trace.decay[k.index].abs().min(1.0).powf(folds.recip());
            (self.outcome(k.index).next as usize, k.probability * chance)
        };
        let states = self.chain.states();
        let rows = (0..states).map(|state| self.chain.leaving(state).map(goes_on));
        let lengths = Resolvent::new(&Sparse::from_rows(states, rows))
            .and_then(|resolvent| resolvent.solve(&vec![1.0; states]));
        lengths.map_or(f64::INFINITY, |lengths| vector::sup_norm(&lengths))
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

//! Synchronous sampling: the same increment, applied to every entry of a table at once.

use meanpath_linalg::{Resolvent, Sparse, vector};
use meanpath_markov::{Draft, Row, Stream, Transition};
use rand::SeedableRng;

use super::moment::Moment;
use super::{Agent, Experience};
use crate::error::require;
use crate::rule::{Operand, Shape, Variable};
use crate::{Error, Exploration, Increment, Learner, Sampling};

/// A rollout ends once its trace has decayed below this, or has taken this many steps.
pub(crate) const NEGLIGIBLE: f64 = 1e-12;
pub(crate) const LONGEST_ROLLOUT: usize = 1_000_000;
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
        let is_read = |variable: &Variable| variable.operands().contains(&Operand::Trace(0));
        let skips_a_pair =
            self.is_control && self.task.chain().pairs.len() < self.task.mdp().all_outcomes().len();
        let conflict = if !self.features.is_tabular() {
            "synchronous sampling updates every entry of a table, so it takes no features"
        } else if expansion.traces.len() > 1
            || !expansion.traces.iter().all(|trace| trace.shape == Shape::Features)
            || expansion.terms.keys().any(|term| term.1 != direction)
            || expansion.variables.iter().any(is_read)
        {
            "synchronous sampling needs an increment that is a multiple of φ or of one plain trace, \
             and so no ridge, momentum or soft target"
        } else if skips_a_pair {
            "synchronous sampling updates every pair, so the behavior policy must take every action"
        } else {
            return check_length(self.length_under_behavior());
        };
        Err(Error::Incompatible(conflict))
    }

    /// Refuses synchronous rollouts that a greedy policy may make too long to simulate.
    pub fn check_rollouts(&self) -> Result<(), Error> {
        if *self.sampling() == Sampling::Synchronous {
            check_length(self.rollout_length())
        } else {
            Ok(())
        }
    }

    /// About how many steps the longest rollouts take: until the episode ends, or the trace fades.
    pub fn rollout_length(&self) -> f64 {
        let is_greedy = matches!(self.exploration(), Some(Exploration::EpsilonGreedy(epsilon)) if epsilon < RARELY);
        if is_greedy && self.has_traces() {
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

    /// Each entry has a stream of its own, so that two copies with one seed share their samples
    /// even after their policies part.
    pub(super) fn synchronous_increment(&self, x: &[f64], all: &Experience, h: &mut Increment) {
        for row in self.live_rows() {
            let mut stream = Stream::seed_from_u64(all.seed.wrapping_add(row as u64));
            let agent = if self.is_control {
                Agent::taking(self, row, &mut stream)
            } else {
                Agent::in_state(row)
            };
            let mut y = Experience { time: all.time, ..self.before_first_step(agent) };
            let mut eligibility = 1.0;
            for length in 0..if self.has_traces() { LONGEST_ROLLOUT } else { 1 } {
                let step = self.take_step(&mut y, x, &mut stream);
                let moment = Moment::new(self, step, &y, x);
                if let Some(input) = self.compiled.inputs.first() {
                    // The forward view: the trace has an input at the first step only.
                    eligibility *= moment
                        .evaluate(if length == 0 { input } else { &self.compiled.decays })
                        .sum::<f64>();
                }
                if length > 0 && eligibility.abs() < NEGLIGIBLE {
                    break;
                }
                for ((block, _), coefficient) in moment.terms() {
                    h.add(self.layout.of(block).start + row, eligibility * coefficient);
                }
            }
        }
    }
}

//! The plain backend: a learner as a [`Recursion`]. It runs any rule, and the tests hold the fast
//! backends against it.

use meanpath_formula::Expr;
use meanpath_linalg::vector;
use meanpath_markov::{Policy, Stream};
use rand::Rng;

use super::{Actor, Step};
use crate::rule::{Block, Operand, Quantity, Variable};
use crate::{Increment, Learner, Recursion, Sampling, Settings};

/// The noise Y of a [`Learner`]: the last outcome, and the traces.
#[derive(Clone, Debug, Default)]
pub struct Experience {
    actor: Actor,
    /// None before the first step.
    step: Option<Step>,
    traces: Vec<Vec<f64>>,
    /// Under synchronous sampling, the seed of all the samples of this step.
    pub(super) seed: u64,
}

impl Experience {
    /// The value of each trace that the rule keeps; a scalar trace has one entry.
    pub fn traces(&self) -> &[Vec<f64>] {
        &self.traces
    }
}

impl Recursion for Learner {
    type Noise = Experience;

    fn dimension(&self) -> usize {
        self.secondary() + self.features.count()
    }

    fn secondary(&self) -> usize {
        if self.rule.has_secondary() { self.features.count() } else { 0 }
    }

    fn first_weights(&self, settings: &Settings) -> Vec<f64> {
        match self.rule.is_twinned() {
            true => settings.start(0, self.features.count()).repeat(2),
            false => settings.start(self.secondary(), self.features.count()),
        }
    }

    fn start(&self, stream: &mut Stream) -> Experience {
        self.start_in(self.sampler().start(stream) as usize)
    }

    fn advance(&self, y: &mut Experience, x: &[f64], stream: &mut Stream) {
        if self.sampling == Sampling::Synchronous {
            y.seed = stream.next_u64();
            return;
        }
        let step = y.actor.step(self, x, stream);
        if let Some(previous) = y.step.replace(step) {
            self.decay_traces(&mut y.traces, previous);
        }
        for (index, trace) in self.expansion.traces.iter().enumerate() {
            let input = Moment { learner: self, step, traces: &y.traces, x }.scalar(&trace.input);
            match trace.is_vector {
                true => {
                    self.features.add_row(self.row(step.transition), input, &mut y.traces[index])
                }
                false => y.traces[index][0] += input,
            }
            if let Some(bound) = trace.bound {
                y.traces[index].iter_mut().for_each(|entry| *entry = entry.clamp(-bound, bound));
            }
        }
    }

    fn increment(&self, x: &[f64], y: &Experience, h: &mut Increment) {
        if self.sampling == Sampling::Synchronous {
            return self.synchronous_increment(x, y.seed, h);
        }
        let Some(step) = y.step else { return };
        let moment = Moment { learner: self, step, traces: &y.traces, x };
        for (block, direction, coefficient) in self.terms(step) {
            let (coefficient, offset) = (moment.scalar(coefficient), self.offset(*block));
            match moment.stored(*direction) {
                Some(stored) => vector::add_scaled(&mut h.dense()[offset..], coefficient, stored),
                None => moment.visit(*direction, |j, entry| h.add(offset + j, coefficient * entry)),
            }
        }
    }
}

impl Learner {
    /// The noise before the first step of a run that begins in this state.
    pub fn start_in(&self, state: usize) -> Experience {
        let zeros = |is_vector| vec![0.0; if is_vector { self.features.count() } else { 1 }];
        let traces = self.expansion.traces.iter().map(|trace| zeros(trace.is_vector)).collect();
        Experience { actor: Actor::in_state(state), traces, ..Experience::default() }
    }

    /// For a rule without traces, every noise that makes this transition, with its chance given
    /// the transition. The next action follows `behavior`.
    pub fn experiences(&self, transition: usize, behavior: &Policy) -> Vec<(Experience, f64)> {
        let outcome = self.outcome(transition);
        let first_pair = outcome.next as usize * self.task.mdp().actions();
        let next_pairs: Vec<(usize, f64)> = match self.reads_next_action && !outcome.ends {
            true => {
                behavior.taken(outcome.next as usize).map(|(a, p)| (first_pair + a, p)).collect()
            }
            false => vec![(0, 1.0)],
        };
        let coins: &[bool] = if self.tosses_coin { &[false, true] } else { &[false] };
        let mut all = Vec::new();
        for (next_pair, chance) in next_pairs {
            for &coin in coins {
                let step = Some(Step { transition, next_pair, coin, tie: 0.0 });
                all.push((
                    Experience { step, ..Experience::default() },
                    chance / coins.len() as f64,
                ));
            }
        }
        all
    }

    /// The terms of the increment that the coin of this step leaves. A weight that it leaves out
    /// is not written, so a local clock does not count it.
    pub(super) fn terms(&self, step: Step) -> &[(Block, Operand, Expr)] {
        &self.terms_by_coin[usize::from(step.coin)]
    }

    /// Where a block of weights begins in x.
    pub fn offset(&self, block: Block) -> usize {
        if block == Block::Main { self.secondary() } else { 0 }
    }

    fn decay_traces(&self, traces: &mut [Vec<f64>], previous: Step) {
        // Backwards, so that a delay line reads each value before it is decayed.
        for (index, trace) in self.expansion.traces.iter().enumerate().rev() {
            let decay =
                Moment { learner: self, step: previous, traces: &[], x: &[] }.scalar(&trace.decay);
            let (earlier, own) = traces.split_at_mut(index);
            if let Some(source) = trace.delays {
                own[0].copy_from_slice(&earlier[source]);
            }
            own[0].iter_mut().for_each(|entry| *entry *= decay);
        }
    }
}

/// Everything that a rule can read at one step.
pub(super) struct Moment<'a> {
    pub(super) learner: &'a Learner,
    pub(super) step: Step,
    pub(super) traces: &'a [Vec<f64>],
    pub(super) x: &'a [f64],
}

impl<'a> Moment<'a> {
    pub(super) fn scalar(&self, expr: &Expr) -> f64 {
        expr.evaluate_with(&|index| match &self.learner.expansion.variables[index] {
            Variable::Quantity(Quantity::Coin) => f64::from(self.step.coin),
            Variable::Trace(trace) => self.traces[*trace][0],
            Variable::Dot(x, y) => self.dot(*x, *y),
            variable => self.learner.outcome_value(variable, self.step.transition),
        })
    }

    fn weights(&self, block: Block) -> &'a [f64] {
        &self.x[self.learner.offset(block)..][..self.learner.features.count()]
    }

    /// A trace or the weights. The other vectors are rows of the features.
    fn stored(&self, operand: Operand) -> Option<&'a [f64]> {
        match operand {
            Operand::Trace(trace) => Some(&self.traces[trace]),
            Operand::Weights(block) => Some(self.weights(block)),
            Operand::Phi | Operand::Next(_) => None,
        }
    }

    /// Calls `visit` with entries that add up to the vector.
    fn visit(&self, operand: Operand, mut visit: impl FnMut(usize, f64)) {
        let learner = self.learner;
        let mut visit_row =
            |row, share: f64| learner.features.row(row).for_each(|(j, x)| visit(j, share * x));
        match (operand, self.stored(operand)) {
            (_, Some(stored)) => stored.iter().enumerate().for_each(|(j, &x)| visit(j, x)),
            (Operand::Next(successor), _) => learner.visit_next_rows(
                successor,
                self.step,
                |block| self.weights(block),
                visit_row,
            ),
            _ => visit_row(learner.row(self.step.transition), 1.0),
        }
    }

    fn dot(&self, x: Operand, y: Operand) -> f64 {
        let mut written_out = Vec::new();
        let y = self.stored(y).unwrap_or_else(|| {
            written_out.resize(self.learner.features.count(), 0.0);
            self.visit(y, |j, entry| written_out[j] += entry);
            &written_out
        });
        let mut sum = 0.0;
        self.visit(x, |j, entry| sum += entry * y[j]);
        sum
    }
}

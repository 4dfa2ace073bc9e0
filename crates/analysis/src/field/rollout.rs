//! Synchronous updates f ← (1 − α)f + αT(f, ω), whose target T sums a rollout from each entry.

use std::borrow::Cow;
use std::sync::Arc;

use meanpath_linalg::{Resolvent, Sparse, Subspace, dense, vector};
use meanpath_markov::RewardProcess;
use meanpath_sa::rule::{Operand, Successor};
use meanpath_sa::{AffineRule, Exploration, Learner, Recursion};

use super::{Landscape, MeanOde, Rest, Slope, Table};
use crate::Error;
use crate::fact::Fact;
use crate::process::Steps;

/// The values of a policy come from one refined solve.
const SOLVED: f64 = 1e-12;

/// A rule whose update of an entry is Σⱼ (c₀c₁…cⱼ₋₁)(R + there·v′ + here·v) along a rollout.
pub(crate) struct Rollout<'a> {
    pub(crate) learner: &'a Learner,
    pub(crate) rule: &'a AffineRule,
    pub(crate) successor: Successor,
    /// The same field, if a rollout is one step long.
    pub(crate) table: Option<Table<'a>>,
}

impl<'a> Rollout<'a> {
    pub(crate) fn new(learner: &'a Learner, table: Option<Table<'a>>) -> Result<Self, Error> {
        let uncovered =
            || Error::unsupported("no contraction factor covers this synchronous update");
        let rule = learner
            .affine()
            .ok()
            .filter(|_| learner.layout().places().len() == 1)
            .ok_or_else(uncovered)?;
        let successor = learner.successor().ok_or_else(uncovered)?;
        let is_known = |operand| {
            matches!(operand, Operand::Phi | Operand::Trace(_))
                || operand == Operand::Next(successor)
        };
        if !rule.operands().all(is_known) {
            return Err(uncovered());
        }
        let rollout = Self { learner, rule, successor, table };
        let is_evaluation = !rule.traces.is_empty() && !learner.is_control() && rollout.is_plain();
        if rollout.table.is_some() || is_evaluation || rollout.is_optimistic_iteration() {
            return Ok(rollout);
        }
        Err(Error::unsupported(
            "the expected update need not contract; that takes on-policy rollouts and no softmax average, or full returns of the greedy policy",
        ))
    }

    fn transitions(&self) -> std::ops::Range<usize> {
        0..self.learner.chain().transition_count()
    }

    /// The decay c of a transition; 0 without a trace.
    pub(crate) fn decay(&self, k: usize) -> f64 {
        self.rule.traces.first().map_or(0.0, |trace| trace.decay[k])
    }

    pub(crate) fn discount(&self) -> f64 {
        self.transitions().map(|k| self.rule.one_step_coefficients(k)[2]).fold(0.0, f64::max)
    }

    /// Whether the update is the plain λ-return less the value, with no importance ratio.
    pub(crate) fn is_plain(&self) -> bool {
        let is_plain = |k: usize| {
            let outcome = self.learner.outcome(k);
            let mut inputs = self.rule.traces.iter().flat_map(|trace| &trace.inputs);
            self.rule.one_step_coefficients(k) == [outcome.reward, -1.0, outcome.discount]
                && (0.0..=outcome.discount).contains(&self.decay(k))
                && inputs.all(|input| input.gain[self.learner.state(k)] == 1.0)
        };
        self.transitions().all(is_plain)
    }

    /// Whether action values move toward the full returns of their own greedy policy.
    pub(crate) fn is_optimistic_iteration(&self) -> bool {
        self.learner.exploration() == Some(Exploration::EpsilonGreedy(0.0))
            && self.successor == Successor::Sampled
            && !self.rule.traces.is_empty()
            && self.is_plain()
            && self.lambda() == 1.0
    }

    /// Whether the target takes a maximum, or a mean under a policy that prefers larger values.
    pub(crate) fn improves_policy(&self) -> bool {
        self.table.as_ref().is_some_and(Table::improves_policy)
    }

    /// The least λ = c/γ.
    fn lambda(&self) -> f64 {
        let discount = |k: usize| self.learner.outcome(k).discount;
        self.transitions()
            .filter(|&k| discount(k) > 0.0)
            .map(|k| self.decay(k) / discount(k))
            .fold(1.0, f64::min)
    }

    /// γ(1 − λ)/(1 − λγ): the total weight of the table's own values in a target.
    pub(crate) fn modulus(&self) -> f64 {
        let (gamma, lambda) = (self.discount(), self.lambda());
        if lambda == 1.0 { 0.0 } else { gamma * (1.0 - lambda) / (1.0 - lambda * gamma) }
    }

    /// Whether every update is zero at the true values x.
    pub(crate) fn is_silent_at(&self, x: &[f64]) -> Result<bool, Error> {
        if let Some(table) = &self.table {
            return table.is_silent_at(x);
        }
        let is_silent = |k: usize| {
            let outcome = self.learner.outcome(k);
            let terms = [
                outcome.reward,
                outcome.discount * x[outcome.next as usize],
                -x[self.learner.state(k)],
            ];
            terms.iter().sum::<f64>().abs() <= SOLVED * vector::norm(&terms)
        };
        Ok(!self.learner.is_control() && self.transitions().all(is_silent))
    }

    pub(super) fn landscape(&self, steps: &Steps, start: &[f64]) -> Result<Arc<Landscape>, Error> {
        if let Some(table) = &self.table {
            return table.landscape(steps, start);
        }
        let (task, mdp) = (self.learner.task(), self.learner.task().mdp());
        let (values, attracts) = if self.learner.is_control() {
            let improves = Fact::structural(
                true,
                "each policy's returns are at least those of the one before",
            );
            (mdp.action_values(&task.optimum()?.values)?, improves)
        } else {
            let label = "every rollout ends or is discounted, and the modulus of the λ-return is";
            (
                RewardProcess::new(mdp, task.behavior())?.values()?,
                Fact::computed(true, label, self.modulus()),
            )
        };
        let point = vector::plus_scaled(
            start,
            1.0,
            &self.on_live_rows(&vector::difference(&values, start)),
        );
        if !vector::is_finite(&point) {
            return Err(Error::unsupported("from some state the rollouts never end"));
        }
        let error = SOLVED * vector::norm(&point);
        Ok(Arc::new(Landscape::single(Rest::interior(point, error, true), attracts)))
    }

    fn on_live_rows(&self, values: &[f64]) -> Vec<f64> {
        let mut kept = vec![0.0; values.len()];
        for row in self.learner.live_rows() {
            kept[row] = values[row];
        }
        kept
    }

    /// The matrix of states whose entries are Σ p(k)`weight`(k).
    fn between_states(&self, weight: impl Fn(usize) -> f64) -> Sparse {
        let chain = self.learner.chain();
        let entry = |k: meanpath_markov::Transition| {
            (self.learner.outcome(k.index).next as usize, k.probability * weight(k.index))
        };
        Sparse::from_rows(
            chain.states(),
            (0..chain.states()).map(|state| chain.leaving(state).map(entry)),
        )
    }
}

/// For rollouts of more than one step.
impl MeanOde for Rollout<'_> {
    fn velocity(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        let (task, mdp) = (self.learner.task(), self.learner.task().mdp());
        if self.learner.is_control() {
            let greedy = RewardProcess::new(mdp, &self.learner.behavior_at(x)?)?;
            return Ok(
                self.on_live_rows(&vector::difference(&mdp.action_values(&greedy.values()?)?, x))
            );
        }
        let errors = vector::difference(&RewardProcess::new(mdp, task.behavior())?.bellman(x)?, x);
        let decayed = Resolvent::new(&self.between_states(|k| self.decay(k)))?;
        Ok(decayed.solve(&self.on_live_rows(&errors))?)
    }

    fn slope(&self, x: &[f64]) -> Result<Slope, Error> {
        if self.lambda() == 1.0 {
            let own = self.on_live_rows(&vec![-1.0; x.len()]);
            return Ok(Slope::Sparse(Sparse::from_rows(
                x.len(),
                own.into_iter().enumerate().map(|entry| [entry]),
            )));
        }
        let less_one = |weight: &dyn Fn(usize) -> f64| {
            dense::shifted(&self.between_states(weight).to_dense(), -1.0)
        };
        let errors = less_one(&|k| self.learner.outcome(k).discount);
        let summed = dense::solve_many(&-less_one(&|k| self.decay(k)), &errors)?;
        Ok(Slope::Dense(self.directions().restrict(&summed)))
    }

    fn directions(&self) -> Cow<'_, Subspace> {
        Cow::Owned(Subspace::of_axes(
            self.learner.features().count(),
            &Vec::from_iter(self.learner.live_rows()),
        ))
    }

    fn work(&self) -> f64 {
        10.0 * (self.learner.chain().states() as f64 + 20.0).powi(3)
    }
}

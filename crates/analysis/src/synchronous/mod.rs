//! Synchronous updates f ← (1 − α)f + αT(f, ω). With a constant step they form a Markov chain on tables.

mod covariance;
mod optimistic;

use meanpath_linalg::{dense, vector};
use meanpath_ode::VectorField;
use meanpath_sa::rule::{Operand, Successor};
use meanpath_sa::{AffineRule, Exploration, Learner};
pub use optimistic::GreedyChain;

use crate::one_step::{Backup, OneStep};
use crate::table::{FixedPoint, TableStudy};
use crate::text::{number, point};
use crate::theorems::{Check, asynchronous_contraction, wasserstein_contraction};
use crate::{Analysis, Basis, ConstantStep, Error, Request, Status, Study, Verdict, rows_if_small};

pub(crate) struct SynchronousStudy<'a> {
    pub(crate) learner: &'a Learner,
}

/// A rule whose update of an entry is Σⱼ (c₀c₁…cⱼ₋₁)(R + there·v′ + here·v) along a rollout.
struct Rollout<'a> {
    learner: &'a Learner,
    rule: &'a AffineRule,
    successor: Successor,
}

impl Study for SynchronousStudy<'_> {
    fn weights(&self) -> usize {
        self.learner.features().count()
    }

    fn examine(&self, request: &Request<'_>) -> Result<Analysis, Error> {
        let Some(rollout) = Rollout::of(self.learner) else {
            let cause = "no contraction factor covers this update: where one table's best action is valued by another, \
                         as in double Q-learning, a small change can move the target by any amount";
            return Ok(Analysis::undecided(cause));
        };
        if !rollout.rule.traces.is_empty() && self.learner.rule().is_control() {
            return optimistic::examine(&rollout, request);
        }
        let (limit, contracts) = rollout.fixed_point(request)?;
        let (mut analysis, schedule) = (
            Analysis { limit: Some(limit.clone()), ..Analysis::default() },
            &request.settings.step,
        );
        if schedule.is_constant() {
            rollout.conclude_constant_step(&mut analysis, &limit, request);
        } else {
            analysis.add_theorem(
                "contraction",
                asynchronous_contraction(
                    &contracts,
                    &Check::that(true, "all of them are, at every step"),
                    schedule,
                ),
            );
            analysis.conclude_from_theorems(schedule);
        }
        Ok(analysis)
    }

    fn mean_field(&self) -> Option<Box<dyn VectorField + '_>> {
        None
    }
}

impl<'a> Rollout<'a> {
    fn of(learner: &'a Learner) -> Option<Self> {
        let rule = learner.affine().ok().filter(|_| !learner.rule().has_secondary())?;
        let mut successors = rule.terms.iter().filter_map(|term| {
            if let Some((Operand::Next(successor), _)) = term.probe {
                Some(successor)
            } else {
                None
            }
        });
        let successor = successors.next().filter(|_| successors.next().is_none())?;
        Some(Self { learner, rule, successor })
    }

    fn transitions(&self) -> std::ops::Range<usize> {
        0..self.learner.chain().transition_count()
    }

    /// The decay c of a transition; 0 without a trace.
    fn decay(&self, k: usize) -> f64 {
        self.rule.traces.first().map_or(0.0, |trace| trace.decay[k])
    }

    fn discount(&self) -> f64 {
        self.transitions().map(|k| self.rule.one_step_coefficients(k)[2]).fold(0.0, f64::max)
    }

    /// Whether the update is the plain λ-return less the value, with no importance ratio.
    fn is_plain(&self) -> bool {
        let has_unit_input = self
            .rule
            .traces
            .iter()
            .flat_map(|trace| &trace.inputs)
            .all(|input| self.transitions().all(|k| input.gain[self.learner.state(k)] == 1.0));
        let is_plain = |k: usize| {
            let ([reward, here, there], outcome) =
                (self.rule.one_step_coefficients(k), self.learner.outcome(k));
            (reward, here, there) == (outcome.reward, -1.0, outcome.discount)
                && (0.0..=there).contains(&self.decay(k))
        };
        has_unit_input && self.transitions().all(is_plain)
    }

    /// The least λ = c/γ.
    fn lambda(&self) -> f64 {
        let discounts = self
            .transitions()
            .map(|k| (k, self.learner.outcome(k).discount))
            .filter(|&(_, discount)| discount > 0.0);
        discounts.map(|(k, discount)| self.decay(k) / discount).fold(1.0, f64::min)
    }

    /// γ(1 − λ)/(1 − λγ): the total weight of the table's own values in a target.
    fn modulus(&self) -> f64 {
        let (gamma, lambda) = (self.discount(), self.lambda());
        if lambda == 1.0 { 0.0 } else { gamma * (1.0 - lambda) / (1.0 - lambda * gamma) }
    }

    /// The fixed point of the expected update, and whether that contracts.
    fn fixed_point(&self, request: &Request<'_>) -> Result<(Vec<f64>, Check), Error> {
        let mut first = request.settings.start(0, self.learner.features().count());
        if let Some(step) =
            TableStudy::of(self.learner, self.rule).and(OneStep::of(self.learner, self.rule))
        {
            let fixed = FixedPoint::of(
                &step,
                &step.own.iter().map(|&own| own < 0.0).collect::<Vec<_>>(),
                &first,
            )?;
            let contracts = fixed.contraction(&step);
            return Ok((fixed.values, contracts));
        } else if self.rule.traces.is_empty() || !self.is_plain() {
            return Err(Error::Unsupported("the expected update need not contract; that takes on-policy rollouts, and no softmax average".into()));
        }
        let values = meanpath_markov::RewardProcess::new(
            self.learner.task().mdp(),
            self.learner.task().behavior(),
        )?
        .values()?;
        if !vector::is_finite(&values) {
            return Err(Error::Unsupported("from some state the rollouts never end".into()));
        }
        self.learner.live_rows().for_each(|row| first[row] = values[row]);
        Ok((
            first,
            Check::of(
                true,
                self.modulus(),
                "the modulus of the λ-return is #, and every rollout ends or is discounted",
            ),
        ))
    }

    fn conclude_constant_step(
        &self,
        analysis: &mut Analysis,
        limit: &[f64],
        request: &Request<'_>,
    ) {
        let step = request.settings.step.scale();
        let is_soft = matches!(self.learner.exploration(), Some(Exploration::Softmax(_)))
            && !matches!(self.successor, Successor::Greedy(_));
        let on_policy = Check::that(
            self.is_plain() && !is_soft,
            if self.is_plain() {
                "there is no importance ratio"
            } else {
                "the update is weighted by an importance ratio"
            },
        );
        let theorem = wasserstein_contraction(&on_policy, self.modulus(), step);
        let holds = theorem.status == Status::Holds;
        analysis.add_theorem("wasserstein-contraction", theorem);
        if !holds {
            return analysis.leave_undecided(format!(
                "the expected update tends to {}, but {}",
                point(limit),
                analysis.nearest_miss()
            ));
        }
        let factor = 1.0 - step + step * self.modulus();
        let mut found = ConstantStep { contraction: Some(factor), ..ConstantStep::default() };
        let improves = OneStep::of(self.learner, self.rule)
            .is_some_and(|step| matches!(step.backup, Backup::Following(_)));
        let covariance = (!improves)
            .then(|| {
                analysis.optional(
                    "the stationary covariance",
                    covariance::stationary(self, limit, step, request),
                )
            })
            .flatten();
        let sentence = match improves {
            true => format!(
                "Fluctuates in one stationary law, whose mean overestimates {}; its distance to that law shrinks by {} a step.",
                point(limit),
                number(factor)
            ),
            false => format!(
                "Fluctuates in one stationary law with the mean {}; its distance to that law shrinks by {} a step.",
                point(limit),
                number(factor)
            ),
        };
        analysis.conclude(Verdict::Fluctuates, Basis::Proved, sentence);

        // The first distance is at most that to the limit, plus how far the stationary tables stray from it.
        let rewards = vector::sup_norm(
            &self.transitions().map(|k| self.learner.outcome(k).reward).collect::<Vec<_>>(),
        );
        let stray =
            covariance.as_ref().map_or(2.0 * rewards / (1.0 - self.discount()), |covariance| {
                dense::trace(covariance).max(0.0).sqrt()
            });
        let first =
            vector::sup_norm(&vector::difference(&request.settings.start(0, limit.len()), limit))
                + stray;
        if first.is_normal() {
            let target = request.target_error.unwrap_or(first / 100.0);
            let steps = ((target / first).ln() / factor.ln()).ceil().max(f64::from(target < first));
            found.steps_to_distance = Some((target, steps));
            analysis.advice.push(format!("After {} steps the law is within {} of the stationary one, in W₁ with the sup norm.", number(steps), number(target)));
        }
        (found.mean, found.overestimates) =
            ((!improves).then(|| limit.to_vec()), improves.then_some(true));
        found.covariance = rows_if_small(limit.len(), || covariance);
        analysis.constant_step = Some(found);
    }
}

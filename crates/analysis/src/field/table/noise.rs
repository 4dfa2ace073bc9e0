//! The noise of a table's updates at its fixed point.

use std::sync::Arc;

use meanpath_linalg::vector;
use meanpath_markov::Policy;
use meanpath_sa::rule::Successor;

use super::{EQUAL, Table};
use crate::Error;
use crate::field::{Affine, LinearSystem, Outset};

/// Up to this many entries, the noise at the limit is computed with dense matrices.
const LARGEST_TANGENT: usize = 400;

impl<'a> Table<'a> {
    /// Whether every update is zero at x.
    pub(crate) fn is_silent_at(&self, x: &[f64]) -> Result<bool, Error> {
        let (learner, q) = (self.step.learner, self.main_part(x));
        let (values, weights) = (self.step.state_values(q)?, self.step.backup_weights(q)?);
        let samples_action = learner.successor() == Some(Successor::Sampled);
        let is_silent = |k: usize| {
            let [constant, here, there] = self.step.coefficients(k);
            let (own, next) = (here * q[learner.row(k)], learner.outcome(k).next as usize);
            let vanishes = |value: f64| {
                let terms = [constant, own, there * value];
                terms.iter().sum::<f64>().abs() <= EQUAL * vector::norm(&terms)
            };
            match samples_action && there != 0.0 {
                true => self.step.rows_of(next).all(|row| weights[row] == 0.0 || vanishes(q[row])),
                false => vanishes(values[next]),
            }
        };
        Ok(self.transitions().all(is_silent))
    }

    /// Whether each entry has the same target whenever the table is the same.
    pub(crate) fn has_sure_targets(&self) -> bool {
        let learner = self.step.learner;
        let samples_action = learner.successor() == Some(Successor::Sampled);
        let mut targets = vec![None; self.moves.len()];
        self.transitions().all(|k| {
            let (coefficients, next) =
                (self.step.coefficients(k), learner.outcome(k).next as usize);
            let next = (coefficients[2] != 0.0).then_some(next);
            let is_choice =
                samples_action && next.is_some_and(|next| self.step.rows_of(next).count() > 1);
            !is_choice
                && *targets[learner.row(k)].get_or_insert((coefficients, next))
                    == (coefficients, next)
        })
    }

    /// The affine field that has the same Jacobian and the same noise at the fixed point x.
    pub(in crate::field) fn tangent(&self, x: &[f64]) -> Result<Affine<'a>, Error> {
        let learner = self.step.learner;
        let (Some(_), Some(class), None) = (self.step.rule, &self.class, learner.exploration())
        else {
            return Err(Error::unsupported("the samples do not come from one fixed chain"));
        };
        if self.has_ties(x) {
            return Err(Error::unsupported(
                "the best actions are tied, so the mean field has no Jacobian at the limit",
            ));
        } else if self.moves.len() > LARGEST_TANGENT {
            return Err(Error::unsupported(format!(
                "it is computed for at most {LARGEST_TANGENT} entries"
            )));
        }
        let action = |rows: &Vec<usize>| rows.first().map_or(0, |row| row % self.step.width());
        let actions: Vec<usize> = self.best_rows(x).iter().map(action).collect();
        let greedy =
            self.improves_policy().then(|| Policy::deterministic(learner.task().mdp(), &actions));
        let system =
            LinearSystem::of_learner(learner, greedy.transpose()?.as_ref(), Outset::USUAL)?;
        Affine::new(Arc::new(system), class)
    }
}

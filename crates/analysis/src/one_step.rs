//! The expected update of a rule θ += α (c + c₁φ·θ + c₂φ′·θ) φ, row by row of the features.

use meanpath_linalg::{Sparse, vector};
use meanpath_markov::{ClosedClass, Policy};
use meanpath_sa::rule::Successor;
use meanpath_sa::{AffineRule, Exploration, Learner, Sampling};

use crate::Error;

/// How the value of the next state is made from the values of its rows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Backup {
    /// Their mean under a fixed policy; in prediction, a state has just one row.
    Fixed(Option<Policy>),
    /// Their mean under a policy that follows them. The maximum is ε-greedy with ε = 0.
    Following(Exploration),
}

/// For row i, the mean of the multiple of φ is constant\[i\] + own\[i\]·qᵢ + Σ next\[i, s′\]·v(s′).
pub(crate) struct OneStep<'a> {
    pub(crate) learner: &'a Learner,
    pub(crate) constant: Vec<f64>,
    pub(crate) own: Vec<f64>,
    pub(crate) next: Sparse,
    pub(crate) backup: Backup,
}

impl<'a> OneStep<'a> {
    pub(crate) fn of(learner: &'a Learner, rule: &AffineRule) -> Option<Self> {
        let task = learner.task();
        let backup = match (rule.one_step_successor()?, learner.exploration()) {
            (Successor::State, _) => Backup::Fixed(None),
            (Successor::Greedy(_), _) => Backup::Following(Exploration::EpsilonGreedy(0.0)),
            (_, Some(exploration)) => Backup::Following(exploration),
            (Successor::Sampled, None) => Backup::Fixed(Some(task.behavior().clone())),
            (Successor::Expected, None) => Backup::Fixed(Some(task.target().clone())),
        };
        let rows = learner.features().rows();
        let (mut constant, mut own, mut next) =
            (vec![0.0; rows], vec![0.0; rows], vec![Vec::new(); rows]);
        for k in learner.chain().transitions() {
            let (row, outcome, [c, here, there]) = (
                learner.row(k.index),
                learner.outcome(k.index),
                rule.one_step_coefficients(k.index),
            );
            let chance =
                if learner.rule().is_control() { outcome.probability } else { k.probability };
            constant[row] += chance * c;
            own[row] += chance * here;
            next[row].push((outcome.next as usize, chance * there));
        }
        Some(Self {
            learner,
            constant,
            own,
            next: Sparse::from_rows(task.mdp().states(), next),
            backup,
        })
    }

    pub(crate) fn states(&self) -> usize {
        self.next.width()
    }

    /// How many rows each state has room for.
    pub(crate) fn width(&self) -> usize {
        self.own.len() / self.states()
    }

    /// The rows that a state has.
    pub(crate) fn rows_of(&self, state: usize) -> impl Iterator<Item = usize> + Clone + '_ {
        let (mdp, width) = (self.learner.task().mdp(), self.width());
        let exists = move |&slot: &usize| {
            if width == mdp.actions() {
                !mdp.outcomes(state, slot).is_empty()
            } else {
                !mdp.is_terminal(state)
            }
        };
        (0..width).filter(exists).map(move |slot| state * width + slot)
    }

    /// The closed classes of the learner's own chain.
    pub(crate) fn classes(&self) -> Result<Vec<ClosedClass>, Error> {
        Ok(match (self.learner.sampling(), self.learner.exploration()) {
            (Sampling::Stationary, None) => self.learner.chain().classes()?.closed,
            _ => self.learner.task().classes()?.closed.clone(),
        })
    }

    /// The shares of the rows, if the behavior is fixed and has one closed class.
    pub(crate) fn only_shares(&self) -> Option<Vec<f64>> {
        let [class] = &self.classes().ok()?[..] else { return None };
        self.learner.exploration().is_none().then(|| self.shares(class))
    }

    /// The largest γ, if the multiple of φ is a plain TD error R + γv′ − q.
    pub(crate) fn standard_discount(&self, rule: &AffineRule) -> Option<f64> {
        let coefficients =
            (0..self.learner.chain().transition_count()).map(|k| rule.one_step_coefficients(k));
        coefficients
            .map(|[_, here, there]| (here == -1.0 && there >= 0.0).then_some(there))
            .try_fold(0.0, |largest, there| Some(there?.max(largest)))
    }

    /// The share of the steps that each row gets, within a class of the learner's own chain.
    pub(crate) fn shares(&self, class: &ClosedClass) -> Vec<f64> {
        let mut shares = vec![0.0; self.own.len()];
        class.flows().for_each(|(k, flow)| shares[self.learner.row(k.index)] += flow);
        shares
    }

    /// The mean multiple of φ in each row, given the values of the rows.
    pub(crate) fn errors(&self, q: &[f64]) -> Result<Vec<f64>, Error> {
        let mean = |chances: &[f64], state| {
            self.rows_of(state).map(|row| chances[row] * q[row]).sum::<f64>()
        };
        let mdp = self.learner.task().mdp();
        let values: Vec<f64> = match &self.backup {
            Backup::Fixed(None) => q.to_vec(),
            Backup::Fixed(Some(policy)) => {
                (0..self.states()).map(|state| mean(policy.probabilities(), state)).collect()
            }
            Backup::Following(Exploration::EpsilonGreedy(0.0)) => mdp.greedy_values(q)?,
            Backup::Following(exploration) => {
                let policy = exploration.policy(mdp, q)?;
                (0..self.states()).map(|state| mean(policy.probabilities(), state)).collect()
            }
        };
        let mut errors = vector::plus_scaled(&self.constant, 1.0, &self.next.apply(&values));
        errors
            .iter_mut()
            .zip(self.own.iter().zip(q))
            .for_each(|(error, (own, q))| *error += own * q);
        Ok(errors)
    }

    /// The mean field Φᵀ diag(`shares`) errors(Φw); NaN if the weights are not numbers.
    pub(crate) fn velocity(&self, shares: &[f64], weights: &[f64]) -> Vec<f64> {
        let features = self.learner.features().matrix();
        let errors =
            self.errors(&features.apply(weights)).unwrap_or_else(|_| vec![f64::NAN; shares.len()]);
        features.apply_transpose(
            &errors.iter().zip(shares).map(|(error, share)| error * share).collect::<Vec<_>>(),
        )
    }
}

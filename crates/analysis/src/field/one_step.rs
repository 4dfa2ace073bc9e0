//! The expected update of a rule θ += α (c + c₁φ·θ + c₂φ′·θ) φ, row by row of the features.

use meanpath_linalg::{Sparse, vector};
use meanpath_markov::{ClosedClass, Policy};
use meanpath_sa::rule::Successor;
use meanpath_sa::{AffineRule, Exploration, Learner};

use crate::Error;

const GREEDY: Backup = Backup::Following(Exploration::EpsilonGreedy(0.0));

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
    /// None for double Q-learning, each of whose tables has the plain TD error.
    pub(crate) rule: Option<&'a AffineRule>,
    pub(crate) constant: Vec<f64>,
    pub(crate) own: Vec<f64>,
    pub(crate) next: Sparse,
    pub(crate) backup: Backup,
}

impl<'a> OneStep<'a> {
    pub(crate) fn of(learner: &'a Learner) -> Option<Self> {
        Some(Self::within(learner, learner.affine().ok()?, learner.one_step_successor()?))
    }

    /// That part of a rule, which may have more terms.
    pub(crate) fn within(learner: &'a Learner, rule: &'a AffineRule, successor: Successor) -> Self {
        let task = learner.task();
        let backup = match (successor, learner.exploration()) {
            (Successor::State, _) => Backup::Fixed(None),
            (Successor::Greedy(_), _) => GREEDY,
            (_, Some(exploration)) => Backup::Following(exploration),
            (Successor::Sampled, None) => Backup::Fixed(Some(task.behavior().clone())),
            (Successor::Expected, None) => Backup::Fixed(Some(task.target().clone())),
        };
        Self::new(learner, Some(rule), backup)
    }

    pub(crate) fn of_twins(learner: &'a Learner) -> Self {
        Self::new(learner, None, GREEDY)
    }

    fn new(learner: &'a Learner, rule: Option<&'a AffineRule>, backup: Backup) -> Self {
        let rows = learner.features().rows();
        let (mut constant, mut own) = (vec![0.0; rows], vec![0.0; rows]);
        let mut next = vec![Vec::new(); rows];
        for k in learner.chain().transitions() {
            let (row, outcome) = (learner.row(k.index), learner.outcome(k.index));
            let [c, here, there] = coefficients(learner, rule, k.index);
            let chance = if learner.is_control() { outcome.probability } else { k.probability };
            constant[row] += chance * c;
            own[row] += chance * here;
            next[row].push((outcome.next as usize, chance * there));
        }
        let next = Sparse::from_rows(learner.task().mdp().states(), next);
        Self { learner, rule, constant, own, next, backup }
    }

    /// c, c₁ and c₂ at a transition.
    pub(crate) fn coefficients(&self, transition: usize) -> [f64; 3] {
        coefficients(self.learner, self.rule, transition)
    }

    pub(crate) fn states(&self) -> usize {
        self.next.width()
    }

    pub(crate) fn rows(&self) -> usize {
        self.own.len()
    }

    /// How many rows each state has room for.
    pub(crate) fn width(&self) -> usize {
        self.rows() / self.states()
    }

    /// The rows that a state has.
    pub(crate) fn rows_of(&self, state: usize) -> impl Iterator<Item = usize> + Clone + '_ {
        let (mdp, width) = (self.learner.task().mdp(), self.width());
        let exists = move |&slot: &usize| match width == mdp.actions() {
            true => !mdp.outcomes(state, slot).is_empty(),
            false => !mdp.is_terminal(state),
        };
        (0..width).filter(exists).map(move |slot| state * width + slot)
    }

    /// The total weight of the next values in a row.
    pub(crate) fn onward(&self, row: usize) -> f64 {
        self.next.row(row).map(|(_, weight)| weight).sum()
    }

    /// Whether the next states have the law of the sampled ones, as along a trajectory.
    pub(crate) fn samples_stationary_law(&self) -> bool {
        !self.learner.sampling().has_given_law() && self.learner.task().mdp().time_limit().is_none()
    }

    /// The largest γ, if the multiple of φ is a plain TD error R + γv′ − q.
    pub(crate) fn standard_discount(&self) -> Option<f64> {
        let mut largest = 0.0;
        for k in 0..self.learner.chain().transition_count() {
            let [_, -1.0, there @ (0.0..)] = self.coefficients(k) else { return None };
            largest = there.max(largest);
        }
        Some(largest)
    }

    /// The share of the steps that each row gets in a class, while the weights are x.
    pub(crate) fn shares(&self, class: &ClosedClass, x: &[f64]) -> Result<Vec<f64>, Error> {
        match self.learner.exploration() {
            Some(_) => self.shares_under(class, &self.learner.behavior_at(x)?),
            None => Ok(self.fixed_shares(class)),
        }
    }

    /// The same under the task's behavior, which for a learner that explores is the uniform policy.
    pub(crate) fn fixed_shares(&self, class: &ClosedClass) -> Vec<f64> {
        let mut shares = vec![0.0; self.rows()];
        for (k, flow) in class.flows() {
            shares[self.learner.row(k.index)] += flow;
        }
        shares
    }

    /// The same for pairs, under any behavior.
    pub(crate) fn shares_under(
        &self,
        class: &ClosedClass,
        behavior: &Policy,
    ) -> Result<Vec<f64>, Error> {
        let law = self.learner.sampling_law(behavior, Some(class))?;
        let share = |(pair, chance): (usize, &f64)| law[pair / self.width()] * chance;
        Ok(behavior.probabilities().iter().enumerate().map(share).collect())
    }

    /// The weight of each row in its state's value, given the values q of the rows.
    pub(crate) fn backup_weights(&self, q: &[f64]) -> Result<Vec<f64>, Error> {
        Ok(match &self.backup {
            Backup::Fixed(None) => vec![1.0; self.rows()],
            Backup::Fixed(Some(policy)) => policy.probabilities().to_vec(),
            Backup::Following(exploration) => {
                exploration.policy(self.learner.task().mdp(), q)?.probabilities().to_vec()
            }
        })
    }

    /// v, given the values q of the rows.
    pub(crate) fn state_values(&self, q: &[f64]) -> Result<Vec<f64>, Error> {
        Ok(match &self.backup {
            Backup::Fixed(None) => q.to_vec(),
            backup if *backup == GREEDY => self.learner.task().mdp().greedy_values(q)?,
            Backup::Following(exploration) => {
                exploration.state_values(self.learner.task().mdp(), q)?
            }
            Backup::Fixed(Some(policy)) => self.mixed(policy.probabilities(), q),
        })
    }

    /// For each state, the mean of its rows' values under these weights.
    pub(crate) fn mixed(&self, weights: &[f64], q: &[f64]) -> Vec<f64> {
        let mean = |state| self.rows_of(state).map(|row| weights[row] * q[row]).sum();
        (0..self.states()).map(mean).collect()
    }

    /// The mean multiple of φ in each row, given the values q of the rows.
    pub(crate) fn errors(&self, q: &[f64]) -> Result<Vec<f64>, Error> {
        Ok(self.errors_given(q, &self.state_values(q)?))
    }

    /// The same, given the values v of the states too.
    pub(crate) fn errors_given(&self, q: &[f64], v: &[f64]) -> Vec<f64> {
        let mut errors = self.next.apply(v);
        for (error, (constant, (own, q))) in
            errors.iter_mut().zip(self.constant.iter().zip(self.own.iter().zip(q)))
        {
            *error = constant + *error + own * q;
        }
        errors
    }

    /// The mean field Φᵀ diag(`shares`) errors(Φw).
    pub(crate) fn velocity(&self, shares: &[f64], weights: &[f64]) -> Result<Vec<f64>, Error> {
        let features = self.learner.features().matrix();
        let errors = self.errors(&features.apply(weights))?;
        Ok(features.apply_transpose(&vector::entrywise_product(shares, &errors)))
    }
}

fn coefficients(learner: &Learner, rule: Option<&AffineRule>, transition: usize) -> [f64; 3] {
    let outcome = learner.outcome(transition);
    rule.map_or([outcome.reward, -1.0, outcome.discount], |rule| {
        rule.one_step_coefficients(transition)
    })
}

//! A table whose expected update never expands the sup norm: h(q) = D(Tq − q).

mod depth;
mod fixed_point;
mod noise;
mod ode;
mod slowest_mode;

use std::sync::Arc;

use fixed_point::{FixedPoint, monotone_limit};
use meanpath_linalg::vector;
use meanpath_markov::ClosedClass;
use meanpath_sa::Exploration;

use super::one_step::Backup;
use super::{Affine, Landscape, MeanOde, MeloMargin, Obstacle, OneStep, Regularity, Rest};
use crate::Error;
use crate::fact::{Fact, Grounds};
use crate::memo::Memo;
use crate::process::Steps;

/// Two sums of rewards or of chances are equal if they differ by this share of their terms. It is a
/// few thousand roundings, which policy iteration stays within.
const EQUAL: f64 = 1e-12;

pub(crate) struct Table<'a> {
    pub(crate) step: Arc<OneStep<'a>>,
    /// None if every entry is updated at every step.
    pub(crate) class: Option<ClosedClass>,
    /// The same field as a matrix, if no policy follows the table. That says more; the contraction
    /// scales further, and covers a local clock.
    pub(crate) affine: Option<Affine<'a>>,
    /// Whether each entry keeps being updated.
    moves: Vec<bool>,
    /// By the first values.
    fixed_points: Memo<Vec<f64>, Arc<FixedPoint>>,
}

impl<'a> Table<'a> {
    /// Whether each entry either never changes, or moves toward a subconvex combination of next values.
    pub(crate) fn suits(step: &OneStep<'_>) -> bool {
        let learner = step.learner;
        let averages = |row: usize| {
            step.next.row(row).all(|(_, weight)| weight >= 0.0)
                && step.onward(row) <= -step.own[row] * (1.0 + EQUAL)
        };
        // An entry that nothing pulls back must have no updates at all, and not just none on average.
        let is_pulled_or_idle =
            |k: usize| step.own[learner.row(k)] < 0.0 || step.coefficients(k) == [0.0; 3];
        // A softmax average can expand distances.
        learner.features().is_tabular()
            && !matches!(step.backup, Backup::Following(Exploration::Softmax(_)))
            && (0..step.rows()).all(averages)
            && (0..learner.chain().transition_count()).all(is_pulled_or_idle)
    }

    pub(crate) fn new(
        step: Arc<OneStep<'a>>,
        class: Option<&ClosedClass>,
        affine: Option<Affine<'a>>,
    ) -> Self {
        let mut table = Self {
            step,
            class: class.cloned(),
            affine,
            moves: Vec::new(),
            fixed_points: Memo::default(),
        };
        let mut moves = vec![false; table.step.rows()];
        for row in table.transitions().map(|k| table.step.learner.row(k)) {
            moves[row] = table.step.own[row] < 0.0;
        }
        table.moves = moves;
        table
    }

    /// Whether there are two tables, as in double Q-learning.
    pub(crate) fn is_twinned(&self) -> bool {
        self.step.rule.is_none()
    }

    /// The transitions that keep being sampled.
    pub(crate) fn transitions(&self) -> Box<dyn Iterator<Item = usize> + '_> {
        match &self.class {
            Some(class) => Box::new(class.flows().map(|(k, _)| k.index)),
            None => Box::new(0..self.step.learner.chain().transition_count()),
        }
    }

    /// The entries that keep being updated.
    pub(crate) fn moving_rows(&self) -> impl Iterator<Item = usize> + Clone + '_ {
        (0..self.moves.len()).filter(|&row| self.moves[row])
    }

    /// How many actions the behavior never takes, in states that it visits, and a maximum still sees.
    pub(crate) fn untried_actions(&self) -> usize {
        let states = self.class.iter().flat_map(ClosedClass::states);
        let untried =
            states.flat_map(|&state| self.step.rows_of(state)).filter(|&row| !self.moves[row]);
        if matches!(self.step.backup, Backup::Following(_)) { untried.count() } else { 0 }
    }

    /// Whether the next value is a maximum, or a mean under a policy that prefers larger values.
    pub(crate) fn improves_policy(&self) -> bool {
        matches!(self.step.backup, Backup::Following(_))
    }

    pub(super) fn leaves_residue(&self) -> bool {
        let approaches = self.class.iter().flat_map(ClosedClass::approaches);
        let mut leaving = approaches.flat_map(|state| self.step.learner.chain().leaving(state));
        leaving.any(|k| self.step.coefficients(k.index) != [0.0; 3])
    }

    fn main_part<'x>(&self, x: &'x [f64]) -> &'x [f64] {
        &x[x.len() - self.moves.len()..]
    }

    fn fixed_point(&self, x: &[f64]) -> Result<Arc<FixedPoint>, Error> {
        // Only the entries that never move remember where they began.
        let kept = self.main_part(x).iter().zip(&self.moves);
        let first: Vec<f64> =
            kept.map(|(&value, &moves)| if moves { 0.0 } else { value }).collect();
        self.fixed_points
            .get(first.clone(), || FixedPoint::of(&self.step, &self.moves, &first).map(Arc::new))
    }

    /// The values of one table at the fixed point.
    pub(crate) fn fixed_values(&self, start: &[f64]) -> Result<Vec<f64>, Error> {
        Ok(self.fixed_point(start)?.values.clone())
    }

    /// Whether the next values can be followed for ever with no discount.
    pub(crate) fn may_never_end(&self, start: &[f64]) -> Result<bool, Error> {
        Ok(self.fixed_point(start)?.endless.is_some())
    }

    /// That the expected update is a contraction in a weighted sup norm, or else that never ending costs without bound.
    pub(crate) fn has_one_fixed_point(&self, start: &[f64]) -> Result<Fact, Error> {
        let discount = self
            .moving_rows()
            .map(|row| self.step.onward(row) / -self.step.own[row])
            .fold(0.0, f64::max);
        let fixed = self.fixed_point(start)?;
        Ok(match fixed.endless {
            None if discount < 1.0 - EQUAL => {
                Fact::computed(true, "the target contracts the sup norm by", discount)
            }
            None => Fact::computed(true, "every policy ends, though the discount is", discount),
            Some(_) if fixed.is_unique => Fact::stated(
                Grounds::Computed,
                true,
                "every loop that a policy can stay in has a cost",
            ),
            Some(state) => {
                let state = self.step.learner.task().mdp().names().state(state);
                Fact::unknown(&format!("from {state} some policy never ends"))
            }
        })
    }

    pub(super) fn landscape(&self, steps: &Steps, start: &[f64]) -> Result<Arc<Landscape>, Error> {
        if let Some(affine) = self.affine.as_ref().filter(|_| !steps.count_locally()) {
            let by_matrix = affine.landscape(steps, start)?;
            if by_matrix.obstacle.is_none() {
                return Ok(by_matrix);
            }
        }
        let (fixed, contracts) = (self.fixed_point(start)?, self.has_one_fixed_point(start)?);
        let at = |values: &[f64], contracts| {
            let point = values.repeat(start.len() / self.moves.len());
            Landscape::single(Rest::interior(point, EQUAL * vector::norm(values), true), contracts)
        };
        if fixed.is_unique {
            return Ok(Arc::new(at(&fixed.values, contracts)));
        }
        let from_start = match monotone_limit(&self.step, &self.moves, self.main_part(start))? {
            Some(values) => at(&values, contracts),
            None => Landscape::empty(contracts),
        };
        Ok(Arc::new(Landscape { obstacle: Some(Obstacle::EndlessLoop), ..from_start }))
    }

    /// None unless one table follows a fixed chain.
    pub(super) fn regularity(&self, ode: &Landscape) -> Result<Option<Regularity>, Error> {
        let is_fixed = self.step.learner.exploration().is_none() && !self.is_twinned();
        if !is_fixed || self.class.is_none() {
            return Ok(None);
        }
        let slope = |[_, here, there]: [f64; 3]| here.abs() + there.abs();
        let steepest = vector::max(self.transitions().map(|k| slope(self.step.coefficients(k))));
        let lipschitz = Fact::computed(true, "in the sup norm the constant is at most", steepest);
        let offset = vector::norm(&self.velocity(&vec![0.0; self.moves.len()])?);
        Ok(Some(Regularity::homogeneous(lipschitz, offset, ode.attracts.clone())))
    }

    /// For a table, Melo's condition compares each entry's share with its state's.
    pub(super) fn melo_margin(&self) -> Option<MeloMargin> {
        let is_q_learning = self.improves_policy()
            && self.step.learner.exploration().is_none()
            && !self.is_twinned();
        let class = self.class.as_ref().filter(|_| is_q_learning)?;
        let (discount, law, shares) =
            (self.step.standard_discount()?, class.law(), self.step.fixed_shares(class));
        let of_state = |row: usize| law[row / self.step.width()];
        let margin = vector::min(
            self.moving_rows().map(|row| shares[row] - discount * discount * of_state(row)),
        );
        let least_chance = vector::min(self.moving_rows().map(|row| shares[row] / of_state(row)));
        Some(MeloMargin::new(margin, EQUAL + class.law_error(), least_chance.sqrt()))
    }

    /// max(|q₀|, |R|/(1 − γ)), which no entry leaves while each update is an average; none without a discount.
    pub(crate) fn bound(&self, start: &[f64]) -> Option<f64> {
        let level = |[constant, here, there]: [f64; 3]| {
            if constant == 0.0 { 0.0 } else { constant.abs() / (-here - there) }
        };
        let levels = self.transitions().map(|k| level(self.step.coefficients(k)));
        Some(vector::max(levels.chain([vector::sup_norm(start)]))).filter(|bound| bound.is_finite())
    }

    /// For each state, the rows that its value may be taken from at the fixed point x.
    fn best_rows(&self, x: &[f64]) -> Vec<Vec<usize>> {
        const TIED: f64 = 100.0 * EQUAL;
        let q = self.main_part(x);
        let of_state = |state: usize| {
            let best = vector::max(self.step.rows_of(state).map(|row| q[row]));
            let is_best =
                |&row: &usize| best - q[row] <= TIED * (best.abs() + self.step.constant[row].abs());
            self.step
                .rows_of(state)
                .filter(is_best)
                .take(if self.improves_policy() { usize::MAX } else { 1 })
                .collect()
        };
        (0..self.step.states()).map(of_state).collect()
    }

    /// Whether the best actions tie at the fixed point x, so that the field has no Jacobian there.
    pub(crate) fn has_ties(&self, x: &[f64]) -> bool {
        let best = self.best_rows(x);
        self.moving_rows().any(|row| self.step.next.row(row).any(|(next, _)| best[next].len() > 1))
    }

    /// The share of the steps at which each entry of one table is updated.
    pub(crate) fn shares(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        let shares = match &self.class {
            Some(class) => self.step.shares(class, x)?,
            None => self.moves.iter().map(|&moves| f64::from(moves)).collect(),
        };
        Ok(if self.is_twinned() { vector::scaled(0.5, &shares) } else { shares })
    }
}

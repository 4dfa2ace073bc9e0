//! A table of values relative to the average reward: h(q) = D(Tq − q − f(q)).
//!
//! In RVI Q-learning f is a function of the table. In a differential rule it is a number r̄ that moves along
//! with the table, so that r̄ − ηΣq never changes. That makes it a function of the table too.

use std::borrow::Cow;
use std::sync::Arc;

use meanpath_linalg::{Matrix, Subspace, dense, vector};
use meanpath_markov::{ClosedClass, Discount, Draft, Mdp, Row, Start};
use meanpath_ode::StiffStep;
use meanpath_sa::rule::{Block, Operand, Reference};
use meanpath_sa::{AffineRule, Exploration, Learner, Recursion};

use super::mean_ode::stiff_step;
use super::one_step::Backup;
use super::{Landscape, MeanOde, OneStep, Outset, Rest, Slope};
use crate::Error;
use crate::fact::Fact;

/// Two coefficients or gains are equal if they differ by this share, and a solution is right to it.
const EQUAL: f64 = 1e-10;

pub(crate) struct Relative<'a> {
    step: OneStep<'a>,
    /// None if every entry is updated at every step.
    class: Option<ClosedClass>,
    offset: Offset,
    /// The entries that keep being updated.
    rows: Vec<usize>,
    gain: f64,
    /// A solution of Tq − q = gain on those.
    values: Vec<f64>,
    /// That it is the only one, up to a constant.
    is_unique: Fact,
}

#[derive(Clone, Copy, PartialEq)]
enum Offset {
    /// r̄, which is the first entry of x and moves by η times what the table does.
    Learned { eta: f64 },
    /// The product of the table with this vector.
    Reference(Reference),
}

impl<'a> Relative<'a> {
    /// None unless the learner is of this kind, and updates every entry that it reads.
    pub(crate) fn of(
        learner: &'a Learner,
        class: Option<&ClosedClass>,
        outset: Outset,
    ) -> Result<Option<Self>, Error> {
        let rule =
            learner.affine().ok().filter(|_| learner.features().is_tabular() && outset.keeps_ties);
        let (Some(rule), Some(successor)) = (rule, learner.successor()) else { return Ok(None) };
        let Some(offset) = offset_of(learner, rule) else { return Ok(None) };
        let step = OneStep::within(learner, rule, successor);
        let states: Vec<usize> = match class {
            Some(class) => class.states().to_vec(),
            None => {
                (0..step.states()).filter(|&state| step.rows_of(state).next().is_some()).collect()
            }
        };
        let Some(model) = model_of_backups(&step, &states) else { return Ok(None) };
        let optimum = model.average_optimum()?;

        let gains = || states.iter().map(|&state| optimum.values.gains[state]);
        let (gain, spread) = (vector::max(gains()), vector::max(gains()) - vector::min(gains()));
        let components = model.end_components(&optimum.actions) as f64;
        let is_unique = match spread
            <= EQUAL * vector::max(model.all_outcomes().iter().map(|k| k.reward.abs()))
        {
            true => Fact::computed(
                components == 1.0,
                "the sets of states in which the best actions can stay number",
                components,
            ),
            false => Fact::computed(false, "the average reward differs between states, by", spread),
        };
        let rows: Vec<usize> = states
            .iter()
            .flat_map(|&state| step.rows_of(state))
            .filter(|&row| step.own[row] < 0.0)
            .collect();
        let targets = step.errors_given(&vec![0.0; step.rows()], &optimum.values.bias);
        let values = rows.iter().map(|&row| targets[row] / -step.own[row] - gain).collect();
        Ok(Some(Self { step, class: class.cloned(), offset, rows, gain, values, is_unique }))
    }

    fn table<'x>(&self, x: &'x [f64]) -> &'x [f64] {
        &x[x.len() - self.step.rows()..]
    }

    /// f at x, and its gradient in the table.
    fn estimate(&self, x: &[f64]) -> (f64, Vec<f64>) {
        match self.offset {
            Offset::Learned { eta } => (x[0], vec![eta; self.step.rows()]),
            Offset::Reference(reference) => {
                let gradient = self.step.learner.reference(reference, x);
                (vector::dot(&gradient, x), gradient)
            }
        }
    }

    /// x, with r̄ where it has got to if the table has come from `origin`.
    fn tethered(&self, x: &[f64], origin: &[f64]) -> Vec<f64> {
        let mut x = x.to_vec();
        if let Offset::Learned { eta } = self.offset {
            x[0] = origin[0]
                + eta * vector::difference(self.table(&x), self.table(origin)).iter().sum::<f64>();
        }
        x
    }

    /// The solution at which f is the gain.
    pub(super) fn landscape(&self, start: &[f64]) -> Result<Arc<Landscape>, Error> {
        if !self.is_unique.holds() {
            return Ok(Arc::new(Landscape::empty(self.is_unique.clone())));
        }
        let raised = |constant: f64| {
            let mut x = start.to_vec();
            for (row, value) in self.rows.iter().zip(&self.values) {
                x[start.len() - self.step.rows() + row] = value + constant;
            }
            self.tethered(&x, start)
        };
        // Far up, a maximum is that of the entries that move.
        let size = vector::sup_norm(start) + vector::sup_norm(&self.values) + self.gain.abs();
        let (high, gradient) = self.estimate(&raised(2.0 * size));
        let slope: f64 = self.rows.iter().map(|&row| gradient[row]).sum();
        let point = raised(2.0 * size + (self.gain - high) / slope);
        if slope <= 0.0
            || (self.estimate(&point).0 - self.gain).abs() > EQUAL * size * slope.max(1.0)
        {
            return Err(Error::unsupported(
                "the reference is held by entries that are never updated",
            ));
        }
        let error = EQUAL * vector::norm(&point);
        Ok(Arc::new(Landscape::single(Rest::interior(point, error, true), self.is_unique.clone())))
    }

    fn shares(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        match &self.class {
            Some(class) => self.step.shares(class, x),
            None => Ok(vec![1.0; self.step.rows()]),
        }
    }
}

/// Which f the rule subtracts, if it is θ += w(R − f + φ′·θ − φ·θ)φ with w ≥ 0, and perhaps r̄ += η times that multiple.
fn offset_of(learner: &Learner, rule: &AffineRule) -> Option<Offset> {
    let layout = learner.layout();
    let transitions = learner.chain().transition_count();
    let mut offset = None;
    // For the table and for r̄, at each transition: the coefficients of 1, φ·θ, φ′·θ and f.
    let mut coefficients = vec![vec![[0.0; 4]; transitions]; layout.places().len()];
    for term in &rule.terms {
        let is_table = term.target == Block::MAIN;
        let slot = match term.probe {
            _ if term.direction != if is_table { Operand::Phi } else { Operand::One } => {
                return None;
            }
            None => 0,
            Some((Operand::Phi, Block::MAIN)) => 1,
            Some((Operand::Next(next), Block::MAIN)) if Some(next) == learner.successor() => 2,
            Some((found @ (Operand::One | Operand::Reference(_)), _))
                if *offset.get_or_insert(found) == found =>
            {
                3
            }
            Some(_) => return None,
        };
        for (sums, coefficient) in
            coefficients[usize::from(!is_table)].iter_mut().zip(&term.coefficients)
        {
            sums[slot] += coefficient;
        }
    }
    if !coefficients[0].iter().all(|&[_, own, next, f]| next >= 0.0 && own == -next && f == -next) {
        return None;
    }
    match (offset?, layout.places(), &coefficients[..]) {
        (Operand::Reference(reference), [_], _) => Some(Offset::Reference(reference)),
        (Operand::One, [main, other], [table, average]) if main.role == other.role => {
            let eta = table
                .iter()
                .zip(average)
                .find(|(own, _)| own[2] > 0.0)
                .map(|(own, other)| other[2] / own[2])?;
            let is_multiple =
                |(own, other): (&f64, &f64)| (eta * own - other).abs() <= EQUAL * other.abs();
            (eta > 0.0 && table.iter().flatten().zip(average.iter().flatten()).all(is_multiple))
                .then_some(Offset::Learned { eta })
        }
        _ => None,
    }
}

/// The model whose optimality operator is T. An action is one way of mixing the rows of a state into its value.
fn model_of_backups(step: &OneStep<'_>, states: &[usize]) -> Option<Mdp> {
    let mut outcomes = Vec::new();
    for &state in states {
        let rows: Vec<usize> = step.rows_of(state).collect();
        let mixtures: Vec<Vec<f64>> = match &step.backup {
            Backup::Fixed(None) => vec![vec![1.0]],
            Backup::Fixed(Some(policy)) => {
                vec![rows.iter().map(|&row| policy.probabilities()[row]).collect()]
            }
            Backup::Following(Exploration::EpsilonGreedy(epsilon)) => {
                let mixture = |best| {
                    vector::plus_scaled(
                        &vec![epsilon / rows.len() as f64; rows.len()],
                        1.0 - epsilon,
                        &vector::unit(rows.len(), best),
                    )
                };
                (0..rows.len()).map(mixture).collect()
            }
            Backup::Following(Exploration::Softmax(_)) => return None,
        };
        for (action, mixture) in mixtures.iter().enumerate() {
            for (&row, share) in rows.iter().zip(mixture).filter(|(_, share)| **share > 0.0) {
                let pull = Some(-step.own[row]).filter(|&pull| pull > 0.0)?;
                let outcome = |(next, weight): (usize, f64)| {
                    Row::new(state, action, next, share * weight / pull, step.constant[row] / pull)
                };
                outcomes.extend(step.next.row(row).map(outcome));
            }
        }
    }
    // A next state that is never updated has no rows, and would end an episode.
    let draft = Draft {
        discount: Discount::Average,
        start: Start::State(states[0]),
        shape: (step.states(), 1),
        ..Draft::new(outcomes, 1.0)
    };
    draft.build().ok()
}

/// The table alone moves. Where it goes, r̄ is taken along.
impl MeanOde for Relative<'_> {
    fn velocity(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        let errors = vector::plus_scaled(
            &self.step.errors(self.table(x))?,
            self.estimate(x).0,
            &self.step.own,
        );
        let of_table = vector::entrywise_product(&self.shares(x)?, &errors);
        Ok([&vec![0.0; x.len() - of_table.len()], &of_table[..]].concat())
    }

    fn slope(&self, x: &[f64]) -> Result<Slope, Error> {
        let (step, gradient) = (&self.step, self.estimate(x).1);
        let (shares, weights) = (self.shares(x)?, step.backup_weights(self.table(x))?);
        let mut slope = Matrix::zeros(step.rows(), step.rows());
        dense::add_outer(&mut slope, 1.0, &step.own, &gradient);
        for &row in &self.rows {
            slope[(row, row)] += step.own[row];
            for (next, onward) in step.next.row(row) {
                step.rows_of(next).for_each(|to| slope[(row, to)] += onward * weights[to]);
            }
        }
        let entry = |i: usize, j: usize| shares[self.rows[i]] * slope[(self.rows[i], self.rows[j])];
        Ok(Slope::Dense(Matrix::from_fn(self.rows.len(), self.rows.len(), entry)))
    }

    fn directions(&self) -> Cow<'_, Subspace> {
        let dimension = self.step.learner.dimension();
        let axes: Vec<usize> =
            self.rows.iter().map(|row| dimension - self.step.rows() + row).collect();
        Cow::Owned(Subspace::of_axes(dimension, &axes))
    }

    fn visits(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        Ok([vec![1.0; x.len() - self.step.rows()], self.shares(x)?].concat())
    }

    fn work(&self) -> f64 {
        (self.step.rows() as f64 + 20.0).powi(3)
    }

    fn step(&self, x: &[f64], slope: &Slope, times: &[f64]) -> Result<StiffStep, Error> {
        let step =
            stiff_step(self, |point| self.velocity(&self.tethered(point, x)), x, slope, times)?;
        Ok(StiffStep { end: self.tethered(&step.end, x), ..step })
    }
}

//! The weighted sum of a learner's increments under many noises, as a function of the weights.
//!
//! A search evaluates it thousands of times, so whatever the weights do not change is worked out once.

use meanpath_linalg::{Sparse, vector};

use super::moment::{Moment, Terms};
use super::{Experience, Step};
use crate::Learner;
use crate::rule::{Block, Operand, Successor, Variable};

/// So many noises share what interpreting the formulas costs.
const BATCH: usize = 256;

/// x ↦ Σ weight × H(x, noise).
pub struct MeanIncrement<'a> {
    /// After tails, and after heads.
    sides: [Side<'a>; 2],
}

/// The noises that have one toss of the coin.
struct Side<'a> {
    learner: &'a Learner,
    terms: &'a Terms,
    noises: Vec<(Step, Experience)>,
    weights: Vec<f64>,
    /// One for each variable of the rule.
    columns: Vec<Column>,
    /// For each term, its direction under each noise in rows of the features, if the weights do not choose those.
    directions: Vec<Option<Sparse>>,
}

/// A variable under each noise.
enum Column {
    Fixed(Vec<f64>),
    /// These combinations of the values that a block gives to the rows of the features.
    Values(Sparse, Block),
    /// It depends on the weights in some other way.
    Other,
}

impl<'a> MeanIncrement<'a> {
    /// The sum under these noises, each with its weight.
    pub fn new(learner: &'a Learner, noises: &[(Experience, f64)]) -> Self {
        Self { sides: [false, true].map(|coin| Side::new(learner, noises, coin)) }
    }

    /// Its value at x.
    pub fn at(&self, x: &[f64]) -> Vec<f64> {
        let mut sum = vec![0.0; x.len()];
        for side in self.sides.iter().filter(|side| !side.noises.is_empty()) {
            side.add(x, &mut sum);
        }
        sum
    }
}

impl<'a> Side<'a> {
    fn new(learner: &'a Learner, all: &[(Experience, f64)], coin: bool) -> Self {
        let (mut noises, mut weights) = (Vec::new(), Vec::new());
        for (y, weight) in all {
            if let Some(step) = y.step.filter(|step| step.coin == coin) {
                noises.push((step, y.clone()));
                weights.push(*weight);
            }
        }
        let moments = || noises.iter().map(|(step, y)| Moment::blind(learner, *step, y));
        let in_rows = |operand: Operand| {
            let rows = |moment: Moment<'_>| {
                let mut rows = Vec::new();
                moment.visit_rows(operand, |row, share| rows.push((row, share)));
                rows
            };
            has_fixed_rows(learner, operand)
                .then(|| Sparse::from_rows(learner.features.rows(), moments().map(rows)))
        };
        let is_fixed = |operand: Operand| {
            has_fixed_rows(learner, operand) || matches!(operand, Operand::One | Operand::Trace(_))
        };
        let column = |(index, variable): (usize, &Variable)| match *variable {
            Variable::Dot(operand, Operand::Weights(block)) => {
                in_rows(operand).map_or(Column::Other, |rows| Column::Values(rows, block))
            }
            _ if variable.operands().into_iter().all(is_fixed) => {
                Column::Fixed(moments().map(|moment| moment.variable(index)).collect())
            }
            _ => Column::Other,
        };
        let terms = &learner.compiled.terms[usize::from(coin)];
        Self {
            learner,
            terms,
            columns: learner.expansion.variables.iter().enumerate().map(column).collect(),
            directions: terms.places.iter().map(|&(_, direction)| in_rows(direction)).collect(),
            noises,
            weights,
        }
    }

    fn add(&self, x: &[f64], sum: &mut [f64]) {
        let Learner { features, layout, .. } = self.learner;
        let needs_moments = self.columns.iter().any(|column| matches!(column, Column::Other))
            || self.directions.iter().any(Option::is_none);
        let mut moments = Vec::new();
        if needs_moments {
            moments
                .extend(self.noises.iter().map(|(step, y)| Moment::new(self.learner, *step, y, x)));
        }
        let coefficients = self.coefficients(x, &moments);
        for (term, &(block, direction)) in self.terms.places.iter().enumerate() {
            let sum = &mut sum[layout.of(block)];
            if let Some(rows) = &self.directions[term] {
                let of_rows = rows.apply_transpose(&coefficients[term]);
                vector::add_scaled(sum, 1.0, &features.matrix().apply_transpose(&of_rows));
                continue;
            }
            for (moment, coefficient) in moments.iter().zip(&coefficients[term]) {
                moment.add_to(sum, *coefficient, direction);
            }
        }
    }

    /// For each term, its coefficient under each noise, times the weight of that noise.
    fn coefficients(&self, x: &[f64], moments: &[Moment<'_>]) -> Vec<Vec<f64>> {
        let Learner { features, layout, .. } = self.learner;
        let values = |column: &Column| match column {
            Column::Values(rows, block) => {
                rows.apply(&features.matrix().apply(&x[layout.of(*block)]))
            }
            Column::Fixed(_) | Column::Other => Vec::new(),
        };
        let values: Vec<Vec<f64>> = self.columns.iter().map(values).collect();
        let count = self.weights.len();
        let mut all = vec![self.weights.clone(); self.directions.len()];
        let mut batch = self.terms.coefficients.batch(BATCH.min(count));
        for first in (0..count).step_by(BATCH) {
            let noises = first..count.min(first + BATCH);
            batch.run(|index, loaded| {
                let loaded = &mut loaded[..noises.len()];
                match &self.columns[index] {
                    Column::Fixed(fixed) => loaded.copy_from_slice(&fixed[noises.clone()]),
                    Column::Values(..) => loaded.copy_from_slice(&values[index][noises.clone()]),
                    Column::Other => {
                        for (value, moment) in loaded.iter_mut().zip(&moments[first..]) {
                            *value = moment.variable(index);
                        }
                    }
                }
            });
            for (term, weighted) in all.iter_mut().enumerate() {
                for (weighted, coefficient) in weighted[first..].iter_mut().zip(batch.output(term))
                {
                    *weighted *= coefficient;
                }
            }
        }
        all
    }
}

/// Whether a vector is made of rows of the features, which the weights do not choose.
fn has_fixed_rows(learner: &Learner, operand: Operand) -> bool {
    match operand {
        Operand::Phi | Operand::Next(Successor::State | Successor::Sampled) => true,
        Operand::Next(Successor::Expected) => learner.own_policy().is_none(),
        _ => false,
    }
}

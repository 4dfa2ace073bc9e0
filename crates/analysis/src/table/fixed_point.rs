use meanpath_linalg::vector;
use meanpath_markov::{Draft, Mdp, Row};
use meanpath_sa::Exploration;

use crate::one_step::{Backup, OneStep};
use crate::theorems::Check;
use crate::{Error, Status};

/// The fixed point of a table's expected update, in which the entries that never move keep their
/// first values.
pub(crate) struct FixedPoint {
    pub(crate) values: Vec<f64>,
    /// The entries that move.
    pub(crate) rows: Vec<usize>,
    /// A state from which the next values may be followed forever with no discount.
    endless: Option<usize>,
}

impl FixedPoint {
    pub(crate) fn of(step: &OneStep<'_>, moves: &[bool], first: &[f64]) -> Result<Self, Error> {
        let equivalent = equivalent_model(step, moves, first)?;
        let optimum = equivalent.policy_iteration()?.values;
        let value = |row: usize| match moves[row] {
            true => {
                (step.constant[row]
                    + step.next.row(row).map(|(next, weight)| weight * optimum[next]).sum::<f64>())
                    / -step.own[row]
                    + 0.0
            }
            false => first[row],
        };
        let values: Vec<f64> = (0..moves.len()).map(value).collect();
        if !vector::is_finite(&values) {
            return Err(Error::Unsupported(
                "without a discount, the values of a policy that never ends are undefined".into(),
            ));
        }
        Ok(Self {
            values,
            rows: (0..moves.len()).filter(|&row| moves[row]).collect(),
            endless: equivalent.endless_state(),
        })
    }

    /// The largest total weight of the next values in any entry's target.
    pub(crate) fn discount(&self, step: &OneStep<'_>) -> f64 {
        self.rows
            .iter()
            .map(|&row| step.next.row(row).map(|(_, weight)| weight).sum::<f64>() / -step.own[row])
            .fold(0.0, f64::max)
    }

    pub(crate) fn contraction(&self, step: &OneStep<'_>) -> Check {
        match (self.discount(step), self.endless) {
            (discount, None) if discount < 1.0 - 1e-12 => {
                Check::of(true, discount, "the target contracts the sup norm by #")
            }
            (discount, None) => {
                Check::of(true, discount, "the discount is #, but every policy ends")
            }
            (discount, Some(state)) => {
                let state = step.learner.task().mdp().names().state(state);
                Check::new(
                    Status::Unknown,
                    format!(
                        "from {state} some policy never ends; a discount below 1 would decide it"
                    ),
                )
                .with_value(discount)
            }
        }
    }

    /// For each state, the rows that its value may be taken from at the fixed point.
    pub(crate) fn choices(&self, step: &OneStep<'_>) -> Vec<Vec<usize>> {
        let slack = 1e-10 * vector::sup_norm(&self.values);
        let best_rows = |state: usize| {
            let best = vector::max(step.rows_of(state).map(|row| self.values[row]));
            let is_best = |&row: &usize| self.values[row] >= best - slack;
            step.rows_of(state)
                .filter(is_best)
                .take(if matches!(step.backup, Backup::Fixed(_)) { 1 } else { usize::MAX })
                .collect()
        };
        (0..step.states()).map(best_rows).collect()
    }
}

/// A model whose optimal values are the state values at the fixed point. A discount becomes a chance
/// of ending, and an entry that never moves becomes an action that ends with its first value.
fn equivalent_model(step: &OneStep<'_>, moves: &[bool], first: &[f64]) -> Result<Mdp, Error> {
    let mut outcomes = Vec::new();
    for state in 0..step.states() {
        let rows = step.rows_of(state);
        let mixtures: Vec<Vec<(usize, f64)>> = match &step.backup {
            Backup::Fixed(policy) => vec![
                rows.map(|row| {
                    (row, policy.as_ref().map_or(1.0, |policy| policy.probabilities()[row]))
                })
                .collect(),
            ],
            Backup::Following(Exploration::EpsilonGreedy(epsilon)) => {
                let chance = |row, chosen| {
                    epsilon / rows.clone().count() as f64
                        + (1.0 - epsilon) * f64::from(row == chosen)
                };
                rows.clone()
                    .map(|chosen| rows.clone().map(|row| (row, chance(row, chosen))).collect())
                    .collect()
            }
            Backup::Following(Exploration::Softmax(_)) => {
                return Err(Error::Unsupported("a softmax average is no contraction".into()));
            }
        };
        for (action, mixture) in mixtures.iter().enumerate() {
            for &(row, chance) in mixture.iter().filter(|(_, chance)| *chance > 0.0) {
                let (scale, reward) = if moves[row] {
                    (-step.own[row].recip(), step.constant[row] / -step.own[row])
                } else {
                    (0.0, first[row])
                };
                let onward = step.next.row(row).map(|(next, weight)| {
                    Row::new(state, action, next, chance * scale * weight, reward)
                });
                let ending =
                    1.0 - scale * step.next.row(row).map(|(_, weight)| weight).sum::<f64>();
                outcomes.extend(onward.chain((ending > 1e-12).then(|| {
                    Row::new(state, action, state, chance * ending, reward).ending(true)
                })));
            }
        }
    }
    let mdp = step.learner.task().mdp();
    Ok(Draft { shape: (mdp.states(), 1), ..Draft::new(outcomes, 1.0) }
        .starting(mdp.start().to_vec())
        .build()?)
}

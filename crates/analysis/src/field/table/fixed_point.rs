use meanpath_linalg::vector;
use meanpath_markov::{Draft, Mdp, Row};
use meanpath_sa::Exploration;

use super::EQUAL;
use crate::Error;
use crate::field::one_step::{Backup, OneStep};

/// That of a mean of a few rewards.
const ROUNDING: f64 = 8.0 * f64::EPSILON;

/// The fixed point of a table's expected update, in which the entries that never move keep their
/// first values.
pub(super) struct FixedPoint {
    pub(super) values: Vec<f64>,
    /// A state from which the next values may be followed forever with no discount.
    pub(super) endless: Option<usize>,
    /// Whether there is no other. A loop that never ends and costs nothing holds any value.
    pub(super) is_unique: bool,
}

impl FixedPoint {
    pub(super) fn of(step: &OneStep<'_>, moves: &[bool], first: &[f64]) -> Result<Self, Error> {
        let equivalent = equivalent_model(step, moves, first)?;
        let best = equivalent.policy_iteration()?.values;
        let onward = step.next.apply(&best);
        // Adding 0 turns −0 into 0.
        let value = |row: usize| match moves[row] {
            true => (step.constant[row] + onward[row]) / -step.own[row] + 0.0,
            false => first[row],
        };
        let values: Vec<f64> = (0..moves.len()).map(value).collect();
        if !vector::is_finite(&values) {
            return Err(Error::unsupported(
                "without a discount, the values of a policy that never ends are undefined",
            ));
        }
        let endless = equivalent.endless_state();
        let is_unique = endless.is_none()
            || equivalent.never_ending_costs(&vec![0.0; best.len()], 0.0)
            || (vector::is_finite(&best)
                && equivalent.never_ending_costs(&best, EQUAL * vector::sup_norm(&best)));
        Ok(Self { values, endless, is_unique })
    }
}

/// Where the mean ODE ends among many fixed points, if no entry has to rise or none has to fall. The
/// update is monotone, so the entries then reach the nearest one at any relative speeds.
pub(super) fn monotone_limit(
    step: &OneStep<'_>,
    moves: &[bool],
    start: &[f64],
) -> Result<Option<Vec<f64>>, Error> {
    /// About a second's worth of entries.
    const WORK: usize = 100_000_000;
    let mut values = start.to_vec();
    let (mut has_risen, mut has_fallen) = (false, false);
    for _ in 0..WORK / (100 + step.next.entries() + values.len()) {
        let (errors, rounding) =
            (step.errors(&values)?, 8.0 * f64::EPSILON * vector::sup_norm(&values));
        let mut is_fixed = true;
        for row in (0..values.len()).filter(|&row| moves[row]) {
            let change = errors[row] / -step.own[row];
            values[row] += change;
            has_risen |= change > rounding;
            has_fallen |= change < -rounding;
            is_fixed &= change.abs() <= rounding;
        }
        if has_risen && has_fallen {
            break;
        } else if is_fixed {
            return Ok(Some(values));
        }
    }
    Ok(None)
}

/// A model whose optimal values are the state values at the fixed point. A discount becomes a chance
/// of ending, and an entry that never moves becomes an action that ends with its first value.
fn equivalent_model(step: &OneStep<'_>, moves: &[bool], first: &[f64]) -> Result<Mdp, Error> {
    let mut sizes = vec![0.0; moves.len()];
    for k in 0..step.learner.chain().transition_count() {
        sizes[step.learner.row(k)] +=
            step.learner.outcome(k).probability * step.coefficients(k)[0].abs();
    }
    // Rewards that cancel but for rounding are no cost.
    let constant = |row: usize| {
        if step.constant[row].abs() > ROUNDING * sizes[row] { step.constant[row] } else { 0.0 }
    };
    let mut outcomes = Vec::new();
    for state in 0..step.states() {
        for (action, mixture) in mixtures(step, state)?.into_iter().enumerate() {
            for (row, chance) in mixture.into_iter().filter(|&(_, chance)| chance > 0.0) {
                let scale = if moves[row] { -step.own[row].recip() } else { 0.0 };
                let reward = if moves[row] { scale * constant(row) } else { first[row] };
                for (next, weight) in step.next.row(row) {
                    outcomes.push(Row::new(state, action, next, chance * scale * weight, reward));
                }
                let ending = 1.0 - scale * step.onward(row);
                if ending > EQUAL {
                    outcomes
                        .push(Row::new(state, action, state, chance * ending, reward).ending(true));
                }
            }
        }
    }
    let mdp = step.learner.task().mdp();
    let draft = Draft { shape: (mdp.states(), 1), ..Draft::new(outcomes, 1.0) };
    Ok(draft.starting(mdp.start().to_vec()).build()?)
}

/// The mixtures of its rows among which a state's value is the largest.
fn mixtures(step: &OneStep<'_>, state: usize) -> Result<Vec<Vec<(usize, f64)>>, Error> {
    let rows = step.rows_of(state);
    Ok(match &step.backup {
        Backup::Fixed(None) => vec![rows.map(|row| (row, 1.0)).collect()],
        Backup::Fixed(Some(policy)) => {
            vec![rows.map(|row| (row, policy.probabilities()[row])).collect()]
        }
        Backup::Following(Exploration::EpsilonGreedy(epsilon)) => {
            let each = epsilon / rows.clone().count() as f64;
            let chance = |row, chosen| each + (1.0 - epsilon) * f64::from(row == chosen);
            let preferring = |chosen| rows.clone().map(|row| (row, chance(row, chosen))).collect();
            rows.clone().map(preferring).collect()
        }
        Backup::Following(Exploration::Softmax(_)) => {
            return Err(Error::unsupported("a softmax average is no contraction"));
        }
    })
}

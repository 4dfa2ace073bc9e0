//! An explicit C₀ below which a C-Lipschitz softmax SARSA converges. With u = w − w*,
//!
//! ```text
//! u·h(w) ≤ −(m − CK)|u|²,   m = (1 − γ) λ / |A|,   K = (H + 2) max |φ||δ*|,   C₀ = m / K.
//! ```
//!
//! `docs/theorems.md` derives it.

use meanpath_linalg::{Matrix, dense, vector};
use meanpath_markov::{Draft, Row, Terminal};

use super::geometry::Geometry;
use crate::{Error, Request};

/// C: the policy moves by at most C|w − w′| in ℓ₁, in every state.
pub(super) fn policy_lipschitz(geometry: &Geometry<'_>, temperature: f64) -> f64 {
    let diameter = |&state: &usize| {
        let rows = geometry.step.rows_of(state);
        vector::max(rows.clone().flat_map(|a| {
            rows.clone().map(move |b| vector::distance(&geometry.phi[a], &geometry.phi[b]))
        }))
    };
    vector::max(geometry.class.states().iter().map(diameter)) / (2.0 * temperature)
}

/// C₀, for the equilibrium w*.
pub(super) fn sufficient_lipschitz(
    geometry: &Geometry<'_>,
    equilibrium: &[f64],
    request: &Request<'_>,
) -> Result<f64, Error> {
    let (learner, states) = (geometry.step.learner, geometry.class.states());
    let rule = learner.affine().map_err(|reason| Error::Unsupported(reason.to_string()))?;
    let discount = geometry
        .step
        .standard_discount(rule)
        .ok_or(Error::Unsupported("the update is not a plain TD error".into()))?;
    request.afford(100.0 * (geometry.step.states() as f64).powi(4))?;
    let cones = geometry.cones(1e5, request);
    if !cones.is_complete {
        return Err(Error::Unsupported("there are too many greedy cones to list".into()));
    }
    let times = states
        .iter()
        .map(|&state| longest_times(geometry, state))
        .collect::<Result<Vec<_>, _>>()?;

    // λ: the greedy actions alone, in states at their rarest, must still span the weights.
    let least_eigenvalue = |cone: &Vec<usize>| {
        let mut sum = Matrix::zeros(geometry.dimension(), geometry.dimension());
        geometry.chosen_rows(cone).zip(&times).for_each(|((_, row), times)| {
            dense::add_outer(
                &mut sum,
                times.returning.recip(),
                &geometry.phi[row],
                &geometry.phi[row],
            )
        });
        dense::quadratic_range(&sum).map(|(least, largest)| (least - 1e-12 * largest).max(0.0))
    };
    let lambda =
        vector::min(cones.atlas.cones.iter().map(least_eigenvalue).collect::<Result<Vec<_>, _>>()?);
    let m = (1.0 - discount).max(0.0) * lambda / learner.task().mdp().actions() as f64;

    let value = |row: usize| vector::dot(&geometry.phi[row], equilibrium);
    let largest_update = vector::max(geometry.class.flows().flat_map(|(k, _)| {
        let (row, outcome, [constant, here, there]) =
            (learner.row(k.index), learner.outcome(k.index), rule.one_step_coefficients(k.index));
        let nexts = geometry
            .step
            .rows_of(outcome.next as usize)
            .map(value)
            .chain(outcome.ends.then_some(0.0));
        nexts.map(move |next| {
            vector::norm(&geometry.phi[row]) * (constant + here * value(row) + there * next).abs()
        })
    }));
    let k = (vector::min(times.iter().map(|times| times.reaching)) + 2.0) * largest_update;
    Ok(if m > 0.0 { m / k } else { 0.0 })
}

/// The longest expected times over all policies; ∞ if one of them can avoid the state.
struct Times {
    /// To reach the state, from the worst other one.
    reaching: f64,
    /// To come back to it.
    returning: f64,
}

fn longest_times(geometry: &Geometry<'_>, goal: usize) -> Result<Times, Error> {
    let (learner, mdp) = (geometry.step.learner, geometry.step.learner.task().mdp());
    // Two more states: the restart, which takes no time, and a copy of the goal to set out from.
    let (restart, copy) = (mdp.states(), mdp.states() + 1);
    let steps = geometry.class.flows().map(|(k, _)| {
        let (outcome, action) = (learner.outcome(k.index), learner.pair(k.index) % mdp.actions());
        Row::new(
            if k.from == goal { copy } else { k.from },
            action,
            if outcome.ends { restart } else { outcome.next as usize },
            outcome.probability,
            1.0,
        )
    });
    let restarts = mdp
        .start()
        .iter()
        .enumerate()
        .map(|(state, &chance)| Row::new(restart, 0, state, chance, 0.0));
    let draft =
        Draft { terminal: Terminal::Listed(vec![goal]), ..Draft::new(steps.chain(restarts), 1.0) };
    let timed = draft.starting(vector::unit(copy + 1, copy)).build()?;
    if timed.endless_state().is_some() {
        return Ok(Times { reaching: f64::INFINITY, returning: f64::INFINITY });
    }
    let times = timed.policy_iteration()?.values;
    Ok(Times { reaching: vector::max(times[..restart].iter().copied()), returning: times[copy] })
}

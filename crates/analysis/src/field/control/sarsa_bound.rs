//! An explicit C₀ below which a C-Lipschitz softmax SARSA converges. With u = w − w*,
//!
//! ```text
//! u·h(w) ≤ −(m − CK)|u|²,   m = (1 − γ) λ / |A|,   K = (H + 2) max |φ||δ*|,   C₀ = m / K.
//! ```
//!
//! `docs/theorems.md` derives it.

use meanpath_linalg::{Matrix, dense, vector};
use meanpath_markov::{Draft, Row, Terminal};

use super::{Geometry, SoftmaxField};
use crate::Error;
use crate::request::Budget;

impl SoftmaxField<'_> {
    /// C: the policy moves by at most C|w − w′| in ℓ₁, in every state.
    pub(crate) fn policy_lipschitz(&self) -> f64 {
        let geometry = &self.geometry;
        let mut diameter = 0.0;
        for rows in geometry.class.states().iter().map(|&state| geometry.step.rows_of(state)) {
            for (a, b) in rows.clone().flat_map(|a| rows.clone().map(move |b| (a, b))) {
                diameter = vector::distance(&geometry.phi[a], &geometry.phi[b]).max(diameter);
            }
        }
        diameter / (2.0 * self.temperature)
    }

    /// C₀, for the equilibrium w*.
    pub(crate) fn sufficient_lipschitz(
        &self,
        equilibrium: &[f64],
        budget: Budget<'_>,
    ) -> Result<f64, Error> {
        let geometry = &self.geometry;
        let discount = geometry
            .step
            .standard_discount()
            .ok_or(Error::unsupported("the update is not a plain TD error"))?;
        budget.afford(100.0 * (geometry.step.states() as f64).powi(4))?;
        let states = geometry.class.states().iter();
        let times =
            states.map(|&state| longest_times(geometry, state)).collect::<Result<Vec<_>, _>>()?;
        let actions = geometry.step.width() as f64;
        let m = (1.0 - discount).max(0.0) * least_coverage(geometry, &times, budget)? / actions;
        let k = (vector::min(times.iter().map(|times| times.reaching)) + 2.0)
            * largest_update(geometry, equilibrium);
        Ok(if m > 0.0 { m / k } else { 0.0 })
    }
}

/// λ: the greedy actions alone, in states at their rarest, must still span the weights.
fn least_coverage(
    geometry: &Geometry<'_>,
    times: &[Times],
    budget: Budget<'_>,
) -> Result<f64, Error> {
    const ROUNDING: f64 = 1e-12;
    let cones = geometry.cones(1e5, budget)?;
    if !cones.is_complete {
        return Err(Error::unsupported("there are too many greedy cones to list"));
    }
    let mut lambda = f64::INFINITY;
    for cone in &cones.atlas.cones {
        let mut sum = Matrix::zeros(geometry.dimension(), geometry.dimension());
        for ((_, row), times) in geometry.chosen_rows(cone).zip(times) {
            dense::add_outer(
                &mut sum,
                times.returning.recip(),
                &geometry.phi[row],
                &geometry.phi[row],
            );
        }
        let (least, largest) = dense::quadratic_range(&sum)?;
        lambda = lambda.min((least - ROUNDING * largest).max(0.0));
    }
    Ok(lambda)
}

/// max |φ||δ*|, over the outcomes and the next actions.
fn largest_update(geometry: &Geometry<'_>, equilibrium: &[f64]) -> f64 {
    let (step, learner) = (&geometry.step, geometry.step.learner);
    let value = |row: usize| learner.features().dot(row, equilibrium);
    let mut largest = 0.0;
    for (k, _) in geometry.class.flows() {
        let (row, outcome) = (learner.row(k.index), learner.outcome(k.index));
        let [constant, here, there] = step.coefficients(k.index);
        for next in
            step.rows_of(outcome.next as usize).map(value).chain(outcome.ends.then_some(0.0))
        {
            let error = constant + here * value(row) + there * next;
            largest = f64::max(largest, vector::norm(&geometry.phi[row]) * error.abs());
        }
    }
    largest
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
        let outcome = learner.outcome(k.index);
        let from = if k.from == goal { copy } else { k.from };
        let to = if outcome.ends { restart } else { outcome.next as usize };
        Row::new(from, learner.pair(k.index) % mdp.actions(), to, outcome.probability, 1.0)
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

//! Q-learning under a fixed behavior.

use super::assumptions::{decreasing, robbins_monro};
use super::{Attempt, Claim, Means};
use crate::Error;
use crate::field::Field;
use crate::process::{Noise, Process};

/// It converges if the features of greedy actions, discounted, never outweigh the behavior's.
pub(super) fn melo(process: &Process<'_>, means: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process {
        field,
        ode,
        noise: Noise::FiniteChain(_),
        steps,
        constraint: None,
        start: _,
        reported: _,
    } = process
    else {
        return Ok(Vec::new());
    };
    let schedule = decreasing(steps).filter(|_| !steps.count_locally());
    let (Some(schedule), Some(melo)) = (schedule, field.melo_margin(means.budget)?) else {
        return Ok(Vec::new());
    };
    let assumptions = vec![
        melo.is_definite.named("Σ − γ²Σ*(w) is positive definite for all w"),
        robbins_monro(&schedule),
    ];
    Ok(vec![Attempt::new(
        "melo",
        "Melo, Meyn and Ribeiro (2008)",
        assumptions,
        Claim::convergence(ode),
    )])
}

/// A continuous field that is affine on cones contracts in any norm in which all its pieces do, as
/// one sees by integrating along a segment. Melo's condition is a special case.
pub(super) fn strong_monotonicity(
    process: &Process<'_>,
    means: &Means<'_>,
) -> Result<Vec<Attempt>, Error> {
    let Process {
        field: Field::Piecewise(field),
        ode,
        noise: Noise::FiniteChain(_),
        steps,
        constraint: None,
        start: _,
        reported: _,
    } = process
    else {
        return Ok(Vec::new());
    };
    let Some(schedule) = decreasing(steps) else { return Ok(Vec::new()) };
    let source = "strong monotonicity, with Liu, Chen and Zhang (2025)";
    let attempt = |name, assumption| {
        Attempt::new(
            name,
            source,
            vec![assumption, robbins_monro(&schedule)],
            Claim::convergence(ode),
        )
    };
    let tests = field.tests(means.budget)?;
    let mut attempts = vec![attempt(
        "monotone",
        tests.monotone.clone().named("Every piece A_p is negative definite"),
    )];
    if let Some(common) = tests.common_lyapunov.clone() {
        attempts.push(attempt(
            "common-lyapunov",
            common.named("One P ≻ 0 has A_pᵀP + PA_p ≺ 0 for every piece"),
        ));
    }
    Ok(attempts)
}

//! Updates of every entry of a table at once.

use super::assumptions::{decreasing, robbins_monro};
use super::{Attempt, Claim, Means};
use crate::Error;
use crate::fact::Fact;
use crate::field::Field;
use crate::process::Process;

/// A factor this near to 1 may be 1 but for rounding.
const BELOW_ONE: f64 = 1.0 - 1e-12;

/// At a constant step the update is a contraction of distributions, so it has one stationary law.
/// In evaluation, the mean of that law is the true value.
pub(super) fn wasserstein_contraction(
    process: &Process<'_>,
    _: &Means<'_>,
) -> Result<Vec<Attempt>, Error> {
    let Process {
        field: Field::Synchronous(rollout),
        ode,
        noise: _,
        steps,
        constraint: None,
        start: _,
        reported,
    } = process
    else {
        return Ok(Vec::new());
    };
    if !steps.are_constant() || rollout.is_optimistic_iteration() {
        return Ok(Vec::new());
    }
    let (step, modulus) = (steps.main_step(), rollout.modulus());
    let is_on_policy = match rollout.is_plain() {
        true => Fact::structural(true, "there is no importance ratio"),
        false => Fact::structural(false, "the update is weighted by an importance ratio"),
    };
    let assumptions = vec![
        is_on_policy.named("The samples are on-policy, and no average expands distances"),
        Fact::computed(step <= 1.0, "the step is", step).named("0 < α ≤ 1"),
        Fact::computed(
            modulus < BELOW_ONE,
            "shared samples shrink the distance of two targets by",
            modulus,
        )
        .named("The target contracts the sup norm"),
    ];
    let claim = |rest| {
        let mean = || Ok((!rollout.improves_policy()).then(|| Clone::clone(rest)));
        Claim::stationary(rest, rollout.is_silent_at(&rest.point)?, *reported, mean)
    };
    let source = "Amortila, Precup, Panangaden and Bellemare (2020)";
    Ok(vec![Attempt::new(
        "wasserstein-contraction",
        source,
        assumptions,
        ode.only_attractor().map(claim).transpose()?,
    )])
}

/// Moving toward Monte Carlo returns of the greedy policy is no contraction, but it is monotone.
/// Moving toward λ-returns of a fixed policy is a contraction.
pub(super) fn long_rollouts(process: &Process<'_>, _: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process {
        field: Field::Synchronous(rollout),
        ode,
        noise: _,
        steps,
        constraint: None,
        start: _,
        reported: _,
    } = process
    else {
        return Ok(Vec::new());
    };
    let Some(schedule) = decreasing(steps).filter(|_| rollout.table.is_none()) else {
        return Ok(Vec::new());
    };
    let (name, source, own) = if rollout.is_optimistic_iteration() {
        let is_discounted = Fact::computed(rollout.discount() < 1.0, "it is", rollout.discount());
        (
            "optimistic-iteration",
            "Tsitsiklis (2002)",
            is_discounted.named("The discount is below 1"),
        )
    } else {
        let name = "The expected update is a contraction in a weighted sup norm";
        ("contraction", "Tsitsiklis (1994)", ode.attracts.clone().named(name))
    };
    Ok(vec![Attempt::new(
        name,
        source,
        vec![own, robbins_monro(&schedule)],
        Claim::convergence(ode),
    )])
}

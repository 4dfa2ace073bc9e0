//! Control with features, whose actions follow the weights.

use meanpath_sa::Exploration;

use super::assumptions::{decreasing, robbins_monro};
use super::{Attempt, Claim, Means};
use crate::Error;
use crate::fact::Fact;
use crate::field::Field;
use crate::process::{Noise, Process};
use crate::text::number;

/// A bounded ε-greedy run tends to an invariant set of the differential inclusion.
pub(super) fn differential_inclusion(
    process: &Process<'_>,
    _: &Means<'_>,
) -> Result<Vec<Attempt>, Error> {
    let Process {
        field: Field::EpsilonGreedy(_),
        ode,
        noise,
        steps,
        constraint: None,
        start: _,
        reported: _,
    } = process
    else {
        return Ok(Vec::new());
    };
    let (
        &Noise::Exploring {
            exploration: Exploration::EpsilonGreedy(epsilon),
            decay: _,
            is_redrawn,
        },
        Some(schedule),
    ) = (noise, decreasing(steps))
    else {
        return Ok(Vec::new());
    };
    let sampling = match is_redrawn {
        true => Fact::structural(true, "each state is drawn afresh"),
        false => Fact::expected(
            "they come by another way, for which the theorem is only expected to hold",
        ),
    };
    let assumptions = vec![
        Fact::computed(epsilon > 0.0, "ε must be positive, and is", epsilon)
            .named("The chain is ergodic under every policy"),
        sampling.named("The states come from the current stationary law"),
        robbins_monro(&schedule),
        ode.attracts
            .clone()
            .named("One point attracts every solution, so that a run stays bounded"),
    ];
    Ok(vec![Attempt::new(
        "differential-inclusion",
        "Gopalan and Thoppe (2022)",
        assumptions,
        Claim::convergence(ode),
    )])
}

/// The ODE method for noise whose law depends smoothly on the weights. For SARSA, a policy that changes
/// slowly enough makes the field point inward everywhere. Neither shows that the iterates stay bounded.
pub(super) fn softmax(process: &Process<'_>, means: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process {
        field: Field::Softmax(field),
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
    let Some(schedule) = decreasing(steps) else { return Ok(Vec::new()) };
    let lipschitz = field.policy_lipschitz();
    let attempt = |name, source, own: Vec<_>| {
        let bounded = Fact::expected(
            "the mean field pulls them back, but no theorem here bounds them under such noise",
        );
        let shared = [robbins_monro(&schedule), bounded.named("The iterates stay bounded")];
        Attempt::new(name, source, [&own[..], &shared].concat(), Claim::convergence(ode))
    };

    let mut attempts = Vec::new();
    if let Some(rest) = ode.only_attractor().filter(|_| field.geometry.is_on_policy()) {
        let is_slow = match field.sufficient_lipschitz(&rest.point, means.budget) {
            Ok(bound) => Fact::computed(
                lipschitz < bound,
                &format!("C₀ = {} and C =", number(bound)),
                lipschitz,
            ),
            Err(reason) => Fact::unknown(&format!("C₀ was not computed: {reason}")),
        };
        let source = "Melo, Meyn and Ribeiro (2008), with an explicit C₀";
        attempts.push(attempt(
            "lipschitz-sarsa",
            source,
            vec![is_slow.named("The policy is C-Lipschitz, with C < C₀")],
        ));
    }
    let smooth = vec![
        Fact::computed(true, "its constant is", lipschitz)
            .named("The policy is Lipschitz and takes every action"),
        ode.attracts.clone().named("One equilibrium attracts every solution of the mean ODE"),
    ];
    attempts.push(attempt("smooth-policy", "Benveniste, Métivier and Priouret (1990)", smooth));
    Ok(attempts)
}

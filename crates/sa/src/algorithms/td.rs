use crate::rule::*;

/// Off-policy TD(λ).
pub fn td(lambda: impl Into<Setting>) -> Rule {
    let lambda = Scalar::setting("lambda", lambda);
    Rule::new(RHO * DELTA * E).trace(E, lambda * GAMMA * RHO, PHI)
}

/// n-step TD, in the backward view: each δ reaches the last n states as soon as it is known. For
/// fixed weights, what a state receives adds up to its n-step return less its value.
pub fn n_step_td(n: usize) -> Rule {
    monte_carlo().truncated(Scalar::setting("n", n as f64))
}

/// Monte Carlo evaluation: with no λ to cut it short, the sum of the δ is the return less the value.
pub fn monte_carlo() -> Rule {
    Rule::new(RHO * DELTA * E).trace(E, GAMMA * RHO, PHI)
}

/// True online TD(λ) (van Seijen and Sutton 2014), which is on-policy. Its dutch trace and its correction
/// for the last change of the weights differ from [`td`] by O(α²).
pub fn true_online_td(lambda: impl Into<Setting>) -> Rule {
    let decay = Scalar::setting("lambda", lambda) * previous(GAMMA);
    let change = Scalar::named("change");
    Rule::new((DELTA + change.clone()) * E - change.clone() * PHI)
        .define(E, decay.clone() * E + (1.0 - ALPHA * decay * dot(E, PHI)) * PHI)
        .define(change, dot(PHI, THETA) - previous(dot(NEXT_PHI, THETA)))
}

use crate::rule::*;

/// Off-policy TD(λ).
pub fn td(lambda: impl Into<Setting>) -> Rule {
    let lambda = Scalar::setting("λ", lambda);
    Rule::new(RHO * DELTA * E).trace(E, lambda * GAMMA * RHO, PHI)
}

/// n-step TD, in the backward view: each δ reaches the last n states as soon as it is known. For
/// fixed weights, what a state receives adds up to its n-step return less its value.
pub fn n_step_td(n: usize) -> Rule {
    monte_carlo().truncated(n)
}

/// Monte Carlo evaluation: with no λ to cut it short, the sum of the δ is the return less the value.
pub fn monte_carlo() -> Rule {
    Rule::new(RHO * DELTA * E).trace(E, GAMMA * RHO, PHI)
}

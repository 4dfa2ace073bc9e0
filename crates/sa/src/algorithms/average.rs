//! Learning the average reward r̄ together with values relative to it.

use crate::rule::*;

const AVERAGE: Scalar = Scalar::named("average_reward");

/// δ = R − `offset` + `next`·θ − φ·θ.
fn relative_difference(offset: Scalar, next: Vector) -> Scalar {
    REWARD - offset + dot(next, THETA) - dot(PHI, THETA)
}

/// Average-cost TD(λ) (Tsitsiklis and Van Roy 1999), whose r̄ follows the rewards.
pub fn average_td(lambda: impl Into<Setting>, eta: f64) -> Rule {
    let (lambda, eta) = (Scalar::setting("lambda", lambda), Scalar::setting("eta", eta));
    Rule::new(RHO * DELTA * E)
        .block(AVERAGE, eta * ALPHA, RHO * (REWARD - AVERAGE))
        .trace(E, lambda * RHO, PHI)
        .define(DELTA, relative_difference(AVERAGE, NEXT_PHI))
}

/// Differential TD (Wan, Naik and Sutton 2021), whose r̄ follows the TD error.
pub fn differential_td(eta: f64) -> Rule {
    Rule::new(RHO * DELTA * PHI)
        .block(AVERAGE, Scalar::setting("eta", eta) * ALPHA, RHO * DELTA)
        .define(DELTA, relative_difference(AVERAGE, NEXT_PHI))
}

/// Differential Q-learning (Wan, Naik and Sutton 2021).
pub fn differential_q(eta: f64) -> Rule {
    Rule::new(DELTA * PHI)
        .block(AVERAGE, Scalar::setting("eta", eta) * ALPHA, DELTA)
        .define(DELTA, relative_difference(AVERAGE, greedy_phi(THETA)))
}

/// RVI Q-learning (Abounadi, Bertsekas and Borkar 2001), with `reference`·θ in place of r̄. The usual
/// ones are [`MEAN_PHI`], [`best_phi`] and [`phi_of`].
pub fn rvi_q(reference: Vector) -> Rule {
    Rule::new(DELTA * PHI)
        .define(DELTA, relative_difference(dot(reference, THETA), greedy_phi(THETA)))
}

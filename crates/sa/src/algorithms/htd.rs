use crate::rule::*;

/// The trace that the behavior policy would have on its own.
const U: Vector = Vector::named("u");

/// Hybrid TD(λ) (White and White 2016), whose correction vanishes on-policy.
pub fn htd(lambda: impl Into<Setting>) -> Rule {
    let lambda = Scalar::setting("lambda", lambda);
    Rule::new(RHO * DELTA * E + dot(RHO * E - U, NU) * (PHI - GAMMA * NEXT_PHI))
        .secondary(RHO * DELTA * E - dot(U, NU) * (PHI - GAMMA * NEXT_PHI))
        .trace(E, lambda.clone() * GAMMA * RHO, PHI)
        .trace(U, lambda * GAMMA, PHI)
}

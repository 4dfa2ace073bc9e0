use crate::rule::*;

/// V-trace (Espeholt and others 2018): the ratios in the trace are capped at 1.
pub fn vtrace(lambda: impl Into<Setting>) -> Rule {
    let lambda = Scalar::setting("λ", lambda);
    Rule::new(RHO * DELTA * E).trace(E, lambda * GAMMA * RHO.min(1.0), PHI)
}

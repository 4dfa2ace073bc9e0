use crate::rule::*;

/// V-trace (Espeholt and others 2018), with both its caps at 1.
pub fn vtrace(lambda: impl Into<Setting>) -> Rule {
    vtrace_capped(lambda, 1.0, 1.0)
}

/// V-trace with the importance ratio capped at `rho_bar` on the TD error, which sets the limit, and
/// at `c_bar` in the trace. An infinite cap is none.
pub fn vtrace_capped(lambda: impl Into<Setting>, rho_bar: f64, c_bar: f64) -> Rule {
    let lambda = Scalar::setting("lambda", lambda);
    let on_error = RHO.min(Scalar::setting("rho_bar", rho_bar));
    let in_trace = RHO.min(Scalar::setting("c_bar", c_bar));
    Rule::new(on_error * DELTA * E).trace(E, lambda * GAMMA * in_trace, PHI)
}

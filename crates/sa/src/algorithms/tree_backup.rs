use crate::rule::*;

/// Tree backup (Precup, Sutton and Singh 2000) for state values: the trace decays by π, not by ρ.
pub fn tree_backup(lambda: impl Into<Setting>) -> Rule {
    let lambda = Scalar::setting("lambda", lambda);
    Rule::new(RHO * DELTA * E).trace(E, lambda * GAMMA * PI, PHI)
}

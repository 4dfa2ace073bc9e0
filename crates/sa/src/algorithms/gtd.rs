use crate::rule::*;

/// GTD2 with a trace, as Liu, Chen and Zhang (2025) analyze it. What Sutton and Barto call GTD(λ)
/// is [`tdc`](super::tdc).
pub fn gtd(lambda: impl Into<Setting>) -> Rule {
    let lambda = Scalar::setting("λ", lambda);
    Rule::new(RHO * dot(E, NU) * (PHI - GAMMA * NEXT_PHI))
        .secondary(RHO * DELTA * E - dot(PHI, NU) * PHI)
        .trace(E, lambda * GAMMA * RHO, PHI)
}

use crate::rule::*;

/// GTD2 with a trace, as Liu, Chen and Zhang (2025) analyze it. What Sutton and Barto call GTD(λ)
/// is [`tdc`](super::tdc).
pub fn gtd(lambda: impl Into<Setting>) -> Rule {
    let lambda = Scalar::setting("lambda", lambda);
    Rule::new(RHO * dot(E, NU) * (PHI - GAMMA * NEXT_PHI))
        .secondary(RHO * DELTA * E - dot(PHI, NU) * PHI)
        .trace(E, lambda * GAMMA * RHO, PHI)
}

/// GTD2(λ) as Ghiassian and Sutton (2021) run it. It has the mean field of [`gtd`], and less noise.
pub fn gtd2(lambda: impl Into<Setting>) -> Rule {
    let lambda = Scalar::setting("lambda", lambda);
    let correction = GAMMA * (1.0 - lambda.clone().at_next_state()) * RHO * dot(E, NU) * NEXT_PHI;
    Rule::new(dot(PHI, NU) * PHI - correction)
        .secondary(RHO * DELTA * E - dot(PHI, NU) * PHI)
        .trace(E, lambda * GAMMA * RHO, PHI)
}

/// The residual gradient (Baird 1995), which descends the square of δ with one sample of the next state.
pub fn residual_gradient() -> Rule {
    Rule::new(RHO * DELTA * (PHI - GAMMA * NEXT_PHI))
}

use crate::rule::*;

/// ABTD(ζ) (Mahmood, Yu and Sutton 2017, for state values): the trace decays by νπ, which is never above ρ or 1.
pub fn abtd(zeta: f64) -> Rule {
    let (zeta, cap, xi) =
        (Scalar::setting("zeta", zeta), Scalar::named("cap"), Scalar::named("xi"));
    let beyond_half =
        (2.0 * zeta.clone() - 1.0).max(0.0) * (greatest(cap.clone()) - 2.0 * least(cap.clone()));
    Rule::new(RHO * DELTA * E)
        .define(cap.clone(), 1.0 / PI.max(MU))
        .define(xi.clone(), 2.0 * zeta * least(cap.clone()) + beyond_half)
        .trace(E, previous(GAMMA * xi.min(cap) * PI), PHI)
}

use meanpath_sa::Schedule;

use super::borkar_meyn::martingale_setting;
use super::{FieldFacts, LyapunovFacts, Noise};
use crate::Theorem;

/// Exponential stability and a Hessian condition give a Lyapunov function of bounded curvature.
pub(super) fn converse_lyapunov(
    field: &FieldFacts,
    facts: &LyapunovFacts,
    noise: Noise,
    schedule: &Schedule,
) -> Theorem {
    let own = [
        facts.exponentially_stable.named("θ* is globally exponentially stable"),
        facts.curvature.named("f is C², and |∇²fᵢ|·|θ − θ*| is bounded"),
    ];
    Theorem::new(
        "Vidyasagar (2022)",
        martingale_setting(field, facts, noise, schedule).chain(own).collect(),
    )
}

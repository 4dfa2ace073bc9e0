use meanpath_sa::Schedule;

use super::{FieldFacts, LyapunovFacts, Noise, robbins_monro};
use crate::Theorem;

/// Stability of the ODE at infinity bounds the iterates. That alone gives no limit: the mean ODE
/// can still circle forever.
pub(super) fn borkar_meyn(
    field: &FieldFacts,
    facts: &LyapunovFacts,
    noise: Noise,
    schedule: &Schedule,
) -> Theorem {
    let own = [
        field.has_limit_at_infinity.named("f_∞ exists"),
        field.stable_at_infinity.named("0 is globally exponentially stable for f_∞"),
        field.globally_stable.named("θ* is globally asymptotically stable for f"),
    ];
    Theorem::new(
        "Borkar and Meyn (2000)",
        martingale_setting(field, facts, noise, schedule).chain(own).collect(),
    )
}

/// What all three theorems for martingale noise ask.
pub(super) fn martingale_setting(
    field: &FieldFacts,
    facts: &LyapunovFacts,
    noise: Noise,
    schedule: &Schedule,
) -> impl Iterator<Item = crate::Assumption> + use<> {
    let setting = [
        noise.is_martingale().named("The noise is a martingale difference"),
        facts.noise_growth.named("Its variance is at most d(1 + |θ|²)"),
        robbins_monro(schedule),
        field.lipschitz.named("f is globally Lipschitz"),
    ];
    setting.into_iter()
}

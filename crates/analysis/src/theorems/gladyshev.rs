use meanpath_sa::Schedule;

use super::borkar_meyn::martingale_setting;
use super::{FieldFacts, LyapunovFacts, Noise};
use crate::Theorem;

/// If the field always points inward, |θ − θ*|² is a Lyapunov function.
pub(super) fn gladyshev(
    field: &FieldFacts,
    facts: &LyapunovFacts,
    noise: Noise,
    schedule: &Schedule,
) -> Theorem {
    let own = [facts.passive.named("(θ − θ*)·f(θ) < 0 away from θ*")];
    Theorem::new(
        "Gladyshev (1965)",
        martingale_setting(field, facts, noise, schedule).chain(own).collect(),
    )
}

use meanpath_sa::Schedule;

use super::{Check, robbins_monro};
use crate::Theorem;

/// A synchronous update is a contraction of distributions, so it has one stationary law.
pub(crate) fn wasserstein_contraction(on_policy: &Check, modulus: f64, step: f64) -> Theorem {
    let assumptions = vec![
        on_policy.named("The samples are on-policy, and no average expands distances"),
        Check::of(step <= 1.0, step, "the step is #").named("0 < α ≤ 1"),
        Check::of(
            modulus < 1.0 - 1e-12,
            modulus,
            "with shared samples, the targets are at most # times as far apart",
        )
        .named("The target contracts the sup norm"),
    ];
    Theorem::new("Amortila, Precup, Panangaden and Bellemare (2020)", assumptions)
}

/// Moving toward Monte Carlo returns of the greedy policy is no contraction, but it is monotone.
pub(crate) fn optimistic_iteration(discount: f64, schedule: &Schedule) -> Theorem {
    let assumptions = vec![
        Check::of(discount < 1.0, discount, "it is #").named("The discount is below 1"),
        robbins_monro(schedule),
    ];
    Theorem::new("Tsitsiklis (2002)", assumptions)
}

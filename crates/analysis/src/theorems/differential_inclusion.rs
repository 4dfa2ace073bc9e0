use meanpath_sa::Schedule;

use super::{Check, robbins_monro};
use crate::Theorem;

/// A bounded ε-greedy run tends to an invariant set of the differential inclusion. The theorem is for
/// stationary sampling; along a trajectory the same test is evidence.
pub(crate) fn differential_inclusion(
    epsilon: f64,
    is_stationary: bool,
    bounded: &Check,
    schedule: &Schedule,
) -> Theorem {
    let sampling = match is_stationary {
        true => Check::that(true, "each state is drawn afresh"),
        false => Check::that(
            true,
            "they follow a trajectory, for which the theorem is only expected to hold",
        )
        .sampled(),
    };
    let assumptions = vec![
        Check::of(epsilon > 0.0, epsilon, "ε = #, and must be positive")
            .named("The chain is ergodic under every policy"),
        sampling.named("The states come from the current stationary law"),
        robbins_monro(schedule),
        bounded.named("The run stays bounded"),
    ];
    Theorem::new("Gopalan and Thoppe (2022)", assumptions)
}

use meanpath_sa::Schedule;

use super::{Check, Noise, robbins_monro};
use crate::{Assumption, Theorem};

/// The fast weights see the slow ones as frozen, and the slow ones see the fast ones as settled.
/// The theorem is for independent noise; along a trajectory the same test is evidence.
pub(crate) fn two_time_scales(
    fast_block: &Check,
    complement: &Check,
    noise: Noise,
    [fast, slow]: [Schedule; 2],
) -> Theorem {
    let steps = |which: &str, schedule| Assumption {
        name: format!("The {which} steps have Σα = ∞ and Σα² < ∞"),
        ..robbins_monro(schedule)
    };
    let noise = match noise {
        Noise::Independent => noise.is_martingale(),
        _ => Check::that(true, "it is Markov, for which the theorem is only expected to hold")
            .sampled(),
    };
    let assumptions = vec![
        noise.named("The noise is independent"),
        steps("fast", &fast),
        steps("slow", &slow),
        fast_block.named("The fast block is Hurwitz"),
        complement.named("Its Schur complement is Hurwitz"),
    ];
    Theorem::new("Konda and Tsitsiklis (2004)", assumptions)
}

use meanpath_sa::Schedule;

use super::{Check, robbins_monro};
use crate::{Basis, Theorem};

/// Q-learning converges if the features of greedy actions, discounted, never outweigh the behavior's.
pub(crate) fn melo(margin: f64, uncertainty: f64, basis: Basis, schedule: &Schedule) -> Theorem {
    let holds = margin > uncertainty;
    // One cone that fails is proof enough, even if it was only sampled.
    let definite = Check::of(holds, margin, "its least eigenvalue over the greedy cones is #")
        .on(if holds { basis } else { Basis::Proved });
    Theorem::new(
        "Melo, Meyn and Ribeiro (2008)",
        vec![definite.named("Σ − γ²Σ*(w) is positive definite for all w"), robbins_monro(schedule)],
    )
}

/// A continuous field that is affine on cones contracts in any norm in which all its pieces do, as
/// one sees by integrating along a segment. Melo's condition is a special case.
pub(crate) fn piecewise_stable(asks: &str, check: &Check, schedule: &Schedule) -> Theorem {
    Theorem::new(
        "strong monotonicity, with Liu, Chen and Zhang (2025)",
        vec![check.named(asks), robbins_monro(schedule)],
    )
}

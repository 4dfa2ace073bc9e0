use meanpath_sa::Schedule;

use super::{Check, robbins_monro};
use crate::Theorem;

/// Entries that are updated one at a time toward a sup-norm contraction converge to its fixed
/// point, on a global or a local clock, and however the visits depend on the table.
pub(crate) fn asynchronous_contraction(
    contracts: &Check,
    visits: &Check,
    schedule: &Schedule,
) -> Theorem {
    let assumptions = vec![
        contracts.named("The expected update is a contraction in a weighted sup norm"),
        visits.named("Every entry that moves is updated at a positive rate"),
        robbins_monro(schedule),
    ];
    Theorem::new("Tsitsiklis (1994)", assumptions)
}

/// Two tables that see the same samples never move apart if each update is an average, and draw
/// together once every entry has been visited. So there is one stationary law.
pub(crate) fn constant_step_contraction(
    contracts: &Check,
    averages: &Check,
    fixed_behavior: bool,
) -> Theorem {
    let detail = if fixed_behavior {
        "the behavior policy is fixed"
    } else {
        "the behavior follows the table"
    };
    let assumptions = vec![
        contracts.named("The expected update is a contraction in a weighted sup norm"),
        averages.named("Each update averages the entry with its target"),
        Check::that(fixed_behavior, detail).named("Two tables can share their samples"),
    ];
    Theorem::new(
        "a coupling argument, after Amortila, Precup, Panangaden and Bellemare (2020)",
        assumptions,
    )
}

use meanpath_markov::Tails;
use meanpath_sa::Schedule;

use super::{Check, FieldFacts, robbins_monro};
use crate::Theorem;

/// The classical result for an affine recursion with bounded traces, which allows slower steps.
pub(super) fn bounded_traces(field: &FieldFacts, tails: Tails, schedule: &Schedule) -> Theorem {
    let detail = match tails.bounded {
        true => "the decays around every cycle multiply to less than 1",
        false => "the decays around some cycle multiply to 1 or more; the tail index is #",
    };
    let assumptions = vec![
        Check::of(tails.bounded, tails.tail_index, detail).named("The traces are bounded"),
        robbins_monro(schedule),
        field.globally_stable.named("A is Hurwitz"),
    ];
    Theorem::new(
        "Benveniste, Métivier and Priouret (1990); Tsitsiklis and Van Roy (1997)",
        assumptions,
    )
}

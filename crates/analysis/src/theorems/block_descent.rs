use meanpath_sa::Schedule;

use super::borkar_meyn::martingale_setting;
use super::{Check, FieldFacts, Noise};
use crate::Theorem;

/// If the whole step points inward, as minus the gradient of a convex function does, then
/// Σ uᵢ²/pᵢ is a Lyapunov function for blocks in which coordinate i has the chance pᵢ.
pub(crate) fn block_descent(whole_step: &FieldFacts, noise: Noise, schedule: &Schedule) -> Theorem {
    let assumptions = whole_step.lyapunov.iter().flat_map(|facts| {
        let own = [
            facts
                .passive
                .named("(θ − θ*)·f(θ) < 0 for the whole step, as for a strictly convex objective"),
            Check::that(true, "each has a positive chance")
                .named("Every coordinate keeps being chosen"),
        ];
        martingale_setting(whole_step, facts, noise, schedule).chain(own)
    });
    Theorem::new("Vidyasagar (2022)", assumptions.collect())
}

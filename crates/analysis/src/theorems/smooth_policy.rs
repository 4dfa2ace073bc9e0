use meanpath_sa::Schedule;

use super::{Check, robbins_monro};
use crate::text::number;
use crate::{Status, Theorem};

/// SARSA converges if its policy changes slowly enough with the weights.
pub(crate) fn lipschitz_sarsa(
    lipschitz: f64,
    sufficient: Option<f64>,
    schedule: &Schedule,
) -> Theorem {
    let slow = match sufficient {
        Some(sufficient) => Check::of(
            lipschitz < sufficient * (1.0 - 1e-9),
            lipschitz,
            &format!("C = # and C₀ = {}", number(sufficient)),
        ),
        None => Check::new(Status::Unknown, "C = #, and C₀ was not computed").with_value(lipschitz),
    };
    Theorem::new(
        "Melo, Meyn and Ribeiro (2008), with an explicit C₀",
        vec![slow.named("The policy is C-Lipschitz, with C < C₀"), robbins_monro(schedule)],
    )
}

/// The ODE method for noise whose law depends smoothly on the weights.
pub(crate) fn smooth_policy(lipschitz: f64, attracts: &Check, schedule: &Schedule) -> Theorem {
    let assumptions = vec![
        Check::of(true, lipschitz, "its constant is #")
            .named("The policy is Lipschitz and takes every action"),
        robbins_monro(schedule),
        attracts.named("One equilibrium attracts every solution of the mean ODE"),
    ];
    Theorem::new("Benveniste, Métivier and Priouret (1990)", assumptions)
}

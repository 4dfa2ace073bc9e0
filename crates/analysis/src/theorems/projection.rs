use super::assumptions::{decreasing, is_expected_to_average_out, one_schedule, robbins_monro};
use super::{Attempt, Claim, Means};
use crate::fact::Fact;
use crate::process::{Noise, Process};
use crate::{AttractorKind, Error};

/// The ball keeps the weights bounded, and they follow the projected ODE. If the field is negative
/// definite and its zero is inside, projecting only brings a point nearer to that zero.
pub(super) fn projection(process: &Process<'_>, _: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process { field: _, ode, noise, steps, constraint: Some(_), start: _, reported: _ } =
        process
    else {
        return Ok(Vec::new());
    };
    let Some(schedule) = decreasing(steps) else { return Ok(Vec::new()) };
    let is_bounded = match noise {
        Noise::Independent | Noise::FiniteChain(_) => {
            Fact::structural(true, "it comes from a finite chain")
        }
        Noise::Traces(traces) if traces.tails().bounded => {
            Fact::structural(true, "the traces are bounded")
        }
        _ => is_expected_to_average_out(*noise),
    };
    let mut assumptions = vec![
        is_bounded.named("The noise is bounded in the ball, or Gaussian"),
        robbins_monro(&schedule),
        ode.attracts.clone().named("One point attracts every solution of the projected ODE"),
    ];
    if ode.only_attractor().is_some_and(|rest| rest.kind == AttractorKind::Sliding) {
        let detail = "it lies on the sphere, where the theorem is expected to hold as well";
        assumptions.push(Fact::expected(detail).named("That point is inside the ball"));
    }
    assumptions.extend(one_schedule(steps));
    Ok(vec![Attempt::new(
        "projection",
        "Kushner and Yin (2003)",
        assumptions,
        Claim::convergence(ode),
    )])
}

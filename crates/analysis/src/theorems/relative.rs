//! Tables of values relative to the average reward.

use super::assumptions::{decreasing, robbins_monro};
use super::{Attempt, Claim, Means};
use crate::Error;
use crate::fact::Fact;
use crate::field::Field;
use crate::process::{Noise, Process};

/// The update is no contraction, so the entries must move at one pace: on a local clock at power 1, or all at once.
pub(super) fn relative_values(process: &Process<'_>, _: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process {
        field: Field::Relative(_),
        ode,
        noise,
        steps,
        constraint: None,
        start: _,
        reported: _,
    } = process
    else {
        return Ok(Vec::new());
    };
    let Some(schedule) = decreasing(steps) else { return Ok(Vec::new()) };
    let one_pace = match noise {
        Noise::Synchronous => Fact::structural(true, "all are updated at every step"),
        _ if steps.count_locally() => Fact::computed(
            schedule.power() == 1.0,
            "on a local clock the power must be 1, and is",
            schedule.power(),
        ),
        _ => Fact::structural(
            false,
            "that takes clock = \"local\"; with one count of steps a table can diverge",
        ),
    };
    let assumptions = vec![
        robbins_monro(&schedule),
        one_pace.named("All entries move at one pace in the long run"),
        Fact::structural(true, "they form a closed class, and every action in it is taken")
            .named("The states communicate, and every entry is updated at a positive rate"),
        ode.attracts.clone().named("The Bellman equation has one solution, up to a constant"),
        Fact::expected("they are taken from restatements of it")
            .named("These are all its assumptions"),
    ];
    let source = "Abounadi, Bertsekas and Borkar (2001); Wan, Naik and Sutton (2021); Yu, Wan and Sutton (2024)";
    Ok(vec![Attempt::new("relative-values", source, assumptions, Claim::convergence(ode))])
}

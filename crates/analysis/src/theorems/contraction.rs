//! Tables, whose expected update is a contraction in the sup norm.

use meanpath_linalg::vector;

use super::assumptions::{decreasing, robbins_monro};
use super::{Assumption, Attempt, Claim, Means};
use crate::Error;
use crate::fact::Fact;
use crate::field::{Field, Table};
use crate::process::{Noise, Process, Start};

/// Entries that are updated one at a time toward a contraction converge to its fixed point, on a
/// global or a local clock, and however the visits depend on the table.
pub(super) fn contraction(process: &Process<'_>, _: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process { field, ode, noise, steps, constraint: None, start, reported: _ } = process else {
        return Ok(Vec::new());
    };
    let (Some(table), Some(schedule)) =
        (field.table().filter(|table| !table.is_twinned()), decreasing(steps))
    else {
        return Ok(Vec::new());
    };
    let assumptions = vec![
        contracts(table, start)?,
        keeps_visiting(table, *noise, start)?,
        robbins_monro(&schedule),
    ];
    Ok(vec![Attempt::new("contraction", "Tsitsiklis (1994)", assumptions, Claim::convergence(ode))])
}

/// The two tables of double Q-learning draw together, and each then follows Q-learning.
pub(super) fn double_q(process: &Process<'_>, _: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process { field, ode, noise, steps, constraint: None, start, reported: _ } = process else {
        return Ok(Vec::new());
    };
    let (Some(table), Some(schedule)) =
        (field.table().filter(|table| table.is_twinned()), decreasing(steps))
    else {
        return Ok(Vec::new());
    };
    let assumptions = vec![
        contracts(table, start)?,
        keeps_visiting(table, *noise, start)?,
        robbins_monro(&schedule),
        Fact::expected("the published proof of this is a sketch")
            .named("The difference of the tables tends to 0"),
    ];
    Ok(vec![Attempt::new("double-q", "van Hasselt (2010)", assumptions, Claim::convergence(ode))])
}

/// At a constant step, two tables that see the same samples never move apart if each update is an
/// average, and draw together once every entry has been visited. So there is one stationary law.
pub(super) fn coupling(process: &Process<'_>, _: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process {
        field: Field::Table(table),
        ode,
        noise,
        steps,
        constraint: None,
        start,
        reported,
    } = process
    else {
        return Ok(Vec::new());
    };
    if !steps.are_constant() || table.is_twinned() {
        return Ok(Vec::new());
    }
    let step = steps.main_step();
    let weight_of_target = |k: usize| {
        let [_, here, there] = table.step.coefficients(k);
        if (0.0..=-here).contains(&there) { -step * here } else { f64::INFINITY }
    };
    let largest = vector::max(table.transitions().map(weight_of_target));
    let can_share = match noise {
        Noise::Exploring { .. } => Fact::structural(false, "the behavior follows the table"),
        _ => Fact::structural(true, "the behavior policy is fixed"),
    };
    let assumptions = vec![
        contracts(table, start)?,
        Fact::computed(
            largest <= 1.0,
            "the weight of a target must be at most 1, and reaches",
            largest,
        )
        .named("Each update averages the entry with its target"),
        can_share.named("Two tables can share their samples"),
    ];
    let claim =
        |rest| Claim::stationary(rest, table.is_silent_at(&rest.point)?, *reported, || Ok(None));
    let source = "a coupling argument, after Amortila, Precup, Panangaden and Bellemare (2020)";
    Ok(vec![Attempt::new(
        "contraction",
        source,
        assumptions,
        ode.only_attractor().map(claim).transpose()?,
    )])
}

fn contracts(table: &Table<'_>, start: &Start) -> Result<Assumption, Error> {
    Ok(table
        .contracts(&start.weights)?
        .named("The expected update is a contraction in a weighted sup norm"))
}

fn keeps_visiting(table: &Table<'_>, noise: Noise<'_>, start: &Start) -> Result<Assumption, Error> {
    let fact = match noise {
        Noise::Synchronous => Fact::structural(true, "all of them are, at every step"),
        Noise::Exploring { .. } => {
            Fact::structural(true, "exploration gives every action a chance that is bounded below")
        }
        Noise::Independent
        | Noise::FiniteChain(_)
        | Noise::Traces(_)
        | Noise::Controlled
        | Noise::Sampled => {
            let shares = table.shares(&start.weights)?;
            let least = vector::min(table.moving_rows().map(|row| shares[row]));
            Fact::computed(true, "the rarest entry's share of the steps is", least)
        }
    };
    Ok(fact.named("Every entry that moves is updated at a positive rate"))
}

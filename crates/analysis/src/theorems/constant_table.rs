//! A table at a constant step, each of whose updates averages an entry with its target.

use meanpath_linalg::vector;

use super::contraction::{has_one_fixed_point, tables_draw_together};
use super::visits::keeps_visiting;
use super::{Assumption, Attempt, Claim, Means};
use crate::Error;
use crate::fact::Fact;
use crate::field::{Field, Table};
use crate::process::{Noise, Process, Steps};

/// Two tables that see the same samples never move apart, and draw together once every entry has been
/// visited. So there is one stationary law.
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
    if !steps.are_constant() || !can_be_coupled(table, *noise, &start.weights)? {
        return Ok(Vec::new());
    }
    let assumptions = vec![
        has_one_fixed_point(table, start)?,
        averages(table, steps),
        Fact::structural(true, "the behavior policy is fixed")
            .named("Two tables can share their samples"),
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

/// If no target is random, the table does asynchronous value iteration, in whatever order its entries are visited.
pub(super) fn value_iteration(
    process: &Process<'_>,
    means: &Means<'_>,
) -> Result<Vec<Attempt>, Error> {
    let Process {
        field: Field::Table(table),
        ode,
        noise,
        steps,
        constraint: None,
        start,
        reported: _,
    } = process
    else {
        return Ok(Vec::new());
    };
    if !steps.are_constant()
        || can_be_coupled(table, *noise, &start.weights)?
        || !table.has_sure_targets()
    {
        return Ok(Vec::new());
    }
    let mut assumptions = vec![
        has_one_fixed_point(table, start)?,
        averages(table, steps),
        Fact::structural(true, "each pair has one outcome, and the next action is not sampled")
            .named("No target is random"),
        keeps_visiting(table, *noise, steps, start, means)?,
    ];
    assumptions.extend(tables_draw_together(table));
    Ok(vec![Attempt::new(
        "value-iteration",
        "Bertsekas and Tsitsiklis (1989)",
        assumptions,
        Claim::convergence(ode),
    )])
}

/// With random targets the table stays bounded. That it has one stationary law is proved under a fixed behavior.
pub(super) fn stationary_table(
    process: &Process<'_>,
    means: &Means<'_>,
) -> Result<Vec<Attempt>, Error> {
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
    let is_covered = can_be_coupled(table, *noise, &start.weights)? || table.has_sure_targets();
    if !steps.are_constant() || is_covered {
        return Ok(Vec::new());
    }
    // Ever rarer exploration may be the only noise, and then the table neither rests nor keeps a spread.
    if let (Some(rest), Some(_)) = (ode.only_attractor(), noise.vanishing_exploration())
        && table.is_silent_at(&rest.point)?
    {
        return Ok(Vec::new());
    }
    let bounded = match table.bound(&start.weights) {
        Some(bound) => Fact::computed(true, "every entry stays within", bound),
        None => Fact::expected("with no discount, that is known only for falling steps"),
    };
    let assumptions = vec![
        has_one_fixed_point(table, start)?,
        averages(table, steps),
        keeps_visiting(table, *noise, steps, start, means)?,
        Fact::expected("that is proved for one discounted table under a fixed behavior")
            .named("There is one stationary law"),
        bounded.named("The table stays bounded"),
    ];
    let claim =
        |rest| Claim::stationary(rest, table.is_silent_at(&rest.point)?, *reported, || Ok(None));
    Ok(vec![Attempt::new(
        "stationary-table",
        "Zhang and Xie (2024)",
        assumptions,
        ode.only_attractor().map(claim).transpose()?,
    )])
}

fn can_be_coupled(table: &Table<'_>, noise: Noise<'_>, start: &[f64]) -> Result<bool, Error> {
    Ok(!matches!(noise, Noise::Exploring { .. })
        && !table.is_twinned()
        && !table.may_never_end(start)?)
}

fn averages(table: &Table<'_>, steps: &Steps) -> Assumption {
    let step = steps.largest_at(0.0);
    let weight_of_target = |k: usize| {
        let [_, here, there] = table.step.coefficients(k);
        if (0.0..=-here).contains(&there) { -step * here } else { f64::INFINITY }
    };
    let largest = vector::max(table.transitions().map(weight_of_target));
    Fact::computed(largest <= 1.0, "the weight of a target must be at most 1, and reaches", largest)
        .named("Each update averages the entry with its target")
}

//! The remedies that any algorithm can be given.

use meanpath_sa::rule::{Rule, Target, World};

use super::{Entry, Table};
use crate::Error;

/// δ is clipped and bootstraps from the target; the ridge is then part of the increment that momentum smooths.
pub(super) fn with_remedies(
    mut rule: Rule,
    table: &Table<'_>,
    world: World<'_>,
) -> Result<Rule, Error> {
    if let Some(bound) = table.optional("clip", Entry::cap)?.filter(|bound| bound.is_finite()) {
        rule = rule.clip(bound).map_err(|error| table.error_at("clip", error))?;
    }
    if let World::Learner = world
        && let Some(target) = table.optional("target_network", |entry| entry.within(target))?
    {
        rule =
            rule.target_network(target).map_err(|error| table.error_at("target_network", error))?;
    }
    if let Some(kappa) = table.optional("ridge", Entry::nonnegative)? {
        rule = rule.ridge(kappa, world).map_err(|error| table.error_at("ridge", error))?;
    }
    let below_one = |entry: &Entry<'_>| {
        entry.number_where("a number in [0, 1)", |beta| (0.0..1.0).contains(&beta))
    };
    if let Some(beta) = table.optional("momentum", below_one)? {
        rule = rule.momentum(beta, world).map_err(|error| table.error_at("momentum", error))?;
    }
    Ok(rule)
}

fn target(table: &Table<'_>) -> Result<Target, Error> {
    match (
        table.optional("rate", Entry::positive)?,
        table.optional("period", |period| period.count_in(1..=1 << 53))?,
    ) {
        (Some(rate), None) => Ok(Target::Rate(rate)),
        (None, Some(period)) => Ok(Target::Period(period as u64)),
        _ => {
            table.finish().and(Err(table.error("`target_network` takes either `rate` or `period`")))
        }
    }
}

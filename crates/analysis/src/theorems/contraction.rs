//! Tables under falling steps, whose expected update never expands the sup norm.

use meanpath_sa::rule::Successor;

use super::assumptions::{decreasing, robbins_monro};
use super::visits::keeps_visiting;
use super::{Assumption, Attempt, Claim, Means};
use crate::Error;
use crate::fact::Fact;
use crate::field::Table;
use crate::process::{Process, Start};

/// Entries that are updated one at a time toward a contraction converge to its fixed point, on a global or a
/// local clock, and however the visits depend on the table. Three more theorems carry that further.
pub(super) fn contraction(process: &Process<'_>, means: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process { field, ode, noise, steps, constraint: None, start, reported: _ } = process else {
        return Ok(Vec::new());
    };
    let (Some(table), Some(schedule)) = (field.table(), decreasing(steps)) else {
        return Ok(Vec::new());
    };
    let mut assumptions = vec![
        has_one_fixed_point(table, start)?,
        keeps_visiting(table, *noise, steps, start, means)?,
        robbins_monro(&schedule),
    ];
    assumptions.extend(tables_draw_together(table));
    let is_q_learning = matches!(table.step.learner.successor(), Some(Successor::Greedy(_)));
    let (name, source) = if table.is_twinned() {
        ("double-q", "van Hasselt (2010)")
    } else if table.may_never_end(&start.weights)? {
        let is_plain = match is_q_learning && table.step.standard_discount().is_some() {
            true => Fact::structural(true, "it moves each entry toward R + max q′"),
            false => Fact::expected("it only has the same mean in the long run"),
        };
        assumptions.push(is_plain.named("The rule is Q-learning"));
        ("shortest-path", "Yu and Bertsekas (2013)")
    } else if noise.vanishing_exploration().is_some() && !is_q_learning {
        assumptions.push(
            Fact::structural(true, "exploration tends to 0")
                .named("The policy is greedy in the limit"),
        );
        ("greedy-in-the-limit", "Singh, Jaakkola, Littman and Szepesvári (2000)")
    } else {
        ("contraction", "Tsitsiklis (1994)")
    };
    Ok(vec![Attempt::new(name, source, assumptions, Claim::convergence(ode))])
}

pub(super) fn has_one_fixed_point(table: &Table<'_>, start: &Start) -> Result<Assumption, Error> {
    let name = match table.may_never_end(&start.weights)? {
        true => "Some policy ends, and each that does not has the value −∞",
        false => "The expected update is a contraction in a weighted sup norm",
    };
    Ok(table.has_one_fixed_point(&start.weights)?.named(name))
}

/// The two tables of double Q-learning draw together, and each then follows Q-learning.
pub(super) fn tables_draw_together(table: &Table<'_>) -> Option<Assumption> {
    let fact = Fact::expected("the published proof of this is a sketch");
    table.is_twinned().then(|| fact.named("The difference of the tables tends to 0"))
}

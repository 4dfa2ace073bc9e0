//! Whether every entry of a table keeps being tried.

use meanpath_linalg::vector;

use super::{Assumption, Attempt, Claim, Means};
use crate::Error;
use crate::fact::Fact;
use crate::field::{Field, Table};
use crate::process::{Noise, Process, Start, Steps};

pub(super) fn keeps_visiting(
    table: &Table<'_>,
    noise: Noise<'_>,
    steps: &Steps,
    start: &Start,
    means: &Means<'_>,
) -> Result<Assumption, Error> {
    if let Some(most) = noise.affordable_depth(steps) {
        let depth = table.deepest_pair(means.budget)?;
        let label = format!(
            "its decay allows {most} exploratory moves in a row, and against the worst greedy policy a pair needs"
        );
        let fact = match table.step.learner.time_limit() {
            Some(_) if depth <= most => Fact::expected(
                "the decay is slow enough, if the time limit leaves room for the moves",
            ),
            _ => Fact::computed(depth <= most, &label, depth as f64),
        };
        return Ok(fact.named("Exploration keeps trying every pair, with steps that sum to ∞"));
    }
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

/// A pair that lies too deep is tried only finitely often, or with steps that have a finite sum. So it keeps some of
/// what luck gave it, even in a run whose greedy policy has become optimal.
pub(super) fn starvation(process: &Process<'_>, _: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process {
        field: Field::Table(table),
        ode: _,
        noise,
        steps,
        constraint: None,
        start,
        reported: _,
    } = process
    else {
        return Ok(Vec::new());
    };
    let Some(most) = noise.affordable_depth(steps) else { return Ok(Vec::new()) };
    let count = table.pairs_deeper_than(most, &start.weights)?.len();
    if count == 0 {
        return Ok(Vec::new());
    }
    let is_tame = steps.largest_at(0.0) <= 1.0 || !steps.are_constant();
    let assumptions = vec![
        Fact::computed(true, "under the optimal policy they number", count as f64)
            .named("Some pairs lie too deep for the exploration"),
        Fact::computed(
            is_tame,
            "a constant step must be at most 1, and the first is",
            steps.largest_at(0.0),
        )
        .named("The table stays bounded"),
        Fact::expected("a run may never try them, or stop with some of its error")
            .named("What they have learned by then depends on luck"),
    ];
    Ok(vec![Attempt::new(
        "starvation",
        "the lemma of Borel and Cantelli",
        assumptions,
        Some(Claim::Starves),
    )])
}

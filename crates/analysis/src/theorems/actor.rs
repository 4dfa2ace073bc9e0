//! An actor follows its slow field. The theorems for that need a projection, or bounds that a softmax lacks, so
//! this is evidence.

use meanpath_linalg::vector;

use super::assumptions::is_robbins_monro;
use super::{Assumption, Attempt, Claim, Means};
use crate::fact::Fact;
use crate::field::{Field, Rest, SlowField};
use crate::process::{Block, Process, Reported, Start, Steps, Track};
use crate::{AttractorKind, Error};

const SOURCE: &str = "Konda and Tsitsiklis (2003); Bhatnagar, Sutton, Ghavamzadeh and Lee (2009)";

pub(super) fn slow_field(process: &Process<'_>, means: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process {
        field: Field::Actor(field),
        ode,
        noise: _,
        steps,
        constraint: None,
        start,
        reported,
    } = process
    else {
        return Ok(Vec::new());
    };
    let (actor, critic): (Vec<&Block>, Vec<&Block>) =
        steps.blocks().iter().partition(|block| block.weights == field.actor());
    let mut assumptions = Vec::new();
    for block in steps.blocks().iter().filter(|block| !block.schedule.is_constant()) {
        assumptions.push(
            is_robbins_monro(&block.schedule)
                .named(&format!("The steps of {} have Σα = ∞ and Σα² < ∞", block.name)),
        );
    }
    if !critic.is_empty() {
        assumptions.push(critic_is_faster(actor[0], &critic));
    }
    let bounded = Fact::expected("a softmax has no such bound, and its limit may lie at infinity");
    assumptions.push(bounded.named("The actor's weights stay in a bounded set"));
    let settles = Fact::sampled(
        ode.obstacle.is_none(),
        "the number of attractors that were found is",
        ode.attractors().count() as f64,
    );
    assumptions.push(
        settles.named("The slow field leads to a policy, and the critic is stable on the way"),
    );

    let reached = ode.limit().or(ode.attractors().next());
    if let Some(rest) = reached {
        assumptions.extend(runs_keep_up(field, rest, steps, start, means)?);
    }
    let claim = match (ode.only_attractor(), reached) {
        (Some(rest), _) => {
            // Noise dies out as the chances of all other actions do, but not that of a critic.
            let is_noisy = |block: &Block| {
                block.schedule.is_constant()
                    && (block != actor[0] || rest.kind != AttractorKind::Boundary)
            };
            Some(match (steps.blocks().iter().any(is_noisy), reported) {
                (false, _) => Claim::Converges(rest.clone()),
                (true, Reported::Last) => Claim::Fluctuates(rest.clone()),
                (true, Reported::Average) => Claim::AverageConverges(rest.clone()),
            })
        }
        (None, reached) => reached.map(|_| Claim::SeveralLimits),
    };
    Ok(vec![Attempt::new("slow-field", SOURCE, assumptions, claim)])
}

fn critic_is_faster(actor: &Block, critic: &[&Block]) -> Assumption {
    let lead =
        actor.schedule.power() - vector::max(critic.iter().map(|block| block.schedule.power()));
    let fact = match lead {
        0.0 => {
            Fact::expected("their steps keep a ratio, and the slow field is that of a small one")
        }
        _ => Fact::computed(
            lead > 0.0,
            "the power of the actor's steps must be the larger, and is so by",
            lead,
        ),
    };
    fact.named("The critic is faster than the actor")
}

/// Sample runs must not blow up. At constant steps they begin at the attractor, and must also stay near it.
fn runs_keep_up(
    field: &SlowField<'_>,
    rest: &Rest,
    steps: &Steps,
    start: &Start,
    means: &Means<'_>,
) -> Result<Option<Assumption>, Error> {
    const RUNS: usize = 9;
    const STEPS: u64 = 4000;
    /// Weights have blown up at so many times their size at the start and at the attractor.
    const BLOWN_UP: f64 = 1e4;
    /// The most by which a probability may stray.
    const NEAR: f64 = 0.25;
    let Some((runner, settings, work)) = means.runs else { return Ok(None) };
    means.budget.afford(RUNS as f64 * STEPS as f64 * work)?;
    let from = if steps.are_constant() { &rest.point } else { &start.weights };
    let tracks = runner.tracks(settings, from, RUNS, &[STEPS], &|_| 0.0, means.budget)?;
    let size = field.unit + vector::norm(&rest.point) + vector::norm(&start.weights);
    let has_blown_up =
        |track: &&Track| track.has_overflowed() || vector::norm(&track.weights) > BLOWN_UP * size;
    let share = tracks.iter().filter(has_blown_up).count() as f64 / RUNS as f64;
    if share > 0.0 || !steps.are_constant() {
        return Ok(Some(
            Fact::sampled(share == 0.0, "the share that blow up is", share)
                .named("Sample runs stay bounded"),
        ));
    }
    let there = field.at(&rest.point[field.actor()], &start.weights)?;
    let mut gaps = Vec::new();
    for track in &tracks {
        gaps.push(field.gap(
            &field.policy(&track.weights[field.actor()])?,
            &there.policy,
            &there.law,
        ));
    }
    let gap = vector::median(gaps);
    let fact = Fact::sampled(
        gap <= NEAR,
        "from the attractor, the median of some runs strays in a probability by",
        gap,
    );
    Ok(Some(fact.named("The steps are small enough to follow the slow field")))
}

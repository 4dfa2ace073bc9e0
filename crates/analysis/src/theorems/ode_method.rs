//! The ODE method at its plainest: a bounded run ends where the solutions of the mean ODE do. It
//! needs no smoothness, and says nothing on why a run is bounded.

use meanpath_linalg::vector;

use super::assumptions::{decreasing, is_expected_to_average_out, robbins_monro};
use super::growth::{LONG_STEPS, sample_runs, share_that_explodes};
use super::{Attempt, Claim, Means};
use crate::Error;
use crate::fact::{Fact, Grounds};
use crate::field::{Field, Obstacle};
use crate::process::{Noise, Process};

const SOURCE: &str =
    "Kushner and Clark (1978); Benaïm, Hofbauer and Sorin (2005) where the field jumps";

/// Each attractor catches the runs that come near it once the steps are small.
pub(super) fn several_attractors(
    process: &Process<'_>,
    means: &Means<'_>,
) -> Result<Vec<Attempt>, Error> {
    let Process { field, ode, noise, steps, constraint: _, start: _, reported: _ } = process;
    if let Field::Actor(_) = field {
        return Ok(Vec::new());
    }
    let count = ode.attractors().count();
    let has_continuum = ode.attractors().any(|rest| rest.extent.is_some());
    let Some(schedule) =
        decreasing(steps).filter(|_| (count > 1 || has_continuum) && ode.growth.is_none())
    else {
        return Ok(Vec::new());
    };
    let several = match has_continuum {
        true => Fact::stated(Grounds::Sampled, true, "its rest points fill a stretch of a wall"),
        false => Fact::sampled(true, "the number that were found is", count as f64),
    };
    let mut assumptions =
        vec![several.named("The mean ODE has more than one attractor"), robbins_monro(&schedule)];
    if let Noise::Traces(_) = noise {
        assumptions.push(is_expected_to_average_out(*noise).named("The noise averages out"));
    }
    if let Some(share) = share_that_explodes(process, means)? {
        let bounded =
            Fact::sampled(share == 0.0, "the share of sample runs that overflow is", share);
        assumptions.push(bounded.named("The runs stay bounded"));
    }
    Ok(vec![Attempt::new("several-attractors", SOURCE, assumptions, Some(Claim::SeveralLimits))])
}

/// Among rest points that fill a region, nothing pulls a run back. It adds up its noise, and that sum converges
/// if the squares of the steps do.
pub(super) fn random_limit(
    process: &Process<'_>,
    means: &Means<'_>,
) -> Result<Vec<Attempt>, Error> {
    /// Runs have settled apart if they are so many times further from each other than each still moves.
    const APART: f64 = 3.0;
    let Process { field: _, ode, noise, steps, constraint: None, start, reported: _ } = process
    else {
        return Ok(Vec::new());
    };
    let Some(schedule) = decreasing(steps).filter(|_| ode.growth.is_none()) else {
        return Ok(Vec::new());
    };
    let mut assumptions = vec![robbins_monro(&schedule)];
    match &ode.obstacle {
        Some(Obstacle::Neutral { directions, .. }) => {
            let count = Fact::computed(
                true,
                "the directions that no update reads number",
                directions.len() as f64,
            );
            assumptions.push(count.named("The mean ODE is stable, but for a plane of rest points"));
            assumptions.push(
                is_expected_to_average_out(*noise)
                    .named("The noise along that plane has a random sum"),
            );
        }
        Some(Obstacle::Flat | Obstacle::Plateau) if assumptions[0].fact.holds() => {
            let runs_of = |count| sample_runs(&start.weights, count, means);
            let (Some(early), Some(late)) = (runs_of(LONG_STEPS / 4)?, runs_of(LONG_STEPS)?) else {
                return Ok(Vec::new());
            };
            let moved = vector::median(
                early.iter().zip(&late).map(|(a, b)| vector::distance(&a.weights, &b.weights)),
            );
            let apart = vector::median(
                late.windows(2).map(|two| vector::distance(&two[0].weights, &two[1].weights)),
            );
            let is_apart = late.iter().all(|run| !run.has_overflowed()) && apart > APART * moved;
            assumptions.push(
                Fact::sampled(is_apart, "the median distance between two of them is", apart)
                    .named("Sample runs settle apart, where the mean field is zero"),
            );
        }
        _ => return Ok(Vec::new()),
    }
    Ok(vec![Attempt::new(
        "random-limit",
        "the convergence of martingales",
        assumptions,
        Some(Claim::RandomLimit),
    )])
}

/// For a curved field that jumps or levels off, which the sharper theorems rule out.
pub(super) fn ode_method(process: &Process<'_>, means: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process { field, ode, noise: _, steps, constraint: None, start, reported: _ } = process
    else {
        return Ok(Vec::new());
    };
    let Some(schedule) =
        decreasing(steps).filter(|_| field.curved().is_some() && ode.only_attractor().is_some())
    else {
        return Ok(Vec::new());
    };
    let grows_linearly = match field.regularity(ode, steps, &start.weights, means.budget)? {
        Some(regularity) => regularity.grows_linearly.clone(),
        None => Fact::expected("the field was too dear to sample for it"),
    };
    let assumptions = vec![
        robbins_monro(&schedule),
        grows_linearly.named("The increment grows at most linearly"),
        ode.attracts.clone().named("One point attracts every solution of the mean ODE"),
        Fact::expected("the field leads back from every sampled point")
            .named("The runs stay bounded"),
    ];
    Ok(vec![Attempt::new("ode-method", SOURCE, assumptions, Claim::convergence(ode))])
}

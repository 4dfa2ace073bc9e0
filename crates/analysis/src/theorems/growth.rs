//! Divergence. A failed sufficient condition never gives it: something must be seen to grow.

use meanpath_linalg::vector;

use super::assumptions::one_schedule;
use super::{Attempt, Claim, Means};
use crate::Error;
use crate::fact::Fact;
use crate::process::{Process, Track};

const RUNS: usize = 33;
/// The steps of the runs that look for an explosion, and of those that look for growth.
const FIRST_STEPS: u64 = 1000;
pub(super) const LONG_STEPS: u64 = 10_000;

/// Steps that fall to 0 and sum to ∞ follow the mean ODE ever more closely, and for all time.
pub(super) fn unstable_ode(process: &Process<'_>, _: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process { field: _, ode, noise: _, steps, constraint: None, start: _, reported: _ } =
        process
    else {
        return Ok(Vec::new());
    };
    let powers = || steps.blocks().iter().map(|block| block.schedule.power());
    let Some(growth) = ode.growth.as_ref().filter(|_| vector::min(powers()) > 0.0) else {
        return Ok(Vec::new());
    };
    let mut assumptions = vec![
        growth.fact.clone().named("The mean ODE has a growing solution"),
        Fact::computed(
            steps.sum_to_infinity(),
            "the power must be in (0, 1], and is",
            vector::max(powers()),
        )
        .named("The steps fall to 0 and sum to ∞"),
    ];
    match steps.one_time_scale() {
        Some(_) => assumptions.extend(one_schedule(steps)),
        None => assumptions.push(
            Fact::expected("each time scale is taken by itself").named("There is one time scale"),
        ),
    }
    Ok(vec![Attempt::new("unstable-ode", "the ODE method", assumptions, Some(Claim::Diverges))])
}

/// At a constant step the runs need not follow the mean ODE, so some are started on its growing solution.
pub(super) fn growing_runs(
    process: &Process<'_>,
    means: &Means<'_>,
) -> Result<Vec<Attempt>, Error> {
    /// A ray is entered so many times further out than the rewards could hold the weights.
    const FAR_OUT: f64 = 1e6;
    /// Growth by this factor is enough, however much more the mean ODE predicts.
    const ENOUGH: f64 = 4.0;
    let Process { field, ode, noise: _, steps, constraint: None, start, reported: _ } = process
    else {
        return Ok(Vec::new());
    };
    let Some(growth) =
        ode.growth.as_ref().filter(|_| steps.are_constant() && field.affine().is_none())
    else {
        return Ok(Vec::new());
    };
    let (from, predicted) = match growth.rate {
        Some(rate) => {
            let held =
                vector::norm(&field.mean_ode().velocity(&vec![0.0; steps.dimension()])?) / rate;
            let size =
                Some(held + vector::norm(&start.weights)).filter(|&size| size > 0.0).unwrap_or(1.0);
            let time = steps.main_step() * LONG_STEPS as f64;
            (vector::scaled(FAR_OUT * size, &growth.direction), (rate * time).exp())
        }
        None => (growth.direction.clone(), ENOUGH),
    };
    let Some(tracks) = sample_runs(&from, LONG_STEPS, means)? else { return Ok(Vec::new()) };
    let size = |track: &Track| {
        if track.has_overflowed() { f64::INFINITY } else { vector::norm(&track.weights) }
    };
    let factor = vector::median(tracks.iter().map(size)) / vector::norm(&from);
    let assumptions = vec![
        growth.fact.clone().named("The mean ODE has a growing solution"),
        Fact::sampled(
            factor > 0.75 * predicted.min(ENOUGH),
            "the median of some runs grows by the factor",
            factor,
        )
        .named("At this step, runs that start on it grow too"),
    ];
    Ok(vec![Attempt::new("growing-runs", "sample runs", assumptions, Some(Claim::Diverges))])
}

/// A field that grows faster than linearly overshoots further at each step, once it overshoots at all.
pub(super) fn explosion(process: &Process<'_>, means: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Some(share) = share_that_explodes(process, means)?.filter(|&share| share > 0.0) else {
        return Ok(Vec::new());
    };
    let explodes = Fact::sampled(share >= 0.5, "the share of sample runs that do is", share);
    let assumptions = vec![explodes.named("Most runs overflow in their first steps")];
    Ok(vec![Attempt::new("explosion", "sample runs", assumptions, Some(Claim::Explodes))])
}

/// None if the field grows at most linearly, or a ball holds the weights: then no run explodes.
pub(super) fn share_that_explodes(
    process: &Process<'_>,
    means: &Means<'_>,
) -> Result<Option<f64>, Error> {
    let Process { field, ode, noise: _, steps, constraint: None, start, reported: _ } = process
    else {
        return Ok(None);
    };
    let regularity =
        field.curved().map(|_| field.regularity(ode, steps, &start.weights, means.budget));
    if regularity.transpose()?.flatten().is_none_or(|regularity| regularity.grows_linearly.holds())
    {
        return Ok(None);
    }
    // A run that leaves the domain of its formulas has not exploded.
    let explodes = |track: &&Track| track.has_overflowed() && track.has_grown;
    let tracks = sample_runs(&start.weights, FIRST_STEPS, means)?;
    Ok(tracks.map(|tracks| tracks.iter().filter(explodes).count() as f64 / RUNS as f64))
}

pub(super) fn sample_runs(
    from: &[f64],
    steps: u64,
    means: &Means<'_>,
) -> Result<Option<Vec<Track>>, Error> {
    let Some((runner, settings, work)) = means.runs else { return Ok(None) };
    means.budget.afford(RUNS as f64 * steps as f64 * work)?;
    let stops: Vec<u64> = (1..=steps).collect();
    runner.tracks(settings, from, RUNS, &stops, &|_| 0.0, means.budget).map(Some)
}

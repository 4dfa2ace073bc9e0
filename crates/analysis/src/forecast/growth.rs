//! How large the weights of a diverging case will get.

use meanpath_linalg::{abscissa, vector};

use super::Pilot;
use crate::judgement::Judged;
use crate::process::Process;
use crate::request::Budget;
use crate::stored::ExpectedGrowth;
use crate::theorems::Claim;
use crate::{Error, Request};

/// Whether the mean ODE has a growing solution that neither this start nor, in an affine field, any
/// noise leads to.
pub(super) fn is_dormant(process: &Process<'_>, budget: Budget<'_>) -> bool {
    let Some(growth) = &process.ode.growth else { return false };
    let Some(affine) = process.field.affine() else {
        return process.ode.from_start.is_some();
    };
    let fastest_excited = || {
        let gained = affine
            .field()
            .with_gains(&process.field.gains(&process.steps, &process.start.weights)?)?;
        let excited = affine.excited_subspace(&process.start.weights, budget)?;
        let is_whole = excited.dimension() >= affine.moving().dimension();
        // On several time scales, the matrix alone does not tell what grows.
        let has_scales = process.steps.time_scales().len() > 1 && excited.dimension() > 0;
        Ok::<_, Error>(if is_whole || has_scales {
            f64::INFINITY
        } else {
            abscissa(&excited.restrict(gained.matrix()))?
        })
    };
    // A neutral mode comes out as a rounding of the growing one.
    fastest_excited().is_ok_and(|rate| rate <= f64::EPSILON.sqrt() * growth.rate.unwrap_or(0.0))
}

/// Whether, at too large a step, some directions are never excited and sample runs do not overflow.
pub(super) fn may_hide_variance(
    process: &Process<'_>,
    expected: Option<ExpectedGrowth>,
    budget: Budget<'_>,
) -> bool {
    let Some(affine) = process.field.affine() else { return false };
    if expected.is_some_and(|growth| growth.size == Some(f64::INFINITY)) {
        return false;
    }
    let excited = affine.excited_subspace(&process.start.weights, budget);
    excited.is_ok_and(|excited| excited.dimension() < affine.moving().dimension())
}

/// Only a curved field can grow faster.
pub(super) fn grows_linearly(process: &Process<'_>, budget: Budget<'_>) -> bool {
    let Process { field, ode, steps, start, constraint, .. } = process;
    let is_seen_to = || {
        let regularity = field.regularity(ode, steps, &start.weights, budget).ok().flatten();
        regularity.is_some_and(|regularity| regularity.grows_linearly.holds())
    };
    field.curved().is_none() || constraint.is_some() || is_seen_to()
}

pub(super) fn expected_growth(
    judged: Judged<'_>,
    is_dormant: bool,
    pilot: &Pilot<'_>,
    request: &Request<'_>,
) -> Result<Option<ExpectedGrowth>, Error> {
    let (process, steps) = (judged.process(), request.steps as f64);
    if request.steps == 0 {
        return Ok(None);
    }
    let flight = pilot.fly(process, &vector::norm, steps, request)?;
    let rests =
        process.ode.rests.iter().map(|rest| vector::norm(process.steps.main_part(&rest.point)));
    // Runs that start at 0 and rest there have only the size of their first jolts.
    let jolted = flight.medians.iter().map(|point| point.1).find(|&size| size > 0.0).unwrap_or(0.0);
    let base = vector::max(rests.chain([jolted]));

    let (flown, reached) = flight.medians[flight.medians.len() - 1];
    let remaining = process.steps.main().schedule.time_between(flown, steps - flown);
    let rate = process
        .ode
        .growth
        .as_ref()
        .and_then(|growth| growth.rate)
        .filter(|_| process.steps.one_time_scale().is_some());
    let size = match judged.deciding().1.conclusion() {
        _ if reached == f64::INFINITY => Some(reached),
        // Where a class other than the one that grows may hold the median, it says nothing.
        _ if is_dormant || judged.branches.len() > 1 => None,
        Some((_, Claim::Diverges)) if !process.steps.are_constant() => {
            rate.map(|rate| reached * (rate * remaining).exp())
        }
        Some((_, Claim::Diverges)) => {
            Some(reached * (flight.trend().max(0.0) * (steps - flown)).exp())
        }
        _ => None,
    };
    Ok(Some(ExpectedGrowth { base, size }))
}

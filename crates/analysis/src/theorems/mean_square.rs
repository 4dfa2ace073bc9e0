//! An affine recursion at a constant step. What counts is that step, and not the mean ODE: a large one
//! can ruin a stable field, and can even tame an unstable one.

use meanpath_linalg::{Matrix, vector};

use super::{Attempt, Claim, Means};
use crate::Error;
use crate::fact::{Fact, Grounds, Status, Witness};
use crate::field::{Estimate, Moment, Radius, Rest};
use crate::process::Process;
use crate::text::number;

/// With finite noise the second moments obey a linear recursion of their own, Q′ = LQ.
pub(super) fn mean_square(process: &Process<'_>, means: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process { field, ode, noise: _, steps, constraint: None, start: _, reported } = process
    else {
        return Ok(Vec::new());
    };
    let (Some(affine), Some(rest), true) =
        (field.affine(), ode.rests.first(), steps.are_constant())
    else {
        return Ok(Vec::new());
    };
    let Some(work) = affine.mean_square_work().filter(|&work| work <= means.budget.planned_work())
    else {
        return Ok(Vec::new());
    };
    means.budget.afford(work)?;
    let (equations, step) = (affine.mean_square(steps, &rest.point), steps.main_step());
    let (status, x) = equations.test(step)?;
    let radius = |wanted: Status| match status {
        Status::Unknown => Fact::unknown("rounding hides whether X − LX is positive definite"),
        _ => {
            let found = if status == Status::Holds { "is" } else { "is not" };
            let label = format!("the X with X − LX ≻ 0 {found} positive definite, at the step");
            Fact::witnessed(Witness::Moments(x.clone()), status == wanted, &label, step)
        }
    };

    let stationary_mean = || {
        // The chain that is counted from a log has another mean than the replay of that log.
        let system = affine.system();
        if system.copies().next().is_some() || (system.log.is_some() && !system.is_independent) {
            return Ok(None);
        }
        let (bias, _) = equations.moments(step)?.under(&affine.class().law());
        Ok(Some(Rest { point: vector::plus_scaled(&rest.point, 1.0, &bias), ..rest.clone() }))
    };
    let settles = (status == Status::Holds).then(|| {
        Claim::stationary(rest, affine.is_silent_at(&rest.point), *reported, stationary_mean)
    });
    let source = "Hu and Syed (2019)";
    let below_one =
        radius(Status::Holds).named("The moment operator L has spectral radius below 1");
    let mut attempts =
        vec![Attempt::new("mean-square", source, vec![below_one], settles.transpose()?)];
    if status == Status::Fails && rest.is_stable {
        let assumptions = vec![
            ode.attracts.clone().named("The mean ODE is stable"),
            radius(Status::Fails).named("The moment operator L has spectral radius 1 or more"),
        ];
        attempts.push(Attempt::new(
            "mean-square-growth",
            source,
            assumptions,
            Some(Claim::StepTooLarge),
        ));
    }
    Ok(attempts)
}

/// Where the end of an episode wipes out the traces, the moments close from one episode to the next.
pub(super) fn episodes(process: &Process<'_>, means: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process { field, ode, noise: _, steps, constraint: None, start: _, reported } = process
    else {
        return Ok(Vec::new());
    };
    let (Some(affine), Some(rest), true) =
        (field.affine(), ode.rests.first(), steps.are_constant())
    else {
        return Ok(Vec::new());
    };
    // The equations of a single step say the same, and more. Where time is too short for those, this is as firm.
    if affine.mean_square_work().is_some_and(|work| work <= means.budget.work()) {
        return Ok(Vec::new());
    }
    let witnessed = |x: &Matrix, found: &str| {
        let label = format!("an X with X − E[MᵀXM] ≻ 0 {found} positive definite, at the step");
        Fact::witnessed(Witness::EpisodeMoments(x.clone()), true, &label, steps.main_step())
    };
    let few = Fact::structural(true, "each was multiplied out")
        .named("An episode can go in few ways, and its end wipes out the traces");
    let source = "Hu and Syed (2019), from episode to episode";
    let grows = match affine.episode_radius(steps, means.budget)? {
        Some(Radius::BelowOne(x)) => {
            let below_one =
                witnessed(&x, "is").named("E[M ⊗ M] of an episode has spectral radius below 1");
            let claim =
                Claim::stationary(rest, affine.is_silent_at(&rest.point), *reported, || Ok(None))?;
            return Ok(vec![Attempt::new("episodes", source, vec![few, below_one], Some(claim))]);
        }
        Some(Radius::NotBelowOne(x)) if rest.is_stable => witnessed(&x, "is not"),
        Some(Radius::AtLeast(radius)) if rest.is_stable => {
            Fact::computed(true, "by a trace, it is at least", radius)
        }
        _ => return Ok(Vec::new()),
    };
    let assumptions = vec![
        few,
        ode.attracts.clone().named("The mean ODE is stable"),
        grows.named("E[M ⊗ M] of an episode has spectral radius 1 or more"),
    ];
    Ok(vec![Attempt::new("episodes-growth", source, assumptions, Some(Claim::StepTooLarge))])
}

/// The same question by sampling, where the moments do not close. And where the mean ODE grows,
/// whether the runs do.
pub(super) fn sampled_exponent(
    process: &Process<'_>,
    means: &Means<'_>,
) -> Result<Vec<Attempt>, Error> {
    let Process { field, ode, noise: _, steps, constraint: None, start: _, reported } = process
    else {
        return Ok(Vec::new());
    };
    let Some(affine) = field.affine().filter(|_| steps.are_constant()) else {
        return Ok(Vec::new());
    };
    let attempt = |assumptions, claim| {
        Ok(vec![Attempt::new(
            "sampled-exponent",
            "a sample of the random product",
            assumptions,
            claim,
        )])
    };

    if let Some(growth) = &ode.growth {
        let typical = affine.exponent(steps, Moment::Typical, means.budget)?;
        let assumptions = vec![
            growth.fact.clone().named("The mean ODE has a growing solution"),
            has_sign(typical, Status::Fails)
                .named("At this step, the top Lyapunov exponent is positive"),
        ];
        return attempt(assumptions, Some(Claim::Diverges));
    }
    let Some(rest) = ode.only_attractor() else { return Ok(Vec::new()) };
    let square = affine.exponent(steps, Moment::Square, means.budget)?;
    let is_stable = ode.attracts.clone().named("The mean ODE is stable");
    if square.shrinks == Status::Fails {
        let grows =
            has_sign(square, Status::Fails).named("At this step, runs drift apart in mean square");
        return attempt(vec![is_stable, grows], Some(Claim::StepTooLarge));
    }
    let shrinks =
        has_sign(square, Status::Holds).named("At this step, runs draw together in mean square");
    let claim = Claim::stationary(rest, affine.is_silent_at(&rest.point), *reported, || Ok(None))?;
    attempt(vec![is_stable, shrinks], Some(claim))
}

/// That the gap shrinks, or that it does not.
fn has_sign(estimate: Estimate, wanted: Status) -> Fact {
    let label = format!(
        "with a standard error of {}, the exponent for each step is",
        number(estimate.standard_error)
    );
    match estimate.shrinks {
        Status::Unknown => Fact::unknown(&format!(
            "{label} {}, which may have either sign",
            number(estimate.exponent)
        )),
        found => Fact::on(Grounds::Sampled, found == wanted, &label, estimate.exponent),
    }
}

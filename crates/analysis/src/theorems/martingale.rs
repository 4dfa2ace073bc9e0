//! The theorems for noise that is a martingale difference.

use meanpath_sa::Schedule;

use super::assumptions::{decreasing, is_martingale, one_schedule, robbins_monro};
use super::{Assumption, Attempt, Claim, Means};
use crate::Error;
use crate::fact::Fact;
use crate::field::{Field, LyapunovFacts, Regularity, Typed};
use crate::process::{Noise, Process};

/// Three theorems, of which none implies another.
pub(super) fn martingale_noise(
    process: &Process<'_>,
    means: &Means<'_>,
) -> Result<Vec<Attempt>, Error> {
    let Process { field, ode, noise, steps, constraint: None, start, reported: _ } = process else {
        return Ok(Vec::new());
    };
    let Some(schedule) = decreasing(steps) else { return Ok(Vec::new()) };
    let regularity = field.regularity(ode, steps, &start.weights, means.budget)?;
    let Some(regularity @ Regularity { lyapunov: Some(facts), .. }) = regularity.as_deref() else {
        return Ok(Vec::new());
    };
    let attempt = |name, source, own: &[(&Fact, &str)]| {
        let mut assumptions = setting(*noise, &schedule, regularity, facts);
        assumptions.extend(own.iter().map(|&(fact, name)| fact.clone().named(name)));
        assumptions.extend(one_schedule(steps));
        Attempt::new(name, source, assumptions, Claim::convergence(ode))
    };

    // Stability at infinity bounds the iterates. That alone gives no limit: they can circle forever.
    let borkar_meyn = [
        (&regularity.has_limit_at_infinity, "f_∞ exists"),
        (&regularity.stable_at_infinity, "0 is globally exponentially stable for f_∞"),
        (&ode.attracts, "θ* is globally asymptotically stable for f"),
    ];
    // If the field always points inward, |θ − θ*|² is a Lyapunov function.
    let gladyshev = [(&facts.passive, "(θ − θ*)·f(θ) < 0 away from θ*")];
    // These two give a Lyapunov function of bounded curvature.
    let converse_lyapunov = [
        (&facts.exponentially_stable, "θ* is globally exponentially stable"),
        (&facts.curvature, "f is C², and |∇²fᵢ|·|θ − θ*| is bounded"),
    ];
    Ok(vec![
        attempt("borkar-meyn", "Borkar and Meyn (2000)", &borkar_meyn),
        attempt("gladyshev", "Gladyshev (1965)", &gladyshev),
        attempt("converse-lyapunov", "Vidyasagar (2022)", &converse_lyapunov),
    ])
}

/// If the whole step points inward, as minus the gradient of a convex function does, then Σ uᵢ²/pᵢ is
/// a Lyapunov function for blocks in which coordinate i has the chance pᵢ. So any gains will do.
pub(super) fn block_descent(
    process: &Process<'_>,
    means: &Means<'_>,
) -> Result<Vec<Attempt>, Error> {
    let Process { field, ode, noise, steps, constraint: None, start, reported: _ } = process else {
        return Ok(Vec::new());
    };
    let (Field::Typed(Typed { affine: None, whole_step: Some(whole_step), .. }), Some(schedule)) =
        (field, decreasing(steps))
    else {
        return Ok(Vec::new());
    };
    let regularity =
        whole_step.regularity(&vec![1.0; steps.dimension()], &start.weights, means.budget)?;
    let Some(facts) = &regularity.lyapunov else { return Ok(Vec::new()) };
    let mut assumptions = setting(*noise, &schedule, &regularity, facts);
    assumptions.extend([
        facts
            .passive
            .clone()
            .named("(θ − θ*)·f(θ) < 0 for the whole step, as for a strictly convex objective"),
        Fact::structural(true, "each has a positive chance")
            .named("Every coordinate keeps being chosen"),
    ]);
    Ok(vec![Attempt::new(
        "block-descent",
        "Vidyasagar (2022)",
        assumptions,
        Claim::convergence(ode),
    )])
}

/// What they all ask.
fn setting(
    noise: Noise<'_>,
    schedule: &Schedule,
    regularity: &Regularity,
    facts: &LyapunovFacts,
) -> Vec<Assumption> {
    vec![
        is_martingale(noise).named("The noise is a martingale difference"),
        facts.noise_growth.clone().named("Its variance is at most d(1 + |θ|²)"),
        robbins_monro(schedule),
        regularity.lipschitz.clone().named("f is globally Lipschitz"),
    ]
}

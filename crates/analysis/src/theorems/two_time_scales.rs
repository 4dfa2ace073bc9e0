use super::assumptions::{is_expected_to_average_out, is_martingale, is_robbins_monro};
use super::{Attempt, Claim, Means};
use crate::Error;
use crate::fact::Fact;
use crate::process::{Noise, Process};

/// An affine recursion converges if its fast block and the Schur complement of that are Hurwitz. Borkar
/// shows it for iterates that stay bounded, and Lakshminarayanan and Bhatnagar show that they do.
pub(super) fn two_time_scales(process: &Process<'_>, _: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process { field, ode, noise, steps, constraint: None, start: _, reported: _ } = process
    else {
        return Ok(Vec::new());
    };
    let (Some(affine), Some([fast, slow])) = (field.affine(), steps.two_time_scales()) else {
        return Ok(Vec::new());
    };
    let Some(tests) = affine.two_scales(steps)? else { return Ok(Vec::new()) };
    let is_independent = match noise {
        Noise::Independent => is_martingale(*noise),
        _ => is_expected_to_average_out(*noise),
    };
    let mut assumptions = vec![
        is_independent.named("The noise is independent"),
        is_robbins_monro(&fast.schedule)
            .named(&format!("The fast steps, of {}, have Σα = ∞ and Σα² < ∞", fast.name)),
        is_robbins_monro(&slow.schedule)
            .named(&format!("The slow steps, of {}, have Σα = ∞ and Σα² < ∞", slow.name)),
        tests.fast.named("The fast block is Hurwitz"),
        tests.slow.named("Its Schur complement is Hurwitz"),
    ];
    if steps.count_locally() {
        assumptions.push(
            Fact::expected("local counts tend to fixed shares of it")
                .named("All weights count on one clock"),
        );
    }
    let source = "Borkar (1997), with Lakshminarayanan and Bhatnagar (2017)";
    Ok(vec![Attempt::new("two-time-scales", source, assumptions, Claim::convergence(ode))])
}

use super::assumptions::{is_expected_to_average_out, is_martingale, is_robbins_monro};
use super::{Attempt, Claim, Means};
use crate::Error;
use crate::fact::Fact;
use crate::process::{Block, Noise, Process};

/// An affine recursion converges if the block of its fastest time scale is Hurwitz, and so in turn is each
/// Schur complement. The manual has the proof for any number of them.
pub(super) fn time_scales(process: &Process<'_>, _: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process { field, ode, noise, steps, constraint: None, start: _, reported: _ } = process
    else {
        return Ok(Vec::new());
    };
    let (Some(affine), None) = (field.affine(), steps.one_time_scale()) else {
        return Ok(Vec::new());
    };
    let is_independent = match noise {
        Noise::Independent => is_martingale(*noise),
        _ => is_expected_to_average_out(*noise),
    };
    let mut assumptions = vec![is_independent.named("The noise is independent")];
    let (groups, mut scales) = (steps.time_scales(), affine.scales(steps)?.into_iter());
    for group in &groups {
        let name = format!("The steps of {} have Σα = ∞ and Σα² < ∞", names(group));
        assumptions.push(is_robbins_monro(&group[0].schedule).named(&name));
    }
    for (rank, group) in groups.iter().enumerate() {
        let is_hurwitz = scales
            .next()
            .map_or(Fact::unknown("the faster weights do not settle"), |scale| scale.is_hurwitz);
        let part = if rank == 0 { "The block" } else { "The Schur complement" };
        assumptions.push(is_hurwitz.named(&format!("{part} of {} is Hurwitz", names(group))));
    }
    if steps.count_locally() {
        assumptions.push(
            Fact::expected("local counts tend to fixed shares of it")
                .named("All weights count on one clock"),
        );
    }
    let (name, source) = match groups.len() {
        2 => ("two-time-scales", "Borkar (1997), with Lakshminarayanan and Bhatnagar (2017)"),
        _ => ("time-scales", "a Lyapunov function, with Robbins and Siegmund (1971)"),
    };
    Ok(vec![Attempt::new(name, source, assumptions, Claim::convergence(ode))])
}

fn names(blocks: &[&Block]) -> String {
    blocks.iter().map(|block| block.name.as_str()).collect::<Vec<_>>().join(" and ")
}

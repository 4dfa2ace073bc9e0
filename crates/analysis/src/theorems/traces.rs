use super::assumptions::{decreasing, one_schedule, robbins_monro};
use super::{Assumption, Attempt, Claim, Means};
use crate::Error;
use crate::fact::Fact;
use crate::process::{Noise, Process};

/// An affine recursion may take slower steps than 1/n if its traces are bounded, or if the ends of
/// episodes cut them and they have a variance. Then 1 + w(s)|e|² meets the drift condition V4.
pub(super) fn light_traces(process: &Process<'_>, _: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process {
        field: _,
        ode,
        noise: Noise::Traces(traces),
        steps,
        constraint: None,
        start: _,
        reported: _,
    } = process
    else {
        return Ok(Vec::new());
    };
    let Some(schedule) = decreasing(steps) else { return Ok(Vec::new()) };
    let attempt = |name, source, mut assumptions: Vec<Assumption>| {
        assumptions.extend([robbins_monro(&schedule), ode.attracts.clone().named("A is Hurwitz")]);
        assumptions.extend(one_schedule(steps));
        Attempt::new(name, source, assumptions, Claim::convergence(ode))
    };

    let tails = traces.tails();
    let bounded = match tails.bounded {
        true => Fact::structural(true, "the decays around every cycle multiply to less than 1"),
        false => Fact::computed(
            false,
            "around some cycle they multiply to 1 or more; the tail index is",
            tails.tail_index,
        ),
    };
    let classical = "Benveniste, Métivier and Priouret (1990); Tsitsiklis and Van Roy (1997)";
    let mut attempts =
        vec![attempt("bounded-traces", classical, vec![bounded.named("The traces are bounded")])];
    if !tails.bounded && traces.chain.is_cut_by_episodes() {
        let assumptions = vec![
            Fact::structural(true, "every decay is 0 there")
                .named("The end of an episode cuts the traces"),
            Fact::computed(traces.have_variance(), "the tail index is", tails.tail_index)
                .named("The traces have a variance"),
        ];
        attempts.push(attempt(
            "episodic-traces",
            "Liu, Chen and Zhang (2025), by their assumption 6′",
            assumptions,
        ));
    }
    Ok(attempts)
}

//! What the results cover, and what was left out.

use crate::field::{Coverage, Field};
use crate::forecast::Forecasts;
use crate::judgement::Judged;
use crate::process::Noise;
use crate::support::Support;
use crate::text::number;

pub(crate) fn notes(
    judged: Judged<'_>,
    support: Option<&Support<'_>>,
    forecasts: &Forecasts,
) -> Vec<String> {
    let (process, mut notes) = (judged.process(), Vec::new());
    let has_wild_trace = matches!(process.noise, Noise::Traces(traces) if !traces.have_variance());
    notes.extend(support.iter().flat_map(|support| super::log::notes(support, has_wild_trace)));
    if judged.branches.len() > 1 {
        notes.push(format!(
            "A run is caught in one of {} closed classes. The theorems and the mean ODE shown are those of the one \
             that is worst off.",
            judged.branches.len()
        ));
    }
    if process.start.leaves_residue {
        notes.push(
            "The points given leave out what the transient states add to the weights.".to_owned(),
        );
    }
    if process.steps.one_time_scale().is_none() && process.ode.spectrum.is_some() {
        notes.push(
            "With several time scales, the eigenvalues shown are those of the part that decides."
                .to_owned(),
        );
    }
    if process.steps.carry() || judged.lags() {
        notes.push("The mean ODE is that of small steps, at which memory and copies keep up with the weights.".to_owned());
    }
    if process.field.affine().is_some_and(|affine| affine.system().period() > 1)
        && forecasts.law.as_ref().is_some_and(|law| law.moments.is_some())
    {
        notes.push("The law of the weights goes round with the copies. Its moments are those at the last step.".to_owned());
    }
    if let Field::Table(table) = process.field
        && table.improves_policy()
        && table.untried_actions() > 0
    {
        notes.push(format!(
            "The behavior never takes {} of the actions in states that it visits. Those entries keep their first \
             values and still enter the maximum, so the limit need not be optimal.",
            table.untried_actions()
        ));
    }
    if let Some((period, _)) = forecasts.law.as_ref().and_then(|law| law.phase.as_ref()) {
        notes.push(format!(
            "The chain has the period {period}, and the law of the weights goes round with it. The stationary moments \
             are over all phases."
        ));
    }
    notes.extend(forecasts.actor.iter().flat_map(|actor| super::agents::gradient(&actor.facts)));
    notes.extend(process.ode.coverage.map(coverage));
    for (part, reason) in &forecasts.omissions.0 {
        let note = format!("Skipped {part}: {reason}.");
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
    notes
}

fn coverage(coverage: Coverage) -> String {
    match coverage {
        Coverage::Cones { count, is_complete, solutions } => {
            let cones = match is_complete {
                true => {
                    format!("All {count} greedy policies whose cones have an interior were tested")
                }
                false => {
                    format!("There are too many greedy cones to list, so {count} were sampled")
                }
            };
            if solutions > 0 {
                format!("{cones}, and {solutions} solutions were followed.")
            } else {
                format!("{cones}.")
            }
        }
        Coverage::Policies { starts: 0, .. } => {
            "The slow field was followed from this start alone, as more would take too long."
                .to_owned()
        }
        Coverage::Policies { starts, unsettled } => {
            let lost =
                format!(" From {unsettled} of them it came to no rest, or met an unstable critic.");
            format!(
                "The slow field was also followed from {starts} random policies.{}",
                if unsettled > 0 { &lost } else { "" }
            )
        }
        Coverage::Ball { radius, starts, is_cut_short } => {
            let more = if is_cut_short { " There are more than the search keeps." } else { "" };
            format!(
                "Equilibria were sought in the ball of radius {} from {starts} starts, spread over the decades of \
                 distance.{more}",
                number(radius)
            )
        }
    }
}

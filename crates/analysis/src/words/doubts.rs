//! Why there is no verdict.

use super::{briefly, growing_solution, place, places, roughly};
use crate::adjustment::Adjustment;
use crate::fact::Status;
use crate::field::{Field, Obstacle};
use crate::forecast::Forecasts;
use crate::judgement::{Judged, Ruling};
use crate::process::{Noise, Process};
use crate::text::{number, point};
use crate::{Error, Verdict};

/// The sentence for a case whose process could not even be described.
pub(crate) fn unexamined(reason: &Error, adjustment: Option<(Adjustment, Verdict)>) -> String {
    format!("Undecided: {reason}{}.", way_out(adjustment))
}

pub(super) fn undecided(
    judged: Judged<'_>,
    forecasts: &Forecasts,
    adjustment: Option<(Adjustment, Verdict)>,
) -> String {
    let (branch, ruling) = judged.deciding();
    let process = &branch.process;
    let (ode, attractors) = (&process.ode, process.ode.attractors().count());
    let lack = || lack(process, ruling, forecasts.grows_linearly);
    let reason = match (&ode.growth, &ode.obstacle, ode.limit()) {
        (Some(growth), ..) => {
            format!("{}, but {}", growing_solution(growth), lack())
        }
        (None, Some(obstacle), _) => obstacle_in(process, obstacle),
        _ if let Some(value) = forecasts.actor.as_ref().and_then(|actor| actor.facts.value) => {
            format!(
                "the slow field leads to a policy that is worth {}, but {}",
                number(value),
                lack()
            )
        }
        _ if attractors > 1 => {
            format!(
                "the mean ODE has the attractors {}, but {}",
                places(ode.attractors(), &process.steps),
                lack()
            )
        }
        (None, None, Some(rest)) => {
            format!(
                "the mean ODE tends to {}, but {}",
                briefly(process.steps.main_part(&rest.point)),
                lack()
            )
        }
        (None, None, None) => match ode.attractors().next() {
            Some(rest) => {
                format!(
                    "the solutions of the mean ODE approach {}, but {}",
                    place(rest, &process.steps),
                    lack()
                )
            }
            None => format!("no point is known to attract the mean ODE: {}", ode.attracts.detail()),
        },
    };
    format!("Undecided: {reason}{}", way_out(adjustment))
}

fn way_out(adjustment: Option<(Adjustment, Verdict)>) -> String {
    let Some((adjustment, verdict)) = adjustment else { return String::new() };
    let change = match adjustment {
        Adjustment::PowerOne => "with steps that fall with `power = 1`",
        Adjustment::NoRadius => "without `radius`",
        Adjustment::GlobalClock => "on the global clock",
    };
    format!("; {change} the verdict is {verdict}")
}

fn obstacle_in(process: &Process<'_>, obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::Marginal(abscissa) => format!(
            "an eigenvalue has the real part {}, too near 0 to tell its sign; a continuum of equilibria causes that, \
             as do a drift that nothing stops, nearly dependent features and a setting on the edge of stability",
            number(*abscissa)
        ),
        Obstacle::Neutral { directions, .. } => format!(
            "no update reads the direction {}, so nothing holds the weights along it, and at these steps noise moves them for ever{}",
            point(process.steps.main_part(&directions[0])),
            match process.steps.all_follow_main() {
                true => "",
                false => "; if the rule conserves a sum, write each step as a multiple of `alpha`",
            }
        ),
        Obstacle::Imprecise(share) => format!(
            "the mean ODE is stable, but so ill-conditioned that rounding may move its limit by {} of its size",
            number(*share)
        ),
        Obstacle::Flat => {
            "the mean field is zero at every point that was tried, so every point is an equilibrium"
                .to_owned()
        }
        Obstacle::EndlessLoop => {
            let end = process.ode.limit().map(|rest| point(process.steps.main_part(&rest.point)));
            format!(
                "{}, and a loop that costs nothing holds any value, so the equilibria may fill a continuum{}",
                process.ode.attracts.detail(),
                end.map(|end| format!("; from this start the mean ODE ends at {end}"))
                    .unwrap_or_default()
            )
        }
        Obstacle::Plateau => {
            "the mean field is zero on a whole region, so every point there is an equilibrium".to_owned()
        }
        Obstacle::Detour => {
            "a solution of the mean ODE grows 10¹²-fold and turns back, so others are too large to follow".to_owned()
        }
        Obstacle::Circling { distances: [near, far], is_repelled } => {
            let unstable = process.ode.rests.iter().filter(|rest| !rest.is_stable);
            let center = match unstable.clone().count() {
                0 => "the start".to_owned(),
                _ if *is_repelled => format!("the unstable equilibrium {}", places(unstable, &process.steps)),
                _ => format!("the equilibrium {}", places(unstable, &process.steps)),
            };
            // The solutions are followed only roughly.
            let [near, far] = [*near, *far].map(roughly);
            let distance = if near == far { near } else { format!("{near} to {far}") };
            format!(
                "the solutions of the mean ODE never settle: they circle at a distance of about {distance} from {center}"
            )
        }
        Obstacle::UnstableCritic => {
            "the actor starts at, or comes to, a policy for which its critic is unstable".to_owned()
        }
        Obstacle::RestlessActor => {
            "the actor's policy does not settle, as far as its slow field can be followed from this start".to_owned()
        }
        Obstacle::Unsettled => match process.ode.attractors().count() {
            0 => "no sampled solution of the mean ODE came to rest".to_owned(),
            _ => format!(
                "some sampled solutions of the mean ODE end at {}, but others came to no rest",
                places(process.ode.attractors(), &process.steps)
            ),
        },
    }
}

/// What keeps the theorems from applying.
fn lack(process: &Process<'_>, ruling: &Ruling, stays_bounded: bool) -> String {
    let (steps, schedule) = (&process.steps, process.steps.main().schedule);
    let has_wild_trace = matches!(process.noise, Noise::Traces(traces) if !traces.tails().bounded);
    let is_optimistic =
        matches!(process.field, Field::Synchronous(rollout) if rollout.is_optimistic_iteration());
    if let Some(failure) = ruling.failures().first() {
        return format!("a theorem could not be checked: {failure}");
    }
    let reason = if !steps.sum_to_infinity() {
        match stays_bounded {
            true => "the steps have a finite sum, so the weights stay bounded and stall early",
            false => {
                "the steps have a finite sum, so the weights stall early, if they do not blow up first"
            }
        }
    } else if steps.are_constant() && is_optimistic {
        "at a constant step this is no contraction, since the target jumps with the greedy policy"
    } else if steps.are_constant() && ruling.attempts().is_empty() {
        "no theorem here covers a constant step in such a field"
    } else if steps.are_constant() || steps.one_time_scale().is_none() {
        return nearest_miss(ruling);
    } else if !schedule.is_square_summable() {
        "the steps fall too slowly for any theorem here"
    } else if has_wild_trace && !schedule.is_order_one_over_n() && process.constraint.is_none() {
        "with an unbounded trace a power below 1 is an open problem"
    } else {
        return nearest_miss(ruling);
    };
    reason.to_owned()
}

/// The first unmet assumption of the theorem that has fewest.
fn nearest_miss(ruling: &Ruling) -> String {
    let misses = ruling.attempts().iter().filter_map(|attempt| {
        let unmet: Vec<_> = attempt
            .needed()
            .filter(|assumption| assumption.fact.status() != Status::Holds)
            .collect();
        Some((unmet.len(), attempt.name(), *unmet.first()?))
    });
    match misses.min_by_key(|(count, ..)| *count) {
        Some((_, name, unmet)) => {
            format!("no theorem applies; {name} lacks \"{}\" ({})", unmet.name, unmet.fact.detail())
        }
        None => "no theorem here covers these settings".to_owned(),
    }
}

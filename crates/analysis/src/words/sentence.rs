//! The verdict, with whatever a reader must know before relying on it.

use meanpath_linalg::{dense, vector};

use super::{
    FEW_WEIGHTS, ONE_POINT, agents, doubts, growing_solution, log, place, places, quality, roughly,
    steps,
};
use crate::adjustment::Adjustment;
use crate::fact::Basis;
use crate::field::{Coverage, Obstacle};
use crate::forecast::{Forecasts, Law, PolicyValues, Quality};
use crate::judgement::{Judged, Split, leaves_residue};
use crate::process::{Noise, Process, Reported};
use crate::support::Support;
use crate::text::{number, point};
use crate::theorems::Claim;
use crate::{Request, Verdict};

/// Nobody runs more steps than this.
const HOPELESS: f64 = 1e9;

const RESIDUE: &str = "Several limits: the values of the recurrent states forget the start, but transient states \
                       move other weights a few times and leave them wherever that ends";
const EXPLOSION: &str = "Appears to blow up: the increment grows faster than linearly, and most sample \
                         runs overflow because their first steps overshoot";

pub(crate) fn sentence(
    judged: Judged<'_>,
    support: Option<&Support<'_>>,
    forecasts: &Forecasts,
    adjustment: Option<(Adjustment, Verdict)>,
    request: &Request<'_>,
) -> String {
    let process = judged.process();
    let verdict = match (judged.judgement.split(), judged.deciding().1.conclusion()) {
        _ if let Some(support) = support.filter(|own| own.is_lacking()) => log::too_little(support),
        (Some(Split::Classes), _) if leaves_residue(judged.branches) => {
            "Several limits: the closed class that catches a run decides, and so do the steps on its way there".to_owned()
        }
        (Some(Split::Classes), _) => {
            let limits =
                places(judged.classes().filter_map(|(_, ruling)| ruling.center()), &process.steps);
            format!("Several limits: the closed class that catches a run decides between {limits}")
        }
        (Some(Split::Residue), _) => RESIDUE.to_owned(),
        (None, None) => doubts::undecided(judged, forecasts, adjustment),
        (None, Some((_, Claim::Starves))) => starvation(process, forecasts),
        (None, Some(_)) if let Some(actor) = &forecasts.actor => agents::actor(judged.judgement.verdict(), &actor.facts),
        (None, Some((_, Claim::Converges(_) | Claim::AverageConverges(_)))) => convergence(judged, forecasts.law.as_ref(), request),
        (None, Some((_, Claim::Fluctuates(_)))) => fluctuation(judged, forecasts.law.as_ref(), request),
        (None, Some((attempt, Claim::StepTooLarge))) => {
            too_large(process, attempt.basis(), forecasts)
        }
        (None, Some((attempt, Claim::Diverges))) => {
            divergence(process, attempt.basis(), forecasts.is_dormant)
        }
        (None, Some((_, Claim::Explodes))) => EXPLOSION.to_owned(),
        (None, Some((_, Claim::SeveralLimits))) => several_attractors(process),
        (None, Some((_, Claim::RandomLimit))) => random_limit(process),
    };
    let long_run = forecasts.long_run.as_ref().map(agents::long_run);
    let remarks = [
        long_run.or(offset(forecasts)),
        heavy_tails(judged),
        policies(forecasts),
        one_class(judged),
    ];
    let mut sentence = verdict + &pace(forecasts, request) + ".";
    for remark in remarks.into_iter().flatten().chain(support.into_iter().flat_map(log::remarks)) {
        sentence += &format!(" {remark}.");
    }
    sentence
}

fn starvation(process: &Process<'_>, forecasts: &Forecasts) -> String {
    match process.field.table().filter(|_| !forecasts.starving.is_empty()) {
        Some(table) => agents::starvation(&forecasts.starving, table.step.learner.task().mdp()),
        None => "Several limits: exploration dies out before the table is learned".to_owned(),
    }
}

/// Some weights, if the sentence is to give them.
fn named(weights: Option<&[f64]>, request: &Request<'_>) -> Option<String> {
    weights.filter(|own| request.names_weights && own.len() <= FEW_WEIGHTS).map(point)
}

fn convergence(judged: Judged<'_>, law: Option<&Law>, request: &Request<'_>) -> String {
    let (process, ruling) = (judged.process(), judged.deciding().1);
    let center = named(judged.center().as_deref(), request);
    let mean = named(law.and_then(|law| Some(&law.moments.as_ref()?.mean[..])), request);
    let is_sampled = process.field.curved().is_some_and(|curved| curved.is_sampled());
    let limit = match (judged.limit(), center, ruling.center()) {
        (_, None, _) => ONE_POINT.to_owned(),
        (None, Some(center), _) => format!("a point near {}", mean.unwrap_or(center)),
        (_, Some(center), Some(rest)) if is_sampled => {
            format!("{center}, give or take {}", roughly(rest.error))
        }
        (_, Some(center), _) => center,
    };
    let (does, appears) = match process.reported {
        Reported::Average if process.steps.are_constant() => {
            ("The average converges", "The average appears")
        }
        _ => ("Converges", "Appears"),
    };
    let attempts = judged.classes().filter_map(|(_, ruling)| Some(ruling.conclusion()?.0));
    match attempts.max_by_key(|attempt| attempt.basis()) {
        Some(attempt) if attempt.basis() == Basis::Evidence => {
            format!("{appears} to converge to {limit}")
        }
        Some(attempt) => {
            format!("{does} with probability 1 to {limit}, by the {} theorem", attempt.name())
        }
        None => format!("{does} to {limit}"),
    }
}

fn fluctuation(judged: Judged<'_>, law: Option<&Law>, request: &Request<'_>) -> String {
    let center = named(judged.center().as_deref(), request).unwrap_or(ONE_POINT.to_owned());
    if let Some(Law { contraction: Some(factor), overestimates, .. }) = law {
        let place = if *overestimates { "above" } else { "around" };
        return format!(
            "Fluctuates {place} {center} on average, and forgets its start by a factor of {} a step",
            number(*factor)
        );
    }
    let is_proved = judged.judgement.basis() == Some(Basis::Proved);
    let fluctuates = if is_proved { "Fluctuates" } else { "Appears to fluctuate" };
    let moments = law.and_then(|law| law.moments.as_ref());
    let Some((mean, covariance)) =
        moments.and_then(|own| Some((&own.mean, own.covariance.as_ref()?)))
    else {
        return format!("{fluctuates} near {center}");
    };
    let place = named(Some(mean), request)
        .map_or(format!("near {center}"), |mean| format!("around {mean}"));
    let spread = number(dense::trace(covariance).max(0.0).sqrt());
    format!("{fluctuates} {place}, with a root mean square spread of {spread} in the weights")
}

fn too_large(process: &Process<'_>, basis: Basis, forecasts: &Forecasts) -> String {
    let step = number(process.steps.main_step());
    let is = if basis == Basis::Proved { "is" } else { "appears" };
    let remedy = match forecasts.law.as_ref().and_then(|law| law.largest_stable) {
        Some(0.0) => {
            "; no smaller main step is sure to help while the other steps stay as they are"
                .to_owned()
        }
        Some(largest) => format!("; use a step below {}", number(largest)),
        None => String::new(),
    };
    let caveat = match forecasts.is_dormant {
        true => {
            ". This start and the noise leave some directions at rest, so these runs may never show it"
        }
        false => "",
    };
    format!(
        "The step {step} {is} too large: the mean ODE is stable, but the variance grows without bound{remedy}{caveat}"
    )
}

fn divergence(process: &Process<'_>, basis: Basis, is_dormant: bool) -> String {
    let diverges = if basis == Basis::Proved { "Diverges" } else { "Appears to diverge" };
    let growth = process.ode.growth.as_ref().map(growing_solution).unwrap_or_default();
    let caveat = match (is_dormant, process.field.affine()) {
        (false, _) => "",
        (true, Some(_)) => {
            ". Neither this start nor any noise excites it, so these runs may never show it"
        }
        (true, None) => {
            ". From this start the mean ODE comes to rest, so these runs may never show it"
        }
    };
    format!("{diverges}: {growth}{caveat}")
}

fn several_attractors(process: &Process<'_>) -> String {
    let at_least = match process.ode.coverage {
        Some(Coverage::Ball { .. } | Coverage::Cones { is_complete: false, .. }) => "at least ",
        _ => "",
    };
    match process.ode.attractors().collect::<Vec<_>>()[..] {
        [only] => {
            format!("Several limits: a run ends anywhere among {}", place(only, &process.steps))
        }
        ref all if process.steps.main_part(&process.start.weights).len() > FEW_WEIGHTS => {
            format!("Several limits: the mean ODE has {at_least}{} attractors", all.len())
        }
        ref all => format!(
            "Several limits: the mean ODE has {at_least}{} attractors, {}",
            all.len(),
            places(all.iter().copied(), &process.steps)
        ),
    }
}

fn random_limit(process: &Process<'_>) -> String {
    let Some(Obstacle::Neutral { point: rest, directions }) = &process.ode.obstacle else {
        return "Several limits: the mean field is zero on a whole region, and noise decides where in it a run ends".to_owned();
    };
    let more = if directions.len() > 1 {
        format!(" and of {} more directions", directions.len() - 1)
    } else {
        String::new()
    };
    let [rest, direction] = [rest, &directions[0]].map(|x| point(process.steps.main_part(x)));
    format!(
        "Several limits: a run ends at {rest} plus a random multiple of {direction}{more}, which no update reads"
    )
}

/// How long it takes. That is a warning if it is longer than the runs.
fn pace(forecasts: &Forecasts, request: &Request<'_>) -> String {
    match forecasts.settling {
        Some(settling) if settling.overflows => {
            ", but only in exact arithmetic: the first steps are so large that the runs overflow"
                .to_owned()
        }
        Some(settling) if settling.steps > HOPELESS => {
            format!(", but hopelessly slowly: settling takes {}", steps(settling.steps))
        }
        Some(settling) if request.steps > 0 && settling.steps > request.steps as f64 => {
            format!(", but settling takes {}", steps(settling.steps))
        }
        Some(settling) if settling.steps > 1.0 => {
            format!(". It settles in {}", steps(settling.steps))
        }
        _ => String::new(),
    }
}

/// How near "near" is, where the stationary mean has no closed form.
fn offset(forecasts: &Forecasts) -> Option<String> {
    let is_exact = forecasts.law.as_ref().is_some_and(|law| law.moments.is_some());
    let offset = forecasts.settling?.offset.filter(|_| !is_exact)?;
    Some(format!("Sample runs put the mean about {} away from there", roughly(offset)))
}

fn heavy_tails(judged: Judged<'_>) -> Option<String> {
    let Noise::Traces(traces) = judged.process().noise else { return None };
    let remark = "Its trace has infinite variance, so runs of practical length may not show this";
    (judged.settles() && !traces.have_variance()).then(|| remark.to_owned())
}

fn one_class(judged: Judged<'_>) -> Option<String> {
    let count = judged.branches.len();
    let is_about_all = judged.settles() || judged.judgement.split().is_some();
    let chance = judged
        .deciding()
        .0
        .chance
        .map(|chance| format!(", which has the probability {}", number(chance)));
    (count > 1 && !is_about_all)
        .then(|| format!("This is in one of {count} closed classes{}", chance.unwrap_or_default()))
}

/// How good the greedy policies at the attractors are, unless all are optimal.
fn policies(forecasts: &Forecasts) -> Option<String> {
    let all: Vec<&PolicyValues> =
        forecasts.destinations.iter().filter_map(|end| end.policies.as_ref()).collect();
    let poor = all.iter().filter(|policies| policies.quality != Quality::Optimal);
    let least = |policies: &PolicyValues| vector::min(policies.values.iter().copied());
    let worst = poor.clone().min_by(|a, b| least(a).total_cmp(&least(b)))?;
    let (value, optimum) =
        (number(least(worst)), worst.optimum.map_or("unknown".to_owned(), number));
    Some(match (all.len(), worst.actions.len()) {
        (1, 1) => format!(
            "The greedy policy there is {}: it is worth {value}, and the optimum {optimum}",
            quality(worst.quality)
        ),
        (1, _) => format!(
            "The greedy policy keeps switching there, and is worth as little as {value}; the optimum is {optimum}"
        ),
        (count, _) => format!(
            "At {} of the {count} the greedy policy is not optimal, and worth as little as {value} against {optimum}",
            poor.count()
        ),
    })
}

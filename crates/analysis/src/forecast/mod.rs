//! What follows from a judgement: how fast, how far, and how good. It reads the judgement and cannot
//! change it. A part that fails or is over budget is left out, with the reason.

mod actor;
mod attractors;
mod course;
mod exact;
mod finite_step;
mod greedy;
mod growth;
mod law;
mod leaps;
mod lyapunov;
mod mean_path;
mod outlook;
mod pilot;
mod policy_chain;
mod rate;
mod residue;
mod spread;
mod synchronous_covariance;
mod temperature;

pub(crate) use actor::ActorForecast;
pub(crate) use attractors::{Destination, PolicyValues, Quality};
pub(crate) use exact::ExactMoments;
pub(crate) use law::{Law, Normal};
pub(crate) use lyapunov::ConverseFunction;
pub use lyapunov::Supermartingale;
pub(crate) use mean_path::MeanPath;
pub(crate) use outlook::Settling;
pub(crate) use pilot::{Pilot, Samples};
pub(crate) use rate::Rate;

use crate::field::{Field, MeloMargin};
use crate::judgement::Judged;
use crate::process::Branch;
use crate::stored::{ExpectedDistance, ExpectedGrowth};
use crate::{Error, GreedyChain, LongRun, Lyapunov, Request, Softmax, StarvingPair, Verdict};

/// All that is forecast for one case.
#[derive(Default)]
pub(crate) struct Forecasts {
    pub(crate) settling: Option<Settling>,
    pub(crate) distance: Option<ExpectedDistance>,
    pub(crate) growth: Option<ExpectedGrowth>,
    /// Whether a growing solution exists that these runs will not show.
    pub(crate) is_dormant: bool,
    pub(crate) rate: Option<Rate>,
    pub(crate) law: Option<Law>,
    pub(crate) exact: ExactMoments,
    pub(crate) destinations: Vec<Destination>,
    pub(crate) recurrent_values: Option<Vec<(usize, f64)>>,
    /// Where the mean ODE stops, if the steps have a finite sum.
    pub(crate) stalls_at: Option<Vec<f64>>,
    /// Whether the increment is known to grow at most linearly, so that such steps keep the weights bounded.
    pub(crate) grows_linearly: bool,
    pub(crate) melo: Option<MeloMargin>,
    pub(crate) softmax: Option<Softmax>,
    pub(crate) policy_chain: Option<GreedyChain>,
    pub(crate) lyapunov: Option<Lyapunov>,
    pub(crate) actor: Option<ActorForecast>,
    pub(crate) long_run: Option<LongRun>,
    pub(crate) starving: Vec<StarvingPair>,
    pub(crate) omissions: Omissions,
}

/// The parts that were left out, each with the reason.
#[derive(Default)]
pub(crate) struct Omissions(pub(crate) Vec<(&'static str, Error)>);

impl Omissions {
    /// The result of a part, or else a record of why there is none.
    pub(crate) fn unless_failed<T>(
        &mut self,
        part: &'static str,
        result: Result<T, Error>,
    ) -> Option<T> {
        result.map_err(|reason| self.0.push((part, reason))).ok()
    }
}

pub(crate) fn forecast(judged: Judged<'_>, pilot: &Pilot<'_>, request: &Request<'_>) -> Forecasts {
    let (process, verdict) = (judged.process(), judged.judgement.verdict());
    let mut all = Forecasts::default();
    let omissions = &mut all.omissions;
    if let Field::Actor(field) = process.field {
        let found = actor::actor(field, process, request, omissions);
        all.actor = omissions.unless_failed("the actor's policy", found);
        all.settling =
            all.actor.as_ref().and_then(|actor| actor.settling).filter(|_| judged.settles());
        return all;
    }

    if let Some((settling, distance)) = omissions
        .unless_failed("the steps to settle", outlook::outlook(judged, pilot, request))
        .flatten()
    {
        all.settling = settling;
        all.distance = distance;
    }
    if matches!(verdict, Verdict::Diverges | Verdict::StepTooLarge) {
        all.is_dormant = growth::is_dormant(process, request.detail_budget());
        let expected = growth::expected_growth(judged, all.is_dormant, pilot, request);
        all.growth = omissions.unless_failed("the forecast of the growth", expected).flatten();
        // A first step can wipe out the very part that would grow.
        all.is_dormant |= all.growth.is_some_and(|growth| growth.size == Some(0.0));
    }
    if verdict == Verdict::StepTooLarge {
        all.is_dormant = growth::may_hide_variance(process, all.growth, request.detail_budget());
    }
    let Branch { omits_trace, is_replay, .. } = *judged.deciding().0;
    if verdict == Verdict::Converges && !omits_trace && !is_replay {
        all.rate = rate::rate(judged, request, omissions);
    }
    // These are exact at the steps as they are, which a limit of small steps is not.
    if !judged.is_simplified() {
        all.law = law::law(judged, request, omissions);
    }
    if !judged.is_simplified() && !is_replay {
        all.exact = exact::exact_moments(judged, request, omissions);
    }
    let long_run = greedy::long_run(judged, pilot, request);
    all.long_run = omissions.unless_failed("the greedy policy in the long run", long_run).flatten();
    let starving = greedy::starving(judged, pilot, request.spare_budget());
    all.starving = omissions.unless_failed("the pairs that starve", starving).unwrap_or_default();
    all.destinations = attractors::destinations(judged, request.detail_budget(), omissions);
    let values = residue::recurrent_values(judged, pilot, request);
    all.recurrent_values = omissions.unless_failed("the recurrent values", values).flatten();
    all.stalls_at = omissions
        .unless_failed("the point of the stall", outlook::stall(judged, request))
        .flatten();

    all.grows_linearly = growth::grows_linearly(process, request.budget());

    all.melo = process.field.melo_margin(request.budget()).ok().flatten();
    match process.field {
        Field::Softmax(field) => {
            all.softmax = Some(temperature::temperature(field, &process.ode, request, omissions))
        }
        Field::Synchronous(rollout) => {
            let chain = policy_chain::policy_chain(rollout, &process.steps, request);
            all.policy_chain =
                omissions.unless_failed("the chain of greedy policies", chain).flatten();
        }
        _ => {}
    }
    let lyapunov = ConverseFunction::of(judged, request)
        .and_then(|function| function.map(|v| v.describe(pilot, request)).transpose());
    all.lyapunov = omissions.unless_failed("the converse Lyapunov function", lyapunov).flatten();
    all
}

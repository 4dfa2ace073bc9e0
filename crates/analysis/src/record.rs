//! Writes down what was judged, forecast and drawn, as it is stored.

use std::ops::Range;

use indexmap::IndexMap;
use meanpath_linalg::{Stability, dense, vector};

use crate::adjustment::Adjustment;
use crate::field::{Field, Obstacle, Rest};
use crate::figures::Figures;
use crate::forecast::{self, Destination, Forecasts, Law, Normal};
use crate::judgement::Judged;
use crate::process::{Branch, Noise, Process, Reported};
use crate::support::Support;
use crate::theorems::Attempt;
use crate::{
    Actor, Analysis, Assumption, Attractor, AttractorKind, Basis, BlockLimit, ConstantStep,
    Covariance, Forecast, Greedy, Landmark, Moments, Ode, Rate, Request, RestPoint, Theorem,
    TraceTails, Verdict, rows_if_small, words,
};

/// More landmarks than this are left out.
const MOST_LANDMARKS: usize = 256;

pub(crate) fn record(
    judged: Judged<'_>,
    support: Option<&Support<'_>>,
    forecasts: Forecasts,
    figures: Figures,
    adjustment: Option<(Adjustment, Verdict)>,
    request: &Request<'_>,
) -> Analysis {
    let (process, attempts) = (judged.process(), judged.deciding().1.attempts());
    let steps_to_error = forecasts.settling.and_then(|settling| settling.to_error);
    let lists_attractors = process.field.geometry().is_some()
        || forecasts.destinations.len() > 1
        || forecasts.destinations.iter().any(|destination| !destination.rest.is_point());
    let has_equilibria = matches!(process.field, Field::EpsilonGreedy(_) | Field::Softmax(_));
    let equilibria = process.ode.rests.iter().filter(|rest| rest.kind != AttractorKind::Cycle);
    let last_phase = forecasts.law.as_ref().and_then(|law| law.phase.as_ref());
    let of_actor = forecasts.actor.as_ref();
    let resamples = support.map(|support| &support.resamples);
    let abscissa_interval = resamples.and_then(|own| own.abscissa);

    Analysis {
        verdict: judged.judgement.verdict(),
        basis: judged.judgement.basis(),
        certified: false,
        is_withdrawn: false,
        confidence: resamples.and_then(|own| own.confidence),
        limit_interval: resamples
            .filter(|_| judged.limit().is_some())
            .and_then(|own| own.limit.clone()),
        log: support.map(|support| support.facts.clone()),
        sentence: words::sentence(judged, support, &forecasts, adjustment, request),
        advice: words::advice(judged, &forecasts),
        notes: words::notes(judged, support, &forecasts),
        theorems: attempts
            .iter()
            .map(|attempt| {
                (attempt.name().to_owned(), theorem(attempt, judged.deciding().0.is_logged))
            })
            .collect(),
        limit: judged.limit(),
        blocks: IndexMap::new(),
        policy: of_actor.and_then(|actor| actor.policy.clone()),
        actor: of_actor
            .map(|actor| Actor { portrait: figures.policy_portrait, ..actor.facts.clone() }),
        long_run: forecasts.long_run,
        steps_to_settle: forecasts.settling.map(|settling| settling.steps),
        steps_to_error,
        ode: ode(process, forecasts.rate.as_ref()).map(|ode| Ode { abscissa_interval, ..ode }),
        trace: trace(process),
        rate: forecasts.rate.as_ref().map(|found| rate(found, steps_to_error)),
        constant_step: forecasts.law.as_ref().map(constant_step),
        exact: forecasts.exact.last.as_ref().map(moments),
        attractors: lists_attractors
            .then(|| forecasts.destinations.iter().map(attractor).collect()),
        equilibria: has_equilibria.then(|| equilibria.map(rest_point).collect()),
        landmarks: landmarks(process, request),
        melo_margin: forecasts.melo.as_ref().map(|melo| melo.margin),
        melo_discount: forecasts.melo.as_ref().map(|melo| melo.discount),
        portrait: figures.portrait,
        forecast: Forecast {
            mean_path: figures.mean_path,
            policy_values: of_actor.map(|actor| actor.values.clone()).unwrap_or_default(),
            policy_progress: of_actor.and_then(|actor| actor.progress),
            at_last_phase: last_phase.map(|(_, normal)| moments(normal)),
            is_asymptotic: is_asymptotic(process, &forecasts, request),
            rarest: rarest_transition(judged),
            moments: forecasts.exact.curve,
            distance: forecasts.distance,
            growth: forecasts.growth,
        },
        recurrent_values: forecasts.recurrent_values,
        softmax: forecasts.softmax,
        policy_chain: forecasts.policy_chain,
        lyapunov: forecasts.lyapunov,
        stalls_at: forecasts.stalls_at,
        starving: forecasts.starving,
    }
}

/// The limit of each of these blocks, by its entries of a rest point, if it has one.
pub(crate) fn other_limits(
    judged: Judged<'_>,
    blocks: Vec<(String, Range<usize>)>,
) -> IndexMap<String, BlockLimit> {
    /// A direction of length 1 leaves a block alone if it is this short there.
    const UNTOUCHED: f64 = 1e-8;
    let rests: Option<Vec<&Rest>> = judged
        .classes()
        .map(|(branch, ruling)| ruling.center().or(branch.process.ode.limit()))
        .collect();
    let limit =
        |entries: Range<usize>| match (&rests, &judged.process().ode.obstacle, judged.branches) {
            _ if judged.is_at_infinity(&entries) => None,
            (Some(rests), ..) if judged.limit().is_some() => {
                let own = |rest: &Rest| rest.point[entries.clone()].to_vec();
                let agrees = |rest: &&Rest| {
                    vector::distance(&own(rest), &own(rests[0])) <= rest.error + rests[0].error
                };
                rests.iter().all(agrees).then(|| own(rests[0]))
            }
            (_, Some(Obstacle::Neutral { point, directions }), [_]) => {
                let is_fixed = directions
                    .iter()
                    .all(|direction| vector::norm(&direction[entries.clone()]) <= UNTOUCHED);
                is_fixed.then(|| point[entries].to_vec())
            }
            _ => None,
        };
    blocks
        .into_iter()
        .filter_map(|(name, entries)| Some((name, BlockLimit { limit: limit(entries)? })))
        .collect()
}

/// Whatever is computed from a log is only evidence about its source.
fn theorem(attempt: &Attempt, is_logged: bool) -> Theorem {
    let at_best = |basis: Basis| if is_logged { Basis::Evidence } else { basis };
    let assumptions = attempt.assumptions().iter().map(|assumption| Assumption {
        name: assumption.name.clone(),
        status: assumption.fact.status(),
        basis: at_best(assumption.fact.grounds().basis()),
        value: assumption.fact.value(),
        detail: assumption.fact.detail(),
        witness: assumption.fact.counterexample().map(<[f64]>::to_vec),
    });
    Theorem {
        status: attempt.status(),
        basis: at_best(attempt.basis()),
        source: attempt.source().to_owned(),
        assumptions: assumptions.collect(),
    }
}

fn ode(process: &Process<'_>, rate: Option<&forecast::Rate>) -> Option<Ode> {
    let Process { field, ode, steps, start, .. } = process;
    let gained = field.affine().and_then(|affine| {
        affine.field().with_gains(&field.gains(steps, &start.weights).ok()?).ok()
    });
    let spectrum = ode.spectrum.as_ref();
    let found = Ode {
        matrix: rows_if_small(steps.dimension(), || Some(gained.as_ref()?.matrix().clone())),
        offset: gained.map(|gained| gained.offset().to_vec()),
        abscissa: spectrum.map(|test| test.abscissa).or(rate.map(|rate| rate.abscissa)),
        abscissa_interval: None,
        eigenvalues: spectrum.map(|test| test.eigenvalues.clone()),
        negative_definite: spectrum.and_then(|test| match &test.stability {
            Stability::Hurwitz(certificate) => Some(certificate.negative_definite),
            Stability::Growing(_) | Stability::Marginal => None,
        }),
        growing_direction: ode.growth.as_ref().map(|growth| growth.direction.clone()),
    };
    (found != Ode::default()).then_some(found)
}

fn trace(process: &Process<'_>) -> Option<TraceTails> {
    let traces = process.field.affine()?.traces();
    let tails = traces.exist().then(|| traces.tails())?;
    Some(TraceTails { bounded: tails.bounded, tail_index: tails.tail_index })
}

fn rate(rate: &forecast::Rate, steps_to_error: Option<(f64, f64)>) -> Rate {
    let covariance = |which: usize| {
        if rate.is_subcritical {
            return Some(Covariance::Infinite(f64::INFINITY));
        }
        let matrix = &rate.covariances.as_ref()?[which];
        rows_if_small(matrix.nrows(), || Some(matrix.clone())).map(Covariance::Finite)
    };
    Rate {
        exponent: rate.exponent,
        critical_scale: rate.critical_scale,
        best_scale: rate.best_scale,
        covariance: covariance(0),
        averaged_covariance: covariance(1),
        steps_to_error,
    }
}

/// Whether the forecast for the last step has come near to the asymptotic covariance.
fn is_asymptotic(process: &Process<'_>, forecasts: &Forecasts, request: &Request<'_>) -> bool {
    const NEAR: f64 = 0.1;
    let covariances = forecasts.rate.as_ref().and_then(|rate| rate.covariances.as_ref());
    let (Some([last, averaged]), Some(distance)) = (covariances, &forecasts.distance) else {
        return false;
    };
    let variance = match process.reported {
        Reported::Last => process.steps.main().schedule.at(request.steps) * dense::trace(last),
        Reported::Average => dense::trace(averaged) / request.steps as f64,
    };
    let is_near = (distance.noise.powi(2) / variance).ln().abs() < NEAR;
    is_near && distance.bias < NEAR * distance.noise
}

/// The least chance of a transition at a step; 0 where a trace has no fourth moment, since rare
/// paths then make up much of the variance.
fn rarest_transition(judged: Judged<'_>) -> f64 {
    let mut rarest: f64 = 1.0;
    for Branch { process, .. } in judged.branches {
        let Some(affine) = process.field.affine() else { continue };
        if matches!(process.noise, Noise::Traces(traces) if traces.tails().tail_index <= 4.0) {
            return 0.0;
        }
        let (class, approaches) = (affine.class(), affine.class().approaches());
        let on_the_way = approaches.iter().flat_map(|&state| class.chain().leaving(state));
        let chances = class.flows().map(|(_, flow)| flow).chain(on_the_way.map(|k| k.probability));
        rarest = rarest.min(vector::min(chances));
    }
    rarest
}

fn constant_step(law: &Law) -> ConstantStep {
    let stationary = law.moments.as_ref().map(moments);
    ConstantStep {
        largest_stable: law.largest_stable,
        mean: law.moments.as_ref().map(|normal| normal.mean.clone()),
        bias: law.bias.clone(),
        extrapolated_mean: law.extrapolated_mean.clone(),
        covariance: stationary.and_then(|moments| moments.covariance),
        contraction: law.contraction,
        steps_to_distance: law.steps_to_distance,
        overestimates: law.overestimates.then_some(true),
        lyapunov_exponent: law.typical_exponent.map(|found| (found.exponent, found.standard_error)),
        mean_square_exponent: law
            .square_exponent
            .map(|found| (found.exponent, found.standard_error)),
        period: law.phase.as_ref().map(|(period, _)| *period),
    }
}

fn moments(normal: &Normal) -> Moments {
    let covariance = rows_if_small(normal.mean.len(), || normal.covariance.clone());
    Moments { mean: normal.mean.clone(), covariance }
}

fn attractor(Destination { rest, chance, policies }: &Destination) -> Attractor {
    let greedy = policies.as_ref().map(|policies| Greedy {
        policies: policies.actions.clone(),
        policy_values: policies.values.clone(),
        optimal_value: policies.optimum,
        quality: words::quality(policies.quality).to_owned(),
    });
    Attractor {
        kind: rest.kind,
        point: rest.point.clone(),
        extent: rest.extent.clone(),
        greedy,
        probability: *chance,
        share: None,
    }
}

fn rest_point(rest: &Rest) -> RestPoint {
    RestPoint { kind: rest.kind, point: rest.point.clone(), is_stable: rest.is_stable }
}

fn landmarks(process: &Process<'_>, request: &Request<'_>) -> Option<Vec<Landmark>> {
    let (Field::EpsilonGreedy(field), None) = (process.field, process.constraint) else {
        return None;
    };
    let (survey, chart) =
        (field.survey(request.budget()).ok()?, field.geometry.chart(&process.start.weights));
    let landmarks = survey.landmarks.iter().map(|(cone, zero, is_inside)| Landmark {
        policy: field.geometry.policy(cone),
        point: chart.weights(zero),
        is_inside: *is_inside,
    });
    (landmarks.len() <= MOST_LANDMARKS).then(|| landmarks.collect())
}

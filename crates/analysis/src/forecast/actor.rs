//! What the slow field of an actor says: the policy that it ends at, how good that is, and how it differs from a gradient.

use meanpath_linalg::{Resolvent, Sparse, vector};
use meanpath_markov::Policy;
use meanpath_sa::Recursion;

use super::outlook::{LONGEST, SETTLED};
use super::{Omissions, Settling};
use crate::field::{Course, Ending, SlowField, Station};
use crate::process::{Block, Process};
use crate::request::Budget;
use crate::{Actor, Depth, Error, PolicyAttractor, Request, Rows};

/// All that is forecast for an actor.
pub(crate) struct ActorForecast {
    /// Where the start leads.
    pub(crate) policy: Option<Rows>,
    pub(crate) facts: Actor,
    pub(crate) settling: Option<Settling>,
    /// The value of the policy along the slow field, at the checkpoints.
    pub(crate) values: Vec<f64>,
    /// The same before the first step and after the last.
    pub(crate) progress: Option<[f64; 2]>,
}

pub(super) fn actor(
    field: &SlowField<'_>,
    process: &Process<'_>,
    request: &Request<'_>,
    omissions: &mut Omissions,
) -> Result<ActorForecast, Error> {
    let (mdp, start) = (field.mdp(), &process.start.weights);
    let survey = field.survey(&process.steps, start, request.budget())?;
    let rows = |policy: &Policy| {
        policy.probabilities().chunks(mdp.actions()).map(<[f64]>::to_vec).collect::<Rows>()
    };
    let mut attractors = Vec::new();
    for course in survey.attractors() {
        let is_at_infinity = course.ending == Ending::Boundary;
        attractors.push(PolicyAttractor {
            policy: rows(&course.limit),
            value: course.value,
            is_at_infinity,
        });
    }
    let optimum = match mdp.is_average() {
        true => mdp.average_optimum().ok().map(|best| best.values.gains),
        false => field.learner().task().optimum().ok().map(|best| best.values.clone()),
    };
    let mut facts = Actor {
        value: survey.outcome().map(|course| course.value),
        plateau: survey.courses[0]
            .plateau
            .as_ref()
            .map(|policy| field.value(policy))
            .transpose()?,
        optimal_value: optimum.map(|values| mdp.start_value(&values)),
        attractors,
        ..Actor::default()
    };

    let (first, budget) = (field.at(&start[field.actor()], start)?, request.spare_budget());
    facts.gradient_cosine =
        omissions.unless_failed("the true gradient", cosine_with_gradient(field, &first)).flatten();
    facts.is_gradient =
        omissions.unless_failed("the test for a gradient", is_gradient(field, start, budget));
    if field.has_critic() {
        let exact = omissions.unless_failed(
            "the critic's bias",
            with_exact_critic(field, &first, facts.value, budget),
        );
        (facts.critic_bias, facts.value_with_exact_critic) = exact.unwrap_or_default();
    }

    let (own, block) = (
        &survey.courses[0],
        process.steps.blocks().iter().find(|block| block.weights == field.actor()),
    );
    let mut forecast = ActorForecast {
        policy: survey.outcome().map(|course| rows(&course.limit)),
        facts,
        settling: None,
        values: Vec::new(),
        progress: None,
    };
    if let Some(block) = block.filter(|_| own.ending.attracts()) {
        if own.plateau.is_none() {
            forecast.settling = Some(Settling::after(steps_for(settling_time(field, own)?, block)));
        }
        let value_after = |steps: u64| {
            field.value(&field.policy(&own.at(block.factor * block.schedule.time(steps)))?)
        };
        forecast.progress = Some([value_after(0)?, value_after(request.steps)?]);
        for &checkpoint in request.checkpoints.iter().filter(|_| request.depth == Depth::Figures) {
            forecast.values.push(value_after(checkpoint)?);
        }
    }
    Ok(forecast)
}

/// The time after which the policy stays within a tenth of its first distance from the limit.
fn settling_time(field: &SlowField<'_>, course: &Course) -> Result<f64, Error> {
    let mut gaps = Vec::new();
    for (_, actor) in &course.path {
        gaps.push(field.gap(&field.policy(actor)?, &course.limit, &course.end.law));
    }
    let Some(last) = gaps.iter().rposition(|&gap| gap > SETTLED * gaps[0]) else { return Ok(0.0) };
    let Some(&(later, _)) = course.path.get(last + 1) else { return Ok(course.path[last].0) };
    let share = (gaps[last] - SETTLED * gaps[0]) / (gaps[last] - gaps[last + 1]);
    Ok(course.path[last].0 + share * (later - course.path[last].0))
}

/// The steps in which a block lives through some time, to a thousandth.
fn steps_for(time: f64, block: &Block) -> f64 {
    let is_enough = |steps: f64| block.factor * block.schedule.time_between(0.0, steps) >= time;
    if time == 0.0 || !is_enough(LONGEST) {
        return if time == 0.0 { 0.0 } else { f64::INFINITY };
    }
    let (mut low, mut high) = (1.0, LONGEST);
    while high > 1.001 * low {
        let middle = (low * high).sqrt();
        if is_enough(middle) { high = middle } else { low = middle }
    }
    high.round()
}

/// The cosine of the angle between the slow field and the gradient of the policy's value, unless one is 0.
fn cosine_with_gradient(field: &SlowField<'_>, station: &Station) -> Result<Option<f64>, Error> {
    let (mdp, policy) = (field.mdp(), &station.policy);
    let values = mdp.values(policy)?;
    let weights = if mdp.is_average() {
        field.learner().sampling_law(policy, None)?
    } else {
        discounted_visits(field, policy)?
    };
    // The policy gradient theorem: ∇J = Σ d(s) π(a|s) (q(s, a) − v(s)) x(s, a).
    let mut gradient = vec![0.0; station.actor.len()];
    for state in (0..mdp.states()).filter(|&state| weights[state] > 0.0) {
        let mean: f64 = policy
            .taken(state)
            .map(|(action, chance)| chance * mdp.backup(state, action, &values))
            .sum();
        for (action, chance) in policy.taken(state) {
            let size = weights[state] * chance * (mdp.backup(state, action, &values) - mean);
            field.features().add_row(state * mdp.actions() + action, size, &mut gradient);
        }
    }
    let cosine = vector::dot(&gradient, &station.velocity)
        / (vector::norm(&gradient) * vector::norm(&station.velocity));
    Ok(cosine.is_finite().then(|| cosine.clamp(-1.0, 1.0)))
}

/// The discounted number of visits to each state, from the start.
fn discounted_visits(field: &SlowField<'_>, policy: &Policy) -> Result<Vec<f64>, Error> {
    let (mdp, is_reached) = (field.mdp(), field.learner().task().chain().chain.reachable());
    let row = |state: usize| {
        let taken = policy.taken(state).filter(|_| is_reached[state]).collect::<Vec<_>>();
        taken.into_iter().flat_map(move |(action, chance)| {
            mdp.outcomes(state, action)
                .iter()
                .map(move |k| (k.next as usize, chance * k.probability * k.discount))
        })
    };
    Ok(Resolvent::new(&Sparse::from_rows(mdp.states(), (0..mdp.states()).map(row)).transpose())?
        .solve(mdp.start())?)
}

/// A gradient has a symmetric Jacobian J, so that a·Jb = b·Ja at a random point, for two random directions. The field
/// counts as one if its mean for a step has that, or else its mean for an episode.
fn is_gradient(field: &SlowField<'_>, start: &[f64], budget: Budget<'_>) -> Result<bool, Error> {
    const NUDGE: f64 = 1e-4;
    /// Far above the error of central differences.
    const ASYMMETRY: f64 = 1e-6;
    budget.afford(4.0 * field.station_work())?;
    let [point, a, b] = [100, 104, 108].map(|number| field.other_start(number));
    let beside = |direction: &[f64]| -> Result<[Station; 2], Error> {
        let at = |length: f64| field.at(&vector::plus_scaled(&point, length, direction), start);
        Ok([at(NUDGE)?, at(-NUDGE)?])
    };
    let (along_a, along_b) = (beside(&a)?, beside(&b)?);
    let is_symmetric = |steps: &dyn Fn(&Station) -> Result<f64, Error>| {
        let rise = |[ahead, behind]: &[Station; 2]| -> Result<Vec<f64>, Error> {
            let ahead = vector::scaled(steps(ahead)?, &ahead.velocity);
            Ok(vector::plus_scaled(&ahead, -steps(behind)?, &behind.velocity))
        };
        let (of_a, of_b) = (rise(&along_a)?, rise(&along_b)?);
        let size = vector::norm(&a) * vector::norm(&of_b) + vector::norm(&b) * vector::norm(&of_a);
        Ok::<_, Error>((vector::dot(&a, &of_b) - vector::dot(&b, &of_a)).abs() <= ASYMMETRY * size)
    };
    let learner = field.learner();
    let of_episode = |station: &Station| Ok(learner.episode_length(&station.policy)?);
    Ok(is_symmetric(&|_| Ok(1.0))? || (learner.acts_by_weights() && is_symmetric(&of_episode)?))
}

/// With a table for the critic: by what share of itself the field at the start differs from the actual one, and the
/// value of the policy that it leads to.
fn with_exact_critic(
    field: &SlowField<'_>,
    first: &Station,
    value: Option<f64>,
    budget: Budget<'_>,
) -> Result<(Option<f64>, Option<f64>), Error> {
    if field.learner().features().is_tabular() {
        return Ok((Some(0.0), value));
    }
    let learner = field.learner().with_table()?;
    let exact = SlowField::new(&learner, &field.class)?;
    let start = vec![0.0; learner.dimension()];
    let gains = vec![1.0; start.len() - first.actor.len()];
    let course = exact.follow(&first.actor, &start, &gains, budget)?;
    let velocity = exact.at(&first.actor, &start)?.velocity;
    let bias = vector::distance(&first.velocity, &velocity) / vector::norm(&velocity);
    Ok((
        Some(bias).filter(|bias| bias.is_finite()),
        course.ending.attracts().then_some(course.value),
    ))
}

//! What becomes of the greedy policy of a table that does not converge.

use std::ops::ControlFlow;

use meanpath_linalg::vector;
use meanpath_sa::{
    Decay, Ensemble, ExplorationSchedule, Learner, Probes, Score, Scorer, Settings, Simd,
};

use super::Pilot;
use crate::field::{Field, Table};
use crate::judgement::Judged;
use crate::process::{Process, SEED};
use crate::request::Budget;
use crate::theorems::Claim;
use crate::{Error, LongRun, Request, StarvingPair, Verdict};

/// So many sample runs are each looked at so often, in the second half of their steps.
const RUNS: usize = 32;
const LOOKS: u64 = 16;
/// They take enough steps for so many lifetimes of a typical entry, within bounds that the budget can lower.
const LIFETIMES: f64 = 200.0;
const STEPS: [f64; 2] = [20_000.0, 1e6];
/// The work of a step on a fast backend, and of each entry of a trace.
const STEP_WORK: f64 = 300.0;
const TRACE_WORK: f64 = 3.0;
/// A value is optimal if it misses by no more than this share of the largest action value.
const EQUAL: f64 = 1e-8;

/// How a table that improves its policy does once it fluctuates, by sample runs that start at its limit.
pub(super) fn long_run(
    judged: Judged<'_>,
    pilot: &Pilot<'_>,
    request: &Request<'_>,
) -> Result<Option<LongRun>, Error> {
    let (Field::Table(table), Some(learner), Some(limit)) =
        (judged.process().field, pilot.learner, judged.limit())
    else {
        return Ok(None);
    };
    // Runs at ε = 0 would say nothing of runs whose ε only tends to 0.
    let keeps_exploring = judged.process().noise.vanishing_exploration().is_none();
    if judged.judgement.verdict() != Verdict::Fluctuates
        || !table.improves_policy()
        || !keeps_exploring
    {
        return Ok(None);
    }
    let (learner, budget) = (learner.in_the_long_run()?, request.spare_budget());
    let (mdp, rows) = (learner.task().mdp(), Vec::from_iter(table.moving_rows()));
    let best = &learner.task().optimum()?.values;
    let (optimum, optimal_value) = (mdp.action_values(best)?, mdp.start_value(best));

    let work = RUNS as f64
        * (STEP_WORK + TRACE_WORK * (usize::from(learner.has_traces()) * limit.len()) as f64);
    budget.afford(STEPS[0] * work)?;
    let wanted = LIFETIMES * rows.len() as f64 / judged.process().steps.main_step();
    let steps = wanted.min(budget.work() / work).clamp(STEPS[0], STEPS[1]) as u64;
    let looks = (0..LOOKS).map(|look| steps - look * steps / (2 * LOOKS)).collect();
    let ensemble = Ensemble::new(RUNS, steps)?.with_seed(SEED).with_checkpoints(looks)?;
    let settings = Settings {
        other_initial: Default::default(),
        ..request.settings.clone().starting_at(limit)
    };
    let (simulator, scorer) = (learner.simulator(&[settings])?, Scorer::new(learner, Simd::best()));
    let error = |q: &[f64]| {
        (rows.iter().map(|&row| (q[row] - optimum[row]).powi(2)).sum::<f64>() / rows.len() as f64)
            .sqrt()
    };
    let probes = Probes { gauges: &[vec![&error]], scorer: scorer.as_ref() };
    let go_on =
        |_| if budget.go_on().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let records =
        ensemble.record(&*simulator, probes, &Vec::from_iter(0..RUNS), &go_on, &|_, _| {});
    let record = records.and_then(|mut records| records.pop()).ok_or(Error::Interrupted)?;

    let values = record.all(Score::GreedyValue);
    let is_optimal = |value: &&f64| **value >= optimal_value - EQUAL * vector::sup_norm(&optimum);
    Ok(Some(LongRun {
        optimal_share: values.iter().filter(is_optimal).count() as f64 / values.len() as f64,
        greedy_value: vector::median(values),
        optimal_value,
        error: vector::median(record.summarize().errors.remove(0).median),
    }))
}

/// The pairs that exploration gives up on, the least tried first.
pub(super) fn starving(
    judged: Judged<'_>,
    pilot: &Pilot<'_>,
    budget: Budget<'_>,
) -> Result<Vec<StarvingPair>, Error> {
    let Process { field, noise, steps, start, .. } = judged.process();
    let is_starving = matches!(judged.deciding().1.conclusion(), Some((_, Claim::Starves)));
    let (Field::Table(table), Some(most), Some(schedule), Some(learner), true) = (
        field,
        noise.affordable_depth(steps),
        noise.vanishing_exploration(),
        pilot.learner,
        is_starving,
    ) else {
        return Ok(Vec::new());
    };
    let tries = tries(table, learner, schedule, &start.weights, budget).ok();
    let actions = learner.task().mdp().actions();
    let describe = |(pair, depth): (usize, usize)| StarvingPair {
        state: pair / actions,
        action: pair % actions,
        depth,
        tries: tries
            .as_ref()
            .map(|tries| tries[pair])
            .filter(|_| !matches!(schedule.decay(), Decay::Power(_))),
    };
    let mut pairs: Vec<StarvingPair> =
        table.pairs_deeper_than(most, &start.weights)?.into_iter().map(describe).collect();
    pairs.sort_by(|a, b| {
        a.tries.unwrap_or(0.0).total_cmp(&b.tries.unwrap_or(0.0)).then(b.depth.cmp(&a.depth))
    });
    Ok(pairs)
}

/// How often each pair is tried until exploration has ended, if the table is at its fixed point all along.
fn tries(
    table: &Table<'_>,
    learner: &Learner,
    schedule: ExplorationSchedule,
    start: &[f64],
    budget: Budget<'_>,
) -> Result<Vec<f64>, Error> {
    const PIECES: u64 = 32;
    /// A geometric decay is followed down to this share of its start.
    const GONE: f64 = 1e-4;
    let length = match schedule.decay() {
        Decay::Linear { steps, .. } => steps,
        Decay::Geometric { factor, .. } => GONE.log(factor).ceil() as u64,
        Decay::Constant(_) | Decay::Power(_) => {
            return Err(Error::unsupported("exploration never ends"));
        }
    };
    let (mdp, pieces) = (learner.task().mdp(), PIECES.min(length));
    budget.afford(pieces as f64 * (mdp.states() as f64).powi(3))?;
    let (values, mut tries) = (table.fixed_values(start)?, vec![0.0; mdp.pairs()]);
    for piece in 0..pieces {
        let middle = (2 * piece + 1) * length / (2 * pieces);
        let policy = schedule.at(middle, middle).policy(mdp, &values)?;
        let law = learner.sampling_law(&policy, None)?;
        let shares: Vec<f64> = (0..mdp.pairs())
            .map(|pair| law[pair / mdp.actions()] * policy.probabilities()[pair])
            .collect();
        let mut steps = length as f64 / pieces as f64;
        if let Decay::Geometric { .. } = schedule.decay() {
            steps *= learner.episode_length(&policy)?;
        }
        vector::add_scaled(&mut tries, steps, &shares);
    }
    Ok(tries)
}

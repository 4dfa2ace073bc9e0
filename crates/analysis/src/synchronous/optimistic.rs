//! Optimistic policy iteration: action values move toward the returns of their own greedy policy.

use meanpath_linalg::vector;
use meanpath_markov::stream;
use meanpath_sa::rule::Successor;
use meanpath_sa::{Exploration, Recursion};
use serde::{Deserialize, Serialize};

use super::Rollout;
use crate::theorems::optimistic_iteration;
use crate::{Analysis, Basis, Depth, Error, Request, Rows};

const MOST_POLICIES: usize = 64;
const SAMPLES: u32 = 4000;

/// At step 1 the next table depends only on the greedy policy, so the policies form a Markov chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GreedyChain {
    /// The policies that were reached from the first one, each as an action for each state.
    pub policies: Vec<Vec<usize>>,
    /// The chances of going from one to another, estimated by sampling.
    pub transitions: Rows,
}

pub(super) fn examine(rollout: &Rollout<'_>, request: &Request<'_>) -> Result<Analysis, Error> {
    let (learner, schedule) = (rollout.learner, &request.settings.step);
    let is_greedy = learner.exploration() == Some(Exploration::EpsilonGreedy(0.0))
        && rollout.successor == Successor::Sampled;
    if !is_greedy || !rollout.is_plain() || rollout.lambda() < 1.0 {
        return Err(Error::Unsupported(
            "rollouts of action values are covered only as full returns of the greedy policy"
                .into(),
        ));
    }
    let optimal = learner.task().mdp().action_values(&learner.task().optimum()?.values)?;
    let mut limit = request.settings.start(0, optimal.len());
    learner.live_rows().for_each(|row| limit[row] = optimal[row]);
    let mut analysis = Analysis {
        limit: Some(limit).filter(|limit| vector::is_finite(limit)),
        ..Analysis::default()
    };
    analysis
        .add_theorem("optimistic-iteration", optimistic_iteration(rollout.discount(), schedule));
    if !schedule.is_constant() {
        analysis.conclude_from_theorems(schedule);
        return Ok(analysis);
    }
    analysis.leave_undecided("at a constant step this is no contraction, since the target jumps with the greedy policy; decreasing steps reach the optimum");
    if schedule.scale() == 1.0 && request.depth > Depth::Limit {
        analysis.policy_chain =
            analysis.optional("the chain of greedy policies", policy_chain(rollout, request));
        analysis.basis = analysis.policy_chain.as_ref().map(|_| Basis::Evidence);
    }
    Ok(analysis)
}

fn policy_chain(rollout: &Rollout<'_>, request: &Request<'_>) -> Result<GreedyChain, Error> {
    let (learner, mdp) = (rollout.learner, rollout.learner.task().mdp());
    request.afford(
        f64::from(SAMPLES) * 1e3 * mdp.pairs() as f64 * 30.0 / (1.0 - rollout.discount()).max(1e-3),
    )?;
    let greedy = |table: &[f64]| -> Vec<usize> {
        let best = |state| {
            learner
                .pairs_of(state)
                .reduce(|best, pair| if table[pair] > table[best] { pair } else { best })
        };
        (0..mdp.states()).map(|state| best(state).map_or(0, |pair| pair % mdp.actions())).collect()
    };
    let (mut policies, mut transitions) =
        (vec![greedy(&request.settings.start(0, mdp.pairs()))], Rows::new());
    let mut stream = stream(request.seed, 0);
    while let Some(policy) = policies.get(transitions.len()) {
        let table: Vec<f64> = (0..mdp.pairs())
            .map(|pair| f64::from(policy[pair / mdp.actions()] == pair % mdp.actions()))
            .collect();
        let (mut y, mut row) = (learner.start(&mut stream), vec![0.0; MOST_POLICIES]);
        for _ in 0..SAMPLES {
            learner.advance(&mut y, &table, &mut stream);
            let next = greedy(&vector::plus_scaled(&table, 1.0, &learner.increment_at(&table, &y)));
            let index = policies.iter().position(|known| *known == next).unwrap_or(policies.len());
            policies.extend((index == policies.len()).then_some(next));
            *row.get_mut(index).ok_or(Error::Unsupported(format!(
                "it has more than {MOST_POLICIES} policies"
            )))? += 1.0 / f64::from(SAMPLES);
        }
        transitions.push(row);
    }
    transitions.iter_mut().for_each(|row| row.truncate(policies.len()));
    Ok(GreedyChain { policies, transitions })
}

//! Optimistic policy iteration at step 1. The next table depends only on the greedy policy, so the
//! policies form a Markov chain.

use meanpath_linalg::vector;
use meanpath_markov::stream;
use meanpath_sa::{Learner, Recursion};

use crate::field::Rollout;
use crate::process::Steps;
use crate::{Error, GreedyChain, Request, Rows};

const MOST_POLICIES: usize = 64;
const SAMPLES: u32 = 4000;

pub(super) fn policy_chain(
    rollout: &Rollout<'_>,
    steps: &Steps,
    request: &Request<'_>,
) -> Result<Option<GreedyChain>, Error> {
    if !rollout.is_optimistic_iteration() || !steps.are_constant() || steps.main_step() != 1.0 {
        return Ok(None);
    }
    let (learner, mdp, budget) =
        (rollout.learner, rollout.learner.task().mdp(), request.detail_budget());
    let each_policy = f64::from(SAMPLES) * 300.0 * mdp.pairs() as f64 * learner.rollout_length();
    let mut policies = vec![greedy(learner, &request.settings.start(mdp.pairs()))];
    let mut transitions = Rows::new();
    let mut stream = stream(request.seed, 0);
    while let Some(policy) = policies.get(transitions.len()) {
        budget.afford(each_policy * policies.len() as f64)?;
        let prefers = |pair: usize| f64::from(policy[pair / mdp.actions()] == pair % mdp.actions());
        let table: Vec<f64> = (0..mdp.pairs()).map(prefers).collect();
        let mut y = learner.start(&mut stream);
        let mut row = vec![0.0; MOST_POLICIES];
        for _ in 0..SAMPLES {
            learner.advance(&mut y, &table, &mut stream);
            let next = greedy(
                learner,
                &vector::plus_scaled(&table, 1.0, &learner.increment_at(&table, &y)),
            );
            let index = policies.iter().position(|known| *known == next).unwrap_or(policies.len());
            if index == MOST_POLICIES {
                return Err(Error::unsupported(format!(
                    "it has more than {MOST_POLICIES} policies"
                )));
            } else if index == policies.len() {
                policies.push(next);
            }
            row[index] += 1.0 / f64::from(SAMPLES);
        }
        transitions.push(row);
    }
    for row in &mut transitions {
        row.truncate(policies.len());
    }
    Ok(Some(GreedyChain { policies, transitions }))
}

/// The first best action of each state.
fn greedy(learner: &Learner, table: &[f64]) -> Vec<usize> {
    let mdp = learner.task().mdp();
    let best = |state| {
        learner
            .pairs_of(state)
            .reduce(|best, pair| if table[pair] > table[best] { pair } else { best })
    };
    (0..mdp.states()).map(|state| best(state).map_or(0, |pair| pair % mdp.actions())).collect()
}

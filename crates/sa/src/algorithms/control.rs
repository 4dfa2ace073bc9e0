use crate::rule::*;

/// Q-learning (Watkins 1989).
pub fn q_learning() -> Rule {
    Rule::new(temporal_difference(GREEDY_PHI, THETA) * PHI)
}

/// SARSA (Rummery and Niranjan 1994).
pub fn sarsa() -> Rule {
    Rule::new(temporal_difference(SAMPLED_PHI, THETA) * PHI)
}

/// Expected SARSA, which averages over the exploration policy or else over the target policy.
pub fn expected_sarsa() -> Rule {
    Rule::new(temporal_difference(EXPECTED_PHI, THETA) * PHI)
}

/// Double Q-learning (van Hasselt 2010): a coin picks the table that learns, and the other one
/// values its greedy action. The behavior follows their sum.
pub fn double_q() -> Rule {
    let error = |greedy, own, other| REWARD + GAMMA * dot(greedy, other) - dot(PHI, own);
    Rule::new(COIN * error(GREEDY_PHI, THETA, NU) * PHI)
        .twin((1.0 - COIN) * error(SECONDARY_GREEDY_PHI, NU, THETA) * PHI)
}

/// Optimistic policy iteration (Tsitsiklis 2002): action values move toward Monte Carlo returns.
/// It is meant for synchronous sampling under the greedy policy.
pub fn optimistic_policy_iteration() -> Rule {
    Rule::new(temporal_difference(SAMPLED_PHI, THETA) * E).trace(E, GAMMA, PHI)
}

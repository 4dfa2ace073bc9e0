use crate::rule::*;

/// The one-step rule whose δ bootstraps from this successor.
fn toward(next: Vector) -> Rule {
    Rule::new(DELTA * PHI).define(DELTA, temporal_difference(next))
}

/// The same with an accumulating trace, which decays by λ times `decay`.
fn with_trace(next: Vector, lambda: impl Into<Setting>, decay: Scalar) -> Rule {
    Rule::new(DELTA * E)
        .trace(E, Scalar::setting("lambda", lambda) * decay, PHI)
        .define(DELTA, temporal_difference(next))
}

/// Q-learning (Watkins 1989).
pub fn q_learning() -> Rule {
    toward(greedy_phi(THETA))
}

/// SARSA (Rummery and Niranjan 1994).
pub fn sarsa() -> Rule {
    toward(SAMPLED_PHI)
}

/// Expected SARSA, which averages over the exploration policy or else over the target policy.
pub fn expected_sarsa() -> Rule {
    toward(EXPECTED_PHI)
}

/// Watkins's Q(λ), whose trace is cut by an action that is not greedy.
pub fn q_lambda(lambda: impl Into<Setting>) -> Rule {
    with_trace(greedy_phi(THETA), lambda, GAMMA * IS_GREEDY)
}

/// SARSA(λ).
pub fn sarsa_lambda(lambda: impl Into<Setting>) -> Rule {
    with_trace(SAMPLED_PHI, lambda, GAMMA)
}

/// Expected SARSA(λ), whose trace has no importance ratio.
pub fn expected_sarsa_lambda(lambda: impl Into<Setting>) -> Rule {
    with_trace(EXPECTED_PHI, lambda, GAMMA)
}

/// Double Q-learning (van Hasselt 2010): a coin picks the table that learns, and the other one
/// values its greedy action. The behavior follows their sum.
pub fn double_q() -> Rule {
    let error =
        |own: Vector, other| REWARD + GAMMA * dot(greedy_phi(own.clone()), other) - dot(PHI, own);
    Rule::new(COIN * DELTA * PHI)
        .define(DELTA, COIN * error(THETA, NU) + (1.0 - COIN) * error(NU, THETA))
        .twin((1.0 - COIN) * DELTA * PHI)
}

/// Optimistic policy iteration (Tsitsiklis 2002): action values move toward Monte Carlo returns.
/// It is meant for synchronous sampling under the greedy policy.
pub fn optimistic_policy_iteration() -> Rule {
    Rule::new(DELTA * E).trace(E, GAMMA, PHI).define(DELTA, temporal_difference(SAMPLED_PHI))
}

/// Retrace(λ) (Munos and others 2016). Its trace is cut by the ratio of the action at hand.
pub fn retrace(lambda: impl Into<Setting>) -> Rule {
    let lambda = Scalar::setting("lambda", lambda);
    Rule::new(DELTA * E)
        .define(E, lambda * previous(GAMMA) * RHO.min(1.0) * E + PHI)
        .define(DELTA, temporal_difference(EXPECTED_PHI))
}

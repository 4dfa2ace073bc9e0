//! What is known of the policies that agents learn.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{PlanePoint, Rows};

/// What the slow field of an actor says. A value is the one at the start, or the average reward.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Actor {
    /// The value of the policy that the start leads to.
    pub value: Option<f64>,
    /// That of a policy on the way, at which the states that would lead further are all but never visited.
    pub plateau: Option<f64>,
    /// That of the best of all policies, which the actor's features may not allow.
    pub optimal_value: Option<f64>,
    /// The policies at which solutions from the start and from elsewhere end.
    pub attractors: Vec<PolicyAttractor>,
    /// At the start, how far the slow field is from that of a table as the critic, as a share of the latter.
    pub critic_bias: Option<f64>,
    /// The value that the start leads to with such a critic.
    pub value_with_exact_critic: Option<f64>,
    /// At the start, the cosine of the angle between the slow field and the gradient of the policy's value.
    pub gradient_cosine: Option<f64>,
    /// Whether the mean increment of a step, or of an episode, is the gradient of anything.
    pub is_gradient: Option<bool>,
    /// The phase portrait.
    pub portrait: Option<PolicyPortrait>,
}

/// A policy at which an actor can end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PolicyAttractor {
    /// The probability of each action in each state.
    pub policy: Rows,
    /// Its value.
    pub value: f64,
    /// Whether it drops some actions, so that the actor's weights grow without bound.
    pub is_at_infinity: bool,
}

/// The slow field over the probabilities of two actions. If the actor has more freedom than that, the arrows are those
/// of a plane through the start. If it has less, the second coordinate is the policy's value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PolicyPortrait {
    /// The actions, each with its state.
    pub axes: Vec<String>,
    /// Points of a grid, each with the velocity there.
    pub arrows: Vec<[PlanePoint; 2]>,
    /// With one action, the value against its probability.
    pub values: Vec<PlanePoint>,
    /// Solutions, that from the start first.
    pub solutions: Vec<Vec<PlanePoint>>,
    /// Where they end.
    pub attractors: Vec<PlanePoint>,
    /// The first runs of the ensemble.
    pub runs: Vec<Vec<PlanePoint>>,
}

/// How a table does once it fluctuates, from sample runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LongRun {
    /// The median of the root mean square distance of its entries from q*.
    pub error: f64,
    /// The share of the time in which its greedy policy is optimal from the start.
    pub optimal_share: f64,
    /// The median value of that policy.
    pub greedy_value: f64,
    /// The optimal one.
    pub optimal_value: f64,
}

/// A pair that exploration gives up on, even once the greedy policy is optimal.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StarvingPair {
    /// The state.
    pub state: usize,
    /// The action.
    pub action: usize,
    /// The exploratory moves that it takes to try it.
    pub depth: usize,
    /// About how often it is tried in all, if exploration comes to an end.
    pub tries: Option<f64>,
}

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{AttractorKind, Rows};

/// The greedy policies at an attractor, and how good they are.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Greedy {
    /// Each policy, as an action for each state. A run on a wall keeps switching between them.
    pub policies: Vec<Vec<usize>>,
    /// The true value of each at the start.
    pub policy_values: Vec<f64>,
    /// The optimal value at the start.
    pub optimal_value: Option<f64>,
    /// That in words: `optimal`, `suboptimal` or `the worst possible`.
    pub quality: String,
}

/// The zero of one cone's piece of the mean field. It is an equilibrium only inside that cone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Landmark {
    /// The cone's policy.
    pub policy: Vec<usize>,
    /// The zero.
    pub point: Vec<f64>,
    /// Whether it lies inside the cone.
    pub is_inside: bool,
}

/// An equilibrium, whether or not it attracts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RestPoint {
    /// Whether it is inside a cone or on a wall.
    pub kind: AttractorKind,
    /// Where it is.
    pub point: Vec<f64>,
    /// Whether it attracts.
    pub is_stable: bool,
}

/// What the temperature of a softmax policy does.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Softmax {
    /// The Lipschitz constant C of the policy, from the Euclidean norm to the ℓ₁ norm.
    pub lipschitz: f64,
    /// A C₀ such that SARSA converges if C < C₀.
    pub sufficient_lipschitz: Option<f64>,
    /// The equilibrium of high temperatures, followed as the temperature falls.
    pub branch: Vec<BranchPoint>,
    /// The temperature at which it stops being the only equilibrium, or being stable.
    pub critical_temperature: Option<f64>,
}

/// The followed equilibrium at one temperature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BranchPoint {
    /// The temperature.
    pub temperature: f64,
    /// The equilibrium.
    pub point: Vec<f64>,
    /// The abscissa of its Jacobian.
    pub abscissa: f64,
    /// How many equilibria were found in all.
    pub equilibria: usize,
}

/// At step 1 the next table depends only on the greedy policy, so the policies form a Markov chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GreedyChain {
    /// The policies that were reached from the first one, each as an action for each state.
    pub policies: Vec<Vec<usize>>,
    /// The chances of going from one to another, estimated by sampling.
    pub transitions: Rows,
}

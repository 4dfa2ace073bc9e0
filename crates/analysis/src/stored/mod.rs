//! The results as they are stored. These types are the JSON, so their field names are fixed.

mod agents;
mod control;
mod figures;
mod log;
mod runs;

pub use agents::*;
pub use control::*;
pub use figures::*;
use indexmap::IndexMap;
pub use log::*;
use meanpath_linalg::{Matrix, dense};
pub use runs::*;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Basis, Rows, Status};

/// A matrix over more weights than this is left out of the results.
const LARGEST_MATRIX: usize = 64;

/// The rows of a matrix over this many weights, unless they are too many to be of use.
pub fn rows_if_small(weights: usize, matrix: impl FnOnce() -> Option<Matrix>) -> Option<Rows> {
    (weights <= LARGEST_MATRIX).then(matrix)?.map(|matrix| dense::to_rows(&matrix))
}

/// All that is known about one case without running it. Vectors cover the main weights only,
/// except under [`ode`](Self::ode).
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Analysis {
    /// What happens.
    pub verdict: Verdict,
    /// How that is known. An undecided case has none, unless it was sampled.
    pub basis: Option<Basis>,
    /// Whether it was checked again in exact fractions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub certified: bool,
    /// Whether that check refuted a verdict, which is a fault in meanpath.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_withdrawn: bool,
    /// For a log, the share of its resamples that have the verdict of the log as it is.
    pub confidence: Option<f64>,
    /// The verdict and its reason, in one sentence.
    pub sentence: String,
    /// The theorems that were tried.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub theorems: IndexMap<String, Theorem>,
    /// The stable equilibrium of the mean ODE that is reached from the first weights. For the average
    /// at a constant step, the mean of the stationary law.
    pub limit: Option<Vec<f64>>,
    /// For a log, a 95% interval for each weight of that.
    pub limit_interval: Option<Vec<[f64; 2]>>,
    /// What the log holds, and what it lacks.
    pub log: Option<LogFacts>,
    /// What each of the rule's other blocks does, by its name.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub blocks: IndexMap<String, BlockLimit>,
    /// For an actor, the probability of each action in each state where the slow field ends, from this start.
    pub policy: Option<Rows>,
    /// What else that field says.
    pub actor: Option<Actor>,
    /// How a table that improves its policy does at a constant step.
    pub long_run: Option<LongRun>,
    /// The pairs of a table that exploration gives up on, the least tried first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub starving: Vec<StarvingPair>,
    /// The forecast steps until the median distance to the limit stays below a tenth of the first, or
    /// below twice its stationary level; ∞ past 10¹⁰⁰, or if the runs overflow first.
    pub steps_to_settle: Option<f64>,
    /// An error, and the forecast steps until the median distance to the limit stays below it.
    pub steps_to_error: Option<(f64, f64)>,
    /// Where only the recurrent rows of the features converge: each one's number and limiting value.
    pub recurrent_values: Option<Vec<(usize, f64)>>,
    /// The mean ODE.
    pub ode: Option<Ode>,
    /// The size of the traces.
    pub trace: Option<TraceTails>,
    /// How fast it converges.
    pub rate: Option<Rate>,
    /// What a constant step does.
    pub constant_step: Option<ConstantStep>,
    /// The moments after the requested number of steps.
    pub exact: Option<Moments>,
    /// Where runs can settle, if there is more to say than one limit.
    pub attractors: Option<Vec<Attractor>>,
    /// Under exploration, all the equilibria that were found.
    pub equilibria: Option<Vec<RestPoint>>,
    /// Under ε-greedy exploration, the landmark of each cone, unless they are very many.
    pub landmarks: Option<Vec<Landmark>>,
    /// The least eigenvalue of Σ − γ²Σ*(w) over all w.
    pub melo_margin: Option<f64>,
    /// The largest discount at which that margin is not negative.
    pub melo_discount: Option<f64>,
    /// What the temperature of a softmax policy does.
    pub softmax: Option<Softmax>,
    /// The chain of greedy policies of optimistic policy iteration at step 1.
    pub policy_chain: Option<GreedyChain>,
    /// The converse Lyapunov function of a typed recursion.
    pub lyapunov: Option<Lyapunov>,
    /// Where the mean ODE stops, if the steps have a finite sum.
    pub stalls_at: Option<Vec<f64>>,
    /// The phase portrait.
    pub portrait: Option<Portrait>,
    /// What to change, and what to expect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<String>,
    /// Limits of the above, and what was skipped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// What to draw over the simulated curves, and to hold the runs against.
    #[serde(skip)]
    pub forecast: Forecast,
}

/// The answer to "will it converge?".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The weights tend to the limit with probability 1.
    Converges,
    /// At a constant step, they settle into a stationary distribution.
    Fluctuates,
    /// The mean ODE is stable, but at this constant step the weights or their variance blow up.
    StepTooLarge,
    /// The mean ODE has a growing solution that the runs can follow, or the first steps blow up.
    Diverges,
    /// Where a run ends up depends on its start or its luck.
    SeveralLimits,
    /// Nothing applies.
    #[default]
    Undecided,
}

crate::display_as_in_json!(Verdict);
crate::display_as_in_json!(AttractorKind);

/// A theorem, held against one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Theorem {
    /// Whether it applies.
    pub status: Status,
    /// How that is known.
    pub basis: Basis,
    /// Whose it is.
    pub source: String,
    /// What it asks.
    pub assumptions: Vec<Assumption>,
}

/// One assumption, checked.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assumption {
    /// What it asks.
    pub name: String,
    /// Whether it is met.
    pub status: Status,
    /// How that is known.
    pub basis: Basis,
    /// The number that settles it.
    pub value: Option<f64>,
    /// What that number is, or why there is none.
    pub detail: String,
    /// A point at which it fails.
    pub witness: Option<Vec<f64>>,
}

/// A block beside the main weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlockLimit {
    /// Where it is when the main weights are at their limit.
    pub limit: Vec<f64>,
}

/// The mean ODE, or its linearization at the limit. The main weights come last.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ode {
    /// A, if h(x) = Ax + b.
    pub matrix: Option<Rows>,
    /// b.
    pub offset: Option<Vec<f64>>,
    /// The largest real part of an eigenvalue, leaving out directions that never move.
    pub abscissa: Option<f64>,
    /// For a log, a 95% interval for it.
    pub abscissa_interval: Option<[f64; 2]>,
    /// Those eigenvalues, as (real, imaginary) pairs.
    pub eigenvalues: Option<Vec<(f64, f64)>>,
    /// For a Hurwitz A, whether it is negative definite too.
    pub negative_definite: Option<bool>,
    /// A direction in which a solution grows.
    pub growing_direction: Option<Vec<f64>>,
}

/// The size of a rule's traces.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TraceTails {
    /// Whether they are bounded.
    pub bounded: bool,
    /// The order from which their moments are infinite.
    pub tail_index: f64,
}

/// The speed of convergence under decreasing steps.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rate {
    /// The error falls like n to minus this.
    pub exponent: f64,
    /// With power 1, the scale above which the exponent is 1/2.
    pub critical_scale: Option<f64>,
    /// With power 1, the scale with the least asymptotic squared error.
    pub best_scale: Option<f64>,
    /// lim Cov(xₙ)/αₙ.
    pub covariance: Option<Covariance>,
    /// lim n Cov(average of x).
    pub averaged_covariance: Option<Covariance>,
    /// The same as [`Analysis::steps_to_error`].
    pub steps_to_error: Option<(f64, f64)>,
}

/// An asymptotic covariance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Covariance {
    /// The matrix.
    Finite(Rows),
    /// There is none; the number is ∞.
    Infinite(f64),
}

/// What a constant step does.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ConstantStep {
    /// Every main step below this keeps the second moment finite, the other settings being as they are.
    pub largest_stable: Option<f64>,
    /// The mean of the stationary law.
    pub mean: Option<Vec<f64>>,
    /// That mean less the limit.
    pub bias: Option<Vec<f64>>,
    /// Richardson and Romberg's 2x̄(α) − x̄(2α), which cancels the bias to first order.
    pub extrapolated_mean: Option<Vec<f64>>,
    /// The covariance of the stationary law.
    pub covariance: Option<Rows>,
    /// The factor by which a synchronous update shrinks the Wasserstein distance of two laws.
    pub contraction: Option<f64>,
    /// A distance from the stationary law, and the steps after which a run's law is within it.
    pub steps_to_distance: Option<(f64, f64)>,
    /// Whether the stationary mean is known only to be at least the limit, in every entry.
    pub overestimates: Option<bool>,
    /// The estimated top Lyapunov exponent, per step, and its standard error.
    pub lyapunov_exponent: Option<(f64, f64)>,
    /// The same for the root mean square, whose sign decides whether the variance is finite.
    pub mean_square_exponent: Option<(f64, f64)>,
    /// If the chain is periodic, its period. The law goes round with it, and the moments are over all phases.
    pub period: Option<usize>,
}

/// The mean and the covariance of the weights.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Moments {
    /// The mean.
    pub mean: Vec<f64>,
    /// The covariance.
    pub covariance: Option<Rows>,
}

/// A place where runs settle.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attractor {
    /// What holds the runs there.
    pub kind: AttractorKind,
    /// Where it is; for a cycle, one of its points.
    pub point: Vec<f64>,
    /// If the rest points form a continuum, two that are far apart.
    pub extent: Option<[Vec<f64>; 2]>,
    /// In control, the greedy policies there.
    #[serde(flatten)]
    pub greedy: Option<Greedy>,
    /// The chance of ending there, where it is known exactly.
    pub probability: Option<f64>,
    /// The share of simulated runs that ended near it.
    pub share: Option<f64>,
}

/// The kinds of [`Attractor`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AttractorKind {
    /// An equilibrium at which the field is smooth.
    #[default]
    Interior,
    /// A rest point where the field jumps: on a wall, at which the greedy policy keeps switching, or
    /// on the sphere onto which the weights are projected.
    Sliding,
    /// A closed orbit.
    Cycle,
    /// A policy that drops some actions, which an actor's weights reach only at infinity.
    Boundary,
}

/// The converse Lyapunov function V. Its constants are the tightest at sample points.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lyapunov {
    /// κ.
    pub kappa: f64,
    /// T.
    pub horizon: f64,
    /// c₁|u|² ≤ V.
    pub c1: f64,
    /// V ≤ c₂|u|².
    pub c2: f64,
    /// V̇ ≤ −c₃|u|².
    pub c3: f64,
    /// |∇²V| ≤ 2M.
    pub m: f64,
    /// Some steps of run 0, each with V and the supermartingale.
    pub along_run: Vec<(u64, f64, f64)>,
}

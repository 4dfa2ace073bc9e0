use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// The values of the two weights that are drawn.
pub type PlanePoint = [f64; 2];

/// What is drawn. With more than two weights, the field and the regions are those of the plane
/// through the first attractor, and points and runs are projected onto it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Portrait {
    /// Which two weights.
    pub axes: [usize; 2],
    /// The lower left and the upper right corner.
    pub window: [PlanePoint; 2],
    /// Points of a grid, each with the velocity there.
    pub arrows: Vec<[PlanePoint; 2]>,
    /// The first runs of the ensemble.
    pub runs: Vec<Vec<PlanePoint>>,
    /// The greedy cones.
    pub regions: Vec<Region>,
    /// The stretches of wall along which the motion slides.
    pub sliding: Vec<[PlanePoint; 2]>,
    /// Level sets of a Lyapunov function.
    pub levels: Vec<Vec<PlanePoint>>,
    /// The steps at which the greedy policy of run 0 changes, each with the new policy.
    pub switches: Vec<(u64, String)>,
}

/// The part of one greedy cone that is in view.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Region {
    /// Its policy, as the action of each state that has a choice.
    pub policy: String,
    /// Its corners.
    pub outline: Vec<PlanePoint>,
    /// The zero of its piece.
    pub landmark: Option<PlanePoint>,
}

/// What the proof looks at, for one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostics {
    /// T.
    pub horizon: f64,
    /// The complete segments.
    pub segments: Vec<Segment>,
    /// The asymptotic rates of change at the start of each segment, with τ = T/2.
    pub rates_of_change: Vec<RateOfChange>,
    /// Pairs (c, sup |h_c − h_∞|), the supremum being over the axes' unit vectors.
    pub gaps_to_infinity: Vec<(f64, f64)>,
}

/// The segment from T\[n\] to T\[n+1\].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Segment {
    /// The step m(T\[n\]) at which it begins.
    pub first_step: u64,
    /// r\[n\] = max(1, |x̄(T\[n\])|).
    pub radius: f64,
    /// The largest error |f\[n\]| = |x̂ − z| at its steps.
    pub error: f64,
    /// Some of its times, each with |x̂| and |z|.
    pub norms: Vec<(f64, f64, f64)>,
}

/// The largest |Σ α(i)(g(Y\[i+1\]) − E g)| over the steps within τ of a step, in the sup norm.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RateOfChange {
    /// The step.
    pub step: u64,
    /// For g = H(x, ·), at the first unit vector of the main weights.
    pub increment: f64,
    /// For g = L, the largest slope of H along an axis. Its mean is that of the run.
    pub lipschitz: f64,
    /// For g = L_b, the same for b = H − H_∞.
    pub remainder_lipschitz: f64,
}

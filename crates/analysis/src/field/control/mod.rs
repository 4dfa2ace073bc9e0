//! Control with features: the next value, and perhaps the behavior, follow the weights.

mod common_lyapunov;
mod cone_tests;
mod epsilon_greedy;
mod geometry;
mod piecewise;
mod sarsa_bound;
mod sliding;
mod softmax;

pub(crate) use cone_tests::MeloMargin;
pub(crate) use epsilon_greedy::EpsilonGreedy;
pub(crate) use geometry::Geometry;
pub(crate) use piecewise::Piecewise;
pub(crate) use softmax::SoftmaxField;

/// A point is on a wall if it is this near, relative to its size. Zeros of pieces are far more accurate.
const ON_WALL: f64 = 1e-9;

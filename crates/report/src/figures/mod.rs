//! The figures of a report, each a function from results to a [`Plot`](crate::plot::Plot).

mod curves;
mod distributions;
mod map;
mod portrait;
mod proof;
mod scores;
mod sweep;

pub use curves::{comparison, eigenvalues, learning_curve};
pub use distributions::{coupling, heat_map, stationary_law, supermartingale};
pub use map::stability_map;
pub use portrait::{greedy_policy, phase_portrait, policy_portrait, temperature_branch};
pub use proof::{approach_to_infinity, proof_errors, scaled_iterates};
pub use scores::{score_comparison, score_curve};
pub use sweep::{score_sensitivity, sensitivity};

/// What an error is called on an axis.
fn error_label(name: &str) -> &str {
    match name {
        "distance" => "distance to the limit",
        "value" => "root mean squared value error",
        "bellman" => "root projected Bellman error",
        other => other,
    }
}

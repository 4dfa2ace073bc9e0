//! Models from the literature. States and actions count from 0 here, whatever the source does.

mod agents;
mod control;
mod generated;
mod prediction;

pub use agents::{cliff, maximization_bias, short_corridor, windy_gridworld};
pub use control::{
    access_control, baird_q, gordon, gridworld, six_state, three_limits, worst_policy,
};
pub use generated::{garnet, grid};
pub use prediction::{
    baird, boyan, collision, five_state, four_loops, kolter, random_walk, theta_two_theta,
};

use crate::Draft;

/// A model with the features and the policies that its source gives it.
#[derive(Clone, Debug, PartialEq)]
pub struct Published {
    /// The model.
    pub draft: Draft,
    /// A row for each state; none for a table.
    pub state_features: Option<Vec<Vec<f64>>>,
    /// A row for each state-action pair, for control.
    pub pair_features: Option<Vec<Vec<f64>>>,
    /// A row for each state-action pair, for an actor; none for a table.
    pub actor_features: Option<Vec<Vec<f64>>>,
    /// A row for each state; none for the uniform policy.
    pub behavior: Option<Vec<Vec<f64>>>,
    /// A row for each state; none for the behavior policy.
    pub target: Option<Vec<Vec<f64>>>,
}

impl From<Draft> for Published {
    fn from(draft: Draft) -> Self {
        Self {
            draft,
            state_features: None,
            pair_features: None,
            actor_features: None,
            behavior: None,
            target: None,
        }
    }
}

fn rows<const N: usize>(rows: impl IntoIterator<Item = [f64; N]>) -> Option<Vec<Vec<f64>>> {
    Some(rows.into_iter().map(Vec::from).collect())
}

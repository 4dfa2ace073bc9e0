//! The algorithms of the literature, each as its [`Rule`](crate::rule::Rule).
//!
//! The trace e here leaves out the current importance ratio; Sutton and Barto's is ρe.

mod abtd;
mod actors;
mod average;
mod control;
mod etd;
mod gtd;
mod htd;
mod td;
mod tdc;
mod tree_backup;
mod vtrace;

pub use abtd::abtd;
pub use actors::{ace, actor_critic, off_pac, reinforce};
pub use average::{average_td, differential_q, differential_td, rvi_q};
pub use control::{
    double_q, expected_sarsa, expected_sarsa_lambda, optimistic_policy_iteration, q_lambda,
    q_learning, retrace, sarsa, sarsa_lambda,
};
pub use etd::etd;
pub use gtd::{gtd, gtd2, residual_gradient};
pub use htd::htd;
pub use td::{monte_carlo, n_step_td, td, true_online_td};
pub use tdc::{tdc, tdrc};
pub use tree_backup::tree_backup;
pub use vtrace::{vtrace, vtrace_capped};

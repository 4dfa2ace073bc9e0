#![doc = include_str!("../README.md")]

mod chain;
mod error;
mod features;
mod graph;
mod log;
mod mdp;
mod policy;
mod projection;
pub mod published;
mod random;
mod rounding;
mod traces;

pub use chain::{Chain, Classes, ClosedClass, ELIMINATION_LIMIT, Kernel, Sampler, Transition};
pub use error::Error;
pub use features::Features;
pub use log::{Counted, Joining, Log, Observation, Padding, Sequel, States};
pub use mdp::{
    AverageOptimum, AverageValues, Discount, Draft, MAX_OUTCOMES, MAX_STATES, MAX_TIME_LIMIT, Mdp,
    Names, Optimum, Outcome, RewardProcess, Row, Start, Terminal,
};
pub use policy::{Policy, PolicyChain};
pub use projection::{Projection, weighted_norm};
pub use random::{Stream, stream, streams};
pub use traces::{Input, NoiseEntry, Tails, Trace, TraceChain, TraceWalk, Walker};

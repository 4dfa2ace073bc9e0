#![doc = include_str!("../README.md")]

pub mod algorithms;
mod block_sgd;
mod controlled;
mod engine;
mod error;
mod formulas;
mod layout;
mod learner;
mod recursion;
mod replay;
pub mod rule;
mod run;
mod schedule;
mod settings;
mod task;

pub use block_sgd::{BlockSgd, Coordinates, Selection};
pub use controlled::ControlledChain;
pub use engine::{
    Backend, Curves, Ensemble, Gauge, LONGEST_EPISODE, LeastSquares, Plain, Probes, Record, Runs,
    Score, ScoreCurves, Scorer, Simd, Simulator, Summary, spaced_checkpoints,
};
pub use error::Error;
pub use formulas::{Formulas, Input, Sample};
pub use layout::{Layout, Pace, Place, Role, Widths};
pub use learner::{
    Acting, ActorMean, AffineRule, Context, Decay, Experience, Exploration, ExplorationSchedule,
    Frozen, Learner, LoggedRows, MeanIncrement, NotAffine, Sampling, Tally, Term,
};
pub use recursion::{Driven, Gaussian, Increment, NoiseProcess, Recursion};
pub use replay::{Logged, Replay};
pub use run::Run;
pub use schedule::Schedule;
pub use settings::{Clock, SecondaryStep, Settings, Time};
pub use task::Task;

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
pub mod rule;
mod run;
mod schedule;
mod settings;
mod task;

pub use block_sgd::{BlockSgd, Coordinates, Selection};
pub use controlled::ControlledChain;
pub use engine::{
    Backend, Curves, Ensemble, Gauge, LeastSquares, Plain, Record, Runs, Simd, Simulator, Summary,
    spaced_checkpoints,
};
pub use error::Error;
pub use formulas::{Formulas, Input, Sample};
pub use layout::{Layout, Pace, Place, Role};
pub use learner::{
    AffineRule, Context, Experience, Exploration, Learner, MeanIncrement, NotAffine, Sampling, Term,
};
pub use recursion::{Driven, Gaussian, Increment, NoiseProcess, Recursion};
pub use run::Run;
pub use schedule::Schedule;
pub use settings::{Clock, SecondaryStep, Settings, Time};
pub use task::Task;

#![doc = include_str!("../README.md")]

pub mod algorithms;
mod block_sgd;
mod engine;
mod error;
mod formulas;
mod learner;
mod recursion;
pub mod rule;
mod schedule;
mod settings;
mod task;

pub use block_sgd::{BlockSgd, Coordinates, Selection};
pub use engine::{
    Backend, Curves, Ensemble, Gauge, Plain, Record, Runs, Simd, Simulator, Summary,
    spaced_checkpoints,
};
pub use error::Error;
pub use formulas::{Formulas, Sample};
pub use learner::{AffineRule, Experience, Exploration, Learner, NotAffine, Sampling, Term};
pub use recursion::{Driven, Gaussian, Increment, NoiseProcess, Recursion, Run};
pub use schedule::Schedule;
pub use settings::{Clock, SecondaryStep, Settings};
pub use task::Task;

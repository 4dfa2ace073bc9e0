//! Reading the experiment file, one section to a module.

mod algorithm;
mod arrays;
mod builtin;
mod custom;
mod entry;
mod exploration;
mod features;
mod figure;
mod intake;
mod log;
mod model;
mod origin;
mod policy;
mod reader;
mod recursion;
mod remedies;
mod settings;
mod simulation;
mod trail;

pub(crate) use algorithm::{Algorithm, Problem, read_algorithm};
pub(crate) use custom::custom_rule;
pub(crate) use entry::Entry;
pub(crate) use features::{FeatureSet, read_features};
pub(crate) use figure::read_figures;
pub(crate) use intake::Intake;
pub(crate) use log::{Beside, Shelf};
pub(crate) use model::{Model, numbered, read_model};
pub(crate) use policy::read_task;
pub(crate) use reader::{Context, MAX_CASES, Parameters, Swept, Table};
pub(crate) use recursion::{read_recursion, read_typed_algorithm};
pub(crate) use settings::other_schedule;
pub(crate) use simulation::{Effort, Length, read_effort, read_ensemble};
pub(crate) use trail::{Between, Pinning, Trail};

#![doc = include_str!("../README.md")]

pub use meanpath_analysis as analysis;
pub use meanpath_certify as certify;
#[cfg(feature = "files")]
pub use meanpath_experiment as experiment;
#[cfg(feature = "files")]
pub use meanpath_formats as formats;
pub use meanpath_formula as formula;
pub use meanpath_linalg as linalg;
pub use meanpath_markov as markov;
pub use meanpath_metrics as metrics;
pub use meanpath_ode as ode;
#[cfg(feature = "report")]
pub use meanpath_report as report;
pub use meanpath_sa as sa;
pub use meanpath_search as search;
pub use meanpath_verify as verify;

/// The names that most programs need. Those for writing a rule are in [`sa::rule`].
pub mod prelude {
    pub use crate::analysis::{Analysis, Basis, Request, Status, Study, Verdict, study};
    #[cfg(feature = "files")]
    pub use crate::experiment::{Algorithms, Experiment, Results, Source};
    pub use crate::markov::{Chain, Draft, Features, Mdp, Policy, Row, published};
    pub use crate::ode::VectorField;
    #[cfg(feature = "report")]
    pub use crate::report::Report;
    pub use crate::sa::rule::Rule;
    pub use crate::sa::{Ensemble, Learner, Recursion, Schedule, Settings, Task, algorithms};
}

#![doc = include_str!("../README.md")]

mod algorithms;
mod bisim;
mod bundled;
mod case;
mod error;
mod execute;
mod experiment;
mod figure;
mod file;
mod inspect;
mod refute;
mod results;
mod rule_table;
mod source;
mod statement;
mod stored;
mod subject;

pub use algorithms::{Algorithms, Options};
pub use bisim::Bisimulation;
pub use bundled::{BUNDLED, Bundled};
pub use error::{Error, InputError};
pub use execute::{Command, Control, Job, Progress, Stage, Workers};
pub use experiment::Experiment;
pub use figure::{AxisRequest, Band, FigureRequest, Selection, Summary};
pub use inspect::Inspection;
pub use refute::{Counterexample, Finding, Findings, Refutation};
pub use results::{
    BlockMean, Boundary, Case, CertificateText, Coupling, Draw, ErrorCurves, FORMAT, Histogram,
    MapAxis, Results, Simulation, StabilityMap, StateValues,
};
pub use rule_table::RuleTable;
pub use source::{ModelOptions, Source};
pub use stored::{from_cbor, to_cbor};

/// The release, and after a `+` a digest of the source that was built, where that is at hand.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), env!("MEANPATH_BUILD"));

//! Transitions that were observed: a table with states, or arrays of features.

mod arrays;
mod table;

pub use arrays::{FeatureRows, LogColumns, read_logged_features};
use meanpath_linalg::vector;
use meanpath_markov::{Features, Log, Observation, Sequel, States};
pub use table::{LogOptions, read_log};

use crate::Fault;

/// Why a lone `done` is refused.
pub const DONE_IS_AMBIGUOUS: &str = "`done` does not say whether an episode ended or was cut off; call it `terminated` \
                                     if nothing more could be earned, or `truncated` if only the log stops, or give both";

/// Features that went through a network twice may differ by this share of their size, and still be of one state.
const SAME_FEATURES: f64 = 1e-4;

/// The rows of a log, before they are joined into trajectories.
#[derive(Clone, Debug)]
pub struct Observed {
    /// The rows, in the order of their source.
    pub rows: Vec<Observation>,
    /// What their states are.
    pub states: States,
    /// For a log with no states, the features that its rows number.
    pub features: Option<Features>,
    /// Whether the states have an order, and whether the actions do.
    pub orders: [bool; 2],
    /// What the reader decided.
    pub notes: Vec<String>,
}

impl Observed {
    /// The log, and a note on each thing that had to be decided for it.
    pub fn joined(self) -> Result<(Log, Vec<String>), Fault> {
        let Self { rows, states, features, mut notes, .. } = self;
        let follows = |row: &Observation, next: &Observation| {
            let (entered, left) = (row.next as usize, next.state as usize);
            entered == left
                || features.as_ref().is_some_and(|features| are_alike(features, entered, left))
        };
        let log = Log::new(rows, states, follows)
            .map_err(|_| Fault::Invalid("the log has no rows".into()))?;
        let joining = log.joining();
        if joining.is_regrouped {
            notes.push("The rows of each episode were brought together.".into());
        }
        if !joining.is_ordered {
            notes.push("The rows of the log do not follow each other, so each counts as a sample by itself.".into());
        } else if joining.breaks > 0 {
            notes.push(format!(
                "The log breaks off {} times with no `terminated` or `truncated`. Those steps count as cut off, and keep their discount.",
                joining.breaks
            ));
        }
        Ok((log, notes))
    }
}

fn are_alike(features: &Features, one: usize, other: usize) -> bool {
    let mut gap = features.dense_row(one);
    let size = vector::norm(&gap);
    features.add_row(other, -1.0, &mut gap);
    vector::norm(&gap) <= SAME_FEATURES * size
}

/// An episode that ends at its time limit has ended.
fn sequel(is_terminated: bool, is_truncated: bool) -> Sequel {
    match (is_terminated, is_truncated) {
        (true, _) => Sequel::Terminated,
        (false, true) => Sequel::Truncated,
        (false, false) => Sequel::Continues,
    }
}

fn checked_reward(reward: f64) -> Result<f64, Fault> {
    match reward.is_finite() {
        true => Ok(reward),
        false => Err(Fault::Invalid(format!("a reward must be finite, not {reward}"))),
    }
}

/// The behavior's chance of an action that it took.
fn checked_chance(chance: f64) -> Result<f64, Fault> {
    /// Single precision can round a chance up by this much.
    const ROUNDING: f64 = 1e-6;
    if chance > 0.0 && chance <= 1.0 + ROUNDING {
        return Ok(chance);
    }
    let slip = if chance < 0.0 { "; if it is a logarithm, take its exponential" } else { "" };
    Err(Fault::Invalid(format!(
        "the chance of an action that was taken must be in (0, 1], not {chance}{slip}"
    )))
}

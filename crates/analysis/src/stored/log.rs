use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// What a log holds, and what it lacks.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogFacts {
    /// The number of its rows.
    pub rows: usize,
    /// That of its parts that count as independent: episodes, blocks of a long one, or rows with no order.
    pub units: usize,
    /// That of the resamples.
    pub resamples: usize,
    /// If the verdict is undecided for want of data, about how many rows would decide it.
    pub rows_needed: Option<f64>,
    /// (Σρ)²/Σρ².
    pub effective_rows: f64,
    /// Each state and action that the target takes and the log never shows, where it leaves or enters that state.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unseen_pairs: Vec<(usize, usize)>,
    /// If the mean ODE grows, the rows that do most to make it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pushes: Vec<Push>,
}

/// Rows of a log that push the weights out along a growing solution.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Push {
    /// The first of them, from 0.
    pub row: usize,
    /// If the log has states, the state, the action and the next state that they have in common.
    pub transition: Option<[usize; 3]>,
    /// How many they are.
    pub count: usize,
    /// Their share of all that pushes outward.
    pub share: f64,
}

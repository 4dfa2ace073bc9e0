/// Why a model is refused, or a quantity does not exist. States and actions appear under their
/// names, where they have them.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// One row of a [`Draft`](crate::Draft) is at fault.
    #[error("{problem}")]
    Row {
        /// Its position among the rows.
        index: usize,
        /// What is wrong with it.
        problem: Box<Error>,
    },
    /// A number is outside its range.
    #[error("{what} must be {range}, not {value}")]
    OutOfRange {
        /// What the number stands for.
        what: String,
        /// What it may be.
        range: String,
        /// What it is.
        value: f64,
    },
    /// Probabilities miss 1 by more than rounding.
    #[error("the probabilities of {what} sum to {}, not 1", (sum * 1e9).round() / 1e9)]
    Sum {
        /// Whose probabilities they are.
        what: String,
        /// Their sum.
        sum: f64,
    },
    /// An array has the wrong size.
    #[error("expected {expected} {what}, found {found}")]
    Count {
        /// What is counted.
        what: String,
        /// How many the model asks for.
        expected: usize,
        /// How many there are.
        found: usize,
    },
    /// The model has nothing in it.
    #[error("the model has no transitions")]
    Empty,
    /// An episode would be over before it began.
    #[error("the start is {0}, which is terminal or has no transitions; choose another `start`")]
    TerminalStart(String),
    /// The average reward is asked of a model with episodes.
    #[error(
        "the average reward is for a model that never ends, but {0} can end an episode; lead that outcome back to a start"
    )]
    Ends(String),
    /// The source of the model does not say where episodes begin.
    #[error("the model does not say where episodes start; give a `start`")]
    NoStart,
    /// The values would be beyond the largest number.
    #[error(
        "the reward {reward:e} of {pair} is so large that the values overflow; scale the rewards down"
    )]
    HugeReward {
        /// The reward.
        reward: f64,
        /// Its state and action.
        pair: String,
    },
    /// A policy takes an action that the state lacks.
    #[error("the policy takes {0}, which has no transitions")]
    MissingAction(String),
    /// The behavior policy does not cover the target policy.
    #[error("the target policy takes {0}, which the behavior policy never does")]
    Uncovered(String),
    /// Values are undefined, because nothing discounts them and nothing ends.
    #[error(
        "a discount of 1 needs episodes that end, but from {state} those of {policy} may never end"
    )]
    Endless {
        /// Which policy.
        policy: &'static str,
        /// A state from which it may go on forever.
        state: String,
    },
    /// A trace grows too fast to have a stationary mean.
    #[error("the trace has no finite mean: on average its decay does not shrink it")]
    TraceWithoutMean,
    /// A trace reads one that it may not.
    #[error(
        "trace {0} must carry an earlier trace of its own length, and take only earlier scalar traces as inputs"
    )]
    TraceOrder(usize),
    /// A matrix computation failed.
    #[error(transparent)]
    Linalg(#[from] meanpath_linalg::Error),
}

impl Error {
    pub(crate) fn out_of_range(
        what: impl Into<String>,
        range: impl Into<String>,
        value: f64,
    ) -> Self {
        Self::OutOfRange { what: what.into(), range: range.into(), value }
    }
}

pub(crate) fn expect_count(
    what: impl Into<String>,
    expected: usize,
    found: usize,
) -> Result<(), Error> {
    if expected == found {
        Ok(())
    } else {
        Err(Error::Count { what: what.into(), expected, found })
    }
}

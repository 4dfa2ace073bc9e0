/// Why a recursion cannot be set up. Once it is, nothing fails: a run that overflows is counted.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// A number is outside its range.
    #[error("{name} must be {range}, not {value}")]
    OutOfRange {
        /// What the number is called.
        name: &'static str,
        /// What it may be.
        range: &'static str,
        /// What it is.
        value: f64,
    },
    /// An array has the wrong length.
    #[error("{name} needs {expected} entries, one for each {each}, but has {found}")]
    Length {
        /// What the array is called.
        name: &'static str,
        /// What it has an entry for.
        each: &'static str,
        /// How many of those there are.
        expected: usize,
        /// Its length.
        found: usize,
    },
    /// A rule is not well formed.
    #[error("{0}")]
    Rule(String),
    /// The same, at a place in its text.
    #[error(transparent)]
    Formula(#[from] meanpath_formula::Error),
    /// Two choices do not go together.
    #[error("{0}")]
    Incompatible(&'static str),
    /// The requested vector instructions are unknown or missing.
    #[error("this processor has no code path `{0}`; the paths are scalar, avx2, avx512 and neon")]
    Simd(String),
    /// The model is at fault.
    #[error(transparent)]
    Model(#[from] meanpath_markov::Error),
}

pub(crate) fn require(
    holds: bool,
    name: &'static str,
    range: &'static str,
    value: f64,
) -> Result<(), Error> {
    if holds && value.is_finite() { Ok(()) } else { Err(Error::OutOfRange { name, range, value }) }
}

pub(crate) fn require_length(
    name: &'static str,
    each: &'static str,
    expected: usize,
    found: usize,
) -> Result<(), Error> {
    if expected == found { Ok(()) } else { Err(Error::Length { name, each, expected, found }) }
}

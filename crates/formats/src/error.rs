use std::path::{Path, PathBuf};

/// A fault, and where it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{}: {fault}", path.display(), line.map(|line| format!(", line {line}")).unwrap_or_default())]
pub struct Error {
    /// The file.
    pub path: PathBuf,
    /// The line, counting from 1.
    pub line: Option<u64>,
    /// What is wrong.
    pub fault: Fault,
}

/// What can be wrong with an input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The file cannot be opened or unpacked.
    #[error("{0}")]
    Unreadable(String),
    /// It is not what its format allows.
    #[error("{0}")]
    Invalid(String),
    /// It can be read in two ways. The message says how to settle that.
    #[error("{0}")]
    Ambiguous(String),
    /// It is past a limit.
    #[error("{0}")]
    TooLarge(String),
}

impl Fault {
    pub(crate) fn unreadable(cause: impl std::fmt::Display) -> Self {
        Self::Unreadable(cause.to_string())
    }

    pub(crate) fn in_file(self, path: &Path) -> Error {
        Error { path: path.to_owned(), line: None, fault: self }
    }

    pub(crate) fn at_line(self, path: &Path, line: u64) -> Error {
        Error { line: Some(line), ..self.in_file(path) }
    }

    /// The same fault, with its place in front.
    pub(crate) fn within(self, place: &str) -> Self {
        match self {
            Self::Unreadable(cause) => Self::Unreadable(format!("{place}: {cause}")),
            Self::Invalid(cause) => Self::Invalid(format!("{place}: {cause}")),
            Self::Ambiguous(cause) => Self::Ambiguous(format!("{place}: {cause}")),
            Self::TooLarge(cause) => Self::TooLarge(format!("{place}: {cause}")),
        }
    }
}

/// The number of a state or an action, which `written` spells. Checks it against the limit.
pub(crate) fn index(value: f64, written: &str) -> Result<usize, Fault> {
    let limit = meanpath_markov::MAX_STATES;
    match value {
        _ if value >= limit as f64 => Err(Fault::TooLarge(format!(
            "{written} is past the limit of {limit} states or actions"
        ))),
        0.0.. if value.fract() == 0.0 => Ok(value as usize),
        _ => Err(Fault::Invalid(format!("{written} is not a whole number from 0"))),
    }
}

use std::fmt::{self, Display};
use std::io;
use std::path::PathBuf;

/// A message shows no more than this many characters of a user's text.
const LONGEST_QUOTE: usize = 60;
/// A message lists no more than this many names.
const LONGEST_LIST: usize = 8;

/// A fault, and where it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    /// The file.
    pub path: PathBuf,
    /// The line of a text or the row of a sheet, counting from 1, or the row of a frame, counting from 0.
    pub line: Option<u64>,
    /// What is wrong.
    pub fault: Fault,
    /// `line` or `row`.
    pub(crate) unit: &'static str,
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        if let Some(line) = self.line {
            write!(f, ", {} {line}", self.unit)?;
        }
        write!(f, ": {}", self.fault)
    }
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
    pub(crate) fn unreadable(cause: io::Error) -> Self {
        let reason = match cause.kind() {
            io::ErrorKind::NotFound => "there is no such file",
            io::ErrorKind::PermissionDenied => "you have no permission to read it",
            io::ErrorKind::IsADirectory => "it is a folder",
            io::ErrorKind::OutOfMemory => "it does not fit in memory",
            _ => return Self::Unreadable(format!("it cannot be read: {cause}")),
        };
        Self::Unreadable(reason.into())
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

    pub(crate) fn at(self, line: u64) -> Placed {
        Placed { fault: self, line: Some(line) }
    }
}

/// A fault that may know its line, but not yet its file.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Placed {
    pub(crate) fault: Fault,
    pub(crate) line: Option<u64>,
}

impl From<Fault> for Placed {
    fn from(fault: Fault) -> Self {
        Self { fault, line: None }
    }
}

/// A user's text for a message: cut short if it is long, and with its control characters spelled out.
pub fn shortened(text: impl Display) -> String {
    let mut short = String::new();
    for (count, character) in text.to_string().chars().enumerate() {
        if count == LONGEST_QUOTE {
            return short + "…";
        } else if character.is_control() {
            short.extend(character.escape_default());
        } else {
            short.push(character);
        }
    }
    short
}

/// The same, between backticks.
pub(crate) fn quoted(text: impl Display) -> String {
    format!("`{}`", shortened(text))
}

/// The first few of some names, for a message.
pub(crate) fn listed(names: impl IntoIterator<Item: Display>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(LONGEST_LIST).map(shortened).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The number of a state or an action, which `written` spells. Checks it against the limit.
pub(crate) fn index(value: f64, written: impl Display) -> Result<usize, Fault> {
    let limit = meanpath_markov::MAX_STATES;
    if value >= limit as f64 {
        let written = shortened(written);
        Err(Fault::TooLarge(format!("{written} is past the limit of {limit} states or actions")))
    } else if value >= 0.0 && value.fract() == 0.0 {
        Ok(value as usize)
    } else {
        Err(Fault::Invalid(format!("{} is not a whole number from 0", shortened(written))))
    }
}

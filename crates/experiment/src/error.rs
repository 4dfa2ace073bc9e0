use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use meanpath_formats::shortened;

use crate::Source;

/// Why there are no results. Divergence is a result, not an error.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is at fault.
    #[error(transparent)]
    Input(#[from] InputError),
    /// A computation on valid input failed.
    #[error("{0}")]
    Failed(String),
    /// The caller asked to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// A fault in the input that has no place in a file.
    pub fn input(message: impl fmt::Display) -> Self {
        InputError { message: message.to_string(), line: None, excerpt: String::new() }.into()
    }

    pub(crate) fn failed(cause: impl fmt::Display) -> Self {
        Self::Failed(cause.to_string())
    }

    /// A fault at these bytes of an experiment.
    pub(crate) fn at(source: &Source, span: Range<usize>, message: impl fmt::Display) -> Self {
        if source.is_generated {
            return Self::input(message);
        }
        let (text, start) = (&source.text, source.text.floor_char_boundary(span.start));
        // The first line of a long value is enough to find it by.
        let end = text
            .ceil_char_boundary(span.end)
            .min(text[start..].find(['\r', '\n']).map_or(text.len(), |length| start + length));
        let snippet = Snippet::source(text)
            .path(&source.name)
            .annotation(AnnotationKind::Primary.span(start..end.max(start)));
        let rendered = Renderer::plain().render(&[Level::ERROR.primary_title("").element(snippet)]);
        let excerpt =
            rendered.find('\n').map_or("", |title_length| &rendered[title_length..]).to_owned();
        InputError {
            message: message.to_string(),
            line: Some(1 + text[..start].matches('\n').count()),
            excerpt,
        }
        .into()
    }
}

/// A fault in the input. It prints as the message, and then the line with the value underlined.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}{excerpt}")]
pub struct InputError {
    /// What is wrong.
    pub message: String,
    /// The line of the experiment file, counting from 1.
    pub line: Option<usize>,
    excerpt: String,
}

/// What to add to a message about a name that is not one of the `known`.
pub(crate) fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_SHOWN: usize = 30;
    let known: Vec<&str> = known.into_iter().collect();
    let name = shortened(name).to_lowercase();
    let distance = |other: &str| strsim::osa_distance(&name, &shortened(other).to_lowercase());
    match known.iter().min_by_key(|other| distance(other)) {
        Some(nearest) if distance(nearest) <= 1 + name.len() / 4 => {
            format!("did you mean `{}`?", shortened(nearest))
        }
        Some(_) => {
            let shown: Vec<String> = known.iter().take(MOST_SHOWN).map(shortened).collect();
            let more = if known.len() > MOST_SHOWN { ", …" } else { "" };
            format!("there are {}{more}", shown.join(", "))
        }
        None => "there are none".to_owned(),
    }
}

/// Refuses work that would need more memory than the process can have, before any is spent.
pub(crate) fn check_memory(bytes: f64, what: impl FnOnce() -> String) -> Result<(), String> {
    const MOST: f64 = 16e9;
    // Reserving touches no page, but does meet the limits of the process and of the system.
    let fits = bytes < 1e8
        || (bytes <= MOST
            && std::hint::black_box(Vec::<u8>::new().try_reserve_exact(bytes as usize)).is_ok());
    if fits {
        Ok(())
    } else {
        Err(format!(
            "{} would take about {:.1} GB of memory, which is more than there is",
            what(),
            bytes / 1e9
        ))
    }
}

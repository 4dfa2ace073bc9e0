//! Text files as rows of cells.

use std::path::Path;

use crate::{Error, Fault};

/// The separators that spreadsheets use. A comma comes last, because it may be a decimal mark.
pub(crate) const SEPARATORS: [u8; 4] = *b"\t;|,";

/// The text of a file in UTF-8, or in the Unicode encoding that its byte order mark names.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let bytes = std::fs::read(path).map_err(|cause| Fault::unreadable(cause).in_file(path))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    match text.lines().position(|line| is_malformed && line.contains(char::REPLACEMENT_CHARACTER)) {
        Some(line) => {
            Err(Fault::Unreadable("this is not UTF-8 text; save the file as UTF-8".into())
                .at_line(path, line as u64 + 1))
        }
        None => Ok(text.into_owned()),
    }
}

/// A row that is not empty.
#[derive(Clone, Debug)]
pub(crate) struct Line {
    pub(crate) number: u64,
    cells: csv::StringRecord,
}

impl Line {
    /// A cell without its padding; empty beyond the end of the row.
    pub(crate) fn cell(&self, column: usize) -> &str {
        let cell = self.cells.get(column).unwrap_or_default().trim();
        // Quotes after padding are not the reader's to remove.
        cell.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(cell)
    }

    /// The number of cells up to the last that holds anything.
    pub(crate) fn width(&self) -> usize {
        (0..self.cells.len())
            .rfind(|&column| !self.cell(column).is_empty())
            .map_or(0, |last| last + 1)
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &str> + Clone {
        (0..self.width()).map(|column| self.cell(column))
    }
}

/// The rows of a text, but for those that are empty or only separators.
pub(crate) fn lines(text: &str, separator: u8) -> impl Iterator<Item = Line> + '_ {
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes());
    // The reader's own count of lines lags behind after CRLF and after an empty line.
    let (mut number, mut counted) = (1, 0);
    let line = move |cells: csv::StringRecord| {
        let from = cells.position().map_or(counted, |position| position.byte() as usize);
        let start =
            from + text.as_bytes()[from..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        let passed = &text[counted..start];
        number += (passed.matches(['\r', '\n']).count() - passed.matches("\r\n").count()) as u64;
        counted = start;
        Line { number, cells }
    };
    // A flexible reader of valid text has no errors.
    reader.into_records().map_while(Result::ok).map(line).filter(|line| line.width() > 0)
}

/// A header or a name without its case, spaces and punctuation.
pub(crate) fn simplified(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

//! Text files as lines of cells.

use super::{Cell, Cells, Line};

/// The separators, by preference. A comma may be a decimal mark, and a space may be anywhere.
const SEPARATORS: [u8; 5] = *b"\t;|, ";

/// Those that a text may have. Without any, it is one column.
pub(super) fn separators(text: &str) -> impl Iterator<Item = u8> {
    SEPARATORS
        .into_iter()
        .filter(|&separator| separator == b' ' || text.contains(separator as char))
}

pub(super) fn cell(record: &csv::StringRecord, column: usize) -> Cell<'_> {
    let cell = record.get(column).unwrap_or_default().trim();
    // Quotes after padding are not the reader's to remove.
    Cell::of_text(cell.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(cell))
}

/// The lines of a text, but for those that are empty or only separators.
pub(super) fn lines(text: &str, separator: u8) -> impl Iterator<Item = Line<'_>> {
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes());
    // The reader's own count of lines lags behind after CRLF and after an empty line.
    let (mut number, mut counted) = (1, 0);
    let line = move |mut record: csv::StringRecord| {
        let from = record.position().map_or(counted, |position| position.byte() as usize);
        let start =
            from + text.as_bytes()[from..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        let passed = &text[counted..start];
        number += (passed.matches(['\r', '\n']).count() - passed.matches("\r\n").count()) as u64;
        counted = start;
        if separator == b' ' {
            // Any run of blanks is one separator.
            let words = record.iter().flat_map(|cell| cell.split('\t'));
            record = words.filter(|word| !word.is_empty()).collect();
        }
        Line { number, cells: Cells::Text(record) }
    };
    // A flexible reader of valid text has no errors.
    reader.into_records().map_while(Result::ok).map(line).filter(|line| line.width() > 0)
}

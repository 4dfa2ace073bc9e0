//! Text, workbooks and frames as the same thing: lines of cells.

mod frame;
mod numbers;
mod text;
mod workbook;

use std::borrow::Cow;
use std::fmt;

pub use frame::{Frame, FrameColumn};
pub(crate) use numbers::Notation;
use unicode_normalization::UnicodeNormalization;
use workbook::Worksheet;

use crate::error::{Placed, listed};
use crate::{Fault, Format, Held, Input};

/// The most cells that a workbook, or a table other than one of transitions, may span.
pub(crate) const MAX_CELLS: usize = 100_000_000;

/// How far down a header is sought.
pub(crate) const TITLE_LINES: usize = 50;

/// What one cell holds. In a text file, a number is text too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cell<'a> {
    Empty,
    Number(f64),
    Text(&'a str),
}

impl<'a> Cell<'a> {
    fn of_text(text: &'a str) -> Self {
        Some(text.trim()).filter(|text| !text.is_empty()).map_or(Self::Empty, Self::Text)
    }

    pub(crate) fn is_empty(self) -> bool {
        self == Self::Empty
    }

    /// Whether it is a number in any notation, a fraction, a boolean, or the mark of a missing number.
    pub(crate) fn is_value(self) -> bool {
        match self {
            Self::Empty => false,
            Self::Number(_) => true,
            Self::Text(text) => numbers::is_value(text),
        }
    }

    /// Whether it holds something that is no value.
    pub(crate) fn is_word(self) -> bool {
        !self.is_empty() && !self.is_value()
    }

    /// The value of `3`, and of `3.0` or `3,0` as a column of floats has it. It is never negative.
    pub(crate) fn whole_number(self) -> Option<f64> {
        let value = match self {
            Self::Number(value) => value,
            Self::Text(text) if text.starts_with(|c: char| c.is_ascii_digit()) => {
                text.strip_suffix(",0").unwrap_or(text).parse().ok()?
            }
            _ => return None,
        };
        (value >= 0.0 && (value.fract() == 0.0 || value.is_infinite())).then_some(value.abs())
    }

    /// Whether it is 0 or 1.
    pub(crate) fn is_bit(self) -> bool {
        self.whole_number().is_some_and(|number| number <= 1.0)
    }

    /// A heading, without its case, spaces and punctuation, and without a unit in brackets.
    pub(crate) fn as_heading(self) -> String {
        let text = self.to_string().replace(['\'', '′', '’'], "prime");
        let name = text.split(['(', '[', '（']).next().filter(|name| !name.trim().is_empty());
        let letters = name.unwrap_or(&text).nfkc().filter(|c| c.is_alphanumeric());
        letters.flat_map(char::to_lowercase).collect()
    }

    /// A label, in a form that is the same for `Low battery` and `low_battery`, and for `1` and `1.0`.
    pub(crate) fn loosely(self) -> String {
        let text: String = self.to_string().nfkc().flat_map(char::to_lowercase).collect();
        if let Ok(number) = text.parse::<f64>() {
            return (number + 0.0).to_string();
        }
        // Among digits, a space or a dash tells one label from another.
        let is_spacing = |c: char| c.is_whitespace() || "_-.".contains(c);
        match text.contains(|c: char| c.is_ascii_digit()) {
            true => text.replace(", ", ",").trim_end_matches('.').to_owned(),
            false if text.ends_with('-') || text.starts_with('-') => text,
            false => Some(text.replace(is_spacing, "")).filter(|t| !t.is_empty()).unwrap_or(text),
        }
    }

    fn to_owned(self) -> Stored {
        match self {
            Self::Empty => Stored::Empty,
            Self::Number(value) => Stored::Number(value),
            Self::Text(text) => Stored::Text(text.into()),
        }
    }
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Empty => Ok(()),
            // An integer is far quicker to write, and most labels are integers.
            Self::Number(value) if f64::from(value as i32) == value => (value as i32).fmt(f),
            Self::Number(value) => value.fmt(f),
            Self::Text(text) => f.write_str(text),
        }
    }
}

/// A cell that owns its text.
#[derive(Clone, Debug)]
enum Stored {
    Empty,
    Number(f64),
    Text(Box<str>),
}

/// A line that is not empty.
#[derive(Clone, Debug)]
pub(crate) struct Line<'a> {
    pub(crate) number: u64,
    cells: Cells<'a>,
}

#[derive(Clone, Debug)]
enum Cells<'a> {
    Text(csv::StringRecord),
    Stored(Cow<'a, [Stored]>),
    OfFrame(&'a Frame, usize),
}

impl Line<'_> {
    pub(crate) fn of<'c>(number: u64, cells: impl IntoIterator<Item = Cell<'c>>) -> Self {
        Self { number, cells: Cells::Stored(cells.into_iter().map(Cell::to_owned).collect()) }
    }

    /// A cell without its padding; empty beyond the end of the line.
    pub(crate) fn cell(&self, column: usize) -> Cell<'_> {
        match &self.cells {
            Cells::Text(record) => text::cell(record, column),
            Cells::OfFrame(frame, row) => frame.cell(*row, column),
            Cells::Stored(cells) => match cells.get(column) {
                None | Some(Stored::Empty) => Cell::Empty,
                Some(Stored::Number(value)) => Cell::Number(*value),
                Some(Stored::Text(text)) => Cell::of_text(text),
            },
        }
    }

    /// The number of cells up to the last that holds anything.
    pub(crate) fn width(&self) -> usize {
        let length = match &self.cells {
            Cells::Text(record) => record.len(),
            Cells::Stored(cells) => cells.len(),
            Cells::OfFrame(frame, _) => frame.width(),
        };
        (0..length).rfind(|&column| !self.cell(column).is_empty()).map_or(0, |last| last + 1)
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = Cell<'_>> + Clone {
        (0..self.width()).map(|column| self.cell(column))
    }

    /// The cells that hold anything.
    pub(crate) fn filled(&self) -> impl Iterator<Item = Cell<'_>> + Clone {
        self.cells().filter(|cell| !cell.is_empty())
    }

    /// The same line, with an empty cell in front.
    pub(crate) fn indented(&self) -> Self {
        Self::of(self.number, [Cell::Empty].into_iter().chain(self.cells()))
    }
}

/// A table as it was opened.
pub(crate) enum Document<'a> {
    Text(String),
    Workbook(Vec<Worksheet>),
    Frame(&'a Frame),
}

impl<'a> Document<'a> {
    pub(crate) fn open(input: &Input<'a>) -> Result<Self, Placed> {
        match (input.held, input.format()) {
            (Some(Held::Frame(frame)), _) => Ok(Self::Frame(frame)),
            (_, Some(Format::Workbook)) => Ok(Self::Workbook(workbook::read(input)?)),
            _ => input.text().map(Self::Text),
        }
    }

    /// The ways to see it as lines: under each separator that a text has, or each sheet of a workbook.
    pub(crate) fn sheets(&self) -> Vec<Sheet<'_>> {
        match self {
            Self::Text(text) => text::separators(text).map(|s| Sheet::Text(text, s)).collect(),
            Self::Workbook(sheets) => sheets.iter().map(Sheet::Worksheet).collect(),
            Self::Frame(frame) => vec![Sheet::Frame(frame)],
        }
    }

    /// Refuses a workbook in which more than one sheet `fits`.
    pub(crate) fn check_one_fits(&self, fits: impl Fn(Sheet<'_>) -> bool) -> Result<(), Fault> {
        let Self::Workbook(sheets) = self else { return Ok(()) };
        let fitting = sheets.iter().filter(|sheet| fits(Sheet::Worksheet(sheet)));
        match fitting.map(|sheet| sheet.name.as_str()).collect::<Vec<_>>()[..] {
            [] | [_] => Ok(()),
            ref names => Err(Fault::Ambiguous(format!(
                "the table may be on any of the sheets {}; name one after a colon, as in \"book.xlsx:{}\"",
                listed(names),
                listed(&names[..1])
            ))),
        }
    }

    /// The name of a sheet, if the workbook has others.
    pub(crate) fn name_among_several<'s>(&self, sheet: Sheet<'s>) -> Option<&'s str> {
        match (self, sheet) {
            (Self::Workbook(all), Sheet::Worksheet(sheet)) if all.len() > 1 => Some(&sheet.name),
            _ => None,
        }
    }
}

/// Lines of cells.
#[derive(Clone, Copy)]
pub(crate) enum Sheet<'a> {
    /// A text, and its separator.
    Text(&'a str, u8),
    Worksheet(&'a Worksheet),
    Frame(&'a Frame),
}

impl<'a> Sheet<'a> {
    /// The lines that hold anything. Those of a frame are its headings and then all its rows.
    pub(crate) fn lines(self) -> Box<dyn Iterator<Item = Line<'a>> + 'a> {
        match self {
            Self::Text(text, separator) => Box::new(text::lines(text, separator)),
            Self::Worksheet(sheet) => Box::new(sheet.lines()),
            Self::Frame(frame) => Box::new(frame.lines()),
        }
    }

    pub(crate) fn separator(self) -> Option<u8> {
        if let Self::Text(_, separator) = self { Some(separator) } else { None }
    }

    /// What a comment says, as a line of its own. NumPy writes a header that way.
    pub(crate) fn comment(self, line: &Line<'_>) -> Option<Line<'a>> {
        let Cell::Text(first) = line.cell(0) else { return None };
        let is_failed_formula =
            first == "#N/A" || (first.ends_with(['!', '?']) && !first.contains(' '));
        let first = Cell::of_text(first.strip_prefix('#').filter(|_| !is_failed_formula)?);
        let is_only_mark = first.is_empty() && self.separator() == Some(b' ');
        let cells = [first].into_iter().skip(usize::from(is_only_mark)).chain(line.cells().skip(1));
        Some(Line::of(line.number, cells))
    }

    /// The fault of a line that is wider than its header.
    pub(crate) fn overhang(self, line: &Line<'_>, headings: usize) -> Placed {
        let cause = match self.separator() {
            Some(b',') => "; a decimal comma needs quotes, or semicolons between the cells",
            Some(b' ') => "; a name with a space needs quotes",
            _ => "",
        };
        let cells = line.width();
        Fault::Invalid(format!("the row has {cells} cells under a header of {headings}{cause}"))
            .at(line.number)
    }
}

use serde::{Deserialize, Serialize};

use super::{Cell, Cells, Line};

/// A table in memory, such as a DataFrame. It is read by the same rule as a file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// Each column under its heading, which may be empty.
    pub columns: Vec<(String, FrameColumn)>,
    /// How many of the first columns are its index.
    pub index_columns: usize,
}

/// The cells of one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FrameColumn {
    /// Numbers, with NaN for an empty cell.
    Numbers(Vec<f64>),
    /// Texts, each kept once.
    Texts {
        /// The different texts.
        texts: Vec<String>,
        /// Which of them each cell holds. Any other code is an empty cell.
        codes: Vec<u32>,
    },
}

impl Frame {
    pub(crate) fn width(&self) -> usize {
        self.columns.len()
    }

    pub(crate) fn height(&self) -> usize {
        let length = |(_, column): &(String, FrameColumn)| match column {
            FrameColumn::Numbers(numbers) => numbers.len(),
            FrameColumn::Texts { codes, .. } => codes.len(),
        };
        self.columns.iter().map(length).max().unwrap_or(0)
    }

    pub(super) fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        let cell = match self.columns.get(column) {
            None => None,
            Some((_, FrameColumn::Numbers(numbers))) => {
                numbers.get(row).copied().filter(|number| !number.is_nan()).map(Cell::Number)
            }
            Some((_, FrameColumn::Texts { texts, codes })) => {
                let text = codes.get(row).and_then(|&code| texts.get(code as usize));
                text.map(|text| Cell::of_text(text))
            }
        };
        cell.unwrap_or(Cell::Empty)
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let headings = self.columns.iter().map(|(heading, _)| Cell::of_text(heading));
        let row = |row: usize| Line { number: row as u64, cells: Cells::OfFrame(self, row) };
        [Line::of(0, headings)].into_iter().chain((0..self.height()).map(row))
    }
}

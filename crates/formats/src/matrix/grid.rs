//! Which lines of a sheet are its header and its body.

use super::labels::counts_off;
use super::roles::heads_labels;
use super::sheet_choice::choose_sheet;
use super::{Aim, Choices, Columns};
use crate::Fault;
use crate::error::Placed;
use crate::sheet::{Cell, Document, Line, MAX_CELLS, Sheet, TITLE_LINES};

/// The last lines of a table are data, whatever stands above them. This many show its width.
pub(super) const SAMPLE: usize = 20;

/// A table without its titles, comments and units.
pub(super) struct Grid<'a> {
    pub(super) sheet: Sheet<'a>,
    pub(super) header: Option<Line<'a>>,
    pub(super) body: Vec<Line<'a>>,
    pub(super) width: usize,
    /// Whether the header is `0, 1, …`, which only the number of rows tells from data.
    pub(super) is_headed_by_numbers: bool,
    /// Whether it is a comment with spaces between its words, which may be a mere remark.
    pub(super) is_headed_by_prose: bool,
}

impl<'a> Grid<'a> {
    pub(super) fn find(
        document: &'a Document<'_>,
        aim: &Aim<'_>,
        choices: &Choices,
    ) -> Result<Self, Placed> {
        let sheet = choose_sheet(document, aim, choices)?;
        let mut lines: Vec<Line<'a>> = sheet.lines().collect();
        let (header, body) = match sheet {
            Sheet::Frame(_) => {
                let body = lines.split_off(1);
                (lines.pop(), body)
            }
            _ => {
                let mut body = lines.split_off(first_of_data(sheet, &lines, aim));
                body.retain(|line| !is_comment(sheet, line, aim));
                (choose_header(sheet, &lines, &body, aim)?, body)
            }
        };
        let width = body.iter().chain(&header).map(Line::width).max().unwrap_or(0);
        if body.is_empty() {
            return Err(Fault::Invalid("it has no rows of numbers".into()).into());
        } else if width.saturating_mul(body.len()) > MAX_CELLS {
            let size = format!("{} rows of {width} cells", body.len());
            return Err(Fault::TooLarge(format!("{size} are past the limit of {MAX_CELLS}")).into());
        }
        let is_header =
            |line: &&Line<'_>| header.as_ref().is_some_and(|header| header.number == line.number);
        let is_headed_by_prose = sheet.separator() == Some(b' ')
            && lines.iter().find(is_header).is_some_and(|line| sheet.comment(line).is_some());
        let mut grid =
            Self { sheet, header, body, width, is_headed_by_numbers: false, is_headed_by_prose };
        grid.take_numbers_as_header(aim);
        Ok(if grid.is_one_row_for_all(aim) { grid.turned() } else { grid })
    }

    /// Without names for its columns, pandas heads them 0, 1, …
    fn take_numbers_as_header(&mut self, aim: &Aim<'_>) {
        let counts_from = |first: usize| {
            let numbers = self.body[0].filled().map(|cell| cell.to_string());
            numbers.eq((first..first + self.body[0].filled().count()).map(|n| n.to_string()))
        };
        let has_one_too_many = self.body.len() == aim.row_count() + 1
            || (self.body.len() == 2 && aim.row_count() > 2 && matches!(aim.columns, Columns::One));
        let counts = counts_from(0) || (counts_from(1) && self.width > 1);
        if self.header.is_none() && has_one_too_many && counts {
            self.header = Some(self.body.remove(0));
            self.is_headed_by_numbers = true;
        }
    }

    /// A list of numbers may lie along a row.
    fn is_one_row_for_all(&self, aim: &Aim<'_>) -> bool {
        matches!(aim.columns, Columns::One)
            && aim.row_count() > 1
            && self.body.len() == 1
            && self.body[0].filled().count() == aim.row_count()
            && !self.header.iter().flat_map(Line::filled).any(|cell| aim.is_heading(cell))
    }

    fn turned(self) -> Self {
        let row = &self.body[0];
        let line = |column: usize| {
            let label = self.header.iter().map(|header| header.cell(column));
            Line::of(row.number, label.chain([row.cell(column)]))
        };
        let body = (0..self.width).filter(|&c| !row.cell(c).is_empty()).map(line).collect();
        let header = self.header.as_ref().map(|_| Line::of(0, [Cell::Empty, Cell::Text("value")]));
        Self { width: 1 + usize::from(header.is_some()), header, body, ..self }
    }
}

/// A state may be called `#1`.
fn is_comment(sheet: Sheet<'_>, line: &Line<'_>, aim: &Aim<'_>) -> bool {
    sheet.comment(line).is_some() && !aim.is_name(line.cell(0))
}

/// The position of the first line that looks like the last ones.
fn first_of_data(sheet: Sheet<'_>, lines: &[Line<'_>], aim: &Aim<'_>) -> usize {
    let plain = || lines.iter().enumerate().filter(|(_, line)| !is_comment(sheet, line, aim));
    let sample: Vec<&Line<'_>> = plain()
        .rev()
        .take(SAMPLE)
        .map(|(_, line)| line)
        .filter(|line| aim.has_data(line))
        .collect();
    let indent = |line: &&Line<'_>| line.cells().take_while(|cell| cell.is_empty()).count();
    let margin = sample.iter().map(indent).min().unwrap_or(0);
    let is_known = |cell: Cell<'_>| cell.is_value() || aim.rows.is_name(cell);
    let pattern = Pattern {
        margin,
        width: sample.iter().map(|line| line.width()).max().unwrap_or(0),
        begins_with_known: sample.first().is_some_and(|last| is_known(last.cell(margin))),
        is_spaced: sheet.separator() == Some(b' '),
    };
    let first = plain().take(TITLE_LINES).find(|(_, line)| pattern.fits(line, aim));
    first.map_or(lines.len(), |(position, _)| position)
}

/// What the rows of a table look like.
struct Pattern {
    /// The first column that they fill, and one past the last.
    margin: usize,
    width: usize,
    /// Whether they begin with a number or with the name of a state.
    begins_with_known: bool,
    is_spaced: bool,
}

impl Pattern {
    /// Whether a line is such a row, and not a title or a header.
    fn fits(&self, line: &Line<'_>, aim: &Aim<'_>) -> bool {
        let corner = line.cell(self.margin);
        if line.filled().any(|cell| aim.is_heading(cell)) || self.is_header_of_numbers(line, aim) {
            return false;
        } else if line.cells().any(Cell::is_value) {
            // A setting such as `seed, 42` is narrower than the table.
            return !corner.is_word() || line.width() >= self.width || aim.rows.is_name(corner);
        }
        // Without a number, it is a state that has none, or the action that a policy takes.
        let is_alone = line.filled().count() == 1;
        match aim.columns {
            Columns::Policy(_) if is_alone => aim.is_name(corner),
            Columns::Policy(actions) => {
                let is_only_state = |cell: Cell<'_>| {
                    aim.rows.is_name(cell) && !actions.names.contains(&cell.to_string())
                };
                aim.rows.is_name(corner) || line.filled().any(is_only_state)
            }
            _ => is_alone && aim.rows.is_name(corner),
        }
    }

    /// Whether a line numbers the columns, after a heading for the labels or a gap in place of one.
    fn is_header_of_numbers(&self, line: &Line<'_>, aim: &Aim<'_>) -> bool {
        let corner = line.cell(self.margin);
        let rest: Vec<Cell<'_>> = line.cells().skip(self.margin + 1).collect();
        match corner {
            Cell::Empty => {
                rest.iter().all(|cell| !cell.is_value() || cell.whole_number().is_some())
            }
            Cell::Text(text) if corner.is_word() && text.starts_with(char::is_alphabetic) => {
                self.begins_with_known
                    && !aim.rows.is_name(corner)
                    && !rest.is_empty()
                    && counts_off(&rest)
            }
            _ => {
                self.is_spaced
                    && line.width() + 1 == self.width
                    && counts_off(&Vec::from_iter(line.cells()))
            }
        }
    }
}

/// Among titles, groups and units, the header is the line that says most about the columns.
fn choose_header<'a>(
    sheet: Sheet<'a>,
    above: &[Line<'a>],
    body: &[Line<'a>],
    aim: &Aim<'_>,
) -> Result<Option<Line<'a>>, Placed> {
    let Some(widest) = body.iter().rev().max_by_key(|line| line.width()) else { return Ok(None) };
    let width = widest.width();
    // Where spaces part the cells, a title has as many as it has words.
    let is_spaced = sheet.separator() == Some(b' ');
    let mut candidates = Vec::new();
    for line in above {
        let is_adjacent = line.number + 1 == body[0].number;
        if let Some(words) = sheet.comment(line) {
            if is_adjacent && words.width() == width && !words.cells().any(Cell::is_value) {
                candidates.push(words);
            }
        } else if line.width() == width || (line.width() > width && !is_spaced) {
            candidates.push(line.clone());
        } else if is_adjacent && (line.filled().count() > 1 || line.cells().all(Cell::is_value)) {
            // R gives the names of the rows no heading.
            if line.width() + 1 == width && names_rows(body) {
                candidates.push(line.indented());
            } else if !is_spaced && candidates.is_empty() {
                return Err(sheet.overhang(widest, line.width()));
            }
        }
    }
    let merit = |line: &Line<'_>| {
        let known = line.filled().filter(|&cell| aim.is_heading(cell) || aim.is_name(cell));
        (known.count(), line.filled().filter(|cell| !cell.as_heading().is_empty()).count())
    };
    // Of equals, the first.
    let Some(header) = candidates.into_iter().rev().max_by_key(merit) else { return Ok(None) };
    // If its columns have a name as a whole, pandas puts that of the index on a line below them.
    let is_below =
        |line: &&Line<'_>| line.number > header.number && line.filled().all(heads_labels);
    Ok(Some(match above.iter().find(is_below) {
        Some(index) => {
            let cell = |c| if index.cell(c).is_empty() { header.cell(c) } else { index.cell(c) };
            Line::of(header.number, (0..width).map(cell))
        }
        None => header.clone(),
    }))
}

fn names_rows(body: &[Line<'_>]) -> bool {
    let first: Vec<Cell<'_>> = body.iter().map(|line| line.cell(0)).collect();
    first.iter().all(|cell| cell.is_word()) || counts_off(&first)
}

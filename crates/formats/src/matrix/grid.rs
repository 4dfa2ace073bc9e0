//! Which lines of a sheet are its header and its body.

use super::columns::heads_labels;
use super::{Aim, Columns};
use crate::Fault;
use crate::error::{Placed, quoted};
use crate::sheet::{Cell, Document, Line, MAX_CELLS, Sheet, TITLE_LINES};

/// The last lines of a table are data, whatever stands above them. This many show its width.
const SAMPLE: usize = 20;

/// A table without its titles, comments and units.
pub(super) struct Grid<'a> {
    pub(super) sheet: Sheet<'a>,
    pub(super) header: Option<Line<'a>>,
    pub(super) body: Vec<Line<'a>>,
    pub(super) width: usize,
    /// Whether the header is `0, 1, …`, which only the number of rows tells from data.
    pub(super) is_headed_by_numbers: bool,
}

impl<'a> Grid<'a> {
    pub(super) fn find(document: &'a Document<'_>, aim: &Aim<'_>) -> Result<Self, Placed> {
        let sheet = choose_sheet(document, aim)?;
        let mut lines: Vec<Line<'a>> = sheet.lines().collect();
        let (header, body) = match sheet {
            Sheet::Frame(_) => (Some(lines.remove(0)), lines),
            _ => part(sheet, lines, aim)?,
        };
        let width = body.iter().chain(&header).map(Line::width).max().unwrap_or(0);
        if body.is_empty() {
            return Err(Fault::Invalid("it has no rows of numbers".into()).into());
        } else if width.saturating_mul(body.len()) > MAX_CELLS {
            let size = format!("{} rows of {width} cells", body.len());
            return Err(Fault::TooLarge(format!("{size} are past the limit of {MAX_CELLS}")).into());
        }
        let mut grid = Self { sheet, header, body, width, is_headed_by_numbers: false };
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

/// The sheet of a workbook that has data, or a text under the first separator that splits its data.
fn choose_sheet<'a>(document: &'a Document<'_>, aim: &Aim<'_>) -> Result<Sheet<'a>, Fault> {
    let is_datum = |cell: Cell<'_>| cell.is_value() || aim.is_name(cell);
    let has_data = |sheet: Sheet<'_>| sheet.lines().any(|line| line.cells().any(is_datum));
    document.check_one_fits(has_data)?;
    let Document::Text(text) = document else {
        let sheets = document.sheets();
        let chosen = sheets.iter().find(|&&sheet| has_data(sheet)).or(sheets.first());
        return chosen.copied().ok_or(Fault::Invalid("it has no sheet".into()));
    };
    for sheet in document.sheets() {
        let lines: Vec<_> = sheet.lines().filter(|line| sheet.comment(line).is_none()).collect();
        let last = &lines[lines.len().saturating_sub(SAMPLE.min(aim.row_count()))..];
        let is_split = |line: &Line<'_>| line.width() > 1 && line.cells().any(is_datum);
        let has_data = |line: &Line<'_>| line.cells().any(is_datum);
        match sheet.separator() {
            Some(b',') if is_one_column_with_commas(&lines, aim)? => {
                return Ok(Sheet::Text(text, b';'));
            }
            _ if 2 * last.iter().filter(|line| is_split(line)).count() >= last.len().max(1) => {
                return Ok(sheet);
            }
            // One column, with a separator after each cell or a space within some name.
            _ if last.iter().all(has_data) => return Ok(sheet),
            _ => {}
        }
    }
    Ok(Sheet::Text(text, document.sheets()[0].separator().unwrap_or(b',')))
}

/// Whether rows such as `0,5` are one number each: a single column has no semicolon to show it.
fn is_one_column_with_commas(lines: &[Line<'_>], aim: &Aim<'_>) -> Result<bool, Fault> {
    let Some(extra) = lines.len().checked_sub(aim.row_count()) else { return Ok(false) };
    let (above, body) = lines.split_at(extra);
    let joined =
        |line: &Line<'_>| line.cells().map(|c| c.to_string()).collect::<Vec<_>>().join(",");
    let is_decimal = |line: &Line<'_>| {
        let text = joined(line);
        line.width() <= 2 && !text.contains('.') && Cell::Text(&text).is_value()
    };
    let Some(example) = body.iter().find(|line| line.width() == 2) else { return Ok(false) };
    if !body.iter().all(is_decimal) || above.last().is_some_and(|line| line.width() == 2) {
        return Ok(false);
    }
    let betrays_decimals = |line: &Line<'_>| {
        let fraction = line.cell(1).to_string();
        (fraction.len() > 1 && fraction.starts_with('0')) || line.cell(0) == Cell::Text("-0")
    };
    let has_one_heading = above.last().is_some_and(|line| line.number + 1 == body[0].number);
    let is_index =
        super::columns::counts_off(&Vec::from_iter(body.iter().map(|line| line.cell(0))));
    let doubt = || {
        Err(Fault::Ambiguous(format!(
            "{} may be one number or two; give each column a heading, or write decimals with a point",
            quoted(joined(example))
        )))
    };
    match aim.columns {
        _ if body.iter().any(betrays_decimals) => Ok(true),
        Columns::One if is_index && body.len() > 2 && !has_one_heading => doubt(),
        Columns::One => Ok(true),
        Columns::Features if has_one_heading && body.iter().any(|line| line.width() == 1) => {
            Ok(true)
        }
        Columns::Features | Columns::OneOrEach(_) if has_one_heading => doubt(),
        _ => Ok(false),
    }
}

/// The header, if there is one, and the lines of data.
fn part<'a>(
    sheet: Sheet<'a>,
    lines: Vec<Line<'a>>,
    aim: &Aim<'_>,
) -> Result<(Option<Line<'a>>, Vec<Line<'a>>), Placed> {
    let comment = |line: &Line<'_>| sheet.comment(line).filter(|_| !aim.is_name(line.cell(0)));
    let sample: Vec<_> = lines.iter().rev().filter(|l| comment(l).is_none()).take(SAMPLE).collect();
    let sample =
        sample.into_iter().filter(|line| line.cells().any(|c| c.is_value() || aim.is_name(c)));
    let width = sample.clone().map(Line::width).max().unwrap_or(0);
    let margin = sample.filter_map(|line| line.cells().position(|cell| !cell.is_empty())).min();
    let is_data =
        |line: &Line<'_>| comment(line).is_none() && is_data(line, margin.unwrap_or(0), width, aim);
    let first = lines.iter().take(TITLE_LINES).position(is_data).unwrap_or(0);

    let (mut above, mut body) = (lines, Vec::new());
    body.extend(above.drain(first..).filter(|line| comment(line).is_none()));
    let Some(first) = body.first() else { return Ok((None, body)) };
    let width = body.iter().map(Line::width).max().unwrap_or(0);
    let is_spaced = sheet.separator() == Some(b' ');

    // Among titles, groups and units, the header is the line that says most about the columns.
    let mut best: Option<((usize, usize), Line<'a>)> = None;
    for line in &above {
        let is_adjacent = line.number + 1 == first.number;
        let candidate = match comment(line) {
            Some(words)
                if is_adjacent && words.width() == width && !words.cells().any(Cell::is_value) =>
            {
                words
            }
            Some(_) => continue,
            None if line.width() == width || (line.width() > width && !is_spaced) => line.clone(),
            None if !is_adjacent || line.filled().count() < 2 => continue,
            // R gives the names of the rows no heading.
            None if line.width() + 1 == width && names_rows(&body) => line.indented(),
            None if is_spaced || best.is_some() => continue,
            None => {
                let widest = body.iter().find(|line| line.width() == width).unwrap_or(first);
                return Err(sheet.overhang(widest, line.width()));
            }
        };
        let known = candidate.filled().filter(|&cell| aim.is_heading(cell) || aim.is_name(cell));
        let telling = candidate.filled().filter(|cell| !cell.as_heading().is_empty());
        let merit = (known.count(), telling.count());
        if best.as_ref().is_none_or(|(most, _)| merit > *most) {
            best = Some((merit, candidate));
        }
    }
    Ok((best.map(|(_, header)| header), body))
}

/// Whether a line is a row of a table that spans these columns, and not a title or a header.
fn is_data(line: &Line<'_>, margin: usize, width: usize, aim: &Aim<'_>) -> bool {
    let corner = line.cell(margin);
    if corner.is_empty() {
        // pandas heads its index with nothing, and its columns with names or whole numbers.
        return line.cells().any(|cell| cell.is_value() && cell.whole_number().is_none());
    } else if line.filled().any(|cell| heads_labels(cell) && !aim.is_name(cell)) {
        return false;
    }
    if line.cells().any(Cell::is_value) {
        // A setting such as `seed, 42` is narrower than the table.
        return !corner.is_word() || line.width() >= width || aim.rows.is_name(corner);
    }
    // Without a number, it is a state that has none, or the action that a policy takes.
    let is_alone = line.filled().count() == 1;
    match aim.columns {
        Columns::Policy(_) => aim.rows.is_name(corner) || (is_alone && aim.is_name(corner)),
        _ => is_alone && aim.rows.is_name(corner),
    }
}

fn names_rows(body: &[Line<'_>]) -> bool {
    let first: Vec<Cell<'_>> = body.iter().map(|line| line.cell(0)).collect();
    first.iter().all(|cell| cell.is_word()) || super::columns::counts_off(&first)
}

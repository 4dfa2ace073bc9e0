//! Feature matrices, policies and vectors as text. Nothing names their columns, so the size that
//! the model expects is what tells a header or an index from data.

use std::collections::HashMap;
use std::path::Path;

use crate::numbers::{Notation, is_number};
use crate::sheet::{Line, SEPARATORS, lines, simplified};
use crate::table::whole_number;
use crate::{Array, Error, Fault, read_text};

/// The rows or the columns that a matrix must have.
#[derive(Clone, Copy, Debug)]
pub struct Labels<'a> {
    /// How many.
    pub count: usize,
    /// Their names, if they have any. A file that gives these may have them in any order.
    pub names: &'a [String],
}

impl Labels<'_> {
    /// This many, without names.
    pub fn numbered(count: usize) -> Self {
        Self { count, names: &[] }
    }

    /// Where each of the file's labels belongs. Labels that mean nothing here keep their order.
    fn places(&self, labels: &[&str]) -> Result<Vec<usize>, Fault> {
        let names: HashMap<&str, usize> = self.names.iter().map(String::as_str).zip(0..).collect();
        let loose: HashMap<String, usize> =
            self.names.iter().map(|name| simplified(name)).zip(0..).collect();
        let by_name =
            |label: &&str| names.get(label).or_else(|| loose.get(&simplified(label))).copied();
        let numbers: Option<Vec<usize>> =
            labels.iter().map(|label| whole_number(label).map(|number| number as usize)).collect();
        let places = match (labels.iter().find(|label| by_name(label).is_none()), numbers) {
            (None, _) => labels.iter().filter_map(by_name).collect(),
            // R and spreadsheets count from 1.
            (_, Some(numbers)) if !numbers.contains(&0) => {
                numbers.iter().map(|number| number - 1).collect()
            }
            (_, Some(numbers)) => numbers,
            (Some(unknown), None) if labels.iter().any(|label| by_name(label).is_some()) => {
                return Err(Fault::Invalid(format!("the model has nothing called `{unknown}`")));
            }
            (Some(_), None) => (0..labels.len()).collect(),
        };
        let mut is_taken = vec![false; self.count];
        match places.iter().position(|&place| {
            is_taken.get_mut(place).is_none_or(|taken| std::mem::replace(taken, true))
        }) {
            Some(misfit) => Err(Fault::Invalid(format!(
                "the label `{}` is repeated, or beyond the model's {}",
                labels[misfit], self.count
            ))),
            None => Ok(places),
        }
    }
}

/// Reads a matrix with these rows and, if they are known, these columns. An empty cell is NaN. A
/// matrix of one column may also be written as one row.
pub fn read_matrix(
    path: &Path,
    rows: Labels<'_>,
    columns: Option<Labels<'_>>,
) -> Result<Array, Error> {
    let text = read_text(path)?;
    let (separator, all) = split(&text, rows.count, columns.map(|columns| columns.count));
    let grid = Grid::find(&all, rows.count, columns.map(|columns| columns.count))
        .map_err(|fault| fault.in_file(path))?;
    let (first, width) = (grid.first_column, grid.width - grid.first_column);
    let notation =
        Notation::of(grid.body.iter().flat_map(|line| line.cells().skip(first)), separator);

    let in_file = |fault: Fault| fault.in_file(path);
    let row_places = match grid.index_column {
        Some(column) if grid.body.len() == rows.count => rows
            .places(&grid.body.iter().map(|line| line.cell(column)).collect::<Vec<_>>())
            .map_err(in_file)?,
        _ => (0..grid.body.len()).collect(),
    };
    let column_places = match (grid.header, columns) {
        (Some(header), Some(columns))
            if header.width() == grid.width && width == columns.count && width > 1 =>
        {
            columns.places(&header.cells().skip(first).collect::<Vec<_>>()).map_err(in_file)?
        }
        _ => (0..width).collect(),
    };
    let mut entries = Vec::new();
    for (line, row) in grid.body.iter().zip(row_places) {
        for (column, place) in (first..).zip(&column_places) {
            let value = if line.cell(column).is_empty() {
                Ok(f64::NAN)
            } else {
                notation.number(line.cell(column))
            };
            let value = value.map_err(|fault| {
                fault.within(&format!("column {}", column + 1)).at_line(path, line.number)
            })?;
            entries.push(((row * width + place) as u64, value));
        }
    }
    let shape =
        if grid.body.len() == rows.count { vec![rows.count, width] } else { vec![rows.count, 1] };
    Array::new(shape, entries).map_err(in_file)
}

/// The separator of the last rows, which are data, and all rows under it.
fn split(text: &str, rows: usize, columns: Option<usize>) -> (u8, Vec<Line>) {
    let under = |separator: u8| {
        lines(text, separator).filter(|line| !line.cell(0).starts_with('#')).collect::<Vec<_>>()
    };
    let splits = |all: &[Line]| {
        all.iter().rev().take(rows).any(|line| line.width() > 1 && line.cells().any(is_number))
    };
    let found = SEPARATORS
        .into_iter()
        .map(|separator| (separator, under(separator)))
        .find(|(_, all)| splits(all));
    match found {
        Some((b',', all)) if is_one_column_with_commas(&all, rows, columns) => (b';', under(b';')),
        Some(found) => found,
        None => {
            // NumPy's `savetxt` puts spaces between the numbers.
            let cells = |line: &str| {
                line.trim_end_matches([',', ';']).split_whitespace().collect::<Vec<_>>().join("\t")
            };
            let tabbed = text.lines().map(cells).collect::<Vec<_>>().join("\n");
            (b'\t', lines(&tabbed, b'\t').filter(|line| !line.cell(0).starts_with('#')).collect())
        }
    }
}

/// Whether rows such as `0,5` are one number each: a single column has no semicolon to show it.
fn is_one_column_with_commas(all: &[Line], rows: usize, columns: Option<usize>) -> bool {
    let Some((above, body)) = all.len().checked_sub(rows).map(|extra| all.split_at(extra)) else {
        return false;
    };
    let is_decimal = |line: &Line| {
        line.width() <= 2
            && !line.cell(0).contains('.')
            && is_number(&line.cells().collect::<Vec<_>>().join(","))
    };
    let has_two_headings = above.last().is_some_and(|line| line.width() == 2);
    let betrays_decimals = |line: &Line| {
        line.width() == 1
            || (line.cell(1).len() > 1 && line.cell(1).starts_with('0'))
            || line.cell(0) == "-0"
    };
    body.iter().all(is_decimal)
        && !has_two_headings
        && columns.map_or(body.iter().any(betrays_decimals), |columns| columns == 1)
}

/// Where the numbers are.
struct Grid<'a> {
    header: Option<&'a Line>,
    body: &'a [Line],
    index_column: Option<usize>,
    first_column: usize,
    width: usize,
}

impl<'a> Grid<'a> {
    fn find(all: &'a [Line], rows: usize, columns: Option<usize>) -> Result<Self, Fault> {
        let margin = all
            .iter()
            .filter_map(|line| line.cells().position(|cell| !cell.is_empty()))
            .min()
            .unwrap_or(0);
        let is_data = |line: &Line| {
            let after_label = || line.cells().skip(margin + 1);
            after_label().any(is_number)
                || (is_number(line.cell(margin)) && after_label().next().is_none())
        };
        let mut titles = all.iter().take_while(|line| !is_data(line)).count();
        let data_rows = all.len() - titles;
        // Without names for its columns, pandas heads them 0, 1, …
        let counts_up = |line: &Line| {
            let numbers: Vec<_> = line.cells().filter_map(whole_number).collect();
            line.cells().skip(margin + 1).all(|cell| whole_number(cell).is_some())
                && [0, 1].iter().any(|&from| {
                    numbers.iter().copied().eq((from..from + numbers.len()).map(|n| n as f64))
                })
        };
        if (data_rows == rows + 1 || (data_rows == 2 && rows > 2 && columns == Some(1)))
            && counts_up(&all[titles])
        {
            titles += 1;
        }
        let (header, body) = (all[..titles].last(), &all[titles..]);
        let width = body.iter().map(Line::width).max().unwrap_or(0);
        let is_one_row = body.len() == 1 && columns == Some(1) && rows > 1;
        if body.len() != rows && !is_one_row {
            return Err(Fault::Invalid(format!(
                "expected {rows} rows of numbers, found {}",
                body.len()
            )));
        }

        let columns = if is_one_row { Some(rows) } else { columns };
        let heading = header
            .filter(|header| header.width() == width && width > margin + 1)
            .map(|header| simplified(header.cell(margin)));
        let has_index = match (columns, heading.as_deref()) {
            (Some(columns), _) => width == margin + columns + 1,
            _ if body.iter().all(|line| !is_number(line.cell(margin))) => true,
            (None, Some(heading)) => ["", "state", "index", "id", "unnamed0"].contains(&heading),
            (None, None)
                if header
                    .is_some_and(|header| header.width() + 1 == width && width > margin + 2) =>
            {
                true
            }
            (None, None)
                if rows > 2
                    && width > margin + 1
                    && (0..).zip(body).all(|(row, line)| line.cell(margin) == row.to_string()) =>
            {
                let remedy = "add a header row, whose first cell is empty for an index and a name for a feature";
                return Err(Fault::Ambiguous(format!(
                    "the first column counts 0, 1, 2, …, so it may be an index; {remedy}"
                )));
            }
            (None, None) => false,
        };
        let first_column = margin + usize::from(has_index);
        match columns {
            Some(columns) if width != first_column + columns => {
                Err(Fault::Invalid(format!("expected {columns} columns, found {}", width - margin)))
            }
            _ => Ok(Self {
                header,
                body,
                index_column: has_index.then_some(margin),
                first_column,
                width,
            }),
        }
    }
}

//! Which sheet of a workbook holds a table, or under which separator a text does.

use super::grid::SAMPLE;
use super::labels::counts_off;
use super::{Aim, Choices, Columns, Pick};
use crate::Fault;
use crate::error::quoted;
use crate::sheet::{Cell, Document, Line, Sheet};

/// The sheet of a workbook that has data, or a text under the first separator that splits its data.
pub(super) fn choose_sheet<'a>(
    document: &'a Document<'_>,
    aim: &Aim<'_>,
    choices: &Choices,
) -> Result<Sheet<'a>, Fault> {
    let sheets = document.sheets();
    let first = *sheets.first().ok_or(Fault::Invalid("it has no sheet".into()))?;
    let Document::Text(text) = document else {
        let has_data = |sheet: Sheet<'_>| sheet.lines().any(|line| aim.has_data(&line));
        document.check_one_fits(has_data)?;
        return Ok(sheets.into_iter().find(|&sheet| has_data(sheet)).unwrap_or(first));
    };
    for sheet in sheets {
        let lines: Vec<_> = sheet.lines().filter(|line| sheet.comment(line).is_none()).collect();
        if sheet.separator() == Some(b',') && is_one_column_with_commas(&lines, aim, choices)? {
            return Ok(Sheet::Text(text, b';'));
        }
        let last = &lines[lines.len().saturating_sub(SAMPLE.min(aim.row_count()))..];
        if sheet.separator() == Some(b',')
            && last.iter().flat_map(Line::cells).any(|cell| is_between_decimals(cell, aim))
        {
            continue;
        }
        let split = last.iter().filter(|line| line.width() > 1 && aim.has_data(line)).count();
        // One column is not split, but may have a separator after each cell.
        if 2 * split >= last.len() || last.iter().all(|line| aim.has_data(line)) {
            return Ok(sheet);
        }
    }
    Ok(first)
}

/// Whether rows such as `0,5` are one number each: a single column has no semicolon to show it.
fn is_one_column_with_commas(
    lines: &[Line<'_>],
    aim: &Aim<'_>,
    choices: &Choices,
) -> Result<bool, Fault> {
    let Some(extra) = lines.len().checked_sub(aim.row_count()) else { return Ok(false) };
    let (above, body) = lines.split_at(extra);
    let Some(example) = body.iter().find(|line| line.width() == 2) else { return Ok(false) };
    if !body.iter().all(could_be_decimal) || above.last().is_some_and(|line| line.width() == 2) {
        return Ok(false);
    } else if body.iter().any(can_only_be_decimal) {
        return Ok(true);
    }
    let has_one_heading = above.last().is_some_and(|line| line.number + 1 == body[0].number);
    let firsts: Vec<Cell<'_>> = body.iter().map(|line| line.cell(0)).collect();
    match aim.columns {
        Columns::One if has_one_heading || body.len() == 1 || !counts_off(&firsts) => Ok(true),
        Columns::Policy(_) => Ok(false),
        Columns::Features | Columns::OneOrEach(_) if !has_one_heading => Ok(false),
        _ if body.iter().any(|line| line.width() == 1) => Ok(true),
        Columns::Features if body.iter().flat_map(Line::cells).all(Cell::is_bit) => Ok(false),
        _ if *choices != Choices::default() => Ok(matches!(
            (choices.index.as_deref(), choices.columns.as_deref()),
            (None | Some([]), Some([Pick::Number(1) | Pick::Heading(_)]))
        )),
        _ => Err(Fault::Ambiguous(format!(
            "{} may be one number or two. Write {{ table = …, columns = [1] }} if it is one, and give each \
             column a heading if it is two",
            quoted(rejoined(example))
        ))),
    }
}

/// Whether a cell is several, as `5 1` is in `0,5 1,5`.
fn is_between_decimals(cell: Cell<'_>, aim: &Aim<'_>) -> bool {
    let Cell::Text(text) = cell else { return false };
    let is_datum = |text: &str| Cell::Text(text).is_value() || aim.is_name(Cell::Text(text));
    text.contains(' ') && !is_datum(text) && text.split_whitespace().all(is_datum)
}

fn could_be_decimal(line: &Line<'_>) -> bool {
    let text = rejoined(line);
    line.width() <= 2 && !text.contains('.') && Cell::Text(&text).is_value()
}

/// As `1,05` and `-0,5` can.
fn can_only_be_decimal(line: &Line<'_>) -> bool {
    let fraction = line.cell(1).to_string();
    (fraction.len() > 1 && fraction.starts_with('0')) || line.cell(0) == Cell::Text("-0")
}

fn rejoined(line: &Line<'_>) -> String {
    line.cells().map(|cell| cell.to_string()).collect::<Vec<_>>().join(",")
}

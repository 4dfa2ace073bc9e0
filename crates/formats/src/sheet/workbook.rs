//! Excel workbooks.

use std::borrow::Cow;
use std::collections::BTreeMap;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::{Cells, Line, MAX_CELLS, Stored};
use crate::error::{listed, quoted};
use crate::input::Stream;
use crate::{Fault, Input};

pub(crate) struct Worksheet {
    pub(super) name: String,
    rows: BTreeMap<u32, Vec<Stored>>,
}

impl Worksheet {
    pub(super) fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let lines = self.rows.iter().map(|(&row, cells)| Line {
            number: u64::from(row) + 1,
            cells: Cells::Stored(Cow::Borrowed(cells)),
        });
        lines.filter(|line| line.width() > 0)
    }
}

/// The sheet that the input names, or else all that are not hidden.
pub(super) fn read(input: &Input<'_>) -> Result<Vec<Worksheet>, Fault> {
    check_unpacked_size(input.open()?)?;
    let mut workbook = Xlsx::new(input.open()?).map_err(|_| damaged())?;
    let all = workbook.sheets_metadata().to_vec();
    let (mut sheets, mut cells) = (Vec::new(), 0);
    for sheet in all.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
        let is_wanted = match &input.part {
            Some(name) => name.to_lowercase() == sheet.name.to_lowercase(),
            None => sheet.visible == SheetVisible::Visible,
        };
        if is_wanted {
            sheets.push(read_sheet(&mut workbook, &sheet.name, &mut cells)?);
        }
    }
    match &input.part {
        Some(name) if sheets.is_empty() => Err(Fault::Invalid(format!(
            "there is no sheet {}; there are {}",
            quoted(name),
            listed(all.iter().map(|sheet| &sheet.name))
        ))),
        _ => Ok(sheets),
    }
}

fn check_unpacked_size(stream: impl Stream) -> Result<(), Fault> {
    let mut archive = zip::ZipArchive::new(stream).map_err(|_| damaged())?;
    let mut bytes = 0.0;
    for member in 0..archive.len() {
        bytes += archive.by_index_raw(member).map_err(|_| damaged())?.size() as f64;
    }
    crate::check_bytes(bytes, "it unpacks to")
}

fn read_sheet(
    workbook: &mut Xlsx<impl Stream>,
    name: &str,
    cells: &mut usize,
) -> Result<Worksheet, Fault> {
    let mut reader = workbook.worksheet_cells_reader(name).map_err(|_| damaged())?;
    let mut rows: BTreeMap<u32, Vec<Stored>> = BTreeMap::new();
    let mut put =
        |rows: &mut BTreeMap<u32, Vec<Stored>>, (row, column): (u32, u32), value: Stored| {
            let (row, column) = (rows.entry(row).or_default(), column as usize);
            let length = row.len().max(column + 1);
            // A merged cell counts each time, so that many of them cannot take for ever.
            *cells += (length - row.len()).max(1);
            if *cells > MAX_CELLS {
                return Err(Fault::TooLarge(format!("it is past the limit of {MAX_CELLS} cells")));
            }
            row.resize(length, Stored::Empty);
            row[column] = value;
            Ok(())
        };
    while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(|_| damaged())? {
        let uncalculated = || Stored::Text("a formula with no stored result".into());
        if let Some(value) =
            stored(&cell.value).or_else(|| cell.formula.as_ref().map(|_| uncalculated()))
        {
            put(&mut rows, cell.pos, value)?;
        }
    }
    drop(reader);
    // A cell that is merged downward stands for each of its rows, as pandas writes a repeated label.
    for merged in workbook.merge_cells_by_sheet_name(name).map_err(|_| damaged())? {
        let ((top, column), (bottom, _)) = (merged.start, merged.end);
        let Some(value) = rows.get(&top).and_then(|row| row.get(column as usize)).cloned() else {
            continue;
        };
        let below: Vec<u32> =
            rows.range(top..=bottom.max(top)).skip(1).map(|(&row, _)| row).collect();
        for row in below {
            put(&mut rows, (row, column), value.clone())?;
        }
    }
    Ok(Worksheet { name: name.to_owned(), rows })
}

fn stored(value: &DataRef<'_>) -> Option<Stored> {
    let text = match value {
        DataRef::Empty => return None,
        DataRef::Int(number) => return Some(Stored::Number(*number as f64)),
        DataRef::Float(number) => return Some(Stored::Number(*number)),
        DataRef::String(text) => text.clone(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::Bool(flag) => flag.to_string(),
        // A spreadsheet makes a date of 1/2, and stores it as a number that must not pass for one.
        DataRef::DateTime(date) => format!("a date, stored as {}", date.as_f64()),
        DataRef::DateTimeIso(date) | DataRef::DurationIso(date) => format!("the date {date}"),
        DataRef::Error(error) => format!("the error {error}"),
    };
    Some(Stored::Text(text.into()))
}

fn damaged() -> Fault {
    Fault::Unreadable(
        "it is not an .xlsx workbook, or it is damaged or has a password; save it again".into(),
    )
}

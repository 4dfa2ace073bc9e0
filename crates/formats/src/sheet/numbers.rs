//! Numbers as spreadsheets write them. The decimal mark is a property of the whole file.

use super::Cell;
use crate::Fault;
use crate::error::quoted;

/// Which mark a file's numbers use, as far as they show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Notation {
    decimal_mark: Option<char>,
    /// The mark that files with this separator have.
    customary: char,
}

impl Notation {
    pub(crate) fn new(separator: Option<u8>) -> Self {
        Self { decimal_mark: None, customary: if separator == Some(b';') { ',' } else { '.' } }
    }

    /// Takes the mark of the first cell that can be read in only one way, and says whether it is known.
    pub(crate) fn learn<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> bool {
        let mark = |cell: Cell<'_>| match cell {
            Cell::Text(text) if text.contains(['.', ',']) => {
                match [read(text, '.'), read(text, ',')] {
                    [Some(_), None] => Some('.'),
                    [None, Some(_)] => Some(','),
                    _ => None,
                }
            }
            _ => None,
        };
        self.decimal_mark = self.decimal_mark.or_else(|| cells.into_iter().find_map(mark));
        self.decimal_mark.is_some()
    }

    /// The value of a cell; NaN if it is empty.
    pub(crate) fn number(self, cell: Cell<'_>) -> Result<f64, Fault> {
        let text = match cell {
            Cell::Empty => return Ok(f64::NAN),
            Cell::Number(number) => return Ok(number),
            Cell::Text(text) => text,
        };
        let mark = self.decimal_mark.unwrap_or(self.customary);
        let other_mark = if mark == '.' { ',' } else { '.' };
        match (read(text, mark), self.decimal_mark) {
            (Some(value), None) if text.contains(other_mark) => Err(Fault::Ambiguous(format!(
                "{} may be {value} or {}; write it without grouping, or with more decimals",
                quoted(text),
                read(text, other_mark).unwrap_or(value)
            ))),
            (Some(value), _) => Ok(value),
            (None, _) if is_value(text) => Err(Fault::Ambiguous(format!(
                "{} does not have the decimal mark `{mark}` of the numbers before it",
                quoted(text)
            ))),
            (None, _) => Err(Fault::Invalid(format!("{} is not a number", quoted(text)))),
        }
    }
}

/// Whether a text has a value in any notation.
pub(super) fn is_value(text: &str) -> bool {
    read(text, '.').or_else(|| read(text, ',')).is_some()
}

/// The value of a number, a fraction, a boolean, or R's mark for a missing number.
fn read(text: &str, decimal_mark: char) -> Option<f64> {
    if let Some((above, below)) = text.split_once(['/', '⁄']) {
        let quotient = decimal(above.trim(), decimal_mark)? / decimal(below.trim(), decimal_mark)?;
        return quotient.is_finite().then_some(quotient);
    }
    match text {
        "NA" => Some(f64::NAN),
        _ if text.eq_ignore_ascii_case("true") => Some(1.0),
        _ if text.eq_ignore_ascii_case("false") => Some(0.0),
        _ => decimal(text, decimal_mark),
    }
}

/// The value of a number under one decimal mark. The other mark may only group thousands.
fn decimal(cell: &str, decimal_mark: char) -> Option<f64> {
    if let Some(plain) = cell.parse().ok().filter(|_| decimal_mark == '.' || !cell.contains('.')) {
        return Some(plain);
    }
    let (cell, divisor) =
        cell.strip_suffix('%').map_or((cell, 1.0), |number| (number.trim_end(), 100.0));
    let (digits, sign) = cell.strip_prefix(['-', '−']).map_or((cell, 1.0), |digits| (digits, -1.0));
    let (whole, fraction) = digits.split_once(decimal_mark).unwrap_or((digits, ""));
    let groups: Vec<&str> = whole.split(['.', ',', ' ', '\u{a0}', '\u{202f}', '\'']).collect();
    let is_grouped = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    let point = if digits.contains(decimal_mark) { "." } else { "" };
    let value: f64 = format!("{}{point}{fraction}", groups.concat()).parse().ok()?;
    (groups.len() == 1 || is_grouped).then_some(sign * value / divisor)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(cells: &[&str], separator: u8) -> Result<Vec<f64>, Fault> {
        let cells = cells.iter().copied().map(Cell::Text);
        let mut notation = Notation::new(Some(separator));
        notation.learn(cells.clone());
        cells.map(|cell| notation.number(cell)).collect()
    }

    #[test]
    fn one_plain_number_settles_the_mark_for_the_file() {
        assert_eq!(
            numbers(&["1.000", "0,5", "−1,5E-1", "25%"], b';'),
            Ok(vec![1000.0, 0.5, -0.15, 0.25])
        );
        assert_eq!(numbers(&["1.000", "0.5", "1,234.5"], b';'), Ok(vec![1.0, 0.5, 1234.5]));
        assert_eq!(
            (numbers(&["1,250"], b';'), numbers(&["1.250"], b',')),
            (Ok(vec![1.25]), Ok(vec![1.25]))
        );
    }

    #[test]
    fn a_cell_may_be_a_fraction_or_a_boolean() {
        let cells = ["1/4", "-3 / 2", "TRUE", "False", "0,5/2"];
        assert_eq!(numbers(&cells, b';'), Ok(vec![0.25, -1.5, 1.0, 0.0, 0.25]));
        for cell in ["1/0", "1/2/2024", "1 1/2", "m/s"] {
            assert!(matches!(numbers(&[cell], b','), Err(Fault::Invalid(_))), "{cell}");
        }
    }

    #[test]
    fn what_could_be_either_is_refused() {
        for (cells, separator) in
            [(&["1,250"][..], b'\t'), (&["1.250"], b';'), (&["0.5", "0,5"], b';')]
        {
            assert!(matches!(numbers(cells, separator), Err(Fault::Ambiguous(_))), "{cells:?}");
        }
    }
}

//! Numbers as spreadsheets write them. The decimal mark is a property of the whole file.

use crate::Fault;

/// Which mark a file's numbers use, as far as they show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Notation {
    decimal_mark: Option<char>,
    separator: u8,
}

impl Notation {
    /// The notation of the first cell that can be read in only one way.
    pub(crate) fn of<'a>(cells: impl IntoIterator<Item = &'a str>, separator: u8) -> Self {
        let mut notation = Self { decimal_mark: None, separator };
        cells.into_iter().for_each(|cell| notation.observe(cell));
        notation
    }

    pub(crate) fn observe(&mut self, cell: &str) {
        if self.decimal_mark.is_none() {
            self.decimal_mark = match (read(cell, '.'), read(cell, ',')) {
                (Some(_), None) => Some('.'),
                (None, Some(_)) => Some(','),
                _ => None,
            };
        }
    }

    pub(crate) fn number(self, cell: &str) -> Result<f64, Fault> {
        let customary = if self.separator == b';' { ',' } else { '.' };
        match (self.decimal_mark, read(cell, '.'), read(cell, ',')) {
            (_, None, None) if cell.is_empty() => Err(Fault::Invalid("the cell is empty".into())),
            (_, None, None) => Err(Fault::Invalid(format!("`{cell}` is not a number"))),
            (Some(mark), ..) => read(cell, mark).ok_or_else(|| {
                Fault::Ambiguous(format!(
                    "`{cell}` does not have the decimal mark `{mark}` of the numbers before it"
                ))
            }),
            (None, Some(with_point), Some(with_comma))
                if with_point != with_comma
                    && !with_point.is_nan()
                    && !cell.contains(customary) =>
            {
                Err(Fault::Ambiguous(format!(
                    "`{cell}` may be {with_point} or {with_comma}; write it without grouping, or with more decimals"
                )))
            }
            (None, with_point, with_comma) => Ok(if customary == ',' {
                with_comma.or(with_point)
            } else {
                with_point.or(with_comma)
            }
            .unwrap_or(f64::NAN)),
        }
    }
}

/// Whether a cell is a number in any notation.
pub(crate) fn is_number(cell: &str) -> bool {
    read(cell, '.').or_else(|| read(cell, ',')).is_some()
}

/// The value of a cell under one decimal mark. The other mark may only group thousands.
fn read(cell: &str, decimal_mark: char) -> Option<f64> {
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
        let notation = Notation::of(cells.iter().copied(), separator);
        cells.iter().map(|cell| notation.number(cell)).collect()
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
    fn what_could_be_either_is_refused() {
        for (cells, separator) in
            [(&["1,250"][..], b'\t'), (&["1.250"], b';'), (&["0.5", "0,5"], b';')]
        {
            assert!(matches!(numbers(cells, separator), Err(Fault::Ambiguous(_))), "{cells:?}");
        }
    }
}

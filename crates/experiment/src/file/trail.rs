//! How a reading went through the file, so that one case of it can be written out by itself.

use std::collections::BTreeMap;
use std::ops::Range;

use meanpath_verify::Fraction;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// A float tells which decimal it was read from if that has at most so many digits.
const SURE_DIGITS: usize = 15;
/// No problem with more long numbers than this is small enough for a certificate.
const MOST_SPELLINGS: usize = 50_000;

/// What one reading of a section met. Places are first bytes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Trail {
    /// For each list that is swept, the element that was taken.
    pub(crate) choices: BTreeMap<usize, usize>,
    /// Each `{ between = [a, b] }`.
    pub(crate) ranges: BTreeMap<usize, Between>,
    /// The fractions and the long decimals, by the bits of their floats. None where two of them have the same.
    spellings: BTreeMap<u64, Option<Fraction>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Between {
    pub(crate) key: String,
    pub(crate) ends: [f64; 2],
    pub(crate) span: Range<usize>,
}

impl Trail {
    pub(super) fn note_number(&mut self, float: f64, written: &str) {
        let digits = written
            .trim_start_matches(['-', '+', '0', '.'])
            .bytes()
            .take_while(|byte| !b"eE".contains(byte));
        let is_told =
            !written.contains('/') && digits.filter(u8::is_ascii_digit).count() <= SURE_DIGITS;
        if !is_told && self.spellings.len() < MOST_SPELLINGS {
            self.note_spelling(float.to_bits(), written.parse().ok());
        }
    }

    fn note_spelling(&mut self, bits: u64, fraction: Option<Fraction>) {
        let known = self.spellings.entry(bits).or_insert_with(|| fraction.clone());
        known.take_if(|known| Some(&*known) != fraction.as_ref());
    }

    /// All that some readings met.
    pub(crate) fn joined<'a>(trails: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for Self { choices, ranges, spellings } in trails {
            all.choices.extend(choices);
            all.ranges.extend(ranges.clone());
            spellings
                .iter()
                .for_each(|(&bits, fraction)| all.note_spelling(bits, fraction.clone()));
        }
        all
    }

    /// The number that was written for a float, unless that cannot be told.
    pub(crate) fn fraction(&self, float: f64) -> Option<Fraction> {
        self.spellings
            .get(&float.to_bits())
            .cloned()
            .unwrap_or_else(|| meanpath_certify::numbers::meant_by(float))
    }
}

/// Writes parts of a file with each sweep at one element, and each range at one number.
pub(crate) struct Pinning<'a> {
    pub(crate) text: &'a str,
    pub(crate) choices: &'a BTreeMap<usize, usize>,
    pub(crate) numbers: &'a BTreeMap<usize, f64>,
}

impl Pinning<'_> {
    /// `key = value` for each entry, in the order of the file.
    pub(crate) fn assignments(&self, table: &DeTable<'_>) -> Vec<String> {
        let mut entries = Vec::from_iter(table);
        entries.sort_by_key(|(key, _)| key.span().start);
        entries
            .into_iter()
            .map(|(key, value)| format!("{} = {}", &self.text[key.span()], self.value(value)))
            .collect()
    }

    fn value(&self, value: &Spanned<DeValue<'_>>) -> String {
        let place = value.span().start;
        match (value.get_ref(), self.choices.get(&place), self.numbers.get(&place)) {
            (DeValue::Table(_), _, Some(number)) => format!("{number:?}"),
            (DeValue::Table(table), ..) => format!("{{ {} }}", self.assignments(table).join(", ")),
            (DeValue::Array(items), Some(&chosen), _) => self.value(&items[chosen]),
            (DeValue::Array(items), ..) => format!(
                "[{}]",
                Vec::from_iter(items.iter().map(|item| self.value(item))).join(", ")
            ),
            _ => self.text[value.span()].to_owned(),
        }
    }
}

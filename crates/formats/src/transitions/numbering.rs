//! From the labels of a table to the numbers of its states, or of its actions.

use std::collections::HashMap;
use std::fmt::Write;

use indexmap::IndexMap;
use unicode_normalization::UnicodeNormalization;

use crate::Fault;
use crate::error::{Placed, index, quoted};
use crate::sheet::Cell;

/// Looking for slips of the pen compares no more than this many pairs of names.
const MOST_COMPARISONS: usize = 10_000_000;

/// The labels that a table has shown so far.
pub(crate) struct Seen {
    /// `state` or `action`.
    noun: &'static str,
    labels: IndexMap<String, Sighting>,
    spelling: String,
}

struct Sighting {
    first_line: u64,
    /// The line of the first row that is its own; none for a state that is only entered.
    own_line: Option<u64>,
}

/// What became of the labels.
pub(crate) struct Numbering {
    /// The number of each label, in the order in which they were seen.
    pub(crate) numbers: Vec<u32>,
    /// Empty if each goes by its number.
    pub(crate) names: Vec<String>,
    pub(crate) count: usize,
    /// Whether the numbers would be the same if the rows were sorted another way.
    pub(crate) is_ordered: bool,
    pub(crate) counts_from_one: bool,
}

impl Numbering {
    /// Says which of them count from 1, if any do.
    pub(crate) fn note(states: &Self, actions: &Self) -> Option<String> {
        let which = match (states.counts_from_one, actions.counts_from_one) {
            (true, true) => "States and actions",
            (true, false) => "States",
            (false, true) => "Actions",
            (false, false) => return None,
        };
        Some(format!("{which} count from 1."))
    }
}

impl Seen {
    pub(crate) fn new(noun: &'static str) -> Self {
        Self { noun, labels: IndexMap::new(), spelling: String::new() }
    }

    /// Notes a label, and returns its place among those seen.
    pub(crate) fn see(&mut self, cell: Cell<'_>, line: u64, is_own_row: bool) -> usize {
        self.spelling.clear();
        write!(self.spelling, "{cell}").ok();
        if !self.spelling.is_ascii() {
            self.spelling = self.spelling.nfc().collect();
        }
        let place = self.labels.get_index_of(&self.spelling).unwrap_or_else(|| {
            let sighting = Sighting { first_line: line, own_line: None };
            self.labels.insert_full(self.spelling.clone(), sighting).0
        });
        if is_own_row {
            self.labels[place].own_line.get_or_insert(line);
        }
        place
    }

    /// Numbers the labels in the order of `listed` or, if that is empty, by themselves.
    pub(crate) fn number(&self, listed: &[String]) -> Result<Numbering, Placed> {
        self.number_among(listed, None)
    }

    /// The same, where there may be known to be so many, not all of which were seen.
    pub(crate) fn number_among(
        &self,
        listed: &[String],
        known: Option<usize>,
    ) -> Result<Numbering, Placed> {
        if !listed.is_empty() {
            return self.as_listed(listed);
        }
        match self.labels.keys().map(|label| whole_number(label)).collect::<Option<Vec<_>>>() {
            Some(numbers) => self.as_numbers(&numbers, known),
            None => self.check_spelling().map(|()| self.as_names()),
        }
    }

    /// Whole numbers stand for themselves. They count from 1 if that is the least, unless there is known to be room for a 0.
    fn as_numbers(&self, written: &[f64], known: Option<usize>) -> Result<Numbering, Placed> {
        let has_room =
            known.is_some_and(|count| written.iter().all(|&number| number < count as f64));
        let counts_from_one = written.iter().copied().reduce(f64::min) == Some(1.0) && !has_room;
        let mut numbers = Vec::new();
        for (number, (label, sighting)) in written.iter().zip(&self.labels) {
            let number = index(number - f64::from(counts_from_one), label);
            numbers.push(number.map_err(|fault| fault.at(sighting.first_line))? as u32);
        }
        let count =
            numbers.iter().max().map_or(0, |last| *last as usize + 1).max(known.unwrap_or(0));
        let names = (1..=count).filter(|_| counts_from_one).map(|n| n.to_string()).collect();
        Ok(Numbering { numbers, names, count, is_ordered: true, counts_from_one })
    }

    /// Any numbers come first and in order, then the names in the order of their first rows.
    fn as_names(&self) -> Numbering {
        let rank = |(label, sighting): (&String, &Sighting)| {
            (
                whole_number(label).map_or(u64::MAX, |n| n as u64),
                sighting.own_line.unwrap_or(u64::MAX),
            )
        };
        let ranks: Vec<_> = self.labels.iter().map(rank).collect();
        let mut order: Vec<usize> = (0..ranks.len()).collect();
        order.sort_by_key(|&place| ranks[place]);
        let mut numbers = vec![0; order.len()];
        for (number, &place) in order.iter().enumerate() {
            numbers[place] = number as u32;
        }
        let labels: Vec<&String> = self.labels.keys().collect();
        let named: Vec<_> = self.labels.iter().filter(|(l, _)| whole_number(l).is_none()).collect();
        // One name for the end, after numbered states, leaves nothing open.
        let is_ordered =
            labels.len() == 1 || matches!(named[..], [(_, end)] if end.own_line.is_none());
        Numbering {
            numbers,
            names: order.iter().map(|&place| labels[place].clone()).collect(),
            count: order.len(),
            is_ordered,
            counts_from_one: false,
        }
    }

    fn as_listed(&self, listed: &[String]) -> Result<Numbering, Placed> {
        let key = |label: &str| match label.parse::<f64>() {
            Ok(number) => number.to_string(),
            Err(_) => label.trim().nfc().collect(),
        };
        let (noun, mut places) = (self.noun, HashMap::new());
        for (place, name) in listed.iter().enumerate() {
            if places.insert(key(name), place as u32).is_some() {
                return Err(
                    Fault::Invalid(format!("`{noun}s` lists {} twice", quoted(name))).into()
                );
            }
        }
        let mut numbers = Vec::new();
        for (label, sighting) in &self.labels {
            let unlisted = || format!("the {noun} {} is not among `{noun}s`", quoted(label));
            let place = places.get(&key(label));
            numbers.push(*place.ok_or_else(|| Fault::Invalid(unlisted()).at(sighting.first_line))?);
        }
        let are_numbers = listed.iter().enumerate().all(|(place, name)| *name == place.to_string());
        let names = if are_numbers { Vec::new() } else { listed.to_vec() };
        Ok(Numbering {
            numbers,
            names,
            count: listed.len(),
            is_ordered: true,
            counts_from_one: false,
        })
    }

    /// A slip in a name makes a new state or action, and one without rows even ends the episode.
    fn check_spelling(&self) -> Result<(), Placed> {
        let noun = self.noun;
        let doubt = |label: &str, other: &str| {
            let fault = Fault::Ambiguous(format!(
                "the {noun} {} may be a slip for {}; spell them alike, or list both in `{noun}s` under [model]",
                quoted(label),
                quoted(other)
            ));
            Err(fault.at(self.labels[label].first_line))
        };
        let (with_rows, entered): (Vec<&str>, Vec<&str>) = (self.labels.keys().map(String::as_str))
            .partition(|&label| self.labels[label].own_line.is_some());
        let mut known = HashMap::new();
        for label in with_rows.iter().chain(&entered) {
            if let Some(other) = known.insert(Cell::Text(label).loosely(), label) {
                return doubt(label, other);
            }
        }
        for label in entered.iter().take(MOST_COMPARISONS / with_rows.len().max(1)) {
            if let Some(other) = with_rows.iter().find(|other| is_typo(label, other)) {
                return doubt(label, other);
            }
        }
        Ok(())
    }
}

fn whole_number(label: &str) -> Option<f64> {
    Cell::Text(label).whole_number()
}

/// Whether two words differ by one letter that is added, dropped, or swapped with its neighbor. Names
/// of a series differ by a letter that is changed, or by digits.
fn is_typo(word: &str, other: &str) -> bool {
    const LENGTHS: std::ops::RangeInclusive<usize> = 3..=40;
    let is_plain = |word: &str| LENGTHS.contains(&word.len()) && !word.contains(char::is_numeric);
    if word.len().abs_diff(other.len()) > 1 || !is_plain(word) || !is_plain(other) {
        return false;
    }
    strsim::hamming(word, other) != Ok(1) && strsim::osa_distance(word, other) == 1
}

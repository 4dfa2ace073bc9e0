//! How the labels of a table meet the states or the actions of a model.

use std::cell::OnceCell;
use std::collections::HashMap;

use crate::Fault;
use crate::error::{quoted, shortened};
use crate::sheet::Cell;

/// What the rows or the columns of a matrix stand for.
#[derive(Clone, Copy, Debug)]
pub struct Labels<'a> {
    /// What one of them is, such as `state`.
    pub noun: &'static str,
    /// How many there are.
    pub count: usize,
    /// Their names, if they have any.
    pub names: &'a [String],
    /// Whether they have an order. Names that were met in a table have only that of its rows.
    pub is_ordered: bool,
}

impl Labels<'_> {
    /// This many, without names.
    pub fn numbered(noun: &'static str, count: usize) -> Self {
        Self { noun, count, names: &[], is_ordered: true }
    }

    /// Refuses to take them by position if they have no order.
    pub fn check_order(&self) -> Result<(), Fault> {
        const SHOWN: usize = 12;
        if self.is_ordered {
            return Ok(());
        }
        let mut names: Vec<String> =
            self.names.iter().take(SHOWN).map(|name| format!("{:?}", shortened(name))).collect();
        names.extend((self.names.len() > SHOWN).then(|| "…".to_owned()));
        Err(Fault::Ambiguous(format!(
            "the model's {noun}s have names but no order, and this does not name them. Use a table that does, \
             or give the order under [model], such as {noun}s = [{}]",
            names.join(", "),
            noun = self.noun
        )))
    }

    /// One of them, for a message.
    pub fn describe(&self, index: usize) -> String {
        match self.names.get(index) {
            Some(name) => format!("{} {}", self.noun, quoted(name)),
            None => format!("{} {index}", self.noun),
        }
    }
}

/// Finds the state or the action that a cell names.
pub(super) struct Lookup<'a> {
    pub(super) labels: Labels<'a>,
    exact: HashMap<&'a str, usize>,
    /// None where two names are alike.
    loose: OnceCell<HashMap<String, Option<usize>>>,
}

impl<'a> Lookup<'a> {
    pub(super) fn new(labels: Labels<'a>) -> Self {
        let exact = labels.names.iter().map(String::as_str).zip(0..).collect();
        Self { labels, exact, loose: OnceCell::new() }
    }

    pub(super) fn find(&self, cell: Cell<'_>) -> Option<usize> {
        if self.labels.names.is_empty() {
            return cell.whole_number().map(|n| n as usize).filter(|&n| n < self.labels.count);
        }
        let loose = || {
            let mut loose = HashMap::new();
            for (index, name) in self.labels.names.iter().enumerate() {
                let entry = loose.entry(Cell::Text(name).loosely());
                entry.and_modify(|alike| *alike = None).or_insert(Some(index));
            }
            loose
        };
        let exact = self.exact.get(cell.to_string().as_str()).copied();
        exact.or_else(|| *self.loose.get_or_init(loose).get(&cell.loosely())?)
    }

    /// Whether a cell is one of the names, and not just a number.
    pub(super) fn is_name(&self, cell: Cell<'_>) -> bool {
        cell.is_word() && self.find(cell).is_some()
    }

    /// Where each label belongs, or none if they are words that mean nothing here.
    ///
    /// Labels are names or numbers of the model, perhaps within a [`Series`].
    /// Failing that, they may count all of them off. Only with `may_be_partial` may some be left out.
    pub(super) fn places(
        &self,
        labels: &[Cell<'_>],
        may_be_partial: bool,
    ) -> Result<Option<Vec<usize>>, Misfit> {
        let (noun, count) = (self.labels.noun, self.labels.count);
        let invalid = |fault: String, label| Err(Misfit { fault: Fault::Invalid(fault), label });
        let series =
            Series::of(labels).filter(|_| !labels.iter().all(|&label| self.is_name(label)));
        if let Some(Series { stem, .. }) = &series
            && matches!(
                (noun, &*stem.to_lowercase()),
                ("state", "action") | ("action", "state" | "s")
            )
        {
            return invalid(
                format!("{} is no {noun}; is the table transposed?", quoted(labels[0])),
                Some(0),
            );
        }
        for cells in [Some(labels), series.as_ref().map(|series| &series.differences[..])]
            .into_iter()
            .flatten()
        {
            let named: Option<Vec<usize>> = cells.iter().map(|&cell| self.find(cell)).collect();
            let is_usable =
                |places: &Vec<usize>| may_be_partial || cells[0].is_word() || self.is_whole(places);
            if let Some(places) = named.filter(is_usable) {
                return Ok(Some(places));
            }
            if let Some(places) = counted(cells).filter(|places| self.is_whole(places)) {
                self.labels.check_order().map_err(|fault| Misfit { fault, label: None })?;
                return Ok(Some(places));
            }
        }
        if labels.iter().all(|&label| label.is_word() && self.find(label).is_none()) {
            let doubt = format!(
                "labels such as {} name no {noun}, and are out of order; sort them, or use the model's own",
                quoted(labels[0])
            );
            return if are_rising(labels) { Ok(None) } else { invalid(doubt, None) };
        }
        let label = labels.iter().position(|&label| self.find(label).is_none());
        match label.map(|label| labels[label]) {
            Some(Cell::Empty) => invalid(format!("the {noun} is left empty"), label),
            Some(unknown) => invalid(format!("the model has no {noun} {}", quoted(unknown)), label),
            None => invalid(format!("it must hold each of the {count} {noun}s once"), None),
        }
    }

    fn is_whole(&self, places: &[usize]) -> bool {
        let mut is_covered = vec![false; self.labels.count];
        for &place in places {
            match is_covered.get_mut(place) {
                Some(covered) => *covered = true,
                None => return false,
            }
        }
        !is_covered.contains(&false)
    }
}

/// Why labels do not fit, and which of them is to blame.
pub(super) struct Misfit {
    pub(super) fault: Fault,
    pub(super) label: Option<usize>,
}

/// The positions that whole numbers stand for. R and spreadsheets count from 1.
pub(super) fn counted(cells: &[Cell<'_>]) -> Option<Vec<usize>> {
    let numbers: Vec<usize> =
        cells.iter().map(|cell| cell.whole_number().map(|n| n as usize)).collect::<Option<_>>()?;
    let first = usize::from(!numbers.contains(&0));
    Some(numbers.iter().map(|number| number - first).collect())
}

/// Whether cells hold each of 0, 1, … once, or each of 1, 2, …
pub(super) fn counts_off(cells: &[Cell<'_>]) -> bool {
    counted(cells).is_some_and(|mut places| {
        places.sort_unstable();
        places.into_iter().eq(0..cells.len())
    })
}

/// The runs of letters and of digits in a label.
fn words(label: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), label);
    while let Some(start) = rest.find(char::is_alphanumeric) {
        rest = &rest[start..];
        let is_number = rest.starts_with(char::is_numeric);
        let ends = |c: char| !c.is_alphanumeric() || c.is_numeric() != is_number;
        let (word, after) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
        words.push(word);
        rest = after;
    }
    words
}

/// Labels such as `p_left` and `p_right`, which differ in one word after a first that they share.
struct Series<'a> {
    stem: &'a str,
    differences: Vec<Cell<'a>>,
}

impl<'a> Series<'a> {
    fn of(labels: &[Cell<'a>]) -> Option<Self> {
        let in_words =
            |label: &Cell<'a>| if let Cell::Text(text) = *label { Some(words(text)) } else { None };
        let all: Vec<Vec<&str>> = labels.iter().map(in_words).collect::<Option<_>>()?;
        let first =
            all.first().filter(|first| all.iter().all(|other| other.len() == first.len()))?;
        let mut varying =
            (0..first.len()).filter(|&at| all.iter().any(|other| other[at] != first[at]));
        let at = varying.next().filter(|&at| at > 0 && varying.next().is_none())?;
        let differences = all.iter().map(|label| Cell::Text(label[at])).collect();
        first[0].starts_with(char::is_alphabetic).then_some(Self { stem: first[0], differences })
    }
}

/// Whether the numbers within labels such as `(0, 1)` rise, as they do if nobody has reordered them.
fn are_rising(labels: &[Cell<'_>]) -> bool {
    let numbers = |label: &Cell<'_>| -> Vec<u64> {
        words(&label.to_string()).iter().filter_map(|word| word.parse().ok()).collect()
    };
    labels.iter().map(numbers).filter(|numbers| !numbers.is_empty()).is_sorted()
}

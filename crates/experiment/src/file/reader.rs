//! Typed access to the parsed file, which keeps every value's place and expands the sweeps.
//!
//! Nothing lists which keys can be swept. A section is simply read: whenever it asks for one value
//! and finds a list, that list becomes an axis, and the section is read again for each combination.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use meanpath_formats::shortened;
use serde_json::Value as Json;
use toml::Spanned;
use toml::de::DeTable;

use super::{Entry, Intake, Trail};
use crate::error::{check_memory, suggestion};
use crate::{Error, Source};

pub(crate) const MAX_CASES: usize = 1_000_000;
/// About what one case takes before it has any curve.
const BYTES_PER_CASE: f64 = 8000.0;

/// The settings that were read, by dotted key, each with whether it is swept.
pub(crate) type Parameters = IndexMap<String, (Json, bool)>;

/// One combination of a sweep, and what it was read as.
pub(crate) struct Swept<T> {
    pub(crate) value: T,
    pub(crate) parameters: Parameters,
    pub(crate) trail: Arc<Trail>,
}

pub(crate) struct Context<'a> {
    pub(crate) source: &'a Source,
    /// For each list in the file by its first byte, the element to use. The default is the first.
    pub(super) chosen: RefCell<BTreeMap<usize, usize>>,
    /// The lists that the current reading has met, with their lengths.
    pub(super) axes: RefCell<BTreeMap<usize, usize>>,
    pub(super) parameters: RefCell<Parameters>,
    pub(super) trail: RefCell<Trail>,
    pub(crate) intake: RefCell<Intake>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(source: &'a Source) -> Self {
        Self {
            source,
            chosen: RefCell::default(),
            axes: RefCell::default(),
            parameters: RefCell::default(),
            trail: RefCell::default(),
            intake: RefCell::default(),
        }
    }

    pub(crate) fn table(&'a self, entries: &'a DeTable<'a>) -> Table<'a> {
        Table::new(self, entries, 0..0, "")
    }
}

pub(crate) struct Table<'a> {
    pub(crate) context: &'a Context<'a>,
    entries: &'a DeTable<'a>,
    span: Range<usize>,
    /// What goes before its keys in the parameters.
    prefix: String,
    asked: RefCell<Vec<String>>,
}

impl<'a> Table<'a> {
    pub(super) fn new(
        context: &'a Context<'a>,
        entries: &'a DeTable<'a>,
        span: Range<usize>,
        prefix: &str,
    ) -> Self {
        Self { context, entries, span, prefix: prefix.to_owned(), asked: RefCell::default() }
    }

    /// The value of a key as it is written.
    pub(crate) fn get(&self, key: &str) -> Option<Entry<'a>> {
        if !self.asked.borrow().iter().any(|asked| asked == key) {
            self.asked.borrow_mut().push(key.to_owned());
        }
        self.entries.get(key).map(|value| Entry {
            context: self.context,
            value,
            key: format!("{}{key}", self.prefix),
        })
    }

    /// The same, or the first element of a sweep of arrays. That does not count as asking for it.
    pub(crate) fn peek(&self, key: &str) -> Option<Entry<'a>> {
        let entry =
            Entry { context: self.context, value: self.entries.get(key)?, key: key.to_owned() };
        let first = entry.items().and_then(|mut items| items.next());
        Some(
            first
                .filter(|first| first.as_text().is_some() && first.as_number().is_none())
                .unwrap_or(entry),
        )
    }

    /// One value of a key, where a list is a sweep.
    pub(crate) fn setting(&self, key: &str) -> Result<Option<Entry<'a>>, Error> {
        self.get(key).map(Entry::chosen).transpose()
    }

    /// The same for a key whose one value may be a list of numbers or of rows.
    pub(crate) fn array_setting(&self, key: &str) -> Result<Option<Entry<'a>>, Error> {
        let is_array = |entry: &Entry<'_>| {
            entry.items().is_some_and(|mut items| {
                items.all(|item| {
                    item.as_number().is_some() || (item.as_text().is_none() && !item.is_table())
                })
            })
        };
        self.get(key)
            .map(|entry| if is_array(&entry) { Ok(entry) } else { entry.chosen() })
            .transpose()
    }

    pub(crate) fn required(&self, key: &str) -> Result<Entry<'a>, Error> {
        self.setting(key)?.ok_or_else(|| self.missing(key, ""))
    }

    /// A setting as `convert` reads it, if it is there.
    pub(crate) fn optional<T>(
        &self,
        key: &str,
        convert: impl FnOnce(&Entry<'a>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.setting(key)?.as_ref().map(convert).transpose()
    }

    pub(crate) fn number_or(&self, key: &str, default: f64) -> Result<f64, Error> {
        Ok(self.optional(key, Entry::number)?.unwrap_or(default))
    }

    pub(crate) fn count_or(&self, key: &str, default: usize) -> Result<usize, Error> {
        Ok(self.optional(key, Entry::count)?.unwrap_or(default))
    }

    /// Puts a default among the parameters.
    pub(crate) fn record(&self, key: &str, value: f64) {
        self.context
            .parameters
            .borrow_mut()
            .insert(format!("{}{key}", self.prefix), (value.into(), false));
    }

    /// The error for a key that is not there; most likely it is, misspelled.
    pub(crate) fn missing(&self, key: &str, remedy: &str) -> Error {
        let asked = self.asked.borrow();
        let is_slip = |other: &str| {
            !asked.iter().any(|asked| asked == other)
                && strsim::damerau_levenshtein(&other.to_lowercase(), key) <= 2
        };
        match self.entries.keys().find(|other| is_slip(other.get_ref())) {
            Some(slip) => Error::at(
                self.context.source,
                slip.span(),
                format!("unknown key `{}`; did you mean `{key}`?", slip.get_ref()),
            ),
            None => self.error(format!("`{}{key}` is missing{remedy}", self.prefix)),
        }
    }

    pub(crate) fn error(&self, message: impl Display) -> Error {
        Error::at(self.context.source, self.span.clone(), message)
    }

    /// An error at a key's value or, if the key is not there, at the table.
    pub(crate) fn error_at(&self, key: &str, message: impl Display) -> Error {
        Error::at(
            self.context.source,
            self.entries.get(key).map_or(self.span.clone(), Spanned::span),
            message,
        )
    }

    /// Refuses any key that nothing has asked for.
    pub(crate) fn finish(&self) -> Result<(), Error> {
        let asked = self.asked.borrow();
        let unknown = self
            .entries
            .keys()
            .filter(|key| !asked.iter().any(|asked| asked == key.get_ref()))
            .min_by_key(|key| key.span().start);
        unknown.map_or(Ok(()), |key| {
            let advice = suggestion(key.get_ref(), asked.iter().map(String::as_str));
            Err(Error::at(
                self.context.source,
                key.span(),
                format!("unknown key `{}`; {advice}", shortened(key.get_ref())),
            ))
        })
    }

    /// Every key, with its value.
    pub(crate) fn entries(&self) -> Vec<(&'a str, Entry<'a>)> {
        self.entries
            .keys()
            .filter_map(|key| Some((key.get_ref().as_ref(), self.get(key.get_ref())?)))
            .collect()
    }

    /// Whether it has a key. That does not count as asking for it.
    pub(crate) fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    /// Its keys in the order of the file, each with an error that points at it.
    pub(crate) fn keys(&self) -> Vec<(&'a str, impl Fn(String) -> Error + 'a)> {
        let (source, mut keys) = (self.context.source, Vec::from_iter(self.entries.keys()));
        keys.sort_by_key(|key| key.span().start);
        keys.into_iter()
            .map(|key| {
                (key.get_ref().as_ref(), move |message| Error::at(source, key.span(), message))
            })
            .collect()
    }

    pub(crate) fn as_parsed(&self) -> &'a DeTable<'a> {
        self.entries
    }

    pub(crate) fn position(&self) -> usize {
        self.span.start
    }

    /// Reads the table once for each combination of its lists, the one written last varying fastest.
    /// Each combination will make `repeats` cases.
    pub(crate) fn sweep<T>(
        &self,
        repeats: usize,
        mut read: impl FnMut(&Self) -> Result<T, Error>,
    ) -> Result<Vec<Swept<T>>, Error> {
        let (context, mut all) = (self.context, Vec::new());
        loop {
            self.asked.take();
            let value = read(self)?;
            self.finish()?;
            all.push(Swept {
                value,
                parameters: context.parameters.take(),
                trail: Arc::new(context.trail.take()),
            });
            let (axes, mut chosen) = (context.axes.take(), context.chosen.borrow_mut());
            let cases =
                axes.values().map(|&length| length as f64).product::<f64>().max(all.len() as f64)
                    * repeats as f64;
            if cases > MAX_CASES as f64 {
                return Err(self.error(format!(
                    "the sweep has {cases} cases, which is past the limit of {MAX_CASES}"
                )));
            } else if all.len() == 1 {
                check_memory(cases * BYTES_PER_CASE, || format!("a sweep of {cases} cases"))
                    .map_err(|message| self.error(message))?;
            }
            match axes
                .into_iter()
                .rfind(|(start, length)| chosen.get(start).unwrap_or(&0) + 1 < *length)
            {
                Some((start, _)) => {
                    chosen.split_off(&(start + 1));
                    *chosen.entry(start).or_default() += 1;
                }
                None => {
                    chosen.clear();
                    return Ok(all);
                }
            }
        }
    }
}

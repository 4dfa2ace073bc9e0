//! Typed access to the parsed file, which keeps every value's place and expands the sweeps.
//!
//! Nothing lists which keys can be swept. A section is simply read: whenever it asks for one value
//! and finds a list, that list becomes an axis, and the section is read again for each combination.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;

use indexmap::IndexMap;
use meanpath_formats::shortened;
use serde_json::Value as Json;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Intake;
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
}

pub(crate) struct Context<'a> {
    pub(crate) source: &'a Source,
    /// For each list in the file by its first byte, the element to use. The default is the first.
    chosen: RefCell<BTreeMap<usize, usize>>,
    /// The lists that the current reading has met, with their lengths.
    axes: RefCell<BTreeMap<usize, usize>>,
    parameters: RefCell<Parameters>,
    pub(crate) intake: RefCell<Intake>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(source: &'a Source) -> Self {
        Self {
            source,
            chosen: RefCell::default(),
            axes: RefCell::default(),
            parameters: RefCell::default(),
            intake: RefCell::default(),
        }
    }

    pub(crate) fn table(&'a self, entries: &'a DeTable<'a>) -> Table<'a> {
        Table {
            context: self,
            entries,
            span: 0..0,
            prefix: String::new(),
            asked: RefCell::default(),
        }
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

    /// One value of a key, where a list is a sweep.
    pub(crate) fn setting(&self, key: &str) -> Result<Option<Entry<'a>>, Error> {
        self.get(key).map(Entry::chosen).transpose()
    }

    /// The same for a key whose one value may be a list of numbers or of rows.
    pub(crate) fn array_setting(&self, key: &str) -> Result<Option<Entry<'a>>, Error> {
        let is_array = |entry: &Entry<'_>| {
            entry.items().is_some_and(|mut items| {
                items.all(|item| item.as_text().is_none() && !item.is_table())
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
            all.push(Swept { value, parameters: context.parameters.take() });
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

/// A value in the file.
#[derive(Clone)]
pub(crate) struct Entry<'a> {
    pub(crate) context: &'a Context<'a>,
    value: &'a Spanned<DeValue<'a>>,
    pub(super) key: String,
}

impl<'a> Entry<'a> {
    /// The current element if this is a list, noted among the parameters.
    fn chosen(self) -> Result<Self, Error> {
        let (start, mut is_swept) = (self.value.span().start, false);
        let chosen = match self.value.get_ref().as_array() {
            Some(items) => {
                self.context.axes.borrow_mut().insert(start, items.len());
                is_swept = items.len() > 1;
                let value = items.get(*self.context.chosen.borrow().get(&start).unwrap_or(&0));
                Self {
                    value: value.ok_or_else(|| {
                        self.error(format!(
                            "`{}` is an empty list, so there is nothing to sweep",
                            self.key
                        ))
                    })?,
                    ..self
                }
            }
            None => self,
        };
        let json = match chosen.value.get_ref() {
            DeValue::Integer(_) => {
                chosen.as_count().map(Json::from).or(chosen.as_number().map(Json::from))
            }
            // JSON has no number for `inf`.
            DeValue::Float(_) => {
                Some(chosen.as_number().map_or(chosen.written().into(), Json::from))
            }
            DeValue::String(text) => Some(text.as_ref().into()),
            DeValue::Boolean(flag) => Some((*flag).into()),
            _ => is_swept.then(|| chosen.written().into()),
        };
        chosen
            .context
            .parameters
            .borrow_mut()
            .extend(json.map(|json| (chosen.key.clone(), (json, is_swept))));
        Ok(chosen)
    }

    pub(crate) fn error(&self, message: impl Display) -> Error {
        Error::at(self.context.source, self.value.span(), message)
    }

    /// An error in the formula that this string holds.
    pub(crate) fn formula_error(&self, error: &meanpath_formula::Error) -> Error {
        let start = self
            .as_text()
            .and_then(|text| self.written().find(text))
            .map(|offset| self.value.span().start + offset);
        Error::at(
            self.context.source,
            start.map_or(self.value.span(), |start| {
                start + error.span.start..start + error.span.end
            }),
            error,
        )
    }

    /// The value as it stands in the file.
    pub(crate) fn written(&self) -> &'a str {
        self.context.source.text.get(self.value.span()).unwrap_or_default()
    }

    pub(crate) fn expected(&self, wanted: &str) -> Error {
        let found = Some(self.written()).filter(|text| text.len() <= 40 && !text.contains('\n'));
        self.error(format!(
            "`{}` must be {wanted}, not {}",
            self.key,
            found.unwrap_or(&format!("this {}", self.value.get_ref().type_str()))
        ))
    }

    // An error quotes the file, which takes time. To ask what a value is, use the `as_` methods.

    pub(crate) fn number(&self) -> Result<f64, Error> {
        self.as_number().ok_or_else(|| self.expected("a finite number"))
    }

    pub(crate) fn as_number(&self) -> Option<f64> {
        let number = match self.value.get_ref() {
            DeValue::Integer(integer) if integer.radix() != 10 => {
                u64::from_str_radix(integer.as_str(), integer.radix()).ok().map(|n| n as f64)
            }
            DeValue::Integer(integer) => integer.as_str().parse().ok(),
            DeValue::Float(float) => float.as_str().parse().ok(),
            _ => None,
        };
        number.filter(|number: &f64| number.is_finite())
    }

    /// A number for which `holds` is true, as `range` says in words.
    pub(crate) fn number_where(
        &self,
        range: &str,
        holds: impl Fn(f64) -> bool,
    ) -> Result<f64, Error> {
        self.as_number().filter(|&number| holds(number)).ok_or_else(|| self.expected(range))
    }

    pub(crate) fn share(&self) -> Result<f64, Error> {
        self.number_where("a number in [0, 1]", |number| (0.0..=1.0).contains(&number))
    }

    pub(crate) fn positive(&self) -> Result<f64, Error> {
        self.number_where("a positive number", |number| number > 0.0)
    }

    /// An upper limit, where `inf` is none.
    pub(crate) fn cap(&self) -> Result<f64, Error> {
        match self.written() {
            "inf" | "+inf" => Ok(f64::INFINITY),
            _ => self.number_where("a positive number, or inf", |number| number > 0.0),
        }
    }

    /// A whole number, which may be written as 1e6.
    pub(crate) fn count(&self) -> Result<usize, Error> {
        self.as_count().ok_or_else(|| self.expected("a whole number from 0"))
    }

    fn as_count(&self) -> Option<usize> {
        let exact = self
            .value
            .get_ref()
            .as_integer()
            .and_then(|integer| usize::from_str_radix(integer.as_str(), integer.radix()).ok());
        exact.or(self
            .as_number()
            .filter(|n| n.fract() == 0.0 && (0.0..=2_f64.powi(53)).contains(n))
            .map(|n| n as usize))
    }

    /// A whole number in a range.
    pub(crate) fn count_in(&self, range: std::ops::RangeInclusive<usize>) -> Result<usize, Error> {
        let count = self.as_count().filter(|count| range.contains(count));
        count.ok_or_else(|| {
            self.expected(&format!("a whole number from {} to {}", range.start(), range.end()))
        })
    }

    pub(crate) fn text(&self) -> Result<&'a str, Error> {
        self.as_text().ok_or_else(|| self.expected("text in quotes"))
    }

    pub(crate) fn as_text(&self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub(crate) fn flag(&self) -> Result<bool, Error> {
        self.value.get_ref().as_bool().ok_or_else(|| self.expected("true or false"))
    }

    /// What one of these words stands for.
    pub(crate) fn word<T: Clone>(&self, words: &[(&str, T)]) -> Result<T, Error> {
        let text = self.text()?;
        let found =
            words.iter().find(|(word, _)| *word == text).map(|(_, meaning)| meaning.clone());
        found.ok_or_else(|| {
            self.error(format!(
                "unknown {} `{}`; {}",
                self.key,
                shortened(text),
                suggestion(text, words.iter().map(|word| word.0))
            ))
        })
    }

    pub(crate) fn items(&self) -> Option<impl ExactSizeIterator<Item = Self> + '_> {
        self.value
            .get_ref()
            .as_array()
            .map(|items| items.iter().map(|value| Self { value, ..self.clone() }))
    }

    /// A list, each element as `convert` reads it.
    pub(crate) fn list<T>(
        &self,
        convert: impl Fn(&Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.items().ok_or_else(|| self.expected("a list"))?.map(|item| convert(&item)).collect()
    }

    pub(crate) fn is_table(&self) -> bool {
        self.value.get_ref().is_table()
    }

    /// Whether it is a table with this key.
    pub(crate) fn has(&self, key: &str) -> bool {
        self.value.get_ref().as_table().is_some_and(|entries| entries.contains_key(key))
    }

    /// Reads a table of settings, and refuses any key that `read` does not ask for.
    pub(crate) fn within<T>(
        &self,
        read: impl FnOnce(&Table<'a>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let table = self.section(&format!("{}.", self.key))?;
        read(&table).and_then(|value| table.finish().map(|()| value))
    }

    /// A table whose keys go among the parameters after `prefix`.
    pub(crate) fn section(&self, prefix: &str) -> Result<Table<'a>, Error> {
        let entries = self.value.get_ref().as_table().ok_or_else(|| self.expected("a table"))?;
        Ok(Table {
            context: self.context,
            entries,
            span: self.value.span(),
            prefix: prefix.to_owned(),
            asked: RefCell::default(),
        })
    }
}

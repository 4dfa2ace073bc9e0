//! One value of the parsed file, with its place.

use std::fmt::Display;

use meanpath_certify::numbers::float;
use meanpath_formats::shortened;
use serde_json::{Value as Json, json};
use toml::Spanned;
use toml::de::DeValue;

use super::{Between, Context, Table};
use crate::Error;
use crate::error::suggestion;

/// A value in the file.
#[derive(Clone)]
pub(crate) struct Entry<'a> {
    pub(crate) context: &'a Context<'a>,
    pub(super) value: &'a Spanned<DeValue<'a>>,
    pub(super) key: String,
}

impl<'a> Entry<'a> {
    /// The current element if this is a list, noted among the parameters.
    pub(super) fn chosen(self) -> Result<Self, Error> {
        let (start, mut is_swept) = (self.value.span().start, false);
        let chosen = match self.value.get_ref().as_array() {
            Some(items) => {
                self.context.axes.borrow_mut().insert(start, items.len());
                is_swept = items.len() > 1;
                let index = *self.context.chosen.borrow().get(&start).unwrap_or(&0);
                self.context.trail.borrow_mut().choices.insert(start, index);
                let value = items.get(index);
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
        if chosen.has("between") {
            return chosen.low_end(is_swept);
        }
        let json = match chosen.value.get_ref() {
            DeValue::String(_) if let Some(fraction) = chosen.as_number() => Some(fraction.into()),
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

    /// The a of `{ between = [a, b] }`, which stands in for the range while the file is read.
    fn low_end(&self, is_swept: bool) -> Result<Self, Error> {
        let list =
            self.within(|table| table.get("between").ok_or_else(|| table.missing("between", "")))?;
        let items = list.list(|item| Ok((item.number()?, item.value)));
        let Ok(&[(low, value), (high, _)]) = items.as_deref() else {
            return Err(list.expected("two numbers, the lower first"));
        };
        if low >= high || !(high - low).is_finite() {
            return Err(list.expected("two numbers, the lower first"));
        }
        let range = Between { key: self.key.clone(), ends: [low, high], span: list.value.span() };
        self.context.trail.borrow_mut().ranges.insert(self.value.span().start, range);
        self.context
            .parameters
            .borrow_mut()
            .insert(self.key.clone(), (json!({ "between": [low, high] }), is_swept));
        Ok(Self { value, ..self.clone() })
    }

    pub(crate) fn error(&self, message: impl Display) -> Error {
        Error::at(self.context.source, self.value.span(), message)
    }

    /// An error in the formula that this string holds.
    pub(crate) fn formula_error(&self, error: &meanpath_formula::Error) -> Error {
        // Escapes and line ends may be written otherwise than they read, so its line is looked up by itself.
        let text = self.as_text().unwrap_or_default();
        let first = text[..error.span.start.min(text.len())].rfind('\n').map_or(0, |end| end + 1);
        let line = text[first..].lines().next().unwrap_or_default();
        let earlier = text[..first].matches(line).count();
        let span =
            self.written().match_indices(line).nth(earlier).filter(|_| !line.is_empty()).map(
                |(offset, _)| {
                    let start = self.value.span().start + offset;
                    start + error.span.start - first
                        ..start + (error.span.end - first).min(line.len())
                },
            );
        Error::at(self.context.source, span.unwrap_or(self.value.span()), error)
    }

    /// The same for any error in a rule.
    pub(crate) fn rule_error(&self, error: meanpath_sa::Error) -> Error {
        match error {
            meanpath_sa::Error::Formula(error) if error.span != (0..0) => {
                self.formula_error(&error)
            }
            error => self.error(error),
        }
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
        let (number, written): (f64, &str) = match self.value.get_ref() {
            DeValue::Integer(integer) if integer.radix() != 10 => {
                return u64::from_str_radix(integer.as_str(), integer.radix())
                    .ok()
                    .map(|n| n as f64);
            }
            DeValue::Integer(integer) => (integer.as_str().parse().ok()?, integer.as_str()),
            DeValue::Float(float) => (float.as_str().parse().ok()?, float.as_str()),
            DeValue::String(text) if text.contains('/') => (float(&text.parse().ok()?), text),
            _ => return None,
        };
        self.context.trail.borrow_mut().note_number(number, written);
        number.is_finite().then_some(number)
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

    pub(crate) fn nonnegative(&self) -> Result<f64, Error> {
        self.number_where("a number from 0", |number| number >= 0.0)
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
        Ok(Table::new(self.context, entries, self.value.span(), prefix))
    }
}

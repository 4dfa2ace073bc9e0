//! Any array may be inline, `"x.csv"`, `"x.npy"` or `"x.npz:key"`.

use std::borrow::Cow;
use std::path::PathBuf;

use meanpath_formats::{Array, Labels, extension, read_array, read_matrix};
use meanpath_markov::Names;

use super::Entry;
use crate::Error;

impl<'a> Entry<'a> {
    pub(crate) fn path(&self) -> Result<PathBuf, Error> {
        Ok(self.context.source.folder.join(self.text()?))
    }

    /// The array. A text file needs to be told its rows and, where they are known, its columns.
    pub(crate) fn array(
        &self,
        expected: Option<(Labels<'_>, Option<Labels<'_>>)>,
    ) -> Result<Cow<'a, Array>, Error> {
        let Some(text) = self.as_text() else { return self.inline_array().map(Cow::Owned) };
        if let Some(array) = self.context.source.arrays.get(text) {
            return Ok(Cow::Borrowed(array));
        }
        let (file, key) = match text.rsplit_once(':') {
            Some((file, key)) if extension(file.as_ref()) == "npz" => (file, Some(key)),
            _ => (text, None),
        };
        let path = self.context.source.folder.join(file);
        let array = match (extension(&path).as_str(), expected) {
            ("npy" | "npz", _) => read_array(&path, key),
            ("csv" | "tsv" | "txt", Some((rows, columns))) => read_matrix(&path, rows, columns),
            ("csv" | "tsv" | "txt", None) => {
                return Err(self.expected("a list, or an .npy or .npz file"));
            }
            _ => return Err(self.expected("a list, or a .csv, .npy or .npz file")),
        };
        array.map(Cow::Owned).map_err(|error| self.error(error))
    }

    /// A finite number for each of `rows`, which `each` names.
    pub(crate) fn vector(&self, rows: Labels<'_>, each: &str) -> Result<Vec<f64>, Error> {
        let vector = self
            .array(Some((rows, Some(Labels::numbered(1)))))?
            .to_vector()
            .map_err(|fault| self.error(fault))?;
        if vector.len() != rows.count {
            return Err(self.error(format!(
                "expected {} numbers, one for each {each}, found {}",
                rows.count,
                vector.len()
            )));
        }
        match vector.iter().position(|value| !value.is_finite()) {
            Some(index) => {
                Err(self.error(format!("the entry for {each} {index} is empty or not finite")))
            }
            None => Ok(vector),
        }
    }

    fn inline_array(&self) -> Result<Array, Error> {
        let (mut shape, mut level) = (Vec::new(), vec![self.clone()]);
        while let Some(length) = level.first().and_then(|first| Some(first.items()?.len())) {
            let mut next = Vec::with_capacity(level.len() * length);
            for entry in &level {
                let items = entry.items().filter(|items| items.len() == length);
                next.extend(items.ok_or_else(|| {
                    entry.expected(&format!("a list of {length}, like the first"))
                })?);
            }
            shape.push(length);
            level = next;
        }
        if shape.is_empty() {
            return Err(self.expected("a list, or the name of a file"));
        }
        let number = |entry: &Self| {
            if entry.written() == "-inf" { Ok(f64::NEG_INFINITY) } else { entry.number() }
        };
        Array::dense(shape, level.iter().map(number).collect::<Result<Vec<_>, _>>()?)
            .map_err(|fault| self.error(fault))
    }

    /// A state, by its number or its name.
    pub(crate) fn state(&self, names: &Names, states: usize) -> Result<usize, Error> {
        if names.states.is_empty() {
            return self.count_in(0..=states.saturating_sub(1));
        }
        let known: Vec<_> = names.states.iter().map(String::as_str).zip(0..).collect();
        // Where some names are numbers, a number is a name.
        match (self.as_text(), known.iter().find(|(name, _)| *name == self.written())) {
            (Some(_), _) => self.word(&known),
            (_, Some(&(_, state))) => Ok(state),
            _ => self.count_in(0..=states - 1),
        }
    }
}

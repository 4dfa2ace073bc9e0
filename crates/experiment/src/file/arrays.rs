//! Any array may be inline, in a NumPy file, or a table: `"x.csv"`, `"x.xlsx"` or `{ table, index, columns }`.

use std::borrow::Cow;

use meanpath_formats::{
    Array, Choices, Columns, Format, Held, Input, Labels, Matrix, Pick, Rows, read_array,
    read_matrix, read_square, shortened,
};

use super::{Entry, Table};
use crate::Error;

/// A table, and what settles how it is read.
struct Tabular<'a> {
    name: &'a str,
    input: Input<'a>,
    choices: Choices,
}

impl<'a> Entry<'a> {
    /// The file that this names, or what the source holds in its place.
    pub(super) fn input(&self) -> Result<Input<'a>, Error> {
        let (input, source) = (Input::from(self.text()?), self.context.source);
        let name = input.path().to_string_lossy().into_owned();
        if let Some(held) = source.held.get(&name) {
            return Ok(input.holding(held));
        }
        self.context.intake.borrow_mut().files.insert(name);
        Ok(input.in_folder(&source.folder))
    }

    /// An array that has only positions, and no labels.
    pub(super) fn array(&self) -> Result<Cow<'a, Array>, Error> {
        let Some(name) = self.as_text() else { return self.inline_array().map(Cow::Owned) };
        let input = self.input()?;
        let array = match (self.context.source.held.get(name).map(|held| &**held), input.format()) {
            (Some(Held::Array(array)), _) => Cow::Borrowed(array),
            (_, Some(Format::Npy | Format::Npz)) => {
                Cow::Owned(read_array(input).map_err(|error| self.error(error))?)
            }
            _ if input.is_table() => return Err(self.expected("a list, or an .npy or .npz file")),
            _ => return Err(self.expected("a list, or a .csv, .xlsx, .npy or .npz file")),
        };
        self.context.intake.borrow_mut().digest_array(&array);
        Ok(array)
    }

    /// An array with these rows and columns, in the order of the model.
    pub(super) fn matrix(
        &self,
        rows: Rows<'_>,
        columns: Columns<'_>,
    ) -> Result<Cow<'a, Array>, Error> {
        if let Some(Tabular { name, input, choices }) = self.tabular()? {
            let matrix = read_matrix(input, rows, columns, &choices);
            return Ok(self.taken(name, matrix.map_err(|error| self.error(error))?));
        }
        let array = self.array()?;
        let (states, actions) = match (rows, columns) {
            (Rows::Pairs(states, actions), _) | (Rows::Of(states), Columns::Policy(actions)) => {
                (states, Some(actions))
            }
            (Rows::Of(states), _) => (states, None),
        };
        for labels in [states].iter().chain(&actions) {
            labels.check_order().map_err(|fault| self.error(fault))?;
        }
        Ok(array)
    }

    /// An array, or a table with a row and a column for each state, with any names that it gives them.
    pub(super) fn square(&self) -> Result<(Cow<'a, Array>, Vec<String>), Error> {
        let Some(Tabular { name, input, choices }) = self.tabular()? else {
            return Ok((self.array()?, Vec::new()));
        };
        let square = read_square(input, &choices).map_err(|error| self.error(error))?;
        Ok((self.taken(name, square.matrix), square.names))
    }

    /// A finite number for each of `rows`.
    pub(crate) fn vector(&self, rows: Labels<'_>) -> Result<Vec<f64>, Error> {
        let array = self.matrix(Rows::Of(rows), Columns::One)?;
        let vector = array.to_vector().map_err(|fault| self.error(fault))?;
        if vector.len() != rows.count {
            return Err(self.error(format!(
                "expected {} numbers, one for each {}, found {}",
                rows.count,
                rows.noun,
                vector.len()
            )));
        }
        match vector.iter().position(|value| !value.is_finite()) {
            Some(index) => Err(self
                .error(format!("the entry for {} is missing or not finite", rows.describe(index)))),
            None => Ok(vector),
        }
    }

    fn tabular(&self) -> Result<Option<Tabular<'a>>, Error> {
        let of = |file: &Self, choices: Choices| {
            let input = file.input()?;
            let name = file.text()?;
            Ok::<_, Error>(input.is_table().then_some(Tabular { name, input, choices }))
        };
        if self.as_text().is_some() {
            return of(self, Choices::default());
        } else if !self.is_table() {
            return Ok(None);
        }
        self.within(|table| {
            let file = table.get("table").ok_or_else(|| table.missing("table", ""))?;
            let choices =
                Choices { index: picks(table, "index")?, columns: picks(table, "columns")? };
            of(&file, choices)?.map(Some).ok_or_else(|| file.expected("a .csv, .tsv or .xlsx file"))
        })
    }

    fn taken(&self, name: &str, Matrix { array, account }: Matrix) -> Cow<'a, Array> {
        let mut intake = self.context.intake.borrow_mut();
        intake.digest_array(&array);
        intake.notes.insert(format!("Took `{}` from {}: {account}.", self.key, shortened(name)));
        Cow::Owned(array)
    }

    fn inline_array(&self) -> Result<Array, Error> {
        let (mut shape, mut level) = (Vec::new(), vec![self.clone()]);
        while let Some(length) = level.first().and_then(|first| Some(first.items()?.len())) {
            let mut next = Vec::new();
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
        let number = |entry: &Self| match entry.written() {
            "-inf" => Ok(f64::NEG_INFINITY),
            _ if entry.has("between") => {
                Err(entry.error("`between` is for a setting, and not for an entry of an array"))
            }
            _ => entry.number(),
        };
        Array::dense(shape, level.iter().map(number).collect::<Result<Vec<_>, _>>()?)
            .map_err(|fault| self.error(fault))
    }
}

/// The columns under a key: a heading, a number from 1, a list of those, or `false` for none.
fn picks(table: &Table<'_>, key: &str) -> Result<Option<Vec<Pick>>, Error> {
    let pick = |entry: &Entry<'_>| match (entry.as_text(), entry.as_number()) {
        (Some(heading), _) => Ok(Pick::Heading(heading.to_owned())),
        (_, Some(1.0..)) => entry.count().map(Pick::Number),
        _ => Err(entry.expected("a heading, the number of a column from 1, or a list of those")),
    };
    let picks = |entry: Entry<'_>| match entry.written() {
        "false" => Ok(Vec::new()),
        _ if entry.items().is_some() => entry.list(pick),
        _ => Ok(vec![pick(&entry)?]),
    };
    table.get(key).map(picks).transpose()
}

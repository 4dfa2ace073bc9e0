#![doc = include_str!("../README.md")]

mod array;
mod array_model;
mod error;
mod gymnasium;
mod matrix;
mod npy;
mod numbers;
mod sheet;
mod table;

use std::path::Path;

pub use array::{Array, MAX_ARRAY_BYTES};
pub use array_model::{Axes, model_from_arrays};
pub use error::{Error, Fault};
pub use gymnasium::model_from_gymnasium;
pub use matrix::{Labels, read_matrix};
use meanpath_markov::Draft;
pub use npy::{read_array, write_npy};
pub use sheet::read_text;

/// A model as a file has it. No format holds a discount, so the draft's is 1 until it is set.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// The model.
    pub draft: Draft,
    /// The line of each row of the draft, for a format that has lines.
    pub lines: Vec<u64>,
    /// What the reader decided, which the user should hear.
    pub notes: Vec<String>,
}

impl From<Draft> for Model {
    fn from(draft: Draft) -> Self {
        Self { draft, lines: Vec::new(), notes: Vec::new() }
    }
}

/// The choices that some files leave open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The order of the axes of an array, if its shape does not tell.
    pub axes: Option<Axes>,
    /// Which model to take from a table with an `idoutcome` column.
    pub idoutcome: Option<u64>,
}

/// Reads a model in the format that the file's extension names.
pub fn read_model(path: &Path, options: Options) -> Result<Model, Error> {
    let model = match extension(path).as_str() {
        "json" => model_from_gymnasium(&read_text(path)?).map(Model::from),
        "csv" | "tsv" | "txt" => return table::read_table(path, options.idoutcome),
        "npz" => return array_model::read_archive(path, options.axes),
        "npy" => Err(Fault::Invalid(
            "an .npy file holds one array; give `probabilities` and `rewards` in its place".into(),
        )),
        other => Err(Fault::Invalid(format!(
            "the extension `.{other}` names no format; use .json, .csv, .tsv or .npz"
        ))),
    };
    model.map_err(|fault| fault.in_file(path))
}

/// The extension of a path, in lower case.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

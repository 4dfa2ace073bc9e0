use std::path::{PathBuf, absolute};

use meanpath::experiment::{self, ModelOptions};
use meanpath::formats::{self, Array, FrameColumn, Held};
use pyo3::prelude::*;

use crate::{InputError, raise};

/// An experiment. Its paths are absolute, so that they outlast a change of the working directory.
#[pyclass(frozen, weakref)]
pub(crate) struct Source(pub(crate) experiment::Source);

#[pymethods]
impl Source {
    #[new]
    fn new(text: String) -> PyResult<Self> {
        Ok(Self(experiment::Source::inline(text).in_folder(std::env::current_dir()?)))
    }

    #[staticmethod]
    fn read(path: PathBuf) -> PyResult<Self> {
        experiment::Source::read(absolute(path)?).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn bundled(name: &str) -> PyResult<Self> {
        experiment::Source::bundled(name).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn of_model(path: PathBuf, discount: f64) -> Self {
        let options = ModelOptions { discount, ..ModelOptions::default() };
        Self(experiment::Source::of_model(&path, &options))
    }

    /// With an array, given the row-major positions of its nonzero entries as `u64`, and their values.
    fn with_array(
        &self,
        name: String,
        shape: Vec<usize>,
        positions: &[u8],
        values: &[u8],
    ) -> PyResult<Self> {
        let entries = words(positions, u64::from_ne_bytes).zip(words(values, f64::from_ne_bytes));
        let array = Array::new(shape, entries.collect())
            .map_err(|fault| InputError::new_err(fault.to_string()))?;
        Ok(Self(self.0.clone().with_array(name, array)))
    }

    /// With a frame, which is left empty.
    fn with_frame(&self, name: String, frame: &mut Frame) -> Self {
        Self(self.0.clone().holding(name, Held::Frame(std::mem::take(&mut frame.0))))
    }

    /// With transitions, which a function turns into a frame whenever they are read.
    fn with_transitions(&self, name: String, to_frame: Py<PyAny>) -> Self {
        let make = move |py: Python<'_>| {
            let frame = to_frame.bind(py).call0()?.cast_into::<Frame>()?;
            Ok::<_, PyErr>(Held::Frame(std::mem::take(&mut frame.borrow_mut().0)))
        };
        let blame = |py: Python<'_>, cause: PyErr| {
            experiment::Error::input(format!(
                "`transitions` are not rows of numbers: {}",
                cause.value(py)
            ))
        };
        Self(
            self.0.clone().making(name, move || {
                Python::attach(|py| make(py).map_err(|cause| blame(py, cause)))
            }),
        )
    }

    fn with_path(&self, name: String, path: PathBuf) -> Self {
        Self(self.0.clone().holding(name, Held::File(path)))
    }

    fn with_file(&self, name: String, contents: &[u8]) -> Self {
        Self(self.0.clone().holding(name, Held::Bytes(contents.to_vec())))
    }
}

/// A table, built column by column so that Python never holds a second copy of it.
#[pyclass]
pub(crate) struct Frame(formats::Frame);

#[pymethods]
impl Frame {
    #[new]
    fn new(index_columns: usize) -> Self {
        Self(formats::Frame { columns: Vec::new(), index_columns })
    }

    fn add_numbers(&mut self, heading: String, doubles: &[u8]) {
        self.0
            .columns
            .push((heading, FrameColumn::Numbers(words(doubles, f64::from_ne_bytes).collect())));
    }

    /// Each code is a `u32` that picks one of the texts, or none.
    fn add_texts(&mut self, heading: String, texts: Vec<String>, codes: &[u8]) {
        let codes = words(codes, u32::from_ne_bytes).collect();
        self.0.columns.push((heading, FrameColumn::Texts { texts, codes }));
    }
}

fn words<const N: usize, T>(bytes: &[u8], read: fn([u8; N]) -> T) -> impl Iterator<Item = T> {
    bytes.as_chunks().0.iter().copied().map(read)
}

use std::collections::BTreeMap;
use std::path::{PathBuf, absolute};

use meanpath::experiment::{self, ModelOptions};
use meanpath::formats::Array;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::{InputError, encode, raise};

/// A shape, the row-major positions of the nonzero entries as native `u64`, and their values.
type SparseArray = (Vec<usize>, PyBackedBytes, PyBackedBytes);

/// An experiment. Its paths are absolute, so that a worker in another folder finds the same files.
#[pyclass(frozen)]
pub(crate) struct Source(pub(crate) experiment::Source);

#[pymethods]
impl Source {
    #[new]
    fn new(text: String, arrays: BTreeMap<String, SparseArray>) -> PyResult<Self> {
        let mut source = experiment::Source::inline(text).in_folder(std::env::current_dir()?);
        for (name, (shape, positions, values)) in arrays {
            let entries = positions.as_chunks().0.iter().zip(values.as_chunks().0);
            let array = Array::new(
                shape,
                entries
                    .map(|(&position, &value)| {
                        (u64::from_ne_bytes(position), f64::from_ne_bytes(value))
                    })
                    .collect(),
            );
            source = source
                .with_array(name, array.map_err(|fault| InputError::new_err(fault.to_string()))?);
        }
        Ok(Self(source))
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
        Self(experiment::Source::of_model(
            &path,
            &ModelOptions { discount, ..ModelOptions::default() },
        ))
    }

    /// What a worker needs to read the experiment. The token tells one call from the next, between
    /// which the files may have changed.
    fn for_workers(&self, token: &str) -> PyResult<Vec<u8>> {
        encode(&(token, &self.0)).map_err(raise)
    }
}

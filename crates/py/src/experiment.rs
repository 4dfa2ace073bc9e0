use std::sync::Arc;

use meanpath::experiment::{Experiment, to_cbor};
use pyo3::prelude::*;

use crate::background::in_background;
use crate::source::Source;

/// An experiment that has been read, so that its source and the arrays in that can be freed.
#[pyclass(frozen, name = "Experiment")]
#[derive(Clone)]
pub(crate) struct NativeExperiment {
    pub(crate) experiment: Arc<Experiment>,
    /// For workers: the source, with all its files. Otherwise empty.
    pub(crate) packed: Arc<[u8]>,
}

#[pymethods]
impl NativeExperiment {
    #[new]
    #[pyo3(signature = (source, *, for_workers = false))]
    fn new(py: Python<'_>, source: &Source, for_workers: bool) -> PyResult<Self> {
        let source = source.0.clone();
        in_background(py, 1, move |_| {
            let experiment = Experiment::new(&source)?;
            let packed =
                if for_workers { to_cbor(&source.packed(&experiment)?)? } else { Vec::new() };
            Ok(Self { experiment: experiment.into(), packed: packed.into() })
        })
    }
}

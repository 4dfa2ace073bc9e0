//! Both ends of a cluster. Python's `Cluster` moves the bytes.

use std::sync::{Arc, Mutex, PoisonError};

use meanpath::experiment::{
    Control, Error, Experiment, Job, Progress, Stage, Workers, from_cbor, to_cbor,
};
use meanpath::sa::Record;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::background::in_background_until;
use crate::failed;

pub(crate) struct Cluster<'a> {
    python: Py<PyAny>,
    capacity: usize,
    progress: &'a dyn Progress,
}

impl<'a> Cluster<'a> {
    /// Sends the workers the experiment, with all its files.
    pub(crate) fn new(
        python: Py<PyAny>,
        fingerprint: u64,
        packed: &[u8],
        progress: &'a dyn Progress,
    ) -> Result<Self, Error> {
        let message = (fingerprint, packed);
        let capacity = Python::attach(|py| python.call_method1(py, "begin", message)?.extract(py));
        Ok(Self { capacity: capacity.map_err(failed::<PyErr>)?, python, progress })
    }
}

impl Workers for Cluster<'_> {
    fn capacity(&self) -> usize {
        self.capacity
    }

    fn work(
        &self,
        jobs: &[Job],
        finished: &mut dyn FnMut(usize, Vec<Record>),
    ) -> Result<(), Error> {
        let messages = jobs.iter().map(to_cbor).collect::<Result<Vec<_>, _>>()?;
        Python::attach(|py| self.python.call_method1(py, "submit", (messages,)).map(drop))
            .map_err(failed)?;
        let mut left = jobs.len();
        while left > 0 {
            self.progress
                .advance(Stage::Simulation, 0)
                .continue_value()
                .ok_or(Error::Interrupted)?;
            let done: Vec<(usize, PyBackedBytes)> =
                Python::attach(|py| self.python.call_method0(py, "collect")?.extract(py))
                    .map_err(failed::<PyErr>)?;
            for (job, records) in done {
                finished(job, from_cbor(&records)?);
                left -= 1;
            }
        }
        Ok(())
    }
}

/// Does one job on a worker, with one thread: the cluster owns the parallelism.
#[pyfunction]
pub(crate) fn work(
    py: Python<'_>,
    fingerprint: u64,
    source: PyBackedBytes,
    job: PyBackedBytes,
    is_cancelled: Py<PyAny>,
) -> PyResult<Vec<u8>> {
    /// A worker gets many jobs of one experiment, and reads it once.
    static LAST: Mutex<Option<Arc<Experiment>>> = Mutex::new(None);
    let should_stop = |py: Python<'_>| is_cancelled.call0(py)?.is_truthy(py);
    in_background_until(py, 1, should_stop, move |progress| {
        let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
        let experiment = match last.take().filter(|known| known.fingerprint() == fingerprint) {
            Some(known) => known,
            None => Arc::new(Experiment::new(&from_cbor(&source)?)?),
        };
        *last = Some(experiment.clone());
        drop(last);
        to_cbor(&experiment.work(&from_cbor(&job)?, &Control::new(progress)?)?)
    })
}

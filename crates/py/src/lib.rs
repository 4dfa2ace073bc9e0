//! `meanpath._native`: the few calls that the Python package makes. It holds no mathematics.

mod background;
mod source;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use background::in_background;
use meanpath::experiment::{Command, Control, Error, Experiment, Job, Results};
use meanpath::report::{self, Report, text};
use pyo3::exceptions::{
    PyFileExistsError, PyKeyboardInterrupt, PyOSError, PyRuntimeError, PyValueError,
};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use source::Source;

pyo3::create_exception!(
    meanpath,
    InputError,
    PyValueError,
    "The experiment, or a file that it names, is at fault."
);

fn raise(error: Error) -> PyErr {
    match error {
        Error::Input(_) => InputError::new_err(error.to_string()),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

fn raise_for_report(error: report::Error) -> PyErr {
    match error {
        report::Error::Occupied(_) => PyFileExistsError::new_err(error.to_string()),
        _ => PyOSError::new_err(error.to_string()),
    }
}

fn failed(cause: impl ToString) -> Error {
    Error::Failed(cause.to_string())
}

/// CBOR keeps every bit of a float, and infinity.
fn encode(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).map(|()| bytes).map_err(failed)
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    ciborium::from_reader(bytes).map_err(failed)
}

/// The results of `check`, `simulate` or `run`.
#[pyclass(frozen, name = "Results")]
struct NativeResults(Results);

#[pymethods]
impl NativeResults {
    #[staticmethod]
    fn from_json(json: &str) -> PyResult<Self> {
        Results::from_json(json).map(Self).map_err(raise)
    }

    fn json(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| self.0.to_json()).map_err(raise)
    }

    fn text(&self) -> String {
        text::results(&self.0)
    }

    fn html(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| Report::new(&self.0).map(|report| report.html().to_owned()))
            .map_err(raise_for_report)
    }

    fn save(&self, py: Python<'_>, folder: PathBuf) -> PyResult<()> {
        py.detach(|| Report::new(&self.0)?.save(folder)).map_err(raise_for_report)
    }

    /// The kept weights of a case, as native doubles.
    fn weights(&self, case: usize) -> Vec<u8> {
        let simulation = self.0.cases.get(case).and_then(|case| case.simulation.as_ref());
        simulation
            .iter()
            .flat_map(|simulation| &simulation.weights)
            .flat_map(|weight| weight.to_ne_bytes())
            .collect()
    }
}

/// Runs a command. `workers` is a function from jobs to their records, and how many jobs it likes.
#[pyfunction]
fn execute(
    py: Python<'_>,
    source: &Source,
    command: &str,
    threads: usize,
    workers: Option<(Py<PyAny>, usize)>,
) -> PyResult<NativeResults> {
    let command = match command {
        "check" => Command::Check,
        "simulate" => Command::Simulate,
        _ => Command::Run,
    };
    let source = source.0.clone();
    let results = in_background(py, threads, move |progress| {
        let (experiment, control) = (Experiment::new(&source)?, Control::new(progress)?);
        let Some((function, count)) = workers else { return experiment.execute(command, &control) };
        let delegate = |jobs: &[Job]| {
            let jobs = jobs.iter().map(encode).collect::<Result<Vec<_>, _>>()?;
            let done: Vec<Vec<u8>> = Python::attach(|py| function.call1(py, (jobs,))?.extract(py))
                .map_err(|error: PyErr| failed(error))?;
            done.iter().map(|records| decode(records)).collect()
        };
        experiment.execute(command, &control.delegating(&delegate, count))
    });
    results.map(NativeResults)
}

/// Does one job on a worker, with one thread: the cluster owns the parallelism.
#[pyfunction]
fn work(py: Python<'_>, source: &[u8], job: &[u8]) -> PyResult<Vec<u8>> {
    /// A worker gets many jobs of one experiment, and reads it once.
    static LAST: Mutex<Option<(Vec<u8>, Arc<Experiment>)>> = Mutex::new(None);
    let work = || {
        let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
        let experiment = match last.take().filter(|(known, _)| known == source) {
            Some(known) => last.insert(known).1.clone(),
            None => last
                .insert((
                    source.to_vec(),
                    Arc::new(Experiment::new(&decode::<(String, _)>(source)?.1)?),
                ))
                .1
                .clone(),
        };
        drop(last);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(failed)?;
        encode(&pool.install(|| experiment.work(&decode(job)?, &Control::new(&())?))?)
    };
    py.detach(work).map_err(raise)
}

#[pyfunction]
fn inspect(py: Python<'_>, source: &Source) -> PyResult<String> {
    let source = source.0.clone();
    in_background(py, 0, move |_| {
        serde_json::to_string(&Experiment::new(&source)?.inspect()?).map_err(failed)
    })
}

#[pyfunction]
fn bisim(
    py: Python<'_>,
    source: &Source,
    radius: Option<f64>,
    folder: Option<PathBuf>,
) -> PyResult<String> {
    let source = source.0.clone();
    let found = in_background(py, 0, move |_| Experiment::new(&source)?.bisim(radius))?;
    folder
        .iter()
        .try_for_each(|folder| report::save_bisimulation(&found, folder))
        .map_err(raise_for_report)?;
    serde_json::to_string(&found).map_err(|error| raise(failed(error)))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{InputError, NativeResults, Source, bisim, execute, inspect, work};
}

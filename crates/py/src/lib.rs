//! `meanpath._native`: the few calls that the Python package makes. It holds no mathematics.

mod background;
mod cluster;
mod experiment;
mod results;
mod source;

use std::path::PathBuf;

use background::in_background;
use cluster::{Cluster, work};
use experiment::NativeExperiment;
use meanpath::experiment::{Command, Control, Error, Refutation};
use meanpath::report::{self, Folder, Report};
use pyo3::exceptions::{
    PyBlockingIOError, PyFileExistsError, PyKeyboardInterrupt, PyOSError, PyRuntimeError,
    PyValueError,
};
use pyo3::prelude::*;
use results::NativeResults;
use source::{Frame, Source};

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
    let message = error.to_string();
    match error {
        report::Error::Occupied(_) | report::Error::HoldsResults(_) => {
            PyFileExistsError::new_err(message)
        }
        report::Error::InUse(_) => PyBlockingIOError::new_err(message),
        report::Error::Damaged { .. } | report::Error::NothingToDraw { .. } => {
            InputError::new_err(message)
        }
        report::Error::Read { source, .. }
        | report::Error::Write { source, .. }
        | report::Error::Unwritable { source, .. } => {
            std::io::Error::new(source.kind(), message).into()
        }
        _ => PyOSError::new_err(message),
    }
}

fn failed<E: ToString>(cause: E) -> Error {
    Error::Failed(cause.to_string())
}

/// Runs a command, on a `cluster` if there is one.
///
/// With `out`, that folder is locked first, and the work is kept there as it comes. The second part of
/// the answer is the error of saving, if there was one, so that the results are not lost with it.
#[pyfunction]
fn execute(
    py: Python<'_>,
    experiment: &NativeExperiment,
    command: &str,
    threads: usize,
    cluster: Option<Py<PyAny>>,
    out: Option<PathBuf>,
) -> PyResult<(NativeResults, Option<PyErr>)> {
    let command = match command {
        "check" => Command::Check,
        "simulate" => Command::Simulate,
        _ => Command::Run,
    };
    let NativeExperiment { experiment, packed } = experiment.clone();
    experiment.check_ready(command).map_err(raise)?;
    let mut folder = open(py, out, &Report::FILES)?;
    let journal = folder.as_mut().map(Folder::journal);
    let results = in_background(py, threads, move |progress| {
        let connect = |cluster| Cluster::new(cluster, experiment.fingerprint(), &packed, progress);
        let cluster = cluster.map(connect).transpose()?;
        let mut control = Control::new(progress)?;
        if let Some(cluster) = &cluster {
            control = control.delegating(cluster);
        }
        if let Some(journal) = &journal {
            control = control.resuming(journal);
        }
        experiment.execute(command, &control)
    })?;
    let unsaved =
        folder.and_then(|folder| py.detach(|| Report::new(&results)?.save_in(folder)).err());
    Ok((NativeResults(results), unsaved.map(raise_for_report)))
}

#[pyfunction]
fn inspect(py: Python<'_>, experiment: &NativeExperiment) -> PyResult<String> {
    let experiment = experiment.experiment.clone();
    in_background(py, 0, move |progress| {
        serde_json::to_string(&experiment.inspect_under(&Control::new(progress)?)?).map_err(failed)
    })
}

#[pyfunction]
fn bisim(
    py: Python<'_>,
    experiment: &NativeExperiment,
    radius: Option<f64>,
    out: Option<PathBuf>,
) -> PyResult<String> {
    let experiment = experiment.experiment.clone();
    let folder = open(py, out, &report::BISIMULATION_FILES)?;
    let found = in_background(py, 0, move |progress| {
        experiment.bisim_under(radius, &Control::new(progress)?)
    })?;
    if let Some(folder) = folder {
        py.detach(|| report::save_bisimulation_in(&found, folder)).map_err(raise_for_report)?;
    }
    serde_json::to_string(&found).map_err(|error| raise(failed(error)))
}

/// The findings in JSON.
#[pyfunction]
fn refute(
    py: Python<'_>,
    source: &Source,
    threads: usize,
    out: Option<PathBuf>,
) -> PyResult<String> {
    let refutation = Refutation::new(&source.0).map_err(raise)?;
    let folder = out.map(|out| {
        Folder::open_apart_from(&std::path::absolute(out.join("."))?, &Report::FILES)
            .map_err(raise_for_report)
    });
    let folder = folder.transpose()?;
    let findings = in_background(py, threads, move |progress| {
        refutation.refute_under(&Control::new(progress)?)
    })?;
    if let Some(folder) = folder {
        py.detach(|| report::counterexample::save_findings_in(&findings, folder))
            .map_err(raise_for_report)?;
    }
    serde_json::to_string(&findings).map_err(|error| raise(failed(error)))
}

/// What a certificate assumes and what follows, in words.
#[pyfunction]
fn verify(py: Python<'_>, text: &str) -> PyResult<String> {
    let account = py.detach(|| meanpath::verify::verify(text));
    account
        .map(|account| account.to_string())
        .map_err(|error| InputError::new_err(error.to_string()))
}

/// A built-in algorithm as an `[[algorithm]]` table with a `rule`, in JSON.
#[pyfunction]
fn rule_table(name: &str) -> PyResult<String> {
    let table = meanpath::experiment::Algorithms::default().rule_table(name).map_err(raise)?;
    serde_json::to_string(&table).map_err(|error| raise(failed(error)))
}

/// The folder is named in full, because another thread may change the working directory during a run.
fn open(py: Python<'_>, out: Option<PathBuf>, names: &[&str]) -> PyResult<Option<Folder>> {
    let Some(path) = out.map(|out| std::path::absolute(out.join("."))).transpose()? else {
        return Ok(None);
    };
    py.detach(|| Folder::open(&path, names)).map(Some).map_err(raise_for_report)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        Frame, InputError, NativeExperiment, NativeResults, Source, bisim, execute, inspect,
        refute, rule_table, verify, work,
    };

    #[pymodule_export]
    const VERSION: &str = meanpath::experiment::VERSION;
}

use std::path::PathBuf;

use meanpath::experiment::{Case, FigureRequest, Results};
use meanpath::report::{self, Report, text};
use pyo3::prelude::*;

use crate::source::Source;
use crate::{raise, raise_for_report};

/// The results of `check`, `simulate` or `run`.
#[pyclass(frozen, name = "Results")]
pub(crate) struct NativeResults(pub(crate) Results);

#[pymethods]
impl NativeResults {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| report::load(path)).map(Self).map_err(raise_for_report)
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        py.detach(|| Results::from_bytes(bytes)).map(Self).map_err(raise)
    }

    fn to_bytes(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.to_bytes()).map_err(raise)
    }

    fn json(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| self.0.to_json()).map_err(raise)
    }

    fn text(&self, in_full: bool) -> String {
        if in_full { text::results_in_full(&self.0) } else { text::results(&self.0) }
    }

    fn html(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| Report::new(&self.0).map(|report| report.html().to_owned()))
            .map_err(raise_for_report)
    }

    fn save(&self, py: Python<'_>, folder: PathBuf) -> PyResult<()> {
        py.detach(|| Report::new(&self.0)?.save(folder)).map_err(raise_for_report)
    }

    /// The one figure that a source asks for, as JSON.
    fn plot(&self, source: &Source) -> PyResult<String> {
        let request = FigureRequest::read_all(&source.0, &self.0).map_err(raise)?.remove(0);
        let plot = report::figures::requested(&self.0.cases, &request).map_err(raise_for_report)?;
        Ok(serde_json::json!(plot.fitted()).to_string())
    }

    fn labels(&self) -> Vec<String> {
        self.0.cases.iter().map(Case::label).collect()
    }

    /// The kept weights of a case, as native doubles.
    fn weights(&self, case: usize) -> Vec<u8> {
        let simulation = self.0.cases.get(case).and_then(|case| case.simulation.as_ref());
        let weights = simulation.into_iter().flat_map(|simulation| &simulation.weights);
        weights.flat_map(|weight| weight.to_ne_bytes()).collect()
    }
}

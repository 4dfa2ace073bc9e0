use indexmap::IndexMap;
use meanpath_analysis::{Analysis, Basis, Comparison, Diagnostics, Rows, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use crate::FigureRequest;

/// The version of the results' format, when they are one JSON object.
pub const FORMAT: u32 = 1;

/// What `check`, `simulate` and `run` find. In JSON, a key that does not apply is left out and an
/// infinite number is `null`.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Results {
    /// [`FORMAT`].
    pub format: u32,
    /// The experiment's title.
    pub title: Option<String>,
    /// What the readers decided about the model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The experiment's own figures.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub figures: Vec<FigureRequest>,
    /// The cases, in the order of the file.
    pub cases: Vec<Case>,
}

/// One algorithm under one combination of settings.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Case {
    /// The algorithm's name.
    pub algorithm: String,
    /// What the file calls it instead.
    pub label: Option<String>,
    /// The position of its `[[algorithm]]` table.
    pub table: usize,
    /// Its settings, and those of the model that are swept.
    pub parameters: Map<String, Value>,
    /// The swept settings alone, by dotted key.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub swept: IndexMap<String, Value>,
    /// Those of their keys that change the model, the policies or the features.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problem_keys: Vec<String>,
    /// The update rule.
    pub update: String,
    /// The step sizes.
    pub schedule: String,
    /// The verdict and all that goes with it; none from `simulate`.
    #[serde(flatten)]
    pub analysis: Option<Analysis>,
    /// The errors at the limit; with several draws, their mean over those that have one.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub limiting_errors: IndexMap<String, f64>,
    /// From `run`, for a prediction that the report shows in full.
    pub state_values: Option<StateValues>,
    /// With several draws of the features, each one's verdict.
    pub draws: Option<Vec<Draw>>,
    /// The certificate of a verdict that is `certified`. It is not in the JSON.
    #[serde(skip)]
    pub certificate: CertificateText,
    /// With one `between`, where the verdict changes.
    pub boundaries: Option<Vec<Boundary>>,
    /// With two, the verdict over both.
    pub map: Option<StabilityMap>,
    /// The ensemble; none from `check`.
    pub simulation: Option<Simulation>,
    /// Each prediction against the ensemble.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub comparisons: Vec<Comparison>,
    /// With `coupled_with`, the coupling experiment.
    pub coupling: Option<Coupling>,
    /// Whether the report shows it in full: it is alone in its table, or the best of its sweep on its problem.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub featured: bool,
    /// For a featured case, the objects of the stability proof along run 0.
    pub diagnostics: Option<Diagnostics>,
}

impl ErrorCurves {
    /// Whether a few runs with huge costs govern the mean of a score, somewhere in the last quarter of its curve.
    /// That happens when a policy can be all but trapped.
    pub fn is_erratic(&self) -> bool {
        let Some(errors) = &self.standard_error else { return false };
        (self.mean.len() * 3 / 4..self.mean.len()).any(|at| {
            let (mean, median) = (self.mean[at], self.median[at]);
            median < 0.0 && mean < 10.0 * median && errors[at] > 0.2 * mean.abs()
        })
    }
}

/// The JSON of a certificate, if it is at hand. Results are the same with it and without.
#[derive(Clone, Debug, Default)]
pub struct CertificateText(pub Option<String>);

impl PartialEq for CertificateText {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The values that a prediction gives the states that are not terminal.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StateValues {
    /// Those states.
    pub states: Vec<usize>,
    /// Their true values.
    pub truth: Vec<f64>,
    /// Those at the limit.
    pub limit: Option<Vec<f64>>,
    /// Those at the mean of the runs' last weights.
    pub runs: Option<Vec<f64>>,
}

/// A value of a setting at which the verdict changes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Boundary {
    /// That value; for a whole number, the first with the verdict `above`.
    pub at: f64,
    /// The verdict just below it.
    pub below: Verdict,
    /// The one just above.
    pub above: Verdict,
}

/// The verdict on a grid of two settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StabilityMap {
    /// The one that is written first.
    pub across: MapAxis,
    /// The other.
    pub up: MapAxis,
    /// A row for each value of that.
    pub verdicts: Vec<Vec<Verdict>>,
}

/// One side of a map.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MapAxis {
    /// The setting, by its dotted key.
    pub setting: String,
    /// Its values, from the lowest.
    pub values: Vec<f64>,
    /// Whether those are even on a logarithmic axis.
    pub is_logarithmic: bool,
}

impl StabilityMap {
    /// Each verdict that it has, with its share of the grid.
    pub fn shares(&self) -> Vec<(Verdict, f64)> {
        let all = self.verdicts.concat();
        tally(all.iter().copied())
            .into_iter()
            .map(|(verdict, count)| (verdict, count as f64 / all.len() as f64))
            .collect()
    }
}

/// How often each verdict comes, in the order of their first.
pub(crate) fn tally(verdicts: impl Iterator<Item = Verdict>) -> Vec<(Verdict, usize)> {
    let mut counts: Vec<(Verdict, usize)> = Vec::new();
    for verdict in verdicts {
        match counts.iter_mut().find(|(known, _)| *known == verdict) {
            Some((_, count)) => *count += 1,
            None => counts.push((verdict, 1)),
        }
    }
    counts
}

/// The verdict for one draw of the features.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Draw {
    /// The verdict.
    pub verdict: Verdict,
    /// How it is known.
    pub basis: Option<Basis>,
    /// The value error at the limit.
    pub limiting_error: Option<f64>,
}

/// The ensemble of one case.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Simulation {
    /// The number of runs.
    pub runs: usize,
    /// The number of steps of each, or its mean if they count episodes.
    pub steps: u64,
    /// The number of episodes of each, if they count those.
    pub episodes: Option<u64>,
    /// How many were given up in an episode that their policy did not end, if any. They keep the weights that they had.
    pub stuck: Option<usize>,
    /// The seed.
    pub seed: u64,
    /// How many runs overflowed.
    pub diverged: usize,
    /// The mean of the last weights of the other runs.
    pub mean: Option<Vec<f64>>,
    /// The same for each of the rule's other blocks, by its name.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub blocks: IndexMap<String, BlockMean>,
    /// The covariance of the main weights.
    pub covariance: Option<Rows>,
    /// The steps of the curves, or their episodes.
    pub checkpoints: Vec<u64>,
    /// The curves of `distance`, `value` and `bellman`, as far as they are defined.
    pub errors: IndexMap<String, ErrorCurves>,
    /// For an agent, those of each [`Score`](meanpath_sa::Score) by its name.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub scores: IndexMap<String, ErrorCurves>,
    /// At a constant step, the last values of the weight that varies most.
    pub histogram: Option<Histogram>,
    /// With `keep_weights`, the weights by run, checkpoint and weight. They are not in the JSON.
    #[serde(skip)]
    pub weights: Vec<f64>,
}

impl Simulation {
    /// The errors and then the scores, each with its name.
    pub fn curves(&self) -> impl Iterator<Item = (&String, &ErrorCurves)> {
        self.errors.iter().chain(&self.scores)
    }

    /// What the checkpoints count.
    pub fn unit(&self) -> &'static str {
        if self.episodes.is_some() { "episodes" } else { "steps" }
    }
}

/// A block beside the main weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlockMean {
    /// The mean of its last values.
    pub mean: Vec<f64>,
}

/// One error or score at the checkpoints. A run that has no score is left out of the means,
/// and counts as −∞ in the quantiles.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ErrorCurves {
    /// The mean over the runs that have not overflowed.
    pub mean: Vec<f64>,
    /// The root of their mean square.
    pub root_mean_square: Vec<f64>,
    /// The median, in which a run that has overflowed counts as infinite.
    pub median: Vec<f64>,
    /// The 10% quantile.
    pub low: Vec<f64>,
    /// The 90% quantile.
    pub high: Vec<f64>,
    /// The mean over the runs and over all steps.
    pub area: f64,
    /// The error along the mean ODE. It may end early.
    pub mean_ode: Option<Vec<f64>>,
    /// The exact root mean square, from the moment equations. It may end early.
    pub exact: Option<Vec<f64>>,
    /// For a score, the standard error of its mean.
    pub standard_error: Option<Vec<f64>>,
    /// The share of the runs that have no such score, if any lack it.
    pub missing: Option<Vec<f64>>,
}

/// The distribution of one weight over the runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Histogram {
    /// Which weight.
    pub weight: usize,
    /// The edges of the bins.
    pub edges: Vec<f64>,
    /// The share of the runs in each bin, over its width.
    pub density: Vec<f64>,
}

/// Two ensembles from different starts that share their samples. Distances are in the sup norm.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coupling {
    /// The number of runs in each.
    pub runs: usize,
    /// The steps of the curves.
    pub checkpoints: Vec<u64>,
    /// The mean distance between a run and its partner.
    pub distance: Vec<f64>,
    /// The exact W₁ between the two ensembles, which is at most that.
    pub wasserstein: Vec<f64>,
    /// The first distance, times the powers of the contraction factor.
    pub bound: Option<Vec<f64>>,
}

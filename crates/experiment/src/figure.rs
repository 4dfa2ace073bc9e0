//! What a `[[figure]]` asks for. The report draws it.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use crate::experiment::{parse, tables_under};
use crate::file::{Context, read_figures};
use crate::{Case, Error, Results, Source};

/// A figure of some cases. What is left out is chosen to suit them.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FigureRequest {
    /// That of its files, without the extension.
    pub name: String,
    /// The line above it.
    pub title: Option<String>,
    /// The steps, the episodes or a swept setting.
    pub x: AxisRequest,
    /// An error, a score, or the `values` of the states.
    pub y: AxisRequest,
    /// Which cases it shows.
    pub cases: Selection,
    /// Against a setting: another, with a line for each of its values. Any further ones are then at their best.
    pub lines: Option<String>,
    /// Against a setting: which number stands for a case.
    pub summary: Option<Summary>,
    /// The spread that is shown around each line.
    pub band: Option<Band>,
    /// Whether the mean ODE is drawn beside the runs.
    pub prediction: bool,
    /// What the legend says for an algorithm's name or label.
    pub labels: IndexMap<String, String>,
    /// Its width and height in inches, without the legend.
    pub size: Option<[f64; 2]>,
}

/// One axis of it.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AxisRequest {
    /// What it shows.
    pub quantity: Option<String>,
    /// What that is called.
    pub label: Option<String>,
    /// Its scale.
    pub is_logarithmic: Option<bool>,
    /// Its ends.
    pub limits: Option<[f64; 2]>,
}

/// Some of the cases.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Selection {
    /// Each algorithm at its best settings, on each problem.
    #[default]
    Best,
    /// Every one.
    All,
    /// Those that have one of the listed values for each key. `algorithm` is a name or a label.
    Matching(IndexMap<String, Vec<Value>>),
}

/// A case as one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Summary {
    /// The mean over the runs and over all their steps.
    Mean,
    /// The end of its curve.
    Last,
    /// The exact error at its limit.
    Limit,
}

/// The spread around a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Band {
    /// One standard error on each side of the mean.
    StandardError,
    /// From 10% to 90% of the runs, around their median.
    Quantiles,
    /// The line alone.
    None,
}

impl FigureRequest {
    /// The figure of this quantity, with nothing else asked for.
    pub fn of(quantity: &str, cases: Selection) -> Self {
        let y = AxisRequest { quantity: Some(quantity.to_owned()), ..AxisRequest::default() };
        Self { y, cases, ..Self::default() }
    }

    /// The `[[figure]]` tables of a file, checked against the results that they will show. Its other keys are not read.
    pub fn read_all(source: &Source, results: &Results) -> Result<Vec<Self>, Error> {
        let (document, context) = (parse(source)?, Context::new(source));
        let root = context.table(document.get_ref());
        let tables = tables_under(&root, "figure")?;
        if tables.is_empty() {
            return Err(root.error("there is no [[figure]]"));
        }
        let mut runs = results.cases.iter().flat_map(|case| &case.simulation);
        read_figures(&tables, &results.cases, runs.any(|own| own.episodes.is_some()))
    }
}

impl Selection {
    /// Whether a case has the settings that are asked for, if any are.
    pub fn admits(&self, case: &Case) -> bool {
        let Self::Matching(settings) = self else { return true };
        let has = |key: &str, wanted: &Value| match (key, case.setting(key)) {
            ("algorithm" | "name" | "label", _) => {
                *wanted == case.algorithm || wanted == case.name()
            }
            (_, Some(own)) => own == wanted || (own.is_number() && own.as_f64() == wanted.as_f64()),
            (_, None) => false,
        };
        settings.iter().all(|(key, values)| values.iter().any(|wanted| has(key, wanted)))
    }
}

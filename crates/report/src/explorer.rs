//! The data with which the page's script lets a reader sort, filter and choose among the cases.

use indexmap::IndexMap;
use meanpath_experiment::{Case, ErrorCurves};
use serde::Serialize;

use crate::figures::{main_quantity, quantity_label};
use crate::headline::sentence;
use crate::{Error, ranking};

/// The page holds so many cases, and about so many numbers of their curves.
pub(crate) const MOST_CASES: usize = 30_000;
const MOST_NUMBERS: usize = 400_000;
/// The fewest and the most points of a curve.
const POINTS: [usize; 2] = [12, 500];

#[derive(Serialize)]
struct Data<'a> {
    headings: Vec<String>,
    /// What the checkpoints count, and those that are kept.
    unit: &'a str,
    checkpoints: Vec<u64>,
    cases: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    cells: Vec<String>,
    sentence: String,
    /// By the name on their axis, the main one first.
    curves: IndexMap<&'a str, Lines>,
}

/// A large sweep keeps only the median of the main curve.
#[derive(Serialize)]
struct Lines {
    median: Vec<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    band: Option<[Vec<f32>; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prediction: Option<Vec<f32>>,
}

/// JSON that is safe inside a script element.
pub(crate) fn json(cases: &[Case]) -> Result<String, Error> {
    let cases = &cases[..cases.len().min(MOST_CASES)];
    let runs = cases.iter().find_map(|case| case.simulation.as_ref());
    let checkpoints = runs.map_or(&[][..], |runs| &runs.checkpoints);
    let (share, in_full) = (
        MOST_NUMBERS / cases.len().max(1),
        runs.map_or(1, |runs| 4 * runs.curves().count().max(1)),
    );
    let is_full = share >= in_full * checkpoints.len().min(50);
    let count = (if is_full { share / in_full } else { share })
        .clamp(POINTS[0], POINTS[1])
        .min(checkpoints.len());
    let kept = Vec::from_iter(
        (0..count).map(|point| point * (checkpoints.len() - 1) / (count - 1).max(1)),
    );

    let thinned = |curve: &Vec<f64>| {
        let rounded = |value: &f64| format!("{value:.3e}").parse().unwrap_or(f32::NAN);
        kept.iter().map_while(|&index| curve.get(index)).map(rounded).collect()
    };
    let lines = |own: &ErrorCurves| Lines {
        median: thinned(&own.median),
        band: is_full.then(|| [&own.low, &own.high].map(thinned)),
        prediction: own.mean_ode.as_ref().filter(|_| is_full).map(thinned),
    };
    let table = ranking::overview("", &Vec::from_iter(cases.iter().enumerate()));
    let mut entries = Vec::new();
    for (case, cells) in cases.iter().zip(table.rows) {
        let mut all = Vec::from_iter(case.simulation.iter().flat_map(|runs| runs.curves()));
        all.sort_by_key(|(name, _)| Some(name.as_str()) != main_quantity(case));
        all.truncate(if is_full { usize::MAX } else { 1 });
        let curves =
            all.into_iter().map(|(name, own)| (quantity_label(name), lines(own))).collect();
        entries.push(Entry { cells, sentence: sentence(case), curves });
    }
    let data = Data {
        headings: table.headings,
        unit: runs.map_or("", |runs| runs.unit()),
        checkpoints: kept.iter().map(|&index| checkpoints[index]).collect(),
        cases: entries,
    };
    Ok(serde_json::to_string(&data).map_err(Error::render)?.replace('<', "\\u003c"))
}

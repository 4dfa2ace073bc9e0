//! Which attractor each run ended at, if any.

use meanpath_linalg::vector;
use meanpath_sa::{Settings, Summary};

use super::TOLERANCE;
use crate::stored::Precision;
use crate::text::number;
use crate::{Agreement, Analysis, Attractor, AttractorKind, Comparison};

/// A run is near an attractor within this share of the way from the start, or to the next attractor.
const NEAR: f64 = 0.25;
/// The runs have been shared out when this share of them is near some attractor.
const MOST: f64 = 0.9;

/// The share of the runs that ended near each attractor. A cycle is known by one point only, and has none.
pub(super) fn shares(
    analysis: &Analysis,
    summary: &Summary,
    settings: &Settings,
) -> Vec<Option<f64>> {
    let attractors = analysis.attractors.as_deref().unwrap_or_default();
    let noise = analysis.forecast.distance.as_ref().map_or(0.0, |expected| expected.noise);
    let reach = |attractor: &Attractor| {
        let others = attractors
            .iter()
            .map(|other| distance(&other.point, attractor))
            .filter(|&gap| gap > 0.0);
        let from_start = distance(&settings.start(attractor.point.len()), attractor);
        NEAR * from_start.max(others.reduce(f64::min).unwrap_or(0.0)) + 3.0 * noise
    };
    let reaches: Vec<f64> = attractors.iter().map(reach).collect();

    let mut counts = vec![0.0; attractors.len()];
    for weights in &summary.last {
        let distances = attractors.iter().map(|attractor| distance(weights, attractor)).enumerate();
        if let Some((nearest, gap)) = distances.min_by(|a, b| a.1.total_cmp(&b.1)) {
            counts[nearest] += f64::from(gap <= reaches[nearest]);
        }
    }
    let runs = (summary.last.len() + summary.diverged) as f64;
    let share = |(attractor, count): (&Attractor, f64)| {
        (attractor.kind != AttractorKind::Cycle).then_some(count / runs)
    };
    attractors.iter().zip(counts).map(share).collect()
}

/// The distance to an attractor's point, or to the segment of its extent.
fn distance(x: &[f64], attractor: &Attractor) -> f64 {
    let Some([from, to]) = &attractor.extent else { return vector::distance(x, &attractor.point) };
    let along = vector::difference(to, from);
    let share = vector::dot(&vector::difference(x, from), &along) / vector::dot(&along, &along);
    vector::distance(x, &vector::plus_scaled(from, share.clamp(0.0, 1.0), &along))
}

/// That the runs end at the attractors, each with its probability where that is known.
pub(super) fn compare(
    analysis: &Analysis,
    summary: &Summary,
    settings: &Settings,
) -> Option<Comparison> {
    let (attractors, shares) = (analysis.attractors.as_ref()?, shares(analysis, summary, settings));
    let (arrived, runs): (f64, f64) = (shares.iter().flatten().sum(), summary.last.len() as f64);
    let detail = format!("a share of {} of the runs ended near an attractor", number(arrived));
    if arrived < MOST {
        let is_due = analysis.forecast.distance.as_ref().is_some_and(|expected| {
            expected.precision == Precision::Close
                && expected.median + expected.leeway < expected.settled / 3.0
        });
        let are_missing = is_due && arrived < 1.0 - MOST && shares.iter().all(Option::is_some);
        let agreement = if are_missing { Agreement::Differs } else { Agreement::Inconclusive };
        return Some(Comparison::new("attractors", agreement, detail).of_the_verdict());
    }
    // The runs that are still on their way may yet go to any of them.
    let score = |(attractor, share): (&Attractor, &Option<f64>)| {
        let (chance, share) = attractor.probability.zip(*share)?;
        let gap = (share - chance).max(chance - share - (1.0 - arrived)).max(0.0);
        Some(gap / ((chance * (1.0 - chance) / runs).sqrt() + runs.recip()))
    };
    let score = attractors.iter().zip(&shares).filter_map(score).reduce(f64::max);
    let agreement = if score.is_some_and(|score| score > TOLERANCE) {
        Agreement::Differs
    } else {
        Agreement::Agrees
    };
    Some(Comparison { standard_errors: score, ..Comparison::new("attractors", agreement, detail) })
}

//! Putting a case's analysis and its runs together.

use indexmap::IndexMap;
use meanpath_analysis::{Analysis, Forecast, confront, rows_if_small};
use meanpath_linalg::vector;
use meanpath_sa::{Curves, Layout, Record, Score, ScoreCurves, Summary};
use serde_json::{Map, Value};

use super::job::common_errors;
use super::prepare::{Forecasts, Predicted, Prepared};
use super::{Batch, Command};
use crate::experiment::Plan;
use crate::results::tally;
use crate::{BlockMean, Case, Draw, ErrorCurves, Experiment, Histogram, Simulation};

impl Experiment {
    pub(super) fn assemble(
        &self,
        batch: Batch<'_>,
        draws: Vec<Prepared>,
        records: Vec<Record>,
        command: Command,
    ) -> Vec<Case> {
        let (has_distance, names) = common_errors(&draws);
        let subject = &self.groups[batch.group].subject;
        let (update, layout) = (subject.update(), subject.layout().ok());
        let mut draws: Vec<_> =
            draws.into_iter().map(|draw| (draw.measures, draw.cases.into_iter())).collect();
        let mut records = records.into_iter();
        let case = |(&index, has_distance): (&usize, bool)| {
            let plan = &self.cases[index];
            let mut predicted: Vec<Predicted> =
                draws.iter_mut().filter_map(|(_, cases)| cases.next()).collect();
            let at_limit = |name: &str, draw: usize| {
                predicted[draw]
                    .limiting_errors
                    .get(draws[draw].0.iter().position(|m| m.0 == name)?)
                    .copied()
            };
            let mut case = Case { update: update.clone(), ..describe(plan) };
            if !subject.takes_steps() {
                case.schedule = "none".to_owned();
            }
            if command != Command::Simulate {
                let mean = |name: &str| {
                    let errors: Vec<f64> =
                        (0..draws.len()).filter_map(|draw| at_limit(name, draw)).collect();
                    (!errors.is_empty()).then(|| {
                        (name.to_owned(), errors.iter().sum::<f64>() / errors.len() as f64)
                    })
                };
                let draw = |(index, Predicted { analysis, .. }): (usize, &Predicted)| Draw {
                    verdict: analysis.verdict,
                    basis: analysis.basis,
                    limiting_error: at_limit("value", index),
                };
                case.limiting_errors = names.iter().filter_map(|name| mean(name)).collect();
                case.draws =
                    (draws.len() > 1).then(|| predicted.iter().enumerate().map(draw).collect());
                case.certificate.0 = predicted[0].certificate.take();
                case.analysis = Some(if draws.len() > 1 {
                    pool(&predicted)
                } else {
                    std::mem::take(&mut predicted[0].analysis)
                });
            }
            if let Some(summary) = records.next().map(Record::summarize) {
                // Runs that stop with an episode are not where a forecast for a count of steps puts them.
                if let (Some(analysis), 1, Some(steps)) =
                    (&mut case.analysis, draws.len(), self.ensemble.steps())
                {
                    case.comparisons = confront(analysis, &summary, &plan.settings, steps);
                }
                let names =
                    has_distance.then_some("distance").into_iter().chain(names.iter().copied());
                let histogram = (plan.settings.step.is_constant() && draws.len() == 1)
                    .then(|| histogram(&summary))
                    .flatten();
                let others = layout.iter().flat_map(Layout::named).filter(|_| draws.len() == 1);
                let whole = [&summary.others[..], &summary.mean].concat();
                let blocks = others.filter_map(|place| {
                    let mean = whole.get(place.weights.clone())?.to_vec();
                    Some((place.name.clone(), BlockMean { mean }))
                });
                case.simulation = Some(Simulation {
                    histogram,
                    blocks: blocks.collect(),
                    ..self.simulation(summary, names, draws.len() == 1)
                });
                add_forecasts(&mut case, std::mem::take(&mut predicted[0].curves));
            }
            // Results hold only what is stored, so that they equal themselves read back.
            if let Some(analysis) = &mut case.analysis {
                analysis.forecast = Forecast::default();
            }
            case
        };
        batch.cases.iter().zip(has_distance).map(case).collect()
    }

    /// Weights under different features mean different things, so they have no mean unless `is_one_draw`.
    fn simulation<'a>(
        &self,
        summary: Summary,
        names: impl Iterator<Item = &'a str>,
        is_one_draw: bool,
    ) -> Simulation {
        let covariance =
            rows_if_small(summary.mean.len(), || summary.covariance().filter(|_| is_one_draw));
        let curves = |Curves { mean, root_mean_square, median, low, high, area }| ErrorCurves {
            mean,
            root_mean_square,
            median,
            low,
            high,
            area,
            mean_ode: None,
            exact: None,
            standard_error: None,
            missing: None,
        };
        let score = |ScoreCurves { score, curves: own, standard_error, missing }| {
            let missing =
                Some(missing).filter(|shares: &Vec<f64>| shares.iter().any(|&share| share > 0.0));
            (
                Score::name(score).to_owned(),
                ErrorCurves { standard_error: Some(standard_error), missing, ..curves(own) },
            )
        };
        Simulation {
            runs: self.ensemble.runs(),
            steps: self.ensemble.steps().unwrap_or(summary.steps.round() as u64),
            episodes: self.ensemble.episodes(),
            stuck: (summary.stuck > 0).then_some(summary.stuck),
            seed: self.ensemble.seed(),
            diverged: summary.diverged,
            mean: (is_one_draw && !summary.mean.is_empty()).then_some(summary.mean),
            blocks: IndexMap::new(),
            covariance,
            checkpoints: self.ensemble.checkpoints().to_vec(),
            errors: names.map(str::to_owned).zip(summary.errors.into_iter().map(curves)).collect(),
            scores: summary.scores.into_iter().map(score).collect(),
            histogram: None,
            weights: summary.weights,
        }
    }
}

pub(super) fn add_forecasts(case: &mut Case, forecasts: Forecasts) {
    for (name, [mean_ode, exact]) in forecasts {
        if let Some(curves) = case.simulation.as_mut().and_then(|simulation| {
            simulation.errors.get_mut(name).or(simulation.scores.get_mut(name))
        }) {
            (curves.mean_ode, curves.exact) = (mean_ode, exact);
        }
    }
}

pub(crate) fn describe(plan: &Plan) -> Case {
    let mut parameters = Map::new();
    for (key, (value, _)) in &plan.parameters {
        insert_dotted(&mut parameters, key, value.clone());
    }
    let swept = plan
        .parameters
        .iter()
        .filter(|(_, (_, is_swept))| *is_swept)
        .map(|(key, (value, _))| (key.clone(), value.clone()));
    let (algorithm, schedule) = (plan.algorithm.clone(), plan.settings.step.to_string());
    Case {
        algorithm,
        label: plan.label.clone(),
        table: plan.table,
        parameters,
        swept: swept.collect(),
        problem_keys: plan.problem_keys.to_vec(),
        schedule,
        ..Case::default()
    }
}

fn insert_dotted(map: &mut Map<String, Value>, key: &str, value: Value) {
    let Some((first, rest)) = key.split_once('.') else {
        return drop(map.insert(key.to_owned(), value));
    };
    let mut inner =
        map.get_mut(first).and_then(Value::as_object_mut).map(std::mem::take).unwrap_or_default();
    insert_dotted(&mut inner, rest, value);
    map.insert(first.to_owned(), inner.into());
}

/// One verdict for all the draws: theirs if they agree.
fn pool(draws: &[Predicted]) -> Analysis {
    let counts = tally(draws.iter().map(|draw| draw.analysis.verdict));
    let mut pooled = Analysis::default();
    pooled.sentence = match counts[..] {
        [(verdict, count)] => {
            (pooled.verdict, pooled.basis) =
                (verdict, draws.iter().filter_map(|draw| draw.analysis.basis).max());
            format!(
                "All {count} draws of the features have the verdict {verdict}. The first: {}",
                draws[0].analysis.sentence
            )
        }
        _ => {
            let parts: Vec<_> =
                counts.iter().map(|(verdict, count)| format!("{verdict} for {count}")).collect();
            format!(
                "Undecided, because it depends on the draw of the features: {}.",
                parts.join(", ")
            )
        }
    };
    pooled
}

/// The weight that varies most, in about as many bins as the root of the number of runs.
fn histogram(summary: &Summary) -> Option<Histogram> {
    let (runs, mut spreads) =
        (Some(summary.last.len()).filter(|&runs| runs >= 100)?, vec![0.0; summary.mean.len()]);
    for weights in &summary.last {
        spreads
            .iter_mut()
            .zip(weights.iter().zip(&summary.mean))
            .for_each(|(spread, (value, mean))| *spread += (value - mean).powi(2));
    }
    let weight = (0..spreads.len()).max_by(|&i, &j| spreads[i].total_cmp(&spreads[j]))?;
    let (values, bins) = (summary.last.iter().map(|weights| weights[weight]), runs.isqrt().min(40));
    let low = vector::min(values.clone());
    let width = Some((vector::max(values.clone()) - low) / bins as f64)
        .filter(|width| *width > 1e-12 * low.abs())?;
    let mut density = vec![0.0; bins];
    values.for_each(|value| {
        density[(((value - low) / width) as usize).min(bins - 1)] += 1.0 / (runs as f64 * width)
    });
    Some(Histogram {
        weight,
        edges: (0..=bins).map(|bin| low + bin as f64 * width).collect(),
        density,
    })
}

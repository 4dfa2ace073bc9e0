//! The analysis of a batch, and the errors that its runs will be measured by.

use indexmap::IndexMap;
use meanpath_analysis::{Analysis, Depth, Forecast, Interrupt, Measure, Request};
use meanpath_linalg::{Matrix, dense, vector};
use meanpath_sa::{Gauge, Score};
use rayon::prelude::*;

use super::assemble::describe;
use super::{Batch, Command, Control, Stage};
use crate::{Error, Experiment};

/// Up to this many analyses each get the full allowance of work for their details. More share it.
const FEW: usize = 4;
/// A verdict can take a hundredth of a second, so past this many each gets only this share of its allowance.
const VAST: usize = 20_000;
const SHARE_IF_VAST: f64 = 1e-5;
/// Up to this many tell their verdict as soon as it is known.
const MOST_TOLD: usize = 16;
/// Up to this many have their predictions drawn.
pub(super) const MOST_FORECASTS: usize = 64;

/// What each analysis is asked for, and may spend, as in a [`Request`].
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    pub(super) depth: Depth,
    pub(super) work: f64,
    pub(super) detail_work: f64,
    /// That of its certificate.
    pub(super) exact_work: f64,
    pub(super) resamples: bool,
}

/// A batch under one draw of the features.
pub(super) struct Prepared {
    /// The errors that all its cases have, by name.
    pub(super) measures: Vec<(&'static str, Measure)>,
    pub(super) cases: Vec<Predicted>,
}

pub(super) struct Predicted {
    pub(super) analysis: Analysis,
    /// Each of the shared errors at the limit.
    pub(super) limiting_errors: Vec<f64>,
    pub(super) curves: Forecasts,
    pub(super) certificate: Option<String>,
}

/// For each error or score by name, its curve along the mean ODE and its exact root mean square.
pub(super) type Forecasts = IndexMap<&'static str, [Option<Vec<f64>>; 2]>;

impl Experiment {
    pub(super) fn prepare(
        &self,
        batch: Batch<'_>,
        command: Command,
        control: &Control<'_>,
    ) -> Result<Vec<Prepared>, Error> {
        let (draws, analyses) = (self.groups[batch.group].subject.draws(), self.analysis_count);
        let depth = match command {
            Command::Simulate => Depth::Limit,
            Command::Check | Command::Run if draws > 1 => Depth::Verdict,
            Command::Run if analyses <= MOST_FORECASTS => Depth::Figures,
            Command::Check | Command::Run => Depth::Forecast,
        };
        let share = (FEW as f64 / analyses as f64).min(1.0);
        let allowance = Allowance {
            depth,
            work: self.effort.work * if analyses > VAST { SHARE_IF_VAST } else { 1.0 },
            detail_work: share * self.effort.work,
            exact_work: share * self.effort.exact_work(),
            resamples: true,
        };
        self.each(&Vec::from_iter(0..draws), |&draw| {
            // Only the first draw is put into words.
            let depth = if draw > 0 { depth.min(Depth::Tally) } else { depth };
            self.prepare_draw(batch, draw, Allowance { depth, ..allowance }, control)
        })
    }

    pub(super) fn prepare_draw(
        &self,
        batch: Batch<'_>,
        draw: usize,
        allowance: Allowance,
        control: &Control<'_>,
    ) -> Result<Prepared, Error> {
        control.go_on()?;
        let subject = &self.groups[batch.group].subject;
        let instance = subject.instance(draw).map_err(Error::failed)?;
        let study = instance.study();
        let is_interrupted = || control.go_on().is_err();
        let analyze = |case: usize| {
            let mut request = Request::new(&self.cases[case].settings);
            request.depth = allowance.depth;
            request.resamples = allowance.resamples;
            request.names_weights = instance.learner().is_none_or(|own| own.replay().is_some());
            request.work = allowance.work;
            request.detail_work = allowance.detail_work;
            request.target_error = self.effort.target_error;
            request.plane = self.effort.plane;
            request.seed = self.ensemble.seed();
            request.interrupt = Interrupt(&is_interrupted);
            if let (1, Some(steps)) = (subject.draws(), self.ensemble.steps()) {
                (request.steps, request.checkpoints) = (steps, self.ensemble.checkpoints());
            }
            study.analyze_telling(&request, &|judgement| {
                if allowance.depth >= Depth::Forecast && self.analysis_count <= MOST_TOLD {
                    let label = describe(&self.cases[case]).label();
                    control.progress.decide(&label, judgement.verdict(), judgement.basis());
                }
            })
        };
        // The first case fills the caches that the others share.
        let (first, measures) = rayon::join(|| analyze(batch.cases[0]), || instance.measures());
        let gauges: Vec<_> = measures
            .iter()
            .map(|(name, measure)| (*name, measure.gauge(instance.learner())))
            .collect();
        let predict = |case: usize, mut analysis: Analysis| {
            let certificate = self.certify(case, &mut analysis, allowance.exact_work);
            let mut limiting_errors = Vec::new();
            for (name, gauge) in &gauges {
                let Some(limit) = &analysis.limit else { break };
                let error = without_rounding(gauge, limit);
                limiting_errors.push(error);
                if *name == "value" {
                    analysis.tell_value_error(error);
                }
            }
            let curves = forecasts(
                &mut analysis,
                gauges.iter().map(|(name, gauge)| (*name, &**gauge as Gauge<'_>)),
            );
            if subject.draws() > 1 {
                // Only the verdict and the limit of a draw are reported.
                let mut brief = Analysis::default();
                (brief.verdict, brief.basis, brief.limit, brief.sentence) =
                    (analysis.verdict, analysis.basis, analysis.limit, analysis.sentence);
                analysis = brief;
            }
            control.advance(Stage::Analysis, 1).map(|()| Predicted {
                analysis,
                limiting_errors,
                curves,
                certificate,
            })
        };
        let mut cases = vec![predict(batch.cases[0], first)?];
        let others = batch.cases[1..].par_iter().map(|&case| predict(case, analyze(case)));
        cases.extend(others.collect::<Result<Vec<_>, _>>()?);
        drop(gauges);
        Ok(Prepared { measures, cases })
    }
}

/// An error, or 0 if it is only the rounding of the values that it compares.
fn without_rounding(gauge: Gauge<'_>, weights: &[f64]) -> f64 {
    const ROUNDING: f64 = 1e-12;
    let sizes = Vec::from_iter(weights.iter().map(|weight| weight.abs()));
    let (error, scale) = (gauge(weights), gauge(&vec![0.0; sizes.len()]) + gauge(&sizes));
    if error < ROUNDING * scale { 0.0 } else { error }
}

/// Takes the curves out of an analysis's forecast, and measures them.
fn forecasts<'a>(
    analysis: &mut Analysis,
    gauges: impl Iterator<Item = (&'static str, Gauge<'a>)>,
) -> Forecasts {
    let of_actor = Some(std::mem::take(&mut analysis.forecast.policy_values))
        .filter(|values| !values.is_empty());
    let of_actor = of_actor.map(|values| (Score::PolicyValue.name(), [Some(values), None]));
    let Forecast { mean_path, moments, .. } = &mut analysis.forecast;
    let (mean_path, moments) = (std::mem::take(mean_path), std::mem::take(moments));
    let axes: Vec<_> =
        moments.iter().map(|(mean, covariance)| (mean, principal_axes(covariance))).collect();
    let curves = |gauge: Gauge<'_>| {
        let along_ode: Vec<f64> = mean_path.iter().map(|x| gauge(x)).collect();
        let exact: Vec<f64> =
            axes.iter().map(|(mean, axes)| root_mean_square(gauge, mean, axes)).collect();
        [along_ode, exact].map(|curve| (!curve.is_empty()).then_some(curve))
    };
    let distance =
        analysis.limit.as_ref().map(|limit| ("distance", curves(&|x| vector::distance(x, limit))));
    distance
        .into_iter()
        .chain(gauges.map(|(name, gauge)| (name, curves(gauge))))
        .chain(of_actor)
        .collect()
}

/// Vectors whose outer products add up to a covariance.
fn principal_axes(covariance: &Matrix) -> Vec<Vec<f64>> {
    let Ok((variances, directions)) = dense::symmetric_eigen(covariance) else { return Vec::new() };
    variances
        .iter()
        .enumerate()
        .map(|(j, variance)| vector::scaled(variance.max(0.0).sqrt(), directions.col_as_slice(j)))
        .collect()
}

/// The square of an error is quadratic in the weights, so second differences give its mean exactly.
fn root_mean_square(gauge: Gauge<'_>, mean: &[f64], axes: &[Vec<f64>]) -> f64 {
    let square = |sign: f64, axis: &[f64]| gauge(&vector::plus_scaled(mean, sign, axis)).powi(2);
    let center = gauge(mean).powi(2);
    axes.iter()
        .fold(center, |sum, axis| {
            sum + f64::midpoint(square(1.0, axis), square(-1.0, axis)) - center
        })
        .max(0.0)
        .sqrt()
}

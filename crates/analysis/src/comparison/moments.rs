//! Predicted means and variances, against those of the runs.

use meanpath_linalg::vector;
use meanpath_sa::{Settings, Summary};

use super::TOLERANCE;
use crate::text::number;
use crate::{Agreement, Analysis, Comparison, Rows, Verdict};

/// With fewer runs, a standard error is itself too uncertain to convict.
const ENOUGH_RUNS: f64 = 30.0;
/// Past this kurtosis, a few runs make up the variance, and the sample tends to fall short of it.
const HEAVY_KURTOSIS: f64 = 9.0;
/// The share of the weights' size below which a mean, and a standard deviation, are rounding.
const MEAN_ROUNDING: f64 = 1e-9;
const SPREAD_ROUNDING: f64 = 1e-6;
/// An asymptotic variance may be off by this logarithm, for the terms of higher order.
const HIGHER_ORDER: f64 = 0.25;

/// The last weights of the runs.
pub(super) struct Sample<'a> {
    summary: &'a Summary,
    pub(super) settings: &'a Settings,
    pub(super) steps: u64,
    /// The size of the weights, which sets that of rounding.
    size: f64,
    /// Whether much of the variance may lie in events that no run has seen.
    may_miss_events: bool,
}

/// A variance of the runs, with the standard error of its logarithm.
struct Variance {
    value: f64,
    kurtosis: f64,
    error_of_log: f64,
}

impl<'a> Sample<'a> {
    pub(super) fn new(
        analysis: &Analysis,
        summary: &'a Summary,
        settings: &'a Settings,
        steps: u64,
    ) -> Self {
        let start = settings.initial.as_deref().map_or(0.0, vector::sup_norm);
        let limit = analysis.limit.as_deref().map_or(0.0, vector::sup_norm);
        let farthest = analysis.forecast.distance.as_ref().map_or(0.0, |expected| expected.first);
        // A run remembers about its last 1/α steps.
        let remembered = settings.step.at(steps).recip().clamp(1.0, (steps as f64).max(1.0));
        let sightings = analysis.forecast.rarest * remembered * summary.last.len() as f64;
        let largest_step = analysis.constant_step.as_ref().and_then(|law| law.largest_stable);
        let may_miss_events = sightings < ENOUGH_RUNS
            || matches!(analysis.verdict, Verdict::Diverges | Verdict::StepTooLarge)
            || largest_step.is_some_and(|largest| 2.0 * settings.step.scale() > largest);
        let size = vector::sup_norm(&summary.mean).max(start).max(limit).max(farthest);
        Self { summary, settings, steps, size, may_miss_events }
    }

    fn runs(&self) -> f64 {
        self.summary.last.len() as f64
    }

    /// The variance of some entries together.
    fn variance(&self, entries: std::ops::Range<usize>) -> Variance {
        let (mut second, mut fourth, runs) = (0.0, 0.0, self.runs());
        for weights in &self.summary.last {
            let square =
                vector::distance(&weights[entries.clone()], &self.summary.mean[entries.clone()])
                    .powi(2);
            second += square / runs;
            fourth += square * square / runs;
        }
        let kurtosis = if second > 0.0 { fourth / second / second } else { 3.0 };
        // A small sample understates the kurtosis, so that of a normal law is the least that is assumed.
        let error_of_log = ((kurtosis.max(3.0) - 1.0) / (runs - 1.0)).sqrt();
        Variance { value: second * runs / (runs - 1.0), kurtosis, error_of_log }
    }

    fn standard_error(&self, entry: usize, predicted_variance: f64) -> f64 {
        let variance = self.variance(entry..entry + 1).value.max(predicted_variance);
        (variance / self.runs()).sqrt() + MEAN_ROUNDING * self.size + f64::MIN_POSITIVE
    }

    /// The moments of the stationary law. `if_off` is the outcome for one that the runs do not bear out.
    pub(super) fn stationary(&self, analysis: &Analysis, if_off: Agreement) -> Vec<Comparison> {
        let Some(law) = &analysis.constant_step else { return Vec::new() };
        let (mean, covariance) = match &analysis.forecast.at_last_phase {
            Some(moments) => (Some(&moments.mean), moments.covariance.as_ref()),
            None => (law.mean.as_ref(), law.covariance.as_ref()),
        };
        let overestimated = law.overestimates.and(analysis.limit.as_ref());
        let found = [
            overestimated.and_then(|limit| self.overestimation(limit, if_off)),
            mean.and_then(|mean| self.mean("stationary mean", mean, covariance, if_off))
                .map(Comparison::of_the_verdict),
            covariance.and_then(|covariance| {
                self.variances("stationary covariance", covariance, 1.0, if_off)
            }),
        ];
        found.into_iter().flatten().collect()
    }

    pub(super) fn mean(
        &self,
        name: &str,
        predicted: &[f64],
        covariance: Option<&Rows>,
        if_off: Agreement,
    ) -> Option<Comparison> {
        let score = |i: usize| {
            (self.summary.mean[i] - predicted[i]).abs()
                / self.standard_error(i, covariance.map_or(0.0, |rows| rows[i][i]))
        };
        let detail = format!(
            "the mean of the runs is {} away",
            number(vector::distance(&self.summary.mean, predicted))
        );
        let if_off = if self.may_miss_events && covariance.is_none() {
            inconclusive(if_off)
        } else {
            if_off
        };
        self.outcome(name, vector::max((0..predicted.len()).map(score)), if_off, detail)
    }

    fn overestimation(&self, limit: &[f64], if_off: Agreement) -> Option<Comparison> {
        let excess = vector::difference(&self.summary.mean, limit);
        let shortfall = (0..limit.len()).map(|i| -excess[i] / self.standard_error(i, 0.0));
        let [least, most] =
            [vector::min(excess.iter().copied()), vector::max(excess.iter().copied())].map(number);
        let detail = format!("the mean of the runs exceeds the limit by {least} to {most}");
        self.outcome("overestimation", vector::max(shortfall).max(0.0), if_off, detail)
    }

    /// Each entry's variance, which is predicted to be `scale` times that in `covariance`.
    pub(super) fn variances(
        &self,
        name: &str,
        covariance: &Rows,
        scale: f64,
        if_off: Agreement,
    ) -> Option<Comparison> {
        let gaps = (0..covariance.len())
            .map(|i| self.gap(&self.variance(i..i + 1), scale * covariance[i][i], 0.0, if_off));
        let (score, if_off) = gaps.max_by(|a, b| a.0.total_cmp(&b.0))?;
        self.outcome(name, score, if_off, self.totals(covariance, scale))
    }

    /// The same for their sum, as a prediction to first order.
    pub(super) fn total_variance(
        &self,
        name: &str,
        covariance: &Rows,
        scale: f64,
        if_off: Agreement,
    ) -> Option<Comparison> {
        let (score, if_off) = self.gap(
            &self.variance(0..covariance.len()),
            scale * trace(covariance),
            HIGHER_ORDER,
            if_off,
        );
        self.outcome(name, score, if_off, self.totals(covariance, scale))
    }

    /// The logarithm of the ratio of two variances in standard errors, and the outcome if that is too much.
    fn gap(
        &self,
        simulated: &Variance,
        predicted: f64,
        allowance: f64,
        if_off: Agreement,
    ) -> (f64, Agreement) {
        let rounding = (SPREAD_ROUNDING * self.size).powi(2) + f64::MIN_POSITIVE;
        let ratio = (simulated.value + rounding) / (predicted.max(0.0) + rounding);
        let is_heavy = self.may_miss_events || simulated.kurtosis > HEAVY_KURTOSIS;
        let score = (ratio.ln().abs() - allowance).max(0.0) / simulated.error_of_log;
        (score, if is_heavy && ratio < 1.0 { inconclusive(if_off) } else { if_off })
    }

    fn totals(&self, covariance: &Rows, scale: f64) -> String {
        let [simulated, predicted] =
            [self.variance(0..covariance.len()).value, scale * trace(covariance)].map(number);
        format!("the total variance is {simulated}, against {predicted}")
    }

    /// None for a single run, which has no spread.
    fn outcome(
        &self,
        name: &str,
        score: f64,
        if_off: Agreement,
        detail: String,
    ) -> Option<Comparison> {
        let agreement = match (score <= TOLERANCE, self.runs() >= ENOUGH_RUNS) {
            (true, true) => Agreement::Agrees,
            (false, true) => if_off,
            (true, false) if score <= TOLERANCE / 2.0 => Agreement::Agrees,
            (true, false) => Agreement::Inconclusive,
            (false, false) => inconclusive(if_off),
        };
        (self.runs() > 1.0).then(|| Comparison {
            standard_errors: Some(score),
            ..Comparison::new(name, agreement, detail)
        })
    }
}

/// What is left of an outcome when the runs cannot convict.
fn inconclusive(outcome: Agreement) -> Agreement {
    if outcome == Agreement::Differs { Agreement::Inconclusive } else { outcome }
}

fn trace(rows: &Rows) -> f64 {
    (0..rows.len()).map(|i| rows[i][i].max(0.0)).sum()
}

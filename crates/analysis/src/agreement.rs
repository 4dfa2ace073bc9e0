//! Each prediction, held against the ensemble.

use meanpath_linalg::vector;
use meanpath_sa::{Settings, Summary};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::text::number;
use crate::{Analysis, Covariance, Rows, Verdict};

/// How many standard errors still count as agreement. It is wide because many entries are compared.
const TOLERANCE: f64 = 4.5;

/// One prediction against the simulation.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// What was predicted.
    pub prediction: String,
    /// Whether the runs bear it out.
    pub agreement: Agreement,
    /// The largest difference of an entry, in standard errors.
    pub standard_errors: Option<f64>,
    /// The numbers behind that.
    pub detail: String,
}

/// The outcome of a [`Comparison`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Agreement {
    /// They agree within sampling error.
    Agrees,
    /// They do not.
    Differs,
    /// The prediction is about the long run, and these runs are too short or too few to test it.
    TooEarly,
}

/// Compares every prediction of an analysis with the runs, after this many steps.
pub fn compare(
    analysis: &Analysis,
    summary: &Summary,
    settings: &Settings,
    steps: u64,
) -> Vec<Comparison> {
    let mut found = Vec::new();
    if matches!(analysis.verdict, Verdict::Diverges | Verdict::StepTooLarge) {
        found.push(compare_growth(summary, settings));
    } else if summary.diverged > 0
        && matches!(analysis.verdict, Verdict::Converges | Verdict::Fluctuates)
    {
        let detail = format!(
            "{} runs overflowed before the steps became small; start with smaller ones",
            summary.diverged
        );
        found.push(Comparison {
            prediction: "bounded weights".into(),
            agreement: Agreement::Differs,
            standard_errors: None,
            detail,
        });
    }
    if summary.last.len() < 2 || summary.diverged > 0 {
        return found;
    }
    let sample = Sample { summary };
    if let Some(exact) = &analysis.exact {
        found.push(sample.mean("exact mean", &exact.mean, exact.covariance.as_ref(), true));
        found.extend(
            exact
                .covariance
                .as_ref()
                .map(|covariance| sample.variances("exact covariance", covariance, 1.0, true)),
        );
    }
    // The start must have faded far below the sampling error, which takes many relaxation times.
    let abscissa = analysis.ode.as_ref().and_then(|ode| ode.abscissa).unwrap_or(0.0);
    let contraction = analysis.constant_step.as_ref().and_then(|stationary| stationary.contraction);
    let relaxations = contraction
        .map_or(-abscissa * settings.step.time(steps), |factor| -factor.ln() * steps as f64);
    if let Some(stationary) = analysis.constant_step.as_ref().filter(|_| !settings.average) {
        let is_due = relaxations > 20.0;
        found.extend(
            stationary
                .overestimates
                .and(analysis.limit.as_ref())
                .map(|limit| sample.overestimation(limit, is_due)),
        );
        found.extend(stationary.mean.as_ref().map(|mean| {
            sample.mean("stationary mean", mean, stationary.covariance.as_ref(), is_due)
        }));
        found.extend(
            stationary.covariance.as_ref().map(|covariance| {
                sample.variances("stationary covariance", covariance, 1.0, is_due)
            }),
        );
    }
    if let (Verdict::Converges, Some(limit)) = (analysis.verdict, &analysis.limit) {
        found.push(sample.limit(limit, relaxations > 20.0));
    }
    if let Some(rate) = &analysis.rate {
        let (name, covariance, scale) = match settings.average {
            true => ("averaged covariance", &rate.averaged_covariance, 1.0 / steps as f64),
            false => ("asymptotic covariance", &rate.covariance, settings.step.at(steps)),
        };
        if let Some(Covariance::Finite(covariance)) = covariance {
            // The corrections are of order α, and of one over the number of relaxation times.
            let is_due = relaxations > 200.0 && settings.step.at(steps) < 1e-3;
            found.push(sample.variances(name, covariance, scale, is_due));
        }
    }
    found
}

fn compare_growth(summary: &Summary, settings: &Settings) -> Comparison {
    let first = settings.initial.as_deref().map_or(0.0, vector::norm);
    let largest = vector::max(summary.last.iter().map(|weights| vector::norm(weights)));
    let (grew, detail) = match summary.diverged {
        0 => (
            largest > 10.0 * first.max(1.0),
            format!("the largest norm went from {} to {}", number(first), number(largest)),
        ),
        count => (true, format!("{count} runs overflowed")),
    };
    let agreement = if grew { Agreement::Agrees } else { Agreement::TooEarly };
    Comparison { prediction: "growth".into(), agreement, standard_errors: None, detail }
}

struct Sample<'a> {
    summary: &'a Summary,
}

impl Sample<'_> {
    /// The mean of (entry − its mean) to a power, over the runs.
    fn central_moment(&self, entry: usize, power: i32) -> f64 {
        let deviations = self
            .summary
            .last
            .iter()
            .map(|weights| (weights[entry] - self.summary.mean[entry]).powi(power));
        deviations.sum::<f64>() / self.runs()
    }

    fn runs(&self) -> f64 {
        self.summary.last.len() as f64
    }

    fn mean(
        &self,
        name: &str,
        predicted: &[f64],
        covariance: Option<&Rows>,
        is_due: bool,
    ) -> Comparison {
        let score = |entry: usize| {
            let variance = covariance.map_or(self.central_moment(entry, 2), |covariance| {
                covariance[entry][entry].max(0.0)
            });
            let rounding = 1e-9 * vector::sup_norm(predicted) + f64::MIN_POSITIVE;
            (self.summary.mean[entry] - predicted[entry]).abs()
                / ((variance / self.runs()).sqrt() + rounding)
        };
        let detail = format!(
            "the mean of the runs is {} away",
            number(vector::distance(&self.summary.mean, predicted))
        );
        self.judge(name, vector::max((0..predicted.len()).map(score)), is_due, detail)
    }

    fn overestimation(&self, limit: &[f64], is_due: bool) -> Comparison {
        let excess = vector::difference(&self.summary.mean, limit);
        let shortfall = |entry: usize| {
            -excess[entry]
                / ((self.central_moment(entry, 2) / self.runs()).sqrt()
                    + 1e-9 * (1.0 + limit[entry].abs()))
        };
        let [least, most] =
            [vector::min(excess.iter().copied()), vector::max(excess.iter().copied())].map(number);
        let detail = format!("the mean of the runs exceeds the limit by {least} to {most}");
        self.judge(
            "overestimation",
            vector::max((0..limit.len()).map(shortfall)).max(0.0),
            is_due,
            detail,
        )
    }

    /// The mean tends to the limit faster than the spread does, but need not be within its standard error.
    fn limit(&self, limit: &[f64], is_due: bool) -> Comparison {
        let spread =
            (0..limit.len()).map(|entry| self.central_moment(entry, 2)).sum::<f64>().sqrt();
        let gap = vector::distance(&self.summary.mean, limit);
        let agreement = match gap
            <= spread * (TOLERANCE / self.runs().sqrt()).max(0.5)
                + 1e-6 * (1.0 + vector::norm(limit))
        {
            true => Agreement::Agrees,
            false if is_due => Agreement::Differs,
            false => Agreement::TooEarly,
        };
        let detail = format!(
            "the mean of the runs is {} away, and their spread is {}",
            number(gap),
            number(spread)
        );
        Comparison { prediction: "limit".into(), agreement, standard_errors: None, detail }
    }

    fn variances(&self, name: &str, covariance: &Rows, scale: f64, is_due: bool) -> Comparison {
        let entries = 0..covariance.len();
        let (predicted, simulated) = (
            |i: usize| scale * covariance[i][i],
            |i| self.central_moment(i, 2) * self.runs() / (self.runs() - 1.0),
        );
        let score = |i: usize| {
            let variance_of_square =
                (self.central_moment(i, 4) - simulated(i).powi(2)).max(2.0 * predicted(i).powi(2));
            let rounding = 1e-12 * (1.0 + vector::dot(&self.summary.mean, &self.summary.mean));
            (simulated(i) - predicted(i)).abs()
                / ((variance_of_square / self.runs()).sqrt() + rounding)
        };
        let [predicted_total, simulated_total] =
            [entries.clone().map(predicted).sum(), entries.clone().map(simulated).sum()]
                .map(number);
        let detail = format!("the total variance is {simulated_total}, against {predicted_total}");
        self.judge(name, vector::max(entries.map(score)), is_due, detail)
    }

    fn judge(&self, name: &str, score: f64, is_due: bool, detail: String) -> Comparison {
        let agreement = match score <= TOLERANCE {
            true => Agreement::Agrees,
            false if is_due && self.runs() >= 30.0 => Agreement::Differs,
            false => Agreement::TooEarly,
        };
        Comparison { prediction: name.to_owned(), agreement, standard_errors: Some(score), detail }
    }
}

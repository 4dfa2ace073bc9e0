//! Each prediction, held against the ensemble. Every tolerance here is relative to the runs or to the
//! forecast, so none depends on units.

mod attractors;
mod moments;
mod whereabouts;

use meanpath_sa::{Score, Settings, Summary};

use self::moments::Sample;
use self::whereabouts::Whereabouts;
use crate::stored::Precision;
use crate::text::number;
use crate::{Agreement, Analysis, Basis, Comparison, Covariance, Verdict};

/// How many standard errors still count as agreement. It is wide because many entries are compared.
const TOLERANCE: f64 = 4.5;
const POLICY_VALUE: &str = "value of the policy";

/// Compares every prediction of an analysis with the runs, after this many steps.
pub fn compare(
    analysis: &Analysis,
    summary: &Summary,
    settings: &Settings,
    steps: u64,
) -> Vec<Comparison> {
    let whereabouts = Whereabouts::of(analysis, summary, settings);
    let mut found = Vec::new();
    match analysis.verdict {
        Verdict::Diverges | Verdict::StepTooLarge => {
            found.push(whereabouts::growth(analysis, summary))
        }
        Verdict::Undecided => {}
        _ => found.extend(whereabouts::overflow(analysis, summary)),
    }
    if summary.diverged > 0 || summary.last.is_empty() {
        return found;
    }

    let sample = Sample::new(analysis, summary, settings, steps);
    if let Some(exact) = &analysis.exact {
        found.extend(sample.mean(
            "exact mean",
            &exact.mean,
            exact.covariance.as_ref(),
            Agreement::Differs,
        ));
        let covariance = exact.covariance.as_ref();
        found.extend(
            covariance.and_then(|rows| {
                sample.variances("exact covariance", rows, 1.0, Agreement::Differs)
            }),
        );
    }
    let if_off = whereabouts.as_ref().map_or(Agreement::Inconclusive, Whereabouts::excuse);
    let stationary = match analysis.verdict {
        Verdict::Fluctuates => sample.stationary(analysis, if_off),
        _ => Vec::new(),
    };
    if let Some(whereabouts) = whereabouts.as_ref().filter(|_| stationary.is_empty()) {
        found.push(whereabouts.limit());
    }
    found.extend(stationary);
    found.extend(asymptotic_covariance(analysis, &sample, if_off));
    if let (Some(whereabouts), Some(forecast), Verdict::Converges) =
        (whereabouts, analysis.steps_to_settle, analysis.verdict)
    {
        found.extend(whereabouts.settling(forecast, steps as f64));
    }
    found.extend(policy_value(analysis, summary));
    if analysis.verdict == Verdict::SeveralLimits {
        found.extend(attractors::compare(analysis, summary, settings));
    }
    found
}

/// Compares as [`compare`] does, and lets the runs have their say. Each attractor gets its share of them.
/// Evidence that they contradict is withdrawn, and a proof that they contradict is called a fault.
pub fn confront(
    analysis: &mut Analysis,
    summary: &Summary,
    settings: &Settings,
    steps: u64,
) -> Vec<Comparison> {
    let comparisons = compare(analysis, summary, settings, steps);
    let shares = attractors::shares(analysis, summary, settings);
    for (attractor, share) in analysis.attractors.iter_mut().flatten().zip(shares) {
        attractor.share = share;
    }

    if comparisons
        .iter()
        .any(|own| own.prediction == POLICY_VALUE && own.agreement == Agreement::Differs)
    {
        analysis.sentence += " At these steps the runs do not follow the slow field.";
        analysis.steps_to_settle = None;
    }
    if let Some(Comparison { detail, .. }) =
        comparisons.iter().find(|comparison| comparison.contradicts_verdict)
    {
        let claim = std::mem::take(&mut analysis.sentence);
        if analysis.basis == Some(Basis::Proved) {
            analysis.sentence = format!(
                "The runs contradict a proof, which is a fault in meanpath: {detail}. The claim was: {claim}"
            );
        } else {
            analysis.sentence = format!(
                "Undecided: the runs contradict the evidence, since {detail}. The claim was: {claim}"
            );
            analysis.verdict = Verdict::Undecided;
            (analysis.steps_to_settle, analysis.steps_to_error, analysis.rate) = (None, None, None);
            analysis.advice.clear();
        }
    }
    comparisons
}

/// An actor's runs against its slow field. A large step, or a critic that lags, takes them off it.
fn policy_value(analysis: &Analysis, summary: &Summary) -> Option<Comparison> {
    /// The share of the progress by which small steps may still miss.
    const LEEWAY: f64 = 0.1;
    let [first, foretold] = analysis.forecast.policy_progress?;
    let score = summary.scores.iter().find(|own| own.score == Score::PolicyValue)?;
    let (mean, error) = (*score.curves.mean.last()?, *score.standard_error.last()?);
    let progress = (foretold - first).abs();
    let agreement = match (mean - foretold).abs() <= LEEWAY * progress + TOLERANCE * error {
        _ if !(progress + error).is_finite() => Agreement::Inconclusive,
        true if TOLERANCE * error < progress => Agreement::Agrees,
        true => Agreement::Inconclusive,
        false => Agreement::Differs,
    };
    let detail = format!(
        "the runs end at a mean of {}, against {} along the slow field",
        number(mean),
        number(foretold)
    );
    Some(Comparison::new(POLICY_VALUE, agreement, detail))
}

fn asymptotic_covariance(
    analysis: &Analysis,
    sample: &Sample<'_>,
    if_off: Agreement,
) -> Option<Comparison> {
    let rate = analysis.rate.as_ref()?;
    let (name, covariance, scale) = match sample.settings.average {
        true => ("averaged covariance", &rate.averaged_covariance, (sample.steps as f64).recip()),
        false => ("asymptotic covariance", &rate.covariance, sample.settings.step.at(sample.steps)),
    };
    let Some(Covariance::Finite(covariance)) = covariance else { return None };
    let is_exact = analysis
        .forecast
        .distance
        .as_ref()
        .is_some_and(|expected| expected.precision == Precision::Close);
    let if_off = match (analysis.forecast.is_asymptotic, if_off) {
        (true, _) if is_exact => Agreement::Differs,
        (true, _) | (_, Agreement::Inconclusive) => Agreement::Inconclusive,
        (false, _) => Agreement::TooEarly,
    };
    // A covariance of 0 says only that the error falls faster, which the limit's comparison tests.
    let is_zero = covariance.iter().flatten().all(|&entry| entry == 0.0);
    (!is_zero).then(|| sample.total_variance(name, covariance, scale, if_off))?
}

impl Comparison {
    fn new(prediction: &str, agreement: Agreement, detail: String) -> Self {
        Self {
            prediction: prediction.to_owned(),
            agreement,
            standard_errors: None,
            detail,
            contradicts_verdict: false,
        }
    }

    /// The same, for a prediction that the verdict stands or falls with.
    fn of_the_verdict(self) -> Self {
        Self { contradicts_verdict: self.agreement == Agreement::Differs, ..self }
    }
}

//! Checking a verdict again in exact fractions.

use meanpath_analysis::{Analysis, Basis, Certified, Verdict};
use meanpath_certify::numbers::float;
use meanpath_verify::{self as verify, Certificate, Fraction};

use crate::subject::RuleSubject;
use crate::{Experiment, statement};

/// The most work of one certificate, in about as many products of short fractions. It takes a second or two.
pub(super) const EXACT_WORK: f64 = 6e5;

impl Experiment {
    /// The certificate of a case as JSON, if its verdict has one for no more than this work. One that fractions
    /// may decide gets the whole allowance, so that it does not depend on the other cases.
    pub(super) fn certify(
        &self,
        case: usize,
        analysis: &mut Analysis,
        allowed: f64,
    ) -> Option<String> {
        let plan = &self.cases[case];
        let subject = self.groups[plan.group].subject.as_rule()?;
        if !self.effort.certifies || subject.written.is_none() || subject.draws.len() > 1 {
            return None;
        }
        let is_constant = plan.settings.step.is_constant();
        let allowed = match (analysis.verdict, analysis.basis) {
            _ if analysis.fractions_may_decide() && !is_constant => self.effort.exact_work(),
            (Verdict::SeveralLimits, _) => return None,
            (_, Some(Basis::Proved)) if !(is_constant && analysis.trace.is_some()) => allowed,
            _ => return None,
        };
        if work(subject, is_constant) > allowed {
            return None;
        }

        let problem = statement::problem(subject, &plan.settings, &plan.trail())?;
        let weights = subject.draws[0].count();
        let main = |x: &[f64]| x[x.len().saturating_sub(weights)..].to_vec();
        let floats = |x: &[Fraction]| Vec::from_iter(x.iter().map(float));
        let ray = (analysis.verdict == Verdict::Diverges).then(|| {
            let known = analysis.ode.as_ref().and_then(|ode| ode.growing_direction.clone());
            main(&known.unwrap_or_else(|| floats(&problem.initial())))
        });
        let (certificate, conclusion) = meanpath_certify::certify(problem, ray.as_deref())
            .inspect_err(|reason| tracing::info!("case {case} has no certificate: {reason}"))
            .ok()?;
        let found = Certified {
            verdict: match conclusion.verdict {
                verify::Verdict::Converges => Verdict::Converges,
                verify::Verdict::Fluctuates => Verdict::Fluctuates,
                verify::Verdict::StepTooLarge => Verdict::StepTooLarge,
                verify::Verdict::Diverges => Verdict::Diverges,
            },
            limit: certificate.claim.limit.as_ref().map(|limit| main(&floats(&limit.weights))),
            source: conclusion.theorem.to_owned(),
            checked: conclusion.checked,
        };
        // Only one that can be read back counts.
        let text = as_json(&certificate).filter(|text| Certificate::from_json(text).is_ok())?;
        analysis.recheck(found, plan.settings.average);
        (analysis.certified || analysis.is_withdrawn).then_some(text)
    }
}

impl crate::file::Effort {
    pub(super) fn exact_work(&self) -> f64 {
        EXACT_WORK * self.work / meanpath_analysis::Request::WORK
    }
}

/// The rule at each outcome, the eliminations over the states, and at a constant step the moment operator.
fn work(subject: &RuleSubject, is_constant: bool) -> f64 {
    const SETTING_UP: f64 = 300.0;
    let (mdp, features) = (subject.task.mdp(), &subject.draws[0]);
    let (outcomes, states) = (mdp.all_outcomes().len() as f64, mdp.states() as f64);
    let weights = subject.layout().map_or(0, |layout| layout.dimension()) as f64;
    let next_actions = if subject.rule.is_control() { mdp.actions() as f64 } else { 1.0 };
    let is_one_step_table = features.is_tabular() && subject.rule.is_control();
    if is_one_step_table {
        return SETTING_UP + 10.0 * outcomes * next_actions;
    }
    let of_moments = if is_constant && !features.is_tabular() { 1.0 + weights / 5.0 } else { 1.0 };
    let read =
        weights * features.matrix().entries() as f64 / (features.rows() * features.count()) as f64;
    SETTING_UP
        + outcomes * next_actions * (read + 2.0).powi(2) * of_moments
        + (states.powi(3) + weights.powi(3)) * (1.0 + states / 30.0)
}

/// With a line for each outcome, each row and each line of the rule.
fn as_json(certificate: &Certificate) -> Option<String> {
    fn written(value: &serde_json::Value, depth: usize) -> String {
        use serde_json::Value::{Array, Object, String as Text};
        let is_short = |item: &serde_json::Value| {
            !matches!(item, Array(_) | Object(_))
                && !matches!(item, Text(text) if text.contains(' '))
        };
        let (items, brackets, is_flat): (Vec<String>, _, _) = match value {
            Array(items) => (
                items.iter().map(|item| written(item, depth + 1)).collect(),
                ['[', ']'],
                items.iter().all(is_short),
            ),
            Object(entries) => {
                let entry = |(key, item): (&String, _)| {
                    format!("{}: {}", Text(key.clone()), written(item, depth + 1))
                };
                (entries.iter().map(entry).collect(), ['{', '}'], entries.values().all(is_short))
            }
            plain => return plain.to_string(),
        };
        let ([open, close], indent) = (brackets, "  ".repeat(depth));
        match is_flat {
            true => format!("{open}{}{close}", items.join(", ")),
            false => format!(
                "{open}\n{indent}  {}\n{indent}{close}",
                items.join(&format!(",\n{indent}  "))
            ),
        }
    }
    Some(written(&serde_json::to_value(certificate).ok()?, 0) + "\n")
}

//! The verdict, held against a proof in exact fractions. That confirms it, withdraws it, or decides what floats could not.

use crate::words::briefly;
use crate::{Analysis, Assumption, Basis, Ode, Status, Theorem, Verdict};

/// What a certificate shows.
#[derive(Clone, Debug)]
pub struct Certified {
    /// Of the last weights.
    pub verdict: Verdict,
    /// Their limit, for the main ones.
    pub limit: Option<Vec<f64>>,
    /// Whose theorem it rests on.
    pub source: String,
    /// The assumptions of that.
    pub checked: Vec<String>,
}

impl Analysis {
    /// Whether a certificate could make it a proof: rounding hides the sign of an eigenvalue or the place of the limit,
    /// or growth was seen and not proved.
    pub fn fractions_may_decide(&self) -> bool {
        let has_no_sign = |ode: &Ode| ode.abscissa.is_some() && ode.growing_direction.is_none();
        match self.verdict {
            Verdict::Undecided => {
                self.limit.is_none() && self.ode.as_ref().is_some_and(has_no_sign)
            }
            verdict => verdict == Verdict::Diverges && self.basis == Some(Basis::Evidence),
        }
    }

    /// Takes a certificate into account. The verdict is then `certified` if the certificate is one of it.
    pub fn recheck(&mut self, found: Certified, reports_average: bool) {
        let settles = |verdict| matches!(verdict, Verdict::Converges | Verdict::Fluctuates);
        let is_of_average = reports_average
            && (self.verdict, found.verdict) == (Verdict::Converges, Verdict::Fluctuates);
        if self.basis != Some(Basis::Proved) {
            self.decide(found);
        } else if self.verdict == found.verdict || is_of_average {
            self.certified = true;
        } else if !(settles(self.verdict) && settles(found.verdict)) {
            let sentence = format!(
                "Undecided: a check in exact fractions gives `{}`, which is a fault in meanpath. The claim was: {}",
                found.verdict, self.sentence
            );
            *self = Self { sentence, is_withdrawn: true, ode: self.ode.take(), ..Self::default() };
        }
    }

    fn decide(&mut self, Certified { verdict, limit, source, checked }: Certified) {
        let what = match (verdict, &limit) {
            (Verdict::Converges, Some(limit)) => {
                format!("Converges with probability 1 to {}", briefly(limit))
            }
            (Verdict::Converges, None) => "Converges with probability 1".to_owned(),
            _ => "Diverges: the mean ODE has a growing solution".to_owned(),
        };
        self.sentence = match self.verdict {
            Verdict::Diverges if verdict == Verdict::Diverges => {
                format!("{what}, at least from some starts. Exact fractions prove it.")
            }
            _ => format!(
                "{what}. That is too near the edge for floating point, and for any run to show, but exact fractions prove it."
            ),
        };
        let holding = |name: String| Assumption {
            name,
            status: Status::Holds,
            basis: Basis::Proved,
            value: None,
            detail: "checked in fractions".to_owned(),
            witness: None,
        };
        let assumptions = checked.into_iter().map(holding).collect();
        self.theorems = [(
            "certificate".to_owned(),
            Theorem { status: Status::Holds, basis: Basis::Proved, source, assumptions },
        )]
        .into();
        (self.verdict, self.basis, self.limit, self.certified) =
            (verdict, Some(Basis::Proved), limit, true);
        self.advice.clear();
        self.forecast.distance = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_that_fractions_refute_is_withdrawn_as_a_fault() {
        let limit = Some(vec![1.0]);
        let mut analysis = Analysis {
            verdict: Verdict::Converges,
            basis: Some(Basis::Proved),
            limit,
            ..Analysis::default()
        };
        analysis.recheck(
            Certified {
                verdict: Verdict::Diverges,
                limit: None,
                source: String::new(),
                checked: Vec::new(),
            },
            false,
        );
        assert_eq!(
            (analysis.verdict, analysis.basis, &analysis.limit),
            (Verdict::Undecided, None, &None)
        );
        assert!(
            analysis.is_withdrawn
                && !analysis.certified
                && analysis.sentence.contains("a fault in meanpath")
        );
    }
}

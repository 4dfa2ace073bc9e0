//! A certificate that has passed, in English.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use crate::{
    Certificate, Conclusion, Fraction, Limit, Outcome, Problem, Sampling, Schedule, Verdict,
};

/// Lists that are longer than this are left to the file.
const MOST_SHOWN: usize = 24;

/// What a certificate assumes, what was checked, and what follows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Account {
    /// The verdict.
    pub verdict: Verdict,
    /// The problem.
    pub assumed: Vec<String>,
    /// The assumptions of the theorem.
    pub checked: Vec<String>,
    /// Whose theorem it is.
    pub theorem: &'static str,
    /// The claim.
    pub follows: String,
}

impl Account {
    pub(crate) fn new(
        certificate: &Certificate,
        Conclusion { verdict, theorem, checked, .. }: Conclusion,
    ) -> Self {
        let follows = match (verdict, &certificate.claim.limit) {
            (Verdict::Converges, None) => "the weights converge with probability 1".to_owned(),
            (Verdict::Converges, Some(Limit { weights, within })) if within.is_zero() => {
                format!("the weights converge with probability 1, to {}", list(weights))
            }
            (Verdict::Converges, Some(Limit { weights, within })) => {
                format!("the weights converge with probability 1, to within {within} of {}", list(weights))
            }
            (Verdict::Fluctuates, _) => {
                "the weights forget their start and settle into a stationary law with a finite variance, which may be 0".to_owned()
            }
            (Verdict::StepTooLarge, _) => {
                "the mean ODE is stable, but at this step the second moment grows without bound from some first weights".to_owned()
            }
            (Verdict::Diverges, _) => {
                "the mean ODE, which the runs follow ever more closely, has solutions that grow exponentially".to_owned()
            }
        };
        Self { verdict, assumed: assumed(&certificate.problem), checked, theorem, follows }
    }
}

fn assumed(problem: &Problem) -> Vec<String> {
    let (states, actions, outcomes) = (problem.states(), problem.actions(), problem.outcomes.len());
    let mut lines = vec![format!(
        "states: {states}; actions: {actions}; outcomes: {outcomes}; start: {}",
        list(&problem.start)
    )];
    for k in problem.outcomes.iter().filter(|_| outcomes <= MOST_SHOWN) {
        let then = if k.ends {
            "ends the episode".to_owned()
        } else {
            format!("leads to state {}", k.next)
        };
        let Outcome { state, action, probability, reward, discount, .. } = k;
        lines.push(format!("action {action} in state {state} {then} with chance {probability}, reward {reward} and discount {discount}"));
    }
    if outcomes > MOST_SHOWN {
        let discounts = BTreeSet::from_iter(problem.outcomes.iter().map(|k| k.discount.clone()));
        lines.push(format!(
            "the outcomes as in the file, with the discounts {}",
            list(&Vec::from_iter(discounts))
        ));
    }
    lines.push(match &problem.epsilon {
        Some(epsilon) => format!(
            "actions: greedy, or with the chance {epsilon} from {}",
            rows(&problem.behavior)
        ),
        None => format!("behavior: {}; target: {}", rows(&problem.behavior), rows(&problem.target)),
    });
    lines.push(match &problem.sampling {
        Sampling::Trajectory => "the samples follow a trajectory".to_owned(),
        Sampling::Stationary => "each state is drawn afresh from the stationary law".to_owned(),
        Sampling::States(law) => format!("each state is drawn afresh from {}", list(law)),
    });
    lines.push(format!(
        "features: {}",
        problem.features.as_deref().map_or("a table".to_owned(), rows)
    ));
    lines.extend(problem.rule.iter().map(|line| format!("rule: {line}")));
    lines.extend(problem.settings.iter().map(|(name, value)| format!("{name} = {value}")));
    lines.extend(
        problem
            .per_state
            .iter()
            .map(|(name, values)| format!("{name} = {}, by state", list(values))),
    );
    lines.extend(
        problem
            .blocks
            .iter()
            .map(|block| format!("{} starts at {}", block.name, list(&block.initial))),
    );
    let Schedule { scale, offset, power, is_local } = &problem.step;
    let clock = if *is_local { ", where n counts each entry's updates" } else { "" };
    lines.push(if power.is_zero() {
        format!("alpha = {scale}")
    } else {
        format!("alpha = {scale}/(n + {offset})^{power}{clock}")
    });
    lines
}

fn list(numbers: &[Fraction]) -> String {
    match numbers.len() {
        0..=MOST_SHOWN => {
            format!("({})", Vec::from_iter(numbers.iter().map(Fraction::to_string)).join(", "))
        }
        count => format!("the {count} numbers in the file"),
    }
}

fn rows(rows: &[Vec<Fraction>]) -> String {
    match rows.iter().map(Vec::len).sum() {
        0..=MOST_SHOWN => Vec::from_iter(rows.iter().map(|row| list(row))).join(" "),
        _ => format!("the {} rows in the file", rows.len()),
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (heading, lines) in
            [("Assumed", &self.assumed), ("Checked in fractions", &self.checked)]
        {
            writeln!(f, "{heading}:")?;
            lines
                .iter()
                .try_for_each(|line| writeln!(f, "  {}", line.replace(char::is_control, " ")))?;
        }
        writeln!(f, "By {}, {}.", self.theorem, self.follows)
    }
}

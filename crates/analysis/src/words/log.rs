//! What a log can tell, and what it cannot.

use super::roughly;
use crate::support::{MOST_GROWTH, Support};
use crate::text::number;
use crate::theorems::FEWEST_UNITS;
use crate::{LogFacts, Push};

/// So many pairs and rows are named.
const NAMED: usize = 3;
/// Uneven ratios are worth a note if they leave less than this share of the rows.
const THINNED: f64 = 0.5;

/// The verdict on a log that is too short.
pub(super) fn too_little(support: &Support<'_>) -> String {
    let LogFacts { rows, units, rows_needed, effective_rows, .. } = support.facts;
    let needed = rows_needed.unwrap_or_default();
    let Some(confidence) = support.resamples.confidence else {
        let lack = match units {
            1 => "has only 1 independent part".to_owned(),
            ..FEWEST_UNITS => format!("has only {units} independent parts"),
            _ => format!(
                "has {rows} rows that are worth only {} of the target's",
                roughly(effective_rows)
            ),
        };
        return format!(
            "Undecided: too little data, since the log {lack}. It needs at least {needed} rows"
        );
    };
    let more = match needed / rows as f64 {
        MOST_GROWTH.. => {
            format!("It is so near the edge that it may take over {MOST_GROWTH} times the data")
        }
        growth => format!(
            "It needs about {} times the data, or {} rows",
            roughly(growth),
            roughly(needed)
        ),
    };
    format!(
        "Undecided: too little data. The log as it is gives `{}`, but only {} of its resamples do. {more}",
        support.verdict,
        percent(confidence)
    )
}

/// What follows the verdict on a log.
pub(super) fn remarks(support: &Support<'_>) -> Vec<String> {
    let mut remarks = Vec::new();
    if let Some(confidence) = support.resamples.confidence.filter(|_| !support.is_lacking()) {
        remarks.push(format!("Of the resamples of the log, {} agree", percent(confidence)));
    }
    if let count @ 1.. = support.facts.unseen_pairs.len() {
        let pairs = if count == 1 { "pair" } else { "pairs" };
        remarks.push(format!("The log never shows {count} {pairs} that the target may take"));
    }
    remarks
}

pub(super) fn notes(support: &Support<'_>, has_wild_trace: bool) -> Vec<String> {
    let (facts, names) = (&support.facts, support.learner.task().mdp().names());
    let mut notes = Vec::new();
    if support.learner.estimates_behavior() {
        notes.push(
            "The log has no `probability`, so the behavior's probabilities were estimated from its counts. \
             The resamples take them as known."
                .to_owned(),
        );
    }
    if has_wild_trace {
        notes.push(
            "The trace has infinite variance, so there are no intervals, and the confidence may be far too high.".to_owned(),
        );
    }
    if support.resamples.leaves_out_step {
        notes.push("The confidence is that of the mean ODE. To test this step on each resample would take too long.".to_owned());
    }
    if facts.effective_rows < THINNED * facts.rows as f64 {
        let worth = roughly(facts.effective_rows);
        notes.push(format!(
            "The ratios ρ are so uneven that the {} rows are worth about {worth}.",
            facts.rows
        ));
    }
    if !facts.unseen_pairs.is_empty() {
        let named =
            facts.unseen_pairs.iter().take(NAMED).map(|&(state, action)| names.pair(state, action));
        let more = facts
            .unseen_pairs
            .len()
            .checked_sub(NAMED + 1)
            .map(|more| format!("; and {} more", more + 1));
        notes.push(format!(
            "Never shown: {}{}. The limit is what the rule makes of that gap, and need not be near the target's values.",
            Vec::from_iter(named).join("; "),
            more.unwrap_or_default()
        ));
    }
    let push = |Push { row, transition, count, share }: &Push| {
        let rows = match *transition {
            Some([state, action, next]) => {
                format!("{} to {} ({count} rows)", names.pair(state, action), names.state(next))
            }
            None => format!("row {row}"),
        };
        format!("{} from {rows}", percent(*share))
    };
    if !facts.pushes.is_empty() {
        let most = Vec::from_iter(facts.pushes.iter().take(NAMED).map(push));
        notes.push(format!(
            "What pushes the weights out along the growing solution: {}.",
            most.join("; ")
        ));
    }
    notes
}

fn percent(share: f64) -> String {
    format!("{}%", number(format!("{:.2e}", 100.0 * share).parse().unwrap_or(f64::NAN)))
}

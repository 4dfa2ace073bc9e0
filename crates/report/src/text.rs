//! Results as plain text, for a terminal.

use meanpath_analysis::text::number;
use meanpath_analysis::{Status, Verdict};
use meanpath_experiment::{Bisimulation, Case, Findings, Inspection, Results, StabilityMap};

use crate::headline::{fault, sentence};
use crate::tables::{self, Table, cell};
use crate::{facts, ranking, tally};

/// With more cases than this, the facts of each would not fit a screen.
const MOST_OUTLINED: usize = 4;
/// A model's table shows no more than this many states.
const MOST_STATES: usize = 30;

/// Text without the control characters that would steer a terminal or break XML.
pub(crate) fn printable(text: &str) -> String {
    printable_lines(text).replace('\n', " ")
}

/// The same for a text of several lines.
pub fn printable_lines(text: &str) -> String {
    let is_unsafe = |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace(is_unsafe, " ")
}

/// The answer, in about a screen: a sentence for each of a few cases, or the tally of a sweep.
pub fn results(results: &Results) -> String {
    let cases = &results.cases;
    let mut blocks = vec![opening(results, cases.len() <= tally::FEW), results.notes.clone()];
    for (index, case) in cases.iter().enumerate().filter(|_| cases.len() <= MOST_OUTLINED) {
        blocks.push(under_heading(index, case, outline(case)));
    }
    blocks.extend(ranking::ranking(cases).map(table_lines));
    paragraphs(blocks)
}

/// A sentence for every case, and all that is known of the featured ones.
pub fn results_in_full(results: &Results) -> String {
    let cases = &results.cases;
    let mut blocks = vec![opening(results, true), results.notes.clone()];
    for (index, case) in
        cases.iter().enumerate().filter(|(_, case)| case.featured || cases.len() <= tally::FEW)
    {
        blocks.push(under_heading(index, case, details(case)));
    }
    blocks.extend(ranking::ranking(cases).map(table_lines));
    paragraphs(blocks)
}

fn opening(results: &Results, lists_cases: bool) -> Vec<String> {
    let mut lines =
        Vec::from_iter(fault(results).into_iter().chain(tally::sentences(&results.cases)));
    let listed = results.cases.iter().filter(|_| lists_cases);
    lines.extend(listed.map(|case| format!("{}: {}", case.label(), sentence(case))));
    lines.extend((!lists_cases).then(|| "With -v there is a line for each case.".to_owned()));
    lines
}

fn under_heading(index: usize, case: &Case, lines: Vec<String>) -> Vec<String> {
    let lines = lines.into_iter().map(|line| format!("  {line}"));
    [format!("Case {index}: {}", case.label())].into_iter().chain(lines).collect()
}

fn paragraphs(blocks: Vec<Vec<String>>) -> String {
    Vec::from_iter(blocks.iter().filter(|lines| !lines.is_empty()).map(|lines| joined(lines)))
        .join("\n")
}

/// The facts that most readers want, and the advice.
fn outline(case: &Case) -> Vec<String> {
    let facts =
        facts::facts(case).into_iter().filter(|(name, _)| !facts::FINE_PRINT.contains(name));
    let mut lines = aligned(facts.map(|(name, value)| vec![name.to_owned(), value]));
    if let Some(analysis) = &case.analysis {
        lines.extend(table_lines(tables::attractors(analysis)));
        lines.extend(table_lines(tables::policies(analysis)));
        lines.extend(analysis.advice.iter().chain(&analysis.notes).cloned());
    }
    lines.extend(case.map.iter().flat_map(map_lines));
    lines
}

fn details(case: &Case) -> Vec<String> {
    let mut lines =
        aligned(facts::facts(case).into_iter().map(|(name, value)| vec![name.to_owned(), value]));
    if let Some(analysis) = &case.analysis {
        for (name, theorem) in &analysis.theorems {
            let table = tables::assumptions(name, theorem);
            // What holds is worth its lines only in a theorem that applies.
            let is_shown = |row: &Vec<String>| {
                theorem.status == Status::Holds || row[1] != Status::Holds.to_string()
            };
            lines.push(table.caption);
            let rows = table
                .rows
                .into_iter()
                .filter(is_shown)
                .map(|row| vec![format!("  {}", row[1]), format!("{}: {}", row[0], row[3])]);
            lines.extend(aligned(rows));
        }
        lines.extend(table_lines(tables::attractors(analysis)));
        lines.extend(table_lines(tables::policies(analysis)));
        lines.extend(table_lines(tables::policy_chain(analysis)));
        lines.extend(table_lines(tables::comparisons(case)));
        lines.extend(analysis.advice.iter().chain(&analysis.notes).cloned());
    }
    lines.extend(case.map.iter().flat_map(map_lines));
    lines
}

/// Every other row of a map, with a sign for each verdict.
fn map_lines(map: &StabilityMap) -> Vec<String> {
    let sign = |verdict: &Verdict| match verdict {
        Verdict::Converges => '.',
        Verdict::Fluctuates => '~',
        Verdict::SeveralLimits => '%',
        Verdict::Undecided => '?',
        Verdict::StepTooLarge => '+',
        Verdict::Diverges => '#',
    };
    let rows = map
        .up
        .values
        .iter()
        .zip(&map.verdicts)
        .rev()
        .step_by(map.verdicts.len().div_ceil(25).max(1));
    let rows =
        rows.map(|(value, verdicts)| vec![number(*value), verdicts.iter().map(sign).collect()]);
    let [low, high] =
        [map.across.values.first(), map.across.values.last()].map(|end| cell(end.copied()));
    let scale = if map.across.is_logarithmic { ", on a logarithmic axis" } else { "" };
    let heading =
        vec![map.up.setting.clone(), format!("{} from {low} to {high}{scale}", map.across.setting)];
    let key = Vec::from_iter(
        map.shares().iter().map(|(verdict, _)| format!("{} {verdict}", sign(verdict))),
    )
    .join("   ");
    aligned([heading].into_iter().chain(rows).chain([vec![String::new(), key]]))
}

/// One sentence for each search, and then each counterexample as its file.
pub fn findings(findings: &Findings) -> String {
    let mut lines = Vec::from_iter(
        findings.cases.iter().map(|case| format!("{}: {}", case.label, case.sentence)),
    );
    for (index, case) in findings.cases.iter().enumerate() {
        if let Some(example) = &case.counterexample {
            lines.extend([String::new(), format!("# Case {index}: {}", case.label)]);
            lines.extend(example.experiment.lines().map(str::to_owned));
        }
    }
    joined(&lines)
}

/// The structure of a model, and a table of its first states.
pub fn inspection(found: &Inspection) -> String {
    let name = |names: &Option<Vec<String>>, index: usize| {
        names.as_ref().and_then(|names| names.get(index).cloned()).unwrap_or(index.to_string())
    };
    let mut kinds = Vec::new();
    if let (Some(closed), Some(transient)) = (&found.closed_classes, &found.transient) {
        kinds.push(format!("{} recurrent", closed.iter().map(Vec::len).sum::<usize>()));
        kinds.push(format!("{} transient", transient.len()));
    }
    kinds.push(format!("{} terminal", found.terminal.len()));
    let facts = [
        ("states", Some(format!("{}: {}", found.states, kinds.join(", ")))),
        ("actions", Some(found.actions.to_string())),
        ("outcomes", Some(found.outcomes.to_string())),
        ("closed classes", found.closed_classes.as_ref().map(|all| all.len().to_string())),
        ("period", found.period.map(|period| period.to_string())),
        ("mixing time", found.mixing_time.map(|steps| steps.to_string())),
        ("value at the start", found.start_value.map(number)),
        ("optimal value", found.optimal_start_value.map(number)),
        ("average reward", found.average_reward.map(number)),
        ("optimal average reward", found.optimal_average_reward.map(number)),
    ];
    let row = |state: usize| {
        let best = found
            .optimal_actions
            .iter()
            .flat_map(|actions| &actions[state])
            .map(|&action| name(&found.action_names, action));
        let optimal = cell(found.optimal_values.as_ref().map(|values| values[state]));
        vec![
            name(&found.state_names, state),
            cell(found.stationary.as_ref().map(|law| law[state])),
            number(found.values[state]),
            optimal,
            best.collect::<Vec<_>>().join(", "),
        ]
    };
    let caption = if found.states > MOST_STATES {
        format!("The first {MOST_STATES} states (--json has them all)")
    } else {
        "States".to_owned()
    };
    let [value, optimal] =
        if found.gains.is_some() { ["bias", "optimal bias"] } else { ["value", "optimal value"] };
    let table = Table::new(
        caption,
        &["state", "stationary", value, optimal, "best actions"],
        (0..found.states.min(MOST_STATES)).map(row),
    );
    let facts =
        aligned(facts.into_iter().filter_map(|(name, value)| Some(vec![name.to_owned(), value?])));
    joined(&[facts, found.notes.clone(), vec![String::new()], table_lines(table)].concat())
}

/// The classes of a model and, if it is small, its metric.
pub fn bisimulation(found: &Bisimulation) -> String {
    const SMALL: usize = 12;
    let name = |state: usize| {
        found
            .state_names
            .as_ref()
            .and_then(|names| names.get(state).cloned())
            .unwrap_or(state.to_string())
    };
    let merged = |blocks: &[Vec<usize>]| {
        let members = |block: &Vec<usize>| {
            format!(
                "  {{{}}}",
                block.iter().map(|&state| name(state)).collect::<Vec<_>>().join(", ")
            )
        };
        blocks.iter().filter(|block| block.len() > 1).map(members).collect::<Vec<_>>()
    };
    let states: usize = found.classes.iter().map(Vec::len).sum();
    let mut lines = vec![format!(
        "The {states} states fall into {} bisimulation classes.",
        found.classes.len()
    )];
    lines.extend(merged(&found.classes));
    if let (Some(blocks), Some(bound)) = (&found.aggregated, found.value_error_bound) {
        lines.push(format!("Within the radius they form {} blocks, and merging those moves no optimal value by more than {}.", blocks.len(), number(bound)));
        lines.extend(merged(blocks));
    }
    if let (Some(metric), Some(bound)) = (&found.metric, found.error_bound) {
        let largest = metric.iter().flatten().copied().fold(0.0, f64::max);
        lines.push(format!(
            "The largest distance is {}, and none is off by more than {}.",
            number(largest),
            number(bound)
        ));
        let rows = metric.iter().enumerate().map(|(state, row)| {
            [name(state)].into_iter().chain(row.iter().copied().map(number)).collect()
        });
        let header = [String::new()].into_iter().chain((0..states).map(name)).collect();
        lines.extend(
            (states <= SMALL)
                .then(|| aligned([header].into_iter().chain(rows)))
                .into_iter()
                .flatten(),
        );
    }
    joined(&[lines, found.notes.clone()].concat())
}

fn table_lines(table: Table) -> Vec<String> {
    if table.rows.is_empty() {
        return Vec::new();
    }
    let rows = aligned([table.headings].into_iter().chain(table.rows));
    [table.caption].into_iter().chain(rows.into_iter().map(|row| format!("  {row}"))).collect()
}

fn aligned(rows: impl Iterator<Item = Vec<String>>) -> Vec<String> {
    let rows: Vec<_> = rows.collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let padded = |(cell, &width): (&String, &usize)| {
        format!("{cell}{}", " ".repeat(width + 2 - cell.chars().count()))
    };
    rows.iter()
        .map(|row| row.iter().zip(&widths).map(padded).collect::<String>().trim_end().to_owned())
        .collect()
}

fn joined(lines: &[String]) -> String {
    lines.iter().map(|line| printable(line) + "\n").collect()
}

//! Which column of a table of transitions is which.

use std::collections::HashSet;

use crate::Fault;
use crate::error::{listed, quoted};
use crate::sheet::{Document, Line, Sheet, TITLE_LINES};

/// A column, and what its heading may come down to.
struct Meaning {
    name: &'static str,
    headings: &'static [&'static str],
    /// These count only if the table has none of the others.
    short: &'static [&'static str],
}

const STATE: Meaning = Meaning {
    name: "state",
    headings: &["state", "idstatefrom"],
    short: &["s", "from", "fromstate", "statefrom", "currentstate"],
};
const ACTION: Meaning =
    Meaning { name: "action", headings: &["action", "idaction"], short: &["a"] };
const NEXT: Meaning = Meaning {
    name: "next_state",
    headings: &["nextstate", "idstateto"],
    short: &["sp", "sprime", "snext", "nexts", "next", "statenext", "to", "tostate", "stateto"],
};
const PROBABILITY: Meaning =
    Meaning { name: "probability", headings: &["probability", "prob"], short: &["p"] };
const REWARD: Meaning = Meaning { name: "reward", headings: &["reward"], short: &["r"] };
const TERMINATED: Meaning = Meaning {
    name: "terminated",
    headings: &["terminated", "terminal", "done"],
    short: &["isterminal", "isdone", "ends"],
};
const IDOUTCOME: Meaning = Meaning { name: "idoutcome", headings: &["idoutcome"], short: &[] };

const REQUIRED: [&Meaning; 4] = [&STATE, &NEXT, &PROBABILITY, &REWARD];

impl Meaning {
    fn columns(&self, line: &Line<'_>) -> Vec<usize> {
        let headed = |headings: &[&str]| -> Vec<usize> {
            let is_so = |&column: &usize| headings.contains(&&*line.cell(column).as_heading());
            (0..line.width()).filter(is_so).collect()
        };
        Some(headed(self.headings))
            .filter(|found| !found.is_empty())
            .unwrap_or_else(|| headed(self.short))
    }

    fn column(&self, line: &Line<'_>) -> Result<Option<usize>, Fault> {
        match self.columns(line)[..] {
            [first, second, ..] => Err(Fault::Ambiguous(format!(
                "the columns {} and {} mean the same",
                quoted(line.cell(first)),
                quoted(line.cell(second))
            ))),
            ref found => Ok(found.first().copied()),
        }
    }
}

pub(super) struct Header<'a> {
    pub(super) sheet: Sheet<'a>,
    pub(super) line: Line<'a>,
    /// How many lines of the sheet come before the transitions.
    above: usize,
    pub(super) state: usize,
    /// A chain has none.
    pub(super) action: Option<usize>,
    pub(super) next: usize,
    pub(super) probability: usize,
    pub(super) reward: usize,
    pub(super) terminated: Option<usize>,
    pub(super) idoutcome: Option<usize>,
}

/// A line that may be the header.
struct Candidate<'a> {
    sheet: Sheet<'a>,
    line: Line<'a>,
    position: usize,
    missing: Vec<&'static str>,
}

/// The line of a sheet that lacks the fewest columns.
fn best_candidate(sheet: Sheet<'_>) -> Option<Candidate<'_>> {
    let candidates = sheet.lines().take(TITLE_LINES).enumerate().map(|(position, line)| {
        let line = sheet.comment(&line).unwrap_or(line);
        let missing = REQUIRED.iter().filter(|meaning| meaning.columns(&line).is_empty());
        Candidate { sheet, missing: missing.map(|meaning| meaning.name).collect(), line, position }
    });
    candidates.min_by_key(|candidate| candidate.missing.len())
}

impl<'a> Header<'a> {
    pub(super) fn find(document: &'a Document<'_>) -> Result<Self, Fault> {
        // A sheet that lacks one column is more likely the table, with a slip in it, than something else.
        document
            .check_one_fits(|sheet| best_candidate(sheet).is_some_and(|c| c.missing.len() <= 1))?;
        let candidates = document.sheets().into_iter().filter_map(best_candidate);
        let Candidate { sheet, mut line, position, missing } = candidates
            .min_by_key(|candidate| candidate.missing.len())
            .ok_or(Fault::Invalid("the file is empty".into()))?;
        if !missing.is_empty() {
            return Err(Fault::Invalid(format!(
                "the header has no column for {}; it has {}",
                missing.join(", "),
                listed(line.filled())
            )));
        }
        if has_unheaded_names(sheet, &line, position + 1) {
            line = line.indented();
        }
        let required = |meaning: &Meaning| meaning.column(&line).map(Option::unwrap_or_default);
        Ok(Self {
            sheet,
            above: position + 1,
            state: required(&STATE)?,
            action: ACTION.column(&line)?,
            next: required(&NEXT)?,
            probability: required(&PROBABILITY)?,
            reward: required(&REWARD)?,
            terminated: TERMINATED.column(&line)?,
            idoutcome: IDOUTCOME.column(&line)?,
            line,
        })
    }

    /// The lines that hold transitions.
    pub(super) fn body(&self) -> impl Iterator<Item = Line<'a>> {
        let lines = self.sheet.lines().skip(self.above).enumerate();
        lines.filter(|(count, line)| !self.is_aside(line, *count == 0)).map(|(_, line)| line)
    }

    /// A comment, a row of units, or the header again where two files were joined.
    fn is_aside(&self, line: &Line<'_>, is_first: bool) -> bool {
        if line.cell(self.probability).is_value() && line.cell(self.reward).is_value() {
            return false;
        }
        let state = line.cell(self.state).to_string();
        let is_unit =
            !state.starts_with(char::is_alphanumeric) && !line.cells().any(|cell| cell.is_value());
        let is_comment = self.sheet.comment(line).is_some()
            && (self.state > 0 || !line.cell(self.probability).is_value());
        (is_first && is_unit) || is_comment || line.filled().eq(self.line.filled())
    }

    /// The headings of the columns that mean nothing here.
    pub(super) fn unused(&self) -> Vec<String> {
        let required = [self.state, self.next, self.probability, self.reward].map(Some);
        let used = [&required[..], &[self.action, self.terminated, self.idoutcome]].concat();
        let columns = self.line.cells().enumerate();
        let unused =
            columns.filter(|(column, cell)| !used.contains(&Some(*column)) && !cell.is_empty());
        unused.map(|(_, heading)| quoted(heading)).collect()
    }
}

/// R's `write.table` begins each row with a number of its own, and gives those no heading.
fn has_unheaded_names(sheet: Sheet<'_>, header: &Line<'_>, above: usize) -> bool {
    let mut names = HashSet::new();
    matches!(sheet.separator(), Some(b' ' | b'\t'))
        && sheet.lines().skip(above).all(|line| {
            line.width() == header.width() + 1
                && line.cell(0).whole_number().is_some_and(|name| names.insert(name as u64))
        })
}

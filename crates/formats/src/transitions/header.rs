//! Which column of a table of transitions is which.

use std::collections::HashSet;

use crate::Fault;
use crate::error::{Placed, listed, quoted};
use crate::sheet::{Cell, Document, Line, Notation, Sheet, TITLE_LINES};

/// A column, and what its heading may come down to.
pub(crate) struct Meaning {
    pub(crate) name: &'static str,
    pub(crate) headings: &'static [&'static str],
    /// These count only if the table has none of the others.
    pub(crate) short: &'static [&'static str],
}

const STATE: Meaning = Meaning {
    name: "state",
    headings: &["state", "idstatefrom"],
    short: &[
        "s",
        "from",
        "fromstate",
        "statefrom",
        "currentstate",
        "states",
        "obs",
        "observation",
        "observations",
    ],
};
const ACTION: Meaning =
    Meaning { name: "action", headings: &["action", "idaction"], short: &["a", "actions"] };
const NEXT: Meaning = Meaning {
    name: "next_state",
    headings: &["nextstate", "idstateto"],
    short: &[
        "sp",
        "sprime",
        "snext",
        "nexts",
        "next",
        "statenext",
        "to",
        "tostate",
        "stateto",
        "nextstates",
        "nextobs",
        "nextobservation",
        "nextobservations",
    ],
};
const PROBABILITY: Meaning = Meaning {
    name: "probability",
    headings: &["probability", "prob"],
    short: &["p", "probabilities", "propensity", "actionprob"],
};
const REWARD: Meaning = Meaning { name: "reward", headings: &["reward"], short: &["r", "rewards"] };
pub(super) const TERMINATED: Meaning = Meaning {
    name: "terminated",
    headings: &["terminated", "terminal", "done"],
    short: &["isterminal", "isdone", "ends"],
};
pub(super) const IDOUTCOME: Meaning =
    Meaning { name: "idoutcome", headings: &["idoutcome"], short: &[] };

/// The columns that a table must have.
pub(super) const OF_A_MODEL: &[&Meaning] = &[&STATE, &NEXT, &PROBABILITY, &REWARD];
pub(crate) const OF_A_LOG: &[&Meaning] = &[&STATE, &NEXT, &REWARD];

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

pub(crate) struct Header<'a> {
    pub(crate) sheet: Sheet<'a>,
    line: Line<'a>,
    /// How many lines of the sheet come before the transitions.
    above: usize,
    pub(crate) state: usize,
    /// A chain has none.
    pub(crate) action: Option<usize>,
    pub(crate) next: usize,
    /// A log may have none.
    pub(crate) probability: Option<usize>,
    pub(crate) reward: usize,
}

/// A line that may be the header.
struct Candidate<'a> {
    sheet: Sheet<'a>,
    line: Line<'a>,
    position: usize,
    missing: Vec<&'static str>,
}

/// The line of a sheet that lacks the fewest columns.
fn best_candidate<'a>(sheet: Sheet<'a>, required: &[&Meaning]) -> Option<Candidate<'a>> {
    let candidates = sheet.lines().take(TITLE_LINES).enumerate().map(|(position, line)| {
        let line = sheet.comment(&line).unwrap_or(line);
        let missing = required.iter().filter(|meaning| meaning.columns(&line).is_empty());
        Candidate { sheet, missing: missing.map(|meaning| meaning.name).collect(), line, position }
    });
    candidates.min_by_key(|candidate| candidate.missing.len())
}

impl<'a> Header<'a> {
    pub(crate) fn find(document: &'a Document<'_>, required: &[&Meaning]) -> Result<Self, Fault> {
        // A sheet that lacks one column is more likely the table, with a slip in it, than something else.
        document.check_one_fits(|sheet| {
            best_candidate(sheet, required).is_some_and(|c| c.missing.len() <= 1)
        })?;
        let candidates =
            document.sheets().into_iter().filter_map(|sheet| best_candidate(sheet, required));
        let Candidate { sheet, mut line, position, missing } = candidates
            .min_by_key(|candidate| candidate.missing.len())
            .ok_or(Fault::Invalid("the file is empty".into()))?;
        if !missing.is_empty() {
            let is_log = missing == [PROBABILITY.name];
            let remedy = if is_log {
                ". If these steps were observed, give the file as `log` under [model]"
            } else {
                ""
            };
            return Err(Fault::Invalid(format!(
                "the header has no column for {}; it has {}{remedy}",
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
            probability: PROBABILITY.column(&line)?,
            reward: required(&REWARD)?,
            line,
        })
    }

    /// The column with another meaning, if there is one.
    pub(crate) fn column(&self, meaning: &Meaning) -> Result<Option<usize>, Fault> {
        meaning.column(&self.line)
    }

    /// The columns that hold numbers.
    fn numeric(&self) -> [usize; 2] {
        [self.probability.unwrap_or(self.reward), self.reward]
    }

    /// How those are written.
    pub(crate) fn notation(&self) -> Notation {
        let mut notation = Notation::new(self.sheet.separator());
        self.body().any(|line| notation.learn(self.numeric().map(|column| line.cell(column))));
        notation
    }

    pub(crate) fn check_width(&self, line: &Line<'_>) -> Result<(), Placed> {
        match line.width() > self.line.width() {
            true => Err(self.sheet.overhang(line, self.line.width())),
            false => Ok(()),
        }
    }

    /// A cell that must hold something.
    pub(crate) fn filled<'l>(&self, line: &'l Line<'_>, column: usize) -> Result<Cell<'l>, Fault> {
        match line.cell(column) {
            Cell::Empty => Err(Fault::Invalid(format!(
                "the row that begins {} has nothing in the {}",
                quoted(line.filled().next().unwrap_or(Cell::Empty)),
                self.heading(column)
            ))),
            cell => Ok(cell),
        }
    }

    pub(crate) fn number(
        &self,
        line: &Line<'_>,
        column: usize,
        notation: Notation,
    ) -> Result<f64, Fault> {
        notation
            .number(self.filled(line, column)?)
            .map_err(|fault| fault.within(&self.heading(column)))
    }

    /// It is false if there is no such column.
    pub(crate) fn flag(&self, line: &Line<'_>, column: Option<usize>) -> Result<bool, Fault> {
        let Some(column) = column else { return Ok(false) };
        super::flag(line.cell(column)).map_err(|fault| fault.within(&self.heading(column)))
    }

    fn heading(&self, column: usize) -> String {
        format!("column {}", quoted(self.line.cell(column)))
    }

    /// The lines that hold transitions.
    pub(crate) fn body(&self) -> impl Iterator<Item = Line<'a>> {
        let lines = self.sheet.lines().skip(self.above).enumerate();
        lines.filter(|(count, line)| !self.is_aside(line, *count == 0)).map(|(_, line)| line)
    }

    /// A comment, a row of units, or the header again where two files were joined.
    fn is_aside(&self, line: &Line<'_>, is_first: bool) -> bool {
        let [has_first, has_second] = self.numeric().map(|column| line.cell(column).is_value());
        if has_first && has_second {
            return false;
        }
        let state = line.cell(self.state).to_string();
        let is_unit =
            !state.starts_with(char::is_alphanumeric) && !line.cells().any(|cell| cell.is_value());
        let is_comment = self.sheet.comment(line).is_some() && (self.state > 0 || !has_first);
        (is_first && is_unit) || is_comment || line.filled().eq(self.line.filled())
    }

    /// The headings of the columns that mean nothing here, and that are none of the `others`.
    pub(crate) fn unused(&self, others: &[Option<usize>]) -> Vec<String> {
        let required = [self.state, self.next, self.reward].map(Some);
        let used = [&required[..], &[self.action, self.probability], others].concat();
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

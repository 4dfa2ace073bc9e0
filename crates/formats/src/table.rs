//! Transition tables: a row for each outcome, under a header that names the columns.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use indexmap::IndexSet;
use meanpath_markov::{Draft, MAX_OUTCOMES, Names, Row, Terminal};

use crate::error::index;
use crate::numbers::Notation;
use crate::sheet::{Line, SEPARATORS, lines, simplified};
use crate::{Error, Fault, Model, read_text};

/// Each column's usual name, and what its header may simplify to.
const REQUIRED: [(&str, &[&str]); 5] = [
    ("state", &["state", "idstatefrom"]),
    ("action", &["action", "idaction"]),
    ("next_state", &["nextstate", "idstateto"]),
    ("probability", &["probability", "prob"]),
    ("reward", &["reward"]),
];
const TERMINATED: &[&str] = &["terminated", "terminal", "done"];
const IDOUTCOME: &[&str] = &["idoutcome"];

/// How far down a header is sought.
const TITLE_ROWS: usize = 50;

pub(crate) fn read_table(path: &Path, idoutcome: Option<u64>) -> Result<Model, Error> {
    let text = read_text(path)?;
    let header = Header::find(&text).map_err(|fault| fault.in_file(path))?;
    // Files that were joined repeat their header.
    let body = || {
        lines(&text, header.separator).filter(|line| {
            line.number > header.line.number && !line.cells().eq(header.line.cells())
        })
    };
    let [state, action, next, probability, reward] = header.required;

    let (mut notation, mut models) = (Notation::of([], header.separator), BTreeSet::new());
    let (mut sources, mut targets, mut actions) =
        (IndexSet::new(), IndexSet::new(), IndexSet::new());
    for (count, line) in body().enumerate() {
        header.check(&line, count).map_err(|fault| fault.at_line(path, line.number))?;
        [probability, reward].into_iter().for_each(|column| notation.observe(line.cell(column)));
        models.extend(header.model_of(&line).map_err(|fault| fault.at_line(path, line.number))?);
        for (labels, column) in
            [(&mut sources, state), (&mut targets, next), (&mut actions, action)]
        {
            if !labels.contains(line.cell(column)) {
                labels.insert(line.cell(column).to_owned());
            }
        }
    }
    let chosen = choose_model(&models, idoutcome).map_err(|fault| fault.in_file(path))?;
    check_spelling(&sources, &targets).map_err(|fault| fault.in_file(path))?;
    let (states, actions) = (Numbering::new(sources.union(&targets)), Numbering::new(&actions));

    let row = |line: &Line| {
        let headings = &header.line;
        let in_column = |column: usize| {
            move |fault: Fault| fault.within(&format!("column `{}`", headings.cell(column)))
        };
        let number = |column| notation.number(line.cell(column)).map_err(in_column(column));
        let label = |numbering: &Numbering, column| {
            numbering.number(line.cell(column)).map_err(in_column(column))
        };
        let ends = header
            .terminated
            .map_or(Ok(false), |column| flag(line.cell(column)).map_err(in_column(column)))?;
        Ok(Row::new(
            label(&states, state)?,
            label(&actions, action)?,
            label(&states, next)?,
            number(probability)?,
            number(reward)?,
        )
        .ending(ends))
    };
    let numbered =
        body().filter(|line| header.model_of(line) == Ok(chosen)).map(|line| match row(&line) {
            Ok(row) => Ok((row, line.number)),
            Err(fault) => Err(Fault::at_line(fault, path, line.number)),
        });
    let (rows, lines): (Vec<Row>, Vec<u64>) = numbered.collect::<Result<_, Error>>()?;
    let terminal = if header.terminated.is_some() {
        Terminal::Listed(Vec::new())
    } else {
        Terminal::Absorbing
    };
    let (shape, names) = (
        (states.names.len(), actions.names.len()),
        Names { states: states.names, actions: actions.names },
    );
    Ok(Model {
        draft: Draft { terminal, shape, names, ..Draft::new(rows, 1.0) },
        lines,
        notes: header.notes(),
    })
}

struct Header {
    line: Line,
    separator: u8,
    required: [usize; 5],
    terminated: Option<usize>,
    idoutcome: Option<usize>,
}

impl Header {
    /// The row, and the separator, under which most of the columns appear.
    fn find(text: &str) -> Result<Self, Fault> {
        let positions = |line: &Line, names: &[&str]| -> Vec<usize> {
            (0..line.width())
                .filter(|&column| names.contains(&simplified(line.cell(column)).as_str()))
                .collect()
        };
        let candidates = SEPARATORS.into_iter().flat_map(|separator| {
            lines(text, separator).take(TITLE_ROWS).map(move |line| (line, separator))
        });
        let missing = |line: &Line| {
            REQUIRED
                .iter()
                .filter(|(_, names)| positions(line, names).is_empty())
                .map(|column| column.0)
                .collect::<Vec<_>>()
        };
        let (line, separator) = candidates
            .min_by_key(|(line, _)| missing(line).len())
            .ok_or(Fault::Invalid("the file is empty".into()))?;
        if !missing(&line).is_empty() {
            return Err(Fault::Invalid(format!(
                "the header has no column for {}",
                missing(&line).join(", ")
            )));
        }
        let only = |names: &[&str]| match positions(&line, names)[..] {
            [first, second, ..] => Err(Fault::Ambiguous(format!(
                "the columns `{}` and `{}` mean the same",
                line.cell(first),
                line.cell(second)
            ))),
            ref found => Ok(found.first().copied()),
        };
        let mut required = [0; 5];
        for (position, (_, names)) in required.iter_mut().zip(REQUIRED) {
            *position = only(names)?.unwrap_or_default();
        }
        Ok(Self {
            required,
            terminated: only(TERMINATED)?,
            idoutcome: only(IDOUTCOME)?,
            separator,
            line,
        })
    }

    fn check(&self, line: &Line, rows_before: usize) -> Result<(), Fault> {
        if rows_before >= MAX_OUTCOMES {
            return Err(Fault::TooLarge(format!(
                "the table is past the limit of {MAX_OUTCOMES} outcomes"
            )));
        } else if line.width() > self.line.width() {
            let cause = if self.separator == b',' {
                "; a decimal comma needs quotes, or semicolons between the cells"
            } else {
                ""
            };
            return Err(Fault::Invalid(format!(
                "the row has {} cells under a header of {}{cause}",
                line.width(),
                self.line.width()
            )));
        }
        match self.required.into_iter().find(|&column| line.cell(column).is_empty()) {
            Some(column) => Err(Fault::Invalid(format!(
                "the row that begins `{}` has nothing in the column `{}`",
                line.cell(0),
                self.line.cell(column)
            ))),
            None => Ok(()),
        }
    }

    fn model_of(&self, line: &Line) -> Result<Option<u64>, Fault> {
        let number = |cell: &str| {
            index(whole_number(cell).unwrap_or(f64::NAN), &format!("the idoutcome `{cell}`"))
        };
        self.idoutcome.map(|column| number(line.cell(column)).map(|model| model as u64)).transpose()
    }

    fn notes(&self) -> Vec<String> {
        let is_used = |column| {
            self.required.contains(&column)
                || [self.terminated, self.idoutcome].contains(&Some(column))
        };
        let unused = self
            .line
            .cells()
            .enumerate()
            .filter(|&(column, name)| !is_used(column) && !name.is_empty());
        unused.map(|(_, name)| format!("The column `{name}` is not used.")).collect()
    }
}

fn choose_model(models: &BTreeSet<u64>, asked: Option<u64>) -> Result<Option<u64>, Fault> {
    let range = || format!("{} to {}", models.first().unwrap_or(&0), models.last().unwrap_or(&0));
    match asked {
        Some(model) if models.contains(&model) => Ok(asked),
        Some(model) if models.is_empty() => {
            Err(Fault::Invalid(format!("idoutcome = {model} is set, but there is no such column")))
        }
        Some(model) => Err(Fault::Invalid(format!(
            "no row has the idoutcome {model}; they run from {}",
            range()
        ))),
        None if models.len() <= 1 => Ok(models.first().copied()),
        None => Err(Fault::Ambiguous(format!(
            "the column idoutcome holds {} whole models; pick one from {} with `idoutcome`",
            models.len(),
            range()
        ))),
    }
}

/// A state without rows is terminal, so a slip in the spelling of one would pass unnoticed.
fn check_spelling(sources: &IndexSet<String>, targets: &IndexSet<String>) -> Result<(), Fault> {
    let loosely = |label: &str| label.to_lowercase().replace(char::is_whitespace, "");
    let known: HashMap<String, &String> =
        sources.iter().map(|label| (loosely(label), label)).collect();
    match targets.difference(sources).find_map(|label| Some((label, known.get(&loosely(label))?))) {
        Some((label, other)) => Err(Fault::Ambiguous(format!(
            "the state `{label}` has no rows, but `{other}` has; spell them alike, or more differently"
        ))),
        None => Ok(()),
    }
}

/// Labels that are all numbers stand for themselves. Otherwise they are names: any numbers first and
/// in order, then the rest in the order of their first rows.
struct Numbering {
    names: Vec<String>,
    positions: HashMap<String, usize>,
}

impl Numbering {
    fn new<'a>(labels: impl IntoIterator<Item = &'a String>) -> Self {
        let mut names: Vec<String> = labels.into_iter().cloned().collect();
        if names.iter().all(|label| whole_number(label).is_some()) {
            names.clear();
        }
        let rank = |label: &String| whole_number(label).unwrap_or(f64::INFINITY);
        names.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
        Self { positions: names.iter().cloned().zip(0..).collect(), names }
    }

    fn number(&self, label: &str) -> Result<usize, Fault> {
        match self.positions.get(label) {
            Some(&position) => Ok(position),
            None => index(whole_number(label).unwrap_or(f64::NAN), label),
        }
    }
}

/// The value of `3`, and of `3.0` or `3,0` as a column of floats has it.
pub(crate) fn whole_number(label: &str) -> Option<f64> {
    let value: f64 = label.strip_suffix(",0").unwrap_or(label).parse().ok()?;
    (label.starts_with(|c: char| c.is_ascii_digit())
        && (value.fract() == 0.0 || value.is_infinite()))
    .then_some(value)
}

fn flag(cell: &str) -> Result<bool, Fault> {
    match cell.to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" | "1.0" | "1,0" => Ok(true),
        "false" | "f" | "no" | "n" | "0" | "0.0" | "0,0" | "" => Ok(false),
        _ => Err(Fault::Invalid(format!("`{cell}` is neither true nor false"))),
    }
}

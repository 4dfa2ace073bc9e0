//! Tables of transitions: a row for each outcome, under a header that names the columns.

mod header;
mod numbering;

use std::collections::BTreeSet;

pub(crate) use header::{Header, Meaning, OF_A_LOG};
use header::{IDOUTCOME, OF_A_MODEL, TERMINATED};
use meanpath_markov::{Draft, MAX_OUTCOMES, Names, Row, Terminal};
pub(crate) use numbering::{Numbering, Seen};

use crate::error::{Placed, index, listed, quoted};
use crate::sheet::{Cell, Document, Line, Notation, Sheet};
use crate::{Fault, Frame, Model, Options};

pub(crate) fn has_header(document: &Document<'_>) -> bool {
    !matches!(Header::find(document, OF_A_MODEL), Err(Fault::Invalid(_)))
}

pub(crate) fn read_transitions(
    document: &Document<'_>,
    options: &Options,
) -> Result<Model, Placed> {
    let header = Header::find(document, OF_A_MODEL)?;
    let mut reader = Reader {
        header: &header,
        notation: header.notation(),
        terminated: header.column(&TERMINATED)?,
        idoutcome: header.column(&IDOUTCOME)?,
        states: Seen::new("state"),
        actions: Seen::new("action"),
    };

    let (mut rows, mut lines, mut models) = (Vec::new(), Vec::new(), BTreeSet::new());
    for line in header.body() {
        header.check_width(&line)?;
        let row = reader.row(&line).map_err(|fault| fault.at(line.number))?;
        let model = reader.model(&line).map_err(|fault| fault.at(line.number))?;
        models.extend(model);
        if options.idoutcome.is_none() || options.idoutcome == model {
            check_outcomes(rows.len() + 1)?;
            rows.push(row);
            lines.push(line.number);
        }
    }
    check_one_model(&models, options.idoutcome)?;

    let states = reader.states.number(&options.names.states)?;
    let actions = reader.actions.number(&options.names.actions)?;
    let total: f64 = rows.iter().map(|row| row.probability).sum();
    if header.action.is_none() && total > states.count as f64 + 0.5 {
        let fault =
            "the header has no column for action, and the probabilities are too many for a chain";
        return Err(Fault::Invalid(fault.into()).into());
    }
    for row in &mut rows {
        row.state = states.numbers[row.state as usize];
        row.action = actions.numbers[row.action as usize];
        row.next = states.numbers[row.next as usize];
    }

    let mut notes = Vec::new();
    if let Some(sheet) = document.name_among_several(header.sheet) {
        notes.push(format!("The transitions are those of the sheet {}.", quoted(sheet)));
    }
    if let unused @ [_, ..] = &header.unused(&[reader.terminated, reader.idoutcome])[..] {
        notes.push(format!("Columns of the transitions that are not used: {}.", listed(unused)));
    }
    notes.extend(Numbering::note(&states, &actions));
    let terminal = match reader.terminated {
        Some(_) => Terminal::Listed(Vec::new()),
        None => Terminal::Absorbing,
    };
    let draft = Draft {
        terminal,
        shape: (states.count, actions.count),
        names: Names { states: states.names, actions: actions.names },
        ..Draft::new(rows, 1.0)
    };
    Ok(Model {
        draft,
        lines,
        notes,
        orders_states: states.is_ordered,
        orders_actions: actions.is_ordered,
    })
}

/// Turns lines into rows, whose states and actions are their places among the labels seen so far.
struct Reader<'a> {
    header: &'a Header<'a>,
    notation: Notation,
    terminated: Option<usize>,
    idoutcome: Option<usize>,
    states: Seen,
    actions: Seen,
}

impl Reader<'_> {
    fn row(&mut self, line: &Line<'_>) -> Result<Row, Fault> {
        let header = self.header;
        let filled = |column: usize| header.filled(line, column);
        let number = |column: usize| header.number(line, column, self.notation);
        let ends = header.flag(line, self.terminated)?;
        let action = header.action.map_or(Ok(Cell::Number(0.0)), filled)?;
        let (state, next) = (filled(header.state)?, filled(header.next)?);
        let row = Row::new(
            self.states.see(state, line.number, true),
            self.actions.see(action, line.number, true),
            self.states.see(next, line.number, false),
            header.probability.map_or(Ok(1.0), number)?,
            number(header.reward)?,
        );
        Ok(row.ending(ends))
    }

    fn model(&self, line: &Line<'_>) -> Result<Option<u64>, Fault> {
        let Some(cell) = self.idoutcome.map(|column| line.cell(column)) else {
            return Ok(None);
        };
        let number = cell.whole_number().unwrap_or(f64::NAN);
        Ok(Some(index(number, format_args!("the idoutcome `{cell}`"))? as u64))
    }
}

/// The rows of a frame without headings, whose columns are in the order of `transitions`.
pub(crate) fn read_bare_rows(frame: &Frame) -> Result<Model, Placed> {
    if !(5..=6).contains(&frame.width()) {
        return Err(Placed::from(Fault::Invalid(format!(
            "expected rows of state, action, next state, probability, reward and perhaps `true`, found {} columns",
            frame.width()
        ))));
    }
    check_outcomes(frame.height())?;
    let row = |line: &Line<'_>| {
        let number = |column: usize| Notation::new(None).number(line.cell(column));
        let label = |column: usize| number(column).and_then(|number| index(number, number));
        let row = Row::new(label(0)?, label(1)?, label(2)?, number(3)?, number(4)?);
        Ok(row.ending(flag(line.cell(5))?))
    };
    let mut rows = Vec::with_capacity(frame.height());
    for line in Sheet::Frame(frame).lines().skip(1) {
        rows.push(row(&line).map_err(|fault: Fault| fault.at(line.number))?);
    }
    let lines = (0..rows.len() as u64).collect();
    Ok(Model { lines, ..Draft::new(rows, 1.0).into() })
}

fn check_outcomes(count: usize) -> Result<(), Fault> {
    if count > MAX_OUTCOMES {
        return Err(Fault::TooLarge(format!(
            "the table is past the limit of {MAX_OUTCOMES} outcomes"
        )));
    }
    Ok(())
}

fn check_one_model(models: &BTreeSet<u64>, asked: Option<u64>) -> Result<(), Fault> {
    let range = || format!("{} to {}", models.first().unwrap_or(&0), models.last().unwrap_or(&0));
    match asked {
        Some(model) if models.contains(&model) => Ok(()),
        Some(model) if models.is_empty() => {
            Err(Fault::Invalid(format!("idoutcome = {model} is set, but there is no such column")))
        }
        Some(model) => Err(Fault::Invalid(format!(
            "no row has the idoutcome {model}; they run from {}",
            range()
        ))),
        None if models.len() <= 1 => Ok(()),
        None => Err(Fault::Ambiguous(format!(
            "the column idoutcome holds {} whole models; pick one from {} with `idoutcome`",
            models.len(),
            range()
        ))),
    }
}

fn flag(cell: Cell<'_>) -> Result<bool, Fault> {
    let is_any = |words: &[&str]| matches!(cell, Cell::Text(text) if words.iter().any(|word| text.eq_ignore_ascii_case(word)));
    if cell.is_empty() || cell.whole_number() == Some(0.0) || is_any(&["false", "f", "no", "n"]) {
        Ok(false)
    } else if cell.whole_number() == Some(1.0) || is_any(&["true", "t", "yes", "y"]) {
        Ok(true)
    } else {
        Err(Fault::Invalid(format!("{} is neither true nor false", quoted(cell))))
    }
}

//! Which columns of a table label its rows, and which hold its values.

use std::collections::HashSet;

use super::grid::Grid;
use super::labels::counted;
use super::{Aim, Choices, Columns, Pick};
use crate::Fault;
use crate::error::{listed, quoted};
use crate::sheet::{Cell, Line, Sheet};

const STATE: [&str; 7] =
    ["state", "states", "stateid", "idstate", "statename", "stateindex", "statenumber"];
const ACTION: [&str; 4] = ["action", "actionid", "idaction", "actionname"];
const INDEX: [&str; 4] = ["index", "idx", "id", "level0"];
const CHANCE: [&str; 6] = ["probability", "prob", "p", "pi", "mu", "chance"];

/// Whether a cell can only be the heading of labels.
pub(super) fn heads_labels(cell: Cell<'_>) -> bool {
    let heading = cell.as_heading();
    STATE.contains(&&*heading) || heads_index(&heading)
}

/// Whether a cell may be the heading of labels.
pub(super) fn may_head_labels(cell: Cell<'_>) -> bool {
    let heading = cell.as_heading();
    heads_labels(cell) || ACTION.contains(&&*heading) || heading == "s"
}

fn heads_index(heading: &str) -> bool {
    // pandas names an index that it reads back `Unnamed: 0`.
    INDEX.contains(&heading) || heading.starts_with("unnamed")
}

/// Whether cells hold each of 0, 1, … once, or each of 1, 2, …
pub(super) fn counts_off(cells: &[Cell<'_>]) -> bool {
    counted(cells).is_some_and(|mut places| {
        places.sort_unstable();
        places.into_iter().eq(0..cells.len())
    })
}

#[derive(Clone, Copy)]
pub(super) struct Column<'a> {
    /// Counting from 0.
    position: usize,
    pub(super) heading: Cell<'a>,
    lines: &'a [Line<'a>],
}

impl<'a> Column<'a> {
    pub(super) fn cell(&self, row: usize) -> Cell<'a> {
        self.lines[row].cell(self.position)
    }

    pub(super) fn cells(&self) -> Vec<Cell<'a>> {
        (0..self.lines.len()).map(|row| self.cell(row)).collect()
    }

    /// `` `speed` `` or `column 2`.
    pub(super) fn name(&self) -> String {
        match self.heading {
            Cell::Empty => format!("column {}", self.position + 1),
            heading => quoted(heading),
        }
    }

    /// What picks it in `index` or `columns`.
    fn pick(&self) -> String {
        match self.heading {
            Cell::Empty => (self.position + 1).to_string(),
            heading => format!("{:?}", crate::shortened(heading)),
        }
    }

    fn all(&self, holds: impl Fn(Cell<'a>) -> bool) -> bool {
        self.lines.iter().all(|line| holds(line.cell(self.position)))
    }

    fn could_label(&self) -> bool {
        self.all(|cell| cell.whole_number().is_some() || cell.is_word())
    }

    /// Whether it has words, and no value.
    pub(super) fn is_text(&self) -> bool {
        self.all(|cell| !cell.is_value()) && !self.all(Cell::is_empty)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    State,
    Action,
    /// Numbers or names of rows, under a heading that does not say of what.
    Index,
    Value,
    LeftOut,
}

/// What each column is for.
pub(super) struct Layout<'a> {
    pub(super) states: Vec<Column<'a>>,
    pub(super) action: Option<Column<'a>>,
    pub(super) indexes: Vec<Column<'a>>,
    pub(super) values: Vec<Column<'a>>,
    pub(super) left_out: Vec<Column<'a>>,
}

impl<'a> Layout<'a> {
    pub(super) fn of(grid: &'a Grid<'a>, aim: &Aim<'_>, choices: &Choices) -> Result<Self, Fault> {
        let column = |position: usize| Column {
            position,
            heading: grid.header.as_ref().map_or(Cell::Empty, |header| header.cell(position)),
            lines: &grid.body,
        };
        let is_blank =
            |column: &Column<'_>| column.heading.is_empty() && column.all(Cell::is_empty);
        let all: Vec<Column<'a>> = (0..grid.width).map(column).filter(|c| !is_blank(c)).collect();

        let values = choices.columns.as_ref().map(|picks| picked(&all, picks)).transpose()?;
        let declared = match (&choices.index, grid.sheet) {
            (Some(picks), _) => picked(&all, picks)?,
            (None, Sheet::Frame(frame)) => (0..frame.index_columns.min(all.len())).collect(),
            (None, _) => Vec::new(),
        };
        let mut roles = Vec::new();
        for (place, column) in all.iter().enumerate() {
            let is_chosen = values.as_ref().map(|values| values.contains(&place));
            let role = match declared.iter().position(|&other| other == place) {
                _ if is_chosen == Some(true) => Role::Value,
                Some(level) => declared_role(column, level, aim, choices.index.is_some()),
                None if choices.index.is_some() => Role::Value,
                None => role(column, &all, &roles, grid.header.is_some(), aim),
            };
            roles.push(if role == Role::Value && is_chosen == Some(false) {
                Role::LeftOut
            } else {
                role
            });
        }
        let with = |wanted: Role| -> Vec<Column<'a>> {
            all.iter().zip(&roles).filter(|(_, role)| **role == wanted).map(|(c, _)| *c).collect()
        };
        let mut layout = Self {
            states: with(Role::State),
            action: with(Role::Action).first().copied(),
            indexes: with(Role::Index),
            values: values
                .map_or(with(Role::Value), |places| places.iter().map(|&p| all[p]).collect()),
            left_out: with(Role::LeftOut),
        };
        layout.left_out.extend(with(Role::Action).into_iter().skip(1));
        layout.join_pairs(aim);
        layout.set_text_aside(aim)?;
        if choices.index.is_none() && choices.columns.is_none() {
            layout.check_labels(grid)?;
            layout.settle_first_column(aim)?;
        }
        Ok(layout)
    }

    /// Settles whether the rows are states or pairs.
    fn join_pairs(&mut self, aim: &Aim<'_>) {
        if matches!(aim.columns, Columns::Policy(_)) && self.values.iter().all(Column::is_text) {
            self.values.extend(self.action.take());
        }
        if aim.actions_of_rows.is_none() {
            return;
        }
        // pandas leaves the two levels of an index without headings.
        if let ([], None, [state, action]) = (&self.states[..], self.action, &self.indexes[..])
            && !counts_off(&state.cells())
        {
            (self.states, self.action) = (vec![*state], Some(*action));
            self.indexes.clear();
        }
        if self.action.is_none() {
            self.indexes.append(&mut self.states);
        }
    }

    /// Remarks can be told from values only where the number of columns is known.
    fn set_text_aside(&mut self, aim: &Aim<'_>) -> Result<(), Fault> {
        let is_remark = |column: &Column<'_>| {
            column.is_text()
                && column.all(|cell| !aim.is_name(cell))
                && !aim.is_name(column.heading)
        };
        let (remarks, values): (Vec<_>, Vec<_>) = self.values.iter().copied().partition(is_remark);
        let Some(remark) = remarks.first().filter(|_| !values.is_empty()) else { return Ok(()) };
        if matches!(aim.columns, Columns::Features) {
            let example = remark.cells().into_iter().find(|cell| cell.is_word());
            return Err(Fault::Ambiguous(format!(
                "{} holds text such as {}, which is no feature and names no {}. To leave it out, list \
                 the features as {{ table = …, columns = [{}] }}",
                remark.name(),
                quoted(example.unwrap_or(Cell::Empty)),
                aim.rows.labels.noun,
                listed(values.iter().map(Column::pick))
            )));
        }
        self.left_out.extend(remarks);
        self.values = values;
        Ok(())
    }

    /// A column whose heading makes it labels must not be dropped if it looks like values.
    fn check_labels(&self, grid: &Grid<'_>) -> Result<(), Fault> {
        let declared = if let Sheet::Frame(frame) = grid.sheet { frame.index_columns } else { 0 };
        let is_doubtful =
            |column: &&Column<'_>| column.position >= declared && !column.could_label();
        match self.indexes.iter().find(is_doubtful).filter(|_| !self.states.is_empty()) {
            Some(column) => Err(Fault::Ambiguous(format!(
                "{} is headed like an index, but holds values. Give it another heading, or list the \
                 columns of values as {{ table = …, columns = […] }}",
                column.name()
            ))),
            None => Ok(()),
        }
    }

    /// A first column that counts the rows off is an index if the others are enough without it, and
    /// is refused if they may or may not be.
    fn settle_first_column(&mut self, aim: &Aim<'_>) -> Result<(), Fault> {
        let Some(first) = self.values.first().copied() else { return Ok(()) };
        let follows_states = self.states.iter().any(|state| state.position < first.position);
        let length = if counts_rows(&first) { 1 } else { 2 * usize::from(self.counts_pairs(aim)) };
        let is_bit = |cell: Cell<'_>| cell.whole_number().is_some_and(|number| number <= 1.0);
        if follows_states || length == 0 || !aim.allows(self.values.len() - length) {
            return Ok(());
        } else if !aim.allows(self.values.len()) {
            self.indexes.push(self.values.remove(0));
            return Ok(());
        } else if self.values.iter().all(|column| column.all(is_bit)) {
            return Ok(());
        }
        let labels = || self.states.iter().chain(&self.indexes).chain(&self.action);
        let index = |columns: Vec<&Column<'_>>| match &columns[..] {
            [] => "false".to_owned(),
            [only] => only.pick(),
            several => format!("[{}]", listed(several.iter().map(|column| column.pick()))),
        };
        Err(Fault::Ambiguous(format!(
            "{} counts the {}s off, so it may be labels or values. Write {{ table = …, index = {} }} \
             for labels, or {{ table = …, index = {} }} for values",
            first.name(),
            aim.rows.labels.noun,
            index(self.values[..length].iter().collect()),
            index(labels().collect())
        )))
    }

    /// Whether the first two columns of values hold each state with each action.
    fn counts_pairs(&self, aim: &Aim<'_>) -> bool {
        let (Some(_), [state, action, ..]) = (&aim.actions_of_rows, &self.values[..]) else {
            return false;
        };
        let (Some(states), Some(actions)) = (counted(&state.cells()), counted(&action.cells()))
        else {
            return false;
        };
        let pairs: HashSet<_> = states.iter().zip(&actions).collect();
        pairs.len() == states.len() && states.iter().max() == Some(&(aim.rows.labels.count - 1))
    }
}

/// Any two rows may hold 1 and 0, so those count only in order.
fn counts_rows(column: &Column<'_>) -> bool {
    let cells = column.cells();
    match cells[..] {
        [] | [_] => false,
        [_, _] => counted(&cells) == Some(vec![0, 1]),
        _ => counts_off(&cells),
    }
}

/// The places among `all` of the columns that the user picked.
fn picked(all: &[Column<'_>], picks: &[Pick]) -> Result<Vec<usize>, Fault> {
    let find = |pick: &Pick| {
        let (place, written) = match pick {
            Pick::Heading(name) => {
                (all.iter().position(|c| c.heading.to_string() == name.trim()), quoted(name))
            }
            Pick::Number(number) => {
                (all.iter().position(|c| c.position + 1 == *number), number.to_string())
            }
        };
        let known = || listed(all.iter().map(Column::name));
        place.ok_or_else(|| {
            Fault::Invalid(format!("there is no column {written}; there are {}", known()))
        })
    };
    picks.iter().map(find).collect()
}

/// The role of a column that is known to be labels: one level of `index`, or of a frame's index.
fn declared_role(column: &Column<'_>, level: usize, aim: &Aim<'_>, is_picked: bool) -> Role {
    let heading = column.heading.as_heading();
    let has_actions = aim.actions_of_rows.is_some() || matches!(aim.columns, Columns::Policy(_));
    if STATE.contains(&&*heading) {
        Role::State
    } else if !is_picked && (heading.is_empty() || heads_index(&heading)) {
        Role::Index
    } else if has_actions && (ACTION.contains(&&*heading) || level == 1) {
        Role::Action
    } else if level == 0 {
        Role::State
    } else {
        Role::Index
    }
}

/// The role that a column's heading gives it or, if it holds the model's names, its cells.
fn role(
    column: &Column<'_>,
    all: &[Column<'_>],
    before: &[Role],
    has_header: bool,
    aim: &Aim<'_>,
) -> Role {
    let heading = column.heading.as_heading();
    let is_headed = |words: &[&str]| all.iter().any(|c| words.contains(&&*c.heading.as_heading()));
    let has_actions = aim.actions_of_rows.is_some() || matches!(aim.columns, Columns::Policy(_));
    // `s` and `a` are common names for features too.
    let is_short_action = heading == "a"
        && column.could_label()
        && (is_headed(&STATE) || is_headed(&["s"]))
        && (aim.actions_of_rows.is_some() || is_headed(&CHANCE));
    let names_states =
        || column.is_text() && !matches!(aim.rows.places(&column.cells(), true), Ok(None));
    let names_actions =
        || aim.actions_of_rows.as_ref().is_some_and(|actions| actions.is_name(column.cell(0)));
    if aim.each.as_ref().is_some_and(|each| each.is_name(column.heading)) && !column.is_text() {
        Role::Value
    } else if STATE.contains(&&*heading) || (heading == "s" && column.could_label()) {
        Role::State
    } else if has_actions && (ACTION.contains(&&*heading) || is_short_action) {
        Role::Action
    } else if names_states() && !before.contains(&Role::State) && !is_choice(column, all, aim) {
        Role::State
    } else if names_actions() {
        Role::Action
    } else if heads_index(&heading)
        || (has_header && column.heading.is_empty())
        || (["name", "label"].contains(&&*heading) && column.is_text())
    {
        Role::Index
    } else {
        Role::Value
    }
}

/// Whether it is the last column of a policy, and so the only one that can hold its actions.
fn is_choice(column: &Column<'_>, all: &[Column<'_>], aim: &Aim<'_>) -> bool {
    matches!(aim.columns, Columns::Policy(_))
        && all.last().is_some_and(|last| last.position == column.position)
        && !aim.rows.is_name(column.cell(0))
}

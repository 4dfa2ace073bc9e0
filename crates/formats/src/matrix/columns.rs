//! Which columns of a table label its rows, and which hold its values.

use std::collections::HashSet;

use super::grid::Grid;
use super::labels::{counted, counts_off};
use super::roles::{Cast, Role};
use super::{Aim, Choices, Columns};
use crate::Fault;
use crate::error::{listed, quoted};
use crate::sheet::{Cell, Line, Sheet};

#[derive(Clone, Copy)]
pub(super) struct Column<'a> {
    /// Counting from 0.
    pub(super) position: usize,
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

    pub(super) fn all(&self, holds: impl Fn(Cell<'a>) -> bool) -> bool {
        self.lines.iter().all(|line| holds(line.cell(self.position)))
    }

    pub(super) fn could_label(&self) -> bool {
        self.all(|cell| cell.whole_number().is_some() || cell.is_word())
    }

    /// Whether it just counts the lines, from 0 or from 1.
    pub(super) fn counts_lines(&self) -> bool {
        counted(&self.cells()).is_some_and(|places| places.into_iter().eq(0..self.lines.len()))
    }

    /// Whether it has words, and no value.
    pub(super) fn is_text(&self) -> bool {
        self.all(|cell| !cell.is_value()) && !self.all(Cell::is_empty)
    }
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

        let levels = if let Sheet::Frame(frame) = grid.sheet { frame.index_columns } else { 0 };
        let cast = Cast { all: &all, aim, has_header: grid.header.is_some(), levels };
        let roles = cast.roles(choices)?;
        let with = |wanted: Role| -> Vec<Column<'a>> {
            all.iter().zip(&roles).filter(|(_, role)| **role == wanted).map(|(c, _)| *c).collect()
        };
        let mut layout = Self {
            states: with(Role::State),
            action: with(Role::Action).first().copied(),
            indexes: with(Role::Index),
            values: with(Role::Value),
            left_out: with(Role::LeftOut),
        };
        if let Some(picks) = &choices.columns {
            layout.values = cast.picked(picks)?.into_iter().map(|place| all[place]).collect();
        }
        layout.left_out.extend(with(Role::Action).into_iter().skip(1));
        if grid.is_headed_by_prose
            && matches!(aim.columns, Columns::Features)
            && choices.index.is_none()
        {
            layout.doubt_prose(aim)?;
        }
        layout.join_pairs(aim)?;
        let remarks = layout.take_remarks(aim);
        match (&choices.index, &choices.columns) {
            (None, None) => {
                layout.check_indexes(levels)?;
                layout.settle_first_column(aim)?;
            }
            (None, Some(_)) => layout.check_left_out(aim)?,
            (Some(_), _) => {}
        }
        layout.leave_out(remarks, aim)?;
        Ok(layout)
    }

    /// `# state features` looks like a header, so by itself it makes no column of numbers into labels.
    fn doubt_prose(&mut self, aim: &Aim<'_>) -> Result<(), Fault> {
        let is_numeric = |column: &mut Column<'_>| column.all(Cell::is_value);
        let mut doubtful: Vec<_> = self.states.extract_if(.., is_numeric).collect();
        doubtful.extend(self.indexes.extract_if(.., is_numeric));
        doubtful.extend(self.action.take_if(is_numeric));
        if doubtful.len() > 1 || doubtful.iter().any(|column| counts_rows(column, aim)) {
            return Err(Fault::Ambiguous(format!(
                "only a comment says that {} labels the rows. Write {{ table = …, index = [{}] }} if it \
                 does, or index = false if it is a feature",
                doubtful[0].name(),
                listed(doubtful.iter().map(Column::pick))
            )));
        }
        self.values.extend(doubtful);
        self.values.sort_by_key(|column| column.position);
        Ok(())
    }

    /// Settles whether the rows are states or pairs.
    fn join_pairs(&mut self, aim: &Aim<'_>) -> Result<(), Fault> {
        if matches!(aim.columns, Columns::Policy(_)) && self.values.iter().all(Column::is_text) {
            self.values.extend(self.action.take());
        }
        // Beside one action for each state, a column that counts the states off can only be their labels.
        if let ([], Some(action), [labels]) = (&self.states[..], self.action, &self.values[..])
            && aim.actions_of_rows.is_none()
            && counts_off(&labels.cells())
        {
            self.indexes.push(*labels);
            (self.values, self.action) = (vec![action], None);
        }
        if aim.actions_of_rows.is_none() {
            return Ok(());
        }
        // pandas leaves the two levels of an index without headings.
        if let ([], None, [state, action]) = (&self.states[..], self.action, &self.indexes[..])
            && !counts_off(&state.cells())
        {
            (self.states, self.action) = (vec![*state], Some(*action));
            self.indexes.clear();
        }
        match (self.states.first(), self.action) {
            (Some(state), None)
                if !counts_off(&state.cells()) && aim.row_count() > aim.rows.labels.count =>
            {
                return Err(Fault::Invalid(format!(
                    "the rows are pairs, but no column is headed `action`; name it, as in {{ table = …, index = [{}, …] }}",
                    state.pick()
                )));
            }
            (_, None) => self.indexes.append(&mut self.states),
            (_, Some(_)) => {}
        }
        Ok(())
    }

    /// Takes the columns of text from among the values, unless there is nothing else.
    fn take_remarks(&mut self, aim: &Aim<'_>) -> Vec<Column<'a>> {
        let is_remark = |column: &Column<'_>| {
            column.is_text()
                && column.all(|cell| !aim.is_name(cell))
                && !aim.is_name(column.heading)
        };
        if self.values.iter().all(is_remark) {
            return Vec::new();
        }
        self.values.extract_if(.., |column| is_remark(column)).collect()
    }

    /// Among features, text may be a category that was meant to count.
    fn leave_out(&mut self, remarks: Vec<Column<'a>>, aim: &Aim<'_>) -> Result<(), Fault> {
        if let (Columns::Features, Some(remark)) = (aim.columns, remarks.first()) {
            let example = remark.cells().into_iter().find(|cell| cell.is_word());
            return Err(Fault::Ambiguous(format!(
                "{} holds text such as {}, which is no feature and names no {}. Write it as numbers, or as \
                 true and false; or leave it out with {{ table = …, columns = [{}] }}",
                remark.name(),
                quoted(example.unwrap_or(Cell::Empty)),
                aim.rows.labels.noun,
                listed(self.values.iter().map(Column::pick))
            )));
        }
        self.left_out.extend(remarks);
        Ok(())
    }

    /// A column that was not picked may still be what says where the rows belong.
    fn check_left_out(&self, aim: &Aim<'_>) -> Result<(), Fault> {
        let reorders = |column: &&Column<'_>| counts_rows(column, aim) && !column.counts_lines();
        match self.left_out.iter().find(reorders).filter(|_| self.states.is_empty()) {
            Some(column) => Err(Fault::Ambiguous(format!(
                "{} counts the {}s off in another order than the rows. Add index = {} to match them by it, \
                 or index = false to take them as they stand",
                column.name(),
                aim.rows.labels.noun,
                column.pick()
            ))),
            None => Ok(()),
        }
    }

    /// A column whose heading makes it labels must not be dropped if it looks like values.
    fn check_indexes(&self, levels: usize) -> Result<(), Fault> {
        let is_doubtful = |column: &&Column<'_>| column.position >= levels && !column.could_label();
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
        let length =
            if counts_rows(&first, aim) { 1 } else { 2 * usize::from(self.counts_pairs(aim)) };
        if follows_states || length == 0 || !aim.allows(self.values.len() - length) {
            return Ok(());
        } else if !aim.allows(self.values.len()) {
            self.indexes.push(self.values.remove(0));
            return Ok(());
        } else if self.values.iter().all(|column| column.all(Cell::is_bit)) {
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

/// Whether a column has the number of each row once.
fn counts_rows(column: &Column<'_>, aim: &Aim<'_>) -> bool {
    let cells = column.cells();
    // States may have been listed under numbers of their own, such as 10, 20 and 30.
    let holds_names = || {
        let places: Option<HashSet<usize>> =
            cells.iter().map(|&cell| aim.rows.find(cell)).collect();
        places.is_some_and(|places| places.len() == cells.len() && places.len() == aim.row_count())
    };
    cells.len() > 1 && (counts_off(&cells) || holds_names())
}

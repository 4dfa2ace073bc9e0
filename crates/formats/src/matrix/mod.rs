//! Features, policies and lists of numbers as tables.
//!
//! `grid` finds the header and the body, `roles` and `columns` tell labels from values, `rows` matches
//! the labels with the model's, and `values` reads the numbers. No column is dropped without a word.

mod columns;
mod grid;
mod labels;
mod roles;
mod rows;
mod sheet_choice;
mod values;

use grid::Grid;
pub use labels::Labels;
use labels::Lookup;
use values::take;

use crate::error::Placed;
use crate::sheet::{Cell, Document, Line};
use crate::{Array, Error, Fault, Input};

/// What the rows of a matrix stand for.
#[derive(Clone, Copy, Debug)]
pub enum Rows<'a> {
    /// One for each of these.
    Of(Labels<'a>),
    /// One for each state and action, at s·actions + a.
    Pairs(Labels<'a>, Labels<'a>),
}

/// What its columns stand for.
#[derive(Clone, Copy, Debug)]
pub enum Columns<'a> {
    /// Any number of features.
    Features,
    /// One number. The table may also lie along a row.
    One,
    /// One number, or one for each of these.
    OneOrEach(Labels<'a>),
    /// The chance of each of these actions. The table may also name one action for each state, or have
    /// a row for each state and action.
    Policy(Labels<'a>),
}

/// A column of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pick {
    /// By its heading.
    Heading(String),
    /// By its number, counting from 1.
    Number(usize),
}

/// What settles a table that can be read in two ways.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choices {
    /// The columns that label the rows; may be none.
    pub index: Option<Vec<Pick>>,
    /// The columns that hold the values.
    pub columns: Option<Vec<Pick>>,
}

/// A table, in the order of the model.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    /// The numbers. An empty cell is NaN, and so is the first of a row that the table lacks.
    pub array: Array,
    /// What was taken, such as ``2 features: a, b; rows matched by `s` ``.
    pub account: String,
}

/// Reads a text table, a sheet of a workbook or a frame as a matrix with these rows and columns.
pub fn read_matrix<'a>(
    input: impl Into<Input<'a>>,
    rows: Rows<'_>,
    columns: Columns<'_>,
    choices: &Choices,
) -> Result<Matrix, Error> {
    let input = input.into();
    let read = || take(&Document::open(&input)?, &Aim::new(rows, columns), choices);
    read().map_err(|fault| input.error(fault))
}

/// A matrix with a row and a column for each state.
#[derive(Clone, Debug, PartialEq)]
pub struct Square {
    /// The matrix.
    pub matrix: Matrix,
    /// The states, in the order of its columns, if its header names them.
    pub names: Vec<String>,
}

/// Reads a table with a row and a column for each state, however many there are.
pub fn read_square<'a>(input: impl Into<Input<'a>>, choices: &Choices) -> Result<Square, Error> {
    let input = input.into();
    let read = || take_square(&Document::open(&input)?, choices);
    read().map_err(|fault| input.error(fault))
}

pub(crate) fn take_square(document: &Document<'_>, choices: &Choices) -> Result<Square, Placed> {
    let unknown = Labels::numbered("state", meanpath_markov::MAX_STATES);
    let grid = Grid::find(document, &Aim::new(Rows::Of(unknown), Columns::Features))?;
    let count = grid.body.len().min(grid.width);
    let headings: Vec<Cell<'_>> = grid.header.iter().flat_map(|header| header.filled()).collect();
    let headings = &headings[headings.len().saturating_sub(count)..];
    let are_names = headings.len() == count && !labels::counts_off(headings);
    // Headings that the labels of the rows do not repeat, such as R's V1, V2, …, name nothing.
    let first_label = grid.body[0].filled().next().filter(|_| grid.width > count);
    let is_repeated = first_label.is_none_or(|label| headings.contains(&label));
    let names: Vec<String> =
        headings.iter().filter(|_| are_names && is_repeated).map(Cell::to_string).collect();
    let states = Labels { names: &names, count, ..unknown };
    let matrix = take(document, &Aim::new(Rows::Of(states), Columns::OneOrEach(states)), choices)?;
    match matrix.array.shape() {
        [_, width] if *width == count => Ok(Square { matrix, names }),
        _ => Err(Fault::Invalid(format!("it has {count} rows but one column, and must be square"))
            .into()),
    }
}

/// What is wanted of a table, with the model's names ready to look up.
struct Aim<'a> {
    rows: Lookup<'a>,
    /// If the rows are pairs.
    actions_of_rows: Option<Lookup<'a>>,
    columns: Columns<'a>,
    /// If the columns are labeled.
    each: Option<Lookup<'a>>,
}

impl<'a> Aim<'a> {
    fn new(rows: Rows<'a>, columns: Columns<'a>) -> Self {
        let (states, actions) = match rows {
            Rows::Of(labels) => (labels, None),
            Rows::Pairs(states, actions) => (states, Some(actions)),
        };
        let each = match columns {
            Columns::Features | Columns::One => None,
            Columns::OneOrEach(labels) | Columns::Policy(labels) => Some(Lookup::new(labels)),
        };
        Self { rows: Lookup::new(states), actions_of_rows: actions.map(Lookup::new), columns, each }
    }

    fn row_count(&self) -> usize {
        self.rows.labels.count * self.actions_of_rows.as_ref().map_or(1, |a| a.labels.count)
    }

    fn allows(&self, width: usize) -> bool {
        match self.columns {
            Columns::Features => width >= 1,
            Columns::One => width == 1,
            Columns::OneOrEach(each) | Columns::Policy(each) => width == 1 || width == each.count,
        }
    }

    /// Whether a cell is the name of a state or an action.
    fn is_name(&self, cell: Cell<'_>) -> bool {
        let lookups = [Some(&self.rows), self.actions_of_rows.as_ref(), self.each.as_ref()];
        lookups.into_iter().flatten().any(|lookup| lookup.is_name(cell))
    }

    fn has_data(&self, line: &Line<'_>) -> bool {
        line.cells().any(|cell| cell.is_value() || self.is_name(cell))
    }

    /// Whether the table may have a column of actions.
    fn takes_actions(&self) -> bool {
        self.actions_of_rows.is_some() || matches!(self.columns, Columns::Policy(_))
    }

    /// Whether a cell heads a column of labels.
    fn is_heading(&self, cell: Cell<'_>) -> bool {
        roles::may_head_labels(cell) && !self.is_name(cell)
    }
}

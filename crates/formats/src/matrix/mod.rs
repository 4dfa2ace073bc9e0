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
    /// The states, if it names them or counts them from 1.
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
    let grid =
        Grid::find(document, &Aim::new(Rows::Of(unknown), Columns::Features), &Choices::default())?;
    let count = grid.body.len().min(grid.width);
    let headings: Vec<Cell<'_>> = grid.header.iter().flat_map(|header| header.filled()).collect();
    let headings = &headings[headings.len().saturating_sub(count)..];
    let label = |line: &Line<'_>| line.filled().next().unwrap_or(Cell::Empty).to_string();
    let labels: Vec<String> = grid.body.iter().filter(|_| grid.width > count).map(label).collect();
    let names = square_names(headings.iter().map(Cell::to_string).collect(), labels, count)?;
    let states = Labels { names: &names, count, ..unknown };
    let matrix = take(document, &Aim::new(Rows::Of(states), Columns::OneOrEach(states)), choices)?;
    match matrix.array.shape() {
        [_, width] if *width == count => Ok(Square { matrix, names }),
        _ => Err(Fault::Invalid(format!("it has {count} rows but one column, and must be square"))
            .into()),
    }
}

/// What the headings of a square, and any labels of its rows, call its states.
fn square_names(
    headings: Vec<String>,
    labels: Vec<String>,
    count: usize,
) -> Result<Vec<String>, Fault> {
    let counts_off = |all: &[String]| {
        all.len() == count
            && labels::counts_off(&Vec::from_iter(all.iter().map(|text| Cell::Text(text))))
    };
    if let Some(numbers) = [&headings, &labels].into_iter().find(|all| counts_off(all)) {
        let is_from_one = numbers.iter().all(|text| Cell::Text(text).whole_number() != Some(0.0));
        return Ok((1..=count).filter(|_| is_from_one).map(|state| state.to_string()).collect());
    }
    match labels.first() {
        _ if headings.len() != count => Ok(Vec::new()),
        Some(first) if !headings.contains(first) => Ok(Vec::new()),
        Some(_) if labels != headings => Err(Fault::Ambiguous(
            "its rows and its columns do not list the same states in the same order; sort them alike".into(),
        )),
        _ => Ok(headings),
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

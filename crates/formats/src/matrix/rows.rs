//! Which state or pair each line of a table belongs to.

use super::columns::{Column, Layout};
use super::grid::Grid;
use super::labels::{Lookup, Misfit};
use super::{Aim, Labels};
use crate::Fault;
use crate::error::{Placed, listed, quoted};
use crate::sheet::Cell;

/// Where each line of the body belongs.
pub(super) struct Placement {
    pub(super) places: Vec<usize>,
    /// How many places there are.
    pub(super) count: usize,
    pub(super) how: String,
}

impl Placement {
    /// A NaN at the start of each row that the table lacks.
    pub(super) fn missing(&self, width: usize) -> Vec<(u64, f64)> {
        let mut is_missing = vec![true; self.count];
        self.places.iter().for_each(|&place| is_missing[place] = false);
        let missing = (0..self.count).filter(|&row| is_missing[row]);
        missing.map(|row| ((row * width) as u64, f64::NAN)).collect()
    }
}

/// Matches lines with rows, and notes the columns that it has no use for.
pub(super) struct Matcher<'a> {
    pub(super) grid: &'a Grid<'a>,
    pub(super) aim: &'a Aim<'a>,
    pub(super) left_out: Vec<Column<'a>>,
}

impl<'a> Matcher<'a> {
    pub(super) fn place(&mut self, layout: &Layout<'a>) -> Result<Placement, Placed> {
        let aim = self.aim;
        let placement = match (&layout.states[..], layout.action) {
            ([], None) => self.by_index(&layout.indexes)?,
            ([], Some(action)) => {
                let fault =
                    format!("{} names the actions, but no column is headed `state`", action.name());
                return Err(Fault::Invalid(fault).into());
            }
            ([state, others @ ..], action) => {
                self.left_out.extend(others.iter().chain(&layout.indexes));
                match (action, aim.actions_of_rows.as_ref().or(aim.each.as_ref())) {
                    (Some(action), Some(actions)) => self.by_pair(state, &action, actions)?,
                    _ => self.by_label(state, &aim.rows, true)?,
                }
            }
        };
        let mut first_lines = vec![None; placement.count];
        for (line, &place) in self.grid.body.iter().zip(&placement.places) {
            if let Some(first) = first_lines[place].replace(line.number) {
                let fault =
                    format!("this row has the labels of row {first}, with {}", placement.how);
                return Err(Fault::Invalid(fault).at(line.number));
            }
        }
        Ok(placement)
    }

    fn by_pair(
        &self,
        state: &Column<'_>,
        action: &Column<'_>,
        actions: &Lookup<'_>,
    ) -> Result<Placement, Placed> {
        let known = |column: &Column<'_>, lookup: &Lookup<'_>| {
            self.matched(column, lookup, true)?.ok_or_else(|| self.names_nothing(column, lookup))
        };
        let (of_states, of_actions) = (known(state, &self.aim.rows)?, known(action, actions)?);
        let count = actions.labels.count;
        Ok(Placement {
            places: of_states.iter().zip(of_actions).map(|(s, a)| s * count + a).collect(),
            count: self.aim.rows.labels.count * count,
            how: format!("rows matched by {} and {}", state.name(), action.name()),
        })
    }

    fn by_label(
        &mut self,
        column: &Column<'a>,
        lookup: &Lookup<'_>,
        may_be_partial: bool,
    ) -> Result<Placement, Placed> {
        match self.matched(column, lookup, may_be_partial)? {
            Some(places) => {
                let how = format!("rows matched by {}", column.name());
                Ok(Placement { places, count: lookup.labels.count, how })
            }
            None if lookup.labels.names.iter().any(|name| Cell::Text(name).is_word()) => {
                Err(self.names_nothing(column, lookup))
            }
            None => {
                self.left_out.push(*column);
                self.in_order()
            }
        }
    }

    /// An index that only counts the lines yields to one that does more.
    fn by_index(&mut self, indexes: &[Column<'a>]) -> Result<Placement, Placed> {
        let aim = self.aim;
        let (plain, telling): (Vec<Column<'a>>, Vec<_>) =
            indexes.iter().copied().partition(Column::counts_lines);
        let Some(first) = telling.first() else {
            self.left_out.extend(plain.iter().skip(1));
            let how = plain
                .first()
                .map(|index| format!("rows in order, as {} counts them", index.name()));
            return self.in_order().map(|rows| Placement { how: how.unwrap_or(rows.how), ..rows });
        };
        if let Some(other) = telling.iter().find(|other| other.cells() != first.cells()) {
            return Err(Placed::from(Fault::Ambiguous(format!(
                "both {} and {} may label the rows; choose one, as in {{ table = …, index = …, columns = […] }}",
                first.name(),
                other.name()
            ))));
        }
        self.left_out.extend(plain.iter().chain(&telling[1..]));
        match &aim.actions_of_rows {
            None => self.by_label(first, &aim.rows, false),
            Some(actions) if actions.labels.count == 1 => self.by_label(first, &aim.rows, false),
            Some(_) => {
                self.check_order()?;
                self.by_label(first, &Lookup::new(Labels::numbered("pair", aim.row_count())), false)
            }
        }
    }

    fn in_order(&self) -> Result<Placement, Placed> {
        let (count, found) = (self.aim.row_count(), self.grid.body.len());
        if found != count {
            let noun = self.aim.rows.labels.noun;
            let each = self.aim.actions_of_rows.as_ref().map_or("", |_| " and action");
            let header = self
                .grid
                .header
                .as_ref()
                .map(|header| format!(" under the header {}", listed(header.filled())));
            let (header, first) = (header.unwrap_or_default(), self.grid.body[0].number);
            return Err(Placed::from(Fault::Invalid(format!(
                "expected {count} rows of numbers, one for each {noun}{each}, found {found} from row {first} on{header}"
            ))));
        }
        self.check_order()?;
        Ok(Placement { places: (0..count).collect(), count, how: "rows in order".into() })
    }

    fn check_order(&self) -> Result<(), Fault> {
        self.aim.rows.labels.check_order()?;
        self.aim.actions_of_rows.iter().try_for_each(|actions| actions.labels.check_order())
    }

    fn matched(
        &self,
        column: &Column<'_>,
        lookup: &Lookup<'_>,
        may_be_partial: bool,
    ) -> Result<Option<Vec<usize>>, Placed> {
        lookup.places(&column.cells(), may_be_partial).map_err(|Misfit { fault, label }| {
            let fault = match fault {
                Fault::Invalid(cause) if label.is_some() && column.all(Cell::is_value) => {
                    Fault::Invalid(format!(
                        "{cause}. If this column holds values, write {{ table = …, index = false }}"
                    ))
                }
                fault => fault,
            };
            Placed {
                fault: fault.within(&column.name()),
                line: label.map(|row| self.grid.body[row].number),
            }
        })
    }

    fn names_nothing(&self, column: &Column<'_>, lookup: &Lookup<'_>) -> Placed {
        let fault = format!("the model has no {} {}", lookup.labels.noun, quoted(column.cell(0)));
        Fault::Invalid(fault).within(&column.name()).at(self.grid.body[0].number)
    }
}

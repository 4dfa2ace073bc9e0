//! The numbers of a table in the order of the model, and the account of how they were taken.

use super::columns::{Column, Layout};
use super::grid::Grid;
use super::labels::Lookup;
use super::rows::{Matcher, Placement};
use super::{Aim, Choices, Columns, Matrix};
use crate::error::{Placed, listed, quoted};
use crate::sheet::{Cell, Document, Notation};
use crate::{Array, Fault};

pub(super) fn take(
    document: &Document<'_>,
    aim: &Aim<'_>,
    choices: &Choices,
) -> Result<Matrix, Placed> {
    let grid = Grid::find(document, aim, choices)?;
    let layout = Layout::of(&grid, aim, choices)?;
    let values = &layout.values;
    let is_policy_by_pair = layout.action.is_some() && aim.actions_of_rows.is_none();
    let mut table = Table { grid: &grid, aim, account: Vec::new() };
    if !aim.allows(values.len()) || (is_policy_by_pair && values.len() != 1) {
        return Err(table.wrong_width(values, is_policy_by_pair).into());
    }
    let mut matcher = Matcher { grid: &grid, aim, left_out: layout.left_out.clone() };
    let rows = matcher.place(&layout)?;
    let array = match (&aim.each, &values[..]) {
        (Some(actions), [chances]) if is_policy_by_pair => {
            table.account.push(format!("probabilities in {}", chances.name()));
            table
                .numbers(values, &[0], &rows)?
                .reshaped(vec![aim.row_count(), actions.labels.count])?
        }
        (Some(actions), [only]) if table.is_choice(only, actions) => {
            table.account.push(format!("one action for each state, in {}", only.name()));
            table.chosen_actions(only, actions, &rows)?
        }
        _ => {
            let places = table.place_columns(values)?;
            table.numbers(values, &places, &rows)?
        }
    };

    let mut account = table.account;
    account.push(rows.how);
    if !matcher.left_out.is_empty() {
        account.push(format!("left out: {}", listed(matcher.left_out.iter().map(Column::name))));
    }
    if grid.is_headed_by_numbers {
        account.push("the first row, which counts up, is the header".into());
    }
    if let Some(sheet) = document.name_among_several(grid.sheet) {
        account.push(format!("from the sheet {}", quoted(sheet)));
    }
    Ok(Matrix { array, account: account.join("; ") })
}

/// A table that is being taken.
struct Table<'a> {
    grid: &'a Grid<'a>,
    aim: &'a Aim<'a>,
    account: Vec<String>,
}

impl Table<'_> {
    fn wrong_width(&self, values: &[Column<'_>], is_by_pair: bool) -> Fault {
        let expected = match &self.aim.each {
            Some(each) if !is_by_pair => {
                format!("a column for each of the {} {}s", each.labels.count, each.labels.noun)
            }
            _ if matches!(self.aim.columns, Columns::Features) => "a column of features".to_owned(),
            _ => "one column of numbers".to_owned(),
        };
        let found = match values {
            [] => "only labels".to_owned(),
            _ => format!("{}: {}", values.len(), listed(values.iter().map(Column::name))),
        };
        Fault::Invalid(format!("expected {expected}, found {found}"))
    }

    /// Where each column of values belongs.
    fn place_columns(&mut self, values: &[Column<'_>]) -> Result<Vec<usize>, Placed> {
        let in_order = (0..values.len()).collect();
        let headings: Vec<Cell<'_>> = values.iter().map(|column| column.heading).collect();
        let has_headings = headings.iter().all(|heading| !heading.is_empty());
        let names = if has_headings { format!(": {}", listed(&headings)) } else { String::new() };
        let Some(each) = self.aim.each.as_ref().filter(|_| values.len() > 1) else {
            let noun =
                if matches!(self.aim.columns, Columns::Features) { "feature" } else { "column" };
            let plural = if values.len() == 1 { "" } else { "s" };
            self.account.push(format!("{} {noun}{plural}{names}", values.len()));
            return Ok(in_order);
        };
        let noun = each.labels.noun;
        let matched = if has_headings { each.places(&headings, false) } else { Ok(None) };
        let Some(places) = matched.map_err(|misfit| misfit.fault.within("the header"))? else {
            each.labels.check_order()?;
            self.account.push(format!("{noun}s in order{names}"));
            return Ok(in_order);
        };
        if let Some(column) =
            (1..places.len()).find(|&column| places[..column].contains(&places[column]))
        {
            let twice = each.labels.describe(places[column]);
            return Err(Fault::Invalid(format!("two columns are headed by {twice}")).into());
        }
        self.account.push(format!("{noun}s matched by the header{names}"));
        Ok(places)
    }

    fn numbers(
        &self,
        values: &[Column<'_>],
        places: &[usize],
        rows: &Placement,
    ) -> Result<Array, Placed> {
        let mut notation = Notation::new(self.grid.sheet.separator());
        (0..rows.places.len())
            .any(|row| notation.learn(values.iter().map(|column| column.cell(row))));
        let mut entries = rows.missing(values.len());
        for (row, (line, row_place)) in self.grid.body.iter().zip(&rows.places).enumerate() {
            for (column, place) in values.iter().zip(places) {
                let number = notation.number(column.cell(row));
                let number =
                    number.map_err(|fault| fault.within(&column.name()).at(line.number))?;
                if number != 0.0 {
                    entries.push(((row_place * values.len() + place) as u64, number));
                }
            }
        }
        Ok(Array::new(vec![rows.count, values.len()], entries)?)
    }

    /// Whether the one column of a policy holds actions. With a single action, it may hold its chance.
    fn is_choice(&self, column: &Column<'_>, actions: &Lookup<'_>) -> bool {
        matches!(self.aim.columns, Columns::Policy(_))
            && (actions.labels.count > 1 || actions.find(column.cell(0)).is_some())
    }

    fn chosen_actions(
        &self,
        column: &Column<'_>,
        actions: &Lookup<'_>,
        rows: &Placement,
    ) -> Result<Array, Placed> {
        let width = actions.labels.count;
        let mut entries = rows.missing(width);
        for (row, (line, place)) in self.grid.body.iter().zip(&rows.places).enumerate() {
            let cell = column.cell(row);
            if cell.is_empty() {
                continue;
            }
            let Some(action) = actions.find(cell) else {
                let fault = format!(
                    "the model has no action {}. A policy is one column of actions, or a column of \
                     probabilities for each of the {width}",
                    quoted(cell)
                );
                return Err(Fault::Invalid(fault).within(&column.name()).at(line.number));
            };
            entries.push(((place * width + action) as u64, 1.0));
        }
        Ok(Array::new(vec![rows.count, width], entries)?)
    }
}

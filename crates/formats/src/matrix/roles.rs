//! What each column is for, as its heading, its cells and the user's choices say.

use super::columns::Column;
use super::{Aim, Choices, Columns, Pick};
use crate::Fault;
use crate::error::{listed, quoted};
use crate::sheet::Cell;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    State,
    Action,
    /// Numbers or names of rows, under a heading that does not say of what.
    Index,
    Value,
    LeftOut,
}

/// The columns of a table that are not blank.
pub(super) struct Cast<'a> {
    pub(super) all: &'a [Column<'a>],
    pub(super) aim: &'a Aim<'a>,
    pub(super) has_header: bool,
    /// How many of the first are the index of a frame.
    pub(super) levels: usize,
}

impl Cast<'_> {
    pub(super) fn roles(&self, choices: &Choices) -> Result<Vec<Role>, Fault> {
        let index = choices.index.as_deref().map(|picks| self.picked(picks)).transpose()?;
        let values = choices.columns.as_deref().map(|picks| self.picked(picks)).transpose()?;
        let mut roles = Vec::new();
        for (place, column) in self.all.iter().enumerate() {
            let own = match place < self.levels {
                true => self.of_level(column, place),
                false => self.by_itself(column, &roles),
            };
            let role = match &index {
                None => own,
                Some(index) => match index.iter().position(|&other| other == place) {
                    Some(level) => self.of_labels(column, level),
                    None if place < self.levels => Role::LeftOut,
                    // Another index does not become values by not being chosen.
                    None if own == Role::Index && !index.is_empty() => Role::LeftOut,
                    None => Role::Value,
                },
            };
            roles.push(match values.as_ref().map(|values| values.contains(&place)) {
                Some(true) => Role::Value,
                Some(false) if role == Role::Value => Role::LeftOut,
                _ => role,
            });
        }
        Ok(roles)
    }

    /// The places of the columns that the user picked.
    pub(super) fn picked(&self, picks: &[Pick]) -> Result<Vec<usize>, Fault> {
        let find = |pick: &Pick| {
            let is_it = |column: &Column<'_>| match pick {
                Pick::Heading(name) => column.heading.to_string() == name.trim(),
                Pick::Number(number) => column.position + 1 == *number,
            };
            self.all.iter().position(is_it).ok_or_else(|| {
                let written = match pick {
                    Pick::Heading(name) => quoted(name),
                    Pick::Number(number) => number.to_string(),
                };
                let known = listed(self.all.iter().map(Column::name));
                Fault::Invalid(format!("there is no column {written}; there are {known}"))
            })
        };
        picks.iter().map(find).collect()
    }

    /// A level of a frame's index. One that has no name of its own may just count the rows.
    fn of_level(&self, column: &Column<'_>, level: usize) -> Role {
        let heading = column.heading.as_heading();
        let yields = self.is_headed(&STATE)
            && !STATE.contains(&&*heading)
            && level == 0
            && !ACTION.contains(&&*heading);
        if heading.is_empty() || heads_index(&heading) || yields {
            Role::Index
        } else {
            self.of_labels(column, level)
        }
    }

    /// A column that is known to be labels: states come first and actions second, unless headed otherwise.
    fn of_labels(&self, column: &Column<'_>, level: usize) -> Role {
        let heading = column.heading.as_heading();
        if STATE.contains(&&*heading) || heading == "s" {
            Role::State
        } else if self.aim.takes_actions()
            && (ACTION.contains(&&*heading) || heading == "a" || level == 1)
        {
            Role::Action
        } else if level == 0 {
            Role::State
        } else {
            Role::Index
        }
    }

    /// The role that a column's heading gives it or, if it holds the model's names, its cells.
    fn by_itself(&self, column: &Column<'_>, before: &[Role]) -> Role {
        let (aim, heading) = (self.aim, column.heading.as_heading());
        let is_among = |words: &[&str]| words.contains(&&*heading);
        if aim.each.as_ref().is_some_and(|each| each.is_name(column.heading)) && !column.is_text() {
            Role::Value
        } else if is_among(&STATE) || (heading == "s" && self.is_short_state(column)) {
            Role::State
        } else if aim.takes_actions()
            && (is_among(&ACTION) || (heading == "a" && self.is_short_action(column)))
        {
            Role::Action
        } else if self.names_states(column) && !before.contains(&Role::State) {
            Role::State
        } else if aim
            .actions_of_rows
            .as_ref()
            .is_some_and(|actions| actions.is_name(column.cell(0)))
        {
            Role::Action
        } else if heads_index(&heading)
            || (self.has_header && column.heading.is_empty())
            || (is_among(&["name", "label"]) && column.is_text())
        {
            Role::Index
        } else {
            Role::Value
        }
    }

    /// `s` is a common name for a feature too.
    fn is_short_state(&self, column: &Column<'_>) -> bool {
        column.could_label() && !self.is_headed(&STATE)
    }

    /// So is `a`, and in a policy it may be an action's own name.
    fn is_short_action(&self, column: &Column<'_>) -> bool {
        column.could_label()
            && !self.is_headed(&ACTION)
            && (self.is_headed(&STATE) || self.is_headed(&["s"]))
            && (self.aim.actions_of_rows.is_some() || self.is_headed(&CHANCE))
    }

    fn names_states(&self, column: &Column<'_>) -> bool {
        let states = &self.aim.rows;
        // `a0`, `a1`, … at the end of a policy are its actions, however many states there are.
        let may_be_actions = matches!(self.aim.columns, Columns::Policy(_))
            && self.all.last().is_some_and(|last| last.position == column.position);
        !column.all(|cell| !states.is_name(cell))
            || (!may_be_actions
                && column.is_text()
                && matches!(states.places(&column.cells(), true), Ok(Some(_))))
    }

    fn is_headed(&self, words: &[&str]) -> bool {
        self.all.iter().any(|column| words.contains(&&*column.heading.as_heading()))
    }
}

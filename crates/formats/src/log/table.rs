//! A log as a table: a row for each step, under a header that names the columns.

use indexmap::IndexSet;
use meanpath_markov::{MAX_OUTCOMES, Names, Observation, Sequel, States};

use super::{DONE_IS_AMBIGUOUS, Observed, checked_chance, checked_reward, sequel};
use crate::error::{Placed, listed, quoted};
use crate::sheet::{Cell, Document, Line, Notation};
use crate::transitions::{Header, Meaning, Numbering, OF_A_LOG, Seen};
use crate::{Error, Fault, Input};

const EPISODE: Meaning = Meaning {
    name: "episode",
    headings: &["episode"],
    short: &["episodeid", "idepisode", "ep", "trajectory", "trajectoryid"],
};
const TERMINATED: Meaning = Meaning {
    name: "terminated",
    headings: &["terminated", "terminal", "terminals", "termination", "terminations"],
    short: &["isterminal", "isterminated"],
};
const TRUNCATED: Meaning = Meaning {
    name: "truncated",
    headings: &["truncated", "truncation", "truncations", "timeout", "timeouts"],
    short: &["istruncated", "timelimittruncated"],
};
const DONE: Meaning =
    Meaning { name: "done", headings: &["done", "dones"], short: &["isdone", "ends"] };

/// What a log leaves open about its states and its actions, each of which comes in that order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LogOptions {
    /// Their names, or none to take them as they come.
    pub names: Names,
    /// How many there are, if something else tells. The log need not show them all.
    pub counts: [Option<usize>; 2],
}

/// Reads a table of steps that were observed.
pub fn read_log<'a>(input: impl Into<Input<'a>>, options: &LogOptions) -> Result<Observed, Error> {
    let input = input.into();
    if !input.is_table() {
        let fault = "a log with states is a .csv, .tsv or .xlsx table; \
                     give arrays as { features, next_features, rewards, terminated, truncated }";
        return Err(input.error(Fault::Invalid(fault.into())));
    }
    Document::open(&input)
        .and_then(|document| read(&document, options))
        .map_err(|fault| input.error(fault))
}

fn read(document: &Document<'_>, options: &LogOptions) -> Result<Observed, Placed> {
    let header = Header::find(document, OF_A_LOG)?;
    let mut reader = Reader::new(&header)?;
    if let (None, Some(count @ 2..)) = (header.action, options.counts[1]) {
        return Err(Fault::Invalid(format!(
            "there are {count} actions, but the log has no column `action`"
        ))
        .into());
    }
    let mut rows = Vec::new();
    for line in header.body() {
        header.check_width(&line)?;
        if rows.len() == MAX_OUTCOMES {
            return Err(Fault::TooLarge(format!(
                "the log is past the limit of {MAX_OUTCOMES} rows"
            ))
            .into());
        }
        rows.push(reader.row(&line, rows.len()).map_err(|fault| fault.at(line.number))?);
    }

    let states = reader.states.number_among(&options.names.states, options.counts[0])?;
    let actions = reader.actions.number_among(&options.names.actions, options.counts[1])?;
    for row in &mut rows {
        row.state = states.numbers[row.state as usize];
        row.action = actions.numbers[row.action as usize];
        row.next = states.numbers[row.next as usize];
    }
    let mut notes = Vec::new();
    if let Some(sheet) = document.name_among_several(header.sheet) {
        notes.push(format!("The log is that of the sheet {}.", quoted(sheet)));
    }
    let own = [reader.episode, reader.terminated, reader.truncated, reader.done];
    if let unused @ [_, ..] = &header.unused(&own)[..] {
        notes.push(format!("Columns of the log that are not used: {}.", listed(unused)));
    }
    notes.extend(Numbering::note(&states, &actions));
    if states.names.is_empty() && rows.iter().all(|row| row.state.min(row.next) > 0) {
        notes.push("States count from 0, which the log never shows.".into());
    }
    let names = Names { states: states.names, actions: actions.names };
    Ok(Observed {
        rows,
        states: States::Discrete { shape: (states.count, actions.count), names },
        features: None,
        orders: [states.is_ordered, actions.is_ordered],
        notes,
    })
}

/// Turns lines into rows, whose states and actions are their places among the labels seen so far.
struct Reader<'a> {
    header: &'a Header<'a>,
    notation: Notation,
    /// The columns that only a log has.
    episode: Option<usize>,
    terminated: Option<usize>,
    truncated: Option<usize>,
    done: Option<usize>,
    states: Seen,
    actions: Seen,
    episodes: IndexSet<String>,
}

impl<'a> Reader<'a> {
    fn new(header: &'a Header<'a>) -> Result<Self, Placed> {
        let reader = Self {
            header,
            notation: header.notation(),
            episode: header.column(&EPISODE)?,
            terminated: header.column(&TERMINATED)?,
            truncated: header.column(&TRUNCATED)?,
            done: header.column(&DONE)?,
            states: Seen::new("state"),
            actions: Seen::new("action"),
            episodes: IndexSet::new(),
        };
        match (reader.done, reader.terminated.or(reader.truncated)) {
            (Some(_), None) => {
                Err(Fault::Ambiguous(format!("the column {DONE_IS_AMBIGUOUS}")).into())
            }
            _ => Ok(reader),
        }
    }

    fn row(&mut self, line: &Line<'_>, place: usize) -> Result<Observation, Fault> {
        let header = self.header;
        let number = |column: usize| header.number(line, column, self.notation);
        let episode = self.episode.map(|column| header.filled(line, column)).transpose()?;
        let action =
            header.action.map_or(Ok(Cell::Number(0.0)), |column| header.filled(line, column))?;
        let sequel = self.sequel(line)?;
        // Nothing reads the state after the end, so people put a placeholder there.
        let is_placeholder =
            |cell: Cell<'_>| matches!(cell, Cell::Empty) || cell.to_string() == "-1";
        let stays = sequel == Sequel::Terminated && is_placeholder(line.cell(header.next));
        let next = header.filled(line, if stays { header.state } else { header.next })?;
        Ok(Observation {
            reward: checked_reward(number(header.reward)?)?,
            behavior: header
                .probability
                .map(|column| checked_chance(number(column)?))
                .transpose()?,
            target: None,
            sequel,
            state: self.states.see(header.filled(line, header.state)?, line.number, true) as u32,
            action: self.actions.see(action, line.number, true) as u32,
            next: self.states.see(next, line.number, false) as u32,
            episode: episode.map(|cell| self.episodes.insert_full(cell.to_string()).0 as u32),
            place: place as u32,
        })
    }

    /// Beside one of the other two, `done` stands for either.
    fn sequel(&self, line: &Line<'_>) -> Result<Sequel, Fault> {
        let [terminated, truncated, done] = [self.terminated, self.truncated, self.done]
            .map(|column| self.header.flag(line, column));
        let (truncated, done) = (truncated?, done?);
        let terminated = if self.terminated.is_some() { terminated? } else { done && !truncated };
        Ok(sequel(terminated, truncated || done))
    }
}

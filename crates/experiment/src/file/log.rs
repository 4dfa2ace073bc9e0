//! `[model] log`: transitions that were observed, in place of a model.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use meanpath_formats::{
    Columns, DONE_IS_AMBIGUOUS, FeatureRows, Frame, FrameColumn, Held, Input, Labels, LogColumns,
    LogOptions, Observed, Rows, read_log, read_logged_features,
};
use meanpath_markov::{Features, Log, MAX_STATES, Names, Sequel, States};

use super::intake::digest_log;
use super::model::listed_states;
use super::origin::label;
use super::{Entry, Table};
use crate::Error;

/// A log as it was read.
#[derive(Debug)]
pub(crate) struct LogFile {
    pub(super) log: Arc<Log>,
    /// Those of a log with no states.
    pub(super) features: Option<Features>,
    /// Whether its states have an order, and whether its actions do.
    pub(super) orders: [bool; 2],
    notes: Vec<String>,
    digest: u64,
}

/// The logs that have been read for an experiment, by all that was said of them. A sweep or a `between` reads its model
/// again for each value, and a log can take much of the memory.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shelf(Arc<Mutex<HashMap<String, Arc<LogFile>>>>);

impl PartialEq for Shelf {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The sections whose arrays can tell how many states and actions there are.
#[derive(Clone, Copy, Default)]
pub(crate) struct Beside<'a> {
    pub(crate) features: Option<&'a Table<'a>>,
    pub(crate) policy: Option<&'a Table<'a>>,
}

pub(super) fn read_log_file(
    entry: &Entry<'_>,
    table: &Table<'_>,
    beside: Beside<'_>,
) -> Result<Arc<LogFile>, Error> {
    let has_states = !entry.has("features") && !entry.has("next_features");
    let (options, terminal) = match has_states {
        true => (options(table, beside)?, table.get("terminal")),
        false => Default::default(),
    };
    let least_actions = beside.actions_taken();
    let key = format!(
        "{:?}",
        (entry.written(), terminal.as_ref().map(Entry::written), &options, least_actions)
    );
    let shelf = || entry.context.source.shelf.0.lock().unwrap_or_else(PoisonError::into_inner);
    let known = shelf().get(&key).cloned();
    let file = match known {
        Some(file) => file,
        None => {
            let mut observed =
                if has_states { of_table(entry, &options)? } else { entry.within(of_arrays)? };
            check_counts(&observed, table)?;
            complete(&mut observed, terminal.as_ref(), least_actions)?;
            let (features, orders) = (observed.features.clone(), observed.orders);
            let (log, notes) = observed.joined().map_err(|fault| entry.error(fault))?;
            let digest = digest_log(&log, features.as_ref());
            Arc::new(LogFile { log: log.into(), features, orders, notes, digest })
        }
    };
    shelf().insert(key, file.clone());
    let mut intake = entry.context.intake.borrow_mut();
    intake.notes.extend(file.notes.iter().cloned());
    intake.digest_text(&file.digest.to_string());
    Ok(file)
}

/// A count under `states` or `actions` must leave room for all that the log shows.
fn check_counts(observed: &Observed, table: &Table<'_>) -> Result<(), Error> {
    let States::Discrete { shape, .. } = observed.states else { return Ok(()) };
    for (key, shown) in [("states", shape.0), ("actions", shape.1)] {
        if let Some(entry) = table.get(key)
            && entry.count().is_ok_and(|count| count < shown)
        {
            return Err(entry.error(format!(
                "the numbers in the log take {shown} {key}, not {}",
                entry.written()
            )));
        }
    }
    Ok(())
}

/// Adds what the experiment knows and the log does not: actions that it never shows, and states that end an episode.
fn complete(
    observed: &mut Observed,
    terminal: Option<&Entry<'_>>,
    least_actions: usize,
) -> Result<(), Error> {
    let States::Discrete { shape, names } = &mut observed.states else { return Ok(()) };
    if names.actions.is_empty() {
        shape.1 = shape.1.max(least_actions);
    }
    let states = Labels {
        noun: "state",
        count: shape.0,
        names: &names.states,
        is_ordered: observed.orders[0],
    };
    let terminal = terminal.map_or(Ok(Vec::new()), |entry| listed_states(entry, states))?;
    for row in observed.rows.iter_mut().filter(|row| terminal.contains(&(row.next as usize))) {
        row.sequel = Sequel::Terminated;
    }
    let count = observed.rows.len();
    observed.rows.retain(|row| !terminal.contains(&(row.state as usize)));
    if let dropped @ 1.. = count - observed.rows.len() {
        observed
            .notes
            .push(format!("Rows that leave a `terminal` state are left out: {dropped} of them."));
    }
    Ok(())
}

/// `states` and `actions` are their names, or just how many there are.
fn options(table: &Table<'_>, beside: Beside<'_>) -> Result<LogOptions, Error> {
    let (mut counts, mut names) = (beside.counts(), [Vec::new(), Vec::new()]);
    for (side, key) in ["states", "actions"].into_iter().enumerate() {
        match table.get(key) {
            Some(count) if count.as_number().is_some() => {
                counts[side] = Some(count.count_in(1..=MAX_STATES)?)
            }
            Some(list) => names[side] = list.list(label)?,
            None => {}
        }
    }
    let [states, actions] = names;
    Ok(LogOptions { names: Names { states, actions }, counts })
}

/// A file, or else a column under each key.
fn of_table(entry: &Entry<'_>, options: &LogOptions) -> Result<Observed, Error> {
    if !entry.is_table() {
        return read_log(entry.input()?, options).map_err(|error| entry.error(error));
    }
    let mut frame = Frame::default();
    let mut length = None;
    for (heading, column) in entry.section("")?.entries() {
        let numbers = list(&column)?;
        if *length.get_or_insert(numbers.len()) != numbers.len() {
            return Err(column.error(format!(
                "`{heading}` has {} entries, unlike `{}`",
                numbers.len(),
                frame.columns[0].0
            )));
        }
        frame.columns.push((heading.to_owned(), FrameColumn::Numbers(numbers)));
    }
    read_log(Input::from("log").holding(&Held::Frame(frame)), options)
        .map_err(|error| entry.error(error))
}

fn of_arrays(table: &Table<'_>) -> Result<Observed, Error> {
    if let Some(key) = ["done", "dones"].into_iter().find(|key| table.has(key)) {
        return Err(table.error_at(key, DONE_IS_AMBIGUOUS));
    }
    let required = |key: &str| table.get(key).ok_or_else(|| table.missing(key, ""));
    let optional = |key: &str| table.get(key).as_ref().map(list).transpose();
    let (features, next_features) = (required("features")?, required("next_features")?);
    let columns = LogColumns {
        rewards: list(&required("rewards")?)?,
        terminated: optional("terminated")?,
        truncated: optional("truncated")?,
        probabilities: optional("probabilities")?,
        target_probabilities: optional("target_probabilities")?,
    };
    table.finish()?;
    let rows =
        [rows(&features, columns.rewards.len())?, rows(&next_features, columns.rewards.len())?];
    read_logged_features(rows, &columns)
        .map_err(|(key, fault)| table.error_at(key, format!("`{key}`: {fault}")))
}

fn rows<'a>(entry: &Entry<'a>, count: usize) -> Result<FeatureRows<'a>, Error> {
    match entry.as_text().map(|_| entry.input()).transpose()? {
        Some(input) if input.is_numpy() => Ok(FeatureRows::File(input)),
        _ => entry
            .matrix(Rows::Of(Labels::numbered("step", count)), Columns::Features)
            .map(FeatureRows::Array),
    }
}

/// A number or a flag for each step.
fn list(entry: &Entry<'_>) -> Result<Vec<f64>, Error> {
    match entry.list(Entry::flag) {
        Ok(flags) => Ok(flags.into_iter().map(f64::from).collect()),
        Err(_) => entry.array()?.to_vector().map_err(|fault| entry.error(fault)),
    }
}

impl Beside<'_> {
    /// The numbers of states and of actions, as far as the shapes of the arrays tell them.
    fn counts(self) -> [Option<usize>; 2] {
        let shape = |table: Option<&Table<'_>>, key: &str| {
            Some(table?.peek(key)?.array().ok()?.shape().to_vec())
        };
        let tiled = || {
            let cells = self
                .features?
                .peek("tiles")?
                .section("")
                .ok()?
                .peek("shape")?
                .list(Entry::count)
                .ok()?;
            cells.into_iter().try_fold(1_usize, usize::checked_mul)
        };
        let grouped =
            || shape(Some(&self.features?.peek("aggregated")?.section("").ok()?), "of_state");
        let policy = shape(self.policy, "target").or_else(|| shape(self.policy, "behavior"));
        let pairs = shape(self.features, "pairs").filter(|shape| shape.len() == 3);
        // A stack of draws has one more axis in front.
        let of_states = shape(self.features, "states")
            .and_then(|shape| shape.get(shape.len().saturating_sub(2)).copied());
        let first = policy
            .clone()
            .or(pairs.clone())
            .or_else(grouped)
            .and_then(|shape| shape.first().copied());
        let actions =
            policy.filter(|shape| shape.len() == 2 && shape[1] > 1).or(pairs).map(|shape| shape[1]);
        [of_states.or(first).or_else(tiled), actions]
            .map(|count| count.filter(|&count| count <= MAX_STATES))
    }

    /// How many actions there must be for a target that lists one for each state.
    fn actions_taken(self) -> usize {
        const MOST: usize = 1000;
        let choices = self.policy.and_then(|policy| policy.peek("target")?.list(Entry::count).ok());
        choices
            .into_iter()
            .flatten()
            .filter(|&action| action < MOST)
            .max()
            .map_or(0, |last| last + 1)
    }
}

use std::sync::Arc;

use meanpath_formats::{Input, Labels, shortened};
use meanpath_markov::published::Published;
use meanpath_markov::{
    Discount, Draft, Features, Log, MAX_STATES, MAX_TIME_LIMIT, Mdp, Padding, Row, Sequel, Start,
    Terminal,
};
use meanpath_sa::Logged;

use super::builtin::{BYTES_PER_OUTCOME, RandomFeatures};
use super::log::read_log_file;
use super::origin::{Origin, label};
use super::{Beside, Entry, Table};
use crate::Error;
use crate::error::{check_memory, suggestion};
use crate::statement::{self, WrittenModel};

/// About what a state takes, in the model and in all that is built from it.
const BYTES_PER_STATE: f64 = 200.0;

/// The `[model]` section, with what a builtin brings along for the other sections.
pub(crate) struct Model {
    pub(crate) mdp: Arc<Mdp>,
    /// If not, the start of `mdp` only stands in for one, and nothing may be told that depends on it.
    pub(crate) has_start: bool,
    /// Its chances as they were given, if it is small enough for a certificate.
    pub(crate) written: Option<WrittenModel>,
    /// If it was counted from a log, that, with no policies yet.
    pub(super) logged: Option<Logged>,
    /// The features of a log that has no states.
    pub(super) logged_features: Option<Features>,
    /// Its draft has been spent.
    pub(super) published: Published,
    pub(super) random_features: Option<RandomFeatures>,
    orders_states: bool,
    orders_actions: bool,
}

impl Model {
    pub(crate) fn states(&self) -> Labels<'_> {
        let (count, names) = (self.mdp.states(), &self.mdp.names().states);
        Labels { noun: "state", count, names, is_ordered: self.orders_states }
    }

    /// The log that it was counted from, if it was.
    pub(crate) fn log(&self) -> Option<&Log> {
        self.logged.as_ref().map(|logged| &*logged.log)
    }

    /// Whether it is a builtin that brings a behavior policy along.
    pub(crate) fn has_behavior(&self) -> bool {
        self.published.behavior.is_some()
    }

    pub(crate) fn actions(&self) -> Labels<'_> {
        let (count, names) = (self.mdp.actions(), &self.mdp.names().actions);
        Labels { noun: "action", count, names, is_ordered: self.orders_actions }
    }
}

pub(crate) fn read_model(table: &Table<'_>, beside: Beside<'_>) -> Result<Model, Error> {
    if table.has("log") {
        return count_model(table, beside);
    }
    let mut origin = Origin::read(table)?;
    let draft = &mut origin.published.draft;
    let mentioned = draft.rows.iter().map(|row| row.state.max(row.next) as usize + 1);
    let count = mentioned.fold(draft.shape.0, usize::max);
    // One large state number in a small file is enough to need this.
    let outcomes = draft.rows.len();
    let bytes =
        count.min(MAX_STATES) as f64 * BYTES_PER_STATE + outcomes as f64 * BYTES_PER_OUTCOME;
    check_memory(bytes, || format!("a model of {count} states and {outcomes} outcomes"))
        .map_err(|message| table.error(message))?;
    let names = draft.names.states.clone();
    let states = Labels { noun: "state", count, names: &names, is_ordered: origin.orders_states };
    let mut notes = Vec::new();

    let brought = origin.is_builtin.then_some(&draft.discount);
    draft.discount = read_discount(table, states, brought)?;
    if let Some(terminal) = table.get("terminal") {
        draft.terminal = Terminal::Listed(listed_states(&terminal, states)?);
    }
    match table.get("start") {
        Some(start) => draft.start = read_start(&start, states)?,
        None if states.is_ordered => {}
        None => notes.push(format!(
            "Episodes start in {}, whose rows come first; `start` sets another.",
            draft.names.state(0)
        )),
    }
    let has_start = draft.start != Start::Unknown;
    if !has_start {
        draft.start = Start::State(some_live_state(draft));
    }
    let time_limit =
        table.optional("time_limit", |limit| limit.count_in(1..=MAX_TIME_LIMIT as usize))?;
    if time_limit.is_some() && draft.discount == Discount::Average {
        return Err(table.error_at("time_limit", "the average reward has no episodes to cut off"));
    }
    table.finish()?;

    let mut mdp = origin.published.draft.build().map_err(|error| locate(error, &origin, table))?;
    if let Some(limit) = time_limit {
        mdp = mdp
            .with_time_limit(limit as u64)
            .map_err(|error| table.error_at("time_limit", error))?;
    }
    if !origin.is_builtin {
        notes.extend(terminal_notes(&origin.published.draft, &mdp));
    }
    let mut intake = table.context.intake.borrow_mut();
    intake.notes.extend(notes);
    intake.digest_model(&mdp);
    let written = as_written(&origin.published.draft, &mdp);
    origin.published.draft.rows = Vec::new();
    let Origin { published, random_features, orders_states, orders_actions, .. } = origin;
    let mdp = Arc::new(mdp);
    let (logged, logged_features) = (None, None);
    Ok(Model {
        mdp,
        has_start,
        written,
        logged,
        logged_features,
        published,
        random_features,
        orders_states,
        orders_actions,
    })
}

/// The model that a `log` makes.
fn count_model(table: &Table<'_>, beside: Beside<'_>) -> Result<Model, Error> {
    let entry = table.required("log")?;
    for (keys, reason) in [
        (
            &["transitions", "builtin", "file", "probabilities", "gymnasium"][..],
            "it takes the place of a model",
        ),
        (&["start", "time_limit"], "its episodes begin and end where they do"),
    ] {
        if let Some(key) = keys.iter().find(|key| table.has(key)) {
            return Err(table.error_at(key, format!("a `log` takes no `{key}`: {reason}")));
        }
    }
    let file = read_log_file(&entry, table, beside)?;
    if !file.log.is_discrete() && table.has("state_discount") {
        return Err(
            table.error_at("state_discount", "a log of features has no states; give `discount`")
        );
    }
    let ([orders_states, orders_actions], names) = (file.orders, file.log.names());
    let states = Labels {
        noun: "state",
        count: file.log.shape().0,
        names: &names.states,
        is_ordered: orders_states,
    };
    let discount = read_discount(table, states, None)?;
    if discount == Discount::Average
        && let Some(row) = file.log.rows().iter().find(|row| row.sequel == Sequel::Terminated)
    {
        let message = format!(
            "the average reward is of a task that never ends, but row {} of the log is `terminated`; give a `discount`",
            row.place
        );
        return Err(table.error_at("criterion", message));
    }
    table.finish()?;
    table.context.intake.borrow_mut().digest_text(&format!("{discount:?}"));
    let logged = Logged { log: file.log.clone(), discount, behavior: None, target: None };
    Ok(Model {
        mdp: logged.counted(Padding::EveryPair).map_err(|error| entry.error(error))?.mdp.into(),
        has_start: true,
        written: None,
        logged: Some(logged),
        logged_features: file.features.clone(),
        published: Draft::new([], 1.0).into(),
        random_features: None,
        orders_states,
        orders_actions,
    })
}

/// A builtin has `brought` one of its own.
fn read_discount(
    table: &Table<'_>,
    states: Labels<'_>,
    brought: Option<&Discount>,
) -> Result<Discount, Error> {
    let is_average = table
        .optional("criterion", |entry| entry.word(&[("discounted", false), ("average", true)]))?;
    match (table.setting("discount")?, table.get("state_discount")) {
        (Some(discount), _) | (_, Some(discount)) if is_average == Some(true) => Err(discount
            .error("the average reward has no discount; give this or `criterion`, not both")),
        (None, None) if is_average == Some(true) => Ok(Discount::Average),
        (Some(_), Some(second)) => {
            Err(second.error("give `discount` or `state_discount`, not both"))
        }
        (Some(discount), None) => Ok(Discount::Constant(discount.share()?)),
        (None, Some(discounts)) => Ok(Discount::OnEntering(discounts.vector(states)?)),
        (None, None) => {
            let kept = brought.filter(|own| is_average.is_none() || **own != Discount::Average);
            let remedy = "; it is a number in [0, 1], or else give criterion = \"average\"";
            kept.cloned().ok_or_else(|| table.missing("discount", remedy))
        }
    }
}

fn as_written(draft: &Draft, mdp: &Mdp) -> Option<WrittenModel> {
    if mdp.states() > statement::MOST_STATES || mdp.all_outcomes().len() > statement::MOST_OUTCOMES
    {
        return None;
    }
    let is_kept = |row: &&Row| row.probability > 0.0 && !mdp.is_terminal(row.state as usize);
    let mut rows = Vec::from_iter(draft.rows.iter().filter(is_kept));
    rows.sort_by_key(|row| (row.state, row.action));
    let start = if let Start::Law(law) = &draft.start { law } else { mdp.start() };
    Some(WrittenModel {
        chances: rows.iter().map(|row| row.probability).collect(),
        start: start.to_vec(),
    })
}

fn read_start(entry: &Entry<'_>, states: Labels<'_>) -> Result<Start, Error> {
    let is_state = match entry.as_text() {
        Some(name) if states.names.iter().any(|state| state == name) => true,
        Some("unknown") => return Ok(Start::Unknown),
        Some(name) => {
            Input::from(name).format().is_none() && !entry.context.source.held.contains_key(name)
        }
        None => entry.as_number().is_some(),
    };
    match is_state {
        true => Ok(Start::State(numbered(entry, states)?)),
        false => Ok(Start::Law(entry.vector(states)?)),
    }
}

/// The state or the action that a value names.
pub(crate) fn numbered(entry: &Entry<'_>, labels: Labels<'_>) -> Result<usize, Error> {
    state_called(&label(entry)?, entry, labels)
}

/// The state of this name or, unless some names are numbers, of this number.
fn state_called(label: &str, entry: &Entry<'_>, states: Labels<'_>) -> Result<usize, Error> {
    let number = |text: &str| text.parse::<f64>().ok().filter(|number| number.is_finite());
    let is_it =
        |name: &String| name == label || (number(name).is_some() && number(name) == number(label));
    if let Some(state) = states.names.iter().position(is_it) {
        return Ok(state);
    }
    let has_positions = states.is_ordered && states.names.iter().all(|name| number(name).is_none());
    let advice = match label.parse::<usize>() {
        Ok(state) if has_positions && state < states.count => return Ok(state),
        _ if states.names.is_empty() => {
            format!("they run from 0 to {}", states.count.saturating_sub(1))
        }
        _ => suggestion(label, states.names.iter().map(String::as_str)),
    };
    Err(entry.error(format!(
        "`{}` names no {} with `{}`; {advice}",
        entry.key,
        states.noun,
        shortened(label)
    )))
}

pub(super) fn listed_states(entry: &Entry<'_>, states: Labels<'_>) -> Result<Vec<usize>, Error> {
    let labels: Vec<String> = match entry.as_text() {
        None => entry.list(label)?,
        Some(_) => {
            let numbers = entry.array()?.to_vector().map_err(|fault| entry.error(fault))?;
            numbers.iter().map(f64::to_string).collect()
        }
    };
    if labels.len() == states.count && labels.iter().all(|label| label == "0" || label == "1") {
        return Err(
            entry.error("this has a flag for each state; list the terminal ones in its place")
        );
    }
    labels.iter().map(|label| state_called(label, entry, states)).collect()
}

/// A state that can stand in for the start: one that is left, and that is not terminal.
fn some_live_state(draft: &Draft) -> usize {
    let is_listed =
        |state: usize| matches!(&draft.terminal, Terminal::Listed(all) if all.contains(&state));
    let leaving = draft.rows.iter().filter(|row| row.next != row.state || row.ends);
    let states = leaving.chain(&draft.rows).map(|row| row.state as usize);
    states.into_iter().find(|&state| !is_listed(state)).unwrap_or(0)
}

/// Points at the value that a fault of the model comes from.
fn locate(error: meanpath_markov::Error, origin: &Origin<'_>, table: &Table<'_>) -> Error {
    let message = error.to_string();
    let mentions_zero =
        || origin.published.draft.rows.iter().any(|row| row.state.min(row.next) == 0);
    match error {
        meanpath_markov::Error::Row { .. } if origin.is_builtin => {
            table.error_at("criterion", message)
        }
        meanpath_markov::Error::Row { index, .. } => origin.error_at_row(index, message),
        meanpath_markov::Error::TerminalStart(_) if !mentions_zero() => {
            table.error_at("start", format!("{message}. These states count from 0"))
        }
        _ if message.contains("start") => table.error_at("start", message),
        _ if message.contains("discount") => table.error_at("state_discount", message),
        _ if message.contains("terminal") => table.error_at("terminal", message),
        _ => origin.entry.error(message),
    }
}

/// Says which states became terminal without being listed.
fn terminal_notes(draft: &Draft, mdp: &Mdp) -> Vec<String> {
    let (mut has_rows, mut is_entered) = (vec![false; mdp.states()], vec![false; mdp.states()]);
    for row in &draft.rows {
        has_rows[row.state as usize] = true;
        is_entered[row.next as usize] |= !row.ends;
    }
    if let Terminal::Listed(listed) = &draft.terminal {
        listed.iter().for_each(|&state| (has_rows[state], is_entered[state]) = (false, false));
    }
    let note = |reason: &str, applies: &dyn Fn(usize) -> bool| {
        let states: Vec<usize> =
            (0..mdp.states()).filter(|&state| mdp.is_terminal(state) && applies(state)).collect();
        let shown: Vec<String> =
            states.iter().take(5).map(|&state| mdp.names().state(state)).collect();
        let more = if states.len() > shown.len() {
            format!(" and {} more", states.len() - shown.len())
        } else {
            String::new()
        };
        (!states.is_empty())
            .then(|| format!("Taken as terminal, {reason}: {}{more}.", shown.join(", ")))
    };
    let absorbing = note(
        "because every action stays there with no reward (`terminal = []` turns this off)",
        &|state| has_rows[state],
    );
    absorbing
        .into_iter()
        .chain(note("because no transition leaves", &|state| !has_rows[state] && is_entered[state]))
        .collect()
}

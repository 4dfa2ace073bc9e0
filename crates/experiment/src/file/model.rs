use std::sync::Arc;

use meanpath_formats::{Axes, Labels, Options, model_from_arrays, model_from_gymnasium};
use meanpath_markov::published::Published;
use meanpath_markov::{Discount, Draft, MAX_STATES, Mdp, Row, Start, Terminal};

use super::builtin::{RandomFeatures, read_builtin};
use super::{Entry, Table};
use crate::Error;
use crate::error::check_memory;

/// About what a state takes, in the model and in all that is built from it.
const BYTES_PER_STATE: f64 = 200.0;

/// The `[model]` section, with what a builtin brings along for the other sections.
pub(crate) struct Model {
    pub(crate) mdp: Arc<Mdp>,
    /// Its draft has been spent.
    pub(super) published: Published,
    pub(super) random_features: Option<RandomFeatures>,
    pub(crate) notes: Vec<String>,
}

impl Model {
    pub(super) fn states(&self) -> Labels<'_> {
        Labels { count: self.mdp.states(), names: &self.mdp.names().states }
    }
}

/// A draft, and the way back from its rows to where they were written.
struct Origin<'a> {
    entry: Entry<'a>,
    published: Published,
    /// For a table: the line of each row.
    lines: Vec<u64>,
    has_discount: bool,
}

pub(crate) fn read_model(table: &Table<'_>) -> Result<Model, Error> {
    let (mut notes, mut random_features) = (Vec::new(), None);
    let mut origin = read_origin(table, &mut notes, &mut random_features)?;
    let draft = &mut origin.published.draft;
    let states = draft
        .rows
        .iter()
        .map(|row| row.state.max(row.next) as usize + 1)
        .fold(draft.shape.0, usize::max);
    // One large state number in a small file is enough to need this.
    check_memory(states.min(MAX_STATES) as f64 * BYTES_PER_STATE, || {
        format!("a model of {states} states")
    })
    .map_err(|message| table.error(message))?;
    let names = draft.names.clone();
    let labels = Labels { count: states, names: &names.states };

    match (table.setting("discount")?, table.get("state_discount")) {
        (Some(_), Some(second)) => {
            return Err(second.error("give `discount` or `state_discount`, not both"));
        }
        (Some(discount), None) => draft.discount = Discount::Constant(discount.share()?),
        (None, Some(discounts)) => {
            draft.discount = Discount::OnEntering(discounts.vector(labels, "state")?)
        }
        (None, None) if origin.has_discount => {}
        (None, None) => return Err(table.missing("discount", "; it is a number in [0, 1]")),
    }
    if let Some(start) = table.get("start") {
        let is_state = start.as_number().is_some()
            || start.as_text().is_some_and(|text| names.states.iter().any(|name| name == text));
        draft.start = if is_state {
            Start::State(start.state(&names, states)?)
        } else {
            Start::Law(start.vector(labels, "state")?)
        };
    }
    if let Some(terminal) = table.get("terminal") {
        draft.terminal = Terminal::Listed(match terminal.as_text() {
            Some(_) => listed_states(&terminal)?,
            None => terminal.list(|state| state.state(&names, states))?,
        });
    }
    table.finish()?;

    let mdp = origin.published.draft.build().map_err(|error| locate(error, &origin, table))?;
    if !origin.has_discount {
        notes.extend(terminal_notes(&origin.published.draft, &mdp));
    }
    origin.published.draft.rows = Vec::new();
    Ok(Model { mdp: Arc::new(mdp), published: origin.published, random_features, notes })
}

fn read_origin<'a>(
    table: &Table<'a>,
    notes: &mut Vec<String>,
    random_features: &mut Option<RandomFeatures>,
) -> Result<Origin<'a>, Error> {
    let given = [
        table.get("transitions"),
        table.setting("builtin")?,
        table.setting("file")?,
        table.get("probabilities"),
        table.get("gymnasium"),
    ];
    if let Some(second) = given.iter().flatten().nth(1) {
        return Err(second.error(
            "give the model in one way only: `transitions`, `builtin`, `file` or `probabilities`",
        ));
    }
    let axes = || {
        table.optional("axes", |axes| {
            axes.word(&[("state-first", Axes::StateFirst), ("action-first", Axes::ActionFirst)])
        })
    };
    let origin = |entry, draft: Draft| Origin {
        entry,
        published: draft.into(),
        lines: Vec::new(),
        has_discount: false,
    };
    match given {
        [Some(transitions), ..] => {
            Ok(origin(transitions.clone(), Draft::new(transitions.list(transition)?, 1.0)))
        }
        [_, Some(entry), ..] => Ok(Origin {
            published: read_builtin(&entry, random_features)?,
            entry,
            lines: Vec::new(),
            has_discount: true,
        }),
        [_, _, Some(file), ..] => {
            let options = Options {
                axes: axes()?,
                idoutcome: table.optional("idoutcome", Entry::count)?.map(|model| model as u64),
            };
            let model = meanpath_formats::read_model(&file.path()?, options)
                .map_err(|error| file.error(error))?;
            notes.extend(model.notes);
            Ok(Origin { lines: model.lines, ..origin(file, model.draft) })
        }
        [.., Some(probabilities), _] => {
            let rewards = table
                .get("rewards")
                .ok_or_else(|| table.missing("rewards", "; `probabilities` needs them"))?;
            let p = probabilities.array(None)?;
            let states = Labels::numbered(p.shape().last().copied().unwrap_or(0));
            let draft = model_from_arrays(&p, &*rewards.array(Some((states, None)))?, axes()?)
                .map_err(|fault| probabilities.error(fault))?;
            Ok(origin(probabilities, draft))
        }
        [.., Some(json)] => Ok(origin(
            json.clone(),
            model_from_gymnasium(json.text()?).map_err(|fault| json.error(fault))?,
        )),
        _ => {
            let slip = ["builtin", "file", "probabilities"]
                .map(|key| table.missing(key, ""))
                .into_iter()
                .find(|error| error.to_string().starts_with("unknown"));
            Err(slip.unwrap_or_else(|| {
                table.missing(
                    "transitions",
                    "; or give the model by `builtin`, `file` or `probabilities`",
                )
            }))
        }
    }
}

fn transition(row: &Entry<'_>) -> Result<Row, Error> {
    let items = row.list(|item| Ok(item.clone()))?;
    let ([state, action, next, probability, reward], rest) = match items.split_first_chunk() {
        Some((numbers, rest)) if rest.len() <= 1 => (numbers, rest),
        _ => {
            return Err(row.expected(
                "rows of state, action, next state, probability, reward and perhaps `true`",
            ));
        }
    };
    let index = |entry: &Entry<'_>| entry.count_in(0..=MAX_STATES - 1);
    let ends = rest.first().map_or(Ok(false), |flag| {
        if flag.as_number().is_some() {
            flag.count_in(0..=1).map(|flag| flag == 1)
        } else {
            flag.flag()
        }
    })?;
    Ok(Row::new(
        index(state)?,
        index(action)?,
        index(next)?,
        probability.number()?,
        reward.number()?,
    )
    .ending(ends))
}

fn listed_states(entry: &Entry<'_>) -> Result<Vec<usize>, Error> {
    let numbers = entry.array(None)?.to_vector().map_err(|fault| entry.error(fault))?;
    let state = |&number: &f64| {
        if number >= 0.0 && number.fract() == 0.0 {
            Ok(number as usize)
        } else {
            Err(entry.error(format!("{number} is not a state")))
        }
    };
    numbers.iter().map(state).collect()
}

/// Points at the value that a fault of the model comes from.
fn locate(error: meanpath_markov::Error, origin: &Origin<'_>, table: &Table<'_>) -> Error {
    let message = error.to_string();
    match error {
        meanpath_markov::Error::Row { index, .. } => {
            match (origin.lines.get(index), origin.entry.as_text()) {
                (Some(line), Some(file)) => {
                    origin.entry.error(format!("{file}, line {line}: {message}"))
                }
                _ if table.get("transitions").is_some() => origin
                    .entry
                    .items()
                    .and_then(|mut rows| rows.nth(index))
                    .unwrap_or(origin.entry.clone())
                    .error(message),
                _ => origin.entry.error(message),
            }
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

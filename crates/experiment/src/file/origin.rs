//! The transitions of `[model]`, in whichever way they are given.

use meanpath_formats::{
    Array, Axes, Columns, Dimensions, Input, Labels, Model, Options, Rows, model_from_arrays,
    model_from_gymnasium, model_from_pairs,
};
use meanpath_markov::published::Published;
use meanpath_markov::{Draft, MAX_STATES, Names, Row};

use super::builtin::{RandomFeatures, read_builtin};
use super::{Entry, Table};
use crate::Error;
use crate::source::Maker;

/// A draft, and the way back from its rows to where they were written.
pub(super) struct Origin<'a> {
    pub(super) entry: Entry<'a>,
    pub(super) published: Published,
    pub(super) random_features: Option<RandomFeatures>,
    pub(super) is_builtin: bool,
    pub(super) orders_states: bool,
    pub(super) orders_actions: bool,
    /// For a table: its file, and the line of each row.
    lines: Option<(Input<'a>, Vec<u64>)>,
}

impl<'a> Origin<'a> {
    pub(super) fn read(table: &Table<'a>) -> Result<Self, Error> {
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
        match given {
            [Some(rows), ..] if rows.as_text().is_none() => {
                let draft = Draft::new(rows.list(transition)?, 1.0);
                Ok(Self::new(rows, draft.into()))
            }
            [Some(file), ..] | [_, _, Some(file), ..] => Self::of_file(file, table),
            [_, Some(entry), ..] => {
                let mut random_features = None;
                let published = read_builtin(&entry, &mut random_features)?;
                let plain = Self::new(entry, Draft::new([], 1.0).into());
                Ok(Self { published, random_features, is_builtin: true, ..plain })
            }
            [.., Some(probabilities), _] => {
                let draft = of_arrays(&probabilities, table)?;
                Ok(Self::new(probabilities, draft.into()))
            }
            [.., Some(name)] if table.context.source.held.contains_key(name.text()?) => {
                Self::of_file(name, table)
            }
            [.., Some(json)] => {
                let model =
                    model_from_gymnasium(json.text()?).map_err(|fault| json.error(fault))?;
                Ok(Self::new(json, model))
            }
            _ => {
                let slip = ["builtin", "file", "probabilities"]
                    .map(|key| table.missing(key, ""))
                    .into_iter()
                    .find(|error| error.to_string().starts_with("unknown"));
                let remedy =
                    "; or give the model by `builtin`, `file` or `probabilities`, or a `log`";
                Err(slip.unwrap_or_else(|| table.missing("transitions", remedy)))
            }
        }
    }

    fn new(entry: Entry<'a>, model: Model) -> Self {
        entry.context.intake.borrow_mut().notes.extend(model.notes);
        Self {
            entry,
            published: model.draft.into(),
            random_features: None,
            is_builtin: false,
            orders_states: model.orders_states,
            orders_actions: model.orders_actions,
            lines: None,
        }
    }

    fn of_file(file: Entry<'a>, table: &Table<'a>) -> Result<Self, Error> {
        let name = file.text()?;
        let made = file.context.source.makers.get(name).map(|Maker(make)| make()).transpose()?;
        let input = if made.is_some() { Input::from(name) } else { file.input()? };
        let names = |key: &str| table.get(key).map_or(Ok(Vec::new()), |names| names.list(label));
        let options = Options {
            axes: axes(table)?,
            idoutcome: table.optional("idoutcome", Entry::count)?.map(|model| model as u64),
            names: Names { states: names("states")?, actions: names("actions")? },
        };
        let filled = made.as_ref().map_or(input.clone(), |made| input.clone().holding(made));
        let mut model =
            meanpath_formats::read_model(filled, options).map_err(|error| file.error(error))?;
        let lines = Some((input, std::mem::take(&mut model.lines)));
        Ok(Self { lines, ..Self::new(file, model) })
    }

    /// Points at the row that a fault of the model comes from.
    pub(super) fn error_at_row(&self, row: usize, message: String) -> Error {
        if let Some((input, lines)) = &self.lines
            && let Some(&line) = lines.get(row)
        {
            return self
                .entry
                .error(input.error_at(line, meanpath_formats::Fault::Invalid(message)));
        }
        let inline = self.entry.items().filter(|_| self.entry.key == "transitions");
        inline.and_then(|mut rows| rows.nth(row)).unwrap_or(self.entry.clone()).error(message)
    }
}

fn axes(table: &Table<'_>) -> Result<Option<Axes>, Error> {
    table.optional("axes", |axes| axes.word(&Axes::NAMED))
}

/// A name, or a number that serves as one.
pub(super) fn label(entry: &Entry<'_>) -> Result<String, Error> {
    let label = entry.as_text().map(str::to_owned).or(entry.as_number().map(|n| n.to_string()));
    label.ok_or_else(|| entry.expected("a name or a number"))
}

fn of_arrays(entry: &Entry<'_>, table: &Table<'_>) -> Result<Draft, Error> {
    let required =
        |key: &str, reason: &str| table.get(key).ok_or_else(|| table.missing(key, reason));
    let rewards = || required("rewards", "; `probabilities` needs them");
    if table.get("s_indices").or(table.get("a_indices")).is_some() {
        // These rows have no labels by which tables could be matched.
        let states = required("s_indices", "; `a_indices` needs them")?.array()?;
        let actions = required("a_indices", "; `s_indices` needs them")?.array()?;
        return model_from_pairs(&*entry.array()?, &*rewards()?.array()?, [&states, &actions])
            .map_err(|fault| entry.error(fault));
    }

    let (probabilities, names) = entry.square()?;
    let axes = axes(table)?;
    let size = Dimensions::of(probabilities.shape(), axes).map_err(|fault| entry.error(fault))?;
    let states = Labels { names: &names, ..Labels::numbered("state", size.states) };
    let rewards = match (size.actions, table.get("rewards")) {
        (1, None) => {
            Array::new(vec![size.states], Vec::new()).map_err(|fault| entry.error(fault))?
        }
        (1, Some(rewards)) => {
            rewards.matrix(Rows::Of(states), Columns::OneOrEach(states))?.into_owned()
        }
        (actions, _) => {
            let actions = Labels::numbered("action", actions);
            rewards()?.matrix(Rows::Of(states), Columns::OneOrEach(actions))?.into_owned()
        }
    };
    let draft =
        model_from_arrays(&probabilities, &rewards, axes).map_err(|fault| entry.error(fault))?;
    Ok(Draft { names: Names { states: names, actions: Vec::new() }, ..draft })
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
    let ends = match rest.first() {
        None => false,
        Some(flag) if flag.as_number().is_some() => flag.count_in(0..=1)? == 1,
        Some(flag) => flag.flag()?,
    };
    let (state, action, next) = (index(state)?, index(action)?, index(next)?);
    Ok(Row::new(state, action, next, probability.number()?, reward.number()?).ending(ends))
}

//! A model as an array of probabilities and an array of rewards.

use std::collections::HashSet;

use meanpath_markov::{Draft, MAX_OUTCOMES, MAX_STATES, Row, Start, Terminal};

use crate::error::{index, listed};
use crate::numpy::Archive;
use crate::{Array, Fault, Model};

/// The order of the axes of the probabilities.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axes {
    /// (S, A, S), as in QuantEcon and emdp.
    StateFirst,
    /// (A, S, S), as in pymdptoolbox.
    ActionFirst,
    /// (S, S, A), as in the toolboxes of R and MATLAB.
    ActionLast,
}

impl Axes {
    /// Each order, by its name in an experiment file.
    pub const NAMED: [(&'static str, Self); 3] = [
        ("state-first", Self::StateFirst),
        ("action-first", Self::ActionFirst),
        ("action-last", Self::ActionLast),
    ];
}

/// Where each outcome lies in the array of probabilities.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimensions {
    axes: Axes,
    /// The number of states.
    pub states: usize,
    /// The number of actions.
    pub actions: usize,
}

impl Dimensions {
    /// Those of probabilities with three axes, with a row for each pair, or of a chain.
    pub fn of(shape: &[usize], asked: Option<Axes>) -> Result<Self, Fault> {
        let reading = |axes, states, actions| Self { axes, states, actions };
        let mut readings = match *shape {
            _ if shape.contains(&0) => Vec::new(),
            [a, b, c] => [
                (a == c).then_some(reading(Axes::StateFirst, a, b)),
                (b == c).then_some(reading(Axes::ActionFirst, b, a)),
                (a == b).then_some(reading(Axes::ActionLast, a, c)),
            ]
            .into_iter()
            .flatten()
            .collect(),
            [rows, states] if rows == states => return Ok(reading(Axes::StateFirst, states, 1)),
            [pairs, states] if pairs % states == 0 => [Axes::StateFirst, Axes::ActionFirst]
                .map(|axes| reading(axes, states, pairs / states))
                .to_vec(),
            _ => Vec::new(),
        };
        if readings.is_empty() {
            return Err(Fault::Invalid(format!(
                "the probabilities have the shape {shape:?}, which is none of (S, A, S), (A, S, S), (S, S, A) \
                 and (S, S). With a row for only some pairs, give `s_indices` and `a_indices`"
            )));
        }
        readings.retain(|reading| asked.is_none_or(|axes| axes == reading.axes));
        match readings[..] {
            [] => Err(Fault::Invalid(format!("the shape {shape:?} contradicts `axes`"))),
            [first, _, ..] if first.actions > 1 => Err(Fault::Ambiguous(format!(
                "the shape {shape:?} can be read in several ways; set axes = \"action-first\" (pymdptoolbox), \
                 \"state-first\" (QuantEcon, emdp) or \"action-last\" (R, MATLAB)"
            ))),
            [first, ..] => Ok(first),
        }
    }

    /// The state, the action and the next state at a position.
    fn outcome(self, position: u64) -> [usize; 3] {
        let (states, actions) = (self.states as u64, self.actions as u64);
        let digits = |middle: u64, last: u64| {
            [position / last / middle, position / last % middle, position % last]
                .map(|d| d as usize)
        };
        match self.axes {
            Axes::StateFirst => digits(actions, states),
            Axes::ActionFirst => {
                let [action, state, next] = digits(states, states);
                [state, action, next]
            }
            Axes::ActionLast => {
                let [state, next, action] = digits(states, actions);
                [state, action, next]
            }
        }
    }
}

/// The model with these arrays. Rewards have the shape (S,), (S, A) or that of the probabilities.
///
/// A row of zeros or a reward of −∞ marks an action that the state lacks. Where rewards belong to
/// states, that of a terminal state is its value.
pub fn model_from_arrays(
    probabilities: &Array,
    rewards: &Array,
    axes: Option<Axes>,
) -> Result<Draft, Fault> {
    let dimensions = Dimensions::of(probabilities.shape(), axes)?;
    let Dimensions { states, actions, .. } = dimensions;
    check_size(probabilities, states.max(actions))?;
    let belong_to_states = rewards.shape() == [states] || rewards.shape() == [states, 1];
    let belong_to_pairs = rewards.shape() == [states, actions];
    if !belong_to_states && !belong_to_pairs && rewards.shape() != probabilities.shape() {
        return Err(Fault::Invalid(format!(
            "the rewards have the shape {:?}, not [{states}], [{states}, {actions}] or {:?}",
            rewards.shape(),
            probabilities.shape()
        )));
    }
    let row = |&(position, probability): &(u64, f64)| {
        let [state, action, next] = dimensions.outcome(position);
        let of_reward = match (belong_to_states, belong_to_pairs) {
            (true, _) => state as u64,
            (_, true) => (state * actions + action) as u64,
            _ => position,
        };
        Row::new(state, action, next, probability, rewards.get(of_reward))
    };
    let mut draft = draft(probabilities.entries().iter().map(row).collect(), states, actions);
    if belong_to_states {
        draft.terminal_values = rewards.to_vector()?;
    }
    Ok(draft)
}

/// The model in QuantEcon's pair form: row k of the probabilities, and reward k, belong to the state
/// `s_indices[k]` and the action `a_indices[k]`.
pub fn model_from_pairs(
    probabilities: &Array,
    rewards: &Array,
    [s_indices, a_indices]: [&Array; 2],
) -> Result<Draft, Fault> {
    let &[pairs, states] = probabilities.shape() else {
        return Err(Fault::Invalid(format!(
            "with `s_indices`, the probabilities have a row for each pair, not the shape {:?}",
            probabilities.shape()
        )));
    };
    check_size(probabilities, states)?;
    let for_each_pair = |name: &str, array: &Array| match array.to_vector() {
        Ok(numbers) if numbers.len() == pairs => Ok(numbers),
        _ => Err(Fault::Invalid(format!(
            "`{name}` must have a number for each of the {pairs} rows, not the shape {:?}",
            array.shape()
        ))),
    };
    let indices = |name: &str, array: &Array| -> Result<Vec<usize>, Fault> {
        let whole = |number: f64| index(number, number).map_err(|f| f.within(&format!("`{name}`")));
        for_each_pair(name, array)?.into_iter().map(whole).collect()
    };
    let (of_states, of_actions) =
        (indices("s_indices", s_indices)?, indices("a_indices", a_indices)?);
    let rewards = for_each_pair("rewards", rewards)?;
    if let Some(state) = of_states.iter().find(|&&state| state >= states) {
        return Err(Fault::Invalid(format!(
            "`s_indices` holds {state}, but the {states} columns of the probabilities are the states from 0"
        )));
    }
    let row = |&(position, probability): &(u64, f64)| {
        let (pair, next) =
            ((position / states as u64) as usize, (position % states as u64) as usize);
        Row::new(of_states[pair], of_actions[pair], next, probability, rewards[pair])
    };
    let actions = of_actions.iter().max().map_or(0, |last| last + 1);
    Ok(draft(probabilities.entries().iter().map(row).collect(), states, actions))
}

fn check_size(probabilities: &Array, longest_axis: usize) -> Result<(), Fault> {
    if longest_axis > MAX_STATES || probabilities.entries().len() > MAX_OUTCOMES {
        return Err(Fault::TooLarge(format!(
            "the shape {:?} is past the limit of {MAX_STATES} states or {MAX_OUTCOMES} outcomes",
            probabilities.shape()
        )));
    }
    let outcomes = probabilities.entries().len();
    crate::check_memory(outcomes * size_of::<Row>(), || format!("a model of {outcomes} outcomes"))
}

/// The model with these rows, less the pairs that a reward of −∞ rules out.
fn draft(mut rows: Vec<Row>, states: usize, actions: usize) -> Draft {
    let ruled_out = rows.iter().filter(|row| row.reward == f64::NEG_INFINITY);
    let ruled_out: HashSet<_> = ruled_out.map(|row| (row.state, row.action)).collect();
    rows.retain(|row| !ruled_out.contains(&(row.state, row.action)));
    Draft { shape: (states, actions), terminal: Terminal::Absorbing, ..Draft::new(rows, 1.0) }
}

/// A matrix by itself: a chain that pays nothing.
pub(crate) fn chain(matrix: &Array) -> Result<Model, Fault> {
    let states = match *matrix.shape() {
        [rows, columns] if rows == columns => rows,
        ref shape => {
            return Err(Fault::Invalid(format!(
                "it holds one array of the shape {shape:?}; give `probabilities` and `rewards` in its place"
            )));
        }
    };
    let draft = model_from_arrays(matrix, &Array::new(vec![states], Vec::new())?, None)?;
    let note = "The square matrix is taken as a chain that pays nothing. To add `rewards`, give it as `probabilities`.";
    Ok(Model { notes: vec![note.into()], ..draft.into() })
}

/// A whole model from an archive whose arrays have customary names.
pub(crate) fn read_archive(mut archive: Archive<'_>, axes: Option<Axes>) -> Result<Model, Fault> {
    let keys = archive.keys.clone();
    let only = |names: &[&str]| {
        let mut found = keys.iter().filter(|key| names.contains(&key.to_lowercase().as_str()));
        found.next().filter(|_| found.next().is_none())
    };
    let (Some(p), Some(r)) = (
        only(&["p", "t", "q", "probabilities", "transitions", "tx_mat"]),
        only(&["r", "reward", "rewards", "r_mat"]),
    ) else {
        let remedy = "name them, as in probabilities = \"m.npz:P\" and rewards = \"m.npz:R\"";
        return Err(Fault::Ambiguous(format!(
            "which of {} are the probabilities and the rewards? {remedy}",
            listed(&keys)
        )));
    };
    let (probabilities, rewards) = (archive.array(p)?, archive.array(r)?);
    let indices = only(&["s_indices"]).zip(only(&["a_indices"]));
    let mut model = Model::from(match indices {
        Some((s, a)) => {
            model_from_pairs(&probabilities, &rewards, [&archive.array(s)?, &archive.array(a)?])?
        }
        None => model_from_arrays(&probabilities, &rewards, axes)?,
    });
    model
        .notes
        .push(format!("The array `{p}` is taken as the probabilities, and `{r}` as the rewards."));
    let start = only(&["start", "p0", "d_0", "initial_state_distrib", "isd"]);
    let used = [Some(p), Some(r), start, indices.map(|(s, _)| s), indices.map(|(_, a)| a)];
    let unused: Vec<&String> = keys.iter().filter(|key| !used.contains(&Some(key))).collect();
    if !unused.is_empty() {
        model.notes.push(format!("Arrays that are not part of the model: {}.", listed(unused)));
    }
    if let Some(start) = start {
        let law = archive.array(start)?;
        model.draft.start = match law.shape() {
            [] => Start::State(index(law.get(0), format_args!("the start {}", law.get(0)))?),
            _ => Start::Law(law.to_vector()?),
        };
        model.notes.push(format!("The array `{start}` is the file's start."));
    }
    Ok(model)
}

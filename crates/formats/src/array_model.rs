//! A model as an array of probabilities and an array of rewards.

use std::path::Path;

use meanpath_markov::{Draft, MAX_OUTCOMES, MAX_STATES, Row, Start, Terminal};

use crate::npy::Archive;
use crate::{Array, Error, Fault, Model};

/// The order of the axes of the probabilities. The next state is always last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axes {
    /// (S, A, S), as in QuantEcon and emdp.
    StateFirst,
    /// (A, S, S), as in pymdptoolbox.
    ActionFirst,
}

/// The model with these arrays. Probabilities have three axes, or two with a row for each pair.
/// Rewards have the shape (S,), (S, A) or that of the probabilities.
///
/// A row of zeros or a reward of −∞ marks an action that the state lacks.
pub fn model_from_arrays(
    probabilities: &Array,
    rewards: &Array,
    axes: Option<Axes>,
) -> Result<Draft, Fault> {
    let (axes, states, actions) = layout(probabilities.shape(), axes)?;
    if states.max(actions) > MAX_STATES || probabilities.entries().len() > MAX_OUTCOMES {
        let shape = probabilities.shape();
        return Err(Fault::TooLarge(format!(
            "the shape {shape:?} is past the limit of {MAX_STATES} states or {MAX_OUTCOMES} outcomes"
        )));
    }
    let reward_position: fn([u64; 3]) -> u64 = match rewards.shape() {
        shape if shape == [states] => |[state, _, _]| state,
        shape if shape == [states, actions] => |[_, pair, _]| pair,
        shape if shape == probabilities.shape() => |[_, _, outcome]| outcome,
        shape => {
            let allowed =
                format!("[{states}], [{states}, {actions}] or {:?}", probabilities.shape());
            return Err(Fault::Invalid(format!(
                "the rewards have the shape {shape:?}, not {allowed}"
            )));
        }
    };
    let mut rows = Vec::with_capacity(probabilities.entries().len());
    for entries in
        probabilities.entries().chunk_by(|a, b| a.0 / states as u64 == b.0 / states as u64)
    {
        let first = (entries[0].0 / states as u64) as usize;
        let (state, action) = if axes == Axes::StateFirst {
            (first / actions, first % actions)
        } else {
            (first % states, first / states)
        };
        let outcome = |&(position, probability): &(u64, f64)| {
            let reward = rewards.get(reward_position([
                state as u64,
                (state * actions + action) as u64,
                position,
            ]));
            Row::new(state, action, (position % states as u64) as usize, probability, reward)
        };
        if entries.iter().map(outcome).all(|row| row.reward != f64::NEG_INFINITY) {
            rows.extend(entries.iter().map(outcome));
        }
    }
    Ok(Draft { shape: (states, actions), terminal: Terminal::Absorbing, ..Draft::new(rows, 1.0) })
}

/// The axes, and the numbers of states and actions.
fn layout(shape: &[usize], asked: Option<Axes>) -> Result<(Axes, usize, usize), Fault> {
    let (fits_state_first, fits_action_first, states, actions) = match *shape {
        [a, b, states] if states > 0 && a * b > 0 => {
            (a == states, b == states, states, a * b / states)
        }
        [pairs, states] if states > 0 && pairs > 0 && pairs % states == 0 => {
            (true, true, states, pairs / states)
        }
        _ => (false, false, 0, 0),
    };
    match (asked, fits_state_first, fits_action_first) {
        (_, false, false) => Err(Fault::Invalid(format!(
            "the probabilities have the shape {shape:?}, which is neither (S, A, S) nor (A, S, S)"
        ))),
        (None, true, true) if actions > 1 => Err(Fault::Ambiguous(format!(
            "the shape {shape:?} can be read in two ways; set axes = \"action-first\" (pymdptoolbox) or \"state-first\" (QuantEcon, emdp)"
        ))),
        (None | Some(Axes::StateFirst), true, _) => Ok((Axes::StateFirst, states, actions)),
        (None | Some(Axes::ActionFirst), _, true) => Ok((Axes::ActionFirst, states, actions)),
        (Some(_), ..) => Err(Fault::Invalid(format!("the shape {shape:?} contradicts `axes`"))),
    }
}

/// A whole model from an archive whose arrays have customary names.
pub(crate) fn read_archive(path: &Path, axes: Option<Axes>) -> Result<Model, Error> {
    let read = || {
        let mut archive = Archive::open(path)?;
        let keys = archive.keys();
        let only = |names: &[&str]| match keys
            .iter()
            .filter(|key| names.contains(&key.to_lowercase().as_str()))
            .collect::<Vec<_>>()[..]
        {
            [key] => Some(key.as_str()),
            _ => None,
        };
        let (Some(p), Some(r)) = (
            only(&["p", "t", "q", "probabilities", "transitions", "tx_mat"]),
            only(&["r", "reward", "rewards", "r_mat"]),
        ) else {
            let remedy = "name them, as in probabilities = \"m.npz:P\" and rewards = \"m.npz:R\"";
            return Err(Fault::Ambiguous(format!(
                "which of {} are the probabilities and the rewards? {remedy}",
                keys.join(", ")
            )));
        };
        let mut model = Model::from(model_from_arrays(
            &archive.array(Some(p))?,
            &archive.array(Some(r))?,
            axes,
        )?);
        model.notes.push(format!(
            "The array `{p}` is taken as the probabilities, and `{r}` as the rewards."
        ));
        if let Some(start) = only(&["start", "p0", "d_0"]) {
            model.draft.start = Start::Law(archive.array(Some(start))?.to_vector()?);
            model.notes.push(format!("The array `{start}` is the file's start distribution."));
        }
        Ok(model)
    };
    read().map_err(|fault| fault.in_file(path))
}

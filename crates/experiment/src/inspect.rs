use meanpath_markov::{Classes, ClosedClass, Optimum, Policy};
use meanpath_sa::{Replay, Task};
use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::{Control, Error, Experiment, FORMAT};

/// What `inspect` finds about a model. An undefined value is NaN, which is `null` in JSON.
/// All that depends on the start is left out if the model has none.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// [`FORMAT`].
    pub format: u32,
    /// The number of states.
    pub states: usize,
    /// The number of actions.
    pub actions: usize,
    /// The number of outcomes.
    pub outcomes: usize,
    /// The names of the states, if they have any.
    pub state_names: Option<Vec<String>>,
    /// The names of the actions, if they have any.
    pub action_names: Option<Vec<String>>,
    /// The states that end an episode.
    pub terminal: Vec<usize>,
    /// The closed classes of the behavior chain.
    pub closed_classes: Option<Vec<Vec<usize>>>,
    /// The states that it visits only finitely often.
    pub transient: Option<Vec<usize>>,
    /// Its stationary law; with several classes, their laws weighted by their chances.
    pub stationary: Option<Vec<f64>>,
    /// Its period; with several classes, the least common multiple.
    pub period: Option<usize>,
    /// The first step at which its law is within 1/4 of the stationary one in total variation.
    pub mixing_time: Option<usize>,
    /// Under the average criterion, the target policy's reward for each step in the long run, from the start.
    pub average_reward: Option<f64>,
    /// The same from each state.
    pub gains: Option<Vec<f64>>,
    /// The best average reward from the start.
    pub optimal_average_reward: Option<f64>,
    /// The same from each state.
    pub optimal_gains: Option<Vec<f64>>,
    /// The values of the target policy, which under the average criterion are its bias.
    pub values: Vec<f64>,
    /// Their mean at the start.
    pub start_value: Option<f64>,
    /// The optimal values.
    pub optimal_values: Option<Vec<f64>>,
    /// Their mean at the start.
    pub optimal_start_value: Option<f64>,
    /// The best actions of each state. Without a discount, it leaves out those that would let a choice
    /// among them go on for ever.
    pub optimal_actions: Option<Vec<Vec<usize>>>,
    /// What the readers decided, and what is left out.
    pub notes: Vec<String>,
}

impl Experiment {
    /// The first model with its policies, and the notes on it. That of a log is counted.
    pub(crate) fn first_task(&self) -> Result<(Task, Vec<String>), Error> {
        let task = self.task.as_ref().ok_or_else(|| {
            Error::input("this command needs a [model], and the experiment has a [recursion]")
        })?;
        let mut notes = self.notes.clone();
        if let Some(replay) = task.replay() {
            if !replay.log().is_discrete() {
                return Err(Error::input(
                    "this command needs states, and the log has only features",
                ));
            }
            notes.extend(notes_on_counting(task, replay));
        }
        Ok((task.counted().map_err(Error::input)?, notes))
    }

    /// Describes the model and its policies; in a sweep, the first of each.
    pub fn inspect(&self) -> Result<Inspection, Error> {
        self.inspect_under(&Control::new(&())?)
    }

    /// The same, under the caller's control.
    pub fn inspect_under(&self, control: &Control<'_>) -> Result<Inspection, Error> {
        let (task, mut notes) = self.first_task()?;
        let mdp = task.mdp();
        let values = task.values().map_err(|cause| {
            Error::input(format!(
                "the rewards are too large or the episodes too long to compute the values: {cause}"
            ))
        })?;
        control.go_on()?;
        let optimum = task
            .optimum()
            .inspect_err(|reason| notes.push(format!("There is no optimum: {reason}.")))
            .ok();
        control.go_on()?;
        let has_start = self.no_start.is_none();
        let classes = has_start.then(|| task.classes()).transpose().map_err(Error::failed)?;
        if !has_start {
            notes.push("The model has no `start`, so all that depends on one is left out.".into());
        }
        control.go_on()?;

        let gains_of = |policy: &Policy| mdp.average_values(policy).map(|values| values.gains);
        let gains =
            mdp.is_average().then(|| gains_of(task.target())).transpose().map_err(Error::failed)?;
        let best_gains = |best: &Optimum| {
            let actions: Vec<usize> =
                best.actions.iter().map(|tied| tied.first().copied().unwrap_or(0)).collect();
            gains_of(&Policy::deterministic(mdp, &actions)?)
        };
        let optimal_gains = optimum
            .filter(|_| mdp.is_average())
            .map(best_gains)
            .transpose()
            .map_err(Error::failed)?;
        let at_start = |values: &Vec<f64>| has_start.then(|| mdp.start_value(values));

        let stationary = classes.map(Classes::time_shares);
        let closed = classes.map(|classes| &classes.closed[..]);
        let period =
            closed.map(|all| all.iter().map(ClosedClass::period).fold(1, least_common_multiple));
        let patience = (200_000_000 / mdp.all_outcomes().len().max(1)).min(100_000);
        let mixing_time = stationary
            .as_ref()
            .filter(|_| period == Some(1))
            .and_then(|law| task.chain().chain.mixing_time(law, 0.25, patience));
        let names = |names: &Vec<String>| (!names.is_empty()).then(|| names.clone());
        let with_terminal_values = |values: &[f64]| -> Vec<f64> {
            values
                .iter()
                .enumerate()
                .map(|(state, value)| value + mdp.terminal_value(state))
                .collect()
        };
        Ok(Inspection {
            format: FORMAT,
            states: mdp.states(),
            actions: mdp.actions(),
            outcomes: mdp.all_outcomes().len(),
            state_names: names(&mdp.names().states),
            action_names: names(&mdp.names().actions),
            terminal: (0..mdp.states()).filter(|&state| mdp.is_terminal(state)).collect(),
            closed_classes: closed
                .map(|all| all.iter().map(|class| class.states().to_vec()).collect()),
            transient: classes.map(|classes| classes.transient.clone()),
            stationary,
            period,
            mixing_time,
            average_reward: gains.as_ref().and_then(at_start),
            gains,
            optimal_average_reward: optimal_gains.as_ref().and_then(at_start),
            optimal_gains,
            values: with_terminal_values(values),
            start_value: at_start(values).filter(|_| !mdp.is_average()),
            optimal_values: optimum.map(|optimum| with_terminal_values(&optimum.values)),
            optimal_start_value: optimum
                .and_then(|best| at_start(&best.values))
                .filter(|_| !mdp.is_average()),
            optimal_actions: optimum.map(|best| {
                if mdp.is_average() {
                    best.actions.clone()
                } else {
                    mdp.always_ending(&best.actions)
                }
            }),
            notes,
        })
    }
}

fn notes_on_counting(task: &Task, replay: &Replay) -> Vec<String> {
    let (mdp, unseen) = (task.mdp(), task.unseen_pairs());
    let mut notes = vec![format!(
        "The model and the behavior are counted from the {} rows of the log.",
        replay.transitions().len()
    )];
    let is_dead_end = |pair: &&usize| replay.law()[**pair / mdp.actions()] == 0.0;
    if let Some(pair) = unseen.iter().find(|pair| !is_dead_end(pair)) {
        let first = mdp.names().pair(pair / mdp.actions(), pair % mdp.actions());
        notes.push(format!(
            "Pairs that it never shows, such as {first}, are left out, also from the target."
        ));
    }
    if let Some(pair) = unseen.iter().find(is_dead_end) {
        notes.push(format!(
            "Where it goes on to a state that it never leaves, such as {}, the value is unknown. It counts as 0 here.",
            mdp.names().state(pair / mdp.actions())
        ));
    }
    notes
}

fn least_common_multiple(a: usize, b: usize) -> usize {
    (1..=b)
        .map(|factor| a.saturating_mul(factor))
        .find(|multiple| multiple % b == 0)
        .unwrap_or(usize::MAX)
}

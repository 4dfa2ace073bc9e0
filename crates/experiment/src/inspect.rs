use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::{Error, Experiment, FORMAT};

/// What `inspect` finds about a model. An undefined value is NaN, which is `null` in JSON.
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
    pub closed_classes: Vec<Vec<usize>>,
    /// The states that it visits only finitely often.
    pub transient: Vec<usize>,
    /// Its stationary law; with several classes, their laws weighted by their chances.
    pub stationary: Vec<f64>,
    /// Its period; with several classes, the least common multiple.
    pub period: usize,
    /// The first step at which its law is within 1/4 of the stationary one in total variation.
    pub mixing_time: Option<usize>,
    /// The values of the target policy.
    pub values: Vec<f64>,
    /// Their mean at the start.
    pub start_value: f64,
    /// The optimal values.
    pub optimal_values: Option<Vec<f64>>,
    /// Their mean at the start.
    pub optimal_start_value: Option<f64>,
    /// All the best actions of each state.
    pub optimal_actions: Option<Vec<Vec<usize>>>,
    /// What the readers decided, and what is left out.
    pub notes: Vec<String>,
}

impl Experiment {
    pub(crate) fn first_task(&self) -> Result<&meanpath_sa::Task, Error> {
        self.task.as_ref().ok_or_else(|| {
            Error::input("this command needs a [model], and the experiment has a [recursion]")
        })
    }

    /// Describes the model and its policies; in a sweep, the first of each.
    pub fn inspect(&self) -> Result<Inspection, Error> {
        let task = self.first_task()?;
        let (mdp, classes, values) = (
            task.mdp(),
            task.classes().map_err(Error::failed)?,
            task.values().map_err(Error::failed)?,
        );
        let mut notes = self.notes.clone();
        let optimum = task
            .optimum()
            .inspect_err(|reason| notes.push(format!("There is no optimum: {reason}.")))
            .ok();
        let (stationary, names) = (classes.time_shares(), |names: &Vec<String>| {
            (!names.is_empty()).then(|| names.clone())
        });
        let period =
            classes.closed.iter().map(|class| class.period()).fold(1, least_common_multiple);
        let patience = (200_000_000 / mdp.all_outcomes().len().max(1)).min(100_000);
        Ok(Inspection {
            format: FORMAT,
            states: mdp.states(),
            actions: mdp.actions(),
            outcomes: mdp.all_outcomes().len(),
            state_names: names(&mdp.names().states),
            action_names: names(&mdp.names().actions),
            terminal: (0..mdp.states()).filter(|&state| mdp.is_terminal(state)).collect(),
            closed_classes: classes.closed.iter().map(|class| class.states().to_vec()).collect(),
            transient: classes.transient.clone(),
            mixing_time: (period == 1)
                .then(|| task.chain().chain.mixing_time(&stationary, 0.25, patience))
                .flatten(),
            stationary,
            period,
            start_value: mdp.start_value(values),
            values: values.clone(),
            optimal_values: optimum.map(|optimum| optimum.values.clone()),
            optimal_start_value: optimum.map(|optimum| mdp.start_value(&optimum.values)),
            optimal_actions: optimum.map(|optimum| optimum.actions.clone()),
            notes,
        })
    }
}

fn least_common_multiple(a: usize, b: usize) -> usize {
    (1..=b)
        .map(|factor| a.saturating_mul(factor))
        .find(|multiple| multiple % b == 0)
        .unwrap_or(usize::MAX)
}

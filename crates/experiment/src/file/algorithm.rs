use std::sync::Arc;

use meanpath_sa::rule::{Rule, World};
use meanpath_sa::{Acting, Sampling, Schedule, Settings, Task};

use super::exploration::read_exploration;
use super::remedies::with_remedies;
use super::settings::read_settings;
use super::{Entry, FeatureSet, Model, Table};
use crate::algorithms::Known;
use crate::statement::Written;
use crate::subject::{RuleSubject, Subject};
use crate::{Algorithms, Error, Options};

const SAMPLINGS: [(&str, Sampling); 3] = [
    ("trajectory", Sampling::Trajectory),
    ("stationary", Sampling::Stationary),
    ("synchronous", Sampling::Synchronous),
];

/// One combination of an `[[algorithm]]` table.
pub(crate) struct Algorithm {
    pub(crate) name: String,
    pub(crate) subject: Subject,
    pub(crate) settings: Settings,
    pub(crate) coupled_with: Option<Vec<f64>>,
}

/// What an algorithm is set to work on.
#[derive(Clone, Copy)]
pub(crate) struct Problem<'a> {
    pub(crate) model: &'a Model,
    pub(crate) task: &'a Task,
    pub(crate) written: Option<&'a Arc<Written>>,
    pub(crate) features: &'a FeatureSet,
    /// Whether the task's behavior was given, and is not just the default.
    pub(crate) has_behavior: bool,
    pub(crate) counts_episodes: bool,
    /// The steps, if the table need not give them.
    pub(crate) default_step: Option<Schedule>,
}

pub(crate) fn read_algorithm(
    table: &Table<'_>,
    algorithms: &Algorithms,
    problem: Problem<'_>,
) -> Result<Algorithm, Error> {
    let Problem { model, task, features, .. } = problem;
    let name = table.required("name")?;
    let known = algorithms.find(&name)?;
    check_criterion(known, model).map_err(|message| name.error(message))?;
    let rule = (known.rule)(&Options { table, model, task })?;
    if rule.is_control() && model.log().is_some_and(|log| !log.is_discrete()) {
        return Err(name.error("a log of features has no actions to choose among; for action values, give the features of the pairs to `td`"));
    }
    let mut subject = RuleSubject {
        task: task.clone(),
        written: problem.written.cloned(),
        draws: features
            .draws(task.mdp(), rule.is_control())
            .map_err(|message| name.error(message))?,
        acting: read_acting(table, known, &rule, problem)?,
        rule,
        is_least_squares: known.is_least_squares,
    };

    let (settings, coupled_with) = if known.is_least_squares {
        // Each sample has the weight 1/n among n.
        (Settings::new(Schedule::new(1.0, 1.0, 1.0).map_err(Error::failed)?), None)
    } else {
        subject.rule = with_remedies(subject.rule, table, World::Learner)?;
        let layout = subject.layout().map_err(|error| name.error(error))?;
        read_settings(table, &layout, Some(&subject.rule), problem.default_step)?
    };
    let others = settings.other_initial.values().map(|start| ("initial", Some(start)));
    for (key, start) in others
        .chain([("initial", settings.initial.as_ref()), ("coupled_with", coupled_with.as_ref())])
    {
        if start.is_some_and(|start| start.iter().any(|&weight| weight != start[0])) {
            let order = features.check_order_of_weights(model, &subject.rule);
            order.map_err(|fault| table.error_at(key, fault))?;
        }
    }
    Ok(Algorithm {
        name: known.name.clone(),
        subject: Subject::Rule(subject),
        settings,
        coupled_with,
    })
}

fn read_acting(
    table: &Table<'_>,
    known: &Known,
    rule: &Rule,
    problem: Problem<'_>,
) -> Result<Acting, Error> {
    let sampling = match (
        table.optional("sampling", |entry| sampling(entry, problem.model))?,
        &known.sampling,
    ) {
        (Some(given), Some(only)) if given != *only => {
            let message = format!("`{}` has synchronous sampling only", known.name);
            return Err(table.error_at("sampling", message));
        }
        (None, None) if problem.model.log().is_some_and(|log| !log.is_ordered()) => {
            Sampling::Stationary
        }
        (given, only) => given.or(only.clone()).unwrap_or_default(),
    };
    let exploration = match rule.is_control() {
        true => table.optional("exploration", |entry| entry.within(read_exploration))?,
        false => None,
    };
    Ok(Acting {
        sampling,
        exploration: exploration.or(known.exploration.map(Into::into)),
        actor_features: problem.features.actor.clone(),
        is_off_policy: rule.has_actor() && known.is_off_policy.unwrap_or(problem.has_behavior),
        counts_episodes: problem.counts_episodes,
    })
}

fn check_criterion(known: &Known, model: &Model) -> Result<(), String> {
    let name = &known.name;
    match (known.is_average, model.mdp.is_average()) {
        (Some(true), false) => Err(format!(
            "`{name}` learns the average reward; give the model criterion = \"average\""
        )),
        (Some(false), true) => Err(format!(
            "`{name}` needs a `discount`; for the average reward there are average-td, differential-td, differential-q and rvi-q"
        )),
        _ => Ok(()),
    }
}

fn sampling(entry: &Entry<'_>, model: &Model) -> Result<Sampling, Error> {
    if !entry.is_table() {
        return entry.word(&SAMPLINGS);
    }
    entry.within(|table| {
        let law = table
            .get("states")
            .ok_or_else(|| table.missing("states", "; it is a probability for each state"))?;
        Ok(Sampling::States(law.vector(model.states())?.into()))
    })
}

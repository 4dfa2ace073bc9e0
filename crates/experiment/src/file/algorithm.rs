use meanpath_sa::rule::World;
use meanpath_sa::{Exploration, Sampling, Schedule, Settings, Task};

use super::remedies::with_remedies;
use super::settings::read_settings;
use super::{Entry, FeatureSet, Model, Table};
use crate::algorithms::Known;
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

pub(crate) fn read_algorithm(
    table: &Table<'_>,
    algorithms: &Algorithms,
    model: &Model,
    task: &Task,
    features: &FeatureSet,
) -> Result<Algorithm, Error> {
    let name = table.required("name")?;
    let known = algorithms.find(&name)?;
    check_criterion(known, model).map_err(|message| name.error(message))?;
    let mut rule = (known.rule)(&Options { table, model, task })?;
    let draws =
        features.draws(task.mdp(), rule.is_control()).map_err(|message| name.error(message))?;

    let sampling =
        match (table.optional("sampling", |entry| sampling(entry, model))?, &known.sampling) {
            (Some(given), Some(only)) if given != *only => {
                return Err(table.error_at(
                    "sampling",
                    format!("`{}` has synchronous sampling only", known.name),
                ));
            }
            (given, only) => given.or(only.clone()).unwrap_or_default(),
        };
    let exploration = match rule.is_control() {
        true => table.optional("exploration", |entry| entry.within(exploration))?,
        false => None,
    };
    let (settings, coupled_with) = if known.is_least_squares {
        // Each sample has the weight 1/n among n.
        (Settings::new(Schedule::new(1.0, 1.0, 1.0).map_err(Error::failed)?), None)
    } else {
        rule = with_remedies(rule, table, World::Learner)?;
        let layout =
            rule.layout(World::Learner, draws[0].count()).map_err(|error| name.error(error))?;
        read_settings(table, &layout, Some(&rule))?
    };
    let others = settings.other_initial.values().map(|start| ("initial", Some(start)));
    for (key, start) in others
        .chain([("initial", settings.initial.as_ref()), ("coupled_with", coupled_with.as_ref())])
    {
        if start.is_some_and(|start| start.iter().any(|&weight| weight != start[0])) {
            let order = features.check_order_of_weights(model, rule.is_control());
            order.map_err(|fault| table.error_at(key, fault))?;
        }
    }
    let subject = RuleSubject {
        task: task.clone(),
        draws,
        rule,
        sampling,
        exploration: exploration.or(known.exploration),
        is_least_squares: known.is_least_squares,
    };
    Ok(Algorithm {
        name: known.name.clone(),
        subject: Subject::Rule(subject),
        settings,
        coupled_with,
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

fn exploration(table: &Table<'_>) -> Result<Exploration, Error> {
    match (
        table.optional("epsilon", Entry::share)?,
        table.optional("temperature", Entry::positive)?,
    ) {
        (Some(epsilon), None) => Ok(Exploration::EpsilonGreedy(epsilon)),
        (None, Some(temperature)) => Ok(Exploration::Softmax(temperature)),
        _ => table
            .finish()
            .and(Err(table.error("`exploration` takes either `epsilon` or `temperature`"))),
    }
}

use std::sync::Arc;

use meanpath_formats::{Array, Columns, Rows};
use meanpath_markov::{Padding, Policy};
use meanpath_sa::{Logged, Task};

use super::{Entry, Model, Table};
use crate::Error;
use crate::statement::{Written, WrittenPolicy};

/// The model with its policies, and their chances as they were given if it is small. A fault that no policy key causes
/// is laid at `model_table`.
pub(crate) fn read_task(
    table: Option<&Table<'_>>,
    model: &Model,
    model_table: &Table<'_>,
) -> Result<(Task, Option<Arc<Written>>), Error> {
    let given = |key| table.map_or(Ok(None), |table| table.array_setting(key));
    let (behavior, target) = (given("behavior")?, given("target")?);
    table.map_or(Ok(()), Table::finish)?;
    if let (Some(entry), Some(_)) = (behavior.as_ref().or(target.as_ref()), &model.logged_features)
    {
        return Err(entry.error(
            "a log of features has no states; give it `probabilities` and `target_probabilities`",
        ));
    }
    let builtin = |rows: &Option<Vec<Vec<f64>>>| {
        rows.as_ref().map(|rows| {
            Given::of_rows(rows.clone(), model).map_err(|error| model_table.error(error))
        })
    };
    let target_policy = target
        .as_ref()
        .map(|entry| policy(entry, model))
        .or_else(|| builtin(&model.published.target))
        .transpose()?;
    let behavior_policy = match &behavior {
        Some(entry) if entry.is_table() && !entry.has("table") => {
            let epsilon = entry.within(|table| table.required("epsilon")?.share())?;
            let target = target_policy.as_ref().ok_or_else(|| {
                entry.error(
                    "`epsilon` mixes the target policy with the uniform one, so give a `target`",
                )
            })?;
            let policy = target
                .policy
                .with_exploration(&model.mdp, epsilon)
                .map_err(|error| entry.error(error))?;
            Given {
                policy,
                written: WrittenPolicy::Mixed(Box::new(target.written.clone()), epsilon),
            }
        }
        Some(entry) => policy(entry, model)?,
        None => builtin(&model.published.behavior)
            .unwrap_or_else(|| Ok(Given::even(Policy::uniform(&model.mdp))))?,
    };
    if let Some(logged) = &model.logged {
        let given = behavior.map(|entry| (entry, behavior_policy.policy));
        return Ok((replay(logged, given, target_policy, model_table)?, None));
    }
    let target_policy = target_policy.unwrap_or_else(|| behavior_policy.clone());
    let task = Task::new(model.mdp.clone(), behavior_policy.policy, target_policy.policy).map_err(
        |error| match (&error, behavior.or(target)) {
            (meanpath_sa::Error::Model(meanpath_markov::Error::Uncovered(_)), Some(entry)) => {
                entry.error(error)
            }
            _ => model_table.error_at("discount", error),
        },
    )?;
    let written = model.written.clone().map(|model| Written {
        model,
        behavior: behavior_policy.written,
        target: target_policy.written,
    });
    Ok((task, written.map(Arc::new)))
}

/// The task of a log, whose behavior need not be given.
fn replay(
    logged: &Logged,
    behavior: Option<(Entry<'_>, Policy)>,
    target: Option<Given>,
    model_table: &Table<'_>,
) -> Result<Task, Error> {
    let logged = Logged { target: target.map(|given| given.policy), ..logged.clone() };
    match behavior {
        None => logged.task().map_err(|error| model_table.error_at("log", error)),
        Some((entry, _)) if logged.log.rows()[0].behavior.is_some() => {
            Err(entry
                .error("the log has the `probability` of each action, so it takes no `behavior`"))
        }
        Some((entry, policy)) => {
            Logged { behavior: Some(policy), ..logged }.task().map_err(|error| entry.error(error))
        }
    }
}

/// The best policy. That of a log keeps to the actions that the log shows.
fn optimal(model: &Model) -> Result<Policy, meanpath_markov::Error> {
    let Some(Logged { log, discount, .. }) = &model.logged else {
        return Policy::optimal(&model.mdp);
    };
    Policy::optimal(&log.counted(discount, Padding::DeadEnds, &vec![1.0; log.rows().len()])?.mdp)
}

#[derive(Clone)]
struct Given {
    policy: Policy,
    written: WrittenPolicy,
}

impl Given {
    fn of_rows(rows: Vec<Vec<f64>>, model: &Model) -> Result<Self, meanpath_markov::Error> {
        Ok(Self { policy: Policy::new(&model.mdp, &rows)?, written: WrittenPolicy::Rows(rows) })
    }

    fn even(policy: Policy) -> Self {
        Self { written: WrittenPolicy::Even(policy.clone()), policy }
    }
}

fn policy(entry: &Entry<'_>, model: &Model) -> Result<Given, Error> {
    let mdp = &model.mdp;
    let policy = match entry.as_text() {
        Some(word) if word.chars().all(char::is_alphabetic) => {
            match entry.word(&[("uniform", false), ("optimal", true)])? {
                true => optimal(model).map(Given::even),
                false => Ok(Given::even(Policy::uniform(mdp))),
            }
        }
        _ => {
            let array = entry.matrix(Rows::Of(model.states()), Columns::Policy(model.actions()))?;
            Given::of_rows(chances(&array, model).map_err(|message| entry.error(message))?, model)
        }
    };
    policy.map_err(|error| entry.error(error))
}

/// The chance of each action in each state, from those chances or from one action for each state.
fn chances(array: &Array, model: &Model) -> Result<Vec<Vec<f64>>, String> {
    let (mdp, actions) = (&model.mdp, model.actions());
    let (width, rows) = array.rows(mdp.states()).map_err(|fault| fault.to_string())?;
    let is_choice = width == 1 && (actions.count > 1 || array.entries().is_empty());
    if width != actions.count && !is_choice {
        return Err(format!(
            "expected one action for each state, or a probability for each of the {} actions, found {width}",
            actions.count
        ));
    }
    let numbers: Vec<Option<f64>> = actions.names.iter().map(|name| name.parse().ok()).collect();
    // Where some names are numbers, a number is a name.
    let action_called = |number: f64| match numbers.iter().any(Option::is_some) {
        true => numbers.iter().position(|&name| name == Some(number)),
        false => (0..actions.count).find(|&action| action as f64 == number),
    };
    let mut all = vec![vec![0.0; actions.count]; mdp.states()];
    for (state, entries) in rows.enumerate().filter(|(state, _)| !mdp.is_terminal(*state)) {
        let name = || mdp.names().state(state);
        if is_choice {
            let number = entries.first().map_or(0.0, |&(_, number)| number);
            let unknown = || format!("the policy takes {number} in {}, which is no action", name());
            all[state][action_called(number).ok_or_else(unknown)?] = 1.0;
        } else if entries.iter().all(|(_, chance)| chance.is_nan()) {
            return Err(format!("the policy has nothing for {}", name()));
        } else {
            // An empty cell can only be 0, or the others will miss 1.
            for (action, chance) in entries.into_iter().filter(|(_, chance)| !chance.is_nan()) {
                all[state][action] = chance;
            }
        }
    }
    Ok(all)
}

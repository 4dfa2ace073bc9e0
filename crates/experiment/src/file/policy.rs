use meanpath_formats::Labels;
use meanpath_markov::Policy;
use meanpath_sa::Task;

use super::{Entry, Model, Table};
use crate::Error;

/// The model with its policies. A fault that no policy key causes is laid at `model_table`.
pub(crate) fn read_task(
    table: Option<&Table<'_>>,
    model: &Model,
    model_table: &Table<'_>,
) -> Result<Task, Error> {
    let given = |key| table.map_or(Ok(None), |table| table.array_setting(key));
    let (behavior, target) = (given("behavior")?, given("target")?);
    table.map_or(Ok(()), Table::finish)?;
    let builtin = |rows: &Option<Vec<Vec<f64>>>| {
        rows.as_ref()
            .map(|rows| Policy::new(&model.mdp, rows).map_err(|error| model_table.error(error)))
    };

    let target_policy = target
        .as_ref()
        .map(|entry| policy(entry, model))
        .or_else(|| builtin(&model.published.target))
        .transpose()?;
    let behavior_policy = match &behavior {
        Some(entry) if entry.is_table() => {
            let epsilon = entry.within(|table| table.required("epsilon")?.share())?;
            let target = target_policy.as_ref().ok_or_else(|| {
                entry.error(
                    "`epsilon` mixes the target policy with the uniform one, so give a `target`",
                )
            })?;
            target.with_exploration(&model.mdp, epsilon).map_err(|error| entry.error(error))?
        }
        Some(entry) => policy(entry, model)?,
        None => {
            builtin(&model.published.behavior).unwrap_or_else(|| Ok(Policy::uniform(&model.mdp)))?
        }
    };
    let target_policy = target_policy.unwrap_or_else(|| behavior_policy.clone());
    Task::new(model.mdp.clone(), behavior_policy, target_policy).map_err(|error| {
        match (&error, behavior.or(target)) {
            (meanpath_sa::Error::Model(meanpath_markov::Error::Uncovered(_)), Some(entry)) => {
                entry.error(error)
            }
            _ => model_table.error_at("discount", error),
        }
    })
}

fn policy(entry: &Entry<'_>, model: &Model) -> Result<Policy, Error> {
    let mdp = &model.mdp;
    let policy = match entry.as_text() {
        Some(word) if word.chars().all(char::is_alphabetic) => {
            match entry.word(&[("uniform", false), ("optimal", true)])? {
                true => Policy::optimal(mdp),
                false => Ok(Policy::uniform(mdp)),
            }
        }
        _ => {
            let array = entry.array(Some((
                model.states(),
                Some(Labels { count: mdp.actions(), names: &mdp.names().actions }),
            )))?;
            let (width, rows) = array.rows(mdp.states()).map_err(|fault| entry.error(fault))?;
            if width != mdp.actions() {
                return Err(entry.error(format!(
                    "expected a probability for each of the {} actions, found {width}",
                    mdp.actions()
                )));
            }
            let written_out = |entries: Vec<(usize, f64)>| {
                let mut row = vec![0.0; width];
                entries.into_iter().for_each(|(action, chance)| row[action] = chance);
                row
            };
            Policy::new(mdp, &rows.map(written_out).collect::<Vec<_>>())
        }
    };
    policy.map_err(|error| entry.error(error))
}

use meanpath_formats::Labels;
use meanpath_sa::{Clock, Exploration, Sampling, Schedule, SecondaryStep, Settings, Task};

use super::{Entry, FeatureSet, Model, Table};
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
    let rule = (known.rule)(&Options { table, model })?;
    let draws =
        features.draws(task.mdp(), rule.is_control()).map_err(|message| name.error(message))?;

    let default_sampling =
        if known.is_synchronous { Sampling::Synchronous } else { Sampling::Trajectory };
    let sampling =
        table.optional("sampling", |entry| entry.word(&SAMPLINGS))?.unwrap_or(default_sampling);
    if known.is_synchronous && sampling != Sampling::Synchronous {
        return Err(
            table.error_at("sampling", format!("`{}` has synchronous sampling only", name.text()?))
        );
    }
    let exploration = if rule.is_control() {
        table.optional("exploration", |entry| entry.within(exploration))?
    } else {
        None
    };
    let (settings, coupled_with) = read_settings(table, draws[0].count(), rule.has_secondary())?;
    for (key, start) in [("initial", &settings.initial), ("coupled_with", &coupled_with)] {
        if start.as_ref().is_some_and(|start| start.iter().any(|&weight| weight != start[0])) {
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
    };
    Ok(Algorithm {
        name: name.text()?.to_owned(),
        subject: Subject::Rule(subject),
        settings,
        coupled_with,
    })
}

/// The settings that every algorithm takes, and the second start of a coupling.
pub(super) fn read_settings(
    table: &Table<'_>,
    weights: usize,
    has_secondary: bool,
) -> Result<(Settings, Option<Vec<f64>>), Error> {
    let remedy = "; it is a number, or a schedule such as { scale = 1, offset = 100 }";
    let (step, clock) =
        schedule(&table.setting("step")?.ok_or_else(|| table.missing("step", remedy))?)?;
    let mut settings = Settings { clock: clock.unwrap_or_default(), ..Settings::new(step) };
    if has_secondary {
        settings.secondary_step =
            match (table.optional("eta", Entry::positive)?, table.setting("secondary_step")?) {
                (Some(_), Some(second)) => {
                    return Err(second.error("give `eta` or `secondary_step`, not both"));
                }
                (_, Some(own)) => match schedule(&own)? {
                    (_, Some(own_clock)) if own_clock != settings.clock => {
                        return Err(own.error(
                            "all weights count on one clock; give this `clock` in `step` too",
                        ));
                    }
                    (schedule, _) => SecondaryStep::Own(schedule),
                },
                (eta, None) => SecondaryStep::Ratio(eta.unwrap_or(1.0)),
            };
    }
    let start = |key| {
        table.get(key).map(|entry| entry.vector(Labels::numbered("weight", weights))).transpose()
    };
    settings.initial = start("initial")?;
    settings.average = table.optional("average", Entry::flag)?.unwrap_or(false);
    settings.radius = table.optional("radius", Entry::positive)?;
    Ok((settings, start("coupled_with")?))
}

fn schedule(entry: &Entry<'_>) -> Result<(Schedule, Option<Clock>), Error> {
    if !entry.is_table() {
        return Ok((
            Schedule::constant(entry.positive()?).map_err(|error| entry.error(error))?,
            None,
        ));
    }
    entry.within(|table| {
        let (scale, offset) = (
            table.required("scale")?.positive()?,
            table.optional("offset", Entry::positive)?.unwrap_or(1.0),
        );
        let schedule = Schedule::new(scale, offset, table.number_or("power", 1.0)?)
            .map_err(|error| table.error_at("power", error))?;
        let clock = table.optional("clock", |clock| {
            clock.word(&[("global", Clock::Global), ("local", Clock::Local)])
        })?;
        Ok((schedule, clock))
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

//! The steps and the start, which every recursion takes.

use meanpath_formats::Labels;
use meanpath_sa::rule::Rule;
use meanpath_sa::{Clock, Layout, Pace, Role, Schedule, SecondaryStep, Settings};

use super::{Entry, Table};
use crate::Error;

/// The settings, and the second start of a coupling.
pub(super) fn read_settings(
    table: &Table<'_>,
    layout: &Layout,
    rule: Option<&Rule>,
    default_step: Option<Schedule>,
) -> Result<(Settings, Option<Vec<f64>>), Error> {
    let own_step = layout.places().iter().find_map(|place| match place.role {
        Role::Weights(Pace::Own(schedule)) if rule.is_some_and(|rule| !rule.reads_step()) => {
            Some(schedule)
        }
        _ => None,
    });
    let (step, clock) = match (table.setting("step")?, own_step) {
        (Some(step), None) => schedule(&step)?,
        (None, Some(own)) => (own, None),
        (Some(step), Some(_)) => {
            return Err(step.error("the rule never uses `alpha`, which is this step; write its lines as `x += alpha * (…)`"));
        }
        (None, None) if let Some(default) = default_step => (default, None),
        (None, None) => {
            return Err(table.missing(
                "step",
                "; it is a number, or a schedule such as { scale = 1, offset = 100 }",
            ));
        }
    };
    let mut settings = Settings { clock: clock.unwrap_or_default(), ..Settings::new(step) };
    if rule.is_some_and(Rule::has_secondary_step) {
        settings.secondary_step =
            match (table.optional("eta", Entry::positive)?, table.setting("secondary_step")?) {
                (Some(_), Some(second)) => {
                    return Err(second.error("give `eta` or `secondary_step`, not both"));
                }
                (_, Some(own)) => SecondaryStep::Own(other_schedule(&own, table)?),
                (eta, None) => SecondaryStep::Ratio(eta.unwrap_or(1.0)),
            };
    }
    match table.get("initial") {
        Some(entry) if entry.is_table() && !entry.has("table") => {
            entry.within(|starts| read_starts(starts, layout, &mut settings))?
        }
        Some(entry) => settings.initial = Some(weights(&entry, layout.main().len())?),
        None => {}
    }
    settings.average = table.optional("average", Entry::flag)?.unwrap_or(false);
    settings.radius = table.optional("radius", Entry::positive)?;
    let coupled_with = table.get("coupled_with").map(|entry| weights(&entry, layout.main().len()));
    Ok((settings, coupled_with.transpose()?))
}

fn read_starts(starts: &Table<'_>, layout: &Layout, settings: &mut Settings) -> Result<(), Error> {
    let main = layout.main();
    for place in layout.places().iter().filter(|place| place.role != Role::Memory) {
        let Some(entry) = starts.get(&place.name) else { continue };
        let first = weights(&entry, place.weights.len())?;
        if main.contains(&place.weights.start) {
            let all = settings.initial.get_or_insert_with(|| vec![0.0; main.len()]);
            all[place.weights.start - main.start..][..first.len()].copy_from_slice(&first);
        } else {
            settings.other_initial.insert(place.name.clone(), first);
        }
    }
    Ok(())
}

/// So many weights, or one number for them all.
fn weights(entry: &Entry<'_>, count: usize) -> Result<Vec<f64>, Error> {
    match entry.as_number() {
        Some(weight) => Ok(vec![weight; count]),
        None => entry.vector(Labels::numbered("weight", count)),
    }
}

/// A schedule beside the `step` of an algorithm's table.
pub(crate) fn other_schedule(entry: &Entry<'_>, table: &Table<'_>) -> Result<Schedule, Error> {
    let main_clock = || {
        Ok::<_, Error>(
            table.optional("step", schedule)?.and_then(|(_, clock)| clock).unwrap_or_default(),
        )
    };
    match schedule(entry)? {
        (_, Some(clock)) if clock != main_clock()? => {
            Err(entry.error("all weights count on one clock; give this `clock` in `step` too"))
        }
        (own, _) => Ok(own),
    }
}

fn schedule(entry: &Entry<'_>) -> Result<(Schedule, Option<Clock>), Error> {
    if !entry.is_table() {
        return Ok((
            Schedule::constant(entry.positive()?).map_err(|error| entry.error(error))?,
            None,
        ));
    }
    entry.within(|table| {
        let scale = table.required("scale")?.positive()?;
        let offset = table.optional("offset", Entry::positive)?.unwrap_or(1.0);
        let schedule = Schedule::new(scale, offset, table.number_or("power", 1.0)?)
            .map_err(|error| table.error_at("power", error))?;
        let clock = table.optional("clock", |clock| {
            clock.word(&[("global", Clock::Global), ("local", Clock::Local)])
        })?;
        Ok((schedule, clock))
    })
}

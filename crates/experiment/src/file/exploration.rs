//! `exploration`: an ε or a temperature, as a number or as a schedule.

use meanpath_sa::{Decay, ExplorationSchedule, Schedule};

use super::{Entry, Table};
use crate::Error;

pub(super) fn read_exploration<'a>(table: &Table<'a>) -> Result<ExplorationSchedule, Error> {
    match (
        table.optional("epsilon", |entry| decay(entry, Entry::share, Entry::share))?,
        table.optional("temperature", |entry| decay(entry, Entry::positive, Entry::nonnegative))?,
    ) {
        (Some(epsilon), None) => Ok(ExplorationSchedule::Epsilon(epsilon)),
        (None, Some(temperature)) => Ok(ExplorationSchedule::Temperature(temperature)),
        _ => table
            .finish()
            .and(Err(table.error("`exploration` takes either `epsilon` or `temperature`"))),
    }
}

type Reader<'a> = fn(&Entry<'a>) -> Result<f64, Error>;

/// `first` reads a value that it may start at, and `last` one that it may end at.
fn decay<'a>(entry: &Entry<'a>, first: Reader<'a>, last: Reader<'a>) -> Result<Decay, Error> {
    if !entry.is_table() {
        return first(entry).map(Decay::Constant);
    }
    entry.within(|table| {
        if table.has("scale") {
            let scale = table.required("scale")?.positive()?;
            let offset = table.optional("offset", Entry::positive)?.unwrap_or(1.0);
            let power = table.optional("power", Entry::nonnegative)?.unwrap_or(1.0);
            return Schedule::new(scale, offset, power).map(Decay::Power).map_err(|error| entry.error(error));
        }
        let below_one = |factor: &Entry<'_>| factor.number_where("a number in (0, 1)", |own| own > 0.0 && own < 1.0);
        match (
            table.optional("from", first)?,
            table.optional("to", last)?,
            table.optional("steps", |steps| steps.count_in(1..=1 << 53))?,
            table.optional("factor", below_one)?,
        ) {
            (Some(from), Some(to), Some(steps), None) => Ok(Decay::Linear { from, to, steps: steps as u64 }),
            (Some(from), Some(to), None, Some(_)) if to > from => {
                Err(table.error_at("to", format!("a `factor` lowers it, so `to` must be at most {from}, not {to}")))
            }
            (Some(from), Some(to), None, Some(factor)) => Ok(Decay::Geometric { from, to, factor }),
            _ => table.finish().and(Err(entry.error(
                "a schedule is { from, to, steps }, { from, to, factor } or { scale, offset, power }",
            ))),
        }
    })
}

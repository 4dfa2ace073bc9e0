use meanpath_analysis::Request;
use meanpath_sa::Ensemble;

use super::{Entry, Table};
use crate::Error;

/// How many runs there are, and of how many steps, where the file does not say.
#[derive(Clone, Copy)]
pub(crate) struct Length {
    pub(crate) runs: usize,
    pub(crate) steps: u64,
}

impl Length {
    pub(crate) const USUAL: Self = Self { runs: 1000, steps: 10_000 };

    /// At least one pass through a log. Runs that take it in its order are all alike.
    pub(crate) fn of_log(rows: usize, is_shuffled: bool) -> Self {
        Self { runs: if is_shuffled { 100 } else { 1 }, steps: Self::USUAL.steps.max(rows as u64) }
    }
}

/// The `[simulation]` section, none of whose keys is swept.
pub(crate) fn read_ensemble(table: Option<&Table<'_>>, default: Length) -> Result<Ensemble, Error> {
    let get = |key| table.and_then(|table| table.get(key));
    let runs = get("runs").map_or(Ok(default.runs), |runs| runs.count_in(1..=1_000_000_000))?;
    let length = |entry: &Entry<'_>| entry.count_in(1..=1 << 53).map(|count| count as u64);
    let mut ensemble = match (get("steps"), get("episodes")) {
        (Some(_), Some(episodes)) => {
            return Err(episodes.error("give `steps` or `episodes`, not both"));
        }
        (None, Some(episodes)) => Ensemble::of_episodes(runs, length(&episodes)?),
        (steps, None) => Ensemble::new(runs, steps.as_ref().map_or(Ok(default.steps), length)?),
    }
    .map_err(Error::input)?;
    match get("checkpoints") {
        Some(entry) if entry.items().is_some() => {
            let checkpoints =
                entry.list(|at| Ok(at.count_in(0..=ensemble.length() as usize)? as u64))?;
            ensemble =
                ensemble.with_checkpoints(checkpoints).map_err(|error| entry.error(error))?;
        }
        Some(count) => ensemble = ensemble.with_points(count.count_in(1..=10_000_000)?),
        None => {}
    }
    let seed = get("seed").map_or(Ok(0), |seed| seed.count())?;
    let keep_weights = get("keep_weights").map_or(Ok(false), |keep| keep.flag())?;
    table.map_or(Ok(()), Table::finish)?;
    Ok(ensemble.with_seed(seed as u64).keeping_weights(keep_weights))
}

/// The `[analysis]` section.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Effort {
    /// About how many multiplications an optional part of one case may take.
    pub(crate) work: f64,
    pub(crate) target_error: Option<f64>,
    /// The two weights of a phase portrait.
    pub(crate) plane: [usize; 2],
    /// Whether verdicts are checked again in fractions.
    pub(crate) certifies: bool,
}

pub(crate) fn read_effort(table: Option<&Table<'_>>) -> Result<Effort, Error> {
    let positive =
        |key| table.and_then(|table| table.get(key)).as_ref().map(Entry::positive).transpose();
    let plane =
        table.and_then(|table| table.get("plane")).map_or(Ok([0, 1]), |entry| {
            match entry.list(Entry::count)?[..] {
                [across, up] if across != up => Ok([across, up]),
                _ => Err(entry.expected("the numbers of two different weights")),
            }
        })?;
    let effort = Effort {
        plane,
        certifies: table
            .and_then(|table| table.get("certify"))
            .map_or(Ok(true), |entry| entry.flag())?,
        work: Request::WORK * positive("effort")?.unwrap_or(1.0),
        target_error: positive("target_error")?,
    };
    table.map_or(Ok(()), Table::finish).map(|()| effort)
}

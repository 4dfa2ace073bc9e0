//! A recursion that lags is judged by the one that it acts as at small steps. No theorem is proved for it, so
//! each of them gets these assumptions too. The same goes for a table that is judged without its trace.

use meanpath_linalg::vector;
use meanpath_sa::rule::Lag;

use super::{Assumption, Means};
use crate::Error;
use crate::fact::Fact;
use crate::process::Process;

/// A constant step is small while the error changes by no more than this share during the delay.
const SMALL_CHANGE: f64 = 0.1;

pub(crate) fn of_lag(lag: Lag, process: &Process<'_>) -> Vec<Assumption> {
    let Process { field, ode: _, noise: _, steps, constraint: _, start: _, reported: _ } = process;
    let name = "The increment is as in the limit of small steps";
    let steepness = match (field.affine(), field.table()) {
        (Some(affine), _) => affine.steepness(&steps.gains(None)),
        (None, Some(_)) => 1.0,
        (None, None) => f64::INFINITY,
    };
    let fact = if !steps.are_constant() {
        Fact::expected("what memory, copies or a step inside it change falls with the steps")
    } else if steps.main_step() * steepness * lag.delay <= SMALL_CHANGE {
        Fact::expected("the step is small")
    } else {
        Fact::unknown("this constant step is not known to be small enough")
    };
    let mut assumptions = vec![fact.named(name)];
    if lag.amplification > 0.0 {
        let power = vector::min(steps.blocks().iter().map(|block| block.schedule.power()))
            - lag.amplification;
        let label = "the power of α/c must be above 1/2, and is";
        assumptions.push(
            Fact::computed(power > 0.5, label, power)
                .named("Σ(α/c)² < ∞, for the c that the increment divides by"),
        );
    }
    assumptions
}

/// An accumulating trace can make an update overshoot, so sample runs must show that it does not blow up.
pub(crate) fn of_omitted_trace(
    process: &Process<'_>,
    means: &Means<'_>,
) -> Result<Vec<Assumption>, Error> {
    const RUNS: usize = 5;
    const STEPS: u64 = 10_000;
    /// A table has blown up at so many times the size of its start and its limit.
    const BLOWN_UP: f64 = 100.0;
    let Process { field: _, ode, noise: _, steps: _, constraint: _, start, reported: _ } = process;
    let same = Fact::expected("it keeps the fixed point, and is expected to lead there too");
    let mut assumptions = vec![same.named("The rule has no trace")];
    if let (Some((runner, settings, work)), Some(rest)) = (means.runs, ode.limit()) {
        means.budget.afford(RUNS as f64 * STEPS as f64 * work)?;
        let tracks =
            runner.tracks(settings, &start.weights, RUNS, &[STEPS], &vector::norm, means.budget)?;
        let size = vector::norm(&rest.point) + vector::norm(&start.weights);
        let growth = vector::max(tracks.iter().map(|track| track.errors[0])) / size;
        let fact = Fact::sampled(
            size == 0.0 || growth < BLOWN_UP,
            "beside the start and the limit, the size of the largest is",
            growth,
        );
        assumptions.push(fact.named("Sample runs stay bounded"));
    }
    Ok(assumptions)
}

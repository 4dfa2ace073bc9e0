//! A recursion that lags is judged by the one that it acts as at small steps. No theorem is proved for it, so
//! each of them gets these assumptions too.

use meanpath_linalg::vector;
use meanpath_sa::rule::Lag;

use super::Assumption;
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

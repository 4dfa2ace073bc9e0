//! Assumptions that several theorems make.

use meanpath_sa::Schedule;

use super::Assumption;
use crate::fact::Fact;
use crate::process::{Noise, Steps};

/// The one schedule of decreasing steps, if that is what they are.
pub(super) fn decreasing(steps: &Steps) -> Option<Schedule> {
    steps.one_time_scale().filter(|schedule| !schedule.is_constant())
}

pub(super) fn is_robbins_monro(schedule: &Schedule) -> Fact {
    let holds = schedule.sums_to_infinity() && schedule.is_square_summable();
    Fact::computed(holds, "the power must be in (1/2, 1], and is", schedule.power())
}

pub(super) fn robbins_monro(schedule: &Schedule) -> Assumption {
    is_robbins_monro(schedule).named("Σα = ∞ and Σα² < ∞")
}

/// The theorems are for one sequence of steps. Constant ratios between weights go into the field.
pub(super) fn one_schedule(steps: &Steps) -> Option<Assumption> {
    let detail = "they only tend to such ratios, for which the theorem is expected to hold";
    (!steps.keep_their_ratios())
        .then(|| Fact::expected(detail).named("The weights' steps keep fixed ratios"))
}

pub(super) fn is_martingale(noise: Noise<'_>) -> Fact {
    match noise {
        Noise::Independent => Fact::structural(true, "it is drawn afresh at each step"),
        _ => Fact::structural(false, "it is not independent"),
    }
}

/// That the noise is tame enough for a theorem that is proved only for independent or bounded noise.
pub(super) fn is_expected_to_average_out(noise: Noise<'_>) -> Fact {
    match noise {
        Noise::Traces(traces) if !traces.tails().bounded && !traces.have_variance() => {
            Fact::computed(
                false,
                "the trace has infinite variance: its tail index is",
                traces.tails().tail_index,
            )
        }
        _ => Fact::expected("it is Markov, for which the theorem is only expected to hold"),
    }
}

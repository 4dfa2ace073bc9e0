use meanpath_sa::Schedule;

use super::assumptions::{decreasing, one_schedule};
use super::{Attempt, Claim, Means};
use crate::Error;
use crate::fact::{Fact, Grounds};
use crate::process::{Noise, Process};

/// The ODE method with Markov noise. Assumptions 1 to 5 with 6 or 6′ keep the iterates bounded;
/// the last line turns the invariant set that they approach into a point.
pub(super) fn markov_noise(
    process: &Process<'_>,
    means: &Means<'_>,
) -> Result<Vec<Attempt>, Error> {
    let Process { field, ode, noise, steps, constraint: None, start, reported: _ } = process else {
        return Ok(Vec::new());
    };
    let (Some(schedule), Some(ergodic)) = (decreasing(steps), has_one_stationary_law(*noise))
    else {
        return Ok(Vec::new());
    };
    let Some(regularity) = field.regularity(ode, steps, &start.weights, means.budget)? else {
        return Ok(Vec::new());
    };

    let falls = schedule.sums_to_infinity() && schedule.varies_slowly();
    let mut six = large_numbers(*noise, &schedule, &ergodic)
        .named("6. α = O(1/n), and the law of large numbers holds");
    let mut six_prime = drift_condition(*noise, &schedule, &ergodic)
        .named("6′. Or else: Σα² < ∞, and the noise meets the drift condition V4");
    six.is_spare = six_prime.fact.status() < six.fact.status();
    six_prime.is_spare = !six.is_spare;
    let mut assumptions = vec![
        ergodic.named("1. The noise has one stationary law"),
        Fact::computed(falls, "the power must be in (0, 1], and is", schedule.power())
            .named("2. The steps fall to 0, slowly, and sum to ∞"),
        regularity.has_limit_at_infinity.clone().named("3. H_c tends to H_∞"),
        regularity.lipschitz.clone().named("4. H is Lipschitz, with a constant of finite mean"),
        regularity.stable_at_infinity.clone().named("5. The ODE at infinity is globally stable"),
        six,
        six_prime,
        ode.attracts.clone().named("The mean ODE tends to one point"),
    ];
    assumptions.extend(one_schedule(steps));
    Ok(vec![Attempt::new(
        "markov-noise",
        "Liu, Chen and Zhang (2025)",
        assumptions,
        Claim::convergence(ode),
    )])
}

/// None for noise that is no chain of its own.
fn has_one_stationary_law(noise: Noise<'_>) -> Option<Fact> {
    Some(match noise {
        Noise::Independent => Fact::structural(true, "it is drawn afresh from one law"),
        Noise::FiniteChain(states) => {
            Fact::computed(true, "it is irreducible, and its states number", states as f64)
        }
        Noise::Traces(traces) => {
            let states = traces.chain.class().states().len() as f64;
            Fact::computed(
                true,
                "the traces forget, and the states of its irreducible chain number",
                states,
            )
        }
        Noise::Sampled => {
            Fact::stated(Grounds::Sampled, true, "its sample averages are taken to settle")
        }
        Noise::Exploring { .. } | Noise::Controlled | Noise::Synchronous => return None,
    })
}

fn large_numbers(noise: Noise<'_>, schedule: &Schedule, ergodic: &Fact) -> Fact {
    match noise {
        _ if !schedule.is_order_one_over_n() => {
            Fact::computed(false, "the power must be 1, and is", schedule.power())
        }
        Noise::Traces(traces) => Fact::computed(
            true,
            "the traces have a mean: their tail index is",
            traces.tails().tail_index,
        ),
        Noise::Sampled => ergodic.clone(),
        _ => Fact::computed(true, "the noise is ergodic, and the power is", schedule.power()),
    }
}

fn drift_condition(noise: Noise<'_>, schedule: &Schedule, ergodic: &Fact) -> Fact {
    match noise {
        _ if !schedule.is_square_summable() => {
            Fact::computed(false, "the power must be above 1/2, and is", schedule.power())
        }
        Noise::Traces(_) => Fact::unknown("V4 is not known for every chain with traces"),
        Noise::Sampled => ergodic.clone(),
        _ => Fact::computed(true, "the chain is finite, and the power is", schedule.power()),
    }
}

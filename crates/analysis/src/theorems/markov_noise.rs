use meanpath_sa::Schedule;

use super::{Check, FieldFacts, Noise};
use crate::{Assumption, Status, Theorem};

/// The ODE method with Markov noise. Assumptions 1 to 5 with 6 or 6′ keep the iterates bounded;
/// the last line turns the invariant set that they approach into a point.
pub(super) fn markov_noise(field: &FieldFacts, noise: Noise, schedule: &Schedule) -> Theorem {
    let falls = !schedule.is_constant() && schedule.sums_to_infinity() && schedule.varies_slowly();
    let common = [
        one_stationary_law(noise).named("1. The noise has one stationary law"),
        Check::of(falls, schedule.power(), "the power is #, and must be in (0, 1]")
            .named("2. The steps fall to 0, slowly, and sum to ∞"),
        field.has_limit_at_infinity.named("3. H_c tends to H_∞"),
        field.lipschitz.named("4. H is Lipschitz, with a constant of finite mean"),
        field.stable_at_infinity.named("5. The ODE at infinity is globally stable"),
    ];
    let either = [large_numbers(noise, schedule), drift_condition(noise, schedule)];
    let point = field.globally_stable.named("The mean ODE tends to one point");

    let better = if either[1].status < either[0].status { &either[1] } else { &either[0] };
    let needed = [&common[..], &[better.clone(), point.clone()]].concat();
    let assumptions = [&common[..], &either, &[point]].concat();
    Theorem { assumptions, ..Theorem::new("Liu, Chen and Zhang (2025)", needed) }
}

fn one_stationary_law(noise: Noise) -> Check {
    match noise {
        Noise::Independent => Check::of(true, 1.0, "it is drawn afresh from # law"),
        Noise::FiniteChain(states) => {
            Check::of(true, states as f64, "it is irreducible on # states")
        }
        Noise::Traces(states, _) => {
            Check::of(true, states as f64, "it is irreducible on # states, and the traces forget")
        }

        Noise::General => Check::that(true, "its sample averages settle").sampled(),
    }
}

fn large_numbers(noise: Noise, schedule: &Schedule) -> Assumption {
    let check = match noise {
        _ if !schedule.is_order_one_over_n() => {
            Check::of(false, schedule.power(), "the power is #, not 1")
        }
        Noise::Traces(_, tails) => Check::of(
            true,
            tails.tail_index,
            "the traces have a mean, as their tail index # is above 1",
        ),
        Noise::Independent | Noise::FiniteChain(_) => {
            Check::of(true, schedule.power(), "the power is #, and the noise is ergodic")
        }
        Noise::General => one_stationary_law(noise),
    };
    check.named("6. α = O(1/n), and the law of large numbers holds")
}

fn drift_condition(noise: Noise, schedule: &Schedule) -> Assumption {
    let check = match noise {
        _ if !schedule.is_square_summable() => {
            Check::of(false, schedule.power(), "the power is #, not above 1/2")
        }
        Noise::Independent | Noise::FiniteChain(_) => {
            Check::of(true, schedule.power(), "the power is #, and the chain is finite")
        }
        Noise::Traces(..) => Check::new(Status::Unknown, "V4 is not known for a chain with traces"),
        Noise::General => one_stationary_law(noise),
    };
    check.named("6′. Or else: Σα² < ∞, and the noise meets the drift condition V4")
}

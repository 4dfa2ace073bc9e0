//! What to change, and what to expect.

use meanpath_linalg::{dense, vector};

use super::steps;
use crate::Verdict;
use crate::forecast::{Forecasts, Law, Rate, Settling};
use crate::judgement::Judged;
use crate::process::Noise;
use crate::text::{number, point};

/// A transient is worth a remark if it takes the runs so many times further out than they began.
const OVERSHOOT: f64 = 100.0;

pub(crate) fn advice(judged: Judged<'_>, forecasts: &Forecasts) -> Vec<String> {
    let (process, mut advice) = (judged.process(), Vec::new());
    if let Noise::Traces(traces) = process.noise
        && judged.judgement.verdict() == Verdict::Converges
        && !traces.have_variance()
    {
        advice.push(format!(
            "The trace has infinite variance (tail index {}), so no rate is claimed and error bars mean nothing: \
             read the quantiles.",
            number(traces.tails().tail_index)
        ));
    }
    advice.extend(speed(forecasts.rate.as_ref(), forecasts.settling));
    advice.extend(forecasts.rate.as_ref().and_then(scale));
    if let Some(settling) =
        forecasts.settling.filter(|settling| settling.overflows || settling.overshoot > OVERSHOOT)
    {
        let harm = match settling.overflows {
            true => "overflow".to_owned(),
            false => format!(
                "first get {} times as far from the limit as they began",
                number(settling.overshoot)
            ),
        };
        let cure = if process.steps.are_constant() {
            ""
        } else {
            " A larger offset makes the first steps smaller."
        };
        advice.push(format!("The runs {harm}.{cure}"));
    }
    if let Some(law) = forecasts.law.as_ref().filter(|_| judged.settles()) {
        advice.extend(constant_step(law));
    }
    if let Some(stop) = &forecasts.stalls_at {
        let time = number(process.steps.main().schedule.time(1 << 53));
        advice.push(format!(
            "All the steps together last a time of {time}, in which the mean ODE gets to {}.",
            point(stop)
        ));
    }
    if let Some(critical) =
        forecasts.softmax.as_ref().and_then(|softmax| softmax.critical_temperature)
    {
        advice.push(format!(
            "The equilibrium is unique and stable down to a temperature of about {}.",
            number(critical)
        ));
    }
    advice
}

fn speed(rate: Option<&Rate>, settling: Option<Settling>) -> Option<String> {
    let falls = rate.map(|rate| match rate.exponent {
        f64::INFINITY => {
            "No noise is left at the limit, so the error falls faster than any power of n"
                .to_owned()
        }
        exponent => format!("The error falls like n^-{}", number(exponent)),
    });
    let reaches =
        settling.and_then(|settling| settling.to_error).map(|(error, count)| match count {
            f64::INFINITY => format!("will never reach {} in practice", number(error)),
            _ => format!("reaches {} after {}", number(error), steps(count)),
        });
    match (falls, reaches) {
        (Some(falls), Some(reaches)) => Some(format!("{falls}, and {reaches}.")),
        (Some(falls), None) => Some(format!("{falls}.")),
        (None, reaches) => reaches.map(|reaches| format!("The error {reaches}.")),
    }
}

fn scale(rate: &Rate) -> Option<String> {
    match (rate.critical_scale.filter(|_| rate.is_subcritical), rate.best_scale.map(number)) {
        (Some(f64::INFINITY), _) => {
            Some("No main scale gives n^-0.5 while the other steps stay as they are.".to_owned())
        }
        (Some(critical), best) => {
            let best = best.map(|best| format!("; {best} is best")).unwrap_or_default();
            Some(format!(
                "Raise the scale above {} to get n^-0.5{best}. Raise the offset with it.",
                number(critical)
            ))
        }
        (None, best) => {
            best.map(|best| format!("The scale with the least asymptotic error is {best}."))
        }
    }
}

fn constant_step(law: &Law) -> Vec<String> {
    /// A bias below this share of the weights' size is rounding.
    const ROUNDING: f64 = 1e-9;
    let mut advice = Vec::new();
    if let Some(largest) = law.largest_stable.filter(|&largest| largest > 0.0) {
        advice.push(match law.square_exponent {
            Some(_) => format!(
                "In sample runs the variance stays finite for a step below about {}.",
                super::roughly(largest)
            ),
            None => format!("The variance stays finite for a step below {}.", number(largest)),
        });
    }
    if let (Some(bias), Some(moments)) = (&law.bias, &law.moments) {
        let spread = moments
            .covariance
            .as_ref()
            .map_or(0.0, |covariance| dense::trace(covariance).max(0.0).sqrt());
        if vector::norm(bias) > ROUNDING * (spread + vector::norm(&moments.mean)) {
            let cure = if law.extrapolated_mean.is_some() {
                "; 2x̄(α) − x̄(2α) removes its first order"
            } else {
                ""
            };
            advice.push(format!(
                "The mean is {} from the limit of the mean ODE, and averaging will not remove that{cure}.",
                number(vector::norm(bias))
            ));
        }
    }
    if let Some((distance, count)) = law.steps_to_distance {
        advice.push(format!(
            "After {} steps the law is within {} of the stationary one, in W₁ with the sup norm.",
            number(count),
            number(distance)
        ));
    }
    advice
}

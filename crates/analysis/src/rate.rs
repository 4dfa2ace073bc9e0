//! How fast decreasing steps converge, and what that means for choosing them.

use meanpath_linalg::{Matrix, dense, solve_lyapunov, vector};
use meanpath_sa::Schedule;

use crate::text::number;
use crate::{Analysis, Covariance, Error, Rate, Request, rows_if_small};

/// A schedule is hopeless if one digit of accuracy takes more steps than this.
const HOPELESS: f64 = 1e9;

/// The recursion near its limit, in the coordinates of the directions that move.
pub(crate) struct Linearization {
    /// The Jacobian A.
    pub(crate) matrix: Matrix,
    pub(crate) noise: Result<LongRunNoise, Error>,
    /// From the coordinates to the main weights.
    pub(crate) to_main: Matrix,
}

#[derive(Clone)]
pub(crate) struct LongRunNoise {
    /// Γ, summed over all lags.
    pub(crate) covariance: Matrix,
    /// Whether the increment is zero at the limit, whatever happens.
    pub(crate) is_silent: bool,
}

impl Linearization {
    fn of_main(&self, covariance: &Matrix) -> Matrix {
        &self.to_main * covariance * self.to_main.transpose()
    }

    /// S = lim Cov(xₙ)/αₙ, from (A + cI/2)S + S(A + cI/2)ᵀ + Γ = 0, where c = 1/scale at power 1.
    fn asymptotic_covariance(&self, gamma: &Matrix, c: f64) -> Result<Matrix, Error> {
        Ok(solve_lyapunov(&dense::shifted(&self.matrix, c / 2.0), gamma)?)
    }

    /// lim n Cov(average) = −A⁻¹S − SA⁻ᵀ. Below power 1 this is Polyak and Ruppert's A⁻¹ΓA⁻ᵀ. At
    /// power 1 it is larger, since the iterates stay correlated over a fixed share of the run.
    fn averaged_covariance(&self, s: &Matrix) -> Result<Matrix, Error> {
        Ok(dense::symmetric_part(&(dense::inverse(&self.matrix)? * s)) * -2.0)
    }

    /// The scale that minimizes scale · tr S, by golden section on its logarithm.
    fn best_scale(&self, gamma: &Matrix, critical: f64) -> f64 {
        let scale = |excess: f64| critical * (1.0 + excess.exp());
        let error = |excess: f64| {
            let s = self.asymptotic_covariance(gamma, scale(excess).recip());
            s.map_or(f64::INFINITY, |s| scale(excess) * dense::trace(&self.of_main(&s)))
        };
        let (mut low, mut high) = (-5.0, 3.0);
        for _ in 0..16 {
            let cut = (high - low) * 0.382;
            if error(low + cut) < error(high - cut) { high -= cut } else { low += cut }
        }
        scale(f64::midpoint(low, high))
    }
}

/// Adds the rate and the advice to a convergent case whose Jacobian has this abscissa.
pub(crate) fn add_rate(
    analysis: &mut Analysis,
    abscissa: f64,
    linearize: impl FnOnce() -> Result<Linearization, Error>,
    request: &Request<'_>,
) {
    let (schedule, decay) = (request.settings.step, -abscissa);
    let is_harmonic = schedule.is_order_one_over_n();
    let critical_scale = is_harmonic.then_some(0.5 / decay);
    warn_if_hopeless(analysis, &schedule, decay);
    if let Some(trace) = analysis.trace.filter(|trace| trace.tail_index <= 2.0 + 1e-6) {
        analysis.sentence +=
            " Its trace has infinite variance, so runs of practical length may not show this.";
        return analysis.advice.push(format!(
            "The trace has infinite variance (tail index {}), so no rate is claimed and error bars mean nothing: read the quantiles.",
            number(trace.tail_index)
        ));
    }

    let mut rate = Rate { critical_scale, ..Rate::default() };
    let linearization =
        linearize().and_then(|linearization| Ok((linearization.noise.clone()?, linearization)));
    let linearization = analysis.optional("the asymptotic covariance", linearization);
    let from_noise = match &linearization {
        Some((noise, _)) if noise.is_silent && !request.settings.average => f64::INFINITY,
        Some((noise, _)) if noise.is_silent => 1.0,
        _ if request.settings.average => 0.5,
        _ => schedule.power() / 2.0,
    };
    rate.exponent = if is_harmonic { from_noise.min(schedule.scale() * decay) } else { from_noise };
    let is_subcritical =
        critical_scale.is_some_and(|critical| schedule.scale() <= critical * (1.0 + 1e-9));
    if is_subcritical {
        rate.covariance = Some(Covariance::Infinite(f64::INFINITY));
        rate.averaged_covariance = rate.covariance.clone();
    }
    let variance = linearization.and_then(|(noise, linearization)| {
        let covariances = add_covariances(&mut rate, &linearization, &noise, request);
        analysis.optional("the asymptotic covariance", covariances).flatten()
    });
    rate.steps_to_error = steps_to_error(analysis, decay, variance, request);
    analysis.advice.extend(advise(&rate, is_subcritical));
    analysis.rate = Some(rate);
}

/// Returns the trace of the covariance that describes the reported weights, if it is finite.
fn add_covariances(
    rate: &mut Rate,
    linearization: &Linearization,
    noise: &LongRunNoise,
    request: &Request<'_>,
) -> Result<Option<f64>, Error> {
    let (gamma, weights) = (&noise.covariance, linearization.to_main.nrows());
    let one_solve = 40.0 * (gamma.nrows() as f64 + 10.0).powi(3);
    request.afford(one_solve)?;
    if !noise.is_silent && request.afford(200.0 * one_solve).is_ok() {
        rate.best_scale =
            rate.critical_scale.map(|critical| linearization.best_scale(gamma, critical));
    }
    if rate.covariance.is_some() {
        return Ok(None);
    }
    let c = if rate.critical_scale.is_some() { request.settings.step.scale().recip() } else { 0.0 };
    let s = linearization.asymptotic_covariance(gamma, c)?;
    let [plain, averaged] = [&s, &linearization.averaged_covariance(&s)?]
        .map(|covariance| linearization.of_main(covariance));
    let variance = dense::trace(if request.settings.average { &averaged } else { &plain });
    rate.covariance = rows_if_small(weights, || Some(plain)).map(Covariance::Finite);
    rate.averaged_covariance = rows_if_small(weights, || Some(averaged)).map(Covariance::Finite);
    Ok(Some(variance))
}

/// The n at which ∫₀ⁿ α reaches `time`.
fn steps_to_time(schedule: &Schedule, time: f64) -> f64 {
    let (offset, exponent, scaled) =
        (schedule.offset(), 1.0 - schedule.power(), time / schedule.scale());
    match exponent {
        0.0 => offset * scaled.exp_m1(),
        _ => (offset.powf(exponent) + exponent * scaled).powf(exponent.recip()) - offset,
    }
}

fn warn_if_hopeless(analysis: &mut Analysis, schedule: &Schedule, decay: f64) {
    let steps = steps_to_time(schedule, std::f64::consts::LN_10 / decay);
    if steps > HOPELESS {
        let steps =
            if steps < 1e100 { format!("about {steps:.0e}") } else { "over 1e100".to_owned() };
        analysis.sentence.pop();
        analysis.sentence += &format!(
            ", but hopelessly slowly: cutting the slowest part of the error tenfold takes {steps} steps."
        );
    }
}

/// The later of when the slowest mode has shrunk the first error enough, and when the noise has.
fn steps_to_error(
    analysis: &Analysis,
    decay: f64,
    variance: Option<f64>,
    request: &Request<'_>,
) -> Option<(f64, f64)> {
    let (limit, schedule) = (analysis.limit.as_ref()?, request.settings.step);
    let first_error = vector::distance(&request.settings.start(0, limit.len()), limit);
    let target =
        request.target_error.unwrap_or(if first_error > 0.0 { first_error / 100.0 } else { 0.01 });
    let for_bias = steps_to_time(&schedule, (first_error / target).ln().max(0.0) / decay);
    let for_noise = variance.map_or(0.0, |variance| match request.settings.average {
        true => variance / (target * target),
        false => {
            (schedule.scale() * variance / (target * target)).powf(schedule.power().recip())
                - schedule.offset()
        }
    });
    (variance.is_some() || first_error > 0.0)
        .then(|| (target, for_bias.max(for_noise).max(0.0).ceil()))
}

fn advise(rate: &Rate, is_subcritical: bool) -> Vec<String> {
    let falls = match rate.exponent {
        f64::INFINITY => {
            "No noise is left at the limit, so the error falls faster than any power of n"
                .to_owned()
        }
        exponent => format!("The error falls like n^-{}", number(exponent)),
    };
    let reach = rate.steps_to_error.map_or(String::new(), |(error, steps)| match steps < 1e100 {
        true => format!(", and reaches {} after about {} steps", number(error), number(steps)),
        false => format!(", and will never reach {} in practice", number(error)),
    });
    let scale = match (rate.critical_scale.filter(|_| is_subcritical), rate.best_scale) {
        (Some(critical), Some(best)) => Some(format!(
            "Raise the scale above {} to get n^-0.5; {} is best. Raise the offset with it.",
            number(critical),
            number(best)
        )),
        (Some(critical), None) => Some(format!(
            "Raise the scale above {} to get n^-0.5. Raise the offset with it.",
            number(critical)
        )),
        (None, best) => best
            .map(|best| format!("The scale with the least asymptotic error is {}.", number(best))),
    };
    [format!("{falls}{reach}.")].into_iter().chain(scale).collect()
}

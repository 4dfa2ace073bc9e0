//! The solution of the mean ODE at the checkpoints, where n steps are the time α(0) + … + α(n − 1).

use meanpath_linalg::vector;
use meanpath_ode::{Adaptive, AffineField, FnField, Stop, VectorField};

use crate::{Error, Request};

/// The path of an affine field, by its exact flow unless the matrix is large.
pub(crate) fn affine_path(
    field: &AffineField,
    secondary: usize,
    shares: Option<&[f64]>,
    request: &Request<'_>,
) -> Result<Vec<Vec<f64>>, Error> {
    if field.dimension() > 200 {
        return integrated_path(field, secondary, shares, request);
    }
    follow(field.dimension(), secondary, shares, request, |x, times| {
        Ok(Some(field.with_gains(times)?.flow(x, 1.0)?))
    })
}

/// The path of any field. It ends early where the integration becomes too stiff or blows up.
pub(crate) fn integrated_path(
    field: &dyn VectorField,
    secondary: usize,
    shares: Option<&[f64]>,
    request: &Request<'_>,
) -> Result<Vec<Vec<f64>>, Error> {
    let integrator =
        Adaptive { relative_tolerance: 1e-6, absolute_tolerance: 1e-12, max_steps: 400 };
    follow(field.dimension(), secondary, shares, request, |x, times| {
        let timed = FnField::new(x.len(), |x: &[f64], velocity: &mut [f64]| {
            field.evaluate(x, velocity);
            velocity.iter_mut().zip(times).for_each(|(velocity, time)| *velocity *= time);
        });
        let solution = integrator.solve(&timed, x, 1.0)?;
        Ok((solution.stop == Stop::Finished).then(|| solution.end().to_vec()))
    })
}

/// Goes from checkpoint to checkpoint, giving `advance` the time that passes for each weight. On a
/// local clock, `shares` says how often each weight is updated.
fn follow(
    dimension: usize,
    secondary: usize,
    shares: Option<&[f64]>,
    request: &Request<'_>,
    advance: impl Fn(&[f64], &[f64]) -> Result<Option<Vec<f64>>, Error>,
) -> Result<Vec<Vec<f64>>, Error> {
    let settings = request.settings;
    let (eta, secondary_schedule) = settings.secondary_schedule();
    let times_at = |step: u64| {
        let times = |step: u64| {
            [
                settings.step.time(step),
                if secondary > 0 { eta * secondary_schedule.time(step) } else { 0.0 },
            ]
        };
        let global = times(step);
        let time = |index: usize| match shares.map(|shares| shares[index]) {
            Some(share) if share > 0.0 => {
                times((share * step as f64).round() as u64)[usize::from(index < secondary)] / share
            }
            _ => global[usize::from(index < secondary)],
        };
        (0..dimension).map(time).collect::<Vec<_>>()
    };
    let mut x = settings.start(secondary, dimension - secondary);
    let (mut path, mut sum, mut last) = (Vec::new(), vec![0.0; dimension], (0, times_at(0)));
    for &step in request.checkpoints {
        let times = times_at(step);
        let Some(next) =
            advance(&x, &vector::difference(&times, &last.1))?.filter(|x| vector::is_finite(x))
        else {
            break;
        };
        let steps = (step - last.0) as f64;
        sum = vector::plus_scaled(
            &vector::plus_scaled(&sum, (steps - 1.0).max(0.0) / 2.0, &x),
            (steps + 1.0).min(2.0 * steps) / 2.0,
            &next,
        );
        (x, last) = (next, (step, times));
        path.push(
            if settings.average && step > 0 {
                vector::scaled(1.0 / step as f64, &sum)
            } else {
                x.clone()
            }
            .split_off(secondary),
        );
    }
    Ok(path)
}

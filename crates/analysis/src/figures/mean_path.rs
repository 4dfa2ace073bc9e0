//! The solution of the mean ODE at the checkpoints, where n steps are the time α(0) + … + α(n − 1).

use meanpath_linalg::vector;

use crate::field::{Confined, Field};
use crate::forecast::MeanPath;
use crate::judgement::Judged;
use crate::process::{Branch, Noise, Reported, Track};
use crate::{Error, Request};

/// The error of a stride, and the distance at which the path has arrived, as shares of the distance to go.
const TOLERANCE: f64 = 1e-4;
const ARRIVED: f64 = 1e-12;
/// Where a stride is cheap, the curve is made good to four digits.
const FINE_TOLERANCE: f64 = 1e-5;
const CHEAP: f64 = 1e5;
/// A smooth path arrives in half as many strides, beside one for each checkpoint. A rough one ends early.
const CURVED_STRIDES: f64 = 3000.0;

/// Empty if there are several closed classes, since each has its own, or if the field is only that of the long run.
pub(super) fn at_checkpoints(
    judged: Judged<'_>,
    request: &Request<'_>,
) -> Result<Vec<Vec<f64>>, Error> {
    let [Branch { process, omits_trace: false, .. }] = judged.branches else {
        return Ok(Vec::new());
    };
    if let Noise::Exploring { decay: Some(_), .. } = process.noise {
        return Ok(Vec::new());
    }
    let (steps, start, budget) = (&process.steps, &process.start.weights, request.detail_budget());
    if let Field::EpsilonGreedy(field) = process.field {
        // An ordinary integrator would chatter at the walls.
        let times: Vec<f64> =
            request.checkpoints.iter().map(|&step| request.settings.step.time(step)).collect();
        let is_plain = process.reported == Reported::Last && process.constraint.is_none();
        return if is_plain { field.path(start, &times, budget) } else { Ok(Vec::new()) };
    }

    let free = process.field.mean_ode();
    let confined = process
        .constraint
        .map(|ball| Confined::new(free, &process.field.gains(steps, start)?, ball))
        .transpose()?;
    let ode = confined.as_ref().map_or(free, |confined| confined);
    // With no limit to measure from, a point behind the start gives the errors a scale.
    let limit = process.ode.limit().map(|rest| &rest.point);
    let behind = vector::plus_scaled(
        &vector::scaled(-1.0, start),
        -steps.largest_at(0.0),
        &free.velocity(start)?,
    );
    let mut path = MeanPath::new(
        ode,
        steps,
        &Track::at(start, steps.main_part(start)),
        0.0,
        limit.unwrap_or(&behind),
        budget,
    );
    let is_cheap = process.field.affine().is_some() && ode.work() <= CHEAP;
    path.tolerance = if is_cheap { FINE_TOLERANCE } else { TOLERANCE };
    if process.field.affine().is_none() {
        path.most_strides = CURVED_STRIDES + request.checkpoints.len() as f64;
    }
    path.arrival = limit
        .map_or(0.0, |limit| ARRIVED * vector::distance(start, limit).max(vector::norm(limit)));

    let mut points = Vec::new();
    for &step in request.checkpoints {
        match path.advance(step as f64 - path.count) {
            Ok(_) if vector::norm(&path.weights) < 1e150 => {}
            Err(reason) if points.len() <= 1 => return Err(reason),
            _ => break,
        }
        points.push(match process.reported {
            Reported::Last => steps.main_part(&path.weights).to_vec(),
            Reported::Average => path.average.clone(),
        });
    }
    Ok(points)
}

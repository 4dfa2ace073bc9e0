//! Where transient states leave a residue in the weights, the values that converge all the same.

use std::collections::BTreeSet;

use meanpath_linalg::vector;
use meanpath_markov::Features;

use super::Pilot;
use crate::field::{Affine, Field};
use crate::judgement::{Judged, Split};
use crate::process::{Branch, Process};
use crate::{Error, Request};

/// Each recurrent row of the features whose limiting value is known, with that value.
pub(super) fn recurrent_values(
    judged: Judged<'_>,
    pilot: &Pilot<'_>,
    request: &Request<'_>,
) -> Result<Option<Vec<(usize, f64)>>, Error> {
    let ([Branch { process, .. }], Some(Split::Residue)) =
        (judged.branches, judged.judgement.split())
    else {
        return Ok(None);
    };
    let Some(limit) = process.ode.limit().map(|rest| process.steps.main_part(&rest.point)) else {
        return Ok(None);
    };
    let values = match (process.field, process.field.geometry()) {
        (Field::Table(table), _) => table.moving_rows().map(|row| (row, limit[row])).collect(),
        (Field::Affine(affine), _) => of_affine(affine, process, pilot, request)?,
        // An action that is never taken still enters the maximum, with whatever residue it has.
        (_, Some(geometry))
            if geometry.step.learner.exploration().is_some() || geometry.takes_every_action() =>
        {
            geometry
                .rows()
                .map(|row| (row, geometry.step.learner.features().dot(row, limit)))
                .collect()
        }
        _ => Vec::new(),
    };
    Ok(Some(values).filter(|values| !values.is_empty()))
}

/// A value that reads a weight which the class leaves alone depends on the residue. It is known only
/// if the way into the class is certain.
fn of_affine(
    affine: &Affine<'_>,
    process: &Process<'_>,
    pilot: &Pilot<'_>,
    request: &Request<'_>,
) -> Result<Vec<(usize, f64)>, Error> {
    let Some(lookup) = &affine.system().values else { return Ok(Vec::new()) };
    let features: &Features = &lookup.table;
    let rows: BTreeSet<usize> = affine.class().flows().map(|(k, _)| lookup.row(k.index)).collect();
    let entered = weights_on_entering(affine, pilot, request)?;
    let start = entered.as_ref().unwrap_or(&process.start.weights);
    let limit = affine.equilibrium(start, true)?;

    let size = vector::norm(&limit.point).max(vector::norm(start)).max(f64::MIN_POSITIVE.sqrt());
    let mut others = Vec::new();
    for direction in affine.residue()?.iter().filter(|_| entered.is_none()) {
        others.push(affine.equilibrium(&vector::plus_scaled(start, size, direction), true)?);
    }
    let value = |row: usize, x: &[f64]| features.dot(row, process.steps.main_part(x));
    let is_unmoved = |&row: &usize| {
        let length = vector::norm(features.matrix().row_slices(row).1);
        others.iter().all(|other| {
            (value(row, &other.point) - value(row, &limit.point)).abs()
                <= length * (other.error + limit.error)
        })
    };
    Ok(rows.into_iter().filter(is_unmoved).map(|row| (row, value(row, &limit.point))).collect())
}

/// The weights as a run enters the class, if there is just one way in and no trace carries it further.
fn weights_on_entering(
    affine: &Affine<'_>,
    pilot: &Pilot<'_>,
    request: &Request<'_>,
) -> Result<Option<Vec<f64>>, Error> {
    let (chain, approaches) = (affine.class().chain(), affine.class().approaches());
    let is_certain =
        approaches.iter().chain([&chain.hub()]).all(|&node| chain.leaving(node).len() == 1);
    let forgets = |trace: &meanpath_markov::Trace| {
        trace.features.is_none() || trace.decay.iter().all(|&decay| decay == 0.0)
    };
    let Some(runner) =
        pilot.runner.filter(|_| is_certain && affine.system().traces.iter().all(forgets))
    else {
        return Ok(None);
    };
    let mut path =
        runner.path(request.settings, meanpath_markov::stream(0, 0), &[approaches.len() as u64])?;
    Ok(path.pop().map(|(_, weights)| weights))
}

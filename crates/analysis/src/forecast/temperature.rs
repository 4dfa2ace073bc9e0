//! The equilibrium of a softmax policy, followed as the temperature falls.

use meanpath_linalg::vector;

use super::Omissions;
use crate::field::{Equilibrium, Landscape, MeanOde, SoftmaxField};
use crate::request::Budget;
use crate::{BranchPoint, Error, Request, Softmax};

/// The temperature falls by this factor from one point of the branch to the next, so many times at most.
const COOLING: f64 = 0.7;
const MOST_POINTS: i32 = 60;
const BISECTIONS: usize = 10;

pub(super) fn temperature(
    field: &SoftmaxField<'_>,
    ode: &Landscape,
    request: &Request<'_>,
    omissions: &mut Omissions,
) -> Softmax {
    let mut softmax = Softmax { lipschitz: field.policy_lipschitz(), ..Softmax::default() };
    if let Some(rest) = ode.only_attractor().filter(|_| field.geometry.is_on_policy()) {
        softmax.sufficient_lipschitz =
            field.sufficient_lipschitz(&rest.point, request.budget()).ok();
    }
    let followed = follow_branch(
        field,
        &request.settings.start(field.geometry.space.basis().nrows()),
        &mut softmax,
        request.detail_budget(),
    );
    omissions.unless_failed("the equilibria at other temperatures", followed);
    softmax
}

/// Cools from where the policy is all but uniform to well below the case's own temperature.
fn follow_branch(
    field: &SoftmaxField<'_>,
    start: &[f64],
    softmax: &mut Softmax,
    budget: Budget<'_>,
) -> Result<(), Error> {
    budget.afford(1e4 * field.work())?;
    let (own, mut followed) = (field.temperature, field.hot_equilibrium()?);
    // About how far apart the action values are.
    let spread = softmax.lipschitz * own * vector::norm(&followed);
    let highest = (30.0 * spread).max(own);
    let lowest = (spread / 300.0).min(own).max(own * 1e-3);
    let mut known = Vec::new();
    for temperature in
        (0..MOST_POINTS).map(|k| highest * COOLING.powi(k)).take_while(|&t| t >= lowest * COOLING)
    {
        let found = field.equilibria_at(temperature, &known, budget)?;
        known = points(&found);
        if !is_sound(&found) && softmax.critical_temperature.is_none() && !softmax.branch.is_empty()
        {
            softmax.critical_temperature =
                Some(critical_temperature(field, temperature, &known, &followed, budget)?);
        }
        let apart = |equilibrium: &&Equilibrium| vector::distance(&equilibrium.point, &followed);
        let Some(nearest) = found.iter().min_by(|a, b| apart(a).total_cmp(&apart(b))) else {
            break;
        };
        followed.clone_from(&nearest.point);
        let point = field.geometry.chart(start).weights(&followed);
        softmax.branch.push(BranchPoint {
            temperature,
            point,
            abscissa: nearest.test.abscissa,
            equilibria: found.len(),
        });
    }
    Ok(())
}

/// The least temperature, just above `lost`, at which the equilibrium is unique and stable.
fn critical_temperature(
    field: &SoftmaxField<'_>,
    mut lost: f64,
    known: &[Vec<f64>],
    followed: &[f64],
    budget: Budget<'_>,
) -> Result<f64, Error> {
    let mut sound = lost / COOLING;
    let mut seeds = known.to_vec();
    for _ in 0..BISECTIONS {
        let middle = (lost * sound).sqrt();
        let found =
            field.equilibria_at(middle, &[&seeds[..], &[followed.to_vec()]].concat(), budget)?;
        if is_sound(&found) {
            sound = middle;
        } else {
            lost = middle;
            seeds = points(&found);
        }
    }
    Ok(sound)
}

fn is_sound(found: &[Equilibrium]) -> bool {
    matches!(found, [only] if only.is_hurwitz())
}

fn points(found: &[Equilibrium]) -> Vec<Vec<f64>> {
    found.iter().map(|equilibrium| equilibrium.point.clone()).collect()
}

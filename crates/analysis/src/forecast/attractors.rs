//! The places where runs can end, over all classes, and what the greedy policies there are worth.

use meanpath_linalg::vector;
use meanpath_markov::{Policy, RewardProcess};

use super::Omissions;
use crate::Error;
use crate::field::{Geometry, Rest};
use crate::judgement::Judged;
use crate::request::Budget;

/// Two values are equal if they differ by this share of the span from the worst to the best.
const EQUAL: f64 = 1e-9;

pub(crate) struct Destination {
    /// Its point and extent cover the main weights only.
    pub(crate) rest: Rest,
    /// The chance of ending there, where it is known exactly.
    pub(crate) chance: Option<f64>,
    pub(crate) policies: Option<PolicyValues>,
}

/// The greedy policies at an attractor. A run on a wall keeps switching between them.
pub(crate) struct PolicyValues {
    pub(crate) actions: Vec<Vec<usize>>,
    /// The true value of each at the start.
    pub(crate) values: Vec<f64>,
    pub(crate) optimum: Option<f64>,
    pub(crate) quality: Quality,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quality {
    Optimal,
    Suboptimal,
    Worst,
}

pub(super) fn destinations(
    judged: Judged<'_>,
    budget: Budget<'_>,
    omissions: &mut Omissions,
) -> Vec<Destination> {
    let mut all: Vec<Destination> = Vec::new();
    for (branch, ruling) in judged.classes() {
        let process = &branch.process;
        let main = |x: &[f64]| process.steps.main_part(x).to_vec();
        let is_certain = process.ode.only_attractor().is_some()
            && ruling.center().is_some()
            && judged.branches.len() > 1;
        let chance = branch.chance.filter(|_| is_certain);
        let rests: Vec<&Rest> = ruling
            .center()
            .map_or_else(|| process.ode.attractors().collect(), |center| vec![center]);
        for whole in rests {
            let extent = whole.extent.as_ref().map(|ends| ends.each_ref().map(|end| main(end)));
            let rest = Rest { point: main(&whole.point), extent, ..whole.clone() };
            if let Some(same) = all.iter_mut().find(|known| known.rest.is_at(&rest)) {
                same.chance = same.chance.zip(chance).map(|(earlier, more)| earlier + more);
                continue;
            }
            let policies =
                process.field.geometry().map(|geometry| policy_values(geometry, whole, budget));
            let policies = policies.and_then(|values| {
                omissions.unless_failed("the values of the greedy policies", values)
            });
            all.push(Destination { rest, chance, policies });
        }
    }
    all
}

fn policy_values(
    geometry: &Geometry<'_>,
    rest: &Rest,
    budget: Budget<'_>,
) -> Result<PolicyValues, Error> {
    budget.go_on()?;
    let (task, mdp) = (geometry.step.learner.task(), geometry.step.learner.task().mdp());
    task.check_is_complete()?;
    let around = [geometry.fan.cone_at(&geometry.space.coordinates(&rest.point))];
    let cones = if rest.cones.is_empty() { &around[..] } else { &rest.cones };
    let actions: Vec<Vec<usize>> = cones.iter().map(|cone| geometry.policy(cone)).collect();
    let mut values = Vec::new();
    for policy in &actions {
        values.push(mdp.start_value(
            &RewardProcess::new(mdp, &Policy::deterministic(mdp, policy)?)?.values()?,
        ));
    }
    let optimum = task.optimum().ok().map(|best| mdp.start_value(&best.values));
    let worst = mdp
        .with_negated_rewards()
        .policy_iteration()
        .ok()
        .map(|worst| -mdp.start_value(&worst.values));
    let size = vector::sup_norm(&[optimum.unwrap_or(0.0), worst.unwrap_or(0.0)]);
    let all_are = |bound: Option<f64>| {
        bound.is_some_and(|bound| values.iter().all(|value| (value - bound).abs() <= EQUAL * size))
    };
    let quality = match (all_are(optimum), all_are(worst)) {
        (true, _) => Quality::Optimal,
        (false, true) => Quality::Worst,
        (false, false) => Quality::Suboptimal,
    };
    Ok(PolicyValues { actions, values, optimum, quality })
}

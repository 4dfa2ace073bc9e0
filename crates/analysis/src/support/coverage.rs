//! What a log shows too little of, and which of its rows matter most.

use std::collections::BTreeMap;

use meanpath_sa::rule::{Operand, Successor};
use meanpath_sa::{Learner, Replay};

use crate::process::Process;
use crate::{Error, Push};

const MOST_PUSHES: usize = 5;

/// (Σρ)²/Σρ²: so many rows of the target's own would tell about as much.
pub(super) fn effective_rows(learner: &Learner, replay: &Replay) -> f64 {
    let (mut sum, mut square) = (0.0, 0.0);
    for &transition in replay.transitions() {
        let [target, behavior] = learner.task().chances(transition as usize);
        sum += target / behavior;
        square += (target / behavior).powi(2);
    }
    if square > 0.0 { sum * sum / square } else { 0.0 }
}

/// The weights whose feature is seen, but in too few units for resamples to show how it varies.
pub(super) fn rare_weights(learner: &Learner, replay: &Replay) -> Vec<usize> {
    const ENOUGH: usize = 5;
    let (features, actions) = (learner.features(), learner.task().mdp().actions());
    let mut units_of = vec![Vec::new(); features.count()];
    let mut lacking = features.count();
    for (unit, rows) in replay.log().units().into_iter().enumerate() {
        for index in rows {
            let (row, transition) = (replay.log().rows()[index], replay.transitions()[index]);
            let (state, action) = (row.state as usize, row.action as usize);
            let own = if learner.is_control() { state * actions + action } else { state };
            let counts =
                learner.is_control() || learner.task().chances(transition as usize)[0] > 0.0;
            for (weight, _) in features.row(own).filter(|entry| counts && entry.1 != 0.0) {
                let units = &mut units_of[weight];
                if units.len() < ENOUGH && units.last() != Some(&unit) {
                    units.push(unit);
                    lacking -= usize::from(units.len() == ENOUGH);
                }
            }
        }
        if lacking == 0 {
            break;
        }
    }
    (0..features.count()).filter(|&weight| (1..ENOUGH).contains(&units_of[weight].len())).collect()
}

/// The pairs that the target takes and the log never shows. A greedy action may be any.
pub(super) fn unseen_pairs(learner: &Learner, replay: &Replay) -> Vec<(usize, usize)> {
    if !replay.log().is_discrete() {
        return Vec::new();
    }
    let (task, actions) = (learner.task(), learner.task().mdp().actions());
    let is_greedy = learner.reads(|operand| matches!(operand, Operand::Next(Successor::Greedy(_))));
    let is_taken = |&pair: &usize| is_greedy || task.target().probabilities()[pair] > 0.0;
    task.unseen_pairs()
        .into_iter()
        .filter(is_taken)
        .map(|pair| (pair / actions, pair % actions))
        .collect()
}

/// The rows that do most to make a growing solution grow. Those with the same states and action count together.
pub(super) fn pushes(process: &Process<'_>, replay: &Replay) -> Result<Vec<Push>, Error> {
    let (Some(affine), Some(growth)) = (process.field.affine(), &process.ode.growth) else {
        return Ok(Vec::new());
    };
    let each = affine.pushes_along(&growth.direction, &affine.gains(&process.steps)?);
    let mut kinds = BTreeMap::new();
    for (row, push) in replay.log().rows().iter().zip(each) {
        let transition = [row.state, row.action, row.next].map(|number| number as usize);
        let named = replay.log().is_discrete().then_some(transition);
        let first = Push { row: row.place as usize, transition: named, count: 0, share: 0.0 };
        let kind = kinds.entry(transition).or_insert(first);
        kind.count += 1;
        kind.share += push;
    }
    let mut outward = Vec::from_iter(kinds.into_values().filter(|kind| kind.share > 0.0));
    let total: f64 = outward.iter().map(|kind| kind.share).sum();
    outward.sort_by(|a, b| b.share.total_cmp(&a.share));
    outward.truncate(MOST_PUSHES);
    Ok(outward.into_iter().map(|kind| Push { share: kind.share / total, ..kind }).collect())
}

//! The greedy cones of a closed class, and the affine piece of the mean field in each.

use meanpath_linalg::{Matrix, Subspace, dense, vector};
use meanpath_markov::{ClosedClass, Policy, PolicyChain, RewardProcess};
use meanpath_ode::{AffineField, Atlas, Cone, Fan};
use meanpath_sa::{Exploration, Settings};

use super::Greedy;
use crate::one_step::{Backup, OneStep};
use crate::text::number;
use crate::{Analysis, Attractor, Error, Request, Search};

/// The most cones that are enumerated, whatever the effort.
const MOST_CONES: usize = 500_000;

/// Everything here is in the coordinates of the span of the class's features. The rest of the
/// weights changes no value there.
pub(super) struct Geometry<'a> {
    pub(super) step: &'a OneStep<'a>,
    pub(super) class: &'a ClosedClass,
    space: Subspace,
    frozen: Vec<f64>,
    /// The features of each pair; empty outside the class.
    pub(super) phi: Vec<Vec<f64>>,
    /// A group for each state of the class, with an option for each action that it has.
    pub(super) fan: Fan,
    /// The first weights.
    pub(super) start: Vec<f64>,
}

/// Some cones, and whether they are all.
#[derive(Clone)]
pub(super) struct Cones {
    pub(super) atlas: Atlas,
    pub(super) is_complete: bool,
}

impl<'a> Geometry<'a> {
    pub(super) fn new(
        step: &'a OneStep<'a>,
        class: &'a ClosedClass,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let features = step.learner.features();
        let rows: Vec<usize> =
            class.states().iter().flat_map(|&state| step.rows_of(state)).collect();
        let (space, first) = (features.span(&rows)?, settings.start(0, features.count()));
        let mut phi = vec![Vec::new(); features.rows()];
        rows.iter().for_each(|&row| phi[row] = space.coordinates(&features.dense_row(row)));
        let groups = class
            .states()
            .iter()
            .map(|&state| step.rows_of(state).map(|row| phi[row].clone()).collect())
            .collect();
        let (frozen, start) =
            (vector::difference(&first, &space.project(&first)), space.coordinates(&first));
        Ok(Self {
            step,
            class,
            fan: Fan::new(space.dimension(), groups)?,
            space,
            frozen,
            phi,
            start,
        })
    }

    pub(super) fn dimension(&self) -> usize {
        self.space.dimension()
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = usize> + '_ {
        self.class.states().iter().flat_map(|&state| self.step.rows_of(state))
    }

    pub(super) fn weights(&self, coordinates: &[f64]) -> Vec<f64> {
        vector::plus_scaled(&self.frozen, 1.0, &self.space.embed(coordinates))
    }

    pub(super) fn direction(&self, coordinates: &[f64]) -> Vec<f64> {
        self.space.embed(coordinates)
    }

    pub(super) fn coordinates(&self, weights: &[f64]) -> Vec<f64> {
        self.space.coordinates(weights)
    }

    /// Whether the states on the way into the class move weights that the class does not.
    pub(super) fn leaves_residue(&self) -> Result<bool, Error> {
        let (learner, approaches) = (self.step.learner, self.class.approaches());
        let taken = |states: &[usize]| -> Vec<usize> {
            states
                .iter()
                .flat_map(|&state| learner.chain().leaving(state))
                .map(|k| learner.row(k.index))
                .collect()
        };
        let (own, features) = (taken(self.class.states()), learner.features());
        Ok(!approaches.is_empty()
            && features.span(&[&own[..], &taken(&approaches)].concat())?.dimension()
                > features.span(&own)?.dimension())
    }

    /// Every cone with an interior if the work allows, at `each` operations a cone; else a sample.
    pub(super) fn cones(&self, each: f64, request: &Request<'_>) -> Cones {
        let walking = 300.0 * (self.rows().count() * (self.dimension() + 2).pow(2)) as f64;
        let limit = ((request.work / (walking + each)) as usize).clamp(16, MOST_CONES);
        if let Some(atlas) = self.fan.atlas(limit) {
            return Cones { atlas, is_complete: true };
        }
        let search = Search {
            density: (limit.min(2000) / self.dimension().max(1)) as f64,
            ..Search::default()
        };
        let mut cones: Vec<Cone> = search
            .points(self.dimension(), 1.0, 10.0, 1.0)
            .iter()
            .map(|x| self.fan.cone_at(&self.off_the_axes(x)))
            .collect();
        cones.sort();
        cones.dedup();
        Cones { atlas: Atlas { cones, facets: Vec::new() }, is_complete: false }
    }

    /// Axes tend to lie on walls.
    pub(super) fn off_the_axes(&self, x: &[f64]) -> Vec<f64> {
        x.iter()
            .zip(1..)
            .map(|(entry, index)| entry + 1e-3 * vector::norm(x) * f64::from(index).sin())
            .collect()
    }

    /// The row that a cone chooses in each state of the class.
    pub(super) fn chosen_rows<'s>(
        &'s self,
        cone: &'s [usize],
    ) -> impl Iterator<Item = (usize, usize)> + 's {
        self.class
            .states()
            .iter()
            .zip(cone)
            .filter_map(|(&state, &option)| Some((state, self.step.rows_of(state).nth(option)?)))
    }

    /// A cone as an action for each state. Outside the class it is the first that the state has.
    pub(super) fn policy(&self, cone: &[usize]) -> Vec<usize> {
        let mdp = self.step.learner.task().mdp();
        let mut actions: Vec<usize> =
            (0..mdp.states()).map(|state| mdp.available(state).next().unwrap_or(0)).collect();
        self.chosen_rows(cone).for_each(|(state, row)| actions[state] = row % mdp.actions());
        actions
    }

    /// Action values that are greedy just where a cone is, with actions of equal features tied.
    pub(super) fn preferences(&self, cone: &[usize]) -> Vec<f64> {
        let mut preferences = vec![0.0; self.phi.len()];
        for (state, chosen) in self.chosen_rows(cone) {
            self.step
                .rows_of(state)
                .for_each(|row| preferences[row] = f64::from(self.phi[row] == self.phi[chosen]));
        }
        preferences
    }

    /// The field h = Aw + b when the policies are held at those of these action values. A fixed
    /// behavior has its `shares` given.
    pub(super) fn piece(
        &self,
        action_values: &[f64],
        exploration: Option<Exploration>,
        shares: Option<&[f64]>,
    ) -> Result<AffineField, Error> {
        let (mdp, dimension) = (self.step.learner.task().mdp(), self.dimension());
        let following = |exploration: Exploration| exploration.policy(mdp, action_values);
        let next = match (&self.step.backup, exploration) {
            (Backup::Following(Exploration::Softmax(_)), Some(softmax)) => following(softmax)?,
            (Backup::Following(backup), _) => following(*backup)?,
            (Backup::Fixed(_), _) => {
                return Err(Error::Unsupported(
                    "the next value does not follow the weights".into(),
                ));
            }
        };
        let shares = match (shares, exploration) {
            (None, Some(exploration)) => {
                let behavior = following(exploration)?;
                let law = PolicyChain::new(mdp, &behavior)?.chain.classes()?.time_shares();
                behavior
                    .probabilities()
                    .iter()
                    .enumerate()
                    .map(|(row, chance)| law[row / mdp.actions()] * chance)
                    .collect()
            }
            _ => shares.unwrap_or_default().to_vec(),
        };
        let mut next_phi = vec![0.0; mdp.states() * dimension];
        self.rows().for_each(|row| {
            vector::add_scaled(
                &mut next_phi[row / mdp.actions() * dimension..],
                next.probabilities()[row],
                &self.phi[row],
            )
        });

        let (mut matrix, mut offset) = (Matrix::zeros(dimension, dimension), vec![0.0; dimension]);
        for row in self.rows() {
            let mut gap = vector::scaled(self.step.own[row], &self.phi[row]);
            self.step.next.row(row).for_each(|(state, weight)| {
                vector::add_scaled(&mut gap, weight, &next_phi[state * dimension..])
            });
            dense::add_outer(&mut matrix, shares[row], &self.phi[row], &gap);
            vector::add_scaled(&mut offset, shares[row] * self.step.constant[row], &self.phi[row]);
        }
        Ok(AffineField::new(matrix, offset)?)
    }

    /// An attractor between these cones, with the true values of their policies.
    pub(super) fn attractor(
        &self,
        coordinates: &[f64],
        cones: &[Cone],
    ) -> Result<Attractor, Error> {
        let (task, mdp) = (self.step.learner.task(), self.step.learner.task().mdp());
        let policies: Vec<_> = cones.iter().map(|cone| self.policy(cone)).collect();
        let value = |actions: &Vec<usize>| {
            Ok(mdp.start_value(
                &RewardProcess::new(mdp, &Policy::deterministic(mdp, actions)?)?.values()?,
            ))
        };
        let policy_values: Vec<f64> = policies.iter().map(value).collect::<Result<_, Error>>()?;
        let optimal_value = task.optimum().ok().map(|optimum| mdp.start_value(&optimum.values));
        let worst_value = mdp
            .with_negated_rewards()
            .policy_iteration()
            .ok()
            .map(|worst| -mdp.start_value(&worst.values));
        let all_equal = |bound: Option<f64>| {
            bound.is_some_and(|bound| {
                policy_values
                    .iter()
                    .all(|value| (value - bound).abs() <= 1e-9 * (1.0 + bound.abs()))
            })
        };
        let quality = if all_equal(optimal_value) {
            "optimal"
        } else if all_equal(worst_value) {
            "the worst possible"
        } else {
            "suboptimal"
        };
        let greedy = Greedy { policies, policy_values, optimal_value, quality: quality.to_owned() };
        Ok(Attractor {
            point: self.weights(coordinates),
            greedy: Some(greedy),
            ..Attractor::default()
        })
    }
}

impl Analysis {
    /// Adds to the sentence how good the policies at the attractors are, unless all are optimal.
    pub(super) fn judge_policies(&mut self) {
        let all: Vec<&Greedy> = self
            .attractors
            .iter()
            .flatten()
            .filter_map(|attractor| attractor.greedy.as_ref())
            .collect();
        let bad: Vec<_> = all.iter().filter(|greedy| greedy.quality != "optimal").collect();
        let Some(worst) = bad.iter().min_by(|a, b| {
            vector::min(a.policy_values.clone()).total_cmp(&vector::min(b.policy_values.clone()))
        }) else {
            return;
        };
        let (value, optimum) = (
            number(vector::min(worst.policy_values.clone())),
            worst.optimal_value.map_or("unknown".into(), number),
        );
        self.sentence += &match (all.len(), worst.policies.len()) {
            (1, 1) => format!(
                " The greedy policy there is {}: it is worth {value}, and the optimum {optimum}.",
                worst.quality
            ),
            (1, _) => format!(
                " The greedy policy keeps switching there, and is worth as little as {value}; the optimum is {optimum}."
            ),
            (count, _) => format!(
                " At {} of the {count} the greedy policy is not optimal, and worth as little as {value} against {optimum}.",
                bad.len()
            ),
        };
    }
}

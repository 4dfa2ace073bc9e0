//! The slow field of an actor: the mean of its increment, with the critic at its limit for the policy at hand.

mod course;
mod survey;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use course::{Course, Ending};
use meanpath_linalg::{Matrix, Subspace, dense, vector};
use meanpath_markov::{ClosedClass, Features, Mdp, Policy};
use meanpath_sa::{ActorMean, Learner, Recursion};
use survey::Survey;

use super::{MeanOde, Slope, chord_slopes};
use crate::Error;
use crate::memo::Memo;

/// The critic and the traces are solved for with dense matrices of at most this size.
const LARGEST_DENSE: usize = 2500;

pub(crate) struct SlowField<'a> {
    mean: ActorMean<'a>,
    pub(crate) class: ClosedClass,
    features: &'a Features,
    /// The directions in which the critic's weights move.
    critic_directions: Subspace,
    /// A change of the actor's weights that changes some logit by about 1.
    pub(crate) unit: f64,
    /// By the first weights, and the steps of the critic's relative to each other.
    surveys: Memo<[Vec<f64>; 2], Arc<Survey>>,
}

/// All that goes with some weights u of the actor.
#[derive(Clone)]
pub(crate) struct Station {
    pub(crate) actor: Vec<f64>,
    /// θ*(u).
    pub(crate) critic: Vec<f64>,
    pub(crate) policy: Policy,
    /// The share of the steps that each state gets.
    pub(crate) law: Vec<f64>,
    pub(crate) velocity: Vec<f64>,
}

impl<'a> SlowField<'a> {
    pub(crate) fn new(learner: &'a Learner, class: &ClosedClass) -> Result<Self, Error> {
        let mean = ActorMean::new(learner, class)?;
        let features =
            learner.actor_features().ok_or(Error::unsupported("the rule has no actor"))?;
        if mean.critic_dimension().max(learner.chain().states()) > LARGEST_DENSE {
            return Err(Error::unsupported(format!(
                "the slow field of an actor is computed for at most {LARGEST_DENSE} states and weights of the critic"
            )));
        }
        let (matrix, _) = mean.frozen(&vec![0.0; features.count()])?.critic();
        let mut field = Self {
            critic_directions: range_of(&matrix)?,
            mean,
            class: class.clone(),
            features,
            unit: 1.0,
            surveys: Memo::default(),
        };
        let longest = vector::max(field.choices().map(|pair| vector::norm(&field.contrast(pair))));
        field.unit = if longest > 0.0 { longest.recip() } else { 1.0 };
        Ok(field)
    }

    pub(crate) fn learner(&self) -> &'a Learner {
        self.mean.learner()
    }

    pub(crate) fn mdp(&self) -> &'a Mdp {
        self.learner().task().mdp()
    }

    /// The entries of x that are the actor's.
    pub(crate) fn actor(&self) -> Range<usize> {
        self.mean.actor()
    }

    pub(crate) fn features(&self) -> &'a Features {
        self.features
    }

    pub(crate) fn has_critic(&self) -> bool {
        self.mean.critic_dimension() > 0
    }

    /// The pairs of the states in the class that have more than one action.
    pub(crate) fn choices(&self) -> impl Iterator<Item = usize> + '_ {
        let of_state = |&state: &usize| self.learner().pairs_of(state);
        self.class.states().iter().map(of_state).filter(|pairs| pairs.clone().count() > 1).flatten()
    }

    /// The actor's features of a pair, less the mean of those of its state's other actions.
    pub(crate) fn contrast(&self, pair: usize) -> Vec<f64> {
        let others =
            self.learner().pairs_of(pair / self.mdp().actions()).filter(|&other| other != pair);
        let (mut contrast, share) =
            (self.features.dense_row(pair), (others.clone().count() as f64).recip());
        others.for_each(|other| self.features.add_row(other, -share, &mut contrast));
        contrast
    }

    /// Whether states on the way into the class move weights of the critic that the class does not.
    pub(super) fn leaves_residue(&self) -> bool {
        let learner = self.learner();
        let rows = |state: usize| learner.chain().leaving(state).map(|k| learner.row(k.index));
        let span = |states: &[usize]| {
            let rows: Vec<usize> = states.iter().flat_map(|&state| rows(state)).collect();
            learner.features().span(&rows).map_or(0, |span| span.dimension())
        };
        self.has_critic()
            && span(&[self.class.states(), &self.class.approaches()].concat())
                > span(self.class.states())
    }

    /// The station at u, for a critic that began at the weights in `start`.
    pub(crate) fn at(&self, actor: &[f64], start: &[f64]) -> Result<Station, Error> {
        let frozen = self.mean.frozen(actor)?;
        let (matrix, offset) = frozen.critic();
        let critic = self.critic_limit(&matrix, &offset, self.mean.critic_part(start))?;
        let velocity = frozen.actor_velocity(&critic);
        if !vector::is_finite(&velocity) {
            return Err(Error::unsupported("the actor's mean increment is not finite"));
        }
        Ok(Station {
            actor: actor.to_vec(),
            critic,
            policy: frozen.policy,
            law: frozen.law,
            velocity,
        })
    }

    /// The w with Aw + b = 0 that differs from the start only in the directions that move.
    fn critic_limit(
        &self,
        matrix: &Matrix,
        offset: &[f64],
        start: Vec<f64>,
    ) -> Result<Vec<f64>, Error> {
        let directions = &self.critic_directions;
        if directions.dimension() == 0 {
            return Ok(start);
        }
        let mut system = directions.restrict(matrix);
        let drift = directions.coordinates(&vector::plus_scaled(
            offset,
            1.0,
            &dense::apply(matrix, &start),
        ));
        // A state's equation is as small as its share of the steps, which can be 0 but for rounding.
        let mut scales = row_scales(&system);
        for row in (0..scales.len()).filter(|&row| scales[row].is_infinite()).collect::<Vec<_>>() {
            (system[(row, row)], scales[row]) = (-1.0, 1.0);
        }
        let change = dense::solve(
            &dense::scaled_rows(&scales, &system),
            &vector::entrywise_product(&scales, &drift),
        )
        .map_err(|_| Error::unsupported("the critic has no single limit"))?;
        Ok(vector::plus_scaled(&start, -1.0, &directions.embed(&change)))
    }

    /// Whether the critic's limit at u repels, if each of its weights has this multiple of a step.
    pub(crate) fn is_critic_unstable(&self, actor: &[f64], gains: &[f64]) -> Result<bool, Error> {
        const ROUNDING: f64 = 1e-9;
        let (matrix, _) = self.mean.frozen(actor)?.critic();
        let matrix = self.critic_directions.restrict(&dense::scaled_rows(gains, &matrix));
        let size = matrix.nrows();
        let is_dominant = |i: usize| {
            (0..size).map(|j| matrix[(i, j)].abs()).sum::<f64>()
                <= -2.0 * matrix[(i, i)] * (1.0 + ROUNDING)
        };
        // Either of these is far cheaper than the eigenvalues, and one of them holds on-policy.
        if (0..size).all(is_dominant)
            || dense::is_positive_definite(&-dense::symmetric_part(&matrix))
        {
            return Ok(false);
        }
        let abscissa = vector::max(dense::eigenvalues(&matrix)?.into_iter().map(|(real, _)| real));
        Ok(abscissa > ROUNDING * matrix.norm_max())
    }

    /// All the weights at a station.
    pub(crate) fn weights(&self, station: &Station) -> Vec<f64> {
        self.mean.whole(&station.actor, &station.critic)
    }

    /// The policy at u.
    pub(crate) fn policy(&self, actor: &[f64]) -> Result<Policy, Error> {
        Ok(self
            .learner()
            .target_at(&self.mean.whole(actor, &vec![0.0; self.mean.critic_dimension()]))?)
    }

    /// The value of a policy at the start, or its average reward; −∞ if it may never end.
    pub(crate) fn value(&self, policy: &Policy) -> Result<f64, Error> {
        let worth = self.mdp().worth(policy)?;
        Ok(if worth.is_nan() { f64::NEG_INFINITY } else { worth })
    }

    /// The largest difference of a probability. A state that gets less than its share of the steps counts for that much less.
    pub(crate) fn gap(&self, policy: &Policy, other: &Policy, law: &[f64]) -> f64 {
        let (policy, other) = (policy.probabilities(), other.probabilities());
        self.choices()
            .map(|pair| self.importance(pair, law) * (policy[pair] - other[pair]).abs())
            .fold(0.0, f64::max)
    }

    fn importance(&self, pair: usize, law: &[f64]) -> f64 {
        (law[pair / self.mdp().actions()] * self.class.states().len() as f64).min(1.0)
    }

    /// About how many multiplications one station takes.
    pub(crate) fn station_work(&self) -> f64 {
        let (learner, critic) = (self.learner(), self.mean.critic_dimension() as f64);
        let states = learner.chain().states() as f64;
        let (traces, solves) =
            if learner.has_traces() { (learner.dimension() as f64, 4.0) } else { (0.0, 1.0) };
        let ages = learner.time_limit().unwrap_or(0) as f64;
        let of_transition = 3000.0
            + (20.0 + ages) * traces
            + 30.0 * self.features.matrix().entries() as f64 / states;
        5e4 + learner.chain().transition_count() as f64 * of_transition
            + solves * states.powi(3) / 3.0
            + critic.powi(3) / 2.0
    }
}

/// 1 over the largest entry of each row.
fn row_scales(matrix: &Matrix) -> Vec<f64> {
    (0..matrix.nrows()).map(|i| matrix.row(i).norm_max().recip()).collect()
}

/// The span of the columns, along the axes if it can be, since those keep rare states apart from common ones.
fn range_of(matrix: &Matrix) -> Result<Subspace, Error> {
    let scales: Vec<f64> = row_scales(matrix)
        .into_iter()
        .map(|scale| if scale.is_finite() { scale } else { 0.0 })
        .collect();
    let live: Vec<usize> = (0..scales.len()).filter(|&row| scales[row] > 0.0).collect();
    if live.is_empty()
        || Subspace::of_rows(&dense::scaled_rows(&scales, matrix))?.dimension() == live.len()
    {
        return Ok(Subspace::of_axes(scales.len(), &live));
    }
    Ok(Subspace::of_rows(&matrix.transpose().to_owned())?)
}

/// The field of the actor and the critic together, with neither of them faster.
impl MeanOde for SlowField<'_> {
    fn velocity(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        Ok(self.mean.frozen(&x[self.actor()])?.velocity(&self.mean.critic_part(x)))
    }

    fn slope(&self, x: &[f64]) -> Result<Slope, Error> {
        chord_slopes(self, x, [1e-5 * self.unit; 2]).map(Slope::Dense)
    }

    fn directions(&self) -> Cow<'_, Subspace> {
        Cow::Owned(Subspace::whole(self.learner().dimension()))
    }

    fn work(&self) -> f64 {
        2.0 * self.learner().dimension() as f64 * self.station_work()
    }
}

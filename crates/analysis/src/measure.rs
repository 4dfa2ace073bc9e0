//! The value error and the projected Bellman error of the weights.

use meanpath_linalg::{dense, vector};
use meanpath_markov::{Projection, TraceChain, weighted_norm};
use meanpath_ode::AffineField;
use meanpath_sa::rule::Successor;
use meanpath_sa::{AffineRule, Learner, Sampling};
use serde::{Deserialize, Serialize};

use crate::field::{LinearSystem, MeanField, OneStep};
use crate::{Error, Rows};

/// Beyond this many features, a dense matrix over them is not formed.
const LARGEST_DENSE: usize = 1200;

type ErrorFunction<'a> = dyn Fn(&[f64]) -> f64 + Send + Sync + 'a;

/// An error of the main weights. It is plain data, so that a cluster's workers can be sent one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measure(Form);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Form {
    /// The root of |Mx + offset|² + floor².
    Affine { matrix: Rows, offset: Vec<f64>, floor: f64 },
    /// |Φx − truth|, weighted.
    Values { weights: Vec<f64>, truth: Vec<f64> },
    /// |Π(TΦx − Φx)| for a one-step rule, weighted. A table needs no projection.
    Residual { weights: Vec<f64>, whitening: Option<Rows> },
}

impl Measure {
    /// The root mean squared error of the values, weighted by the stationary law. The truth is the
    /// target policy's values or, for a rule that improves its policy, the optimal ones.
    pub fn value(learner: &Learner) -> Result<Self, Error> {
        let (features, weights, truth) =
            (learner.features(), row_weights(learner)?, true_values(learner)?);
        if features.count() > LARGEST_DENSE
            || features.count().pow(2) >= features.matrix().entries()
        {
            return Ok(Self(Form::Values { weights, truth }));
        }
        let projection = Projection::new(features, &weights)?;
        let (best, root) =
            (projection.fit(&truth), projection.whitening() * features.gram(&weights));
        let (offset, floor) = (
            vector::scaled(-1.0, &dense::apply(&root, &best)),
            projection.value_error(&best, &truth)?,
        );
        Ok(Self(Form::Affine { matrix: dense::to_rows(&root), offset, floor }))
    }

    /// The root projected Bellman error |ΠT_λΦθ − Φθ|, with the λ and the emphasis of the rule's own
    /// trace. It is the mean of ρδe, measured in the inverse of the features' Gram matrix.
    pub fn bellman(learner: &Learner) -> Result<Self, Error> {
        let features = learner.features();
        if features.count() > LARGEST_DENSE && !features.is_tabular() {
            return Err(Error::Unsupported("there are too many features to project onto".into()));
        }
        let is_one_step = learner.affine().is_ok_and(|rule| rule.one_step_successor().is_some());
        if learner.rule().is_control() || (is_one_step && features.is_tabular()) {
            let weights = row_weights(learner)?;
            let whitening = (!features.is_tabular())
                .then(|| Projection::new(features, &weights))
                .transpose()?;
            return match is_one_step {
                true => Ok(Self(Form::Residual {
                    weights,
                    whitening: whitening.map(|projection| dense::to_rows(projection.whitening())),
                })),
                false => Err(Error::Unsupported("the rule has no Bellman operator".into())),
            };
        }
        let (field, emphasis) = expected_td_update(learner)?;
        let whitening = Projection::new(features, &emphasis)?.whitening().clone();
        let (matrix, offset) = (
            dense::to_rows(&(&whitening * field.matrix())),
            dense::apply(&whitening, field.offset()),
        );
        Ok(Self(Form::Affine { matrix, offset, floor: 0.0 }))
    }

    /// The error as a function of the main weights, given the learner that it was made for.
    pub fn gauge<'a>(&'a self, learner: Option<&'a Learner>) -> Box<ErrorFunction<'a>> {
        let norm = |matrix: &Rows, x: &[f64], offset: &[f64], floor: f64| {
            let entries = matrix
                .iter()
                .enumerate()
                .map(|(i, row)| vector::dot(row, x) + offset.get(i).unwrap_or(&0.0));
            entries.fold(floor * floor, |sum, entry| sum + entry * entry).sqrt()
        };
        let features = learner.map(|learner| learner.features().matrix());
        match (
            &self.0,
            features,
            learner
                .filter(|_| matches!(self.0, Form::Residual { .. }))
                .and_then(|l| OneStep::of(l, l.affine().ok()?)),
        ) {
            (Form::Affine { matrix, offset, floor }, ..) => {
                Box::new(move |x| norm(matrix, x, offset, *floor))
            }
            (Form::Values { weights, truth }, ..)
                if learner.is_some_and(|learner| learner.features().is_tabular()) =>
            {
                Box::new(move |x| weighted_norm(weights, &vector::difference(x, truth)))
            }
            (Form::Values { weights, truth }, Some(features), _) => Box::new(move |x| {
                weighted_norm(weights, &vector::difference(&features.apply(x), truth))
            }),
            (Form::Residual { weights, whitening }, _, Some(step)) => {
                Box::new(move |x| match whitening {
                    Some(whitening) => step
                        .velocity(weights, x)
                        .map_or(f64::NAN, |h| norm(whitening, &h, &[], 0.0)),
                    None => {
                        step.errors(x).map_or(f64::NAN, |errors| weighted_norm(weights, &errors))
                    }
                })
            }
            _ => Box::new(|_| f64::NAN),
        }
    }
}

/// The share of the updates that each row of the features gets; under exploration, that of the
/// uniform policy.
fn row_weights(learner: &Learner) -> Result<Vec<f64>, Error> {
    let mut weights = vec![0.0; learner.features().rows()];
    if learner.sampling() == Sampling::Synchronous {
        let share = 1.0 / learner.live_rows().count() as f64;
        learner.live_rows().for_each(|row| weights[row] = share);
    } else {
        for class in &learner.task().classes()?.closed {
            class
                .flows()
                .for_each(|(k, flow)| weights[learner.row(k.index)] += class.probability() * flow);
        }
    }
    Ok(weights)
}

fn true_values(learner: &Learner) -> Result<Vec<f64>, Error> {
    let (task, mdp) = (learner.task(), learner.task().mdp());
    let successor = learner.affine().ok().and_then(AffineRule::successor);
    Ok(match (successor, learner.exploration()) {
        _ if !learner.rule().is_control() => task.values()?.clone(),
        (Some(Successor::Expected), None) => mdp.action_values(task.values()?)?,
        (Some(Successor::Sampled), None) => mdp
            .action_values(&meanpath_markov::RewardProcess::new(mdp, task.behavior())?.values()?)?,
        _ => mdp.action_values(&task.optimum()?.values)?,
    })
}

/// The mean of ρδe as a field, and the mean multiple of φ that the trace takes in at each state.
/// A trace that has no exact mean is replaced by φ.
fn expected_td_update(learner: &Learner) -> Result<(AffineField, Vec<f64>), Error> {
    let with = |rule| Learner::new(learner.task().clone(), learner.features().clone(), rule);
    let is_exact = learner.affine().is_ok() && learner.features().count() <= LARGEST_DENSE;
    let residual = with(&if is_exact {
        learner.rule().bellman_residual()
    } else {
        meanpath_sa::algorithms::td(0.0)
    })?;
    let rule = residual.affine().map_err(|reason| Error::Unsupported(reason.to_string()))?;
    let system = LinearSystem::of_learner(&residual, rule, None)?;
    let count = learner.features().count();
    if count > LARGEST_DENSE {
        return Err(Error::Unsupported("there are too many features to project onto".into()));
    }
    let (mut matrix, mut offset, mut emphasis) = (
        meanpath_linalg::Matrix::zeros(count, count),
        vec![0.0; count],
        vec![0.0; system.chain.states()],
    );
    for class in &system.classes.closed {
        let noise = TraceChain::new(class.clone(), rule.traces.clone())?;
        let means = noise.mean()?;
        let field = MeanField::at(&system, &noise, &means)?.field;
        matrix += field.matrix() * class.probability();
        vector::add_scaled(&mut offset, class.probability(), field.offset());
        let one = [meanpath_markov::Input { gain: vec![1.0; emphasis.len()], times: None }];
        for input in rule
            .traces
            .iter()
            .find(|trace| trace.features.is_some())
            .map_or(&one[..], |trace| &trace.inputs)
        {
            let mass = &means[input.times.map_or(0, |trace| noise.components_of(trace).start)];
            emphasis
                .iter_mut()
                .zip(input.gain.iter().zip(mass))
                .for_each(|(sum, (gain, mass))| *sum += class.probability() * gain * mass);
        }
    }
    Ok((AffineField::new(matrix, offset)?, emphasis))
}

//! The value error and the projected Bellman error of the weights.

use std::array;

use meanpath_linalg::{Matrix, dense, vector};
use meanpath_markov::{Input, Projection, TraceChain, weighted_norm};
use meanpath_ode::AffineField;
use meanpath_sa::rule::{Rule, Successor};
use meanpath_sa::{Learner, Recursion, Sampling, algorithms};
use serde::{Deserialize, Serialize};

use crate::field::{LinearSystem, MeanField, OneStep, Outset, Parts};
use crate::{Error, Rows};

/// Beyond this many features, a dense matrix over them is not formed.
const LARGEST_DENSE: usize = 1200;

/// In entries of a dense matrix.
const COST_OF_A_SPARSE_ENTRY: usize = 3;
/// The most entries of a dense copy of the features.
const MOST_CELLS: usize = 1 << 20;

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
    /// The same, less its weighted mean. Values relative to the average reward are known up to a constant.
    Centered { weights: Vec<f64>, truth: Vec<f64> },
    /// |Π(TΦx − Φx)| for a one-step rule, weighted. A table needs no projection.
    Residual { weights: Vec<f64>, whitening: Option<Rows> },
}

impl Measure {
    /// The root mean squared error of the values, weighted by the stationary law. The truth is the
    /// target policy's values or, for a rule that improves its policy, the optimal ones.
    pub fn value(learner: &Learner) -> Result<Self, Error> {
        if learner.replay().is_some() {
            return Err(Error::unsupported("a log does not tell the true values"));
        }
        let features = learner.features();
        let (weights, truth) = (row_weights(learner)?, true_values(learner)?);
        if learner.task().mdp().is_average() {
            return Ok(Self(Form::Centered { weights, truth }));
        }
        let is_cheaper_by_rows = features.is_tabular()
            || features.count().pow(2) >= COST_OF_A_SPARSE_ENTRY * features.matrix().entries();
        if features.count() > LARGEST_DENSE || is_cheaper_by_rows {
            return Ok(Self(Form::Values { weights, truth }));
        }
        // By Pythagoras, the error is that of the best fit together with the distance from that fit.
        let projection = Projection::new(features, &weights)?;
        let best = projection.fit(&truth);
        let root_of_gram = projection.whitening() * features.gram(&weights);
        Ok(Self(Form::Affine {
            matrix: dense::to_rows(&root_of_gram),
            offset: vector::scaled(-1.0, &dense::apply(&root_of_gram, &best)),
            floor: projection.value_error(&best, &truth)?,
        }))
    }

    /// The root projected Bellman error |ΠT_λΦθ − Φθ|, with the λ and the emphasis of the rule's own
    /// trace. It is the mean of ρδe, measured in the inverse of the features' Gram matrix.
    pub fn bellman(learner: &Learner) -> Result<Self, Error> {
        let features = learner.features();
        if learner.task().mdp().is_average() {
            return Err(Error::unsupported(
                "it is defined for a discount, and not for the average reward",
            ));
        }
        let is_one_step = one_step(learner).is_some();
        if is_one_step && features.is_tabular() {
            return Ok(Self(Form::Residual { weights: row_weights(learner)?, whitening: None }));
        }
        if features.count() > LARGEST_DENSE {
            return Err(Error::unsupported("there are too many features to project onto"));
        }
        match (learner.is_control(), is_one_step) {
            (true, false) => Err(Error::unsupported("the rule has no Bellman operator")),
            (true, true) => {
                let weights = row_weights(learner)?;
                let whitening = dense::to_rows(Projection::new(features, &weights)?.whitening());
                Ok(Self(Form::Residual { weights, whitening: Some(whitening) }))
            }
            (false, _) => {
                let (field, emphasis) = expected_td_update(learner)?;
                let projection = Projection::new(features, &emphasis)?;
                Ok(Self(Form::Affine {
                    matrix: dense::to_rows(&(projection.whitening() * field.matrix())),
                    offset: dense::apply(projection.whitening(), field.offset()),
                    floor: 0.0,
                }))
            }
        }
    }

    /// The error as a function of the main weights, given the learner that it was made for.
    pub fn gauge<'a>(&'a self, learner: Option<&'a Learner>) -> Box<ErrorFunction<'a>> {
        self.try_gauge(learner).unwrap_or_else(|| Box::new(|_| f64::NAN))
    }

    fn try_gauge<'a>(&'a self, learner: Option<&'a Learner>) -> Option<Box<ErrorFunction<'a>>> {
        Some(match &self.0 {
            Form::Affine { matrix, offset, floor } => {
                let norm = AffineNorm::new(matrix, offset, *floor);
                Box::new(move |x| norm.at(x))
            }
            Form::Values { weights, truth } => {
                let features = learner?.features();
                if features.is_tabular() {
                    return Some(Box::new(|x| {
                        weighted_norm(weights, &vector::difference(x, truth))
                    }));
                }
                Box::new(move |x| {
                    let mut square = 0.0;
                    for (row, (weight, truth)) in
                        weights.iter().zip(truth).enumerate().filter(|(_, own)| *own.0 > 0.0)
                    {
                        square += weight * (features.dot(row, x) - truth).powi(2);
                    }
                    square.sqrt()
                })
            }
            Form::Centered { weights, truth } => {
                let features = learner?.features();
                Box::new(move |x| {
                    let errors = vector::difference(&features.matrix().apply(x), truth);
                    let mean = vector::dot(weights, &errors);
                    weighted_norm(
                        weights,
                        &errors.iter().map(|error| error - mean).collect::<Vec<_>>(),
                    )
                })
            }
            Form::Residual { weights, whitening: None } => {
                let step = one_step(learner?)?;
                Box::new(move |x| {
                    step.errors(x).map_or(f64::NAN, |errors| weighted_norm(weights, &errors))
                })
            }
            Form::Residual { weights, whitening: Some(whitening) } => {
                whitened_velocity(one_step(learner?)?, weights, whitening)
            }
        })
    }
}

/// x ↦ |W h(x)|, for the mean field h under these shares of the rows.
fn whitened_velocity<'a>(
    step: OneStep<'a>,
    shares: &'a [f64],
    whitening: &Rows,
) -> Box<ErrorFunction<'a>> {
    let features = step.learner.features().matrix();
    let cells = features.height() * features.width();
    if cells > MOST_CELLS.min(COST_OF_A_SPARSE_ENTRY * features.entries()) {
        let norm = AffineNorm::new(whitening, &[], 0.0);
        return Box::new(move |x| step.velocity(shares, x).map_or(f64::NAN, |h| norm.at(&h)));
    }
    // The field is affine in the weights and the states' values together, so the sum over the rows is done once.
    let (mut matrix, mut offset) = (Vec::new(), Vec::new());
    for axis in whitening {
        let of_rows = vector::entrywise_product(shares, &features.apply(axis));
        let of_weights = features.apply_transpose(&vector::entrywise_product(&of_rows, &step.own));
        matrix.push([of_weights, step.next.apply_transpose(&of_rows)].concat());
        offset.push(vector::dot(&of_rows, &step.constant));
    }
    let (norm, features) = (AffineNorm::new(&matrix, &offset, 0.0), features.to_dense());
    Box::new(move |x| match step.state_values(&dense::apply(&features, x)) {
        Ok(values) => norm.at(&[x, &values].concat()),
        Err(_) => f64::NAN,
    })
}

/// The learner's update as a multiple of φ, at small steps.
fn one_step(learner: &Learner) -> Option<OneStep<'_>> {
    OneStep::of(if learner.lags() { learner.at_small_steps().ok()?.0 } else { learner })
}

/// x ↦ the root of |Mx + offset|² + floor².
struct AffineNorm {
    /// Some rows at a time: their offsets, and their columns.
    strips: Vec<([f64; Self::STRIP], Vec<[f64; Self::STRIP]>)>,
    floor: f64,
}

impl AffineNorm {
    /// The sums of so many rows stay in registers.
    const STRIP: usize = 8;

    /// An empty offset counts as 0.
    fn new(matrix: &Rows, offset: &[f64], floor: f64) -> Self {
        let mut strips = Vec::new();
        for (rows, first) in matrix.chunks(Self::STRIP).zip((0..).step_by(Self::STRIP)) {
            let column = |j: usize| array::from_fn(|i| rows.get(i).map_or(0.0, |row| row[j]));
            let offsets = array::from_fn(|i| offset.get(first + i).copied().unwrap_or(0.0));
            strips.push((offsets, (0..rows[0].len()).map(column).collect()));
        }
        Self { strips, floor }
    }

    fn at(&self, x: &[f64]) -> f64 {
        let mut square = self.floor * self.floor;
        for (offsets, columns) in &self.strips {
            let mut sums = *offsets;
            for (column, x) in columns.iter().zip(x) {
                sums = array::from_fn(|i| sums[i] + x * column[i]);
            }
            square += vector::dot(&sums, &sums);
        }
        square.sqrt()
    }
}

fn check_has_fixed_target(learner: &Learner) -> Result<(), Error> {
    match learner.actor_features() {
        Some(_) => Err(Error::unsupported("the values that a critic learns change with its actor")),
        None => Ok(()),
    }
}

/// The share of the updates that each row of the features gets; under exploration, that of the
/// uniform policy.
fn row_weights(learner: &Learner) -> Result<Vec<f64>, Error> {
    check_has_fixed_target(learner)?;
    let mut weights = vec![0.0; learner.features().rows()];
    if *learner.sampling() == Sampling::Synchronous {
        let share = 1.0 / learner.live_rows().count() as f64;
        for row in learner.live_rows() {
            weights[row] = share;
        }
    } else if learner.sampling().has_given_law() || learner.task().mdp().time_limit().is_some() {
        let law = learner.chain().start();
        for k in learner.chain().transitions() {
            weights[learner.row(k.index)] += law[k.from] * k.probability;
        }
    } else {
        for class in &learner.task().classes()?.closed {
            for (transition, flow) in class.flows() {
                weights[learner.row(transition.index)] += class.probability() * flow;
            }
        }
    }
    Ok(weights)
}

fn true_values(learner: &Learner) -> Result<Vec<f64>, Error> {
    let (task, mdp) = (learner.task(), learner.task().mdp());
    Ok(match (learner.successor(), learner.exploration()) {
        _ if !learner.is_control() => task.values()?.clone(),
        (Some(Successor::Expected), None) => mdp.action_values(task.values()?)?,
        (Some(Successor::Sampled), None) => mdp.action_values(&mdp.values(task.behavior())?)?,
        _ => mdp.action_values(&task.optimum()?.values)?,
    })
}

/// The mean of ρδe as a field, and the mean multiple of φ that the trace takes in at each state.
/// A trace that has no exact mean is replaced by φ. A log is weighted by its own frequencies.
fn expected_td_update(learner: &Learner) -> Result<(AffineField, Vec<f64>), Error> {
    check_has_fixed_target(learner)?;
    let sampling = Some(learner.sampling().clone())
        .filter(|own| matches!(own, Sampling::States(_)) && learner.replay().is_none())
        .unwrap_or_default();
    let of_rule = |rule: &Rule| {
        Learner::sampled(
            learner.task().clone(),
            learner.features().clone(),
            rule,
            sampling.clone(),
            None,
        )
    };
    let (own, plain) =
        (of_rule(&learner.rule().bellman_residual()), of_rule(&algorithms::td(0.0))?);
    let own = own
        .as_ref()
        .ok()
        .and_then(|own| if own.lags() { Some(own.at_small_steps().ok()?.0) } else { Some(own) });
    let residual = own
        .filter(|own| {
            own.layout().is_single()
                && if own.time_limit().is_some() || own.replay().is_some() {
                    own.affine_in_context().is_ok()
                } else {
                    own.affine().is_ok()
                }
        })
        .unwrap_or(&plain);
    let rule = residual.affine_in_context().map_err(Error::unsupported)?;
    let system = LinearSystem::of_learner(residual, None, Outset::USUAL)?;
    if let Some(log) = system.log {
        let noise = TraceChain::new(system.classes.closed[0].clone(), rule.traces.clone())?;
        return Ok((
            Parts::of(&system, log, &noise).field(&system)?.field,
            log.replay.law().to_vec(),
        ));
    }
    let (count, states) = (learner.features().count(), system.chain.states());
    let plain_features = [Input { gain: vec![1.0; states], times: None }];
    let trace = rule.traces.iter().find(|trace| trace.features.is_some());
    let inputs = trace.map_or(&plain_features[..], |trace| &trace.inputs);

    let mut matrix = Matrix::zeros(count, count);
    let (mut offset, mut emphasis) = (vec![0.0; count], vec![0.0; learner.chain().states()]);
    for class in &system.classes.closed {
        let noise = TraceChain::new(class.clone(), rule.traces.clone())?;
        let means = noise.mean()?;
        let field = MeanField::at(&system, &noise, &means)?.field;
        matrix += field.matrix() * class.probability();
        vector::add_scaled(&mut offset, class.probability(), field.offset());
        for input in inputs {
            let mass = &means[input.times.map_or(0, |trace| noise.components_of(trace).start)];
            for state in 0..states {
                emphasis[system.origins.as_ref().map_or(state, |origins| origins[state])] +=
                    class.probability() * input.gain[state] * mass[state];
            }
        }
    }
    Ok((AffineField::new(matrix, offset)?, emphasis))
}

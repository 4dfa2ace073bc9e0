//! The exact mean of the increments of a rule with an actor, while the actor's weights u stand still.
//!
//! The policy is then fixed. So the mean is a finite sum over the transitions, with each trace at its mean given
//! the transition, and the other blocks, the *critic*, have an affine field.

mod traces;

use std::ops::Range;

use meanpath_formula::{Expr, Program};
use meanpath_linalg::{Matrix, dense, vector};
use meanpath_markov::{ClosedClass, Policy};

use super::moment::Moment;
use super::{Experience, Step};
use crate::rule::{Block, Operand, Reference, Successor, Variable};
use crate::{Error, Learner};

/// A transition that is rarer than this is left out, so that its state's share can be divided by.
const NEVER: f64 = 1e-280;

/// What does not depend on u.
pub struct ActorMean<'a> {
    learner: &'a Learner,
    class: ClosedClass,
    actor: Block,
    critic: Vec<CriticTerm>,
    /// The coefficient of each of those.
    coefficients: Program,
}

/// `target` += c · (v·w) · `direction`, where the `probe` (v, w) may be absent.
struct CriticTerm {
    target: Block,
    direction: Operand,
    probe: Option<(Operand, Block)>,
}

/// The noise in the long run, at one u.
pub struct Frozen<'a> {
    mean: &'a ActorMean<'a>,
    /// All the weights, with the critic's at 0.
    x: Vec<f64>,
    /// π.
    pub policy: Policy,
    /// The share of the steps that each state gets.
    pub law: Vec<f64>,
    noises: Vec<Noise>,
}

#[derive(Clone)]
struct Noise {
    step: Step,
    y: Experience,
    /// Its share of the steps.
    flow: f64,
}

fn unfit(reason: &str) -> Error {
    Error::Rule(format!("the slow field of an actor is known only if {reason}"))
}

impl<'a> ActorMean<'a> {
    /// The mean within one closed class of the learner's chain.
    pub fn new(learner: &'a Learner, class: &ClosedClass) -> Result<Self, Error> {
        let expansion = &learner.expansion;
        let actor = expansion.actor.ok_or(Error::Incompatible("the rule has no actor"))?;
        check_is_finite_sum(learner)?;
        let is_critic = |operand: Operand| operand.block().is_some_and(|block| block != actor);
        let probe = |index: usize| match expansion.variables[index] {
            Variable::Dot(Operand::Weights(block), own)
            | Variable::Dot(own, Operand::Weights(block))
                if block != actor =>
            {
                Some((own, block))
            }
            _ => None,
        };
        let not_affine = || unfit("the critic's increment is affine in its weights");
        let (mut critic, mut coefficients) = (Vec::new(), Vec::new());
        for (&(target, direction), coefficient) in &expansion.terms {
            if target == actor {
                continue;
            }
            let (constant, slopes) =
                coefficient.affine_parts(|index| probe(index).is_some()).ok_or_else(not_affine)?;
            let slopes = slopes.into_iter().map(|(index, slope)| (probe(index), slope));
            for (probe, part) in slopes.chain([(None, constant)]) {
                let is_square =
                    probe.is_some_and(|(own, _)| is_critic(own) || is_critic(direction));
                let mut operands = expansion.variables_of(&part).flat_map(Variable::operands);
                let is_bent = |operand| matches!(operand, Operand::Entrywise(_));
                if is_square
                    || is_bent(direction)
                    || probe.is_some_and(|(own, _)| is_bent(own))
                    || operands.any(is_bent)
                {
                    return Err(not_affine());
                }
                critic.push(CriticTerm { target, direction, probe });
                coefficients.push(part);
            }
        }
        Ok(Self {
            learner,
            class: class.clone(),
            actor,
            critic,
            coefficients: Program::new(&coefficients),
        })
    }

    /// The learner.
    pub fn learner(&self) -> &'a Learner {
        self.learner
    }

    /// The entries of x that are u.
    pub fn actor(&self) -> Range<usize> {
        self.learner.layout.of(self.actor)
    }

    /// The other entries of x, in their order.
    pub fn critic_part(&self, x: &[f64]) -> Vec<f64> {
        [&x[..self.actor().start], &x[self.actor().end..]].concat()
    }

    /// The x that has these two parts.
    pub fn whole(&self, actor: &[f64], critic: &[f64]) -> Vec<f64> {
        let (before, after) = critic.split_at(self.actor().start);
        [before, actor, after].concat()
    }

    /// The number of the critic's weights.
    pub fn critic_dimension(&self) -> usize {
        self.learner.layout.dimension() - self.actor().len()
    }

    /// Where a block begins among the critic's weights.
    fn first(&self, block: Block) -> usize {
        let first = self.learner.layout.of(block).start;
        if first > self.actor().start { first - self.actor().len() } else { first }
    }

    /// The noise at u.
    pub fn frozen(&self, actor: &[f64]) -> Result<Frozen<'_>, Error> {
        let learner = self.learner;
        let x = self.whole(actor, &vec![0.0; self.critic_dimension()]);
        let policy = learner.target_at(&x)?;
        let behavior = if learner.acts_by_weights() { &policy } else { learner.task.behavior() };
        let law = match learner.acts_by_weights() {
            true => learner.sampling_law(behavior, Some(&self.class))?,
            false => self.class.law(),
        };

        let mut noises = Vec::new();
        let rows: Vec<&[f64]> =
            policy.probabilities().chunks(learner.task.mdp().actions()).collect();
        for k in learner.chain.transitions() {
            let chance = behavior.probabilities()[learner.pair(k.index)];
            let flow = law[k.from] * chance * learner.outcome(k.index).probability;
            for (next_pair, share) in learner.next_pairs(k.index, behavior) {
                if flow * share > NEVER {
                    let y = Experience {
                        chances: rows[k.from].to_vec(),
                        draws: learner.expansion.draws.iter().map(|law| law.mean()).collect(),
                        ..Experience::default()
                    };
                    let step = Step { transition: k.index, next_pair, ..Step::default() };
                    noises.push(Noise { step, y, flow: flow * share });
                }
            }
        }
        if learner.has_traces() {
            traces::add_traces(learner, &mut noises, &law)?;
        }
        Ok(Frozen { mean: self, x, policy, law, noises })
    }
}

fn check_is_finite_sum(learner: &Learner) -> Result<(), Error> {
    let expansion = &learner.expansion;
    let reads =
        |expr: &Expr, is_meant: fn(&Variable) -> bool| expansion.variables_of(expr).any(is_meant);
    let looks_back =
        |expr: &Expr| reads(expr, |variable| matches!(variable, Variable::Previous(_)));
    let looks_ahead = |expr: &Expr| {
        reads(expr, |own| {
            !matches!(own, Variable::Previous(_) | Variable::PerState { at_next: false, .. })
        })
    };
    let is_chosen = |operand| {
        matches!(
            operand,
            Operand::Next(Successor::Greedy(_)) | Operand::Reference(Reference::Best(_))
        )
    };
    let is_sampled =
        |variable: &Variable| variable.operands().contains(&Operand::Next(Successor::Sampled));
    let mut inputs = expansion.traces.iter().map(|trace| &trace.input);
    if !learner.has_finite_mean() || learner.tosses_coin() || learner.reads(is_chosen) {
        Err(unfit(
            "the rule is linear in its traces, and has no other memory, no coin and no greedy action",
        ))
    } else if inputs.any(looks_back)
        || expansion.terms.values().chain(&expansion.entrywise).any(looks_back)
    {
        Err(unfit("nothing but the decay of a trace reads the step before"))
    } else if expansion.traces.iter().any(|trace| looks_ahead(&trace.decay)) {
        Err(unfit("the decay of a trace reads nothing of its own step but the state"))
    } else if learner.has_traces() && expansion.variables.iter().any(is_sampled) {
        Err(unfit("a rule with a trace does not read the next action"))
    } else {
        Ok(())
    }
}

impl Frozen<'_> {
    /// The A and the b of the critic's mean field Aw + b.
    pub fn critic(&self) -> (Matrix, Vec<f64>) {
        let (mean, dimension) = (self.mean, self.mean.critic_dimension());
        let (mut matrix, mut offset) = (Matrix::zeros(dimension, dimension), vec![0.0; dimension]);
        for Noise { step, y, flow } in self.noises.iter().filter(|_| dimension > 0) {
            let moment = Moment::new(mean.learner, *step, y, &self.x);
            for (term, coefficient) in mean.critic.iter().zip(moment.evaluate(&mean.coefficients)) {
                let (rows, size) = (mean.first(term.target), flow * coefficient);
                match (term.direction, term.probe) {
                    (Operand::Weights(block), _) if block != mean.actor => {
                        for j in 0..mean.learner.layout.of(block).len() {
                            matrix[(rows + j, mean.first(block) + j)] += size;
                        }
                    }
                    (direction, None) => moment.add_to(&mut offset[rows..], size, direction),
                    (direction, Some((probe, block))) => moment.visit(probe, |j, entry| {
                        let column = matrix.col_as_slice_mut(mean.first(block) + j);
                        moment.add_to(&mut column[rows..], size * entry, direction);
                    }),
                }
            }
        }
        (matrix, offset)
    }

    /// The mean of the actor's increment, given the critic's weights.
    pub fn actor_velocity(&self, critic: &[f64]) -> Vec<f64> {
        let mean = self.mean;
        let x = mean.whole(&self.x[mean.actor()], critic);
        let mut velocity = vec![0.0; mean.actor().len()];
        for Noise { step, y, flow } in &self.noises {
            let moment = Moment::new(mean.learner, *step, y, &x);
            for ((_, direction), coefficient) in
                moment.terms().filter(|((block, _), _)| *block == mean.actor)
            {
                moment.add_to(&mut velocity, flow * coefficient, direction);
            }
        }
        velocity
    }

    /// The mean of the increment of all the weights, given the critic's.
    pub fn velocity(&self, critic: &[f64]) -> Vec<f64> {
        let (matrix, offset) = self.critic();
        let of_critic = vector::plus_scaled(&offset, 1.0, &dense::apply(&matrix, critic));
        self.mean.whole(&self.actor_velocity(critic), &of_critic)
    }
}

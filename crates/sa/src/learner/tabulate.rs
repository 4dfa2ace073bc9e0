//! A rule's coefficients and traces, worked out for each transition of a context.

use meanpath_formula::{Expr, Program};
use meanpath_linalg::{Sparse, vector};
use meanpath_markov::{ClosedClass, Features, Input, Trace, TraceChain};

use super::context::Move;
use super::{Context, Experience, Step};
use crate::rule::{ExpandedTrace, Operand, Quantity, Shape, Variable};
use crate::{Error, Learner, NotAffine};

pub(super) struct Tabulator<'a> {
    pub(super) learner: &'a Learner,
    pub(super) context: &'a Context,
    /// Each lookback at each of the learner's transitions.
    lookbacks: Vec<Vec<f64>>,
}

/// A transition of the learner, after another if there was one.
type Pair = (Option<usize>, usize);

impl<'a> Tabulator<'a> {
    pub(super) fn new(learner: &'a Learner, context: &'a Context) -> Result<Self, NotAffine> {
        let mut tabulator = Self { learner, context, lookbacks: Vec::new() };
        for lookback in &learner.expansion.lookbacks {
            let mut column =
                tabulator.at(lookback, (0..learner.chain.transition_count()).map(|k| (None, k)))?;
            for (transition, value) in column.iter_mut().enumerate() {
                *value = if learner.is_cut_after(transition) { 0.0 } else { *value };
            }
            tabulator.lookbacks.push(column);
        }
        Ok(tabulator)
    }

    fn moves(&self) -> impl Iterator<Item = Move> + '_ {
        self.context.chain().transitions().map(|k| self.context.meaning(k))
    }

    /// A move out of each node, or else any move.
    fn nodes(&self) -> impl Iterator<Item = Pair> + '_ {
        let chain = self.context.chain();
        (0..chain.states()).map(|node| {
            let own = chain
                .leaving(node)
                .chain(chain.transitions())
                .next()
                .map(|k| self.context.meaning(k));
            own.map_or((None, 0), |own| (own.before, own.transition))
        })
    }

    /// The value at every transition of an expression that cannot see the weights.
    pub(super) fn at_transitions(&self, expr: &Expr) -> Result<Vec<f64>, NotAffine> {
        match self.context.is_plain() {
            true => self.at(expr, (0..self.context.chain().transition_count()).map(|k| (None, k))),
            false => self.at(expr, self.moves().map(|own| (own.before, own.transition))),
        }
    }

    fn at(
        &self,
        expr: &Expr,
        mut places: impl Iterator<Item = Pair>,
    ) -> Result<Vec<f64>, NotAffine> {
        const WIDTH: usize = 256;
        let learner = self.learner;
        for variable in learner.expansion.variables_of(expr) {
            match variable {
                Variable::Previous(_) => {}
                _ if variable.is_of_outcome() => {}
                Variable::Quantity(Quantity::Coin) => return Err(NotAffine::Reads("a coin")),
                Variable::IsGreedy => return Err(NotAffine::Reads("whether the action is greedy")),
                Variable::Draw(_) => return Err(NotAffine::Reads("a random draw")),
                Variable::Step(_) | Variable::Count => return Err(NotAffine::Reads("the time")),
                _ => return Err(NotAffine::Reads("an inner product without the weights")),
            }
        }
        let program = Program::new([expr]);
        let (mut batch, mut values) = (program.batch(WIDTH), Vec::new());
        loop {
            let some: Vec<Pair> = places.by_ref().take(WIDTH).collect();
            batch.run(|index, column| {
                for (value, &(before, transition)) in column.iter_mut().zip(&some) {
                    *value = match &learner.expansion.variables[index] {
                        Variable::Previous(lookback) => {
                            before.map_or(0.0, |k| self.lookbacks[*lookback][k])
                        }
                        variable => learner.outcome_value(variable, transition),
                    };
                }
            });
            values.extend(&batch.output(0)[..some.len()]);
            if some.len() < WIDTH {
                return if vector::is_finite(&values) {
                    Ok(values)
                } else {
                    Err(NotAffine::NotFinite)
                };
            }
        }
    }

    /// φ at each node.
    pub(super) fn features(&self) -> Features {
        let (learner, features) = (self.learner, &self.learner.features);
        let chain = self.context.chain();
        let are_rows = || {
            chain.states() == features.rows()
                && chain.transitions().all(|k| learner.row(self.context.origin(k.index)) == k.from)
        };
        match !learner.is_control && (self.context.is_plain() || are_rows()) {
            true => features.clone(),
            false => Sparse::from_rows(
                features.count(),
                self.nodes().map(|(_, k)| features.row(learner.row(k))),
            )
            .into(),
        }
    }

    pub(super) fn traces(&self) -> Result<Vec<Trace>, NotAffine> {
        let features = self.learner.has_traces().then(|| self.features());
        self.learner
            .expansion
            .traces
            .iter()
            .map(|trace| self.trace(trace, features.as_ref()))
            .collect()
    }

    fn trace(
        &self,
        trace: &ExpandedTrace,
        features: Option<&Features>,
    ) -> Result<Trace, NotAffine> {
        let mut inputs = Vec::new();
        for (times, factor) in
            self.learner.expansion.split_by_scalar_trace(&trace.input).ok_or(NotAffine::InTraces)?
        {
            inputs.push(Input { gain: self.at(&factor, self.nodes())?, times });
        }
        Ok(Trace {
            decay: self.at(&trace.decay, self.moves().map(|own| (own.remembered(), own.after)))?,
            delays: trace.delays,
            inputs,
            features: features.filter(|_| trace.shape == Shape::Features).cloned(),
        })
    }
}

impl Learner {
    /// Whether the mean of the increment is a finite sum, however curved it is in the weights: it has no
    /// memory but traces, which enter linearly, and no random draws.
    pub fn has_finite_mean(&self) -> bool {
        let expansion = &self.expansion;
        let is_trace = |operand: &Operand| matches!(operand, Operand::Trace(_));
        let traces_in = |variable: &Variable| {
            usize::from(matches!(variable, Variable::Trace(_)))
                + variable.operands().into_iter().filter(is_trace).count()
        };
        let degree = |expr: &Expr| expr.degree(|index| traces_in(&expansion.variables[index]) > 0);
        let is_linear = |expr: &Expr, room: u32| degree(expr).is_some_and(|degree| degree <= room);
        let is_draw = |index: usize| matches!(expansion.variables[index], Variable::Draw(_));
        let of_traces = expansion.traces.iter().flat_map(|trace| [&trace.decay, &trace.input]);
        let mut inner = of_traces.chain(&expansion.entrywise).chain(&expansion.lookbacks);
        !self.lags()
            && !self.compiled.reads_greediness
            && inner.all(|expr| expr.degree(is_draw) == Some(0))
            && expansion.terms.values().all(|factor| matches!(factor.degree(is_draw), Some(0 | 1)))
            && expansion.variables.iter().all(|variable| traces_in(variable) <= 1)
            && expansion.entrywise.iter().all(|entry| is_linear(entry, 0))
            && expansion.traces.iter().all(|trace| is_linear(&trace.input, 1))
            && expansion
                .terms
                .iter()
                .all(|((_, along), factor)| is_linear(factor, u32::from(!is_trace(along))))
    }

    /// The terms of that sum in a closed class, while the weights are x: each noise with its traces at their
    /// conditional mean, and its stationary probability.
    pub fn mean_experiences(
        &self,
        x: &[f64],
        class: &ClosedClass,
    ) -> Result<Vec<(Experience, f64)>, Error> {
        let unfit = |reason: NotAffine| Error::Rule(reason.to_string());
        let behavior = self.behavior_at(x)?;
        let start = if self.sampling().redraws() {
            self.sampling_law(&behavior, None)?
        } else {
            self.start_within(class)
        };
        let context = self.context(&behavior, &start).map_err(unfit)?;
        let traces = Tabulator::new(self, &context)
            .and_then(|tabulator| tabulator.traces())
            .map_err(unfit)?;
        let coins: &[bool] = if self.compiled.tosses_coin { &[false, true] } else { &[false] };

        let mut all = Vec::new();
        for class in context.classes()?.closed {
            let noise = TraceChain::new(class.clone(), traces.clone())?;
            let (law, means) = (class.law(), noise.mean()?);
            for (k, flow) in class.flows().filter(|&(_, flow)| flow > f64::MIN_POSITIVE) {
                let Move { before, transition, next_pair, .. } = context.meaning(k);
                let given_node = |trace: usize| {
                    means[noise.components_of(trace)].iter().map(|mean| mean[k.from] / law[k.from])
                };
                for &coin in coins {
                    let experience = Experience {
                        step: Some(Step { transition, next_pair, coin, ..Step::default() }),
                        lookbacks: self.lookbacks(before),
                        traces: (0..traces.len())
                            .map(|trace| given_node(trace).collect())
                            .collect(),
                        draws: self.expansion.draws.iter().map(|law| law.mean()).collect(),
                        ..Experience::default()
                    };
                    all.push((experience, class.probability() * flow / coins.len() as f64));
                }
            }
        }
        Ok(all)
    }
}

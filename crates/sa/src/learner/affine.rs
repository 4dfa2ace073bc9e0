use meanpath_formula::{Expr, Program};
use meanpath_linalg::vector;
use meanpath_markov::{Input, Trace};

use crate::rule::{Block, ExpandedTrace, Operand, Quantity, Successor, Variable};
use crate::{Learner, Sampling};

/// An increment that is affine in the weights and in the traces, with every coefficient worked out
/// for each transition. The fast backends run this form, and the analysis averages it.
#[derive(Clone, Debug)]
pub struct AffineRule {
    /// The terms, which add up to H.
    pub terms: Vec<Term>,
    /// The traces that [`Operand::Trace`] numbers.
    pub traces: Vec<Trace>,
}

/// The term `target` += c(k) · (u·w) · `direction`, where the `probe` (u, w) may be absent. At most
/// one of u and the direction is a trace, and the direction is the weights only without a probe.
#[derive(Clone, Debug)]
pub struct Term {
    /// The weights that it changes.
    pub target: Block,
    /// The vector along which it changes them.
    pub direction: Operand,
    /// The inner product with the weights that it reads.
    pub probe: Option<(Operand, Block)>,
    /// c(k) for each transition; zero where the term needs φ′ and the episode ends.
    pub coefficients: Vec<f64>,
}

/// Why a rule has no exact mean field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotAffine {
    /// It clips, multiplies or otherwise bends its inner products with the weights.
    #[error("the increment is not affine in the weights")]
    InWeights,
    /// It clips a trace, or multiplies two.
    #[error("the increment is not affine in the inputs of its traces")]
    InTraces,
    /// It depends on more than the state, or the outcome, can tell.
    #[error("the rule reads {0}, which the exact mean field does not cover")]
    Reads(&'static str),
    /// It divides by zero, say.
    #[error("a coefficient of the rule is not finite at some outcome")]
    NotFinite,
}

impl AffineRule {
    /// The vectors that its terms use, as directions or in inner products.
    pub fn operands(&self) -> impl Iterator<Item = Operand> + '_ {
        let of_term = |term: &Term| [Some(term.direction), term.probe.map(|(vector, _)| vector)];
        self.terms.iter().flat_map(of_term).flatten()
    }

    /// Which φ′ the rule reads first, if any.
    pub fn successor(&self) -> Option<Successor> {
        self.operands().find_map(|operand| match operand {
            Operand::Next(successor) => Some(successor),
            _ => None,
        })
    }

    /// If the rule is θ += α (c + c₁φ·θ + c₂φ′·θ) φ with no trace, which φ′ it reads.
    pub fn one_step_successor(&self) -> Option<Successor> {
        let mut found = None;
        for term in &self.terms {
            match (term.target, term.direction, term.probe) {
                (Block::Main, Operand::Phi, None | Some((Operand::Phi, Block::Main))) => {}
                (Block::Main, Operand::Phi, Some((Operand::Next(successor), Block::Main)))
                    if found.is_none() =>
                {
                    found = Some(successor)
                }
                _ => return None,
            }
        }
        found
    }

    /// c, c₁ and c₂ of such a rule at a transition.
    pub fn one_step_coefficients(&self, transition: usize) -> [f64; 3] {
        let mut coefficients = [0.0; 3];
        for term in &self.terms {
            let slot =
                term.probe.map_or(0, |(vector, _)| if vector == Operand::Phi { 1 } else { 2 });
            coefficients[slot] += term.coefficients[transition];
        }
        coefficients
    }
}

impl Learner {
    /// The rule in affine form. A greedy φ′ counts as given, so Q-learning has one.
    pub fn affine(&self) -> Result<&AffineRule, NotAffine> {
        self.affine.get_or_init(|| self.tabulate()).as_ref().map_err(|reason| *reason)
    }

    fn tabulate(&self) -> Result<AffineRule, NotAffine> {
        let expansion = &self.expansion;
        if self.rule.is_twinned() {
            return Err(NotAffine::Reads("a twin of the weights"));
        }
        let traces = expansion.traces.iter().map(|trace| self.affine_trace(trace));
        let mut rule = AffineRule { terms: Vec::new(), traces: traces.collect::<Result<_, _>>()? };
        let probe = |index: usize| match expansion.variables[index] {
            Variable::Dot(vector, Operand::Weights(block)) => Some((vector, block)),
            _ => None,
        };
        for &(target, direction, ref coefficient) in &expansion.terms {
            let (constant, slopes) = coefficient
                .affine_parts(|index| probe(index).is_some())
                .ok_or(NotAffine::InWeights)?;
            for (probe, part) in slopes
                .into_iter()
                .map(|(index, slope)| (probe(index), slope))
                .chain([(None, constant)])
            {
                for (scalar_trace, factor) in self.split_by_scalar_trace(&part)? {
                    let mut term = Term {
                        target,
                        direction,
                        probe,
                        coefficients: self.at_transitions(&factor)?,
                    };
                    scalar_trace
                        .map_or(Ok(()), |trace| self.absorb(trace, &mut term, &mut rule.traces))?;
                    rule.terms.push(self.checked(term)?);
                }
            }
        }
        Ok(rule)
    }

    fn checked(&self, mut term: Term) -> Result<Term, NotAffine> {
        let probed = term.probe.map(|(vector, _)| vector);
        match (term.direction, probed) {
            (Operand::Weights(_), Some(_)) | (_, Some(Operand::Weights(_))) => {
                return Err(NotAffine::InWeights);
            }
            (Operand::Trace(_), Some(Operand::Trace(_))) => return Err(NotAffine::InTraces),
            (Operand::Next(_), _) | (_, Some(Operand::Next(_))) => {
                let ending =
                    term.coefficients.iter_mut().enumerate().filter(|(k, _)| self.outcome(*k).ends);
                ending.for_each(|(_, coefficient)| *coefficient = 0.0);
            }
            _ => {}
        }
        Ok(term)
    }

    /// Takes a factor F into the term, by writing Fφ as a vector trace without memory.
    fn absorb(
        &self,
        scalar_trace: usize,
        term: &mut Term,
        traces: &mut Vec<Trace>,
    ) -> Result<(), NotAffine> {
        let product = Trace {
            decay: vec![0.0; self.chain.transition_count()],
            delays: None,
            inputs: vec![Input { gain: vec![1.0; self.chain.states()], times: Some(scalar_trace) }],
            features: Some(self.features.clone()),
        };
        let index = traces.iter().position(|trace| *trace == product).unwrap_or_else(|| {
            traces.push(product);
            traces.len() - 1
        });
        match (&mut term.direction, &mut term.probe) {
            (phi @ Operand::Phi, _) | (_, Some((phi @ Operand::Phi, _))) => {
                *phi = Operand::Trace(index)
            }
            _ => return Err(NotAffine::InTraces),
        }
        Ok(())
    }

    fn affine_trace(&self, trace: &ExpandedTrace) -> Result<Trace, NotAffine> {
        let of_state = |variable: &Variable| {
            !matches!(variable, Variable::Quantity(_) | Variable::PerState { at_next: true, .. })
        };
        if trace.bound.is_some() {
            return Err(NotAffine::InTraces);
        } else if self.is_control && self.sampling != Sampling::Synchronous {
            return Err(NotAffine::Reads("a trace of state-action features"));
        } else if !self.expansion.variables_of(&trace.input).all(of_state) {
            return Err(NotAffine::Reads("the current outcome in a trace's input"));
        }
        let input = |(times, factor): (Option<usize>, Expr)| {
            let values = self.at_transitions(&factor)?;
            let at_state =
                |state| self.chain.leaving(state).next().map_or(0.0, |k| values[k.index]);
            Ok(Input { gain: (0..self.chain.states()).map(at_state).collect(), times })
        };
        Ok(Trace {
            decay: self.at_transitions(&trace.decay)?,
            delays: trace.delays,
            inputs: self
                .split_by_scalar_trace(&trace.input)?
                .into_iter()
                .map(input)
                .collect::<Result<_, _>>()?,
            features: trace.is_vector.then(|| self.features.clone()),
        })
    }

    /// The nonzero parts of c + Σ cᵢFᵢ, each with its scalar trace.
    fn split_by_scalar_trace(&self, expr: &Expr) -> Result<Vec<(Option<usize>, Expr)>, NotAffine> {
        let trace = |index: usize| {
            if let Variable::Trace(trace) = self.expansion.variables[index] {
                Some(trace)
            } else {
                None
            }
        };
        let (constant, slopes) =
            expr.affine_parts(|index| trace(index).is_some()).ok_or(NotAffine::InTraces)?;
        let slopes = slopes.into_iter().map(|(index, slope)| (trace(index), slope));
        Ok([(None, constant)]
            .into_iter()
            .filter(|(_, part)| !part.is_zero())
            .chain(slopes)
            .collect())
    }

    /// The value at every transition of an expression in the outcome.
    fn at_transitions(&self, expr: &Expr) -> Result<Vec<f64>, NotAffine> {
        const WIDTH: usize = 256;
        for variable in self.expansion.variables_of(expr) {
            match variable {
                Variable::Quantity(Quantity::Coin) => return Err(NotAffine::Reads("a coin")),
                Variable::Dot(_, Operand::Next(_) | Operand::Trace(_)) => {
                    return Err(NotAffine::Reads("an inner product without the weights"));
                }
                _ => {}
            }
        }
        let (program, count) = (Program::new([expr]), self.chain.transition_count());
        let (mut batch, mut values) = (program.batch(WIDTH), Vec::with_capacity(count));
        for first in (0..count).step_by(WIDTH) {
            batch.run(|index, column| {
                let variable = &self.expansion.variables[index];
                column
                    .iter_mut()
                    .zip(first..count)
                    .for_each(|(value, k)| *value = self.outcome_value(variable, k));
            });
            values.extend(batch.output(0).iter().take(count - first));
        }
        if vector::is_finite(&values) { Ok(values) } else { Err(NotAffine::NotFinite) }
    }
}

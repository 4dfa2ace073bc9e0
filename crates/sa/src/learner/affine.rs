use meanpath_markov::{Input, Trace};

use super::Context;
use super::tabulate::Tabulator;
use crate::Learner;
use crate::rule::{Block, Operand, Successor};

/// An increment that is affine in the weights and in the traces, with every coefficient worked out
/// for each transition. The fast backends run this form, and the analysis averages it.
#[derive(Clone, Debug)]
pub struct AffineRule {
    /// The terms, which add up to H.
    pub terms: Vec<Term>,
    /// The traces that [`Operand::Trace`] numbers.
    pub traces: Vec<Trace>,
    /// The chain whose transitions and states the two are given for.
    pub context: Context,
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
    /// It bends a trace, or multiplies two.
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

    /// c, c₁ and c₂ of the part θ += (c + c₁φ·θ + c₂φ′·θ) v of the rule, at a transition.
    pub fn one_step_coefficients(&self, transition: usize) -> [f64; 3] {
        let mut coefficients = [0.0; 3];
        for term in self.terms.iter().filter(|term| term.target == Block::MAIN) {
            let slot = match term.probe {
                None => 0,
                Some((Operand::Phi, _)) => 1,
                Some((Operand::Next(_), _)) => 2,
                Some(_) => continue,
            };
            coefficients[slot] += term.coefficients[transition];
        }
        coefficients
    }
}

impl Learner {
    /// The rule in affine form, on the learner's own chain. A greedy φ′ counts as given, so Q-learning has one.
    pub fn affine(&self) -> Result<&AffineRule, NotAffine> {
        let tabulate =
            || self.tabulate(self.plain_context().ok_or(NotAffine::Reads("two steps at once"))?);
        self.affine[0].get_or_init(tabulate).as_ref().map_err(|reason| *reason)
    }

    /// The same, on a chain whose transitions hold all that an update reads, the next action and the time left too.
    pub fn affine_in_context(&self) -> Result<&AffineRule, NotAffine> {
        match self.replay().is_none().then(|| self.affine()) {
            Some(Ok(_)) if self.compiled.reads_next_action || self.time_limit().is_some() => {}
            Some(Err(NotAffine::Reads(_))) | None => {}
            Some(found) => return found,
        }
        let first = if self.sampling().redraws() { &self.chain } else { &self.task.chain().chain };
        let tabulate = || self.tabulate(self.context(self.task.behavior(), &first.start())?);
        self.affine[1].get_or_init(tabulate).as_ref().map_err(|reason| *reason)
    }

    /// If all that it does is θ += α (c + c₁φ·θ + c₂φ′·θ) φ, with no trace, which φ′ it reads.
    pub fn one_step_successor(&self) -> Option<Successor> {
        let mut found = None;
        for term in &self.affine().ok().filter(|_| self.layout.places().len() == 1)?.terms {
            match (term.direction, term.probe) {
                (Operand::Phi, None | Some((Operand::Phi, _))) => {}
                (Operand::Phi, Some((Operand::Next(successor), _))) if found.is_none() => {
                    found = Some(successor)
                }
                _ => return None,
            }
        }
        found
    }

    fn tabulate(&self, context: Context) -> Result<AffineRule, NotAffine> {
        let expansion = &self.expansion;
        if expansion.actor.is_some() {
            return Err(NotAffine::InWeights);
        } else if !expansion.entrywise.is_empty() {
            return Err(NotAffine::Reads("a function of each entry of a vector"));
        }
        let tabulator = Tabulator::new(self, &context)?;
        let (mut terms, mut traces) = (Vec::new(), tabulator.traces()?);
        for (&(target, direction), coefficient) in &expansion.terms {
            for (probe, part) in
                expansion.split_by_probe(coefficient).ok_or(NotAffine::InWeights)?
            {
                for (scalar_trace, factor) in
                    expansion.split_by_scalar_trace(&part).ok_or(NotAffine::InTraces)?
                {
                    let mut term = Term {
                        target,
                        direction,
                        probe,
                        coefficients: tabulator.at_transitions(&factor)?,
                    };
                    if let Some(trace) = scalar_trace {
                        tabulator.absorb(trace, &mut term, &mut traces)?;
                    }
                    terms.push(tabulator.checked(term)?);
                }
            }
        }
        Ok(AffineRule { terms, traces, context })
    }
}

impl Tabulator<'_> {
    fn checked(&self, mut term: Term) -> Result<Term, NotAffine> {
        match (term.direction, term.probe.map(|(vector, _)| vector)) {
            (Operand::Weights(_), Some(_)) | (_, Some(Operand::Weights(_))) => {
                return Err(NotAffine::InWeights);
            }
            (Operand::Trace(_), Some(Operand::Trace(_))) => return Err(NotAffine::InTraces),
            (Operand::Next(_), _) | (_, Some(Operand::Next(_))) => {
                for (k, coefficient) in term.coefficients.iter_mut().enumerate() {
                    if self.learner.outcome(self.context.origin(k)).ends {
                        *coefficient = 0.0;
                    }
                }
            }
            _ => {}
        }
        Ok(term)
    }

    /// Takes a factor F into the term: it stands for a (1), or Fφ becomes a vector trace without memory.
    fn absorb(
        &self,
        scalar_trace: usize,
        term: &mut Term,
        traces: &mut Vec<Trace>,
    ) -> Result<(), NotAffine> {
        let chain = self.context.chain();
        match (&mut term.direction, &mut term.probe) {
            (one @ Operand::One, _) | (_, Some((one @ Operand::One, _))) => {
                *one = Operand::Trace(scalar_trace)
            }
            (phi @ Operand::Phi, _) | (_, Some((phi @ Operand::Phi, _))) => {
                let product = Trace {
                    decay: vec![0.0; chain.transition_count()],
                    delays: None,
                    inputs: vec![Input {
                        gain: vec![1.0; chain.states()],
                        times: Some(scalar_trace),
                    }],
                    features: Some(self.features()),
                };
                *phi = Operand::Trace(
                    traces.iter().position(|trace| *trace == product).unwrap_or_else(|| {
                        traces.push(product);
                        traces.len() - 1
                    }),
                );
            }
            _ => return Err(NotAffine::InTraces),
        }
        Ok(())
    }
}

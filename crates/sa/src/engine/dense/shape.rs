//! Which terms a rule has, apart from their coefficients.
//!
//! The kernel is compiled once for each of a few common shapes, with all its loops unrolled, and
//! once for any shape. A rule takes the first compiled shape that has all its terms, whoever wrote
//! the rule and in whatever words.

use crate::rule::{Block, Operand, Successor};
use crate::{AffineRule, Learner, Settings};

/// The vectors of the kernel: φ, φ′, two traces, the weights that are being updated, and the other block.
pub(super) const PHI: usize = 0;
pub(super) const NEXT: usize = 1;
pub(super) const E: usize = 2;
const U: usize = 3;
pub(super) const OWN: usize = 4;
pub(super) const OTHER: usize = 5;

const THETA: usize = 0;
const NU: usize = 1;

pub(super) const MAX_TERMS: usize = 16;

/// A [`Term`](crate::Term) without its coefficients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Pattern {
    pub(super) target: usize,
    pub(super) direction: usize,
    /// A vector and a block of weights.
    pub(super) probe: Option<(usize, usize)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub(super) terms: [Option<Pattern>; MAX_TERMS],
    term_count: usize,
    /// Whether a term probes each block with each vector.
    pub(super) probes: [[bool; OWN]; 2],
    /// Whether a term moves each block along each vector.
    pub(super) moves: [[bool; OTHER + 1]; 2],
    pub(super) vector_traces: usize,
    pub(super) has_scalar_trace: bool,
    pub(super) has_secondary: bool,
    /// Whether the one vector trace is truncated.
    pub(super) has_window: bool,
}

const fn term(target: usize, direction: usize, vector: usize, block: usize) -> Pattern {
    Pattern { target, direction, probe: Some((vector, block)) }
}

/// The three terms of `target` += (c + c₁φ·θ + c₂φ′·θ) `direction`.
const fn td_error(target: usize, direction: usize) -> [Pattern; 3] {
    [
        Pattern { target, direction, probe: None },
        term(target, direction, PHI, THETA),
        term(target, direction, NEXT, THETA),
    ]
}

/// The two terms of `target` += (`vector`·ν)(c₁φ + c₂φ′).
const fn correction(target: usize, vector: usize) -> [Pattern; 2] {
    [term(target, PHI, vector, NU), term(target, NEXT, vector, NU)]
}

const REGRESSION: [Pattern; 1] = [term(NU, PHI, PHI, NU)];
const SHRINKAGE: [Pattern; 1] = [Pattern { target: NU, direction: OWN, probe: None }];

/// θ bootstraps from ν, which follows it.
const SOFT_TARGET: [Pattern; 4] = [
    Pattern { target: THETA, direction: PHI, probe: None },
    term(THETA, PHI, PHI, THETA),
    term(THETA, PHI, NEXT, NU),
    Pattern { target: NU, direction: OTHER, probe: None },
];

pub(super) const COMPILED: [Shape; 10] = [
    Shape::new(&[&td_error(THETA, PHI)], 0, false),
    Shape::new(&[&td_error(THETA, E)], 1, false),
    Shape::new(&[&td_error(THETA, E)], 1, true),
    Shape::new(&[&td_error(THETA, E)], 1, false).with_window(true),
    Shape::new(&[&SOFT_TARGET, &SHRINKAGE], 0, false),
    Shape::new(&[&correction(THETA, E), &td_error(NU, E), &REGRESSION], 1, false),
    Shape::new(
        &[&[term(THETA, PHI, PHI, NU), term(THETA, NEXT, E, NU)], &td_error(NU, E), &REGRESSION],
        1,
        false,
    ),
    Shape::new(
        &[
            &td_error(THETA, E),
            &[term(THETA, NEXT, E, NU)],
            &td_error(NU, E),
            &REGRESSION,
            &SHRINKAGE,
        ],
        1,
        false,
    ),
    Shape::new(
        &[
            &td_error(THETA, PHI),
            &correction(THETA, PHI),
            &td_error(NU, PHI),
            &correction(NU, PHI),
            &SHRINKAGE,
        ],
        0,
        false,
    ),
    Shape::new(
        &[
            &td_error(THETA, E),
            &correction(THETA, E),
            &correction(THETA, U),
            &td_error(NU, E),
            &correction(NU, U),
        ],
        2,
        false,
    ),
];

impl Shape {
    const fn new(groups: &[&[Pattern]], vector_traces: usize, has_scalar_trace: bool) -> Self {
        let mut shape = Self {
            terms: [None; MAX_TERMS],
            term_count: 0,
            probes: [[false; OWN]; 2],
            moves: [[false; OTHER + 1]; 2],
            vector_traces,
            has_scalar_trace,
            has_secondary: false,
            has_window: false,
        };
        let mut groups = groups;
        while let [group, later @ ..] = groups {
            let mut patterns = *group;
            while let [pattern, rest @ ..] = patterns {
                shape.add(*pattern);
                patterns = rest;
            }
            groups = later;
        }
        shape
    }

    pub(super) const fn with_window(self, has_window: bool) -> Self {
        Self { has_window, ..self }
    }

    const fn add(&mut self, pattern: Pattern) {
        self.terms[self.term_count] = Some(pattern);
        self.term_count += 1;
        self.moves[pattern.target][pattern.direction] = true;
        self.has_secondary |= pattern.target == NU;
        if let Some((vector, block)) = pattern.probe {
            self.probes[block][vector] = true;
        }
    }

    /// The shape of a rule, if the kernel can run it.
    pub(super) fn of(learner: &Learner, rule: &AffineRule) -> Option<Self> {
        let vector_traces = rule.traces.iter().filter(|trace| trace.features.is_some()).count();
        let scalar_traces = rule.traces.len() - vector_traces;
        let has_delay = rule.traces.iter().any(|trace| trace.delays.is_some());
        if learner.is_control()
            || has_delay
            || vector_traces > 2
            || scalar_traces > 1
            || rule.terms.len() > MAX_TERMS
        {
            return None;
        }
        let patterns: Option<Vec<_>> =
            rule.terms.iter().map(|term| Pattern::of(term, rule)).collect();
        Some(Self::new(&[&patterns?], vector_traces, scalar_traces > 0))
    }

    /// Whether the terms are those of θ += (c + c₁φ·θ + c₂φ′·θ) v, in that order, and v is no window.
    #[inline(always)]
    pub(super) const fn is_rank_one(&self) -> bool {
        !self.has_window
            && matches!(
                self.terms,
                [
                    Some(Pattern { target: THETA, direction: first @ (PHI | E), probe: None }),
                    Some(Pattern { target: THETA, direction: second, probe: Some((PHI, THETA)) }),
                    Some(Pattern { target: THETA, direction: third, probe: Some((NEXT, THETA)) }),
                    None,
                    ..
                ] if first == second && first == third
            )
    }

    /// Whether a step can be taken in one pass over the weights, together with the next one's inner product.
    #[inline(always)]
    pub(super) fn takes_one_pass(&self, case: &Settings) -> bool {
        self.is_rank_one() && !case.average && case.radius.is_none()
    }

    /// Whether this shape can stand in for the other, with zeros for the terms that it adds.
    pub(super) fn covers(&self, other: &Self) -> bool {
        (self.vector_traces, self.has_scalar_trace) == (other.vector_traces, other.has_scalar_trace)
            && self.has_window == other.has_window
            && other.terms.iter().flatten().all(|&pattern| self.terms.contains(&Some(pattern)))
    }

    /// A transition's record has a coefficient for each term, and then two for each trace: its decay
    /// and its input. This is where those of a vector trace are; the scalar trace comes last.
    #[inline(always)]
    pub(super) const fn trace_slot(&self, trace: usize) -> usize {
        self.term_count + 2 * trace
    }

    /// Where the factor of the scalar trace in a vector trace's input is.
    #[inline(always)]
    pub(super) const fn feed_slot(&self, trace: usize) -> usize {
        self.trace_slot(self.vector_traces + 1) + trace
    }

    #[inline(always)]
    pub(super) const fn slots(&self) -> usize {
        if self.has_scalar_trace {
            self.feed_slot(self.vector_traces)
        } else {
            self.trace_slot(self.vector_traces)
        }
    }
}

impl Pattern {
    pub(super) fn of(term: &crate::Term, rule: &AffineRule) -> Option<Self> {
        let block = |block| if block == Block::MAIN { THETA } else { NU };
        let vector = |operand| match operand {
            Operand::Phi => Some(PHI),
            Operand::Next(successor) => (successor == Successor::State).then_some(NEXT),
            Operand::Trace(index) => Some(
                E + rule.traces[..index].iter().filter(|trace| trace.features.is_some()).count(),
            ),
            Operand::Weights(weights) => Some(if weights == term.target { OWN } else { OTHER }),
            Operand::One | Operand::Score | Operand::Reference(_) | Operand::Entrywise(_) => None,
        };
        let probe = match term.probe {
            Some((operand, weights)) => Some((vector(operand)?, block(weights))),
            None => None,
        };
        Some(Self { target: block(term.target), direction: vector(term.direction)?, probe })
    }
}

//! A trace that is truncated after some steps, as in n-step TD.
//!
//! The steps go in rounds of that length. The trace is that of this round, plus what is left in the window of the last
//! round, whose tails are summed once at its end. So a step costs the same for any length, and nothing is ever
//! subtracted, which would let rounding pile up.

use std::borrow::Cow;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use meanpath_markov::Trace;

use crate::engine::lanes::{Fused, Lanes};
use crate::rule::Operand;
use crate::{AffineRule, Learner, Term};

/// If the rule's only traces are the parts of one window, the rule in which the first stands for their sum, and
/// their number. Otherwise the rule itself, and 0.
pub(super) fn whole_window<'a>(
    learner: &Learner,
    rule: &'a AffineRule,
) -> (Cow<'a, AffineRule>, usize) {
    let parts = &learner.expansion().traces;
    let is_window = parts.len() == rule.traces.len()
        && parts
            .iter()
            .skip(1)
            .all(|part| part.extends_window && part.shape == crate::rule::Shape::Features);
    let ([first, second, ..], true) = (&rule.traces[..], is_window) else {
        return (Cow::Borrowed(rule), 0);
    };
    let is_later = |operand: Operand| matches!(operand, Operand::Trace(1..));
    let reads_later = |term: &&Term| {
        is_later(term.direction) || term.probe.is_some_and(|(vector, _)| is_later(vector))
    };
    let whole = AffineRule {
        terms: rule.terms.iter().filter(|term| !reads_later(term)).cloned().collect(),
        traces: vec![Trace { decay: second.decay.clone(), ..first.clone() }],
        context: rule.context.clone(),
    };
    (Cow::Owned(whole), parts.len())
}

#[derive(Clone)]
pub(super) struct Window {
    /// For each step of a round, its decay.
    decays: Vec<Lanes>,
    /// For each step up to the present one, its input. For each later one, the last round's tail from there on. Then zeros.
    inputs: Vec<Lanes>,
    /// This round's trace, the product of its decays, and its steps so far.
    recent: Vec<Lanes>,
    fading: Lanes,
    phase: usize,
}

impl Window {
    /// A window of so many steps, for vectors of this length.
    pub(super) fn new(steps: usize, length: usize) -> Self {
        let zeros = |count| vec![Lanes::default(); count];
        Self {
            decays: zeros(steps),
            inputs: zeros((steps + 1) * length),
            recent: zeros(length),
            fading: Lanes::default(),
            phase: 0,
        }
    }

    /// Takes a step whose input is `gain` × φ, and writes the trace.
    #[inline(always)]
    pub(super) fn advance<S: Simd>(
        &mut self,
        simd: S,
        [decay, gain]: [f64x8<S>; 2],
        phi: &[Lanes],
        trace: &mut [Lanes],
    ) {
        let (fading, kept) = match self.phase {
            0 => (decay, f64x8::splat(simd, 0.0)),
            _ => (decay * self.fading.load(simd), decay),
        };
        self.fading.store(fading);
        self.decays[self.phase].store(decay);
        let (inputs, tails) = self.inputs[self.phase * phi.len()..].split_at_mut(phi.len());
        let (recent, tails, trace) =
            (&mut self.recent[..phi.len()], &tails[..phi.len()], &mut trace[..phi.len()]);
        for index in 0..phi.len() {
            let input = gain * phi[index].load(simd);
            let own = kept.fused_mul_add(recent[index].load(simd), input);
            inputs[index].store(input);
            recent[index].store(own);
            trace[index].store(fading.fused_mul_add(tails[index].load(simd), own));
        }
        self.phase += 1;
        if self.phase == self.decays.len() {
            self.sum_tails(simd);
        }
    }

    #[inline(always)]
    fn sum_tails<S: Simd>(&mut self, simd: S) {
        let (length, mut share) = (self.recent.len(), f64x8::splat(simd, 1.0));
        for step in (1..self.phase - 1).rev() {
            share *= self.decays[step + 1].load(simd);
            let (own, later) = self.inputs[step * length..].split_at_mut(length);
            for (own, later) in own.iter_mut().zip(later) {
                own.store(share.fused_mul_add(own.load(simd), later.load(simd)));
            }
        }
        self.phase = 0;
    }
}

//! The actions of one state in each run: their features, their values, and the choice among them.

use fearless_simd::Simd;

use super::plan::Plan;
use super::vectors::{Column, Indices, RUNS, ZERO, add_dot, add_scaled};
use crate::Exploration;
use crate::rule::Block;

pub(super) struct Choices<'a> {
    plan: &'a Plan<'a>,
    states: Option<Indices>,
    actions: Vec<Action>,
}

#[derive(Clone)]
struct Action {
    features: Vec<Column>,
    /// 0 where the state has it, and −∞ elsewhere.
    absence: Column,
    value: Column,
    chance: Column,
}

impl<'a> Choices<'a> {
    pub(super) fn new(plan: &'a Plan<'a>) -> Self {
        let mdp = plan.learner.task().mdp();
        let action =
            Action { features: plan.features.vector(), absence: ZERO, value: ZERO, chance: ZERO };
        let count = if plan.learner.rule().is_control() { mdp.actions() } else { 0 };
        Self { plan, states: None, actions: vec![action; count] }
    }

    /// Values the actions of these states by the sum of some blocks.
    #[inline(always)]
    pub(super) fn evaluate<S: Simd>(
        &mut self,
        simd: S,
        states: &Indices,
        blocks: &[Block],
        vectors: &[Vec<Column>],
    ) {
        if self.states.as_ref() != Some(states) {
            self.enter(simd, states);
        }
        for action in &mut self.actions {
            action.value = action.absence;
            for &Block(block) in blocks {
                add_dot(simd, &mut action.value, &action.features, &vectors[block]);
            }
        }
    }

    #[inline(always)]
    fn enter<S: Simd>(&mut self, simd: S, states: &Indices) {
        let (mdp, count) = (self.plan.learner.task().mdp(), self.actions.len() as u32);
        for (number, action) in (0..).zip(&mut self.actions) {
            let mut pairs = *states;
            for pair in &mut pairs {
                *pair = *pair * count + number;
            }
            self.plan.features.gather(simd, &pairs, &mut action.features);
            if !self.plan.has_every_action {
                for (absence, &state) in action.absence.0.iter_mut().zip(states) {
                    let is_there = !mdp.outcomes(state as usize, number as usize).is_empty();
                    *absence = if is_there { 0.0 } else { f64::NEG_INFINITY };
                }
            }
        }
        self.states = Some(*states);
    }

    #[inline(always)]
    fn best_value(&self) -> Column {
        let mut best = Column::splat(f64::NEG_INFINITY);
        for action in &self.actions {
            best = best.with(&action.value, |best, own| if own > best { own } else { best });
        }
        best
    }

    /// Gives each action its chance, as [`Exploration::weigh`] does.
    #[inline(always)]
    pub(super) fn weigh(&mut self, exploration: Exploration) {
        let best = self.best_value();
        let (mut total, mut count) = (ZERO, ZERO);
        for action in &mut self.actions {
            action.chance = match exploration {
                Exploration::EpsilonGreedy(_) => {
                    action.value.with(&best, |own, best| f64::from(own == best))
                }
                Exploration::Softmax(temperature) => odds(&action.value, &best, temperature),
            };
            total = total.with(&action.chance, |total, own| total + own);
            count = count.with(&action.absence, |count, absence| count + f64::from(absence == 0.0));
        }
        let epsilon =
            if let Exploration::EpsilonGreedy(epsilon) = exploration { epsilon } else { 0.0 };
        let (even, share) =
            (count.map(|count| epsilon / count), total.map(|total| (1.0 - epsilon) / total));
        for action in &mut self.actions {
            let chance = action
                .chance
                .with(&share, |own, share| own * share)
                .with(&even, |own, even| own + even);
            // Where the values have overflowed, any action will do, as long as the state has it.
            let chance = chance.map(|chance| if chance >= 0.0 { chance } else { 1.0 });
            action.chance = chance
                .with(&action.absence, |chance, absence| if absence == 0.0 { chance } else { 0.0 });
        }
    }

    /// The action that a number in [0, 1) picks by the chances.
    #[inline(always)]
    pub(super) fn pick(&self, mut left: Column) -> Column {
        let mut picked = ZERO;
        for (number, action) in (0..).map(f64::from).zip(&self.actions) {
            for run in 0..RUNS {
                let is_reached = (left.0[run] >= 0.0) & (action.chance.0[run] > 0.0);
                picked.0[run] = if is_reached { number } else { picked.0[run] };
                left.0[run] -= action.chance.0[run];
            }
        }
        picked
    }

    /// The best action. A number in [0, 1) picks among ties.
    #[inline(always)]
    pub(super) fn greedy(&mut self, ties: &Column) -> Column {
        let (best, mut count) = (self.best_value(), ZERO);
        for action in &mut self.actions {
            action.chance = action.value.with(&best, |own, best| f64::from(own == best));
            count = count.with(&action.chance, |count, own| count + own);
        }
        self.pick(ties.with(&count, |tie, count| tie * count))
    }

    /// The features of the actions, weighted by their chances and by a factor.
    #[inline(always)]
    pub(super) fn mean_features<S: Simd>(&self, simd: S, factor: &Column, mean: &mut [Column]) {
        mean.fill(ZERO);
        for action in &self.actions {
            add_scaled(
                simd,
                mean,
                &action.chance.with(factor, |own, factor| own * factor),
                &action.features,
            );
        }
    }
}

#[inline(never)]
fn odds(values: &Column, best: &Column, temperature: f64) -> Column {
    values.with(best, |own, best| libm::exp((own - best) / temperature))
}

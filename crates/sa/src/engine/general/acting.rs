//! All that is random about a step, in each run. A run draws from its stream just as an
//! [`Actor`](crate::learner::Actor) does.

use fearless_simd::Simd;
use meanpath_markov::Stream;
use rand::RngExt;

use super::choices::Choices;
use super::plan::Plan;
use super::vectors::{Column, Indices, RUNS, ZERO};
use crate::engine::lanes::LANES;
use crate::engine::walkers::Walkers;

/// What each run drew for one step.
pub(super) struct Luck {
    pub(super) transitions: Indices,
    pub(super) next_pairs: Indices,
    pub(super) coins: Column,
    pub(super) ties: Column,
    pub(super) draws: Vec<Column>,
}

impl Luck {
    pub(super) fn new(draws: usize) -> Self {
        Self {
            transitions: [0; RUNS],
            next_pairs: [0; RUNS],
            coins: ZERO,
            ties: ZERO,
            draws: vec![ZERO; draws],
        }
    }
}

pub(super) enum Acting<'a> {
    /// Nothing but the transition is drawn, by a fixed policy, so a block of steps is drawn ahead.
    Walking(Vec<Walkers<'a>>),
    Stepping(Box<Actors<'a>>),
}

pub(super) struct Actors<'a> {
    plan: &'a Plan<'a>,
    streams: [Stream; RUNS],
    /// For each run, a transition that was drawn early to learn its action, and the state after it.
    ahead: Moves,
    has_ahead: [bool; RUNS],
    states: Indices,
}

#[derive(Clone, Copy)]
struct Moves {
    transitions: Indices,
    targets: Indices,
}

impl<'a> Acting<'a> {
    /// A lane without a stream repeats an earlier one.
    pub(super) fn new(plan: &'a Plan<'a>, streams: &[Stream], simd: crate::Simd) -> Self {
        let (learner, compiled) = (plan.learner, plan.learner.compiled());
        let mut streams: [Stream; RUNS] =
            std::array::from_fn(|run| streams[run % streams.len()].clone());
        let draws_more = compiled.reads_next_action
            || compiled.tosses_coin
            || compiled.breaks_ties
            || learner.has_draws();
        if !draws_more && learner.exploration().is_none() {
            let walkers = |streams| Walkers::new(learner.sampler(), streams, simd);
            return Self::Walking(streams.chunks(LANES).map(walkers).collect());
        }
        let states = streams.each_mut().map(|stream| learner.sampler().start(stream));
        let ahead = Moves { transitions: [0; RUNS], targets: [0; RUNS] };
        Self::Stepping(Box::new(Actors { plan, streams, ahead, has_ahead: [false; RUNS], states }))
    }

    /// Begins a block of so many steps.
    pub(super) fn prepare(&mut self, length: usize) {
        if let Self::Walking(all) = self {
            all.iter_mut().for_each(|walkers| walkers.advance(length));
        }
    }

    /// Draws the step with this number in the block, while the rule's vectors are these.
    #[inline(always)]
    pub(super) fn step<S: Simd>(
        &mut self,
        simd: S,
        number: usize,
        choices: &mut Choices<'_>,
        vectors: &[Vec<Column>],
        luck: &mut Luck,
    ) {
        match self {
            Self::Walking(all) => {
                for (part, walkers) in luck.transitions.as_chunks_mut().0.iter_mut().zip(all) {
                    *part = walkers.transitions()[number];
                }
            }
            Self::Stepping(actors) => {
                actors.take_transitions(simd, choices, vectors, luck);
                actors.take_the_rest(luck);
            }
        }
    }
}

impl Actors<'_> {
    #[inline(always)]
    fn take_transitions<S: Simd>(
        &mut self,
        simd: S,
        choices: &mut Choices<'_>,
        vectors: &[Vec<Column>],
        luck: &mut Luck,
    ) {
        let (learner, links) = (self.plan.learner, &self.plan.links);
        let redraws = learner.sampling().redraws();
        if redraws && learner.exploration().is_some() {
            self.states = self.streams.each_mut().map(|stream| learner.sampler().start(stream));
        }
        // The first round draws what was not drawn early, and the second the next action.
        let (mut states, mut is_due) = (self.states, self.has_ahead.map(|has| !has));
        for round in 0..1 + usize::from(learner.compiled().reads_next_action) {
            if is_due.contains(&true) {
                self.draw(simd, &states, &is_due, choices, vectors);
            }
            if round == 0 {
                (luck.transitions, self.states) = (self.ahead.transitions, self.ahead.targets);
                for run in 0..RUNS {
                    let next = links[luck.transitions[run] as usize].next;
                    (states[run], is_due[run]) = (next.unwrap_or(states[run]), next.is_some());
                }
            } else {
                for (pair, &transition) in luck.next_pairs.iter_mut().zip(&self.ahead.transitions) {
                    *pair = links[transition as usize].row;
                }
                self.has_ahead = if redraws { [false; RUNS] } else { is_due };
            }
        }
    }

    /// Draws a transition from each state that is due, and leaves it `ahead`.
    #[inline(always)]
    fn draw<S: Simd>(
        &mut self,
        simd: S,
        states: &Indices,
        is_due: &[bool; RUNS],
        choices: &mut Choices<'_>,
        vectors: &[Vec<Column>],
    ) {
        let (learner, Moves { transitions, targets }) = (self.plan.learner, &mut self.ahead);
        let due = (0..RUNS).filter(|&run| is_due[run]);
        let Some(exploration) = learner.exploration() else {
            let sampler = learner.sampler();
            for run in due {
                (transitions[run], targets[run]) =
                    sampler.step(states[run], &mut self.streams[run]);
            }
            return;
        };
        let mut numbers = ZERO;
        for run in due.clone() {
            numbers.0[run] = self.streams[run].random();
        }
        choices.evaluate(simd, states, &learner.expansion().explored, vectors);
        choices.weigh(exploration);
        let (actions, count) = (choices.pick(numbers), learner.task().mdp().actions() as u32);
        let outcomes = learner.outcomes_by_pair();
        for run in due {
            let pair = states[run] * count + actions.0[run] as u32;
            (transitions[run], targets[run]) =
                outcomes.draw(learner, pair as usize, &mut self.streams[run]);
        }
    }

    fn take_the_rest(&mut self, luck: &mut Luck) {
        let (compiled, laws) = (self.plan.learner.compiled(), &self.plan.learner.expansion().draws);
        if compiled.tosses_coin {
            luck.coins.0 = self.streams.each_mut().map(|stream| f64::from(stream.random::<bool>()));
        }
        if compiled.breaks_ties {
            luck.ties.0 = self.streams.each_mut().map(|stream| stream.random());
        }
        for (draws, law) in luck.draws.iter_mut().zip(laws) {
            draws.0 = self.streams.each_mut().map(|stream| law.sample(stream));
        }
    }
}

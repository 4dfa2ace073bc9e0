//! Walks on a chain, a block of steps at a time.

use meanpath_markov::Stream;

use super::Simd;
use super::lanes::LANES;
use super::simd::vectorized;
use super::streams::Streams;
use crate::{Learner, Replay};

/// How many steps are sampled at once, before the updates go through them.
pub(super) const BLOCK: usize = 64;
/// How many draws are made at once. More would take the cache from the weights.
const DRAWN: usize = 256;

/// Up to `N` walks, each of which makes the very steps that its learner would make on its stream. Generating
/// the draws side by side and taking the walks in turn keeps the processor from waiting on any one.
pub(super) struct Walkers<'a, const N: usize> {
    learner: &'a Learner,
    simd: Simd,
    streams: Vec<Streams>,
    /// The lanes after so many stand for no run. They hold some state and some transition.
    count: usize,
    length: usize,
    /// The steps before the block.
    earlier: u64,
    draws: Vec<[u64; N]>,
    /// The state before each step of the block, and after the last.
    states: Vec<[u32; N]>,
    transitions: Vec<[u32; N]>,
}

impl<'a, const N: usize> Walkers<'a, N> {
    pub(super) fn new(learner: &'a Learner, streams: &[Stream], simd: Simd) -> Self {
        let (mut started, mut first) = (Vec::new(), [0; N]);
        for (streams, states) in streams.chunks(LANES).zip(first.as_chunks_mut().0) {
            let (streams, own) = Streams::started(learner.sampler(), streams);
            started.push(streams);
            *states = own;
        }
        Self {
            learner,
            simd,
            streams: started,
            count: streams.len(),
            length: 0,
            earlier: 0,
            draws: vec![[0; N]; DRAWN / N],
            states: vec![first; BLOCK + 1],
            transitions: vec![[0; N]; BLOCK],
        }
    }

    /// Takes the next steps, at most a block of them.
    pub(super) fn advance(&mut self, length: usize) {
        self.earlier += self.length as u64;
        self.states[0] = self.states[std::mem::replace(&mut self.length, length)];
        if let Some(replay) = self.learner.replay_in_order() {
            return self.follow(replay);
        }
        let sampler = self.learner.sampler();
        for first in (0..length).step_by(DRAWN / N) {
            let draws = &mut self.draws[..(DRAWN / N).min(length - first)];
            let (earlier, later) = self.states.split_at_mut(first + 1);
            vectorized!(self.simd, simd => {
                for (part, streams) in self.streams.iter_mut().enumerate().take(N / LANES) {
                    streams.fill(simd, draws.iter_mut().map(|draws| &mut draws.as_chunks_mut().0[part]));
                }
                sampler.walk(self.count, earlier[first], draws, &mut self.transitions[first..], later);
            });
        }
    }

    /// Every walk takes the next rows of a log.
    fn follow(&mut self, replay: &Replay) {
        for step in 0..self.length {
            let transition = replay.transition_after(self.earlier + step as u64);
            self.transitions[step] = [transition; N];
            self.states[step] = [self.learner.state(transition as usize) as u32; N];
        }
    }

    /// Step by step, the transition of each walk.
    pub(super) fn transitions(&self) -> &[[u32; N]] {
        &self.transitions[..self.length]
    }

    /// Step by step, the state of each walk, and then on a trajectory the states after the last step.
    pub(super) fn states(&self) -> &[[u32; N]] {
        &self.states[..=self.length]
    }
}

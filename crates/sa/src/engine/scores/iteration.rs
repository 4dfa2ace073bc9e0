//! Start values by van der Vorst's BiCGSTAB on Gauss-Seidel sweeps, in each lane by itself. It suits a model that
//! mixes fast, whose elimination would fill all the cells.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use meanpath_markov::Mdp;

use super::evaluator::{Evaluator, Move};
use crate::engine::lanes::{Fused, LANES, Lanes};
use crate::engine::simd::vectorized;

/// A lane is done once its residual is this share of the rewards.
const TOLERANCE: f64 = 1e-10;
const MOST_ITERATIONS: usize = 300;

/// What the iterations for all policies of a model share.
pub(super) struct Iteration {
    /// By pair, in the order of a sweep.
    moves: Vec<Move>,
    start: Vec<Lanes>,
    /// What residuals are held against. Rewards are often sparse, and would soon be at right angles to them.
    shadow: Vec<Lanes>,
}

impl Iteration {
    /// A sweep goes against most of the flow, so that it finds most values fresh.
    pub(super) fn new(mdp: &Mdp, moves: &[Move]) -> Self {
        let upward = |own: &Move| if own.to > own.from { own.weight } else { -own.weight };
        let mut moves = moves.to_vec();
        if moves.iter().map(upward).sum::<f64>() > 0.0 {
            moves.reverse();
        }
        let splat = |number: f64| Lanes([number; LANES]);
        Self {
            moves,
            start: mdp.start().iter().copied().map(splat).collect(),
            shadow: (1..=mdp.states()).map(|state| splat(1.0 + libm::sin(state as f64))).collect(),
        }
    }

    /// None in a lane that did not get there.
    pub(super) fn values(
        &self,
        evaluator: &Evaluator<'_>,
        chances: &[Lanes],
    ) -> [Option<f64>; LANES] {
        let mut sweep = Sweep::default();
        let mut is_left = vec![false; self.start.len()];
        for of_state in self.moves.chunk_by(|a, b| a.from == b.from) {
            let taken = of_state.iter().filter(|own| chances[own.pair as usize].0 != [0.0; LANES]);
            sweep.add_state(of_state[0].from, taken);
            is_left[of_state[0].from as usize] = true;
        }
        let last_states = (0..).zip(is_left).filter(|(_, is_left)| !is_left);
        sweep.states.splice(..0, last_states.map(|(state, _)| (state, 0)));
        let (iteration, sweep) = (self, &sweep);
        vectorized!(evaluator.simd, simd => System { simd, iteration, evaluator, chances, sweep }.solve())
    }
}

/// The moves that some lane takes.
#[derive(Default)]
struct Sweep {
    /// Each state in its turn, with the number of its moves.
    states: Vec<(u32, u32)>,
    /// Where each leads, its pair and its weight.
    moves: Vec<(u32, u32, f64)>,
}

impl Sweep {
    fn add_state<'a>(&mut self, state: u32, moves: impl Iterator<Item = &'a Move>) {
        let before = self.moves.len();
        self.moves.extend(moves.map(|own| (own.to, own.pair, own.weight)));
        self.states.push((state, (self.moves.len() - before) as u32));
    }
}

/// v − Gv = g, where a sweep through the states takes v to Gv + g.
struct System<'a, S> {
    simd: S,
    iteration: &'a Iteration,
    evaluator: &'a Evaluator<'a>,
    chances: &'a [Lanes],
    sweep: &'a Sweep,
}

impl<S: Simd> System<'_, S> {
    #[inline(always)]
    fn solve(&self) -> [Option<f64>; LANES] {
        let (rewards, Iteration { start, shadow, .. }) = (self.rewards(), self.iteration);
        let mut residual = vec![Lanes::default(); start.len()];
        self.sweep(&mut residual, |state| rewards[state].load(self.simd));
        let [mut direction, mut of_direction, mut of_residual] = [(); 3].map(|()| residual.clone());
        let (goal, mut overlap) =
            (self.dot(&rewards, &rewards) * TOLERANCE.powi(2), self.dot(shadow, &residual));
        // Only the start value of v is wanted, so v itself is not kept.
        let (mut value, mut found) = (f64x8::splat(self.simd, 0.0), [None; LANES]);
        for _ in 0..MOST_ITERATIONS {
            if self.note_done(&residual, goal, value, &mut found) {
                break;
            }
            self.apply(&direction, &mut of_direction);
            let alpha = overlap / self.dot(shadow, &of_direction);
            value += alpha * self.dot(start, &direction);
            self.add_scaled(&mut residual, -alpha, &of_direction);
            if self.note_done(&residual, goal, value, &mut found) {
                break;
            }
            self.apply(&residual, &mut of_residual);
            let omega = self.dot(&of_residual, &residual) / self.dot(&of_residual, &of_residual);
            value += omega * self.dot(start, &residual);
            self.add_scaled(&mut residual, -omega, &of_residual);

            let earlier = std::mem::replace(&mut overlap, self.dot(shadow, &residual));
            let beta = overlap / earlier * (alpha / omega);
            for ((own, image), residual) in direction.iter_mut().zip(&of_direction).zip(&residual) {
                let kept = image.load(self.simd).fused_mul_add(-omega, own.load(self.simd));
                own.store(beta.fused_mul_add(kept, residual.load(self.simd)));
            }
        }
        found
    }

    /// Takes the value of each lane that has just got there, and says whether all have.
    #[inline(always)]
    fn note_done(
        &self,
        residual: &[Lanes],
        goal: f64x8<S>,
        value: f64x8<S>,
        found: &mut [Option<f64>; LANES],
    ) -> bool {
        let square = self.dot(residual, residual);
        for (lane, found) in found.iter_mut().enumerate() {
            if found.is_none() && square[lane] <= goal[lane] {
                *found = Some(value[lane]);
            }
        }
        found.iter().all(Option::is_some)
    }

    #[inline(always)]
    fn rewards(&self) -> Vec<Lanes> {
        let (mdp, simd) = (self.evaluator.mdp, self.simd);
        let mut rewards = vec![Lanes::default(); mdp.states()];
        let of_states = self
            .chances
            .chunks_exact(mdp.actions())
            .zip(self.evaluator.yields.chunks_exact(mdp.actions()));
        for (sum, (chances, yields)) in rewards.iter_mut().zip(of_states) {
            for (chance, own) in chances.iter().zip(yields) {
                sum.store(chance.load(simd).fused_mul_add(own.reward, sum.load(simd)));
            }
        }
        rewards
    }

    /// Replaces each value in turn by its reward plus the discounted values that follow.
    #[inline(always)]
    fn sweep(&self, values: &mut [Lanes], reward: impl Fn(usize) -> f64x8<S>) {
        let mut later = &self.sweep.moves[..];
        for &(state, count) in &self.sweep.states {
            let own;
            (own, later) = later.split_at(count as usize);
            // Two sums halve the wait.
            let (mut sum, mut other) = (reward(state as usize), f64x8::splat(self.simd, 0.0));
            for &(to, pair, weight) in own {
                let onward = values[to as usize].load(self.simd) * weight;
                (sum, other) =
                    (other, self.chances[pair as usize].load(self.simd).fused_mul_add(onward, sum));
            }
            values[state as usize].store(sum + other);
        }
    }

    /// `image` = v − Gv.
    #[inline(always)]
    fn apply(&self, values: &[Lanes], image: &mut [Lanes]) {
        image.copy_from_slice(values);
        self.sweep(image, |_| f64x8::splat(self.simd, 0.0));
        for (image, value) in image.iter_mut().zip(values) {
            image.store(value.load(self.simd) - image.load(self.simd));
        }
    }

    #[inline(always)]
    fn dot(&self, x: &[Lanes], y: &[Lanes]) -> f64x8<S> {
        // Two sums halve the wait.
        let [mut sum, mut other] = [f64x8::splat(self.simd, 0.0); 2];
        for (x, y) in x.iter().zip(y) {
            (sum, other) = (other, x.load(self.simd).fused_mul_add(y.load(self.simd), sum));
        }
        sum + other
    }

    #[inline(always)]
    fn add_scaled(&self, x: &mut [Lanes], factor: f64x8<S>, y: &[Lanes]) {
        for (x, y) in x.iter_mut().zip(y) {
            x.store(factor.fused_mul_add(y.load(self.simd), x.load(self.simd)));
        }
    }
}

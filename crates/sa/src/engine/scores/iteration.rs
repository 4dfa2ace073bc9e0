//! Start values by van der Vorst's BiCGSTAB on Gauss-Seidel sweeps, in each lane by itself. It suits a model that
//! mixes fast, whose elimination would fill all the cells.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::evaluator::{Evaluator, Move};
use crate::engine::lanes::{Fused, LANES, Lanes};
use crate::engine::simd::vectorized;

/// A lane is done once its residual is this share of the rewards.
const TOLERANCE: f64 = 1e-10;
const MOST_ITERATIONS: usize = 300;

/// None in a lane that did not get there.
pub(super) fn values(evaluator: &Evaluator<'_>, chances: &[Lanes]) -> [Option<f64>; LANES] {
    let (mut moves, mut counts) = (Vec::new(), vec![0; evaluator.mdp.states()]);
    for of_pair in evaluator.moves.chunk_by(|a, b| a.pair == b.pair) {
        if chances[of_pair[0].pair as usize].0 != [0.0; LANES] {
            moves.extend_from_slice(of_pair);
            counts[of_pair[0].from as usize] += of_pair.len();
        }
    }
    let (moves, counts) = (&moves[..], &counts[..]);
    vectorized!(evaluator.simd, simd => System { simd, evaluator, chances, moves, counts }.solve())
}

/// v − Gv = g, where a sweep through the states takes v to Gv + g.
struct System<'a, S> {
    simd: S,
    evaluator: &'a Evaluator<'a>,
    chances: &'a [Lanes],
    /// Those that some lane takes, and how many of them each state has.
    moves: &'a [Move],
    counts: &'a [usize],
}

impl<S: Simd> System<'_, S> {
    #[inline(always)]
    fn solve(&self) -> [Option<f64>; LANES] {
        let (rewards, start) = (self.rewards(), self.evaluator.mdp.start());
        let start: Vec<Lanes> = start.iter().map(|&chance| Lanes([chance; LANES])).collect();
        // Rewards are often sparse, and would soon be at right angles to the residual.
        let shadow: Vec<Lanes> =
            (1..=start.len()).map(|state| Lanes([1.0 + libm::sin(state as f64); LANES])).collect();
        let mut residual = vec![Lanes::default(); start.len()];
        self.sweep(&mut residual, |state| rewards[state].load(self.simd));
        let [mut direction, mut of_direction, mut of_residual] = [(); 3].map(|()| residual.clone());
        let (goal, mut overlap) =
            (self.dot(&rewards, &rewards) * TOLERANCE.powi(2), self.dot(&shadow, &residual));
        // Only the start value of v is wanted, so v itself is not kept.
        let (mut value, mut found) = (f64x8::splat(self.simd, 0.0), [None; LANES]);
        for _ in 0..MOST_ITERATIONS {
            if self.note_done(&residual, goal, value, &mut found) {
                break;
            }
            self.apply(&direction, &mut of_direction);
            let alpha = overlap / self.dot(&shadow, &of_direction);
            value += alpha * self.dot(&start, &direction);
            self.add_scaled(&mut residual, -alpha, &of_direction);
            if self.note_done(&residual, goal, value, &mut found) {
                break;
            }
            self.apply(&residual, &mut of_residual);
            let omega = self.dot(&of_residual, &residual) / self.dot(&of_residual, &of_residual);
            value += omega * self.dot(&start, &residual);
            self.add_scaled(&mut residual, -omega, &of_residual);

            let earlier = std::mem::replace(&mut overlap, self.dot(&shadow, &residual));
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
        let mut later = self.moves;
        for (state, &count) in self.counts.iter().enumerate() {
            let (own, mut sum);
            ((own, later), sum) = (later.split_at(count), reward(state));
            for &Move { to, pair, weight, .. } in own {
                let onward = values[to as usize].load(self.simd) * weight;
                sum = self.chances[pair as usize].load(self.simd).fused_mul_add(onward, sum);
            }
            values[state].store(sum);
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

//! ε-greedy choices in eight runs. Each action has a stretch of [0, 1), and that of the best is longer than the others
//! by 1 − ε.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, i64x8};

use crate::engine::lanes::{LANES, Lanes, QUAD, largest, transposed, unrolled};
use crate::engine::streams::uniform;
use crate::learner::pick;

#[derive(Clone, Copy)]
pub(super) struct Epsilons {
    epsilons: [f64; LANES],
    /// How many actions other than the best would share all of [0, 1).
    per_length: Lanes,
}

/// In each run, the largest value of a state and the action that is taken there.
#[derive(Clone, Default)]
pub(super) struct Choices {
    pub(super) best: [f64; LANES],
    /// It is negative where the best actions tie, and [`Epsilons::choose`] must settle it.
    pub(super) actions: [i64; LANES],
}

impl Epsilons {
    pub(super) fn new(epsilon: f64, actions: usize) -> Self {
        let epsilon = epsilon.min(1.0);
        Self { epsilons: [epsilon; LANES], per_length: Lanes([actions as f64 / epsilon; LANES]) }
    }

    pub(super) fn set(&mut self, lane: usize, epsilon: f64, actions: usize) {
        let all = Self::new(epsilon, actions);
        (self.epsilons[lane], self.per_length.0[lane]) =
            (all.epsilons[lane], all.per_length.0[lane]);
    }

    /// The values of each run's actions begin at one of `firsts`. Other numbers must follow them, up to a whole quad.
    #[inline(always)]
    pub(super) fn choose_all<S: Simd>(
        &self,
        simd: S,
        values: &[f64],
        firsts: &[usize; LANES],
        actions: usize,
        draws: &[u64; LANES],
    ) -> Choices {
        let [none, zero, one, last, mut best] =
            [-1.0, 0.0, 1.0, (actions - 1) as f64, f64::NEG_INFINITY]
                .map(|all| f64x8::splat(simd, all));
        let mut greedy = none;
        for quad in (0..actions).step_by(QUAD) {
            let mut rows = [&[0.0; QUAD]; LANES];
            unrolled!(lane in [0 1 2 3 4 5 6 7] {
                rows[lane] = &values[firsts[lane] + quad..][..QUAD].as_chunks().0[0];
            });
            for (action, value) in (quad..actions).zip(transposed(simd, rows)) {
                greedy = value.simd_eq(best).select(none, greedy);
                greedy = value.simd_gt(best).select(f64x8::splat(simd, action as f64), greedy);
                best = value.simd_gt(best).select(value, best);
            }
        }
        // A draw takes the greedy action if that lies within these bounds, and else the nearer bound.
        let (numbers, per_length) =
            (Lanes(draws.map(uniform)).load(simd), self.per_length.load(simd));
        let (lowest, highest) = (last + one - (one - numbers) * per_length, numbers * per_length);
        let taken = highest.simd_lt(greedy).select(highest, greedy).max(lowest).min(last);
        let taken = greedy.simd_lt(zero).select(none, taken);
        Choices { best: best.into(), actions: taken.to_int::<i64x8<S>>().into() }
    }

    /// The choice of one run, whose best actions may tie.
    #[inline(never)]
    pub(super) fn choose(&self, lane: usize, values: &[f64], draw: u64) -> usize {
        let (value, epsilon) = (largest(values), self.epsilons[lane]);
        let even = epsilon / values.len() as f64;
        let share = (1.0 - epsilon) / values.iter().filter(|&&own| own == value).count() as f64;
        let chances = values.iter().map(|&own| if own == value { even + share } else { even });
        pick(chances.enumerate(), uniform(draw))
    }
}

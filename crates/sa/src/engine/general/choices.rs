//! The choice among the actions of one state in each lane.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u32x16, u64x8};

use super::machine::Machine;
use super::tables::Tables;
use super::vectors::Vectors;
use crate::engine::columns::{
    Column, Indices, PARTS, Parts, ZEROS, each_part, load, load_all, store, store_all,
};
use crate::engine::lanes::{Fused, LANES, QUAD, unrolled};
use crate::engine::simd::vectorized;
use crate::rule::Shape;
use crate::{Decay, Exploration, ExplorationSchedule};

/// An [`Exploration`] in each lane.
struct Levels {
    is_softmax: bool,
    /// ε, or 1 over the temperature.
    column: Column,
}

const GREEDY: Levels = Levels { is_softmax: false, column: ZEROS };

fn level(exploration: Exploration) -> f64 {
    match exploration {
        Exploration::EpsilonGreedy(epsilon) => epsilon,
        Exploration::Softmax(temperature) => temperature.recip(),
    }
}

/// Whose chances are meant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum By {
    /// The learner's own policy.
    Own,
    Greedy,
}

pub(super) struct Choices<'a> {
    tables: &'a Tables,
    simd: crate::Simd,
    /// Those that have a lane in use.
    parts: usize,
    /// The learner's own policy, and what it is just now.
    schedule: ExplorationSchedule,
    own: Levels,
    /// The value of each action, until its chance takes that place.
    columns: Vec<Column>,
    /// 0 where the state has the action, and −∞ elsewhere.
    absences: Vec<Column>,
}

impl<'a> Choices<'a> {
    pub(super) fn new(
        tables: &'a Tables,
        own: Option<ExplorationSchedule>,
        lanes: usize,
        simd: crate::Simd,
    ) -> Self {
        let zeros = vec![ZEROS; tables.actions.next_multiple_of(QUAD)];
        let schedule = own.unwrap_or(Exploration::EpsilonGreedy(0.0).into());
        let is_softmax = matches!(schedule, ExplorationSchedule::Temperature(_));
        let own = Levels { is_softmax, column: Column::splat(level(schedule.at(0, 0))) };
        Self {
            tables,
            simd,
            parts: lanes.div_ceil(LANES),
            schedule,
            own,
            columns: zeros.clone(),
            absences: zeros,
        }
    }

    /// Says that the next actions follow so many steps.
    #[inline]
    pub(super) fn tell_steps(&mut self, steps: u64) {
        if self.schedule.decay().follows_steps() {
            self.own.column = Column::splat(level(self.schedule.at(steps, 0)));
        }
    }

    /// Says that a lane has finished so many episodes.
    pub(super) fn tell_episodes(&mut self, lane: usize, episodes: u64) {
        if let Decay::Geometric { .. } = self.schedule.decay() {
            self.own.column.0[lane] = level(self.schedule.at(0, episodes));
        }
    }

    /// Values the actions of these states by what the learner's own policy follows.
    pub(super) fn evaluate_own(&mut self, states: &Indices, machine: &Machine<'_>) {
        self.evaluate(states, &machine.plan.explored, machine.store(Shape::Actor));
    }

    /// Values the actions of these states by the sum of some slots.
    pub(super) fn evaluate(&mut self, states: &Indices, weights: &[usize], vectors: &dyn Vectors) {
        vectors.value_actions(states, weights, &mut self.columns);
        let Some(absences) = &self.tables.absences else { return };
        vectorized!(self.simd, simd => {
            absences.look_up(simd, states, self.parts, &mut self.absences);
            for (value, absence) in self.columns.iter_mut().zip(&self.absences) {
                // Even where the values have overflowed, an action that the state has must come first.
                let finite = value.map(|value| if value.abs() < f64::INFINITY { value } else { 0.0 });
                *value = finite.with(absence, |value, absence| value + absence);
            }
        });
    }

    /// The chance of each action under the learner's own policy, given the values.
    pub(super) fn weigh(&mut self) -> &[Column] {
        let columns = &mut self.columns[..self.tables.actions];
        vectorized!(self.simd, simd => {
            let policy = Policy::new(simd, &self.own, self.tables, columns);
            for column in &mut *columns {
                store_all(policy.chances(simd, column), column);
            }
        });
        columns
    }

    /// In each state, the pair that a number in [0, 1) picks by the chances, given the values. It leaves the chances too.
    pub(super) fn pick(&mut self, by: By, states: &Indices, numbers: &Column, pairs: &mut Indices) {
        let columns = &mut self.columns[..self.tables.actions];
        vectorized!(self.simd, simd => {
            let policy = Policy::new(simd, if by == By::Own { &self.own } else { &GREEDY }, self.tables, columns);
            let (mut left, mut picked) = (load_all(simd, numbers), [u64x8::splat(simd, 0); PARTS]);
            for (action, column) in (0..).zip(&mut *columns) {
                let chances = policy.chances(simd, column);
                store_all(chances, column);
                each_part!(part {
                    let is_reached = left[part].simd_ge(0.0) & chances[part].simd_gt(0.0);
                    picked[part] = is_reached.select(u64x8::splat(simd, action), picked[part]);
                    left[part] -= chances[part];
                });
            }
            unrolled!(half in [0 1] {
                let firsts = u32x16::load_array(simd, states.as_chunks().0[half]) * columns.len() as u32;
                (firsts + picked[2 * half].narrow(picked[2 * half + 1])).store_array(&mut pairs.as_chunks_mut().0[half]);
            });
        });
    }

    /// 1 where no action has a higher value than the one that is `taken`, and otherwise 0.
    pub(super) fn is_best(&self, taken: &Column) -> Column {
        vectorized!(self.simd, _simd => {
            let (mut own, mut best) = (ZEROS, Column::splat(f64::NEG_INFINITY));
            for (action, values) in self.columns[..self.tables.actions].iter().enumerate() {
                best = best.with(values, |best, value| if value > best { value } else { best });
                let if_taken = taken.with(values, |taken, value| if taken == action as f64 { value } else { 0.0 });
                own = own.with(&if_taken, |own, value| own + value);
            }
            own.with(&best, |own, best| f64::from(own >= best))
        })
    }

    /// Given the chances, the share of each action's features in the score ψ of the one that is `taken`. It writes
    /// the `chance` of that.
    pub(super) fn score(&mut self, taken: &Column, chance: &mut Column) -> &[Column] {
        let columns = &mut self.columns[..self.tables.actions];
        vectorized!(self.simd, simd => {
            let (taken, mut own) = (load_all(simd, taken), [f64x8::splat(simd, 0.0); PARTS]);
            for (action, column) in columns.iter_mut().enumerate() {
                each_part!(part {
                    let (is_taken, chance) = (taken[part].simd_eq(action as f64), load(simd, column, part));
                    own[part] = is_taken.select(chance, own[part]);
                    store(is_taken.select(1.0 - chance, -chance), column, part);
                });
            }
            store_all(own, chance);
        });
        columns
    }
}

/// What [`Exploration::weigh`] makes of the values in each lane.
struct Policy<S: Simd> {
    /// Whether the odds have taken the place of the values.
    has_odds: bool,
    best: Parts<S>,
    /// The chance of a best action, or for each unit of the odds, and what any other action gets.
    high: Parts<S>,
    low: Parts<S>,
}

impl<S: Simd> Policy<S> {
    #[inline(always)]
    fn new(simd: S, levels: &Levels, tables: &Tables, values: &mut [Column]) -> Self {
        let zeros = [f64x8::splat(simd, 0.0); PARTS];
        let mut best = [f64x8::splat(simd, f64::NEG_INFINITY); PARTS];
        for value in &*values {
            each_part!(part { best[part] = best[part].max(load(simd, value, part)); });
        }
        let (mut total, mut high, mut low) = (zeros, zeros, zeros);
        let level = load_all(simd, &levels.column);
        match levels.is_softmax {
            false => {
                for value in &*values {
                    each_part!(part {
                        total[part] = load(simd, value, part).simd_eq(best[part]).select(total[part] + 1.0, total[part]);
                    });
                }
                let even = even_chances(simd, tables, values);
                each_part!(part {
                    low[part] = level[part] * even[part];
                    high[part] = low[part] + (1.0 - level[part]) / total[part];
                });
            }
            true => {
                for value in values {
                    each_part!(part {
                        let odds = exp(simd, (load(simd, value, part) - best[part]) * level[part]);
                        store(odds, value, part);
                        total[part] += odds;
                    });
                }
                each_part!(part { high[part] = 1.0 / total[part]; });
            }
        }
        Self { has_odds: levels.is_softmax, best, high, low }
    }

    #[inline(always)]
    fn chances(&self, simd: S, column: &Column) -> Parts<S> {
        let mut chances = load_all(simd, column);
        each_part!(part {
            let value = chances[part];
            let of_other = value.simd_gt(f64::NEG_INFINITY).select(self.low[part], f64x8::splat(simd, 0.0));
            chances[part] = match self.has_odds {
                true => value * self.high[part],
                false => value.simd_eq(self.best[part]).select(self.high[part], of_other),
            };
        });
        chances
    }
}

/// 1 over the number of actions that the state has. Dividing in each lane is slow, and seldom needed.
#[inline(always)]
fn even_chances<S: Simd>(simd: S, tables: &Tables, values: &[Column]) -> Parts<S> {
    if tables.absences.is_none() {
        return [f64x8::splat(simd, (values.len() as f64).recip()); PARTS];
    }
    let mut count = [f64x8::splat(simd, 0.0); PARTS];
    for value in values {
        each_part!(part {
            count[part] = load(simd, value, part).simd_gt(f64::NEG_INFINITY).select(count[part] + 1.0, count[part]);
        });
    }
    each_part!(part { count[part] = 1.0 / count[part]; });
    count
}

/// eˣ for x ≤ 0, to about the last bit, and 0 where it would be subnormal.
#[inline(always)]
fn exp<S: Simd>(simd: S, x: f64x8<S>) -> f64x8<S> {
    /// What a double lacks of ln 2.
    const REST_OF_LN_2: f64 = 2.319_046_813_846_299_6e-17;
    /// Adding this rounds to a whole number, and leaves that plus the exponent's bias in the low bits.
    const ROUNDER: f64 = (3_u64 << 51) as f64 + 1023.0;
    /// The terms of the series after these are below rounding where |r| ≤ ln 2 / 2.
    const TERMS: usize = 14;
    const COEFFICIENTS: [f64; TERMS] = {
        let (mut all, mut power) = ([1.0; TERMS], 1);
        while power < TERMS {
            all[power] = all[power - 1] / power as f64;
            power += 1;
        }
        all
    };
    // x = k ln 2 + r.
    let rounded = x * std::f64::consts::LOG2_E + ROUNDER;
    let k = rounded - ROUNDER;
    let r = k.fused_mul_add(-REST_OF_LN_2, k.fused_mul_add(-std::f64::consts::LN_2, x));
    let mut series = f64x8::splat(simd, 0.0);
    for coefficient in COEFFICIENTS.into_iter().rev() {
        series = series.fused_mul_add(r, coefficient);
    }
    let power_of_two = f64x8::from_bits(rounded.to_bits() << 52);
    k.simd_lt(-1021.0).select(f64x8::splat(simd, 0.0), series * power_of_two)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn exp_of(x: f64) -> f64 {
        let simd = fearless_simd::Fallback::new();
        exp(simd, f64x8::splat(simd, x))[0]
    }

    proptest! {
        #[test]
        fn the_exponential_is_right_to_rounding(x in -700.0..0.0_f64) {
            prop_assert!((exp_of(x) / libm::exp(x) - 1.0).abs() <= 2.0 * f64::EPSILON);
        }
    }

    #[test]
    fn the_exponential_is_exact_at_its_ends() {
        assert_eq!([0.0, -800.0, -1e300, f64::NEG_INFINITY].map(exp_of), [1.0, 0.0, 0.0, 0.0]);
    }
}

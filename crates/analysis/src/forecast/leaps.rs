//! Following the moments in ODE time, where taking every step would cost too much.
//!
//! Once the chain has mixed, the moments move slowly and smoothly. So a short *burst* of true steps measures their
//! velocity, and a leap extrapolates the last few velocities, as in Adams' method. The next burst lets die away what
//! the leap got wrong about the fast modes. This is the projective integration of Gear and Kevrekidis (2003).

use std::collections::VecDeque;
use std::ops::Range;

use meanpath_linalg::{dense, vector};

use crate::field::MomentOperator;
use crate::process::Steps;

/// How many velocities are extrapolated.
const ORDER: usize = 5;
/// Leaving out the oldest may change a leap's mean and covariance by this share of the spread and of its square.
const TOLERANCE: f64 = 3e-5;
/// A burst lasts until the chain has forgotten all but this much. If that takes too long, there are no leaps.
const FORGOTTEN: f64 = 1e-6;
const LONGEST_BURST: u64 = 300;
/// A leap is at most so many times as long as the last stretch between two velocities.
const GROWTH: f64 = 1.5;
/// A sum over the steps of a leap has at most so many terms.
const MOST_TERMS: u64 = 512;
/// The most ODE time that a leap can be expected to cover, times the slope of the mean field. And its share of the
/// steps so far.
const STRIDE: f64 = 0.06;
const SHARE: f64 = 0.08;

pub(super) struct Leaps {
    burst: u64,
    /// About the norm of the slope of the mean field, for each unit of the main step.
    rate: f64,
    /// The count at which the burst ends.
    due: u64,
    /// The latest first.
    velocities: VecDeque<Velocity>,
}

/// The change of Q at one step, over the main step size.
struct Velocity {
    count: u64,
    entries: Vec<f64>,
    /// Their sum over the states.
    total: Vec<f64>,
}

impl Leaps {
    /// None if the chain mixes too slowly. `q` has the moments at the start.
    pub(super) fn new(operator: &MomentOperator, steps: &Steps, q: &[f64]) -> Option<Self> {
        let states = q.len() / operator.order().pow(2);
        let mut law: Vec<f64> = (1..=states).map(|state| (state as f64).sin().powi(2)).collect();
        law = vector::scaled(law.iter().sum::<f64>().recip(), &law);
        let first = vector::norm(&operator.outflow(&law));
        let burst = (1..LONGEST_BURST).find(|_| {
            let outflow = operator.outflow(&law);
            vector::add_scaled(&mut law, -1.0, &outflow);
            vector::norm(&outflow) <= FORGOTTEN * first + f64::EPSILON
        })?;
        let gains = vector::scaled(steps.main().schedule.at(0).recip(), &steps.at(0));
        let rate = dense::spectral_norm(&operator.mean_slope(&law, &gains)).ok()?;
        Some(Self { burst, rate, due: burst, velocities: VecDeque::new() })
    }

    /// About how many true steps a course of so many takes.
    pub(super) fn expected_steps(&self, steps: &Steps, last: u64) -> f64 {
        let (schedule, burst) = (steps.main().schedule, self.burst as f64);
        let (mut count, mut taken) = (0.0, 0.0);
        while count < last as f64 {
            let stretch = (SHARE * count + burst).min(last as f64 - count);
            let bursts = (schedule.time_between(count, stretch) * self.rate / STRIDE).max(1.0);
            taken += stretch.min(bursts * burst);
            count += stretch;
        }
        taken
    }

    /// Hears of the true step after `count` others.
    pub(super) fn note(
        &mut self,
        operator: &MomentOperator,
        steps: &Steps,
        count: u64,
        before: &[f64],
        after: &[f64],
    ) {
        if count + 1 == self.due {
            let per_step = steps.main().schedule.at(count).recip();
            let entries: Vec<f64> = after
                .iter()
                .zip(before)
                .map(|(after, before)| (after - before) * per_step)
                .collect();
            self.velocities.truncate(ORDER - 1);
            self.velocities.push_front(Velocity {
                count,
                total: operator.total(&entries),
                entries,
            });
        }
    }

    pub(super) fn is_due(&self, count: u64) -> bool {
        count == self.due
    }

    /// The count up to which a leap from here is accurate, which may be this one.
    pub(super) fn landing(
        &self,
        operator: &MomentOperator,
        steps: &Steps,
        count: u64,
        q: &[f64],
    ) -> u64 {
        if self.velocities.len() < ORDER {
            return count;
        }
        let now = operator.total(q);
        let after = |length: u64, order: usize| {
            let mut total = now.clone();
            for (weight, velocity) in
                self.weights(steps, count..count + length, order).into_iter().zip(&self.velocities)
            {
                vector::add_scaled(&mut total, weight, &velocity.total);
            }
            operator.mean_and_covariance(&total)
        };
        let stretch = self.velocities[0].count - self.velocities[1].count;
        let mut length = (GROWTH * stretch as f64).ceil() as u64 - self.burst;
        while length > 0 {
            let ((mean, covariance), (rough_mean, rough)) =
                (after(length, ORDER), after(length, ORDER - 1));
            let size = covariance.norm_l2();
            let error = ((&covariance - rough).norm_l2() / size)
                .max(vector::distance(&mean, &rough_mean) / size.sqrt());
            if error <= TOLERANCE {
                break;
            }
            length = length * 4 / 5;
        }
        count + length
    }

    /// Q after these steps, and the beginning of the next burst.
    pub(super) fn leap(&mut self, steps: &Steps, counts: Range<u64>, q: &[f64]) -> Vec<f64> {
        self.due = counts.end + self.burst;
        self.extrapolate(steps, counts, q)
    }

    /// Q after these steps, given Q before them.
    pub(super) fn extrapolate(&self, steps: &Steps, counts: Range<u64>, q: &[f64]) -> Vec<f64> {
        let mut q = q.to_vec();
        if !counts.is_empty() {
            for (weight, velocity) in
                self.weights(steps, counts, ORDER).into_iter().zip(&self.velocities)
            {
                vector::add_scaled(&mut q, weight, &velocity.entries);
            }
        }
        q
    }

    /// For each of the last `order` velocities, Σ α(n)ℓ(t(n)) over some steps, with ℓ its Lagrange polynomial.
    fn weights(&self, steps: &Steps, counts: Range<u64>, order: usize) -> Vec<f64> {
        let (schedule, oldest) = (steps.main().schedule, self.velocities[order - 1].count as f64);
        let time = |count: f64| schedule.time_between(oldest, count - oldest);
        let nodes: Vec<f64> =
            self.velocities.iter().take(order).map(|own| time(own.count as f64)).collect();
        let (length, mut weights) = (counts.end - counts.start, vec![0.0; order]);
        let each = length as f64 / length.min(MOST_TERMS) as f64;
        for term in 0..length.min(MOST_TERMS) {
            let first = counts.start as f64 + term as f64 * each;
            let (at, duration) =
                (time(first + (each - 1.0) / 2.0), schedule.time_between(first, each));
            for (own, weight) in weights.iter_mut().enumerate() {
                let others = (0..order).filter(|&other| other != own);
                *weight += duration
                    * others
                        .map(|other| (at - nodes[other]) / (nodes[own] - nodes[other]))
                        .product::<f64>();
            }
        }
        weights
    }
}

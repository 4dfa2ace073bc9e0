//! How fast two runs that share their samples drift apart at a constant step, by sampling. With a
//! trace the moments do not close, and this is what remains.

use meanpath_linalg::{Matrix, Stability, dense, vector};
use meanpath_markov::{Stream, TraceWalk, Walker, stream};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::{Affine, Fidelity};
use crate::process::Steps;
use crate::request::Budget;
use crate::{Error, Status};

const BATCHES: usize = 8;
/// The sample grows through these sizes until the sign is clear: the pairs of runs, and the steps of a batch.
const STAGES: [(usize, usize); 5] = [(8, 32), (64, 64), (64, 256), (64, 1024), (64, 4096)];
/// How many standard errors from zero an estimate must be. With 8 batches, chance does that once in 1000.
const CONFIDENCE: f64 = 5.0;
/// The first stage is too short to see rare steps. It decides only where one step changes the gap by
/// less than the first of these shares, or by more than the second.
const CLEAR_CUT: [f64; 2] = [0.01, 10.0];
/// Up to this share, the exponent is that of the mean ODE but for terms of the order of the variance.
const SMALL_CHANGE: f64 = 0.1;

/// Which growth of the gap g between the two runs is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moment {
    /// That of E ln|g|: the top Lyapunov exponent, which the runs show.
    Typical,
    /// That of ½ ln E|g|², which rare runs can dominate. It decides whether the variance stays finite.
    Square,
}

/// An exponent for each step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    pub(crate) exponent: f64,
    pub(crate) standard_error: f64,
    /// Whether the gap shrinks.
    pub(crate) shrinks: Status,
}

/// A pair of runs.
#[derive(Clone)]
struct Pair {
    walker: Walker,
    gap: Vec<f64>,
    steps: u64,
}

struct Population<'a> {
    affine: &'a Affine<'a>,
    walk: TraceWalk<'a>,
    /// The step of each weight.
    steps: Vec<f64>,
    /// The Lyapunov matrix of a stable field: in its norm, the mean ODE never grows for a while.
    metric: Option<Matrix>,
    pairs: Vec<Pair>,
    stream: Stream,
}

impl Affine<'_> {
    pub(crate) fn exponent(
        &self,
        steps: &Steps,
        moment: Moment,
        budget: Budget<'_>,
    ) -> Result<Estimate, Error> {
        self.exponents.get((steps.at(0), moment), || {
            let (gains, step) = (steps.gains(None), steps.main_step());
            let change = step * self.steepness(&gains);
            // Small steps feel little of the noise but its first two moments.
            let needed =
                if change <= SMALL_CHANGE { Fidelity::SecondMoments } else { Fidelity::Law };
            if self.system.fidelity < needed {
                return Err(Error::unsupported("the noise takes too many values to list"));
            }
            let mean_exponent = Some(step * self.test(&gains)?.abscissa)
                .filter(|_| change <= SMALL_CHANGE && !steps.carry());
            let first_stage = usize::from((CLEAR_CUT[0]..CLEAR_CUT[1]).contains(&change));
            let work = |(pairs, batch): (usize, usize)| {
                batch as f64 * (pairs * BATCHES) as f64 * self.work_of_a_step()
            };
            // However many stages it takes, a budget must cover the second.
            budget.afford(work(STAGES[1]))?;

            let mut estimate =
                Estimate { exponent: 0.0, standard_error: f64::INFINITY, shrinks: Status::Unknown };
            for &(pairs, batch) in &STAGES[first_stage..] {
                // A batch holds whole periods of the copies.
                let period = usize::try_from(self.system.period()).unwrap_or(usize::MAX);
                let batch = batch.checked_next_multiple_of(period).unwrap_or(usize::MAX);
                budget.afford(work((pairs, batch)))?;
                let mut population = Population::new(self, &gains, step, pairs)?;
                // Between two measurements, a gap changes by no more than a moderate factor.
                let stretch =
                    1 << ((0.5 / change).log2().clamp(0.0, 5.0) as u32).min(batch.trailing_zeros());
                let rates = population.rates(batch, stretch, moment);
                estimate = Estimate::of(&rates, (pairs * batch) as f64, mean_exponent);
                if estimate.shrinks != Status::Unknown {
                    break;
                }
            }
            Ok(estimate)
        })
    }

    /// About the main step from which runs drift apart in mean square, where the others follow it.
    pub(crate) fn sampled_largest_step(
        &self,
        steps: &Steps,
        budget: Budget<'_>,
    ) -> Result<f64, Error> {
        /// The steps between two measurements, each of which takes some products of a matrix.
        const STRETCH: usize = 8;
        /// The bracket is found by doubling, and then narrowed to 2%.
        const MOST_DOUBLINGS: usize = 30;
        const HALVINGS: usize = 5;
        let (gains, (pairs, batch)) = (steps.gains(None), STAGES[1]);
        let each = self.work_of_a_step() + (3 * gains.len().pow(2) / STRETCH) as f64;
        let grows = |step: f64| {
            budget.go_on()?;
            let rates =
                Population::new(self, &gains, step, pairs)?.rates(batch, STRETCH, Moment::Square);
            Ok::<_, Error>(rates.iter().sum::<f64>() > 0.0)
        };
        self.sampled_steps.get(gains.clone(), || {
            budget.afford(((HALVINGS + 3) * pairs * batch * BATCHES) as f64 * each)?;
            let mut step = self.steepness(&gains).recip();
            let starts_high = grows(step)?;
            for _ in 0..MOST_DOUBLINGS {
                let next = if starts_high { step / 2.0 } else { 2.0 * step };
                if grows(next)? != starts_high {
                    let mut ends = [step.min(next), step.max(next)];
                    for _ in 0..HALVINGS {
                        let middle = (ends[0] * ends[1]).sqrt();
                        ends[usize::from(grows(middle)?)] = middle;
                    }
                    return Ok(ends[0]);
                }
                step = next;
            }
            Err(Error::unsupported("sample runs show no step at which they begin to drift apart"))
        })
    }

    fn work_of_a_step(&self) -> f64 {
        let entries = self.system.dimension() * self.system.updates.len()
            + self.traces.chain.component_count();
        (100 + 20 * entries) as f64
    }
}

impl Estimate {
    /// From the rates of batches of so many `samples`, beside the exponent of the mean ODE if the step is small.
    fn of(rates: &[f64], samples: f64, mean_exponent: Option<f64>) -> Self {
        let count = rates.len() as f64;
        let exponent = rates.iter().sum::<f64>() / count;
        let variance =
            rates.iter().map(|rate| (rate - exponent).powi(2)).sum::<f64>() / (count - 1.0);
        // A gap that keeps its size still shows the rounding of each step.
        let standard_error = (variance / count).sqrt() + f64::EPSILON;
        // Noise shifts the mean ODE's exponent by about the variance of one step. Where that is small,
        // the sign is known long before a sample shows it.
        let expected = mean_exponent.filter(|mean| CONFIDENCE * variance * samples < mean.abs());
        let seen = Some(exponent).filter(|exponent| exponent.abs() > CONFIDENCE * standard_error);
        // A growing spiral can shrink for a while, so growth by either account counts.
        let deciding = seen.into_iter().chain(expected).reduce(f64::max);
        let shrinks = match deciding {
            Some(..0.0) => Status::Holds,
            Some(_) => Status::Fails,
            None => Status::Unknown,
        };
        Self { exponent, standard_error, shrinks }
    }
}

impl<'a> Population<'a> {
    fn new(affine: &'a Affine<'a>, gains: &[f64], step: f64, count: usize) -> Result<Self, Error> {
        let (walk, mut stream) = (affine.traces.chain.walk(), stream(0, 0));
        let stability = affine.test(gains)?.stability;
        let states = affine.class().states();
        let mut pairs = Vec::new();
        for _ in 0..count {
            let gap = match &stability {
                Stability::Growing(growth) => growth.direction.clone(),
                _ => {
                    (0..affine.moving.dimension()).map(|_| stream.sample(StandardNormal)).collect()
                }
            };
            let walker = walk.walker(states[stream.random_range(0..states.len())]);
            pairs.push(Pair { walker, gap: affine.moving.embed(&gap), steps: 0 });
        }
        let metric = if let Stability::Hurwitz(certificate) = stability {
            Some(certificate.matrix)
        } else {
            None
        };
        Ok(Self { affine, walk, steps: vector::scaled(step, gains), metric, pairs, stream })
    }

    /// The growth for each step in each of some batches, after one in which the start is forgotten.
    fn rates(&mut self, batch: usize, stretch: usize, moment: Moment) -> Vec<f64> {
        let mut rate = |_| {
            (0..batch / stretch).map(|_| self.advance(stretch, moment)).sum::<f64>() / batch as f64
        };
        rate(0);
        (0..BATCHES).map(rate).collect()
    }

    /// Takes some steps, brings each gap back to size 1, and returns the logarithm of the growth.
    ///
    /// For the mean square, pairs are then cloned in proportion to their squares. That keeps the rare
    /// paths that dominate it in the sample.
    fn advance(&mut self, steps: usize, moment: Moment) -> f64 {
        let mut pairs = std::mem::take(&mut self.pairs);
        let mut change = vec![0.0; self.steps.len()];
        let mut squares = Vec::new();
        for pair in &mut pairs {
            for _ in 0..steps {
                self.step(pair, &mut change);
            }
            squares.push(self.normalize(&mut pair.gap));
        }
        let count = pairs.len() as f64;
        let total: f64 = squares.iter().sum();
        if moment == Moment::Typical {
            self.pairs = pairs;
            return squares.iter().map(|square| square.ln()).sum::<f64>() / count / 2.0;
        }
        let mut due: f64 = self.stream.random();
        for (pair, square) in pairs.iter().zip(&squares) {
            due += count * square / total;
            self.pairs.extend(std::iter::repeat_n(pair, due as usize).cloned());
            due = due.fract();
        }
        (total / count).ln() / 2.0
    }

    /// Returns the square of the size. Projecting stops rounding from feeding directions that never move.
    fn normalize(&self, gap: &mut Vec<f64>) -> f64 {
        let coordinates = self.affine.moving.coordinates(gap);
        let square = match &self.metric {
            Some(metric) => dense::quadratic_form(metric, &coordinates),
            None => vector::dot(&coordinates, &coordinates),
        };
        let square = if square.is_nan() { f64::INFINITY } else { square }.clamp(1e-200, 1e200);
        *gap = self.affine.moving.embed(&vector::scaled(square.sqrt().recip(), &coordinates));
        square
    }

    fn step(&mut self, pair: &mut Pair, change: &mut [f64]) {
        self.walk.advance(&mut pair.walker, &mut self.stream);
        for update in &self.affine.system.updates {
            let noise =
                if update.is_white_noise { self.stream.sample(StandardNormal) } else { 1.0 };
            let step = noise * self.steps[update.pacer];
            update.add_linear_part(
                &self.affine.traces.chain,
                &pair.walker,
                &pair.gap,
                step,
                change,
            );
        }
        for (gap, change) in pair.gap.iter_mut().zip(change) {
            *gap += std::mem::take(change);
        }
        pair.steps += 1;
        self.affine.system.layout.copy(&mut pair.gap, pair.steps);
    }
}

//! Resamples of a log, by the Bayesian bootstrap: each independent part gets a random positive weight. So none is ever
//! left out, and a feature that only one of them has keeps its place.

use meanpath_linalg::vector;
use meanpath_markov::stream;
use meanpath_sa::Learner;
use rand::RngExt;
use rand_distr::Gamma;
use rayon::prelude::*;

use crate::field::Affine;
use crate::judgement::Judged;
use crate::process::{Process, SEED};
use crate::request::Budget;
use crate::theorems::Method;
use crate::{Analysis, Error, Verdict};

/// The fewest and the most resamples of a mean ODE.
const OF_THE_ODE: [usize; 2] = [40, 1000];
/// Those that are judged whole come in batches of so many, up to the second number.
const BATCH: usize = 20;
const MOST_JUDGED: usize = 200;
/// The share of a verdict's budget for them, beyond the first batch.
const SHARE_FOR_JUDGING: f64 = 0.1;
/// From so many on, an interval is that of their quantiles. With fewer, it is that of a normal law.
const ENOUGH_FOR_QUANTILES: usize = 100;
const TAIL: f64 = 0.025;
/// An abscissa below this share of the slope of an update is rounding.
const ROUNDING: f64 = 1e-13;

/// The verdict and the limit of another learner, under the same settings.
pub(crate) type Rejudge<'a> = &'a (dyn Fn(&Learner) -> Analysis + Sync);

#[derive(Default)]
pub(crate) struct Resamples {
    pub(crate) count: usize,
    /// The share that have the verdict of the log, unless that is undecided.
    pub(crate) confidence: Option<f64>,
    /// Whether it is only about the mean ODE, although the verdict is about a constant step too.
    pub(crate) leaves_out_step: bool,
    /// The 95% intervals.
    pub(crate) limit: Option<Vec<[f64; 2]>>,
    pub(crate) abscissa: Option<[f64; 2]>,
}

pub(super) fn resample(
    judged: Judged<'_>,
    (learner, units): (&Learner, usize),
    method: Method,
    rejudge: Rejudge<'_>,
    budget: Budget<'_>,
) -> Result<Resamples, Error> {
    let (process, verdict) = (judged.process(), judged.judgement.verdict());
    let whole =
        Whole { learner, units, verdict, rejudge, work: work_of_judging(process, learner), budget };
    let Some(affine) = process.field.affine().filter(|_| process.constraint.is_none()) else {
        if verdict == Verdict::Undecided {
            return Ok(Resamples::default());
        }
        let all = whole.judge(judged.limit().is_some())?;
        let limits: Option<Vec<Vec<f64>>> = all.iter().map(|own| own.limit.clone()).collect();
        return Ok(Resamples {
            count: all.len(),
            confidence: Some(share(&all, |own| own.verdict == verdict)),
            limit: limits.map(|limits| intervals(&limits)),
            ..Resamples::default()
        });
    };
    let mut found = of_the_mean_ode(affine, judged, method, budget)?;
    // A mean ODE that grows does so at any step that is of use.
    if process.steps.are_constant()
        && process.ode.growth.is_none()
        && let Some(confidence) = &mut found.confidence
    {
        found.leaves_out_step =
            BATCH as f64 * whole.work > SHARE_FOR_JUDGING * budget.planned_work();
        if !found.leaves_out_step {
            *confidence = confidence.min(share(&whole.judge(false)?, |own| own.verdict == verdict));
        }
    }
    Ok(found)
}

fn of_the_mean_ode(
    affine: &Affine<'_>,
    judged: Judged<'_>,
    method: Method,
    budget: Budget<'_>,
) -> Result<Resamples, Error> {
    let Process { steps, start, ode, .. } = judged.process();
    let (parts, dimension) = (affine.parts().map_or(0, |parts| parts.count()), steps.dimension());
    let each = 40 * affine.moving().dimension().pow(3) + 4 * parts * dimension.pow(2);
    let count = (budget.planned_work() as usize / each.max(1)).clamp(OF_THE_ODE[0], OF_THE_ODE[1]);
    let weights = |number: usize| budget.go_on().and_then(|()| weights(parts, number));
    let odes = affine.resampled_odes((steps, &start.weights), count, weights)?;

    let dust = ROUNDING * affine.steepness(&affine.gains(steps)?);
    let confidence = share(&odes, |own| match method {
        Method::Recursion => (own.abscissa > dust) == ode.growth.is_some(),
        Method::LeastSquares => own.rest.is_some(),
    });
    // The limit of an average at a constant step lies beside the equilibrium, and is taken to move with it.
    let limits = judged.limit().zip(affine.equilibrium(&start.weights, true).ok()).and_then(
        |(limit, rest)| {
            let beside = vector::difference(&limit, steps.main_part(&rest.point));
            let moved =
                |point: &Vec<f64>| vector::plus_scaled(steps.main_part(point), 1.0, &beside);
            odes.iter().map(|own| own.rest.as_ref().map(moved)).collect::<Option<Vec<_>>>()
        },
    );
    Ok(Resamples {
        count: odes.len(),
        confidence: (judged.judgement.verdict() != Verdict::Undecided).then_some(confidence),
        leaves_out_step: false,
        limit: limits.map(|limits| intervals(&limits)),
        abscissa: Some(interval(odes.iter().map(|own| own.abscissa).collect()))
            .filter(|ends| vector::is_finite(ends)),
    })
}

/// Resamples that go through the whole analysis again.
struct Whole<'a> {
    learner: &'a Learner,
    units: usize,
    verdict: Verdict,
    rejudge: Rejudge<'a>,
    /// That of one.
    work: f64,
    budget: Budget<'a>,
}

impl Whole<'_> {
    /// One batch is enough if all of it agrees, and no interval is wanted.
    fn judge(&self, wants_intervals: bool) -> Result<Vec<Analysis>, Error> {
        self.budget.afford(BATCH as f64 * self.work)?;
        let affordable = (SHARE_FOR_JUDGING * self.budget.planned_work() / self.work) as usize;
        let one = |number: usize| {
            Ok((self.rejudge)(&self.learner.resampled(&weights(self.units, number)?)?))
        };
        let mut all: Vec<Analysis> = Vec::new();
        loop {
            let batch: Result<Vec<_>, Error> =
                (all.len()..all.len() + BATCH).into_par_iter().map(one).collect();
            self.budget.go_on()?;
            all.extend(batch?);
            let is_settled = !wants_intervals && all.iter().all(|own| own.verdict == self.verdict);
            if is_settled || all.len() + BATCH > affordable.min(MOST_JUDGED) {
                return Ok(all);
            }
        }
    }
}

/// About how many multiplications it takes to count a resample and to judge it.
fn work_of_judging(process: &Process<'_>, learner: &Learner) -> f64 {
    const COUNTING_A_ROW: f64 = 3000.0;
    /// The steps of the runs that test a constant step, and the values of a curved field that a search takes.
    const SAMPLED_STEPS: f64 = 1e5;
    const VALUES: f64 = 1000.0;
    let rows = learner.replay().map_or(0, |replay| replay.transitions().len()) as f64;
    let weights = process.steps.dimension() as f64;
    let of_field = match process.field.affine() {
        Some(affine) => {
            let sampling = SAMPLED_STEPS * (100.0 + weights * (40.0 + weights));
            4.0 * rows * weights * weights + affine.mean_square_work().unwrap_or(sampling)
        }
        None => VALUES * process.field.mean_ode().work(),
    };
    COUNTING_A_ROW * rows + of_field
}

/// The weights of the resample with this number. They vary a little more than exponential ones, so that with few parts
/// an interval is as wide as Student's.
fn weights(parts: usize, number: usize) -> Result<Vec<f64>, Error> {
    let (count, mut stream) = (parts as f64, stream(SEED + 1 + number as u64, 0));
    let variance = (count + 1.0) / (count - 1.0) * students_factor(parts).powi(2);
    let law = Gamma::new(variance.recip(), variance).map_err(Error::unsupported)?;
    Ok((0..parts).map(|_| stream.sample(law)).collect())
}

/// Student's 97.5% quantile for a sample of this size over the normal one, to second order.
fn students_factor(size: usize) -> f64 {
    let freedom = size as f64 - 1.0;
    1.0 + 1.21 / freedom + 1.44 / (freedom * freedom)
}

fn share<T>(all: &[T], agrees: impl Fn(&T) -> bool) -> f64 {
    all.iter().filter(|own| agrees(own)).count() as f64 / all.len() as f64
}

fn intervals(points: &[Vec<f64>]) -> Vec<[f64; 2]> {
    (0..points[0].len())
        .map(|weight| interval(points.iter().map(|point| point[weight]).collect()))
        .collect()
}

fn interval(mut values: Vec<f64>) -> [f64; 2] {
    const NORMAL_QUANTILE: f64 = 1.96;
    let count = values.len();
    if count < ENOUGH_FOR_QUANTILES {
        let mean = values.iter().sum::<f64>() / count as f64;
        let variance =
            values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count as f64 - 1.0);
        let reach = NORMAL_QUANTILE * students_factor(count) * variance.sqrt();
        return [mean - reach, mean + reach];
    }
    values.sort_by(f64::total_cmp);
    let outside = (TAIL * (count as f64 + 1.0)).round() as usize - 1;
    [values[outside], values[count - 1 - outside]]
}

//! With a trace the moments do not close. What remains is to estimate the top Lyapunov exponent:
//! how fast two runs that share their samples drift apart.

use meanpath_linalg::{Stability, dense, vector};
use meanpath_markov::stream;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::class::Stable;
use super::system::{Direction, Update, Vector};
use crate::text::{number, point};
use crate::{Analysis, Basis, ConstantStep, Error, Request, Verdict};

const BATCHES: usize = 16;
const SHORTEST_BATCH: f64 = 2000.0;
const LONGEST_BATCH: f64 = 20_000.0;
/// How many standard errors from zero an estimate must be.
const CONFIDENCE: f64 = 3.0;

impl Stable<'_> {
    pub(super) fn conclude_from_exponent(&self, analysis: &mut Analysis, request: &Request<'_>) {
        let (step, limit) =
            (request.settings.step.scale(), point(&self.limit[self.system.secondary..]));
        let each_step = 400.0
            + 20.0
                * (self.system.dimension() * self.system.updates.len()
                    + self.class.noise.component_count()) as f64;
        let work = |batch: f64| 4.0 * each_step * batch * BATCHES as f64;
        let batch = (request.work / work(1.0)).min(LONGEST_BATCH) as usize;
        let estimate =
            request.afford(work(SHORTEST_BATCH)).and_then(|()| self.lyapunov_exponent(step, batch));
        let Some((exponent, error)) =
            analysis.optional("the Lyapunov exponent of the constant step", estimate)
        else {
            return analysis.leave_undecided(format!("the mean ODE tends to {limit}, but whether this constant step is small enough was not tested; fewer cases or more `[analysis] effort` may decide it"));
        };
        analysis.constant_step = Some(ConstantStep {
            lyapunov_exponent: Some((exponent, error)),
            ..ConstantStep::default()
        });
        analysis.basis = Some(Basis::Evidence);
        let measured = format!(
            "the top Lyapunov exponent is estimated at {} ± {} a step",
            number(exponent),
            number(CONFIDENCE * error)
        );
        let contracts = |(exponent, error): (f64, f64)| exponent + CONFIDENCE * error < 0.0;
        // A step too small to show its exponent is taken as stable if a larger one is.
        let larger = [4.0, 32.0, 512.0]
            .map(|factor| factor * step)
            .into_iter()
            .filter(|&larger| larger < self.largest_step_of_the_mean());
        if exponent - CONFIDENCE * error > 0.0 {
            let sentence = format!(
                "The step {} appears too large: the mean ODE is stable, but {measured}.",
                number(step)
            );
            analysis.conclude(Verdict::StepTooLarge, Basis::Evidence, sentence);
        } else if contracts((exponent, error)) {
            analysis.conclude(
                Verdict::Fluctuates,
                Basis::Evidence,
                format!("Appears to fluctuate near {limit}: {measured}."),
            );
        } else if let Some(larger) = larger
            .into_iter()
            .find(|&larger| self.lyapunov_exponent(larger, batch).is_ok_and(contracts))
        {
            let sentence = format!(
                "Appears to fluctuate near {limit}: runs forget their start even at the step {}.",
                number(larger)
            );
            analysis.conclude(Verdict::Fluctuates, Basis::Evidence, sentence);
        } else {
            analysis.leave_undecided(format!("the mean ODE tends to {limit}, but {measured}, which may have either sign; decreasing steps would decide it"));
        }
    }

    /// The exponent and its standard error, by batch means.
    fn lyapunov_exponent(&self, step: f64, batch: usize) -> Result<(f64, f64), Error> {
        let (Stability::Hurwitz(certificate), moving) = (&self.test.stability, &self.class.moving)
        else {
            return Err(Error::Unsupported("the mean ODE is not stable".into()));
        };
        if !self.system.is_faithful {
            return Err(Error::Unsupported("the noise takes too many values to list".into()));
        }
        let (mut walk, mut stream) = (self.class.noise.walk(stream(0, 0)), stream(0, 1));
        let mut random = |_| stream.sample::<f64, _>(StandardNormal);
        let mut gap = moving.embed(&(0..moving.dimension()).map(&mut random).collect::<Vec<_>>());
        let (mut rates, mut change) = (Vec::new(), vec![0.0; gap.len()]);
        for _ in 0..=BATCHES {
            let mut growth = 0.0;
            for (_, k, zeta) in walk.by_ref().take(batch) {
                for update in &self.system.updates {
                    let noise = if update.is_white_noise { random(0) } else { 1.0 };
                    self.add_linear_part(
                        update,
                        k,
                        &zeta,
                        &gap,
                        step * noise * self.gains.0[update.target],
                        &mut change,
                    );
                }
                gap.iter_mut()
                    .zip(&mut change)
                    .for_each(|(gap, change)| *gap += std::mem::take(change));
                if !(1e-3..1e3).contains(&vector::norm(&gap)) {
                    // Projecting stops rounding from feeding the directions that never move.
                    growth += vector::norm(&gap).max(f64::MIN_POSITIVE).ln();
                    gap = vector::normalized(&moving.project(&gap));
                }
            }
            // In the norm of the Lyapunov matrix, the mean ODE never grows for a while.
            let size = dense::quadratic_form(&certificate.matrix, &moving.coordinates(&gap))
                .sqrt()
                .max(f64::MIN_POSITIVE);
            rates.push((growth + size.ln()) / batch as f64);
            gap = vector::scaled(size.recip(), &gap);
        }
        let rates = &rates[1..];
        let mean = rates.iter().sum::<f64>() / BATCHES as f64;
        let variance =
            rates.iter().map(|rate| (rate - mean).powi(2)).sum::<f64>() / (BATCHES - 1) as f64;
        Ok((mean, (variance / BATCHES as f64).sqrt()))
    }

    /// change += step × (the update at x, less the update at 0).
    fn add_linear_part(
        &self,
        update: &Update<'_>,
        k: usize,
        zeta: &[f64],
        x: &[f64],
        step: f64,
        change: &mut [f64],
    ) {
        let (trace, block) = (
            |trace| &zeta[self.class.noise.components_of(trace)],
            |offset| self.system.block(x, offset),
        );
        let part = |part: &super::system::Part<'_>| match &part.probe {
            Some((Vector::Row(lookup), offset)) => {
                part.coefficients[k] * lookup.table.dot(lookup.row(k), block(*offset))
            }
            Some((Vector::Trace(index), offset)) => {
                part.coefficients[k] * vector::dot(trace(*index), block(*offset))
            }
            None => {
                part.coefficients[k] * f64::from(matches!(update.direction, Direction::Weights(_)))
            }
        };
        let (multiple, change) =
            (step * update.parts.iter().map(part).sum::<f64>(), &mut change[update.target..]);
        match &update.direction {
            Direction::Along(Vector::Row(lookup)) => {
                lookup.table.add_row(lookup.row(k), multiple, change)
            }
            Direction::Along(Vector::Trace(index)) => {
                vector::add_scaled(change, multiple, trace(*index))
            }
            Direction::Weights(offset) => vector::add_scaled(change, multiple, block(*offset)),
        }
    }
}

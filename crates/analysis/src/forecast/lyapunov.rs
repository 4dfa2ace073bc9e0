//! The converse Lyapunov function of a typed recursion, and the supermartingale that it makes.

use meanpath_linalg::vector;
use meanpath_markov::stream;
use meanpath_ode::{Bounds, ConverseLyapunov};
use meanpath_sa::{Schedule, spaced_checkpoints};

use super::Pilot;
use crate::field::{Field, LyapunovFacts};
use crate::judgement::Judged;
use crate::process::{Branch, Noise};
use crate::{Depth, Error, Lyapunov, Request, Search};

/// The supermartingale is followed for at most so many steps.
const MOST_STEPS: u64 = 20_000;
/// What a value of the field is charged. V is only a detail, so it gets a small part of the budget.
const WORK_OF_A_VALUE: f64 = 2e4;

/// The weights for which aₜV(θₜ) + bₜ is a nonnegative supermartingale over some steps.
///
/// Taylor's bound gives E V(θₜ₊₁) ≤ (1 + K₁αₜ²)V(θₜ) + K₂αₜ², and the weights undo that from the last
/// step backwards. They are scaled so that a₀ = 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Supermartingale {
    /// (aₜ, bₜ).
    weights: Vec<(f64, f64)>,
}

impl Supermartingale {
    /// The weights for a field with this Lipschitz constant and this zero, under noise whose variance
    /// is at most `variance` × (1 + |θ|²).
    pub fn new(
        bounds: Bounds,
        lipschitz: f64,
        variance: f64,
        center: &[f64],
        schedule: &Schedule,
        steps: u64,
    ) -> Self {
        let k1 = bounds.m * (lipschitz * lipschitz + 2.0 * variance) / bounds.c1;
        let k2 = bounds.m * variance * (1.0 + 2.0 * vector::dot(center, center));
        let squares: Vec<f64> = (0..steps).map(|t| schedule.at(t).powi(2)).collect();
        let mut weights = vec![(1.0, 0.0)];
        for (t, square) in squares.iter().enumerate() {
            weights.push((weights[t].0 / (1.0 + k1 * square), 0.0));
        }
        for (t, square) in squares.iter().enumerate().rev() {
            weights[t].1 = weights[t + 1].1 + weights[t + 1].0 * k2 * square;
        }
        Self { weights }
    }

    /// aₜV + bₜ, if t is within the steps.
    pub fn at(&self, step: u64, value: f64) -> Option<f64> {
        self.weights.get(step as usize).map(|(a, b)| a * value + b)
    }
}

/// The function V of a typed recursion that meets the conditions of the converse theorem.
pub(crate) struct ConverseFunction<'a> {
    pub(crate) function: ConverseLyapunov<'a>,
    center: Vec<f64>,
    lipschitz: f64,
    variance: f64,
}

impl<'a> ConverseFunction<'a> {
    pub(crate) fn of(judged: Judged<'a>, request: &Request<'_>) -> Result<Option<Self>, Error> {
        let [Branch { process, .. }] = judged.branches else { return Ok(None) };
        let (Field::Typed(typed), Some(center), None) =
            (process.field, judged.limit(), process.constraint)
        else {
            return Ok(None);
        };
        let (budget, start) = (request.detail_budget(), &process.start.weights);
        let facts =
            process.field.regularity(&process.ode, &process.steps, start, request.budget())?;
        let is_met = |facts: &LyapunovFacts| facts.decay.is_some() && facts.curvature.holds();
        let is_martingale =
            matches!(process.noise, Noise::Independent) && !process.steps.are_constant();
        if !is_martingale || !facts.is_some_and(|facts| facts.lyapunov.as_ref().is_some_and(is_met))
        {
            return Ok(None);
        }
        budget.afford(3e7 * (center.len() as f64).powi(4))?;
        // The constants are fitted to sampled solutions, also where the field is affine.
        let sampled = typed.curved.regularity(&vec![1.0; center.len()], start, budget)?;
        let (Some(field), Some(LyapunovFacts { decay: Some((mu, gamma)), noise_growth, .. })) =
            (typed.curved.differentiable(), &sampled.lyapunov)
        else {
            return Err(Error::unsupported("the sampled solutions gave no μ and γ"));
        };
        let function = ConverseLyapunov::new(field, center.clone(), *mu, *gamma)?;
        Ok(Some(Self {
            function: function.allowed(budget.work() / WORK_OF_A_VALUE),
            center,
            lipschitz: sampled.lipschitz.value().unwrap_or(0.0),
            variance: noise_growth.value().unwrap_or(0.0),
        }))
    }

    pub(super) fn describe(
        &self,
        pilot: &Pilot<'_>,
        request: &Request<'_>,
    ) -> Result<Lyapunov, Error> {
        let search = Search { density: 5.0, ..Search::default() };
        let bounds =
            self.function.bounds(&search.points_around(&self.center, 0.01, 1000.0, 1.0))?;
        let mut along_run = Vec::new();
        if let Some(runner) = pilot.runner.filter(|_| request.depth == Depth::Figures) {
            let (steps, schedule) = (request.steps.min(MOST_STEPS), &request.settings.step);
            let weights = Supermartingale::new(
                bounds,
                self.lipschitz,
                self.variance,
                &self.center,
                schedule,
                steps,
            );
            let stops = spaced_checkpoints(steps, 100);
            for (step, x) in runner.path(request.settings, stream(request.seed, 0), &stops)? {
                let value = self.function.value(&x)?;
                along_run.extend(weights.at(step, value).map(|weighted| (step, value, weighted)));
            }
        }
        let Bounds { c1, c2, c3, m } = bounds;
        Ok(Lyapunov {
            kappa: self.function.kappa(),
            horizon: self.function.horizon(),
            c1,
            c2,
            c3,
            m,
            along_run,
        })
    }
}

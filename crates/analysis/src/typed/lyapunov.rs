//! The converse Lyapunov function of a typed recursion, and the supermartingale that it makes.

use meanpath_linalg::vector;
use meanpath_markov::stream;
use meanpath_ode::{Bounds, ConverseLyapunov};
use meanpath_sa::{Formulas, Run, Schedule, spaced_checkpoints};
use serde::{Deserialize, Serialize};

use crate::portrait::View;
use crate::{Analysis, Depth, Error, General, Request, Search, Study};

/// The converse Lyapunov function V. Its constants are the tightest at sample points.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lyapunov {
    /// κ.
    pub kappa: f64,
    /// T.
    pub horizon: f64,
    /// c₁|u|² ≤ V.
    pub c1: f64,
    /// V ≤ c₂|u|².
    pub c2: f64,
    /// V̇ ≤ −c₃|u|².
    pub c3: f64,
    /// |∇²V| ≤ 2M.
    pub m: f64,
    /// Some steps of run 0, each with V and the supermartingale.
    pub along_run: Vec<(u64, f64, f64)>,
}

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
        squares.iter().for_each(|square| {
            weights.push((weights[weights.len() - 1].0 / (1.0 + k1 * square), 0.0))
        });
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

pub(super) fn add_lyapunov(
    analysis: &mut Analysis,
    formulas: &Formulas,
    general: &General<'_>,
    view: Option<&View>,
    request: &Request<'_>,
) -> Result<(), Error> {
    request.afford(3e7 * (general.weights() as f64).powi(4))?;
    let survey = general.survey()?;
    let (Some((mu, gamma)), Some(center), Some(field)) =
        (survey.decay, analysis.limit.clone(), general.mean_field())
    else {
        return Err(Error::Unsupported("the sampled solutions gave no μ and γ".into()));
    };
    let function = ConverseLyapunov::new(&*field, center.clone(), mu, gamma)?;
    let offsets =
        Search { density: 5.0, ..Search::default() }.points(center.len(), 0.01, 1000.0, 1.0);
    let bounds = function.bounds(
        &offsets.iter().map(|offset| vector::plus_scaled(&center, 1.0, offset)).collect::<Vec<_>>(),
    )?;

    let mut along_run = Vec::new();
    if request.depth == Depth::Figures {
        let steps = request.steps.min(20_000);
        let weights = Supermartingale::new(
            bounds,
            survey.lipschitz(),
            survey.variance(),
            &center,
            &request.settings.step,
            steps,
        );
        let mut run = Run::new(formulas, request.settings, stream(request.seed, 0))?;
        for step in spaced_checkpoints(steps, 100) {
            run.step_until(step);
            let value = function.value(run.x())?;
            along_run.extend(
                weights.at(step, value).map(|supermartingale| (step, value, supermartingale)),
            );
        }
    }
    if let (Some(view), Some(portrait)) = (view, &mut analysis.portrait) {
        let highest = view
            .corners()
            .into_iter()
            .map(|corner| function.value(&view.weights(corner)))
            .try_fold(0.0, |most: f64, value| value.map(|value| most.max(value)))?;
        let [[left, bottom], [right, top]] = portrait.window;
        for level in [0.004, 0.02, 0.08, 0.25, 0.55].map(|share| share * highest) {
            let point = |degrees: i32| {
                let (sin, cos) = f64::from(degrees).to_radians().sin_cos();
                let direction = vector::difference(
                    &view.weights([cos * (right - left), sin * (top - bottom)]),
                    &view.weights([0.0; 2]),
                );
                Ok(view.point(&function.level_point(&direction, level)?))
            };
            portrait.levels.push((0..=360).step_by(2).map(point).collect::<Result<_, Error>>()?);
        }
    }
    let Bounds { c1, c2, c3, m } = bounds;
    analysis.lyapunov = Some(Lyapunov {
        kappa: function.kappa(),
        horizon: function.horizon(),
        c1,
        c2,
        c3,
        m,
        along_run,
    });
    Ok(())
}

use meanpath_ode::VectorField;
use meanpath_sa::rule::Successor;
use meanpath_sa::{AffineRule, Clock, Learner, Sampling, Settings};

use crate::affine::{AffineStudy, LinearSystem};
use crate::control::ControlStudy;
use crate::general::EstimatedStudy;
use crate::synchronous::SynchronousStudy;
use crate::table::TableStudy;
use crate::{Analysis, Basis, Error, Verdict};

/// How much of the analysis is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Only the limit, which an error curve needs. The rest of the result means nothing.
    Limit,
    /// The verdict, the rate and the moments.
    Verdict,
    /// Also what figures need.
    Figures,
}

/// A question to a [`Study`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The step sizes and the start.
    pub settings: &'a Settings,
    /// After how many steps the exact moments are wanted; 0 for never.
    pub steps: u64,
    /// The rising steps at which the forecast is wanted.
    pub checkpoints: &'a [u64],
    /// How much is wanted.
    pub depth: Depth,
    /// About how many multiplications each optional part may take before it is skipped.
    pub work: f64,
    /// The error that the advice aims for; by default 1% of the first.
    pub target_error: Option<f64>,
    /// The two weights of a phase portrait.
    pub plane: [usize; 2],
    /// The seed of the runs that a portrait shows.
    pub seed: u64,
}

impl<'a> Request<'a> {
    /// The default for [`work`](Self::work): some tens of seconds.
    pub const WORK: f64 = 1e11;

    /// The verdict and the rate under these settings.
    pub fn new(settings: &'a Settings) -> Self {
        Self {
            settings,
            steps: 0,
            checkpoints: &[],
            depth: Depth::Verdict,
            work: Self::WORK,
            target_error: None,
            plane: [0, 1],
            seed: 0,
        }
    }

    pub(crate) fn afford(&self, work: f64) -> Result<(), Error> {
        if work <= self.work { Ok(()) } else { Err(Error::TooCostly(work)) }
    }
}

/// A recursion under analysis. It keeps whatever does not depend on the settings, so the cases of
/// a sweep share that work.
pub trait Study: Sync {
    /// The number of main weights.
    fn weights(&self) -> usize;

    /// The analysis of the recursion without projection, for settings that fit it.
    fn examine(&self, request: &Request<'_>) -> Result<Analysis, Error>;

    /// The mean field on all weights, secondary ones first, if there is just one.
    fn mean_field(&self) -> Option<Box<dyn VectorField + '_>>;

    /// The analysis. Whatever goes wrong makes the verdict `undecided`, with the reason.
    fn analyze(&self, request: &Request<'_>) -> Analysis {
        let fits = request.settings.check(self.weights()).map_err(Error::from);
        let mut analysis =
            fits.and_then(|()| self.examine(request)).unwrap_or_else(Analysis::undecided);
        if let (false, Some(_), Some(field)) =
            (request.settings.step.sums_to_infinity(), &analysis.limit, self.mean_field())
        {
            add_stall(&mut analysis, &*field, self.weights(), request);
        }
        if let Some(radius) = request.settings.radius {
            account_for_projection(&mut analysis, radius, request.settings);
        }
        analysis
    }
}

/// The study that suits the structure of a learner's mean field.
pub fn study(learner: &Learner) -> Box<dyn Study + '_> {
    if learner.sampling() == Sampling::Synchronous {
        return Box::new(SynchronousStudy { learner });
    }
    let rule = match learner.affine() {
        Ok(rule) => rule,
        Err(reason) => return Box::new(EstimatedStudy::new(learner, reason)),
    };
    let is_greedy =
        |operand| matches!(operand, meanpath_sa::rule::Operand::Next(Successor::Greedy(_)));
    let follows_weights = learner.exploration().is_some()
        || rule.terms.iter().any(|term| {
            is_greedy(term.direction) || term.probe.is_some_and(|probe| is_greedy(probe.0))
        });
    let affine = (!follows_weights)
        .then(|| LinearSystem::of_learner(learner, rule, None).map(AffineStudy::new));
    match (TableStudy::of(learner, rule), affine) {
        (Some(table), Some(Ok(affine))) => Box::new(AffineTable { table, affine }),
        (Some(table), _) => Box::new(table),
        (None, Some(Ok(affine))) => Box::new(affine),
        (None, Some(Err(error))) => Box::new(Failed { weights: learner.features().count(), error }),
        (None, None) => control_study(learner, rule),
    }
}

fn control_study<'a>(learner: &'a Learner, rule: &'a AffineRule) -> Box<dyn Study + 'a> {
    if let Some(study) = ControlStudy::of(learner, rule) {
        return Box::new(study);
    }
    let error = Error::Unsupported("no theorem here covers a mean field of this structure".into());
    Box::new(Failed { weights: learner.features().count(), error })
}

/// A table whose mean field is both affine and a contraction. The matrix says more, but the
/// contraction scales further and covers a local clock.
struct AffineTable<'a> {
    table: TableStudy<'a>,
    affine: AffineStudy<'a>,
}

impl Study for AffineTable<'_> {
    fn weights(&self) -> usize {
        self.table.weights()
    }

    fn examine(&self, request: &Request<'_>) -> Result<Analysis, Error> {
        let counts_locally =
            request.settings.clock == Clock::Local && !request.settings.step.is_constant();
        match (!counts_locally).then(|| self.affine.examine(request)) {
            Some(Ok(analysis))
                if analysis.limit.is_some() || analysis.verdict != Verdict::Undecided =>
            {
                Ok(analysis)
            }
            _ => self.table.examine(request),
        }
    }

    fn mean_field(&self) -> Option<Box<dyn VectorField + '_>> {
        self.table.mean_field()
    }
}

/// A study that could not be set up.
pub(crate) struct Failed {
    pub(crate) weights: usize,
    pub(crate) error: Error,
}

impl Study for Failed {
    fn weights(&self) -> usize {
        self.weights
    }

    fn examine(&self, _: &Request<'_>) -> Result<Analysis, Error> {
        Err(self.error.clone())
    }

    fn mean_field(&self) -> Option<Box<dyn VectorField + '_>> {
        None
    }
}

/// Steps with a finite sum give the mean ODE only so much time.
fn add_stall(
    analysis: &mut Analysis,
    field: &dyn VectorField,
    weights: usize,
    request: &Request<'_>,
) {
    let forever = Request { checkpoints: &[1 << 53], ..*request };
    let path = (request.settings.clock == Clock::Global).then(|| {
        crate::mean_path::integrated_path(field, field.dimension() - weights, None, &forever)
    });
    analysis.stalls_at = path.and_then(|path| path.ok()?.pop());
    let time = crate::text::number(request.settings.step.time(1 << 53));
    let advice = |stop: &Vec<f64>| {
        format!(
            "All the steps together last a time of {time}, in which the mean ODE gets to {}.",
            crate::text::point(stop)
        )
    };
    analysis.advice.extend(analysis.stalls_at.as_ref().map(advice));
}

/// Projection can create rest points on the sphere. It cannot if |x − x*| falls along every
/// solution and x* is inside, because projecting only brings a point nearer to x*.
fn account_for_projection(analysis: &mut Analysis, radius: f64, settings: &Settings) {
    let (norm, number) = (meanpath_linalg::vector::norm, crate::text::number);
    let ode = analysis.ode.clone().unwrap_or_default();
    let moves_everywhere =
        ode.eigenvalues.as_ref().map(Vec::len) == analysis.limit.as_ref().map(Vec::len);
    let is_inside =
        analysis.limit.as_deref().is_some_and(|limit| norm(limit) < radius * (1.0 - 1e-9));
    // Projection also shrinks the part of the start that the updates would have left alone.
    let keeps_limit = is_inside
        && (moves_everywhere || settings.initial.as_deref().is_none_or(|x| norm(x) == 0.0));
    (analysis.constant_step, analysis.exact, analysis.forecast.moments) = (None, None, Vec::new());
    analysis.notes.push(
        "The theorems and the mean ODE are those of the recursion without projection.".into(),
    );
    if analysis.verdict == Verdict::Converges && keeps_limit && ode.negative_definite == Some(true)
    {
        if analysis.trace.is_some_and(|trace| !trace.bounded) {
            analysis.basis = Some(Basis::Evidence);
            analysis.notes.push(
                "With an unbounded trace, that projection keeps the limit is not proved.".into(),
            );
        }
        return;
    }
    let free = analysis.verdict;
    analysis.limit.take_if(|_| !keeps_limit);
    (analysis.rate, analysis.advice) = (None, Vec::new());
    analysis.leave_undecided(format!(
        "the weights stay in the ball of radius {}, but may rest on its boundary; that is ruled out only for \
         decreasing steps and a negative definite field whose limit is inside (without `radius`, the verdict is {free})",
        number(radius)
    ));
}

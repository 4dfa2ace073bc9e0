//! The way from a recursion to its analysis: reduce, judge, resample, forecast, draw, record.

use std::sync::OnceLock;

use meanpath_ode::VectorField;
use meanpath_sa::{Formulas, Learner, Sampling};

use crate::adjustment::Adjustment;
use crate::field::{AsField, Supplied};
use crate::figures::{Figures, figures};
use crate::forecast::{Forecasts, Pilot, Samples, forecast};
use crate::judgement::{Judged, judge, judge_again, limit_of_the_mean_ode};
use crate::process::{Branch, Structure, Subject, View};
use crate::record::{other_limits, record};
use crate::support::{Support, support};
use crate::theorems::{Means, Method, log_is_enough};
use crate::{Analysis, Depth, Error, Judgement, Request, Search, Verdict, words};

/// A recursion under analysis. It keeps whatever does not depend on the settings, so the cases of
/// a sweep share that work.
pub struct Study<'a> {
    subject: Subject<'a>,
    method: Method,
    /// For each view, once a case has it.
    views: [OnceLock<Result<Viewed<'a>, Error>>; 4],
}

struct Viewed<'a> {
    structure: Structure<'a>,
    samples: Samples,
}

/// The study of a learner.
pub fn study(learner: &Learner) -> Study<'_> {
    Study::of(Subject::Learner(learner))
}

/// The study of a typed recursion. `search` says where the equilibria of a curved one are sought.
pub fn study_formulas(formulas: &Formulas, search: Search) -> Study<'_> {
    Study::of(Subject::Formulas(formulas, search))
}

/// The study of the [least-squares](meanpath_sa::LeastSquares) solution of a learner's samples. It has no steps.
pub fn study_least_squares(learner: &Learner) -> Study<'_> {
    Study { method: Method::LeastSquares, ..study(learner) }
}

impl<'a> Study<'a> {
    fn of(subject: Subject<'a>) -> Self {
        Self { subject, method: Method::Recursion, views: Default::default() }
    }

    /// The analysis. Whatever goes wrong makes the verdict `undecided`, with the reason.
    pub fn analyze(&self, request: &Request<'_>) -> Analysis {
        self.analyze_telling(request, &|_| {})
    }

    /// The same, and `tell` gets the verdict as soon as there is one, before anything is forecast.
    pub fn analyze_telling(&self, request: &Request<'_>, tell: &dyn Fn(&Judgement)) -> Analysis {
        self.examine(request, tell).unwrap_or_else(|reason| Analysis {
            sentence: words::unexamined(&reason, self.adjustment(request)),
            ..Analysis::default()
        })
    }

    /// The verdict alone, with the witnesses that it rests on. A log is taken as it is, and not resampled.
    pub fn judge(&self, request: &Request<'_>) -> Result<Judgement, Error> {
        let structure = &self.viewed(self.subject.view(request.settings)?)?.structure;
        let branches = structure.reduce(request.settings, request.budget())?;
        Ok(judge(&branches, &self.means(structure, request)))
    }

    /// The mean field on all weights, the main ones last, if it is that of one fixed chain.
    pub fn mean_field(&self) -> Option<Box<dyn VectorField + '_>> {
        let has_no_fixed_chain = |learner: &Learner| {
            learner.exploration().is_some()
                || learner.actor_features().is_some()
                || *learner.sampling() == Sampling::Synchronous
        };
        if self.subject.lags() || self.subject.learner().is_some_and(has_no_fixed_chain) {
            return None;
        }
        let viewed =
            self.viewed(View { is_at_small_steps: false, has_other_starts: false }).ok()?;
        let ode = viewed.structure.only_field()?.mean_ode();
        Some(Box::new(AsField { ode, dimension: self.subject.layout().dimension() }))
    }

    fn viewed(&self, view: View) -> Result<&Viewed<'a>, Error> {
        let known = &self.views
            [2 * usize::from(view.is_at_small_steps) + usize::from(view.has_other_starts)];
        let viewed = known.get().unwrap_or_else(|| {
            // Outside the lock, for the reason given at `Memo`.
            let built = Structure::of(self.subject, view)
                .map(|structure| Viewed { structure, samples: Samples::default() });
            known.get_or_init(|| built)
        });
        viewed.as_ref().map_err(Error::clone)
    }

    fn examine(&self, request: &Request<'_>, tell: &dyn Fn(&Judgement)) -> Result<Analysis, Error> {
        let settings = request.settings;
        let Viewed { structure, samples } = self.viewed(self.subject.view(settings)?)?;
        if request.depth == Depth::Limit && structure.is_searched(settings) {
            return Ok(Analysis::default());
        }
        let branches = &structure.reduce(settings, request.budget())?;
        let follows_ode = self.method == Method::Recursion;
        // Only an average at a constant step has a limit that the mean ODE does not give.
        if request.depth == Depth::Limit
            && follows_ode
            && !(settings.average && settings.step.is_constant())
        {
            return Ok(Analysis { limit: limit_of_the_mean_ode(branches), ..Analysis::default() });
        }
        let (judgement, support) = &self.weigh(structure, branches, request)?;
        tell(judgement);
        let judged = Judged { judgement, branches };
        if request.depth == Depth::Tally {
            let (verdict, basis) = (judgement.verdict(), judgement.basis());
            return Ok(Analysis { verdict, basis, limit: judged.limit(), ..Analysis::default() });
        }

        let (runner, chain) = (structure.runner.as_deref(), structure.chain.as_ref());
        let mut forecasts = Forecasts::default();
        if request.depth >= Depth::Forecast && follows_ode {
            let pilot = Pilot {
                runner,
                late_runner: structure.late_runner.as_deref(),
                learner: structure.learner,
                work: self.subject.step_work(),
                chain,
                known: samples,
            };
            forecasts = forecast(judged, &pilot, request);
        }
        let mut drawn = Figures::default();
        if request.depth == Depth::Figures && follows_ode {
            drawn = figures(judged, runner, &mut forecasts, request);
        }
        // No setting makes up for a lack of data.
        let is_undecided = judgement.verdict() == Verdict::Undecided
            && !support.as_ref().is_some_and(Support::is_lacking);
        let adjustment = is_undecided.then(|| self.adjustment(request)).flatten();
        let blocks = other_limits(judged, structure.other_blocks());
        Ok(Analysis {
            blocks,
            ..record(judged, support.as_ref(), forecasts, drawn, adjustment, request)
        })
    }

    /// The judgement. That of a log stands only if its resamples bear it out.
    fn weigh(
        &self,
        structure: &Structure<'a>,
        branches: &[Branch<'_>],
        request: &Request<'_>,
    ) -> Result<(Judgement, Option<Support<'a>>), Error> {
        let judgement = judge(branches, &self.means(structure, request));
        let logged = structure.learner.and_then(|learner| Some((learner, learner.replay()?)));
        let Some(logged) = logged.filter(|_| request.resamples) else {
            return Ok((judgement, None));
        };
        let rejudge = |resample: &Learner| {
            let study = Study { method: self.method, ..study(resample) };
            study.analyze(&Request { depth: Depth::Tally, resamples: false, ..*request })
        };
        let judged = Judged { judgement: &judgement, branches };
        let support = support(judged, logged, self.method, &rejudge, request.budget())?;
        let is_enough = log_is_enough(support.samples, support.resamples.confidence);
        Ok((judge_again(branches, judgement, is_enough), Some(support)))
    }

    fn means<'s>(&self, structure: &'s Structure<'a>, request: &Request<'s>) -> Means<'s> {
        let runs = structure
            .runner
            .as_deref()
            .map(|runner| (runner, request.settings, self.subject.step_work()));
        Means { method: self.method, budget: request.budget(), runs }
    }

    /// The first single change of the settings under which there is a verdict.
    fn adjustment(&self, request: &Request<'_>) -> Option<(Adjustment, Verdict)> {
        let decides = |adjustment: Adjustment| {
            let settings = &adjustment.applied_to(request.settings)?;
            let verdict = self.judge(&Request { settings, ..*request }).ok()?.verdict();
            (verdict != Verdict::Undecided).then_some((adjustment, verdict))
        };
        Adjustment::ALL.into_iter().filter(|_| request.depth >= Depth::Forecast).find_map(decides)
    }
}

/// The mean field of a recursion that a program defines itself. Its noise is taken to be independent,
/// with a bounded variance, unless more is said. All that is found for it is evidence.
pub struct General<'a>(Supplied<'a>);

impl<'a> General<'a> {
    /// The study of this mean field.
    pub fn new(field: impl VectorField + Sync + 'a, search: Search) -> Self {
        Self(Supplied { field: Box::new(field), search, deviation: None, has_markov_noise: false })
    }

    /// The same, for noise whose standard deviation depends on the point.
    pub fn with_deviation(self, deviation: impl Fn(&[f64]) -> f64 + Sync + 'a) -> Self {
        Self(Supplied { deviation: Some(Box::new(deviation)), ..self.0 })
    }

    /// The same, for Markov noise that is taken to be ergodic.
    pub fn with_markov_noise(self) -> Self {
        Self(Supplied { has_markov_noise: true, ..self.0 })
    }

    /// The analysis, as by [`Study::analyze`].
    pub fn analyze(&self, request: &Request<'_>) -> Analysis {
        Study::of(Subject::Supplied(&self.0)).analyze(request)
    }
}

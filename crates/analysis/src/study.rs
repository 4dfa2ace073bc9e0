//! The way from a recursion to its analysis: reduce, judge, forecast, draw, record.

use meanpath_markov::Classes;
use meanpath_ode::VectorField;
use meanpath_sa::{Formulas, Learner, Sampling, Settings};

use crate::field::{AsField, Supplied};
use crate::figures::{Figures, figures};
use crate::forecast::{Forecasts, Pilot, Samples, forecast};
use crate::judgement::{Judged, judge, limit_of_the_mean_ode};
use crate::process::{Branch, Class, Subject};
use crate::record::record;
use crate::remedy::Remedy;
use crate::request::Budget;
use crate::theorems::Means;
use crate::{Analysis, Depth, Error, Judgement, Request, Search, Verdict, words};

/// A recursion under analysis. It keeps whatever does not depend on the settings, so the cases of
/// a sweep share that work.
pub struct Study<'a> {
    subject: Subject<'a>,
    structure: Result<Structure<'a>, Error>,
    samples: Samples,
}

/// The closed classes of the sampled chain, and the mean field of each.
struct Structure<'a> {
    chain: Option<Classes>,
    classes: Vec<Class<'a>>,
}

/// The study of a learner.
pub fn study(learner: &Learner) -> Study<'_> {
    Study::of(Subject::Learner(learner))
}

/// The study of a typed recursion. `search` says where the equilibria of a curved one are sought.
pub fn study_formulas(formulas: &Formulas, search: Search) -> Study<'_> {
    Study::of(Subject::Formulas(formulas, search))
}

impl<'a> Study<'a> {
    fn of(subject: Subject<'a>) -> Self {
        let structure = subject
            .chain_classes()
            .and_then(|chain| Ok(Structure { classes: subject.classes(chain.as_ref())?, chain }));
        Self { subject, structure, samples: Samples::default() }
    }

    /// The analysis. Whatever goes wrong makes the verdict `undecided`, with the reason.
    pub fn analyze(&self, request: &Request<'_>) -> Analysis {
        self.examine(request).unwrap_or_else(|reason| Analysis {
            sentence: words::unexamined(&reason, self.remedy(request)),
            ..Analysis::default()
        })
    }

    /// The verdict alone, with the witnesses that it rests on.
    pub fn judge(&self, request: &Request<'_>) -> Result<Judgement, Error> {
        let (settings, budget) = (request.settings, request.budget());
        Ok(judge(&self.reduce(settings, budget)?, &self.means(settings, budget)))
    }

    /// The mean field on all weights, secondary ones first, if it is that of one fixed chain.
    pub fn mean_field(&self) -> Option<Box<dyn VectorField + '_>> {
        let [class] = &self.structure.as_ref().ok()?.classes[..] else { return None };
        let has_no_fixed_chain = |learner: &Learner| {
            learner.exploration().is_some() || learner.sampling() == Sampling::Synchronous
        };
        if self.subject.learner().is_some_and(has_no_fixed_chain) {
            return None;
        }
        let dimension = self.subject.block_sizes().iter().sum();
        Some(Box::new(AsField { ode: class.field.mean_ode(), dimension }))
    }

    fn examine(&self, request: &Request<'_>) -> Result<Analysis, Error> {
        let (settings, budget) = (request.settings, request.budget());
        let branches = &self.reduce(settings, budget)?;
        // Only an average at a constant step has a limit that the mean ODE does not give.
        if request.depth == Depth::Limit && !(settings.average && settings.step.is_constant()) {
            return Ok(Analysis { limit: limit_of_the_mean_ode(branches), ..Analysis::default() });
        }
        let judgement = &judge(branches, &self.means(settings, budget));
        let judged = Judged { judgement, branches };

        let mut forecasts = Forecasts::default();
        if request.depth >= Depth::Forecast {
            forecasts = forecast(judged, &self.pilot(), request);
        }
        let mut drawn = Figures::default();
        if request.depth == Depth::Figures {
            drawn = figures(judged, self.subject.runner(), &mut forecasts, request);
        }
        let is_undecided = judgement.verdict() == Verdict::Undecided;
        let remedy = is_undecided.then(|| self.remedy(request)).flatten();
        Ok(record(judged, forecasts, drawn, remedy, request))
    }

    fn reduce(&self, settings: &Settings, budget: Budget<'_>) -> Result<Vec<Branch<'_>>, Error> {
        let Structure { chain, classes } = self.structure.as_ref().map_err(Error::clone)?;
        self.subject.reduce(classes, chain.as_ref(), settings, budget)
    }

    fn means<'s>(&'s self, settings: &'s Settings, budget: Budget<'s>) -> Means<'s> {
        let runs = self.subject.runner().map(|runner| (runner, settings, self.subject.step_work()));
        Means { budget, runs }
    }

    fn pilot(&self) -> Pilot<'_> {
        let chain = self.structure.as_ref().ok().and_then(|structure| structure.chain.as_ref());
        let (runner, work) = (self.subject.runner(), self.subject.step_work());
        Pilot { runner, work, chain, known: &self.samples }
    }

    /// The first single change of the settings under which there is a verdict.
    fn remedy(&self, request: &Request<'_>) -> Option<(Remedy, Verdict)> {
        let decides = |remedy: Remedy| {
            let settings = &remedy.applied_to(request.settings)?;
            let verdict = self.judge(&Request { settings, ..*request }).ok()?.verdict();
            (verdict != Verdict::Undecided).then_some((remedy, verdict))
        };
        Remedy::ALL.into_iter().filter(|_| request.depth >= Depth::Forecast).find_map(decides)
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

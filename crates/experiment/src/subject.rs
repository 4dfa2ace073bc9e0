//! What a case runs, apart from its settings: a rule on a task, or a typed recursion.

use std::sync::Arc;

use meanpath_analysis::{Diagnostics, Measure, Search, Study, diagnose, study, study_formulas};
use meanpath_markov::{Features, stream};
use meanpath_ode::VectorField;
use meanpath_sa::rule::Rule;
use meanpath_sa::{
    Error, Exploration, Formulas, Learner, Recursion, Sampling, Settings, Simd, Simulator, Task,
};

/// A recipe for an [`Instance`], which is built only while it is needed.
#[derive(Clone)]
pub(crate) enum Subject {
    Rule(RuleSubject),
    Typed(TypedSubject),
}

#[derive(Clone)]
pub(crate) struct RuleSubject {
    pub(crate) task: Task,
    /// The features of each draw.
    pub(crate) draws: Arc<[Features]>,
    pub(crate) rule: Rule,
    pub(crate) sampling: Sampling,
    pub(crate) exploration: Option<Exploration>,
}

#[derive(Clone)]
pub(crate) struct TypedSubject {
    pub(crate) formulas: Arc<Formulas>,
    pub(crate) search: Search,
    /// The update, in the user's words.
    pub(crate) update: String,
}

impl Subject {
    pub(crate) fn draws(&self) -> usize {
        match self {
            Self::Rule(subject) => subject.draws.len(),
            Self::Typed(_) => 1,
        }
    }

    pub(crate) fn weights(&self) -> usize {
        match self {
            Self::Rule(subject) => subject.draws[0].count(),
            Self::Typed(subject) => subject.formulas.dimension(),
        }
    }

    /// How many entries of one draw of the features are not 0.
    pub(crate) fn feature_values(&self) -> usize {
        match self {
            Self::Rule(subject) => subject.draws[0].matrix().entries(),
            Self::Typed(_) => 0,
        }
    }

    /// The number of outcomes, which an instance's memory follows.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Rule(subject) => subject.task.mdp().all_outcomes().len(),
            Self::Typed(subject) => subject.formulas.chain().transition_count(),
        }
    }

    pub(crate) fn update(&self) -> String {
        match self {
            Self::Rule(subject) => subject.rule.to_string(),
            Self::Typed(subject) => subject.update.clone(),
        }
    }

    /// A text that is the same for two subjects of one problem only if they are the same.
    pub(crate) fn identity(&self) -> String {
        match self {
            Self::Rule(subject) => {
                format!("{:?}", (&subject.rule, subject.sampling, subject.exploration))
            }
            Self::Typed(subject) => format!("{:?}", subject.formulas.coordinates()),
        }
    }

    pub(crate) fn instance(&self, draw: usize) -> Result<Instance, Error> {
        Ok(match self {
            Self::Rule(RuleSubject { task, draws, rule, sampling, exploration }) => {
                Instance::Learner(Box::new(Learner::sampled(
                    task.clone(),
                    draws[draw].clone(),
                    rule,
                    *sampling,
                    *exploration,
                )?))
            }
            Self::Typed(subject) => Instance::Typed(subject.clone()),
        })
    }
}

pub(crate) enum Instance {
    Learner(Box<Learner>),
    Typed(TypedSubject),
}

impl Instance {
    pub(crate) fn learner(&self) -> Option<&Learner> {
        if let Self::Learner(learner) = self { Some(learner) } else { None }
    }

    pub(crate) fn check(&self, settings: &Settings) -> Result<(), Error> {
        match self {
            Self::Learner(learner) => learner.check(settings),
            Self::Typed(typed) => settings.check(typed.formulas.dimension()),
        }
    }

    pub(crate) fn study(&self) -> Study<'_> {
        match self {
            Self::Learner(learner) => study(learner),
            Self::Typed(typed) => study_formulas(&typed.formulas, typed.search),
        }
    }

    pub(crate) fn simulator(
        &self,
        cases: &[Settings],
        simd: Simd,
    ) -> Result<Box<dyn Simulator + '_>, Error> {
        match self {
            Self::Learner(learner) => {
                learner.simulator_on(learner.best_backend(cases), simd, cases)
            }
            Self::Typed(typed) => typed.formulas.simulator(cases),
        }
    }

    /// The errors that do not depend on the settings, by name. One that is undefined is left out.
    pub(crate) fn measures(&self) -> Vec<(&'static str, Measure)> {
        let all = self.learner().into_iter().flat_map(|learner| {
            [("value", Measure::value(learner)), ("bellman", Measure::bellman(learner))]
        });
        let defined = |(name, measure): (&'static str, Result<Measure, _>)| {
            Some((
                name,
                measure
                    .inspect_err(|reason| tracing::info!("there is no {name} error: {reason}"))
                    .ok()?,
            ))
        };
        all.filter_map(defined).collect()
    }

    /// The objects of the proof along the first steps of run 0, if they are affordable.
    pub(crate) fn diagnose(
        &self,
        field: &dyn VectorField,
        settings: &Settings,
        steps: u64,
        seed: u64,
    ) -> Option<Diagnostics> {
        match self {
            Self::Learner(learner) => {
                diagnose_within_budget(&**learner, field, settings, steps, seed)
            }
            Self::Typed(typed) => {
                diagnose_within_budget(&*typed.formulas, field, settings, steps, seed)
            }
        }
    }
}

fn diagnose_within_budget(
    recursion: &impl Recursion,
    field: &dyn VectorField,
    settings: &Settings,
    steps: u64,
    seed: u64,
) -> Option<Diagnostics> {
    const SEGMENTS: f64 = 10.0;
    let affordable = 20_000_000 / (recursion.dimension() as u64 + 8).pow(2);
    let steps = steps.min(20_000).min(affordable);
    let horizon = settings.step.time(steps) / SEGMENTS;
    (affordable >= 1000).then(|| {
        diagnose(recursion, field, settings, steps as usize, horizon, stream(seed, 0)).ok()
    })?
}

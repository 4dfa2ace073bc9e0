//! What a case runs, apart from its settings.

use std::sync::Arc;

use meanpath_analysis::{Diagnostics, Measure, Study, diagnose, study};
use meanpath_markov::{Features, stream};
use meanpath_ode::VectorField;
use meanpath_sa::rule::Rule;
use meanpath_sa::{Exploration, Learner, Recursion, Sampling, Settings, Simd, Simulator, Task};

/// A recipe for an [`Instance`], which is built only while it is needed.
#[derive(Clone)]
pub(crate) enum Subject {
    Rule(RuleSubject),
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

impl Subject {
    pub(crate) fn draws(&self) -> usize {
        let Self::Rule(subject) = self;
        subject.draws.len()
    }

    pub(crate) fn weights(&self) -> usize {
        let Self::Rule(subject) = self;
        subject.draws[0].count()
    }

    /// The number of outcomes, which an instance's memory follows.
    pub(crate) fn size(&self) -> usize {
        let Self::Rule(subject) = self;
        subject.task.mdp().all_outcomes().len()
    }

    pub(crate) fn update(&self) -> String {
        let Self::Rule(subject) = self;
        subject.rule.to_string()
    }

    /// A text that is the same for two subjects of one problem only if they are the same.
    pub(crate) fn identity(&self) -> String {
        let Self::Rule(subject) = self;
        format!("{:?}", (&subject.rule, subject.sampling, subject.exploration))
    }

    pub(crate) fn instance(&self, draw: usize) -> Result<Instance, meanpath_sa::Error> {
        let Self::Rule(RuleSubject { task, draws, rule, sampling, exploration }) = self;
        Learner::sampled(task.clone(), draws[draw].clone(), rule, *sampling, *exploration)
            .map(|learner| Instance::Learner(Box::new(learner)))
    }
}

pub(crate) enum Instance {
    Learner(Box<Learner>),
}

impl Instance {
    pub(crate) fn learner(&self) -> Option<&Learner> {
        let Self::Learner(learner) = self;
        Some(learner)
    }

    pub(crate) fn check(&self, settings: &Settings) -> Result<(), meanpath_sa::Error> {
        let Self::Learner(learner) = self;
        learner.check(settings)
    }

    pub(crate) fn study(&self) -> Box<dyn Study + '_> {
        let Self::Learner(learner) = self;
        study(learner)
    }

    pub(crate) fn simulator(
        &self,
        cases: &[Settings],
        simd: Simd,
    ) -> Result<Box<dyn Simulator + '_>, meanpath_sa::Error> {
        let Self::Learner(learner) = self;
        learner.simulator_on(learner.best_backend(cases), simd, cases)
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
        let Self::Learner(learner) = self;
        diagnose_within_budget(&**learner, field, settings, steps, seed)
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

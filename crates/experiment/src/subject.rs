//! What a case runs, apart from its settings: a rule on a task, or a typed recursion.

use std::sync::Arc;

use meanpath_analysis::{
    Diagnostics, Measure, Search, Study, diagnose, study, study_formulas, study_least_squares,
};
use meanpath_markov::{Features, stream};
use meanpath_ode::VectorField;
use meanpath_sa::rule::{Rule, World};
use meanpath_sa::{
    Acting, Error, Formulas, Layout, Learner, LeastSquares, Recursion, Settings, Simd, Simulator,
    Task, Widths,
};

use crate::statement::Written;

/// A recipe for an [`Instance`], which is built only while it is needed.
#[derive(Clone)]
pub(crate) enum Subject {
    Rule(RuleSubject),
    Typed(TypedSubject),
}

#[derive(Clone)]
pub(crate) struct RuleSubject {
    pub(crate) task: Task,
    /// Its chances as they were given, if it is small enough for a certificate.
    pub(crate) written: Option<Arc<Written>>,
    /// The features of each draw.
    pub(crate) draws: Arc<[Features]>,
    pub(crate) rule: Rule,
    pub(crate) acting: Acting,
    /// Whether the weights solve the sum of the rule's increments, and take no steps.
    pub(crate) is_least_squares: bool,
}

#[derive(Clone)]
pub(crate) struct TypedSubject {
    pub(crate) formulas: Arc<Formulas>,
    pub(crate) rule: Option<Rule>,
    pub(crate) search: Search,
    /// The update, in the user's words.
    pub(crate) update: String,
}

impl RuleSubject {
    pub(crate) fn layout(&self) -> Result<Layout, Error> {
        let actor =
            self.acting.actor_features.as_ref().map_or(self.task.mdp().pairs(), Features::count);
        self.rule.layout(World::Learner, Widths { features: self.draws[0].count(), actor })
    }
}

impl Subject {
    pub(crate) fn as_rule(&self) -> Option<&RuleSubject> {
        if let Self::Rule(subject) = self { Some(subject) } else { None }
    }

    pub(crate) fn draws(&self) -> usize {
        match self {
            Self::Rule(subject) => subject.draws.len(),
            Self::Typed(_) => 1,
        }
    }

    /// The number of all the weights.
    pub(crate) fn weights(&self) -> usize {
        self.layout().map_or(0, |layout| layout.dimension())
    }

    /// At most how many errors and scores a run has.
    pub(crate) fn curves(&self) -> usize {
        match self {
            Self::Rule(subject) if subject.rule.is_control() || subject.rule.has_actor() => 7,
            _ => 3,
        }
    }

    pub(crate) fn layout(&self) -> Result<Layout, Error> {
        match self {
            Self::Rule(subject) => subject.layout(),
            Self::Typed(subject) => Ok(subject.formulas.layout()),
        }
    }

    pub(crate) fn takes_steps(&self) -> bool {
        !matches!(self, Self::Rule(RuleSubject { is_least_squares: true, .. }))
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
            Self::Rule(subject) if subject.is_least_squares => {
                format!("θ at which the updates so far add up to 0, of {}", subject.rule)
            }
            Self::Rule(subject) => subject.rule.to_string(),
            Self::Typed(subject) => subject.update.clone(),
        }
    }

    /// A text that is the same for two subjects of one problem only if they are the same.
    pub(crate) fn identity(&self) -> String {
        match self {
            Self::Rule(RuleSubject { rule, acting, is_least_squares, .. }) => {
                let Acting { sampling, exploration, is_off_policy, .. } = acting;
                format!("{:?}", (rule, sampling, exploration, is_off_policy, is_least_squares))
            }
            Self::Typed(subject) => {
                format!("{:?}", (subject.formulas.coordinates(), &subject.rule))
            }
        }
    }

    pub(crate) fn instance(&self, draw: usize) -> Result<Instance, Error> {
        Ok(match self {
            Self::Rule(RuleSubject { task, written: _, draws, rule, acting, is_least_squares }) => {
                let learner = Box::new(Learner::acting(
                    task.clone(),
                    draws[draw].clone(),
                    rule,
                    acting.clone(),
                )?);
                if *is_least_squares {
                    Instance::LeastSquares(learner)
                } else {
                    Instance::Learner(learner)
                }
            }
            Self::Typed(subject) => Instance::Typed(subject.clone()),
        })
    }
}

pub(crate) enum Instance {
    Learner(Box<Learner>),
    LeastSquares(Box<Learner>),
    Typed(TypedSubject),
}

impl Instance {
    pub(crate) fn learner(&self) -> Option<&Learner> {
        if let Self::Learner(learner) | Self::LeastSquares(learner) = self {
            Some(learner)
        } else {
            None
        }
    }

    pub(crate) fn check(&self, settings: &Settings) -> Result<(), Error> {
        match self {
            Self::Learner(learner) => learner.check(settings),
            Self::LeastSquares(learner) => LeastSquares::new(learner, 1, Simd::best()).map(drop),
            Self::Typed(typed) => typed.formulas.layout().check(settings),
        }
    }

    pub(crate) fn study(&self) -> Study<'_> {
        match self {
            Self::Learner(learner) => study(learner),
            Self::LeastSquares(learner) => study_least_squares(learner),
            Self::Typed(typed) => study_formulas(&typed.formulas, typed.search),
        }
    }

    pub(crate) fn simulator(
        &self,
        cases: &[Settings],
        simd: Simd,
    ) -> Result<Box<dyn Simulator + '_>, Error> {
        match self {
            Self::Learner(learner) => learner.simulator_with(simd, cases),
            Self::LeastSquares(learner) => {
                Ok(Box::new(LeastSquares::new(learner, cases.len(), simd)?))
            }
            Self::Typed(typed) => typed.formulas.simulator_with(simd, cases),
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
            Self::LeastSquares(_) => None,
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

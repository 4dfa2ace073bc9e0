//! The exact analysis of a recursion that is affine in the weights and in its traces.

mod class;
mod constant_step;
mod exact;
mod exponent;
mod facts;
mod from_learner;
mod mean_field;
mod moments;
mod moving;
mod system;

use std::sync::OnceLock;

pub(crate) use class::ClassStudy;
pub(crate) use facts::{affine_facts, describe_ode};
pub(crate) use mean_field::MeanField;
use meanpath_linalg::vector;
use meanpath_markov::Policy;
use meanpath_ode::VectorField;
use meanpath_sa::{AffineRule, Learner};
pub(crate) use system::{Direction, LinearSystem, Lookup, Part, Update, Vector};

use crate::rate::Linearization;
use crate::text::{number, point};
use crate::{Analysis, Attractor, Basis, Depth, Error, Request, Study, Verdict};

/// Beyond this many weights, the eigenvalues and the Lyapunov equation of A take minutes.
const LARGEST_DIMENSION: usize = 1500;

pub(crate) struct AffineStudy<'a> {
    system: LinearSystem<'a>,
    classes: OnceLock<Result<Vec<ClassStudy>, Error>>,
}

impl<'a> AffineStudy<'a> {
    pub(crate) fn new(system: LinearSystem<'a>) -> Self {
        Self { system, classes: OnceLock::new() }
    }

    pub(crate) fn classes(&self) -> Result<&[ClassStudy], Error> {
        let build = || {
            if self.system.dimension() > LARGEST_DIMENSION {
                let dimension = self.system.dimension();
                let reason = format!(
                    "the matrix of {dimension} weights is too large to test (the limit is {LARGEST_DIMENSION}); use fewer features"
                );
                return Err(Error::Unsupported(reason));
            }
            self.system
                .classes
                .closed
                .iter()
                .map(|class| ClassStudy::new(&self.system, class))
                .collect()
        };
        self.classes.get_or_init(build).as_deref().map_err(Clone::clone)
    }
}

impl Study for AffineStudy<'_> {
    fn weights(&self) -> usize {
        self.system.main
    }

    fn examine(&self, request: &Request<'_>) -> Result<Analysis, Error> {
        let classes = self.classes()?;
        let each = Request { work: request.work / classes.len() as f64, ..*request };
        let examine =
            |class: &ClassStudy| Ok((class.probability(), class.examine(&self.system, &each)?));
        let mut analysis =
            combine_classes(classes.iter().map(examine).collect::<Result<_, Error>>()?);
        if request.depth == Depth::Figures
            && let [class] = classes
        {
            analysis.forecast.mean_path = class.mean_path(&self.system, request)?;
        }
        if request.depth > Depth::Limit {
            exact::add_exact_moments(&mut analysis, &self.system, request);
        }
        Ok(analysis)
    }

    fn mean_field(&self) -> Option<Box<dyn VectorField + '_>> {
        let [class] = self.classes().ok()? else { return None };
        Some(Box::new(class.field().clone()))
    }
}

/// The linearization of a learner at its limit, where its greedy policy does not change.
pub(crate) fn linearize(
    learner: &Learner,
    rule: &AffineRule,
    greedy: Option<&Policy>,
    limit: &[f64],
    request: &Request<'_>,
) -> Result<Linearization, Error> {
    let system = LinearSystem::of_learner(learner, rule, greedy)?;
    let [class] = &system.classes.closed[..] else {
        return Err(Error::Unsupported("there are several closed classes".into()));
    };
    ClassStudy::new(&system, class)?.linearize(&system, limit, request)
}

/// One verdict from those of the closed classes, each with the chance of being caught in it.
pub(crate) fn combine_classes(mut classes: Vec<(f64, Analysis)>) -> Analysis {
    let count = classes.len();
    let severity = |verdict| {
        [Verdict::Diverges, Verdict::StepTooLarge, Verdict::Undecided, Verdict::SeveralLimits]
            .iter()
            .position(|&v| v == verdict)
    };
    let worst = (0..count)
        .min_by_key(|&i| severity(classes[i].1.verdict).unwrap_or(usize::MAX))
        .unwrap_or(0);
    if count <= 1 {
        return classes.pop().map(|(_, analysis)| analysis).unwrap_or_default();
    }
    let mut attractors: Vec<Attractor> = Vec::new();
    for (chance, limit) in
        classes.iter().filter_map(|(chance, analysis)| Some((chance, analysis.limit.as_ref()?)))
    {
        let is_same = |other: &&mut Attractor| {
            vector::distance(&other.point, limit)
                <= 1e-10 * (vector::norm(limit) + vector::norm(&other.point))
        };
        match attractors.iter_mut().find(is_same) {
            Some(same) => same.probability = same.probability.map(|earlier| earlier + chance),
            None => attractors.push(Attractor {
                point: limit.clone(),
                probability: Some(*chance),
                ..Attractor::default()
            }),
        }
    }
    let (chance, mut combined) = classes[worst].clone();
    let all_have_limits = classes.iter().all(|(_, analysis)| analysis.limit.is_some());
    combined.notes.push(format!(
        "A run is caught in one of {count} closed classes. The details are those of one that has probability {}.",
        number(chance)
    ));
    // Each class has a speed and a stationary law of its own.
    (combined.rate, combined.constant_step, combined.recurrent_values, combined.advice) =
        (None, None, None, Vec::new());
    if severity(combined.verdict).is_none() {
        combined.basis = classes.iter().filter_map(|(_, analysis)| analysis.basis).max();
    }
    if attractors.len() > 1 || !all_have_limits {
        if severity(combined.verdict).is_none() {
            let places: Vec<_> =
                attractors.iter().take(3).map(|attractor| point(&attractor.point)).collect();
            let more = if attractors.len() > 3 { " or others" } else { "" };
            let sentence = format!(
                "Several limits: the closed class that catches a run decides between {}{more}.",
                places.join(" and ")
            );
            combined.conclude(
                Verdict::SeveralLimits,
                combined.basis.unwrap_or(Basis::Evidence),
                sentence,
            );
        }
        (combined.limit, combined.attractors) =
            (None, (!attractors.is_empty()).then_some(attractors));
    }
    combined
}

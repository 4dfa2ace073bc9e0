//! Control with features: the next value, and perhaps the behavior, follow the weights.

mod common_lyapunov;
mod epsilon_greedy;
mod findings;
mod fixed_behavior;
mod geometry;
mod picture;
mod sarsa_bound;
mod softmax;

pub use findings::{BranchPoint, Greedy, Landmark, RestPoint, Softmax};
use geometry::Geometry;
use meanpath_markov::ClosedClass;
use meanpath_ode::{FnField, VectorField};
use meanpath_sa::{AffineRule, Clock, Exploration, Learner};

use crate::affine::combine_classes;
use crate::memo::Memo;
use crate::one_step::OneStep;
use crate::{Analysis, Error, Request, Study};

/// Beyond this many weights, a matrix for each cone is too much.
const LARGEST_DIMENSION: usize = 100;

pub(crate) struct ControlStudy<'a> {
    step: OneStep<'a>,
    rule: &'a AffineRule,
    /// By the first state of the class and the first weights.
    fixed: Memo<(usize, Option<Vec<f64>>), fixed_behavior::Found>,
    greedy: Memo<Option<Vec<f64>>, epsilon_greedy::Found>,
}

impl<'a> ControlStudy<'a> {
    pub(crate) fn of(learner: &'a Learner, rule: &'a AffineRule) -> Option<Self> {
        Some(Self {
            step: OneStep::of(learner, rule)?,
            rule,
            fixed: Memo::new(),
            greedy: Memo::new(),
        })
    }

    fn examine_class(&self, class: &ClosedClass, request: &Request<'_>) -> Result<Analysis, Error> {
        let geometry = Geometry::new(&self.step, class, request.settings)?;
        let mut analysis = match self.step.learner.exploration() {
            None => self.examine_fixed(&geometry, request)?,
            Some(Exploration::EpsilonGreedy(epsilon)) => {
                self.examine_epsilon_greedy(&geometry, epsilon, request)?
            }
            Some(Exploration::Softmax(temperature)) => {
                softmax::examine(&geometry, temperature, request)?
            }
        };
        if geometry.leaves_residue()? {
            let values = |limit: &Vec<f64>| {
                geometry
                    .rows()
                    .map(|row| (row, self.step.learner.features().dot(row, limit)))
                    .collect()
            };
            analysis.conclude_residue(analysis.limit.as_ref().map(values));
            analysis.notes.push(
                "The points given leave out what the transient states add to the weights.".into(),
            );
        }
        Ok(analysis)
    }
}

impl Study for ControlStudy<'_> {
    fn weights(&self) -> usize {
        self.step.learner.features().count()
    }

    fn examine(&self, request: &Request<'_>) -> Result<Analysis, Error> {
        if self.weights() > LARGEST_DIMENSION {
            return Err(Error::Unsupported(format!(
                "control with features is analyzed for at most {LARGEST_DIMENSION} weights, not {}",
                self.weights()
            )));
        } else if request.settings.clock == Clock::Local && !request.settings.step.is_constant() {
            return Err(Error::Unsupported(
                "a local clock is analyzed only where the update is a contraction of a table"
                    .into(),
            ));
        }
        let examine =
            |class: &ClosedClass| Ok((class.probability(), self.examine_class(class, request)?));
        Ok(combine_classes(self.step.classes()?.iter().map(examine).collect::<Result<_, Error>>()?))
    }

    fn mean_field(&self) -> Option<Box<dyn VectorField + '_>> {
        let shares = self.step.only_shares()?;
        Some(Box::new(FnField::new(self.weights(), move |w: &[f64], h: &mut [f64]| {
            h.copy_from_slice(&self.step.velocity(&shares, w))
        })))
    }
}

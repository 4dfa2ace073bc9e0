//! From what the simulator runs to the processes that the theorems see. This is the one place that
//! knows how sampling, exploration and closed classes bear on each other.

use std::sync::Arc;

use meanpath_markov::{Classes, ClosedClass};
use meanpath_sa::rule::{Operand, Successor};
use meanpath_sa::{
    AffineRule, Clock, Exploration, Formulas, Learner, Recursion, Sampling, Settings, algorithms,
};

use super::{Ball, Branch, Noise, Process, Reported, Runner, Start, Steps};
use crate::field::{
    Affine, Curved, EpsilonGreedy, Field, Geometry, LinearSystem, OneStep, Piecewise, Rollout,
    SoftmaxField, Supplied, Table, Typed,
};
use crate::request::Budget;
use crate::{Error, Search};

/// A recursion, apart from its settings.
pub(crate) enum Subject<'a> {
    Learner(&'a Learner),
    Formulas(&'a Formulas, Search),
    /// A mean field alone, which cannot be run.
    Supplied(&'a Supplied<'a>),
}

/// A closed class, with all that the cases of a sweep share.
pub(crate) struct Class<'a> {
    pub(crate) field: Field<'a>,
    chance: Option<f64>,
    leaves_residue: bool,
    /// The states of its chain.
    states: usize,
}

impl<'a> Subject<'a> {
    /// The numbers of secondary and of main weights.
    pub(crate) fn block_sizes(&self) -> [usize; 2] {
        match self {
            Self::Learner(learner) => [learner.secondary(), learner.features().count()],
            Self::Formulas(formulas, _) => [0, formulas.dimension()],
            Self::Supplied(supplied) => [0, supplied.field.dimension()],
        }
    }

    pub(crate) fn learner(&self) -> Option<&'a Learner> {
        if let Self::Learner(learner) = self { Some(learner) } else { None }
    }

    pub(crate) fn runner(&self) -> Option<&'a dyn Runner> {
        match *self {
            Self::Learner(learner) => Some(learner),
            Self::Formulas(formulas, _) => Some(formulas),
            Self::Supplied(_) => None,
        }
    }

    /// About how many multiplications one step of a run takes.
    pub(crate) fn step_work(&self) -> f64 {
        const OVERHEAD: f64 = 300.0;
        let weights = self.block_sizes().iter().sum::<usize>() as f64;
        let Self::Learner(learner) = self else { return OVERHEAD + 30.0 * weights };
        let features = learner.features().matrix();
        match learner.sampling() {
            Sampling::Synchronous => OVERHEAD * weights * learner.rollout_length(),
            Sampling::Stationary
                if matches!(learner.exploration(), Some(Exploration::Softmax(_))) =>
            {
                30.0 * OVERHEAD + (learner.chain().states() as f64).powi(3)
            }
            _ if learner.has_traces() || !learner.moves_along_features() => {
                OVERHEAD + 10.0 * weights
            }
            _ => OVERHEAD + 10.0 * features.entries() as f64 / features.height() as f64,
        }
    }

    /// The closed classes of the chain that is sampled.
    pub(crate) fn chain_classes(&self) -> Result<Option<Classes>, Error> {
        Ok(match self {
            Self::Learner(learner) => match learner.sampling() {
                Sampling::Trajectory => Some(learner.task().classes()?.clone()),
                Sampling::Stationary => Some(learner.chain().classes()?),
                Sampling::Synchronous => None,
            },
            Self::Formulas(formulas, _) => Some(formulas.chain().classes()?),
            Self::Supplied(_) => None,
        })
    }

    /// The mean field of each of those classes.
    pub(crate) fn classes(&self, chain: Option<&Classes>) -> Result<Vec<Class<'a>>, Error> {
        let alone =
            |field| vec![Class { field, chance: Some(1.0), leaves_residue: false, states: 1 }];
        let closed = chain.map_or(&[][..], |classes| &classes.closed);
        let fields = match self {
            Self::Supplied(supplied) => {
                return Ok(alone(Field::Curved(Curved::supplied(supplied)?)));
            }
            Self::Learner(learner) if learner.sampling() == Sampling::Synchronous => {
                return Ok(alone(synchronous_field(learner)?));
            }
            Self::Learner(learner) => learner_fields(learner, closed)?,
            Self::Formulas(formulas, search) => Typed::of_classes(formulas, closed, *search)?
                .into_iter()
                .map(Field::Typed)
                .collect(),
        };
        let has_transients = chain.is_some_and(|classes| !classes.transient.is_empty());
        let mut classes = Vec::new();
        for (field, class) in fields.into_iter().zip(closed) {
            classes.push(Class {
                leaves_residue: has_transients && field.leaves_residue()?,
                field,
                chance: Some(class.probability()),
                states: class.states().len(),
            });
        }
        Ok(classes)
    }

    /// The process of each class under these settings.
    pub(crate) fn reduce<'s>(
        &self,
        classes: &'s [Class<'s>],
        chain: Option<&Classes>,
        settings: &Settings,
        budget: Budget<'_>,
    ) -> Result<Vec<Branch<'s>>, Error> {
        // No `..`: a new setting must find its place in the process.
        let Settings { step, secondary_step, clock, initial: _, average, radius } = settings;
        let [secondary, main] = self.block_sizes();
        settings.check(main)?;
        let weights = match self {
            Self::Learner(learner) => learner.first_weights(settings),
            Self::Formulas(..) | Self::Supplied(_) => settings.start(secondary, main),
        };
        let clock = if self.updates_every_weight() { Clock::Global } else { *clock };
        let steps = Steps::new([secondary, main], *step, *secondary_step, clock);
        let constraint = radius.map(|radius| Ball { radius });
        let chances = self.chances(classes, chain, &weights)?;

        let mut branches = Vec::new();
        for (class, chance) in classes.iter().zip(chances) {
            let process = Process {
                field: &class.field,
                ode: class.field.landscape(&steps, constraint, &weights, budget)?,
                noise: self.noise(class),
                steps: steps.clone(),
                constraint,
                start: Start { weights: weights.clone(), leaves_residue: class.leaves_residue },
                reported: if *average { Reported::Average } else { Reported::Last },
            };
            branches.push(Branch { chance, process });
        }
        Ok(branches)
    }

    /// If so, a local clock counts as the global one does.
    fn updates_every_weight(&self) -> bool {
        match self {
            Self::Learner(learner) => {
                learner.sampling() == Sampling::Synchronous && !learner.rule().is_twinned()
            }
            Self::Formulas(formulas, _) => formulas.coordinates().is_none(),
            Self::Supplied(_) => true,
        }
    }

    fn noise<'s>(&self, class: &'s Class<'s>) -> Noise<'s> {
        let learner = match self {
            Self::Supplied(supplied) if supplied.has_markov_noise => return Noise::Sampled,
            Self::Supplied(_) => return Noise::Independent,
            Self::Formulas(formulas, _) if crate::field::has_independent_states(formulas) => {
                return Noise::Independent;
            }
            Self::Formulas(..) => return Noise::FiniteChain(class.states),
            Self::Learner(learner) => learner,
        };
        let is_redrawn = learner.sampling() == Sampling::Stationary;
        match (learner.sampling(), learner.exploration(), class.field.affine()) {
            (Sampling::Synchronous, ..) => Noise::Synchronous,
            (_, Some(exploration), _) => Noise::Exploring { exploration, is_redrawn },
            (_, None, Some(affine)) if affine.traces().have_memory() => {
                Noise::Traces(affine.traces())
            }
            (_, None, Some(affine)) if affine.system().is_independent => Noise::Independent,
            (_, None, None) if learner.has_traces() => Noise::Sampled,
            (_, None, _) => Noise::FiniteChain(class.states),
        }
    }

    /// The chance of each class. Under exploration the actions on the way in follow weights that
    /// are being learned, so it is known only if the first step settles it.
    fn chances(
        &self,
        classes: &[Class<'_>],
        chain: Option<&Classes>,
        weights: &[f64],
    ) -> Result<Vec<Option<f64>>, Error> {
        let exploring = self.learner().filter(|learner| learner.exploration().is_some());
        let (Some(learner), Some(chain), 2..) = (exploring, chain, classes.len()) else {
            return Ok(classes.iter().map(|class| class.chance).collect());
        };
        let is_caught = |state: usize| chain.closed.iter().any(|class| class.contains(state));
        let is_caught_at_once =
            |&state: &usize| learner.chain().leaving(state).all(|k| is_caught(k.to));
        if !chain.transient.iter().all(is_caught_at_once) {
            return Ok(vec![None; classes.len()]);
        }
        let law = learner.sampling_law(&learner.behavior_at(weights)?, None)?;
        let mass = |class: &ClosedClass| Some(class.states().iter().map(|&state| law[state]).sum());
        Ok(chain.closed.iter().map(mass).collect())
    }
}

/// The most structured form of a learner's mean field, in each class.
fn learner_fields<'a>(
    learner: &'a Learner,
    closed: &[ClosedClass],
) -> Result<Vec<Field<'a>>, Error> {
    if learner.exploration() == Some(Exploration::EpsilonGreedy(0.0)) {
        let reason = "with ε = 0 an action may never be tried again, so where a run ends depends on its first samples";
        return Err(Error::unsupported(reason));
    }
    let step = one_step(learner).map(Arc::new);
    let table_step = step.as_ref().filter(|step| Table::suits(step));
    let rule = learner.affine().ok();
    let is_affine =
        |rule: &&AffineRule| learner.exploration().is_none() && !reads_greedy_action(rule);
    // A table needs no matrix, so its size is no obstacle.
    let has_room = table_step.is_none() || learner.dimension() <= Affine::LARGEST_DIMENSION;
    let system = match rule.filter(is_affine).filter(|_| has_room) {
        Some(rule) => Some(Arc::new(LinearSystem::of_learner(learner, rule, None)?)),
        None => None,
    };

    let field_of = |(index, class): (usize, &ClosedClass)| {
        let affine =
            system.as_ref().map(|system| Affine::new(system.clone(), index)).transpose()?;
        Ok(match (table_step, affine, step.as_ref().filter(|_| rule.is_some())) {
            (Some(step), affine, _) => Field::Table(Table::new(step.clone(), Some(class), affine)),
            (None, Some(affine), _) => Field::Affine(affine),
            (None, None, Some(step)) => control_field(Geometry::new(step.clone(), class)?)?,
            (None, None, None) => Field::Curved(Curved::averaged(learner, class)?),
        })
    };
    closed.iter().enumerate().map(field_of).collect()
}

fn control_field(geometry: Geometry<'_>) -> Result<Field<'_>, Error> {
    Ok(match geometry.step.learner.exploration() {
        None => Field::Piecewise(Piecewise::new(geometry)?),
        Some(Exploration::EpsilonGreedy(_)) => Field::EpsilonGreedy(EpsilonGreedy::new(geometry)),
        Some(Exploration::Softmax(temperature)) => {
            Field::Softmax(SoftmaxField::new(geometry, temperature))
        }
    })
}

fn synchronous_field(learner: &Learner) -> Result<Field<'_>, Error> {
    let table =
        one_step(learner).filter(Table::suits).map(|step| Table::new(Arc::new(step), None, None));
    match table {
        Some(table) if learner.rule().is_twinned() => Ok(Field::Table(table)),
        table => Ok(Field::Synchronous(Rollout::new(learner, table)?)),
    }
}

/// The rule as a multiple of φ. While its tables agree, double Q-learning is Q-learning at half the speed.
fn one_step(learner: &Learner) -> Option<OneStep<'_>> {
    if *learner.rule() == algorithms::double_q() {
        return Some(OneStep::of_twins(learner));
    }
    OneStep::of(learner, learner.affine().ok()?)
}

fn reads_greedy_action(rule: &AffineRule) -> bool {
    rule.operands().any(|operand| matches!(operand, Operand::Next(Successor::Greedy(_))))
}

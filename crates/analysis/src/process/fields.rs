//! The most structured form that the mean field of each closed class has.

use std::sync::Arc;

use meanpath_markov::{Classes, ClosedClass};
use meanpath_sa::rule::{Operand, Reference, Successor};
use meanpath_sa::{Exploration, Learner, Recursion, Sampling};

use super::Subject;
use crate::Error;
use crate::field::{
    Affine, Curved, EpsilonGreedy, Field, Geometry, LinearSystem, OneStep, Outset, Piecewise,
    Relative, Rollout, SlowField, SoftmaxField, Table, Typed,
};

pub(super) struct Fields<'a> {
    pub(super) usual: Field<'a>,
    /// If a local clock needs another form.
    pub(super) on_local_clock: Option<Field<'a>>,
}

impl<'a> From<Field<'a>> for Fields<'a> {
    fn from(usual: Field<'a>) -> Self {
        Self { usual, on_local_clock: None }
    }
}

/// `is_limit` says that the subject is a limit of small steps, so that any memory left in it is noise.
pub(super) fn of_classes<'a>(
    subject: Subject<'a>,
    chain: Option<&Classes>,
    outset: Outset,
    is_limit: bool,
) -> Result<Vec<Fields<'a>>, Error> {
    let closed = chain.map_or(&[][..], |classes| &classes.closed);
    let has_memory = is_limit && subject.lags();
    let fields = match subject {
        Subject::Supplied(supplied) => vec![Field::Curved(Curved::supplied(supplied)?)],
        Subject::Learner(learner) if *learner.sampling() == Sampling::Synchronous => {
            vec![synchronous_field(learner, outset)?]
        }
        Subject::Learner(learner) if learner.actor_features().is_some() => closed
            .iter()
            .map(|class| SlowField::new(learner, class).map(Field::Actor))
            .collect::<Result<_, _>>()?,
        Subject::Learner(learner) if has_memory => closed
            .iter()
            .map(|class| Curved::of_learner(learner, class, outset).map(Field::Curved))
            .collect::<Result<_, _>>()?,
        Subject::Learner(learner) => return learner_fields(learner, closed, outset),
        Subject::Formulas(formulas, search) if has_memory => {
            vec![Field::Curved(Curved::of_formulas_with_memory(formulas, closed, search)?)]
        }
        Subject::Formulas(formulas, search) => Typed::of_classes(formulas, closed, search, outset)?
            .into_iter()
            .map(Field::Typed)
            .collect(),
    };
    Ok(fields.into_iter().map(Fields::from).collect())
}

/// Whether the increment is affine in all its blocks, under a chain that does not depend on them.
pub(super) fn is_affine(learner: &Learner) -> bool {
    let is_chosen = |operand| {
        matches!(
            operand,
            Operand::Next(Successor::Greedy(_)) | Operand::Reference(Reference::Best(_))
        )
    };
    learner.exploration().is_none()
        && !learner.reads(is_chosen)
        && learner.affine_in_context().is_ok()
}

/// Refuses a learner that is greedy in the long run, unless it is a table whose exploration `decays` to that.
pub(super) fn check_explores(learner: &Learner, decays: bool) -> Result<(), Error> {
    let is_greedy = learner.exploration() == Some(Exploration::EpsilonGreedy(0.0))
        && *learner.sampling() != Sampling::Synchronous;
    let is_table = || one_step(learner, Outset::USUAL).is_some_and(|step| Table::suits(&step));
    let cause = match decays {
        _ if !is_greedy => return Ok(()),
        true if is_table() => return Ok(()),
        true => "as exploration dies out",
        false => "with ε = 0",
    };
    Err(Error::unsupported(format!(
        "{cause} an action may never be tried again, so where a run ends depends on its first samples"
    )))
}

/// A table that moves along a trace has the fixed point of the one that moves along φ, since there every pair's δ
/// has the mean 0. That one stands in for it where the policy makes its own field no finite sum.
pub(super) fn table_without_trace(learner: &Learner) -> Option<&Learner> {
    let follows_table = learner.is_control()
        && *learner.sampling() == Sampling::Trajectory
        && learner.features().is_tabular();
    let plain = learner.without_trace().filter(|_| follows_table && !is_affine(learner))?;
    OneStep::of(plain).is_some_and(|step| Table::suits(&step)).then_some(plain)
}

fn learner_fields<'a>(
    learner: &'a Learner,
    closed: &[ClosedClass],
    outset: Outset,
) -> Result<Vec<Fields<'a>>, Error> {
    let step = one_step(learner, outset).map(Arc::new);
    let table_step = step.as_ref().filter(|step| Table::suits(step));
    // A table needs no matrix, so its size is no obstacle.
    let has_room = table_step.is_none() || learner.dimension() <= Affine::LARGEST_DIMENSION;
    let system = match has_room && is_affine(learner) {
        true => Some(Arc::new(LinearSystem::of_learner(learner, None, outset)?)),
        false => None,
    };

    let field_of = |class: &ClosedClass| {
        let affine =
            system.as_ref().map(|system| Affine::new(system.clone(), class)).transpose()?;
        // A law of the user's own can lead to states that it never samples.
        let stays = class
            .flows()
            .map(|(k, _)| learner.outcome(k.index))
            .all(|k| k.ends || class.contains(k.next as usize));
        Ok(match (table_step, affine, step.as_ref().filter(|step| step.rule.is_some() && stays)) {
            (Some(step), affine, _) => Field::Table(Table::new(step.clone(), Some(class), affine)),
            (None, Some(affine), _) => Field::Affine(affine),
            (None, None, Some(step)) if learner.is_control() => {
                control_field(Geometry::new(step.clone(), class)?)?
            }
            (None, None, _) => Field::Curved(Curved::of_learner(learner, class, outset)?),
        })
    };
    let mut all = Vec::new();
    for class in closed {
        let relative = Relative::of(learner, Some(class), outset)?.map(Field::Relative);
        all.push(match (field_of(class), relative) {
            (Ok(usual), on_local_clock) => Fields { usual, on_local_clock },
            (Err(_), Some(relative)) => relative.into(),
            (Err(reason), None) => return Err(reason),
        });
    }
    Ok(all)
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

fn synchronous_field(learner: &Learner, outset: Outset) -> Result<Field<'_>, Error> {
    if let Some(relative) = Relative::of(learner, None, outset)? {
        return Ok(Field::Relative(relative));
    }
    let step = one_step(learner, outset).filter(Table::suits);
    match step.map(|step| Table::new(Arc::new(step), None, None)) {
        Some(table) if table.is_twinned() => Ok(Field::Table(table)),
        table => Ok(Field::Synchronous(Rollout::new(learner, table)?)),
    }
}

/// The rule as a multiple of φ. While its tables agree, double Q-learning is Q-learning at half the speed.
fn one_step(learner: &Learner, outset: Outset) -> Option<OneStep<'_>> {
    match learner.is_double_q() {
        true => outset.others_start_at_zero.then(|| OneStep::of_twins(learner)),
        false => OneStep::of(learner),
    }
}

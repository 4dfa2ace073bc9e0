//! From what the simulator runs to the processes that the theorems see. This is the one place that
//! knows how sampling, exploration and closed classes bear on each other.

use std::ops::Range;

use meanpath_markov::{Classes, ClosedClass};
use meanpath_sa::rule::Lag;
use meanpath_sa::{Clock, ExplorationSchedule, Layout, Learner, Role, Sampling, Settings};

use super::fields::{self, Fields};
use super::{Ball, Branch, Noise, Process, Reported, Runner, Start, Steps, Subject, View};
use crate::Error;
use crate::field::{Field, Outset};
use crate::request::Budget;

/// All that the cases of a sweep share, if they have the same view of a subject.
pub(crate) struct Structure<'a> {
    /// The recursion that the mean fields are of.
    subject: Subject<'a>,
    lag: Option<Lag>,
    omits_trace: bool,
    /// The learner that runs, and its exploration if that changes.
    pub(crate) learner: Option<&'a Learner>,
    decay: Option<ExplorationSchedule>,
    /// The blocks that the fields are on, and those of the recursion that runs.
    layout: Layout,
    whole: Layout,
    pub(crate) runner: Option<Box<dyn Runner + 'a>>,
    /// The same, once its exploration has stopped changing.
    pub(crate) late_runner: Option<Box<dyn Runner + 'a>>,
    /// The closed classes of the sampled chain.
    pub(crate) chain: Option<Classes>,
    classes: Vec<Class<'a>>,
}

struct Class<'a> {
    fields: Fields<'a>,
    chance: Option<f64>,
    leaves_residue: bool,
    /// The states of its chain.
    states: usize,
}

impl<'a> Structure<'a> {
    pub(crate) fn of(whole: Subject<'a>, view: View) -> Result<Self, Error> {
        let learner = whole.learner();
        let decay =
            learner.and_then(Learner::exploration_schedule).filter(|schedule| schedule.varies());
        let settled = whole.in_the_long_run()?;
        let (subject, lag) =
            if view.is_at_small_steps { settled.at_small_steps()? } else { (settled, None) };
        let without_trace = subject.learner().and_then(fields::table_without_trace);
        let subject = without_trace.map_or(subject, Subject::Learner);
        subject
            .learner()
            .map_or(Ok(()), |learner| fields::check_explores(learner, decay.is_some()))?;
        let layout =
            if lag.is_some() { subject.layout().without_carried() } else { subject.layout() };
        let chain = subject.chain_classes()?;
        let outset = Outset {
            keeps_ties: lag.is_none_or(|lag| lag.keeps_ties),
            others_start_at_zero: !view.has_other_starts,
        };
        let mut classes = Vec::new();
        for (index, fields) in fields::of_classes(subject, chain.as_ref(), outset, lag.is_some())?
            .into_iter()
            .enumerate()
        {
            let class = chain.as_ref().map(|chain| &chain.closed[index]);
            let has_transients = chain.as_ref().is_some_and(|chain| !chain.transient.is_empty())
                || fields
                    .usual
                    .affine()
                    .is_some_and(|affine| !affine.system().classes.transient.is_empty());
            classes.push(Class {
                leaves_residue: has_transients && fields.usual.leaves_residue()?,
                fields,
                chance: Some(class.map_or(1.0, ClosedClass::probability)),
                states: class.map_or(1, |class| class.states().len()),
            });
        }
        let runner = whole.runner(layout.dimension());
        let late_runner = settled.runner(layout.dimension());
        let omits_trace = without_trace.is_some();
        Ok(Self {
            subject,
            lag,
            omits_trace,
            learner,
            decay,
            layout,
            whole: whole.layout(),
            runner,
            late_runner,
            chain,
            classes,
        })
    }

    /// The mean field, if there is just one.
    pub(crate) fn only_field(&self) -> Option<&Field<'a>> {
        let [class] = &self.classes[..] else { return None };
        Some(&class.fields.usual)
    }

    /// Whether the attractors under these settings would have to be searched for.
    pub(crate) fn is_searched(&self, settings: &Settings) -> bool {
        let is_searched =
            |Class { fields, .. }: &Class<'_>| match (&fields.on_local_clock, settings.clock) {
                (Some(field), Clock::Local) => field.is_searched(),
                _ => fields.usual.is_searched(),
            };
        self.classes.iter().any(is_searched)
    }

    /// Each block beside the main weights, with the entries of a rest point that it ends at.
    pub(crate) fn other_blocks(&self) -> Vec<(String, Range<usize>)> {
        let skipped = self.whole.dimension() - self.layout.dimension();
        let mut blocks = Vec::new();
        for place in self.whole.named() {
            let own = match place.role {
                Role::Copy { source, .. } => self.whole.of(source),
                Role::Weights(_) | Role::Memory => place.weights.clone(),
            };
            blocks.push((place.name.clone(), own.start - skipped..own.end - skipped));
        }
        blocks
    }

    /// The process of each class under these settings.
    pub(crate) fn reduce<'s>(
        &'s self,
        settings: &Settings,
        budget: Budget<'_>,
    ) -> Result<Vec<Branch<'s>>, Error> {
        // No `..`: a new setting must find its place in the process.
        let Settings {
            step: _,
            secondary_step: _,
            clock,
            initial: _,
            other_initial: _,
            average,
            radius,
        } = settings;
        let weights =
            self.whole.start(settings).split_off(self.whole.dimension() - self.layout.dimension());
        let clock = if self.subject.updates_every_weight() { Clock::Global } else { *clock };
        let steps = Steps::new(&self.layout, settings, clock)?;
        let constraint = radius.map(|radius| Ball { radius });

        let mut branches = Vec::new();
        for (class, chance) in self.classes.iter().zip(self.chances(&weights)?) {
            let field = self.field_under(&class.fields, &steps)?;
            let process = Process {
                field,
                ode: field.landscape(&steps, constraint, &weights, budget)?,
                noise: self.noise(field, class.states),
                steps: steps.clone(),
                constraint,
                start: Start { weights: weights.clone(), leaves_residue: class.leaves_residue },
                reported: if *average { Reported::Average } else { Reported::Last },
            };
            branches.push(Branch {
                chance,
                process,
                lag: self.lag,
                omits_trace: self.omits_trace,
                is_logged: self.learner.and_then(Learner::replay).is_some(),
                is_replay: self.learner.and_then(Learner::replay_in_order).is_some(),
            });
        }
        Ok(branches)
    }

    fn field_under<'s>(
        &self,
        fields: &'s Fields<'a>,
        steps: &Steps,
    ) -> Result<&'s Field<'a>, Error> {
        let borrows_counts =
            self.layout.others().any(|place| place.is_number() && !place.role.is_carried());
        match &fields.on_local_clock {
            _ if !steps.count_locally() => Ok(&fields.usual),
            Some(field) => Ok(field),
            None if borrows_counts && !matches!(fields.usual, Field::Relative(_)) => {
                Err(Error::unsupported(
                    "on a local clock, a block of one number is analyzed only as the average reward of a differential rule",
                ))
            }
            None => Ok(&fields.usual),
        }
    }

    fn noise<'s>(&self, field: &'s Field<'s>, states: usize) -> Noise<'s> {
        let is_sampled = field.curved().is_some_and(|curved| curved.is_sampled());
        let learner = match self.subject {
            Subject::Supplied(supplied) if supplied.has_markov_noise => return Noise::Sampled,
            Subject::Supplied(_) => return Noise::Independent,
            Subject::Formulas(..) if is_sampled => return Noise::Sampled,
            Subject::Formulas(formulas, _) if formulas.control().is_some() => {
                return Noise::Controlled;
            }
            Subject::Formulas(formulas, _) if crate::field::has_independent_states(formulas) => {
                return Noise::Independent;
            }
            Subject::Formulas(..) => return Noise::FiniteChain(states),
            Subject::Learner(learner) => learner,
        };
        let is_redrawn = *learner.sampling() == Sampling::Stationary;
        match (learner.sampling(), learner.exploration(), field.affine()) {
            (Sampling::Synchronous, ..) => Noise::Synchronous,
            _ if learner.actor_features().is_some() => Noise::Controlled,
            (_, Some(exploration), _) => {
                Noise::Exploring { exploration, decay: self.decay, is_redrawn }
            }
            (_, None, Some(affine)) if affine.traces().have_memory() => {
                Noise::Traces(affine.traces())
            }
            (_, None, Some(affine)) if affine.system().is_independent => Noise::Independent,
            (_, None, None) if learner.has_traces() || is_sampled => Noise::Sampled,
            (_, None, _) => Noise::FiniteChain(states),
        }
    }

    /// The chance of each class. If the actions on the way in follow weights that
    /// are being learned, it is known only if the first step settles it.
    fn chances(&self, weights: &[f64]) -> Result<Vec<Option<f64>>, Error> {
        let exploring = self.subject.learner().filter(|learner| learner.acts_by_weights());
        let (Some(learner), Some(chain), 2..) = (exploring, &self.chain, self.classes.len()) else {
            return Ok(self.classes.iter().map(|class| class.chance).collect());
        };
        let is_caught = |state: usize| chain.closed.iter().any(|class| class.contains(state));
        let is_caught_at_once =
            |&state: &usize| learner.chain().leaving(state).all(|k| is_caught(k.to));
        if !chain.transient.iter().all(is_caught_at_once) {
            return Ok(vec![None; self.classes.len()]);
        }
        let law = learner.sampling_law(&learner.behavior_at(weights)?, None)?;
        let mass = |class: &ClosedClass| Some(class.states().iter().map(|&state| law[state]).sum());
        Ok(chain.closed.iter().map(mass).collect())
    }
}

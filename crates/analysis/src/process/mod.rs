//! One description of what runs, for every theorem.

mod fields;
mod reduce;
mod runner;
mod steps;
mod subject;

use std::sync::Arc;

use meanpath_sa::rule::Lag;
use meanpath_sa::{Decay, Exploration, ExplorationSchedule};
pub(crate) use reduce::Structure;
pub(crate) use runner::{Runner, SEED, Track};
pub(crate) use steps::{Block, Steps};
pub(crate) use subject::{Subject, View};

use crate::field::{Field, Landscape, Traces};

/// All that a theorem may know about the runs that one closed class catches.
///
/// Theorems take it apart without `..`, so a new field stops them compiling until each has dealt with it.
pub(crate) struct Process<'a> {
    /// The mean field, in the most structured form that it has.
    pub(crate) field: &'a Field<'a>,
    /// Where the solutions of the mean ODE go, under these steps and this constraint.
    pub(crate) ode: Arc<Landscape>,
    pub(crate) noise: Noise<'a>,
    pub(crate) steps: Steps,
    pub(crate) constraint: Option<Ball>,
    pub(crate) start: Start,
    pub(crate) reported: Reported,
}

/// How the samples come.
#[derive(Clone, Copy)]
pub(crate) enum Noise<'a> {
    /// Drawn afresh at each step, from one law.
    Independent,
    /// From an irreducible chain on this many states, or from its last few steps.
    FiniteChain(usize),
    /// From such a chain, with traces that have a mean.
    Traces(&'a Traces),
    /// From a chain whose actions follow the weights.
    Exploring {
        /// That of the long run, and what it is on the way there if it changes.
        exploration: Exploration,
        decay: Option<ExplorationSchedule>,
        /// Whether each state is drawn afresh from the stationary law of the current policy.
        is_redrawn: bool,
    },
    /// From a finite chain whose probabilities are smooth in the weights, as formulas or an actor's are.
    Controlled,
    /// One for every entry of a table at once.
    Synchronous,
    /// Markov, and known only by a sample.
    Sampled,
}

impl Noise<'_> {
    /// The schedule of an exploration that falls to 0.
    pub(crate) fn vanishing_exploration(self) -> Option<ExplorationSchedule> {
        let Self::Exploring { exploration: Exploration::EpsilonGreedy(0.0), decay, .. } = self
        else {
            return None;
        };
        decay
    }

    /// For such an exploration, the largest k with Σεᵏ = ∞ or, on the global clock, with Σαεᵏ = ∞.
    pub(crate) fn affordable_depth(self, steps: &Steps) -> Option<usize> {
        /// So that a power of 0.1 allows ten moves, in spite of rounding.
        const ROUNDING: f64 = 1e-12;
        let ExplorationSchedule::Epsilon(Decay::Power(epsilon)) = self.vanishing_exploration()?
        else {
            // Any other decay, and a temperature that falls as a power, leave finitely many exploratory moves.
            return Some(0);
        };
        let of_steps = if steps.count_locally() { 0.0 } else { steps.main().schedule.power() };
        Some(((1.0 - of_steps) / epsilon.power() + ROUNDING) as usize)
    }
}

/// The ball around the origin onto which all weights together are projected after each step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Ball {
    pub(crate) radius: f64,
}

/// How a run comes into the class.
#[derive(Clone, Debug)]
pub(crate) struct Start {
    /// All the first weights.
    pub(crate) weights: Vec<f64>,
    /// Whether states on the way in move weights that the class never moves back.
    pub(crate) leaves_residue: bool,
}

/// Which weights the verdict is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reported {
    Last,
    /// The mean of all iterates so far.
    Average,
}

/// A process, with the chance that a run is caught in it, if that is known.
pub(crate) struct Branch<'a> {
    pub(crate) chance: Option<f64>,
    pub(crate) process: Process<'a>,
    /// If the process is only what the runs act as at small steps, what that leaves out.
    pub(crate) lag: Option<Lag>,
    /// Whether it is that of a table without the trace that the runs have.
    pub(crate) omits_trace: bool,
    /// Whether it stands for a log, and whether the runs take that in its order. They then have no noise to forecast.
    pub(crate) is_logged: bool,
    pub(crate) is_replay: bool,
}

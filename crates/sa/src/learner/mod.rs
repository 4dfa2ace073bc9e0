mod acting;
mod actor_mean;
mod affine;
mod agent;
mod checks;
mod context;
mod decay;
mod exploration;
mod mean_increment;
mod moment;
mod replaying;
mod scalar;
mod synchronous;
mod tabulate;
mod tally;
mod variants;

use std::sync::OnceLock;

pub use acting::{Acting, Sampling};
pub use actor_mean::{ActorMean, Frozen};
pub use affine::{AffineRule, NotAffine, Term};
use agent::{Agent, Step};
pub(crate) use agent::{StationaryLaws, pick};
pub use context::Context;
pub use decay::{Decay, ExplorationSchedule};
pub use exploration::Exploration;
pub use mean_increment::MeanIncrement;
use meanpath_formula::Program;
use meanpath_markov::{Chain, Features, Outcome, Sampler};
use moment::Compiled;
pub use replaying::LoggedRows;
pub use scalar::Experience;
pub(crate) use synchronous::{LONGEST_ROLLOUT, NEGLIGIBLE};
pub use tally::Tally;
use variants::Variants;

use crate::rule::{
    Block, Expansion, Operand, Quantity, Reference, Rule, Successor, Variable, World,
};
use crate::{Error, Layout, Task, Widths, algorithms};

/// A rule at work on a task: the [`Recursion`](crate::Recursion) that is simulated and analyzed.
#[derive(Debug)]
pub struct Learner {
    task: Task,
    features: Features,
    rule: Rule,
    expansion: Expansion,
    compiled: Compiled,
    layout: Layout,
    /// It has an actor's features exactly if the rule has an actor.
    acting: Acting,
    chain: Chain,
    is_control: bool,
    /// Where the blocks begin whose sum its own policy follows.
    explored: Vec<usize>,
    /// Whether those are tables.
    explores_tables: bool,
    extremes: Vec<f64>,
    sampler: OnceLock<Sampler>,
    pair_sampler: OnceLock<Sampler>,
    mean_features: OnceLock<Vec<f64>>,
    /// On the learner's own chain, and in context.
    affine: [OnceLock<Result<AffineRule, NotAffine>>; 2],
    variants: Variants,
}

impl Learner {
    /// The rule along a trajectory of the task's behavior policy. The features have a row for each
    /// state or, if the rule [is for control](Rule::is_control), for each pair.
    pub fn new(task: Task, features: Features, rule: &Rule) -> Result<Self, Error> {
        Self::acting(task, features, rule, Acting::default())
    }

    /// The rule under any sampling, and under an exploration that never changes.
    pub fn sampled(
        task: Task,
        features: Features,
        rule: &Rule,
        sampling: Sampling,
        exploration: Option<Exploration>,
    ) -> Result<Self, Error> {
        let exploration = exploration.map(ExplorationSchedule::from);
        Self::acting(task, features, rule, Acting { sampling, exploration, ..Acting::default() })
    }

    /// The rule, however it acts. In the learner's task, the uniform policy stands for any that follows the weights.
    pub fn acting(
        task: Task,
        features: Features,
        rule: &Rule,
        mut acting: Acting,
    ) -> Result<Self, Error> {
        acting.sampling = acting.sampling_of(&task, rule.has_actor())?;
        let task = acting.task(task, rule.has_actor())?;
        let table = || Features::tabular(task.mdp().pairs());
        acting.actor_features =
            rule.has_actor().then(|| acting.actor_features.unwrap_or_else(table));
        Self::expanded(task, features, rule, Expansion::of(rule, World::Learner)?, acting)
    }

    fn expanded(
        task: Task,
        features: Features,
        rule: &Rule,
        expansion: Expansion,
        acting: Acting,
    ) -> Result<Self, Error> {
        let actor = acting.actor_features.as_ref().map_or(0, Features::count);
        let layout =
            Layout::new(&expansion.blocks, Widths { features: features.count(), actor }, 1);
        let mut learner = Self {
            is_control: rule.is_control(),
            explored: expansion.explored.iter().map(|&block| layout.of(block).start).collect(),
            explores_tables: acting.actor_features.as_ref().unwrap_or(&features).is_tabular(),
            compiled: Compiled::new(&expansion),
            chain: acting.chain(&task)?,
            task,
            features,
            rule: rule.clone(),
            expansion,
            layout,
            acting,
            extremes: Vec::new(),
            sampler: OnceLock::new(),
            pair_sampler: OnceLock::new(),
            mean_features: OnceLock::new(),
            affine: Default::default(),
            variants: Variants::default(),
        };
        learner.check_shapes()?;
        while let Some((of_outcome, operator)) =
            learner.expansion.extremes.get(learner.extremes.len())
        {
            let program = Program::new([of_outcome]);
            let values =
                (0..learner.chain.transition_count()).flat_map(|k| learner.at_outcome(&program, k));
            let extreme = values.reduce(|a, b| operator.apply(a, b));
            learner.extremes.push(extreme.unwrap_or(f64::NAN));
        }
        learner.check_replay()?;
        learner.check_acting()?;
        Ok(learner)
    }

    /// The task.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// The features.
    pub fn features(&self) -> &Features {
        &self.features
    }

    /// The rule.
    pub fn rule(&self) -> &Rule {
        &self.rule
    }

    /// The chain of the sampled states under the task's behavior policy. Its transitions are numbered as those of
    /// [`Task::chain`]. Under a time limit the states alone make no chain, and this one has just their shares of the steps.
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    /// Whether its rule [is for control](crate::rule::Rule::is_control).
    pub fn is_control(&self) -> bool {
        self.is_control
    }

    pub(crate) fn widths(&self) -> Widths {
        let actor = self.actor_features().map_or(0, Features::count);
        Widths { features: self.features.count(), actor }
    }

    /// Whether every update of a block is a combination of the features of what was visited or reached.
    pub fn moves_along_features(&self, block: Block) -> bool {
        self.expansion.terms_of(block).all(|(direction, _)| {
            matches!(
                direction,
                Operand::Phi
                    | Operand::Next(Successor::State | Successor::Sampled)
                    | Operand::Trace(_)
            )
        })
    }

    /// Whether the rule reads a vector, as a direction or otherwise.
    pub fn reads(&self, is_meant: impl Fn(Operand) -> bool) -> bool {
        self.expansion.operands().into_iter().any(is_meant)
    }

    /// Whether the rule has `normal()` or `uniform()` in it.
    pub fn has_draws(&self) -> bool {
        !self.expansion.draws.is_empty()
    }

    /// Which φ′ it reads first, if any.
    pub fn successor(&self) -> Option<Successor> {
        self.expansion.operands().into_iter().find_map(|operand| match operand {
            Operand::Next(successor) => Some(successor),
            _ => None,
        })
    }

    /// Whether it is double Q-learning, under whatever names.
    pub fn is_double_q(&self) -> bool {
        let known = || Expansion::of(&algorithms::double_q(), World::Learner);
        self.compiled.tosses_coin && known().is_ok_and(|known| known.moves_as(&self.expansion))
    }

    /// Whether a coin decides which weights are written.
    pub fn tosses_coin(&self) -> bool {
        self.compiled.tosses_coin
    }

    /// Whether the rule keeps a trace between steps.
    pub fn has_traces(&self) -> bool {
        !self.expansion.traces.is_empty()
    }

    /// The state-action pair of a transition.
    #[inline]
    pub fn pair(&self, transition: usize) -> usize {
        self.task.chain().pairs[transition] as usize
    }

    /// The state that a transition leaves.
    #[inline]
    pub fn state(&self, transition: usize) -> usize {
        self.pair(transition) / self.task.mdp().actions()
    }

    /// The outcome of a transition.
    #[inline]
    pub fn outcome(&self, transition: usize) -> &Outcome {
        &self.task.mdp().all_outcomes()[self.task.chain().outcomes[transition] as usize]
    }

    /// The row of the features that is φ at a transition.
    #[inline]
    pub fn row(&self, transition: usize) -> usize {
        if self.is_control { self.pair(transition) } else { self.state(transition) }
    }

    /// The rows of the features that stand for a state or a pair that exists.
    pub fn live_rows(&self) -> impl Iterator<Item = usize> + '_ {
        let mdp = self.task.mdp();
        (0..self.features.rows()).filter(|&row| match self.is_control {
            true => !mdp.outcomes(row / mdp.actions(), row % mdp.actions()).is_empty(),
            false => !mdp.is_terminal(row),
        })
    }

    /// A vector that does not depend on the outcome, given x.
    pub fn reference(&self, reference: Reference, x: &[f64]) -> Vec<f64> {
        let mean = || {
            let (mut mean, share) =
                (vec![0.0; self.features.count()], 1.0 / self.live_rows().count() as f64);
            for row in self.live_rows() {
                self.features.add_row(row, share, &mut mean);
            }
            mean
        };
        match reference {
            Reference::Ones => vec![1.0; self.features.count()],
            Reference::Mean => self.mean_features.get_or_init(mean).clone(),
            Reference::Best(block) => {
                let valued = self
                    .live_rows()
                    .map(|row| (row, self.features.dot(row, &x[self.layout.of(block)])));
                let best = valued.reduce(|best, other| if other.1 > best.1 { other } else { best });
                self.features.dense_row(best.map_or(0, |(row, _)| row))
            }
            Reference::Pair(state, action) => {
                self.features.dense_row(state * self.task.mdp().actions() + action)
            }
        }
    }

    pub(crate) fn expansion(&self) -> &Expansion {
        &self.expansion
    }

    pub(crate) fn compiled(&self) -> &Compiled {
        &self.compiled
    }

    pub(crate) fn sampler(&self) -> &Sampler {
        let chain = if self.sampling().redraws() { &self.chain } else { &self.task.chain().chain };
        self.sampler.get_or_init(|| Sampler::new(chain))
    }

    /// The values at a transition of functions of the outcome.
    fn at_outcome<'a>(
        &'a self,
        program: &'a Program,
        transition: usize,
    ) -> impl Iterator<Item = f64> + 'a {
        program.evaluate_with(move |index| {
            self.outcome_value(&self.expansion.variables[index], transition)
        })
    }

    /// The value at a transition of a variable that depends on nothing else, and otherwise NaN. An actor's chances
    /// are not in it.
    pub(crate) fn outcome_value(&self, variable: &Variable, transition: usize) -> f64 {
        match variable {
            Variable::Quantity(Quantity::Reward) => self.outcome(transition).reward,
            Variable::Quantity(Quantity::Discount) => self.outcome(transition).discount,
            Variable::Quantity(Quantity::Continues) => {
                f64::from(self.outcome(transition).discount > 0.0)
            }
            Variable::Quantity(Quantity::GoesOn) => f64::from(!self.outcome(transition).ends),
            Variable::Quantity(Quantity::Target) => self.task.chances(transition)[0],
            Variable::Quantity(Quantity::Behavior) => self.task.chances(transition)[1],
            Variable::Quantity(Quantity::Ratio) => {
                let [target, behavior] = self.task.chances(transition);
                target / behavior
            }
            Variable::PerState { values, at_next: false, .. } => values[self.state(transition)],
            Variable::PerState { values, at_next: true, .. } => {
                values[self.outcome(transition).next as usize]
            }
            Variable::Dot(Operand::Phi, Operand::Phi) => {
                self.features.row(self.row(transition)).map(|(_, x)| x * x).sum()
            }
            Variable::Extreme(extreme) => self.extremes[*extreme],
            _ => f64::NAN,
        }
    }
}

mod actor;
mod affine;
mod checks;
mod context;
mod exploration;
mod mean_increment;
mod moment;
mod scalar;
mod synchronous;
mod tabulate;

use std::sync::{Arc, OnceLock};

use actor::{Actor, Step};
pub(crate) use actor::{StationaryLaws, pick};
pub use affine::{AffineRule, NotAffine, Term};
pub use context::Context;
pub use exploration::Exploration;
pub use mean_increment::MeanIncrement;
use meanpath_formula::Program;
use meanpath_markov::{Chain, ClosedClass, Features, Outcome, Policy, Sampler, Transition};
use moment::Compiled;
pub use scalar::Experience;
pub(crate) use synchronous::{LONGEST_ROLLOUT, NEGLIGIBLE};

use crate::rule::{
    Block, Expansion, Lag, Limit, Operand, Quantity, Reference, Rule, Successor, Variable, World,
};
use crate::{Error, Layout, Task, algorithms};

/// Where the outcomes come from.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Sampling {
    /// One after the other, along a trajectory.
    #[default]
    Trajectory,
    /// Each from a state drawn afresh from the stationary law of the current policy.
    Stationary,
    /// Each from a state drawn afresh from this law, as from a replay buffer.
    States(Arc<[f64]>),
    /// One for every entry of a table at once. A trace becomes a rollout from that entry.
    Synchronous,
}

impl Sampling {
    /// Whether each state is drawn afresh.
    pub fn redraws(&self) -> bool {
        matches!(self, Self::Stationary | Self::States(_))
    }
}

/// A rule at work on a task: the [`Recursion`](crate::Recursion) that is simulated and analyzed.
#[derive(Debug)]
pub struct Learner {
    task: Task,
    features: Features,
    rule: Rule,
    expansion: Expansion,
    compiled: Compiled,
    layout: Layout,
    sampling: Sampling,
    exploration: Option<Exploration>,
    /// The task's chain, as the sampling changes it.
    chain: Chain,
    is_control: bool,
    /// Where the blocks begin whose sum exploration follows.
    explored: Vec<usize>,
    extremes: Vec<f64>,
    sampler: OnceLock<Sampler>,
    pair_sampler: OnceLock<Sampler>,
    mean_features: OnceLock<Vec<f64>>,
    /// On the learner's own chain, and in context.
    affine: [OnceLock<Result<AffineRule, NotAffine>>; 2],
    limit: OnceLock<Result<Box<(Self, Lag)>, Error>>,
}

impl Learner {
    /// The rule along a trajectory of the task's behavior policy. The features have a row for each
    /// state or, if the rule [is for control](Rule::is_control), for each pair.
    pub fn new(task: Task, features: Features, rule: &Rule) -> Result<Self, Error> {
        Self::sampled(task, features, rule, Sampling::Trajectory, None)
    }

    /// The rule under any sampling. With an `exploration`, that takes the place of the task's
    /// policies, and the learner's task is the uniform one.
    pub fn sampled(
        task: Task,
        features: Features,
        rule: &Rule,
        sampling: Sampling,
        exploration: Option<Exploration>,
    ) -> Result<Self, Error> {
        let task = if exploration.is_some() { Task::uniform(task.mdp().clone())? } else { task };
        Self::expanded(
            task,
            features,
            rule,
            Expansion::of(rule, World::Learner)?,
            sampling,
            exploration,
        )
    }

    fn expanded(
        task: Task,
        features: Features,
        rule: &Rule,
        expansion: Expansion,
        sampling: Sampling,
        exploration: Option<Exploration>,
    ) -> Result<Self, Error> {
        let chain = match &sampling {
            Sampling::Stationary => task.chain().chain.redrawn(&task.classes()?.time_shares())?,
            Sampling::States(law) => {
                task.chain().chain.redrawn(checks::law_of_states(law, task.mdp())?)?
            }
            Sampling::Trajectory | Sampling::Synchronous => task.chain().chain.clone(),
        };
        let layout = Layout::new(&expansion.blocks, features.count(), 1);
        let mut learner = Self {
            is_control: rule.is_control(),
            explored: expansion.explored.iter().map(|&block| layout.of(block).start).collect(),
            compiled: Compiled::new(&expansion),
            task,
            features,
            rule: rule.clone(),
            expansion,
            layout,
            sampling,
            exploration,
            chain,
            extremes: Vec::new(),
            sampler: OnceLock::new(),
            pair_sampler: OnceLock::new(),
            mean_features: OnceLock::new(),
            affine: Default::default(),
            limit: OnceLock::new(),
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
        learner.check_sampling()?;
        Ok(learner)
    }

    /// Whether an update depends on more than the weights and the noise: on memory that is no trace, on a
    /// copy, or on the time.
    pub fn lags(&self) -> bool {
        self.expansion.lags()
    }

    /// The learner that this one acts as once its steps are small, and what that leaves out. It has the
    /// same blocks of weights, and no copies.
    pub fn at_small_steps(&self) -> Result<(&Self, Lag), Error> {
        let build = || {
            let limit = Limit { follows_trajectory: !self.sampling.redraws(), depth: 1.0 };
            let (expansion, lag) = self.expansion.limit(&self.rule, World::Learner, limit)?;
            if lag.amplification > 0.0 {
                return Err(Error::Incompatible(
                    "the increment divides by a schedule, so it has no limit",
                ));
            }
            let (task, features) = (self.task.clone(), self.features.clone());
            let learner = Self::expanded(
                task,
                features,
                &self.rule,
                expansion,
                self.sampling.clone(),
                self.exploration,
            )?;
            Ok(Box::new((learner, lag)))
        };
        let (learner, lag) = &**self.limit.get_or_init(build).as_ref().map_err(Error::clone)?;
        Ok((learner, *lag))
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

    /// The sampling.
    pub fn sampling(&self) -> &Sampling {
        &self.sampling
    }

    /// The policy that follows the weights, if there is one.
    pub fn exploration(&self) -> Option<Exploration> {
        self.exploration
    }

    /// The chain of the sampled states under the task's behavior policy. Its transitions are
    /// numbered as those of [`Task::chain`].
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    /// The policy that acts when the weights are x.
    pub fn behavior_at(&self, x: &[f64]) -> Result<Policy, Error> {
        let Some(exploration) = self.exploration else { return Ok(self.task.behavior().clone()) };
        let values: Vec<f64> = (0..self.features.rows()).map(|pair| self.worth(pair, x)).collect();
        exploration.policy(self.task.mdp(), &values)
    }

    /// The law of the sampled states in the long run, were the actions to follow `behavior`.
    ///
    /// Stationary sampling draws from all closed classes at once. A trajectory stays in the one that
    /// it is `caught_in`, which is a class of [`chain`](Self::chain).
    pub fn sampling_law(
        &self,
        behavior: &Policy,
        caught_in: Option<&ClosedClass>,
    ) -> Result<Vec<f64>, Error> {
        let whole = &self.task.chain().chain;
        if let Sampling::States(_) = self.sampling {
            return Ok(self.chain.start());
        }
        let start = caught_in.map_or_else(|| whole.start(), |class| self.start_within(class));
        let reweighted = |k: Transition| {
            let chance = behavior.probabilities()[self.pair(k.index)];
            (k.to, chance * self.outcome(k.index).probability)
        };
        let rows = (0..whole.states()).map(|state| whole.leaving(state).map(reweighted));
        Ok(Chain::new(&start, rows)?.classes()?.time_shares())
    }

    /// A start from which a trajectory has the long run of a class.
    fn start_within(&self, class: &ClosedClass) -> Vec<f64> {
        let stays = self.sampling == Sampling::Trajectory && !class.restarts();
        if stays { class.law() } else { self.task.chain().chain.start() }
    }

    /// The value of a pair that exploration follows, given x.
    #[inline]
    fn worth(&self, pair: usize, x: &[f64]) -> f64 {
        self.explored.iter().map(|&first| self.features.dot(pair, &x[first..])).sum()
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
        self.sampler.get_or_init(|| Sampler::new(&self.chain))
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

    /// The value at a transition of a variable that depends on nothing else, and otherwise NaN.
    pub(crate) fn outcome_value(&self, variable: &Variable, transition: usize) -> f64 {
        let chance = |policy: &Policy| policy.probabilities()[self.pair(transition)];
        match variable {
            Variable::Quantity(Quantity::Reward) => self.outcome(transition).reward,
            Variable::Quantity(Quantity::Discount) => self.outcome(transition).discount,
            Variable::Quantity(Quantity::Continues) => {
                f64::from(self.outcome(transition).discount > 0.0)
            }
            Variable::Quantity(Quantity::GoesOn) => f64::from(!self.outcome(transition).ends),
            Variable::Quantity(Quantity::Target) => chance(self.task.target()),
            Variable::Quantity(Quantity::Behavior) => chance(self.task.behavior()),
            Variable::Quantity(Quantity::Ratio) => {
                chance(self.task.target()) / chance(self.task.behavior())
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

mod actor;
mod affine;
mod exploration;
mod scalar;
mod synchronous;

use std::sync::OnceLock;

pub(crate) use actor::Actor;
use actor::Step;
pub use affine::{AffineRule, NotAffine, Term};
pub use exploration::Exploration;
use meanpath_formula::Expr;
use meanpath_markov::{
    Chain, ClosedClass, ELIMINATION_LIMIT, Features, Outcome, Policy, Sampler, Transition,
};
pub use scalar::Experience;

use crate::error::{require, require_length};
use crate::rule::{Block, Expansion, Operand, Quantity, Rule, Successor, Variable};
use crate::{Clock, Error, Settings, Task};

/// Where the outcomes come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sampling {
    /// One after the other, along a trajectory.
    #[default]
    Trajectory,
    /// Each from a state drawn afresh from the stationary law of the current policy.
    Stationary,
    /// One for every entry of a table at once. A trace becomes a rollout from that entry.
    Synchronous,
}

/// A rule at work on a task: the [`Recursion`](crate::Recursion) that is simulated and analyzed.
#[derive(Debug)]
pub struct Learner {
    task: Task,
    features: Features,
    rule: Rule,
    expansion: Expansion,
    /// The terms of the expansion after tails, and after heads.
    terms_by_coin: [Vec<(Block, Operand, Expr)>; 2],
    sampling: Sampling,
    exploration: Option<Exploration>,
    /// The task's chain, as the sampling changes it.
    chain: Chain,
    is_control: bool,
    reads_next_action: bool,
    tosses_coin: bool,
    sampler: OnceLock<Sampler>,
    affine: OnceLock<Result<AffineRule, NotAffine>>,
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
        let expansion = Expansion::of(rule)?;
        let chain = match sampling {
            Sampling::Stationary => task.chain().chain.redrawn(&task.classes()?.time_shares())?,
            Sampling::Trajectory | Sampling::Synchronous => task.chain().chain.clone(),
        };
        let learner = Self {
            is_control: rule.is_control(),
            reads_next_action: expansion.operands().contains(&Operand::Next(Successor::Sampled)),
            tosses_coin: expansion.variables.contains(&Variable::Quantity(Quantity::Coin)),
            terms_by_coin: [false, true].map(|coin| expansion.terms_given_coin(coin)),
            task,
            features,
            rule: rule.clone(),
            expansion,
            sampling,
            exploration,
            chain,
            sampler: OnceLock::new(),
            affine: OnceLock::new(),
        };
        learner.check_shapes()?;
        learner.check_sampling()?;
        Ok(learner)
    }

    fn check_shapes(&self) -> Result<(), Error> {
        let mdp = self.task.mdp();
        match self.is_control {
            true => require_length(
                "the feature matrix",
                "state-action pair",
                mdp.pairs(),
                self.features.rows(),
            )?,
            false => {
                require_length("the feature matrix", "state", mdp.states(), self.features.rows())?
            }
        }
        for variable in &self.expansion.variables {
            if let Variable::PerState { name, values, .. } = variable {
                require_length(name, "state", mdp.states(), values.len())?;
                values.iter().try_for_each(|&value| require(true, name, "finite", value))?;
            }
        }
        let operands = self.expansion.operands();
        let mut successors = operands.iter().filter(|operand| matches!(operand, Operand::Next(_)));
        if successors
            .any(|&operand| (operand == Operand::Next(Successor::State)) == self.is_control)
        {
            return Err(Error::Rule(
                "a rule learns state values or action values, not both".into(),
            ));
        }
        Ok(())
    }

    fn check_sampling(&self) -> Result<(), Error> {
        let reads_policy = |variable: &Variable| {
            matches!(
                variable,
                Variable::Quantity(Quantity::Target | Quantity::Behavior | Quantity::Ratio)
            )
        };
        let conflict = if self.sampling == Sampling::Stationary && self.has_traces() {
            "stationary sampling has no trajectory for a trace to follow; use lambda = 0 or the default sampling"
        } else if self.exploration.is_some()
            && (!self.is_control || self.expansion.variables.iter().any(reads_policy))
        {
            "exploration needs a rule that learns action values and does not read π, μ or ρ"
        } else if self.sampling == Sampling::Stationary
            && self.exploration.is_some()
            && self.chain.states() > ELIMINATION_LIMIT
        {
            "stationary sampling under exploration solves for a new law whenever the policy changes, which is done for at most 2500 states"
        } else if self.sampling == Sampling::Synchronous {
            return self.check_synchronous();
        } else {
            return self.exploration.map_or(Ok(()), Exploration::check);
        };
        Err(Error::Incompatible(conflict))
    }

    /// Checks that the settings suit this learner.
    pub fn check(&self, settings: &Settings) -> Result<(), Error> {
        let is_table = (0..self.features.rows()).all(|row| self.features.row(row).len() <= 1);
        let writes_one_entry =
            self.expansion.terms.iter().all(|(_, direction, _)| *direction == Operand::Phi);
        if settings.clock == Clock::Local && !(is_table && writes_one_entry) {
            let reason = "a local clock needs a table, and an update that touches one entry: no features and no trace";
            return Err(Error::Incompatible(reason));
        }
        settings.check(self.features.count())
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
    pub fn sampling(&self) -> Sampling {
        self.sampling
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

    /// The policy that acts when the weights, secondary ones first, are x.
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
        let start = match caught_in {
            Some(class) if self.sampling == Sampling::Trajectory && !class.restarts() => {
                class.law()
            }
            _ => whole.start(),
        };
        let reweighted = |k: Transition| {
            let chance = behavior.probabilities()[self.pair(k.index)];
            (k.to, chance * self.outcome(k.index).probability)
        };
        let rows = (0..whole.states()).map(|state| whole.leaving(state).map(reweighted));
        Ok(Chain::new(&start, rows)?.classes()?.time_shares())
    }

    /// The value of a pair that exploration follows, given the weights, secondary ones first.
    #[inline]
    fn worth(&self, pair: usize, x: &[f64]) -> f64 {
        let main = self.features.dot(pair, &x[x.len() - self.features.count()..]);
        if self.rule.is_twinned() { main + self.features.dot(pair, x) } else { main }
    }

    /// Whether every update is a combination of the features of states or pairs that were visited.
    pub fn moves_along_features(&self) -> bool {
        let is_visited = |direction: Operand| match direction {
            Operand::Phi | Operand::Next(Successor::State | Successor::Sampled) => true,
            Operand::Trace(trace) => self.expansion.traces[trace].bound.is_none(),
            Operand::Next(_) | Operand::Weights(_) => false,
        };
        self.expansion.terms.iter().all(|&(_, direction, _)| is_visited(direction))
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

    pub(crate) fn sampler(&self) -> &Sampler {
        self.sampler.get_or_init(|| Sampler::new(&self.chain))
    }

    /// The value at a transition of a variable that depends on nothing else, and otherwise NaN.
    fn outcome_value(&self, variable: &Variable, transition: usize) -> f64 {
        let chance =
            |policy: &meanpath_markov::Policy| policy.probabilities()[self.pair(transition)];
        match variable {
            Variable::Quantity(Quantity::Reward) => self.outcome(transition).reward,
            Variable::Quantity(Quantity::Discount) => self.outcome(transition).discount,
            Variable::Quantity(Quantity::Continues) => {
                f64::from(self.outcome(transition).discount > 0.0)
            }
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
            Variable::Quantity(Quantity::Coin) | Variable::Trace(_) | Variable::Dot(..) => f64::NAN,
        }
    }
}

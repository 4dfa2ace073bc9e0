//! Where a learner's samples come from, and which policies it has at given weights.

use std::borrow::Cow;
use std::sync::Arc;

use meanpath_markov::{Chain, ClosedClass, Features, Policy, Transition};

use super::checks;
use crate::rule::{Quantity, Variable};
use crate::{Error, Exploration, ExplorationSchedule, Learner, Task};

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
    /// The rows of a task's log in their order, again and again. That is what a trajectory is there, while the
    /// stationary law is that of its rows.
    Replay,
}

impl Sampling {
    /// Whether each state is drawn afresh.
    pub fn redraws(&self) -> bool {
        matches!(self, Self::Stationary | Self::States(_))
    }

    /// Whether the share of each state is given, and does not follow from the model and a policy.
    pub fn has_given_law(&self) -> bool {
        matches!(self, Self::States(_) | Self::Replay)
    }
}

/// How a learner comes by its samples. By default it follows the task's behavior along a trajectory.
#[derive(Clone, Debug, Default)]
pub struct Acting {
    /// Where the outcomes come from.
    pub sampling: Sampling,
    /// A policy that follows the action values. It takes the place of the task's policies.
    pub exploration: Option<ExplorationSchedule>,
    /// For a rule that [has an actor](crate::rule::Rule::has_actor), a row for each pair; by default a table.
    pub actor_features: Option<Features>,
    /// Whether such a rule leaves the acting to the task's behavior. Its target is always its own policy.
    pub is_off_policy: bool,
    /// Whether the runs are to be measured by their episodes, even if the behavior is fixed.
    pub counts_episodes: bool,
}

impl Acting {
    /// What its sampling comes to on a task.
    pub(super) fn sampling_of(&self, task: &Task, has_actor: bool) -> Result<Sampling, Error> {
        let conflict = match (task.replay(), &self.sampling) {
            (None, Sampling::Replay) => "only a log can be replayed",
            (None, sampling) => return Ok(sampling.clone()),
            _ if has_actor || self.exploration.is_some() => {
                "the actions of a log have been taken, so it fits neither an actor nor exploration"
            }
            _ if self.counts_episodes => "the replay of a log counts `steps`",
            (Some(_), Sampling::Trajectory | Sampling::Replay) => return Ok(Sampling::Replay),
            (Some(replay), Sampling::Stationary) => {
                return Ok(Sampling::States(replay.law().clone()));
            }
            (Some(_), Sampling::States(_) | Sampling::Synchronous) => {
                "a log is replayed in its order, as a \"trajectory\", or shuffled, as \"stationary\""
            }
        };
        Err(Error::Incompatible(conflict))
    }

    /// The task with the uniform policy for each one that follows the weights, since that takes every action.
    pub(super) fn task(&self, given: Task, has_actor: bool) -> Result<Task, Error> {
        let mdp = given.mdp().clone();
        match (has_actor, self.is_off_policy, self.exploration) {
            (false, _, None) => Ok(given),
            (true, true, _) => {
                Task::new(mdp, given.behavior().clone(), Policy::uniform(given.mdp()))
            }
            _ => Task::uniform(mdp),
        }
    }

    /// See [`Learner::chain`].
    pub(super) fn chain(&self, task: &Task) -> Result<Chain, Error> {
        let whole = &task.chain().chain;
        if let Some(replay) = task.replay() {
            return Ok(whole.redrawn(replay.law())?);
        }
        Ok(match (&self.sampling, task.mdp().time_limit()) {
            (Sampling::States(law), _) => whole.redrawn(checks::law_of_states(law, task.mdp())?)?,
            (Sampling::Synchronous | Sampling::Replay, _) | (Sampling::Trajectory, None) => {
                whole.clone()
            }
            (_, Some(limit)) => whole.redrawn(&whole.time_shares_within(limit))?,
            (Sampling::Stationary, None) => whole.redrawn(&task.classes()?.time_shares())?,
        })
    }
}

impl Learner {
    /// The sampling.
    pub fn sampling(&self) -> &Sampling {
        &self.acting.sampling
    }

    /// The policy that follows the action values in the long run, if there is one.
    pub fn exploration(&self) -> Option<Exploration> {
        self.acting.exploration.map(ExplorationSchedule::last)
    }

    /// The same at each moment of a run.
    pub fn exploration_schedule(&self) -> Option<ExplorationSchedule> {
        self.acting.exploration
    }

    /// The features of the actor, if the rule has one.
    pub fn actor_features(&self) -> Option<&Features> {
        self.acting.actor_features.as_ref()
    }

    /// How the [preferences](Self::preferences) become a policy, if the learner has one of its own.
    #[inline]
    pub(crate) fn own_policy(&self) -> Option<ExplorationSchedule> {
        self.expansion.actor.map(|_| Exploration::Softmax(1.0).into()).or(self.acting.exploration)
    }

    /// Whether its own policy takes the actions, and not the task's behavior.
    #[inline]
    pub fn acts_by_weights(&self) -> bool {
        self.acting.exploration.is_some()
            || (self.expansion.actor.is_some() && !self.acting.is_off_policy)
    }

    /// The most steps of an episode, if there is a limit and a trajectory to apply it to.
    #[inline]
    pub fn time_limit(&self) -> Option<u64> {
        self.task.mdp().time_limit().filter(|_| *self.sampling() == Sampling::Trajectory)
    }

    /// Whether its runs keep a [`Tally`](crate::Tally).
    pub(crate) fn keeps_tally(&self) -> bool {
        *self.sampling() == Sampling::Trajectory
            && (self.acts_by_weights()
                || self.acting.counts_episodes
                || self.time_limit().is_some())
    }

    /// Whether it has a tally that a user can learn something from.
    pub(crate) fn shows_earnings(&self) -> bool {
        self.keeps_tally() && (self.acts_by_weights() || self.acting.counts_episodes)
    }

    /// Whether a variable of the outcome is also one of the actor's weights.
    pub(crate) fn follows_actor(&self, variable: &Variable) -> bool {
        let chance = if self.acts_by_weights() { Quantity::Behavior } else { Quantity::Ratio };
        self.expansion.actor.is_some()
            && matches!(*variable, Variable::Quantity(own) if own == Quantity::Target || own == chance)
    }

    /// How much the weights x favor a pair: the value that exploration follows, or the actor's logit.
    #[inline]
    pub(super) fn preference(&self, pair: usize, x: &[f64]) -> f64 {
        let features = self.actor_features().unwrap_or(&self.features);
        self.explored.iter().map(|&first| features.dot(pair, &x[first..])).sum()
    }

    /// The same for every pair.
    pub fn preferences<'x>(&self, x: &'x [f64]) -> Cow<'x, [f64]> {
        let features = self.actor_features().unwrap_or(&self.features);
        match self.explored[..] {
            [first] if self.explores_tables => Cow::Borrowed(&x[first..][..features.count()]),
            _ => (0..features.rows()).map(|pair| self.preference(pair, x)).collect(),
        }
    }

    /// The target policy in the long run, when the weights are x.
    pub fn target_at(&self, x: &[f64]) -> Result<Policy, Error> {
        match self.own_policy() {
            Some(own) => own.last().policy(self.task.mdp(), &self.preferences(x)),
            None => Ok(self.task.target().clone()),
        }
    }

    /// The policy that acts then.
    pub fn behavior_at(&self, x: &[f64]) -> Result<Policy, Error> {
        if self.acts_by_weights() { self.target_at(x) } else { Ok(self.task.behavior().clone()) }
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
        if self.sampling().has_given_law() {
            return Ok(self.chain.start());
        }
        let start = caught_in.map_or_else(|| whole.start(), |class| self.start_within(class));
        let chain = self.chain_under(behavior, &start)?;
        Ok(match self.task.mdp().time_limit() {
            Some(limit) => chain.time_shares_within(limit),
            None => chain.classes()?.time_shares(),
        })
    }

    fn chain_under(&self, behavior: &Policy, start: &[f64]) -> Result<Chain, Error> {
        let whole = &self.task.chain().chain;
        let reweighted = |k: Transition| {
            let chance = behavior.probabilities()[self.pair(k.index)];
            (k.to, chance * self.outcome(k.index).probability)
        };
        Ok(Chain::new(
            start,
            (0..whole.states()).map(|state| whole.leaving(state).map(reweighted)),
        )?)
    }

    /// A start from which a trajectory has the long run of a class.
    pub(super) fn start_within(&self, class: &ClosedClass) -> Vec<f64> {
        let stays = *self.sampling() == Sampling::Trajectory && !class.restarts();
        if stays { class.law() } else { self.task.chain().chain.start() }
    }

    /// The mean number of steps of an episode under a behavior; ∞ if it does not end.
    pub fn episode_length(&self, behavior: &Policy) -> Result<f64, Error> {
        if let Some(limit) = self.time_limit() {
            let chain = self.chain_under(behavior, &self.task.chain().chain.start())?;
            return Ok(chain.visits_within(limit).iter().sum());
        }
        let (law, mut ending_rate) = (self.sampling_law(behavior, None)?, 0.0);
        for k in self.chain.transitions().filter(|k| self.outcome(k.index).ends) {
            ending_rate += law[k.from]
                * behavior.probabilities()[self.pair(k.index)]
                * self.outcome(k.index).probability;
        }
        Ok(ending_rate.recip())
    }

    /// Whether every episode ends, with probability 1 under any policy that takes all the actions.
    pub fn has_episodes(&self) -> Result<bool, Error> {
        let restart =
            || Ok::<_, Error>(self.task.classes()?.closed.iter().all(ClosedClass::restarts));
        Ok(*self.sampling() == Sampling::Trajectory && (self.time_limit().is_some() || restart()?))
    }
}

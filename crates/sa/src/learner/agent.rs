//! Who takes the actions in one run of the scalar backend.

use std::collections::HashMap;

use meanpath_markov::{PolicyChain, Sampler, Stream};
use rand::{Rng, RngExt};

use crate::rule::Successor;
use crate::{Exploration, Learner, Sampling, Tally};

/// All that is random about one update.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Step {
    pub(crate) transition: usize,
    /// The pair that follows, if the rule reads it.
    pub(crate) next_pair: usize,
    pub(crate) coin: bool,
    /// A number in [0, 1) that picks among tied greedy actions.
    pub(crate) tie: f64,
    /// Whether the action is among the best, if the rule reads that.
    pub(crate) is_greedy: bool,
    /// Whether the time limit or the log cuts the episode off here.
    pub(crate) is_cut: bool,
    /// The learner's own policy for the next action; none in the long run.
    pub(crate) next_policy: Option<Exploration>,
}

/// Whoever takes the actions in one run.
#[derive(Clone, Debug, Default)]
pub(super) struct Agent {
    state: u32,
    /// A transition, with the state after it, that was drawn early to learn its action.
    ahead: Option<(u32, u32)>,
    /// The chances of the last state's actions.
    chances: Vec<f64>,
    laws: StationaryLaws,
    steps: u64,
    pub(super) tally: Tally,
}

/// The stationary laws of the ε-greedy policies met so far, by their best pairs.
#[derive(Clone, Debug, Default)]
pub(crate) struct StationaryLaws(HashMap<Vec<bool>, Vec<f64>>);

impl Agent {
    pub(super) fn in_state(state: usize) -> Self {
        Self { state: state as u32, ..Self::default() }
    }

    /// An agent whose first action is given.
    pub(super) fn taking(learner: &Learner, pair: usize, stream: &mut Stream) -> Self {
        Self { ahead: Some(learner.pair_sampler().step(pair as u32, stream)), ..Self::default() }
    }

    /// Takes a step, acting on the weights `x` if the learner does.
    #[inline]
    pub(super) fn step(&mut self, learner: &Learner, x: &[f64], stream: &mut Stream) -> Step {
        match (learner.acts_by_weights(), learner.sampling()) {
            (true, Sampling::Stationary) => self.state = self.laws.draw(learner, x, stream),
            (true, Sampling::States(_)) => self.state = learner.sampler().start(stream),
            _ => {}
        }
        if let Some(replay) = learner.replay_in_order() {
            self.ahead = Some((replay.transition_after(self.steps), self.state));
        }
        let (transition, next) =
            self.ahead.take().unwrap_or_else(|| self.draw(learner, self.state, x, stream));
        self.state = next;
        self.steps += 1;
        let (transition, outcome) = (transition as usize, learner.outcome(transition as usize));
        let mut step = Step { transition, next_policy: self.policy(learner), ..Step::default() };
        if learner.compiled.reads_next_action && !outcome.ends {
            let ahead = self.draw(learner, outcome.next, x, stream);
            step.next_pair = learner.pair(ahead.0 as usize);
            self.ahead = (!learner.sampling().redraws()).then_some(ahead);
        }
        step.coin = learner.compiled.tosses_coin && stream.random();
        if learner.compiled.breaks_ties {
            step.tie = stream.random();
        }
        if learner.compiled.reads_greediness {
            let own = learner.preference(learner.pair(transition), x);
            let mut pairs = learner.pairs_of(learner.state(transition));
            step.is_greedy = pairs.all(|pair| learner.preference(pair, x) <= own);
        }

        step.is_cut = !outcome.ends && learner.time_limit() == Some(self.steps - self.tally.steps);
        if step.is_cut {
            (self.state, self.ahead) = (learner.sampler().start(stream), None);
        }
        step.is_cut |= learner.is_cut_after(transition);
        self.tally.running += outcome.reward;
        if outcome.ends || step.is_cut {
            self.tally.finish(self.steps);
        }
        step
    }

    /// The learner's own policy for the action that is due.
    fn policy(&self, learner: &Learner) -> Option<Exploration> {
        learner.own_policy().map(|own| own.at(self.steps, self.tally.episodes))
    }

    #[inline]
    fn draw(
        &mut self,
        learner: &Learner,
        state: u32,
        x: &[f64],
        stream: &mut Stream,
    ) -> (u32, u32) {
        let draw = stream.next_u64();
        let Some(policy) = self.policy(learner).filter(|_| learner.acts_by_weights()) else {
            return learner.sampler().step_by(state, draw);
        };
        learner.weigh_actions(state as usize, policy, x, &mut self.chances);
        let pairs = learner.pairs_of(state as usize);
        let pair = pick(pairs.zip(self.chances.iter().copied()), stream.random());
        learner.pair_sampler().step_by(pair as u32, draw)
    }
}

impl StationaryLaws {
    /// A state from the stationary law of the policy that acts when the weights are x.
    pub(crate) fn draw(&mut self, learner: &Learner, x: &[f64], stream: &mut Stream) -> u32 {
        let mdp = learner.task.mdp();
        let law = || {
            let law = learner.behavior_at(x).and_then(|policy| learner.sampling_law(&policy, None));
            law.expect("any weights give a policy, and elimination solves a chain of this size")
        };
        if !matches!(learner.exploration(), Some(Exploration::EpsilonGreedy(_))) {
            return pick(law().into_iter().enumerate(), stream.random()) as u32;
        }
        let is_best = |state| {
            let values = learner.pairs_of(state).map(|pair| learner.preference(pair, x));
            let best = meanpath_linalg::vector::max(values.clone());
            values.map(move |value| value == best)
        };
        if self.0.len() * mdp.pairs() > 1 << 20 {
            self.0.clear();
        }
        let law = self.0.entry((0..mdp.states()).flat_map(is_best).collect()).or_insert_with(law);
        pick(law.iter().copied().enumerate(), stream.random()) as u32
    }
}

/// The item that a number in [0, 1) picks by the chances. The largest number still picks an item of positive chance.
#[inline]
pub(crate) fn pick(chances: impl Iterator<Item = (usize, f64)>, number: f64) -> usize {
    let (mut left, mut picked) = (number, 0);
    for (item, chance) in chances {
        picked = std::hint::select_unpredictable(left >= 0.0 && chance > 0.0, item, picked);
        left -= chance;
    }
    picked
}

impl Learner {
    /// Writes the chance of each action that a state has, under a policy that follows the weights x.
    #[inline]
    pub(super) fn weigh_actions(
        &self,
        state: usize,
        policy: Exploration,
        x: &[f64],
        chances: &mut Vec<f64>,
    ) {
        chances.clear();
        chances.extend(self.pairs_of(state).map(|pair| self.preference(pair, x)));
        policy.weigh(chances);
    }

    /// The pairs that a state has.
    #[inline]
    pub fn pairs_of(&self, state: usize) -> impl Iterator<Item = usize> + Clone + '_ {
        let mdp = self.task.mdp();
        mdp.available(state).map(move |action| state * mdp.actions() + action)
    }

    /// Whether each state that is not terminal has all the actions.
    pub(crate) fn has_every_action(&self) -> bool {
        let mdp = self.task.mdp();
        (0..mdp.states())
            .all(|state| mdp.is_terminal(state) || mdp.available(state).count() == mdp.actions())
    }

    /// Draws a transition of a given pair, which the behavior policy must take.
    pub(crate) fn pair_sampler(&self) -> &Sampler {
        self.pair_sampler.get_or_init(|| {
            let PolicyChain { chain, pairs, .. } = self.task.chain();
            let first = |pair: usize| pairs.partition_point(|&other| (other as usize) < pair);
            Sampler::of_groups(chain, &Vec::from_iter((0..=self.task.mdp().pairs()).map(first)))
        })
    }

    /// Calls `visit` with each row of the features that makes up φ′, and its share.
    #[inline]
    pub(crate) fn visit_next_rows(
        &self,
        successor: Successor,
        step: Step,
        x: &[f64],
        mut visit: impl FnMut(usize, f64),
    ) {
        let outcome = self.outcome(step.transition);
        let state = outcome.next as usize;
        match (successor, self.own_policy()) {
            _ if outcome.ends => {}
            (Successor::State, _) => visit(state, 1.0),
            (Successor::Sampled, _) => visit(step.next_pair, 1.0),
            (Successor::Greedy(block), _) => {
                let weights = &x[self.layout.of(block)];
                let valued =
                    self.pairs_of(state).map(|pair| (pair, self.features.dot(pair, weights)));
                let first_best = valued.clone().reduce(|best, other| {
                    std::hint::select_unpredictable(other.1 > best.1, other, best)
                });
                let Some((mut pair, best)) = first_best else { return };
                if step.tie > 0.0 {
                    let mut tied = valued.filter(|other| other.1 == best);
                    let choice = (step.tie * tied.clone().count() as f64) as usize;
                    pair = tied.nth(choice).map_or(pair, |other| other.0);
                }
                visit(pair, 1.0);
            }
            (Successor::Expected, None) => {
                self.pairs_of(state)
                    .for_each(|pair| visit(pair, self.task.target().probabilities()[pair]));
            }
            (Successor::Expected, Some(own)) => {
                let mut chances = Vec::new();
                self.weigh_actions(state, step.next_policy.unwrap_or(own.last()), x, &mut chances);
                self.pairs_of(state).zip(chances).for_each(|(pair, chance)| visit(pair, chance));
            }
        }
    }
}

use std::collections::HashMap;

use meanpath_markov::Stream;
use rand::RngExt;

use crate::rule::Successor;
use crate::{Exploration, Learner, Sampling};

/// All that is random about one update.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Step {
    pub(crate) transition: usize,
    /// The pair that follows, if the rule reads it.
    pub(crate) next_pair: usize,
    pub(crate) coin: bool,
    /// A number in [0, 1) that picks among tied greedy actions.
    pub(crate) tie: f64,
}

/// Whoever takes the actions in one run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Actor {
    state: u32,
    /// A transition, with the state after it, that was drawn early to learn its action.
    ahead: Option<(u32, u32)>,
    /// The chances of the last state's actions.
    chances: Vec<f64>,
    /// The stationary laws of the ε-greedy policies met so far, by their best pairs.
    laws: HashMap<Vec<bool>, Vec<f64>>,
}

impl Actor {
    pub(crate) fn new(learner: &Learner, stream: &mut Stream) -> Self {
        Self::in_state(learner.sampler().start(stream) as usize)
    }

    pub(super) fn in_state(state: usize) -> Self {
        Self { state: state as u32, ..Self::default() }
    }

    /// An actor whose first action is given.
    pub(super) fn taking(learner: &Learner, pair: usize, stream: &mut Stream) -> Self {
        Self {
            ahead: Some(learner.outcomes_by_pair().draw(learner, pair, stream)),
            ..Self::default()
        }
    }

    /// Takes a step, acting on the weights `x` if the learner explores.
    #[inline]
    pub(crate) fn step(&mut self, learner: &Learner, x: &[f64], stream: &mut Stream) -> Step {
        match (learner.exploration, &learner.sampling) {
            (Some(exploration), Sampling::Stationary) => {
                self.state = self.draw_stationary(learner, exploration, x, stream) as u32;
            }
            (Some(_), Sampling::States(_)) => self.state = learner.sampler().start(stream),
            _ => {}
        }
        let (transition, next) =
            self.ahead.take().unwrap_or_else(|| self.draw(learner, self.state, x, stream));
        self.state = next;
        let mut step = Step { transition: transition as usize, ..Step::default() };
        if learner.compiled.reads_next_action && !learner.outcome(step.transition).ends {
            let ahead = self.draw(learner, learner.outcome(step.transition).next, x, stream);
            step.next_pair = learner.pair(ahead.0 as usize);
            self.ahead = (!learner.sampling.redraws()).then_some(ahead);
        }
        step.coin = learner.compiled.tosses_coin && stream.random();
        if learner.compiled.breaks_ties {
            step.tie = stream.random();
        }
        step
    }

    #[inline]
    fn draw(
        &mut self,
        learner: &Learner,
        state: u32,
        x: &[f64],
        stream: &mut Stream,
    ) -> (u32, u32) {
        let Some(exploration) = learner.exploration else {
            return learner.sampler().step(state, stream);
        };
        let pairs = learner.pairs_of(state as usize);
        self.chances.clear();
        self.chances.extend(pairs.clone().map(|pair| learner.worth(pair, x)));
        exploration.weigh(&mut self.chances);
        let pair = pick(pairs.zip(self.chances.iter().copied()), stream);
        learner.outcomes_by_pair().draw(learner, pair, stream)
    }

    fn draw_stationary(
        &mut self,
        learner: &Learner,
        exploration: Exploration,
        x: &[f64],
        stream: &mut Stream,
    ) -> usize {
        let mdp = learner.task.mdp();
        let law = || {
            let law = learner.behavior_at(x).and_then(|policy| learner.sampling_law(&policy, None));
            law.expect("any weights give a policy, and elimination solves a chain of this size")
        };
        if matches!(exploration, Exploration::Softmax(_)) {
            return pick(law().into_iter().enumerate(), stream);
        }
        let is_best = |state| {
            let values = learner.pairs_of(state).map(|pair| learner.worth(pair, x));
            let best = meanpath_linalg::vector::max(values.clone());
            values.map(move |value| value == best)
        };
        if self.laws.len() * mdp.pairs() > 1 << 20 {
            self.laws.clear();
        }
        let law =
            self.laws.entry((0..mdp.states()).flat_map(is_best).collect()).or_insert_with(law);
        pick(law.iter().copied().enumerate(), stream)
    }
}

/// Draws an item by its chance. The largest draw still picks an item of positive chance.
#[inline]
pub(crate) fn pick(chances: impl Iterator<Item = (usize, f64)>, stream: &mut Stream) -> usize {
    let (mut left, mut picked) = (stream.random::<f64>(), 0);
    for (item, chance) in chances {
        picked = std::hint::select_unpredictable(left >= 0.0 && chance > 0.0, item, picked);
        left -= chance;
    }
    picked
}

/// The transitions of each pair that the behavior policy takes.
#[derive(Debug)]
pub(crate) struct OutcomesByPair {
    /// The first of each pair, and then their number.
    firsts: Vec<u32>,
    /// Each one's probability, and the next state unless the episode ends.
    outcomes: Vec<(f64, Option<u32>)>,
}

impl OutcomesByPair {
    fn new(learner: &Learner) -> Self {
        let pairs = &learner.task.chain().pairs;
        let first = |pair: usize| pairs.partition_point(|&other| (other as usize) < pair) as u32;
        let outcome = |k: usize| {
            let own = learner.outcome(k);
            (own.probability, (!own.ends).then_some(own.next))
        };
        Self {
            firsts: (0..=learner.task.mdp().pairs()).map(first).collect(),
            outcomes: (0..pairs.len()).map(outcome).collect(),
        }
    }

    /// A transition of a pair, and the state after it.
    #[inline(always)]
    pub(crate) fn draw(&self, learner: &Learner, pair: usize, stream: &mut Stream) -> (u32, u32) {
        let (first, end) = (self.firsts[pair], self.firsts[pair + 1]);
        let outcomes = &self.outcomes[first as usize..end as usize];
        let index = pick(outcomes.iter().map(|(chance, _)| *chance).enumerate(), stream);
        (first + index as u32, outcomes[index].1.unwrap_or_else(|| learner.sampler().start(stream)))
    }
}

impl Learner {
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

    pub(crate) fn outcomes_by_pair(&self) -> &OutcomesByPair {
        self.outcomes_by_pair.get_or_init(|| OutcomesByPair::new(self))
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
        match (successor, self.exploration) {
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
            (Successor::Expected, Some(exploration)) => {
                let mut chances: Vec<f64> =
                    self.pairs_of(state).map(|pair| self.worth(pair, x)).collect();
                exploration.weigh(&mut chances);
                self.pairs_of(state).zip(chances).for_each(|(pair, chance)| visit(pair, chance));
            }
        }
    }
}

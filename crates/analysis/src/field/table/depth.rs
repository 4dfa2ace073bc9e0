//! How many exploratory moves deep each pair lies. Once ε is small, a pair that is k deep is tried at a rate of about εᵏ.

use std::collections::VecDeque;

use meanpath_markov::{ClosedClass, Policy};
use meanpath_sa::Learner;

use super::Table;
use crate::Error;
use crate::request::Budget;

/// For each state that is sampled, the states that each of its actions can lead to. The last is a restart.
struct Moves<'a> {
    learner: &'a Learner,
    states: &'a [usize],
    /// By pair; the restart is one more state with one action.
    successors: Vec<Vec<usize>>,
}

impl<'a> Moves<'a> {
    fn new(learner: &'a Learner, class: &'a ClosedClass) -> Self {
        let (mdp, redraws) =
            (learner.task().mdp(), learner.sampling().redraws() || learner.replay().is_some());
        let chain = if redraws { learner.chain() } else { &learner.task().chain().chain };
        let mut successors = vec![Vec::new(); mdp.pairs() + 1];
        for k in class.states().iter().flat_map(|&state| chain.leaving(state)) {
            successors[learner.pair(k.index)].push(k.to);
            successors[learner.pair(k.index)].extend(learner.time_limit().map(|_| chain.hub()));
        }
        successors[mdp.pairs()] = chain.leaving(chain.hub()).map(|k| k.to).collect();
        Self { learner, states: class.states(), successors }
    }

    fn restart(&self) -> usize {
        self.learner.task().mdp().states()
    }

    fn state_of(&self, pair: usize) -> usize {
        pair / self.learner.task().mdp().actions()
    }

    fn pairs_of(&self, state: usize) -> Vec<usize> {
        match state == self.restart() {
            true => vec![self.successors.len() - 1],
            false => self.learner.pairs_of(state).collect(),
        }
    }

    /// About how many multiplications [`deepest`](Self::deepest) takes.
    fn work(&self) -> f64 {
        30.0 * self.states.len() as f64 * self.successors.iter().map(Vec::len).sum::<usize>() as f64
    }

    /// The depth of the deepest pair, whatever the greedy actions are, and however they change.
    fn deepest(&self) -> usize {
        let mut entering = vec![Vec::new(); self.restart() + 1];
        for (pair, successors) in self.successors.iter().enumerate() {
            successors.iter().for_each(|&state| entering[state].push(pair));
        }
        let actions: Vec<usize> =
            (0..=self.restart()).map(|state| self.pairs_of(state).len()).collect();
        let depth = |&target: &usize| {
            self.moves_to(target, &entering, &actions) + usize::from(actions[target] > 1)
        };
        self.states.iter().map(depth).max().unwrap_or(0)
    }

    /// A state is as near to the target as the furthest of its actions, or one move further than the nearest.
    fn moves_to(&self, target: usize, entering: &[Vec<usize>], actions: &[usize]) -> usize {
        let (mut actions_left, mut leads_there) =
            (actions.to_vec(), vec![false; self.successors.len()]);
        let (mut is_reached, mut queue, mut furthest) =
            (vec![false; actions.len()], VecDeque::from([(target, 0)]), 0);
        while let Some((state, moves)) = queue.pop_front() {
            if std::mem::replace(&mut is_reached[state], true) {
                continue;
            }
            furthest = moves;
            for &pair in &entering[state] {
                if !std::mem::replace(&mut leads_there[pair], true) {
                    let from = self.state_of(pair);
                    actions_left[from] -= 1;
                    match actions_left[from] {
                        0 => queue.push_front((from, moves)),
                        _ => queue.push_back((from, moves + 1)),
                    }
                }
            }
        }
        furthest
    }

    /// Each pair with its depth, while the greedy actions are those that a policy takes.
    fn under(&self, greedy: &Policy) -> Result<Vec<(usize, usize)>, Error> {
        let law = self.learner.sampling_law(greedy, None)?;
        let recurrent = self.states.iter().filter(|&&state| law[state] > 0.0);
        let mut queue: VecDeque<(usize, usize)> = recurrent.map(|&state| (state, 0)).collect();
        let (mut is_reached, mut depths) = (vec![true; self.restart() + 1], Vec::new());
        self.states.iter().chain([&self.restart()]).for_each(|&state| is_reached[state] = false);
        while let Some((state, moves)) = queue.pop_front() {
            if std::mem::replace(&mut is_reached[state], true) {
                continue;
            }
            for pair in self.pairs_of(state) {
                let explores = greedy.probabilities().get(pair) == Some(&0.0);
                depths.extend(
                    (state != self.restart()).then_some((pair, moves + usize::from(explores))),
                );
                for &next in &self.successors[pair] {
                    if explores {
                        queue.push_back((next, moves + 1))
                    } else {
                        queue.push_front((next, moves))
                    }
                }
            }
        }
        Ok(depths)
    }
}

impl Table<'_> {
    /// The most exploratory moves that it takes to try a pair, whatever the greedy policy.
    pub(crate) fn deepest_pair(&self, budget: Budget<'_>) -> Result<usize, Error> {
        let Some(class) = &self.class else { return Ok(0) };
        let moves = Moves::new(self.step.learner, class);
        budget.afford(moves.work())?;
        Ok(moves.deepest())
    }

    /// The pairs that it takes more such moves to try even at the fixed point, each with their number.
    pub(crate) fn pairs_deeper_than(
        &self,
        most: usize,
        start: &[f64],
    ) -> Result<Vec<(usize, usize)>, Error> {
        let (Some(class), mdp) = (&self.class, self.step.learner.task().mdp()) else {
            return Ok(Vec::new());
        };
        let mut rows = vec![vec![0.0; mdp.actions()]; mdp.states()];
        for (row, best) in rows.iter_mut().zip(self.best_rows(&self.fixed_values(start)?)) {
            best.iter().for_each(|pair| row[pair % mdp.actions()] = (best.len() as f64).recip());
        }
        let mut pairs = Moves::new(self.step.learner, class).under(&Policy::new(mdp, &rows)?)?;
        pairs.retain(|&(_, depth)| depth > most);
        Ok(pairs)
    }
}

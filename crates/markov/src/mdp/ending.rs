//! Which policies end, where nothing is discounted. A discount below 1 counts as a chance of ending.

use std::collections::VecDeque;

use meanpath_linalg::Sparse;

use crate::graph::components;
use crate::{Mdp, Outcome};

/// Trying to give back an action takes a pass over the model. This is how many outcomes all tries may visit.
const MOST_VISITS: usize = 100_000_000;

impl Mdp {
    /// A state from which some policy is never discounted and never ends, if there is one.
    pub fn endless_state(&self) -> Option<usize> {
        let everything = vec![true; self.pairs()];
        self.lasting_state(&everything, &self.entering_pairs())
    }

    /// Whether every policy that may go on for ever loses without bound by that.
    ///
    /// Around a loop, the differences of any `potential` of the states add up to 0. So it is enough that no step within an
    /// end component gains on it, and that those which lose at most the `tolerance` make up none by themselves.
    pub fn never_ending_costs(&self, potential: &[f64], tolerance: f64) -> bool {
        let lasts = |state: usize, action: usize| !self.may_end(state * self.actions + action);
        let lasting =
            |state| self.available(state).filter(|&action| lasts(state, action)).collect();
        let (mut within, _) = self.within_end_components((0..self.states()).map(lasting).collect());
        for (state, actions) in within.iter_mut().enumerate() {
            let gain = |action: usize| self.backup(state, action, potential) - potential[state];
            if actions.iter().any(|&action| gain(action) > tolerance) {
                return false;
            }
            actions.retain(|&action| gain(action) >= -tolerance);
        }
        self.end_components(&within) == 0
    }

    /// Into how many sets of states that reach each other, and no other, some choices among these actions can
    /// settle. With the optimal actions, 1 means that the optimality equation has one solution up to a constant.
    pub fn end_components(&self, actions: &[Vec<usize>]) -> usize {
        self.within_end_components(actions.to_vec()).1
    }

    /// Those of the actions that stay within such a set, and the number of the sets.
    fn within_end_components(&self, mut actions: Vec<Vec<usize>>) -> (Vec<Vec<usize>>, usize) {
        loop {
            let successors = |state: usize| {
                actions[state]
                    .iter()
                    .flat_map(move |&action| self.outcomes(state, action))
                    .map(|k| (k.next as usize, 1.0))
            };
            let found = components(
                &Sparse::from_rows(self.states(), (0..self.states()).map(successors)),
                0..self.states(),
            );
            let mut component_of = vec![0; self.states()];
            for (number, members) in found.iter().enumerate() {
                members.iter().for_each(|&state| component_of[state] = number);
            }
            let before: usize = actions.iter().map(Vec::len).sum();
            for (state, own) in actions.iter_mut().enumerate() {
                let stays = |k: &Outcome| component_of[k.next as usize] == component_of[state];
                own.retain(|&action| self.outcomes(state, action).iter().all(stays));
            }
            if actions.iter().map(Vec::len).sum::<usize>() == before {
                let count = found.iter().filter(|members| !actions[members[0]].is_empty()).count();
                return (actions, count);
            }
        }
    }

    /// The same actions for each state, less some, so that every way of choosing among them ends.
    ///
    /// A state from which no choice ends keeps none. Giving any other one back would allow a choice that
    /// never ends, unless there were too many to try.
    pub fn always_ending(&self, actions: &[Vec<usize>]) -> Vec<Vec<usize>> {
        let pairs_of = |state: usize| actions[state].iter().map(move |a| state * self.actions + a);
        let all: Vec<usize> = (0..self.states()).flat_map(pairs_of).collect();
        let entering = self.entering_pairs();
        let mut kept = self.pairs_that_progress(&all, &entering);
        let dropped: Vec<usize> = all.iter().copied().filter(|&pair| !kept[pair]).collect();
        for &pair in dropped.iter().take(MOST_VISITS / self.outcomes.len().max(self.pairs())) {
            kept[pair] = true;
            kept[pair] = self.lasting_state(&kept, &entering).is_none();
        }
        let kept_in = |state: usize| {
            pairs_of(state).filter(|&pair| kept[pair]).map(|pair| pair % self.actions).collect()
        };
        (0..self.states()).map(kept_in).collect()
    }

    /// Settles the states one by one, and keeps the pairs that may end or lead to a state settled before.
    fn pairs_that_progress(&self, pairs: &[usize], entering: &Sparse) -> Vec<bool> {
        let mut is_open = vec![false; self.pairs()];
        let mut open_in = vec![0; self.states()];
        for &pair in pairs {
            is_open[pair] = true;
            open_in[pair / self.actions] += 1;
        }
        let mut progresses = vec![false; self.pairs()];
        let mut is_settled = vec![false; self.states()];
        let mut found: Vec<usize> = pairs.iter().copied().filter(|&p| self.may_end(p)).collect();
        let mut waiting = VecDeque::new();
        loop {
            for pair in found.drain(..) {
                let state = pair / self.actions;
                if !is_settled[state] && std::mem::take(&mut is_open[pair]) {
                    progresses[pair] = true;
                    open_in[state] -= 1;
                    // A state that would lose nothing goes first.
                    if open_in[state] == 0 {
                        waiting.push_front(state);
                    } else {
                        waiting.push_back(state);
                    }
                }
            }
            let Some(state) = waiting.pop_front() else { return progresses };
            if !std::mem::replace(&mut is_settled[state], true) {
                found.extend(entering.row(state).map(|(pair, _)| pair));
            }
        }
    }

    /// A state from which some choice among the `allowed` pairs goes on forever.
    fn lasting_state(&self, allowed: &[bool], entering: &Sparse) -> Option<usize> {
        // Strike out every pair that can end or reach a state with no pair left.
        let mut lasting: Vec<bool> = (0..self.pairs())
            .map(|pair| allowed[pair] && !self.of_pair(pair).is_empty() && !self.may_end(pair))
            .collect();
        let lasts = |lasting: &[bool], state: usize| {
            lasting[state * self.actions..][..self.actions].contains(&true)
        };
        let mut pending: Vec<usize> =
            (0..self.states()).filter(|&state| !lasts(&lasting, state)).collect();
        while let Some(state) = pending.pop() {
            for (pair, _) in entering.row(state) {
                if std::mem::take(&mut lasting[pair]) && !lasts(&lasting, pair / self.actions) {
                    pending.push(pair / self.actions);
                }
            }
        }
        (0..self.states()).find(|&state| lasts(&lasting, state))
    }

    /// For each state from which some policy surely ends, an action of one.
    pub(super) fn ending_actions(&self) -> Vec<Option<usize>> {
        let entering = self.entering_pairs();
        let mut viable: Vec<bool> =
            (0..self.states()).map(|state| !self.is_terminal(state)).collect();
        loop {
            let stays_viable = |k: &Outcome| k.discount == 0.0 || viable[k.next as usize];
            let safe: Vec<bool> =
                (0..self.pairs()).map(|pair| self.of_pair(pair).iter().all(stays_viable)).collect();
            let mut pending: VecDeque<usize> =
                (0..self.pairs()).filter(|&pair| self.may_end(pair)).collect();
            let mut choice = vec![None; self.states()];
            while let Some(pair) = pending.pop_front() {
                let state = pair / self.actions;
                if safe[pair] && choice[state].is_none() {
                    choice[state] = Some(pair % self.actions);
                    pending.extend(entering.row(state).map(|(pair, _)| pair));
                }
            }
            let reached: Vec<bool> = choice.iter().map(Option::is_some).collect();
            if std::mem::replace(&mut viable, reached) == viable {
                return choice;
            }
        }
    }

    /// For each state, the pairs that can lead to it without any discount.
    fn entering_pairs(&self) -> Sparse {
        let row = |pair: usize| {
            let undiscounted = self.of_pair(pair).iter().filter(|k| k.discount >= 1.0);
            undiscounted.map(|k| (k.next as usize, 1.0))
        };
        Sparse::from_rows(self.states(), (0..self.pairs()).map(row)).transpose()
    }

    fn may_end(&self, pair: usize) -> bool {
        self.of_pair(pair).iter().any(|k| k.discount < 1.0)
    }

    fn of_pair(&self, pair: usize) -> &[Outcome] {
        self.outcomes(pair / self.actions, pair % self.actions)
    }
}

//! A learner on a log, and the chains that stand for its rows.

use meanpath_markov::{Chain, Sequel};

use super::context::{Context, Move};
use crate::rule::{Quantity, Variable};
use crate::{Error, Learner, NotAffine, Replay, Sampling};

/// How the rows of a log are the transitions of a [`Context`].
#[derive(Clone, Debug)]
pub struct LoggedRows {
    /// The transition of each row.
    pub transitions: Vec<u32>,
    /// The share of the steps that each node gets.
    pub law: Vec<f64>,
    /// Whether each row is a node of its own, which leads to the next. Otherwise rows that begin alike share one.
    pub are_nodes: bool,
}

impl Learner {
    /// The log that it replays, in its order or shuffled.
    #[inline]
    pub fn replay(&self) -> Option<&Replay> {
        self.task.replay()
    }

    /// The same, if that is in its order.
    #[inline]
    pub fn replay_in_order(&self) -> Option<&Replay> {
        self.replay().filter(|_| *self.sampling() == Sampling::Replay)
    }

    /// Whether its log is cut off after a transition, so that the next step looks back on nothing.
    pub(super) fn is_cut_after(&self, transition: usize) -> bool {
        self.replay().is_some_and(|replay| replay.cuts(transition))
    }

    /// The same learner on a resample of its log, in which each [unit](meanpath_markov::Log::units) has this weight.
    pub fn resampled(&self, weights: &[f64]) -> Result<Self, Error> {
        let replay = self.replay().ok_or(Error::Incompatible("only a log can be resampled"))?;
        let task = replay.resampled(weights, self.task.behavior())?;
        let mut acting = self.acting.clone();
        if acting.sampling.redraws() {
            acting.sampling = Sampling::Stationary;
        }
        Self::acting(task, self.features.clone(), &self.rule, acting)
    }

    /// Whether the rule reads one of these quantities.
    fn reads_any(&self, quantities: &[Quantity]) -> bool {
        quantities.iter().any(|&own| self.expansion.variables.contains(&Variable::Quantity(own)))
    }

    /// Whether its updates depend on a μ that was estimated from the counts of its log.
    pub fn estimates_behavior(&self) -> bool {
        self.replay().filter(|replay| replay.counts_behavior()).is_some_and(|replay| {
            let has_target = replay.logged().target.is_some();
            self.reads_any(&[
                Quantity::Behavior,
                if has_target { Quantity::Ratio } else { Quantity::Target },
            ])
        })
    }

    pub(super) fn check_replay(&self) -> Result<(), Error> {
        let Some(replay) = self.replay() else { return Ok(()) };
        let conflict = if !replay.log().is_discrete() && self.estimates_behavior() {
            "this rule reads the chance of each action, so the log needs `probabilities`"
        } else if self.compiled.reads_next_action {
            "a row of a log does not hold the next action; use `expected-sarsa`"
        } else if self.has_traces() && !replay.log().is_ordered() {
            "the rows of this log do not follow each other, so there is no trajectory for a trace; use lambda = 0"
        } else {
            return Ok(());
        };
        Err(Error::Incompatible(conflict))
    }

    /// The smallest chain that has the mean field of the log, and as much of its order as bears on the rule.
    pub(super) fn context_of_log(
        &self,
        replay: &Replay,
        looks_back: bool,
    ) -> Result<Context, NotAffine> {
        let (log, is_in_order) = (replay.log(), *self.sampling() == Sampling::Replay);
        let are_nodes = is_in_order && (looks_back || !log.is_discrete() || !log.is_ordered());
        let node_of = |row: usize| match (are_nodes, is_in_order) {
            (true, _) => row,
            (false, true) => log.rows()[row].state as usize,
            (false, false) => 0,
        };
        // With as many nodes as states, the features of a log of rows serve its nodes as they are.
        let nodes = if are_nodes {
            log.rows().len().max(self.chain.states())
        } else if is_in_order {
            self.chain.states()
        } else {
            1
        };
        let (mut law, mut start) = (vec![0.0; nodes], vec![0.0; nodes]);
        for (row, share) in replay.shares().iter().enumerate() {
            law[node_of(row)] += share;
            start[node_of(row)] += if log.starts(row) { *share } else { 0.0 };
        }

        let own = |row: usize| replay.transitions()[row % log.rows().len()] as usize;
        let mut order = Vec::from_iter(0..log.rows().len());
        order.sort_by_key(|&row| (node_of(row), own(row)));
        let (mut leaving, mut moves) = (vec![Vec::new(); nodes], Vec::new());
        let mut transitions = vec![0; order.len()];
        for alike in order.chunk_by(|&a, &b| (node_of(a), own(a)) == (node_of(b), own(b))) {
            let (row, from) = (alike[0], node_of(alike[0]));
            let sequel = log.rows()[row].sequel;
            let to =
                if is_in_order && sequel == Sequel::Continues { node_of(row + 1) } else { nodes };
            let mass: f64 = alike.iter().map(|&row| replay.shares()[row]).sum();
            leaving[from].push((to, mass / law[from]));
            alike.iter().for_each(|&row| transitions[row] = moves.len() as u32);
            moves.push(Move {
                before: row.checked_sub(1).filter(|_| are_nodes).map(own),
                transition: own(row),
                after: own(row + 1),
                next_pair: 0,
                is_cut: sequel == Sequel::Truncated,
            });
        }
        let start = meanpath_linalg::vector::scaled(start.iter().sum::<f64>().recip(), &start);
        let chain = Chain::new(&start, leaving).map_err(|_| NotAffine::NotFinite)?;
        Ok(Context::of_log(chain, moves, LoggedRows { transitions, law, are_nodes }))
    }
}

//! The chain whose transitions hold all that one update reads.
//!
//! Mostly that is the learner's own. But a trace may take in the action or the reward of its own step, and an
//! increment may read the outcome before or the action after. A node is then a state together with those.
//! Under a time limit, it also has the age of the episode.

use std::collections::{BTreeSet, HashMap};

use meanpath_markov::{Chain, Classes, Policy, Transition};

use crate::rule::{Shape, Variable};
use crate::{Learner, LoggedRows, NotAffine, Sampling};

const MOST_MOVES: usize = 20_000_000;

/// A chain that drives a learner, with the meaning of its transitions.
#[derive(Clone, Debug)]
pub struct Context {
    chain: Chain,
    /// One for each transition; none if the chain is the learner's own.
    moves: Option<Vec<Move>>,
    rows: Option<LoggedRows>,
}

/// A transition of a context, in those of the learner.
#[derive(Clone, Copy, Debug)]
pub(super) struct Move {
    /// One that looks like the transition before, as far as the rule reads that.
    pub(super) before: Option<usize>,
    pub(super) transition: usize,
    /// One that looks like the transition after, as far as the traces read that.
    pub(super) after: usize,
    pub(super) next_pair: usize,
    /// Whether the episode is cut off.
    pub(super) is_cut: bool,
}

impl Move {
    /// The transition, as the step after looks back on it. After a cut, that is like a first step.
    pub(super) fn remembered(self) -> Option<usize> {
        (!self.is_cut).then_some(self.transition)
    }
}

impl Context {
    pub(super) fn of_log(chain: Chain, moves: Vec<Move>, rows: LoggedRows) -> Self {
        Self { chain, moves: Some(moves), rows: Some(rows) }
    }

    /// If it stands for a log, how.
    pub fn logged_rows(&self) -> Option<&LoggedRows> {
        self.rows.as_ref()
    }

    /// The closed classes of its chain.
    pub fn classes(&self) -> Result<Classes, meanpath_markov::Error> {
        match &self.rows {
            Some(rows) => Ok(self.chain.classes_with_law(&rows.law)),
            None => self.chain.classes(),
        }
    }

    /// The chain.
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    /// Whether it is that of the learner.
    pub fn is_plain(&self) -> bool {
        self.moves.is_none()
    }

    /// The learner's transition that one of its own stands for.
    pub fn origin(&self, transition: usize) -> usize {
        self.moves.as_ref().map_or(transition, |moves| moves[transition].transition)
    }

    /// The pair that follows a transition, if the rule reads that.
    pub fn next_pair(&self, transition: usize) -> usize {
        self.moves.as_ref().map_or(0, |moves| moves[transition].next_pair)
    }

    pub(super) fn meaning(&self, k: Transition) -> Move {
        let own = || {
            let state = self
                .chain
                .leaving(k.to)
                .next()
                .filter(|_| k.to == self.chain.hub())
                .map_or(k.to, |start| start.to);
            let after = self.chain.leaving(state).next().map_or(k.index, |next| next.index);
            Move { before: None, transition: k.index, after, next_pair: 0, is_cut: false }
        };
        self.moves.as_ref().map_or_else(own, |moves| moves[k.index])
    }
}

/// The transitions of one state that the traces cannot tell apart.
struct Group {
    /// Each with its chance given the state.
    transitions: Vec<(usize, f64)>,
    chance: f64,
}

/// What a rule reads beyond the transition itself.
struct Needs<'a> {
    learner: &'a Learner,
    /// The quantities of its own step that a trace reads.
    ahead: Vec<&'a Variable>,
    /// The lookbacks that anything but a decay reads.
    behind: Vec<usize>,
    tells_pairs_apart: bool,
    decays_look_ahead: bool,
}

impl Learner {
    /// The learner's own chain, if that serves but for the action after.
    pub(super) fn plain_context(&self) -> Option<Context> {
        let needs = Needs::of(self, false);
        let has_one_group = |state: usize| {
            let mut keys = self.chain.leaving(state).map(|k| needs.key(k.index));
            keys.next().is_none_or(|first| keys.all(|key| key == first))
        };
        let is_blind = needs.ahead.is_empty() && !needs.tells_pairs_apart;
        let forgets =
            |k: Transition| k.to != self.chain.hub() || needs.restarts_afresh(Some(k.index));
        let serves = needs.behind.is_empty()
            && (self.time_limit().is_none() || !self.has_traces())
            && (is_blind
                || ((0..self.chain.states()).all(has_one_group)
                    && self.chain.transitions().all(forgets)));
        serves.then(|| Context { chain: self.chain.clone(), moves: None, rows: None })
    }

    /// The context under a behavior, when the first state and each restart have the law `start`.
    pub(super) fn context(&self, behavior: &Policy, start: &[f64]) -> Result<Context, NotAffine> {
        let needs = Needs::of(self, self.compiled.reads_next_action);
        if let Some(replay) = self.replay() {
            if self.sampling().redraws() && !needs.behind.is_empty() {
                return Err(NotAffine::Reads("the step before, in a shuffled log"));
            }
            return self.context_of_log(replay, self.has_traces() || !needs.behind.is_empty());
        }
        let groups: Vec<Vec<Group>> =
            (0..self.chain.states()).map(|state| needs.groups(state, behavior)).collect();
        let mut first = Vec::new();
        for state in (0..start.len()).filter(|&state| start[state] > 0.0) {
            first.extend(groups[state].iter().map(|group| (group, start[state] * group.chance)));
        }
        let mut nodes = Nodes { needs: &needs, all: Vec::new(), numbers: HashMap::new() };
        let mut law: Vec<f64> = Vec::new();
        for &(group, chance) in &first {
            nodes.number(Node { before: None, group, age: 0 });
            law.push(chance);
        }

        let (mut rows, mut moves) = (Vec::new(), Vec::new());
        while let Some(&Node { before, group, age }) = nodes.all.get(rows.len()) {
            let mut row = Vec::new();
            for &(transition, chance) in &group.transitions {
                let outcome = self.outcome(transition);
                let is_cut = !outcome.ends && self.time_limit() == Some(age + 1);
                let mut add = |node: Option<usize>, after: usize, next_pair: usize, share: f64| {
                    row.push((node, chance / group.chance * share));
                    moves.push(Move { before, transition, after, next_pair, is_cut });
                };
                let before = (!is_cut).then_some(transition);
                if !outcome.ends && !is_cut && !self.sampling().redraws() {
                    let age = self.time_limit().map_or(0, |_| age + 1);
                    for group in &groups[outcome.next as usize] {
                        let (node, after) =
                            (nodes.number(Node { before, group, age }), group.transitions[0].0);
                        add(Some(node), after, self.pair(after), group.chance);
                    }
                    continue;
                }
                for (next_pair, share) in self.next_pairs(transition, behavior) {
                    if needs.restarts_afresh(before) {
                        add(None, first[0].0.transitions[0].0, next_pair, share);
                        continue;
                    }
                    for &(group, chance) in &first {
                        let node = nodes.number(Node { before, group, age: 0 });
                        add(Some(node), group.transitions[0].0, next_pair, share * chance);
                    }
                }
            }
            rows.push(row);
            if moves.len() > MOST_MOVES {
                return Err(NotAffine::Reads(if self.time_limit().is_some() {
                    "too long an episode"
                } else {
                    "too much of two steps at once"
                }));
            }
        }
        let hub = rows.len();
        law.resize(hub, 0.0);
        let rows = rows
            .into_iter()
            .map(|row| row.into_iter().map(|(node, chance)| (node.unwrap_or(hub), chance)));
        Ok(Context {
            chain: Chain::new(&law, rows).map_err(|_| NotAffine::NotFinite)?,
            moves: Some(moves),
            rows: None,
        })
    }

    /// The pairs that can follow a transition with their chances, if the rule reads them.
    pub(super) fn next_pairs(&self, transition: usize, behavior: &Policy) -> Vec<(usize, f64)> {
        let outcome = self.outcome(transition);
        if outcome.ends || !self.compiled.reads_next_action {
            return vec![(0, 1.0)];
        }
        let first = outcome.next as usize * self.task.mdp().actions();
        behavior
            .taken(outcome.next as usize)
            .map(|(action, chance)| (first + action, chance))
            .collect()
    }
}

impl<'a> Needs<'a> {
    fn of(learner: &'a Learner, reads_next_action: bool) -> Self {
        let expansion = &learner.expansion;
        let decays = || expansion.traces.iter().map(|trace| &trace.decay);
        let inputs = || expansion.traces.iter().map(|trace| &trace.input);
        let in_traces: BTreeSet<usize> =
            decays().chain(inputs()).flat_map(|expr| expr.variables()).collect();
        let mut behind = BTreeSet::new();
        for expr in inputs().chain(expansion.terms.values()).chain(&expansion.entrywise) {
            for variable in expansion.variables_of(expr) {
                if let Variable::Previous(lookback) = variable {
                    behind.insert(*lookback);
                }
            }
        }
        let traces_pairs = learner.is_control
            && *learner.sampling() != Sampling::Synchronous
            && expansion.traces.iter().any(|trace| trace.shape == Shape::Features);
        Self {
            learner,
            ahead: in_traces
                .iter()
                .map(|&index| &expansion.variables[index])
                .filter(|own| own.is_of_outcome())
                .collect(),
            behind: behind.into_iter().collect(),
            tells_pairs_apart: reads_next_action || traces_pairs,
            decays_look_ahead: decays()
                .any(|decay| expansion.variables_of(decay).any(Variable::is_of_outcome)),
        }
    }

    /// What the traces see of a transition before its outcome.
    fn key(&self, transition: usize) -> Vec<u64> {
        let values = self
            .ahead
            .iter()
            .map(|variable| self.learner.outcome_value(variable, transition).to_bits());
        values.chain(self.tells_pairs_apart.then(|| self.learner.pair(transition) as u64)).collect()
    }

    /// What the next step remembers of a transition.
    fn memory(&self, transition: Option<usize>) -> Vec<u64> {
        if self.behind.is_empty() {
            return Vec::new();
        }
        let lookbacks = self.learner.lookbacks(transition);
        self.behind.iter().map(|&lookback| (lookbacks[lookback] + 0.0).to_bits()).collect()
    }

    fn groups(&self, state: usize, behavior: &Policy) -> Vec<Group> {
        let (mut groups, mut numbers) = (Vec::new(), HashMap::new());
        for k in self.learner.chain.leaving(state) {
            let chance = behavior.probabilities()[self.learner.pair(k.index)]
                * self.learner.outcome(k.index).probability;
            if chance > 0.0 {
                let number = *numbers.entry(self.key(k.index)).or_insert(groups.len());
                groups.resize_with(groups.len().max(number + 1), || Group {
                    transitions: Vec::new(),
                    chance: 0.0,
                });
                groups[number].transitions.push((k.index, chance));
                groups[number].chance += chance;
            }
        }
        groups
    }

    /// Whether what follows a restart is like a first step, with decays that do not depend on where it is.
    fn restarts_afresh(&self, transition: Option<usize>) -> bool {
        let expansion = &self.learner.expansion;
        let decays_are_known = || {
            let lookbacks = self.learner.lookbacks(transition);
            let known = |index: usize| match expansion.variables[index] {
                Variable::Previous(lookback) => Some(lookbacks[lookback].into()),
                _ => None,
            };
            expansion
                .traces
                .iter()
                .all(|trace| trace.decay.substitute(known).as_constant().is_some())
        };
        self.memory(transition) == self.memory(None)
            && (!self.decays_look_ahead || decays_are_known())
    }
}

/// The transitions that leave a node, with the one before them and, under a time limit, the steps of the episode.
#[derive(Clone, Copy)]
struct Node<'a> {
    before: Option<usize>,
    group: &'a Group,
    age: u64,
}

/// The nodes that have been met.
struct Nodes<'a> {
    needs: &'a Needs<'a>,
    all: Vec<Node<'a>>,
    numbers: HashMap<(Vec<u64>, usize, u64), usize>,
}

impl<'a> Nodes<'a> {
    fn number(&mut self, node: Node<'a>) -> usize {
        let key = (self.needs.memory(node.before), node.group.transitions[0].0, node.age);
        *self.numbers.entry(key).or_insert_with(|| {
            self.all.push(node);
            self.all.len() - 1
        })
    }
}

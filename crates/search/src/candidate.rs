//! A model with its policies and features, as one list of numbers.

use std::ops::Range;

use meanpath_linalg::vector;
use meanpath_markov::Stream;
use meanpath_sa::rule::Draw;
use rand::RngExt;

/// The behavior gives each action at least this chance, which bounds the importance ratios.
const RAREST_ACTION: f64 = 0.005;

/// The sizes of a candidate, in the order in which they matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub struct Shape {
    pub states: usize,
    pub features: usize,
    pub actions: usize,
    /// Whether the features have a row for each pair.
    pub is_control: bool,
    /// Whether they are a table, which takes no numbers.
    pub is_table: bool,
    /// Whether there is a target policy beside the behavior.
    pub has_target: bool,
}

impl Shape {
    /// The number of pairs.
    pub fn pairs(self) -> usize {
        self.states * self.actions
    }

    /// The number of rows of the features.
    pub fn rows(self) -> usize {
        if self.is_control { self.pairs() } else { self.states }
    }

    /// Where the chances of the next states lie, for one pair.
    pub(crate) fn moves(self, pair: usize) -> Range<usize> {
        pair * self.states..(pair + 1) * self.states
    }

    /// Where a state's chances of its actions lie.
    pub(crate) fn behavior(self, state: usize) -> Range<usize> {
        let first = self.pairs() * self.states + state * self.actions;
        first..first + self.actions
    }

    pub(crate) fn target(self, state: usize) -> Range<usize> {
        self.behavior(if self.has_target { self.states + state } else { state })
    }

    /// Where the features lie, row by row.
    pub(crate) fn all_features(self) -> Range<usize> {
        let first = self.target(self.states - 1).end;
        first..first + if self.is_table { 0 } else { self.rows() * self.features }
    }

    /// Each stretch that sums to 1, with whether it is the behavior's. Those come last.
    pub(crate) fn laws(self) -> impl Iterator<Item = (Range<usize>, bool)> {
        let targets =
            (0..self.states).filter(move |_| self.has_target).map(move |state| self.target(state));
        let free = targets.chain((0..self.pairs()).map(move |pair| self.moves(pair)));
        free.map(|law| (law, false))
            .chain((0..self.states).map(move |state| (self.behavior(state), true)))
    }
}

/// A model with no rewards and no ends, with policies and features.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// Its sizes.
    pub shape: Shape,
    pub(crate) numbers: Vec<f64>,
    /// For a rule that has one, the greedy action of each state.
    pub(crate) greedy: Vec<usize>,
}

impl Candidate {
    /// Chances from even to nearly sure, and features on a scale from a fifth to five.
    pub fn random(shape: Shape, stream: &mut Stream) -> Self {
        let (spread, scale) =
            (stream.random_range(0.5..3.0), stream.random_range(-1.6..1.6_f64).exp());
        let features = shape.all_features();
        let number = |index: usize| match Draw::Normal.sample(stream) {
            normal if features.contains(&index) => scale * normal,
            normal => (spread * normal).exp(),
        };
        let numbers = (0..features.end).map(number).collect();
        let mut candidate = Self { shape, numbers, greedy: vec![0; shape.states] };
        shape.laws().for_each(|(law, is_behavior)| candidate.normalize(law, is_behavior));
        candidate
    }

    pub(crate) fn normalize(&mut self, law: Range<usize>, is_behavior: bool) {
        let chances = &mut self.numbers[law];
        if is_behavior {
            let least = RAREST_ACTION * chances.iter().sum::<f64>();
            chances.iter_mut().for_each(|chance| *chance = chance.max(least));
        }
        let total: f64 = chances.iter().sum();
        chances.iter_mut().for_each(|chance| *chance /= total);
    }

    /// The chance of each next state.
    pub fn moves(&self, state: usize, action: usize) -> &[f64] {
        &self.numbers[self.shape.moves(state * self.shape.actions + action)]
    }

    /// μ in a state.
    pub fn behavior(&self, state: usize) -> &[f64] {
        &self.numbers[self.shape.behavior(state)]
    }

    /// π in a state.
    pub fn target(&self, state: usize) -> &[f64] {
        &self.numbers[self.shape.target(state)]
    }

    /// A row of the features.
    pub fn features(&self, row: usize) -> Vec<f64> {
        match self.shape.is_table {
            true => vector::unit(self.shape.features, row),
            false => self.numbers[self.shape.all_features()][row * self.shape.features..]
                [..self.shape.features]
                .to_vec(),
        }
    }

    /// The candidate of this shape that has just these states, actions and features. Each law keeps some chance everywhere.
    pub(crate) fn restricted(
        &self,
        shape: Shape,
        states: &[usize],
        actions: &[usize],
        features: &[usize],
    ) -> Self {
        const SOME: f64 = 1e-3;
        let mut smaller = Self {
            shape,
            numbers: vec![0.0; shape.all_features().end],
            greedy: vec![0; shape.states],
        };
        let mut copy = |to: Range<usize>, from: &[f64], kept: &[usize], added: f64| {
            smaller.numbers[to]
                .iter_mut()
                .zip(kept)
                .for_each(|(own, &index)| *own = from[index] + added);
        };
        for (new, &state) in states.iter().enumerate() {
            copy(shape.target(new), self.target(state), actions, SOME);
            copy(shape.behavior(new), self.behavior(state), actions, SOME);
            for (position, &action) in actions.iter().enumerate() {
                let pair = new * shape.actions + position;
                copy(shape.moves(pair), self.moves(state, action), states, SOME);
                if !shape.is_table {
                    let (row, old) = if shape.is_control {
                        (pair, state * self.shape.actions + action)
                    } else {
                        (new, state)
                    };
                    let first = shape.all_features().start + row * shape.features;
                    copy(first..first + shape.features, &self.features(old), features, 0.0);
                }
            }
        }
        shape.laws().for_each(|(law, is_behavior)| smaller.normalize(law, is_behavior));
        smaller
    }
}

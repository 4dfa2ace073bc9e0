//! The sparse backend's other inner case: a table of action values that the actions follow, along a trajectory.
//!
//! Each step of a run waits for the one before, so a few runs take turns. They draw just as an
//! [`Actor`](crate::learner::Actor) does.

use std::hint::select_unpredictable;
use std::ops::Range;

use meanpath_markov::Stream;
use rand::RngExt;

use crate::learner::{OutcomesByPair, pick};
use crate::rule::Successor;
use crate::{AffineRule, Clock, Exploration, Learner, Runs, Sampling, Settings, Simulator};

const GROUP: usize = 4;

pub(super) struct ExploringTable<'a> {
    learner: &'a Learner,
    outcomes: &'a OutcomesByPair,
    exploration: Exploration,
    successor: Successor,
    cases: Vec<Settings>,
    /// One for each transition.
    updates: Vec<Update>,
}

/// q += α (c + c₁q + c₂q′).
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Update {
    coefficients: [f64; 3],
    entry: u32,
    ends: bool,
}

struct TableRun {
    stream: Stream,
    table: Vec<f64>,
    /// On a local clock, the updates of each entry.
    visits: Vec<u64>,
    state: u32,
    /// A transition, with the state after it, that was drawn early to learn its action.
    ahead: Option<(u32, u32)>,
    /// Room for the chances of one state's actions.
    chances: Vec<f64>,
}

impl<'a> ExploringTable<'a> {
    /// The simulator, if the learner and the cases are this simple.
    pub(super) fn new(learner: &'a Learner, rule: &AffineRule, cases: &[Settings]) -> Option<Self> {
        let (exploration, successor) = (learner.exploration()?, learner.one_step_successor()?);
        let is_simple = learner.features().is_tabular()
            && learner.has_every_action()
            && *learner.sampling() == Sampling::Trajectory
            && cases.iter().all(|case| !case.average);
        let update = |k: usize| Update {
            coefficients: rule.one_step_coefficients(k),
            entry: learner.row(k) as u32,
            ends: learner.outcome(k).ends,
        };
        is_simple.then(|| Self {
            learner,
            outcomes: learner.outcomes_by_pair(),
            exploration,
            successor,
            cases: cases.to_vec(),
            updates: (0..learner.chain().transition_count()).map(update).collect(),
        })
    }

    #[inline(always)]
    fn advance(&self, runs: &mut [TableRun], case: &Settings, actions: usize, steps: Range<u64>) {
        for count in steps {
            let global_step = case.step.at(count);
            for run in runs.iter_mut() {
                let (transition, next) = match run.ahead.take() {
                    Some(ahead) => ahead,
                    None => self.act(run, actions),
                };
                run.state = next;
                let Update { coefficients: [constant, here, there], entry, ends } =
                    self.updates[transition as usize];
                let next_value = if ends { 0.0 } else { self.next_value(run, actions) };
                let step = match run.visits.get_mut(entry as usize) {
                    Some(visits) => case.step.at(std::mem::replace(visits, *visits + 1)),
                    None => global_step,
                };
                let value = &mut run.table[entry as usize];
                *value += step * (constant + here * *value + there * next_value);
            }
        }
    }

    /// q′, once the run is in the next state.
    #[inline(always)]
    fn next_value(&self, run: &mut TableRun, actions: usize) -> f64 {
        let values = &run.table[run.state as usize * actions..][..actions];
        match self.successor {
            Successor::Sampled => {
                let ahead = self.act(run, actions);
                run.ahead = Some(ahead);
                run.table[self.updates[ahead.0 as usize].entry as usize]
            }
            Successor::Expected => {
                run.chances.copy_from_slice(values);
                self.exploration.weigh(&mut run.chances);
                run.chances.iter().zip(values).map(|(chance, value)| chance * value).sum()
            }
            Successor::Greedy(_) | Successor::State => largest(values),
        }
    }

    /// A transition from the run's state, and the state after it.
    #[inline(always)]
    fn act(&self, run: &mut TableRun, actions: usize) -> (u32, u32) {
        let first = run.state as usize * actions;
        let values = &run.table[first..][..actions];
        let action = match (self.exploration, only_best(values)) {
            (Exploration::EpsilonGreedy(epsilon), Some(best)) => {
                epsilon_greedy(epsilon, best, actions, run.stream.random())
            }
            _ => self.weigh_and_pick(values, &mut run.chances, &mut run.stream),
        };
        self.outcomes.draw(self.learner, first + action, &mut run.stream)
    }

    #[inline(never)]
    fn weigh_and_pick(&self, values: &[f64], chances: &mut [f64], stream: &mut Stream) -> usize {
        chances.copy_from_slice(values);
        self.exploration.weigh(chances);
        pick(chances.iter().copied().enumerate(), stream)
    }
}

#[inline(always)]
fn largest(values: &[f64]) -> f64 {
    let mut best = values[0];
    for &value in &values[1..] {
        best = if best > value { best } else { value };
    }
    best
}

/// The best action, unless several tie.
#[inline(always)]
fn only_best(values: &[f64]) -> Option<usize> {
    let (best, mut count, mut found) = (largest(values), 0, 0);
    for (action, &value) in values.iter().enumerate() {
        count += usize::from(value == best);
        found = select_unpredictable(value == best, action, found);
    }
    (count == 1).then_some(found)
}

/// The action in whose stretch of [0, 1) a number lies. That of the best is longer than the others by 1 − ε.
#[inline(always)]
fn epsilon_greedy(epsilon: f64, best: usize, actions: usize, number: f64) -> usize {
    let per_length = actions as f64 / epsilon;
    let from_below = (number * per_length) as u32 as usize;
    let from_above = (actions - 1).saturating_sub(((1.0 - number) * per_length) as u32 as usize);
    best.min(from_below).max(from_above)
}

impl Simulator for ExploringTable<'_> {
    fn weights(&self) -> usize {
        self.learner.features().count()
    }

    fn cases(&self) -> usize {
        self.cases.len()
    }

    fn group(&self) -> usize {
        GROUP
    }

    fn launch(&self, streams: &[Stream]) -> Box<dyn Runs + '_> {
        let run = |case: &Settings, mut stream: Stream| TableRun {
            state: self.learner.sampler().start(&mut stream),
            stream,
            table: case.start(self.weights()),
            visits: vec![0; if case.clock == Clock::Local { self.weights() } else { 0 }],
            ahead: None,
            chances: vec![0.0; self.learner.task().mdp().actions()],
        };
        let of_case = |case| streams.iter().map(|stream| run(case, stream.clone())).collect();
        Box::new(TableRuns { simulator: self, runs: self.cases.iter().map(of_case).collect() })
    }
}

struct TableRuns<'a> {
    simulator: &'a ExploringTable<'a>,
    /// Case by case.
    runs: Vec<Vec<TableRun>>,
}

impl Runs for TableRuns<'_> {
    fn advance(&mut self, steps: Range<u64>) {
        let simulator = self.simulator;
        for (case, runs) in simulator.cases.iter().zip(&mut self.runs) {
            // A number of actions that the compiler knows turns the maximum into straight-line code.
            macro_rules! with_known_actions {
                ($($known:literal)*) => {
                    match simulator.learner.task().mdp().actions() {
                        $($known => simulator.advance(runs, case, $known, steps.clone()),)*
                        actions => simulator.advance(runs, case, actions, steps.clone()),
                    }
                };
            }
            with_known_actions!(2 3 4 5 6 7 8);
        }
    }

    fn read(&self, run: usize, case: usize, weights: &mut [f64]) {
        weights.copy_from_slice(&self.runs[case][run].table);
    }
}

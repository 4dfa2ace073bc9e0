//! The sparse backend, for θ += α (c + c₁φ·θ + c₂φ′·θ) φ. A step costs the active features.
//!
//! A step waits on memory more than on arithmetic, so a few runs take turns and their waits overlap.

use std::ops::Range;

use meanpath_linalg::vector;
use meanpath_markov::Stream;

use super::blocks;
use crate::learner::Actor;
use crate::rule::Successor;
use crate::{AffineRule, Clock, Learner, Recursion, Runs, Settings, Simulator};

const GROUP: usize = 4;
const BLOCK: usize = 64;

pub(super) fn accepts(learner: &Learner, cases: &[Settings]) -> bool {
    let fits = learner.layout().is_single() && learner.one_step_successor().is_some();
    fits && cases.iter().all(|case| case.radius.is_none())
}

pub(super) struct Sparse<'a> {
    learner: &'a Learner,
    cases: Vec<Settings>,
    successor: Successor,
    /// One for each transition.
    updates: Vec<Update>,
}

#[derive(Clone, Copy, Debug)]
struct Update {
    /// c, c₁ and c₂.
    coefficients: [f64; 3],
    row: u32,
}

impl<'a> Sparse<'a> {
    pub(super) fn new(learner: &'a Learner, rule: &AffineRule, cases: &[Settings]) -> Self {
        let update = |k: usize| Update {
            coefficients: rule.one_step_coefficients(k),
            row: learner.row(k) as u32,
        };
        let updates = (0..learner.chain().transition_count()).map(update).collect();
        Self {
            learner,
            cases: cases.to_vec(),
            successor: learner.one_step_successor().unwrap_or(Successor::State),
            updates,
        }
    }
}

impl Simulator for Sparse<'_> {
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
        let size = |is_used: bool| if is_used { self.weights() } else { 0 };
        let run = |case: &Settings, mut stream: Stream| SparseRun {
            actor: Actor::new(self.learner, &mut stream),
            stream,
            theta: case.start(self.weights()),
            visits: vec![0; size(case.clock == Clock::Local)],
            lag: vec![0.0; size(case.average)],
        };
        let runs = self
            .cases
            .iter()
            .map(|case| streams.iter().map(|stream| run(case, stream.clone())).collect());
        Box::new(SparseRuns { sparse: self, runs: runs.collect(), steps: 0 })
    }
}

struct SparseRuns<'a> {
    sparse: &'a Sparse<'a>,
    /// Case by case.
    runs: Vec<Vec<SparseRun>>,
    steps: u64,
}

/// The fields are those of a [`Run`](crate::Run).
struct SparseRun {
    actor: Actor,
    stream: Stream,
    theta: Vec<f64>,
    visits: Vec<u64>,
    lag: Vec<f64>,
}

impl Runs for SparseRuns<'_> {
    fn advance(&mut self, steps: Range<u64>) {
        let sparse = self.sparse;
        for (case, runs) in sparse.cases.iter().zip(&mut self.runs) {
            for block in blocks(steps.clone(), BLOCK) {
                let alphas = &mut [0.0; BLOCK][..(block.end - block.start) as usize];
                case.step.fill(block.start, alphas);
                sparse.advance(runs, case, block.start, alphas);
            }
        }
        self.steps = steps.end;
    }

    fn read(&self, run: usize, case: usize, weights: &mut [f64]) {
        weights.copy_from_slice(&self.runs[case][run].theta);
        vector::add_scaled(weights, -1.0 / self.steps.max(1) as f64, &self.runs[case][run].lag);
    }
}

impl Sparse<'_> {
    fn advance(&self, runs: &mut [SparseRun], case: &Settings, first: u64, alphas: &[f64]) {
        let features = self.learner.features();
        for (n, &alpha) in (first..).zip(alphas) {
            for SparseRun { actor, stream, theta, visits, lag } in runs.iter_mut() {
                let step = actor.step(self.learner, theta, stream);
                let Update { coefficients: [constant, here, there], row } =
                    self.updates[step.transition];
                let mut next = 0.0;
                let add_value = |row, share: f64| next += share * features.dot(row, theta);
                self.learner.visit_next_rows(self.successor, step, theta, add_value);
                let error = constant + here * features.dot(row as usize, theta) + there * next;
                for (j, x) in features.row(row as usize) {
                    let alpha = visits.get_mut(j).map_or(alpha, |visits| {
                        case.step.at(std::mem::replace(visits, *visits + 1))
                    });
                    theta[j] += alpha * error * x;
                    lag.get_mut(j)
                        .into_iter()
                        .for_each(|lag| *lag += n as f64 * (alpha * error * x));
                }
            }
        }
    }
}

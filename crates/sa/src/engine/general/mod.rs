//! The backend for any rule: a run in each lane, and each stage of the rule over a group of runs at once.
//!
//! A step gathers the features, takes the inner products, runs the rule's scalar programs, and adds multiples of
//! vectors to the blocks. What interpreting the rule costs is shared by all the runs of the group.

mod acting;
mod choices;
mod group;
mod plan;
mod vectors;

use std::ops::Range;

use group::Group;
use meanpath_markov::Stream;
use plan::Plan;
use vectors::RUNS;

use super::blocks;
use super::simd::vectorized;
use super::walkers::BLOCK;
use crate::rule::{Operand, Reference};
use crate::{Clock, Learner, Recursion, Runs, Sampling, Settings, Simd, Simulator};

/// A step costs every feature, active or not. Past so many, one that touches a few is faster in scalar code.
const MOST_IDLE_FEATURES: usize = 200;
/// The most numbers in the tables, and in the vectors of a group of runs.
const MOST_NUMBERS: usize = 1 << 24;

pub(super) fn accepts(learner: &Learner, cases: &[Settings]) -> bool {
    let (features, expansion) = (learner.features().matrix(), learner.expansion());
    let is_sampled_here = match learner.sampling() {
        Sampling::Synchronous => false,
        Sampling::Stationary => learner.exploration().is_none(),
        Sampling::Trajectory | Sampling::States(_) => true,
    };
    let reads_all_rows =
        learner.reads(|operand| matches!(operand, Operand::Reference(Reference::Best(_))));
    let cells = features.height().saturating_mul(features.width());
    let touches_few = cells > 8 * features.entries()
        && !learner.reads(|operand| {
            matches!(operand, Operand::Trace(_) | Operand::Entrywise(_) | Operand::Reference(_))
        })
        && learner.layout().carried() == 0;
    let vectors =
        expansion.operands().len() + 2 * expansion.blocks.len() + learner.task().mdp().actions();
    is_sampled_here
        && !reads_all_rows
        && !(touches_few && features.width() > MOST_IDLE_FEATURES)
        && cases.iter().all(|case| case.clock == Clock::Global)
        && cells.max(learner.chain().transition_count()) <= MOST_NUMBERS
        && cases.len() * vectors * features.width() * RUNS <= MOST_NUMBERS
}

pub(super) struct General<'a> {
    plan: Plan<'a>,
    cases: Vec<Settings>,
    simd: Simd,
}

impl<'a> General<'a> {
    pub(super) fn new(learner: &'a Learner, cases: &[Settings], simd: Simd) -> Self {
        Self { plan: Plan::new(learner), cases: cases.to_vec(), simd }
    }
}

impl Simulator for General<'_> {
    fn weights(&self) -> usize {
        self.plan.layout.main().len()
    }

    fn others(&self) -> usize {
        self.plan.layout.main().start
    }

    fn cases(&self) -> usize {
        self.cases.len()
    }

    fn group(&self) -> usize {
        RUNS
    }

    fn launch(&self, streams: &[Stream]) -> Box<dyn Runs + '_> {
        let group = |case| Group::new(&self.plan, case, streams, self.simd);
        Box::new(GeneralRuns { groups: self.cases.iter().map(group).collect(), simd: self.simd })
    }
}

struct GeneralRuns<'a> {
    /// One for each case.
    groups: Vec<Group<'a>>,
    simd: Simd,
}

impl Runs for GeneralRuns<'_> {
    fn advance(&mut self, steps: Range<u64>) {
        for group in &mut self.groups {
            for block in blocks(steps.clone(), BLOCK) {
                vectorized!(self.simd, simd => group.advance(simd, block));
            }
        }
    }

    fn read(&self, run: usize, case: usize, weights: &mut [f64]) {
        self.groups[case].read(run, weights);
    }

    fn read_others(&self, run: usize, case: usize, others: &mut [f64]) {
        self.groups[case].read_others(run, others);
    }
}

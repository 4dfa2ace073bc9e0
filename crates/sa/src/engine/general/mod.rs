//! The backend for any rule. Each lane of a group holds one run of one case, and the rule is compiled to a short list
//! of operations, each of which serves all the lanes. So they share what interpreting the rule costs.
//!
//! A step draws the outcomes, looks up the features, takes the inner products, evaluates the rule's scalar formulas,
//! and adds multiples of vectors to the blocks.

mod acting;
mod choices;
mod clocks;
mod compiler;
mod group;
mod machine;
mod narrow;
mod plan;
mod tables;
mod vectors;
mod wide;

use std::ops::Range;

use group::Group;
use machine::Machine;
use meanpath_markov::Stream;
use narrow::{Narrow, NarrowFeatures};
use plan::Plan;
use tables::Tables;
use wide::{Wide, WideFeatures};

use super::columns::{Column, GROUP};
use crate::{Layout, Learner, Recursion, Runs, Settings, Simd, Simulator};

/// Fewer runs than a group are launched at once if their vectors would hold more numbers than this.
const MOST_NUMBERS: usize = 1 << 24;

pub(super) struct General<'a> {
    learner: &'a Learner,
    layout: Layout,
    tables: Tables,
    plan: Plan,
    features: Features<'a>,
    cases: Vec<Settings>,
    simd: Simd,
}

enum Features<'a> {
    Narrow(NarrowFeatures),
    Wide(WideFeatures<'a>),
}

/// How many there are of each.
#[derive(Clone, Copy)]
struct Shape {
    lanes: usize,
    slots: usize,
    features: usize,
    actions: usize,
}

impl<'a> General<'a> {
    /// With a column for each entry of a vector.
    pub(super) fn narrow(learner: &'a Learner, cases: &[Settings], simd: Simd) -> Self {
        Self::new(learner, Features::Narrow(NarrowFeatures::new(learner)), cases, simd)
    }

    /// With each lane's vectors in one piece.
    pub(super) fn wide(learner: &'a Learner, cases: &[Settings], simd: Simd) -> Self {
        Self::new(learner, Features::Wide(WideFeatures::new(learner)), cases, simd)
    }

    fn new(learner: &'a Learner, features: Features<'a>, cases: &[Settings], simd: Simd) -> Self {
        let tables = Tables::new(learner);
        let plan = Plan::new(learner, &tables);
        Self {
            learner,
            layout: learner.layout(),
            tables,
            plan,
            features,
            cases: cases.to_vec(),
            simd,
        }
    }

    fn machine(&self, lanes: usize) -> Machine<'_> {
        let (plan, simd, features) = (&self.plan, self.simd, self.weights());
        let shape = Shape { lanes, slots: plan.slots, features, actions: self.tables.actions };
        Machine {
            plan,
            simd,
            shape,
            registers: plan.registers.iter().copied().map(Column::splat).collect(),
            vectors: match &self.features {
                Features::Narrow(rows) => Box::new(Narrow::new(shape, rows, simd)),
                Features::Wide(rows) => {
                    Box::new(Wide::new(shape, |slot| plan.is_looked_up(slot), rows, simd))
                }
            },
        }
    }
}

impl Simulator for General<'_> {
    fn weights(&self) -> usize {
        self.layout.main().len()
    }

    fn others(&self) -> usize {
        self.layout.main().start
    }

    fn cases(&self) -> usize {
        self.cases.len()
    }

    fn group(&self) -> usize {
        let each_run = self.cases.len() * self.plan.slots * self.weights();
        (MOST_NUMBERS / each_run.max(1)).clamp(1, GROUP)
    }

    fn launch(&self, streams: &[Stream]) -> Box<dyn Runs + '_> {
        let settings: Vec<&Settings> =
            self.cases.iter().flat_map(|case| vec![case; streams.len()]).collect();
        let of_lanes: Vec<Stream> = streams.iter().cycle().take(settings.len()).cloned().collect();
        let lanes = settings.chunks(GROUP).zip(of_lanes.chunks(GROUP));
        let groups =
            lanes.map(|(settings, streams)| Group::new(self, settings.to_vec(), streams)).collect();
        Box::new(GeneralRuns { groups, runs: streams.len() })
    }
}

struct GeneralRuns<'a> {
    /// Their lanes hold the runs of one case after those of another.
    groups: Vec<Group<'a>>,
    runs: usize,
}

impl Runs for GeneralRuns<'_> {
    fn advance(&mut self, steps: Range<u64>) {
        self.groups.iter_mut().for_each(|group| group.advance(steps.clone()));
    }

    fn read(&self, run: usize, case: usize, weights: &mut [f64]) {
        let lane = case * self.runs + run;
        self.groups[lane / GROUP].read(lane % GROUP, weights);
    }

    fn read_others(&self, run: usize, case: usize, others: &mut [f64]) {
        let lane = case * self.runs + run;
        self.groups[lane / GROUP].read_blocks(lane % GROUP, others);
    }
}

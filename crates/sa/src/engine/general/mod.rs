//! The backend for any rule. Each lane of a group holds one run of one case, and the rule is compiled to a short list
//! of operations, each of which serves all the lanes. So they share what interpreting the rule costs.
//!
//! A step draws the outcomes, looks up the features, takes the inner products, evaluates the rule's scalar formulas,
//! and adds multiples of vectors to the blocks.

mod acting;
mod choices;
mod clocks;
mod compiler;
mod episodes;
mod group;
mod machine;
mod narrow;
mod plan;
mod tables;
mod vectors;
mod wide;

use std::borrow::Cow;
use std::ops::Range;

use group::Group;
use machine::Machine;
use meanpath_linalg::Sparse;
use meanpath_markov::{Mdp, Stream};
use narrow::{Narrow, NarrowFeatures};
use plan::{Plan, SCORE};
use tables::{Tables, feature_rows};
use vectors::Vectors;
use wide::{Wide, WideFeatures};

use super::backend::is_narrow;
use super::columns::{Column, GROUP};
use crate::{Layout, Learner, Recursion, Runs, Settings, Simd, Simulator, Tally};

/// Fewer runs than a group are launched at once if their vectors would hold more numbers than this.
const MOST_NUMBERS: usize = 1 << 24;

pub(super) struct General<'a> {
    learner: &'a Learner,
    layout: Layout,
    tables: Tables,
    plan: Plan,
    features: Features<'a>,
    actor_features: Option<Features<'a>>,
    cases: Vec<Settings>,
    simd: Simd,
}

enum Features<'a> {
    Narrow(NarrowFeatures),
    Wide(WideFeatures<'a>),
}

/// How many there are of each.
#[derive(Clone, Copy)]
struct Sizes {
    lanes: usize,
    slots: usize,
    features: usize,
    actions: usize,
}

impl<'a> Features<'a> {
    /// `are_valued` says that the rows are of pairs, among which actions are chosen.
    fn new(matrix: Cow<'a, Sparse>, mdp: &Mdp, are_valued: bool, is_narrow: bool) -> Self {
        match is_narrow {
            true => Self::Narrow(NarrowFeatures::new(&matrix, mdp, are_valued)),
            false => Self::Wide(WideFeatures::new(matrix, mdp.actions())),
        }
    }

    fn vectors(
        &self,
        sizes: Sizes,
        is_looked_up: impl Fn(usize) -> bool,
        simd: Simd,
    ) -> Box<dyn Vectors + '_> {
        match self {
            Self::Narrow(rows) => Box::new(Narrow::new(sizes, rows, simd)),
            Self::Wide(rows) => Box::new(Wide::new(sizes, is_looked_up, rows, simd)),
        }
    }
}

impl<'a> General<'a> {
    /// A vector of the features has a column for each entry if it is `narrow`, and otherwise is in one piece for each lane.
    pub(super) fn new(learner: &'a Learner, cases: &[Settings], narrow: bool, simd: Simd) -> Self {
        let (mdp, tables) = (learner.task().mdp(), Tables::new(learner));
        let of_actor =
            |matrix: &'a Sparse| Features::new(Cow::Borrowed(matrix), mdp, true, is_narrow(matrix));
        Self {
            learner,
            layout: learner.layout(),
            plan: Plan::new(learner, &tables),
            tables,
            features: Features::new(feature_rows(learner), mdp, learner.is_control(), narrow),
            actor_features: learner.actor_features().map(|features| of_actor(features.matrix())),
            cases: cases.to_vec(),
            simd,
        }
    }

    fn machine(&self, lanes: usize) -> Machine<'_> {
        let (plan, simd, widths) = (&self.plan, self.simd, self.learner.widths());
        let sizes = Sizes {
            lanes,
            slots: plan.slots,
            features: widths.features,
            actions: self.tables.actions,
        };
        let of_actor = Sizes { slots: plan.actor_slots, features: widths.actor, ..sizes };
        Machine {
            plan,
            simd,
            lanes,
            widths,
            registers: plan.registers.iter().copied().map(Column::splat).collect(),
            vectors: self.features.vectors(sizes, |slot| plan.is_looked_up(slot), simd),
            of_actor: self
                .actor_features
                .as_ref()
                .map(|own| own.vectors(of_actor, |slot| slot == SCORE, simd)),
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
        let (plan, widths) = (&self.plan, self.learner.widths());
        let each_run =
            self.cases.len() * (plan.slots * widths.features + plan.actor_slots * widths.actor);
        (MOST_NUMBERS / each_run.max(1)).clamp(1, GROUP)
    }

    fn counts_episodes(&self) -> bool {
        self.learner.counts_episodes()
    }

    fn launch(&self, streams: &[Stream]) -> Box<dyn Runs + '_> {
        let settings: Vec<&Settings> =
            self.cases.iter().flat_map(|case| vec![case; streams.len()]).collect();
        let of_lanes: Vec<Stream> = streams.iter().cycle().take(settings.len()).cloned().collect();
        let lanes = settings.chunks(GROUP).zip(of_lanes.chunks(GROUP));
        let groups: Vec<_> =
            lanes.map(|(settings, streams)| Group::new(self, settings.to_vec(), streams)).collect();
        Box::new(GeneralRuns { open: (0..groups.len()).collect(), groups, runs: streams.len() })
    }
}

struct GeneralRuns<'a> {
    /// Their lanes hold the runs of one case after those of another.
    groups: Vec<Group<'a>>,
    /// Those that go on.
    open: Vec<usize>,
    runs: usize,
}

impl Runs for GeneralRuns<'_> {
    fn advance(&mut self, steps: Range<u64>) {
        self.open.iter().for_each(|&group| self.groups[group].advance(steps.clone()));
    }

    fn read(&self, run: usize, case: usize, weights: &mut [f64]) {
        let lane = case * self.runs + run;
        self.groups[lane / GROUP].read(lane % GROUP, weights);
    }

    fn read_others(&self, run: usize, case: usize, others: &mut [f64]) {
        let lane = case * self.runs + run;
        self.groups[lane / GROUP].read_blocks(lane % GROUP, others);
    }

    fn last_if_averaged(&self, run: usize, case: usize) -> Option<Vec<f64>> {
        let lane = case * self.runs + run;
        self.groups[lane / GROUP].last_if_averaged(lane % GROUP)
    }

    fn tally(&self, run: usize, case: usize) -> Tally {
        let lane = case * self.runs + run;
        self.groups[lane / GROUP].tally(lane % GROUP)
    }

    fn keep_only(&mut self, open: &[usize]) {
        self.open = open.iter().map(|lane| lane / GROUP).collect();
        self.open.dedup();
    }
}

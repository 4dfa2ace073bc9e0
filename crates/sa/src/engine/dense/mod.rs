//! The dense backends: one SIMD kernel, under three layouts.
//!
//! The kernel always works on eight lanes with fused multiply-adds, whatever the processor's
//! width, so every code path computes the same bytes.

mod along_features;
mod case_lanes;
mod kernel;
mod least_squares;
mod rank_one;
mod run_lanes;
mod shape;
mod tables;
mod window;

use std::ops::Range;

use kernel::Weights;
pub use least_squares::LeastSquares;
use meanpath_markov::Stream;
use rank_one::RankOne;
use shape::{COMPILED, Shape};
use tables::Tables;

use super::blocks;
use super::lanes::LANES;
use super::simd::vectorized;
use super::walkers::{BLOCK, Walkers};
use crate::{
    Backend, Clock, Learner, Pace, Recursion, Role, Runs, SecondaryStep, Settings, Simd, Simulator,
};

/// The settings as the kernel reads them, if it can: θ takes the main step, and any second vector the secondary one.
fn for_kernel(learner: &Learner, case: &Settings) -> Option<Settings> {
    let layout = learner.layout();
    let secondary_step = match layout.places() {
        [main, ..] if main.role != Role::Weights(Pace::Main) => return None,
        [_, other] if other.is_number() => return None,
        [_, other] if other.role == Role::Weights(Pace::Main) => SecondaryStep::Ratio(1.0),
        [_, other] if other.role == Role::Weights(Pace::Secondary) => case.secondary_step,
        [_] => case.secondary_step,
        _ => return None,
    };
    (case.clock == Clock::Global).then(|| Settings { secondary_step, ..case.clone() })
}

pub(super) struct Dense<'a> {
    learner: &'a Learner,
    tables: Tables,
    cases: Vec<Settings>,
    backend: Backend,
    simd: Simd,
}

impl<'a> Dense<'a> {
    /// The simulator, if the kernel can run the rule with these settings.
    pub(super) fn new(
        learner: &'a Learner,
        cases: &[Settings],
        backend: Backend,
        simd: Simd,
    ) -> Option<Self> {
        let cases = cases.iter().map(|case| for_kernel(learner, case)).collect::<Option<_>>()?;
        let tables = Tables::of(learner)?;
        Some(Self { learner, tables, cases, backend, simd })
    }

    fn start<L: Layout + 'a>(&self, streams: &[Stream], layout: L) -> Box<dyn Runs + '_> {
        Box::new(DenseRuns {
            dense: self,
            samples: Samples::new(self.learner, streams, self.simd),
            layout,
            steps: 0,
        })
    }
}

impl Simulator for Dense<'_> {
    fn weights(&self) -> usize {
        self.tables.features
    }

    fn others(&self) -> usize {
        self.tables.layout.main().start
    }

    fn cases(&self) -> usize {
        self.cases.len()
    }

    fn group(&self) -> usize {
        LANES
    }

    fn launch(&self, streams: &[Stream]) -> Box<dyn Runs + '_> {
        let (tables, cases, runs) = (&self.tables, &self.cases[..], streams.len());
        match self.backend {
            Backend::CaseLanes if cases.iter().all(|case| tables.shape.takes_one_pass(case)) => {
                self.start(streams, RankOne::new(tables, cases, runs))
            }
            Backend::CaseLanes => {
                self.start(streams, case_lanes::CaseLanes::new(tables, cases, runs))
            }
            Backend::FeatureLanes => {
                self.start(streams, along_features::FeatureLanes::new(tables, cases, runs))
            }
            _ => self.start(streams, run_lanes::RunLanes::new(tables, cases)),
        }
    }
}

/// Each step of a run waits for the one before, so runs take turns: as many as fit in the fastest cache, if each
/// works on so many cache lines.
fn team_size(each_run: usize) -> usize {
    const ROOM: usize = 256;
    (ROOM / each_run).clamp(1, LANES)
}

/// Where the blocks of up to eight runs come from.
struct Samples<'a> {
    walkers: Walkers<'a, LANES>,
    /// The rows of φ′, where they are not those of the next states.
    looked_up: Vec<[u32; LANES]>,
}

impl<'a> Samples<'a> {
    fn new(learner: &'a Learner, streams: &[Stream], simd: Simd) -> Self {
        Self { walkers: Walkers::new(learner, streams, simd), looked_up: Vec::new() }
    }

    fn draw<'s>(
        &'s mut self,
        tables: &'s Tables,
        cases: &'s [Settings],
        steps: Range<u64>,
    ) -> Block<'s> {
        self.walkers.advance((steps.end - steps.start) as usize);
        let (transitions, states) = (self.walkers.transitions(), self.walkers.states());
        let successors = if tables.follows_trajectory {
            &states[1..]
        } else {
            let look_up = |step: &[u32; LANES]| step.map(|k| tables.successors[k as usize]);
            self.looked_up.clear();
            self.looked_up.extend(transitions.iter().map(look_up));
            &self.looked_up
        };
        Block { tables, cases, first: steps.start, transitions, states, successors }
    }
}

/// The samples of some consecutive steps.
struct Block<'a> {
    tables: &'a Tables,
    cases: &'a [Settings],
    first: u64,
    /// Step by step, each run's transition, and its rows of φ and of φ′.
    transitions: &'a [[u32; LANES]],
    states: &'a [[u32; LANES]],
    successors: &'a [[u32; LANES]],
}

impl Block<'_> {
    /// The main and the secondary step sizes of a case.
    fn step_sizes(&self, case: &Settings) -> [[f64; BLOCK]; 2] {
        let (mut sizes, length) = ([[0.0; BLOCK]; 2], self.transitions.len());
        case.step.fill(self.first, &mut sizes[0][..length]);
        if self.tables.shape.has_secondary {
            let (eta, schedule) = case.secondary_schedule();
            match schedule == case.step {
                true => sizes[1] = sizes[0],
                false => schedule.fill(self.first, &mut sizes[1][..length]),
            }
            sizes[1].iter_mut().for_each(|size| *size *= eta);
        }
        sizes
    }
}

/// What the lanes stand for.
trait Layout {
    /// Updates all runs through a block. Implementations are inlined into each code path.
    fn update<S: fearless_simd::Simd>(&mut self, simd: S, shape: &Shape, block: &Block<'_>);

    /// Entry `feature` of one of a run's vectors.
    fn reported(&self, run: usize, case: usize, feature: usize, kept: Kept) -> f64;

    /// All the entries.
    #[inline]
    fn report(&self, run: usize, case: usize, kept: Kept, entries: &mut [f64]) {
        for (feature, entry) in entries.iter_mut().enumerate() {
            *entry = self.reported(run, case, feature, kept);
        }
    }
}

/// The vectors that a run keeps.
#[derive(Clone, Copy)]
enum Kept {
    Main,
    Secondary,
    /// Of all iterates of the main weights.
    Sum,
}

struct DenseRuns<'a, L> {
    dense: &'a Dense<'a>,
    samples: Samples<'a>,
    layout: L,
    steps: u64,
}

impl<L: Layout> Runs for DenseRuns<'_, L> {
    fn advance(&mut self, steps: Range<u64>) {
        let Dense { tables, cases, simd, .. } = self.dense;
        for steps in blocks(steps.clone(), BLOCK) {
            update_compiled(&mut self.layout, *simd, &self.samples.draw(tables, cases, steps));
        }
        self.steps = steps.end;
    }

    fn read(&self, run: usize, case: usize, weights: &mut [f64]) {
        if self.dense.cases[case].average && self.steps > 0 {
            self.layout.report(run, case, Kept::Sum, weights);
            weights.iter_mut().for_each(|weight| *weight /= self.steps as f64);
        } else {
            self.layout.report(run, case, Kept::Main, weights);
        }
    }

    fn read_others(&self, run: usize, case: usize, others: &mut [f64]) {
        self.layout.report(run, case, Kept::Secondary, others);
    }
}

/// Runs the copy of the kernel in which the shape is a constant, if there is one.
fn update_compiled(layout: &mut impl Layout, simd: Simd, block: &Block<'_>) {
    macro_rules! update {
        ($shape:expr) => {
            vectorized!(simd, simd => layout.update(simd, $shape, block),
                scalar simd => update_plainly(layout, simd, block))
        };
    }
    macro_rules! arms {
        ($($index:literal)*) => {
            match block.tables.compiled {
                $(Some($index) => update!(&COMPILED[$index]),)*
                _ => update!(&block.tables.shape),
            }
        };
    }
    const { assert!(COMPILED.len() == 10) };
    arms!(0 1 2 3 4 5 6 7 8 9);
}

/// Without vector instructions, one copy of the kernel serves every shape.
#[inline(never)]
fn update_plainly(layout: &mut impl Layout, simd: fearless_simd::Fallback, block: &Block<'_>) {
    layout.update(simd, &block.tables.shape, block);
}

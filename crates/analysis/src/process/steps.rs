use std::ops::Range;

use meanpath_sa::{Clock, Schedule, SecondaryStep};

/// The step sizes of all the weights.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Steps {
    /// In the order in which their weights lie. The main block is the last.
    blocks: Vec<Block>,
    /// Local only if that makes a difference.
    clock: Clock,
}

/// Weights that share a schedule. Their step is `factor` × `schedule`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Block {
    pub(crate) name: &'static str,
    pub(crate) weights: Range<usize>,
    pub(crate) schedule: Schedule,
    pub(crate) factor: f64,
    /// Whether its step changes along when the main step is changed.
    pub(crate) follows_main: bool,
}

impl Block {
    fn scale(&self) -> f64 {
        self.factor * self.schedule.scale()
    }
}

impl Steps {
    pub(super) fn new(
        [secondary, main]: [usize; 2],
        step: Schedule,
        secondary_step: SecondaryStep,
        clock: Clock,
    ) -> Self {
        let theta = Block {
            name: "θ",
            weights: secondary..secondary + main,
            schedule: step,
            factor: 1.0,
            follows_main: true,
        };
        let nu = Block { name: "ν", weights: 0..secondary, ..theta };
        let nu = match secondary_step {
            SecondaryStep::Ratio(factor) => Block { factor, ..nu },
            SecondaryStep::Own(schedule) => Block { schedule, follows_main: false, ..nu },
        };
        let blocks = if secondary > 0 { vec![nu, theta] } else { vec![theta] };
        let mut steps = Self { blocks, clock };
        if steps.are_constant() {
            steps.clock = Clock::Global;
        }
        steps
    }

    pub(crate) fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub(crate) fn main(&self) -> &Block {
        &self.blocks[self.blocks.len() - 1]
    }

    pub(crate) fn dimension(&self) -> usize {
        self.main().weights.end
    }

    /// The main weights among all.
    pub(crate) fn main_part<'x>(&self, x: &'x [f64]) -> &'x [f64] {
        &x[self.main().weights.clone()]
    }

    pub(crate) fn count_locally(&self) -> bool {
        self.clock == Clock::Local
    }

    pub(crate) fn are_constant(&self) -> bool {
        self.blocks.iter().all(|block| block.schedule.is_constant())
    }

    pub(crate) fn sum_to_infinity(&self) -> bool {
        self.blocks.iter().all(|block| block.schedule.sums_to_infinity())
    }

    pub(crate) fn all_follow_main(&self) -> bool {
        self.blocks.iter().all(|block| block.follows_main)
    }

    /// The main schedule, if every block's has the same power.
    pub(crate) fn one_time_scale(&self) -> Option<Schedule> {
        let main = self.main().schedule;
        self.blocks.iter().all(|block| block.schedule.power() == main.power()).then_some(main)
    }

    /// The fast and the slow block, if there are two whose powers differ.
    pub(crate) fn two_time_scales(&self) -> Option<[&Block; 2]> {
        match &self.blocks[..] {
            [a, b] if a.schedule.power() < b.schedule.power() => Some([a, b]),
            [a, b] if a.schedule.power() > b.schedule.power() => Some([b, a]),
            _ => None,
        }
    }

    /// Whether the steps of any two weights are in the same ratio throughout, and not just in the limit.
    pub(crate) fn keep_their_ratios(&self) -> bool {
        let offset = self.main().schedule.offset();
        let same_offsets = self.blocks.iter().all(|block| block.schedule.offset() == offset);
        self.are_constant() || (same_offsets && !self.count_locally())
    }

    /// Each weight's step in the long run, as a multiple of the main schedule. A block on another
    /// time scale has no such multiple, and gets 1.
    ///
    /// On a local clock, a weight that has a share p of the `visits` has counted about pn of n steps.
    pub(crate) fn gains(&self, visits: Option<&[f64]>) -> Vec<f64> {
        let main = self.main();
        let mut gains = vec![1.0; self.dimension()];
        for block in &self.blocks {
            if block.schedule.power() == main.schedule.power() {
                gains[block.weights.clone()].fill(block.scale() / main.scale());
            }
        }
        for (gain, share) in gains.iter_mut().zip(visits.unwrap_or_default()) {
            if *share > 0.0 {
                *gain /= share.powf(main.schedule.power());
            }
        }
        gains
    }

    /// The largest step of any block at count n.
    pub(crate) fn largest_at(&self, n: f64) -> f64 {
        let step = |block: &Block| block.factor * block.schedule.time_between(n, 1.0);
        self.blocks.iter().map(step).fold(0.0, f64::max)
    }

    /// The constant steps of the main and of the secondary weights.
    pub(crate) fn sizes(&self) -> [f64; 2] {
        [self.main().scale(), self.blocks[0].scale()]
    }
}

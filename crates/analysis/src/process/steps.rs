use std::ops::Range;

use meanpath_sa::{Clock, Layout, Pace, Role, Schedule, SecondaryStep, Settings};

use crate::Error;

/// The step sizes of all the weights.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Steps {
    /// In the order in which their weights lie.
    blocks: Vec<Block>,
    main: Main,
    /// Local only if that makes a difference.
    clock: Clock,
}

/// The weights that are reported, which are the last, and the schedule that time is measured in.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Main {
    pub(crate) weights: Range<usize>,
    /// α, unless no block has it.
    pub(crate) schedule: Schedule,
}

/// Weights that share a schedule. Their step is `factor` × `schedule`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Block {
    pub(crate) name: String,
    pub(crate) weights: Range<usize>,
    pub(crate) schedule: Schedule,
    pub(crate) factor: f64,
    /// Whether its step changes along when α is changed.
    pub(crate) follows_main: bool,
    /// Whether it is memory, whose step is 1, or a copy, which on average moves by 1/period of the gap.
    pub(crate) is_carried: bool,
}

impl Block {
    pub(crate) fn scale(&self) -> f64 {
        self.factor * self.schedule.scale()
    }

    /// Faster blocks come first. However small a constant step is, what is carried keeps up with it.
    fn time_scale(&self) -> (bool, f64) {
        (!self.is_carried, self.schedule.power())
    }
}

impl Steps {
    pub(crate) fn new(layout: &Layout, settings: &Settings, clock: Clock) -> Result<Self, Error> {
        let mut blocks = Vec::new();
        for place in layout.places().iter().filter(|place| !place.weights.is_empty()) {
            let (schedule, factor, follows_main) = match (place.role, settings.secondary_step) {
                (Role::Weights(Pace::Main), _) => (settings.step, 1.0, true),
                (Role::Weights(Pace::Secondary), SecondaryStep::Ratio(eta)) => {
                    (settings.step, eta, true)
                }
                (Role::Weights(Pace::Secondary), SecondaryStep::Own(own))
                | (Role::Weights(Pace::Own(own)), _) => (own, 1.0, false),
                (Role::Memory, _) => (Schedule::constant(1.0)?, 1.0, false),
                (Role::Copy { period, .. }, _) => {
                    (Schedule::constant(1.0 / period as f64)?, 1.0, false)
                }
            };
            let (name, weights, is_carried) =
                (place.name.clone(), place.weights.clone(), place.role.is_carried());
            blocks.push(Block { name, weights, schedule, factor, follows_main, is_carried });
        }
        blocks.sort_by_key(|block| block.weights.start);
        let leader = blocks.iter().find(|block| block.follows_main).or(blocks.last());
        let main = Main {
            weights: layout.main(),
            schedule: leader.map_or(settings.step, |block| block.schedule),
        };
        let mut steps = Self { blocks, main, clock };
        if steps.are_constant() {
            steps.clock = Clock::Global;
        }
        Ok(steps)
    }

    pub(crate) fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub(crate) fn main(&self) -> &Main {
        &self.main
    }

    pub(crate) fn dimension(&self) -> usize {
        self.main.weights.end
    }

    /// The main weights among all.
    pub(crate) fn main_part<'x>(&self, x: &'x [f64]) -> &'x [f64] {
        &x[self.main.weights.clone()]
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

    /// Whether some of the weights are memory or copies.
    pub(crate) fn carry(&self) -> bool {
        self.blocks.iter().any(|block| block.is_carried)
    }

    /// The main schedule, if every block's has the same power.
    pub(crate) fn one_time_scale(&self) -> Option<Schedule> {
        let main = self.main.schedule;
        self.blocks.iter().all(|block| block.schedule.power() == main.power()).then_some(main)
    }

    /// The blocks, grouped by the power of their steps, the fastest first.
    pub(crate) fn time_scales(&self) -> Vec<Vec<&Block>> {
        let mut blocks: Vec<&Block> = self.blocks.iter().collect();
        blocks.sort_by(|a, b| {
            a.time_scale().partial_cmp(&b.time_scale()).unwrap_or(std::cmp::Ordering::Equal)
        });
        blocks.chunk_by(|a, b| a.time_scale() == b.time_scale()).map(<[_]>::to_vec).collect()
    }

    /// Whether the steps of any two weights are in the same ratio throughout, and not just in the limit.
    pub(crate) fn keep_their_ratios(&self) -> bool {
        let offset = self.main.schedule.offset();
        let same_offsets = self.blocks.iter().all(|block| block.schedule.offset() == offset);
        self.are_constant() || (same_offsets && !self.count_locally())
    }

    /// The schedule that others of the same power are measured in: the main one, or else the first such.
    pub(crate) fn unit_of(&self, schedule: &Schedule) -> Schedule {
        let mut all =
            [self.main.schedule].into_iter().chain(self.blocks.iter().map(|block| block.schedule));
        all.find(|other| other.power() == schedule.power()).unwrap_or(*schedule)
    }

    /// Each weight's step in the long run, as a multiple of its [unit](Self::unit_of).
    ///
    /// On a local clock, a weight that has a share p of the `visits` has counted about pn of n steps.
    pub(crate) fn gains(&self, visits: Option<&[f64]>) -> Vec<f64> {
        let mut gains = vec![1.0; self.dimension()];
        for block in &self.blocks {
            let (power, unit) = (block.schedule.power(), self.unit_of(&block.schedule).scale());
            for weight in block.weights.clone() {
                let share = visits.map(|visits| visits[weight]).filter(|&share| share > 0.0);
                gains[weight] = block.scale() / unit / share.map_or(1.0, |share| share.powf(power));
            }
        }
        gains
    }

    /// The largest step of any block at count n.
    pub(crate) fn largest_at(&self, n: f64) -> f64 {
        let step = |block: &Block| block.factor * block.schedule.time_between(n, 1.0);
        self.blocks.iter().map(step).fold(0.0, f64::max)
    }

    /// The main step, if it is constant.
    pub(crate) fn main_step(&self) -> f64 {
        self.main.schedule.scale()
    }

    /// A number for each weight, by its block.
    pub(crate) fn each(&self, of_block: impl Fn(&Block) -> f64) -> Vec<f64> {
        self.blocks
            .iter()
            .flat_map(|block| std::iter::repeat_n(of_block(block), block.weights.len()))
            .collect()
    }

    /// The step of each weight at count n.
    pub(crate) fn at(&self, n: u64) -> Vec<f64> {
        self.each(|block| block.factor * block.schedule.at(n))
    }
}

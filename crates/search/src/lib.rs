#![doc = include_str!("../README.md")]

mod candidate;
mod climb;
mod field;
mod shrink;
mod spectrum;
mod tape;

pub use candidate::{Candidate, Shape};
use climb::{Aim, Climber};
pub use field::MeanField;
use meanpath_markov::stream;
use meanpath_sa::Settings;
use meanpath_sa::rule::{LinearRule, Successor};
use rayon::prelude::*;
pub use spectrum::Reach;

/// Each round gives every shape so many times the work of the last.
const ROUNDS: u32 = 3;
const GROWTH: f64 = 4.0;
/// That of the first, for all shapes together, in about the multiplications of one candidate times their number.
const FIRST_WORK: f64 = 3e7;
/// A search ends once the caller has refused so many candidates.
const MOST_REFUSALS: usize = 24;

/// Where to look. Each size is the largest that is allowed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Space {
    /// The discount, which is 1 for the average reward.
    pub discount: f64,
    /// The number of states.
    pub states: usize,
    /// That of the actions.
    pub actions: usize,
    /// That of the features; none for a table.
    pub features: Option<usize>,
    /// Whether the target policy must be the behavior.
    pub on_policy: bool,
    /// It settles the whole search, whatever the threads.
    pub seed: u64,
    /// What the work is multiplied by.
    pub effort: f64,
}

impl Default for Space {
    fn default() -> Self {
        Self {
            discount: 0.99,
            states: 6,
            actions: 2,
            features: Some(3),
            on_policy: false,
            seed: 0,
            effort: 1.0,
        }
    }
}

/// A search for a model on which one rule diverges.
pub struct Search<'a> {
    /// The rule.
    pub rule: &'a LinearRule,
    /// They give the ratios of its steps.
    pub settings: &'a Settings,
    /// Where to look.
    pub space: Space,
    /// Asked often whether to go on.
    pub go_on: &'a (dyn Fn() -> bool + Sync),
}

/// A small candidate in short numbers, whose mean ODE grows.
#[derive(Clone, Debug)]
pub struct Found {
    /// The candidate.
    pub candidate: Candidate,
    /// The rate at which it grows.
    pub rate: f64,
    /// The main weights of the growing solution.
    pub direction: Vec<f64>,
    /// The most by which an update multiplies the weights, for each unit of the step.
    pub steepest: f64,
}

impl Search<'_> {
    /// What `accept` makes of the smallest candidate that it takes, and how far the search got.
    pub fn run<T>(&self, mut accept: impl FnMut(&Found) -> Option<T>) -> (Option<T>, Reach) {
        let (mut shapes, mut reach) = (self.shapes(), Reach::NOWHERE);
        let (mut best, mut refusals) = (None, 0);
        let each = FIRST_WORK * self.space.effort / shapes.len() as f64;
        for round in 0..ROUNDS {
            // Once there is a counterexample, the smaller shapes get one more round.
            let is_last = best.is_some();
            'shapes: for (number, shape) in shapes.clone().into_iter().enumerate() {
                let seed = self
                    .space
                    .seed
                    .wrapping_add((u64::from(round) << 48) + ((number as u64) << 32));
                for unstable in
                    self.climbs(shape, each * GROWTH.powi(round as i32), seed, &mut reach)
                {
                    for candidate in
                        shrink::ever_smaller(self, unstable, &mut reach).into_iter().rev()
                    {
                        if refusals == MOST_REFUSALS || !(self.go_on)() {
                            return (best, reach);
                        }
                        let Some(found) = shrink::tidy(self, candidate, &mut reach) else {
                            continue;
                        };
                        if let Some(accepted) = accept(&found) {
                            best = Some(accepted);
                            shapes.retain(|shape| *shape < found.candidate.shape);
                            break 'shapes;
                        }
                        refusals += 1;
                    }
                }
            }
            if is_last {
                break;
            }
        }
        (best, reach)
    }

    /// The shapes from the smallest up. Large ones are further apart, since what is found there is shrunk.
    fn shapes(&self) -> Vec<Shape> {
        let sizes = |most: usize, all_up_to: usize| {
            let next = move |&size: &usize| {
                (size < most)
                    .then(|| most.min(if size < all_up_to { size + 1 } else { size * 3 / 2 }))
            };
            std::iter::successors(Some(1), next)
        };
        let mut shapes = Vec::new();
        for states in sizes(self.space.states, 8) {
            for actions in sizes(self.space.actions, 2)
                .filter(|&actions| actions > 1 || self.space.actions == 1)
            {
                let table = self.shape(states, actions, usize::MAX);
                match self.space.features {
                    None => shapes.push(table),
                    Some(most) => shapes.extend(
                        sizes(most.min(table.features), 4)
                            .map(|features| self.shape(states, actions, features)),
                    ),
                }
            }
        }
        shapes.sort();
        shapes
    }

    /// The shape with these sizes, and with no more features than rows.
    pub fn shape(&self, states: usize, actions: usize, features: usize) -> Shape {
        let is_control = self.rule.successor != Successor::State;
        let rows = if is_control { states * actions } else { states };
        let is_table = self.space.features.is_none();
        let has_target = self.rule.reads_target() && !self.space.on_policy;
        Shape {
            states,
            features: if is_table { rows } else { features.min(rows) },
            actions,
            is_control,
            is_table,
            has_target,
        }
    }

    /// The mean field of the rule on candidates of one shape.
    pub fn field(&self, shape: Shape) -> MeanField<'_> {
        MeanField::new(self.rule, self.settings, shape, self.space.discount)
    }

    /// Climbs from as many random starts as the work allows. Returns the few that grow fastest, of the first batch with any.
    fn climbs(&self, shape: Shape, work: f64, seed: u64, reach: &mut Reach) -> Vec<Candidate> {
        const BATCH: usize = 16;
        const KEPT: usize = 2;
        let field = self.field(shape);
        let starts = ((work / (field.work() * climb::STEPS as f64)) as usize).max(2);
        for first in (0..starts).step_by(BATCH) {
            let climb = |number: usize| {
                let mut climber = Climber::new(&field);
                let aim = if number.is_multiple_of(2) { Aim::Rate } else { Aim::Angle };
                let found =
                    (self.go_on)().then(|| climber.seek(aim, &mut stream(seed, number))).flatten();
                (found, climber.reach)
            };
            let ends: Vec<_> =
                (first..starts.min(first + BATCH)).into_par_iter().map(climb).collect();
            ends.iter().for_each(|(_, own)| reach.join(own));
            let mut found: Vec<(f64, Candidate)> =
                ends.into_iter().filter_map(|(found, _)| found).collect();
            found.sort_by(|a, b| b.0.total_cmp(&a.0));
            if !found.is_empty() || !(self.go_on)() {
                return found.into_iter().take(KEPT).map(|(_, candidate)| candidate).collect();
            }
        }
        Vec::new()
    }
}

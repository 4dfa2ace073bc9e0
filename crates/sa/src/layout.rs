//! Where each block of a recursion lies in x, and how it moves.

use std::ops::Range;
use std::sync::Arc;

use crate::error::{require, require_length};
use crate::rule::{Block, Declared, Shape};
use crate::{Error, Schedule, Settings};

/// The blocks of x. What is carried comes first, then the other weights, and the main weights last.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// By their numbers.
    places: Arc<[Place]>,
    main: Range<usize>,
}

/// How many entries the vectors of a rule have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Widths {
    /// The number of features.
    pub features: usize,
    /// That of the actor's.
    pub actor: usize,
}

impl Widths {
    /// For a recursion, or where only the names and the shapes of a rule matter.
    pub const ONE: Self = Self { features: 1, actor: 1 };

    pub(crate) fn of(self, shape: Shape) -> usize {
        match shape {
            Shape::Number => 1,
            Shape::Features => self.features,
            Shape::Actor => self.actor,
        }
    }
}

/// One block.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// Its name in the rule.
    pub name: String,
    /// Its entries of x.
    pub weights: Range<usize>,
    /// How it changes.
    pub role: Role,
    /// What it has a weight for.
    pub shape: Shape,
    /// The block whose first weights it takes, unless it is given its own.
    pub starts_as: Option<Block>,
}

/// How a block changes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// By a step size times its increment.
    Weights(Pace),
    /// By its whole increment. It is memory that is no trace.
    Memory,
    /// It becomes another block after steps k, 2k, …
    Copy {
        /// That block.
        source: Block,
        /// k.
        period: u64,
    },
}

/// Where a step size comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// [`Settings::step`].
    Main,
    /// [`Settings::secondary_step`].
    Secondary,
    /// The rule itself.
    Own(Schedule),
}

impl Place {
    /// Whether it is one number.
    pub fn is_number(&self) -> bool {
        self.shape == Shape::Number
    }

    /// Its step size at some time. What is carried moves by its whole change.
    #[inline]
    pub(crate) fn step(&self, time: crate::Time) -> f64 {
        match self.role {
            Role::Weights(pace) => time.step(pace),
            Role::Memory | Role::Copy { .. } => 1.0,
        }
    }
}

impl Role {
    /// Whether it is a block of weights whose line brings a constant step of its own, or none.
    pub(crate) fn has_constant_step(self) -> bool {
        matches!(self, Self::Weights(Pace::Own(own)) if own.is_constant())
    }

    /// Whether the block only carries something from earlier steps. A ball does not hold it.
    pub fn is_carried(self) -> bool {
        !matches!(self, Self::Weights(_))
    }
}

impl Layout {
    /// One block, of so many main weights.
    pub fn single(weights: usize) -> Self {
        let role = Role::Weights(Pace::Main);
        Self::new(
            &[Declared { name: "theta".into(), shape: Shape::Features, role, starts_as: None }],
            Widths { features: weights, actor: 0 },
            1,
        )
    }

    /// The first `main` blocks are the main weights.
    pub(crate) fn new(blocks: &[Declared], widths: Widths, main: usize) -> Self {
        let mut order: Vec<usize> = (0..blocks.len()).collect();
        order.sort_by_key(|&index| (index < main, !blocks[index].role.is_carried()));
        let (mut ranges, mut end) = (vec![0..0; blocks.len()], 0);
        for index in order {
            ranges[index] = end..end + widths.of(blocks[index].shape);
            end = ranges[index].end;
        }
        let place = |(block, weights): (&Declared, &Range<usize>)| Place {
            name: block.name.clone(),
            weights: weights.clone(),
            role: block.role,
            shape: block.shape,
            starts_as: block.starts_as,
        };
        Self { places: blocks.iter().zip(&ranges).map(place).collect(), main: ranges[0].start..end }
    }

    /// Every block.
    pub fn places(&self) -> &[Place] {
        &self.places
    }

    /// The same, each with its number.
    pub fn blocks(&self) -> impl Iterator<Item = (Block, &Place)> {
        self.places.iter().enumerate().map(|(index, place)| (Block(index), place))
    }

    /// One block.
    pub fn place(&self, block: Block) -> &Place {
        &self.places[block.0]
    }

    /// The block that has this entry of x.
    pub(crate) fn place_of(&self, entry: usize) -> &Place {
        let has_it = |place: &&Place| place.weights.contains(&entry);
        self.places.iter().find(has_it).unwrap_or(self.place(Block::MAIN))
    }

    /// The entries of a block.
    pub fn of(&self, block: Block) -> Range<usize> {
        self.places[block.0].weights.clone()
    }

    /// The blocks beside the main weights that a rule names, which are all but its memory.
    pub fn others(&self) -> impl Iterator<Item = &Place> {
        self.places
            .iter()
            .filter(|place| place.role != Role::Memory && place.weights.end <= self.main.start)
    }

    /// The blocks that results give by name: those, and an actor that is the main block.
    pub fn named(&self) -> impl Iterator<Item = &Place> {
        self.others().chain(Some(self.place(Block::MAIN)).filter(|main| main.shape == Shape::Actor))
    }

    /// The entries that are reported.
    pub fn main(&self) -> Range<usize> {
        self.main.clone()
    }

    /// The length of x.
    pub fn dimension(&self) -> usize {
        self.main.end
    }

    /// How many entries at the front of x are carried.
    pub fn carried(&self) -> usize {
        self.places
            .iter()
            .filter(|place| place.role.is_carried())
            .map(|place| place.weights.len())
            .sum()
    }

    /// The same blocks in an x that leaves out what is carried.
    pub fn without_carried(&self) -> Self {
        let skipped = self.carried();
        let shifted = |range: &Range<usize>| {
            range.start.saturating_sub(skipped)..range.end.saturating_sub(skipped)
        };
        let place = |place: &Place| Place { weights: shifted(&place.weights), ..place.clone() };
        Self { places: self.places.iter().map(place).collect(), main: shifted(&self.main) }
    }

    /// Whether it is θ alone, at the step α.
    pub fn is_single(&self) -> bool {
        self.main.start == 0
            && self.places.iter().all(|place| place.role == Role::Weights(Pace::Main))
    }

    /// Checks that the settings suit these blocks.
    pub fn check(&self, settings: &Settings) -> Result<(), Error> {
        settings.check(self.main.len())?;
        for (name, first) in &settings.other_initial {
            let unknown = || {
                Error::Rule(format!(
                    "`initial` names `{name}`, which is no other block of the rule"
                ))
            };
            let place = self.others().find(|place| place.name == *name).ok_or_else(unknown)?;
            require_length("the start of a block", "weight", place.weights.len(), first.len())?;
            first
                .iter()
                .try_for_each(|&weight| require(true, "a first weight", "finite", weight))?;
        }
        Ok(())
    }

    /// The first x, under settings that suit it.
    pub fn start(&self, settings: &Settings) -> Vec<f64> {
        let mut x = vec![0.0; self.main.start];
        x.extend(settings.start(self.main.len()));
        for place in self.others() {
            if let Some(first) = settings.other_initial.get(&place.name) {
                x[place.weights.clone()].copy_from_slice(first);
            }
        }
        for place in self.others().filter(|place| !settings.other_initial.contains_key(&place.name))
        {
            if let Some(source) = place.starts_as {
                x.copy_within(self.of(source), place.weights.start);
            }
        }
        x
    }

    /// The x that ends with these weights, with no memory and with each copy up to date.
    pub fn around(&self, weights: &[f64]) -> Vec<f64> {
        let mut x = [&vec![0.0; self.dimension() - weights.len()], weights].concat();
        if weights.len() < x.len() {
            self.copy(&mut x, 0);
        }
        x
    }

    /// Makes the copies that are due after so many steps.
    pub fn copy(&self, x: &mut [f64], steps: u64) {
        for place in self.places() {
            if let Role::Copy { source, period } = place.role
                && steps.is_multiple_of(period)
            {
                x.copy_within(self.of(source), place.weights.start);
            }
        }
    }
}

//! Updating a few random coordinates at a time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use meanpath_markov::Stream;
use rand::RngExt;
use rand::seq::index;
use rand_distr::StandardNormal;

use crate::error::{require, require_length};
use crate::{Error, Increment, Recursion};

/// Which coordinates move at a step.
#[derive(Clone, Debug, PartialEq)]
pub enum Coordinates {
    /// This many, chosen uniformly.
    Count(usize),
    /// Each one independently, with its own chance.
    Chances(Vec<f64>),
}

impl Coordinates {
    /// Checks that every one of so many coordinates keeps being chosen.
    pub fn check(&self, dimension: usize) -> Result<(), Error> {
        match self {
            Self::Count(count) => require(
                (1..=dimension).contains(count),
                "the size of a block",
                "from 1 to the number of variables",
                *count as f64,
            ),
            Self::Chances(chances) => {
                require_length("the list of chances", "variable", dimension, chances.len())?;
                chances.iter().try_for_each(|&chance| {
                    require(
                        chance > 0.0 && chance <= 1.0,
                        "a coordinate's chance",
                        "in (0, 1]",
                        chance,
                    )
                })
            }
        }
    }

    /// The chance p that each coordinate moves. The mean field is diag(p) times that of a full step.
    pub fn chances(&self, dimension: usize) -> Vec<f64> {
        match self {
            Self::Count(count) => vec![*count as f64 / dimension as f64; dimension],
            Self::Chances(chances) => chances.clone(),
        }
    }
}

/// The coordinates that move at one step, each with a standard normal for its measurement.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub(crate) chosen: Vec<(usize, f64)>,
    step: u64,
    /// Under independent chances, the step at which each coordinate is next due. Waiting times make
    /// a step cost the block, where a coin for each coordinate would cost them all.
    due: BinaryHeap<Reverse<(u64, usize)>>,
}

impl Selection {
    /// Every one of so many coordinates.
    pub(crate) fn of_all(dimension: usize) -> Self {
        Self { chosen: (0..dimension).map(|i| (i, 0.0)).collect(), ..Self::default() }
    }
    pub(crate) fn advance(
        &mut self,
        coordinates: &Coordinates,
        dimension: usize,
        stream: &mut Stream,
    ) {
        self.chosen.clear();
        match coordinates {
            Coordinates::Count(count) => self
                .chosen
                .extend(index::sample(stream, dimension, *count).into_iter().map(|i| (i, 0.0))),
            Coordinates::Chances(chances) => {
                let mut next = |after: u64, i: usize| {
                    let wait = libm::log1p(-stream.random::<f64>()) / libm::log1p(-chances[i]);
                    Reverse((after.saturating_add(wait as u64).saturating_add(1), i))
                };
                if self.step == 0 {
                    self.due.extend((0..dimension).map(|i| next(0, i)));
                }
                self.step += 1;
                while let Some(mut first) =
                    self.due.peek_mut().filter(|first| first.0.0 == self.step)
                {
                    self.chosen.push((first.0.1, 0.0));
                    *first = next(self.step, first.0.1);
                }
            }
        }
        self.chosen.iter_mut().for_each(|(_, normal)| *normal = stream.sample(StandardNormal));
    }
}

/// θ += α 1_S ∘ (−∇J + ξ) for a random set S of coordinates and Gaussian ξ. With a
/// [local clock](crate::Clock), each coordinate counts its own steps.
///
/// ```
/// use meanpath_sa::{BlockSgd, Coordinates, Ensemble, Plain, Schedule, Settings};
///
/// // J = Σ (xᵢ − i)²/2, two coordinates of ten at a time.
/// let descent = BlockSgd::new(10, |x: &[f64], i| x[i] - i as f64, 1.0, Coordinates::Count(2))?;
/// let simulator = Plain::new(&descent, &[Settings::new(Schedule::new(10.0, 10.0, 1.0)?)])?;
/// assert!((Ensemble::new(50, 5000)?.run(&simulator, &[])[0].mean[7] - 7.0).abs() < 0.05);
/// # Ok::<(), meanpath_sa::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BlockSgd<G> {
    dimension: usize,
    partial: G,
    deviation: f64,
    coordinates: Coordinates,
}

impl<G: Fn(&[f64], usize) -> f64 + Sync> BlockSgd<G> {
    /// Descends a J whose derivative in coordinate i is `partial(x, i)`, measured with noise of this
    /// standard `deviation`.
    pub fn new(
        dimension: usize,
        partial: G,
        deviation: f64,
        coordinates: Coordinates,
    ) -> Result<Self, Error> {
        require(deviation >= 0.0, "the noise", "at least 0", deviation)?;
        coordinates.check(dimension).map(|()| Self { dimension, partial, deviation, coordinates })
    }

    /// Writes the mean field −diag(p)∇J.
    pub fn mean_field(&self, x: &[f64], velocity: &mut [f64]) {
        for (i, (velocity, chance)) in
            velocity.iter_mut().zip(self.coordinates.chances(self.dimension)).enumerate()
        {
            *velocity = -chance * (self.partial)(x, i);
        }
    }
}

impl<G: Fn(&[f64], usize) -> f64 + Sync> Recursion for BlockSgd<G> {
    type Noise = Selection;

    fn dimension(&self) -> usize {
        self.dimension
    }

    fn start(&self, _: &mut Stream) -> Selection {
        Selection::default()
    }

    fn advance(&self, y: &mut Selection, _: &[f64], stream: &mut Stream) {
        y.advance(&self.coordinates, self.dimension, stream);
    }

    fn increment(&self, x: &[f64], y: &Selection, h: &mut Increment) {
        y.chosen
            .iter()
            .for_each(|&(i, normal)| h.add(i, self.deviation * normal - (self.partial)(x, i)));
    }
}

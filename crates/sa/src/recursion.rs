use meanpath_markov::Stream;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::{Layout, Tally, Time};

/// The recursion x += α(n) H(x, Y), for any increment H and any noise Y.
///
/// [`Driven`] makes one from a closure and a [`NoiseProcess`].
pub trait Recursion: Sync {
    /// Y.
    type Noise;

    /// The length of x.
    fn dimension(&self) -> usize;

    /// The blocks of x. Unless the recursion says otherwise, all of it is main weights.
    fn layout(&self) -> Layout {
        Layout::single(self.dimension())
    }

    /// The noise before the first step.
    fn start(&self, stream: &mut Stream) -> Self::Noise;

    /// Draws the noise of the next step, whose law may depend on x.
    fn advance(&self, y: &mut Self::Noise, x: &[f64], stream: &mut Stream);

    /// Puts the time of the next step into the noise, for an increment that reads it.
    fn tell_time(&self, _y: &mut Self::Noise, _time: Time) {}

    /// Whether a run has episodes, each of which ends, and is to be measured by them.
    fn counts_episodes(&self) -> bool {
        false
    }

    /// What the run with this noise has earned, if the recursion has rewards.
    fn tally(&self, _y: &Self::Noise) -> Tally {
        Tally::default()
    }

    /// Adds H(x, y) to `h`, which arrives as zero.
    fn increment(&self, x: &[f64], y: &Self::Noise, h: &mut Increment);

    /// H(x, y) as a vector.
    fn increment_at(&self, x: &[f64], y: &Self::Noise) -> Vec<f64> {
        let mut h = Increment::new(self.dimension());
        self.increment(x, y, &mut h);
        h.values
    }
}

/// A value of H that remembers which entries were written, so that a step costs only those.
#[derive(Clone, Debug)]
pub struct Increment {
    values: Vec<f64>,
    is_written: Vec<bool>,
    written: Vec<usize>,
    is_dense: bool,
}

impl Increment {
    pub(crate) fn new(dimension: usize) -> Self {
        Self {
            values: vec![0.0; dimension],
            is_written: vec![false; dimension],
            written: Vec::new(),
            is_dense: false,
        }
    }

    /// Adds to one entry.
    #[inline]
    pub fn add(&mut self, index: usize, value: f64) {
        self.values[index] += value;
        if !std::mem::replace(&mut self.is_written[index], true) {
            self.written.push(index);
        }
    }

    /// All entries, to write as one likes.
    pub fn dense(&mut self) -> &mut [f64] {
        self.is_dense = true;
        &mut self.values
    }

    /// The entries that were written one by one.
    pub(crate) fn written(&self) -> &[usize] {
        &self.written
    }

    /// Hands over the written entries and returns to zero.
    pub(crate) fn drain(&mut self, mut receive: impl FnMut(usize, f64)) {
        let dimension = self.values.len();
        let mut hand_over = |index: usize| {
            self.is_written[index] = false;
            receive(index, std::mem::take(&mut self.values[index]));
        };
        match std::mem::take(&mut self.is_dense) {
            true => (0..dimension).for_each(hand_over),
            false => self.written.iter().for_each(|&index| hand_over(index)),
        }
        self.written.clear();
    }
}

/// A Markov process on any state space, which does not depend on the iterates.
pub trait NoiseProcess: Sync {
    /// Its state.
    type State;

    /// The state before the first step.
    fn start(&self, stream: &mut Stream) -> Self::State;

    /// Moves to the next state.
    fn advance(&self, state: &mut Self::State, stream: &mut Stream);
}

/// Independent standard normal vectors of this length.
#[derive(Clone, Copy, Debug)]
pub struct Gaussian(pub usize);

impl NoiseProcess for Gaussian {
    type State = Vec<f64>;

    fn start(&self, _: &mut Stream) -> Vec<f64> {
        vec![0.0; self.0]
    }

    fn advance(&self, state: &mut Vec<f64>, stream: &mut Stream) {
        state.fill_with(|| stream.sample(StandardNormal));
    }
}

/// A recursion made of a noise process and a closure `(x, y, h)` that writes H(x, y).
#[derive(Clone, Debug)]
pub struct Driven<N, H> {
    dimension: usize,
    noise: N,
    increment: H,
}

impl<N: NoiseProcess, H: Fn(&[f64], &N::State, &mut [f64]) + Sync> Driven<N, H> {
    /// The recursion on vectors of this length.
    pub fn new(dimension: usize, noise: N, increment: H) -> Self {
        Self { dimension, noise, increment }
    }
}

impl<N: NoiseProcess, H: Fn(&[f64], &N::State, &mut [f64]) + Sync> Recursion for Driven<N, H> {
    type Noise = N::State;

    fn dimension(&self) -> usize {
        self.dimension
    }

    fn start(&self, stream: &mut Stream) -> N::State {
        self.noise.start(stream)
    }

    fn advance(&self, y: &mut N::State, _: &[f64], stream: &mut Stream) {
        self.noise.advance(y, stream);
    }

    fn increment(&self, x: &[f64], y: &N::State, h: &mut Increment) {
        (self.increment)(x, y, h.dense());
    }
}

use meanpath_linalg::vector;
use meanpath_markov::Stream;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::error::require_length;
use crate::{Clock, Error, Settings};

/// The recursion x += α(n) H(x, Y), for any increment H and any noise Y.
///
/// [`Driven`] makes one from a closure and a [`NoiseProcess`].
pub trait Recursion: Sync {
    /// Y.
    type Noise;

    /// The length of x.
    fn dimension(&self) -> usize;

    /// How many entries at the front of x are secondary weights, which are not reported.
    fn secondary(&self) -> usize {
        0
    }

    /// The first x. Unless the recursion says otherwise, secondary weights start at zero.
    fn first_weights(&self, settings: &Settings) -> Vec<f64> {
        settings.start(self.secondary(), self.dimension().saturating_sub(self.secondary()))
    }

    /// The noise before the first step.
    fn start(&self, stream: &mut Stream) -> Self::Noise;

    /// Draws the noise of the next step, whose law may depend on x.
    fn advance(&self, y: &mut Self::Noise, x: &[f64], stream: &mut Stream);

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
    fn new(dimension: usize) -> Self {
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

    /// Hands over the written entries and returns to zero.
    fn drain(&mut self, mut receive: impl FnMut(usize, f64)) {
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

/// One run of a recursion, a step at a time.
pub struct Run<'a, R: Recursion> {
    recursion: &'a R,
    settings: Settings,
    stream: Stream,
    noise: R::Noise,
    x: Vec<f64>,
    h: Increment,
    steps: u64,
    /// The updates of each weight, for a local clock.
    visits: Vec<u64>,
    /// Σ n·(change at step n), for averaging: the mean of x₁ … x_N is x_N − this/N. Unlike a sum of
    /// the iterates, it changes only where x does.
    lag: Vec<f64>,
}

impl<'a, R: Recursion> Run<'a, R> {
    /// A run before its first step.
    pub fn new(recursion: &'a R, settings: &Settings, stream: Stream) -> Result<Self, Error> {
        settings.check(recursion.dimension().saturating_sub(recursion.secondary()))?;
        Ok(Self::of_checked(recursion, settings, stream))
    }

    pub(crate) fn of_checked(recursion: &'a R, settings: &Settings, mut stream: Stream) -> Self {
        let dimension = recursion.dimension();
        Self {
            recursion,
            settings: settings.clone(),
            noise: recursion.start(&mut stream),
            stream,
            x: recursion.first_weights(settings),
            h: Increment::new(dimension),
            steps: 0,
            visits: vec![0; if settings.clock == Clock::Local { dimension } else { 0 }],
            lag: vec![0.0; if settings.average { dimension } else { 0 }],
        }
    }

    /// The same run, but from these weights, secondary ones first.
    pub fn moved_to(mut self, x: &[f64]) -> Result<Self, Error> {
        require_length("the point", "weight", self.x.len(), x.len())?;
        self.x.copy_from_slice(x);
        Ok(self)
    }

    /// Takes one step.
    pub fn step(&mut self) {
        self.recursion.advance(&mut self.noise, &self.x, &mut self.stream);
        self.recursion.increment(&self.x, &self.noise, &mut self.h);
        let (global, secondary) = (self.settings.steps_at(self.steps), self.recursion.secondary());
        let mut change = |x: &mut [f64], index: usize, by: f64| {
            x[index] += by;
            if let Some(lag) = self.lag.get_mut(index) {
                *lag += self.steps as f64 * by;
            }
        };
        self.h.drain(|index, value| {
            let steps = self.visits.get_mut(index).map_or(global, |visits| {
                *visits += 1;
                self.settings.steps_at(*visits - 1)
            });
            change(&mut self.x, index, if index < secondary { steps.1 } else { steps.0 } * value);
        });
        if let Some(radius) = self.settings.radius
            && let shrink @ ..1.0 = radius / vector::norm(&self.x)
        {
            for index in 0..self.x.len() {
                let by = (shrink - 1.0) * self.x[index];
                change(&mut self.x, index, by);
            }
        }
        self.steps += 1;
    }

    /// Takes steps until there have been this many.
    pub fn step_until(&mut self, steps: u64) {
        (self.steps..steps).for_each(|_| self.step());
    }

    /// The iterate, secondary weights first.
    pub fn x(&self) -> &[f64] {
        &self.x
    }

    /// On a local clock, how often each weight has been updated.
    pub fn visits(&self) -> &[u64] {
        &self.visits
    }

    /// The noise of the last step.
    pub fn noise(&self) -> &R::Noise {
        &self.noise
    }

    /// The main weights, or their average if the settings ask for it.
    pub fn reported(&self) -> Vec<f64> {
        let mut x = self.x.clone();
        vector::add_scaled(&mut x, -1.0 / self.steps.max(1) as f64, &self.lag);
        x.split_off(self.recursion.secondary().min(x.len()))
    }
}

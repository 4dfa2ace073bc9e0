//! Gradient ascent on an eigenvalue, by Adam. A chance moves by its logarithm, so one that is 0 stays 0.

use meanpath_formula::{Function, Number};
use meanpath_linalg::vector;
use meanpath_markov::Stream;

use crate::spectrum::{Spectrum, cosine};
use crate::tape::{Real, Tape, Taped};
use crate::{Candidate, MeanField, Reach};

/// About how many steps a climb takes that finds nothing, and the most.
pub(crate) const STEPS: usize = 150;
const MOST_STEPS: usize = 1500;
/// It ends after so many steps that do not bring it this share nearer to its goal.
const PATIENCE: usize = 60;
const PROGRESS: f64 = 0.03;
/// A rate this near to 0 is that of a matrix that is about to be singular, and not about to turn.
const VANISHED: f64 = 1e-7;
/// It starts from the best of so many random candidates.
const LOOKS: usize = 16;
const LEARNING_RATE: f64 = 0.15;

/// What is climbed on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aim {
    /// The leading real part, for features of a fixed size.
    Rate,
    /// The angle of a complex eigenvalue, which unlike the rate gains nothing by making the matrix small.
    Angle,
}

pub(crate) struct Climber<'a> {
    field: &'a MeanField<'a>,
    tape: Tape,
    /// The numbers that may not change.
    pub(crate) is_fixed: Vec<bool>,
    pub(crate) reach: Reach,
}

/// What a step of a climb sees.
struct Sight {
    /// Below 0 while nothing grows, and then the visibility.
    height: f64,
    gradient: Vec<f64>,
}

impl<'a> Climber<'a> {
    pub(crate) fn new(field: &'a MeanField<'a>) -> Self {
        Self {
            field,
            tape: Tape::default(),
            is_fixed: vec![false; field.shape.all_features().end],
            reach: Reach::NOWHERE,
        }
    }

    /// From a random start, a candidate that grows, with its visibility.
    pub(crate) fn seek(&mut self, aim: Aim, stream: &mut Stream) -> Option<(f64, Candidate)> {
        let mut best: Option<(f64, Candidate)> = None;
        for _ in 0..LOOKS {
            let mut candidate = Candidate::random(self.field.shape, stream);
            let Some(spectrum) = self.spectrum(&candidate) else { continue };
            self.field.follow(&mut candidate, &spectrum);
            let height =
                if aim == Aim::Angle { spectrum.reach.cosine } else { spectrum.reach.rate };
            best = best.filter(|(other, _)| *other >= height).or(Some((height, candidate)));
        }
        self.climb(best?.1, aim, MOST_STEPS)
    }

    pub(crate) fn spectrum(&mut self, candidate: &Candidate) -> Option<Spectrum> {
        let spectrum = Spectrum::of(&self.field.mean(&candidate.numbers, &candidate.greedy)?)?;
        self.reach.join(&spectrum.reach);
        Some(spectrum)
    }

    /// Climbs until something grows, and from there on its visibility. Returns the most visible candidate on the way.
    pub(crate) fn climb(
        &mut self,
        mut candidate: Candidate,
        aim: Aim,
        steps: usize,
    ) -> Option<(f64, Candidate)> {
        let mut adam = Adam {
            mean: vec![0.0; self.is_fixed.len()],
            square: vec![0.0; self.is_fixed.len()],
            steps: 0,
        };
        let (mut best, mut mark, mut waited) = (None, f64::NEG_INFINITY, 0);
        for _ in 0..steps {
            let Some(Sight { height, gradient }) = self.look(&mut candidate, aim) else { break };
            if height > best.as_ref().map_or(0.0, |(visibility, _)| *visibility) {
                best = Some((height, candidate.clone()));
            }
            (mark, waited) = if height > mark {
                (height + PROGRESS * height.abs(), 0)
            } else {
                (mark, waited + 1)
            };
            if waited > PATIENCE || (-VANISHED..0.0).contains(&height) {
                break;
            }
            self.take_step(&mut candidate, gradient, &mut adam);
        }
        best
    }

    fn look(&mut self, candidate: &mut Candidate, aim: Aim) -> Option<Sight> {
        let mean = self.field.mean(&self.tape.inputs(&candidate.numbers), &candidate.greedy)?;
        let spectrum = Spectrum::of(&mean)?;
        self.reach.join(&spectrum.reach);
        let visibility = self.field.follow(candidate, &spectrum);
        let real_part = |value, omega| {
            let slopes = spectrum.slopes(value, omega);
            Taped::sum(mean.matrix.iter().zip(slopes).map(|(&entry, slope)| entry * slope.into()))
        };
        // Adam is blind to the size of a gradient, but not to a change in it. So each is that of a logarithm.
        let (height, objective, size) = match spectrum.turning {
            _ if spectrum.visibility > 0.0 => {
                let objective =
                    real_part(spectrum.leading, (1.0, 0.0)) / mean.noise.apply(Function::Sqrt);
                (visibility, objective, spectrum.visibility)
            }
            (real, imaginary) if aim == Aim::Angle && imaginary != 0.0 => {
                let cube = real.hypot(imaginary).powi(3);
                let objective = real_part(
                    spectrum.turning,
                    (imaginary * imaginary / cube, real * imaginary / cube),
                );
                (cosine(spectrum.turning).min(0.0), objective, 1.0)
            }
            _ => {
                let height = if aim == Aim::Angle { -1.0 } else { spectrum.reach.rate.min(0.0) };
                (height, real_part(spectrum.leading, (1.0, 0.0)) / mean.scale, 1.0)
            }
        };
        let gradient =
            vector::scaled(size.recip(), &self.tape.gradient(objective, candidate.numbers.len()));
        vector::is_finite(&gradient).then_some(Sight { height, gradient })
    }

    fn take_step(&self, candidate: &mut Candidate, mut gradient: Vec<f64>, adam: &mut Adam) {
        let (shape, features) = (candidate.shape, candidate.shape.all_features());
        for (law, _) in shape.laws() {
            let mean = vector::dot(&candidate.numbers[law.clone()], &gradient[law.clone()]);
            law.for_each(|index| {
                gradient[index] = candidate.numbers[index] * (gradient[index] - mean)
            });
        }
        let length = 0.3 * vector::sup_norm(&candidate.numbers[features.clone()]);
        for (index, change) in
            adam.step(&gradient).enumerate().filter(|(index, _)| !self.is_fixed[*index])
        {
            let number = &mut candidate.numbers[index];
            *number = if features.contains(&index) {
                *number + length * change
            } else {
                *number * change.exp()
            };
        }
        for (law, is_behavior) in shape.laws().filter(|(law, _)| !self.is_fixed[law.start]) {
            candidate.normalize(law, is_behavior);
        }
    }
}

struct Adam {
    mean: Vec<f64>,
    square: Vec<f64>,
    steps: i32,
}

impl Adam {
    fn step(&mut self, gradient: &[f64]) -> impl Iterator<Item = f64> {
        const OF_MEAN: f64 = 0.8;
        const OF_SQUARE: f64 = 0.98;
        self.steps += 1;
        for ((mean, square), slope) in self.mean.iter_mut().zip(&mut self.square).zip(gradient) {
            *mean = OF_MEAN * *mean + (1.0 - OF_MEAN) * slope;
            *square = OF_SQUARE * *square + (1.0 - OF_SQUARE) * slope * slope;
        }
        // A slope far below the largest may be rounding, and gets no full step.
        let floor = 1e-6 * vector::sup_norm(&self.square).sqrt() + f64::MIN_POSITIVE;
        let rate = LEARNING_RATE * (1.0 - OF_SQUARE.powi(self.steps)).sqrt()
            / (1.0 - OF_MEAN.powi(self.steps));
        self.mean
            .iter()
            .zip(&self.square)
            .map(move |(mean, square)| rate * mean / (square.sqrt() + floor))
    }
}

//! Exploration that changes as a run goes on.

use crate::error::require;
use crate::{Error, Exploration, Schedule};

/// How ε or a temperature changes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decay {
    /// Not at all.
    Constant(f64),
    /// In a straight line, and no more from n = `steps` on.
    Linear {
        /// The first value.
        from: f64,
        /// The last.
        to: f64,
        /// The count of steps at which that is reached.
        steps: u64,
    },
    /// By a factor after each episode, down to a floor.
    Geometric {
        /// The first value.
        from: f64,
        /// The floor.
        to: f64,
        /// The factor, which is below 1.
        factor: f64,
    },
    /// As a step size does.
    Power(Schedule),
}

impl Decay {
    /// The value for the action that follows so many steps, and so many whole episodes.
    #[inline]
    pub fn at(self, count: u64, episodes: u64) -> f64 {
        match self {
            Self::Constant(value) => value,
            Self::Linear { to, steps, .. } if count >= steps => to,
            Self::Linear { from, to, steps } => from + (to - from) * (count as f64 / steps as f64),
            Self::Geometric { from, to, factor } => {
                to.max(from * libm::pow(factor, episodes as f64))
            }
            Self::Power(schedule) => schedule.at(count),
        }
    }

    /// The value that it reaches or tends to.
    pub fn last(self) -> f64 {
        match self {
            Self::Constant(value) => value,
            Self::Linear { to, .. } | Self::Geometric { to, .. } => to,
            Self::Power(schedule) if schedule.is_constant() => schedule.scale(),
            Self::Power(_) => 0.0,
        }
    }

    /// Whether it can change within an episode.
    pub(crate) fn follows_steps(self) -> bool {
        matches!(self, Self::Linear { .. } | Self::Power(_))
    }

    fn check(self) -> Result<(), Error> {
        match self {
            Self::Constant(_) | Self::Power(_) => Ok(()),
            Self::Linear { to, steps, .. } => {
                require(steps > 0, "the steps of a decay", "at least 1", steps as f64)?;
                require(to >= 0.0, "the end of a decay", "at least 0", to)
            }
            Self::Geometric { from, to, factor } => {
                require(
                    factor > 0.0 && factor < 1.0,
                    "the factor of a decay",
                    "in (0, 1)",
                    factor,
                )?;
                require((0.0..=from).contains(&to), "the end of a decay", "from 0 to its start", to)
            }
        }
    }
}

/// An [`Exploration`] for each moment of a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExplorationSchedule {
    /// ε-greedy. A power law that starts above 1 is held at 1.
    Epsilon(Decay),
    /// Softmax.
    Temperature(Decay),
}

impl From<Exploration> for ExplorationSchedule {
    fn from(exploration: Exploration) -> Self {
        match exploration {
            Exploration::EpsilonGreedy(epsilon) => Self::Epsilon(Decay::Constant(epsilon)),
            Exploration::Softmax(temperature) => Self::Temperature(Decay::Constant(temperature)),
        }
    }
}

impl ExplorationSchedule {
    /// How its number changes.
    pub fn decay(self) -> Decay {
        let (Self::Epsilon(decay) | Self::Temperature(decay)) = self;
        decay
    }

    /// Whether that ever differs from where it ends.
    pub fn varies(self) -> bool {
        self.at(0, 0) != self.last()
    }

    /// The policy for the action that follows so many steps, and so many whole episodes.
    #[inline]
    pub fn at(self, count: u64, episodes: u64) -> Exploration {
        match self {
            Self::Epsilon(decay) => Exploration::EpsilonGreedy(decay.at(count, episodes).min(1.0)),
            // The least temperature that can be divided by leaves only the best actions a chance.
            Self::Temperature(decay) => {
                Exploration::Softmax(decay.at(count, episodes).max(f64::MIN_POSITIVE))
            }
        }
    }

    /// The policy that it reaches or tends to. At the temperature 0 that is the greedy one.
    pub fn last(self) -> Exploration {
        match (self, self.decay().last()) {
            (Self::Epsilon(_), epsilon) | (_, epsilon @ 0.0) => {
                Exploration::EpsilonGreedy(epsilon.min(1.0))
            }
            (Self::Temperature(_), temperature) => Exploration::Softmax(temperature),
        }
    }

    pub(crate) fn check(self) -> Result<(), Error> {
        let decay = self.decay();
        decay.check()?;
        match (self, decay) {
            (_, Decay::Power(_)) => Ok(()),
            (Self::Epsilon(_), _) => {
                Exploration::EpsilonGreedy(decay.at(0, 0)).check()?;
                Exploration::EpsilonGreedy(decay.last()).check()
            }
            (Self::Temperature(_), _) => Exploration::Softmax(decay.at(0, 0)).check(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_decay_counts_its_own_thing() {
        let linear = Decay::Linear { from: 1.0, to: 0.2, steps: 4 };
        assert_eq!([0, 2, 4, 9].map(|count| linear.at(count, 7)), [1.0, 0.6, 0.2, 0.2]);
        let geometric = Decay::Geometric { from: 1.0, to: 0.2, factor: 0.5 };
        assert_eq!([0, 1, 2, 3].map(|episodes| geometric.at(99, episodes)), [1.0, 0.5, 0.25, 0.2]);
        let power =
            ExplorationSchedule::Epsilon(Decay::Power(Schedule::new(2.0, 1.0, 1.0).unwrap()));
        assert_eq!(
            [0, 3].map(|count| power.at(count, 0)),
            [1.0, 0.5].map(Exploration::EpsilonGreedy)
        );
    }
}

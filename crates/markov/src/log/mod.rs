//! Transitions that were observed, in place of a model.

mod counted;

use std::ops::Range;

pub use counted::{Counted, Padding};

use crate::{Error, Names};

/// A long episode is resampled in blocks. Each has about this share of the log, and at least so many rows.
const BLOCKS: usize = 32;
const SHORTEST_BLOCK: usize = 10;

/// One row of a log.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Observation {
    /// The state left.
    pub state: u32,
    /// The action taken.
    pub action: u32,
    /// The state entered.
    pub next: u32,
    /// The reward.
    pub reward: f64,
    /// What comes after it.
    pub sequel: Sequel,
    /// The behavior's chance of the action, if that was logged.
    pub behavior: Option<f64>,
    /// The target's, likewise.
    pub target: Option<f64>,
    /// The number of its episode, if the log has those.
    pub episode: Option<u32>,
    /// Its place in the source, from 0.
    pub place: u32,
}

/// What comes after a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sequel {
    /// The next row is the next step.
    Continues,
    /// The episode has ended, so nothing more is earned.
    Terminated,
    /// It would go on, but the log does not. The step keeps its discount.
    Truncated,
}

/// Observations, in the order in which they are replayed.
#[derive(Clone, Debug, PartialEq)]
pub struct Log {
    rows: Vec<Observation>,
    states: States,
    joining: Joining,
}

/// What the states of a log are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum States {
    /// They recur.
    Discrete {
        /// The numbers of states and of actions, some of which the log may never show.
        shape: (usize, usize),
        /// What they are called.
        names: Names,
    },
    /// Each is one of so many rows of the features, and is left at most once.
    Rows(usize),
}

/// How the rows were joined into trajectories.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Joining {
    /// Whether they follow each other at all. If not, each stands alone.
    pub is_ordered: bool,
    /// Whether those of each episode had to be brought together.
    pub is_regrouped: bool,
    /// How many are neither marked as ends nor followed by their next step. They count as truncated.
    pub breaks: usize,
}

impl Log {
    /// The log of these rows. `follows` says whether a row begins where the one before has led.
    pub fn new(
        mut rows: Vec<Observation>,
        states: States,
        follows: impl Fn(&Observation, &Observation) -> bool,
    ) -> Result<Self, Error> {
        if rows.is_empty() {
            return Err(Error::Empty);
        }
        // Episodes that ran side by side take turns. Those of two files that were joined only share their numbers.
        let stretches = rows.chunk_by(|a, b| a.episode == b.episode).count();
        let is_regrouped = !rows.is_sorted_by_key(|row| row.episode)
            && (2 * stretches > rows.len() || !has_order(&rows, &states, &follows));
        if is_regrouped {
            rows.sort_by_key(|row| row.episode);
        }
        let is_ordered = has_order(&rows, &states, &follows);
        let mut breaks = 0;
        for index in 0..rows.len() {
            let row = rows[index];
            let goes_on = |next: &Observation| {
                is_ordered && next.episode == row.episode && follows(&row, next)
            };
            if row.sequel == Sequel::Continues && !rows.get(index + 1).is_some_and(goes_on) {
                rows[index].sequel = Sequel::Truncated;
                breaks += usize::from(index + 1 < rows.len());
            }
        }
        Ok(Self { rows, states, joining: Joining { is_ordered, is_regrouped, breaks } })
    }

    /// The rows. The last one never continues.
    pub fn rows(&self) -> &[Observation] {
        &self.rows
    }

    /// Whether states recur.
    pub fn is_discrete(&self) -> bool {
        matches!(self.states, States::Discrete { .. })
    }

    /// Whether its rows follow each other along trajectories.
    pub fn is_ordered(&self) -> bool {
        self.joining.is_ordered
    }

    /// How that was told.
    pub fn joining(&self) -> Joining {
        self.joining
    }

    /// Whether a row is the first of a trajectory.
    pub fn starts(&self, row: usize) -> bool {
        row == 0 || self.rows[row - 1].sequel != Sequel::Continues
    }

    /// The parts that count as independent: episodes, blocks of a long one, or single rows if there is no order.
    pub fn units(&self) -> Vec<Range<usize>> {
        let are_together = |a: &Observation, b: &Observation| match a.episode {
            Some(_) if !self.is_ordered() => a.episode == b.episode,
            _ => a.sequel == Sequel::Continues,
        };
        let block = (self.rows.len() / BLOCKS).max(SHORTEST_BLOCK);
        let (mut units, mut first) = (Vec::new(), 0);
        for episode in self.rows.chunk_by(are_together) {
            let pieces = (episode.len() / block).max(1);
            let edge = |piece: usize| first + piece * episode.len() / pieces;
            units.extend((0..pieces).map(|piece| edge(piece)..edge(piece + 1)));
            first += episode.len();
        }
        units
    }

    /// The same log, cut off after each of its [units](Self::units), so that each can have a weight of its own.
    pub fn in_units(&self) -> Self {
        let mut cut = self.clone();
        for unit in self.units() {
            let last = &mut cut.rows[unit.end - 1];
            if last.sequel == Sequel::Continues {
                last.sequel = Sequel::Truncated;
            }
        }
        cut
    }
}

/// Whether rows follow each other far more often than they would if shuffled.
fn has_order(
    rows: &[Observation],
    states: &States,
    follows: impl Fn(&Observation, &Observation) -> bool,
) -> bool {
    /// Of the breaks that shuffling would make, an ordered log has at most this share.
    const FEW: f64 = 0.3;
    let is_due = |two: &&[Observation]| {
        two[0].sequel == Sequel::Continues && two[0].episode == two[1].episode
    };
    let due = rows.windows(2).filter(is_due);
    let breaks = due.clone().filter(|two| !follows(&two[0], &two[1])).count();
    let mut by_chance = 0.0;
    if let States::Discrete { shape: (states, _), .. } = states {
        let (mut shares, each) = (vec![0.0; *states], 1.0 / rows.len() as f64);
        for row in rows {
            shares[row.state as usize] += each;
        }
        by_chance = rows.iter().map(|row| each * shares[row.next as usize]).sum();
    }
    breaks as f64 <= FEW * f64::max(1.0 - by_chance, 0.0) * due.count() as f64
}

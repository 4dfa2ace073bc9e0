//! What a run has earned.

/// The rewards and the episodes of one run so far. An episode that a time limit cuts off counts as finished.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    /// The number of finished episodes.
    pub episodes: u64,
    /// The steps that they took.
    pub steps: u64,
    /// The sum of their rewards.
    pub earned: f64,
    /// That of the last of them.
    pub last_return: f64,
    /// That of the episode under way.
    pub running: f64,
}

impl Tally {
    /// Ends the episode under way, after so many steps of the run.
    #[inline]
    pub(crate) fn finish(&mut self, steps: u64) {
        self.episodes += 1;
        self.steps = steps;
        self.last_return = std::mem::take(&mut self.running);
        self.earned += self.last_return;
    }

    /// The sum of all rewards.
    pub fn total(&self) -> f64 {
        self.earned + self.running
    }
}

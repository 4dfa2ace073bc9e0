//! How well an agent does: what it earns, and what its policies are worth.

mod appraiser;
mod elimination;
mod evaluator;
mod iteration;

use appraiser::{Appraiser, Ticket};
use evaluator::Evaluator;
use serde::{Deserialize, Serialize};

use crate::{Exploration, Learner, Simd, Tally};

/// What stands for a score that a run does not have. It ranks last.
pub(super) const NO_SCORE: f64 = f64::NEG_INFINITY;

/// A measure of an agent, of which more is better. A value is the exact one at the start or, under that criterion,
/// the average reward. A policy that may never end has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Score {
    /// The undiscounted sum of the rewards of the last finished episode.
    Return,
    /// The mean reward for each step since the last checkpoint.
    Reward,
    /// The value of the greedy policy, which shares ties evenly.
    GreedyValue,
    /// That of the policy that acts.
    BehaviorValue,
    /// That of an actor's policy.
    PolicyValue,
}

impl Score {
    /// What results call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Return => "return",
            Self::Reward => "reward",
            Self::GreedyValue => "greedy_value",
            Self::BehaviorValue => "behavior_value",
            Self::PolicyValue => "policy_value",
        }
    }
}

/// All that it takes to score the runs of one learner.
pub struct Scorer<'a> {
    learner: &'a Learner,
    scores: Vec<Score>,
    evaluator: Evaluator<'a>,
    /// The value of the behavior, if that is fixed.
    fixed_behavior: Option<f64>,
}

impl<'a> Scorer<'a> {
    /// None unless the learner has a policy to score: it learns action values, or has an actor. A log must show every pair.
    pub fn new(learner: &'a Learner, simd: Simd) -> Option<Self> {
        let (mdp, has_actor) = (learner.task().mdp(), learner.actor_features().is_some());
        if (!learner.is_control() && !has_actor) || learner.task().check_is_complete().is_err() {
            return None;
        }
        let can_finish = mdp.time_limit().is_some() || mdp.can_end();
        let mut scores = Vec::new();
        if learner.shows_earnings() {
            scores.extend(can_finish.then_some(Score::Return));
            scores.push(Score::Reward);
        }
        scores.extend([Score::GreedyValue, Score::BehaviorValue]);
        scores.extend(has_actor.then_some(Score::PolicyValue));
        let evaluator = Evaluator::new(mdp, simd);
        let fixed_behavior =
            (!learner.acts_by_weights()).then(|| evaluator.value_of(learner.task().behavior()));
        Some(Self { learner, scores, evaluator, fixed_behavior })
    }

    /// The scores that it gives.
    pub fn scores(&self) -> &[Score] {
        &self.scores
    }

    /// Whether a run can learn a policy under which an episode all but never ends.
    pub(super) fn may_get_stuck(&self) -> bool {
        self.fixed_behavior.is_none()
    }
}

/// A run at a checkpoint.
pub(super) struct Snapshot<'a> {
    pub(super) steps: u64,
    pub(super) tally: Tally,
    /// Whether it was given up within an episode.
    pub(super) is_stuck: bool,
    /// All its weights, with the main ones as they are reported.
    pub(super) reported: &'a [f64],
    /// Those that it acts on, if they are others.
    pub(super) acting: Option<&'a [f64]>,
}

/// The scores of a group of runs. Policies are only noted down at first, and evaluated several at a time.
pub(super) struct Scoring<'a> {
    scorer: &'a Scorer<'a>,
    appraiser: Appraiser<'a>,
    sheets: Vec<Sheet>,
}

/// The scores of one run.
#[derive(Clone, Default)]
struct Sheet {
    /// Checkpoint by checkpoint, each score.
    entries: Vec<Entry>,
    /// The steps and the sum of the rewards at the last checkpoint.
    last: (u64, f64),
}

#[derive(Clone, Copy)]
enum Entry {
    Known(f64),
    ValueOf(Ticket),
}

impl<'a> Scoring<'a> {
    pub(super) fn new(scorer: &'a Scorer<'a>, runs: usize) -> Self {
        Self {
            scorer,
            appraiser: Appraiser::new(&scorer.evaluator),
            sheets: vec![Sheet::default(); runs],
        }
    }

    /// Scores a run at its next checkpoint. One that has overflowed has no snapshot.
    pub(super) fn add(&mut self, run: usize, snapshot: Option<&Snapshot<'_>>) {
        let (Scorer { learner, scores, fixed_behavior, .. }, sheet) =
            (self.scorer, &mut self.sheets[run]);
        let Some(&Snapshot { steps, tally, is_stuck, reported, acting }) = snapshot else {
            return sheet.entries.extend(scores.iter().map(|_| Entry::Known(NO_SCORE)));
        };
        let own = learner.own_policy().map(|own| own.at(steps, tally.episodes));
        let greedy = Exploration::EpsilonGreedy(0.0);
        let policies = [greedy, own.unwrap_or(greedy)];
        let wants_own = scores.contains(&Score::PolicyValue) || (own.is_some() && acting.is_none());
        let wanted = if wants_own { &policies[..] } else { &policies[..1] };
        let mut tickets = self.appraiser.submit(run, &learner.preferences(reported), wanted);
        if let Some((x, policy)) = acting.zip(own) {
            tickets.extend(self.appraiser.submit(run, &learner.preferences(x), &[policy]));
        }

        let (earlier_steps, earlier_total) =
            std::mem::replace(&mut sheet.last, (steps, tally.total()));
        for score in scores {
            sheet.entries.push(match score {
                Score::Return if tally.episodes > 0 && !is_stuck => Entry::Known(tally.last_return),
                Score::Reward if steps > earlier_steps => {
                    Entry::Known((tally.total() - earlier_total) / (steps - earlier_steps) as f64)
                }
                Score::Return | Score::Reward => Entry::Known(NO_SCORE),
                Score::GreedyValue => Entry::ValueOf(tickets[0]),
                Score::PolicyValue => Entry::ValueOf(tickets[1]),
                Score::BehaviorValue => {
                    fixed_behavior.map_or(Entry::ValueOf(tickets[tickets.len() - 1]), Entry::Known)
                }
            });
        }
    }

    /// For each run, checkpoint by checkpoint, each score.
    pub(super) fn finish(mut self) -> Vec<Vec<f64>> {
        self.appraiser.evaluate_all();
        let number = |entry: &Entry| match *entry {
            Entry::Known(number) => number,
            Entry::ValueOf(ticket) => self.appraiser.value(ticket),
        };
        self.sheets.iter().map(|sheet| sheet.entries.iter().map(number).collect()).collect()
    }
}

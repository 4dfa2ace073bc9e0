//! Simpler learners that one is judged by. Each has the same blocks of weights.

use std::sync::OnceLock;

use meanpath_markov::Features;

use crate::rule::{Expansion, Lag, Limit, World};
use crate::{Acting, Error, Learner};

type Cached<T> = OnceLock<Result<Box<T>, Error>>;

#[derive(Debug, Default)]
pub(super) struct Variants {
    at_small_steps: Cached<(Learner, Lag)>,
    in_the_long_run: Cached<Learner>,
    without_trace: OnceLock<Option<Box<Learner>>>,
}

impl Learner {
    /// Whether an update depends on more than the weights and the noise: on memory that is no trace, on a
    /// copy, or on the time.
    pub fn lags(&self) -> bool {
        self.expansion.lags()
    }

    /// The learner that this one acts as once its steps are small, and what that leaves out. It has no copies.
    pub fn at_small_steps(&self) -> Result<(&Self, Lag), Error> {
        let build = || {
            let limit = Limit { follows_trajectory: !self.sampling().redraws(), depth: 1.0 };
            let (expansion, lag) = self.expansion.limit(&self.rule, World::Learner, limit)?;
            if lag.amplification > 0.0 {
                return Err(Error::Incompatible(
                    "the increment divides by a schedule, so it has no limit",
                ));
            }
            Ok(Box::new((self.variant(expansion, self.acting.clone())?, lag)))
        };
        let cached = self.variants.at_small_steps.get_or_init(build);
        let (learner, lag) = &**cached.as_ref().map_err(Error::clone)?;
        Ok((learner, *lag))
    }

    /// The learner whose exploration is from the first step what this one's reaches or tends to.
    pub fn in_the_long_run(&self) -> Result<&Self, Error> {
        let Some(schedule) = self.acting.exploration.filter(|schedule| schedule.varies()) else {
            return Ok(self);
        };
        let build = || {
            let acting =
                Acting { exploration: Some(schedule.last().into()), ..self.acting.clone() };
            self.variant(self.expansion.clone(), acting).map(Box::new)
        };
        self.variants.in_the_long_run.get_or_init(build).as_deref().map_err(Error::clone)
    }

    /// The learner that moves along φ, if this one only moves along one accumulating trace of φ.
    pub fn without_trace(&self) -> Option<&Self> {
        let build = || self.variant(self.expansion.without_trace()?, self.acting.clone()).ok();
        self.variants.without_trace.get_or_init(|| build().map(Box::new)).as_deref()
    }

    /// The same rule with a table for its features. Only its blocks of the actor's shape stay as they are.
    pub fn with_table(&self) -> Result<Self, Error> {
        let table = Features::tabular(self.features.rows());
        Self::expanded(
            self.task.clone(),
            table,
            &self.rule,
            self.expansion.clone(),
            self.acting.clone(),
        )
    }

    fn variant(&self, expansion: Expansion, acting: Acting) -> Result<Self, Error> {
        Self::expanded(self.task.clone(), self.features.clone(), &self.rule, expansion, acting)
    }
}

//! What is analyzed, and in which form.

use meanpath_markov::Classes;
use meanpath_sa::rule::Lag;
use meanpath_sa::{Exploration, Formulas, Layout, Learner, Recursion, Sampling, Settings};

use super::runner::Shown;
use super::{Runner, Steps, fields};
use crate::field::{Affine, Supplied, Typed};
use crate::{Error, Search};

/// A recursion, apart from its settings.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Learner(&'a Learner),
    Formulas(&'a Formulas, Search),
    /// A mean field alone, which cannot be run.
    Supplied(&'a Supplied<'a>),
}

/// The little of the settings that the mean fields depend on.
#[derive(Clone, Copy)]
pub(crate) struct View {
    /// Whether the recursion is taken as it acts at small steps, because it lags.
    pub(crate) is_at_small_steps: bool,
    pub(crate) has_other_starts: bool,
}

impl<'a> Subject<'a> {
    pub(crate) fn layout(self) -> Layout {
        match self {
            Self::Learner(learner) => learner.layout(),
            Self::Formulas(formulas, _) => formulas.layout(),
            Self::Supplied(supplied) => Layout::single(supplied.field.dimension()),
        }
    }

    pub(crate) fn learner(self) -> Option<&'a Learner> {
        if let Self::Learner(learner) = self { Some(learner) } else { None }
    }

    pub(crate) fn lags(self) -> bool {
        match self {
            Self::Learner(learner) => learner.lags(),
            Self::Formulas(formulas, _) => formulas.lags(),
            Self::Supplied(_) => false,
        }
    }

    pub(super) fn at_small_steps(self) -> Result<(Self, Option<Lag>), Error> {
        Ok(match self {
            Self::Learner(learner) => {
                learner.at_small_steps().map(|(own, lag)| (Self::Learner(own), Some(lag)))?
            }
            Self::Formulas(formulas, search) => {
                let (own, lag) = formulas.at_small_steps()?;
                if lag.amplification > 0.0 {
                    Typed::check_has_limit(formulas)?;
                }
                (Self::Formulas(own, search), Some(lag))
            }
            Self::Supplied(_) => (self, None),
        })
    }

    /// Memory and copies are weights like any other where that is exact: if all is affine, at constant steps.
    pub(crate) fn view(self, settings: &Settings) -> Result<View, Error> {
        let layout = self.layout();
        layout.check(settings)?;
        let is_whole = || {
            let is_affine = match self {
                Self::Learner(learner) => {
                    *learner.sampling() != Sampling::Synchronous && fields::is_affine(learner)
                }
                Self::Formulas(formulas, _) => Typed::is_affine(formulas),
                Self::Supplied(_) => false,
            };
            let has_means = |(small, lag): (Self, Option<Lag>)| {
                !small.lags() && lag.is_some_and(|lag| lag.is_by_means)
            };
            Steps::new(&layout, settings, settings.clock).is_ok_and(|steps| steps.are_constant())
                && settings.radius.is_none()
                && layout.dimension() <= Affine::LARGEST_DIMENSION
                && is_affine
                && self.at_small_steps().is_ok_and(has_means)
        };
        Ok(View {
            is_at_small_steps: self.lags() && !is_whole(),
            has_other_starts: !settings.other_initial.is_empty(),
        })
    }

    /// With the exploration that any decay leads to.
    pub(super) fn in_the_long_run(self) -> Result<Self, Error> {
        Ok(if let Self::Learner(learner) = self {
            Self::Learner(learner.in_the_long_run()?)
        } else {
            self
        })
    }

    /// The recursion itself, of whose x so many last entries are seen.
    pub(super) fn runner(self, dimension: usize) -> Option<Box<dyn Runner + 'a>> {
        match self {
            Self::Learner(recursion) => Some(Box::new(Shown { recursion, dimension })),
            Self::Formulas(recursion, _) => Some(Box::new(Shown { recursion, dimension })),
            Self::Supplied(_) => None,
        }
    }

    /// About how many multiplications one step of a run takes.
    pub(crate) fn step_work(self) -> f64 {
        const OVERHEAD: f64 = 300.0;
        let weights = self.layout().dimension() as f64;
        let Self::Learner(learner) = self else { return OVERHEAD + 30.0 * weights };
        let features = learner.features().matrix();
        let is_sparse = learner
            .layout()
            .blocks()
            .all(|(block, place)| place.is_number() || learner.moves_along_features(block));
        match learner.sampling() {
            Sampling::Synchronous => OVERHEAD * weights * learner.rollout_length(),
            Sampling::Stationary
                if matches!(learner.exploration(), Some(Exploration::Softmax(_))) =>
            {
                30.0 * OVERHEAD + (learner.chain().states() as f64).powi(3)
            }
            _ if learner.has_traces() || !is_sparse => OVERHEAD + 10.0 * weights,
            _ => OVERHEAD + 10.0 * features.entries() as f64 / features.height() as f64,
        }
    }

    /// The closed classes of the chain that is sampled.
    pub(super) fn chain_classes(self) -> Result<Option<Classes>, Error> {
        Ok(match self {
            Self::Learner(learner) => match learner.sampling() {
                _ if let Some(replay) = learner.replay() => {
                    Some(learner.chain().classes_with_law(replay.law()))
                }
                Sampling::Trajectory if learner.time_limit().is_none() => {
                    Some(learner.task().classes()?.clone())
                }
                Sampling::Synchronous => None,
                _ => Some(learner.chain().classes()?),
            },
            Self::Formulas(formulas, _) => Some(formulas.chain().classes()?),
            Self::Supplied(_) => None,
        })
    }

    /// If so, a local clock counts as the global one does.
    pub(super) fn updates_every_weight(self) -> bool {
        match self {
            Self::Learner(learner) => {
                *learner.sampling() == Sampling::Synchronous && !learner.tosses_coin()
            }
            Self::Formulas(formulas, _) => formulas.coordinates().is_none(),
            Self::Supplied(_) => true,
        }
    }
}

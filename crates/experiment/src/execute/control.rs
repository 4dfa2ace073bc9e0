use std::ops::ControlFlow;
use std::path::Path;

use meanpath_analysis::{Basis, Verdict};
use meanpath_sa::{Record, Simd};

use crate::{Error, Job};

/// The two kinds of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Counted in cases, times their draws.
    Analysis,
    /// Counted in updates.
    Simulation,
}

/// Hears how the work is going, from any thread.
pub trait Progress: Sync {
    /// A stage has this much to do in all.
    fn expect(&self, stage: Stage, total: u64);

    /// It has done this much more. A break ends the work with [`Error::Interrupted`].
    fn advance(&self, stage: Stage, amount: u64) -> ControlFlow<()>;

    /// The case with this label has its verdict, though the rest of its analysis and its runs are still to come.
    /// In a large sweep, or under several draws of the features, this is not called.
    fn decide(&self, _label: &str, _verdict: Verdict, _basis: Option<Basis>) {}
}

impl Progress for () {
    fn expect(&self, _: Stage, _: u64) {}

    fn advance(&self, _: Stage, _: u64) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

/// Does jobs somewhere else.
pub trait Workers: Sync {
    /// About how many jobs they like at a time.
    fn capacity(&self) -> usize;

    /// Does each job once, in any order. As soon as one is done, `finished` gets its position and what
    /// [`Experiment::work`](crate::Experiment::work) made of it.
    fn work(&self, jobs: &[Job], finished: &mut dyn FnMut(usize, Vec<Record>))
    -> Result<(), Error>;
}

/// How the work is carried out. None of it changes the results.
#[derive(Clone, Copy)]
pub struct Control<'a> {
    pub(crate) progress: &'a dyn Progress,
    pub(crate) simd: Simd,
    pub(crate) workers: Option<&'a dyn Workers>,
    pub(crate) journal: Option<&'a Path>,
}

impl<'a> Control<'a> {
    /// On the current rayon pool, with the code path that `MEANPATH_SIMD` names or else the widest.
    pub fn new(progress: &'a dyn Progress) -> Result<Self, Error> {
        let simd = Simd::from_environment()
            .map_err(|error| Error::input(format!("MEANPATH_SIMD: {error}")))?;
        Ok(Self { progress, simd, workers: None, journal: None })
    }

    /// Hands the simulation to `workers`.
    pub fn delegating(self, workers: &'a dyn Workers) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// Keeps finished work in a folder, and takes up what the same experiment left there. The caller
    /// sees to it that nobody else uses the folder, and removes it once the results are safe.
    pub fn resuming(self, folder: &'a Path) -> Self {
        Self { journal: Some(folder), ..self }
    }

    pub(crate) fn advance(&self, stage: Stage, amount: u64) -> Result<(), Error> {
        self.progress.advance(stage, amount).continue_value().ok_or(Error::Interrupted)
    }

    /// Fails if the caller has asked to stop.
    pub(crate) fn go_on(&self) -> Result<(), Error> {
        self.advance(Stage::Analysis, 0)
    }
}

//! What is asked of a study, and how much it may spend.

use std::fmt;

use meanpath_sa::Settings;

use crate::Error;

/// How much of the analysis is wanted. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Only the limit, which an error curve needs, and only if that takes no search. The rest of the result means nothing.
    Limit,
    /// The verdict, its basis and the limit, with nothing in words.
    Tally,
    /// The verdict, with its theorems.
    Verdict,
    /// The rate, the moments and the steps to settle.
    Forecast,
    /// What figures need.
    Figures,
}

/// A question to a [`Study`](crate::Study).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The step sizes and the start.
    pub settings: &'a Settings,
    /// How long the runs are; 0 if there will be none.
    pub steps: u64,
    /// The rising steps at which the curves are wanted.
    pub checkpoints: &'a [u64],
    /// How much is wanted.
    pub depth: Depth,
    /// About how many multiplications each part of the verdict and of the steps to settle may take.
    /// With too few, the verdict is `undecided`; it is never another one.
    pub work: f64,
    /// The same for each other part, which is left out with a note.
    pub detail_work: f64,
    /// The error for which the steps are counted; by default 1% of the first.
    pub target_error: Option<f64>,
    /// The two weights of a phase portrait.
    pub plane: [usize; 2],
    /// The seed of the runs that a portrait shows.
    pub seed: u64,
    /// Whether a verdict on a log must be borne out by resamples. If not, it is that of the log as it is.
    pub resamples: bool,
    /// Whether the sentence gives the weights of a short limit. If not, it leaves room for its [value error](crate::Analysis::tell_value_error).
    pub names_weights: bool,
    /// Asked often whether to stop.
    pub interrupt: Interrupt<'a>,
}

impl<'a> Request<'a> {
    /// The default for [`work`](Self::work): some tens of seconds.
    pub const WORK: f64 = 1e11;

    /// The verdict and the forecast under these settings.
    pub fn new(settings: &'a Settings) -> Self {
        Self {
            settings,
            steps: 0,
            checkpoints: &[],
            depth: Depth::Forecast,
            work: Self::WORK,
            detail_work: Self::WORK,
            target_error: None,
            plane: [0, 1],
            seed: 0,
            resamples: true,
            names_weights: true,
            interrupt: Interrupt(&|| false),
        }
    }

    pub(crate) fn budget(&self) -> Budget<'a> {
        Budget { work: self.work, interrupt: self.interrupt }
    }

    pub(crate) fn detail_budget(&self) -> Budget<'a> {
        Budget { work: self.detail_work, interrupt: self.interrupt }
    }

    /// That of a part which takes long and which the verdict does not need. Whoever asks for no
    /// figures wants an answer at once, so it then gets about a second.
    pub(crate) fn spare_budget(&self) -> Budget<'a> {
        let share = if self.depth == Depth::Figures { 1.0 / 3.0 } else { 1.0 / 8.0 };
        Budget { work: share * self.detail_work, interrupt: self.interrupt }
    }
}

/// Says whether the caller wants the analysis to stop. What is unfinished by then is left out.
#[derive(Clone, Copy)]
pub struct Interrupt<'a>(pub &'a (dyn Fn() -> bool + Sync));

impl fmt::Debug for Interrupt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Interrupt")
    }
}

/// What one computation may spend.
#[derive(Clone, Copy)]
pub(crate) struct Budget<'a> {
    work: f64,
    interrupt: Interrupt<'a>,
}

impl Budget<'_> {
    #[cfg(test)]
    pub(crate) fn ample() -> Self {
        Self { work: Request::WORK, interrupt: Interrupt(&|| false) }
    }

    pub(crate) fn work(&self) -> f64 {
        self.work
    }

    /// The work by which methods are chosen. It is never below the default, so that a small budget
    /// cannot make a weaker method stand in for a stronger one.
    pub(crate) fn planned_work(&self) -> f64 {
        self.work.max(Request::WORK)
    }

    pub(crate) fn afford(&self, work: f64) -> Result<(), Error> {
        self.go_on()?;
        if work <= self.work { Ok(()) } else { Err(Error::TooCostly(work)) }
    }

    /// Every long loop calls this.
    pub(crate) fn go_on(&self) -> Result<(), Error> {
        if (self.interrupt.0)() { Err(Error::Interrupted) } else { Ok(()) }
    }
}

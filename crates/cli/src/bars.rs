use std::ops::ControlFlow;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use meanpath::experiment::{Progress, Stage};

/// A progress bar for each stage, on standard error if that is a terminal. They vanish when dropped.
pub(crate) struct Bars {
    all: MultiProgress,
    analysis: ProgressBar,
    simulation: ProgressBar,
}

impl Bars {
    pub(crate) fn new() -> Self {
        let style =
            ProgressStyle::with_template("{prefix:>10} {wide_bar} {percent:>3}%  {eta} left")
                .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = |name| {
            ProgressBar::hidden()
                .with_style(style.clone())
                .with_prefix(name)
                .with_finish(ProgressFinish::AndClear)
        };
        Self {
            all: MultiProgress::new(),
            analysis: bar("analyzing"),
            simulation: bar("simulating"),
        }
    }

    fn bar(&self, stage: Stage) -> &ProgressBar {
        match stage {
            Stage::Analysis => &self.analysis,
            Stage::Simulation => &self.simulation,
        }
    }
}

impl Progress for Bars {
    fn expect(&self, stage: Stage, total: u64) {
        self.all.add(self.bar(stage).clone()).set_length(total);
    }

    fn advance(&self, stage: Stage, amount: u64) -> ControlFlow<()> {
        self.bar(stage).inc(amount);
        ControlFlow::Continue(())
    }
}

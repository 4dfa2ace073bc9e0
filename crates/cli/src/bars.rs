//! What the program shows on standard error once a command has kept its user waiting.

use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use meanpath::analysis::{Basis, Verdict};
use meanpath::experiment::{Progress, Stage};

use crate::tell;

/// A command that is done within this time shows only its result.
const PATIENCE: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(200);

/// The time so far, a bar for each stage, and the verdicts as they come.
pub(crate) struct Bars {
    all: MultiProgress,
    clock: ProgressBar,
    analysis: ProgressBar,
    simulation: ProgressBar,
    /// Those that have not been shown yet.
    verdicts: Mutex<Vec<String>>,
}

/// Does some work, and shows how it goes if it takes long. On a terminal, the bars vanish at its end.
pub(crate) fn watched<T>(work: impl FnOnce(&Bars) -> T) -> T {
    let (bars, (working, done)) = (&Bars::new(), mpsc::channel::<()>());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (began, mut next_line) = (Instant::now(), PATIENCE);
            let mut wait = PATIENCE;
            while done.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                if wait == PATIENCE {
                    bars.all.set_draw_target(ProgressDrawTarget::stderr());
                }
                bars.show();
                // A log gets a line whenever the time has doubled.
                if !io::stderr().is_terminal() && began.elapsed() >= next_line {
                    tell(&bars.as_line(next_line));
                    next_line *= 2;
                }
                wait = TICK;
            }
        });
        let _working = working;
        work(bars)
    })
}

impl Bars {
    fn new() -> Self {
        let bar = |name, template| {
            let style = ProgressStyle::with_template(template)
                .unwrap_or_else(|_| ProgressStyle::default_bar());
            ProgressBar::hidden()
                .with_style(style)
                .with_prefix(name)
                .with_finish(ProgressFinish::AndClear)
        };
        let stage = |name| bar(name, "{prefix:>10} {wide_bar} {percent:>3}%  {eta} left");
        let all = MultiProgress::with_draw_target(ProgressDrawTarget::hidden());
        Self {
            clock: all.add(bar("working", "{prefix:>10} {spinner} {elapsed}")),
            analysis: stage("analyzing"),
            simulation: stage("simulating"),
            all,
            verdicts: Mutex::default(),
        }
    }

    fn bar(&self, stage: Stage) -> &ProgressBar {
        match stage {
            Stage::Analysis => &self.analysis,
            Stage::Simulation => &self.simulation,
        }
    }

    fn show(&self) {
        let verdicts =
            std::mem::take(&mut *self.verdicts.lock().unwrap_or_else(PoisonError::into_inner));
        for verdict in verdicts {
            self.all.suspend(|| tell(&verdict));
        }
        for bar in [&self.clock, &self.analysis, &self.simulation] {
            bar.tick();
        }
    }

    fn as_line(&self, elapsed: Duration) -> String {
        let mut line = format!("working for {} s", elapsed.as_secs());
        for bar in [&self.analysis, &self.simulation] {
            if let Some(total) = bar.length() {
                let percent = (100.0 * bar.position() as f64 / total as f64).floor();
                line += &format!(", {} {percent}%", bar.prefix());
            }
        }
        line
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

    fn decide(&self, label: &str, verdict: Verdict, basis: Option<Basis>) {
        let basis = basis.filter(|_| verdict != Verdict::Undecided);
        let line = basis
            .map_or(format!("{label}: {verdict}"), |basis| format!("{label}: {verdict} ({basis})"));
        self.verdicts.lock().unwrap_or_else(PoisonError::into_inner).push(line);
    }
}

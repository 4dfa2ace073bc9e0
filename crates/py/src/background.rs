use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use meanpath::experiment::{Error, Progress, Stage};
use pyo3::prelude::*;

use crate::{failed, raise};

/// How often Python gets to handle its signals.
const PATIENCE: Duration = Duration::from_millis(50);

#[derive(Default)]
struct Interruption(AtomicBool);

impl Progress for Interruption {
    fn expect(&self, _: Stage, _: u64) {}

    fn advance(&self, _: Stage, _: u64) -> ControlFlow<()> {
        if self.0.load(Ordering::Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

/// Does the work on `threads` other threads (0 for all cores), while this one waits without the GIL.
/// Ctrl-C raises at once, and the work stops at its next report of progress.
pub(crate) fn in_background<T: Send + 'static>(
    py: Python<'_>,
    threads: usize,
    work: impl FnOnce(&dyn Progress) -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .map_err(|error| raise(failed(error)))?;
    let (interruption, waiting) = (Arc::new(Interruption::default()), std::thread::current());
    let progress = interruption.clone();
    let worker = std::thread::spawn(move || {
        let result = pool.install(|| work(&*progress));
        waiting.unpark();
        result
    });
    while !worker.is_finished() {
        py.detach(|| std::thread::park_timeout(PATIENCE));
        py.check_signals().inspect_err(|_| interruption.0.store(true, Ordering::Relaxed))?;
    }
    worker.join().unwrap_or_else(|_| Err(failed("the computation panicked"))).map_err(raise)
}

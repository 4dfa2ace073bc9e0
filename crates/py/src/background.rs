use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use meanpath::experiment::{Error, Progress, Stage};
use pyo3::prelude::*;

use crate::{failed, raise};

/// How often Python gets to handle its signals.
const PATIENCE: Duration = Duration::from_millis(50);
/// How long an interrupted call waits for its work to stop. A single solve can take longer.
const GRACE: Duration = Duration::from_secs(1);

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
/// On Ctrl-C, the work stops at its next report of progress.
pub(crate) fn in_background<T: Send + 'static>(
    py: Python<'_>,
    threads: usize,
    work: impl FnOnce(&dyn Progress) -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    in_background_until(py, threads, |_| Ok(false), work)
}

/// The same, and the work also stops when `should_stop`.
pub(crate) fn in_background_until<T: Send + 'static>(
    py: Python<'_>,
    threads: usize,
    should_stop: impl Fn(Python<'_>) -> PyResult<bool>,
    work: impl FnOnce(&dyn Progress) -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .map_err(|error| raise(failed(error)))?;
    let interruption = Arc::new(Interruption::default());
    let progress = interruption.clone();
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(pool.install(|| work(&*progress))).ok());
    let receiver = Mutex::new(receiver);
    let wait = |time: Duration| {
        py.detach(|| receiver.lock().unwrap_or_else(PoisonError::into_inner).recv_timeout(time))
    };
    let reason = loop {
        match wait(PATIENCE) {
            Ok(result) => return result.map_err(raise),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(raise(failed("the computation panicked")));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        match py.check_signals().and_then(|()| should_stop(py)) {
            Ok(false) => {}
            Ok(true) => break raise(failed("the job was cancelled")),
            Err(signal) => break signal,
        }
    };
    interruption.0.store(true, Ordering::Relaxed);
    wait(GRACE).ok();
    Err(reason)
}

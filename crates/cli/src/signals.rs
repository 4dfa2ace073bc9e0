//! Ctrl-C, and the SIGTERM with which a scheduler ends a job.
//!
//! Finished work is on disk already, so the program just leaves. It waits only for a save to complete.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};

static BUSY: Mutex<()> = Mutex::new(());

pub(crate) fn watch() -> io::Result<()> {
    let has_come = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, has_come.clone())?;
    }
    let watcher = move || {
        while !has_come.load(Ordering::Relaxed) {
            std::thread::sleep(Duration::from_millis(20));
        }
        let _idle = BUSY.lock();
        crate::tell("\ninterrupted");
        std::process::exit(1);
    };
    std::thread::Builder::new().spawn(watcher).map(drop)
}

/// Does something to a folder that a signal should not cut short.
pub(crate) fn undisturbed<T>(work: impl FnOnce() -> T) -> T {
    let _busy = BUSY.lock();
    work()
}

//! Ctrl-C, as a flag that every long wait checks.

use std::{
    io,
    os::fd::AsFd,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::SIGINT;

/// How long a wait may go without looking at the flag.
pub const TICK: Duration = Duration::from_millis(50);

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// A second Ctrl-C, before the first has been dealt with, ends the process at once.
pub fn install() -> io::Result<()> {
    signal_hook::flag::register_conditional_shutdown(SIGINT, 130, Arc::clone(&REQUESTED))?;
    signal_hook::flag::register(SIGINT, Arc::clone(&REQUESTED)).map(drop)
}

pub fn requested() -> bool {
    REQUESTED.load(Relaxed)
}

/// Whether an interrupt was pending. It no longer is.
pub fn take() -> bool {
    REQUESTED.swap(false, Relaxed)
}

pub fn check() -> io::Result<()> {
    if requested() { Err(io::Error::other(Interrupted)) } else { Ok(()) }
}

/// Interrupts `work` if it lasts longer than `limit`, and then gives `None`.
pub fn after<T>(limit: Duration, work: impl FnOnce() -> T) -> Option<T> {
    let (working, ended) = mpsc::channel::<()>();
    let timer = thread::spawn(move || {
        ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) && !REQUESTED.swap(true, Relaxed)
    });
    let outcome = work();
    drop(working);
    let expired = timer.join().expect("the timer does not panic") && take();
    (!expired).then_some(outcome)
}

/// Whether a read would return at once, after waiting up to `patience` or until a signal.
pub fn readable(source: impl AsFd, patience: Duration) -> io::Result<bool> {
    check()?;
    let patience = Timespec::try_from(patience).map_err(io::Error::other)?;
    match poll(&mut [PollFd::new(&source, PollFlags::IN)], Some(&patience)) {
        Err(rustix::io::Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

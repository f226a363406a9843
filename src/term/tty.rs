//! The terminal's modes and size, and putting the modes back on every way out.
#![allow(unsafe_code)]

use std::{
    io, panic, process,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    stdio::{stderr, stdin},
    termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcgetwinsize, tcsetattr},
};
use signal_hook::{consts::*, low_level};

use crate::interrupt;

const PASTE_MARKS_ON: &[u8] = b"\x1B[?2004h";
/// No paste marks, wrapping on, and the cursor visible.
const ORDINARY: &[u8] = b"\x1B[?2004l\x1B[?7h\x1B[?25h";
/// Whatever is below the cursor goes, and the shell gets a line of its own.
const MAKE_WAY: &[u8] = b" \x1B[J\r\n";
/// A stack overflow and a failed allocation end in SIGABRT, and a mapped model that shrinks in SIGBUS.
const FATAL: [i32; 8] = [SIGTERM, SIGHUP, SIGQUIT, SIGABRT, SIGBUS, SIGALRM, SIGUSR1, SIGUSR2];

static FOUND: OnceLock<Termios> = OnceLock::new();
static IS_RAW: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

pub fn size() -> Size {
    let told = tcgetwinsize(stderr()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    told.map_or(Size { columns: 80, rows: 24 }, |size| Size {
        columns: size.ws_col.into(),
        rows: size.ws_row.into(),
    })
}

/// A job in the background shares the screen with the shell, and must not redraw any of it.
pub fn is_in_background() -> bool {
    tcgetpgrp(stderr()).is_ok_and(|group| group != rustix::process::getpgrp())
}

pub fn handle_interrupts() -> io::Result<()> {
    // SAFETY: see `abandon`.
    unsafe { interrupt::install(abandon) }
}

/// Asks for short turns on the CPU, for which Linux 6.12 and later wake a thread ahead of the engine's.
pub fn hurry_this_thread() {
    #[cfg(target_os = "linux")]
    if let Ok(sched_nice) = rustix::process::getpriority_process(None) {
        let wish = libc::sched_attr {
            size: size_of::<libc::sched_attr>() as u32,
            sched_policy: 0,
            sched_flags: (libc::SCHED_FLAG_KEEP_POLICY | libc::SCHED_FLAG_RESET_ON_FORK) as u64,
            sched_nice,
            sched_priority: 0,
            sched_runtime: 100_000,
            sched_deadline: 0,
            sched_period: 0,
        };
        // SAFETY: the kernel reads only `wish`, which states its own size.
        unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const wish, 0) };
    }
}

/// Keys arrive as they are pressed, unechoed, and Ctrl-C and Ctrl-Z are only keys.
pub fn enter_raw_mode() -> io::Result<()> {
    if FOUND.set(tcgetattr(stdin())?).is_ok() {
        guard()?;
    }
    let found = FOUND.get().expect("it has just been set");
    let mut raw = found.clone();
    raw.make_raw();
    raw.output_modes = found.output_modes;
    IS_RAW.store(true, SeqCst);
    tcsetattr(stdin(), OptionalActions::Now, &raw)?;
    Ok(rustix::io::write(stderr(), PASTE_MARKS_ON).map(drop)?)
}

/// Returns whether there was anything to restore.
pub fn restore() -> bool {
    let Some(found) = FOUND.get().filter(|_| IS_RAW.swap(false, SeqCst)) else { return false };
    _ = tcsetattr(stdin(), OptionalActions::Now, found);
    write_unless_stalled(ORDINARY);
    true
}

/// Fit for a signal handler: it reads two atomics and makes system calls, and takes no lock or memory.
fn abandon() {
    if restore() {
        write_unless_stalled(MAKE_WAY);
    }
}

fn write_unless_stalled(bytes: &[u8]) {
    let patience = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };
    if poll(&mut [PollFd::new(&stderr(), PollFlags::OUT)], Some(&patience)) == Ok(1) {
        _ = rustix::io::write(stderr(), bytes);
    }
}

fn guard() -> io::Result<()> {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        abandon();
        report(panic);
        // With one thread gone, the others could wait for ever.
        process::exit(101);
    }));
    for signal in FATAL {
        let handler = move || {
            abandon();
            _ = low_level::emulate_default_handler(signal);
        };
        // SAFETY: both calls are fit for a signal handler.
        unsafe { low_level::register(signal, handler) }?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::{env, fs::File, io::Read, process::Command, thread};

    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

    use super::*;

    /// hako has no way to be made to panic, so this runs itself on a terminal and does so there.
    #[test]
    fn a_panic_on_any_thread_restores_the_terminal() {
        if env::var_os("IS_THE_CHILD").is_some() {
            enter_raw_mode().unwrap();
            _ = thread::spawn(|| panic!("forced")).join();
            process::exit(0);
        }
        let mut screen = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
        let name = ptsname(&screen, Vec::new()).unwrap().into_string().unwrap();
        let side = || File::options().read(true).write(true).open(&name).unwrap();
        let before = format!("{:?}", tcgetattr(&screen));
        let child = Command::new(env::current_exe().unwrap())
            .args(["a_panic_on_any_thread", "--nocapture"])
            .env("IS_THE_CHILD", "1")
            .stdin(side())
            .stderr(side())
            .output();
        let mut shown = Vec::new();
        _ = screen.read_to_end(&mut shown);
        assert_eq!((child.unwrap().status.code(), format!("{:?}", tcgetattr(&screen))), (Some(101), before));
        assert!(shown.starts_with(&[PASTE_MARKS_ON, ORDINARY].concat()));
    }
}

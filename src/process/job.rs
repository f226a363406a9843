//! A command that runs under a [keeper](super::keeper), with no input and no terminal.

use std::{
    io::{self, PipeReader, Read},
    net::Shutdown,
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    process::{Child, Command, ExitStatus},
    sync::{Arc, Mutex, MutexGuard},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use hako_engine::TextStream;

use super::{keeper, output::Clipped, sandbox::Sandbox};
use crate::interrupt::{self, TICK};

/// How long the last processes get to end by themselves, before they count as left in the background.
const STRAGGLERS: Duration = Duration::from_millis(150);
/// The user is shown this much output as it comes, and after that a trickle each second.
const FLOOD_BYTES: usize = 32_000;
const TRICKLE_BYTES: usize = 800;

/// Dropping a job ends every process of it.
pub struct Job {
    keeper: Child,
    /// Brings the command's status, and closes when no process is left.
    line: UnixStream,
    reader: JoinHandle<()>,
    output: Arc<Mutex<Output>>,
    /// Of the command itself, and once the job is over, of the last process that outlived it.
    pub status: Option<ExitStatus>,
    pub is_over: bool,
    pub is_confined: bool,
}

#[derive(Default)]
struct Output {
    unreported: Clipped,
    unshown: Clipped,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Until {
    CommandEnds,
    AllEnd,
}

impl Job {
    pub fn start(command: &Command, sandbox: Option<&Sandbox>) -> io::Result<Self> {
        let ((line, far_end), (pipe, writer)) = (UnixStream::pair()?, io::pipe()?);
        let keeper = keeper::around(command)?
            .stdin(OwnedFd::from(far_end))
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        keeper::instruct(&line, command, sandbox)?;
        let output = Arc::default();
        let shared = Arc::clone(&output);
        let reader = thread::spawn(move || drain(pipe, &shared));
        Ok(Self {
            keeper,
            line,
            reader,
            output,
            status: None,
            is_over: false,
            is_confined: sandbox.is_some(),
        })
    }

    /// Waits for at most `patience`, passing the output to `show` as it comes.
    pub fn watch(&mut self, until: Until, patience: Duration, show: &mut dyn FnMut(&str)) -> io::Result<()> {
        let (mut since, mut patience) = (Instant::now(), patience);
        let (mut shown, mut last_shown) = (0, since);
        let allowance = |shown: usize| FLOOD_BYTES.saturating_sub(shown).max(TRICKLE_BYTES);
        while !self.is_over && since.elapsed() < patience {
            if self.listen()? && until == Until::CommandEnds {
                (since, patience) = (Instant::now(), STRAGGLERS);
            }
            if shown < FLOOD_BYTES || last_shown.elapsed().as_secs() > 0 {
                let text = self.output().unshown.take(allowance(shown));
                show(&text);
                (shown, last_shown) = (shown + text.len(), Instant::now());
            }
        }
        let text = self.output().unshown.take(allowance(shown));
        show(&text);
        Ok(())
    }

    /// Waits one tick for word from the keeper, and returns whether the command has just ended.
    fn listen(&mut self) -> io::Result<bool> {
        if !interrupt::readable(&self.line, TICK)? {
            return Ok(false);
        }
        let mut status = [0; 4];
        if self.line.read_exact(&mut status).is_ok() {
            return Ok(self.status.replace(ExitStatus::from_raw(i32::from_ne_bytes(status))).is_none());
        }
        self.stop();
        Ok(false)
    }

    /// Returns when every process has ended and its output is in.
    pub fn stop(&mut self) {
        _ = self.line.shutdown(Shutdown::Write);
        _ = self.keeper.wait();
        // A process that another user owns cannot be ended, and keeps the pipe open.
        let since = Instant::now();
        while !self.is_over && !self.reader.is_finished() && since.elapsed() < STRAGGLERS {
            thread::sleep(Duration::from_micros(200));
        }
        self.is_over = true;
    }

    /// Lets whatever the command has left behind live on.
    pub fn release(&mut self) {
        _ = self.keeper.kill();
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.keeper.try_wait(), Ok(None))
    }

    /// The output since the last report.
    pub fn report(&mut self, most_bytes: usize) -> String {
        self.output().unreported.take(most_bytes)
    }

    fn output(&self) -> MutexGuard<'_, Output> {
        self.output.lock().expect("the reader does not panic")
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.stop();
    }
}

fn drain(mut pipe: PipeReader, output: &Mutex<Output>) {
    let (mut buffer, mut stream) = (vec![0; 1 << 16], TextStream::default());
    loop {
        let length = pipe.read(&mut buffer).unwrap_or(0);
        let text = stream.push(&buffer[..length], length == 0);
        let mut output = output.lock().expect("the watcher does not panic");
        output.unreported.push(text);
        output.unshown.push(text);
        if length == 0 {
            return;
        }
    }
}

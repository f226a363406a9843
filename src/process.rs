//! Child processes. Nothing else in hako starts one.

use std::{
    collections::VecDeque,
    io::{self, Read},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process_group, setsid};

use crate::interrupt::{self, TICK};

/// hako's own secrets, which commands do not inherit.
const PRIVATE_VARIABLES: [&str; 2] = ["HAKO_API_KEY", "HF_TOKEN"];

pub struct Finished {
    /// `None` if the time ran out.
    pub status: Option<ExitStatus>,
    /// Both streams, with the middle left out if they were long.
    pub output: String,
}

/// A child and everything that it started, all killed on drop.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        _ = self.0.wait();
    }
}

/// Runs a command line in `folder` with no input and no terminal, keeping `most_bytes` of output.
pub fn run_shell(line: &str, folder: &Path, timeout: Duration, most_bytes: usize) -> io::Result<Finished> {
    let (mut pipe, writer) = io::pipe()?;
    let mut group = Group(spawn(line, folder, writer)?);
    let (started, mut ended) = (Instant::now(), None);
    let (mut output, mut buffer, mut open) = (Clipped::new(most_bytes), vec![0; 1 << 16], true);
    // A job left in the background holds the pipe open, so reading stops soon after the shell ends.
    while ended.is_none_or(|(_, at): (_, Instant)| open && at.elapsed() < 2 * TICK)
        && started.elapsed() < timeout
    {
        if !open {
            interrupt::check()?;
            thread::sleep(Duration::from_millis(1));
        } else if interrupt::readable(&pipe, TICK)? {
            let length = pipe.read(&mut buffer)?;
            output.push(&buffer[..length]);
            open = length > 0;
        }
        ended = ended.or(group.0.try_wait()?.map(|status| (status, Instant::now())));
    }
    Ok(Finished { status: ended.map(|(status, _)| status), output: output.into_text() })
}

#[allow(unsafe_code)]
fn spawn(line: &str, folder: &Path, output: io::PipeWriter) -> io::Result<Child> {
    // Models write bash, but not every system has it.
    let mut command = Command::new(if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" });
    command
        .args(["-c", "--", line])
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output);
    for name in PRIVATE_VARIABLES {
        command.env_remove(name);
    }
    // SAFETY: `setsid` is one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
    command.spawn()
}

/// The start and end of a stream.
struct Clipped {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    half: usize,
    left_out: usize,
}

impl Clipped {
    fn new(most_bytes: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), half: most_bytes / 2, left_out: 0 }
    }

    fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        self.left_out += self.tail.drain(..self.tail.len().saturating_sub(self.half)).len();
    }

    fn into_text(mut self) -> String {
        if self.left_out > 0 {
            self.head.extend(format!("\n[{} bytes left out]\n", self.left_out).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

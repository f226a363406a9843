//! The keeper: a second hako that stands between the first and a command.
//!
//! It adopts whatever the command leaves running, so not even a daemon gets away, and ends it all when
//! its line to hako closes, which happens however hako dies.

use std::{
    env,
    ffi::OsString,
    io::{self, Read, Write},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{self, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, setsid, wait};
use serde::{Deserialize, Serialize};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::sandbox::Sandbox;

/// A keeper's only argument. With the command among them, `pkill -f` would hit the keeper too.
pub const FLAG: &str = "--keep-command";
/// Time to remove lock files and the like, between being asked to end and being killed.
const GRACE: Duration = Duration::from_millis(150);
const GIVE_UP: Duration = Duration::from_secs(3);

/// The first line that a keeper reads.
#[derive(Serialize, Deserialize)]
struct Order {
    program: OsString,
    arguments: Vec<OsString>,
    sandbox: Option<Sandbox>,
}

/// A keeper with the command's folder and environment.
pub fn around(command: &Command) -> io::Result<Command> {
    // This link still works after the program's file has been replaced.
    let hako = if cfg!(target_os = "linux") { PathBuf::from("/proc/self/exe") } else { env::current_exe()? };
    let mut keeper = Command::new(hako);
    keeper.arg0("keeper").arg(FLAG);
    if let Some(folder) = command.get_current_dir() {
        keeper.current_dir(folder);
    }
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => keeper.env(name, value),
            None => keeper.env_remove(name),
        };
    }
    Ok(keeper)
}

pub fn instruct(mut line: impl Write, command: &Command, sandbox: Option<&Sandbox>) -> io::Result<()> {
    let arguments = command.get_args().map(OsString::from).collect();
    let order = Order { program: command.get_program().into(), arguments, sandbox: sandbox.cloned() };
    line.write_all((serde_json::to_string(&order)? + "\n").as_bytes())
}

/// Returns its exit code.
pub fn main() -> i32 {
    let command = match start() {
        Ok(command) => command,
        Err(error) => {
            eprintln!("hako: {error:#}");
            // What a shell gives for a command that it cannot run.
            tell(126 << 8);
            return 1;
        }
    };
    thread::spawn(move || {
        _ = io::stdin().read(&mut [0]);
        end_all(command);
    });
    let (mut command_ended, mut last) = (false, None);
    while let Ok(Some((child, status))) = wait(WaitOptions::empty()) {
        if child == command {
            command_ended = true;
            tell(status.as_raw());
        } else if command_ended {
            last = Some(status.as_raw());
        }
    }
    last.into_iter().for_each(tell);
    // Where nothing is adopted, the group is all that there is to go by.
    _ = kill_process_group(command, Signal::KILL);
    0
}

fn tell(status: i32) {
    _ = rustix::io::write(io::stdin(), &status.to_ne_bytes());
}

fn start() -> Result<Pid> {
    setsid()?;
    let order = io::stdin().lines().next().context("no command came")??;
    let Order { program, arguments, sandbox } = &serde_json::from_str(&order)?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    // A sandbox binds one thread and its children, so the keeper itself stays out of their reach.
    let spawn = || {
        sandbox.as_ref().map(Sandbox::enter).transpose().context("cannot set up the sandbox")?;
        let child = Command::new(program).args(arguments).stdin(Stdio::null()).process_group(0).spawn();
        Ok(Pid::from_child(&child.with_context(|| format!("cannot run {}", program.display()))?))
    };
    thread::scope(|scope| scope.spawn(spawn).join().expect("spawning does not panic"))
}

/// The main thread ends the process as soon as no child is left.
fn end_all(group: Pid) {
    let since = Instant::now();
    _ = kill_process_group(group, Signal::TERM);
    thread::sleep(GRACE);
    _ = kill_process_group(group, Signal::KILL);
    // Killing a child makes its children the keeper's own.
    while since.elapsed() < GIVE_UP {
        children().into_iter().for_each(|child| _ = kill_process(child, Signal::KILL));
        thread::sleep(Duration::from_millis(2));
    }
    process::exit(1);
}

fn children() -> Vec<Pid> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    system.refresh_processes_specifics(
        ProcessesToUpdate::All,
        true,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    let keeper = Some(sysinfo::Pid::from_u32(process::id()));
    let children = system.processes().values().filter(|process| process.parent() == keeper);
    children.filter_map(|child| Pid::from_raw(child.pid().as_u32() as i32)).collect()
}

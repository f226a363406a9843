//! Child processes. Nothing else in hako starts one.

mod job;
pub mod keeper;
mod output;
pub mod sandbox;

use std::{
    ffi::OsStr,
    io::{self, Write},
    path::Path,
    process::{Command, ExitStatus, Output, Stdio},
    thread,
};

pub use job::{Job, Until};

use crate::config;

/// A program to run in `folder`, without hako's secrets.
pub fn command(program: impl AsRef<OsStr>, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder);
    for name in config::secret_variables() {
        command.env_remove(name);
    }
    command
}

/// Runs the user's own editor on the terminal. `editor` may have arguments, as git allows.
pub fn edit(editor: &str, file: &Path) -> io::Result<ExitStatus> {
    command("sh", Path::new(".")).args(["-c", &format!("{editor} \"$@\""), editor]).arg(file).status()
}

/// Gives text to a helper that may stay behind to hold it, as those for the clipboard do.
pub fn hand_over(command: &mut Command, input: &[u8]) -> io::Result<ExitStatus> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let written = child.stdin.take().expect("a pipe was asked for").write_all(input);
    child.wait().and_then(|status| written.map(|()| status))
}

/// Runs a quick helper that starts nothing of the user's. Anything else is a [`Job`].
pub fn capture(command: &mut Command, input: &[u8]) -> io::Result<Output> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut pipe = child.stdin.take().expect("a pipe was asked for");
    thread::scope(|scope| {
        scope.spawn(move || pipe.write_all(input));
        child.wait_with_output()
    })
}

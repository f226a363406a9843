//! `run_shell`.

use std::{os::unix::process::ExitStatusExt, time::Duration};

use anyhow::Result;

use crate::{process, workspace::Workspace};

pub fn run_shell(
    workspace: &Workspace,
    command: &str,
    timeout: Duration,
    most_bytes: usize,
) -> Result<String> {
    let process::Finished { status, output } =
        process::run_shell(command, workspace.root(), timeout, most_bytes)?;
    let ending = match status.map(|status| (status.code(), status.signal())) {
        Some((Some(code), _)) => format!("exit {code}"),
        Some((None, signal)) => format!("killed by signal {}", signal.unwrap_or_default()),
        None => format!("timed out after {} s", timeout.as_secs()),
    };
    let line_end = if output.is_empty() || output.ends_with('\n') { "" } else { "\n" };
    Ok(format!("{output}{line_end}[{ending}]"))
}

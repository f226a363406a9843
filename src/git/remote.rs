//! Copies of other people's repositories.

use std::{path::Path, process::Command, time::Duration};

use anyhow::{Context, Result, ensure};

use super::Git;
use crate::{
    event::human_time,
    process::{Job, Until},
};

const PATIENCE: Duration = Duration::from_mins(10);
const MAX_COMPLAINT_BYTES: usize = 1000;

/// The newest commit of `address`, in the folder `into`, which is empty or missing. A `#NAME` after the
/// address picks a branch or tag.
pub fn clone(address: &str, into: &Path) -> Result<()> {
    let (address, branch) = address.split_once('#').unwrap_or((address, ""));
    let branch = (!branch.is_empty()).then(|| format!("--branch={branch}"));
    let mut git = Git { folder: Path::new("."), index: None }.command(&["clone", "--quiet", "--depth=1"]);
    git.args(branch).arg("--").arg(address).arg(into);
    transfer(&mut git).context("cannot clone the repository")
}

/// As a job, it can be interrupted, and cannot ask for a password on hako's terminal.
fn transfer(git: &mut Command) -> Result<()> {
    let mut job = Job::start(git.env("GIT_TERMINAL_PROMPT", "0"), None)?;
    job.watch(Until::CommandEnds, PATIENCE, &mut |_| {})?;
    job.stop();
    let status = job.status.with_context(|| format!("git took over {}", human_time(PATIENCE)))?;
    ensure!(status.success(), "git: {}", job.report(MAX_COMPLAINT_BYTES).trim());
    Ok(())
}

/// What `source` stands for: itself if it is an address, and for `owner/repo` that repository on GitHub.
pub fn address(source: &str) -> Result<String> {
    let is_name = |name: &str| {
        name.starts_with(char::is_alphanumeric)
            && name.chars().all(|c| c.is_alphanumeric() || "-_.#".contains(c))
    };
    if source.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name)) {
        return Ok(format!("https://github.com/{source}"));
    }
    ensure!(source.contains(':'), "there is no {source} here, and it is no address or owner/repo");
    Ok(source.into())
}

/// The last part of a path or an address.
pub fn name(source: &str) -> &str {
    let path = source.split(['#', '?']).next().unwrap_or_default().trim_end_matches('/');
    path.rsplit(['/', ':']).next().unwrap_or_default().trim_suffix(".git")
}

pub fn init(folder: &Path) -> Result<()> {
    Git { folder, index: None }.bytes(&["init", "--quiet"]).map(drop)
}

/// Whether the folder itself is a clone. One that is only inside a repository is not.
pub fn has_origin(folder: &Path) -> bool {
    folder.join(".git").exists()
        && Git { folder, index: None }.bytes(&["remote", "get-url", "origin"]).is_ok()
}

/// Moves forward only, and back again unless `check` passes. The user's own changes stay either way.
/// Returns whether there was anything new.
pub fn pull(folder: &Path, check: impl FnOnce() -> Result<()>) -> Result<bool> {
    let git = Git { folder, index: None };
    let before = git.line(&["rev-parse", "HEAD"])?;
    transfer(&mut git.command(&["pull", "--quiet", "--ff-only", "--no-rebase"]))?;
    let has_moved = git.line(&["rev-parse", "HEAD"])? != before;
    if has_moved && let Err(error) = check() {
        git.bytes(&["reset", "--quiet", "--keep", &before])?;
        return Err(error.context("the earlier version stays"));
    }
    Ok(has_moved)
}

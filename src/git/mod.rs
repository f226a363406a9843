//! The user's own `git`. It knows nothing of sessions or permissions.

mod commit;
mod remote;

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

pub use commit::Draft;
pub use remote::{address, clone, has_origin, init, name, pull};

use crate::{
    process,
    workspace::{MAX_FILE_BYTES, disk, resolve, text::plain},
};

/// Runs git in one folder, on the repository's own index or another.
#[derive(Clone, Copy)]
struct Git<'a> {
    folder: &'a Path,
    index: Option<&'a Path>,
}

impl Git<'_> {
    fn command(self, arguments: &[&str]) -> Command {
        let mut command = process::command("git", self.folder);
        command.args(arguments).envs(self.index.map(|index| ("GIT_INDEX_FILE", index)));
        command
    }

    fn feed(self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        finish(&mut self.command(arguments), input)
    }

    fn bytes(self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.feed(arguments, &[])
    }

    fn line(self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments)?).trim_end().to_owned())
    }

    /// A path that `rev-parse` gives.
    fn path(self, query: &[&str]) -> Result<PathBuf> {
        let answer = self.bytes(&[&["rev-parse"], query].concat())?;
        Ok(self.folder.join(OsStr::from_bytes(answer.trim_suffix(b"\n"))))
    }
}

fn finish(command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    let output = process::capture(command, input).context("cannot run git")?;
    ensure!(output.status.success(), "git: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}

/// git's version, and whether it knows who the user is.
pub fn describe(folder: &Path) -> Result<(String, bool)> {
    let git = Git { folder, index: None };
    Ok((git.line(&["--version"])?, git.line(&["var", "GIT_COMMITTER_IDENT"]).is_ok()))
}

/// The hooks' folder and every settings file that git obeys in `folder`. Asking runs none of them.
pub fn control_paths(folder: &Path) -> Vec<PathBuf> {
    let git = Git { folder, index: None };
    let Ok(repository) = git.path(&["--absolute-git-dir"]) else { return Vec::new() };
    // With an absolute GIT_DIR, the origins are absolute too.
    let mut list = git.command(&["config", "--list", "--show-origin", "--name-only", "-z"]);
    let listing = finish(list.env("GIT_DIR", repository), &[]).unwrap_or_default();
    let origins = listing.split(|&byte| byte == 0).filter_map(|field| field.strip_prefix(b"file:"));
    let mut paths: Vec<_> = origins.map(|origin| folder.join(OsStr::from_bytes(origin))).collect();
    paths.dedup();
    paths.extend(git.path(&["--git-path", "hooks"]));
    paths
}

/// Keeps files out of `git status` without touching any that is tracked. Outside a repository it does nothing.
pub fn exclude(folder: &Path, pattern: &str) -> Result<()> {
    let Ok(path) = (Git { folder, index: None }).path(&["--git-path", "info/exclude"]) else { return Ok(()) };
    let (path, mut rules) = (resolve(&path)?, disk::read_if_any(&path, MAX_FILE_BYTES)?.unwrap_or_default());
    if !plain(&rules).lines().any(|line| line == pattern) {
        rules.extend(rules.last().is_some_and(|&last| last != b'\n').then_some(b'\n'));
        rules.extend(format!("{pattern}\n").bytes());
        disk::replace(&path, &rules).with_context(|| path.display().to_string())?;
    }
    Ok(())
}

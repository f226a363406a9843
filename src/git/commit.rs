//! Commits given changes and nothing else, by making them again in an index of their own. The user's
//! staged and unstaged work stays where it was, also in the same files.

use std::{
    collections::HashSet,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use super::{Git, finish};
use crate::{
    event::{Event, Frontend},
    process::{Job, Until},
    workspace::{Revision, disk},
};

/// A commit now would conclude the operation that these refs and folders belong to.
const PENDING_REFS: [&str; 3] = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"];
const PENDING_FOLDERS: [&str; 2] = ["rebase-merge", "rebase-apply"];
const INDEX: &str = "index";
const HOOK_TIME: Duration = Duration::from_secs(1800);

/// A commit in the making.
pub struct Draft {
    /// Git's commands agree on what a path means only at the top of the work tree.
    top: PathBuf,
    repository: PathBuf,
    scratch: TempDir,
    head: Option<String>,
    files: Vec<(String, Vec<Revision>)>,
}

struct Entry {
    mode: String,
    /// As it would be checked out.
    content: Vec<u8>,
}

impl Draft {
    pub fn new(folder: &Path) -> Result<Self> {
        let top = Git { folder, index: None }.path(&["--show-toplevel"])?;
        let git = Git { folder: &top, index: None };
        let repository = git.path(&["--absolute-git-dir"])?;
        let pending = PENDING_REFS.iter().any(|name| resolve(git, name).is_some())
            || PENDING_FOLDERS.iter().any(|name| repository.join(name).exists());
        ensure!(!pending, "git is in the middle of a merge, rebase, cherry-pick or revert");
        let scratch = tempfile::Builder::new().prefix("hako-").tempdir_in(&repository)?;
        let head = resolve(git, "HEAD");
        // Starting from the real index keeps a sparse checkout's marks, and spares git rereading every file.
        let mut read_tree = git.command(&["read-tree", "--no-recurse-submodules", "--index-output"]);
        read_tree.arg(scratch.path().join(INDEX));
        match &head {
            Some(head) => read_tree.args(["--reset", "-i", head]),
            None => read_tree.arg("--empty"),
        };
        finish(&mut read_tree, &[])?;
        Ok(Self { top, repository, scratch, head, files: Vec::new() })
    }

    /// Adds a file's changes, in order, and returns them unless the last commit has them. The error says
    /// why they cannot be committed apart from the user's.
    pub fn add(&mut self, file: &Path, revisions: Vec<Revision>) -> Result<&[Revision]> {
        let name = file
            .strip_prefix(&self.top)
            .ok()
            .and_then(Path::to_str)
            .context("it is outside the repository")?;
        let mut folders = file.ancestors().take_while(|folder| *folder != self.top);
        ensure!(!folders.any(|folder| folder.join(".git").exists()), "it belongs to another repository");
        let git = Git { folder: &self.top, index: Some(&self.scratch.path().join(INDEX)) };
        ensure!(git.bytes(&["check-ignore", "--quiet", &format!("./{name}")]).is_err(), "git ignores it");
        if !stage(git, name, &revisions)? {
            return Ok(&[]);
        }
        Ok(&self.files.push_mut((name.to_owned(), revisions)).1)
    }

    /// Runs the hooks, and returns the commit's short name.
    pub fn commit(self, message: &str, front: &mut dyn Frontend) -> Result<String> {
        let git = Git { folder: &self.top, index: None };
        let _lock = disk::lock_folder(&self.repository);
        ensure!(resolve(git, "HEAD") == self.head, "another commit was made meanwhile; try :commit again");
        let staged_work = match self.head {
            Some(_) => names(git, &["diff-index", "--cached", "--name-only", "-z", "HEAD"])?,
            None => names(git, &["ls-files", "-z"])?,
        };

        let index = self.scratch.path().join(INDEX);
        let command =
            Git { index: Some(&index), ..git }.command(&["commit", "--quiet", "--message", message]);
        let mut job = Job::start(&command, None)?;
        let watched = job.watch(Until::CommandEnds, HOOK_TIME, &mut |text| front.show(Event::Output(text)));
        // Git's own upkeep, and the user's hooks, may go on in the background.
        if job.status.is_some() {
            job.release();
        }
        job.stop();
        // Even an interrupted git may have made its commit.
        if resolve(git, "HEAD") == self.head {
            watched?;
            bail!("git or one of its hooks refused the commit");
        }

        // Left as it is, the real index would look like the staged reversal of this commit.
        // A hook may have added files of its own.
        let committed =
            names(git, &["diff-tree", "-r", "--root", "--no-commit-id", "--name-only", "-z", "HEAD"])?;
        let clean: Vec<_> = committed.difference(&staged_work).flat_map(|name| [&name[..], b"\0"]).collect();
        if !clean.is_empty() {
            let reset = [
                "--literal-pathspecs",
                "reset",
                "--quiet",
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
                "HEAD",
            ];
            git.feed(&reset, &clean.concat())
                .context("committed, but the index was not brought up to date")?;
        }
        for (name, revisions) in self.files.iter().filter(|(name, _)| staged_work.contains(name.as_bytes())) {
            if let Err(error) = stage(git, name, revisions) {
                front.show(Event::Warning(&format!(
                    "your staged {name} lacks the committed change: {error:#}"
                )));
            }
        }
        git.line(&["rev-parse", "--short", "HEAD"])
    }
}

fn resolve(git: Git, name: &str) -> Option<String> {
    git.line(&["rev-parse", "--quiet", "--verify", name]).ok()
}

fn names(git: Git, query: &[&str]) -> Result<HashSet<Vec<u8>>> {
    Ok(git.bytes(query)?.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(Vec::from).collect())
}

/// Makes the changes to the index's version of a file, and returns whether that altered it.
fn stage(git: Git, name: &str, revisions: &[Revision]) -> Result<bool> {
    let old = entry(git, name)?;
    let old_content = old.as_ref().map(|old| old.content.clone());
    let content = revisions.iter().try_fold(old_content.clone(), |content, revision| {
        ensure!(
            content.is_some() || revision.before.is_none() || revision.after.is_none(),
            "git does not track it"
        );
        // Git may keep other line ends than the file has.
        let filtered = |side: &Option<Vec<u8>>| {
            side.as_ref().map(|side| checked_out(git, name, &store(git, name, side)?)).transpose()
        };
        let revision = Revision { before: filtered(&revision.before)?, after: filtered(&revision.after)? };
        revision.replay(content).ok().context("it has uncommitted changes of yours in the same place")
    })?;
    if content == old_content {
        return Ok(false);
    }
    let Some(content) = content else {
        return git.bytes(&["update-index", "--force-remove", "--", name]).map(|_| true);
    };
    let executable =
        git.folder.join(name).metadata().is_ok_and(|file| file.permissions().mode() & 0o100 != 0);
    let mode = old.map_or(if executable { "100755" } else { "100644" }.into(), |old| old.mode);
    git.bytes(&["update-index", "--add", "--cacheinfo", &mode, &store(git, name, &content)?, name])?;
    Ok(true)
}

fn entry(git: Git, name: &str) -> Result<Option<Entry>> {
    let listing = git.line(&["--literal-pathspecs", "ls-files", "--stage", "--", name])?;
    let [mode, object, ..] = listing.split(' ').collect::<Vec<_>>()[..] else { return Ok(None) };
    Ok(Some(Entry { mode: mode.into(), content: checked_out(git, name, object)? }))
}

fn store(git: Git, path: &str, content: &[u8]) -> Result<String> {
    let object = git.feed(&["hash-object", "-w", "--stdin", "--path", path], content)?;
    Ok(String::from_utf8(object)?.trim().to_owned())
}

fn checked_out(git: Git, path: &str, object: &str) -> Result<Vec<u8>> {
    git.bytes(&["cat-file", "--filters", "--path", path, object])
}

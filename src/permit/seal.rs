//! Notices when a command changes the files that git or hako obey, which Landlock cannot prevent.
//!
//! A seal records those files before a command runs, and afterwards keeps only those that changed.
//! So a seal that differs from the files, even after a crash, is a change that awaits approval.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::Write,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use anyhow::Result;
use ignore::WalkBuilder;
use serde::{Deserialize, Serialize};

use super::trust::record;
use crate::{
    config::{self, OWN_PATHS, PROJECT_FILE},
    event::Frontend,
    git, interrupt,
    tool::guarded::{HOOK_FILES, is_exposed_context},
    workspace::{MAX_FILE_BYTES, disk, resolve},
};

/// A hooks' folder can be any folder, however large.
const MAX_FILES_UNDER_A_PATH: usize = 5000;

pub struct Seal {
    project: PathBuf,
    path: PathBuf,
    stored: Stored,
    /// Shows other instances that commands are still running.
    lock: Option<File>,
}

/// `None` is no file.
type Fingerprints = BTreeMap<String, Option<String>>;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// The commands have ended, and `files` has only those that they changed.
    closed: bool,
    files: Fingerprints,
    /// The project's settings as they were, which hold until a change to them is approved.
    settings: String,
}

impl Stored {
    fn close(&mut self, path: &Path, now: &Fingerprints) -> Result<()> {
        self.cover(now);
        self.files.retain(|name, then| differs(name, then, now));
        self.closed = true;
        if self.files.is_empty() {
            disk::if_found(fs::remove_file(path))?;
            return Ok(());
        }
        Ok(disk::replace(path, &serde_json::to_vec(self)?)?)
    }

    /// An open seal also vouches that there were no other files.
    fn cover(&mut self, now: &Fingerprints) {
        for name in now.keys().filter(|_| !self.closed) {
            self.files.entry(name.clone()).or_default();
        }
    }
}

fn differs(name: &str, then: &Option<String>, now: &Fingerprints) -> bool {
    then != now.get(name).unwrap_or(&None)
}

impl Seal {
    pub fn place(project: &Path) -> Result<Self> {
        let folder = record("seals", project)?;
        let settings = config::read_text(&project.join(PROJECT_FILE)).unwrap_or_default();
        let stored = Stored { version: 1, closed: false, files: fingerprints(project), settings };
        // Ctrl-C may have cut git's answer short.
        interrupt::check()?;
        let path =
            folder.join(format!("{:020}.json", SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos()));
        let write = || {
            disk::make_private_folder(&folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            draft.write_all(&serde_json::to_vec(&stored)?)?;
            // Some network file systems have no locks.
            _ = draft.as_file().lock();
            anyhow::Ok(draft.persist(&path)?)
        };
        // A full disk must not block the command that would free it.
        let lock = write().ok();
        Ok(Self { project: project.to_owned(), path, stored, lock })
    }

    pub fn is_stored(&self) -> bool {
        self.lock.is_some()
    }
}

impl Drop for Seal {
    fn drop(&mut self) {
        // If this fails, the next review closes it.
        _ = self.stored.close(&self.path, &fingerprints(&self.project));
    }
}

/// For a scratch project that is about to be removed.
pub fn discard_all(project: &Path) {
    _ = record("seals", project).map(std::fs::remove_dir_all);
}

/// What commands have changed, and the user has not approved.
pub struct Tampering {
    /// The files' names, as a list in prose.
    pub files: String,
    /// If the project's settings are among them.
    pub earlier_settings: Option<String>,
}

/// If a file whose name starts with `prefix` has changed, asks before hako goes on to `purpose`.
pub fn review(
    project: &Path,
    prefix: &str,
    purpose: &str,
    front: &mut dyn Frontend,
) -> Result<Option<Tampering>> {
    let mut seals = stored_seals(project)?;
    let concerns = |name: &String| name.starts_with(prefix);
    if seals.values().all(|seal| seal.closed && !seal.files.keys().any(concerns)) {
        return Ok(None);
    }
    // A file's last approved state is in the oldest seal that has it.
    let (now, mut approved) = (fingerprints(project), BTreeMap::new());
    for (path, seal) in &mut seals {
        if !seal.closed && File::open(path).is_ok_and(|file| file.try_lock().is_ok()) {
            seal.close(path, &now)?;
        }
        seal.cover(&now);
        for (name, then) in &seal.files {
            approved.entry(name.clone()).or_insert_with(|| (then.clone(), seal.settings.clone()));
        }
    }
    approved.retain(|name, (then, _)| differs(name, then, &now));
    if approved.keys().any(concerns) {
        let files = approved.keys().cloned().collect::<Vec<_>>().join(", ");
        if !front.confirm(&format!("A command changed {files}. Approve that, and {purpose}?"))? {
            let earlier_settings = approved.remove(PROJECT_FILE).map(|(_, settings)| settings);
            return Ok(Some(Tampering { files, earlier_settings }));
        }
    } else if !approved.is_empty() {
        return Ok(None);
    }
    for (path, _) in seals.iter().filter(|(_, seal)| seal.closed) {
        disk::if_found(fs::remove_file(path))?;
    }
    Ok(None)
}

/// Before git runs. A worktree or subfolder obeys hooks that another project's commands can reach.
pub fn review_for_git(project: &Path, front: &mut dyn Frontend) -> Result<Option<Tampering>> {
    let roots: Vec<_> = roots(project).iter().filter_map(|root| resolve(root).ok()).collect();
    let projects: BTreeSet<_> = roots.iter().flat_map(|root| root.ancestors()).chain([project]).collect();
    projects.into_iter().find_map(|project| review(project, "", "run git", front).transpose()).transpose()
}

/// From the oldest. A damaged one vouches for no file.
fn stored_seals(project: &Path) -> Result<BTreeMap<PathBuf, Stored>> {
    let entries = record("seals", project)?.read_dir().into_iter().flatten().flatten();
    let paths = entries.map(|entry| entry.path()).filter(|path| path.extension() == Some("json".as_ref()));
    let stored = |path| Some((serde_json::from_slice(&fs::read(&path).ok()?).unwrap_or_default(), path));
    Ok(paths.filter_map(stored).map(|(seal, path)| (path, seal)).collect())
}

/// Whether git or hako obeys the file at this real path, perhaps through a link or a setting.
pub fn controls(project: &Path, file: &Path) -> bool {
    let roots = roots(project);
    let paths = roots.iter().cloned().chain(roots.iter().flat_map(|root| files_under(root)));
    paths.filter_map(|path| resolve(&path).ok()).any(|real| file.starts_with(real))
}

fn roots(project: &Path) -> Vec<PathBuf> {
    // In the home folder, `.hako` is hako's own, and out of a sandboxed command's reach.
    let named = [PROJECT_FILE, ".hako", ".git/hooks", ".git/config"]
        .iter()
        .chain(&HOOK_FILES)
        .map(|name| project.join(name));
    named
        .filter(|path| !resolve(path).is_ok_and(|real| OWN_PATHS.contains(&real)))
        .chain(git::control_paths(project))
        .collect()
}

fn files_under(root: &Path) -> impl Iterator<Item = PathBuf> {
    let mut walk = WalkBuilder::new(root);
    let entries =
        walk.standard_filters(false).follow_links(true).sort_by_file_name(Ord::cmp).build().flatten();
    let files = entries.map(|entry| entry.into_path()).filter(|path| !path.is_dir());
    files.filter(|path| path.extension() != Some("sample".as_ref())).take(MAX_FILES_UNDER_A_PATH)
}

fn fingerprints(project: &Path) -> Fingerprints {
    let fingerprint = |path: PathBuf| {
        let file = path.metadata().ok()?;
        let content =
            disk::read(&path, MAX_FILE_BYTES).map_or_else(|_| format!("{}", file.ctime()), disk::digest);
        let name = path.trim_prefix(project).to_string_lossy().into_owned();
        Some((name, Some(format!("{:o} {content}", file.mode()))))
    };
    let roots: BTreeSet<_> = roots(project).into_iter().collect();
    // Nothing runs from that file, and hako itself rewrites it while commands run.
    let files = roots.iter().flat_map(|root| files_under(root));
    files.filter(|path| !is_exposed_context(path.trim_prefix(project))).filter_map(fingerprint).collect()
}

//! Notices when a command changes the files that git or hako obey, which Landlock cannot prevent.
//!
//! A seal records those files before a command runs, and is removed afterwards if they are the same.
//! So a seal that differs from the files, even after a crash, is a change that awaits approval.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::Write,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result};
use ignore::WalkBuilder;
use serde::{Deserialize, Serialize};

use super::trust::record;
use crate::{
    config::{self, PROJECT_FILE},
    event::Frontend,
    git,
    tool::guarded::HOOK_FILES,
    workspace::{MAX_FILE_BYTES, disk, resolve},
};

/// A hooks' folder can be any folder, however large.
const MAX_FILES_UNDER_A_PATH: usize = 5000;
const MAX_FILES_NAMED: usize = 8;

pub struct Seal {
    project: PathBuf,
    path: PathBuf,
    files: Fingerprints,
    /// Shows other instances that commands are still running.
    _lock: File,
}

type Fingerprints = BTreeMap<String, String>;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    version: u32,
    files: Fingerprints,
    /// The project's settings as they were, which hold until the change is approved.
    settings: String,
}

impl Seal {
    pub fn place(project: &Path) -> Result<Self> {
        let folder = record("seals", project)?;
        let settings = config::read_text(&project.join(PROJECT_FILE)).unwrap_or_default();
        let stored = Stored { version: 1, files: fingerprints(project), settings };
        let write = || {
            disk::make_private_folder(&folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            draft.write_all(&serde_json::to_vec(&stored)?)?;
            draft.as_file().lock()?;
            let path =
                folder.join(format!("{:020}.json", SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos()));
            anyhow::Ok((draft.persist(&path)?, path))
        };
        let (_lock, path) = write().with_context(|| format!("cannot write to {}", folder.display()))?;
        Ok(Self { project: project.to_owned(), path, files: stored.files, _lock })
    }
}

impl Drop for Seal {
    fn drop(&mut self) {
        if fingerprints(&self.project) == self.files {
            _ = fs::remove_file(&self.path);
        }
    }
}

/// What commands have changed, and the user has not approved.
pub struct Tampering {
    /// The files' names, as a list in prose.
    pub files: String,
    pub earlier_settings: String,
}

/// Asks about any changed files for which `matters` holds, before hako goes on to `purpose`.
pub fn review(
    project: &Path,
    matters: impl Fn(&str) -> bool,
    purpose: &str,
    front: &mut dyn Frontend,
) -> Result<Option<Tampering>> {
    let entries = disk::if_found(record("seals", project)?.read_dir())?.into_iter().flatten().flatten();
    let paths: BTreeSet<_> =
        entries.map(|entry| entry.path()).filter(|path| path.extension() == Some("json".as_ref())).collect();
    if paths.is_empty() {
        return Ok(None);
    }
    let (now, mut changed, mut earlier_settings) = (fingerprints(project), BTreeSet::new(), None);
    for path in &paths {
        let Some(bytes) = disk::read_if_any(path, u64::MAX)? else { continue };
        // A damaged seal vouches for nothing.
        let then: Stored = serde_json::from_slice(&bytes).unwrap_or_default();
        let names = then.files.keys().chain(now.keys());
        changed.extend(names.filter(|&name| then.files.get(name) != now.get(name)).cloned());
        if changed.iter().any(|name| matters(name)) {
            earlier_settings.get_or_insert(then.settings);
        }
    }
    if !changed.is_empty() {
        let Some(earlier_settings) = earlier_settings else { return Ok(None) };
        let mut files = changed.iter().take(MAX_FILES_NAMED).cloned().collect::<Vec<_>>().join(", ");
        if changed.len() > MAX_FILES_NAMED {
            files += &format!(" and {} more", changed.len() - MAX_FILES_NAMED);
        }
        if !front.confirm(&format!("A command changed {files}. Approve that, and {purpose}?"))? {
            return Ok(Some(Tampering { files, earlier_settings }));
        }
    }
    for path in paths.iter().filter(|path| File::open(path).is_ok_and(|seal| seal.try_lock().is_ok())) {
        disk::if_found(fs::remove_file(path))?;
    }
    Ok(None)
}

/// Whether git or hako obeys the file at this real path, perhaps through a link or a setting.
pub fn controls(project: &Path, file: &Path) -> bool {
    let roots = roots(project);
    let paths = roots.iter().cloned().chain(roots.iter().flat_map(|root| files_under(root)));
    paths.filter_map(|path| resolve(&path).ok()).any(|real| file.starts_with(real))
}

fn roots(project: &Path) -> Vec<PathBuf> {
    // In the home folder, `.hako` is hako's own, and out of a sandboxed command's reach.
    let own = config::home().ok().and_then(|home| resolve(&home).ok());
    let named =
        [".hako", ".git/hooks", ".git/config"].iter().chain(&HOOK_FILES).map(|name| project.join(name));
    named.filter(|path| resolve(path).ok() != own).chain(git::control_paths(project)).collect()
}

fn files_under(root: &Path) -> impl Iterator<Item = PathBuf> {
    let mut walk = WalkBuilder::new(root);
    let entries =
        walk.standard_filters(false).follow_links(true).sort_by_file_name(Ord::cmp).build().flatten();
    let files =
        entries.take(MAX_FILES_UNDER_A_PATH).map(|entry| entry.into_path()).filter(|path| !path.is_dir());
    files.filter(|path| path.extension() != Some("sample".as_ref()))
}

fn fingerprints(project: &Path) -> Fingerprints {
    let fingerprint = |path: PathBuf| {
        let file = path.metadata().ok()?;
        let content =
            disk::read(&path, MAX_FILE_BYTES).map_or_else(|_| format!("{}", file.ctime()), disk::digest);
        let name = path.strip_prefix(project).unwrap_or(&path).to_string_lossy().into_owned();
        Some((name, format!("{:o} {content}", file.mode())))
    };
    let roots: BTreeSet<_> = roots(project).into_iter().collect();
    roots.iter().flat_map(|root| files_under(root)).filter_map(fingerprint).collect()
}

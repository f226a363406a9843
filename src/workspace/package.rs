//! Installs and removes folders of the user's, such as skills and plugins, whole or not at all.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use ignore::WalkBuilder;
use tempfile::TempDir;

use super::disk;
use crate::event::human_size;

const MAX_FILES: usize = 5000;
const MAX_BYTES: u64 = 100_000_000;

/// A hidden place beside the one that it is meant for.
pub struct Staged(TempDir);

impl Staged {
    pub fn in_folder(folder: &Path) -> Result<Self> {
        let make =
            || disk::make_private_folder(folder).and_then(|()| TempDir::with_prefix_in(".new-", folder));
        make().map(Self).with_context(|| folder.display().to_string())
    }

    /// Nothing is there yet.
    pub fn path(&self) -> PathBuf {
        self.0.path().join("new")
    }

    pub fn install(self, to: &Path) -> Result<()> {
        ensure!(to.symlink_metadata().is_err(), "{} is there already; remove it first", to.display());
        fs::rename(self.path(), to).with_context(|| to.display().to_string())
    }
}

/// The files under a folder, without git's own, and without following links.
pub fn files(folder: &Path) -> impl Iterator<Item = Result<PathBuf>> + use<> {
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != ".git");
    let is_folder = |entry: &ignore::DirEntry| entry.file_type().is_some_and(|kind| kind.is_dir());
    walk.build().filter(move |entry| !entry.as_ref().is_ok_and(is_folder)).map(|entry| Ok(entry?.into_path()))
}

/// `from` is a real path. A link is copied as the file that it leads to, which must be in the folder too.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let (files, mut bytes) = (files(from).take(MAX_FILES + 1).collect::<Result<Vec<_>>>()?, 0);
    ensure!(files.len() <= MAX_FILES, "{} has over {MAX_FILES} files", from.display());
    for file in files {
        let name = file.strip_prefix(from)?;
        let real = file.canonicalize().ok().filter(|real| real.starts_with(from) && real.is_file());
        let real = real.with_context(|| format!("{} is not a file of its folder's own", name.display()))?;
        bytes += real.metadata()?.len();
        ensure!(bytes <= MAX_BYTES, "{} holds over {}", from.display(), human_size(MAX_BYTES));
        let copy = to.join(name);
        fs::create_dir_all(copy.parent().unwrap_or(to))?;
        fs::copy(real, copy)?;
    }
    Ok(())
}

/// Of a link, only the link goes.
pub fn remove(path: &Path) -> Result<()> {
    let removed = if path.is_file() { fs::remove_file(path) } else { fs::remove_dir_all(path) };
    removed.with_context(|| path.display().to_string())
}

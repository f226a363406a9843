//! Folders whose files reach a prompt unasked: guides, rules, skills, commands and plugins.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{disk, text::plain};
use crate::event::human_size;

pub const MAX_TEXT_BYTES: u64 = 200_000;
const MAX_ENTRIES: usize = 5000;

/// The home folder, or a trusted project.
#[derive(Clone)]
pub struct Shelf {
    pub root: PathBuf,
    /// For a project: whether a real path may be read, since its links could lead anywhere.
    pub admits: Option<fn(root: &Path, real: &Path) -> bool>,
}

impl Shelf {
    /// For a folder that came from someone else.
    pub fn confined_to(folder: &Path) -> Result<Self> {
        Ok(Self { root: folder.canonicalize()?, admits: Some(|root, real| real.starts_with(root)) })
    }

    pub fn is_users(&self) -> bool {
        self.admits.is_none()
    }

    /// A path on it, as the user knows it.
    pub fn name(&self, path: &Path) -> String {
        match path.strip_prefix(&self.root) {
            Ok(rest) if self.is_users() => format!("~/{}", rest.display()),
            rest => rest.unwrap_or(path).display().to_string(),
        }
    }

    pub fn check(&self, path: &Path) -> Result<PathBuf> {
        let real = path.canonicalize().with_context(|| self.name(path))?;
        let is_safe = self.admits.is_none_or(|admits| admits(&self.root, &real));
        ensure!(is_safe, "{} leads outside the project, or to a file that may hold secrets", self.name(path));
        Ok(real)
    }

    pub fn read(&self, path: &Path) -> Result<String> {
        let real = if self.is_users() { path.into() } else { self.check(path)? };
        let stored = disk::read(&real, MAX_TEXT_BYTES).with_context(|| self.name(path))?;
        let size = human_size(stored.len() as u64);
        ensure!(!stored.contains(&0), "{} is not UTF-8 text, but a binary file of {size}", self.name(path));
        Ok(plain(stored).replace('\r', "\n"))
    }
}

/// What a folder holds, in order of name. A missing one holds nothing.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten().take(MAX_ENTRIES);
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The file of that name, as it is spelled or else in any letter case.
pub fn find(folder: &Path, name: &str) -> Option<PathBuf> {
    Some(folder.join(name)).filter(|path| path.is_file()).or_else(|| among(&entries(folder), name))
}

pub fn among(paths: &[PathBuf], name: &str) -> Option<PathBuf> {
    let is_it = |path: &&PathBuf| path.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name));
    paths.iter().filter(is_it).find(|path| path.is_file()).cloned()
}

/// The name of a Markdown file that is not hidden, without its extension.
pub fn markdown_stem(path: &Path) -> Option<&str> {
    let is_markdown = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
    path.file_stem()?.to_str().filter(|stem| is_markdown && !stem.starts_with('.') && path.is_file())
}

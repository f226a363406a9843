//! The code map: a project's definitions, found by tree-sitter and cached by file. It knows nothing of
//! models or terminals.

mod c_macros;
mod cache;
mod definition;
mod file;
mod find;
mod hashes;
mod language;
mod listing;
mod outline;
mod question;
mod relevance;
mod symbol;
mod tags;
mod terms;
mod update;
mod usage;

use std::{
    fmt,
    path::Path,
    sync::OnceLock,
    time::{Duration, Instant},
};

use anyhow::Result;
use serde::Serialize;

pub use cache::discard;
use definition::Kind;
use file::File;
pub use listing::Format;

pub struct CodeMap {
    /// In order of path.
    files: Vec<File>,
    /// In order of path.
    pub skipped: Vec<Skipped>,
    users: OnceLock<Vec<Vec<f32>>>,
}

/// A source file or a folder that is not in the map.
#[derive(Serialize)]
pub struct Skipped {
    pub path: String,
    pub why: String,
}

impl fmt::Display for Skipped {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "skipped {}: {}", listing::one_line(&self.path), self.why)
    }
}

impl CodeMap {
    /// Brings the cache up to date.
    pub fn open(root: &Path) -> Result<Self> {
        Ok(update::update(root, None)?.expect("there is no deadline"))
    }

    /// `None` if that takes too long. What was parsed is kept, so that the next call gets further.
    pub fn open_within(root: &Path, patience: Duration) -> Result<Option<Self>> {
        update::update(root, Instant::now().checked_add(patience))
    }

    fn new(files: Vec<File>, mut skipped: Vec<Skipped>) -> Self {
        let unparsed = |file: &File| Some(Skipped { why: file.skipped.clone()?, path: file.path.clone() });
        skipped.extend(files.iter().filter_map(unparsed));
        skipped.sort_by(|a, b| a.path.cmp(&b.path));
        Self { files, skipped, users: OnceLock::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.files.iter().all(|file| file.definitions.is_empty())
    }

    fn users(&self) -> &[Vec<f32>] {
        self.users.get_or_init(|| usage::users(&self.files))
    }
}

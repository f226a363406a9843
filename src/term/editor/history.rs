//! What the user has entered: `~/.hako/input_history`.
//!
//! Each entry starts a line, and its further lines start with a tab.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::{
    config,
    workspace::{disk, text::plain},
};

const MAX_ENTRIES: usize = 500;
/// A longer entry is remembered only until hako ends.
const MAX_ENTRY_BYTES: usize = 8000;
const MAX_FILE_BYTES: u64 = 16_000_000;

fn path() -> Result<PathBuf> {
    Ok(config::home()?.join("input_history"))
}

/// From the oldest.
pub fn load() -> Result<Vec<String>> {
    let path = path()?;
    read(&path).with_context(|| path.display().to_string())
}

fn read(path: &Path) -> Result<Vec<String>> {
    let mut entries: Vec<String> = Vec::new();
    for line in plain(disk::read_if_any(path, MAX_FILE_BYTES)?.unwrap_or_default()).split(['\n', '\r']) {
        match (line.strip_prefix('\t'), entries.last_mut()) {
            (Some(more), Some(entry)) => entry.extend(["\n", more]),
            _ if line.trim().is_empty() => {}
            _ => entries.push(line.trim_start().into()),
        }
    }
    Ok(entries)
}

/// An entry that comes again moves to the end.
pub fn add(entries: &mut Vec<String>, entry: &str) {
    entries.retain(|known| known != entry);
    entries.push(entry.into());
    entries.drain(..entries.len().saturating_sub(MAX_ENTRIES));
}

/// Adds to the file, keeping what other instances have added.
pub fn store(entry: &str) -> Result<()> {
    if entry.len() > MAX_ENTRY_BYTES {
        return Ok(());
    }
    let (home, path) = (config::home()?, path()?);
    let update = || {
        disk::make_private_folder(&home)?;
        let _lock = disk::lock_folder(&home);
        let mut entries = read(&path)?;
        add(&mut entries, entry);
        let text: String = entries.iter().map(|entry| entry.replace('\n', "\n\t") + "\n").collect();
        anyhow::Ok(disk::replace_private(&path, text.as_bytes())?)
    };
    update().with_context(|| path.display().to_string())
}

//! The folders that the user trusts: one file each in `~/.hako/trust/`, named by a digest of the
//! folder's real path. Trust covers that folder alone, not those under it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::{config, workspace::disk};

/// Where hako keeps one kind of record about a folder.
pub(super) fn record(kind: &str, folder: &Path) -> Result<PathBuf> {
    Ok(config::home()?.join(kind).join(disk::digest(folder.as_os_str().as_encoded_bytes())))
}

pub fn is_granted(folder: &Path) -> Result<bool> {
    Ok(record("trust", folder)?.exists())
}

pub fn grant(folder: &Path) -> Result<()> {
    let content = serde_json::json!({ "version": 1, "path": folder.to_string_lossy() });
    disk::replace(&record("trust", folder)?, format!("{content}\n").as_bytes())
        .context("cannot record the trust")
}

pub fn revoke(folder: &Path) -> Result<()> {
    disk::if_found(fs::remove_file(record("trust", folder)?)).map(drop).context("cannot revoke the trust")
}

//! The folders that the user trusts: one file each in `~/.hako/trust/`, named by a digest of the
//! folder's real path. Trust covers that folder alone, not those under it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::{config, workspace};

fn record(folder: &Path) -> Result<PathBuf> {
    Ok(config::home()?.join("trust").join(hex::encode(Sha256::digest(folder.as_os_str().as_encoded_bytes()))))
}

pub fn is_granted(folder: &Path) -> Result<bool> {
    Ok(record(folder)?.exists())
}

pub fn grant(folder: &Path) -> Result<()> {
    let content = serde_json::json!({ "version": 1, "path": folder.to_string_lossy() });
    workspace::replace(&record(folder)?, format!("{content}\n").as_bytes()).context("cannot record the trust")
}

pub fn revoke(folder: &Path) -> Result<()> {
    match fs::remove_file(record(folder)?) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.context("cannot revoke the trust"),
    }
}

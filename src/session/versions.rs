//! The content of files before and after each change, kept under its digest.

use std::{collections::HashMap, path::PathBuf};

use anyhow::{Context, Result};

use super::record::FileChange;
use crate::workspace::{Revision, disk};

pub struct Versions {
    folder: PathBuf,
    /// What the disk would not take, so that undo works at least until hako ends.
    unsaved: HashMap<String, Vec<u8>>,
}

impl Versions {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, unsaved: HashMap::new() }
    }

    pub fn keep(&mut self, content: &[u8]) -> String {
        let digest = disk::digest(content);
        let save = || {
            disk::make_private_folder(&self.folder)
                .and_then(|()| disk::replace(&self.folder.join(&digest), content))
        };
        if self.content(&digest).is_err() && save().is_err() {
            self.unsaved.insert(digest.clone(), content.to_vec());
        }
        digest
    }

    pub fn content(&self, digest: &str) -> Result<Vec<u8>> {
        let saved = || {
            disk::read(&self.folder.join(digest), u64::MAX)
                .ok()
                .filter(|content| disk::digest(content) == digest)
        };
        self.unsaved.get(digest).cloned().or_else(saved).context("hako's copy of it is lost or damaged")
    }

    pub fn revisions(&self, changes: &[FileChange]) -> Result<Vec<Revision>> {
        let side = |digest: &Option<String>| digest.as_deref().map(|digest| self.content(digest)).transpose();
        changes
            .iter()
            .map(|change| Ok(Revision { before: side(&change.before)?, after: side(&change.after)? }))
            .collect()
    }
}

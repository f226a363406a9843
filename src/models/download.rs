//! Fetches one file: resumes what is there, and gives it its name only once it is verified.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::hub::{HubFile, Refused, Repository};
use crate::{
    event::{Frontend, Unit},
    interrupt,
};

/// Tries in a row that may fail without gaining a byte.
const ATTEMPTS: u32 = 3;

/// A file in the making, with the digest of what it holds.
struct Partial {
    file: File,
    length: u64,
    digest: Sha256,
}

fn partial_path(file: &HubFile, folder: &Path) -> PathBuf {
    folder.join(format!("{}.part", file.name()))
}

/// How much of a file is still to be fetched.
pub fn remaining(file: &HubFile, folder: &Path) -> u64 {
    let held = folder.join(file.name()).metadata().or_else(|_| partial_path(file, folder).metadata());
    file.size.saturating_sub(held.map_or(0, |held| held.len()))
}

pub fn download(
    repository: &Repository,
    file: &HubFile,
    folder: &Path,
    front: &mut dyn Frontend,
) -> Result<()> {
    let (whole, path) = (folder.join(file.name()), partial_path(file, folder));
    // Whatever an earlier run left is checked again, since the hub's copy may have changed.
    if whole.exists() {
        fs::rename(&whole, &path)?;
    }
    let mut partial = Partial::open(&path, file, front).with_context(|| path.display().to_string())?;
    let resumed = partial.length > 0;
    partial.complete(repository, file, front)?;
    if resumed && !partial.matches(file) {
        partial.clear()?;
        partial.complete(repository, file, front)?;
    }
    if !partial.matches(file) {
        fs::remove_file(&path)?;
        bail!("{} does not match the hub's SHA-256, so it was deleted; try again", file.name());
    }
    Ok(fs::rename(&path, whole)?)
}

impl Partial {
    fn open(path: &Path, wanted: &HubFile, front: &mut dyn Frontend) -> Result<Self> {
        let file = File::options().read(true).append(true).create(true).open(path)?;
        let mut partial = Self { file, length: 0, digest: Sha256::new() };
        // Without a digest, nothing would show that old bytes and new belong together.
        if wanted.sha256().is_none() || partial.file.metadata()?.len() > wanted.size {
            partial.clear()?;
        }
        let held = BufReader::with_capacity(1 << 20, partial.file.try_clone()?);
        partial.take_in(held, false, "checking", wanted.size, front)?;
        Ok(partial)
    }

    fn complete(&mut self, repository: &Repository, file: &HubFile, front: &mut dyn Frontend) -> Result<()> {
        let (mut failures, mut furthest) = (0, self.length);
        while self.length < file.size {
            let Err(error) = self.fetch_rest(repository, file, front) else { break };
            interrupt::check()?;
            failures = if self.length > furthest { 0 } else { failures + 1 };
            furthest = furthest.max(self.length);
            if error.is::<Refused>() {
                return Err(error);
            } else if failures == ATTEMPTS {
                return Err(error
                    .context(format!("the download of {} stopped; pull again to resume it", file.name())));
            }
            thread::sleep(Duration::from_millis(250) * failures);
        }
        Ok(())
    }

    fn fetch_rest(
        &mut self,
        repository: &Repository,
        file: &HubFile,
        front: &mut dyn Frontend,
    ) -> Result<()> {
        let response = repository.fetch(file, self.length)?;
        if response.status == 200 {
            // The server ignored the range, and is sending everything.
            self.clear()?;
        } else {
            let range = response.header("content-range").unwrap_or_default();
            ensure!(range.starts_with(&format!("bytes {}-", self.length)), "the server sent the wrong range");
        }
        self.take_in(response.take(file.size - self.length), true, file.name(), file.size, front)?;
        ensure!(self.length == file.size, "the connection closed early");
        Ok(())
    }

    fn take_in(
        &mut self,
        mut bytes: impl BufRead,
        store: bool,
        label: &str,
        total: u64,
        front: &mut dyn Frontend,
    ) -> Result<()> {
        while let chunk @ [_, ..] = bytes.fill_buf()? {
            if store {
                // A failed write may have stored some of the chunk.
                self.file.write_all(chunk).inspect_err(|_| _ = self.file.set_len(self.length))?;
            }
            self.digest.update(chunk);
            let length = chunk.len();
            bytes.consume(length);
            self.length += length as u64;
            front.advance(label, self.length, total, Unit::Bytes);
            interrupt::check()?;
        }
        Ok(())
    }

    fn clear(&mut self) -> Result<()> {
        (self.length, self.digest) = (0, Sha256::new());
        Ok(self.file.set_len(0)?)
    }

    fn matches(&self, file: &HubFile) -> bool {
        file.sha256().is_none_or(|expected| {
            expected.eq_ignore_ascii_case(&hex::encode(self.digest.clone().finalize()))
        })
    }
}

//! A project's map on the disk: its files in postcard's encoding, and then a checksum.

use std::{
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use twox_hash::XxHash3_64;

use super::{file::File, language::LANGUAGES};
use crate::{config, workspace::disk};

/// Raise this with any change to what is stored, or to how it is worked out.
const VERSION: u32 = 1;
/// Projects come and go, and a map is quick to make again.
const LIFETIME: Duration = Duration::from_hours(30 * 24);

fn path(root: &Path) -> Result<PathBuf> {
    Ok(config::home()?.join("cache/maps").join(disk::digest(root.as_os_str().as_bytes())))
}

/// Another version's checksum is as wrong as a damaged file's.
fn checksum(content: &[u8]) -> [u8; 8] {
    let queries: String = LANGUAGES.iter().map(|language| language.patterns).collect();
    let version = format!("{VERSION} {} {queries}", env!("CARGO_PKG_VERSION"));
    XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(version.as_bytes()), content).to_le_bytes()
}

pub fn load(root: &Path) -> Option<Vec<File>> {
    let stored = fs::read(path(root).ok()?).ok()?;
    let (content, _) = stored.split_last_chunk().filter(|(content, sum)| checksum(content) == **sum)?;
    postcard::from_bytes(content).ok()
}

pub fn store(root: &Path, files: &[File]) -> Result<()> {
    let (path, mut content) = (path(root)?, postcard::to_vec(files)?);
    content.extend(checksum(&content));
    disk::replace_private(&path, &content)?;
    for other in path.with_file_name("").read_dir()?.flatten() {
        if other.metadata()?.modified()?.elapsed().is_ok_and(|age| age > LIFETIME) {
            fs::remove_file(other.path())?;
        }
    }
    Ok(())
}

/// For a scratch project that is about to be removed.
pub fn discard(root: &Path) {
    let Ok(path) = path(root) else { return };
    _ = fs::remove_file(&path).and_then(|()| fs::remove_dir(path.with_file_name("")));
}

//! Reads and writes whole files, so that a crash or a full disk leaves the old content or the new.

use std::{
    fs::{self, DirBuilder, File, Metadata, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, PermissionsExt, fchown},
    path::Path,
};

use sha2::{Digest, Sha256};

use crate::event::human_size;

pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn read(path: &Path, most_bytes: u64) -> io::Result<Vec<u8>> {
    let file = fs::metadata(path)?;
    Err(io::Error::other(if file.is_dir() {
        "this is a folder".to_owned()
    } else if !file.is_file() {
        "this is not a regular file".to_owned()
    } else if file.len() > most_bytes {
        format!("the file is over the limit of {}", human_size(most_bytes))
    } else {
        return fs::read(path);
    }))
}

pub fn read_if_any(path: &Path, most_bytes: u64) -> io::Result<Option<Vec<u8>>> {
    if_found(read(path, most_bytes))
}

pub fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Makes a folder, and any missing above it, that only this user may enter.
pub fn make_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Waits for other instances, and keeps them out until the result is dropped. Some network file systems
/// have no locks, which is no reason to stop.
pub fn lock_folder(path: &Path) -> Option<File> {
    File::open(path).ok().filter(|folder| folder.lock().is_ok())
}

/// For a file of hako's own that only this user may read. `path` may be a link.
pub fn replace_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = super::resolve(path)?;
    let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
    make_private_folder(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(content)?;
    Ok(draft.persist(path).map(drop)?)
}

/// `path` is no link.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    replace_if(path, content, &|| Ok(()))
}

/// `proceed` is asked at the last moment.
pub fn replace_if(path: &Path, content: &[u8], proceed: &dyn Fn() -> io::Result<()>) -> io::Result<()> {
    let Some(old) = if_found(fs::metadata(path))? else { return swap(path, None, content, proceed) };
    // Renaming would let the folder's permissions overrule the file's.
    let file = File::options().write(true).open(path)?;
    if old.nlink() == 1 {
        match swap(path, Some(&old), content, proceed) {
            // Its owner or attributes cannot be copied, its folder is closed, or it is a mount point.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::PermissionDenied | ErrorKind::ResourceBusy | ErrorKind::ReadOnlyFilesystem
                ) => {}
            swapped => return swapped,
        }
    }
    proceed()?;
    let before = fs::read(path)?;
    let overwrite = |content: &[u8]| {
        file.write_all_at(content, 0)?;
        file.set_len(content.len() as u64)?;
        file.sync_all()
    };
    // The old content still has its room on the disk. After a crash, `repair` does the same.
    overwrite(content).inspect_err(|_| _ = overwrite(&before))?;
    // Writing clears the set-id bits.
    _ = file.set_permissions(old.permissions());
    Ok(())
}

fn swap(
    path: &Path,
    old: Option<&Metadata>,
    content: &[u8],
    proceed: &dyn Fn() -> io::Result<()>,
) -> io::Result<()> {
    let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    let mode = Permissions::from_mode(if old.is_some() { 0o600 } else { 0o666 });
    let prefix = draft_prefix(content);
    let draft = tempfile::Builder::new().prefix(&prefix).permissions(mode).tempfile_in(folder)?;
    draft.as_file().write_all(content)?;
    if let Some(old) = old {
        fchown(&draft, Some(old.uid()), Some(old.gid()))?;
        copy_attributes(path, draft.path())?;
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    proceed()?;
    Ok(draft.persist(path).map(drop)?)
}

/// Names a draft by its content, so that `repair` can tell it from another instance's.
fn draft_prefix(content: &[u8]) -> String {
    format!(".hako-{}-", &digest(content)[..12])
}

/// Extended attributes, access lists among them. A new file may have inherited some of its own.
fn copy_attributes(from: &Path, to: &Path) -> io::Result<()> {
    let names = |path| xattr::list(path).into_iter().flatten();
    for name in names(from).chain(names(to)) {
        match xattr::get(from, &name)? {
            value if value == xattr::get(to, &name)? => {}
            Some(value) => xattr::set(to, &name, &value)?,
            None => xattr::remove(to, &name)?,
        }
    }
    Ok(())
}

/// Clears up after a [`replace`] that was cut short, given what the file now holds.
pub fn repair(path: &Path, current: &[u8], before: &[u8], after: &[u8]) -> io::Result<()> {
    let prefix = draft_prefix(after);
    let siblings = path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    for draft in siblings.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix)) {
        fs::remove_file(draft.path())?;
    }
    let written = current.iter().zip(after).take_while(|(a, b)| a == b).count();
    let torn = current[written..] == *before.get(written..).unwrap_or_default();
    if torn && written > 0 && current != before && current != after { replace(path, before) } else { Ok(()) }
}

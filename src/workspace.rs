//! The user's files. Nothing else in hako writes them.

use std::{
    collections::HashMap,
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use ignore::WalkBuilder;
use sha2::{Digest, Sha256};
use similar::{ChangeTag, TextDiff};

use crate::event::human_size;

/// The largest file that tools read or change.
const MAX_FILE_BYTES: u64 = 16_000_000;
/// After this long a diff settles for a correct but longer answer.
pub const DIFF_TIME: Duration = Duration::from_secs(1);
/// Looking for a file by its name alone stops here, so that a huge folder does not delay a request.
const MAX_ENTRIES_TO_FIND: usize = 50_000;
const BOM: &str = "\u{FEFF}";

pub struct Workspace {
    root: PathBuf,
    /// A digest of each file as the model last had all of it.
    seen: HashMap<PathBuf, [u8; 32]>,
}

/// A path with every link resolved. It need not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub real: PathBuf,
    /// Relative to the project when inside it, and absolute otherwise.
    pub name: String,
    pub in_project: bool,
}

impl Workspace {
    pub fn new(root: &Path) -> io::Result<Self> {
        Ok(Self { root: root.canonicalize()?, seen: HashMap::new() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn locate(&self, path: &str) -> Result<Place> {
        let in_home = path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        let real =
            resolve(&in_home.unwrap_or_else(|| self.root.join(path))).with_context(|| path.to_owned())?;
        Ok(self.place(real))
    }

    /// For a path that is known to hold no links.
    pub fn place(&self, real: PathBuf) -> Place {
        let inside = real.strip_prefix(&self.root).ok();
        let name = inside.unwrap_or(&real).to_string_lossy().into_owned();
        Place { name: if name.is_empty() { ".".into() } else { name }, in_project: inside.is_some(), real }
    }

    /// The files in the project whose paths end with `name`.
    pub fn find_by_name(&self, name: &str) -> impl Iterator<Item = Place> {
        let entries = walk(&self.root).build().flatten().take(MAX_ENTRIES_TO_FIND);
        let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
        files.filter(move |file| file.path().ends_with(name)).map(|file| self.place(file.into_path()))
    }

    /// The file's text exactly as stored, or `None` if there is no such file.
    pub fn read(&self, place: &Place) -> Result<Option<String>> {
        match read_text(&place.real, MAX_FILE_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            text => text.map(Some).with_context(|| place.name.clone()),
        }
    }

    pub fn mark_seen(&mut self, place: &Place, text: &str) {
        self.seen.insert(place.real.clone(), Sha256::digest(text).into());
    }

    pub fn has_seen(&self, place: &Place, text: &str) -> bool {
        self.seen.get(&place.real) == Some(&Sha256::digest(text).into())
    }

    /// The file's text, if the model has had all of it as it now stands.
    pub fn seen_text(&self, place: &Place) -> Option<String> {
        self.seen.get(&place.real)?;
        self.read(place).ok()?.filter(|text| self.has_seen(place, text))
    }

    pub fn forget_seen(&mut self) {
        self.seen.clear();
    }

    /// Stores `new` in place of `old`, and returns the change as a unified diff.
    pub fn write(&mut self, place: &Place, old: Option<&str>, new: &str) -> Result<String> {
        let read_only = fs::metadata(&place.real).is_ok_and(|file| file.permissions().readonly());
        ensure!(!read_only, "{} is read-only", place.name);
        replace(&place.real, new.as_bytes()).with_context(|| place.name.clone())?;
        if old.is_none_or(|old| self.has_seen(place, old)) {
            self.mark_seen(place, new);
        }
        let (before, after) = (plain(old.unwrap_or_default()), plain(new));
        let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&before, &after);
        Ok(diff.unified_diff().context_radius(2).to_string())
    }
}

/// Walks in order of name, following no links and skipping `.git` and what ignore files name.
pub fn walk(from: &Path) -> WalkBuilder {
    let mut walk = WalkBuilder::new(from);
    walk.hidden(false)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .sort_by_file_name(Ord::cmp);
    walk
}

/// Like `canonicalize`, but the end of the path, or of a link in it, may not exist yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let missing = match path.canonicalize() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => error,
        found => return found,
    };
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Err(missing) };
    let parent = resolve(parent)?;
    match parent.join(name).read_link() {
        Ok(target) => resolve(&parent.join(target)),
        Err(_) => Ok(parent.join(name)),
    }
}

pub fn read_text(path: &Path, most_bytes: u64) -> io::Result<String> {
    let file = fs::metadata(path)?;
    let problem = if file.is_dir() {
        "this is a folder".to_owned()
    } else if !file.is_file() {
        "this is not a regular file".to_owned()
    } else if file.len() > most_bytes {
        format!("the file is over the limit of {}", human_size(most_bytes))
    } else {
        match String::from_utf8(fs::read(path)?) {
            Ok(text) if !text.contains('\0') => return Ok(text),
            _ => "the file is not UTF-8 text".to_owned(),
        }
    };
    Err(io::Error::other(problem))
}

/// Writes a whole file, so that a crash leaves the old content or the new. `path` is no link.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    // Renaming would part a file from its other hard links.
    if old.as_ref().is_some_and(|old| old.nlink() > 1) {
        return fs::write(path, content);
    }
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    let mode = Permissions::from_mode(if old.is_some() { 0o600 } else { 0o666 });
    let mut file = tempfile::Builder::new().prefix(".hako-").permissions(mode).tempfile_in(folder)?;
    file.write_all(content)?;
    if let Some(old) = old {
        // Only root may give a file away, and others may still be able to keep its group.
        _ = fchown(&file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(&file, None, Some(old.gid())));
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}

/// Text as models see it: no byte-order mark, and lines that end in `\n`.
pub fn plain(stored: &str) -> String {
    stored.strip_prefix(BOM).unwrap_or(stored).replace("\r\n", "\n")
}

/// Gives [`plain`] text the byte-order mark and line ends of `stored`. An unchanged line keeps its
/// own ending, and any other gets the file's commonest.
pub fn in_style_of(stored: &str, new: &str) -> String {
    let mut styled = String::from(if stored.starts_with(BOM) { BOM } else { "" });
    let crlf_lines = stored.matches("\r\n").count();
    if crlf_lines == 0 {
        return styled + new;
    }
    let mostly_crlf = 2 * crlf_lines >= stored.matches('\n').count();
    let was_crlf: Vec<bool> = stored.split_inclusive('\n').map(|line| line.ends_with("\r\n")).collect();
    let old = plain(stored);
    let [old_lines, new_lines] = [&old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    for change in
        TextDiff::configure().timeout(DIFF_TIME).diff_slices(&old_lines, &new_lines).iter_all_changes()
    {
        let crlf = change.old_index().map_or(mostly_crlf, |index| was_crlf[index]);
        match change.value().strip_suffix('\n') {
            _ if change.tag() == ChangeTag::Delete => {}
            Some(line) if crlf => styled.extend([line, "\r\n"]),
            _ => styled.push_str(change.value()),
        }
    }
    styled
}

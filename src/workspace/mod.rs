//! The user's files. Nothing else in hako writes them.

pub mod disk;
pub mod package;
mod seen;
pub mod shelf;
pub mod text;

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use globset::{GlobBuilder, GlobMatcher};
use ignore::WalkBuilder;

use crate::event::human_size;
pub use seen::Seen;

/// The largest file that tools read or change.
pub const MAX_FILE_BYTES: u64 = 16_000_000;
/// Looking for a file by its name alone stops here, so that a huge folder does not delay a request.
const MAX_ENTRIES_TO_FIND: usize = 50_000;

pub struct Workspace {
    root: PathBuf,
    pub seen: Seen,
    /// Changes that wait for `:apply`, by the name of their place. The model reads these, not the disk.
    pub staged: HashMap<String, Vec<u8>>,
}

/// A path with every link resolved. It need not exist.
#[derive(Clone, Debug)]
pub struct Place {
    pub real: PathBuf,
    /// Relative to the project when inside it, and absolute otherwise.
    pub name: String,
    pub in_project: bool,
    /// The link that led here, if the path ended in one.
    pub link: Option<PathBuf>,
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.real == other.real
    }
}

/// A file's content before and after a change. `None` is no file.
#[derive(Clone, PartialEq)]
pub struct Revision {
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

impl Revision {
    pub fn diff(&self) -> String {
        text::diff(self.before.as_deref().unwrap_or_default(), self.after.as_deref().unwrap_or_default())
    }

    pub fn reversed(self) -> Self {
        Self { before: self.after, after: self.before }
    }

    /// Makes the same change to `current`, which someone else may have changed too.
    pub fn replay(&self, current: Option<Vec<u8>>) -> Result<Option<Vec<u8>>, Conflict> {
        match (&self.before, &self.after, &current) {
            _ if current == self.before || current == self.after => Ok(self.after.clone()),
            (Some(before), Some(after), Some(current)) => {
                text::merge(before, current, after).map(Some).ok_or(Conflict)
            }
            _ => Err(Conflict),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("it has other changes in the same place")]
pub struct Conflict;

impl Workspace {
    pub fn new(root: &Path) -> io::Result<Self> {
        Ok(Self { root: root.canonicalize()?, seen: Seen::default(), staged: HashMap::new() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn locate(&self, path: &str) -> Result<Place> {
        let given = self.root.join(expand_home(path));
        let real = resolve(&given).with_context(|| path.to_owned())?;
        let link = given.file_name().filter(|_| given.is_symlink()).map(PathBuf::from);
        Ok(Place { link, ..self.place(real) })
    }

    /// The place that had this name earlier. A link that has since taken over leads somewhere that
    /// nobody permitted.
    pub fn revisit(&self, name: &str) -> Result<Place> {
        let path = self.root.join(name);
        ensure!(resolve(&path)? == path, "it has become a link");
        Ok(self.place(path))
    }

    /// For a path that is known to hold no links.
    pub fn place(&self, real: PathBuf) -> Place {
        Place::within(&self.root, real)
    }

    /// The files in the project whose paths end with `name`.
    pub fn find_by_name(&self, name: &str) -> impl Iterator<Item = Place> {
        let entries = walk(&self.root).build().flatten().take(MAX_ENTRIES_TO_FIND);
        let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
        files.filter(move |file| file.path().ends_with(name)).map(|file| self.place(file.into_path()))
    }

    pub fn has_file(&self, place: &Place) -> bool {
        self.staged.contains_key(&place.name) || place.real.is_file()
    }

    /// The bytes of a text file in any encoding, or `None` if there is no such file.
    pub fn read(&self, place: &Place) -> Result<Option<Vec<u8>>> {
        if let Some(staged) = self.staged.get(&place.name) {
            return Ok(Some(staged.clone()));
        }
        let stored = place.stored().with_context(|| place.name.clone())?;
        if let Some(bytes) = &stored {
            let size = human_size(bytes.len() as u64);
            ensure!(!bytes.contains(&0), "{} is a binary file of {size}", place.name);
        }
        Ok(stored)
    }

    /// The file's bytes, if the model has been given all of it as it now stands.
    pub fn read_if_given(&self, place: &Place) -> Option<Vec<u8>> {
        self.read(place).ok()?.filter(|stored| self.seen.was_given(place, stored))
    }
}

impl Place {
    pub fn within(root: &Path, real: PathBuf) -> Self {
        let inside = real.strip_prefix(root).ok();
        let name = inside.unwrap_or(&real).to_string_lossy().into_owned();
        let name = if name.is_empty() { ".".into() } else { name };
        Self { name, in_project: inside.is_some(), real, link: None }
    }

    /// What is on the disk.
    pub fn stored(&self) -> io::Result<Option<Vec<u8>>> {
        disk::read_if_any(&self.real, MAX_FILE_BYTES)
    }

    /// Goes up from the file by at most `count` folders.
    pub fn remove_empty_folders(&self, count: usize) {
        self.real.ancestors().skip(1).take(count).for_each(|folder| _ = fs::remove_dir(folder));
    }

    /// Makes the change on the disk, unless someone else has changed the file first.
    pub fn revise(&self, revision: &Revision) -> io::Result<()> {
        let unchanged = || match resolve(&self.real)? == self.real && self.stored()? == revision.before {
            true => Ok(()),
            false => Err(io::Error::other("the file changed in the meantime, so it was left alone")),
        };
        if self.real.metadata().is_ok_and(|file| file.permissions().readonly()) {
            return Err(io::Error::other("the file is read-only"));
        }
        match &revision.after {
            Some(content) => disk::replace_if(&self.real, content, &unchanged),
            None => unchanged().and_then(|()| fs::remove_file(&self.real)),
        }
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

/// As in a shell, only `**` crosses a slash.
pub fn glob(pattern: &str) -> Result<GlobMatcher> {
    Ok(GlobBuilder::new(pattern).literal_separator(true).build()?.compile_matcher())
}

pub fn expand_home(path: &str) -> PathBuf {
    let in_home = Path::new(path).strip_prefix("~").ok().zip(std::env::home_dir());
    in_home.map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

/// Like `canonicalize`, but the end of the path, or of a link in it, may not exist yet.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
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

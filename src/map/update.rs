//! Walks a project on every core, and parses the files that the cache does not have as they are.

use std::{
    collections::HashMap,
    path::Path,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Instant,
};

use anyhow::{Context, Result};
use ignore::{DirEntry, WalkState};

use super::{
    CodeMap, Skipped, cache,
    file::{File, Stamp},
    language::Language,
    terms::Vocabulary,
};
use crate::{
    interrupt,
    tool::guarded,
    words::is_among,
    workspace::{Workspace, walk},
};

/// Installed packages are not the project's code, even where no ignore file says so.
const PACKAGE_FOLDERS: &str = "node_modules site-packages";

struct Update {
    workspace: Workspace,
    /// The cache's files that the walk has not come to.
    unvisited: Mutex<HashMap<String, File>>,
    visited: Mutex<Vec<File>>,
    unread: Mutex<Vec<Skipped>>,
    has_news: AtomicBool,
}

/// `None` if the deadline came first.
pub fn update(root: &Path, deadline: Option<Instant>) -> Result<Option<CodeMap>> {
    let workspace = Workspace::new(root).with_context(|| root.display().to_string())?;
    let root = workspace.root().to_owned();
    let known = cache::load(&root).unwrap_or_default().into_iter().map(|file| (file.path.clone(), file));
    let update = Update {
        workspace,
        unvisited: Mutex::new(known.collect()),
        visited: Mutex::default(),
        unread: Mutex::default(),
        has_news: AtomicBool::new(false),
    };
    let is_whole = update.walk(deadline);

    let (mut files, unvisited) = (update.visited.into_inner()?, update.unvisited.into_inner()?);
    let has_news = update.has_news.into_inner() || (is_whole && !unvisited.is_empty());
    if !is_whole {
        files.extend(unvisited.into_values());
    }
    files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    if has_news {
        // A map that cannot be kept is still right.
        _ = cache::store(&root, &files);
    }
    interrupt::check()?;
    let unread = update.unread.into_inner()?;
    Ok(is_whole.then(|| CodeMap::new(files, unread)))
}

impl Update {
    /// Says whether it came to the end. A file that is begun is finished, so that each call gets further.
    fn walk(&self, deadline: Option<Instant>) -> bool {
        let (was_cut, cores) =
            (&AtomicBool::new(false), thread::available_parallelism().map_or(1, usize::from));
        walk(self.workspace.root()).threads(cores).build_parallel().run(|| {
            let mut vocabulary = Vocabulary::default();
            Box::new(move |entry| {
                if interrupt::requested() || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                    was_cut.store(true, Relaxed);
                    return WalkState::Quit;
                }
                match entry {
                    Ok(entry) if is_of_packages(&entry) => return WalkState::Skip,
                    Ok(entry) if is_source(&entry) => self.visit(&entry, &mut vocabulary),
                    Err(ignore::Error::WithPath { path, ref err }) if let Some(error) = err.io_error() => {
                        self.skip(self.workspace.place(path).name, error.kind());
                    }
                    _ => {}
                }
                WalkState::Continue
            })
        });
        !was_cut.load(Relaxed)
    }

    fn visit(&self, entry: &DirEntry, vocabulary: &mut Vocabulary) {
        let place = self.workspace.place(entry.path().into());
        // The map goes to the model unasked.
        let is_guarded = |place| guarded::for_reading(place).is_some();
        if is_guarded(&place) && !is_guarded(&self.workspace.place(self.workspace.root().into())) {
            return;
        }
        let path = if entry.depth() == 0 { entry.file_name().to_string_lossy().into() } else { place.name };
        let stamp = entry.metadata().ok().and_then(|metadata| Stamp::of(&metadata));
        let known = self.unvisited.lock().expect("no thread panics").remove(&path);
        let read = match known {
            Some(known) if known.is_current(stamp) => Ok((known, false)),
            known => File::read(entry.path(), &path, stamp, known, vocabulary),
        };
        match read {
            Ok((file, is_new)) => {
                self.has_news.fetch_or(is_new, Relaxed);
                self.visited.lock().expect("no thread panics").push(file);
            }
            Err(error) => self.skip(path, error),
        }
    }

    fn skip(&self, path: String, why: impl ToString) {
        self.unread.lock().expect("no thread panics").push(Skipped { path, why: why.to_string() });
    }
}

fn is_of_packages(entry: &DirEntry) -> bool {
    entry.depth() > 0 && entry.file_name().to_str().is_some_and(|name| is_among(PACKAGE_FOLDERS, name))
}

/// A link is not one.
fn is_source(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_file()) && Language::of(entry.path()).is_some()
}

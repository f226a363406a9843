//! `search`, on ripgrep's crates. Threads take files in any order, and the report is in order of path.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{
        RwLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use anyhow::{Result, ensure};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks::Lossy};
use ignore::WalkState;

use super::{Lines, guarded};
use crate::{
    interrupt,
    words::clip,
    workspace::{Place, Workspace, walk},
};

const MAX_LINE_BYTES: usize = 240;

/// Where a search stops.
#[derive(Clone, Copy)]
pub struct Effort {
    /// Of matches.
    pub most_bytes: usize,
    pub most_entries: usize,
    pub largest_file: Option<u64>,
}

impl Effort {
    pub fn up_to(most_bytes: usize) -> Self {
        Self { most_bytes, most_entries: usize::MAX, largest_file: None }
    }
}

pub struct Matches {
    pub file: Place,
    /// Each is `NUMBER:TEXT`.
    pub lines: Vec<String>,
}

impl Matches {
    pub fn report(&self) -> impl Iterator<Item = String> {
        self.lines.iter().map(|line| format!("{}:{line}", self.file.name))
    }

    fn bytes(&self) -> usize {
        self.lines.iter().map(|line| self.file.name.len() + line.len() + 2).sum()
    }
}

pub fn search(workspace: &Workspace, pattern: &str, within: &Place, most_bytes: usize) -> Result<String> {
    let mut report = Lines::new(most_bytes);
    for line in find(workspace, pattern, within, Effort::up_to(most_bytes))?.iter().flat_map(Matches::report)
    {
        report.push(&line);
    }
    Ok(report.finish("[no matches]", "[more matches left out; narrow the pattern or the path]"))
}

/// The earliest files with matches.
pub fn find(workspace: &Workspace, pattern: &str, within: &Place, effort: Effort) -> Result<Vec<Matches>> {
    let (Effort { most_bytes, most_entries, largest_file }, entries) = (effort, &AtomicUsize::new(0));
    ensure!(within.real.exists(), "there is no file or folder {}", within.name);
    let matcher = RegexMatcherBuilder::new().multi_line(true).crlf(true).build(pattern)?;
    // Permission for a folder does not cover the guarded files under it.
    let guarded_allowed = guarded::for_reading(within).is_some();
    let found = &RwLock::new(Found { files: BTreeMap::new(), bytes: 0, most_bytes });
    walk(&within.real).max_filesize(largest_file).build_parallel().run(|| {
        let matcher = matcher.clone();
        let mut searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .line_terminator(grep_matcher::LineTerminator::crlf())
            .build();
        Box::new(move |entry| {
            let Ok(entry) = entry else { return WalkState::Continue };
            if interrupt::requested() || entries.fetch_add(1, Relaxed) >= most_entries {
                return WalkState::Quit;
            } else if found.read().expect("no thread panics").is_beyond(entry.path()) {
                return WalkState::Skip;
            } else if entry.file_type().is_some_and(|kind| kind.is_file()) {
                let lines = matches_in(entry.path(), &mut searcher, &matcher, most_bytes);
                let file = (!lines.is_empty()).then(|| workspace.place(entry.into_path()));
                if let Some(file) =
                    file.filter(|file| guarded_allowed || guarded::for_reading(file).is_none())
                {
                    found.write().expect("no thread panics").add(Matches { file, lines });
                }
            }
            WalkState::Continue
        })
    });
    interrupt::check()?;
    Ok(std::mem::take(&mut found.write().expect("no thread panics").files).into_values().collect())
}

fn matches_in(
    path: &Path,
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    most_bytes: usize,
) -> Vec<String> {
    let (mut lines, mut bytes) = (Vec::new(), 0);
    let sink = Lossy(|number, line| {
        let line = line.trim_end_matches(['\r', '\n']);
        lines.push(format!("{number}:{}", clip(line, MAX_LINE_BYTES, " […]")));
        bytes += line.floor_char_boundary(MAX_LINE_BYTES) + 2;
        Ok(bytes < most_bytes)
    });
    if let Err(error) = searcher.search_path(matcher, path, sink) {
        lines.push(format!(" [not searched: {error}]"));
    }
    lines
}

/// The matches of the earliest files so far, which are just enough to fill a report.
struct Found {
    files: BTreeMap<PathBuf, Matches>,
    bytes: usize,
    most_bytes: usize,
}

impl Found {
    fn add(&mut self, matches: Matches) {
        self.bytes += matches.bytes();
        self.files.insert(matches.file.real.clone(), matches);
        while let Some(last) =
            self.files.last_entry().filter(|last| self.bytes - last.get().bytes() > self.most_bytes)
        {
            self.bytes -= last.remove().bytes();
        }
    }

    /// Whether nothing at or under `path` can make it into the report.
    fn is_beyond(&self, path: &Path) -> bool {
        self.bytes > self.most_bytes && self.files.last_key_value().is_some_and(|(last, _)| path > last)
    }
}

//! `search`, on ripgrep's crates.

use anyhow::{Result, ensure};
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks::Lossy};

use super::{Lines, secret};
use crate::{
    interrupt,
    workspace::{Place, Workspace, walk},
};

const MAX_LINE_BYTES: usize = 240;

pub fn search(workspace: &Workspace, pattern: &str, within: &Place, most_bytes: usize) -> Result<String> {
    ensure!(within.real.exists(), "there is no file or folder {}", within.name);
    let matcher = RegexMatcherBuilder::new().multi_line(true).crlf(true).build(pattern)?;
    let mut searcher = SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .line_terminator(grep_matcher::LineTerminator::crlf())
        .build();
    // Permission for a folder does not cover the guarded files under it.
    let guarded_allowed = secret::guard(within).is_some();
    let mut matches = Lines::new(most_bytes);
    let files = walk(&within.real)
        .build()
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    for file in files.map(|entry| workspace.place(entry.into_path())) {
        interrupt::check()?;
        if !guarded_allowed && secret::guard(&file).is_some() {
            continue;
        }
        let found = Lossy(|number, line| {
            let line = line.trim_end_matches(['\r', '\n']);
            let (shown, rest) = line.split_at(line.floor_char_boundary(MAX_LINE_BYTES));
            Ok(matches.push(&format!(
                "{}:{number}:{shown}{}",
                file.name,
                if rest.is_empty() { "" } else { " […]" }
            )))
        });
        if let Err(error) = searcher.search_path(&matcher, &file.real, found) {
            matches.push(&format!("[{} was not searched: {error}]", file.name));
        }
        if matches.full {
            break;
        }
    }
    Ok(matches.finish("[no matches]", "[more matches left out; narrow the pattern or the path]"))
}

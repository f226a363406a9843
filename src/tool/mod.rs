//! Tools. A model's call is parsed once into an [`Action`]; that value is permitted, then run.

mod change;
mod read;
mod search;
pub mod secret;
mod shell;
mod spec;

use std::time::Duration;

use anyhow::Result;

pub use spec::{SPECS, Spec, parse};

use crate::workspace::{Place, Workspace};

pub enum Action {
    Read { file: Place, first_line: usize, most_lines: usize },
    List { folder: Place },
    Search { pattern: String, within: Place },
    Edit { file: Place, old: String, new: String },
    Write { file: Place, content: String },
    Shell { command: String, timeout: Duration },
}

pub struct Outcome {
    /// What the model is told.
    pub report: String,
    /// What the user is shown.
    pub diff: Option<String>,
}

impl From<String> for Outcome {
    fn from(report: String) -> Self {
        Self { report, diff: None }
    }
}

impl Action {
    /// No report is much longer than `most_bytes`.
    pub fn run(&self, workspace: &mut Workspace, most_bytes: usize) -> Result<Outcome> {
        match self {
            Self::Read { file, first_line, most_lines } => {
                read::read_file(workspace, file, *first_line, *most_lines, most_bytes).map(Outcome::from)
            }
            Self::List { folder } => read::list_dir(folder, most_bytes).map(Outcome::from),
            Self::Search { pattern, within } => {
                search::search(workspace, pattern, within, most_bytes).map(Outcome::from)
            }
            Self::Edit { file, old, new } => change::edit_file(workspace, file, old, new),
            Self::Write { file, content } => change::write_file(workspace, file, content),
            Self::Shell { command, timeout } => {
                shell::run_shell(workspace, command, *timeout, most_bytes).map(Outcome::from)
            }
        }
    }

    /// The path that the action reads or changes.
    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::Read { file, .. } | Self::Edit { file, .. } | Self::Write { file, .. } => Some(file),
            Self::List { folder } | Self::Search { within: folder, .. } => Some(folder),
            Self::Shell { .. } => None,
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Read { file, .. } => format!("read {}", file.name),
            Self::List { folder } => format!("list {}", folder.name),
            Self::Search { pattern, within } => format!("search {} for {pattern}", within.name),
            Self::Edit { file, .. } => format!("edit {}", file.name),
            Self::Write { file, .. } => format!("write {}", file.name),
            Self::Shell { command, .. } => format!("run {command}"),
        }
    }
}

/// Collects whole lines up to a size.
struct Lines {
    text: String,
    most_bytes: usize,
    full: bool,
}

impl Lines {
    fn new(most_bytes: usize) -> Self {
        Self { text: String::new(), most_bytes, full: false }
    }

    /// Returns whether there was room.
    fn push(&mut self, line: &str) -> bool {
        self.full |= self.text.len() + line.len() >= self.most_bytes;
        if !self.full {
            self.text.extend([line, "\n"]);
        }
        !self.full
    }

    fn finish(self, if_empty: &str, if_full: &str) -> String {
        match self {
            Self { full: true, text, .. } => text + if_full,
            Self { text, .. } if text.is_empty() => if_empty.to_owned(),
            Self { text, .. } => text,
        }
    }
}

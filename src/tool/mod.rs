//! Tools. A model's call is parsed once into an [`Action`]; that value is permitted, then run.

mod aliases;
mod change;
mod elision;
pub mod guarded;
mod indentation;
mod matching;
mod read;
pub mod search;
mod shell;
mod spec;

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

pub use change::Change;
pub use read::Window;
pub use shell::{Invocation, Shell, failed, succeeded};
pub use spec::{SPECS, Spec, parse};

use crate::workspace::{Place, Workspace};

pub enum Action {
    Look(Place, Look),
    Change(Place, Change),
    Browse {
        address: String,
        window: Window,
    },
    /// Reads a skill, or one of its files.
    Skill {
        name: String,
        file: Option<String>,
        window: Window,
    },
    Run {
        command: String,
        timeout: Duration,
        background: bool,
    },
    /// Reads a command in the background, after waiting up to `patience` for it to end.
    Job {
        number: usize,
        patience: Duration,
        stop: bool,
    },
}

pub enum Look {
    Read(Window),
    List,
    Search { pattern: String },
}

impl Look {
    pub const WHOLE_FILE: Self = Self::Read(Window { first_line: 1, most_lines: usize::MAX });

    /// No report is much longer than `most_bytes`.
    pub fn run(&self, place: &Place, workspace: &mut Workspace, most_bytes: usize) -> Result<String> {
        match self {
            Self::Read(window) => read::read_file(workspace, place, *window, most_bytes),
            Self::List => read::list_dir(place, most_bytes),
            Self::Search { pattern } => search::search(workspace, pattern, place, most_bytes),
        }
    }
}

impl Action {
    pub fn run(command: String) -> Self {
        Self::Run { command, timeout: spec::DEFAULT_TIMEOUT, background: false }
    }

    /// As the call that would make it, whatever form the model used.
    pub fn as_call(&self) -> Value {
        let (tool, arguments) = match self {
            Self::Look(file, Look::Read(_)) => ("read_file", json!({ "path": file.name })),
            Self::Browse { address, .. } => ("read_file", json!({ "path": address })),
            Self::Look(folder, Look::List) => ("list_dir", json!({ "path": folder.name })),
            Self::Look(within, Look::Search { pattern }) => {
                ("search", json!({ "pattern": pattern, "path": within.name }))
            }
            Self::Skill { name, file, .. } => ("read_skill", json!({ "skill": name, "path": file })),
            Self::Change(file, Change::Write { content }) => {
                ("write_file", json!({ "path": file.name, "content": content }))
            }
            Self::Change(file, Change::Edit { old, new, .. } | Change::Rename { old, new }) => {
                ("edit_file", json!({ "path": file.name, "old": old, "new": new }))
            }
            Self::Change(file, Change::Insert { new, .. }) => {
                ("edit_file", json!({ "path": file.name, "old": "", "new": new }))
            }
            Self::Run { command, .. } => ("run_shell", json!({ "cmd": command })),
            Self::Job { number, stop, .. } => {
                ("run_shell", json!({ "cmd": format!("job {number}{}", if *stop { " stop" } else { "" }) }))
            }
        };
        json!({ "tool": tool, "arguments": arguments })
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Look(file, Look::Read(_)) => format!("read {}", file.name),
            Self::Browse { address, .. } => format!("read {address}"),
            Self::Skill { name, file: None, .. } => format!("read the skill {name}"),
            Self::Skill { name, file: Some(file), .. } => format!("read {file} of the skill {name}"),
            Self::Look(folder, Look::List) => format!("list {}", folder.name),
            Self::Look(within, Look::Search { pattern }) => format!("search {} for {pattern}", within.name),
            Self::Change(file, Change::Write { .. }) => format!("write {}", file.name),
            Self::Change(file, _) => format!("edit {}", file.name),
            Self::Run { command, .. } => format!("run {command}"),
            Self::Job { number, stop, .. } => format!("{} job {number}", if *stop { "stop" } else { "read" }),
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

//! What the core tells a front end, and how it asks. The core itself draws nothing.

use std::{fmt, ops::AddAssign, time::Duration};

use anyhow::Result;

use crate::interrupt;

pub enum Event<'a> {
    /// A long job has advanced. Any other event ends it.
    Progress {
        label: &'a str,
        done: u64,
        total: u64,
        unit: Unit,
    },
    /// More of the model's prose.
    Text(&'a str),
    /// The model has finished one reply.
    ReplyEnded,
    /// An action is about to run.
    Action(&'a str),
    /// A file would change by this unified diff. The user is about to be asked.
    Proposed(&'a str),
    /// A file has changed by this unified diff.
    Changed {
        diff: &'a str,
        was_proposed: bool,
    },
    /// More of what a command is printing.
    Output(&'a str),
    Notice(&'a str),
    Warning(&'a str),
    /// A turn has ended, at this cost.
    Usage(Usage),
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// Prompt tokens that were evaluated, and those that came from a cache.
    pub read: usize,
    pub cached: usize,
    pub written: usize,
    pub reading: Duration,
    pub writing: Duration,
    /// Calls that could not be read, and edits that were cut off or incomplete.
    pub malformed: usize,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.read += more.read;
        self.cached += more.cached;
        self.written += more.written;
        self.reading += more.reading;
        self.writing += more.writing;
        self.malformed += more.malformed;
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let at_rate = |tokens: usize, time: Duration| match time.is_zero() {
            true => tokens.to_string(),
            false => format!("{tokens} ({:.0}/s)", tokens as f64 / time.as_secs_f64()),
        };
        let (read, written) = (at_rate(self.read, self.reading), at_rate(self.written, self.writing));
        write!(formatter, "tokens: read {read}, cached {}, written {written}", self.cached)
    }
}

#[derive(Clone, Copy)]
pub enum Unit {
    Bytes,
    Tokens,
}

/// Something that may happen only if the user says so.
pub struct Approval<'a> {
    /// In full, such as `run make test`.
    pub action: &'a str,
    /// Why the user is asked.
    pub concern: &'a str,
}

pub enum Answer {
    Once,
    Always,
    /// With the user's reason, which may be empty.
    No(String),
}

pub trait Frontend {
    fn show(&mut self, event: Event);

    /// The index of the user's choice, or `None` when there is nobody to ask.
    /// The first choice is the default.
    fn choose(&mut self, question: &str, choices: &[&str]) -> Result<Option<usize>>;

    /// `None` when there is nobody to ask.
    fn approve(&mut self, approval: &Approval) -> Result<Option<Answer>>;

    /// Asks a question whose default is no.
    fn confirm(&mut self, question: &str) -> Result<bool> {
        Ok(self.choose(question, &["no", "yes"])? == Some(1))
    }

    /// Shows progress, and returns whether the job should go on.
    fn advance(&mut self, label: &str, done: u64, total: u64, unit: Unit) -> bool {
        self.show(Event::Progress { label, done, total, unit });
        !interrupt::requested()
    }
}

/// A size as people read it, in decimal units.
pub fn human_size(bytes: u64) -> String {
    match bytes {
        0..1_000_000 => format!("{} kB", bytes.div_ceil(1000)),
        1_000_000..1_000_000_000 => format!("{:.0} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

//! The lines of a session's file, as `docs/sessions.md` describes them.

use serde::{Deserialize, Serialize};

use super::part::{Given, Key, Pin};
use crate::{
    event::Usage,
    message::{CallResult, Image, Reply},
};

pub const VERSION: u32 = 1;
/// How every line starts. Inside a JSON string its quotes would be escaped.
const LINE_START: &str = "{\"type\":\"";

#[derive(Serialize, Deserialize)]
pub struct Line {
    #[serde(flatten)]
    pub record: Record,
    /// Each line names its turn, so that the loss of one line moves no other.
    pub turn: u64,
    pub ts: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record {
    Session {
        version: u32,
        folder: String,
    },
    /// What the user typed, and the message that hako made of it.
    Request {
        prompt: String,
        /// What was piped in or added with it.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        input: String,
        text: String,
        /// These come before it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        parts: Vec<Given>,
    },
    /// In the middle of a turn.
    Part(Given),
    Added(Pin),
    Dropped(Key),
    /// A part no longer applies or fits, though the user did not drop it.
    LeftOut(Key),
    Image(Image),
    Reply(Reply),
    Result(CallResult),
    /// hako's own words to the model.
    Note {
        text: String,
    },
    /// Written before the change, so that a crash in the middle can be cleared up.
    Writing(FileChange),
    Changed(FileChange),
    Staged(FileChange),
    Unstaged {
        path: String,
    },
    Command {
        line: String,
    },
    /// `id` is empty if the user had committed the changes already.
    Committed {
        id: String,
        paths: Vec<String>,
    },
    Cleared {
        keep: Keep,
    },
    /// An exchange that stands for the older messages: hako's question, and the model's summary.
    Summary {
        question: String,
        text: String,
        keep: Keep,
    },
    /// What a reply cost. Undoing its turn does not give that back.
    Spent(Usage),
    SpendingReset,
    Undo,
    Redo,
    /// The request got no reply.
    Withdrawn,
}

/// What a compaction leaves of the turn under way.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keep {
    /// No turn is under way.
    Nothing,
    Request,
    RequestAndLastStep,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    /// Digests of the content. `None` is no file.
    pub before: Option<String>,
    pub after: Option<String>,
    /// How many folders above the file were made for it.
    pub new_folders: usize,
    /// Made by `:undo` or `:redo`, and so part of no turn.
    pub restoring: bool,
}

/// A line of the original hako's.
#[derive(Deserialize)]
struct Original {
    role: String,
    content: String,
}

/// Reads a file line by line, finding what it can in damaged ones.
#[derive(Default)]
pub struct Reader {
    original_turns: u64,
    pub damaged: usize,
}

impl Reader {
    pub fn read(&mut self, line: &[u8]) -> Vec<Line> {
        let text = String::from_utf8_lossy(line);
        let text = text.trim_start_matches('\u{FEFF}').trim();
        if let Ok(line) = serde_json::from_str(text) {
            return vec![line];
        }
        if let Ok(Original { role, content }) = serde_json::from_str(text) {
            self.original_turns += u64::from(role == "user" || self.original_turns == 0);
            let record = match role.as_str() {
                "user" => {
                    let (input, parts) = Default::default();
                    Record::Request { prompt: content.clone(), input, text: content, parts }
                }
                _ => Record::Reply(Reply { text: content, ..Reply::default() }),
            };
            return vec![Line { record, turn: self.original_turns, ts: 0 }];
        }
        self.damaged += usize::from(!text.is_empty());
        // A lost line end puts two records on one line.
        let whole = |(at, _)| Line::deserialize(&mut serde_json::Deserializer::from_str(&text[at..])).ok();
        text.match_indices(LINE_START).filter_map(whole).collect()
    }
}

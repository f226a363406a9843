//! Sorts a streaming reply into prose, which is shown at once, thinking, which is dropped, and calls,
//! which are held back. Tags in code are only text.

use super::{blocks, calls, react};
use crate::markup::fence::{Fences, Line};
use crate::message::Call;

pub const CALL_TAGS: [&str; 2] = ["<tool_call>", "</tool_call>"];
pub const THINK_TAGS: [&str; 2] = ["<think>", "</think>"];
/// Llama 3 may put this before a bare call.
const CALL_MARK: &str = "<|python_tag|>";
const TAGS: [&str; 4] = [CALL_TAGS[0], CALL_TAGS[1], THINK_TAGS[0], THINK_TAGS[1]];
/// How a reply that is nothing but a call can start, white space aside.
const BARE_STARTS: [&str; 7] =
    ["{\"", "[{\"", "```{\"", "```json{\"", "```json[{\"", "```xml{\"", "```xml<tool_call>"];

const FENCED_REACT_STARTS: [&str; 4] =
    ["```<toolname=", "```xml<toolname=", "```xml<invokename=", "```xml<function_calls>"];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Mode {
    /// Nothing has been shown, and the reply may yet be a bare call.
    #[default]
    Starting,
    Prose,
    Thinking,
    /// The rest is sorted when it is all there.
    Holding,
}

#[derive(Default)]
pub struct Screen {
    raw: String,
    prose: String,
    mode: Mode,
    /// Text that is not yet known to be prose.
    held: String,
    fences: Fences,
    line_start: usize,
    in_code_span: bool,
    in_edit_block: bool,
    closed_a_block: bool,
    /// The tags of [`react`] count too.
    reacts: bool,
    invents_a_result: bool,
}

pub struct Written {
    pub raw: String,
    pub prose: String,
    pub calls: Vec<Call>,
    /// Why a call could not be read. There are then no calls.
    pub malformed: Option<String>,
}

impl Screen {
    pub fn new(reacts: bool) -> Self {
        Self { reacts, ..Self::default() }
    }

    /// The model has gone on past its calls, to write their result itself.
    pub fn invents_a_result(&self) -> bool {
        self.invents_a_result
    }

    /// Returns the prose that can now be shown.
    pub fn push(&mut self, text: &str) -> &str {
        let shown = self.prose.len();
        self.raw.push_str(text);
        text.chars().for_each(|character| self.take(character));
        &self.prose[shown..]
    }

    pub fn closed_a_block(&self) -> bool {
        self.closed_a_block
    }

    pub fn raw(&self) -> &str {
        &self.raw
    }

    /// What has not been shown, because it is a thought or may be a call.
    pub fn held(&self) -> &str {
        &self.held
    }

    pub fn is_thinking(&self) -> bool {
        self.mode == Mode::Thinking
    }

    pub fn is_holding(&self) -> bool {
        self.mode == Mode::Holding
    }

    /// Whether what is coming is part of a file or a call.
    pub fn in_code(&self) -> bool {
        self.fences.inside() || self.in_edit_block || self.mode == Mode::Holding
    }

    /// Returns the prose that was still held back, and the whole reply.
    pub fn finish(self) -> (String, Written) {
        let found = match self.mode {
            Mode::Holding if self.reacts && react::opens(&self.held) => react::read(&self.held),
            Mode::Holding => calls::read(&self.held),
            Mode::Thinking => Ok((String::new(), Vec::new())),
            Mode::Starting | Mode::Prose => Ok((self.held, Vec::new())),
        };
        let malformed = found.as_ref().err().cloned();
        let (rest, calls) = found.unwrap_or_default();
        (rest.clone(), Written { raw: self.raw, prose: self.prose + &rest, calls, malformed })
    }

    fn take(&mut self, character: char) {
        if self.mode == Mode::Starting && self.held.is_empty() && character.is_whitespace() {
            return;
        }
        self.held.push(character);
        match self.mode {
            Mode::Holding if self.reacts => {
                let calls = self.held.strip_suffix(react::OBSERVATION).map(str::trim_end);
                let is_closed = |calls: &str| {
                    ["</tool>", "</invoke>", "</function_calls>"].iter().any(|end| calls.ends_with(end))
                };
                self.invents_a_result |=
                    calls.is_some_and(|calls| is_closed(calls) && react::read(calls).is_ok());
            }
            Mode::Holding => {}
            Mode::Thinking if self.held.ends_with(THINK_TAGS[1]) => {
                (self.mode, self.held) = (Mode::Starting, String::new())
            }
            Mode::Thinking => {}
            Mode::Starting if character.is_whitespace() && !self.held.starts_with('<') => {}
            Mode::Starting => self.judge_start(),
            Mode::Prose => self.release(),
        }
    }

    fn judge_start(&mut self) {
        let start: String = self.held.split_whitespace().collect();
        let mut starts = BARE_STARTS.iter().chain(FENCED_REACT_STARTS.iter().filter(|_| self.reacts));
        if self.held == THINK_TAGS[0] {
            self.mode = Mode::Thinking;
        } else if self.held == CALL_MARK {
            self.held.clear();
        } else if starts.clone().any(|bare| *bare == start) {
            self.mode = Mode::Holding;
        } else if !([THINK_TAGS[0], CALL_MARK].iter().any(|tag| tag.starts_with(&self.held))
            || starts.any(|bare| bare.starts_with(&start)))
        {
            self.mode = Mode::Prose;
            std::mem::take(&mut self.held).chars().for_each(|character| self.take(character));
        }
    }

    /// Shows what is held, up to anything that may be the start of a tag.
    fn release(&mut self) {
        while !self.held.is_empty() {
            let mut tags = TAGS.iter().chain(react::OPENERS.iter().filter(|_| self.reacts));
            if !self.in_code() && !self.in_code_span && tags.any(|tag| tag.starts_with(&self.held)) {
                if self.held == CALL_TAGS[0] || react::OPENERS.contains(&self.held.as_str()) {
                    self.mode = Mode::Holding;
                } else if TAGS.contains(&self.held.as_str()) {
                    self.held.clear();
                }
                return;
            }
            let character = self.held.remove(0);
            self.prose.push(character);
            self.in_code_span ^= character == '`';
            if character == '\n' {
                let line = &self.prose[self.line_start..];
                self.in_edit_block = blocks::opens(line) || (self.in_edit_block && !blocks::closes(line));
                self.closed_a_block |= !self.in_edit_block && self.fences.classify(line) == Line::Closes;
                (self.line_start, self.in_code_span) = (self.prose.len(), false);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALL: &str = r#"{"name": "read_file", "arguments": {"path": "</tool_call>"}}"#;

    #[test]
    fn replies_are_sorted_alike_in_any_pieces() {
        // Each reply with its prose and its number of calls. `None` is all of it, and `@` is a call.
        let cases = [
            ("@", Some(""), 1),
            ("<|python_tag|>@", Some(""), 1),
            ("\n```json\n@\n```\n", Some(""), 1),
            ("<tool_call>[@, @]</tool_call>", Some(""), 2),
            ("<tool_call>[]</tool_call>", Some(""), 0),
            ("One.\n<tool_call>\n@\n</tool_call>\n<tool_call>@</tool_call> Two.", Some("One.\nTwo."), 2),
            ("done</think>Reading it.<tool_call>@", Some("doneReading it."), 1),
            ("<think>a <tool_call> b</think>\n\n@", Some(""), 1),
            ("A call looks like this:\n```json\n@\n```", None, 0),
            ("```json\n@\n```\nThat is how a call looks.", None, 0),
            ("Write `<tool_call>` first.\n```\n<think><tool_call>@\n```\n", None, 0),
            (r#"{"name": "Ada", "age": 36}"#, None, 0),
            ("[1] a < b <tool", None, 0),
        ];
        for (reply, prose, calls) in cases {
            let reply = reply.replace('@', CALL);
            for size in [1, 7, 1000] {
                let mut screen = Screen::default();
                let pieces = reply.as_bytes().chunks(size).map(|piece| str::from_utf8(piece).unwrap());
                let shown: String = pieces.map(|piece| screen.push(piece).to_owned()).collect();
                let (rest, written) = screen.finish();
                assert_eq!(shown + &rest, prose.unwrap_or(&reply), "{reply}");
                assert_eq!((written.calls.len(), written.malformed), (calls, None), "{reply}");
            }
        }
    }
}

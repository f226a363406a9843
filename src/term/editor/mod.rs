//! The line editor: keys in, a draft and its rows out. It never touches the terminal.

mod completion;
mod draft;
pub mod history;
pub mod keys;
mod layout;
mod recall;
mod view;

use std::ops::Range;

pub use completion::{Completer, Completions};
use draft::Draft;
use keys::Key;

use crate::event::human_size;

const MAX_DRAFT_BYTES: usize = 8_000_000;
const MAX_KILLS: usize = 16;

/// What a key asks of the editor's owner.
pub enum Wish {
    Send(String),
    Leave,
    OpenEditor,
}

#[derive(Default)]
pub struct Editor {
    pub draft: Draft,
    pub history: Vec<String>,
    pub completer: Option<Completer>,
    /// Shown until the next key.
    pub hint: Option<String>,
    /// The room for text in a row, as last drawn.
    columns: usize,
    /// Where the first row that is shown starts.
    top: usize,
    /// The entry that Up has reached, and the draft from before.
    browsing: Option<(usize, String)>,
    kills: Vec<String>,
    /// A longer draft, of which the rest is shown in grey.
    suggestion: String,
    mode: Mode,
}

/// What the last key has left open.
#[derive(Default)]
enum Mode {
    #[default]
    Idle,
    Typing,
    Killing,
    Yanked(Range<usize>),
    AfterCtrlX,
    Choosing {
        completions: Completions,
        chosen: Option<usize>,
    },
    Searching {
        query: String,
        found: Option<usize>,
    },
}

impl Editor {
    pub fn is_searching(&self) -> bool {
        matches!(self.mode, Mode::Searching { .. })
    }

    pub fn press(&mut self, key: Key) -> Option<Wish> {
        self.hint = None;
        let mode = match std::mem::take(&mut self.mode) {
            Mode::Searching { query, found } if self.search(&query, found, &key) => return None,
            mode => mode,
        };
        let (draft, cursor) = (&self.draft, self.draft.cursor());
        match (key, mode) {
            (Key::Ctrl('e'), Mode::AfterCtrlX) => return Some(Wish::OpenEditor),
            (Key::Ctrl('u'), Mode::AfterCtrlX) | (Key::Ctrl('_'), _) => self.draft.undo(),
            (Key::Ctrl('x'), _) => self.mode = Mode::AfterCtrlX,
            (Key::Ctrl('r'), _) => self.mode = Mode::Searching { query: String::new(), found: None },
            (Key::Ctrl('c'), _) => self.set(""),
            (Key::Ctrl('d'), _) if draft.text().is_empty() => return Some(Wish::Leave),

            (Key::Enter, _) if draft.before_cursor().ends_with('\\') => {
                self.replace(cursor - 1..cursor, "\n")
            }
            (Key::Enter, _) => return Some(Wish::Send(self.take())),
            (Key::NewLine, _) => self.replace(cursor..cursor, "\n"),
            (Key::Paste(text), _) => self.replace(cursor..cursor, &text),
            (Key::Text(text), mode) => {
                self.replace(cursor..cursor, &text);
                // Undo takes a word at a time.
                if matches!(mode, Mode::Typing) && text != " " {
                    self.draft.join_changes();
                }
                self.mode = Mode::Typing;
            }
            (Key::Backspace, _) => self.replace(draft.previous(cursor)..cursor, ""),
            (Key::Delete | Key::Ctrl('d'), _) => self.replace(cursor..draft.next(cursor), ""),
            (Key::Ctrl('t'), _) => self.transpose(),

            (Key::Right | Key::End | Key::Ctrl('f' | 'e'), _) if !self.ghost().is_empty() => {
                let suggestion = std::mem::take(&mut self.suggestion);
                self.replace(cursor..cursor, &suggestion[cursor..]);
            }
            (Key::Left | Key::Ctrl('b'), _) => self.draft.move_to(draft.previous(cursor)),
            (Key::Right | Key::Ctrl('f'), _) => self.draft.move_to(draft.next(cursor)),
            (Key::Home | Key::Ctrl('a'), _) => self.draft.move_to(draft.line_start()),
            (Key::End | Key::Ctrl('e'), _) => self.draft.move_to(draft.line_end()),
            (Key::Alt('b'), _) => self.draft.move_to(draft.word_start(char::is_alphanumeric)),
            (Key::Alt('f'), _) => self.draft.move_to(draft.word_end()),
            (Key::Alt('<'), _) => self.draft.move_to(0),
            (Key::Alt('>'), _) => self.draft.move_to(draft.text().len()),
            (Key::Up | Key::Ctrl('p'), _) => self.move_vertically(-1),
            (Key::Down | Key::Ctrl('n'), _) => self.move_vertically(1),

            // At the end of a line, these two take the line break.
            (Key::Ctrl('k'), mode) => self.kill(cursor..draft.line_end().max(draft.next(cursor)), &mode),
            (Key::Ctrl('u'), mode) => {
                self.kill(draft.line_start().min(draft.previous(cursor))..cursor, &mode)
            }
            (Key::Ctrl('w'), mode) => self.kill(draft.word_start(|c| !c.is_whitespace())..cursor, &mode),
            (Key::WordBackspace, mode) => self.kill(draft.word_start(char::is_alphanumeric)..cursor, &mode),
            (Key::Alt('d'), mode) => self.kill(cursor..draft.word_end(), &mode),
            (Key::Ctrl('y'), _) => self.yank(cursor..cursor),
            (Key::Alt('y'), Mode::Yanked(range)) => {
                self.kills.rotate_right(1);
                self.yank(range);
            }

            (Key::Tab, Mode::Choosing { completions, chosen }) => {
                let chosen = chosen.map_or(0, |chosen| (chosen + 1) % completions.choices.len());
                self.replace(completions.start..cursor, completions.choices[chosen].trim_end());
                self.mode = Mode::Choosing { completions, chosen: Some(chosen) };
            }
            (Key::Tab, _) => self.complete(),
            _ => {}
        }
        None
    }

    /// Replaces the whole draft, in a way that can be undone.
    pub fn set(&mut self, text: &str) {
        self.replace(0..self.draft.text().len(), text);
        self.browsing = None;
    }

    fn take(&mut self) -> String {
        self.browsing = None;
        std::mem::take(&mut self.draft).replace_all("")
    }

    fn replace(&mut self, range: Range<usize>, new: &str) {
        if self.draft.text().len() - range.len() + new.len() > MAX_DRAFT_BYTES {
            self.hint =
                Some(format!("not added: a message has at most {}", human_size(MAX_DRAFT_BYTES as u64)));
        } else {
            self.draft.replace(range, new);
        }
    }

    fn transpose(&mut self) {
        let draft = &self.draft;
        let end =
            if draft.cursor() == draft.line_end() { draft.cursor() } else { draft.next(draft.cursor()) };
        let middle = draft.previous(end);
        let start = draft.previous(middle);
        self.replace(start..end, &[&draft.text()[middle..end], &draft.text()[start..middle]].concat());
    }

    /// Kills in a row add up, to be yanked as one.
    fn kill(&mut self, range: Range<usize>, mode: &Mode) {
        let is_backwards = range.start < self.draft.cursor();
        let killed = self.draft.replace(range, "");
        match self.kills.last_mut().filter(|_| matches!(mode, Mode::Killing)) {
            Some(last) => last.insert_str(if is_backwards { 0 } else { last.len() }, &killed),
            None if killed.is_empty() => return,
            None => self.kills.push(killed),
        }
        self.kills.drain(..self.kills.len().saturating_sub(MAX_KILLS));
        self.mode = Mode::Killing;
    }

    fn yank(&mut self, range: Range<usize>) {
        let Some(killed) = self.kills.last().cloned() else { return };
        self.replace(range.clone(), &killed);
        if self.hint.is_none() {
            self.mode = Mode::Yanked(range.start..range.start + killed.len());
        }
    }
}

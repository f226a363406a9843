//! The line editor: keys in, a draft and its rows out. It never touches the terminal.

mod draft;
pub mod history;
pub mod keys;
mod layout;
mod view;

use std::ops::Range;

use draft::Draft;
use keys::Key;
use layout::Layout;

use crate::event::human_size;

const MAX_DRAFT_BYTES: usize = 8_000_000;
const MAX_SUGGESTED_BYTES: usize = 2000;
const MAX_KILLS: usize = 16;

/// What could stand in place of the end of a text.
#[derive(Default)]
pub struct Completions {
    pub start: usize,
    /// One that ends in a space or a slash can be gone on from.
    pub choices: Vec<String>,
    /// The first is likely enough to be suggested unasked.
    pub is_likely: bool,
}

pub type Completer = Box<dyn Fn(&str) -> Completions + Send>;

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

    /// Moves within the draft while there are rows to move to, and then through the history.
    fn move_vertically(&mut self, step: isize) {
        let at = self.browsing.as_ref().map_or(self.history.len(), |&(at, _)| at);
        let is_as_recalled =
            self.draft.is_at_end() && self.history.get(at).is_some_and(|entry| entry == self.draft.text());
        if let Some(place) =
            Layout::new(&self.draft, self.columns).vertically(step).filter(|_| !is_as_recalled)
        {
            return self.draft.move_to(place);
        }
        let Some(next) = at.checked_add_signed(step).filter(|&next| next <= self.history.len()) else {
            return;
        };
        let own = self.browsing.take().map_or_else(|| self.draft.text().into(), |(_, own)| own);
        self.draft.replace_all(self.history.get(next).unwrap_or(&own));
        self.browsing = (next < self.history.len()).then_some((next, own));
    }

    /// Returns whether the key was for the search. Any other takes what was found, and then acts on it.
    fn search(&mut self, query: &str, found: Option<usize>, key: &Key) -> bool {
        let (mut query, mut end) = (query.to_owned(), self.history.len());
        match key {
            Key::Text(text) | Key::Paste(text) => query += text,
            Key::Backspace => drop(query.pop()),
            Key::Ctrl('r') => end = found.unwrap_or(end),
            Key::Ctrl('g' | 'c') => return true,
            _ => {
                found.into_iter().for_each(|at| self.set(&self.history[at].clone()));
                return false;
            }
        }
        let wanted = query.to_lowercase();
        let older = self.history[..end].iter().rposition(|entry| entry.to_lowercase().contains(&wanted));
        let found = if *key == Key::Ctrl('r') { older.or(found) } else { older };
        self.mode = Mode::Searching { query, found };
        true
    }

    fn completions(&self) -> Completions {
        self.completer.as_ref().map(|complete| complete(self.draft.before_cursor())).unwrap_or_default()
    }

    /// Adds what the choices share, and lists them if there are several.
    fn complete(&mut self) {
        let completions = self.completions();
        let Some(first) = completions.choices.first() else { return };
        let is_shared =
            |&end: &usize| completions.choices.iter().all(|choice| choice.starts_with(&first[..end]));
        let shared =
            (0..=first.len()).filter(|&end| first.is_char_boundary(end)).take_while(is_shared).last();
        let typed = completions.start..self.draft.cursor();
        if let Some(end) = shared.filter(|&end| end >= typed.len()) {
            self.replace(typed, &first[..end]);
        }
        if completions.choices.len() > 1 {
            self.mode = Mode::Choosing { completions, chosen: None };
        }
    }

    /// Thinks of how the draft could go on, and returns whether that has changed. This may look at the
    /// disk, so it is for after a key is drawn.
    pub fn suggest(&mut self) -> bool {
        let text = self.draft.text();
        let is_wanted =
            matches!(self.mode, Mode::Typing) && self.draft.is_at_end() && text.len() <= MAX_SUGGESTED_BYTES;
        let completed = || {
            let Completions { start, choices, is_likely } = self.completions();
            choices
                .first()
                .filter(|_| is_likely)
                .map(|choice| format!("{}{}", &text[..start], choice.trim_end()))
        };
        let past =
            || self.history.iter().rfind(|entry| entry.starts_with(text) && !entry.contains('\n')).cloned();
        let suggestion = is_wanted.then(|| completed().or_else(past)).flatten().unwrap_or_default();
        std::mem::replace(&mut self.suggestion, suggestion) != self.suggestion
    }

    fn ghost(&self) -> &str {
        let is_offered = self.draft.is_at_end() && !self.draft.text().is_empty();
        self.suggestion.strip_prefix(self.draft.text()).filter(|_| is_offered).unwrap_or_default()
    }
}

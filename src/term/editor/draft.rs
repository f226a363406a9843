//! The text being edited, its cursor, and the way back through its changes.

use std::ops::Range;

use unicode_segmentation::{GraphemeCursor, UnicodeSegmentation};

#[derive(Default)]
pub struct Draft {
    text: String,
    /// Always between two graphemes.
    cursor: usize,
    changes: Vec<Change>,
}

struct Change {
    added: Range<usize>,
    removed: String,
    cursor: usize,
}

impl Draft {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn cursor(&self) -> usize {
        self.cursor
    }

    pub fn before_cursor(&self) -> &str {
        &self.text[..self.cursor]
    }

    pub fn is_at_end(&self) -> bool {
        self.cursor == self.text.len()
    }

    pub fn move_to(&mut self, at: usize) {
        let is_between = GraphemeCursor::new(at, self.text.len(), true).is_boundary(&self.text, 0);
        self.cursor = if is_between == Ok(true) { at } else { self.next(at) };
    }

    /// Returns what was there, and leaves the cursor after what is new.
    pub fn replace(&mut self, range: Range<usize>, new: &str) -> String {
        let (removed, added) = (self.text[range.clone()].to_owned(), range.start..range.start + new.len());
        if removed != new {
            self.changes.push(Change { added: added.clone(), removed: removed.clone(), cursor: self.cursor });
        }
        self.text.replace_range(range, new);
        self.move_to(added.end);
        removed
    }

    pub fn replace_all(&mut self, new: &str) -> String {
        self.replace(0..self.text.len(), new)
    }

    /// Makes the last change one with the change before, if it only adds to the end of that.
    pub fn join_changes(&mut self) {
        if let [.., earlier, last] = &mut self.changes[..]
            && last.removed.is_empty()
            && earlier.added.end == last.added.start
        {
            earlier.added.end = last.added.end;
            self.changes.pop();
        }
    }

    pub fn undo(&mut self) {
        if let Some(Change { added, removed, cursor }) = self.changes.pop() {
            self.text.replace_range(added, &removed);
            self.cursor = cursor;
        }
    }

    pub fn previous(&self, at: usize) -> usize {
        GraphemeCursor::new(at, self.text.len(), true)
            .prev_boundary(&self.text, 0)
            .ok()
            .flatten()
            .unwrap_or(0)
    }

    pub fn next(&self, at: usize) -> usize {
        GraphemeCursor::new(at, self.text.len(), true)
            .next_boundary(&self.text, 0)
            .ok()
            .flatten()
            .unwrap_or(at)
    }

    pub fn line_start(&self) -> usize {
        self.before_cursor().rfind('\n').map_or(0, |at| at + 1)
    }

    pub fn line_end(&self) -> usize {
        self.text[self.cursor..].find('\n').map_or(self.text.len(), |at| self.cursor + at)
    }

    /// The start of the word before the cursor, where words are runs of `in_word`.
    pub fn word_start(&self, in_word: fn(char) -> bool) -> usize {
        self.cursor - through_word(self.before_cursor().graphemes(true).rev(), in_word)
    }

    pub fn word_end(&self) -> usize {
        self.cursor + through_word(self.text[self.cursor..].graphemes(true), char::is_alphanumeric)
    }
}

/// The length of any gap and the word after it.
fn through_word<'a>(graphemes: impl Iterator<Item = &'a str>, in_word: fn(char) -> bool) -> usize {
    let mut has_begun = false;
    let is_passed = |grapheme: &&str| {
        let is_inside = grapheme.starts_with(in_word);
        has_begun |= is_inside;
        is_inside || !has_begun
    };
    graphemes.take_while(is_passed).map(str::len).sum()
}

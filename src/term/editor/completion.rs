//! TAB, and the grey suggestion.

use super::{Editor, Mode};

const MAX_SUGGESTED_BYTES: usize = 2000;
/// Listing a larger folder at each key would hold up the next. TAB still does it.
const MAX_SUGGESTED_ENTRIES: usize = 1000;

/// What could stand in place of the end of a text.
#[derive(Default)]
pub struct Completions {
    pub start: usize,
    /// One that ends in a space or a slash can be gone on from.
    pub choices: Vec<String>,
    /// The first is likely enough to be suggested unasked.
    pub is_likely: bool,
}

/// It is given the text, and how many of a folder's entries it may look at.
pub type Completer = Box<dyn Fn(&str, usize) -> Completions + Send>;

impl Editor {
    fn completions(&self, most_entries: usize) -> Completions {
        self.completer
            .as_ref()
            .map(|complete| complete(self.draft.before_cursor(), most_entries))
            .unwrap_or_default()
    }

    /// Adds what the choices share, and lists them if there are several.
    pub(super) fn complete(&mut self) {
        let completions = self.completions(usize::MAX);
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
            let Completions { start, choices, is_likely } = self.completions(MAX_SUGGESTED_ENTRIES);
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

    pub(super) fn ghost(&self) -> &str {
        let is_offered = self.draft.is_at_end() && !self.draft.text().is_empty();
        self.suggestion.strip_prefix(self.draft.text()).filter(|_| is_offered).unwrap_or_default()
    }
}

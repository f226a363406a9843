//! Brings earlier entries back: Up, Down and Ctrl-R.

use super::{Editor, Mode, keys::Key, layout::Layout};

impl Editor {
    /// Moves within the draft while there are rows to move to, and then through the history.
    pub(super) fn move_vertically(&mut self, step: isize) {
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
    pub(super) fn search(&mut self, query: &str, found: Option<usize>, key: &Key) -> bool {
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
}

//! Small helpers for text that any layer may use.

/// Whether `word` is in a list of words with spaces between them.
pub fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// At most `most_bytes` of `text`, with `mark` after it if that is not all.
pub fn clip(text: &str, most_bytes: usize, mark: &str) -> String {
    let (start, rest) = text.split_at(text.floor_char_boundary(most_bytes));
    [start, if rest.is_empty() { "" } else { mark }].concat()
}

//! Small helpers for text that any layer may use.

use regex::bytes::{NoExpand, Regex};

/// Whether `word` is in a list of words with spaces between them.
pub fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// At most `most_bytes` of `text`, with `mark` after it if that is not all.
pub fn clip(text: &str, most_bytes: usize, mark: &str) -> String {
    let (start, rest) = text.split_at(text.floor_char_boundary(most_bytes));
    [start, if rest.is_empty() { "" } else { mark }].concat()
}

/// On one line, with single spaces.
pub fn squeeze(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Runs of letters, digits and underscores.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

pub fn mentions(text: &str, word: &str) -> bool {
    words(text).any(|found| found == word)
}

/// Whether `text` has, in any letter case, a word of a list as [`is_among`] takes it.
pub fn mentions_any(text: &str, list: &str) -> bool {
    words(text).any(|word| is_among(list, &word.to_lowercase()))
}

/// Replaces a word wherever it is not part of a longer one. The text may be in any encoding.
pub fn replace_word(text: &[u8], old: &str, new: &str) -> Vec<u8> {
    let word = Regex::new(&format!(r"\b{}\b", regex::escape(old))).expect("a valid pattern");
    word.replace_all(text, NoExpand(new.as_bytes())).into_owned()
}

/// What stands in backticks or double quotes.
pub fn quotations(text: &str) -> impl Iterator<Item = &str> {
    ['`', '"'].into_iter().flat_map(|quote| text.split(quote).skip(1).step_by(2))
}

/// Splits `a.py:10-20` or `a.py:10` into the path, and its first and last line.
pub fn split_lines(text: &str) -> (&str, Option<(usize, usize)>) {
    let split = || {
        let (path, lines) = text.rsplit_once(':')?;
        let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
        Some((path, Some((first.parse().ok()?, last.parse().ok()?))))
    };
    split().unwrap_or((text, None))
}

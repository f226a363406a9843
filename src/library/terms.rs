//! The terms that a word is indexed and sought by. Stored indexes depend on them.

use rust_stemmers::{Algorithm, Stemmer};

use crate::words::{is_among, words};

/// Anything longer is a digest or encoded data.
const MAX_WORD_BYTES: usize = 48;
/// From here on come the scripts that put no spaces between words.
const FIRST_IDEOGRAPH: char = '\u{2E80}';
const FILLERS: &str = "a about after also an and any are as at be been but by can could did do does for from \
    had has have how i if in into is it its me my no not of on or our s should so some t than that the their \
    them then there these they this those to us was we were what when where which while who why will with \
    would you your";

/// The words of a text, without those of its addresses.
pub fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").enumerate().flat_map(|(index, run)| {
        let after_address = run.trim_start_matches(|c: char| index > 0 && !c.is_whitespace() && c != ')');
        words(after_address.trim_suffix("(https").trim_suffix("(http"))
    })
}

pub fn is_filler(word: &str) -> bool {
    is_among(FILLERS, &word.to_lowercase())
}

/// The stem of the whole word, and then those of its parts: `useEffect` is also found by "effects".
pub fn terms_of(word: &str) -> Vec<String> {
    let (stemmer, mut parts) = (Stemmer::create(Algorithm::English), parts(word));
    if parts.len() > 1 {
        parts.retain(|part| !is_filler(part));
        if word.chars().all(|letter| letter < FIRST_IDEOGRAPH) {
            parts.insert(0, word);
        }
    }
    parts.retain(|part| part.len() <= MAX_WORD_BYTES);
    parts.iter().map(|part| stemmer.stem(&part.to_lowercase()).into_owned()).collect()
}

fn parts(word: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for piece in word.split('_').filter(|piece| !piece.is_empty()) {
        let mut start = 0;
        for (before, (at, after)) in piece.chars().zip(piece.char_indices().skip(1)) {
            if (before.is_lowercase() && after.is_uppercase()) || before.max(after) >= FIRST_IDEOGRAPH {
                parts.push(&piece[std::mem::replace(&mut start, at)..at]);
            }
        }
        parts.push(&piece[start..]);
    }
    parts
}

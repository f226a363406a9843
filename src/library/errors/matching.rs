//! Tells which known errors a command's output shows. A wrong solution costs more than none.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use regex::Regex;

use super::KnownError;
use crate::words::words;

/// With fewer, a message would be found in others.
pub const MIN_WORDS: usize = 3;
/// Stands for any run of paths, numbers and quoted names.
const VARIABLE: &str = "";
/// How many tokens a placeholder may stand for, and how many may come between two lines of a message.
const MAX_PLACEHOLDER_TOKENS: usize = 8;
const MAX_TOKENS_BETWEEN_LINES: usize = 200;

/// A quoted name, or a word with all that a path may have in it. Double quotes may also hold a whole message.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let quoted =
        r#"(?-u:\B)'[^'\n]*'|`[^`'\n]*'(?-u:\B)|`[^`\n]*`|‘[^‘’\n]*’|“[^“”\n]*”|"[^"\s]*( [^"\s]*){0,2}""#;
    Regex::new(&format!(r"{quoted}|[\w./\\@~+-]+")).expect("a valid pattern")
});
/// How people write the variable part of a message.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"['"`]?(<[a-zA-Z_ -]+>|\{[a-zA-Z0-9_]*\}|%[sdv]|\.\.\.|…)['"`]?"#).expect("a valid pattern")
});

/// `text` is in lower case.
fn tokens(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    for found in TOKEN.find_iter(text) {
        let word = found.as_str().trim_matches(['.', '-', '+', '~']);
        let is_digest = word.len() > 6 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_fixed = word.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && !word.contains(['/', '\\', '.', '@']);
        match is_fixed && !is_digest {
            true => tokens.push(word),
            false if word.is_empty() || tokens.last() == Some(&VARIABLE) => {}
            false => tokens.push(VARIABLE),
        }
    }
    tokens
}

/// Tokens that must come together, with at most `gap` others since the phrase before.
struct Phrase<'a> {
    tokens: Vec<&'a str>,
    gap: usize,
}

/// Indented lines, and those with a gutter, hold a stack trace or the code of whoever met the error first.
fn phrases(message: &str) -> Vec<Phrase<'_>> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let lines = message.lines().filter(|line| !line.trim().is_empty());
    let margin = lines.clone().map(indent).min();
    let is_quoted = |line: &str| {
        line.trim_start_matches(|c: char| c.is_ascii_digit() || " >".contains(c)).starts_with('|')
    };
    let mut phrases = Vec::new();
    for line in lines.filter(|line| Some(indent(line)) == margin && !is_quoted(line)) {
        let (mut gap, line) =
            (MAX_TOKENS_BETWEEN_LINES, line.trim().trim_prefix("traceback (most recent call last)"));
        for part in PLACEHOLDER.split(line) {
            let mut tokens = tokens(part);
            // Tools differ in whether they start with a place.
            if tokens.first() == Some(&VARIABLE) {
                tokens.remove(0);
            }
            if !tokens.is_empty() {
                phrases.push(Phrase { tokens, gap: std::mem::replace(&mut gap, MAX_PLACEHOLDER_TOKENS) });
            }
        }
    }
    phrases
}

fn fixed_words(phrases: &[Phrase]) -> usize {
    phrases.iter().flat_map(|phrase| &phrase.tokens).filter(|token| **token != VARIABLE).count()
}

/// A number or an ordinary word turns up in any output.
fn is_telling(code: &str) -> bool {
    code.len() > 2 && code.contains(char::is_alphabetic) && !code.chars().skip(1).all(char::is_lowercase)
}

pub fn can_match(error: &KnownError) -> bool {
    is_telling(&error.code) || fixed_words(&phrases(&error.message.to_lowercase())) >= MIN_WORDS
}

struct Output<'a> {
    text: &'a str,
    words: HashSet<&'a str>,
    tokens: Vec<&'a str>,
    places: HashMap<&'a str, Vec<usize>>,
}

impl Output<'_> {
    fn has_code(&self, code: &str) -> bool {
        let is_inner = |c: char| c.is_alphanumeric() || "_-".contains(c);
        let stands_alone = |(at, _)| {
            // gcc and clang show a warning's name as a flag.
            !self.text[..at].trim_suffix('-').ends_with(is_inner)
                && !self.text[at + code.len()..].starts_with(is_inner)
        };
        is_telling(code)
            && words(code).all(|word| self.words.contains(word))
            && self.text.match_indices(code).any(stands_alone)
    }

    /// Where a phrase starts, in order. Only the places of its rarest token are tried.
    fn starts(&self, phrase: &[&str]) -> Vec<usize> {
        let places = phrase.iter().map(|token| self.places.get(token).map_or(&[][..], Vec::as_slice));
        let (offset, rarest) = places.enumerate().min_by_key(|(_, places)| places.len()).unwrap_or_default();
        let starts = rarest.iter().filter_map(|place| place.checked_sub(offset));
        starts.filter(|&start| self.tokens[start..].starts_with(phrase)).collect()
    }

    fn has_message(&self, phrases: &[Phrase]) -> bool {
        let mut ends: Option<Vec<usize>> = None;
        for Phrase { tokens, gap } in phrases {
            let follows = |start: &usize| {
                ends.as_ref().is_none_or(|ends| {
                    ends[..ends.partition_point(|end| end <= start)]
                        .last()
                        .is_some_and(|end| start - end <= *gap)
                })
            };
            ends = Some(
                self.starts(tokens).into_iter().filter(follows).map(|start| start + tokens.len()).collect(),
            );
        }
        ends.is_some_and(|ends| !ends.is_empty())
    }
}

/// The surest first.
pub fn shown_in(output: &str, errors: Vec<KnownError>) -> Vec<KnownError> {
    if errors.is_empty() {
        return errors;
    }
    let text = &*console::strip_ansi_codes(output);
    let lower = text.to_lowercase();
    let mut output =
        Output { text, words: words(text).collect(), tokens: tokens(&lower), places: HashMap::new() };
    for (place, token) in output.tokens.iter().enumerate() {
        output.places.entry(token).or_default().push(place);
    }
    let mut found = Vec::new();
    for error in errors {
        let (message, has_code) = (error.message.to_lowercase(), output.has_code(&error.code));
        let phrases = phrases(&message);
        let length = fixed_words(&phrases);
        let has_message = (has_code || length >= MIN_WORDS) && output.has_message(&phrases);
        if has_message || has_code {
            // Of messages that differ only in a name, the one with this output's name.
            let is_exact = has_message && words(&error.message).all(|word| output.words.contains(word));
            found.push(((has_message, is_exact, has_code, length), error));
        }
    }
    // A code may have many messages, and then the one that is there decides.
    let decided: HashSet<_> =
        found.iter().filter(|(rank, _)| rank.0).map(|(_, error)| error.code.clone()).collect();
    found.retain(|(rank, error)| rank.0 || !decided.contains(&error.code));
    found.sort_by_key(|(rank, _)| Reverse(*rank));
    found.into_iter().map(|(_, error)| error).collect()
}

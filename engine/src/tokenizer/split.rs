//! Pre-tokenizers: cut text into the words that BPE merges within.

use regex_automata::{Anchored, Input, meta::Regex};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Splitter {
    Qwen2,
    Llama3,
    /// GPT-2's pattern, after every digit has been cut out as its own word.
    Smollm,
}

/// The one part of the published patterns that a linear-time regex engine cannot run.
const LOOK_AHEAD: &str = r"\s+(?!\S)|";

impl Splitter {
    /// The pattern as its models publish it.
    pub fn pattern(self) -> &'static str {
        match self {
            Self::Qwen2 => {
                r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
            }
            Self::Llama3 => {
                r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
            }
            Self::Smollm => r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
        }
    }
}

pub struct Pattern {
    splitter: Splitter,
    regex: Regex,
}

impl Pattern {
    pub fn new(splitter: Splitter) -> Self {
        let regex = Regex::new(&splitter.pattern().replace(LOOK_AHEAD, "")).expect("a valid pattern");
        Self { splitter, regex }
    }

    pub fn for_each_word(&self, text: &str, mut visit: impl FnMut(&str)) {
        let mut start = 0;
        if self.splitter == Splitter::Smollm {
            for (at, digit) in text.match_indices(char::is_numeric) {
                self.split(&text[start..at], &mut visit);
                visit(digit);
                start = at + digit.len();
            }
        }
        self.split(&text[start..], &mut visit);
    }

    fn split(&self, mut text: &str, visit: &mut impl FnMut(&str)) {
        while !text.is_empty() {
            let found = self.regex.search_half(&Input::new(text).anchored(Anchored::Yes));
            let mut end = found.expect("every character starts a word").offset();
            // The look-ahead: a run of white space leaves its last character to the next word.
            if let Some((last, character)) = text[..end].char_indices().next_back()
                && character.is_whitespace()
                && (self.splitter == Splitter::Smollm || !matches!(character, '\r' | '\n'))
                && last > 0
                && end < text.len()
            {
                end = last;
            }
            visit(&text[..end]);
            text = &text[end..];
        }
    }
}

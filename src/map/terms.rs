//! Words as a search compares them: cut out of identifiers, stemmed and hashed.

use std::collections::HashMap;

use rust_stemmers::{Algorithm, Stemmer};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::words::words;

/// The part of a definition that has a word.
#[derive(Clone, Copy)]
pub enum Field {
    Name = 1,
    Owner = 2,
    Signature = 4,
    Summary = 8,
    Doc = 16,
    Body = 32,
}

const FIELD_BITS: u32 = 63;
/// Longer words are data, such as Base64.
const MAX_WORD_BYTES: usize = 100;

/// A stem's hash, with its lowest bits clear.
pub type Term = u32;

/// Sorted terms, each with its fields in its lowest bits.
#[derive(Serialize, Deserialize)]
pub struct Terms(Box<[u32]>);

#[derive(Clone, Copy, Default)]
pub struct Fields(u32);

impl Fields {
    pub fn has(self, field: Field) -> bool {
        self.0 & field as u32 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl Terms {
    pub fn fields_with(&self, term: Term) -> Fields {
        let found = self.0.binary_search_by_key(&term, |entry| entry & !FIELD_BITS);
        found.map_or_default(|index| Fields(self.0[index] & FIELD_BITS))
    }

    pub fn count(&self, field: Field) -> usize {
        self.0.iter().filter(|&&entry| Fields(entry).has(field)).count()
    }
}

/// Remembers each word's terms, because stemming is slow and code repeats itself.
#[derive(Default)]
pub struct Vocabulary(HashMap<Box<str>, Box<[Term]>>);

impl Vocabulary {
    pub fn terms(&mut self, fields: &[(Field, &str)]) -> Terms {
        let mut entries = Vec::new();
        for &(field, text) in fields {
            for word in words(text).filter(|word| (2..=MAX_WORD_BYTES).contains(&word.len())) {
                let terms = match self.0.get(word) {
                    Some(terms) => terms,
                    None => self.0.entry(word.into()).or_insert(parts(word).map(term).collect()),
                };
                entries.extend(terms.iter().map(|term| term | field as u32));
            }
        }
        entries.sort_unstable();
        let merged = entries.chunk_by(|a, b| a & !FIELD_BITS == b & !FIELD_BITS);
        Terms(merged.map(|same| same.iter().fold(0, |all, entry| all | entry)).collect())
    }
}

pub fn hash(text: &str) -> u32 {
    XxHash3_64::oneshot(text.as_bytes()) as u32
}

pub fn term(part: &str) -> Term {
    hash(&Stemmer::create(Algorithm::English).stem(&part.to_lowercase())) & !FIELD_BITS
}

/// `parse`, `HTTP` and `Url` for `parse_HTTPUrl2`.
pub fn parts(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic()).flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let mut neighbours = rest.chars().zip(rest.char_indices().skip(1));
            let hump = neighbours.find(|&(before, (at, letter))| {
                let after = &rest[at + letter.len_utf8()..];
                let opens_a_word = after.starts_with(char::is_lowercase) && after != "s";
                letter.is_uppercase() && (before.is_lowercase() || opens_a_word)
            });
            let part;
            (part, rest) = rest.split_at(hump.map_or(rest.len(), |(_, (at, _))| at));
            (!part.is_empty()).then_some(part)
        })
    })
}

//! Words as a search compares them: cut out of identifiers, stemmed and hashed.

use std::collections::HashMap;

use rust_stemmers::{Algorithm, Stemmer};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::hashes::Hashes;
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
    /// At least thrice, in the doc and the body together.
    Often = 64,
}

const FIELD_BITS: u32 = 127;
/// Longer words are data, such as Base64.
const MAX_WORD_BYTES: usize = 100;

/// A stem's hash, with its lowest bits clear.
pub type Term = u32;

/// Sorted terms, each with its fields in its lowest bits.
#[derive(Default, Serialize, Deserialize)]
pub struct Terms(Hashes);

#[derive(Clone, Copy, Default)]
pub struct Fields(u32);

impl Fields {
    pub fn has(self, field: Field) -> bool {
        self.0 & field as u32 != 0
    }
}

impl Terms {
    pub fn iter(&self) -> impl Iterator<Item = (Term, Fields)> {
        self.0.iter().map(|entry| (entry & !FIELD_BITS, Fields(entry & FIELD_BITS)))
    }

    pub fn count(&self, field: Field) -> f32 {
        self.iter().filter(|(_, fields)| fields.has(field)).count() as f32
    }
}

/// A set of identifiers, as their sorted hashes.
#[derive(Default, Serialize, Deserialize)]
pub struct Names(Hashes);

impl<'a> FromIterator<&'a str> for Names {
    fn from_iter<T: IntoIterator<Item = &'a str>>(names: T) -> Self {
        let mut hashes: Vec<_> = names.into_iter().map(hash).collect();
        hashes.sort_unstable();
        hashes.dedup();
        Self(hashes.into_iter().collect())
    }
}

impl Names {
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter()
    }

    pub fn has(&self, hash: u32) -> bool {
        self.0.has(hash)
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
        let merge = |same: &[u32]| {
            let in_text = same.iter().filter(|&&entry| entry & (Field::Doc as u32 | Field::Body as u32) != 0);
            let often = if in_text.count() >= 3 { Field::Often as u32 } else { 0 };
            same.iter().fold(often, |all, entry| all | entry)
        };
        Terms(entries.chunk_by(|a, b| a & !FIELD_BITS == b & !FIELD_BITS).map(merge).collect())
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

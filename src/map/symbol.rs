//! Scores definitions against the words of a question that are written as code.

use super::{definition::Definition, file::File, terms::parts};
use crate::words::words;

/// What the exact name adds to a score. Alone, it outweighs any words.
const ALONE: f32 = 20.0;
const AMONG_WORDS: f32 = 0.4;
const QUALIFIED: f32 = 5.0;

/// A word that is written as code, with the one that qualifies it.
pub struct Symbol<'a> {
    name: &'a str,
    qualifier: Option<&'a str>,
    /// In lower case, if it is the whole question.
    fragment: Option<String>,
}

pub fn is_one_symbol(question: &str) -> bool {
    question.split_whitespace().nth(1).is_none()
}

pub fn symbols(question: &str) -> impl Iterator<Item = Symbol<'_>> {
    let is_alone = is_one_symbol(question);
    question.split_whitespace().filter_map(move |token| {
        let path: Vec<_> = words(token).collect();
        let (&name, qualifiers) = path.split_last()?;
        let is_code =
            parts(name).nth(1).is_some() || ["`", "(", "::"].iter().any(|mark| token.contains(mark));
        let fragment = is_alone.then(|| name.to_lowercase());
        (is_alone || is_code).then(|| Symbol { name, qualifier: qualifiers.last().copied(), fragment })
    })
}

pub fn by_symbols(definition: &Definition, file: &File, symbols: &[Symbol]) -> f32 {
    let own = definition.name.trim_start_matches(['$', '#']);
    let of_symbol = |Symbol { name, qualifier, fragment }: &Symbol| {
        let likeness = match fragment {
            _ if own == *name => 1.0,
            Some(fragment) if own.eq_ignore_ascii_case(fragment) => 0.4,
            Some(fragment) if own.to_lowercase().contains(fragment) => {
                0.1 * fragment.len() as f32 / own.len() as f32
            }
            _ => return 0.0,
        };
        let is_qualified = qualifier.is_some_and(|qualifier| {
            definition.owner.eq_ignore_ascii_case(qualifier)
                || (definition.owner.is_empty() && words(&file.path).any(|part| part == qualifier))
        });
        let weight = if fragment.is_some() { ALONE } else { AMONG_WORDS };
        likeness * weight * if is_qualified { QUALIFIED } else { 1.0 }
    };
    symbols.iter().map(of_symbol).fold(0.0, f32::max)
}

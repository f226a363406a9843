//! Reads a question as ideas, each with the terms that code might use for it.

use std::collections::HashSet;

use super::{
    symbol::is_one_symbol,
    terms::{Term, parts, term},
};
use crate::words::is_among;

const FILLER: &str = "a about an and any are as at be been by can code could did do does for from function get \
    has have how i if in into is it its me method my of on or our out s should so some something t that the their them \
    then there these they this to up us was we what when where whether which who why will with would you your";
const SYNONYMS: &str = include_str!("synonyms.txt");
/// A pasted page would otherwise cost seconds.
pub const MAX_IDEAS: usize = 32;
const AS_SYNONYM: f32 = 0.55;
const AS_ABBREVIATION: f32 = 0.45;

/// A term that may stand for one of the question's words.
pub struct Form {
    pub term: Term,
    /// Which word, from 0.
    pub idea: usize,
    /// 1 for the word itself.
    pub likeness: f32,
}

/// In order of idea, and the first of each is the word itself.
pub fn forms(question: &str) -> Vec<Form> {
    let words: Vec<_> = parts(question).map(str::to_lowercase).collect();
    let is_telling = |word: &str| !is_among(FILLER, word);
    let keeps_all = is_one_symbol(question) || !words.iter().any(|word| is_telling(word));
    let groups: Vec<Vec<_>> = SYNONYMS.lines().map(|line| line.split(' ').map(term).collect()).collect();
    let mut seen = HashSet::new();
    let telling = words
        .iter()
        .enumerate()
        .filter(|(_, word)| (keeps_all || is_telling(word)) && seen.insert(term(word)));
    let mut forms = Vec::new();
    for (idea, (index, word)) in telling.take(MAX_IDEAS).enumerate() {
        let own = term(word);
        let mut terms = vec![(own, 1.0)];
        // "log out" may be `logout`, and "repository" `repo`.
        let pairs = words[index.saturating_sub(1)..words.len().min(index + 2)].windows(2);
        terms.extend(pairs.map(|pair| (term(&pair.concat()), 1.0)));
        let starts = word.char_indices().skip(3).take(4).map(|(at, _)| &word[..at]);
        terms.extend(starts.filter(|start| is_telling(start)).map(|start| (term(start), AS_ABBREVIATION)));
        terms.extend(
            groups.iter().filter(|group| group.contains(&own)).flatten().map(|&other| (other, AS_SYNONYM)),
        );
        let mut seen = HashSet::new();
        terms.retain(|&(term, _)| seen.insert(term));
        forms.extend(terms.into_iter().map(|(term, likeness)| Form { term, idea, likeness }));
    }
    forms
}

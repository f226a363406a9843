//! BM25 over an FTS5 index.
//!
//! FTS5's own `bm25()` scores every section that has any of the words, which is too slow for common ones.
//! So the part of the score that no question changes is worked out at import, and stored in the token:
//! `stream.17` is the term `stream`, 17% short of the greatest weight. A term's sections then come out of the
//! index best first, and a search can stop early.

use std::{collections::HashMap, fmt::Write};

use anyhow::Result;
use rusqlite::{Connection, params};

use super::{
    source,
    split::Part,
    terms::{is_filler, terms_of, words_of},
};

/// BM25's k1 and b. Its average length is a constant here, so that weights outlast later imports.
const SATURATION: f32 = 1.2;
const LENGTH_EFFECT: f32 = 0.6;
const USUAL_WORDS: f32 = 150.0;
/// How many mentions a word is worth in the section's own heading, and in those above it.
const IN_HEADING: f32 = 4.0;
const IN_PATH: f32 = 1.0;
/// A list of changes has every word of a package, and explains none.
const CHANGELOG_WEIGHT: f32 = 0.6;
pub const MAX_TERMS: usize = 32;
/// How many of the index's entries one search may use.
const MAX_ENTRIES: usize = 20_000;
/// One section in this many also has each term as `stream._`, by which common terms are counted.
const SAMPLE: i64 = 16;

pub struct Indexer {
    /// The source's tags and covers, which count in each of its sections.
    labels: String,
    /// Whether a word is a filler, and its terms. Stemming is most of the work.
    known: HashMap<String, (bool, Vec<String>)>,
}

impl Indexer {
    pub fn new(labels: &str) -> Self {
        Self { labels: labels.into(), known: HashMap::new() }
    }

    pub fn add(&mut self, database: &Connection, id: i64, part: &Part) -> Result<()> {
        let (heading, path) = part.path.split_last().expect("a path starts with the document's name");
        let above = path.iter().chain([&self.labels]).flat_map(|title| words_of(title));
        let mut mentions: Vec<_> = words_of(&part.text).map(|word| (word, 1.0)).collect();
        let length = mentions.len() as f32;
        mentions.extend(
            above.map(|word| (word, IN_PATH)).chain(words_of(heading).map(|word| (word, IN_HEADING))),
        );
        for &(word, _) in &mentions {
            if !self.known.contains_key(word) {
                self.known.insert(word.into(), (is_filler(word), terms_of(word)));
            }
        }
        let mut counts = HashMap::<&str, f32>::with_capacity(mentions.len());
        for (word, worth) in mentions {
            let (is_filler, terms) = &self.known[word];
            // In a heading, `for` and `with` are what the section is about.
            for term in terms.iter().filter(|_| !is_filler || worth == IN_HEADING) {
                *counts.entry(term).or_default() += worth;
            }
        }
        let damping = SATURATION * (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * length / USUAL_WORDS);
        let greatest = if source::is_changelog(&part.path[0]) { CHANGELOG_WEIGHT } else { 1.0 };
        let mut tokens = String::new();
        for (term, count) in counts {
            let weight = greatest * count / (count + damping);
            write!(tokens, "{term}.{:02} ", (100.0 * (1.0 - weight)) as u8)?;
            if id % SAMPLE == 0 {
                write!(tokens, "{term}._ ")?;
            }
        }
        let mut insert = database.prepare_cached("INSERT INTO terms (rowid, tokens) VALUES (?, ?)")?;
        insert.execute(params![id, tokens])?;
        Ok(())
    }
}

pub struct Match {
    pub id: i64,
    /// BM25, as a share of what a section could score if it were all about every term of the question.
    pub score: f32,
    /// How many of those terms it has.
    pub terms: usize,
}

/// The sections that have any of `words` and are `wanted`, out of `total`.
pub fn matches(
    database: &Connection,
    words: &[&str],
    total: usize,
    wanted: impl Fn(i64) -> bool,
) -> Result<Vec<Match>> {
    let mut terms = Vec::new();
    for term in words.iter().flat_map(|word| terms_of(word)) {
        if terms.len() < MAX_TERMS && !terms.contains(&term) {
            terms.push(term);
        }
    }
    let mut sample = database.prepare("SELECT total(doc) FROM term_counts WHERE term = ? || '._'")?;
    let estimate = |term| Ok((SAMPLE as f32 * sample.query_one([&term], |row| row.get::<_, f32>(0))?, term));
    let mut terms = terms.into_iter().map(estimate).collect::<Result<Vec<_>>>()?;
    // What rare terms leave of their share of the entries goes to the common ones.
    terms.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut select = database.prepare("SELECT term, doc FROM term_sections WHERE term BETWEEN ? AND ?")?;
    let (mut entries, mut best) = (Vec::new(), 0.0);
    for (done, (estimate, term)) in terms.iter().enumerate() {
        let (start, mut seen) = (entries.len(), 0.0);
        let enough = start + (MAX_ENTRIES - start) / (terms.len() - done).max(2);
        let mut rows = select.query([format!("{term}.00"), format!("{term}.99")])?;
        while let Some(row) = rows.next()?.filter(|_| entries.len() < enough) {
            let id = row.get(1)?;
            if wanted(id) {
                let shortfall: u8 = row.get_ref(0)?.as_str()?[term.len() + 1..].parse()?;
                entries.push((id, 1.0 - f32::from(shortfall) / 100.0));
            }
            seen += 1.0;
        }
        let count = f32::max(seen, if entries.len() < enough { 1.0 } else { estimate.min(total as f32) });
        let rarity = (1.0 + (total as f32 - count + 0.5) / (count + 0.5)).ln();
        entries[start..].iter_mut().for_each(|(_, weight)| *weight *= rarity);
        best += rarity;
    }
    entries.sort_unstable_by_key(|&(id, _)| id);
    let sum = |own: &[(i64, f32)]| Match {
        id: own[0].0,
        score: own.iter().map(|(_, score)| score).sum::<f32>() / best,
        terms: own.len(),
    };
    Ok(entries.chunk_by(|a, b| a.0 == b.0).map(sum).collect())
}

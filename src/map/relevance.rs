//! Scores definitions against a question, in the manner of BM25F.

use super::{
    definition::Definition,
    file::File,
    question::{self, Form, MAX_IDEAS},
    symbol::{by_symbols, symbols},
    terms::{Field, Fields, Term, Terms},
};

/// What a word counts for in each field, and the usual number of terms there if more of them dilute it.
const FIELDS: [(Field, f32, Option<f32>); 7] = [
    (Field::Name, 2.0, Some(2.5)),
    (Field::Summary, 0.8, Some(8.0)),
    (Field::Doc, 0.7, Some(25.0)),
    (Field::Body, 0.6, Some(25.0)),
    (Field::Owner, 0.6, None),
    (Field::Often, 0.3, None),
    (Field::Signature, 0.2, None),
];
const IN_FILE_NAME: f32 = 0.7;
const IN_FOLDER: f32 = 0.3;
const IN_NEIGHBOURS: f32 = 0.4;
/// BM25's b.
const DILUTION: f32 = 0.25;
/// Below this share of the definitions, being rarer does little for a word.
const RARE: f32 = 0.003;
const SIEVE: usize = 4096;

/// A score for each definition of each file. It is 0 for no match, and over 1 only for a symbol.
pub fn relevance(files: &[File], question: &str) -> Vec<Vec<f32>> {
    let mut search = Search::new(question);
    search.weigh(files);
    let symbols: Vec<_> = symbols(question).take(MAX_IDEAS).collect();
    let of_file = |file: &File| {
        let context = search.context(file);
        let of_one = |own| search.score(own, &context) + by_symbols(own, file, &symbols);
        file.definitions.iter().map(of_one).collect()
    };
    files.iter().map(of_file).collect()
}

/// A figure for each idea.
type Ideas = [f32; MAX_IDEAS];

struct Search {
    /// In order of term.
    forms: Vec<Form>,
    /// Each idea's own word.
    words: Vec<Term>,
    /// Rules out most terms without a search of `forms`.
    sieve: [bool; SIEVE],
    /// Each idea's share of a full score.
    shares: Ideas,
}

fn slot(term: Term) -> usize {
    (term >> (Term::BITS - SIEVE.ilog2())) as usize
}

impl Search {
    fn new(question: &str) -> Self {
        let (mut forms, mut sieve) = (question::forms(question), [false; SIEVE]);
        let words = forms.chunk_by(|a, b| a.idea == b.idea).map(|same| same[0].term).collect();
        forms.sort_by_key(|form| form.term);
        forms.iter().for_each(|form| sieve[slot(form.term)] = true);
        Self { forms, words, sieve, shares: Ideas::default() }
    }

    /// The index of each form among `terms`, and where it is.
    fn matches(&self, terms: &Terms) -> impl Iterator<Item = (usize, Fields)> {
        terms.iter().filter(|&(term, _)| self.sieve[slot(term)]).flat_map(move |(term, fields)| {
            let first = self.forms.partition_point(|form| form.term < term);
            let same = (first..self.forms.len()).take_while(move |&index| self.forms[index].term == term);
            same.map(move |index| (index, fields))
        })
    }

    /// Rare words count for more, and a common synonym for less than its word.
    fn weigh(&mut self, files: &[File]) {
        let (mut all, mut counts) = (0.0, vec![0.0; self.forms.len()]);
        for definition in files.iter().flat_map(|file| &file.definitions) {
            all += 1.0;
            self.matches(&definition.terms).for_each(|(index, _)| counts[index] += 1.0);
        }
        let rarity = |count: f32| (1.0 + all / (count + 1.0 + all * RARE)).ln();
        for (form, &count) in self.forms.iter().zip(&counts) {
            if form.term == self.words[form.idea] {
                self.shares[form.idea] = rarity(count);
            }
        }
        for (form, &count) in self.forms.iter_mut().zip(&counts) {
            form.likeness *= (rarity(count) / self.shares[form.idea]).min(1.0);
        }
        let total = self.shares.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        self.shares = self.shares.map(|share| share / total);
    }

    /// What a file's path, and the rest of the file, say for each of its definitions.
    fn context(&self, file: &File) -> Ideas {
        let (mut context, mut topics) = (Ideas::default(), Ideas::default());
        for (index, fields) in self.matches(&file.path_terms) {
            let Form { idea, likeness, .. } = self.forms[index];
            context[idea] += likeness * if fields.has(Field::Name) { IN_FILE_NAME } else { IN_FOLDER };
        }
        for (index, _) in file.definitions.iter().flat_map(|definition| self.matches(&definition.terms)) {
            topics[self.forms[index].idea] += self.forms[index].likeness;
        }
        for (context, topic) in context.iter_mut().zip(topics) {
            *context += IN_NEIGHBOURS * (topic / (file.definitions.len() as f32 + 2.0)).sqrt();
        }
        context
    }

    fn score(&self, definition: &Definition, context: &Ideas) -> f32 {
        let terms = &definition.terms;
        let mut matches = self.matches(terms).peekable();
        if matches.peek().is_none() && context.iter().all(|&weight| weight < IN_FILE_NAME) {
            return 0.0;
        }
        let weights = FIELDS.map(|(field, weight, usual)| {
            let length = usual.map_or(1.0, |usual| terms.count(field) / usual);
            (field, weight / (1.0 - DILUTION + DILUTION * length))
        });
        let mut best = context.map(saturated);
        for (index, fields) in matches {
            let Form { idea, likeness, .. } = self.forms[index];
            let weight: f32 =
                weights.iter().filter(|(field, _)| fields.has(*field)).map(|(_, weight)| weight).sum();
            best[idea] = best[idea].max(saturated(likeness * weight + context[idea]));
        }
        best.iter().zip(self.shares).map(|(best, share)| best * share).sum()
    }
}

fn saturated(weight: f32) -> f32 {
    weight / (1.0 + weight)
}

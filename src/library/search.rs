//! Ranks sections by their words and, where there is a model, by their meaning.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use super::{
    Embedder, Library, Scope, Section,
    docs::Source,
    index::{self, MAX_TERMS, Match},
    scope::Fit,
    terms::{is_filler, terms_of, words_of},
    vectors::Neighbours,
};
use crate::{
    event::{Event, Frontend},
    interrupt,
};

/// How much of each ranking is joined.
const DEPTH: usize = 50;
/// The k of reciprocal rank fusion.
const FUSION_OFFSET: f32 = 20.0;
/// What the score of the project's own docs is multiplied by.
const PREFERENCE: f32 = 2.0;
/// A guess needs this [`Match::score`], this share of the best one, and two terms, of which one is in its title.
const MIN_GUESS_SCORE: f32 = 0.45;
const MIN_SHARE_OF_BEST: f32 = 0.8;
/// Words that any request to a coding agent may have, whatever it is about. Their other forms count too.
const EVERYDAY_WORDS: &str = "add again all app argument broken bug build call change check class clean code comment \
    commit continue create delete describe directory doc document duplicate edit error example explain fail file find \
    first fix folder function get go handle help implement import instead just last let like line list look main make \
    method module move name need new next now number ok old one only other out please print project properly read \
    readme refactor remove rename repo repository return right run same set show simple src step summarize sure tell \
    test thanks try two typo up update use user value variable version want way work write wrong";

/// How well each source suits a scope.
struct Shelf {
    sources: Vec<Source>,
    fits: Vec<Fit>,
    /// As with no scope. It saves a look-up for each candidate.
    is_all_allowed: bool,
}

impl Shelf {
    fn new(sources: Vec<Source>, scope: &Scope) -> Self {
        let fits: Vec<_> = sources.iter().map(|source| scope.fit(&source.covers)).collect();
        Self { is_all_allowed: fits.iter().all(|fit| *fit == Fit::Allowed), sources, fits }
    }

    fn fit(&self, section: i64) -> Fit {
        if self.is_all_allowed {
            return Fit::Allowed;
        }
        let index = self.sources.partition_point(|source| source.sections.end <= section);
        self.fits.get(index).copied().unwrap_or(Fit::LeftOut)
    }

    fn allows(&self, section: i64) -> bool {
        self.fit(section) != Fit::LeftOut
    }

    fn best(&self, matches: Vec<Match>, limit: usize) -> Vec<i64> {
        let preference = |id| if self.fit(id) == Fit::Preferred { PREFERENCE } else { 1.0 };
        best_first(matches.iter().map(|found| (found.id, found.score * preference(found.id))), limit)
    }
}

/// The ids with the highest scores. Of equals, the one that is read first.
pub fn best_first(scores: impl IntoIterator<Item = (i64, f32)>, limit: usize) -> Vec<i64> {
    let mut scores: Vec<_> = scores.into_iter().collect();
    let order = |a: &(i64, f32), b: &(i64, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    if scores.len() > limit {
        scores.select_nth_unstable_by(limit, order);
        scores.truncate(limit);
    }
    scores.sort_unstable_by(order);
    scores.into_iter().map(|(id, _)| id).collect()
}

/// What a request is about. The names of the project's own files say nothing of that.
fn telling_words(request: &str) -> Vec<&str> {
    let everyday: HashSet<_> = words_of(EVERYDAY_WORDS).map(terms_of).collect();
    let is_file = |run: &&str| {
        let extension = run.trim_end_matches(|c: char| c.is_ascii_punctuation()).rsplit_once('.');
        extension.is_some_and(|(_, extension)| run.contains('/') || extension.len() <= 2)
    };
    let words = request.split_whitespace().filter(|run| !is_file(run)).flat_map(words_of);
    let is_telling = |word: &&str| {
        word.starts_with(|c: char| !c.is_numeric()) && !is_filler(word) && !everyday.contains(&terms_of(word))
    };
    words.filter(is_telling).take(MAX_TERMS).collect()
}

fn fuse(by_words: &[i64], by_meaning: &Neighbours, limit: usize) -> Vec<i64> {
    let mut scores = BTreeMap::<i64, f32>::new();
    // A section with no vector yet is not to lose by that.
    let stand_ins = by_words.iter().enumerate().filter(|(_, id)| by_meaning.lacks(**id));
    for (rank, id) in by_words.iter().enumerate().chain(by_meaning.ids.iter().enumerate()).chain(stand_ins) {
        *scores.entry(*id).or_default() += 1.0 / (FUSION_OFFSET + rank as f32);
    }
    best_first(scores, limit)
}

impl Library {
    pub fn search(
        &self,
        query: &str,
        scope: &Scope,
        embedder: Option<&dyn Embedder>,
        limit: usize,
        front: &mut dyn Frontend,
    ) -> Result<Vec<Section>> {
        let (fillers, words): (Vec<_>, Vec<_>) = words_of(query).partition(|word| is_filler(word));
        let (shelf, matches) = self.look_up(if words.is_empty() { &fillers } else { &words }, scope)?;
        let depth = limit.max(DEPTH);
        let by_words = shelf.best(matches, depth);
        let by_meaning = self.by_meaning(query, embedder, &|id| shelf.allows(id), depth, front)?;
        self.read(fuse(&by_words, &by_meaning, limit), &shelf)
    }

    /// Only sections that are about most of what a request names, which is often none. Models' vectors share
    /// no scale on which to judge that, so they only put these in order.
    pub fn guess(
        &self,
        request: &str,
        scope: &Scope,
        embedder: Option<&dyn Embedder>,
        limit: usize,
        front: &mut dyn Frontend,
    ) -> Result<Vec<Section>> {
        let words = telling_words(request);
        let (shelf, mut matches) = self.look_up(&words, scope)?;
        let best = matches.iter().map(|found| found.score).fold(0.0, f32::max);
        matches
            .retain(|found| found.terms > 1 && found.score >= MIN_GUESS_SCORE.max(best * MIN_SHARE_OF_BEST));
        let terms: HashSet<_> = words.into_iter().flat_map(terms_of).collect();
        let mut by_words = Vec::new();
        for id in shelf.best(matches, limit.max(DEPTH)) {
            let title = self.section(id)?.map_or_default(|section| section.title);
            by_words
                .extend(words_of(&title).flat_map(terms_of).any(|term| terms.contains(&term)).then_some(id));
        }
        let embedder = embedder.filter(|_| by_words.len() > limit);
        let by_meaning =
            self.by_meaning(request, embedder, &|id| by_words.contains(&id), by_words.len(), front)?;
        self.read(fuse(&by_words, &by_meaning, limit), &shelf)
    }

    fn look_up(&self, words: &[&str], scope: &Scope) -> Result<(Shelf, Vec<Match>)> {
        let _snapshot = self.snapshot()?;
        let shelf = Shelf::new(self.sources()?, scope);
        let total = shelf.sources.iter().map(Source::len).sum();
        let matches = index::matches(&self.database, words, total, |id| shelf.allows(id))?;
        Ok((shelf, matches))
    }

    fn by_meaning(
        &self,
        text: &str,
        embedder: Option<&dyn Embedder>,
        wanted: &dyn Fn(i64) -> bool,
        limit: usize,
        front: &mut dyn Frontend,
    ) -> Result<Neighbours> {
        let Some(embedder) = embedder else { return Ok(Neighbours::default()) };
        self.neighbours(text, embedder, wanted, limit, front).or_else(|error| {
            interrupt::check()?;
            front.show(Event::Warning(&format!("ranking by words alone: {error:#}")));
            Ok(Neighbours::default())
        })
    }

    /// One that another process has just removed is left out.
    fn read(&self, mut ids: Vec<i64>, shelf: &Shelf) -> Result<Vec<Section>> {
        ids.sort_by_key(|&id| shelf.fit(id) != Fit::Preferred);
        ids.into_iter().filter_map(|id| self.section(id).transpose()).collect()
    }
}

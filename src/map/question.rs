//! Scores definitions against a symbol or plain words.

use super::{
    definition::Definition,
    file::File,
    terms::{Field, Fields, Term, parts, term},
};
use crate::words::{is_among, words};

const FILLER: &str = "a about an and any are as at be been by can code could did do does for from function get \
    has have how i if in into is it its me method my of on or our out should so some something that the their them \
    then there these they this to up us was we what when where whether which who why will with would you your";
const SYNONYMS: &str = include_str!("synonyms.txt");
/// A pasted page would otherwise cost seconds.
const MAX_IDEAS: usize = 32;

const FIELD_WEIGHTS: [(Field, f32); 6] = [
    (Field::Name, 1.0),
    (Field::Summary, 0.8),
    (Field::Owner, 0.5),
    (Field::Doc, 0.45),
    (Field::Signature, 0.35),
    (Field::Body, 0.2),
];
const IN_FILE_NAME: f32 = 0.5;
const IN_FOLDER: f32 = 0.3;
const AS_SYNONYM: f32 = 0.6;
const AS_ABBREVIATION: f32 = 0.5;

/// One word of the question.
struct Idea {
    /// The terms that may stand for it, and how well.
    forms: Vec<(Term, f32)>,
}

/// A score for each definition of each file. It is 0 for no match, and about 1 for all of the words.
pub fn relevance(files: &[File], question: &str) -> Vec<Vec<f32>> {
    let mut ideas = ideas(question);
    weigh_by_rarity(&mut ideas, files);
    let symbols: Vec<_> = symbols(question).take(MAX_IDEAS).collect();
    let of_file = |file: &File| {
        let in_path: Vec<_> = ideas.iter().map(|idea| idea.in_path(file)).collect();
        let of_one = |own| by_words(own, &ideas, &in_path) + by_symbols(own, file, &symbols);
        file.definitions.iter().map(of_one).collect()
    };
    files.iter().map(of_file).collect()
}

fn ideas(question: &str) -> Vec<Idea> {
    let all: Vec<_> = parts(question).map(str::to_lowercase).collect();
    let is_telling = |word: &str| word.len() > 1 && !is_among(FILLER, word);
    let keeps_all = is_one_symbol(question) || !all.iter().any(|word| is_telling(word));
    let groups: Vec<Vec<_>> = SYNONYMS.lines().map(|line| line.split(' ').map(term).collect()).collect();
    let mut ideas: Vec<Idea> = Vec::new();
    for (index, word) in all.iter().enumerate().filter(|(_, word)| keeps_all || is_telling(word)) {
        let own = term(word);
        if ideas.len() == MAX_IDEAS {
            break;
        } else if ideas.iter().any(|idea| idea.forms[0].0 == own) {
            continue;
        }
        let mut forms = vec![(own, 1.0)];
        // "log out" may be `logout`.
        let pairs = all[index.saturating_sub(1)..all.len().min(index + 2)].windows(2);
        forms.extend(pairs.map(|pair| (term(&pair.concat()), 1.0)));
        let synonyms = groups.iter().filter(|group| group.contains(&own)).flatten();
        forms.extend(synonyms.filter(|&&other| other != own).map(|&other| (other, AS_SYNONYM)));
        let starts = word.char_indices().skip(3).take(4).map(|(at, _)| term(&word[..at]));
        forms.extend(starts.filter(|&start| start != own).map(|start| (start, AS_ABBREVIATION)));
        ideas.push(Idea { forms });
    }
    ideas
}

/// Scales the forms by inverse document frequency, so that the words themselves add up to 1.
fn weigh_by_rarity(ideas: &mut [Idea], files: &[File]) {
    let definitions = || files.iter().flat_map(|file| &file.definitions);
    let all = definitions().count() as f32;
    let mut counts: Vec<_> =
        ideas.iter().flat_map(|idea| &idea.forms).map(|&(term, _)| (term, 0.0)).collect();
    for definition in definitions() {
        for (term, count) in &mut counts {
            *count += strength(definition.terms.fields_with(*term)).min(1.0);
        }
    }
    let mut rarities = counts.into_iter().map(|(_, count)| (1.0 + all / (count + 2.0)).ln());
    for idea in ideas.iter_mut() {
        let mut own = None;
        for ((_, weight), rarity) in idea.forms.iter_mut().zip(&mut rarities) {
            *weight *= rarity.min(*own.get_or_insert(rarity));
        }
    }
    let total: f32 = ideas.iter().map(|idea| idea.forms[0].1).sum();
    ideas.iter_mut().flat_map(|idea| &mut idea.forms).for_each(|(_, weight)| *weight /= total);
}

/// The best field counts in full, and the others a little.
fn strength(fields: Fields) -> f32 {
    let mut weights = FIELD_WEIGHTS.iter().filter(|(field, _)| fields.has(*field)).map(|(_, weight)| weight);
    weights.next().map_or(0.0, |best| best + 0.15 * weights.sum::<f32>())
}

impl Idea {
    fn in_path(&self, file: &File) -> f32 {
        let of_form = |&(term, weight): &(Term, f32)| match file.path_terms.fields_with(term) {
            fields if fields.has(Field::Name) => weight * IN_FILE_NAME,
            fields if fields.has(Field::Owner) => weight * IN_FOLDER,
            _ => 0.0,
        };
        self.forms.iter().map(of_form).fold(0.0, f32::max)
    }
}

fn by_words(definition: &Definition, ideas: &[Idea], in_path: &[f32]) -> f32 {
    let (mut score, mut in_name) = (0.0, 0.0);
    for (idea, &in_path) in ideas.iter().zip(in_path) {
        let (mut best, mut is_in_name) = (0.0f32, false);
        for &(term, weight) in &idea.forms {
            let fields = definition.terms.fields_with(term);
            if !fields.is_empty() {
                best = best.max(weight * strength(fields));
                is_in_name |= fields.has(Field::Name);
            }
        }
        score += best.max(in_path) + 0.15 * best.min(in_path);
        in_name += f32::from(is_in_name);
    }
    if in_name == 0.0 {
        return score;
    }
    // A name that says nothing but what was asked for is the likelier.
    score * (1.0 + 0.25 * (in_name / definition.terms.count(Field::Name) as f32).min(1.0))
}

/// A word that is written as code, with the one that qualifies it.
struct Symbol<'a> {
    name: &'a str,
    qualifier: Option<&'a str>,
    /// In lower case, if it is the whole question.
    fragment: Option<String>,
}

fn is_one_symbol(question: &str) -> bool {
    question.split_whitespace().nth(1).is_none()
}

fn symbols(question: &str) -> impl Iterator<Item = Symbol<'_>> {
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

fn by_symbols(definition: &Definition, file: &File, symbols: &[Symbol]) -> f32 {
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
        likeness * if fragment.is_some() { 20.0 } else { 0.5 } * if is_qualified { 5.0 } else { 1.0 }
    };
    symbols.iter().map(of_symbol).fold(0.0, f32::max)
}

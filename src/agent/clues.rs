//! Finds the files that a request is about when it names none, which a small model will not do itself.

use anyhow::Result;

use super::intent;
use crate::{
    tool::search::{self, Matches},
    words::is_among,
    workspace::{Place, Workspace},
};

const MAX_TERMS: usize = 24;
const MAX_SEARCH_BYTES: usize = 200_000;
/// A name with more definitions than this points nowhere.
const MAX_DEFINITIONS: usize = 3;
const MAX_LINES: usize = 6;
const DECLARATIONS: &str = "def|class|function|fn|func|struct|enum|trait|interface|module";
const BINDINGS: &str = "const|let|var|val|static|type|define";
/// Words that say nothing of where to look.
const FILLER: &str = "the that this these those there their them they its it's not but for with without from into \
    about than too any all each every one our your out off only instead here have been being made get gets give \
    mean means called named used uses should must might may don doesn isn anything something everywhere yet \
    file files folder project code function method class variable value name line new defined defines";

/// The words of `text` that are shaped like names in code: `snake_case`, `camelCase`, `CAPITALS`, `call()`.
pub fn code_names(text: &str) -> Vec<&str> {
    let is_marked = |word: &&str| {
        word.contains('_')
            || word.chars().skip(1).any(char::is_uppercase)
            || text.contains(&format!("{word}("))
            || text.contains(&format!("`{word}`"))
    };
    distinct(words(text).filter(is_marked))
}

/// The words of a request that may occur in what it is about.
pub fn terms(request: &str) -> Vec<&str> {
    let says_something = |word: &&str| {
        let word = word.to_lowercase();
        !is_among(FILLER, &word) && !intent::is_known(&word)
    };
    distinct(code_names(request).into_iter().chain(words(request).filter(says_something)))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| (3..100).contains(&word.len()) && !word.starts_with(char::is_numeric))
}

fn distinct<'a>(words: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut kept = Vec::new();
    for word in words {
        if kept.len() == MAX_TERMS {
            break;
        } else if !kept.contains(&word) {
            kept.push(word);
        }
    }
    kept
}

fn search(workspace: &Workspace, pattern: &str) -> Result<Vec<Matches>> {
    search::find(workspace, pattern, &workspace.locate(".")?, MAX_SEARCH_BYTES)
}

/// Where `names` are defined. A plain word counts only as a function or a type.
pub fn definitions(workspace: &Workspace, names: &[&str], code_names: &[&str]) -> Result<Vec<Matches>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let mut pattern = format!(
        r"(?-u:\b)(?:{DECLARATIONS}) +(?:\([^)]*\) *)?(?:{}) *(?:[(:<{{]|extends|$)",
        names.join("|")
    );
    if !code_names.is_empty() {
        let names = code_names.join("|");
        pattern += &format!(
            r"|(?-u:\b)(?:{BINDINGS}) +(?:{names})(?-u:\b)|^(?:{names}) *[=:]|^\w[\w *]* \*?(?:{names})\(.*[^;]$"
        );
    }
    let mut found = search(workspace, &pattern)?;
    let defines = |file: &Matches, name: &str| file.lines.iter().any(|line| mentions(line, name));
    let is_rare = |name: &&&str| found.iter().filter(|file| defines(file, name)).count() <= MAX_DEFINITIONS;
    let rare: Vec<_> = names.iter().filter(is_rare).collect();
    // The names are in order of promise.
    let rank = |file: &Matches| rare.iter().position(|name| defines(file, name));
    found.retain(|file| rank(file).is_some());
    found.sort_by_key(rank);
    found.truncate(MAX_DEFINITIONS);
    Ok(found)
}

/// The files that hold `name` as a whole word.
pub fn users(workspace: &Workspace, name: &str) -> Result<Vec<Place>> {
    Ok(search(workspace, &format!(r"\b{name}\b"))?.into_iter().map(|found| found.file).collect())
}

pub fn mentions(text: &str, name: &str) -> bool {
    words(text).any(|word| word == name)
}

/// The file that has most of `terms`, rare ones counting for more, with its most telling lines.
/// It must have half of them.
pub fn best_match(workspace: &Workspace, terms: &[&str]) -> Result<Option<Matches>> {
    let stems: Vec<_> = terms.iter().map(|term| stem(term)).collect();
    if stems.is_empty() {
        return Ok(None);
    }
    let found = search(workspace, &format!(r"(?i)(?:(?-u:\b)|_)(?:{})", stems.join("|")))?;
    let stems_in = |text: &str| {
        let text = text.to_lowercase();
        let parts: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).chain(words(&text)).collect();
        stems.iter().map(|stem| parts.iter().any(|part| part.starts_with(stem))).collect::<Vec<_>>()
    };
    let present: Vec<_> = found.iter().map(|file| stems_in(&file.lines.join("\n"))).collect();
    let files_with = |term: usize| present.iter().filter(|has| has[term]).count() as f32;
    let weights: Vec<_> = (0..stems.len()).map(|term| 1.0 / (1.0 + files_with(term)).ln()).collect();
    let score = |has: &[bool]| {
        has.iter().zip(&weights).filter(|(has, _)| **has).map(|(_, weight)| weight).sum::<f32>()
    };
    let enough = |has: &[bool]| 2 * has.iter().filter(|&&has| has).count() >= stems.len();
    let candidates = found.into_iter().zip(&present).filter(|(_, has)| enough(has));
    let Some((mut best, _)) = candidates.rev().max_by(|(_, a), (_, b)| score(a).total_cmp(&score(b))) else {
        return Ok(None);
    };
    let mut lines: Vec<_> =
        best.lines.drain(..).enumerate().map(|(at, line)| (score(&stems_in(&line)), at, line)).collect();
    lines.sort_by(|a, b| b.0.total_cmp(&a.0));
    lines.truncate(MAX_LINES);
    lines.sort_by_key(|&(_, at, _)| at);
    best.lines = lines.into_iter().map(|(.., line)| line).collect();
    Ok(Some(best))
}

fn stem(word: &str) -> String {
    let word = word.to_lowercase();
    let shorter = ["ing", "ed", "es", "s"].iter().find_map(|ending| word.strip_suffix(ending));
    shorter.filter(|stem| stem.len() > 3).unwrap_or(&word).to_owned()
}

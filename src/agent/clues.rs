//! Finds the files that a request is about when it names none, which a small model will not do itself.

use anyhow::Result;
use regex::Regex;

use super::{
    Agent,
    intent::{self, Intent},
    named::Named,
};
use crate::{
    event::{Event, Frontend},
    markup::fence,
    tool::{
        Action, Look,
        search::{self, Effort, Matches},
    },
    words::{self, is_among, mentions, mentions_any},
    workspace::{Place, Workspace},
};

const MAX_TERMS: usize = 24;
/// Nobody asked for this search, so it must not hold up the answer.
const BRIEF: Effort = Effort { most_bytes: 200_000, most_entries: 20_000, largest_file: Some(500_000) };
/// A name with more definitions than this points nowhere.
const MAX_DEFINITIONS: usize = 3;
const MAX_LINES: usize = 6;
/// For a question, larger files give only their matching lines: those that define a name in it, and others.
const MAX_DEFINING_BYTES: usize = 3000;
const MAX_MATCHING_BYTES: usize = 800;
const DECLARATIONS: &str = "def|class|function|fn|func|struct|enum|trait|interface|module";
const BINDINGS: &str = "const|let|var|val|static|type|define";
/// A question without one of these is about the world, not the project.
const POINTERS: &str = "the this these our my we here it project where";
const CONTENTS: &str = "files folders directory project";
/// Words that say nothing of where to look.
const FILLER: &str = "the that this these those there their them they its not but for with without from into \
    about than too any all each every one our your out off only instead here have been being made get gets give \
    mean means called named used uses must might may don doesn isn anything something everywhere yet file files \
    folder project code function method class variable value name line new defined defines run execute";

impl Agent {
    /// Searches for what a request is about. Returns the files to attach, and the lines to show.
    pub(super) fn look_for(
        &mut self,
        request: &str,
        intent: Intent,
        front: &mut dyn Frontend,
    ) -> Result<(Vec<Place>, Option<String>)> {
        let (terms, names) = (terms(request), code_names(request));
        let mut found = definitions(&self.workspace, &terms, &names)?;
        let is_defined = !found.is_empty();
        let points_here = intent.changes_in_place() || !names.is_empty() || mentions_any(request, POINTERS);
        if !is_defined && points_here && intent != Intent::Create {
            found.extend(best_match(&self.workspace, &terms)?);
        }
        if found.is_empty() {
            let wants_a_list = intent == Intent::Ask && mentions_any(request, CONTENTS);
            let list = Action::Look(self.workspace.locate(".")?, Look::List);
            let list = wants_a_list.then(|| self.perform(&list, front)).transpose()?;
            let list = list.map(|list| fence::block("The project has:", &list.report));
            let with_map =
                |list| self.map_for(request, front).into_iter().chain([list]).collect::<Vec<_>>().join("\n");
            return Ok((Vec::new(), list.map(with_map)));
        }
        front.show(Event::Action(&format!("search for {}", terms.join(" "))));
        let size = |found: &Matches| {
            self.excerpt(request, &found.file).unwrap_or_else(|| self.text_of(&found.file)).len()
        };
        let size: usize = found.iter().map(size).sum();
        let most_bytes = if is_defined { MAX_DEFINING_BYTES } else { MAX_MATCHING_BYTES };
        let fits = size <= if intent == Intent::Ask { most_bytes } else { self.report_bytes() };
        let lines: Vec<_> = found.iter().flat_map(Matches::report).take(MAX_LINES).collect();
        // A small model overlooks the name above a file.
        let shows_lines = !fits || (intent == Intent::Ask && is_defined);
        let files = found.into_iter().map(|found| found.file).filter(|_| fits).collect();
        Ok((files, shows_lines.then(|| fence::block("", &lines.join("\n")))))
    }

    /// The files that a failed command's output names, and those that define what it names.
    pub(super) fn suspects(&self, output: &str) -> Result<Vec<Place>> {
        let (mut files, names) = (Named::in_output(output, &self.workspace), code_names(output));
        files.extend(definitions(&self.workspace, &names, &names)?.into_iter().map(|found| found.file));
        let mut room = self.report_bytes() as u64;
        let mut fits =
            |file: &Place| room.checked_sub(file.real.metadata().ok()?.len()).map(|left| room = left);
        let mut kept = Vec::new();
        for file in files {
            if !kept.contains(&file) && fits(&file).is_some() {
                kept.push(file);
            }
        }
        Ok(kept)
    }
}

/// The words of `text` that are shaped like names in code: `snake_case`, `camelCase`, `CAPITALS`, `call()`.
pub fn code_names(text: &str) -> Vec<&str> {
    let is_marked = |word: &&str| {
        let after = text.substr_range(word).expect("a word of the text").end;
        word.contains('_')
            || word.chars().skip(1).any(char::is_uppercase)
            || text[after..].starts_with(['(', '`'])
    };
    distinct(words::words(text).filter(is_marked))
}

/// The words of a request that may occur in what it is about, the most promising first.
pub fn terms(request: &str) -> Vec<&str> {
    let says_something = |word: &&str| {
        let word = word.to_lowercase();
        !is_among(FILLER, &word) && !intent::is_known(&word)
    };
    distinct(code_names(request).into_iter().chain(words::words(request).filter(says_something)))
}

fn distinct<'a>(words: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut kept = Vec::new();
    for word in words.filter(|word| (3..100).contains(&word.len()) && !word.starts_with(char::is_numeric)) {
        if kept.len() == MAX_TERMS {
            break;
        } else if !kept.contains(&word) {
            kept.push(word);
        }
    }
    kept
}

fn search(workspace: &Workspace, pattern: &str, effort: Effort) -> Result<Vec<Matches>> {
    search::find(workspace, pattern, &workspace.locate(".")?, effort)
}

/// Matches a line that defines one of `names`. A plain word counts only as a function or a type.
fn definition(names: &[&str], code_names: &[&str]) -> String {
    let (names, edge) = (names.join("|"), r"(?-u:\b)");
    let declared = format!(r"{edge}(?:{DECLARATIONS}) +(?:\([^)]*\) *)?(?:{names}) *(?:[(:<{{;]|extends|$)");
    let names = code_names.join("|");
    let bound = format!(r"|{edge}(?:{BINDINGS}) +(?:{names}){edge}|^(?:{names}) *[=:]");
    let as_in_c = format!(r"|^[A-Za-z][A-Za-z0-9_ *]*[ *](?:{names})\([^;]*$");
    if code_names.is_empty() { declared } else { declared + &bound + &as_in_c }
}

pub fn defines(text: &str, name: &str) -> bool {
    !definitions_in(text, &[name], &[name]).is_empty()
}

/// Where the lines that define any of `names` start.
pub fn definitions_in(text: &str, names: &[&str], code_names: &[&str]) -> Vec<usize> {
    let pattern =
        (!names.is_empty()).then(|| Regex::new(&definition(names, code_names)).expect("a valid pattern"));
    let lines = text.lines().filter(|line| pattern.as_ref().is_some_and(|pattern| pattern.is_match(line)));
    lines.filter_map(|line| Some(text.substr_range(line)?.start)).collect()
}

fn definitions(workspace: &Workspace, names: &[&str], code_names: &[&str]) -> Result<Vec<Matches>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let mut found = search(workspace, &definition(names, code_names), BRIEF)?;
    let has = |file: &Matches, name: &str| file.lines.iter().any(|line| mentions(line, name));
    let is_telling =
        |name: &&&str| (1..=MAX_DEFINITIONS).contains(&found.iter().filter(|file| has(file, name)).count());
    let mut telling: Vec<_> = names.iter().filter(is_telling).collect();
    // Beside a real name, a plain word that happens to be defined is a coincidence.
    if telling.iter().any(|name| code_names.contains(name)) {
        telling.retain(|name| code_names.contains(name));
    }
    let rank = |file: &Matches| telling.iter().position(|name| has(file, name));
    found.retain(|file| rank(file).is_some());
    found.sort_by_key(rank);
    found.truncate(MAX_DEFINITIONS);
    Ok(found)
}

/// Every file that holds `name` as a whole word.
pub fn users(workspace: &Workspace, name: &str) -> Result<Vec<Place>> {
    let found = search(workspace, &format!(r"\b{name}\b"), Effort::up_to(usize::MAX))?;
    Ok(found.into_iter().map(|found| found.file).collect())
}

/// The file that has most of `terms`, and at least half, with its most telling lines. Rare ones count for more.
fn best_match(workspace: &Workspace, terms: &[&str]) -> Result<Option<Matches>> {
    let stems: Vec<_> = terms.iter().map(|term| stem(term)).collect();
    if stems.is_empty() {
        return Ok(None);
    }
    let found = search(workspace, &format!(r"(?i)(?:(?-u:\b)|_)(?:{})", stems.join("|")), BRIEF)?;
    let stems_in = |text: &str| {
        let text = text.to_lowercase();
        let starts_a_word = |(at, _)| !text[..at].ends_with(char::is_alphanumeric);
        (0..stems.len())
            .filter(|&stem| text.match_indices(&stems[stem]).any(starts_a_word))
            .collect::<Vec<_>>()
    };
    let present: Vec<_> = found.iter().map(|file| stems_in(&file.lines.join("\n"))).collect();
    let weight = |stem| 1000 / (1 + present.iter().filter(|has| has.contains(&stem)).count().max(1).ilog2());
    let weights: Vec<_> = (0..stems.len()).map(weight).collect();
    let score = |has: &[usize]| has.iter().map(|&stem| weights[stem]).sum::<u32>();
    let candidates = found.into_iter().zip(&present).filter(|(_, has)| 2 * has.len() >= stems.len());
    Ok(candidates.rev().max_by_key(|(_, has)| score(has)).map(|(mut best, _)| {
        best.lines.sort_by_cached_key(|line| std::cmp::Reverse(score(&stems_in(line))));
        best
    }))
}

fn stem(word: &str) -> String {
    let word = word.to_lowercase();
    let shorter = ["ing", "ed", "es", "s"].iter().find_map(|ending| word.strip_suffix(ending));
    shorter.filter(|stem| stem.len() > 3).unwrap_or(&word).to_owned()
}

//! Finds the files that prose mentions.

use std::path::Path;

use super::intent::Intent;
use crate::{
    permit::reads_freely,
    words::{is_among, quotations},
    workspace::{Place, Workspace},
};

pub const MAX_ATTACHED: usize = 8;
const EXTENSIONS: &str =
    "c cc cpp cs css go h html ini java js json jsx kt md php py rb rs sh sql toml ts tsx txt xml yaml yml";

/// The files that a request names.
#[derive(Default)]
pub struct Named {
    pub existing: Vec<Place>,
    pub missing: Vec<Place>,
}

impl Named {
    pub fn as_spelled(request: &str, workspace: &Workspace) -> Self {
        let mut named = Self::default();
        // Quotes let a name hold spaces.
        let names = quotations(request)
            .filter(|name| name.contains(' '))
            .chain(request.split_whitespace().map(bare_name));
        for name in names.filter(|name| !name.is_empty()) {
            let Ok(place) = workspace.locate(name) else { continue };
            let list = match workspace.has_file(&place) {
                true => &mut named.existing,
                false if looks_like_a_file(name) && !place.real.exists() => &mut named.missing,
                false => continue,
            };
            if list.len() <= MAX_ATTACHED && !list.contains(&place) {
                list.push(place);
            }
        }
        named
    }

    pub fn in_request(request: &str, intent: Intent, workspace: &Workspace) -> Self {
        let mut named = Self::as_spelled(request, workspace);
        // People write `config.py` for `src/config.py`. A file to be created is meant where it is said.
        if intent != Intent::Create {
            named.missing.retain(|place| {
                let found: Vec<_> = workspace.find_by_name(&place.name).take(MAX_ATTACHED + 1).collect();
                for file in &found {
                    if !named.existing.contains(file) {
                        named.existing.push(file.clone());
                    }
                }
                found.is_empty()
            });
        }
        named
    }

    /// The project's files that a command's output names, the last first.
    pub fn in_output(output: &str, workspace: &Workspace) -> Vec<Place> {
        let names = output.split_whitespace().rev().map(bare_name).filter(|name| looks_like_a_file(name));
        let files = names.filter_map(|name| workspace.locate(name).ok());
        files.filter(|file| reads_freely(file) && workspace.has_file(file)).collect()
    }

    /// The files that a request lists together with `file`, as in "a.py, b.py and c.py", the last first.
    pub fn listed_with(&self, file: &Place, request: &str) -> Vec<Place> {
        let (mut lists, mut is_joined) = (Vec::<Vec<&Place>>::new(), false);
        for word in request.split_whitespace() {
            let named = self.existing.iter().chain(&self.missing).find(|named| is_called(named, word));
            match (named, lists.last_mut()) {
                (Some(named), Some(list)) if is_joined => list.push(named),
                (Some(named), _) => lists.push(vec![named]),
                (None, _) if is_among("and in to", word) => {}
                (None, _) => lists.push(Vec::new()),
            }
            is_joined = word.ends_with(',') || word == "and" || (is_joined && named.is_none());
        }
        let list = lists.into_iter().find(|list| list.contains(&file)).unwrap_or_default();
        list.into_iter().rev().filter(|&other| other != file).cloned().collect()
    }

    /// Whether a missing name is surely meant as a file, and not as code such as `items.push`.
    pub fn lacks_a_file(&self) -> bool {
        let is_a_file = |name: &str| name.rsplit_once('.').is_none_or(|(_, end)| is_among(EXTENSIONS, end));
        self.missing.iter().any(|file| file.name.contains('/') || is_a_file(&file.name))
    }

    pub fn add(&mut self, file: Place) {
        if self.existing.len() < MAX_ATTACHED && !self.existing.contains(&file) {
            self.existing.push(file);
        }
    }

    /// The one file to be changed, where that is plain.
    pub fn target(&self, intent: Intent) -> Option<Place> {
        match (intent, &self.existing[..], &self.missing[..]) {
            (Intent::Create, _, [file]) | (Intent::Add, [], [file]) => Some(file.clone()),
            (_, [file], _) if intent.changes_in_place() => Some(file.clone()),
            _ => None,
        }
    }
}

/// Whether a word of prose is the end of a file's path.
pub fn is_called(file: &Place, word: &str) -> bool {
    let name = bare_name(word).trim_start_matches("./");
    !name.is_empty() && Path::new(&file.name).ends_with(name)
}

/// The file that a line names, if the line is a name and nothing more.
pub fn labelled(label: &str, workspace: &Workspace) -> Option<Place> {
    let name = bare_name(label.trim_start_matches(['#', ' ']).trim());
    let place = workspace.locate(name).ok()?;
    (workspace.has_file(&place) || looks_like_a_file(name)).then_some(place)
}

/// A word without the punctuation, markup, line number or `'s` that prose puts around a path.
pub fn bare_name(word: &str) -> &str {
    let word = word.trim_start_matches(['`', '"', '\'', '“', '‘', '(', '[', '<', '*', '@']);
    let word =
        word.trim_end_matches(['`', '"', '\'', '”', '’', ')', ']', '>', '*', '.', ',', ';', ':', '?', '!']);
    let word = word.strip_suffix("'s").or(word.strip_suffix("’s")).unwrap_or(word);
    word.split_once(':').filter(|(_, line)| line.starts_with(char::is_numeric)).map_or(word, |(name, _)| name)
}

/// Tells `notes.txt` and `.gitignore` from `3.14`, `e.g`, `.log`, `os.path.join()` and addresses.
pub fn looks_like_a_file(name: &str) -> bool {
    let plain = name.chars().all(|c| c.is_alphanumeric() || "._-/+".contains(c));
    let has_extension = name.rsplit_once('.').is_some_and(|(stem, extension)| {
        extension.starts_with(char::is_alphabetic)
            && !extension.contains('/')
            && if stem.is_empty() || stem.ends_with('/') {
                extension.len() > 4 || extension == "env"
            } else {
                extension.len() <= 5
            }
    });
    plain && !["e.g", "i.e"].contains(&name) && (has_extension || ["Makefile", "Dockerfile"].contains(&name))
}

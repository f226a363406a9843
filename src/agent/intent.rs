//! What a request is for, judged by its words. This only guides models that retype whole files, and
//! a request that it cannot judge is left to the model.

use super::{
    blocks,
    clues::code_names,
    named::{bare_name, looks_like_a_file},
};
use crate::{
    words::{is_among, mentions_any},
    workspace::Place,
};

const COURTESIES: &str =
    "please can could would will you now also then and ok okay just let's lets i want need to";
const ASKING: &str = "what what's which who whose where when why how is are was were does do did has have should \
    explain describe summarize summarise tell show list review count print find";
const CREATING: &str = "create write generate";
const ADDING: &str = "add append insert implement document";
const CHANGING: &str = "change fix set update rename replace make edit modify correct use increase decrease bump \
    enable disable swap";
const SHRINKING: &str = "remove delete drop strip simplify shorten rewrite refactor clean sort \
    reformat format merge deduplicate";
/// With one of these, a request about a command that fails is for an edit.
pub const REPAIRS: &str = "fix repair correct pass";
/// "a.py should ..." asks for a change, unless it is about what a person should do.
const DEMANDS: &str = "should must";
const PEOPLE: &str = "i we you";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Ask,
    Create,
    Add,
    Change,
    /// A change that may rightly lose much of a file.
    Shrink,
    Unclear,
}

/// What the turn knows about its request.
#[derive(Clone)]
pub struct Task {
    pub intent: Intent,
    /// Whether a code block under a file's name is that file's new content.
    pub accepts_files: bool,
    /// The one file to be changed, where that is plain.
    pub target: Option<Place>,
    /// The part of it that is retyped, if not all.
    pub part: Option<String>,
    /// The one file that the request is about, for a SEARCH/REPLACE block that names none.
    pub subject: Option<Place>,
    /// How long a reply must be to retype the files that the request names.
    pub retyped_bytes: usize,
    /// The forced start of each reply: the target's name and an open code block.
    pub opening: Option<String>,
    /// Whether a reply that changes nothing is asked for again.
    pub may_plan: bool,
    /// Nothing in the reply is run.
    pub is_small_talk: bool,
}

impl Task {
    /// The model replies as it likes.
    pub fn free(intent: Intent, accepts_files: bool, subject: Option<Place>, retyped_bytes: usize) -> Self {
        Self {
            intent,
            accepts_files,
            target: None,
            part: None,
            subject,
            retyped_bytes,
            opening: None,
            may_plan: false,
            is_small_talk: false,
        }
    }

    /// Whether a reply holds edits or files of the model's own accord. A led reply is a file by design.
    pub fn has_edits(&self, prose: &str) -> bool {
        prose.lines().any(blocks::opens)
            || (self.accepts_files && self.opening.is_none() && prose.contains("```"))
    }
}

/// Whether a request speaks of any change, outside the commands and code that it quotes.
pub fn speaks_of_a_change(request: &str) -> bool {
    let lists = [CREATING, ADDING, CHANGING, SHRINKING, REPAIRS];
    request.split('`').step_by(2).any(|prose| lists.iter().any(|list| mentions_any(prose, list)))
}

/// Whether a word is one of those by which requests are judged.
pub fn is_known(word: &str) -> bool {
    [COURTESIES, ASKING, CREATING, ADDING, CHANGING, SHRINKING].iter().any(|list| is_among(list, word))
}

impl Intent {
    pub fn changes_in_place(self) -> bool {
        matches!(self, Self::Add | Self::Change | Self::Shrink)
    }

    pub fn of(request: &str) -> Self {
        let names_code = !code_names(request).is_empty();
        let request = request.to_lowercase().replace(" and fix ", ", fix ");
        // A clause's first real word carries it: "In a.py, change ..." or "a.py crashes. Fix it".
        let words = request.split_inclusive(char::is_whitespace).collect::<Vec<_>>();
        let clauses = words.split_inclusive(|word| {
            word.ends_with('\n') || word.trim_end().ends_with(['.', ',', ':', ';', '?', '!'])
        });
        let verbs = clauses.filter_map(|clause| {
            let mut words = clause.iter().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
            match words.find(|word| !word.is_empty() && !is_among(COURTESIES, word))? {
                "in" | "inside" => words.nth(1),
                word => Some(word),
            }
        });
        let kinds = [
            (ASKING, Self::Ask),
            (CREATING, Self::Create),
            (ADDING, Self::Add),
            (CHANGING, Self::Change),
            (SHRINKING, Self::Shrink),
        ];
        let mut intents = verbs.filter_map(|verb| {
            kinds.iter().find(|(list, _)| is_among(list, verb)).map(|&(_, intent)| intent)
        });
        let first = intents.next();
        let shrinks = || request.split(|c: char| !c.is_alphabetic()).any(|word| is_among(SHRINKING, word));
        // "Write a test in a.py" adds to that file, unless a new one is named first.
        let first_file = words.iter().position(|word| looks_like_a_file(bare_name(word.trim())));
        let into_a_file =
            first_file.is_some_and(|at| at > 0 && is_among("in into to inside", words[at - 1].trim()));
        let is_a_demand = (names_code || first_file.is_some())
            && mentions_any(&request, DEMANDS)
            && !mentions_any(&request, PEOPLE);
        match first {
            Some(Self::Ask) if intents.any(|intent| intent != Self::Ask) => Self::Unclear,
            Some(Self::Add | Self::Change) if shrinks() => Self::Shrink,
            Some(Self::Create) if into_a_file => Self::Add,
            Some(intent) => intent,
            None if request.trim_end().ends_with('?') => Self::Ask,
            None if is_a_demand => Self::Change,
            None => Self::Unclear,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Intent::{self, *};

    #[test]
    fn requests_are_judged_by_their_verbs() {
        for (request, intent) in [
            ("In config.py, change the port from 8000 to 9090", Change),
            ("in config.py set DEBUG to false", Change),
            ("calc.py crashes on an empty list. Fix it", Change),
            ("Could you please add a test to a.rs?", Add),
            ("add logging and remove the prints", Shrink),
            ("create note.txt containing ok", Create),
            ("create test.py for the code in a.py", Create),
            ("Write a main function in a.py", Add),
            ("How would I change the port in config.py?", Ask),
            ("explain what remove() does in list.c", Ask),
            ("config.py: which port?", Ask),
            ("Why does a.py crash? Fix it.", Unclear),
            ("Find the bug and fix it", Unclear),
            ("a.py must exit with 2", Change),
            ("maybe we should look at a.py", Unclear),
            ("that should do", Unclear),
            ("convert a.py to Go", Unclear),
            ("ändere den Port in config.py", Unclear),
        ] {
            assert_eq!(Intent::of(request), intent, "{request}");
        }
    }
}

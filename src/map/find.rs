//! The definitions that best answer a question.

use std::{
    collections::{HashMap, HashSet},
    fmt,
};

use super::{
    CodeMap, Kind, definition::Definition, file::File, language::Language, listing::one_line,
    relevance::relevance,
};

const FOR_USERS: f32 = 0.07;
const MAX_USERS: f32 = 50.0;
/// One name, such as a trait's method, should not fill the list.
const FOR_A_NAMESAKE: f32 = 0.95;

#[derive(Debug)]
pub struct Hit {
    /// Relative to the project.
    pub path: String,
    pub signature: String,
    /// Of its name, from 1.
    pub line: usize,
}

impl fmt::Display for Hit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}  {}", one_line(&self.path), self.line, self.signature)
    }
}

pub struct Scored<'a> {
    pub file: &'a File,
    pub definition: &'a Definition,
    pub relevance: f32,
    /// How many other files refer to it.
    pub users: f32,
    /// Less than 1 for what is seldom wanted, such as a test.
    pub standing: f32,
}

impl CodeMap {
    /// `question` is a symbol, such as `Parser::parse`, or plain words.
    pub fn find(&self, question: &str, limit: usize) -> Vec<Hit> {
        let score = |own: &Scored| {
            own.relevance * own.standing * (1.0 + FOR_USERS * own.users.min(MAX_USERS).ln_1p())
        };
        let matches =
            self.scored(question).filter(|own| own.relevance > 0.0 && own.definition.kind != Kind::Impl);
        let mut matches: Vec<_> = matches.map(|own| (score(&own), own.file, own.definition)).collect();
        matches.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut worths = HashMap::new();
        for (score, _, own) in &mut matches {
            let worth = worths.entry(&own.name).or_insert(1.0);
            *score *= *worth;
            *worth *= FOR_A_NAMESAKE;
        }
        matches.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut given = HashSet::new();
        let found =
            matches.into_iter().map(|(_, file, own)| self.behind_prototype(own).unwrap_or((file, own)));
        // Overloads would crowd out other answers.
        let distinct = found.filter(|(file, own)| given.insert((&file.path, &own.owner, &own.name)));
        let hit = |(file, own): (&File, &Definition)| Hit {
            path: file.path.clone(),
            signature: own.signature.clone(),
            line: own.line,
        };
        distinct.take(limit).map(hit).collect()
    }

    /// Every definition, in order of path and line.
    pub(super) fn scored(&self, question: &str) -> impl Iterator<Item = Scored<'_>> {
        let files = self.files.iter().zip(relevance(&self.files, question)).zip(self.users());
        files.flat_map(|((file, relevance), users)| {
            let (is_aside, language) = (file.is_aside(), file.language());
            file.definitions.iter().zip(relevance).zip(users).map(move |((definition, relevance), &users)| {
                Scored {
                    file,
                    definition,
                    relevance,
                    users,
                    standing: standing(definition, language, is_aside),
                }
            })
        })
    }

    /// In C the doc is in the header, and the code that was asked for is elsewhere.
    fn behind_prototype(&self, prototype: &Definition) -> Option<(&File, &Definition)> {
        if prototype.kind != Kind::Prototype {
            return None;
        }
        let files = self.files.iter().filter(|file| file.path.ends_with(".c"));
        let all = files.flat_map(|file| file.definitions.iter().map(move |own| (file, own)));
        let mut namesakes = all.filter(|(_, own)| own.kind == Kind::Function && own.name == prototype.name);
        namesakes.next().filter(|_| namesakes.next().is_none())
    }
}

fn standing(definition: &Definition, language: &Language, is_aside: bool) -> f32 {
    let Definition { kind, name, signature, .. } = definition;
    let drawbacks = [
        (is_aside || definition.is_test, 0.6),
        (definition.is_local, 0.8),
        (kind.is_value() || matches!(kind, Kind::Module | Kind::Type), 0.8),
        (language.is_private(name, signature), 0.9),
    ];
    drawbacks.iter().filter(|(applies, _)| *applies).map(|(_, factor)| factor).product()
}

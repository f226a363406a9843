//! The languages, as rows of a grammar and a query for its tags.
//!
//! In a query, a capture with the name of a [`Kind`](super::Kind) is a definition, and `tags.rs` reads
//! the others. Where two patterns match one name, the earlier wins.

use std::{path::Path, sync::OnceLock};

use tree_sitter::Query;

use crate::words::is_among;

pub struct Language {
    pub name: &'static str,
    extensions: &'static str,
    pub grammar: fn() -> tree_sitter::Language,
    pub patterns: &'static str,
    query: OnceLock<Query>,
}

const TYPESCRIPT: &str = include_str!("queries/typescript.scm");

pub static LANGUAGES: [Language; 8] = [
    language("rust", "rs", || tree_sitter_rust::LANGUAGE.into(), include_str!("queries/rust.scm")),
    language("python", "py pyi", || tree_sitter_python::LANGUAGE.into(), include_str!("queries/python.scm")),
    // TSX is a superset of JavaScript and JSX, so they need no grammar of their own.
    language("javascript", "js jsx mjs cjs", || tree_sitter_typescript::LANGUAGE_TSX.into(), TYPESCRIPT),
    language("typescript", "tsx", || tree_sitter_typescript::LANGUAGE_TSX.into(), TYPESCRIPT),
    language("typescript", "ts mts cts", || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(), TYPESCRIPT),
    language("go", "go", || tree_sitter_go::LANGUAGE.into(), include_str!("queries/go.scm")),
    language("c", "c h", || tree_sitter_c::LANGUAGE.into(), include_str!("queries/c.scm")),
    language("java", "java", || tree_sitter_java::LANGUAGE.into(), include_str!("queries/java.scm")),
];

const fn language(
    name: &'static str,
    extensions: &'static str,
    grammar: fn() -> tree_sitter::Language,
    patterns: &'static str,
) -> Language {
    Language { name, extensions, grammar, patterns, query: OnceLock::new() }
}

impl Language {
    pub fn of(path: impl AsRef<Path>) -> Option<&'static Self> {
        let extension = path.as_ref().extension()?.to_str()?;
        LANGUAGES.iter().find(|language| is_among(language.extensions, extension))
    }

    /// As far as the definition itself shows it.
    pub fn is_private(&self, name: &str, signature: &str) -> bool {
        match self.name {
            "rust" => !signature.starts_with("pub ") && !signature.starts_with("macro_rules"),
            "go" => !name.starts_with(char::is_uppercase),
            "c" => signature.starts_with("static ") || name.contains("__"),
            _ => name.starts_with(['_', '#']) || signature.starts_with("private "),
        }
    }

    /// Compiling takes as long as parsing thousands of lines, so it waits until a file needs it.
    pub fn query(&self) -> &Query {
        self.query.get_or_init(|| Query::new(&(self.grammar)(), self.patterns).expect("a valid query"))
    }
}

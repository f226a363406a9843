//! Colours the comments, strings, numbers and keywords of code, a line at a time.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use crate::{term::theme::Ink, words::is_among};

pub struct Language {
    names: &'static str,
    comment: &'static str,
    /// What opens and closes the strings and comments that may span lines.
    spans: &'static [(&'static str, &'static str, Ink)],
    keywords: &'static str,
}

const C_SPANS: &[(&str, &str, Ink)] = &[("/*", "*/", Ink::FAINT), ("`", "`", Ink::LITERAL)];
const COMMON: &str = "if else for while return break continue true false";

const LANGUAGES: &[Language] = &[
    Language {
        names: "python py python3",
        comment: "#",
        spans: &[("\"\"\"", "\"\"\"", Ink::LITERAL), ("'''", "'''", Ink::LITERAL)],
        keywords: "and as assert async await class def del elif except False finally from global import in is \
            lambda None nonlocal not or pass raise True try with yield",
    },
    Language {
        names: "rust rs",
        comment: "//",
        spans: &[("/*", "*/", Ink::FAINT)],
        keywords: "as async await const crate dyn enum extern fn impl in let loop match mod move mut pub ref self \
            Self static struct super trait type unsafe use where",
    },
    Language {
        names: "javascript js jsx mjs typescript ts tsx json jsonc",
        comment: "//",
        spans: C_SPANS,
        keywords: "async await case catch class const default delete do enum export extends finally from function \
            import in instanceof interface let new null of switch this throw try type typeof undefined var yield",
    },
    Language {
        names: "go golang",
        comment: "//",
        spans: C_SPANS,
        keywords: "case chan const default defer func go import interface map nil package range select struct \
            switch type var",
    },
    Language {
        names: "c h cpp c++ cc hpp java cs csharp kotlin kt swift scala php dart zig css",
        comment: "//",
        spans: C_SPANS,
        keywords: "bool case catch char class const default define do double enum extends final float fun func \
            function import include int interface let long namespace new null nullptr override package private \
            protected public sizeof static struct switch template this throw try typedef unsigned using val var void",
    },
    Language {
        names: "bash sh shell zsh fish console make makefile dockerfile",
        comment: "#",
        spans: &[],
        keywords: "case do done elif end esac exit export fi function in local set then until",
    },
    Language {
        names: "ruby rb perl pl elixir",
        comment: "#",
        spans: &[],
        keywords: "begin case class def do elsif end ensure module my nil require rescue self sub unless use when yield",
    },
    Language {
        names: "sql lua haskell",
        comment: "--",
        spans: C_SPANS,
        keywords: "AND AS BY CREATE DELETE FROM GROUP INSERT INTO JOIN LIMIT NOT NULL ON OR ORDER SELECT SET TABLE \
            UPDATE VALUES WHERE do end from function local nil select then where",
    },
    Language { names: "toml yaml yml ini conf", comment: "#", spans: &[], keywords: "null" },
    Language {
        names: "html xml svg vue",
        comment: "<!>",
        spans: &[("<!--", "-->", Ink::FAINT)],
        keywords: "",
    },
];

/// A string, a word or a number. The first branch keeps Rust's lifetimes from opening strings.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"^(?:[&<]'[a-z_]+|"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'|[0-9][0-9A-Za-z_.]*|[0-9A-Za-z_]+|.)"#;
    Regex::new(pattern).expect("a valid pattern")
});

#[derive(Clone, Copy, Default)]
pub struct Highlighter {
    language: Option<&'static Language>,
    is_diff: bool,
    /// What will close the span that an earlier line opened.
    open: Option<(&'static str, Ink)>,
}

impl Highlighter {
    pub fn new(name: &str) -> Self {
        let name = name.to_lowercase();
        let language = LANGUAGES.iter().find(|language| is_among(language.names, &name));
        Self { language, is_diff: is_among("diff patch", &name), open: None }
    }

    /// Covers the whole line.
    pub fn line(&mut self, line: &str) -> Vec<(Range<usize>, Ink)> {
        let Some(language) = self.language else {
            return vec![(0..line.len(), if self.is_diff { diff_ink(line) } else { Ink::PLAIN })];
        };
        let (mut pieces, mut at) = (Vec::new(), 0);
        while at < line.len() {
            let (length, ink) = self.token(language, &line[..at], &line[at..]);
            pieces.push((at..at + length, ink));
            at += length;
        }
        pieces
    }

    fn token(&mut self, language: &Language, before: &str, rest: &str) -> (usize, Ink) {
        if let Some((close, ink)) = self.open {
            let end = rest.find(close).map(|at| at + close.len());
            self.open = self.open.filter(|_| end.is_none());
            return (end.unwrap_or(rest.len()), ink);
        } else if let Some(&(open, close, ink)) =
            language.spans.iter().find(|(open, ..)| rest.starts_with(open))
        {
            self.open = Some((close, ink));
            return (open.len(), ink);
        } else if rest.starts_with(language.comment) && !before.ends_with(['$', '{', ':']) {
            return (rest.len(), Ink::FAINT);
        }
        let token = TOKEN.find(rest).map_or(rest, |token| token.as_str());
        let ink = match token.as_bytes() {
            [b'"' | b'0'..=b'9', ..] | [b'\'', _, ..] => Ink::LITERAL,
            _ if is_among(COMMON, token) || is_among(language.keywords, token) => Ink::ACCENT,
            _ => Ink::PLAIN,
        };
        (token.len(), ink)
    }
}

pub fn diff_ink(line: &str) -> Ink {
    match line.chars().next() {
        Some('+') => Ink::GOOD,
        Some('-') => Ink::BAD,
        _ => Ink::FAINT,
    }
}

//! Turns a file's tags into definitions, each with its signature, doc and owner.

use std::{
    fmt,
    ops::{Range, RangeInclusive},
};

use serde::{Deserialize, Serialize};

use super::{
    tags::{Remark, Tag, Tags},
    terms::{Field, Names, Terms, Vocabulary},
};
use crate::words::{clip, is_among, squeeze, words};

const MAX_LINE_BYTES: usize = 200;
/// How much of a doc, and of a body, is searched.
const MAX_SEARCHED_BYTES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Function,
    Method,
    Prototype,
    Macro,
    Class,
    Struct,
    Enum,
    Interface,
    Trait,
    Type,
    Impl,
    Module,
    Constant,
    Variable,
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Kind {
    pub fn is_callable(self) -> bool {
        matches!(self, Self::Function | Self::Method | Self::Prototype | Self::Macro)
    }

    pub fn is_value(self) -> bool {
        matches!(self, Self::Constant | Self::Variable)
    }

    fn has_methods(self) -> bool {
        matches!(self, Self::Class | Self::Interface | Self::Trait | Self::Impl)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Definition {
    pub kind: Kind,
    pub name: String,
    /// The type or module that it belongs to, or nothing.
    pub owner: String,
    pub signature: String,
    /// The first sentence of its doc, or nothing.
    pub summary: String,
    /// Of its name, from 1.
    pub line: usize,
    /// All of it, with its attributes.
    pub lines: RangeInclusive<usize>,
    /// How many definitions are around it.
    pub depth: usize,
    /// It is inside a function, and so no part of the API.
    pub is_local: bool,
    pub is_test: bool,
    pub terms: Terms,
}

/// A file's text, with what was found in it.
pub struct Tagged<'a> {
    text: &'a str,
    tags: Tags,
    newlines: Vec<usize>,
}

impl<'a> Tagged<'a> {
    pub fn new(text: &'a str, tags: Tags) -> Self {
        Self { text, tags, newlines: memchr::memchr_iter(b'\n', text.as_bytes()).collect() }
    }

    /// `None` if `stops` said so.
    pub fn definitions(
        &self,
        vocabulary: &mut Vocabulary,
        stops: &dyn Fn() -> bool,
    ) -> Option<Vec<Definition>> {
        let mut definitions: Vec<Definition> = Vec::new();
        let mut around: Vec<(&Tag, usize)> = Vec::new();
        for tag in &self.tags.definitions {
            if stops() {
                return None;
            }
            // Two with the same start are siblings, as in `int a, b;`.
            around
                .retain(|(outer, _)| outer.range.start < tag.range.start && tag.range.end <= outer.range.end);
            let parent = around.last().map(|&(_, index)| &definitions[index]);
            if let Some(definition) = self.define(tag, parent, vocabulary) {
                around.push((tag, definitions.len()));
                definitions.push(definition);
            }
        }
        Some(definitions)
    }

    /// The names that its code uses.
    pub fn mentions(&self) -> Names {
        self.code(0..self.text.len()).flat_map(words).collect()
    }

    pub fn imports(&self) -> Names {
        self.tags.imports.iter().flat_map(|import| words(self.slice(import.clone()))).collect()
    }

    fn define(
        &self,
        tag: &Tag,
        parent: Option<&Definition>,
        vocabulary: &mut Vocabulary,
    ) -> Option<Definition> {
        let is_local = parent.is_some_and(|parent| parent.is_local || parent.kind.is_callable());
        let is_in_code = is_local || parent.is_some_and(|parent| parent.kind.is_value());
        let name = bare_name(self.slice(tag.name.clone()));
        if name.is_empty() || name == "_" || (is_in_code && tag.kind.is_value()) {
            return None;
        }
        let named_owner =
            tag.owner.clone().map(|owner| bare_name(self.slice(owner).trim_suffix(".prototype")));
        let named_owner = named_owner.filter(|owner| !is_among("this exports module", owner));
        let owner = named_owner.or(parent.map(|parent| &*parent.name)).unwrap_or_default();
        let is_member = named_owner.is_some() || parent.is_some_and(|parent| parent.kind.has_methods());

        let start = self.start_with_keywords(tag.range.start);
        let above = self.remarks_above(start);
        let attributes = above.iter().filter(|remark| !remark.is_comment);
        let first = attributes.clone().next().map_or(start, |attribute| attribute.range.start);
        let comments = above.iter().filter(|remark| remark.is_comment).map(|comment| comment.range.clone());
        let doc = match self.docstring(tag) {
            Some(docstring) => prose(self.slice(docstring).lines()),
            None => prose(comments.flat_map(|comment| self.slice(comment).lines())),
        };
        let (signature, summary) = (self.signature(tag, start), summary(&doc));
        let body = self.slice(tag.name.end..tag.range.end.min(tag.name.end + MAX_SEARCHED_BYTES));
        let terms = vocabulary.terms(&[
            (Field::Name, name),
            (Field::Owner, owner),
            (Field::Signature, &signature),
            (Field::Summary, &summary),
            (Field::Doc, &doc),
            (Field::Body, body),
        ]);
        let marks_a_test = |attribute: &Remark| {
            let text = self.slice(attribute.range.clone());
            text == "#[cfg(test)]" || text.ends_with("test]")
        };
        Some(Definition {
            kind: if tag.kind == Kind::Function && is_member { Kind::Method } else { tag.kind },
            name: clip(name, MAX_LINE_BYTES, "…"),
            owner: clip(owner, MAX_LINE_BYTES, "…"),
            signature,
            summary,
            line: self.line_at(tag.name.start),
            lines: self.line_at(first)..=self.line_at(tag.range.end.saturating_sub(1)),
            depth: parent.map_or(0, |parent| parent.depth + 1),
            is_local,
            is_test: parent.is_some_and(|parent| parent.is_test) || attributes.into_iter().any(marks_a_test),
            terms,
        })
    }

    fn slice(&self, range: Range<usize>) -> &'a str {
        let end = self.text.floor_char_boundary(range.end);
        &self.text[self.text.floor_char_boundary(range.start).min(end)..end]
    }

    fn line_at(&self, at: usize) -> usize {
        1 + self.newlines.partition_point(|&newline| newline < at)
    }

    /// What stands before a position on its line.
    fn before(&self, at: usize) -> &'a str {
        let start = self.line_at(at).checked_sub(2).map_or(0, |index| self.newlines[index] + 1);
        self.slice(start.max(at.saturating_sub(MAX_LINE_BYTES))..at).trim_start()
    }

    /// Words such as `export const` belong to a definition, though not to its node.
    fn start_with_keywords(&self, start: usize) -> usize {
        let before = self.before(start);
        let is_keywords = before.chars().all(|c| c.is_ascii_lowercase() || c == ' ');
        // A `typedef` is a definition of its own.
        if is_keywords && !before.starts_with("typedef") { start - before.len() } else { start }
    }

    /// The remarks that run up to a position with no empty line, and do not trail other code.
    fn remarks_above(&self, mut at: usize) -> &[Remark] {
        let earlier =
            &self.tags.remarks[..self.tags.remarks.partition_point(|remark| remark.range.end <= at)];
        let adjoins = |remark: &&Remark| {
            let text = self.slice(remark.range.clone());
            let gap = self.slice(remark.range.start + text.trim_end().len()..at);
            at = remark.range.start;
            gap.trim_start().is_empty()
                && gap.matches('\n').count() <= 1
                && !(text.starts_with("//!") || text.starts_with("#!"))
                && (!remark.is_comment || self.before(at).is_empty())
        };
        &earlier[earlier.len() - earlier.iter().rev().take_while(adjoins).count()..]
    }

    fn remarks_from(&self, at: usize) -> &[Remark] {
        &self.tags.remarks[self.tags.remarks.partition_point(|remark| remark.range.start < at)..]
    }

    fn docstring(&self, tag: &Tag) -> Option<Range<usize>> {
        let (body, docstrings) = (tag.body?, &self.tags.docstrings);
        let next = docstrings.get(docstrings.partition_point(|docstring| docstring.start < body))?;
        (next.start - body <= r#"r""""#.len()).then(|| next.clone())
    }

    /// The pieces of a range that lie between its comments.
    fn code(&self, range: Range<usize>) -> impl Iterator<Item = &'a str> {
        let within =
            self.remarks_from(range.start).iter().take_while(move |remark| remark.range.start < range.end);
        let comments = within.filter(|remark| remark.is_comment).map(|comment| comment.range.clone());
        let mut at = range.start;
        comments
            .chain(std::iter::once(range.end..range.end))
            .map(move |comment| self.slice(std::mem::replace(&mut at, comment.end)..comment.start))
    }

    fn signature(&self, tag: &Tag, mut start: usize) -> String {
        // Java's annotations are inside the definition's node.
        for remark in self.remarks_from(start) {
            if !self.slice(start..remark.range.start).trim_start().is_empty() {
                break;
            }
            start = remark.range.end;
        }
        let end = tag.body.unwrap_or(tag.range.end).min(start + MAX_SEARCHED_BYTES);
        let head: String = self.code(start..end).collect();
        let is_open_ended = tag.body.is_none() && (tag.kind == Kind::Macro || !tag.kind.is_callable());
        let head = if is_open_ended { head.trim_start().lines().next().unwrap_or_default() } else { &head };
        let mut line = squeeze(head).replace("( ", "(").replace(", )", ")").replace(" )", ")");
        line.truncate(line.trim_end_matches([' ', '{', '(', '[', ':', ';', ',', '=', '\\']).len());
        // The name of a `typedef struct { … }` comes after its body.
        if is_open_ended && self.line_at(tag.name.start) > self.line_at(end.min(start + head.len() + 1)) {
            line = format!("{line} {{…}} {}", self.slice(tag.name.clone()));
        }
        clip(&line, MAX_LINE_BYTES, "…")
    }
}

/// `Map` for `&'a mut store::Map<K>` or `*Map[K]`.
fn bare_name(text: &str) -> &str {
    let head = text.split(['<', '[']).next().filter(|head| words(head).next().is_some()).unwrap_or(text);
    let mut names = head.rsplit(|c: char| !c.is_alphanumeric() && !"_$#".contains(c));
    names.find(|name| !name.is_empty()).unwrap_or_default()
}

/// The lines of comments without their marks and examples.
fn prose<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let (mut prose, mut is_example) = (String::new(), false);
    for line in lines {
        if prose.len() > MAX_SEARCHED_BYTES {
            break;
        }
        let line = line.trim().trim_suffix("*/").trim_start_matches(['/', '*', '#', '!']).trim();
        is_example ^= line.starts_with("```");
        prose.extend([if !is_example && words(line).next().is_some() { line } else { "" }, "\n"]);
    }
    prose
}

fn summary(doc: &str) -> String {
    let lines = doc.trim_start().lines().map(|line| line.trim_prefix("@brief"));
    let paragraph: Vec<_> = lines.take_while(|line| !line.is_empty() && !line.starts_with('@')).collect();
    let paragraph = squeeze(&paragraph.join(" "));
    let mut stops = paragraph.match_indices(". ").map(|(at, _)| at + 1);
    let end = stops.find(|&end| !paragraph[end + 1..].starts_with(char::is_lowercase));
    clip(&paragraph[..end.unwrap_or(paragraph.len())], MAX_LINE_BYTES, "…")
}

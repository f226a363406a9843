//! The structure of Markdown and org text. All of it takes text whose lines end in `\n`.

pub mod fence;
mod fields;
pub mod org;

use std::{ops::Range, path::Path};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

pub use fields::Fields;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Markup {
    Markdown,
    Org,
}

#[derive(Debug)]
pub struct Heading<'a> {
    pub level: usize,
    /// As written, without its tags.
    pub title: &'a str,
    /// Org's `:a:b:` after the title. Markdown may have them too, bare or in a comment.
    pub tags: Vec<&'a str>,
    pub start: usize,
    /// From the line after the heading to the next heading of any level.
    pub body: Range<usize>,
    /// Where its last subheading's text ends.
    pub end: usize,
}

impl Heading<'_> {
    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags.iter().any(|own| own.eq_ignore_ascii_case(tag))
    }
}

impl Markup {
    /// Anything that is not org reads well enough as Markdown.
    pub fn of(path: impl AsRef<Path>) -> Self {
        let is_org = path.as_ref().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("org"));
        if is_org { Self::Org } else { Self::Markdown }
    }

    /// In order. What only looks like a heading, in a block of code, is none.
    pub fn headings(self, text: &str) -> Vec<Heading<'_>> {
        let lines = match self {
            Self::Markdown => markdown_headings(text),
            Self::Org => org::heading_lines(text),
        };
        let (mut headings, mut open) = (Vec::<Heading>::new(), Vec::<usize>::new());
        for (level, title, line) in lines {
            if let Some(last) = headings.last_mut() {
                last.body.end = line.start;
            }
            while let Some(closed) = open.pop_if(|index| headings[*index].level >= level) {
                headings[closed].end = line.start;
            }
            open.push(headings.len());
            let (title, tags) = split_tags(title);
            let (start, end) = (line.start, text.len());
            headings.push(Heading { level, title, tags, start, body: line.end..end, end });
        }
        headings
    }

    /// The text without each heading that has the tag, and all that is under it.
    pub fn without_tagged(self, text: &str, tag: &str) -> String {
        let (mut kept, mut at) = (String::new(), 0);
        for heading in self.headings(text) {
            if heading.start >= at && heading.has_tag(tag) {
                kept += &text[at..heading.start];
                at = heading.end;
            }
        }
        kept + &text[at..]
    }
}

/// A heading's level, its title with any tags, and its lines.
type HeadingLine<'a> = (usize, &'a str, Range<usize>);

fn markdown_headings(text: &str) -> Vec<HeadingLine<'_>> {
    let (mut found, mut depth) = (Vec::new(), 0);
    for (event, range) in Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter()
    {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::Item) => depth += 1,
            Event::End(TagEnd::BlockQuote(_) | TagEnd::Item) => depth -= 1,
            Event::Start(Tag::Heading { level, .. }) if depth == 0 => {
                let line =
                    text[range.clone()].lines().next().unwrap_or_default().trim_start_matches('#').trim();
                let unclosed = line.trim_end_matches('#');
                let title = if unclosed.ends_with(' ') { unclosed.trim_end() } else { line };
                found.push((level as usize, title, range));
            }
            _ => {}
        }
    }
    found
}

fn split_tags(line: &str) -> (&str, Vec<&str>) {
    let is_tag =
        |tag: &&str| !tag.is_empty() && tag.chars().all(|c| c.is_alphanumeric() || "_@#%".contains(c));
    let commented = line.strip_suffix("-->").and_then(|line| line.rsplit_once("<!--"));
    let bare = || {
        let (title, last) = line.rsplit_once([' ', '\t']).unwrap_or(("", line));
        Some((title, last.strip_circumfix(':', ':')?))
    };
    let tagged = commented.map(|(title, tags)| (title, tags.trim().trim_matches(':'))).or_else(bare);
    tagged
        .map(|(title, tags)| (title.trim_end(), tags.split(':').collect::<Vec<_>>()))
        .filter(|(_, tags)| tags.iter().all(is_tag))
        .unwrap_or((line, Vec::new()))
}

/// What stands between two lines of `---` at the start, and the text after them.
pub fn front_matter(text: &str) -> (Option<&str>, &str) {
    let mut lines = lines(text).skip_while(|(_, line)| line.trim().is_empty());
    let is_rule = |(_, line): &(Range<usize>, &str)| line.trim_end() == "---";
    let ends = lines.next().filter(is_rule).zip(lines.find(is_rule));
    ends.map_or((None, text), |((open, _), (close, _))| {
        (Some(&text[open.end..close.start]), &text[close.end..])
    })
}

/// Each line without its ending, and its place with that.
fn lines(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.split_inclusive('\n').scan(0, |at, line| {
        let start = std::mem::replace(at, *at + line.len());
        Some((start..*at, line.trim_suffix('\n')))
    })
}

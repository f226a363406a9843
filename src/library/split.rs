//! Cuts a document into parts that can be read alone: at its headings, and then at paragraphs.

use std::ops::Range;

use pulldown_cmark::{Event, Parser};

use super::{Document, source::extension, text, web::html};
use crate::{
    markup::{self, Markup},
    words::clip,
};

/// About a thousand tokens.
const MAX_PART_BYTES: usize = 4000;
const MAX_HEADING_BYTES: usize = 120;
const ADORNMENTS: &str = "=-~^\"'*+#`_";

pub struct Part {
    /// The document's name, and the headings down to this part's.
    pub path: Vec<String>,
    /// Counted from 1, among the parts under one heading.
    number: usize,
    pub text: String,
}

impl Part {
    pub fn title(&self) -> String {
        let path = self.path.join(" > ");
        if self.number > 1 { format!("{path} ({})", self.number) } else { path }
    }
}

struct Heading {
    level: usize,
    title: String,
    lines: Range<usize>,
}

pub fn parts(document: &Document) -> Vec<Part> {
    let (name, extension) = (text::line(&document.name), extension(&document.name));
    let whole = match html::is_named(&name) {
        true => html::to_markdown(&document.text, None),
        false => text::clean(&document.text),
    };
    let (front_matter, text) = match &*extension {
        "md" | "mdx" | "markdown" => markup::front_matter(&whole),
        _ => (None, &*whole),
    };
    // Two rules with prose between them are no front matter.
    let fields = front_matter
        .filter(|fields| fields.starts_with(|c: char| !c.is_whitespace()) && fields.contains(':'));
    let text = if fields.is_some() { text } else { &whole };
    let title = fields.and_then(|fields| fields.lines().find_map(|line| line.strip_prefix("title:")));
    let mut path = vec![(0, name)];
    path.extend(title.map(|title| (0, short(title.trim().trim_matches(['"', '\''])))));

    let mut headings = match &*extension {
        "rst" | "txt" => underlined_headings(text),
        _ => Vec::new(),
    };
    if headings.is_empty() {
        headings = marked_headings(text, Markup::of(&document.name));
    }
    let (mut parts, mut lines) = (Vec::new(), 0..0);
    let end = Heading { level: 1, title: String::new(), lines: text.len()..text.len() };
    for next in headings.into_iter().chain([end]) {
        if !text[lines.end..next.lines.start].trim().is_empty() {
            for (number, piece) in (1..).zip(pieces(&text[lines.start..next.lines.start])) {
                let mut path: Vec<_> = path.iter().map(|(_, title)| title.clone()).collect();
                path.dedup();
                parts.push(Part { path, number, text: piece.into() });
            }
        }
        path.retain(|(level, _)| *level < next.level);
        path.push((next.level, short(&next.title)));
        lines = next.lines;
    }
    parts
}

fn short(title: &str) -> String {
    clip(&text::line(title), MAX_HEADING_BYTES, "…")
}

fn marked_headings(text: &str, markup: Markup) -> Vec<Heading> {
    let heading = |heading: markup::Heading| Heading {
        level: heading.level,
        title: if markup == Markup::Org { heading.title.into() } else { without_marks(heading.title) },
        lines: heading.start..heading.body.start,
    };
    markup.headings(text).into_iter().map(heading).collect()
}

fn without_marks(title: &str) -> String {
    let words = |event| match event {
        Event::Text(words) | Event::Code(words) => Some(words.into_string()),
        _ => None,
    };
    Parser::new(&format!("# {title}")).filter_map(words).collect()
}

/// reStructuredText's. Each style of line has the level at which it first appears.
fn underlined_headings(text: &str) -> Vec<Heading> {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let start_of = |index: usize| {
        lines.get(index).and_then(|line| text.substr_range(line)).map_or(text.len(), |place| place.start)
    };
    let adornment = |line: &str| {
        let (line, mark) = (line.trim_end(), line.chars().next()?);
        (line.len() > 2 && ADORNMENTS.contains(mark) && line.chars().all(|c| c == mark)).then_some(mark)
    };
    let (mut headings, mut styles) = (Vec::<Heading>::new(), Vec::new());
    for (index, [line, under]) in lines.array_windows().enumerate() {
        let Some(mark) = adornment(under) else { continue };
        let free = headings.last().map_or(0, |last| last.lines.end);
        let above =
            index.checked_sub(1).filter(|&above| start_of(above) >= free).map_or("", |above| lines[above]);
        let is_overlined = above.trim_end() == under.trim_end();
        let stands_alone = is_overlined || (above.trim().is_empty() && !line.starts_with([' ', '\t']));
        let title = line.trim();
        if stands_alone
            && (1..=under.trim_end().len()).contains(&title.chars().count())
            && adornment(line).is_none()
        {
            let style = (mark, is_overlined);
            let depth = styles.iter().position(|known| *known == style).unwrap_or(styles.len());
            styles.extend((depth == styles.len()).then_some(style));
            let lines = start_of(index - usize::from(is_overlined))..start_of(index + 2);
            headings.push(Heading { level: depth + 1, title: title.replace('`', ""), lines });
        }
    }
    headings
}

/// Cuts between paragraphs. Only a block of code, a line or a word that is too long itself is cut inside.
fn pieces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while text.len() > MAX_PART_BYTES {
        let room = &text[..text.floor_char_boundary(MAX_PART_BYTES)];
        let after = |mark: &str| room.rfind(mark).map(|at| at + mark.len());
        let cuts = [last_paragraph(room), after("\n\n"), after("\n"), after(" ")];
        // A heading is not left by itself.
        let cut = cuts.into_iter().flatten().find(|&cut| cut > MAX_PART_BYTES / 8).unwrap_or(room.len());
        pieces.push(&text[..cut]);
        text = &text[cut..];
    }
    pieces.push(text);
    pieces
        .iter()
        .map(|piece| piece.trim_start_matches('\n').trim_end())
        .filter(|piece| !piece.is_empty())
        .collect()
}

/// Where the last paragraph starts that is not in, or indented under, another block.
fn last_paragraph(text: &str) -> Option<usize> {
    let (mut at, mut in_code, mut after_blank, mut last) = (0, false, false, None);
    for line in text.split_inclusive('\n') {
        if after_blank && !in_code && !line.starts_with(char::is_whitespace) {
            last = Some(at);
        }
        let start = line.trim_start().get(..6).unwrap_or(line.trim_start()).to_lowercase();
        in_code ^= ["```", "~~~", "#+begi", "#+end_"].iter().any(|mark| start.starts_with(mark));
        (at, after_blank) = (at + line.len(), line.trim().is_empty());
    }
    last
}

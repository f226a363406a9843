//! The context as an org file. hako owns the entries in it, and all other text is the user's.

use std::{ops::Range, path::Path};

use super::guides;
use crate::{
    markup::{Markup, fence, org},
    session::part::{Key, Kind, Part},
    words::split_lines,
};

const TITLE: &str = "#+title: hako's context";
const HELP: [&str; 2] = [
    "# Add or delete a block with :tangle \"PATH\", or a heading under Docs. Your own headings are sent too,",
    "# unless they are tagged :nocontext:. Nothing that you write here changes a source file.",
];
const FILES: &str = "Files";
const DOCS: &str = "Docs";
const PROPERTY: &str = "DOC";

/// A file or a doc that the text asks for.
pub struct Entry {
    /// As the user may have written it, such as `./a.py` or `npm:react`.
    pub key: Key,
    /// Its heading, drawer and block. What follows them is the user's.
    pub range: Range<usize>,
    /// What its block holds.
    pub content: String,
}

pub fn blank() -> String {
    format!("{TITLE}\n{}\n\n* {FILES}\n* {DOCS}\n", HELP.join("\n"))
}

/// In order.
pub fn entries(text: &str) -> Vec<Entry> {
    let (blocks, mut found, mut section) = (org::blocks(text), Vec::new(), ("", 0));
    for block in &blocks {
        let path = block.argument(":tangle").filter(|path| !["no", "yes"].contains(&&**path));
        let lines = block.argument(":lines").map_or_default(|lines| format!(":{lines}"));
        found.extend(path.map(|path| Entry {
            key: Kind::File.key(path + &lines),
            range: block.range.clone(),
            content: block.text(),
        }));
    }
    let headings = Markup::Org.headings(text);
    for heading in &headings {
        let body = &text[heading.body.clone()];
        let is_a_request =
            heading.level == 2 && section.0.eq_ignore_ascii_case(DOCS) && heading.start < section.1;
        section = if heading.level == 1 { (heading.title, heading.end) } else { section };
        let (name, range, content) = match org::property(body, PROPERTY) {
            Some(name) => {
                let after_drawer = heading.body.end - org::properties(body).1.len();
                let next = blocks.get(blocks.partition_point(|block| block.range.start < after_drawer));
                let own = next
                    .filter(|block| block.range.start == after_drawer && block.argument(":tangle").is_none());
                let end = own.map_or(after_drawer, |block| block.range.end);
                (name, heading.start..end, own.map_or_default(org::Block::text))
            }
            None if is_a_request
                && heading.tags.is_empty()
                && body.trim().is_empty()
                && heading.end == heading.body.end =>
            {
                (heading.title, heading.start..heading.body.start, String::new())
            }
            None => continue,
        };
        found.push(Entry { key: Kind::Doc.key(name), range, content });
    }
    let hidden: Vec<_> = headings.iter().filter(|heading| heading.has_tag(guides::HIDDEN_TAG)).collect();
    found.retain(|entry| {
        !hidden.iter().any(|heading| (heading.start..heading.end).contains(&entry.range.start))
    });
    found.sort_by_key(|entry| entry.range.start);
    found.dedup_by(|later, earlier| later.range.start < earlier.range.end);
    found
}

/// What a part's block holds.
pub fn content(part: &Part) -> String {
    let text = if part.image.is_some() { "" } else { &part.text };
    format!("{text}{}", if text.is_empty() || text.ends_with('\n') { "" } else { "\n" })
}

pub fn entry(part: &Part) -> String {
    let (name, content) = (part.key.name.replace(char::is_control, " "), content(part));
    if part.key.kind == Kind::Doc {
        let title = content.lines().next().unwrap_or(&name);
        return format!(
            "** {title}\n:PROPERTIES:\n:{PROPERTY}: {name}\n:END:\n{}",
            org::block("markdown", &content)
        );
    }
    let (path, lines) = split_lines(&name);
    let lines = lines.map_or_default(|(first, last)| format!(" :lines {first}-{last}"));
    let language =
        Some(fence::language(path)).filter(|own| !own.is_empty() && own.chars().all(char::is_alphanumeric));
    let path = path.replace('\\', "\\\\").replace('"', "\\\"");
    org::block(&format!("{} :tangle \"{path}\"{lines}", language.unwrap_or("text")), &content)
}

/// Puts entries at the end of their section's own text, and makes that section if it is gone.
pub fn insert(text: &mut String, kind: Kind, entries: &str) {
    let title = if kind == Kind::Doc { DOCS } else { FILES };
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    let headings = Markup::Org.headings(text);
    match headings.iter().find(|heading| heading.level == 1 && heading.title.eq_ignore_ascii_case(title)) {
        Some(section) => {
            text.insert_str(if kind == Kind::Doc { section.end } else { section.body.end }, entries)
        }
        None => text.push_str(&format!("* {title}\n{entries}")),
    }
}

/// What the user has written in a text that has none of hako's entries left.
pub fn notes(text: &str, is_for_the_model: bool) -> String {
    let text = if is_for_the_model { &guides::visible(Path::new("notes.org"), text) } else { text };
    let blank = blank();
    let is_hakos = |line: &str| !line.is_empty() && blank.lines().any(|own| own == line);
    text.split_inclusive('\n').filter(|line| !is_hakos(line.trim_end())).collect::<String>().trim().into()
}

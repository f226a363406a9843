//! Emphasis, code and links within a line. Only their marks are ever hidden.

use std::ops::Range;

use anstyle::Effects;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

use crate::term::{
    row::{Glyph, glyphs},
    theme::Ink,
};

/// Keeps the parser from reading the line as the start of a block.
const LEAD: &str = "x ";

pub fn render(line: &str, ink: Ink) -> Vec<Glyph<'_>> {
    // One for each byte, and `None` for those that are hidden.
    let mut inks = vec![Some(ink); line.len()];
    let mut link_ends = Vec::new();
    let source = format!("{LEAD}{line}");
    for (event, Range { start, end }) in
        Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH).into_offset_iter()
    {
        let Some(start) = start.checked_sub(LEAD.len()) else { continue };
        let range = start..end - LEAD.len();
        let text = &line[range.clone()];
        let mut restyle = |marks: usize, change: &dyn Fn(Ink) -> Ink| {
            for (at, ink) in inks[range.clone()].iter_mut().enumerate() {
                *ink = ink.map(change).filter(|_| (marks..text.len() - marks).contains(&at));
            }
        };
        match event {
            Event::Code(_) => restyle(text.len() - text.trim_start_matches('`').len(), &|_| Ink::LITERAL),
            Event::Start(Tag::Strong | Tag::Emphasis) if is_code(line, &range) => {}
            Event::Start(Tag::Strong) => restyle(2, &|ink| ink.with(Effects::BOLD)),
            Event::Start(Tag::Emphasis) => restyle(1, &|ink| ink.with(Effects::ITALIC)),
            Event::Start(Tag::Strikethrough) if text.starts_with("~~") => {
                restyle(0, &|ink| ink.with(Effects::STRIKETHROUGH));
            }
            // The address stays in sight. `calls[0](x)` is no link.
            Event::Start(Tag::Link { link_type: LinkType::Inline, .. }) if !is_code(line, &range) => {
                let label_end = start + text.rfind("](").unwrap_or(0);
                restyle(0, &|ink| ink.with(Effects::UNDERLINE));
                inks[label_end..range.end].fill(Some(Ink::FAINT));
                inks[start] = None;
                link_ends.push(label_end);
            }
            _ => {}
        }
    }
    let mut shown: Vec<_> =
        glyphs(line, ink).filter_map(|glyph| Some(Glyph { ink: inks[glyph.at]?, ..glyph })).collect();
    shown
        .iter_mut()
        .filter(|glyph| link_ends.binary_search(&glyph.at).is_ok())
        .for_each(|glyph| glyph.text = " ".into());
    shown
}

/// `a*b*c`, `src/*/*.rs` and `__init__` are more likely code than markup.
fn is_code(line: &str, range: &Range<usize>) -> bool {
    let is_joined = |c: char| c.is_ascii_alphanumeric() || c == '/';
    let text = &line[range.clone()];
    line[..range.start].ends_with(is_joined)
        || line[range.end..].starts_with(is_joined)
        || (text.starts_with('_') && !text.contains(' '))
        || text.trim_matches('*').starts_with(['.', '/'])
}

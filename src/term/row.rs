//! Styled text, measured in display columns. Whatever goes into a row comes out harmless.

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{
    text::harmless,
    theme::{Ink, Palette},
};

const TAB: &str = "    ";

/// What the user sees as one character.
#[derive(Clone)]
pub struct Glyph<'a> {
    pub text: Cow<'a, str>,
    pub width: usize,
    pub ink: Ink,
    /// Its place in the text that it came from.
    pub at: usize,
}

pub fn glyphs(text: &str, ink: Ink) -> impl Iterator<Item = Glyph<'_>> {
    text.grapheme_indices(true).map(move |(at, grapheme)| {
        let text = match grapheme {
            "\t" => TAB.into(),
            "\n" | "\r\n" => "␊".into(),
            _ => harmless(grapheme),
        };
        Glyph { width: text.width(), text, ink, at }
    })
}

/// How many of the glyphs fit. One always does.
fn fitting(glyphs: &[Glyph], columns: usize) -> usize {
    let ends = glyphs.iter().scan(0, |end, glyph| {
        *end += glyph.width;
        Some(*end)
    });
    ends.take_while(|&end| end <= columns).count().max(1).min(glyphs.len())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Breaks {
    Anywhere,
    BetweenWords,
}

/// At least one row, which may be empty.
pub fn wrap<'a, 'b>(mut glyphs: &'a [Glyph<'b>], columns: usize, breaks: Breaks) -> Vec<&'a [Glyph<'b>]> {
    let mut rows = Vec::new();
    loop {
        let most = fitting(glyphs, columns);
        let is_cut = breaks == Breaks::BetweenWords && most < glyphs.len();
        let space = is_cut.then(|| glyphs[..=most].iter().rposition(|glyph| glyph.text == " ")).flatten();
        let (end, next) = space.filter(|&at| at > 0).map_or((most, most), |at| (at, at + 1));
        rows.push(&glyphs[..end]);
        glyphs = &glyphs[next..];
        if glyphs.is_empty() {
            return rows;
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Row {
    spans: Vec<(Ink, String)>,
    width: usize,
}

impl Row {
    pub fn of(ink: Ink, text: &str) -> Self {
        Self::default().and(ink, text)
    }

    pub fn and(self, ink: Ink, text: &str) -> Self {
        glyphs(text, ink).fold(self, |row, glyph| row.with(&[glyph]))
    }

    pub fn with(mut self, glyphs: &[Glyph]) -> Self {
        for glyph in glyphs {
            match self.spans.last_mut() {
                Some((ink, text)) if *ink == glyph.ink => text.push_str(&glyph.text),
                _ => self.spans.push((glyph.ink, glyph.text.to_string())),
            }
            self.width += glyph.width;
        }
        self
    }

    pub fn then(mut self, more: Self) -> Self {
        self.spans.extend(more.spans);
        self.width += more.width;
        self
    }

    pub fn padded(self, columns: usize) -> Self {
        let blanks = " ".repeat(columns.saturating_sub(self.width));
        self.and(Ink::PLAIN, &blanks)
    }

    pub fn width(&self) -> usize {
        self.width
    }

    fn glyphs(&self) -> Vec<Glyph<'_>> {
        self.spans.iter().flat_map(|(ink, text)| glyphs(text, *ink)).collect()
    }

    pub fn clipped(self, columns: usize) -> Self {
        if self.width <= columns {
            return self;
        }
        let glyphs = self.glyphs();
        Self::default().with(&glyphs[..fitting(&glyphs, columns.saturating_sub(1))]).and(Ink::FAINT, "…")
    }

    /// Terminals disagree on whether blanks at the end count when they wrap a row again.
    pub fn trimmed(mut self) -> Self {
        while let Some((ink, text)) = self.spans.pop() {
            let kept = text.trim_end_matches(' ');
            self.width -= text.len() - kept.len();
            if !kept.is_empty() {
                self.spans.push((ink, kept.into()));
                break;
            }
        }
        self
    }

    /// How many rows it takes in a terminal that has become this narrow.
    pub fn height(&self, columns: usize) -> usize {
        wrap(&self.glyphs(), columns, Breaks::Anywhere).len()
    }

    pub fn paint(&self, palette: Palette, into: &mut String) {
        self.spans.iter().for_each(|(ink, text)| palette.paint(*ink, text, into));
    }
}

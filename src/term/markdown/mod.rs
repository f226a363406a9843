//! Markdown, rendered as it streams. A row is given out for good only when no later text can change it.

mod highlight;
mod inline;
mod table;

use highlight::Highlighter;
pub use highlight::diff_ink;

use anstyle::Effects;

use super::{
    MODEL,
    row::{Breaks, Glyph, Row, glyphs, wrap},
    theme::Ink,
};
use crate::{
    agent::blocks,
    markup::fence::{Fences, Line},
};

/// The rows at the end of an unfinished line that may still change, as when a `**` is closed.
const LOOSE_ROWS: usize = 2;
/// A line or table that grows beyond this is given out, and goes on as a new one.
const MAX_LINE_BYTES: usize = 16_000;
const MAX_TABLE_LINES: usize = 200;
const GUTTER: &str = "│ ";

#[derive(Clone, Default)]
pub struct Markdown {
    /// The unfinished line, and the place in it up to which rows have been given out.
    line: String,
    given: usize,
    /// A line that may be a table's head, and those of the table after it.
    table: Vec<String>,
    fences: Fences,
    /// In a block that `Fences` does not know: between tildes, or SEARCH and REPLACE.
    closer: Option<fn(&str) -> bool>,
    highlighter: Highlighter,
    has_begun: bool,
    /// Blank lines are shown as one, and only once something follows.
    owes_a_blank: bool,
}

/// A row, and the place in its line where it starts.
type Placed = (usize, Row);

impl Markdown {
    /// Returns the rows that `text` finishes.
    pub fn push(&mut self, text: &str, columns: usize) -> Vec<Row> {
        let mut rows = Vec::new();
        for piece in text.split_inclusive('\n') {
            self.line += piece;
            if piece.ends_with('\n') || self.line.len() > MAX_LINE_BYTES {
                rows.extend(self.end_line(columns));
            }
        }
        rows
    }

    pub fn finish(mut self, columns: usize) -> Vec<Row> {
        let mut rows = if self.line.is_empty() { Vec::new() } else { self.end_line(columns) };
        let table = self.end_table(columns);
        rows.extend(self.give(table));
        rows
    }

    /// Returns the rows of a long unfinished line that have settled.
    pub fn settle(&mut self, columns: usize) -> Vec<Row> {
        // What these are is known only at their end.
        if !self.table.is_empty() || ["|", "```"].iter().any(|mark| self.line.trim_start().starts_with(mark))
        {
            return Vec::new();
        }
        let mut rows = self.clone().render(&self.line, columns);
        let Some(settled) = rows.len().checked_sub(LOOSE_ROWS).filter(|&count| count > 0) else {
            return Vec::new();
        };
        self.given = rows.split_off(settled)[0].0;
        self.give(rows)
    }

    /// How the rest would look if the reply ended here.
    pub fn preview(&self, columns: usize) -> Vec<Row> {
        self.clone().finish(columns)
    }

    fn end_line(&mut self, columns: usize) -> Vec<Row> {
        let line = std::mem::take(&mut self.line);
        let line = line.trim_end_matches(['\r', '\n']);
        let may_be_in_table =
            line.contains('|') && self.given == 0 && !self.is_in_code() && !line.starts_with("```");
        let goes_on = may_be_in_table && (self.table.len() != 1 || table::is_rule(line));
        let mut rows = if goes_on { Vec::new() } else { self.end_table(columns) };
        if may_be_in_table {
            self.table.push(line.into());
        } else {
            rows.extend(self.render(line, columns));
        }
        if self.table.len() == MAX_TABLE_LINES {
            let head = self.table[..2].to_vec();
            rows.extend(self.end_table(columns));
            self.table = head;
        }
        self.given = 0;
        self.give(rows)
    }

    fn end_table(&mut self, columns: usize) -> Vec<Placed> {
        let lines = std::mem::take(&mut self.table);
        match (lines.len() > 1).then(|| table::render(&lines, columns.saturating_sub(2))).flatten() {
            Some(rows) => rows.into_iter().map(|row| (0, row)).collect(),
            None => lines.iter().flat_map(|line| self.prose(line, columns)).collect(),
        }
    }

    /// Puts the sigil or the margin before each row.
    fn give(&mut self, placed: Vec<Placed>) -> Vec<Row> {
        let mut rows = Vec::new();
        for (_, row) in placed {
            if row.width() == 0 {
                self.owes_a_blank = self.has_begun;
                continue;
            }
            rows.extend(std::mem::take(&mut self.owes_a_blank).then(Row::default));
            let margin = if std::mem::replace(&mut self.has_begun, true) { "  " } else { MODEL };
            rows.push(Row::of(Ink::FRAME, margin).then(row).trimmed());
        }
        rows
    }

    fn is_in_code(&self) -> bool {
        self.fences.inside() || self.closer.is_some()
    }

    fn render(&mut self, line: &str, columns: usize) -> Vec<Placed> {
        let is_tildes = |line: &str| line.trim_start().starts_with("~~~");
        let kind = match self.closer {
            Some(closes) if closes(line) => {
                self.closer = None;
                if is_tildes(line) { Line::Closes } else { Line::Code }
            }
            Some(_) => Line::Code,
            None if !self.fences.inside() && is_tildes(line) => {
                self.closer = Some(|line| line.contains("~~~") && line.trim().trim_matches('~').is_empty());
                Line::Opens
            }
            None if !self.fences.inside() && blocks::opens(line) => {
                self.closer = Some(blocks::closes);
                self.highlighter = Highlighter::default();
                Line::Code
            }
            None => self.fences.classify(line),
        };
        match kind {
            Line::Prose => self.prose(line, columns),
            Line::Opens => {
                let label = line.trim().trim_start_matches(['`', '~']).trim();
                self.highlighter = Highlighter::new(label.split([' ', ',', ':']).next().unwrap_or_default());
                let corner = Row::of(Ink::FAINT, "╭ ");
                self.rows(
                    glyphs(label, Ink::FAINT).collect(),
                    [corner, Row::of(Ink::FAINT, GUTTER)],
                    columns,
                    Breaks::Anywhere,
                )
            }
            Line::Closes => vec![(0, Row::of(Ink::FAINT, "╰"))],
            Line::Code => {
                let pieces = self.highlighter.line(line);
                let ink = |at| pieces[pieces.partition_point(|(range, _)| range.end <= at)].1;
                let code =
                    glyphs(line, Ink::PLAIN).map(|glyph| Glyph { ink: ink(glyph.at), ..glyph }).collect();
                self.rows(
                    code,
                    [GUTTER, "┆ "].map(|gutter| Row::of(Ink::FAINT, gutter)),
                    columns,
                    Breaks::Anywhere,
                )
            }
        }
    }

    fn prose(&self, line: &str, columns: usize) -> Vec<Placed> {
        let text = line.trim();
        let indent =
            Row::of(Ink::PLAIN, &line[..line.len() - line.trim_start().len()]).width().min(columns / 3);
        let indent = Row::default().padded(if text.is_empty() { 0 } else { indent });
        let is_rule =
            |&sign: &char| text.matches(sign).count() >= 3 && text.chars().all(|c| c == sign || c == ' ');
        if ['-', '*', '_'].iter().any(is_rule) {
            return vec![(0, Row::of(Ink::FAINT, &"─".repeat(columns.saturating_sub(2).min(40))))];
        }
        let (mark, rest) = text.split_once(' ').unwrap_or(("", text));
        let is_number = mark.len() <= 4
            && mark.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u16>().is_ok());
        let (marker, ink, text) = match mark {
            "#" => (String::new(), Ink::ACCENT.with(Effects::BOLD).with(Effects::UNDERLINE), rest),
            "##" | "###" | "####" | "#####" | "######" => {
                (String::new(), Ink::ACCENT.with(Effects::BOLD), rest)
            }
            "-" | "*" => ("• ".into(), Ink::PLAIN, rest),
            ">" => ("▎ ".into(), Ink::PLAIN.with(Effects::ITALIC), rest),
            _ if is_number => (format!("{mark} "), Ink::PLAIN, rest),
            _ => (String::new(), Ink::PLAIN, text),
        };
        let first = indent.clone().and(Ink::FRAME, &marker);
        let later = if mark == ">" { first.clone() } else { indent.padded(first.width()) };
        self.rows(inline::render(text, ink), [first, later], columns, Breaks::BetweenWords)
    }

    /// The rows that have not been given out, each after the margin for a first row or a later one.
    fn rows(
        &self,
        mut glyphs: Vec<Glyph>,
        [first, later]: [Row; 2],
        columns: usize,
        breaks: Breaks,
    ) -> Vec<Placed> {
        glyphs.retain(|glyph| glyph.at >= self.given);
        let place = |(index, row): (usize, &[Glyph])| {
            let margin = if index == 0 && self.given == 0 { &first } else { &later };
            (row.first().map_or(0, |glyph| glyph.at), margin.clone().with(row))
        };
        wrap(&glyphs, columns.saturating_sub(2 + first.width()), breaks)
            .into_iter()
            .enumerate()
            .map(place)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        config::Theme,
        term::theme::{Depth, Palette},
    };

    const PIECES: &str = "Q,Q,Q ,漢, , ,\n,\n,\r,\t,*,**,_,`,```,```py\n,~~,~~~,|,|-|\n,\\,[,](,),# ,- ,> ,1. ,',\",/*,\u{301},\x1B,<,&";

    #[test]
    fn any_text_in_any_pieces_keeps_its_letters_and_stays_harmless() {
        let (pieces, mut random): (Vec<_>, _) = (PIECES.split(',').collect(), fastrand::Rng::with_seed(0));
        for _ in 0..5000 {
            let (mut markdown, columns) = (Markdown::default(), random.usize(7..40));
            let (mut text, mut rows, mut shown) = (String::new(), Vec::new(), String::new());
            for _ in 0..random.usize(..80) {
                let piece = pieces[random.usize(..pieces.len())];
                text += piece;
                rows.extend(markdown.push(piece, columns));
                rows.extend(markdown.settle(columns));
                markdown.preview(columns);
            }
            rows.extend(markdown.finish(columns));
            rows.iter()
                .for_each(|row| row.paint(Palette { theme: Theme::Mono, depth: Depth::None }, &mut shown));
            let letters = |text: &str| text.matches(['Q', '漢']).count();
            assert!(
                letters(&shown) == letters(&text) && !shown.contains(char::is_control),
                "{text:?} {shown:?}"
            );
        }
    }
}

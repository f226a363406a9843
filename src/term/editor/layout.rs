//! Breaks the part of a draft that is near its cursor into rows.

use super::draft::Draft;
use crate::term::{
    row::{Breaks, Glyph, glyphs, wrap},
    theme::Ink,
};

/// No more than three times this is laid out, so that a key costs the same in a draft of any size.
const REACH_BYTES: usize = 4096;

pub struct Layout<'a> {
    /// None is empty: a row that ends a line ends in an empty glyph.
    pub rows: Vec<Vec<Glyph<'a>>>,
    pub cursor_row: usize,
    /// How many of that row's glyphs are before the cursor.
    pub cursor_index: usize,
}

impl<'a> Layout<'a> {
    pub fn new(draft: &'a Draft, columns: usize) -> Self {
        let (text, cursor) = (draft.text(), draft.cursor());
        // The start moves in steps, so that the rows of a very long line do not shift at every key.
        let start = text.floor_char_boundary((cursor / REACH_BYTES).saturating_sub(1) * REACH_BYTES);
        let mut rows = Vec::new();
        let mut at = start;
        for line in text[start..text.floor_char_boundary(cursor + REACH_BYTES)].split('\n') {
            let mut shown: Vec<_> =
                glyphs(line, Ink::PLAIN).map(|glyph| Glyph { at: at + glyph.at, ..glyph }).collect();
            at += line.len() + 1;
            shown.push(Glyph { text: "".into(), width: 0, ink: Ink::PLAIN, at: at - 1 });
            rows.extend(wrap(&shown, columns, Breaks::Anywhere).into_iter().map(<[_]>::to_vec));
        }
        let cursor_row = rows.partition_point(|row| row[0].at <= cursor) - 1;
        let cursor_index = rows[cursor_row].partition_point(|glyph| glyph.at < cursor);
        Self { rows, cursor_row, cursor_index }
    }

    /// The place in the cursor's column, this many rows further on.
    pub fn vertically(&self, step: isize) -> Option<usize> {
        let row = self.rows.get(self.cursor_row.checked_add_signed(step)?)?;
        let mut left: usize =
            self.rows[self.cursor_row][..self.cursor_index].iter().map(|glyph| glyph.width).sum();
        let reaches = |glyph: &&Glyph| {
            let is_there = glyph.width > left;
            left = left.saturating_sub(glyph.width);
            is_there
        };
        row.iter().find(reaches).or(row.last()).map(|glyph| glyph.at)
    }
}

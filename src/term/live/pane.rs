//! The last few rows of the screen, which are redrawn in place. It turns frames into bytes.
//!
//! Rows never reach the last column and never wrap, so that terminals agree on where the cursor is.

use std::fmt::Write;

use crate::term::{row::Row, theme::Palette};

/// The terminal shows all of a redraw at once, and no cursor on its way.
const BEGIN: &str = "\x1B[?2026h\x1B[?25l";
const END: &str = "\x1B[?25h\x1B[?2026l";
const CLEAR_ROW: &str = "\r\x1B[K";
/// Erased from its very corner, a screen is copied into tmux's scrollback.
const CLEAR_DOWN: &str = "\r\x1B[K\x1B[C\x1B[J\r";

#[derive(Clone, Default, PartialEq)]
pub struct Frame {
    pub rows: Vec<Row>,
    pub cursor_row: usize,
    /// Writing this places the cursor, even where the terminal has its own idea of an emoji's width.
    pub before_cursor: Row,
}

#[derive(Default)]
pub struct Pane {
    drawn: Frame,
    /// How many rows of the screen lie between the top and the cursor.
    above: usize,
    /// The screen may not look like `drawn`.
    is_stale: bool,
    /// The scrollback ends in mid-line, so no frame can be drawn.
    pub is_mid_line: bool,
}

impl Pane {
    pub fn is_empty(&self) -> bool {
        self.drawn.rows.is_empty()
    }

    pub fn spoil(&mut self) {
        self.is_stale = true;
    }

    /// Works out where the top is, now that the terminal has wrapped the rows again at a new width, and
    /// returns how far above the cursor that is.
    pub fn reflow(&mut self, columns: usize, cursor_is_leftmost: bool) -> usize {
        self.spoil();
        let Frame { rows, cursor_row, before_cursor } = &self.drawn;
        let earlier: usize = rows[..*cursor_row].iter().map(|row| row.height(columns)).sum();
        let has_wrapped = cursor_is_leftmost && before_cursor.width() > 0;
        self.above = earlier + before_cursor.height(columns) - 1 + usize::from(has_wrapped);
        self.above
    }

    /// The bytes that add `scrollback` above the pane and make it show `frame`.
    pub fn redraw(&mut self, scrollback: &str, mut frame: Frame, palette: Palette) -> String {
        if !scrollback.is_empty() {
            self.is_mid_line = !scrollback.ends_with('\n');
        }
        if self.is_mid_line {
            frame = Frame::default();
        }
        let starts_afresh =
            std::mem::take(&mut self.is_stale) || !scrollback.is_empty() || frame.rows.is_empty();
        if (self.is_empty() && frame.rows.is_empty()) || (!starts_afresh && frame == self.drawn) {
            return scrollback.into();
        }
        let mut bytes = String::from(BEGIN);
        move_up(self.above, &mut bytes);
        if starts_afresh && !std::mem::take(&mut self.drawn).rows.is_empty() {
            bytes += CLEAR_DOWN;
        }
        bytes += scrollback;
        if !frame.rows.is_empty() {
            self.write_rows(&frame, palette, &mut bytes);
        }
        (self.above, self.drawn) = (frame.cursor_row, frame);
        bytes + END
    }

    fn write_rows(&self, frame: &Frame, palette: Palette, bytes: &mut String) {
        *bytes += "\x1B[?7l";
        for (index, row) in frame.rows.iter().enumerate() {
            *bytes += if index > 0 { "\r\n" } else { "" };
            if self.drawn.rows.get(index) != Some(row) {
                *bytes += CLEAR_ROW;
                row.paint(palette, bytes);
            }
        }
        let has_shrunk = self.drawn.rows.len() > frame.rows.len();
        *bytes += if has_shrunk { "\r\n\x1B[J" } else { "" };
        move_up(frame.rows.len() - 1 - frame.cursor_row + usize::from(has_shrunk), bytes);
        *bytes += "\r";
        frame.before_cursor.paint(palette, bytes);
        *bytes += "\x1B[?7h";
    }
}

fn move_up(rows: usize, bytes: &mut String) {
    if rows > 0 {
        _ = write!(bytes, "\x1B[{rows}A");
    }
}

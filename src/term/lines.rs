//! hako's own finished lines: notes, tool calls and diffs.

use super::{
    INDENT, SYSTEM, Terminal,
    markdown::diff_ink,
    row::{self, Breaks, Row},
    text::{exact, harmless},
    theme::Ink,
    to_stderr,
};
use crate::words::clip;

impl Terminal {
    pub(super) fn diff(&mut self, diff: &str, margin: &str, most_bytes: usize) {
        let mut painted = String::new();
        for line in diff.lines() {
            let shown = clip(line, most_bytes, " […; :diff shows all]");
            self.palette.paint(diff_ink(line), &format!("{margin}{}", harmless(&shown)), &mut painted);
            painted.push('\n');
        }
        self.emit_painted(&painted);
    }

    pub(super) fn action(&mut self, action: &str) {
        let shown = exact(action);
        let Some(live) = &self.live else { return self.note(Ink::PLAIN, SYSTEM, &shown) };
        let (verb, object) = shown.lines().next().and_then(|line| line.split_once(' ')).unwrap_or_default();
        let more = match action.lines().count() {
            ..=1 => Row::default(),
            lines => Row::of(Ink::FAINT, &format!(" ({lines} lines)")),
        };
        live.update(|scene| {
            scene.settle();
            let row = Row::of(Ink::FRAME, SYSTEM)
                .and(Ink::ACCENT, verb)
                .and(Ink::PLAIN, &format!(" {}", clip(object, 2000, "")));
            scene.add_rows(vec![
                row.clipped(scene.fit.room().columns.saturating_sub(more.width())).then(more),
            ]);
            scene.activity.runs_a_tool = true;
        });
    }

    /// As [`Self::quote`], but a long line is broken between words.
    pub(super) fn note(&mut self, ink: Ink, sigil: &str, text: &str) {
        let Some(live) = &self.live else { return self.quote(ink, sigil, text) };
        self.plain.settle();
        live.update(|scene| {
            let mut margin = Row::of(sigil_ink(ink), sigil);
            let mut rows = Vec::new();
            for line in text.trim_end().lines() {
                let glyphs: Vec<_> = row::glyphs(line, ink).collect();
                for part in row::wrap(&glyphs, scene.fit.room().columns - INDENT.len(), Breaks::BetweenWords)
                {
                    rows.push(std::mem::replace(&mut margin, Row::of(Ink::PLAIN, INDENT)).with(part));
                }
            }
            scene.settle();
            scene.add_rows(rows);
        });
    }

    /// Later lines are indented, so that no part of `text` can pass for one of hako's own.
    pub(super) fn quote(&mut self, ink: Ink, sigil: &str, text: &str) {
        let mut painted = String::new();
        self.palette.paint(sigil_ink(ink), sigil, &mut painted);
        self.palette.paint(
            ink,
            &harmless(&text.trim_end().replace('\n', &format!("\n{INDENT}"))),
            &mut painted,
        );
        self.emit_painted(&(painted + "\n"));
    }

    pub(super) fn emit(&mut self, ink: Ink, text: &str) {
        let mut painted = String::new();
        self.palette.paint(ink, &harmless(text), &mut painted);
        self.emit_painted(&painted);
    }

    pub(super) fn emit_painted(&mut self, painted: &str) {
        self.plain.settle();
        match &self.live {
            Some(live) => live.update(|scene| scene.add(painted)),
            None => to_stderr(painted),
        }
    }
}

fn sigil_ink(text: Ink) -> Ink {
    if text == Ink::PLAIN { Ink::FRAME } else { text }
}

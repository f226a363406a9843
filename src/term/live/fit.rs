//! Finds the pane again after a resize.
//!
//! A narrower terminal wraps the pane's rows anew, and may push the first of them into its scrollback, where
//! they cannot be erased. They come back when it widens, so nothing is drawn meanwhile unless it must be.

use std::time::{Duration, Instant};

use super::pane::Pane;
use crate::{
    config::variable,
    term::{
        to_stderr,
        tty::{self, Size},
    },
};

const MIN_COLUMNS: usize = 8;
const WHERE_IS_THE_CURSOR: &str = "\x1B[6n";
const ANSWER_TIME: Duration = Duration::from_millis(200);
/// How long output waits for the top of the pane to come back.
const PATIENCE: Duration = Duration::from_millis(1500);

pub struct Fit {
    size: Size,
    /// The last width that was not too narrow.
    usable_columns: usize,
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    Found,
    /// With the number of questions that the terminal has yet to answer.
    Asked(Instant, usize),
    OutOfReach(Instant),
}

impl Fit {
    pub fn new() -> Self {
        let size = tty::size();
        Self { size, usable_columns: size.columns.max(MIN_COLUMNS), state: State::Found }
    }

    /// The room for rows, which leave the last column free.
    pub fn room(&self) -> Size {
        Size { columns: self.usable_columns - 1, ..self.size }
    }

    pub fn is_too_narrow(&self) -> bool {
        self.size.columns < MIN_COLUMNS
    }

    pub fn awaits_an_answer(&self) -> bool {
        matches!(self.state, State::Asked(when, _) if when.elapsed() < ANSWER_TIME)
    }

    pub fn is_asking(&self) -> bool {
        matches!(self.state, State::Asked(..))
    }

    /// Returns whether the pane can be drawn now. `can_ask` is whether anyone reads the terminal's answers.
    pub fn follow(&mut self, pane: &mut Pane, can_ask: bool, has_output: bool) -> bool {
        let size = tty::size();
        if size.columns >= MIN_COLUMNS {
            self.usable_columns = size.columns;
        }
        if std::mem::replace(&mut self.size, size) != size && !pane.is_empty() {
            let unanswered = if let State::Asked(_, count) = self.state { count } else { 0 };
            self.state = State::Asked(Instant::now(), unanswered + 1);
            to_stderr(if can_ask { WHERE_IS_THE_CURSOR } else { "" });
        }
        match self.state {
            State::Asked(..) if !can_ask || !self.awaits_an_answer() => {
                self.locate(pane, size.rows - 1, false)
            }
            State::OutOfReach(since) if has_output && since.elapsed() > PATIENCE => self.give_up(),
            _ => {}
        }
        matches!(self.state, State::Found) && (pane.is_empty() || !self.is_too_narrow())
    }

    pub fn hear(&mut self, pane: &mut Pane, row: usize, column: usize) {
        match self.state {
            State::Asked(_, 1) => self.locate(pane, row, column == 0),
            State::Asked(when, count) => self.state = State::Asked(when, count - 1),
            _ => {}
        }
    }

    /// The pane is drawn again even if a copy of its top stays behind.
    pub fn give_up(&mut self) {
        if matches!(self.state, State::OutOfReach(_)) {
            self.state = State::Found;
        }
    }

    fn locate(&mut self, pane: &mut Pane, cursor_row: usize, is_leftmost: bool) {
        // xterm itself cuts rows off where the others wrap them.
        let cuts = variable("XTERM_VERSION").is_some()
            && variable("TERM").is_some_and(|term| term.starts_with("xterm"));
        let above = pane.reflow(if cuts { usize::MAX } else { self.size.columns }, is_leftmost && !cuts);
        self.state = if above <= cursor_row { State::Found } else { State::OutOfReach(Instant::now()) };
    }
}

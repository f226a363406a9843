//! The terminal, in ordinary scrollback. It knows events, but not where they come from.

mod ask;
mod banner;
mod clipboard;
mod editor;
mod input;
mod lines;
mod live;
mod markdown;
mod plain;
mod prompting;
mod row;
mod text;
mod theme;
mod tty;

use std::{
    io::{self, IsTerminal, Write},
    sync::Arc,
    time::Instant,
};

use anyhow::Result;

pub use banner::Banner;
pub use editor::{Completer, Completions};
pub use input::Input;
use live::Live;
pub use live::Status;
use plain::Plain;
use theme::{Depth, Ink, Palette};
pub use tty::handle_interrupts;

use crate::{
    config::{Level, Look, variable},
    event::{Answer, Approval, Event, Frontend},
};

const USER: &str = "› ";
const MODEL: &str = "◆ ";
const ERROR: &str = "! ";
const SYSTEM: &str = "· ";
const INDENT: &str = "    ";
/// Stands before each line of a command's output, so that none can pass for one of hako's own.
const GUTTER: &str = "  │ ";
/// One line of a minified file could fill the scrollback. What awaits approval is never cut.
const MAX_DIFF_LINE_BYTES: usize = 2000;

/// Where the model's words go as they stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prose {
    Stdout,
    /// Only to a terminal, because stdout is for the final answer.
    Stderr,
}

/// Everything but the model's words goes to stderr.
pub struct Terminal {
    pub input: Input,
    pub prose: Prose,
    /// Raw replies are shown too.
    pub debugs: bool,
    /// Tells which lines, of those entered during a turn, are not for the model.
    pub is_command: Arc<dyn Fn(&str) -> bool>,
    /// Tells which lines are kept out of the history.
    pub may_hold_a_key: fn(&str) -> bool,
    live: Option<Live>,
    plain: Plain,
    palette: Palette,
    animates: bool,
    has_keyboard: bool,
    keeps_history: bool,
    reader_left: bool,
}

impl Terminal {
    pub fn new() -> Self {
        let is_capable = io::stderr().is_terminal() && variable("TERM").is_none_or(|term| term != "dumb");
        let palette = Palette {
            theme: Look::default().theme,
            depth: if is_capable { Depth::of_terminal() } else { Depth::None },
        };
        Self {
            input: Input::new(),
            prose: Prose::Stdout,
            debugs: false,
            is_command: Arc::new(|_| true),
            may_hold_a_key: |_| false,
            live: is_capable.then(|| Live::start(palette).ok()).flatten(),
            plain: Plain::default(),
            palette,
            animates: true,
            has_keyboard: false,
            keeps_history: true,
            reader_left: false,
        }
    }

    pub fn has_user(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// `None` if it gets only plain lines.
    pub fn describe(&self) -> Option<String> {
        let tty::Size { columns, rows } = self.live.as_ref().map(|_| tty::size())?;
        Some(format!("{columns} columns, {rows} rows, {}", self.palette.depth.describe()))
    }

    /// `--no-color`
    pub fn drop_colour_and_animation(&mut self) {
        (self.palette.depth, self.animates) = (Depth::None, false);
        self.set_look(Look::default());
    }

    pub fn set_look(&mut self, look: Look) {
        self.palette.theme = look.theme;
        let style = (self.palette, self.animates.then_some(look.animation));
        self.live.iter().for_each(|live| live.stream(|scene| (scene.palette, scene.animation) = style));
    }

    /// Shows a spinner for as long as `work` takes.
    pub fn while_busy<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.live.iter().for_each(|live| live.update(|scene| scene.activity.began = Some(Instant::now())));
        let outcome = work(self);
        self.live.iter().for_each(|live| live.update(|scene| scene.activity.began = None));
        outcome
    }

    /// Writes to stdout: exactly as given to a pipe or file, and made harmless for a terminal.
    pub fn print(&mut self, text: &str) -> io::Result<()> {
        let is_watched = self.is_watched();
        self.emit(Ink::PLAIN, if is_watched { text } else { "" });
        let written = if is_watched { Ok(()) } else { plain::to_stdout(text) };
        written.inspect_err(|error| self.reader_left = error.kind() == io::ErrorKind::BrokenPipe)
    }

    /// Whether stdout is the live terminal.
    fn is_watched(&self) -> bool {
        self.live.is_some() && io::stdout().is_terminal()
    }

    /// Whether stdout is a pipe that nobody reads any more.
    pub fn reader_left(&self) -> bool {
        self.reader_left
    }

    pub fn print_line(&mut self, line: &str) -> io::Result<()> {
        self.print(&format!("{line}\n"))
    }

    /// What a command says: under the command at the prompt, and as it is anywhere else.
    pub fn print_response(&mut self, text: &str) -> io::Result<()> {
        match self.has_keyboard {
            true if !text.contains('\n') => self.note(Ink::PLAIN, SYSTEM, text),
            true => self.emit(Ink::PLAIN, &format!("  {}\n", text.trim_end().replace('\n', "\n  "))),
            false => return self.print_line(text),
        }
        Ok(())
    }

    /// Coloured for a terminal, and exact for anything else.
    pub fn print_patch(&mut self, patch: &str) -> io::Result<()> {
        if !self.is_watched() {
            return self.print(patch);
        }
        self.diff(patch, "", usize::MAX);
        Ok(())
    }

    pub fn error(&mut self, error: &anyhow::Error) {
        self.note(Ink::BAD, if self.live.is_some() { ERROR } else { "hako: " }, &format!("{error:#}"));
    }
}

impl Frontend for Terminal {
    fn show(&mut self, event: Event) {
        match (event, &self.live) {
            (Event::Progress { label, done, total, unit }, Some(live)) => {
                live.stream(|scene| scene.activity.advance(label, done, total, unit));
            }
            (Event::Text(""), Some(live)) => live.stream(|scene| scene.activity.move_on()),
            (Event::Progress { .. } | Event::Text("") | Event::Output(""), _) => {}
            (Event::Text(text), Some(live)) if self.prose == Prose::Stderr || self.is_watched() => {
                live.stream(|scene| scene.add_prose(text));
            }
            (Event::Text(text), _) => self.plain.prose(text, self.prose),
            (Event::Output(text), Some(live)) => live.stream(|scene| scene.add_output(text)),
            (Event::Output(text), None) => self.plain.output(text),
            (Event::ReplyEnded, _) => self.emit_painted(""),
            (Event::Raw(reply), _) if self.debugs => self.quote(Ink::FAINT, "· raw: ", reply),
            (Event::Action(action), _) => self.action(action),
            (Event::Visit(address), _) => self.visit(address),
            (Event::Notice(notice), _) => self.note(Ink::FAINT, SYSTEM, notice),
            (Event::Warning(warning), _) => self.note(Ink::BAD, ERROR, warning),
            // The prompt has a status line for that.
            (Event::Usage(usage), _) if usage.read + usage.written > 0 && !self.has_keyboard => {
                let cost = if usage.dollars > 0.0 { format!("; {}", usage.cost()) } else { String::new() };
                self.note(Ink::FAINT, SYSTEM, &format!("{usage}{cost}"));
            }
            (Event::Proposed(diff), _) => self.diff(diff, "  ", usize::MAX),
            (Event::Changed { diff, was_proposed: false }, _) => self.diff(diff, "  ", MAX_DIFF_LINE_BYTES),
            (Event::Raw(_) | Event::Usage(_) | Event::Changed { .. }, _) => {}
        }
    }

    fn approve(&mut self, approval: &Approval) -> Result<Option<Answer>> {
        if self.has_user() { self.ask_approval(approval) } else { Ok(None) }
    }

    fn choose(&mut self, question: &str, choices: &[&str]) -> Result<Option<usize>> {
        if self.has_user() { self.ask_choice(question, choices) } else { Ok(None) }
    }

    fn ask_secret(&mut self, question: &str) -> Result<Option<String>> {
        self.ask_unseen(question)
    }

    fn take_remarks(&mut self) -> Vec<String> {
        self.take_entered()
    }

    fn take_level(&mut self) -> Option<Level> {
        self.keyboard()?.with_prompt(|prompt| prompt.new_level.take())?
    }
}

/// There is nowhere to report that stderr is closed.
fn to_stderr(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

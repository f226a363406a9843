//! The terminal, as plain lines in ordinary scrollback. It knows events, but not where they come from.

mod input;
mod progress;
mod text;

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use console::Style;

pub use input::Input;
use progress::Progress;
use text::harmless;

use crate::event::{Event, Frontend};

/// Lines of a command's output that the user is shown.
const OUTPUT_LINES: usize = 12;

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
    progress: Progress,
    /// The model's words have left the cursor in mid-line.
    mid_line: bool,
    reader_left: bool,
}

impl Terminal {
    pub fn new() -> Self {
        Self {
            input: Input::new(),
            prose: Prose::Stdout,
            progress: Progress::default(),
            mid_line: false,
            reader_left: false,
        }
    }

    pub fn has_user(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Writes to stdout: exactly as given to a pipe or file, and made harmless for a terminal.
    pub fn print(&mut self, text: &str) -> io::Result<()> {
        self.progress.end();
        let mut stdout = io::stdout().lock();
        let text = if stdout.is_terminal() { &harmless(text) } else { text };
        let written = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
        written.inspect_err(|error| self.reader_left = error.kind() == io::ErrorKind::BrokenPipe)
    }

    /// Whether stdout is a pipe that nobody reads any more.
    pub fn reader_left(&self) -> bool {
        self.reader_left
    }

    pub fn print_line(&mut self, line: &str) -> io::Result<()> {
        self.print(&format!("{line}\n"))
    }

    /// The user's next line, or `None` at the end of input.
    pub fn read_line(&mut self, prompt: &str) -> Result<Option<String>> {
        self.settle();
        let has_user = self.has_user();
        if has_user {
            to_stderr(&Style::new().bold(), prompt);
        }
        let line = self.input.line();
        if has_user && !matches!(line, Ok(Some(_))) {
            to_stderr(&Style::new(), "\n");
        }
        line
    }

    pub fn error(&mut self, error: &anyhow::Error) {
        self.note(&Style::new().red(), "hako: ", &format!("{error:#}"));
    }

    fn stream(&mut self, text: &str) {
        self.progress.end();
        self.mid_line = !text.ends_with('\n');
        match self.prose {
            // A closed pipe is noticed when the next whole line is printed.
            Prose::Stdout => _ = self.print(text),
            Prose::Stderr if io::stderr().is_terminal() => to_stderr(&Style::new().dim(), text),
            Prose::Stderr => {}
        }
    }

    /// Leaves the cursor at the start of an empty line.
    fn settle(&mut self) {
        self.progress.end();
        if self.mid_line {
            self.stream("\n");
        }
    }

    /// Later lines are indented, so that no part of `text` can pass for one of hako's own.
    fn note(&mut self, style: &Style, sigil: &str, text: &str) {
        self.settle();
        to_stderr(style, &format!("{sigil}{}\n", text.trim_end().replace('\n', "\n    ")));
    }
}

impl Frontend for Terminal {
    fn show(&mut self, event: Event) {
        let plain = Style::new();
        match event {
            Event::Progress { label, done, total, unit } => self.progress.show(label, done, total, unit),
            Event::Text("") => {}
            Event::Text(text) => self.stream(text),
            Event::ReplyEnded => self.settle(),
            Event::Action(action) => self.note(&plain.cyan(), "· ", action),
            Event::Notice(notice) => self.note(&plain.dim(), "· ", notice),
            Event::Warning(warning) => self.note(&plain.yellow(), "! ", warning),
            Event::Changed(diff) => {
                for line in diff.lines() {
                    let style = match line.chars().next() {
                        Some('+') => Style::new().green(),
                        Some('-') => Style::new().red(),
                        _ => Style::new().dim(),
                    };
                    self.note(&style, "  ", line);
                }
            }
            Event::Output(output) => {
                let (lines, dim) = (output.lines().collect::<Vec<_>>(), plain.dim());
                let (earlier, shown) = lines.split_at(lines.len().saturating_sub(OUTPUT_LINES));
                if !earlier.is_empty() {
                    self.note(&dim, "  ", &format!("[{} earlier lines]", earlier.len()));
                }
                shown.iter().for_each(|line| self.note(&dim, "  ", line));
            }
        }
    }

    fn choose(&mut self, question: &str, choices: &[&str]) -> Result<Option<usize>> {
        if !self.has_user() {
            return Ok(None);
        }
        self.input.discard_typed();
        let prompt = format!(
            "{question} [{}] ",
            [&[choices[0].to_uppercase().as_str()], &choices[1..]].concat().join("/")
        );
        while let Some(answer) = self.read_line(&prompt)? {
            let answer = answer.trim().to_lowercase();
            if let Some(chosen) = choices.iter().position(|choice| choice.starts_with(&answer)) {
                return Ok(Some(chosen));
            }
        }
        Ok(None)
    }
}

/// There is nowhere to report that stderr is closed.
fn to_stderr(style: &Style, text: &str) {
    _ = write!(io::stderr().lock(), "{}", style.clone().for_stderr().apply_to(harmless(text)));
}

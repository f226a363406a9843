//! The terminal, as plain lines in ordinary scrollback. It knows events, but not where they come from.

mod input;
mod progress;
mod text;

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use console::Style;

pub use input::Input;
use progress::Progress;
use text::{exact, harmless};

use crate::{
    event::{Answer, Approval, Event, Frontend},
    words::clip,
};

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
    progress: Progress,
    /// The model's words have left the cursor in mid-line.
    mid_line: bool,
    /// So has a command's output.
    mid_output: bool,
    reader_left: bool,
}

impl Terminal {
    pub fn new() -> Self {
        Self {
            input: Input::new(),
            prose: Prose::Stdout,
            progress: Progress::default(),
            mid_line: false,
            mid_output: false,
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

    /// Coloured for a terminal, and exact for anything else.
    pub fn print_patch(&mut self, patch: &str) -> io::Result<()> {
        if !io::stdout().is_terminal() {
            return self.print(patch);
        }
        let styled = |line| writeln!(io::stdout(), "{}", diff_style(line).apply_to(harmless(line)));
        patch.lines().try_for_each(styled)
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
        if self.mid_output {
            self.output("\n");
        }
    }

    fn output(&mut self, text: &str) {
        let mut shown = String::new();
        for line in console::strip_ansi_codes(text).split_inclusive('\n') {
            shown.extend([if self.mid_output { "" } else { GUTTER }, line]);
            self.mid_output = !line.ends_with('\n');
        }
        to_stderr(&Style::new().dim(), &shown);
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
            Event::Action(action) => self.note(&plain.cyan(), "· ", &exact(action)),
            Event::Notice(notice) => self.note(&plain.dim(), "· ", notice),
            Event::Usage(usage) if usage.read + usage.written == 0 => {}
            Event::Usage(usage) => self.note(&plain.dim(), "· ", &usage.to_string()),
            Event::Warning(warning) => self.note(&plain.yellow(), "! ", warning),
            Event::Changed { was_proposed: true, .. } => {}
            Event::Proposed(diff) => diff.lines().for_each(|line| self.note(&diff_style(line), "  ", line)),
            Event::Changed { diff, .. } => {
                for line in diff.lines() {
                    self.note(
                        &diff_style(line),
                        "  ",
                        &clip(line, MAX_DIFF_LINE_BYTES, " […; :diff shows all]"),
                    );
                }
            }
            Event::Output(output) => self.output(output),
        }
    }

    fn approve(&mut self, Approval { action, concern }: &Approval) -> Result<Option<Answer>> {
        if !self.has_user() {
            return Ok(None);
        }
        // What has scrolled off the screen is being approved too.
        let size = match (action.lines().count(), action.chars().count()) {
            (1, ..=200) => String::new(),
            (1, length) => format!(" (all {length} characters)"),
            (lines, _) => format!(" (all {lines} lines)"),
        };
        let summary = exact(action.lines().next().unwrap_or_default());
        let summary =
            if size.is_empty() { summary.into() } else { console::truncate_str(&summary, 60, "…") };
        self.note(&Style::new().yellow(), "? ", &format!("{summary}{size}: {concern}"));
        self.input.discard_typed();
        while let Some(line) = self.read_line("  Allow it? A reason may follow no. [NO/yes/always] ")? {
            let line = if line.trim().is_empty() { "no" } else { line.trim() };
            let (word, rest) = line.split_once([' ', ',', ':']).unwrap_or((line, ""));
            match (word.to_lowercase().as_str(), rest.trim()) {
                ("n" | "no", reason) => return Ok(Some(Answer::No(reason.into()))),
                ("y" | "yes" | "o" | "once", "") => return Ok(Some(Answer::Once)),
                ("a" | "always", "") => return Ok(Some(Answer::Always)),
                _ => {}
            }
        }
        Ok(None)
    }

    fn choose(&mut self, question: &str, choices: &[&str]) -> Result<Option<usize>> {
        if !self.has_user() {
            return Ok(None);
        }
        self.input.discard_typed();
        let prompt = format!(
            "{} [{}] ",
            exact(question).replace('\n', "␊"),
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

fn diff_style(line: &str) -> Style {
    match line.chars().next() {
        Some('+') => Style::new().green(),
        Some('-') => Style::new().red(),
        _ => Style::new().dim(),
    }
}

/// There is nowhere to report that stderr is closed.
fn to_stderr(style: &Style, text: &str) {
    _ = write!(io::stderr().lock(), "{}", style.clone().for_stderr().apply_to(harmless(text)));
}

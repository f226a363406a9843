//! Questions to the user.

use anyhow::{Context, Result};

use super::{INDENT, Terminal, text::exact, theme::Ink};
use crate::event::{Answer, Approval};

const QUESTION: &str = "? ";
/// A longer action is shown whole above the question.
const MAX_BRIEF_CHARACTERS: usize = 200;

impl Terminal {
    pub(super) fn ask_approval(&mut self, Approval { action, concern }: &Approval) -> Result<Option<Answer>> {
        // What has scrolled off the screen is being approved too.
        let size = match (action.lines().count(), action.chars().count()) {
            (1, ..=MAX_BRIEF_CHARACTERS) => String::new(),
            (1, length) => format!(" (all {length} characters)"),
            (lines, _) => format!(" (all {lines} lines)"),
        };
        let mut summary = exact(action.lines().next().unwrap_or_default());
        if !size.is_empty() {
            summary = console::truncate_str(&summary, 60, "…").into();
            if self.live.is_some() {
                self.quote(Ink::PLAIN, INDENT, &exact(action));
            }
        }
        self.quote(Ink::ACCENT, QUESTION, &format!("{summary}{size}: {concern}"));
        self.forget_typed();
        while let Some(line) = self.read_answer("Allow it? A reason may follow no. [NO/yes/always]")? {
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

    pub(super) fn ask_choice(&mut self, question: &str, choices: &[&str]) -> Result<Option<usize>> {
        self.note(Ink::ACCENT, QUESTION, &exact(question).replace('\n', "␊"));
        self.forget_typed();
        let label =
            format!("[{}]", [&[choices[0].to_uppercase().as_str()], &choices[1..]].concat().join("/"));
        while let Some(answer) = self.read_answer(&label)? {
            let answer = answer.trim().to_lowercase();
            if let Some(chosen) = choices.iter().position(|choice| choice.starts_with(&answer)) {
                return Ok(Some(chosen));
            }
        }
        Ok(None)
    }

    /// Nothing that is typed is shown or kept.
    pub fn ask_secret(&mut self, question: &str) -> Result<Option<String>> {
        self.note(Ink::ACCENT, QUESTION, question);
        Ok(self
            .keyboard()
            .context("a key cannot be hidden here; run `hako setup`, or set the provider's variable")?
            .ask("(not shown)", true)?)
    }

    /// With the line editor, earlier keys have gone into the draft.
    fn forget_typed(&mut self) {
        if self.keyboard().is_none() {
            self.input.discard_typed();
        }
    }

    fn read_answer(&mut self, label: &str) -> Result<Option<String>> {
        match self.keyboard() {
            Some(live) => Ok(live.ask(label, false)?),
            None => self.read_plain_line(&format!("  {label} ")),
        }
    }
}

//! The terminal's side of the prompt: the banner, the status line, and the user's requests.

use std::io::{self, IsTerminal};

use anyhow::Result;

use super::{
    Banner, Completer, Status, Terminal, USER,
    editor::history,
    live::{Live, Prompt, Scene},
    theme::Ink,
};
use crate::event::{Event, Frontend};

impl Terminal {
    /// Switches to the line editor, unless this is a pipe or a terminal that can only print.
    pub fn take_keyboard(&mut self) -> Result<()> {
        if let Some(live) = self.live.as_ref().filter(|_| self.has_user() && io::stdout().is_terminal()) {
            live.take_keyboard()?;
            self.has_keyboard = true;
        }
        Ok(())
    }

    pub fn has_keyboard(&self) -> bool {
        self.has_keyboard
    }

    pub(super) fn keyboard(&self) -> Option<&Live> {
        self.live.as_ref().filter(|_| self.has_keyboard)
    }

    /// From here on the user can type.
    pub fn open_prompt(&mut self, banner: &Banner, is_compact: bool, status: Status, completer: Completer) {
        let Some(live) = self.keyboard() else { return self.show(Event::Notice(&banner.line())) };
        let (past, trouble) =
            history::load().map_or_else(|error| (Vec::new(), Some(error)), |past| (past, None));
        live.with_prompt(|prompt| {
            prompt.editor.completer = Some(completer);
            prompt.editor.history.splice(..0, past);
        });
        let draw_box =
            |scene: &mut Scene| banner.rows(scene.fit.room().columns).map(|rows| scene.add_rows(rows));
        if is_compact || live.update(draw_box).is_none() {
            self.show(Event::Notice(&banner.line()));
        }
        trouble.iter().for_each(|error| self.lose_history(error));
        self.set_status(status);
    }

    /// Also ends the spinner.
    pub fn set_status(&mut self, status: Status) {
        let Some(live) = self.keyboard() else { return };
        live.update(|scene| {
            scene.settle();
            scene.activity = Default::default();
            if let Some(prompt) = &mut scene.prompt {
                prompt.status = Some(Status { level: prompt.new_level.unwrap_or(status.level), ..status });
            }
        });
    }

    /// The user's next request, or `None` at the end of input. See [`Live::read_request`] for the rest.
    pub fn read_request(
        &mut self,
        watch: &mut dyn FnMut(Option<&str>),
        has_news: Option<&dyn Fn() -> bool>,
    ) -> Result<Option<String>> {
        let Some(live) = self.keyboard() else { return self.read_plain_line(USER) };
        Ok(live.read_request(watch, has_news).inspect(|line| self.remember(line)))
    }

    /// Puts text before whatever is in the draft. Returns whether there is an editor to put it in.
    pub fn offer_draft(&mut self, text: &str) -> bool {
        let offer = |prompt: &mut Prompt| {
            prompt.entered.push_front(text.into());
            prompt.recall_entered();
        };
        self.keyboard().and_then(|live| live.with_prompt(offer)).is_some()
    }

    /// Commands, and whatever was entered after one, wait for the turn to end.
    pub(super) fn take_entered(&mut self) -> Vec<String> {
        let (Some(live), is_command) = (self.keyboard(), &self.is_command) else { return Vec::new() };
        let lines = live.update(|scene| {
            let Some(prompt) = &mut scene.prompt else { return Vec::new() };
            let lines: Vec<_> =
                std::iter::from_fn(|| prompt.entered.pop_front_if(|line| !is_command(line.trim()))).collect();
            lines.iter().for_each(|line| scene.add_message(line.trim()));
            lines
        });
        lines.iter().for_each(|line| self.remember(line));
        lines.iter().map(|line| line.trim().into()).collect()
    }

    /// As in a shell, a line that starts with a space is not stored.
    fn remember(&mut self, line: &str) {
        if self.keeps_history
            && !line.is_empty()
            && !line.starts_with(' ')
            && !(self.may_hold_a_key)(line.trim())
            && let Err(error) = history::store(line.trim())
        {
            self.lose_history(&error);
        }
    }

    fn lose_history(&mut self, error: &anyhow::Error) {
        self.keeps_history = false;
        self.show(Event::Warning(&format!("what you enter is not being saved: {error:#}")));
    }

    pub(super) fn read_plain_line(&mut self, prompt: &str) -> Result<Option<String>> {
        let has_user = self.has_user();
        self.emit(Ink::BOLD, if has_user { prompt } else { "" });
        let line = self.input.line();
        if has_user && !matches!(line, Ok(Some(_))) {
            self.emit(Ink::PLAIN, "\n");
        }
        // The terminal has echoed the end of the line.
        self.live.iter().for_each(|live| live.update(|scene| scene.pane.is_mid_line = false));
        line
    }
}

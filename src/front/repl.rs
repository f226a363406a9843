//! The prompt: read a line, run it as a command or a turn, repeat.

use std::{
    env,
    ops::ControlFlow::{self, Break, Continue},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{Launch, Plan};
use crate::{
    agent::Agent,
    command::{self, Context, OwnNames, Response, completion},
    config::Settings,
    event::{Event, Frontend, human_count, human_time},
    interrupt,
    term::{Banner, Status, Terminal},
};

struct Repl<'a> {
    agent: Agent,
    settings: Settings,
    terminal: &'a mut Terminal,
    last_turn: Option<Duration>,
    own_names: OwnNames,
}

pub fn run(launch: &Launch, terminal: &mut Terminal) -> Result<()> {
    let own_names = OwnNames::default();
    let names = own_names.clone();
    terminal.is_command = Arc::new(move |line| command::is_command(line, &names.get()));
    terminal.may_hold_a_key = command::may_hold_a_key;
    terminal.take_keyboard()?;
    let plan = launch.plan(terminal)?;
    open_prompt(&plan, own_names.clone(), terminal);
    // The user can type while the model loads.
    let (agent, settings) = plan.start(terminal)?;
    Repl { agent, settings, terminal, last_turn: None, own_names }.run()
}

fn open_prompt(plan: &Plan, own_names: OwnNames, terminal: &mut Terminal) {
    let (root, model) = (plan.workspace.root().to_owned(), plan.model.name());
    let in_home =
        env::home_dir().and_then(|home| Some(format!("~/{}", root.strip_prefix(home).ok()?.display())));
    let banner = Banner {
        provider: plan.settings.provider.to_string(),
        model: model.clone(),
        folder: in_home.unwrap_or_else(|| root.display().to_string()),
        is_trusted: plan.permissions.trusted,
        session: plan.session_id().into(),
    };
    let status = Status { level: plan.settings.policy.level, model, figures: Vec::new() };
    let completer = Box::new(move |line: &str, most_entries| {
        completion::complete(line, &root, &own_names.get(), most_entries)
    });
    terminal.open_prompt(&banner, plan.settings.look.compact, status, completer);
}

impl Repl<'_> {
    fn run(&mut self) -> Result<()> {
        let mut was_interrupted = false;
        loop {
            self.agent.catch_up(self.terminal);
            self.own_names.follow(&self.agent);
            if self.terminal.has_keyboard() {
                self.terminal.set_status(self.status());
            }
            // Whoever interrupts wants the machine to fall quiet.
            if !was_interrupted {
                self.agent.prepare("");
            }
            let mut prepared = String::new();
            let mut watch = |draft: Option<&str>| {
                let Some(draft) = draft else { return self.agent.provider.rest() };
                let message = if command::is_command(draft.trim(), &self.own_names.get()) {
                    ""
                } else {
                    draft.trim_start()
                };
                let whole_words = message.trim_end_matches(|c: char| c.is_ascii_graphic());
                if whole_words != prepared {
                    self.agent.prepare(whole_words);
                    prepared = whole_words.into();
                }
            };
            let has_news = self.agent.watch_exposed();
            let line = match self.terminal.read_request(&mut watch, has_news.as_ref().map(|look| look as _)) {
                Ok(Some(line)) => line,
                Ok(None) => return Ok(()),
                Err(_) if self.terminal.has_user() && interrupt::take() => {
                    self.agent.provider.rest();
                    was_interrupted = true;
                    continue;
                }
                Err(error) => return Err(error),
            };
            let outcome = self.handle(line.trim_start_matches('\u{FEFF}').trim());
            was_interrupted = false;
            match outcome {
                Ok(Break(())) => return Ok(()),
                // A script has nobody to notice a failure and put it right.
                Err(error) if !self.terminal.has_user() => return Err(error),
                _ if interrupt::take() => {
                    was_interrupted = true;
                    self.terminal.show(Event::Notice("interrupted"));
                }
                Err(error) => self.terminal.error(&error),
                Ok(Continue(())) => {}
            }
        }
    }

    fn handle(&mut self, line: &str) -> Result<ControlFlow<()>> {
        let Self { agent, settings, terminal, .. } = self;
        agent.permissions.follow_level(*terminal);
        let response = command::dispatch(line, Context { agent, settings, front: *terminal });
        terminal.set_look(settings.look);
        match response? {
            Response::Quit => return Ok(Break(())),
            Response::Say(text) => terminal.print_response(&text)?,
            Response::Patch(patch) => terminal.print_patch(&patch)?,
            Response::Copy(text) => {
                terminal.copy(&text).and_then(|how| Ok(terminal.print_response(&how)?))?
            }
            Response::Edit(message) if !terminal.offer_draft(&message) => terminal.print_line(&message)?,
            Response::Send(message) if !message.is_empty() => {
                let began = Instant::now();
                let answer = agent.turn(&message, *terminal);
                self.last_turn = Some(began.elapsed());
                answer?;
            }
            Response::Nothing | Response::Edit(_) | Response::Send(_) => {}
        }
        Ok(Continue(()))
    }

    fn status(&self) -> Status {
        let (traits, used, last) =
            (self.agent.provider.traits(), self.agent.context_used(), self.agent.last_usage());
        let context = match traits.context {
            Some(context) => format!("{}% of {}", (used * 100).div_ceil(context), human_count(context)),
            None => format!("{} tokens", human_count(used)),
        };
        let has_speed = last.written > 1 && !last.writing.is_zero();
        let speed =
            has_speed.then(|| format!("{:.0} tok/s", last.written as f64 / last.writing.as_secs_f64()));
        let spent = self.agent.session().history.spent;
        let [all, cached] = [spent.read + spent.cached + spent.written, spent.cached].map(human_count);
        let tokens = (spent.written > 0).then(|| format!("{all} tok, {cached} cached"));
        let time = self.last_turn.map(human_time);
        // The last give way first, and tokens matter most where they are paid for.
        let figures = match traits.is_free() {
            true => [Some(context), speed, time, Some(spent.cost()), tokens],
            false => [Some(context), Some(spent.cost()), tokens, speed, time],
        };
        Status {
            level: self.agent.permissions.policy.level,
            model: traits.name.clone(),
            figures: figures.into_iter().flatten().collect(),
        }
    }
}

//! Lines that are for hako and not for the model: `:` commands and `!`.

mod changes;
pub mod check;
mod code;
pub mod completion;
mod context;
mod guidance;
mod library;
mod listing;
mod own;
mod permissions;
mod providers;
mod sessions;
mod settings;
pub mod skills;
mod table;
mod tools;

use std::path::Path;

use anyhow::{Result, anyhow};

pub use listing::model_listing;
pub use own::OwnNames;
pub use sessions::take_up;
use table::Command;

use crate::{agent::Agent, config::Settings, event::Frontend, words::clip};

/// What a command may work on.
pub struct Context<'a> {
    pub agent: &'a mut Agent,
    /// As commands have left them, except for the policy, which is the agent's.
    pub settings: &'a mut Settings,
    pub front: &'a mut dyn Frontend,
}

pub enum Response {
    Nothing,
    Say(String),
    /// A unified diff.
    Patch(String),
    Copy(String),
    /// A message for the model.
    Send(String),
    /// A message for the user to go on with.
    Edit(String),
    Quit,
}

/// A command's argument is not one that it takes.
#[derive(Debug, thiserror::Error)]
#[error("bad argument")]
struct Usage;

enum Line<'a> {
    Message,
    Shell(&'a str),
    Command(&'static Command, &'a str),
    /// One of the user's own.
    Own(String, &'a str),
    Unknown(&'a str),
}

impl<'a> Line<'a> {
    fn read(line: &'a str, own_names: &[String]) -> Self {
        // `![` opens an image in markdown.
        if let Some(command) = line.strip_prefix('!').filter(|rest| !rest.starts_with('[')) {
            return Self::Shell(command.trim());
        }
        let Some(rest) = line.strip_prefix([':', '/']) else { return Self::Message };
        let (name, argument) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let (command, is_alone) = (Command::named(name), argument.is_empty());
        let own = own_names.iter().find(|own| **own == name.to_lowercase());
        let is_path = || match (command.is_some() || own.is_some(), Path::new(&line[..=name.len()]).exists())
        {
            (true, exists) => exists && !is_alone,
            (false, exists) => {
                exists || name.contains(['/', '.']) || (!is_alone && Command::nearest(name).0 > 1)
            }
        };
        match command {
            _ if line.starts_with('/') && is_path() => Self::Message,
            Some(command) => Self::Command(command, argument.trim()),
            None => own.map_or(Self::Unknown(name), |own| Self::Own(own.clone(), argument.trim())),
        }
    }
}

pub fn is_command(line: &str, own_names: &[String]) -> bool {
    !matches!(Line::read(line, own_names), Line::Message)
}

/// People type a key after `:login`, although it is not taken there.
pub fn may_hold_a_key(line: &str) -> bool {
    matches!(Line::read(line, &[]), Line::Command(command, _) if command.name() == providers::LOGIN)
}

pub fn dispatch(line: &str, context: Context) -> Result<Response> {
    if line.starts_with([':', '/']) {
        context.agent.catch_up(context.front);
    }
    match Line::read(line, &own::names(context.agent)) {
        Line::Own(name, argument) => own::run(context, &name, argument),
        Line::Message => Ok(Response::Send(line.into())),
        Line::Shell(command) => tools::shell(context, command),
        Line::Command(command, argument) => {
            // "/edit the readme" must not undo a turn.
            let is_unwanted = command.argument.is_empty() && !argument.is_empty() && command.name() != "help";
            let outcome = if is_unwanted { Err(Usage.into()) } else { (command.run)(context, argument) };
            outcome.map_err(
                |error| if error.is::<Usage>() { anyhow!("usage: {}", command.usage()) } else { error },
            )
        }
        Line::Unknown(name) => {
            let advice = match Command::nearest(name) {
                (..=2, nearest) if !name.is_empty() => format!("did you mean :{nearest}?"),
                _ => "see :help".into(),
            };
            Err(anyhow!("there is no command :{}; {advice}", clip(name, 40, "…")))
        }
    }
}

fn say(text: impl Into<String>) -> Result<Response> {
    Ok(Response::Say(text.into()))
}

fn say_lines(lines: impl IntoIterator<Item = String>, if_none: &str) -> Result<Response> {
    let lines: Vec<_> = lines.into_iter().collect();
    say(if lines.is_empty() { if_none.into() } else { lines.join("\n") })
}

/// The start of a text, for a list with one line to an entry.
fn one_line(text: &str) -> String {
    console::truncate_str(&text.split_whitespace().take(100).collect::<Vec<_>>().join(" "), 100, "…").into()
}

/// Sets a switch as the argument says, or flips it if there is none.
fn switch(state: &mut bool, argument: &str) -> Result<&'static str> {
    *state = match argument.to_lowercase().as_str() {
        "" => !*state,
        "on" => true,
        "off" => false,
        _ => return Err(Usage.into()),
    };
    Ok(on_or_off(*state))
}

fn on_or_off(state: bool) -> &'static str {
    if state { "on" } else { "off" }
}

//! The table of `:` commands. It drives dispatch and `:help`.

mod changes;
mod listing;
mod permissions;
mod sessions;

use std::time::Duration;

use anyhow::{Context as _, Result};

pub use listing::model_listing;
pub use sessions::take_up;

use crate::{
    agent::{Agent, setup},
    config::Settings,
    event::Frontend,
};

/// What a command may work on.
pub struct Context<'a> {
    pub agent: &'a mut Agent,
    pub settings: &'a mut Settings,
    pub front: &'a mut dyn Frontend,
}

pub enum Response {
    Say(String),
    /// A unified diff.
    Patch(String),
    Quit,
}

struct Command {
    /// Its names, of which `:help` shows the first.
    names: &'static str,
    argument: &'static str,
    help: &'static str,
    run: fn(Context, &str) -> Result<Response>,
}

const fn command(
    names: &'static str,
    argument: &'static str,
    help: &'static str,
    run: fn(Context, &str) -> Result<Response>,
) -> Command {
    Command { names, argument, help, run }
}

const COMMANDS: &[Command] = &[
    command("help h ?", "", "List the commands", help),
    command("undo", "[N]", "Take back the last turn, or N, with the edits", changes::undo),
    command("redo", "[N]", "Bring back what was undone", changes::redo),
    command("diff", "", "Show all that this session changed or staged", changes::diff),
    command("apply", "[FILE]", "Write staged changes", changes::apply),
    command("discard", "[FILE]", "Drop staged changes", changes::discard),
    command("commit", "[MESSAGE]", "Commit hako's changes, and only those", changes::commit),
    command("autocommit", "[on|off]", "Commit after each turn, for this run", changes::autocommit),
    command("jobs", "[stop N]", "List the commands in the background, or stop one", jobs),
    command("clear", "", "Start a new conversation", |context, _| sessions::session(context, "new")),
    command("compact", "", "Replace the conversation with a summary", sessions::compact),
    command("session", "[new]", "Show this session, or start a new one", sessions::session),
    command("sessions", "", "List this folder's sessions", sessions::sessions),
    command("resume", "ID", "Go on with one of them", sessions::resume),
    command("history", "[local|global]", "List past requests, of this folder or all", sessions::history),
    command("trust", "[revoke]", "Trust this folder, or stop trusting it", permissions::trust),
    command("level", "[read-only|ask|default]", "Show or set what goes ahead unasked", permissions::level),
    command("allow", "COMMAND", "Allow commands that start like this", permissions::allow),
    command("deny", "COMMAND", "Refuse them, even with --yes", permissions::deny),
    command(
        "permissions",
        "[log|clear|reset]",
        "Show the rules or decisions, or drop them",
        permissions::permissions,
    ),
    command("models", "", "List the models installed and on offer", |_, _| {
        model_listing().map(Response::Say)
    }),
    command("model", "[M]", "Show the model, or change it for this run", model),
    command("think", "[on|off]", "Let a local model think before it replies, for this run", think),
    command("q quit exit", "", "Leave (also Ctrl-D)", |_, _| Ok(Response::Quit)),
];

/// A command's argument is not one that it takes.
#[derive(Debug, thiserror::Error)]
#[error("bad argument")]
struct Usage;

impl Command {
    fn usage(&self) -> String {
        format!(":{} {}", self.names.split(' ').next().unwrap_or_default(), self.argument)
    }
}

/// Runs `line` if it is a command. `/` works like `:`, except at the start of a path.
pub fn dispatch(line: &str, context: Context) -> Option<Result<Response>> {
    let rest = line.strip_prefix([':', '/'])?;
    let (name, argument) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    match COMMANDS
        .iter()
        .find(|command| command.names.split(' ').any(|known| known.eq_ignore_ascii_case(name)))
    {
        Some(command) => Some((command.run)(context, argument.trim()).map_err(|error| {
            if error.is::<Usage>() { anyhow::anyhow!("usage: {}", command.usage()) } else { error }
        })),
        None if line.starts_with('/') => None,
        None => Some(Err(anyhow::anyhow!("there is no command :{name}; see :help"))),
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

fn help(_: Context, _: &str) -> Result<Response> {
    say_lines(COMMANDS.iter().map(|command| format!("{:32}{}", command.usage(), command.help)), "")
}

fn model(context: Context, wanted: &str) -> Result<Response> {
    if !wanted.is_empty() {
        let mut settings = context.settings.clone();
        settings.request_model(wanted);
        context.agent.provider = setup::connect(&settings, context.front)?;
        *context.settings = settings;
    }
    say(format!("The model is {}.", context.agent.provider.traits().name))
}

/// Sets a switch as the argument says, or flips it if there is none.
fn switch(state: &mut bool, argument: &str) -> Result<&'static str> {
    *state = match argument.to_lowercase().as_str() {
        "" => !*state,
        "on" => true,
        "off" => false,
        _ => return Err(Usage.into()),
    };
    Ok(if *state { "on" } else { "off" })
}

fn think(context: Context, argument: &str) -> Result<Response> {
    say(format!("Thinking is {}.", switch(&mut context.agent.thinks, argument)?))
}

fn jobs(context: Context, argument: &str) -> Result<Response> {
    if !argument.is_empty() {
        let number =
            argument.strip_prefix("stop").and_then(|number| number.trim().parse().ok()).context(Usage)?;
        context.agent.attend_job(number, Duration::ZERO, true, context.front)?;
    }
    let jobs = context.agent.shell.running().map(|(number, line)| format!("{number}  {}", one_line(line)));
    say_lines(jobs, "No command is running.")
}

//! The table of `:` commands. It drives dispatch and `:help`.

mod listing;

use anyhow::{Result, bail};

pub use listing::model_listing;

use crate::{
    agent::{Agent, setup},
    config::Settings,
    event::Frontend,
    permit::trust,
};

/// What a command may work on.
pub struct Context<'a> {
    pub agent: &'a mut Agent,
    pub settings: &'a mut Settings,
    pub front: &'a mut dyn Frontend,
}

pub enum Response {
    Say(String),
    Quit,
}

struct Command {
    /// The first is the one that `:help` shows.
    names: &'static [&'static str],
    argument: &'static str,
    help: &'static str,
    run: fn(Context, &str) -> Result<Response>,
}

const COMMANDS: &[Command] = &[
    Command { names: &["help", "h", "?"], argument: "", help: "List the commands", run: help },
    Command { names: &["clear"], argument: "", help: "Start a new conversation", run: clear },
    Command { names: &["models"], argument: "", help: "List the models installed and on offer", run: models },
    Command {
        names: &["model"],
        argument: "[M]",
        help: "Show the model, or change it for this run",
        run: model,
    },
    Command {
        names: &["trust"],
        argument: "[revoke]",
        help: "Trust this folder, or stop trusting it",
        run: set_trust,
    },
    Command {
        names: &["q", "quit", "exit"],
        argument: "",
        help: "Leave (also Ctrl-D)",
        run: |_, _| Ok(Response::Quit),
    },
];

/// Runs `line` if it is a command. `/` works like `:`, except at the start of a path.
pub fn dispatch(line: &str, context: Context) -> Option<Result<Response>> {
    let rest = line.strip_prefix([':', '/'])?;
    let (name, argument) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    match COMMANDS.iter().find(|command| command.names.iter().any(|known| known.eq_ignore_ascii_case(name))) {
        Some(command) => Some((command.run)(context, argument.trim())),
        None if line.starts_with('/') => None,
        None => Some(Err(anyhow::anyhow!("there is no command :{name}; see :help"))),
    }
}

fn help(_: Context, _: &str) -> Result<Response> {
    let line = |command: &Command| {
        format!("{:18}{}", format!(":{} {}", command.names[0], command.argument), command.help)
    };
    Ok(Response::Say(COMMANDS.iter().map(line).collect::<Vec<_>>().join("\n")))
}

fn clear(context: Context, _: &str) -> Result<Response> {
    context.agent.clear();
    Ok(Response::Say("The conversation is cleared.".into()))
}

fn models(_: Context, _: &str) -> Result<Response> {
    model_listing().map(Response::Say)
}

fn model(context: Context, wanted: &str) -> Result<Response> {
    if !wanted.is_empty() {
        let mut settings = context.settings.clone();
        settings.request_model(wanted);
        context.agent.provider = setup::connect(&settings, context.front)?;
        *context.settings = settings;
    }
    Ok(Response::Say(format!("The model is {}.", context.agent.provider.traits().name)))
}

fn set_trust(context: Context, argument: &str) -> Result<Response> {
    let folder = context.agent.workspace().root();
    match argument {
        "" => trust::grant(folder)?,
        "revoke" => trust::revoke(folder)?,
        _ => bail!("usage: :trust [revoke]"),
    }
    context.agent.permissions.trusted = argument.is_empty();
    Ok(Response::Say(format!(
        "This folder is {}.",
        if argument.is_empty() { "trusted" } else { "no longer trusted" }
    )))
}
